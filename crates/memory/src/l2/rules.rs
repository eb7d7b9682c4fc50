//! What all of L2's slices have in common.

use warpgrind_chip::{Chip, Ecc, LINE_BYTES, PartialFill, WriteMiss};
use warpgrind_lanes::scattered;

use crate::hints::L2Controls;
use crate::modulus::Modulus;
use crate::request::Request;
use crate::sectors::{Sectors, WHOLE_LINE, paired};

/// How much a miss fetches, as masks for the other halves of its 64-byte pairs and for the rest of its line.
#[derive(Clone, Copy, Debug)]
pub struct Fetch {
    pairs: u8,
    line: u8,
}

impl Fetch {
    pub fn of(bytes: u32) -> Self {
        let all_from = |least| if bytes >= least { WHOLE_LINE as u8 } else { 0 };
        Self { pairs: all_from(64), line: all_from(128) }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    sets: Modulus,
    /// Keys that stay in order among the sets, as a power of two.
    page_bits: u32,
    /// 1 with two partitions, else 0.
    pub partition_bit: u32,
    pub fetch: Fetch,
    /// The most lines of a set that can persist.
    pub persisting_ways: u32,
    pub write_miss: WriteMiss,
    pub partial_fill: PartialFill,
    /// Sectors of data for each of inline check bits; 0 without those.
    pub sectors_per_check: u64,
    /// One bit for each of a [`super::set::Set`]'s ways that the chip does not have.
    pub absent_ways: u16,
    pub keeps_host_reads: bool,
    pub announces_writes: bool,
    pub dirty_victim_odds: u8,
    pub merged_sms: u32,
    /// How far apart two reads can be and still merge, if the first hits.
    pub merge_cycles: u32,
    /// The later requests that push a read out of the merging.
    pub open_reads: u32,
    /// What a miss takes beyond a hit. It can be joined meanwhile.
    pub memory_wait: u32,
    /// In 256ths of a way: the most that can be dirty, and what a flush leaves dirty.
    pub max_dirty: u32,
    pub left_dirty: u32,
    /// The number of this launch, and of the last that began with a flush.
    pub launch: u32,
    pub flushed_at: u32,
}

impl Rules {
    pub fn new(chip: &Chip) -> Self {
        let (l2, latency) = (&chip.l2, &chip.latency);
        let lines = u64::from(l2.size_kib) * 1024 / LINE_BYTES;
        let sets = Modulus::for_sets((lines / u64::from(l2.slices) / u64::from(l2.ways)) as u32);
        let left_lines = u64::from(chip.background.dirty_sectors) / 4;
        Self {
            sets,
            page_bits: l2.page_lines.ilog2(),
            partition_bit: l2.partitions - 1,
            fetch: Fetch::of(l2.fetch_bytes),
            persisting_ways: 0,
            write_miss: l2.write_miss,
            partial_fill: l2.partial_fill,
            sectors_per_check: if chip.dram.ecc == Ecc::Inline { chip.dram.sectors_per_check.into() } else { 0 },
            absent_ways: (u32::MAX << l2.ways) as u16,
            keeps_host_reads: l2.keeps_host_reads,
            announces_writes: l2.announces_writes && l2.partitions > 1,
            dirty_victim_odds: l2.dirty_victim_odds as u8,
            merged_sms: l2.merged_sms,
            merge_cycles: chip.merging.gpc_cycles,
            open_reads: chip.merging.gpc_reads,
            memory_wait: latency.dram.saturating_sub(latency.l2),
            max_dirty: (256 * l2.ways * l2.max_dirty_percent / 100).max(256),
            left_dirty: (256 * left_lines / u64::from(sets.divisor() * l2.slices)).min(256) as u32,
            launch: 1,
            flushed_at: 0,
        }
    }

    pub fn control(&mut self, chip: &Chip, controls: &L2Controls) {
        let l2 = &chip.l2;
        self.fetch = Fetch::of(controls.fetch_bytes.unwrap_or(l2.fetch_bytes));
        // With nothing set aside, the last such line of a set still persists.
        let least = l2.persisting_ways[1].min(1);
        self.persisting_ways =
            controls.persisting_ways.unwrap_or(l2.persisting_ways[0]).clamp(least, l2.persisting_ways[1]);
    }

    /// The sets of a slice and its twin, which alternate.
    pub fn set_count(&self) -> usize {
        (self.sets.divisor() << self.partition_bit) as usize
    }

    /// A line's set in its home slice. The twin's is the neighbouring one.
    #[inline(always)]
    pub fn home_set(&self, key: u32) -> u32 {
        // Pages lie anywhere in physical memory, so a buffer fills the sets a little unevenly.
        let page_start = scattered(key >> self.page_bits);
        let page_start = (page_start ^ page_start >> 15).wrapping_mul(0x85eb_ca6b) >> 16;
        self.sets.remainder(key.wrapping_add(page_start)) << self.partition_bit | key & self.partition_bit
    }

    /// The sectors that a miss of these brings in.
    #[inline(always)]
    pub fn fetched_with(&self, missing: Sectors, request: &Request) -> Sectors {
        let more = (paired(missing) & u32::from(self.fetch.pairs) | u32::from(self.fetch.line)) & WHOLE_LINE;
        if request.has(Request::HOST) { missing } else { missing | more }
    }
}
