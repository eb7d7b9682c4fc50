//! The inner loop: runs one path for as long as it needs nothing from the rest of its warp.

use std::mem::take;
use std::ops::Range;

use warpgrind_compile::{BarrierKind, Collective, Varying, Work};
use warpgrind_lanes::{ALL_LANES, Follower, LANES, Mask, first_lane, lanes_where, union_of, vectorised};

use super::local::LocalMemory;
use super::paths::{Path, Paths, State};
use super::{Block, FOLLOWERS, Stop};
use crate::barrier::Arrival;
use crate::bind::Bound;
use crate::machine::{Fault, Machine};
use crate::native::Stretch;
use crate::program::{Action, MemoryStep, Operands, Shortcut, Step};
use crate::registers::{Registers, Slot};
use crate::scalars;
use crate::watch::{Marks, Tracker};

/// Lanes that poll memory this often in a row let the other lanes of their warp run.
const PATIENCE: u32 = 8;

pub enum Pause {
    Stop(Stop),
    /// Another path has to be chosen.
    Switch,
    /// The path is at a [`crate::program::Rare`] action.
    Rare,
    /// The path is at scalars, of which so many have run, and the next is a widening in which some lanes wrap around.
    Wraps {
        done: usize,
    },
}

pub struct Interpreter<'a, M> {
    pub bound: &'a Bound<'a>,
    pub registers: Registers<'a>,
    pub followers: &'a mut [Follower; FOLLOWERS],
    pub tag: usize,
    pub local: &'a mut LocalMemory,
    pub marks: &'a mut Marks,
    /// The running function's part of local memory.
    pub local_range: Range<u32>,
    pub block: &'a mut Block,
    pub machine: &'a mut M,
}

