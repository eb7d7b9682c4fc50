//! An SM: its resident blocks, and the order in which their warps take turns.

mod blocks;
mod functional;
mod laps;
mod members;
mod watched;

use std::collections::VecDeque;

use warpgrind_chip::Chip;
use warpgrind_compile::{Origin, Work};
use warpgrind_exec::{Polls, Scratch, Stop, Warp};
use warpgrind_lanes::warm;
use warpgrind_memory::{Congestion, L2, SmMemory};
use warpgrind_profile::Busy;

use self::blocks::BlockSlot;
pub use self::laps::Laps;
use super::Plan;
use super::activity::Stall;
use super::port::{GroupState, Modelled, Pending};
use super::ready::Ready;
use super::region::Region;
use super::timing::{SmClock, WarpClock, WarpTime, shortest_epoch};

/// A sleep counts for at most a millisecond, as PTX says.
const LONGEST_SLEEP_NANOSECONDS: u32 = 1_000_000;
/// A warp that waits looks again after this many nanoseconds for each of its tries, up to the most.
const RETRY_NANOSECONDS: u32 = 16;
const MOST_TRIES: u32 = 8;
/// One SM in this many estimates its hit rate against the size of L1.
const SMS_PER_CURVE: u32 = 33;

/// A thread, and the instruction that it is at.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub block: u64,
    pub warp: u32,
    pub lane: usize,
    pub origin: Origin,
}

/// Why an SM stopped for good.
#[derive(Clone, Debug)]
pub enum Halt {
    Fault(warpgrind_exec::FaultKind, Position),
    /// Every warp of a block that is still running waits at a barrier.
    Deadlock(Vec<Position>),
}

/// The cycles in which an SM had a warp, the same for each of its warps, and those in which its L1 was busy.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub active_cycles: u64,
    pub warp_cycles: u64,
    pub l1_cycles: u64,
}

pub struct Sm {
    number: u32,
    pub memory: SmMemory,
    pub pending: Pending,
    clock: SmClock,
    /// Slots and warps are set up when a launch first needs them, and keep their memory for the next.
    slots: Vec<BlockSlot>,
    slots_in_use: usize,
    /// The warps of slot `s` are together, from `s` times the warps of a block.
    warps: Vec<Warp>,
    slot_of_warp: [u8; 64],
    warp_times: [WarpTime; 64],
    times: Times,
    ready: Ready,
    /// Those that become ready once the ordered queue has been committed, with their times.
    awaiting_commit: Vec<(u64, usize)>,
    /// While the launch heeds them.
    polls: Option<Polls>,
    /// Slots whose blocks have ended.
    vacant: VecDeque<usize>,
    /// Blocks that it has been dealt and has not started.
    pub queue: VecDeque<u64>,
    /// How many before those a sample has left out.
    pub skipped_blocks: u64,
    pub finished_blocks: u64,
    pub instructions: u64,
    /// When its last block ended.
    end: u64,
    /// How long its last block took.
    block_cycles: u64,
    /// Whether the last block that it started had to wait for the dispatcher, in a place that had been free.
    pub(super) is_starved: bool,
    pub halt: Option<Halt>,
}

impl Sm {
    pub fn new(chip: &Chip, number: u32, memory: SmMemory) -> Self {
        Self {
            number,
            memory,
            pending: Pending::default(),
            clock: SmClock::new(chip),
            slots: vec![],
            slots_in_use: 0,
            warps: vec![],
            slot_of_warp: [0; 64],
            warp_times: [WarpTime::default(); 64],
            times: Times::default(),
            ready: Ready::default(),
            awaiting_commit: vec![],
            polls: None,
            vacant: VecDeque::new(),
            queue: VecDeque::new(),
            skipped_blocks: 0,
            finished_blocks: 0,
            instructions: 0,
            end: 0,
            block_cycles: 0,
            is_starved: false,
            halt: None,
        }
    }

    pub fn number(&self) -> usize {
        self.number as usize
    }

    pub(super) fn begin_launch(&mut self, plan: &Plan) {
        if plan.modelled {
            self.memory.begin_launch(plan.occupancy.l1_bytes);
        }
        if plan.request.config.profiled && self.number.is_multiple_of(SMS_PER_CURVE) {
            self.memory.begin_curve();
        }
        self.pending.ordered.clear();
        self.pending.retries.clear();
        (self.pending.units, self.pending.tensor, self.pending.places) = Default::default();
        (self.pending.written, self.pending.printed_too_much) = (0, false);
        self.clock = SmClock::new(plan.request.chip);
        (self.ready, self.times) = Default::default();
        self.awaiting_commit.clear();
        self.vacant.clear();
        self.queue.clear();
        (self.skipped_blocks, self.is_starved) = (0, false);
        (self.slots_in_use, self.finished_blocks, self.instructions, self.end, self.halt) = (0, 0, 0, 0, None);
    }

