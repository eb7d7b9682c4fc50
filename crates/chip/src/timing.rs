//! The tables of a chip file that say how fast its units work, and in which order. Times are SM cycles.

use serde::{Deserialize, Serialize};

use crate::{Chip, SECTOR_BYTES};

/// Graphics processing clusters: the groups of SMs that share a way to L2, and that hold a cluster of blocks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Gpc {
    pub count: u32,
    /// The partition of L2 that each is beside, where there are two. The list repeats.
    pub partitions: Vec<u32>,
    /// The most blocks in a cluster, for a kernel that allows more than is portable.
    pub cluster_blocks: u32,
    /// What a sector takes between two SMs, in percent of a cycle.
    pub sector_percent: u32,
    /// What it takes to release a thread's writes to its cluster, as an arrival at the cluster's barrier does.
    pub release_cycles: u32,
}

/// One kind of an SM's execution units.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pipe {
    /// Results in a cycle, on the whole SM; for tensor cores, multiply-adds. 0 if the chip has no such unit.
    pub rate: u32,
    /// From an instruction's issue until another can use its result.
    pub latency: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pipes {
    pub fp32: Pipe,
    /// Sums and logic on 32 bits.
    pub integer: Pipe,
    pub fp64: Pipe,
    /// Approximate reciprocals, roots, logarithms, powers and sines.
    pub special: Pipe,
    pub conversion: Pipe,
    /// Its latency is that of shared memory and shuffles.
    pub load_store: Pipe,
    /// Loads of constants to registers, reads of the block's index, and barriers.
    pub constant: Pipe,
    pub tensor_fp64: Pipe,
    pub tensor_tf32: Pipe,
    /// With sums in fp32. It serves for bf16 too.
    pub tensor_fp16: Pipe,
    pub tensor_int8: Pipe,
}

/// An SM's warp schedulers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scheduler {
    /// From one instruction of a warp to its next, where there is no listing.
    pub warp_issue_cycles: u32,
    /// What a warp loses to any branch, to one that it takes, and to a predicate that it has only just set.
    pub control_cycles: u32,
    pub branch_cycles: u32,
    pub predicate_cycles: u32,
    /// From the last warp's arrival at a barrier until they all go on.
    pub barrier_cycles: u32,
    /// No warp is passed over for longer, so one that spins cannot starve the others.
    pub longest_wait_cycles: u32,
    /// The schedulers get a launch's code this long after one another.
    pub stagger_cycles: u32,
}

/// How blocks get to SMs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dispatch {
    /// What the whole chip takes to start 16 blocks.
    pub cycles_per_16_blocks: u32,
    /// From a block's end until the next has its place.
    pub restart_cycles: u32,
    /// How long a warp has its place besides its instructions.
    pub warp_cycles: u32,
    /// Places that become free this close together are filled in one round.
    pub round_cycles: u32,
    /// The sweeps over the GPCs in which each SM gets one block.
    pub sweeps: u32,
    /// The SMs that get their blocks first in every round, also in one that has too few for all.
    pub leading_sms: u32,
    /// Blocks of one warp that end faster than they start go round the GPCs in runs of so many. With 0, they go like others.
    #[serde(default)]
    pub rotation_blocks: u32,
}

/// How far the chip's assembler moves instructions to hide their latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assembler {
    /// The loads that a thread has under way at most.
    pub loads_in_flight: u32,
    /// The stores that it holds back at most, so that loads can pass them.
    pub held_stores: u32,
    /// Arithmetic that takes this many issue slots, such as a division, has branches, which no load passes.
    pub branching_slots: u32,
}

/// An SM's load-store unit, and its link to L2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lsu {
    /// A warp stalls while the unit or the link is more than this far behind.
    pub queue_cycles: u32,
    /// Of a cycle, what L1 takes besides for a load that has to wait for a fill.
    pub awaited_percent: u32,
    /// The lines that L1's tag stage takes at a time, and those that go through in a cycle on average.
    pub lines_per_wavefront: u32,
    pub lines_per_cycle: u32,
    /// The passes through shared memory's banks that a compare-and-swap takes.
    pub swap_passes: u32,
    /// What the link carries in a cycle, from L2 and to it.
    pub link_sectors: u32,
    pub link_write_sectors: u32,
}

/// What makes a trip longer than its latency.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Queueing {
    /// The share of L2's cycles that a slice's links to the SMs can use.
    pub l2_link_percent: u32,
    /// Of L2's cycles, from one atomic on floats to the next in the same sector.
    pub float_atomic_cycles: u32,
    /// What DRAM takes to complete a partly written sector besides its data, in percent of a sector's time.
    pub fill_percent: u32,
    /// The part of each latency that varies from line to line, exponentially.
    pub l2_deviation: u32,
    pub dram_deviation: u32,
    /// Of the latency, when L2 or DRAM is busy half of the time. It grows as the busy time over the idle time.
    pub load_percent: u32,
    /// It grows no further once they are this busy.
    pub most_load_percent: u32,
    /// Of a cycle, for each instruction that an SM runs for the first time.
    pub fetch_percent: u32,
    /// The SMs go on until one slice is this far behind, since all their requests in flight can be for it.
    pub slice_cycles: u32,
}

/// The memory in which an SM's tensor core keeps its sums. All is 0 on a chip without it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TensorMemory {
    /// Between it and the registers, on the whole SM.
    pub bytes_per_cycle: u32,
    /// From the end of an instruction's work until a wait for it ends.
    pub latency: u32,
    /// A warp stalls at a product while the tensor core is more than this far behind.
    pub queue_cycles: u32,
}

/// Which requests to one line become one on their way to L2.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Merging {
    /// The stores that can wait in an SM for others to join them, and as many reads.
    pub entries: u32,
    /// A store of more lines never joins one of its own warp, and misses more and more chances to join another's.
    pub store_lines: u32,
    /// A load of more lines never joins another in its SM.
    pub load_lines: u32,
    /// How long a read can be joined there, when no others are queued ahead of it.
    pub load_cycles: u32,
    /// The chances to join one that are missed: always, and for the root of each cycle that a warp has lost at the
    /// schedulers since its last data came.
    pub refused_percent: u32,
    pub drift_percent: u32,
    /// Warps that have drifted apart still meet by chance.
    pub most_refused_percent: u32,
    /// How far apart two SMs' reads can be, if the first hits in L2.
    pub gpc_cycles: u32,
    /// No read can be joined once so many more of its GPC have gone to its slices.
    pub gpc_reads: u32,
}

/// What work beyond the SMs takes, in their cycles.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    pub l2_cycle: f64,
    pub dram_sector: f64,
    /// What a read of part of a line costs DRAM besides its data.
    pub short_read_sectors: f64,
    pub host_read_sector: f64,
    pub host_write_sector: f64,
}

impl Chip {
    pub fn costs(&self) -> Costs {
        let share = |percent: u32| f64::from(percent) / 100.0;
        let sector =
            |bytes_per_second: f64| SECTOR_BYTES as f64 * 1e6 * f64::from(self.sm.clock_mhz) / bytes_per_second;
        let host_write_sector = sector(1e9 * f64::from(self.dram.host_gb_per_s));
        Costs {
            l2_cycle: share(self.l2.cycle_percent),
            dram_sector: sector(self.dram_bytes_per_second() * share(self.dram.efficiency_percent)),
            short_read_sectors: share(self.dram.short_read_percent),
            host_read_sector: host_write_sector / share(self.dram.host_read_percent),
            host_write_sector,
        }
    }
}
