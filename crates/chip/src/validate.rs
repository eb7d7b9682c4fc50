//! The values that the model can run.

use std::fmt::Display;
use std::ops::RangeInclusive;

use crate::{Chip, FORMAT, LocalPolicy, ReadOnlyPath, Replacement, SetHash};

/// A field whose value the model could not run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{field}` {rule}")]
pub struct Invalid {
    /// Such as `l2.slices`.
    pub field: &'static str,
    pub rule: String,
}

type Verdict = Result<(), Invalid>;

const KIB_IN_MIB: u32 = 1024;
const MAX_CYCLES: u32 = 1_000_000;
/// For what an instruction takes, since a turn's cycles are summed in 32 bits.
const MAX_INSTRUCTION_CYCLES: u32 = 4096;

fn require(field: &'static str, holds: bool, rule: impl Display) -> Verdict {
    if holds { Ok(()) } else { Err(Invalid { field, rule: rule.to_string() }) }
}

fn within<T: PartialOrd + Display>(field: &'static str, value: T, range: RangeInclusive<T>) -> Verdict {
    require(field, range.contains(&value), format_args!("is {value}, and must be {} to {}", range.start(), range.end()))
}

fn one_of(field: &'static str, value: u32, choices: &[u32]) -> Verdict {
    require(field, choices.contains(&value), format_args!("has {value}, and must be one of {choices:?}"))
}

pub(crate) fn check_format(format: u32) -> Verdict {
    let rule = format_args!("is {format}, and this warpgrind reads up to format {FORMAT}: install a newer one");
    require("format", format <= FORMAT, rule)?;
    within("format", format, 1..=FORMAT)
}

impl Chip {
    /// Refuses values that the model could not run. Every chip from this crate has passed it.
    pub fn validate(&self) -> Verdict {
        check_format(self.format)?;
        for (field, text) in
            [("id", &self.id), ("name", &self.name), ("die", &self.die), ("dram.kind", &self.dram.kind)]
        {
            // CUDA's device properties have room for 255 bytes of name.
            let fits = (1..=255).contains(&text.len()) && !text.contains(char::is_control);
            require(field, fits, "must have 1 to 255 bytes, and no control characters")?;
        }
        let [major, minor] = self.compute_capability;
        require("compute_capability", (1..100).contains(&major) && minor < 10, "must be like [7, 5]")?;
        self.validate_sm()?;
        self.validate_shared()?;
        self.validate_l1()?;
        self.validate_l2()?;
        self.validate_beyond_l2()?;
        self.validate_pipes()?;
        self.validate_timing()
    }

    fn validate_sm(&self) -> Verdict {
        let sm = &self.sm;
        within("sm.count", sm.count, 1..=1024)?;
        within("sm.clock_mhz", sm.clock_mhz, 1..=100_000)?;
        within("sm.max_warps", sm.max_warps, 1..=64)?;
        within("sm.max_blocks", sm.max_blocks, 1..=64)?;
        within("sm.registers", sm.registers, 1024..=1 << 24)?;
        within("sm.max_thread_registers", sm.max_thread_registers, 1..=4096)?;
        within("sm.schedulers", sm.schedulers, 1..=16)?;
        within("sm.register_unit", sm.register_unit, 1..=sm.registers / sm.schedulers)?;
        within("sm.barriers", sm.barriers.unwrap_or(16), 16..=1024)?;
        within("sm.issue_per_cycle", sm.issue_per_cycle, 1..=64)?;
        within("sm.stack_reserve_bytes", sm.stack_reserve_bytes.unwrap_or(0), 0..=65536)?;
        within("sm.max_grid_x", sm.max_grid_x, 1..=i32::MAX as u32)
    }

