//! Accesses by lanes: their bounds, and what they do in shared and local memory.

use std::sync::Arc;

use warpgrind_compile::windows::OFFSET_MASK;
use warpgrind_exec::{Source, Target, Touch, UnsetBytes, WIDEST};
use warpgrind_lanes::{Addresses, first_lane, lanes_where, per_lane};
use warpgrind_profile::Cause;
use warpgrind_ptx::{Modifier, Space};

use super::Turn;
use crate::code::{Completion, Scope, Site};
use crate::shadow::{Accessor, Class, LINE, LocalShadow, LoggedRead, Piece, Record, Unset, Values};

/// What an access does to the unset bytes that it goes to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnUnset {
    Reads,
    Sets,
    /// Its result is unset, and so is what it leaves.
    Updates,
}

impl OnUnset {
    pub fn of(site: &Site) -> Self {
        match site.update {
            _ if !site.writes() => Self::Reads,
            // Bitmaps are set up with `and` and `or`, a bit at a time.
            None | Some(Modifier::Exch | Modifier::And | Modifier::Or) => Self::Sets,
            Some(_) => Self::Updates,
        }
    }
}

impl Turn<'_> {
    pub(super) fn local(&mut self) -> &mut LocalShadow {
        &mut self.cluster.local[self.rank * self.cluster.orders[0].warps.len() + self.warp]
    }

    pub(super) fn touch(&mut self, touch: &Touch) -> Option<Box<UnsetBytes>> {
        let (code, addresses) = (&self.check.code, touch.addresses);
        let site = &code.sites[touch.access as usize];
        // Such a copy is told as a whole.
        if site.completion == Some(Completion::Copies) {
            return None;
        }
        if code.converges {
            self.own().note_access(touch.access, addresses.mask());
        }
        if site.writes() {
            self.own().note_end(touch.access, addresses.mask());
        }
        if !self.is_in_bounds(touch.access, (touch.target, addresses), touch.frame_start) {
            return None;
        }
        let signals = code.publishes && site.scope.is_some() && touch.target != Target::Local;
        if signals {
            self.before_strong(site, touch);
        }
        if touch.target == Target::Located {
            self.report_if_stores_unset(site, touch);
        }
        let unset = match touch.target {
            Target::Shared => self.touch_shared(site, touch),
            _ if !self.check.setup.is_whole => None,
            Target::Located => self.touch_global(site, touch),
            Target::Local if site.writes() => {
                self.local().store(addresses, site.width as usize, touch.unset);
                None
            }
            Target::Local => self.local().load(addresses, site.width as usize).map(Box::new),
        };
        if signals && site.writes() {
            self.publish(site, touch);
        }
        self.with_source(touch.access, (touch.target, addresses), touch.frame_start, *unset?)
    }

    pub(super) fn with_source(
        &self,
        access: u32,
        (target, addresses): (Target, &Addresses),
        frame_start: u32,
        (bits, source): Unset,
    ) -> Option<Box<UnsetBytes>> {
        let first_unset = per_lane(|lane| bits[lane].iter().position(|&bits| bits != 0));
        let lanes = lanes_where(|lane| first_unset[lane].is_some());
        let source = source.unwrap_or_else(|| {
            let start = if target == Target::Local { frame_start.into() } else { 0 };
            let of_lane = |lane| (addresses.of(lane) + first_unset[lane].unwrap_or(0) as u64).wrapping_sub(start);
            Arc::new(Source::Read {
                access,
                target,
                warp: self.warp as u32,
                lanes,
                addresses: Box::new(per_lane(of_lane)),
            })
        });
        (lanes != 0).then(|| Box::new(UnsetBytes { bits, source }))
    }

    /// Whether it stays in the variable that its address comes from, and in the block's shared memory.
    #[inline(always)]
    pub(super) fn is_in_bounds(
        &mut self,
        access: u32,
        (target, addresses): (Target, &Addresses),
        frame_start: u32,
    ) -> bool {
        let (site, shared_bytes) = (&self.check.code.sites[access as usize], self.check.setup.shared_bytes.into());
        let (start, end) = match (&site.array, target) {
            (_, Target::Shared) if self.in_cluster(addresses.low()).is_none() => return true,
            (Some(array), Target::Shared) if array.space == Space::Shared => {
                (addresses.low() & !OFFSET_MASK, shared_bytes)
            }
            (Some(array), Target::Local) if array.space == Space::Local => (frame_start.into(), u64::MAX),
            (Some(array), Target::Located) if matches!(array.space, Space::Global | Space::Const) => (0, u64::MAX),
            (_, Target::Shared) => return (addresses.high() & OFFSET_MASK) + u64::from(site.width) <= shared_bytes,
            _ => return true,
        };
        let bytes = site.array.as_ref().map_or(0..end, |array| array.bytes.start..array.bytes.end.min(end));
        let is_inside = |address: u64| {
            let offset = address.wrapping_sub(start);
            offset >= bytes.start && offset.saturating_add(site.width.into()) <= bytes.end
        };
        if is_inside(addresses.low()) && is_inside(addresses.high()) {
            return true;
        }
        let outside = lanes_where(|lane| !is_inside(addresses.of(lane))) & addresses.mask();
        let lane = first_lane(outside);
        self.report_access(Cause::OutOfBounds, access, lane, (target, addresses.of(lane).wrapping_sub(start)));
        // What the other lanes write must not count as unset.
        site.writes()
            && (target != Target::Shared || (addresses.high() & OFFSET_MASK) + u64::from(site.width) <= shared_bytes)
    }

    /// A record of the warp's access, which lacks only its piece. An asynchronous one through a barrier lacks its agent too.
    #[inline(always)]
    pub(super) fn record(&self, access: u32, class: Class) -> Record {
        let (block, completion) = (&self.cluster.orders[self.rank], self.check.code.sites[access as usize].completion);
        let warp = &block.warps[self.warp];
        let (agent, time) = match completion {
            Some(queue) => (block.agent(self.warp, queue), warp.groups[queue as usize].closed + 1),
            None => (self.warp, warp.time),
        };
        let piece = Piece { first_lane: 0, lanes: 1, first_byte: 0, stride: 0, width: 1 };
        let (block, agent, warp, rank) = (block.number, agent as u16, self.warp as u8, self.rank as u8);
        Record { access, block, agent, time, warp, rank, piece, class, is_queued: false, repeats: false }
    }

    #[inline(always)]
    fn touch_shared(&mut self, site: &Site, touch: &Touch) -> Option<Box<Unset>> {
        let (addresses, is_alone) = (touch.addresses, self.cluster.orders.len() == 1);
        let (rank, _) = self.in_cluster(addresses.low())?;
        let moved;
        let offsets = if addresses.low() > OFFSET_MASK {
            moved = addresses.subset(addresses.mask(), (addresses.low() & !OFFSET_MASK).wrapping_neg());
            &moved
        } else {
            addresses
        };
        let (on_unset, width) = (OnUnset::of(site), site.width as usize);
        let unset = if on_unset == OnUnset::Sets { None } else { self.cluster.shared[rank].unset_in(offsets, width) };
        let read = LoggedRead { access: touch.access, time: self.own().time, warp: self.warp as u8 };
        let is_plain_read = !site.writes() && site.scope.is_none() && site.completion.is_none();
        if is_plain_read && is_alone && self.cluster.shared[0].log(read, offsets) {
            return unset;
        }
        let is_strong = site.scope.is_some_and(|scope| is_alone || scope > Scope::Block) && !site.is_volatile_data;
        let record = self.record(touch.access, Class::new(site.writes(), is_strong));
        let is_plain = site.scope.is_none() && is_alone && !self.check.code.has_asynchronous_work;
        let lanes = match is_plain && offsets.run().is_none() {
            true => self.cluster.shared[0].new_lanes(&record, offsets, site.width),
            false => offsets.mask(),
        };
        if lanes != 0 {
            let fewer = (lanes != offsets.mask()).then(|| offsets.subset(lanes, 0));
            let addresses = fewer.as_ref().unwrap_or(offsets);
            let stored = touch.stored.as_ref().filter(|_| site.overwrites());
            let values = stored.map(|stored| Values { stored, addresses, offset_mask: OFFSET_MASK });
            self.record_shared(rank, record, (values, on_unset == OnUnset::Sets), |visit| {
                Piece::split(addresses, site.width, visit)
            });
        }
        touch.unset.inspect(|unset| self.spoil(rank, offsets, site.width, unset));
        unset
    }

    /// Checks and records the pieces that `split` gives, as far as they are in the shadow.
    #[inline(always)]
    pub(super) fn record_shared(
        &mut self,
        rank: usize,
        record: Record,
        (values, sets): (Option<Values>, bool),
        split: impl FnOnce(&mut dyn FnMut(u64, Piece)),
    ) {
        let (code, block, shadow) =
            (&*self.check.code, &self.cluster.orders[self.rank], &mut self.cluster.shared[rank]);
        let site = &code.sites[record.access as usize];
        let accessor = Accessor { code, grid: &self.check.grid, block, warp: self.warp, site, values, in_shared: true };
        let mut conflicts = vec![];
        split(&mut |number, piece| {
            if number * LINE >= shadow.bytes() {
                return;
            }
            let line = shadow.line(code, number as usize, record.class.writes());
            accessor.touch(line, number, Record { piece, ..record }, &mut conflicts);
            if sets {
                shadow.set(number as usize, piece);
            }
        });
        conflicts.iter().for_each(|conflict| self.report_race(Target::Shared, conflict));
    }

    pub(super) fn spoil(&mut self, rank: usize, offsets: &Addresses, width: u32, unset: &UnsetBytes) {
        for (lane, offset) in offsets.iter().filter(|&(lane, _)| unset.bits[lane] != [0; WIDEST]) {
            self.cluster.shared[rank].spoil(offset, &unset.bits[lane][..width as usize], &unset.source);
        }
    }
}
