//! What the nodes of a graph do.

use warpgrind_ptx::{FunctionId, Instruction, Modifier, Opcode, PointerRole, Type};

use crate::{Access, Cost, FormulaId, Operation, Primitive, UnitId, Value};

/// A function of one lane's values.
#[derive(Clone, Copy, Debug)]
pub struct Computation {
    pub formula: FormulaId,
    pub opcode: Opcode,
    pub role: PointerRole,
    pub cost: Cost,
    /// Exactly what it computes, if that is one of the common operations.
    pub primitive: Option<Primitive>,
}

impl Computation {
    /// `is_whole` says that the instruction has no other formula.
    pub(crate) fn of(instruction: &Instruction, formula: FormulaId, cost: Cost, is_whole: bool) -> Self {
        let primitive = Primitive::of(instruction).filter(|_| is_whole);
        let role = if primitive == Some(Primitive::Copy) { PointerRole::Sum } else { instruction.pointer_role() };
        Self { formula, opcode: instruction.opcode(), role, cost, primitive }
    }
}

pub struct Memory {
    pub access: Access,
    pub transfer: Transfer,
    /// Bytes of one element.
    pub element: u32,
    pub offset: u64,
    /// If there is a guard, whether it is negated. The sources are the address, the values, the cache policy, the guard.
    pub guard: Option<bool>,
    /// With one, the address is a scalar.
    pub pattern: Option<Pattern>,
}

impl Memory {
    /// Whether a loop around it may be waiting for another thread.
    pub fn polls(&self) -> bool {
        self.access.ordered && matches!(self.access.operation, Operation::Load | Operation::Atomic)
    }
}

/// What each lane adds to an address, and its [`Setup::Summary`].
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    pub offsets: Value,
    pub summary: Value,
}

/// What a warp does once for all its lanes.
#[derive(Clone, Copy, Debug)]
pub enum Scalar {
    /// It has three sources, whether or not it uses them.
    Compute(Primitive),
    /// Takes a value that is the same in all active lanes from one of them.
    Extract,
    /// Extends an affine value to 64 bits. The sources are its scalar, its offsets, their [`Setup::Distances`], which
    /// become the result's offsets, and their [`Setup::Bounds`].
    Widen { signed: bool },
}

/// What is worked out from the offsets of all of a warp's lanes.
#[derive(Clone, Copy, Debug)]
pub enum Setup {
    /// How far each is from that of lane 0, in 64 bits.
    Distances,
    /// The scalars for which no lane wraps around.
    Bounds { signed: bool },
    /// How the lanes lie.
    Summary { wide: bool },
}

#[derive(Clone, Copy, Debug)]
pub enum Transfer {
    Load,
    Store,
    Atomic(Atomic),
}

#[derive(Clone, Copy, Debug)]
pub struct Atomic {
    pub operation: Modifier,
    pub ty: Type,
    /// Whether the host's threads may be updating the same word: the scope `.sys`.
    pub with_host: bool,
}

impl Atomic {
    /// Whether there is a reduction that does the same.
    pub fn reduces(self) -> bool {
        !matches!(self.operation, Modifier::Exch | Modifier::Cas)
    }
}

/// A value that is known before a warp starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    Literal(u64),
    Argument {
        offset: u32,
        bytes: u32,
    },
    BlockSize(usize),
    GridSize(usize),
    ClusterSize(usize),
    /// A predicate.
    HasClusters,
    SmCount,
    WarpsPerSm,
    DynamicSharedBytes,
    TotalSharedBytes,
    /// What the kernel asked for, without rounding, and what the system reserves.
    AggregateSharedBytes,
    /// The low or high word of the address of a cooperative launch's barrier.
    WorkspaceWord(u32),
    ThreadIndex(usize),
    Lane,
    WarpInBlock,
    /// The lanes below, at and above each lane's own, as chosen.
    LaneMask([bool; 3]),
}

impl Input {
    pub fn differs_by_thread(self) -> bool {
        matches!(self, Self::ThreadIndex(_) | Self::Lane | Self::WarpInBlock | Self::LaneMask(_))
    }
}

/// A value that is the same in all lanes, but not in all warps or at all times.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Varying {
    BlockIndex(usize),
    Sm,
    Cycles,
    Nanoseconds,
    ActiveLanes,
    /// Where the running function's local memory begins.
    LocalBase,
    /// How many calls have not returned.
    CallDepth,
}

/// Sources: the members, the value (low and high word), then a shuffle's lane and clamp.
/// Results: the value, then a predicate.
#[derive(Clone, Copy, Debug)]
pub enum Collective {
    Sync,
    Shuffle(Shuffle),
    Ballot,
    All,
    Any,
    Uniform,
    MatchAny,
    MatchAll,
    Reduce(Reduction),
    Elect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

#[derive(Clone, Copy, Debug)]
pub enum Reduction {
    Add,
    Min {
        signed: bool,
    },
    Max {
        signed: bool,
    },
    /// Of floats.
    Extreme {
        is_max: bool,
        absolute: bool,
        keeps_nan: bool,
    },
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BarrierKind {
    Sync,
    /// Counts the warp in, and does not wait.
    Arrive,
    Count,
    All,
    Any,
}

/// Either end of some accesses that a sample counts, and may pass over.
#[derive(Clone, Copy, Debug)]
pub enum Gate {
    Enter(GateKind),
    Leave,
    /// Leaves a block for a round of a loop, which is its first successor, or for the round's twin.
    Round,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GateKind {
    /// What accesses to shared memory count does not depend on any other access.
    Shared,
    Cached,
    /// The kernel's course depends on them, so they always run.
    Needed,
}

/// What needs the whole warp, and not only the lanes that are running.
#[derive(Clone, Debug)]
pub enum Rare {
    /// Goes to the successor that the source picks.
    Table,
    /// The sources and results are words. Without a function, the last source is its address.
    Call(Option<FunctionId>),
    Return,
    Printf,
    AssertFail,
    Sleep,
    Unit(Unit),
    Trap,
    /// What cannot be run, as a phrase such as "the instruction `tex.1d`".
    Unsupported(String),
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub id: UnitId,
    pub accesses: Vec<Access>,
    /// Whether its lanes may wait there while others of their warp go on.
    pub may_yield: bool,
}
