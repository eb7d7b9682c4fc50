//! Runs an SM's blocks for their results alone: one block after another, each warp until it has to wait for others.
//!
//! Between epochs the SM looks as a modelled one does, so ordered accesses, clusters, pauses and stalls work the same.

use std::mem::take;

use warpgrind_compile::Work;
use warpgrind_exec::{AsyncCopy, Batch, Contiguous, Observer, Release, Scratch, Stop, Target};
use warpgrind_lanes::{Addresses, Mask, lanes_of, vectorised};

use super::{Epoch, Halt, Position, Sm, retry_cycles, sleep_cycles, watched};
use crate::launch::Plan;
use crate::launch::port::{GroupState, Port};
use crate::launch::prefetch::GridPosition;
use crate::launch::region::Region;
use crate::launch::timing::{WarpClock, WarpTime};

/// A loop gives other warps their turn after this many issue slots, while the host still has the data that they share.
const QUANTUM: u32 = 256;
/// An epoch has this many issue slots for each of its cycles, which makes its overhead small.
const SLOTS_PER_CYCLE: u64 = 32;

pub(super) type Functional<'a> = Port<'a, false>;

/// Only what a program that reads the clock needs is kept of time.
impl Observer for Functional<'_> {
    #[inline(always)]
    fn executed(&mut self, work: &Work) {
        self.turn = self.turn + *work;
    }

    /// Only a census needs them.
    #[inline(always)]
    fn ended(&mut self, segment: u32, _: Mask) {
        if self.plan.request.skeleton.is_some() {
            self.group.segments[segment as usize].executions += 1;
        }
    }

    #[inline(always)]
    fn slots_left(&self) -> u32 {
        QUANTUM.saturating_sub(self.turn.issue)
    }

    #[inline(always)]
    fn waits_for_loads(&self) -> bool {
        false
    }

    #[inline(always)]
    fn accessed(&mut self, _: u32, _: Target, _: &Addresses) {}

    #[inline(always)]
    fn contiguous(&mut self, access: u32, shape: Contiguous) {
        // The next block mostly goes on where this one's row ends.
        if shape.stride != 0 {
            let (span, bytes) = (&self.group.regions[access as usize].span, 32 * u64::from(shape.width));
            span.prefetch(shape.low + 2 * bytes);
            span.prefetch(shape.low + 2 * bytes + 64);
        }
    }

    #[inline(always)]
    fn shared(&mut self, _: u32, _: &Addresses) {}

    fn accessed_together(&mut self, _: u32, _: Target, _: &[u64], _: Batch) {}

    fn copied(&mut self, _: &AsyncCopy, _: &Addresses) {}

    #[inline(always)]
    fn passes_over(&mut self, gate: u32, work: &Work) -> bool {
        self.reach_gate(gate, work)
    }

    #[inline(always)]
    fn leaps(&mut self, number: u32) -> bool {
        self.begin_round(number)
    }

    fn now(&self) -> u64 {
        self.warp.after(self.turn.cycles)
    }

    fn remote_arrival(&self) -> u64 {
        self.now()
    }

    fn data_ready(&mut self) -> &mut u64 {
        &mut self.warp.data_ready
    }
}

/// One bit for each of the SM's warps.
#[derive(Default)]
struct RoundRobin {
    runnable: u64,
    sleeping: u64,
    /// When the last sleeper wakes.
    alarm: u64,
    now: u64,
    next: u32,
}

impl RoundRobin {
    #[inline(always)]
    fn take(&mut self) -> usize {
        let warp = (self.next + self.runnable.rotate_right(self.next).trailing_zeros()) % 64;
        (self.runnable, self.next) = (self.runnable & !(1 << warp), warp + 1);
        warp as usize
    }

    fn sleep(&mut self, warp: usize, cycles: u64) {
        (self.sleeping, self.alarm) = (self.sleeping | 1 << warp, self.alarm.max(self.now + cycles));
    }
}

impl Sm {
    pub(in crate::launch) fn run_functionally(
        &mut self,
        plan: &Plan,
        epoch: &Epoch,
        group: &mut GroupState,
        scratch: &mut Scratch,
    ) {
        if plan.fills_the_chip() {
            self.start_blocks(plan);
        }
        let now = self.clock.earliest(epoch.horizon - epoch.cycles);
        // Where the round begins varies, so that no warp is always left out.
        let mut warps = RoundRobin { now, next: (self.instructions % 61) as u32, ..RoundRobin::default() };
        while let Some((time, warp)) = self.ready.first() {
            self.ready.remove(warp);
            (warps.runnable, warps.now) = (warps.runnable | 1 << warp, warps.now.max(time));
        }
        let vectors = plan.request.options.vectors;
        if plan.request.watched.is_some() {
            self.take_turns::<true>(plan, epoch, group, scratch, &mut warps);
        } else {
            vectorised!(vectors, &mut *self, &mut warps, |sm, warps| sm
                .take_turns::<false>(plan, epoch, group, scratch, warps));
        }

        let now = warps.now.max(warps.alarm).max(epoch.horizon);
        self.clock.begin_turn(now);
        self.ready.advance(now);
        let left = warps.runnable | warps.sleeping;
        (0..64).filter(|warp| left >> warp & 1 != 0).for_each(|warp| self.ready.push(now, warp));
    }