impl<'a, M: Machine> Interpreter<'a, M> {
    #[inline(always)]
    pub fn run(mut self, path: &mut Path, others: &mut Paths) -> Pause {
        let (steps, code) = (&self.bound.program.steps[..], self.bound.program.code.entry());
        let (mut at, mut mask) = (path.step as usize, path.mask);
        if self.machine.watcher().is_some() {
            self.marks.frame = path.frame;
        }
        loop {
            if self.is_marked() && self.track(at, mask) {
                at += 1;
                continue;
            }
            let action = match &steps[at] {
                Step::Compute { function, slots, more_lanes } => {
                    function(&mut self.registers, slots, mask | more_lanes);
                    at += 1;
                    continue;
                }
                Step::Compiled(stretch) => {
                    code.run(stretch, &mut self.registers, mask, &self.block.index);
                    at += 1;
                    continue;
                }
                Step::Scalars(scalars, compiled) => {
                    let index = &self.block.index;
                    let mut done =
                        compiled.map_or(0, |start| code.run_scalars(start, &mut self.registers, mask, index));
                    if done < scalars.len() {
                        done += scalars::run(&scalars[done..], &mut self.registers, mask, index);
                        if done < scalars.len() {
                            path.step = at as u32;
                            return Pause::Wraps { done };
                        }
                    }
                    at += 1;
                    continue;
                }
                Step::Act(work, action) => {
                    self.machine.executed(work);
                    if work.segment != 0 {
                        self.machine.ended(work.segment, mask);
                    }
                    action
                }
            };
            let here = at as u32;
            at += 1;
            let target = match action {
                Action::Memory(step) => {
                    let (later, failed) = match step.shortcut {
                        Shortcut::Shared => self.shortcuts::<true>(step, &steps[at..], mask),
                        shortcut if shortcut.is_global() && mask == ALL_LANES => {
                            self.shortcuts::<false>(step, &steps[at..], mask)
                        }
                        _ => (0, Some(&**step)),
                    };
                    at += later;
                    let Some(step) = failed else { continue };
                    let here = at as u32 - 1;
                    path.polls += u32::from(step.polls);
                    let active = self.active(step, mask);
                    if active == 0 {
                        continue;
                    }
                    match self.memory(step, here, active) {
                        Ok(false) => continue,
                        Ok(true) => {
                            path.step = here + 1;
                            return Pause::Stop(Stop::Ordered);
                        }
                        Err(fault) => {
                            let (kind, lane) = *fault;
                            let origin = self.bound.program.origins[here as usize];
                            return Pause::Stop(Stop::Fault(Box::new(Fault { kind, origin, lane })));
                        }
                    }
                }
                Action::Wait if !self.machine.waits_for_loads() => continue,
                Action::Wait => {
                    path.step = here + 1;
                    return Pause::Stop(Stop::Wait);
                }
                Action::Jump(target) => *target,
                Action::Branch { predicate, if_true, if_false, is_uniform: true } => {
                    if self.registers.scalar(*predicate) as u32 != 0 { *if_true } else { *if_false }
                }
                Action::Branch { predicate, if_true, if_false, .. } => match self.lanes_true(*predicate) & mask {
                    0 => *if_false,
                    taken if taken == mask => *if_true,
                    taken => {
                        let (ways, behind) =
                            ([(taken, *if_true), (mask & !taken, *if_false)], usize::from(if_false < if_true));
                        others.add(path.part(ways[1 - behind].0, ways[1 - behind].1));
                        mask = ways[behind].0;
                        (path.mask, path.polls) = (mask, 0);
                        ways[behind].1
                    }
                },
                Action::Exit if mask == others.alive() => {
                    others.exit(take(&mut path.mask));
                    return Pause::Stop(Stop::Exit);
                }
                Action::Exit => {
                    others.exit(take(&mut path.mask));
                    return Pause::Switch;
                }
                Action::Read { value, result, wide, is_timer } => {
                    self.block.timer_reads += u64::from(*is_timer);
                    self.read(*value, *result, *wide, path);
                    continue;
                }
                Action::Collective(collective, operands) => {
                    let ran = vectorised!(self.bound.program.vectors, || self.collective(
                        (collective, operands),
                        (here, mask),
                        path,
                        others
                    ),);
                    if !ran {
                        others.park(Path { step: here, ..take(path) }, State::AtCollective);
                        return Pause::Switch;
                    }
                    continue;
                }
                Action::Barrier(kind, operands) => {
                    if let Some(watcher) = self.machine.watcher() {
                        watcher.barrier(self.bound.program.origins[here as usize], mask);
                    }
                    let arrival = self.arrival(*kind, operands, mask);
                    if !arrival.waits {
                        path.step = here + 1;
                        return Pause::Stop(Stop::Barrier(arrival));
                    }
                    if mask == others.alive() {
                        (path.step, path.state) = (here, State::AtBarrier(arrival));
                        return Pause::Stop(Stop::Barrier(arrival));
                    }
                    others.park(Path { step: here, ..take(path) }, State::AtBarrier(arrival));
                    return Pause::Switch;
                }
                Action::EnterGate(number) => {
                    let gate = &self.bound.program.gates[*number as usize];
                    if self.machine.passes_over(*number, &gate.work) {
                        at = gate.steps.end as usize;
                    }
                    continue;
                }
                Action::LeaveGate(number) => {
                    self.machine.passed_through(*number);
                    continue;
                }
                Action::Round { number, twin } => {
                    if self.machine.leaps(*number) {
                        at = *twin as usize;
                    }
                    continue;
                }
                Action::Rare(..) => {
                    path.step = here;
                    return Pause::Rare;
                }
            };

            at = target as usize;
            if target >= others.limit() {
                if self.machine.slots_left() != 0
                    && let Some(joining) = others.take_only_one_at(target, path.frame)
                {
                    mask |= joining;
                    (path.mask, path.polls, others.lanes_run) = (mask, 0, others.lanes_run | joining);
                    continue;
                }
                others.add(Path { step: target, ..take(path) });
                return if self.machine.slots_left() != 0 { Pause::Switch } else { Pause::Stop(Stop::Wait) };
            }
            if target <= here && (self.machine.slots_left() == 0 || path.polls >= PATIENCE) {
                path.step = target;
                if take(&mut path.polls) >= PATIENCE && others.alive() != mask {
                    others.step_aside(take(path));
                }
                return Pause::Stop(Stop::Wait);
            }
            if target + 1 == here
                && !self.is_marked()
                && let [
                    Step::Compiled(body),
                    Step::Act(work, Action::Branch { predicate, if_true, is_uniform: false, .. }),
                ] = &steps[at..=at + 1]
            {
                self.repeat(body, work, *predicate, mask, if *if_true == target { mask } else { 0 });
                at += 1;
            }
        }
    }

    #[inline(always)]
    fn is_marked(&mut self) -> bool {
        self.machine.watcher().is_some() && !self.marks.is_empty()
    }

    /// Returns whether it has also run the step.
    #[inline(always)]
    fn track(&mut self, at: usize, mask: Mask) -> bool {
        let program = self.bound.program;
        self.tracker(at).is_some_and(|mut tracker| tracker.step(&program.steps[at], &program.details[at], mask))
    }

    #[inline(always)]
    fn tracker(&mut self, at: usize) -> Option<Tracker<'_, 'a>> {
        let watcher = self.machine.watcher()?;
        Some(Tracker {
            watcher,
            marks: self.marks,
            registers: &mut self.registers,
            origin: self.bound.program.origins[at],
        })
    }

