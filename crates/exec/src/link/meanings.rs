//! Answers the compiler's questions, and keeps the functions behind the numbers that it is given.

use std::cell::RefCell;

use warpgrind_compile::{FormulaId, Lowered, Lowering, Semantics, Signature, UnitId};
use warpgrind_lanes::Vectors;
use warpgrind_ptx::{Instruction, Modifier, Type};

use crate::arithmetic::{Formula, meaning};
use crate::atomic::Update;
use crate::lanes::WarpFn;
use crate::unit::{Builder, HEAP_FUNCTIONS, UnitStep, family_of, heap};
use crate::watch::is_marker;

pub(crate) struct Meanings {
    pub vectors: Vectors,
    pub is_watched: bool,
    formulas: RefCell<Vec<Option<WarpFn>>>,
    units: RefCell<Vec<UnitStep>>,
}

impl Meanings {
    pub fn new(vectors: Vectors) -> Self {
        Self { vectors, is_watched: false, formulas: RefCell::default(), units: RefCell::default() }
    }

    pub fn watched(vectors: Vectors) -> Self {
        Self { is_watched: true, ..Self::new(vectors) }
    }

    pub fn add_unit(&self, unit: UnitStep) -> UnitId {
        let mut units = self.units.borrow_mut();
        units.push(unit);
        UnitId(units.len() as u32 - 1)
    }

    pub fn unit(&self, id: UnitId) -> UnitStep {
        self.units.borrow()[id.0 as usize].clone()
    }

    pub fn take_formula(&self, id: FormulaId) -> WarpFn {
        self.formulas.borrow_mut()[id.0 as usize].take().expect("each node has a formula of its own")
    }
}

impl Semantics for Meanings {
    fn copy_formula(&self, id: FormulaId) -> FormulaId {
        let shared = std::sync::Arc::new(self.take_formula(id));
        let [own, copy] = [shared.clone(), shared].map(|function| -> Option<WarpFn> {
            Some(Box::new(move |registers, slots, mask| function(registers, slots, mask)))
        });
        let mut formulas = self.formulas.borrow_mut();
        formulas[id.0 as usize] = own;
        formulas.push(copy);
        FormulaId(formulas.len() as u32 - 1)
    }

    fn formulas(&self, instruction: &Instruction) -> Option<Lowered<Vec<Signature>>> {
        let keep = |Formula { function, result, sources, cost }| {
            let mut formulas = self.formulas.borrow_mut();
            formulas.push(Some(function));
            Signature { formula: FormulaId(formulas.len() as u32 - 1), result, sources, cost }
        };
        Some(meaning(instruction, self.vectors)?.map(|formulas| formulas.into_iter().map(keep).collect()))
    }

    fn has_unit(&self, instruction: &Instruction) -> bool {
        family_of(instruction).is_some() || self.is_watched && is_marker(instruction)
    }

    fn lower_unit(&self, instruction: &Instruction, lowering: &mut Lowering) -> Lowered {
        if self.is_watched && is_marker(instruction) {
            return Builder::new(instruction, lowering, self).finish(1, |_| Ok(()));
        }
        let family = family_of(instruction).ok_or_else(String::new)?;
        (family.build)(&mut Builder::new(instruction, lowering, self))
    }

    fn service(&self, name: &str) -> Option<UnitId> {
        HEAP_FUNCTIONS.contains(&name).then(|| self.add_unit(heap::call(name)))
    }

    fn has_atomic(&self, operation: Modifier, ty: Type) -> bool {
        Update::of(operation, ty).is_some()
    }
}
