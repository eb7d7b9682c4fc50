//! Which loops the assembler unrolls.

use warpgrind_ptx::{Guard, Modifier, Opcode, Operand, RegisterId, Space, Type};

use super::Body;
use crate::rules::alignment::is_modular;
use crate::rules::code::{Code, Line, register_of};
use crate::rules::effect::{WeakAccess, calls_a_routine};

/// No longer loop is within the budget, however many of its lines are free.
pub const MAX_LINES: usize = 160;
/// The size up to which a loop is unrolled, in quarters of an instruction: with loads whose latency
/// is worth hiding, and without.
const BUDGET_WITH_LOADS: u32 = 4 * 47;
const BUDGET: u32 = 4 * 24;
/// A loop that is unrolled completely has no more lines then, and counts with numbers that cannot wrap around.
const MOST_COPIED_LINES: usize = 4096;
const MOST_COUNTED: i64 = 1 << 30;

/// The loop goes on while `register comparison bound` holds, after adding `step` to the register.
pub struct Counter {
    pub predicate: RegisterId,
    pub register: RegisterId,
    pub comparison: Modifier,
    pub bound: Operand,
    pub step: i64,
    pub ty: Type,
    /// Then the first round is run on its own.
    pub is_unsigned: bool,
}

/// How a loop is unrolled.
pub struct Unrolling {
    pub counter: Counter,
    /// If it is unrolled completely.
    pub rounds: Option<usize>,
}

/// `is_gone` says that the assembler's listing has no loop for it.
pub fn unrolling(code: &Code, body: &Body, entries: &[usize], is_gone: bool) -> Option<Unrolling> {
    let Body { latch, lines, conditional, .. } = body;
    let guard = latch.instruction.guard.filter(|_| latch.opcode() == Opcode::Bra);
    let Some(Guard { predicate, negated: false }) = guard else { return None };
    let counter = counter(code, lines, conditional, predicate)?;
    // Only loads from shared memory are known to be aligned, and so can merge with those of other rounds.
    let loads_shared =
        |line: &&Line| WeakAccess::of(line).is_some_and(|it| !it.is_store && it.space == Some(Space::Shared));
    let is_worth_copying = is_gone && body.head == body.end && entries == [body.end] && lines.iter().any(loads_shared);
    let rounds = is_worth_copying.then(|| rounds(code, body, &counter)).flatten();
    (rounds.is_some() || is_small_and_regular(code, body)?).then_some(Unrolling { counter, rounds })
}

/// Of a loop whose counter is set to a constant just before it, and counts to another.
fn rounds(code: &Code, body: &Body, counter: &Counter) -> Option<usize> {
    let before = &code.blocks[body.head.checked_sub(1)?].nodes;
    let set = &before.iter().rfind(|line| line.results().contains(&counter.register))?.instruction;
    let (Opcode::Mov, None, &[_, Operand::Integer(start)], &Operand::Integer(bound)) =
        (set.opcode(), set.guard, &set.operands[..], &counter.bound)
    else {
        return None;
    };
    let least = if counter.is_unsigned { 0 } else { -MOST_COUNTED };
    let is_plain = |value: i64| (least..MOST_COUNTED).contains(&value);
    let ends = |value: i64| match counter.comparison {
        Modifier::Lt => value >= bound,
        Modifier::Le => value > bound,
        Modifier::Gt => value <= bound,
        Modifier::Ge => value < bound,
        _ => value == bound,
    };
    (is_plain(start) && is_plain(bound)).then_some(())?;
    let values = (1..=(MOST_COPIED_LINES / body.lines.len()) as i64).map(|round| start + round * counter.step);
    Some(values.take_while(|&value| is_plain(value)).position(ends)? + 1)
}

fn is_small_and_regular(code: &Code, body: &Body) -> Option<bool> {
    let Body { lines, conditional, .. } = body;
    let size = lines.iter().copied().map(size).sum::<Option<u32>>()?;
    let accesses: Vec<_> = (lines.iter().zip(conditional))
        .filter_map(|(line, &conditional)| {
            Some((WeakAccess::of(line)?, conditional || line.instruction.guard.is_some()))
        })
        .collect();
    let has_slow_loads = accesses.iter().any(|(access, _)| !access.is_store && access.space != Some(Space::Shared));
    let is_worth_it =
        size <= if has_slow_loads { BUDGET_WITH_LOADS } else { BUDGET } && stores_are_regular(lines, &accesses);
    // A loop without accesses counts the same either way.
    Some(!accesses.is_empty() && is_worth_it && body.can_be_predicated(code))
}

