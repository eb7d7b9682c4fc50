//! Running one launch.

mod activity;
mod async_copy;
mod buffers;
mod check;
mod clusters;
mod collect;
mod commit;
mod controls;
mod dispatch;
mod engine;
mod epochs;
mod gates;
mod hinted;
mod leaps;
mod local;
mod locate;
mod messages;
mod port;
mod prefetch;
mod queues;
mod ready;
mod region;
mod sm;
mod stall;
mod tensor;
pub(crate) mod timing;
mod units;

use warpgrind_chip::Chip;
use warpgrind_exec::{Bound, Program};
use warpgrind_profile::{Launch, Occupancy};

pub use self::buffers::Buffers;
pub use self::check::{block_threads, calculated_occupancy, check, occupancy_of};
pub use self::clusters::resident_clusters;
pub use self::controls::{Controls, Sampler};
pub use self::engine::{Common, Engine, Resumption, is_worker};
pub use self::gates::GateCounts;
pub use self::leaps::Rounds;
pub use self::timing::AccessCost;
use crate::checking::Watched;
use crate::device::Options;
use crate::heap::{Footprint, Heap};
use crate::kernel::Kernel;
use crate::module::LoadedModule;

#[derive(Clone, Debug, Default, Hash)]
pub struct LaunchConfig {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    /// Blocks in a cluster, if the launch names that.
    pub cluster: Option<[u32; 3]>,
    pub dynamic_shared_bytes: u32,
    /// The share of the largest carve-out that the program prefers.
    pub carveout_percent: Option<u32>,
    /// The stack size that the program set for each thread; 0 if it set none.
    pub stack_bytes: u32,
    pub l2: warpgrind_memory::L2Controls,
    /// What the program has set for it that the model ignores.
    pub unmodelled: warpgrind_profile::Controls,
    pub cooperative: bool,
    /// False for a launch that only has to run.
    pub profiled: bool,
    /// Whether it may be estimated from a part of its work, if it is profiled and large. That leaves its output void.
    pub sampled: bool,
    /// Whether the program may measure its time. If not, one that is not profiled may be given none.
    pub timed: bool,
    /// Whether to look for mistakes in it, as far as the device is set to.
    pub checked: bool,
    /// Parts of allocations that are named and bounded on their own, in place of the allocations that hold them.
    pub pooled_buffers: Vec<std::ops::Range<u64>>,
}

/// Why a launch never began, in a sentence for the user.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LaunchError {
    #[error("{0}")]
    Configuration(String),
    #[error("{0}")]
    Resources(String),
    #[error("{0}")]
    SharedMemory(String),
    #[error("{0}")]
    CooperativeTooLarge(String),
    #[error("{0}")]
    Cluster(String),
    #[error("{0}")]
    Invalid(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FaultKind {
    IllegalAddress,
    MisalignedAddress,
    Unsupported,
    IllegalInstruction,
    TensorMemoryLeak,
    Trap,
    Assertion,
    StackOverflow,
    Deadlock,
    TimeLimit,
    Cancelled,
    /// It was steered by data that a sampled launch left void.
    VoidData,
}

/// Why a launch did not finish.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
}

#[derive(Debug, Default)]
pub struct Outcome {
    /// For a profiled launch that finished. The caller fills in `number`, `kernel` and `stream`.
    pub profile: Option<Launch>,
    pub fault: Option<Fault>,
    /// A source line is warned of once in a device's life.
    pub warnings: Vec<String>,
    /// Why a large launch was not sampled, and the like.
    pub notes: Vec<String>,
    /// What the kernel printed.
    pub printed: Vec<u8>,
    /// The modelled time.
    pub cycles: u64,
    /// As [`Launch::warp_instructions`], also if it is not profiled.
    pub warp_instructions: u64,
    /// Whether its blocks are likely to race, so that its results depend on their order.
    pub(crate) may_race: bool,
}

/// The memory outside its blocks that a launch reads, by who else can change it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    #[default]
    Nothing,
    /// Copies and other kernels.
    DeviceMemory,
    /// The host's threads too, without a call.
    HostMemory,
    /// Other processes too, if the program shares it with them.
    RegisteredMemory,
}

/// Is told of each epoch, and pauses the launch by returning false.
pub type Observer<'a> = dyn FnMut(Progress) -> bool + Send + 'a;

/// What is known of the work that a launch has ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Course {
    Unknown,
    /// It will have run about so many warp instructions.
    About(u64),
    AtLeast(u64),
    /// This is not the launch itself, but a look at a part of it.
    Sampling,
}

#[derive(Clone, Copy)]
pub struct Progress<'a> {
    pub blocks_done: u64,
    pub blocks: u64,
    pub warp_instructions: u64,
    /// The modelled time that those took.
    pub cycles: u64,
    pub course: Course,
    /// Whether it seems to wait for something outside it.
    pub waits: bool,
    /// If no warp can go on unless that memory changes.
    pub stuck: Option<Awaited>,
    /// Says how far it is and where, in a phrase such as "0 of 1 blocks done, and thread ... at k.cu:7".
    pub place: &'a dyn Fn() -> String,
}

/// A launch, as it was asked for.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub chip: &'a Chip,
    pub options: &'a Options,
    pub heap: &'a Heap,
    pub footprint: &'a Footprint,
    pub module: &'a LoadedModule,
    pub kernel: &'a Kernel,
    /// What to run in place of the kernel's program.
    pub skeleton: Option<&'a Program>,
    pub config: &'a LaunchConfig,
    pub arguments: &'a [u8],
    pub facilities: &'a warpgrind_exec::Facilities,
    pub workspace: u64,
    /// With a check, the kernel's twin runs in its place.
    pub watched: Option<Watched<'a>>,
}

/// All that stays the same while a launch runs.
struct Plan<'a> {
    request: Request<'a>,
    bound: Bound<'a>,
    buffers: Buffers<'a>,
    occupancy: Occupancy,
    /// Whether accesses go through the memory model. If not, blocks just run one after another, with no clocks.
    modelled: bool,
    /// Whether SMs take turns on one host thread, so that a race between them ends the same way in every run.
    takes_turns: bool,
    local: local::LocalLayout,
}

impl Plan<'_> {
    /// Those of the grid, unless only the first are checked.
    fn blocks_to_run(&self) -> u64 {
        self.request.watched.map_or(self.bound.geometry.blocks(), |watched| watched.pass.blocks)
    }

    /// The blocks that the chip holds at once.
    fn wave(&self) -> u64 {
        u64::from(self.occupancy.blocks_per_sm * self.request.chip.sm.count)
    }

    /// Whether as many blocks have to be resident as on the GPU.
    fn fills_the_chip(&self) -> bool {
        let blocks_meet = self.bound.program.needs_whole_chip || self.bound.geometry.joint_cluster().is_some();
        self.modelled || blocks_meet || self.request.config.cooperative
    }
}
