//! The fields of a chip file. Sizes are binary; times are SM cycles.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::timing::{Assembler, Dispatch, Gpc, Lsu, Merging, Pipes, Queueing, Scheduler, TensorMemory};

/// Bytes in a sector, on every generation.
pub const SECTOR_BYTES: u64 = 32;
/// Bytes in a cache line, on every generation.
pub const LINE_BYTES: u64 = 128;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Chip {
    /// The version of the file format.
    pub format: u32,
    /// The short name that `--gpu` takes.
    pub id: String,
    /// The name that device queries return.
    pub name: String,
    pub die: String,
    pub generation: Generation,
    /// Major and minor.
    pub compute_capability: [u32; 2],
    pub checked: Checked,
    pub sm: Sm,
    pub shared: Shared,
    pub l1: L1,
    pub constant: Constant,
    pub l2: L2,
    pub dram: Dram,
    pub latency: Latency,
    #[serde(default)]
    pub background: Background,
    pub gpc: Gpc,
    pub pipes: Pipes,
    pub queueing: Queueing,
    pub scheduler: Scheduler,
    pub dispatch: Dispatch,
    pub assembler: Assembler,
    pub lsu: Lsu,
    pub merging: Merging,
    #[serde(default)]
    pub tensor_memory: TensorMemory,
    pub libraries: LibraryEfficiency,
    /// Where each fact comes from, by field (`l2.slices`) or by table (`l2`).
    #[serde(default)]
    pub sources: BTreeMap<String, String>,
}

/// Selects the profilers' names and formulas. The model never branches on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Generation {
    Fermi,
    Kepler,
    Maxwell,
    Pascal,
    Volta,
    Turing,
    Ampere,
    Ada,
    Hopper,
    Blackwell,
}

/// How far the model of a chip has been compared with the real one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Checked {
    Hardware,
    PublishedReadings,
    Documents,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sm {
    pub count: u32,
    pub clock_mhz: u32,
    pub max_warps: u32,
    pub max_blocks: u32,
    /// The barriers that its resident blocks share. Without it, they limit nothing.
    pub barriers: Option<u32>,
    pub registers: u32,
    pub max_thread_registers: u32,
    /// A warp's registers are rounded up to a multiple of this.
    pub register_unit: u32,
    /// The register file is split evenly between this many warp schedulers.
    pub schedulers: u32,
    /// Warp instructions that the whole SM can start in a cycle.
    pub issue_per_cycle: u32,
    /// The largest grid in x.
    pub max_grid_x: u32,
    /// What the driver adds to each thread's stack. Without it, threads' local memory lies end to end.
    pub stack_reserve_bytes: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shared {
    /// The sizes that an SM's shared memory can be set to, ascending.
    pub carveouts_kib: Vec<u32>,
    /// The size in force unless the program asks otherwise. Without it, the driver picks for each launch.
    pub default_carveout_kib: Option<u32>,
    /// The most that a block can have, after opting in.
    pub max_block_kib: u32,
    /// What the system takes in each block.
    pub reserved_block_bytes: u32,
    /// A block's shared memory is rounded up to a multiple of this.
    pub allocation_unit: u32,
    /// The width of each of the 32 banks: 4 or 8.
    pub bank_bytes: u32,
    /// Whether 64- and 128-bit loads take half the passes when neighbouring lanes share an address.
    pub paired_loads: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct L1 {
    /// The storage that holds cached lines, before any carve-out.
    pub size_kib: u32,
    /// The lines of a set, here and in the SM's other caches.
    pub ways: u32,
    /// Whether shared memory is carved out of `size_kib`.
    pub holds_shared: bool,
    /// Threads in one request, for accesses of up to 32, of 64 and of 128 bits.
    pub threads_per_request: [u32; 3],
    /// Loads look their sectors up separately for each group of this many threads.
    pub threads_per_lookup: u32,
    /// What a miss of a cached load fetches: 32 or 128.
    pub fill_bytes: u32,
    pub global_loads: GlobalLoads,
    pub global_stores: GlobalStores,
    pub local: LocalPolicy,
    pub read_only: ReadOnlyPath,
    /// The size of a `separate` read-only cache.
    #[serde(default)]
    pub read_only_kib: u32,
    /// A store waits this long for another to the same line before it leaves for L2.
    #[serde(default)]
    pub store_merge_cycles: u32,
    #[serde(default)]
    pub replacement: Replacement,
    /// Without it, there are as many tags as lines, and addresses spread evenly over them.
    pub set_hash: Option<SetHash>,
    /// When hashed tags outnumber the lines, the sets give up a line in turn. This is the step from one to the next.
    pub victim_set_step: u32,
}

/// Which of a set's lines makes way for a new one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replacement {
    /// The least recently used.
    #[default]
    Lru,
    /// Likewise, but never the lines of the set's last two hits.
    Guarded,
}

/// Tags in a fixed number of sets, whatever the carve-out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SetHash {
    /// A power of two. The low bits of a line's number choose among them.
    pub sets: u32,
    /// For each higher bit of the line's number, the bits of the choice that it flips.
    pub flips: Vec<u16>,
}

/// Whether global loads without a cache operator are kept in L1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GlobalLoads {
    Cached,
    /// Only with `-dlcm=ca` or the `.ca` operator.
    OptIn,
    Never,
}

/// What a global store, which always goes on to L2, does to L1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GlobalStores {
    Evict,
    Allocate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LocalPolicy {
    WriteBack,
    WriteThrough,
    Uncached,
}

