//! A block's shared memory.
//!
//! Most reads are of lines that nothing has written since the last barrier, and that nothing will before the next.
//! They are only logged, and become records if a write comes near them after all.

use std::ops::RangeInclusive;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpgrind_exec::{Source, WIDEST};
use warpgrind_lanes::{Addresses, LANES, Mask, scattered};

use super::line::{Class, LINE, Line, Piece, Record};
use crate::code::Code;

const MOST_LOGGED: usize = 1 << 14;

/// One bit for each line.
#[derive(Default)]
struct LineSet(Vec<u64>);

impl LineSet {
    fn fill(&mut self, lines: usize, bits: u64) {
        self.0.clear();
        self.0.resize(lines.div_ceil(64), bits);
    }

    #[inline(always)]
    fn parts(lines: RangeInclusive<usize>) -> impl Iterator<Item = (usize, u64)> {
        let (first, last) = lines.into_inner();
        (first / 64..last / 64 + 1).map(move |word| {
            let (low, high) = (first.saturating_sub(64 * word), (last - 64 * word).min(63));
            (word, u64::MAX << low & u64::MAX >> (63 - high))
        })
    }

    #[inline(always)]
    fn has_any(&self, lines: RangeInclusive<usize>) -> bool {
        Self::parts(lines).any(|(word, bits)| self.0[word] & bits != 0)
    }

    #[inline(always)]
    fn has(&self, line: usize) -> bool {
        self.0[line / 64] >> (line % 64) & 1 != 0
    }

    #[inline(always)]
    fn set(&mut self, line: usize, is_in: bool) {
        self.0[line / 64] = self.0[line / 64] & !(1 << (line % 64)) | u64::from(is_in) << (line % 64);
    }
}

/// A plain load by one of the block's own warps.
#[derive(Clone, Copy)]
pub(crate) struct LoggedRead {
    pub access: u32,
    pub time: u32,
    pub warp: u8,
}

#[derive(Default)]
pub(crate) struct SharedShadow {
    block: u32,
    lines: Vec<Line>,
    /// Those that have records.
    in_use: Vec<u32>,
    written: LineSet,
    logged: LineSet,
    /// Each with its lanes, its lowest address, and the number of its pattern.
    log: Vec<(LoggedRead, Mask, u32, u32)>,
    patterns: Vec<[u32; LANES]>,
    /// The numbers of some patterns, by a hash.
    recent_patterns: [u32; 32],
    /// For each byte, its bits that are unset.
    unset: Vec<u8>,
    /// The lines that may have any.
    with_unset: LineSet,
    /// For the words that something unset was stored to.
    sources: FxHashMap<u64, Arc<Source>>,
    /// For scattered accesses, by offset over width: the last one's time, thread and width, and whether it wrote.
    stamps: Vec<u64>,
}

#[inline(always)]
fn lines_of(offsets: &Addresses) -> RangeInclusive<usize> {
    (offsets.low() / LINE) as usize..=(offsets.high() / LINE) as usize
}

impl SharedShadow {
    pub fn start(&mut self, block: u32, bytes: u32) {
        let lines = bytes.div_ceil(LINE as u32) as usize;
        self.block = block;
        self.lines.resize_with(lines, Line::default);
        self.forget_all();
        self.with_unset.fill(lines, !0);
        self.unset.clear();
        self.unset.resize(lines * LINE as usize, !0);
        self.sources.clear();
        self.stamps.clear();
    }

    pub fn bytes(&self) -> u64 {
        self.unset.len() as u64
    }

    pub fn records(&self) -> impl Iterator<Item = (u64, &Record)> {
        self.in_use
            .iter()
            .flat_map(|&line| self.lines[line as usize].records.iter().map(move |record| (line.into(), record)))
    }

    pub fn forget_all(&mut self) {
        self.in_use.drain(..).for_each(|line| self.lines[line as usize].clear());
        self.written.fill(self.lines.len(), 0);
        self.clear_log();
    }

    /// All warps have met at a barrier.
    pub fn retain(&mut self, keeps: impl Fn(&Record) -> bool) {
        self.in_use.retain(|&number| {
            let line = &mut self.lines[number as usize];
            line.retain(&keeps);
            self.written.set(number as usize, line.is_written());
            !line.records.is_empty()
        });
        self.clear_log();
    }

    fn clear_log(&mut self) {
        self.log.clear();
        self.patterns.clear();
        self.logged.fill(self.lines.len(), 0);
    }

    /// Returns whether that was all that the read needs.
    #[inline(always)]
    pub fn log(&mut self, read: LoggedRead, offsets: &Addresses) -> bool {
        let Some(pattern) = offsets.offsets() else { return false };
        if self.log.len() == MOST_LOGGED || self.written.has_any(lines_of(offsets)) {
            return false;
        }
        LineSet::parts(lines_of(offsets)).for_each(|(word, bits)| self.logged.0[word] |= bits);
        let hash = scattered(pattern[1] + 3 * pattern[8] + 5 * pattern[16] + 7 * pattern[31]);
        let number = &mut self.recent_patterns[hash as usize >> 27];
        if self.patterns.get(*number as usize) != Some(pattern) {
            *number = self.patterns.len() as u32;
            self.patterns.push(*pattern);
        }
        self.log.push((read, offsets.mask(), offsets.low() as u32, *number));
        true
    }

