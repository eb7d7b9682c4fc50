//! The accesses to 128 bytes. Neighbouring lanes with evenly spaced addresses make one record.

use std::ops::Range;

use smallvec::SmallVec;
use warpgrind_lanes::{Addresses, Mask, Run, lane_range};

pub(crate) const LINE: u64 = 128;

/// A byte's accesses of one class are remembered for so many warps, the latest first.
const REMEMBERED_WARPS: usize = 4;

/// A line with fewer records is not thinned out.
const FEW_RECORDS: usize = 16;

/// For each stride, a bit at each of its multiples.
static MULTIPLES: [u128; LINE as usize] = {
    let (mut all, mut at) = ([0; LINE as usize], LINE as usize);
    while at < all.len() * all.len() {
        let (stride, bit) = (at / all.len(), at % all.len());
        all[stride] |= ((bit % stride == 0) as u128) << bit;
        at += 1;
    }
    all
};

/// One bit for each byte of a line.
pub(crate) fn bytes_between(first: u32, end: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - (end - first)).unbounded_shl(first)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Piece {
    pub first_lane: u8,
    pub lanes: u8,
    pub first_byte: u8,
    /// 0 if all lanes have the same bytes, and otherwise at least the width.
    pub stride: u8,
    pub width: u8,
}

impl Piece {
    /// Gives each piece of an aligned access, with the number of its line.
    #[inline(always)]
    pub fn split(addresses: &Addresses, width: u32, mut visit: impl FnMut(u64, Self)) {
        let mut left = addresses.mask();
        while left != 0 {
            let lane = left.trailing_zeros();
            let (address, neighbours) = (addresses.of(lane as usize), (left >> lane).trailing_ones());
            let step = |lanes: u32| addresses.of((lane + lanes) as usize).wrapping_sub(address);
            let (stride, room) = (if neighbours > 1 { step(1) } else { LINE }, (LINE - 1 - address % LINE) as u32);
            let lanes = match addresses.run() {
                _ if stride > room.into() => 1,
                Some(Run { stride: 0, .. }) => neighbours,
                Some(Run { stride, .. }) => neighbours.min(room / stride + 1),
                None => {
                    let fits = |&lanes: &u32| step(lanes) == u64::from(lanes) * stride && step(lanes) <= room.into();
                    2 + (2..neighbours).take_while(fits).count() as u32
                }
            };
            let (first_byte, stride) = ((address % LINE) as u8, if lanes > 1 { stride as u8 } else { 0 });
            visit(
                address / LINE,
                Self { first_lane: lane as u8, lanes: lanes as u8, first_byte, stride, width: width as u8 },
            );
            left &= !lane_range(lane, lanes);
        }
    }

    /// Likewise for a range that one lane accesses.
    pub fn split_range(range: Range<u64>, lane: usize, mut visit: impl FnMut(u64, Self)) {
        for line in range.start / LINE..range.end.div_ceil(LINE) {
            let (start, end) = (range.start.max(line * LINE), range.end.min((line + 1) * LINE));
            let (first_byte, width) = ((start % LINE) as u8, (end - start) as u8);
            visit(line, Self { first_lane: lane as u8, lanes: 1, first_byte, stride: 0, width });
        }
    }

    /// One more than its last byte.
    #[inline(always)]
    pub fn end(self) -> u32 {
        u32::from(self.first_byte) + u32::from(self.lanes - 1) * u32::from(self.stride) + u32::from(self.width)
    }

    #[inline(always)]
    pub fn is_whole(self) -> bool {
        self.stride <= self.width
    }

    #[inline(always)]
    pub fn bytes(self) -> u128 {
        let (first, width) = (self.first_byte.into(), u32::from(self.width));
        if self.is_whole() {
            return bytes_between(first, self.end());
        }
        let starts = MULTIPLES[usize::from(self.stride) % LINE as usize] << first;
        (starts << width).wrapping_sub(starts) & bytes_between(first, self.end())
    }