    /// Gives back what only the launch that ended needed.
    pub fn end_launch(&mut self) {
        self.warps.iter_mut().for_each(Warp::end_launch);
    }

    /// When each slot without a block became free.
    pub(super) fn vacancies(&self, plan: &Plan) -> impl Iterator<Item = u64> {
        let unused = std::iter::repeat_n(0, plan.occupancy.blocks_per_sm as usize - self.slots_in_use);
        unused.chain(self.vacant.iter().map(|&slot| self.slots[slot].latest))
    }

    /// The time of its next work, if it has any.
    pub(super) fn next_time(&self, plan: &Plan) -> Option<u64> {
        let next_block = self.vacancies(plan).next().filter(|_| !self.queue.is_empty());
        self.ready
            .first()
            .map(|(time, _)| time)
            .into_iter()
            .chain(next_block)
            .min()
            .map(|time| self.clock.earliest(time))
    }

    pub fn end_time(&self) -> u64 {
        self.end.max(self.clock.drained())
    }

    pub fn add_to(&self, busy: Busy) -> Busy {
        self.clock.add_to(Busy { tensor: busy.tensor.max(self.pending.tensor.busy), ..busy })
    }

    /// Whether its blocks end so seldom that it can stop for each, and be dealt the next as a GPU would.
    pub(super) fn has_long_blocks(&self, plan: &Plan) -> bool {
        self.block_cycles > 2 * shortest_epoch(plan.request.chip) * u64::from(plan.occupancy.blocks_per_sm)
    }

    pub fn times(&self) -> Times {
        Times { l1_cycles: self.clock.l1_cycles(), ..self.times }
    }

    /// Where its next warp is.
    pub(super) fn position(&self, plan: &Plan) -> Option<Position> {
        self.ready.first().map(|(_, warp)| self.position_of(plan, warp))
    }

    fn position_of(&self, plan: &Plan, warp: usize) -> Position {
        let (origin, lane) = self.warps[warp].position(plan.bound.program);
        Position {
            block: self.slots[usize::from(self.slot_of_warp[warp])].block.number,
            warp: self.warps[warp].in_block(),
            lane,
            origin,
        }
    }

    fn warps_in_use(&self, plan: &Plan) -> usize {
        self.slots_in_use * plan.bound.geometry.warps_per_block() as usize
    }

    /// For how long a warp's polls have had the same answer. None if none has polled while that was heeded.
    pub fn longest_poll(&self) -> Option<u64> {
        self.polls.as_ref()?.longest_wait
    }

    /// Lets the ordered accesses take effect, and heeds the polls among them if it is given their time.
    /// No SM may be running. Returns whether any warp waited for that. With `striped`, only their results are still due.
    pub(super) fn commit(
        &mut self,
        plan: &Plan,
        poll_time: Option<u64>,
        striped: Option<&mut warpgrind_exec::Striped>,
    ) -> bool {
        match poll_time {
            Some(now) => self.polls.get_or_insert_default().now = now,
            None => self.polls = None,
        }
        let (program, queue, polls) = (plan.bound.program, &mut self.pending.ordered, self.polls.as_mut());
        match striped {
            Some(striped) => striped.deliver(program, queue, &mut self.warps, polls),
            None => queue.commit(program, &mut self.warps, polls),
        }
        self.pending.written = 0;
        let waited = !self.awaiting_commit.is_empty();
        self.awaiting_commit.drain(..).for_each(|(time, warp)| self.ready.push(time, warp));
        waited
    }