    fn validate_shared(&self) -> Verdict {
        let shared = &self.shared;
        let sizes = &shared.carveouts_kib;
        let ascending = !sizes.is_empty() && sizes.is_sorted_by(|a, b| a < b);
        require("shared.carveouts_kib", ascending, "must list at least one size, in ascending order")?;
        let largest = sizes[sizes.len() - 1];
        within("shared.carveouts_kib", largest, 0..=16 * KIB_IN_MIB)?;
        shared.default_carveout_kib.map_or(Ok(()), |size| one_of("shared.default_carveout_kib", size, sizes))?;
        within("shared.reserved_block_bytes", shared.reserved_block_bytes, 0..=largest * 1024)?;
        let room = largest - shared.reserved_block_bytes.div_ceil(1024);
        let rule = format_args!("must be at most {room}: the largest carve-out, less what each block reserves");
        require("shared.max_block_kib", shared.max_block_kib <= room, rule)?;
        within("shared.allocation_unit", shared.allocation_unit, 1..=65536)?;
        one_of("shared.bank_bytes", shared.bank_bytes, &[4, 8])?;
        let rule = format_args!("holds shared memory, so it must be more than the largest carve-out, {largest}");
        require("l1.size_kib", !self.l1.holds_shared || self.l1.size_kib > largest, rule)
    }

    fn validate_l1(&self) -> Verdict {
        const GROUPS: &[u32] = &[1, 2, 4, 8, 16, 32];
        let l1 = &self.l1;
        within("l1.size_kib", l1.size_kib, 1..=16 * KIB_IN_MIB)?;
        // Two lines of a set can be guarded.
        within("l1.ways", l1.ways, if l1.replacement == Replacement::Guarded { 3 } else { 1 }..=4)?;
        l1.threads_per_request.iter().try_for_each(|&threads| one_of("l1.threads_per_request", threads, GROUPS))?;
        one_of("l1.threads_per_lookup", l1.threads_per_lookup, GROUPS)?;
        one_of("l1.fill_bytes", l1.fill_bytes, &[32, 128])?;
        let least = u32::from(l1.read_only == ReadOnlyPath::Separate);
        within("l1.read_only_kib", l1.read_only_kib, least..=16 * KIB_IN_MIB)?;
        within("l1.store_merge_cycles", l1.store_merge_cycles, 0..=MAX_CYCLES)?;
        if let Some(SetHash { sets, flips }) = &l1.set_hash {
            let fits = sets.is_power_of_two() && *sets <= 1 << 16 && flips.len() <= 16;
            let rule = "needs a power of two of up to 65536 `sets`, and up to 16 `flips` that are less than that";
            require("l1.set_hash", fits && flips.iter().all(|&flips| u32::from(flips) < *sets), rule)?;
            let tagged_kib = sets * l1.ways / 8;
            let rule =
                format!("is more than the {tagged_kib} that `l1.set_hash` has tags for; raise `l1.set_hash.sets` too");
            require("l1.size_kib", l1.size_kib <= tagged_kib, &rule)?;
            require("l1.set_hash", l1.local != LocalPolicy::WriteBack, "cannot go with written-back local memory")?;
        }
        let step = l1.victim_set_step;
        require("l1.victim_set_step", step % 2 == 1, format_args!("is {step}, and must be odd"))?;
        within("constant.size_kib", self.constant.size_kib, 1..=16 * KIB_IN_MIB)?;
        within("constant.instruction_bytes", self.constant.instruction_bytes, 1..=128)?;
        within("constant.sms_per_cache", self.constant.sms_per_cache, 1..=1024)
    }

    fn validate_l2(&self) -> Verdict {
        let l2 = &self.l2;
        within("l2.slices", l2.slices, 1..=256)?;
        one_of("l2.partitions", l2.partitions, &[1, 2])?;
        require("l2.slices", l2.slices.is_multiple_of(l2.partitions), "must divide evenly between `l2.partitions`")?;
        // A slice needs room for a set of lines.
        within("l2.size_kib", l2.size_kib, 4 * l2.slices..=2048 * KIB_IN_MIB)?;
        within("l2.ways", l2.ways, 2..=16)?;
        let rule = "must be the default and then the most, which is less than `l2.ways`";
        require("l2.persisting_ways", l2.persisting_ways.is_sorted() && l2.persisting_ways[1] < l2.ways, rule)?;
        within("l2.slices_per_controller", l2.slices_per_controller, 1..=l2.slices)?;
        one_of("l2.fetch_bytes", l2.fetch_bytes, &[32, 64])?;
        within("l2.max_dirty_percent", l2.max_dirty_percent, 1..=100)?;
        one_of("l2.interleave_bytes", l2.interleave_bytes, &[128, 256, 512, 1024, 2048, 4096])?;
        within("l2.dirty_victim_odds", l2.dirty_victim_odds, 1..=255)?;
        require("l2.page_lines", l2.page_lines.is_power_of_two(), "must be a power of two")?;
        within("l2.cycle_percent", l2.cycle_percent, 1..=10_000)?;
        within("l2.merged_sms", l2.merged_sms, 1..=16)
    }