/// Where `ld.global.nc` is cached.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ReadOnlyPath {
    /// It is an ordinary global load.
    Absent,
    Separate,
    L1,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Constant {
    /// The largest cache between an SM's constant loads and L2.
    pub size_kib: u32,
    /// Bytes of machine code for one instruction, for the estimate of instruction fetches.
    pub instruction_bytes: u32,
    /// SMs that fetch constants and instructions from L2 through one cache.
    pub sms_per_cache: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct L2 {
    pub size_kib: u32,
    /// The lines of a set.
    pub ways: u32,
    /// Those that are set aside for persisting lines until the program says otherwise, and at most.
    pub persisting_ways: [u32; 2],
    /// In all partitions together.
    pub slices: u32,
    /// 1 or 2.
    pub partitions: u32,
    /// Slices in front of one memory controller: the `N` of nvprof's `l2_subpN` events.
    pub slices_per_controller: u32,
    /// What a miss reads from DRAM: 32 or 64.
    pub fetch_bytes: u32,
    pub write_miss: WriteMiss,
    pub partial_fill: PartialFill,
    /// A set writes its oldest dirty line back once more than this share of it is dirty.
    pub max_dirty_percent: u32,
    /// When a set's oldest line is dirty, it is evicted one time in this many, and else an old clean one.
    #[serde(default = "one")]
    pub dirty_victim_odds: u32,
    /// The most SMs whose reads of one sector are merged on their way to L2; 1 for no merging.
    pub merged_sms: u32,
    /// Neighbouring bytes that have one home slice.
    #[serde(default = "one_line")]
    pub interleave_bytes: u32,
    /// Whether data that is read from host memory stays in L2.
    #[serde(default = "yes")]
    pub keeps_host_reads: bool,
    /// Whether the partition that is not a line's home is told of each write, and counts that as a hit.
    #[serde(default)]
    pub announces_writes: bool,
    /// The lines of a slice that stay in order among its sets, wherever their page lies.
    pub page_lines: u32,
    /// One of its cycles, beside an SM's.
    pub cycle_percent: u32,
}

fn one() -> u32 {
    1
}

fn one_line() -> u32 {
    LINE_BYTES as u32
}

fn yes() -> bool {
    true
}

/// How a store to a sector that L2 does not hold is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WriteMiss {
    Miss,
    MissUnlessLinePresent,
    HitIfWhole,
    Hit,
}

/// When L2 reads the rest of a partly written sector from DRAM.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PartialFill {
    AtOnce,
    AtEviction,
    /// DRAM takes the written bytes alone.
    Never,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dram {
    /// Such as `GDDR6` or `HBM3`.
    pub kind: String,
    pub size_mib: u64,
    pub bus_bits: u32,
    /// As CUDA reports it: two transfers a cycle.
    pub clock_mhz: u32,
    pub ecc: Ecc,
    /// Inline ECC adds one sector of check bits to this many of data.
    pub sectors_per_check: u32,
    /// The peak rate to and from host memory, each way, in 10^9 bytes a second.
    pub host_gb_per_s: u32,
    /// The share of its peak that DRAM reaches on a stream.
    pub efficiency_percent: u32,
    /// What a read of part of a line costs besides its data, as a share of a sector.
    pub short_read_percent: u32,
    /// The share of the peak rate that reads from the host reach.
    pub host_read_percent: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ecc {
    Off,
    /// Check bits travel on the data bus.
    Inline,
    Sideband,
}

/// From a load to its use, by the level that had the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Latency {
    pub l1: u32,
    pub l2: u32,
    pub dram: u32,
    pub host: u32,
    /// The shared memory of another block of the cluster.
    pub cluster: u32,
    /// What a launch takes besides its warps, as the profilers time it.
    #[serde(default)]
    pub launch: u32,
}

/// Traffic that every launch shows, whatever its kernel does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Background {
    /// Host-memory sectors that hit in each L2 slice, for each SM of the chip.
    #[serde(default)]
    pub host_hits_per_sm_and_slice: u32,
    /// Sectors of launch state read from DRAM after a flush, besides the kernel's code.
    #[serde(default)]
    pub dram_sectors: u32,
    /// Sectors of its own that the profiler leaves dirty in L2 after a flush.
    #[serde(default)]
    pub dirty_sectors: u32,
    /// Those that it writes before a launch without one.
    #[serde(default)]
    pub unflushed_sectors: u32,
}

/// How near NVIDIA's libraries come to the peak rates, and what a call takes besides its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LibraryEfficiency {
    pub dram_percent: u32,
    pub fp32_percent: u32,
    pub fp64_percent: u32,
    pub tf32_percent: u32,
    pub fp16_percent: u32,
    pub int8_percent: u32,
    pub call_ns: u32,
    /// In place of `call_ns`: a product of matrices has more to choose and to set up.
    pub product_ns: u32,
    /// Added where the host waits for a result.
    pub result_ns: u32,
}

impl Chip {
    /// The whole chip's arithmetic operations in a second, at the rate of one of its pipes. A multiply-add is two.
    pub fn operations_per_second(&self, multiply_adds: u32) -> f64 {
        2e6 * f64::from(multiply_adds) * f64::from(self.sm.count) * f64::from(self.sm.clock_mhz)
    }

    /// The peak DRAM rate in bytes a second.
    pub fn dram_bytes_per_second(&self) -> f64 {
        2e6 * f64::from(self.dram.clock_mhz) * f64::from(self.dram.bus_bits) / 8.0
    }
}
