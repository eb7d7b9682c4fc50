//! Decides whether an access races with those that a line remembers.

use warpgrind_compile::Operation;
use warpgrind_exec::Stored;
use warpgrind_lanes::{Addresses, Mask, first_lane, has_lane, lanes_of};
use warpgrind_ptx::Modifier;

use super::line::{LINE, Line, Piece, Record, bytes_between};
use crate::code::{Code, Completion, Scope, Site};
use crate::launch::Grid;
use crate::order::{BlockOrder, WarpOrder};

pub(crate) struct Conflict {
    pub earlier: Record,
    pub later: Record,
    pub line: u64,
    /// The bytes of both that are still in question, and the first at which they race.
    pub overlap: u128,
    pub byte: u32,
    /// Of the earlier access, and of the later.
    pub lanes: [usize; 2],
    /// If one of them reads, no other lanes of it race.
    pub readers: Mask,
    /// They are in order, but on two sides of the asynchronous proxy.
    pub lacks_proxy_fence: bool,
}

impl Conflict {
    fn new(earlier: &Record, later: &Record, line: u64, overlap: u128) -> Self {
        let byte = overlap.trailing_zeros();
        let lanes = [earlier, later].map(|record| first_lane(record.piece.lanes_at(byte)));
        Self { earlier: *earlier, later: *later, line, overlap, byte, lanes, readers: !0, lacks_proxy_fence: false }
    }
}

/// What a store from registers writes.
#[derive(Clone, Copy)]
pub(crate) struct Values<'a> {
    pub stored: &'a Stored<'a>,
    pub addresses: &'a Addresses,
    /// The bits of an address that its memory knows it by.
    pub offset_mask: u64,
}

impl Values<'_> {
    /// The line, as far as a piece writes it.
    #[inline]
    pub fn of(&self, piece: Piece) -> [u8; LINE as usize] {
        let (mut line, first) = ([0; LINE as usize], usize::from(piece.first_byte));
        if piece.is_whole() {
            self.stored.copy_lanes(piece.first_lane.into(), &mut line[first..piece.end() as usize]);
            return line;
        }
        for (lane, at) in lanes_of(piece.mask()).zip((first..).step_by(piece.stride.into())) {
            self.stored.copy_lanes(lane, &mut line[at..][..piece.width.into()]);
        }
        line
    }

    /// Whether a piece leaves some of its bytes as memory has them.
    pub fn are_there(&self, line: u64, piece: Piece, bytes: u128) -> bool {
        let (mut there, first, end) = ([0; LINE as usize], bytes.trailing_zeros(), 128 - bytes.leading_zeros());
        self.stored
            .memory
            .read((line * LINE + u64::from(first)) & self.offset_mask, &mut there[first as usize..end as usize]);
        let new = self.of(piece);
        (first..end).all(|byte| bytes >> byte & 1 == 0 || there[byte as usize] == new[byte as usize])
    }

    /// Of some lanes with one address, the first that stores something other than `lane`.
    fn differing(&self, lane: usize, lanes: Mask, width: u8) -> Option<usize> {
        let of = |lane| {
            let mut bytes = [0; warpgrind_exec::WIDEST];
            self.stored.copy_lanes(lane, &mut bytes[..width.into()]);
            bytes
        };
        let own = of(lane);
        lanes_of(lanes).find(|&other| of(other) != own)
    }
}

/// A warp at a memory instruction.
pub(crate) struct Accessor<'a> {
    pub code: &'a Code,
    pub grid: &'a Grid,
    pub block: &'a BlockOrder,
    pub warp: usize,
    pub site: &'a Site,
    pub values: Option<Values<'a>>,
    pub in_shared: bool,
}