    fn validate_beyond_l2(&self) -> Verdict {
        within("dram.size_mib", self.dram.size_mib, 1..=1 << 20)?;
        within("dram.bus_bits", self.dram.bus_bits, 8..=1 << 20)?;
        within("dram.clock_mhz", self.dram.clock_mhz, 1..=1_000_000)?;
        within("dram.host_gb_per_s", self.dram.host_gb_per_s, 1..=100_000)?;
        within("dram.sectors_per_check", self.dram.sectors_per_check, 1..=1024)?;
        within("dram.efficiency_percent", self.dram.efficiency_percent, 1..=100)?;
        within("dram.short_read_percent", self.dram.short_read_percent, 0..=10_000)?;
        within("dram.host_read_percent", self.dram.host_read_percent, 1..=100)?;
        within("latency.cluster", self.latency.cluster, 1..=MAX_CYCLES)?;
        within("latency.l1", self.latency.l1, 1..=MAX_CYCLES)?;
        within("latency.l2", self.latency.l2, 1..=MAX_CYCLES)?;
        within("latency.dram", self.latency.dram, 1..=MAX_CYCLES)?;
        within("latency.host", self.latency.host, 1..=MAX_CYCLES)?;
        within("background.host_hits_per_sm_and_slice", self.background.host_hits_per_sm_and_slice, 0..=1024)?;
        within("background.dram_sectors", self.background.dram_sectors, 0..=1 << 20)
    }

    fn validate_pipes(&self) -> Verdict {
        let pipes = &self.pipes;
        [
            ("pipes.fp32", pipes.fp32, 1),
            ("pipes.integer", pipes.integer, 1),
            ("pipes.fp64", pipes.fp64, 1),
            ("pipes.special", pipes.special, 1),
            ("pipes.conversion", pipes.conversion, 1),
            ("pipes.load_store", pipes.load_store, 1),
            ("pipes.constant", pipes.constant, 1),
            ("pipes.tensor_fp64", pipes.tensor_fp64, 0),
            ("pipes.tensor_tf32", pipes.tensor_tf32, 0),
            ("pipes.tensor_fp16", pipes.tensor_fp16, 0),
            ("pipes.tensor_int8", pipes.tensor_int8, 0),
        ]
        .into_iter()
        .try_for_each(|(field, pipe, least)| {
            let fits = (least..=1 << 20).contains(&pipe.rate) && (1..=MAX_INSTRUCTION_CYCLES).contains(&pipe.latency);
            let rule =
                format_args!("needs a `rate` of {least} to 2^20, and a `latency` of 1 to {MAX_INSTRUCTION_CYCLES}");
            require(field, fits, rule)
        })
    }

