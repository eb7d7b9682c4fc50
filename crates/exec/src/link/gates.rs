//! The steps at either end of a skeleton's gate, and at the head of its loops.

use warpgrind_compile::{self as compile, Work};
use warpgrind_ptx::Space;

use crate::program::{Action, Gate, Loop, Program, Shortcut, Step, Transfer};

/// Gives the program's next step. Gates do not nest. With `may_queue`, a plain store may have to wait for an ordered one.
pub fn step(program: &mut Program, gate: compile::Gate, may_queue: bool) -> Step {
    let (here, count) = (program.steps.len() as u32, program.gates.len() as u32);
    if let compile::Gate::Enter(kind) = gate {
        // Units add their accesses to the program's, so these are where theirs begin.
        let accesses = vec![program.accesses.len() as u32];
        program.gates.push(Gate { kind, accesses, work: Work::default(), steps: here..here });
        return Step::Act(Work::default(), Action::EnterGate(count));
    }
    let gate = program.gates.last_mut().expect("a gate is entered before it is left");
    let new_accesses = gate.accesses.remove(0)..program.accesses.len() as u32;
    gate.steps.end = here + 1;
    for step in &mut program.steps[gate.steps.start as usize..] {
        let Step::Act(work, action) = step else { continue };
        gate.work = gate.work + *work;
        if let Action::Memory(memory) = action {
            gate.accesses.push(memory.access);
            // Nothing reads what it stores, and the host would have to find pages for it.
            if let (Transfer::Store, Some(Space::Global), false) = (memory.transfer, memory.space, may_queue) {
                memory.values.clear();
                memory.shortcut = if memory.shortcut.is_global() { Shortcut::Wider } else { Shortcut::None };
            }
        }
    }
    let of_units: Vec<_> = new_accesses.filter(|access| !gate.accesses.contains(access)).collect();
    gate.accesses.extend(of_units);
    Step::Act(Work::default(), Action::LeaveGate(count - 1))
}

/// Numbers the loops that can leap, and notes what a round of each has.
pub fn number_loops(program: &mut Program) {
    for head in 0..program.steps.len() {
        let Step::Act(_, Action::Round { number, twin }) = &mut program.steps[head] else { continue };
        *number = program.loops.len() as u32;
        let (body, mut round, mut instructions) = (head + 1..*twin as usize, Loop::default(), 0);
        for step in &program.steps[body] {
            let Step::Act(work, action) = step else { continue };
            instructions += work.instructions;
            if work.segment != 0 {
                round.segments.push((work.segment as usize, std::mem::take(&mut instructions)));
            }
            match action {
                Action::EnterGate(gate) => round.gates.push(*gate as usize),
                Action::Round { .. } => round.inner_loops += 1,
                _ => {}
            }
        }
        program.loops.push(round);
    }
}
