//! Barriers of blocks, of clusters and in memory, and the waits for asynchronous work.

use warpgrind_exec::{Arrival, Release, Target};
use warpgrind_lanes::{Mask, first_lane, lanes_of};
use warpgrind_profile::{Cause, Deed};

use super::Turn;
use crate::code::Ordering;
use crate::found::Location;
use crate::order::Meeting;
use crate::shadow::{LINE, Piece};

const BARRIER_BYTES: u64 = 8;

impl Turn<'_> {
    pub(super) fn arrive(&mut self, arrival: Arrival) {
        let (warp, number) = (self.warp, arrival.barrier as usize % 16);
        if arrival.threads == 0 {
            self.compare_barriers(number);
        }
        if !arrival.waits {
            self.own().arrivals.clear();
        }
        self.own().barrier = number;
        self.block().release(warp, |block| &mut block.meetings[number].clock);
        self.block().barriers.arrive(warp as u32, arrival).inspect(|&release| self.open(number, release));
    }

    fn open(&mut self, number: usize, release: Release) {
        let Meeting { mut clock, first } = std::mem::take(&mut self.block().meetings[number]);
        if let Some(first) = first {
            self.find_absentees(first);
            clock.join(&self.block().exited);
        }
        let is_alone = self.cluster.orders.len() == 1;
        let (block, shadow) = (&mut self.cluster.orders[self.rank], &mut self.cluster.shared[self.rank]);
        for warp in lanes_of(release.warps) {
            let warp = &mut block.warps[warp];
            warp.acquire(&clock);
            warp.meetings.clear();
            warp.arrivals.clear();
        }
        let code = &self.check.code;
        match is_alone && release.warps.count_ones() == block.barriers.running_warps() {
            true if code.has_asynchronous_work => shadow.retain(|record| {
                let agent = record.agent.into();
                match record.is_asynchronous() {
                    true => record.time > clock.of(agent),
                    false => {
                        code.uses_async_proxy && record.class.writes() && record.time > block.proxy_fenced.of(agent)
                    }
                }
            }),
            true => shadow.forget_all(),
            false => {}
        }
        clock.clear();
        block.meetings[number].clock = clock;
    }

    pub(super) fn exit(&mut self) {
        let (warp, block) = (self.warp, &self.cluster.orders[self.rank]);
        self.common.ended.add((block.number, warp as u8), &block.warps[warp].ends);
        if self.cluster.orders.len() > 1 {
            let lanes = self.own().lanes;
            self.order(Ordering::ClusterArrive, lanes);
        }
        self.block().release(warp, |block| &mut block.exited);
        if let Some(release) = self.block().barriers.exit().filter(|release| release.warps != 0) {
            let number = self.block().warps[first_lane(release.warps)].barrier;
            self.open(number, release);
        }
        if self.block().barriers.running_warps() == 0 {
            self.cluster.running_blocks -= 1;
            if self.cluster.orders.len() > 1 {
                self.find_late_visitors();
            }
        }
    }

    /// A block's shared memory is gone when it ends, so other blocks' accesses must happen before that.
    fn find_late_visitors(&mut self) {
        let (block, sites) = (&self.cluster.orders[self.rank], &self.check.code.sites);
        let late = self.cluster.shared[self.rank].records().find(|(_, record)| {
            let (site, known) = (&sites[record.access as usize], block.exited.others.times_of(record.block));
            // A flag may be just what the block waited for.
            let is_flag = site.scope.is_some() && sites.iter().any(|site| site.acquires);
            record.block != block.number
                && !record.is_asynchronous()
                && !is_flag
                && known.get(usize::from(record.agent)) < Some(&record.time)
        });
        if let Some((line, &record)) = late {
            let location = self.locate(record.access, Target::Shared, line * LINE + u64::from(record.piece.first_byte));
            self.report(
                Cause::BlockEnded,
                self.witness_of(&record, record.piece.first_lane.into()),
                None,
                Some(location),
            );
        }
    }

    pub(super) fn order(&mut self, ordering: Ordering, mask: Mask) {
        let (warp, block) = (self.warp, &mut self.cluster.orders[self.rank]);
        let arrivals = block.warps[warp].cluster_arrivals[first_lane(mask)] as usize;
        match ordering {
            Ordering::None => {}
            Ordering::Fence(scope) => block.fence(warp, scope),
            Ordering::ProxyFence => block.release(warp, |block| &mut block.proxy_fenced),
            Ordering::Commit(queue) => block.commit(warp, queue),
            Ordering::Await(queue, pending) => block.wait(warp, queue, pending),
            Ordering::AwaitAll(queue) => {
                block.commit(warp, queue);
                block.wait(warp, queue, 0);
            }
            Ordering::ArriveAfter(queue) => block.close(warp, queue),
            Ordering::ClusterArrive => {
                self.cluster.arrived[arrivals % 2].join(&block.released(warp).exported(block.number));
                lanes_of(mask).for_each(|lane| block.warps[warp].cluster_arrivals[lane] += 1);
            }
            Ordering::ClusterWait => {
                block.warps[warp].clock.import(block.number, &self.cluster.arrived[(arrivals + 1) % 2]);
                block.warps[warp].private_copies = None;
            }
        }
    }

    pub(super) fn initialise_barrier(&mut self, access: u32, lane: usize, address: u64) {
        let Some((rank, offset)) = self.in_cluster(address) else { return };
        let witness = self.witness(self.check.code.sites[access as usize].origin, Deed::Writes, lane);
        self.cluster.orders[rank].memory_barrier(offset).initialised = Some((witness, self.own().time));
        let shadow = &mut self.cluster.shared[rank];
        let end = (offset + BARRIER_BYTES).min(shadow.bytes());
        Piece::split_range(offset.min(end)..end, lane, |line, piece| shadow.set(line as usize, piece));
    }

    /// Gives the barrier's block and offset, and whether the instruction's earlier lanes went elsewhere.
    fn reach_barrier(&mut self, lane: usize, address: u64) -> Option<(usize, u64, bool)> {
        let ((rank, offset), unit) = (self.in_cluster(address)?, self.unit.as_mut()?);
        let (is_new, origin) = (unit.barrier.replace(address) != Some(address), unit.origin);
        if is_new && let Some((first, time)) = self.cluster.orders[rank].memory_barrier(offset).initialised {
            let (second, clock) =
                (self.witness(origin, Deed::Updates, lane), &self.cluster.orders[self.rank].warps[self.warp].clock);
            let times =
                if first.block == second.block { &clock.own } else { clock.others.times_of(first.block as u32) };
            if (first.block, first.warp) != (second.block, second.warp) && times.get(first.warp as usize) < Some(&time)
            {
                let array = self.check.code.shared_array_at(offset).cloned();
                let location =
                    Location { access: None, target: Target::Shared, address: offset, array, is_column: false };
                let cause = if first.block == second.block { Cause::RaceInBlock } else { Cause::RaceInCluster };
                self.report(cause, first, Some(second), Some(location));
            }
        }
        Some((rank, offset, is_new))
    }

    pub(super) fn signal_barrier(&mut self, lane: usize, address: u64, ends_phase: bool) {
        let Some((rank, offset, is_new)) = self.reach_barrier(lane, address) else { return };
        let (warp, ordering) = (self.warp, self.unit.map(|unit| unit.ordering));
        let (from, to) = (self.cluster.orders[self.rank].number, self.cluster.orders[rank].number);
        let released = is_new.then(|| {
            let block = self.block();
            let mut released = block.released(warp);
            if let Some(Ordering::ArriveAfter(queue)) = ordering {
                released.advance(block.agent(warp, queue), block.warps[warp].groups[queue as usize].closed + 1);
            }
            released
        });
        let barrier = self.cluster.orders[rank].memory_barrier(offset);
        match released {
            Some(released) if from == to => barrier.arrived.join(&released),
            Some(released) => barrier.arrived.import(to, &released.exported(from)),
            None => {}
        }
        if ends_phase {
            barrier.phases += 1;
            barrier.arrived.advance(barrier.agent, barrier.phases);
            barrier.ended.clone_from(&barrier.arrived);
        }
    }

    pub(super) fn pass_barrier(&mut self, lane: usize, address: u64) {
        if let Some((_, offset, true)) = self.reach_barrier(lane, address) {
            let block = &mut self.cluster.orders[self.rank];
            block.memory_barriers.get(&offset).inspect(|barrier| block.warps[self.warp].acquire(&barrier.ended));
        }
    }
}
