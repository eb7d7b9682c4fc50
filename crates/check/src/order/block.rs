//! The clocks of a block's warps, and of all that they synchronise through.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use warpgrind_compile::Origin;
use warpgrind_exec::Barriers;
use warpgrind_lanes::{LANES, Mask, has_lane, lane_range, per_lane};

use super::Clock;
use super::lanes::LaneMeetings;
use crate::code::{Completion, Scope};
use crate::found::Witness;

const WARPS_IN_GROUP: usize = 4;

/// No wait leaves more groups pending.
const MOST_GROUPS: usize = 64;

/// A warp's asynchronous work of one kind.
#[derive(Default)]
pub(crate) struct Groups {
    /// The time before that of the work that is issued now.
    pub closed: u32,
    /// The newest first.
    committed: VecDeque<u32>,
}

#[derive(Default)]
pub(crate) struct WarpOrder {
    /// Its own entry is when all its lanes last met.
    pub clock: Clock,
    pub time: u32,
    pub lanes: Mask,
    pub meetings: LaneMeetings,
    /// By [`Completion`].
    pub groups: [Groups; Completion::KINDS],
    /// Copies after this time have been awaited, but only by the lanes that made them.
    pub private_copies: Option<u32>,
    /// For each lane, one more than the number of its last access.
    pub last_accesses: [u32; LANES],
    /// For each [end](crate::uses), the lanes that have reached it.
    pub ends: Vec<Mask>,
    pub cluster_arrivals: [u32; LANES],
    /// The lanes that have reached a barrier, by instruction.
    pub arrivals: SmallVec<[(Origin, Mask); 1]>,
    pub barrier: usize,
}

impl WarpOrder {
    #[inline(always)]
    pub fn note_access(&mut self, access: u32, mask: Mask) {
        self.last_accesses = match mask == self.lanes {
            true => [access + 1; LANES],
            false => per_lane(|lane| if has_lane(mask, lane) { access + 1 } else { self.last_accesses[lane] }),
        };
    }

    #[inline(always)]
    pub fn note_end(&mut self, end: u32, mask: Mask) {
        self.ends.resize(self.ends.len().max(end as usize + 1), 0);
        self.ends[end as usize] |= mask;
    }

    pub fn acquire(&mut self, clock: &Clock) {
        self.clock.join(clock);
        self.private_copies = None;
    }
}

/// One of a block's 16 barriers, or what a warpgroup's products pass on.
#[derive(Default)]
pub(crate) struct Meeting {
    pub clock: Clock,
    /// The first thread to arrive, if the barrier waits for all.
    pub first: Option<Witness>,
}

/// A barrier in shared memory.
pub(crate) struct MemoryBarrier {
    pub agent: usize,
    /// Those that have ended.
    pub phases: u32,
    pub arrived: Clock,
    pub ended: Clock,
    /// With its warp's time.
    pub initialised: Option<(Witness, u32)>,
}

#[derive(Default)]
pub(crate) struct BlockOrder {
    pub number: u32,
    pub warps: Vec<WarpOrder>,
    pub barriers: Barriers,
    pub meetings: [Meeting; 16],
    pub warpgroups: [Clock; 8],
    /// What the warps that have exited knew.
    pub exited: Clock,
    /// By offset.
    pub memory_barriers: FxHashMap<u64, MemoryBarrier>,
    /// What any warp knew at a fence: of any scope, of more than the block, and for the asynchronous proxy.
    pub fenced: Clock,
    pub fenced_widely: Clock,
    pub proxy_fenced: Clock,
    /// What was released to the block at each word.
    pub flags: FxHashMap<u64, Clock>,
}

impl BlockOrder {
    pub fn start(&mut self, number: u32, threads: u32) {
        self.number = number;
        self.warps.resize_with(threads.div_ceil(LANES as u32) as usize, WarpOrder::default);
        for (warp, first) in self.warps.iter_mut().zip((0..).step_by(LANES)) {
            let (mut clock, mut ends) = (std::mem::take(&mut warp.clock), std::mem::take(&mut warp.ends));
            clock.clear();
            ends.clear();
            let lanes = lane_range(0, (threads - first).min(32));
            *warp = WarpOrder { clock, ends, time: 1, lanes, ..WarpOrder::default() };
        }
        self.barriers.reset(self.warps.len() as u32);
        self.meetings.iter_mut().for_each(|meeting| meeting.first = None);
        let clocks = self.meetings.iter_mut().map(|meeting| &mut meeting.clock).chain(&mut self.warpgroups);
        clocks
            .chain([&mut self.exited, &mut self.fenced, &mut self.fenced_widely, &mut self.proxy_fenced])
            .for_each(Clock::clear);
        self.memory_barriers.clear();
        self.flags.clear();
    }