    fn validate_timing(&self) -> Verdict {
        let Self { gpc, queueing, scheduler, dispatch, assembler, lsu, merging, libraries, .. } = self;
        let names_partitions = !gpc.partitions.is_empty() && gpc.partitions.iter().all(|&partition| partition < 2);
        require("gpc.partitions", names_partitions, "must be a list of zeros and ones")?;
        one_of("lsu.link_sectors", lsu.link_sectors, &[1, 2, 4, 8, 16])?;
        one_of("lsu.lines_per_wavefront", lsu.lines_per_wavefront, &[1, 2, 4, 8, 16, 32])?;
        [
            ("gpc.cluster_blocks", gpc.cluster_blocks, 1..=16),
            ("gpc.sector_percent", gpc.sector_percent, 1..=10_000),
            ("gpc.release_cycles", gpc.release_cycles, 0..=MAX_CYCLES),
            ("gpc.count", gpc.count, 1..=64),
            ("scheduler.warp_issue_cycles", scheduler.warp_issue_cycles, 1..=64),
            ("queueing.l2_link_percent", queueing.l2_link_percent, 1..=100),
            ("queueing.float_atomic_cycles", queueing.float_atomic_cycles, 0..=MAX_INSTRUCTION_CYCLES),
            ("queueing.fill_percent", queueing.fill_percent, 0..=10_000),
            ("queueing.l2_deviation", queueing.l2_deviation, 0..=MAX_INSTRUCTION_CYCLES),
            ("queueing.dram_deviation", queueing.dram_deviation, 0..=MAX_INSTRUCTION_CYCLES),
            ("queueing.load_percent", queueing.load_percent, 0..=100),
            ("queueing.most_load_percent", queueing.most_load_percent, 0..=99),
            ("queueing.slice_cycles", queueing.slice_cycles, 0..=MAX_CYCLES),
            ("queueing.fetch_percent", queueing.fetch_percent, 0..=10_000),
            ("lsu.link_write_sectors", lsu.link_write_sectors, 1..=16),
            ("dispatch.warp_cycles", dispatch.warp_cycles, 0..=MAX_INSTRUCTION_CYCLES),
            ("scheduler.control_cycles", scheduler.control_cycles, 0..=MAX_INSTRUCTION_CYCLES),
            ("scheduler.predicate_cycles", scheduler.predicate_cycles, 0..=MAX_INSTRUCTION_CYCLES),
            ("scheduler.branch_cycles", scheduler.branch_cycles, 1..=MAX_INSTRUCTION_CYCLES),
            ("scheduler.barrier_cycles", scheduler.barrier_cycles, 1..=MAX_INSTRUCTION_CYCLES),
            ("scheduler.longest_wait_cycles", scheduler.longest_wait_cycles, 1..=4095),
            ("scheduler.stagger_cycles", scheduler.stagger_cycles, 0..=MAX_INSTRUCTION_CYCLES),
            ("dispatch.cycles_per_16_blocks", dispatch.cycles_per_16_blocks, 0..=MAX_INSTRUCTION_CYCLES),
            ("dispatch.restart_cycles", dispatch.restart_cycles, 0..=MAX_CYCLES),
            ("dispatch.round_cycles", dispatch.round_cycles, 1..=MAX_CYCLES),
            ("dispatch.sweeps", dispatch.sweeps, 1..=1024),
            ("dispatch.rotation_blocks", dispatch.rotation_blocks, 0..=1024),
            ("dispatch.leading_sms", dispatch.leading_sms, 0..=1024),
            ("assembler.loads_in_flight", assembler.loads_in_flight, 1..=1024),
            ("assembler.held_stores", assembler.held_stores, 0..=1024),
            ("assembler.branching_slots", assembler.branching_slots, 2..=1024),
            ("lsu.queue_cycles", lsu.queue_cycles, 0..=MAX_CYCLES),
            ("lsu.lines_per_cycle", lsu.lines_per_cycle, 1..=32),
            ("lsu.awaited_percent", lsu.awaited_percent, 0..=10_000),
            ("lsu.swap_passes", lsu.swap_passes, 1..=32),
            ("merging.entries", merging.entries, 1..=16),
            ("merging.store_lines", merging.store_lines, 0..=15),
            ("merging.load_lines", merging.load_lines, 0..=32),
            ("merging.load_cycles", merging.load_cycles, 0..=MAX_CYCLES),
            ("merging.refused_percent", merging.refused_percent, 0..=100),
            ("merging.drift_percent", merging.drift_percent, 0..=100),
            ("merging.most_refused_percent", merging.most_refused_percent, 0..=100),
            ("merging.gpc_reads", merging.gpc_reads, 0..=1024),
            ("merging.gpc_cycles", merging.gpc_cycles, 0..=MAX_INSTRUCTION_CYCLES),
            ("libraries.dram_percent", libraries.dram_percent, 1..=100),
            ("libraries.fp32_percent", libraries.fp32_percent, 1..=100),
            ("libraries.fp64_percent", libraries.fp64_percent, 1..=100),
            ("libraries.tf32_percent", libraries.tf32_percent, 1..=100),
            ("libraries.fp16_percent", libraries.fp16_percent, 1..=100),
            ("libraries.int8_percent", libraries.int8_percent, 1..=100),
        ]
        .into_iter()
        .try_for_each(|(field, value, range)| within(field, value, range))
    }
}
