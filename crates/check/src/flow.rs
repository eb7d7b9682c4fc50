//! Questions about a function's PTX, whose answers tell an idiom from a mistake.

use rustc_hash::FxHashMap;
use warpgrind_compile::Origin;
use warpgrind_compile::arrays::{registers_in, written_by};
use warpgrind_ptx::{Effect, Function, FunctionId, Instruction, Module, Opcode, Operand, Symbol, Type};

/// An address operand, after the moves, conversions and added numbers that lead to its register.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Address {
    Register(usize, i64),
    Symbol(Symbol, i64),
}

/// No compiler writes a longer chain of them, and a circle must end.
const MOST_MOVES: usize = 8;

/// More instructions with one address are an unrolled loop, which repeats itself.
const MOST_ALIASES: usize = 64;

/// A load that was taken out of a condition is not far from its choice.
const MOST_BEFORE_A_CHOICE: usize = 16;

pub(crate) struct Flow<'a> {
    id: FunctionId,
    function: &'a Function,
    /// The instructions that write each register.
    writers: Vec<Vec<u32>>,
    decides_a_branch: Vec<bool>,
    by_address: FxHashMap<Address, Vec<u32>>,
}

impl<'a> Flow<'a> {
    pub fn new(module: &'a Module, id: FunctionId) -> Self {
        let function = &module.functions[id.index()];
        let mut writers = vec![vec![]; function.registers.len()];
        for (instruction, index) in function.instructions.iter().zip(0..) {
            written_by(instruction).into_iter().for_each(|register| writers[register].push(index));
        }
        let branches = function.instructions.iter().filter(|it| it.opcode().effect() == Effect::Leaves);
        let mut pending: Vec<usize> = branches.filter_map(|it| Some(it.guard?.predicate.index())).collect();
        let mut decides_a_branch = vec![false; writers.len()];
        while let Some(register) = pending.pop() {
            if !std::mem::replace(&mut decides_a_branch[register], true) {
                let writers = writers[register].iter().map(|&index| &function.instructions[index as usize]);
                let computations =
                    writers.filter(|it| matches!(it.opcode().effect(), Effect::Pure | Effect::Exchanges));
                pending.extend(computations.flat_map(|it| registers_in(&it.operands[1..])));
            }
        }
        let mut flow = Self { id, function, writers, decides_a_branch, by_address: FxHashMap::default() };
        for (instruction, index) in function.instructions.iter().zip(0..) {
            if let Some(address) = flow.address(instruction) {
                flow.by_address.entry(address).or_default().push(index);
            }
        }
        flow
    }

