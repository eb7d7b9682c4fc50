//! Virtual time, in SM cycles. It decides the order of warps, and so the hits, and it gives the estimate.
//!
//! An SM's units are queues that never idle while they have work. A warp's turn starts when its data
//! is there and the schedulers are free. What L2 and memory add by being busy is in [`super::queues`].

mod cost;
mod epoch;
mod pipes;
mod retries;
mod warp;

use warpgrind_chip::Chip;
use warpgrind_memory::Served;
use warpgrind_profile::{Busy, Effort};

pub use self::cost::{AccessCost, Charge};
pub use self::epoch::{Phase, miss_latency, next_epoch, shortest_epoch};
use self::pipes::Pipes;
pub use self::pipes::{PIPES, PipeCycles};
pub use self::retries::Retries;
pub use self::warp::{WarpClock, WarpTime};
use super::activity::{SegmentCounts, Stall};
use crate::segments::WHOLE_WAIT;

/// The units' time is kept in these parts of a cycle.
const PARTS: u64 = 512;

/// The earliest start of a block.
pub fn block_turn(chip: &Chip, block: u64) -> u64 {
    block * u64::from(chip.dispatch.cycles_per_16_blocks) / 16
}

/// An SM's schedulers get a launch's code one after another, so its first warps do not start together.
pub fn cold_start(chip: &Chip, warp: usize) -> u64 {
    (warp as u32 % chip.sm.schedulers * chip.scheduler.stagger_cycles).into()
}

/// When a unit will have done its work, and how much of that time it had none, in parts of a cycle.
#[derive(Clone, Copy, Debug, Default)]
struct Unit {
    free: u64,
    idle: u64,
}

impl Unit {
    #[inline(always)]
    fn idle_until(&mut self, cycle: u64) {
        let free = self.free.max(cycle * PARTS);
        *self = Self { free, idle: self.idle + (free - self.free) };
    }

