//! A bounded memory of what a cache evicted, which gives each miss its cause.
//!
//! It follows every line at first, and then a hashed sample: following them all took two fifths of a
//! gather's time. A miss outside the sample gets the cause of its buffer's last miss inside it.

use std::collections::BTreeMap;

use warpgrind_lanes::scattered;

use crate::sectors::{Sectors, count};

/// Evictions that are recorded before the sample thins.
const RECORDED_AT_A_TIME: u32 = 512;
const MOST_UNFILED: usize = 1024;
/// A line is in the sample if its hash is at most one of these: all lines, one in 32, and one in 256.
const LIMITS: [u32; 3] = [u32::MAX, u32::MAX / 32, u32::MAX / 256];

/// Why sectors are missing, in the order of the events that count them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    FirstTouch,
    Evicted,
    Forgotten,
}

/// A cause, and the missing sectors that have it. The others are touched for the first time.
pub type Explanation = (Cause, Sectors);

/// What is known of one buffer's evicted lines.
#[derive(Clone, Debug)]
struct Evicted {
    /// A line outside this range was never evicted. Streams miss there, and need no look-up.
    lowest: u32,
    highest: u32,
    /// For loads and for stores, the cause of the last sampled miss.
    last: [Cause; 2],
    /// By cause, the sectors that have missed since the evictor last changed.
    lately: [u64; 3],
    last_evictor: u8,
    /// Sectors that missed again, by the buffer that had evicted them.
    missed: Vec<u64>,
}

#[derive(Clone, Debug)]
pub struct History {
    /// Direct-mapped. An entry is the line's upper bits, its sectors and the evicting buffer; 0 is empty.
    entries: Vec<u32>,
    /// Lines, and the rest of their entries, that are not in there yet. A stream never looks its lines up.
    unfiled: Vec<[u32; 2]>,
    index_bits: u32,
    buffers: Vec<Evicted>,
    recorded: u32,
    /// The highest hash that is followed.
    limit: u32,
}

impl History {
    /// Remembers up to 2^`index_bits` lines; at least 2^12, so that the rest of a line fits an entry.
    pub fn new(index_bits: u32) -> Self {
        Self { entries: vec![], unfiled: vec![], index_bits, buffers: vec![], recorded: 0, limit: u32::MAX }
    }

    /// Forgets everything.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.unfiled.clear();
        self.buffers.clear();
        (self.recorded, self.limit) = (0, u32::MAX);
    }

    #[inline(always)]
    fn follows(&self, line: u32) -> bool {
        scattered(line) <= self.limit
    }

    fn place(&self, line: u32) -> (usize, u32) {
        let upper = line >> self.index_bits;
        ((line.wrapping_add(upper.wrapping_mul(0x9e37)) & ((1 << self.index_bits) - 1)) as usize, upper)
    }

    /// Notes that a line of `buffer` made way for one of `by`. `sectors` says what it held.
    #[inline(always)]
    pub fn record(&mut self, line: u32, buffer: u8, by: u8, sectors: impl FnOnce() -> Sectors) {
        let follows = self.follows(line);
        match self.buffers.get_mut(usize::from(buffer)) {
            Some(known) if !follows => {
                (known.lowest, known.highest) = (known.lowest.min(line), known.highest.max(line))
            }
            _ => self.record_entry(line, buffer, by, sectors()),
        }
    }

    #[inline(never)]
    fn record_entry(&mut self, line: u32, buffer: u8, by: u8, sectors: Sectors) {
        if self.buffers.len() <= buffer.into() {
            let (last, lately) = ([Cause::Evicted; 2], [0; 3]);
            let unknown = Evicted { lowest: u32::MAX, highest: 0, last, lately, last_evictor: by, missed: vec![] };
            self.buffers.resize(usize::from(buffer) + 1, unknown);
        }
        let known = &mut self.buffers[usize::from(buffer)];
        (known.lowest, known.highest) = (known.lowest.min(line), known.highest.max(line));
        self.unfiled.push([line, sectors << 8 | u32::from(by)]);
        if self.unfiled.len() == MOST_UNFILED {
            self.file();
        }
        self.recorded = self.recorded.saturating_add(1);
        self.limit = LIMITS[((self.recorded / RECORDED_AT_A_TIME) as usize).min(LIMITS.len() - 1)];
    }

    fn file(&mut self) {
        self.entries.resize(1 << self.index_bits, 0);
        for &[line, rest] in &self.unfiled {
            let (index, upper) = self.place(line);
            let entry = &mut self.entries[index];
            let before = if *entry >> 12 == upper { *entry & 0xf00 } else { 0 };
            *entry = upper << 12 | before | rest;
        }
        self.unfiled.clear();
    }

    /// Says why the sectors are missing, and counts those that were evicted against their evictor.
    #[inline(always)]
    pub fn explain(&mut self, line: u32, missing: Sectors, buffer: u8, is_store: bool) -> Explanation {
        let follows = self.follows(line);
        match self.buffers.get_mut(usize::from(buffer)) {
            Some(known) if (line >= known.lowest) & (line <= known.highest) => {
                if follows {
                    return self.look_up(line, missing, buffer, is_store);
                }
                let cause = known.last[usize::from(is_store)];
                known.lately[cause as usize] += count(missing);
                (cause, missing)
            }
            _ => (Cause::FirstTouch, missing),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, line: u32, missing: Sectors, buffer: u8, is_store: bool) -> Explanation {
        self.file();
        let (index, upper) = self.place(line);
        let (entry, known) = (self.entries[index], &mut self.buffers[usize::from(buffer)]);
        let (cause, sectors) = match (entry >> 12 == upper, missing & (entry >> 8)) {
            (true, evicted @ 1..) => (Cause::Evicted, evicted),
            (false, _) if entry != 0 => (Cause::Forgotten, missing),
            _ => (Cause::FirstTouch, missing),
        };
        if cause == Cause::Evicted && known.last_evictor != entry as u8 {
            known.settle();
            known.last_evictor = entry as u8;
        }
        known.last[usize::from(is_store)] = cause;
        known.lately[cause as usize] += count(sectors);
        (cause, sectors)
    }

    /// Moves the counts of evicted sectors into `evictions`.
    pub fn take_evictions(&mut self, evictions: &mut BTreeMap<(u8, u8), u64>) {
        for (buffer, known) in self.buffers.iter_mut().enumerate() {
            known.settle();
            for (by, sectors) in known.missed.drain(..).enumerate().filter(|&(_, sectors)| sectors != 0) {
                *evictions.entry((buffer as u8, by as u8)).or_default() += sectors;
            }
        }
    }
}

impl Evicted {
    fn settle(&mut self) {
        let evictor = usize::from(self.last_evictor);
        self.missed.resize(self.missed.len().max(evictor + 1), 0);
        self.missed[evictor] += std::mem::take(&mut self.lately)[Cause::Evicted as usize];
    }
}
