//! The life of an SM's blocks: their start, their barriers and their end.

use warpgrind_exec::{Arrival, Barriers, Block, Release, Warp};
use warpgrind_lanes::{lanes_of, vectorised};

use super::{Halt, Sm};
use crate::launch::Plan;
use crate::launch::prefetch::GridPosition;
use crate::launch::timing::{WarpTime, block_turn, cold_start};

/// What one resident block takes of its SM.
#[derive(Default)]
pub(super) struct BlockSlot {
    pub block: Block,
    pub position: GridPosition,
    pub barriers: Barriers,
    /// One bit for each warp that waits at a barrier.
    pub waiting: u32,
    /// The latest time at which one of its warps arrived or exited.
    pub latest: u64,
    pub started: u64,
}

impl Sm {
    pub(super) fn start_blocks(&mut self, plan: &Plan) {
        vectorised!(plan.request.options.vectors, self, plan, |this, plan| this.fill_slots(plan));
    }

    #[inline(always)]
    fn fill_slots(&mut self, plan: &Plan) {
        let (chip, warps) = (plan.request.chip, plan.bound.geometry.warps_per_block() as usize);
        while let Some(&block) = self.queue.front() {
            let number = if self.slots_in_use < plan.occupancy.blocks_per_sm as usize {
                self.add_slot(plan, warps)
            } else if let Some(slot) = self.vacant.pop_front() {
                slot
            } else {
                return;
            };
            self.queue.pop_front();
            self.ready.rank(number * warps..(number + 1) * warps);
            let slot = &mut self.slots[number];
            slot.block.start(&plan.bound, block, self.number);
            slot.position = GridPosition::new(plan.bound.geometry.grid[0], block, self.queue.front().copied());
            slot.barriers.reset(warps as u32);
            let restart = if slot.latest == 0 { 0 } else { slot.latest + u64::from(chip.dispatch.restart_cycles) };
            slot.started = restart.max(block_turn(chip, block - self.skipped_blocks));
            self.is_starved = restart != 0 && slot.started > restart;
            let start = slot.started + u64::from(chip.dispatch.warp_cycles);
            for warp in number * warps..(number + 1) * warps {
                self.warps[warp].start(&plan.bound);
                let cold = if self.finished_blocks == 0 { cold_start(chip, warp) } else { 0 };
                self.warp_times[warp] = WarpTime::starting(start + cold);
                self.ready.push(start + cold, warp);
            }
        }
    }

    #[cold]
    pub(super) fn add_slot(&mut self, plan: &Plan, warps: usize) -> usize {
        let number = self.slots_in_use;
        self.slots_in_use += 1;
        self.slots.resize_with(self.slots.len().max(number + 1), BlockSlot::default);
        self.warps.resize_with(self.warps.len().max((number + 1) * warps), Warp::default);
        let slot = &mut self.slots[number];
        slot.block.begin_launch(&plan.bound);
        (slot.waiting, slot.latest) = (0, 0);
        for in_block in 0..warps {
            let warp = number * warps + in_block;
            self.warps[warp].begin_launch(&plan.bound, warp, in_block as u32);
            self.slot_of_warp[warp] = number as u8;
        }
        number
    }

    /// Returns whether the SM has halted, or has a free slot and no block for it.
    #[inline(always)]
    pub(super) fn exited(&mut self, plan: &Plan, number: usize, now: u64) -> bool {
        let (slot_number, in_block) = (usize::from(self.slot_of_warp[number]), self.warps[number].in_block());
        let slot = &mut self.slots[slot_number];
        slot.block.note_exit(in_block);
        slot.latest = slot.latest.max(now);
        self.times.warp_cycles += now.saturating_sub(slot.started);
        let release = slot.barriers.exit();
        if slot.barriers.running_warps() == 0 {
            self.finished_blocks += 1;
            self.block_cycles = slot.latest.saturating_sub(slot.started);
            self.times.active_cycles += slot.latest.saturating_sub(self.end.max(slot.started));
            self.end = self.end.max(slot.latest);
            self.vacant.push_back(slot_number);
            self.start_blocks(plan);
            return !self.vacant.is_empty();
        }
        slot.waiting != 0 && self.release(plan, slot_number, number - in_block as usize, release.unwrap_or_default())
    }

    /// Returns whether the SM has halted.
    #[inline(always)]
    pub(super) fn arrived(&mut self, plan: &Plan, number: usize, arrival: Arrival, now: u64) -> bool {
        let (slot_number, in_block) = (usize::from(self.slot_of_warp[number]), self.warps[number].in_block());
        let slot = &mut self.slots[slot_number];
        if arrival.waits {
            slot.waiting |= 1 << in_block;
        } else {
            self.ready.push(now, number);
        }
        slot.latest = slot.latest.max(now);
        let release = slot.barriers.arrive(in_block, arrival);
        (release.is_some() || slot.waiting.count_ones() == slot.barriers.running_warps())
            && self.release(plan, slot_number, number - in_block as usize, release.unwrap_or_default())
    }

    /// Lets warps go on from a barrier. Returns whether none ever will.
    #[inline(never)]
    fn release(&mut self, plan: &Plan, number: usize, first_warp: usize, release: Release) -> bool {
        let slot = &self.slots[number];
        for warp in lanes_of(release.warps).map(|in_block| first_warp + in_block) {
            self.warps[warp].release(plan.bound.program, release);
            self.ready.push(slot.latest + u64::from(plan.request.chip.scheduler.barrier_cycles), warp);
        }
        self.leave_barrier(plan, number, first_warp, release);
        self.halt.is_some()
    }

    /// Halts if all of the block's warps still wait.
    pub(super) fn leave_barrier(&mut self, plan: &Plan, slot: usize, first_warp: usize, release: Release) {
        let slot = &mut self.slots[slot];
        slot.waiting &= !release.warps;
        if slot.waiting.count_ones() == slot.barriers.running_warps() {
            let waiting = lanes_of(slot.waiting).map(|in_block| self.position_of(plan, first_warp + in_block));
            self.halt = Some(Halt::Deadlock(waiting.collect()));
        }
    }
}
