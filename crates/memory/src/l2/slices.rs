//! What a slice and its twin do with their lines, whatever the request: make room, write back, and move data.

use warpgrind_chip::PartialFill;
use warpgrind_profile::Event;

use super::rules::Rules;
use super::set::{NO_KEY, Set, WAYS, Writes};
use crate::history::History;
use crate::request::{Kind, Request};
use crate::sectors::{Sectors, WHOLE_LINE, count};
use crate::tally::{Site, SliceRow, Tally};

/// The history reaches back 16 MiB, which is 640 MiB on an H100.
const HISTORY_BITS: u32 = 12;

/// A site's counts in each of the two slices.
pub type Rows = [SliceRow; 2];

/// The work that a shard has done since it was last asked.
#[derive(Clone, Copy, Debug, Default)]
pub struct ShardLoad {
    /// For each slice, in cycles of L2's own clock: its tags, and its links from the SMs and to them.
    pub lookups: [u64; 2],
    pub received: [u64; 2],
    pub answered: [u64; 2],
    pub atomics: [u64; 2],
    /// If most of its atomics are on floats in the same sectors: by how many they outnumber the others, and those.
    pub crowded_floats: [u64; 2],
    pub(super) crowded_place: [(u32, u32); 2],
    /// The link between the two slices.
    pub fabric: u64,
    /// Sectors that were read to complete them.
    pub fills: u64,
    pub dram_sectors: u64,
    /// Read and written.
    pub host_sectors: [u64; 2],
    /// Reads from DRAM of less than a whole line.
    pub short_reads: u64,
    /// Lines that were brought in, at home or as copies.
    pub new_lines: u64,
}

impl ShardLoad {
    /// The cycles of each slice's busiest part, added up.
    pub fn busiest(&self) -> u64 {
        let parts = [self.lookups, self.received, self.answered, self.atomics, [self.fabric; 2]];
        (0..2).map(|slice| parts.iter().map(|part| part[slice]).max().unwrap_or(0)).sum()
    }

    /// With `of_slices` times the slices' work, and `of_memory` times what lies behind them.
    pub fn scaled(self, of_slices: f64, of_memory: f64) -> Self {
        let times = |factor: f64| move |count: u64| (count as f64 * factor).round() as u64;
        let (of_slices, of_memory) = (times(of_slices), times(of_memory));
        Self {
            lookups: self.lookups.map(of_slices),
            received: self.received.map(of_slices),
            answered: self.answered.map(of_slices),
            crowded_floats: self.crowded_floats.map(of_slices),
            crowded_place: self.crowded_place,
            fabric: of_slices(self.fabric),
            fills: of_memory(self.fills),
            atomics: self.atomics.map(of_slices),
            dram_sectors: of_memory(self.dram_sectors),
            host_sectors: self.host_sectors.map(of_memory),
            short_reads: of_memory(self.short_reads),
            new_lines: of_memory(self.new_lines),
        }
    }
}

impl std::ops::Add for ShardLoad {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let both = |one: [u64; 2], other: [u64; 2]| [one[0] + other[0], one[1] + other[1]];
        Self {
            lookups: both(self.lookups, other.lookups),
            received: both(self.received, other.received),
            answered: both(self.answered, other.answered),
            crowded_floats: both(self.crowded_floats, other.crowded_floats),
            crowded_place: other.crowded_place,
            fabric: self.fabric + other.fabric,
            fills: self.fills + other.fills,
            atomics: both(self.atomics, other.atomics),
            dram_sectors: self.dram_sectors + other.dram_sectors,
            host_sectors: both(self.host_sectors, other.host_sectors),
            short_reads: self.short_reads + other.short_reads,
            new_lines: self.new_lines + other.new_lines,
        }
    }
}

impl ShardLoad {
    /// An answer carries two sectors in a cycle.
    #[inline(always)]
    pub(super) fn read(&mut self, slice: usize, sectors: u64) {
        self.written(slice, 1, 1);
        self.answered[slice] += sectors.div_ceil(2);
    }

