//! What the compiler asks of the executor, which alone knows what instructions mean.

use warpgrind_ptx::{Instruction, Modifier, Type};

use crate::Cost;
use crate::lower::{Lowered, Lowering};

/// The executor's number for a function of one lane's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FormulaId(pub u32);

/// The executor's number for an instruction that a unit beside the lanes carries out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnitId(pub u32);

/// One step of an arithmetic instruction. The steps run in order, and all see the operands' old values.
pub struct Signature {
    pub formula: FormulaId,
    pub result: (OperandPosition, Type),
    pub sources: Vec<(OperandPosition, Type)>,
    pub cost: Cost,
}

/// Where a formula's result or source is among its instruction's operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OperandPosition {
    Operand(usize),
    /// An element of a list or pair operand.
    Element(usize, usize),
    /// The flag `CC.CF`, as a predicate.
    Carry,
    /// Passes a value to a later formula of the same instruction.
    Temporary(u8),
}

pub trait Semantics {
    /// For a second node that does the same.
    fn copy_formula(&self, formula: FormulaId) -> FormulaId;

    /// None if the opcode is not arithmetic.
    fn formulas(&self, instruction: &Instruction) -> Option<Lowered<Vec<Signature>>>;

    fn has_unit(&self, instruction: &Instruction) -> bool;

    /// Names the operands and accesses of an instruction that has a unit, with [`Lowering::push_unit`].
    fn lower_unit(&self, instruction: &Instruction, lowering: &mut Lowering) -> Lowered;

    /// A function that the device's runtime provides.
    fn service(&self, name: &str) -> Option<UnitId>;

    fn has_atomic(&self, operation: Modifier, ty: Type) -> bool;
}