impl Accessor<'_> {
    /// Checks an access against a line, and adds it.
    #[inline(always)]
    pub fn touch(&self, line: &mut Line, number: u64, mut new: Record, conflicts: &mut Vec<Conflict>) {
        let (bytes, known) = (new.piece.bytes(), conflicts.len());
        if new.piece.stride == 0 && new.piece.lanes > 1 && self.values.is_some() && self.site.scope.is_none() {
            conflicts.extend(self.among_lanes(number, &new));
        }
        if conflicts.len() == known && line.may_conflict(new.class, bytes) {
            conflicts.append(&mut self.search(line, number, &mut new, bytes & line.touched()));
        }
        line.add(new, bytes);
    }

    #[inline(never)]
    fn among_lanes(&self, line: u64, new: &Record) -> Option<Conflict> {
        let (piece, lane) = (new.piece, new.piece.first_lane.into());
        let other = self.values?.differing(lane, piece.mask(), piece.width)?;
        Some(Conflict { lanes: [lane, other], ..Conflict::new(new, new, line, piece.bytes()) })
    }

    /// Goes back until each byte has a write that happens before it. What is older has been checked against that.
    /// Gives all the reads that it races with, since not all may be used, or else one write.
    #[inline(never)]
    fn search(&self, line: &Line, number: u64, new: &mut Record, mut pending: u128) -> Vec<Conflict> {
        // Strong accesses happen before a strong read that came after them, and so before all that follows that.
        let mut observed = 0;
        // A read in no order with it does no harm if it turns out to repeat a store.
        let mut readers: Vec<Conflict> = vec![];
        let (first, end) = (u32::from(new.piece.first_byte), new.piece.end());
        let is_near = |old: &&Record| (u32::from(old.piece.first_byte) < end) & (first < old.piece.end());
        for old in line.records.iter().rev().filter(is_near) {
            let (overlap, site) = (old.piece.bytes() & pending, &self.code.sites[old.access as usize]);
            if pending == 0 {
                break;
            }
            pending &= !overlap | line.touched_again;
            if overlap == 0 || !new.class.conflicts_with(old.class) && !site.acquires {
                continue;
            }
            match self.unordered(old, new, number, overlap) {
                None if site.scope.is_some() => observed |= if site.acquires { overlap } else { 0 },
                None if self.lacks_proxy_fence(old, new) => {
                    return vec![Conflict { lacks_proxy_fence: true, ..Conflict::new(old, new, number, overlap) }];
                }
                None if old.class.writes() && !(old.repeats && new.class.writes()) => pending &= !overlap,
                None => {}
                Some(_) if site.scope.is_some() && overlap & !observed == 0 || self.may_meet(old, site, new) => {}
                Some(conflict) => match (old.class.writes(), new.class.writes()) {
                    (true, true) if self.stores_the_same(old, site, (number, new), overlap) => {
                        (new.repeats, pending) = (true, pending & !overlap);
                        readers.retain(|reader| overlap >> reader.byte & 1 == 0);
                    }
                    (true, false) if old.repeats => {}
                    (false, _) => readers.push(conflict),
                    _ => return if readers.is_empty() { vec![conflict] } else { readers },
                },
            }
        }
        readers
    }

    fn own(&self) -> &WarpOrder {
        &self.block.warps[self.warp]
    }

    /// If not all of the overlap of an earlier access happens before the new one.
    fn unordered(&self, old: &Record, new: &Record, line: u64, overlap: u128) -> Option<Conflict> {
        let (warp, agent) = (self.own(), usize::from(old.agent));
        let known = match old.block == self.block.number {
            true => warp.clock.of(agent),
            false => warp.clock.others.times_of(old.block).get(agent).copied().unwrap_or(0),
        };
        let is_own = old.block == self.block.number && agent == self.warp;
        let is_private_copy = old.block == self.block.number
            && warp.private_copies.is_some_and(|shared| old.time > shared)
            && agent == self.block.agent(self.warp, Completion::Copies);
        if old.time > known && !is_own {
            return Some(Conflict::new(old, new, line, overlap));
        }
        if old.time <= known && !is_private_copy
            || old.piece.has_lanes_of(new.piece)
            || self.grid.in_lockstep && !self.is_at_once(old, new)
        {
            return None;
        }
        let reached = |lanes| if is_own { warp.meetings.reached(lanes, old.time) } else { lanes };
        let (mut left, step) = (overlap, u32::from(old.piece.width.min(new.piece.width)));
        let (mut first, mut readers) = (None, 0);
        while left != 0 {
            let byte = left.trailing_zeros();
            let (earlier, later) = (old.piece.lanes_at(byte), new.piece.lanes_at(byte));
            // Lanes that store together store the same, so it is enough to follow one of them.
            let sources = lanes_of(earlier).map(|lane| if old.class.writes() { earlier } else { 1 << lane });
            for (source, apart) in sources.map(|source| (source, later & !reached(source))).filter(|it| it.1 != 0) {
                first.get_or_insert((byte, [source, apart].map(first_lane)));
                readers |= if old.class.writes() { apart } else { source };
            }
            left &= !bytes_between(byte, (byte + step).min(LINE as u32));
        }
        first.map(|(byte, lanes)| Conflict { byte, lanes, readers, ..Conflict::new(old, new, line, overlap) })
    }

    /// Whether they are two pieces of one store.
    fn is_at_once(&self, old: &Record, new: &Record) -> bool {
        let (lane, later) = (usize::from(old.piece.first_lane), usize::from(new.piece.first_lane));
        (old.access, old.block, old.agent, old.time) == (new.access, new.block, new.agent, new.time)
            && lane < later
            && self.values.is_some_and(|Values { addresses, .. }| {
                let start = addresses.of(later) - u64::from(new.piece.first_byte);
                has_lane(addresses.mask(), lane) && addresses.of(lane) == start + u64::from(old.piece.first_byte)
            })
    }

    fn lacks_proxy_fence(&self, old: &Record, new: &Record) -> bool {
        self.in_shared
            && self.site.needs_proxy_fence()
            && !new.class.writes()
            && old.class.writes()
            && !old.is_asynchronous()
            && old.block == self.block.number
            && old.time > self.block.proxy_fenced.of(old.agent.into())
    }

    /// Whether the two are meant to happen in any order.
    fn may_meet(&self, old: &Record, earlier: &Site, new: &Record) -> bool {
        let pairs = [(earlier, self.site), (self.site, earlier)];
        let in_one_warp = (old.block, old.agent) == (new.block, new.agent);
        match (earlier.completion, self.site.completion) {
            (Some(Completion::TensorCore), Some(Completion::TensorCore)) => return true,
            (Some(Completion::TensorLoads | Completion::TensorStores), Some(Completion::TensorStores)) => {
                return (old.block, old.warp) == (new.block, new.warp);
            }
            _ => {}
        }
        if let Some(scope) = earlier.scope.zip(self.site.scope).map(|(first, second)| first.min(second)) {
            let bets_on_lockstep =
                |(load, store): (&Site, &Site)| load.is_volatile_data && store.is_volatile && store.writes();
            return match scope {
                _ if in_one_warp && self.in_shared && pairs.into_iter().any(bets_on_lockstep) => false,
                Scope::Block if !old.is_asynchronous() && !new.is_asynchronous() => old.block == self.block.number,
                Scope::Cluster => self.grid.cluster_of(old.block).0 == self.grid.cluster_of(self.block.number).0,
                _ => true,
            } || !old.class.writes() && !new.class.writes();
        }
        // The first guess of a compare-and-swap loop is a plain load.
        !old.class.writes() && !new.class.writes()
            || pairs.into_iter().any(|(load, other)| {
                load.operation == Operation::Load
                    && load.completion.is_none()
                    && (other.update == Some(Modifier::Cas) || load.saves == Some(other.origin))
            })
    }

    /// Of two writes.
    fn stores_the_same(&self, old: &Record, earlier: &Site, (line, new): (u64, &Record), overlap: u128) -> bool {
        if !earlier.overwrites() || !self.site.overwrites() {
            return false;
        }
        match self.values.filter(|_| !old.is_asynchronous()) {
            // The values of units are not seen. One instruction that writes a place twice mostly has a replicated layout.
            None => earlier.place == self.site.place,
            Some(values) if self.is_at_once(old, new) => {
                (0..LINE as u32).filter(|byte| overlap >> byte & 1 != 0).all(|byte| {
                    values
                        .differing(first_lane(old.piece.lanes_at(byte)), new.piece.lanes_at(byte), new.piece.width)
                        .is_none()
                })
            }
            Some(values) => old.is_queued || new.is_queued || values.are_there(line, new.piece, overlap),
        }
    }
}
