//! One warp's time, in a turn and between turns.

use super::PipeCycles;
use crate::launch::activity::{SegmentCounts, Stall};
use crate::segments::{Demand, WHOLE_WAIT};

/// A turn with fewer accesses than this finds room for them in the queue, and then waits for their data.
const QUEUED_ACCESSES: u32 = 4;

/// What lasts of a warp's time from one turn to the next.
#[derive(Clone, Copy, Debug, Default)]
pub struct WarpTime {
    /// When the data of its loads will be there.
    pub data_ready: u64,
    /// When its last turn ended, and at the end of which segment.
    pub left: u64,
    pub segment: u32,
    /// It waits for its loads when this reaches [`WHOLE_WAIT`].
    pub(super) waits: u32,
    pub waits_for: Stall,
}

impl WarpTime {
    pub fn starting(at: u64) -> Self {
        Self { left: at, ..Self::default() }
    }
}

/// A warp's turn.
#[derive(Clone, Copy, Debug, Default)]
pub struct WarpClock {
    pub(super) pipes: PipeCycles,
    pub turn_start: u64,
    /// As in [`WarpTime`].
    pub data_ready: u64,
    pub segment: u32,
    pub(super) waits: u32,
    pub(super) has_waited: bool,
    pub(super) exchanges: f32,
    /// Its accesses to shared memory and its others, and the passes of each kind.
    pub(super) accesses: [u32; 2],
    pub(super) passes: [u32; 2],
    /// What the first kind take beyond the usual.
    pub(super) replays: u32,
}

impl WarpClock {
    #[inline(always)]
    pub fn new(turn_start: u64, &WarpTime { data_ready, segment, waits, waits_for, .. }: &WarpTime) -> Self {
        Self {
            turn_start,
            data_ready,
            segment,
            waits,
            has_waited: waits_for == Stall::LongScoreboard,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub fn after(&self, cycles: u32) -> u64 {
        self.turn_start + u64::from(cycles)
    }

    #[inline(always)]
    pub fn ended(&mut self, segment: u32, demand: &Demand) {
        self.pipes = std::array::from_fn(|pipe| self.pipes[pipe] + demand.pipes[pipe]);
        self.exchanges += demand.exchanges;
        (self.segment, self.waits) = (segment, self.waits + demand.waits);
    }

    #[inline(always)]
    pub fn has_to_wait(&self) -> bool {
        self.waits >= WHOLE_WAIT
    }

    /// Warps that queue for L1 take turns access by access, so the accesses of some `others` come before this turn's last.
    #[inline(always)]
    pub fn interleave(&self, time: &mut WarpTime, others: u32, counts: &mut SegmentCounts) {
        let cycles = u64::from(self.passes[1]) * u64::from(others);
        counts.stall(self.queue(), cycles);
        (time.left, time.data_ready) = (time.left + cycles, time.data_ready + cycles);
    }

    /// Why it waited while L1 was behind.
    #[inline(always)]
    pub(super) fn queue(&self) -> Stall {
        match self.passes[0] > self.passes[1] {
            true => self.shared_queue(),
            false if self.accesses[1] >= QUEUED_ACCESSES => Stall::GlobalQueue,
            false => Stall::LongScoreboard,
        }
    }

    #[inline(always)]
    pub(super) fn shared_queue(&self) -> Stall {
        if self.accesses[0] >= QUEUED_ACCESSES { Stall::SharedQueue } else { Stall::ShortScoreboard }
    }
}