    /// Whether each byte of both has the same single lane in both.
    #[inline(always)]
    pub fn has_lanes_of(self, other: Self) -> bool {
        let stride = i32::from(self.stride.max(other.stride));
        let start = |piece: Self| i32::from(piece.first_byte) - i32::from(piece.first_lane) * stride;
        let is_spread = |piece: Self| piece.lanes == 1 || piece.stride != 0 && i32::from(piece.stride) == stride;
        let are_in_line = if stride == 0 { self == other } else { start(self) == start(other) };
        self.width == other.width && is_spread(self) && is_spread(other) && are_in_line
    }

    pub fn mask(self) -> Mask {
        lane_range(self.first_lane.into(), self.lanes.into())
    }

    pub fn of_lane(self, lane: usize) -> Self {
        let first_byte = self.first_byte + (lane as u8 - self.first_lane) * self.stride;
        Self { first_lane: lane as u8, lanes: 1, first_byte, stride: 0, width: self.width }
    }

    /// Those that access one of its bytes.
    pub fn lanes_at(self, byte: u32) -> Mask {
        let steps = (byte - u32::from(self.first_byte)).checked_div(self.stride.into());
        steps.map_or(self.mask(), |steps| 1 << (u32::from(self.first_lane) + steps))
    }
}

/// Whether it writes, and whether it is strong for all threads that can reach the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Class(u8);

impl Class {
    pub const ALL: [Self; 4] = [Self(0), Self(1), Self(2), Self(3)];

    #[inline(always)]
    pub fn new(writes: bool, is_strong: bool) -> Self {
        Self(u8::from(writes) | u8::from(is_strong) << 1)
    }

    #[inline(always)]
    pub fn writes(self) -> bool {
        self.0 & 1 != 0
    }

    #[inline(always)]
    pub fn is_strong(self) -> bool {
        self.0 & 2 != 0
    }

    #[inline(always)]
    pub fn conflicts_with(self, other: Self) -> bool {
        (self.writes() || other.writes()) && !(self.is_strong() && other.is_strong())
    }

