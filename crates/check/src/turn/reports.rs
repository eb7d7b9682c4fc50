//! Says who did what where, once something has gone wrong.

use warpgrind_compile::Origin;
use warpgrind_compile::windows::OFFSET_MASK;
use warpgrind_exec::{Source, Target, Use};
use warpgrind_lanes::{Mask, first_lane, lanes_of};
use warpgrind_profile::{Cause, Deed};
use warpgrind_ptx::Space;

use super::Turn;
use crate::code::Completion;
use crate::found::{Found, Location, Side, Witness};
use crate::shadow::{Conflict, LINE, Record, bytes_between};
use crate::suspects::{Load, Suspect};

impl Turn<'_> {
    pub(super) fn witness(&self, origin: Origin, deed: Deed, lane: usize) -> Witness {
        Witness { origin, deed, block: self.cluster.orders[self.rank].number.into(), warp: self.warp as u32, lane }
    }

    pub(super) fn witness_of(&self, record: &Record, lane: usize) -> Witness {
        let (site, grid) = (&self.check.code.sites[record.access as usize], &self.check.grid);
        let block = grid.member(grid.cluster_of(record.block).0, record.rank.into()).into();
        // Both sides of a bulk copy in shared memory have one access.
        let deed = if record.class.writes() { site.deed() } else { Deed::Reads };
        Witness { origin: site.origin, deed, block, warp: record.warp.into(), lane }
    }

    /// Names the variable that holds a shared address, and otherwise the one that the access is meant for.
    pub(super) fn locate(&self, access: u32, target: Target, address: u64) -> Location {
        let code = &self.check.code;
        let (address, array) = match target {
            Target::Shared => (address & OFFSET_MASK, code.shared_array_at(address & OFFSET_MASK)),
            Target::Local => (address, code.array_of(access as usize).filter(|array| array.space == Space::Local)),
            Target::Located => (address, None),
        };
        Location { access: Some(access), target, address, array: array.cloned(), is_column: false }
    }

    pub(super) fn report(&mut self, cause: Cause, first: Witness, second: Option<Witness>, location: Option<Location>) {
        self.common.cases.add(Found { cause, first: Side::Thread(first), second, location });
    }

    /// For an access that leaves its variable, if it has one.
    #[cold]
    pub(super) fn report_access(&mut self, cause: Cause, access: u32, lane: usize, (target, address): (Target, u64)) {
        let site = &self.check.code.sites[access as usize];
        let location = Location { access: Some(access), target, address, array: site.array.clone(), is_column: false };
        self.report(cause, self.witness(site.origin, site.deed(), lane), None, Some(location));
    }

    #[cold]
    pub(super) fn report_race(&mut self, target: Target, conflict: &Conflict) {
        let is_asynchronous = self.check.code.sites[conflict.later.access as usize].completion.is_some();
        let named = if is_asynchronous { &conflict.earlier } else { &conflict.later };
        let address = conflict.line * LINE + u64::from(conflict.byte);
        self.report_conflict(conflict, self.locate(named.access, target, address));
    }

    pub(super) fn report_conflict(&mut self, conflict: &Conflict, location: Location) {
        let (old, new, grid) = (&conflict.earlier, &conflict.later, &self.check.grid);
        let [first, second] = [(old, 0), (new, 1)].map(|(record, side)| self.witness_of(record, conflict.lanes[side]));
        let [earlier, later] = [old, new].map(|record| &self.check.code.sites[record.access as usize]);
        let is_near = grid.cluster_of(old.block).0 == grid.cluster_of(new.block).0;
        let issuer = || &self.cluster.orders[usize::from(old.rank)].warps[usize::from(old.warp)];
        let is_pending =
            |queue| is_near && (queue == Completion::Barrier || issuer().clock.of(old.agent.into()) < old.time);
        let cause = match earlier.completion.filter(|&queue| is_pending(queue)) {
            _ if conflict.lacks_proxy_fence => Cause::NoProxyFence,
            Some(Completion::Copies) => Cause::CopyNotAwaited,
            Some(Completion::Barrier) => Cause::BulkLoadNotAwaited,
            Some(Completion::BulkStores) => Cause::BulkStoreNotAwaited,
            Some(Completion::Products) => Cause::ProductNotAwaited,
            Some(Completion::TensorCore) => Cause::CommitNotAwaited,
            Some(Completion::TensorLoads | Completion::TensorStores) => Cause::TensorAccessNotAwaited,
            None if first.block == second.block && first.warp == second.warp => Cause::RaceInWarp,
            None if first.block == second.block => Cause::RaceInBlock,
            None if earlier.scope.is_some() && later.scope.is_some() => Cause::NarrowScope,
            None if is_near && location.target == Target::Shared => Cause::RaceInCluster,
            None => Cause::RaceInGrid,
        };
        let found = Found { cause, first: Side::Thread(first), second: Some(second), location: Some(location) };
        if !self.common.cases.has(&found.case()) {
            self.report_if_used(conflict, found);
        }
    }

    fn report_if_used(&mut self, conflict: &Conflict, found: Found) {
        let (Conflict { earlier, later, overlap, .. }, code) = (conflict, &*self.check.code);
        let load_is_first = !earlier.class.writes();
        let (read, written) = if load_is_first { (earlier, later) } else { (later, earlier) };
        let elements = code.uses_of(self.module, read.access).len();
        if elements == 0 {
            return self.common.cases.add(found);
        }
        let mut load = Load { warp: (read.block, read.warp), access: read.access, lanes: 0, elements: 0 };
        for lane in lanes_of(read.piece.mask() & conflict.readers) {
            let own = read.piece.of_lane(lane);
            let (bytes, size) = ((own.bytes() & overlap) >> own.first_byte, u32::from(own.width) / elements as u32);
            load.lanes |= Mask::from(bytes != 0) << lane;
            for element in 0..elements as u32 {
                load.elements |= u32::from(bytes & bytes_between(element * size, (element + 1) * size) != 0) << element;
            }
        }
        let (read, written) = (read.piece, written.piece);
        let suspect = Suspect { load, found, load_is_first, read, written, byte: conflict.byte };
        match (load.users(code, |_| 0), load.users(code, |_| !0)) {
            (_, 0) => {}
            (0, _) => self.common.suspects.add(suspect),
            (users, _) => self.common.cases.add(suspect.blame(users)),
        }
    }

    #[cold]
    pub(super) fn report_unset(&mut self, origin: Origin, using: Mask, how: Use, source: &Source) {
        if using == 0 {
            return;
        }
        let among = |lanes: Mask| [lanes & using, lanes].into_iter().find(|&lanes| lanes != 0).map_or(0, first_lane);
        let user = |lane: usize| if using >> lane & 1 != 0 { lane } else { first_lane(using) };
        match *source {
            Source::AbsentLane { origin: shuffle, lanes, ref from } => {
                let lane = among(lanes);
                let [reader, absent] =
                    [lane, from[lane].into()].map(|lane| self.witness(shuffle, Deed::Executes, lane));
                self.report(Cause::AbsentLane, reader, Some(absent), None);
            }
            Source::Read { access, target, warp, lanes, ref addresses } => {
                let lane = among(lanes);
                let first =
                    Witness { warp, ..self.witness(self.check.code.sites[access as usize].origin, Deed::Reads, lane) };
                let cause = match how {
                    Use::Stored => Cause::UnsetStored,
                    Use::Address => Cause::UnsetAddress,
                    Use::Branch => Cause::UnsetBranch,
                };
                let (second, location) =
                    (self.witness(origin, Deed::Executes, user(lane)), self.locate(access, target, addresses[lane]));
                self.report(cause, first, Some(second), Some(location));
            }
        }
    }
}