    #[inline(always)]
    fn take_turns<const WATCHED: bool>(
        &mut self,
        plan: &Plan,
        epoch: &Epoch,
        group: &mut GroupState,
        scratch: &mut Scratch,
        warps: &mut RoundRobin,
    ) {
        let mut slots_left = SLOTS_PER_CYCLE * epoch.cycles;
        while slots_left != 0 && self.halt.is_none() {
            if warps.runnable == 0 && !self.start_next_block(plan, warps) {
                // The sleepers may be waiting for what only the next epoch brings.
                if warps.sleeping == 0
                    || !self.awaiting_commit.is_empty()
                    || plan.bound.geometry.joint_cluster().is_some()
                {
                    return;
                }
                (warps.runnable, warps.now) = (take(&mut warps.sleeping), warps.now.max(warps.alarm));
            }
            let number = warps.take();
            let slot_number = usize::from(self.slot_of_warp[number]);
            let (warp, slot) = (&mut self.warps[number], &mut self.slots[slot_number]);
            let in_block = warp.in_block();
            let mut port = Functional {
                barred: Region::ALWAYS_BARRED | self.pending.written,
                plan,
                epoch,
                group,
                memory: &mut self.memory,
                pending: &mut self.pending,
                clock: &mut self.clock,
                warp: WarpClock::new(warps.now, &WarpTime::default()),
                turn: Work::default(),
                warp_slot: 0,
                block: slot.block.number,
                position: &slot.position,
                warp_in_block: in_block,
                split_off: 0,
            };
            let stop = match WATCHED {
                true => watched::run(warp, &mut slot.block, scratch, &mut port),
                false => warp.run(&plan.bound, &mut slot.block, scratch, &mut port),
            };
            let turn = port.turn;
            (warps.now, slots_left) = (port.now(), slots_left.saturating_sub(u64::from(turn.issue) + 1));
            self.instructions += u64::from(turn.instructions);
            if WATCHED {
                self.commit_turn(plan, group);
            }
            let slot = &mut self.slots[slot_number];
            let release = match stop {
                Stop::Exit => {
                    slot.block.note_exit(in_block);
                    slot.barriers.exit()
                }
                Stop::Barrier(arrival) => {
                    slot.waiting |= u32::from(arrival.waits) << in_block;
                    warps.runnable |= u64::from(!arrival.waits) << number;
                    slot.barriers.arrive(in_block, arrival)
                }
                stop => {
                    self.set_aside(plan, number, stop, warps);
                    continue;
                }
            };
            if slot.barriers.running_warps() == 0 {
                self.finished_blocks += 1;
                self.vacant.push_back(slot_number);
            } else if release.is_some() || slot.waiting.count_ones() == slot.barriers.running_warps() {
                self.open_barrier(plan, slot_number, release.unwrap_or_default(), warps);
            }
        }
    }

    fn set_aside(&mut self, plan: &Plan, number: usize, stop: Stop, warps: &mut RoundRobin) {
        match stop {
            Stop::Ordered => self.awaiting_commit.push((warps.now, number)),
            Stop::Sleep { nanoseconds } => warps.sleep(number, sleep_cycles(plan, nanoseconds)),
            Stop::Retry { tries } => warps.sleep(number, retry_cycles(plan, tries)),
            Stop::Fault(fault) => {
                let position = Position { lane: fault.lane, origin: fault.origin, ..self.position_of(plan, number) };
                self.halt = Some(Halt::Fault(fault.kind, position));
            }
            _ => warps.runnable |= 1 << number,
        }
    }

    /// A slot that has been used is still in the host's cache. Returns whether a block started.
    #[inline(always)]
    fn start_next_block(&mut self, plan: &Plan, warps: &mut RoundRobin) -> bool {
        let count = plan.bound.geometry.warps_per_block() as usize;
        let has_room = !self.vacant.is_empty() || self.slots_in_use < plan.occupancy.blocks_per_sm as usize;
        let Some(block) = self.queue.pop_front_if(|_| has_room) else { return false };
        let number = self.vacant.pop_back().unwrap_or_else(|| self.add_slot(plan, count));
        self.slots[number].block.start(&plan.bound, block, self.number);
        self.slots[number].position =
            GridPosition::new(plan.bound.geometry.grid[0], block, self.queue.front().copied());
        self.slots[number].barriers.reset(count as u32);
        self.warps[number * count..][..count].iter_mut().for_each(|warp| warp.start(&plan.bound));
        (warps.runnable, warps.next) = (((1 << count) - 1) << (number * count), 0);
        true
    }

    fn open_barrier(&mut self, plan: &Plan, slot: usize, release: Release, warps: &mut RoundRobin) {
        let first_warp = slot * plan.bound.geometry.warps_per_block() as usize;
        lanes_of(release.warps).for_each(|warp| self.warps[first_warp + warp].release(plan.bound.program, release));
        warps.runnable |= u64::from(release.warps) << first_warp;
        self.leave_barrier(plan, slot, first_warp, release);
    }
}