/// Whether each store to a space that the loop also loads from is made in every round, at an address
/// that moves by a constant.
fn stores_are_regular(lines: &[&Line], accesses: &[(WeakAccess, bool)]) -> bool {
    let advances = |base: &Operand| {
        let mut writers = lines.iter().filter(|line| line.instruction.operands.first() == Some(base)).peekable();
        writers.peek().is_some()
            && writers.all(|line| match (line.opcode(), &line.instruction.operands[..]) {
                (Opcode::Add, [_, from, Operand::Integer(_)]) => from == base,
                (opcode, _) => opcode == Opcode::Mov,
            })
    };
    let is_loaded = |space| accesses.iter().any(|(load, _)| !load.is_store && load.space == space);
    let mut stores = accesses.iter().filter(|(store, _)| store.is_store && is_loaded(store.space));
    stores.all(|(store, conditional)| !conditional && advances(store.base))
}

/// In quarters of an instruction; none if a loop with it is never unrolled.
fn size(line: &Line) -> Option<u32> {
    let instruction = &line.instruction;
    if let Some(access) = WeakAccess::of(line) {
        let is_shared_load = !access.is_store && access.space == Some(Space::Shared);
        return Some(if is_shared_load { 1 } else { 4 + 4 * u32::from(access.offset() != 0) });
    }
    let is_integer = is_modular(instruction);
    Some(
        4 * match line.opcode() {
            _ if calls_a_routine(instruction) => return None,
            Opcode::Mov | Opcode::Cvta => 0,
            Opcode::Ld | Opcode::Bra => 1,
            Opcode::Div | Opcode::Rem if is_integer => 25,
            Opcode::Div | Opcode::Rcp | Opcode::Sqrt | Opcode::Rsqrt | Opcode::Ex2 | Opcode::Lg2
                if !instruction.has(Modifier::Ftz) =>
            {
                6
            }
            opcode if opcode.is_pure() || opcode == Opcode::Mma => 1,
            _ => return None,
        },
    )
}

fn counter(code: &Code, lines: &[&Line], conditional: &[bool], predicate: RegisterId) -> Option<Counter> {
    let writers = |register| (0..lines.len()).filter(move |&index| lines[index].results().contains(&register));
    // The one line that writes a register, if it runs in every round.
    let writer = |register: RegisterId| {
        let [index] = writers(register).collect::<Vec<_>>()[..] else { return None };
        (!conditional[index] && lines[index].instruction.guard.is_none()).then_some((index, &lines[index].instruction))
    };
    let is_fixed = |operand: &Operand| match *operand {
        Operand::Register(register) => writers(register).next().is_none(),
        _ => matches!(operand, Operand::Integer(_)),
    };
    let (tested_at, test) = writer(predicate).filter(|(_, test)| test.opcode() == Opcode::Setp && is_modular(test))?;
    let ([Operand::Register(_), left, right], ty) = (&test.operands[..], test.types().next()?) else { return None };
    let (tested, bound, swapped) = if is_fixed(right) { (left, right, false) } else { (right, left, true) };
    let mirrors = [
        (Modifier::Lt, Modifier::Gt),
        (Modifier::Le, Modifier::Ge),
        (Modifier::Gt, Modifier::Lt),
        (Modifier::Ge, Modifier::Le),
        (Modifier::Ne, Modifier::Ne),
    ];
    let (written, mirrored) = mirrors.into_iter().find(|(word, _)| test.has(*word))?;
    let comparison = if swapped { mirrored } else { written };

    let (stepped_at, stepping) = writer(register_of(tested)?)?;
    let (register, step) = match (stepping.opcode(), &stepping.operands[..]) {
        (Opcode::Add, [_, Operand::Register(register), Operand::Integer(step)]) => (*register, *step),
        (Opcode::Sub, [_, Operand::Register(register), Operand::Integer(step)]) => (*register, step.checked_neg()?),
        _ => return None,
    };
    let is_copied_back = || {
        writer(register).is_some_and(|(copied_at, copy)| {
            copied_at > stepped_at && copy.opcode() == Opcode::Mov && copy.operands.get(1) == Some(tested)
        })
    };
    let is_counted = is_fixed(bound)
        && stepped_at < tested_at
        && (register_of(tested) == Some(register) || is_copied_back())
        && is_modular(stepping)
        && ty.bits() >= 32
        && stepping.types().all(|added| added.bits() == ty.bits())
        && register_of(tested).is_some_and(|tested| [tested, register].map(|it| code.bits(it)) == [ty.bits(); 2])
        && (1..1 << 28).contains(&step.unsigned_abs())
        && (comparison == Modifier::Ne || (step > 0) == matches!(comparison, Modifier::Lt | Modifier::Le));
    let is_unsigned = matches!(ty, Type::U32 | Type::U64);
    is_counted.then(|| Counter { predicate, register, comparison, bound: bound.clone(), step, ty, is_unsigned })
}