    /// The four warps of a warpgroup share their products, and all share the tensor core, which works in order.
    pub fn agent(&self, warp: usize, completion: Completion) -> usize {
        let first = (1 + completion as usize) * self.warps.len();
        match completion {
            Completion::Products => first + warp / WARPS_IN_GROUP,
            Completion::TensorCore => first,
            _ => first + warp,
        }
    }

    /// Later work of a kind has a later time than that which a warp has just told a barrier of.
    pub fn close(&mut self, warp: usize, completion: Completion) {
        let sharers = if completion == Completion::TensorCore { 0..self.warps.len() } else { warp..warp + 1 };
        self.warps[sharers].iter_mut().for_each(|warp| warp.groups[completion as usize].closed += 1);
    }

    pub fn memory_barrier(&mut self, offset: u64) -> &mut MemoryBarrier {
        let agent = (1 + Completion::KINDS) * self.warps.len() + self.memory_barriers.len();
        let (arrived, ended) = Default::default();
        self.memory_barriers.entry(offset).or_insert(MemoryBarrier {
            agent,
            phases: 0,
            arrived,
            ended,
            initialised: None,
        })
    }

    /// Hands all that a warp has done and knows to the clock that `to` picks.
    pub fn release(&mut self, warp: usize, to: impl FnOnce(&mut Self) -> &mut Clock) {
        let (clock, time) = (std::mem::take(&mut self.warps[warp].clock), self.warps[warp].time);
        let to = to(self);
        to.join(&clock);
        to.advance(warp, time);
        (self.warps[warp].clock, self.warps[warp].time) = (clock, time + 1);
    }

    /// Likewise, for a clock outside the block.
    pub fn released(&mut self, warp: usize) -> Clock {
        let WarpOrder { clock, time, .. } = &mut self.warps[warp];
        let mut all = clock.clone();
        all.advance(warp, *time);
        *time += 1;
        all
    }

    pub fn meet(&mut self, number: usize, lanes: Mask) {
        let warp = &mut self.warps[number];
        let all_met = if lanes & warp.lanes == warp.lanes {
            warp.meetings.clear();
            Some(warp.time)
        } else {
            warp.meetings.add(warp.time, lanes)
        };
        all_met.inspect(|&time| warp.clock.advance(number, time));
        (warp.time, warp.private_copies) = (warp.time + 1, None);
    }

    pub fn fence(&mut self, warp: usize, scope: Scope) {
        if scope > Scope::Block {
            self.release(warp, |block| &mut block.fenced_widely);
        }
        self.release(warp, |block| &mut block.fenced);
    }

    /// What a strong write releases: all that its warp knows of, if any warp has fenced it.
    /// PTX asks that the writer itself fence, but many kernels fence before the barrier and write after it.
    pub fn published(&self, number: usize, fenced: &Clock) -> Clock {
        let warp = &self.warps[number];
        let known = |agent| if agent == number { warp.time } else { warp.clock.of(agent) };
        let own = fenced.own.iter().enumerate().map(|(agent, &time)| time.min(known(agent))).collect();
        Clock { own, others: warp.clock.others.clone() }
    }

    pub fn commit(&mut self, warp: usize, completion: Completion) {
        let groups = &mut self.warps[warp].groups[completion as usize];
        groups.closed += 1;
        groups.committed.truncate(MOST_GROUPS);
        groups.committed.push_front(groups.closed);
        // One thread may then speak for its warpgroup, since no product finishes before all four warps have issued it.
        if completion == Completion::Products {
            self.release(warp, |block| &mut block.warpgroups[warp / WARPS_IN_GROUP]);
        }
    }

    /// For all but the newest `pending` groups.
    pub fn wait(&mut self, number: usize, completion: Completion, pending: usize) {
        let agent = self.agent(number, completion);
        let warp = &mut self.warps[number];
        match completion {
            Completion::Copies => _ = warp.private_copies.get_or_insert(warp.clock.of(agent)),
            Completion::Products => warp.acquire(&self.warpgroups[number / WARPS_IN_GROUP]),
            _ => {}
        }
        warp.groups[completion as usize].committed.get(pending).inspect(|&&time| warp.clock.advance(agent, time));
    }
}