    fn at(&self, index: u32) -> &'a Instruction {
        &self.function.instructions[index as usize]
    }

    fn address(&self, instruction: &Instruction) -> Option<Address> {
        let as_address =
            |operand| if let &Operand::Address(ref base, offset) = operand { Some((&**base, offset)) } else { None };
        let (mut base, mut offset) = instruction.operands.iter().find_map(as_address)?;
        for _ in 0..MOST_MOVES {
            let Operand::Register(register) = base else { break };
            let &[writer] = &self.writers[register.index()][..] else { break };
            match (self.at(writer).opcode(), &self.at(writer).operands[..]) {
                (Opcode::Mov | Opcode::Cvta | Opcode::Cvt, [_, source]) => base = source,
                (Opcode::Add, [_, source, Operand::Integer(more)]) => {
                    (base, offset) = (source, offset.wrapping_add(*more))
                }
                _ => break,
            }
        }
        match *base {
            Operand::Register(register) => Some(Address::Register(register.index(), offset)),
            Operand::Symbol(symbol, more) => Some(Address::Symbol(symbol, offset.wrapping_add(more))),
            _ => None,
        }
    }

    /// The nearest instructions that are written with the same address.
    pub fn with_address_of(&self, origin: Origin) -> impl Iterator<Item = (Origin, &'a Instruction)> {
        let all = self.address(self.at(origin.instruction)).map_or(&[][..], |address| &self.by_address[&address]);
        let first = all.partition_point(|&index| index < origin.instruction).saturating_sub(MOST_ALIASES / 2);
        let near = all[first..].iter().take(MOST_ALIASES);
        near.map(|&instruction| (Origin { function: self.id, instruction }, self.at(instruction)))
    }

    pub fn decides_a_branch(&self, origin: Origin) -> bool {
        written_by(self.at(origin.instruction)).into_iter().any(|register| self.decides_a_branch[register])
    }

    /// Whether its result decides a branch, or is compared right away.
    pub fn is_tested(&self, origin: Origin) -> bool {
        let (result, next) = (written_by(self.at(origin.instruction)), origin.instruction as usize + 1);
        let compares = |it: &Instruction| {
            it.opcode() == Opcode::Setp && registers_in(&it.operands).iter().any(|source| result.contains(source))
        };
        self.decides_a_branch(origin) || self.function.instructions.get(next).is_some_and(compares)
    }

    /// Whether a store to a load's address takes a value that is computed from it in a step or two.
    pub fn is_stored_back(&self, load: Origin) -> bool {
        let sources = |instruction: &Instruction| registers_in(&instruction.operands[1..]);
        let writers = |registers: Vec<usize>| registers.into_iter().flat_map(|it| self.writers[it].iter().copied());
        let back =
            |index: u32| writers(if self.at(index).opcode().is_pure() { sources(self.at(index)) } else { vec![] });
        let stores = self.with_address_of(load).filter(|(_, other)| other.opcode() == Opcode::St);
        let mut inputs = stores.flat_map(|(_, store)| writers(sources(store))).flat_map(back);
        inputs.any(|input| input == load.instruction || back(input).any(|input| input == load.instruction))
    }

    /// The store of `if (*flag != 1) *flag = 1;`, if nothing else depends on its load.
    pub fn store_saved_by(&self, load: Origin) -> Option<Origin> {
        let all = &self.function.instructions;
        let mut later = all.iter().zip(0..).skip(load.instruction as usize + 1).take(MOST_MOVES);
        let (test, _) = later.next().filter(|(it, _)| it.opcode() == Opcode::Setp)?;
        let (branch, _) = later.next().filter(|(it, _)| it.opcode() == Opcode::Bra)?;
        let (store, at) = later.find(|(it, _)| !it.opcode().is_pure()).filter(|(it, _)| it.opcode() == Opcode::St)?;
        let is_constant = |operand: &Operand| matches!(operand, Operand::Integer(_) | Operand::Float(_));
        let is_set_once = |register: usize| match self.writers[register][..] {
            [writer] => matches!(&self.at(writer).operands[..], [_, source] if is_constant(source)),
            _ => false,
        };
        let mentions = |register: usize| {
            let guards = all.iter().filter(|it| it.guard.is_some_and(|guard| guard.predicate.index() == register));
            guards.count() + all.iter().filter(|it| registers_in(&it.operands).contains(&register)).count()
        };
        let (value, predicate) = (written_by(self.at(load.instruction)), branch.guard?.predicate.index());
        (matches!(branch.operands[..], [Operand::Label(end)] if self.function.labels[end.index()] == at + 1)
            && self.address(store) == self.address(self.at(load.instruction))
            && registers_in(&store.operands[1..]).into_iter().all(is_set_once)
            && registers_in(&test.operands) == [&[predicate], &value[..]].concat()
            && value.into_iter().chain([predicate]).all(|register| mentions(register) == 2))
        .then_some(Origin { function: self.id, instruction: at })
    }

    /// nvcc loads a variable even where the source does not, as in `ready || count > 0`, and then chooses.
    /// Gives the instructions that choose, each with the number of the source that comes from the load.
    pub fn choices_after(&self, load: Origin) -> Vec<(Origin, usize)> {
        let first = self.at(load.instruction);
        if first.opcode() != Opcode::Ld || !matches!(self.address(first), Some(Address::Symbol(..))) {
            return vec![];
        }
        let later = self.function.instructions.iter().zip(0..).skip(load.instruction as usize + 1);
        let later = later.take(MOST_BEFORE_A_CHOICE).take_while(|(it, _)| it.opcode().effect() != Effect::Leaves);
        let (mut derived, mut choices) = (written_by(first), vec![]);
        for (it, instruction) in later.filter(|(it, _)| it.opcode().is_pure() && it.guard.is_none()) {
            let is_derived = |source: &Operand| registers_in([source]).iter().any(|it| derived.contains(it));
            let sources: Vec<_> = it.operands.iter().skip(1).map(is_derived).collect();
            let chooses =
                it.opcode() == Opcode::Selp || matches!(it.opcode(), Opcode::And | Opcode::Or) && it.has(Type::Pred);
            match sources[..] {
                [first, second] | [first, second, false] if chooses && first != second => {
                    choices.push((Origin { function: self.id, instruction }, second.into()));
                }
                _ if sources.contains(&true) => derived.extend(written_by(it)),
                _ => {}
            }
        }
        choices
    }

    pub fn follows_a_fence(&self, origin: Origin) -> bool {
        let before = self.function.instructions[..origin.instruction as usize].iter().rev().map(Instruction::opcode);
        matches!(before.into_iter().find(|opcode| !opcode.is_pure()), Some(Opcode::Fence | Opcode::Membar))
    }
}

fn reaches(function: &Function, from: u32, to: u32) -> bool {
    let (mut seen, mut pending) = (vec![false; function.instructions.len()], vec![from]);
    while let Some(index) = pending.pop() {
        let Some(instruction) = function.instructions.get(index as usize) else { continue };
        if std::mem::replace(&mut seen[index as usize], true) {
            continue;
        }
        let operands = instruction.operands.iter().flat_map(|operand| match operand {
            Operand::List(labels) => &labels[..],
            _ => std::slice::from_ref(operand),
        });
        pending.extend(
            operands
                .filter_map(|it| if let Operand::Label(id) = it { Some(function.labels[id.index()]) } else { None }),
        );
        pending.extend(
            (instruction.opcode().effect() != Effect::Leaves || instruction.guard.is_some()).then_some(index + 1),
        );
    }
    seen.get(to as usize) == Some(&true)
}

/// Whether a thread at `later` has left `earlier` behind for good, while one at `earlier` can still get to `later`.
///
/// A thread that only returns early is at no such place. But nvcc may merge its last store with the others', and
/// then gives that line 0.
pub(crate) fn is_past(module: &Module, earlier: Origin, later: Origin) -> bool {
    let function = &module.functions[earlier.function.index()];
    let location = || function.instructions.get(later.instruction as usize)?.location;
    earlier.function == later.function
        && location().is_none_or(|id| module.locations[id.index()].line != 0)
        && reaches(function, earlier.instruction, later.instruction)
        && !reaches(function, later.instruction, earlier.instruction)
}