    fn busy_cycles(self) -> u64 {
        (self.free - self.idle) / PARTS
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct SmClock {
    pipes: Pipes,
    lsu: Unit,
    link: Unit,
    /// Its way to the other SMs of a cluster.
    cluster: Unit,
    /// What a sector takes on the link, read and written.
    sector_parts: [u64; 2],
    queue_cycles: u64,
    /// L1's. A warp can exit that long after its stores have left.
    hit_latency: u32,
    /// What a load takes besides if it has to wait for a fill. The profilers do not count L1 as busy then.
    awaited_parts: u64,
    /// No turn starts earlier. Turns overlap, so their work need not be done by then.
    next_turn: u64,
}

impl SmClock {
    pub fn new(chip: &Chip) -> Self {
        let lsu = &chip.lsu;
        Self {
            sector_parts: [lsu.link_sectors, lsu.link_write_sectors].map(|sectors| PARTS / u64::from(sectors)),
            queue_cycles: lsu.queue_cycles.into(),
            hit_latency: chip.latency.l1,
            awaited_parts: PARTS * u64::from(lsu.awaited_percent) / 100,
            ..Self::default()
        }
    }

    pub fn begin_epoch(&mut self, chip: &Chip, warps: usize) {
        self.pipes.survey(chip, warps);
    }

    /// When a warp that is ready at `ready` can start its turn.
    #[inline(always)]
    pub fn earliest(&self, ready: u64) -> u64 {
        ready.max(self.next_turn)
    }

    /// Returns whether L1 or the link is further behind than the schedulers.
    #[inline(always)]
    pub fn begin_turn(&mut self, start: u64) -> bool {
        let behind = self.lsu.free.max(self.link.free) / PARTS;
        self.next_turn = start;
        self.lsu.idle_until(start);
        self.link.idle_until(start);
        behind > self.pipes.issued() + self.queue_cycles / 2
    }

    /// Ends a turn that takes the warp itself `cycles`, and that began `delay` after it was ready.
    #[inline(always)]
    pub fn end_turn(
        &mut self,
        warp: &WarpClock,
        cycles: u32,
        (delay, was_backed_up): (u64, bool),
        waits_for: Stall,
        counts: &mut SegmentCounts,
    ) -> WarpTime {
        let queued = self.pipes.add_turn(warp.turn_start, &warp.pipes);
        self.lsu.free += (warp.exchanges.max(0.0) * PARTS as f32) as u32 as u64;
        // The next turn is taken to be like this one, and starts so as to end when its work is done.
        let slack = u64::from(cycles.saturating_sub(warp.pipes[0] as u32));
        let backed_up = (self.lsu.free.max(self.link.free) / PARTS).saturating_sub(self.queue_cycles.max(slack));
        self.next_turn = self.next_turn.max(warp.after(queued.issued).saturating_sub(slack)).max(backed_up);

        counts.stall(Stall::NotSelected, u64::from(queued.not_selected) + if was_backed_up { 0 } else { delay });
        counts.stall(Stall::MathPipe, (queued.lost - queued.not_selected).into());
        if was_backed_up {
            counts.stall(warp.queue(), delay);
        }
        let mut end = warp.after(cycles + warp.replays) + u64::from(queued.lost);
        if warp.after(queued.done) > end {
            let why =
                match if queued.done == queued.issued { Effort::Instructions } else { self.pipes.slowest(&warp.pipes) }
                {
                    Effort::Instructions => Stall::NotSelected,
                    // These share a queue with shared memory.
                    Effort::SpecialCycles | Effort::AddressCycles if waits_for == Stall::Barrier => Stall::Barrier,
                    Effort::SpecialCycles | Effort::AddressCycles => Stall::SharedQueue,
                    _ => Stall::MathPipe,
                };
            counts.stall_until(why, &mut end, warp.after(queued.done));
        }
        let [shared, global] = warp.accesses;
        if shared != 0 || warp.exchanges > 0.0 {
            counts.stall_until(warp.shared_queue(), &mut end, self.lsu.free / PARTS);
            counts.stall(Stall::ShortScoreboard, warp.replays.into());
        }
        let data_ready = warp.data_ready + if global == 0 { 0 } else { queued.lost.into() };
        // A loop's last rounds are waited for, however few they were.
        let is_owed = warp.waits != 0 && matches!(waits_for, Stall::Barrier | Stall::Drain);
        if is_owed {
            counts.stall_until(Stall::LongScoreboard, &mut end, data_ready);
        }
        if waits_for == Stall::Drain && global != 0 {
            let sent = end.max(self.link.free / PARTS);
            counts.stall_until(Stall::Drain, &mut end, sent + u64::from(self.hit_latency));
        }
        let waits = if warp.has_to_wait() || is_owed { warp.waits.saturating_sub(WHOLE_WAIT) } else { warp.waits };
        WarpTime { data_ready, left: end, segment: warp.segment, waits, waits_for }
    }

    /// When an access that a warp makes `cycles` into its turn is served, and how long its requests then queue.
    #[inline(always)]
    pub fn next_access(&self, warp: &WarpClock, cycles: u32) -> (u64, u32) {
        let now = warp.after(cycles).max(self.lsu.free / PARTS);
        (now, (now.max(self.link.free / PARTS) - warp.after(cycles)) as u32)
    }

    /// What a warp that has waited for data loses to others, while it issues so many instructions.
    #[inline(always)]
    pub fn lost(&self, warp: &WarpClock, issue: u32) -> f32 {
        if warp.has_waited { self.pipes.loss_per_slot * issue as f32 } else { 0.0 }
    }

    /// The warp's own cycles allow for two passes.
    #[inline(always)]
    pub fn served_in_shared(&mut self, warp: &mut WarpClock, served: Served) {
        self.lsu.free += u64::from(served.passes) * PARTS;
        (warp.accesses[0], warp.passes[0]) = (warp.accesses[0] + 1, warp.passes[0] + served.passes);
        warp.replays += served.passes.saturating_sub(2) + served.latency;
    }

    #[inline(always)]
    pub fn served(&mut self, warp: &mut WarpClock, now: u64, served: Served) {
        let awaited = if served.latency > self.hit_latency { self.awaited_parts } else { 0 };
        self.lsu =
            Unit { free: self.lsu.free + u64::from(served.passes) * PARTS + awaited, idle: self.lsu.idle + awaited };
        // Each line of a scattered access also takes a cycle to ask for.
        let (sectors, lines) = (u64::from(served.sectors_moved), u64::from(served.sectors_moved.min(served.passes)));
        self.link.free += match served.latency {
            0 => sectors * self.sector_parts[1] + lines.saturating_sub(1) * PARTS,
            _ => (sectors * self.sector_parts[0]).max(lines * PARTS),
        };
        (warp.accesses[1], warp.passes[1]) = (warp.accesses[1] + 1, warp.passes[1] + served.passes);
        if served.latency != 0 {
            let left = if served.sectors_moved == 0 { now } else { now.max(self.link.free / PARTS) };
            // A warp gets its data in order.
            warp.data_ready = warp.data_ready.max(left + u64::from(served.latency)) + u64::from(served.passes);
        }
    }

    /// Sends sectors to other SMs.
    pub fn crossed(&mut self, chip: &Chip, now: u64, served: Served) {
        self.cluster.idle_until(now);
        self.cluster.free += u64::from(served.sectors_moved) * u64::from(chip.gpc.sector_percent) * PARTS / 100;
        self.lsu.free += u64::from(served.passes) * PARTS;
    }

    pub fn cluster_free(&self) -> u64 {
        self.cluster.free / PARTS
    }

    /// When all the SM's units will have finished.
    pub fn drained(&self) -> u64 {
        self.pipes.issued().max(self.lsu.free.max(self.link.free).max(self.cluster.free) / PARTS)
    }

    pub fn l1_cycles(&self) -> u64 {
        self.lsu.busy_cycles()
    }

    /// Raises each unit's cycles to this SM's.
    pub fn add_to(&self, busy: Busy) -> Busy {
        let [issue, alu, fma, products, fp64, tensor, special, address] = self.pipes.busy().map(|cycles| cycles as u64);
        Busy {
            issue: busy.issue.max(issue),
            fp32: busy.fp32.max(fma),
            integer: busy.integer.max(alu).max(products),
            fp64: busy.fp64.max(fp64),
            tensor: busy.tensor.max(tensor),
            special: busy.special.max(special),
            address: busy.address.max(address),
            l1: busy.l1.max(self.lsu.busy_cycles()),
            cluster: busy.cluster.max(self.cluster.busy_cycles()),
            l2: busy.l2.max(self.link.busy_cycles()),
            ..busy
        }
    }
}