    #[inline(always)]
    fn index(self) -> usize {
        usize::from(self.0 & 3)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Record {
    pub access: u32,
    /// The agent's block, the agent and its time.
    pub block: u32,
    pub agent: u16,
    pub time: u32,
    /// The warp, and its block's rank in the agent's cluster.
    pub warp: u8,
    pub rank: u8,
    pub piece: Piece,
    pub class: Class,
    /// A store that waited in the ordered queue, so that memory says nothing of its value.
    pub is_queued: bool,
    /// A store of what another thread had stored, in no order with that.
    pub repeats: bool,
}

impl Record {
    pub fn is_asynchronous(&self) -> bool {
        self.agent != u16::from(self.warp)
    }
}

#[derive(Default)]
pub(crate) struct Line {
    /// The bytes that its records may have, by class.
    touched: [u128; 4],
    /// Those that more than one may have.
    pub touched_again: u128,
    /// The oldest first.
    pub records: SmallVec<[Record; 2]>,
    /// How many were left when they were last thinned out.
    kept: u32,
}

impl Line {
    #[inline(always)]
    pub fn may_conflict(&self, class: Class, bytes: u128) -> bool {
        let of = |other: Class| if class.conflicts_with(other) { self.touched[other.index()] } else { 0 };
        Class::ALL.into_iter().any(|other| of(other) & bytes != 0)
    }

    #[inline(always)]
    pub fn touched(&self) -> u128 {
        self.touched.iter().fold(0, |any, touched| any | touched)
    }

    pub fn is_written(&self) -> bool {
        Class::ALL.into_iter().any(|class| class.writes() && self.touched[class.index()] != 0)
    }

    #[inline(always)]
    pub fn add(&mut self, record: Record, bytes: u128) {
        self.touched_again |= self.touched() & bytes;
        self.touched[record.class.index()] |= bytes;
        self.records.push(record);
        if self.records.len() > FEW_RECORDS + 2 * self.kept as usize {
            self.thin_out();
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.records.clear();
        (self.touched, self.touched_again, self.kept) = ([0; 4], 0, 0);
    }

    pub fn retain(&mut self, keeps: impl Fn(&Record) -> bool) {
        // A write that is forgotten takes the plain ones with it that it has overwritten, or they would seem to be the last.
        let mut overwritten = 0;
        self.records.reverse();
        self.records.retain(|record| {
            let (bytes, is_kept) = (record.piece.bytes(), keeps(record));
            overwritten |= if record.class.writes() && !is_kept { bytes } else { 0 };
            is_kept && (record.is_asynchronous() || bytes & !overwritten != 0)
        });
        self.records.reverse();
        self.touched = [0; 4];
        self.records.iter().for_each(|record| self.touched[record.class.index()] |= record.piece.bytes());
    }

    /// Drops the records whose bytes enough others have accessed since, or their own warp.
    #[inline(never)]
    fn thin_out(&mut self) {
        let (mut layers, mut forgotten_repeats) = ([[0u128; REMEMBERED_WARPS]; 4], 0);
        let (mut warp, mut of_warp) = (None, [0u128; 4]);
        let mut first_kept = self.records.len();
        for index in (0..self.records.len()).rev() {
            let mut record = self.records[index];
            if warp.replace((record.block, record.agent)) != Some((record.block, record.agent)) {
                of_warp = [0; 4];
            }
            let (bytes, class) = (record.piece.bytes(), record.class.index());
            let mut new = bytes & !of_warp[class];
            of_warp[class] |= bytes;
            if new & !layers[class][REMEMBERED_WARPS - 1] == 0 {
                forgotten_repeats |= if record.repeats { bytes } else { 0 };
                continue;
            }
            for layer in &mut layers[class] {
                (*layer, new) = (*layer | new, *layer & new);
            }
            // Whoever reads it next may be the thread whose own store was forgotten.
            record.repeats |= record.class.writes() && bytes & forgotten_repeats != 0;
            first_kept -= 1;
            self.records[first_kept] = record;
        }
        self.records.drain(..first_kept);
        self.kept = self.records.len() as u32;
    }
}

#[cfg(test)]
mod tests {
    use warpgrind_lanes::{lanes_of, per_lane};

    use super::*;

    #[test]
    fn pieces_give_each_lane_its_own_bytes() {
        let patterns: [fn(u64) -> u64; 7] = [
            |lane| lane,
            |_| 5,
            |lane| 3 * lane,
            |lane| lane / 4,
            |lane| 31 - lane,
            |lane| lane ^ 5,
            |lane| lane % 16 + lane / 16 * 99,
        ];
        for (pattern, width, mask) in
            patterns.into_iter().flat_map(|it| [(it, 4, !0), (it, 16, !0), (it, 1, 0xff0), (it, 8, 0x8421_f00f)])
        {
            let (mut addresses, mut seen) = (Addresses::default(), 0);
            addresses.set(mask, &per_lane(|lane| pattern(lane as u64) * width), 1024 + 7 * width);
            Piece::split(&addresses, width as u32, |line, piece| {
                let first_byte = |lane| (addresses.of(lane) - line * LINE) as u32;
                let bytes =
                    lanes_of(piece.mask()).map(|lane| bytes_between(first_byte(lane), first_byte(lane) + width as u32));
                assert_eq!(piece.bytes(), bytes.fold(0, |all, bytes| all | bytes));
                assert!(lanes_of(piece.mask()).all(|lane| piece.lanes_at(first_byte(lane)) & 1 << lane != 0));
                assert_eq!(seen & piece.mask(), 0);
                seen |= piece.mask();
            });
            assert_eq!(seen, mask);
        }
    }
}