    #[inline(always)]
    pub(super) fn written(&mut self, slice: usize, requests: u64, cycles: u64) {
        self.lookups[slice] += requests;
        self.received[slice] += cycles;
    }

    #[inline(always)]
    pub(super) fn crossed(&mut self, home: usize, cycles: u64) {
        self.lookups[home] += 1;
        self.fabric += cycles;
    }

    #[inline(always)]
    pub(super) fn updated(&mut self, home: usize, request: &Request, sectors: u64) {
        self.atomics[home] += sectors;
        if request.has(Request::FLOATS) {
            let (lead, place) = (&mut self.crowded_floats[home], (request.key, request.sectors()));
            self.crowded_place[home] = if *lead == 0 { place } else { self.crowded_place[home] };
            *lead = if self.crowded_place[home] == place { *lead + 1 } else { *lead - 1 };
        }
    }
}

/// Dirty sectors that their writer no longer has in L2. One request's rows are in use meanwhile, so these are counted later.
#[derive(Clone, Copy, Debug)]
pub struct DirtyRelease {
    pub writer: Site,
    pub side: u8,
    pub dirty: u8,
    /// If they went to DRAM, those that had to be filled from there first. Otherwise another store took them over, or they were discarded.
    pub filled: Option<u8>,
}

/// All of a shard but its sets and its counts. A set comes with its number.
#[derive(Debug)]
pub struct Slices {
    pub rules: Rules,
    pub writes: Vec<Writes>,
    pub history: History,
    pub load: ShardLoad,
    pub releases: Vec<DirtyRelease>,
    /// Sectors read and written since the last sector of check bits.
    unchecked: [u64; 2],
    /// Whether the last write request found its line absent. All its parts share that one lookup.
    pub line_was_absent: bool,
}

impl Slices {
    pub fn new(rules: Rules) -> Self {
        let (history, load) = (History::new(HISTORY_BITS), ShardLoad::default());
        Self { rules, writes: vec![], history, load, releases: vec![], unchecked: [0; 2], line_was_absent: false }
    }

    pub fn begin_launch(&mut self, flush: bool) {
        self.rules.launch += 1;
        self.load = ShardLoad::default();
        if flush {
            (self.rules.flushed_at, self.unchecked) = (self.rules.launch, [0; 2]);
            self.history.clear();
        }
    }

    /// Which of the two slices a set is in.
    #[inline(always)]
    pub fn side(&self, number: usize) -> usize {
        number & self.rules.partition_bit as usize & 1
    }

    /// Applies the flushes and launches that two neighbouring sets have missed.
    #[inline(always)]
    pub fn catch_up(&mut self, pair: &mut [Set; 2], first: usize) {
        if pair[0].launch == self.rules.launch {
            return;
        }
        for (set, number) in pair.iter_mut().zip(first..) {
            let is_flushed = set.launch < self.rules.flushed_at;
            if is_flushed {
                *set = Set::fresh(&self.rules, number);
            }
            // Buffers and sites are numbered anew in each launch.
            (set.launch, set.buffers, set.slow_way) = (self.rules.launch, [Site::EARLIER.buffer(); WAYS], u8::MAX);
            set.forget_writers();
        }
    }

    /// Makes the line the most recently used, bringing it in empty if it is absent, and gives its way.
    #[inline(always)]
    pub fn touch(&mut self, set: &mut Set, number: usize, request: &Request) -> usize {
        match set.use_line(request.key) {
            Some(way) => way,
            None => self.bring_in(set, number, request),
        }
    }