    /// Runs warps in the order of time, up to `horizon`. While the grid has `more_blocks` to deal, it
    /// stops early when it could start one and has none.
    #[inline(always)]
    pub(super) fn run(&mut self, plan: &Plan, epoch: &Epoch, group: &mut GroupState, scratch: &mut Scratch) {
        self.ready.advance(self.clock.earliest(0));
        self.start_blocks(plan);
        if self.ready.first().is_some_and(|(time, _)| time < epoch.horizon) {
            let warps = self.warps_in_use(plan);
            warm(self.warp_times[..warps].iter().step_by(2).map(|time| time.segment));
            warm(self.slots[..self.slots_in_use].iter().map(|slot| slot.block.sm ^ slot.waiting));
            warm(self.warps[..warps].iter().map(Warp::sample));
            self.memory.resume();
        }
        if !epoch.continues {
            self.clock.begin_epoch(plan.request.chip, self.warps_in_use(plan));
            self.memory.set_congestion(plan.request.chip, epoch.congestion);
        }
        let first_slot = u64::from(self.number * plan.request.chip.sm.max_warps);
        let takes_shortcuts = self.memory.has_shortcut() && !group.recording.wants(first_slot);
        let barred = if takes_shortcuts { Region::ALWAYS_BARRED } else { Region::ALL_BARRED };
        let longest_wait = plan.request.chip.scheduler.longest_wait_cycles.into();
        while let Some((time, number)) = self.ready.choose(self.clock.earliest(0), longest_wait) {
            let turn_start = self.clock.earliest(time);
            if turn_start >= epoch.horizon {
                return;
            }
            let (ready, time) = (self.ready.time_of(number), &self.warp_times[number]);
            group.segments[time.segment as usize].stall(time.waits_for, ready.saturating_sub(time.left));
            self.ready.remove(number);
            // A block's warps mostly run one after another.
            self.warps.get(number + 1).inspect(|after| after.prefetch());
            let delay = (turn_start.saturating_sub(ready), self.clock.begin_turn(turn_start));
            let (warp, slot) = (&mut self.warps[number], &mut self.slots[usize::from(self.slot_of_warp[number])]);
            let mut port = Modelled {
                barred: barred | self.pending.written,
                plan,
                epoch,
                group,
                memory: &mut self.memory,
                pending: &mut self.pending,
                clock: &mut self.clock,
                warp: WarpClock::new(turn_start, time),
                warp_slot: first_slot + number as u64,
                block: slot.block.number,
                position: &slot.position,
                warp_in_block: warp.in_block(),
                split_off: 0,
                turn: Work::default(),
            };
            let stop = warp.run(&plan.bound, &mut slot.block, scratch, &mut port);
            let waits_for = match stop {
                Stop::Barrier(_) => Stall::Barrier,
                Stop::Exit => Stall::Drain,
                Stop::Sleep { .. } => Stall::Sleeping,
                _ => Stall::LongScoreboard,
            };
            let counts = &mut port.group.segments[port.warp.segment as usize];
            let mut time = port.clock.end_turn(&port.warp, port.turn.cycles, delay, waits_for, counts);
            if delay.1 && time.data_ready > time.left {
                port.warp.interleave(&mut time, self.ready.count(port.clock.earliest(0)), counts);
            }
            let WarpTime { left: now, data_ready, .. } = time;
            self.instructions += u64::from(port.turn.instructions);
            self.warp_times[number] = time;
            match stop {
                Stop::Wait => self.ready.push(now.max(data_ready), number),
                Stop::Exit if self.exited(plan, number, now) && (epoch.more_blocks || self.halt.is_some()) => return,
                Stop::Exit => {}
                Stop::Barrier(arrival) if self.arrived(plan, number, arrival, now) => return,
                Stop::Barrier(_) => {}
                Stop::Ordered => self.awaiting_commit.push((now.max(data_ready), number)),
                Stop::Sleep { nanoseconds } => self.ready.push(now + sleep_cycles(plan, nanoseconds), number),
                Stop::Retry { tries } => self.ready.push(now + retry_cycles(plan, tries), number),
                Stop::Fault(fault) => {
                    let position =
                        Position { lane: fault.lane, origin: fault.origin, ..self.position_of(plan, number) };
                    return self.halt = Some(Halt::Fault(fault.kind, position));
                }
            }
        }
    }
}

fn sleep_cycles(plan: &Plan, nanoseconds: u32) -> u64 {
    u64::from(nanoseconds.min(LONGEST_SLEEP_NANOSECONDS)) * u64::from(plan.request.chip.sm.clock_mhz) / 1000
}

fn retry_cycles(plan: &Plan, tries: u32) -> u64 {
    sleep_cycles(plan, RETRY_NANOSECONDS * tries.min(MOST_TRIES))
}

/// What all SMs are told before they run.
pub struct Epoch<'a> {
    pub cycles: u64,
    pub horizon: u64,
    pub more_blocks: bool,
    /// Whether the SMs have already run for a part of it.
    pub continues: bool,
    /// For each access, how long its misses have been taking.
    pub miss_latencies: &'a [u32],
    /// If it has served all requests, and stands still while the SMs run.
    pub l2: Option<&'a L2>,
    pub congestion: Congestion,
}