    /// The lanes of a plain access that need a record. The others only repeat what their thread did at the same time,
    /// as one does that counts in a table of its own.
    #[inline]
    pub fn new_lanes(&mut self, record: &Record, offsets: &Addresses, width: u32) -> Mask {
        // A store may have to make an unset value good.
        if !self.sources.is_empty() {
            return offsets.mask();
        }
        let (shift, writes) = (width.trailing_zeros(), u64::from(record.class.writes()));
        self.stamps.resize(self.stamps.len().max((offsets.high() >> shift) as usize + 1), 0);
        let of_warp = u64::from(record.time) << 32 | u64::from(record.warp) << 16 | u64::from(shift) << 8;
        offsets.iter().fold(0, |new, (lane, offset)| {
            let (last, own) = (&mut self.stamps[(offset >> shift) as usize], of_warp | (lane as u64) << 1);
            let is_new = *last != own | 1 && *last != own | writes;
            *last = if is_new { own | writes } else { *last };
            new | Mask::from(is_new) << lane
        })
    }

    /// For an access that will add a record to it.
    #[inline(always)]
    pub fn line(&mut self, code: &Code, number: usize, writes: bool) -> &mut Line {
        if writes {
            if self.logged.has(number) {
                self.record_log(code);
            }
            self.written.set(number, true);
        } else if self.log.len() == MOST_LOGGED {
            self.record_log(code);
        }
        self.in_use_line(number)
    }

    #[inline(always)]
    fn in_use_line(&mut self, number: usize) -> &mut Line {
        if self.lines[number].records.is_empty() {
            self.in_use.push(number as u32);
        }
        &mut self.lines[number]
    }

    #[inline(never)]
    fn record_log(&mut self, code: &Code) {
        let (log, mut offsets, block) = (std::mem::take(&mut self.log), Addresses::default(), self.block);
        for &(LoggedRead { access, time, warp }, mask, low, pattern) in &log {
            offsets.set_narrow(mask, &self.patterns[pattern as usize], low);
            Piece::split(&offsets, code.sites[access as usize].width, |line, piece| {
                let (agent, class) = (warp.into(), Class::new(false, false));
                let record = Record {
                    access,
                    block,
                    agent,
                    time,
                    warp,
                    rank: 0,
                    piece,
                    class,
                    is_queued: false,
                    repeats: false,
                };
                self.in_use_line(line as usize).add(record, piece.bytes());
            });
        }
        self.log = log;
        self.clear_log();
    }

    #[inline(always)]
    pub fn set(&mut self, line: usize, piece: Piece) {
        if !self.with_unset.has(line) {
            return;
        }
        let bytes = &mut self.unset.as_chunks_mut::<{ LINE as usize }>().0[line];
        if piece.is_whole() {
            bytes[piece.first_byte.into()..piece.end() as usize].fill(0);
        } else {
            bytes[piece.first_byte.into()..].chunks_mut(piece.stride.into()).take(piece.lanes.into()).for_each(
                |of_lane| {
                    of_lane[..piece.width.into()].fill(0);
                },
            );
        }
        self.with_unset.set(line, *bytes != [0; LINE as usize]);
    }

    /// Adds to what is unset, at an aligned offset.
    pub fn spoil(&mut self, offset: u64, bits: &[u8], source: &Arc<Source>) {
        let Some(unset) = self.unset.get_mut(offset as usize..offset as usize + bits.len()) else { return };
        for ((unset, &bits), offset) in unset.iter_mut().zip(bits).zip(offset..).filter(|((_, bits), _)| **bits != 0) {
            *unset |= bits;
            self.with_unset.set((offset / LINE) as usize, true);
            self.sources.insert(offset / 4, source.clone());
        }
    }

    pub fn unset_at(&self, offset: u64, bytes: usize) -> &[u8] {
        self.unset.get(offset as usize..offset as usize + bytes).unwrap_or_default()
    }

    pub fn source_at(&self, offset: u64) -> Option<&Arc<Source>> {
        self.sources.get(&(offset / 4))
    }

    #[inline(always)]
    pub fn unset_in(&self, offsets: &Addresses, width: usize) -> Option<Box<super::Unset>> {
        if !self.with_unset.has_any(lines_of(offsets)) {
            return None;
        }
        // Aligned words around the bytes tell most loads apart from the padding between rows.
        let (words, first) = (self.unset.as_chunks::<4>().0, offsets.low() as usize);
        let of_lane = |&distance: &u32| words[(first + distance as usize) / 4..][..width.div_ceil(4)].iter();
        let any = offsets.offsets()?.iter().flat_map(of_lane).fold(0, |any, &word| any | u32::from_ne_bytes(word));
        if any == 0 { None } else { self.gather_unset(offsets, width) }
    }

    #[inline(never)]
    fn gather_unset(&self, offsets: &Addresses, width: usize) -> Option<Box<super::Unset>> {
        let (mut bits, mut first) = ([[0; WIDEST]; LANES], None);
        for (lane, offset) in offsets.iter() {
            bits[lane][..width].copy_from_slice(self.unset_at(offset, width));
            first = first.or_else(|| bits[lane].iter().position(|&bits| bits != 0).map(|at| offset + at as u64));
        }
        Some(Box::new((bits, self.source_at(first?).cloned())))
    }
}