    #[inline(always)]
    pub fn bring_in(&mut self, set: &mut Set, number: usize, request: &Request) -> usize {
        // A write spares dirty lines less often than a read.
        let odds = self.rules.dirty_victim_odds - u8::from(request.kind() == Kind::Write);
        let (way, buffer) = (set.recycle(odds), request.site.buffer());
        let key = std::mem::replace(&mut set.keys[way], request.key);
        let owner = std::mem::replace(&mut set.buffers[way], buffer);
        self.load.new_lines += 1;
        if key == NO_KEY {
            return way;
        }
        // The loss of a copy explains no miss at home.
        if key < NO_KEY - 1 && key & self.rules.partition_bit == self.side(number) as u32 {
            self.history.record(key, owner, buffer, || set.valid.get(way) | set.dirty.get(way));
        }
        if set.dirty.get(way) != 0 {
            self.clean(set, number, way);
        }
        set.valid.remove(way, WHOLE_LINE);
        set.unasked.remove(way, WHOLE_LINE);
        way
    }

    /// Writes a line's dirty sectors to DRAM.
    #[inline(always)]
    pub fn clean(&mut self, set: &mut Set, number: usize, way: usize) {
        let writer = if set.has(Set::WRITERS) { self.writes[number].writers[way % WAYS] } else { Site::EARLIER };
        let dirty = set.dirty.get(way);
        let filled = if self.rules.partial_fill == PartialFill::AtEviction { set.partly_written(way) } else { 0 };
        set.dirty.remove(way, dirty);
        set.valid.add(way, filled);
        self.releases.push(DirtyRelease {
            writer,
            side: self.side(number) as u8,
            dirty: dirty as u8,
            filled: Some(filled as u8),
        });
    }

    #[inline(always)]
    pub fn count_releases(&mut self, tally: &mut Tally<Rows>) {
        let mut releases = std::mem::take(&mut self.releases);
        for DirtyRelease { writer, side, dirty, filled } in releases.drain(..) {
            let (row, dirty) = (&mut tally.row(writer)[usize::from(side) % 2], dirty.into());
            if writer != Site::EARLIER {
                row[Event::LeftDirty] -= count(dirty);
            }
            let Some(filled) = filled.map(Sectors::from) else { continue };
            row[Event::MemoryWrite] += count(dirty);
            if filled != 0 {
                row[Event::MemoryReadFill] += count(filled);
                self.load.fills += count(filled);
                self.moved(row, false, Event::EccRead, filled);
            }
            self.moved(row, false, Event::EccWrite, dirty);
        }
        self.releases = releases;
    }

    /// Notes sectors that went to or from memory, and adds their check bits under `check`.
    #[inline(always)]
    pub fn moved(&mut self, row: &mut SliceRow, host: bool, check: Event, sectors: Sectors) {
        let direction = usize::from(check == Event::EccWrite);
        if host {
            self.load.host_sectors[direction] += count(sectors);
            return;
        }
        self.load.dram_sectors += count(sectors);
        self.load.short_reads += u64::from(direction == 0 && sectors != WHOLE_LINE);
        if self.rules.sectors_per_check != 0 {
            self.unchecked[direction] += count(sectors);
            while let Some(rest) = self.unchecked[direction].checked_sub(self.rules.sectors_per_check) {
                self.unchecked[direction] = rest;
                self.load.dram_sectors += 1;
                row[check] += 1;
            }
        }
    }

    #[inline(always)]
    pub fn count_misses(&mut self, row: &mut SliceRow, request: &Request, missing: Sectors, is_store: bool) {
        let cause = self.history.explain(request.key, missing, request.site.buffer(), is_store);
        row.add_misses(Event::L2MissFirstTouch, missing, cause);
    }
}

/// A request's home set, with the neighbouring one that is its twin if there are two partitions.
pub struct Home<'a> {
    pub pair: &'a mut [Set; 2],
    pub number: usize,
}

impl Home<'_> {
    /// The home set, or if `twin` the other, with its number.
    #[inline(always)]
    pub fn set(&mut self, twin: bool) -> (&mut Set, usize) {
        let number = self.number ^ usize::from(twin);
        (&mut self.pair[number % 2], number)
    }
}