    /// Runs `first`, and then the `later` steps for as long as they take the same shortcut: that for shared memory, or
    /// else that for global. Returns how many of those it came to, and the last step if that has to go the long way.
    #[inline(always)]
    fn shortcuts<'s, const SHARED: bool>(
        &mut self,
        first: &'s MemoryStep,
        later: &'s [Step],
        mask: Mask,
    ) -> (usize, Option<&'s MemoryStep>) {
        vectorised!(self.bound.program.vectors, self, first, move |this, mut step| {
            let mut reached = 0;
            while this.active(step, mask) == mask
                && if SHARED { this.shared(step, mask) } else { this.contiguous(step) }
            {
                let Some(Step::Act(work, Action::Memory(next))) = later.get(reached) else { return (reached, None) };
                if !if SHARED { matches!(next.shortcut, Shortcut::Shared) } else { next.shortcut.is_global() } {
                    return (reached, None);
                }
                this.machine.executed(work);
                (step, reached) = (next, reached + 1);
            }
            (reached, Some(step))
        })
    }

    /// The shortcut for a loop of arithmetic alone. It stops before the first branch that needs more than to
    /// go round again, which is when other lanes than `again` have the predicate.
    #[inline(always)]
    fn repeat(&mut self, body: &Stretch, work: &Work, predicate: Slot, mask: Mask, again: Mask) {
        vectorised!(self.bound.program.vectors, self, work, move |this, work| {
            let code = this.bound.program.code.entry();
            loop {
                code.run(body, &mut this.registers, mask, &this.block.index);
                if this.lanes_true(predicate) & mask != again || work.issue >= this.machine.slots_left() {
                    return;
                }
                this.machine.executed(work);
                this.machine.ended(work.segment, mask);
            }
        })
    }

    /// Returns whether it ran. It has to wait if some of its members are elsewhere.
    #[inline(always)]
    fn collective(
        &mut self,
        (collective, operands): (&Collective, &Operands),
        (at, mask): (u32, Mask),
        path: &mut Path,
        others: &mut Paths,
    ) -> bool {
        let granted = if let State::Granted(exchange) = take(&mut path.state) { Some(exchange) } else { None };
        let absent = others.alive() & !mask;
        if granted.is_none() && absent != 0 && union_of(mask, self.registers.get(operands.sources[0])) & absent != 0 {
            others.exchange().deposit(&self.registers, operands, mask);
            return false;
        }
        if let Some(mut tracker) = self.tracker(at as usize) {
            tracker.collective((*collective, operands), mask, granted.as_deref());
        }
        crate::collective::run(*collective, &mut self.registers, operands, mask, granted.as_deref());
        true
    }

    /// The lanes of `mask` that pass an access's guard.
    #[inline(always)]
    fn active(&self, step: &MemoryStep, mask: Mask) -> Mask {
        match step.guard {
            Some((predicate, inverted)) => mask & (self.lanes_true(predicate) ^ inverted),
            None => mask,
        }
    }

    #[inline(always)]
    fn lanes_true(&self, predicate: Slot) -> Mask {
        let row = self.registers.get::<u32>(predicate);
        lanes_where(|lane| row[lane] != 0)
    }

    #[inline(always)]
    fn arrival(&self, kind: BarrierKind, operands: &Operands, mask: Mask) -> Arrival {
        let [barrier, threads] =
            [0, 1].map(|index| self.registers.get::<u32>(operands.sources[index])[first_lane(mask)]);
        let votes = operands.sources.get(2).map_or(0, |&predicate| (self.lanes_true(predicate) & mask).count_ones());
        Arrival { barrier, threads, waits: kind != BarrierKind::Arrive, lanes: mask.count_ones(), votes }
    }

    #[inline(always)]
    fn read(&mut self, value: Varying, result: Slot, wide: bool, &Path { mask, depth, .. }: &Path) {
        let value = match value {
            Varying::BlockIndex(axis) => self.block.index[axis].into(),
            Varying::Sm => self.block.sm.into(),
            Varying::Cycles => self.machine.now(),
            Varying::Nanoseconds => self.machine.now().wrapping_mul(1000) / u64::from(self.bound.geometry.clock_mhz),
            Varying::ActiveLanes => mask.into(),
            Varying::LocalBase => self.local_range.start.into(),
            Varying::CallDepth => depth.into(),
        };
        self.spread(value, result, wide, mask);
    }

    /// Out of line, like all that needs the mask lane by lane: the compiler would prepare that in every turn.
    #[inline(never)]
    fn spread(&mut self, value: u64, result: Slot, wide: bool, mask: Mask) {
        if wide {
            self.registers.set(result, mask, &[value; LANES]);
        } else {
            self.registers.set(result, mask, &[value as u32; LANES]);
        }
    }
}
