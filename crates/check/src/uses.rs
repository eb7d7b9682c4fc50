//! Where a loaded value can have an effect. Such an *end* is a store or an atomic, under the number of its access, or a
//! choice that follows the load, under a later number.

use warpgrind_compile::arrays::{registers_in, written_by};
use warpgrind_lanes::Mask;
use warpgrind_ptx::{Effect, Function, Instruction, Modifier, Module, Opcode, Operand};

use crate::code::{Code, Site, instruction_at};

/// Of a value that has no effect but at its ends.
#[derive(Default)]
pub(crate) struct Uses {
    ends: Vec<u32>,
    crosses_lanes: bool,
}

impl Uses {
    /// Those whose value matters, given the lanes that reached each end.
    pub fn lanes(&self, reached: impl Fn(u32) -> Mask) -> Mask {
        let lanes = self.ends.iter().fold(0, |lanes, &end| lanes | reached(end));
        if self.crosses_lanes && lanes != 0 { !0 } else { lanes }
    }
}

fn only_writes_its_result(it: &Instruction) -> bool {
    matches!(it.opcode().effect(), Effect::Pure | Effect::Exchanges | Effect::Samples) || it.opcode() == Opcode::Ld
}

/// The instructions that read each register.
fn readers_in(function: &Function) -> Vec<Vec<u32>> {
    let mut readers = vec![vec![]; function.registers.len()];
    for (instruction, index) in function.instructions.iter().zip(0..) {
        let sources = registers_in(instruction.operands.iter().skip(only_writes_its_result(instruction).into()));
        let guard = instruction.guard.map(|guard| guard.predicate.index());
        sources.into_iter().chain(guard).for_each(|register| readers[register].push(index));
    }
    readers
}

impl Code {
    /// For each element of an `ld`. Other instructions have none.
    pub(crate) fn uses_of(&self, module: &Module, access: u32) -> &[Option<Uses>] {
        let load = &self.sites[access as usize];
        load.uses.get_or_init(|| {
            let Some(ld) = instruction_at(module, load.origin).filter(|it| it.opcode() == Opcode::Ld) else {
                return vec![];
            };
            let function = &module.functions[load.origin.function.index()];
            let (readers, first) = (readers_in(function), &ld.operands[0]);
            let elements = if let Operand::List(elements) = first { elements } else { std::slice::from_ref(first) };
            elements.iter().map(|element| self.follow(load, element, function, &readers)).collect()
        })
    }

    /// None if it has any other effect, as on a branch.
    fn follow(&self, load: &Site, element: &Operand, function: &Function, readers: &[Vec<u32>]) -> Option<Uses> {
        let (mut seen, mut pending) = (vec![false; function.instructions.len()], registers_in([element]));
        let mut uses = Uses::default();
        while let Some(register) = pending.pop() {
            for &index in readers[register].iter().filter(|&&it| !std::mem::replace(&mut seen[it as usize], true)) {
                let (reader, choice) =
                    (&function.instructions[index as usize], load.choices.iter().find(|it| it.0.instruction == index));
                uses.crosses_lanes |= reader.opcode().effect() == Effect::Exchanges;
                match (reader.opcode(), choice) {
                    (_, Some(&(_, end))) => uses.ends.push(end),
                    (Opcode::St | Opcode::Atom | Opcode::Red, _) => {
                        let is_it = |site: &Site| {
                            (site.origin.function, site.origin.instruction, site.completion)
                                == (load.origin.function, index, None)
                        };
                        // The store of an argument or a result is no access.
                        uses.ends.push(self.sites.iter().position(is_it)? as u32);
                    }
                    // A carry goes on in no register.
                    _ if only_writes_its_result(reader) && !reader.has(Modifier::Cc) => {
                        pending.extend(written_by(reader));
                    }
                    _ => return None,
                }
            }
        }
        Some(uses)
    }
}
