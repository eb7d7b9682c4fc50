//! A kernel as steps over registers, with the functions that it can call.

use std::ops::{Deref, Range, RangeInclusive};

use warpgrind_compile::{Access, BarrierKind, Collective, GateKind, Input, Origin, Summary, Varying, Work};
use warpgrind_ptx::{FunctionId, Space};

use crate::atomic::Update;
use crate::lanes::{Slots, Vectors, WarpFn};
use crate::machine::FaultKind;
use crate::native::{Code, Stretch};
use crate::registers::{Mask, Slot};
use crate::scalars::ScalarStep;
use crate::watch::Detail;

pub struct Program {
    pub accesses: Vec<Access>,
    /// Only a skeleton has any, and then every access is behind one.
    pub gates: Vec<Gate>,
    /// Those of a skeleton that can leap over rounds.
    pub loops: Vec<Loop>,
    pub(crate) summary: Summary,
    pub(crate) vectors: Vectors,
    pub(crate) steps: Vec<Step>,
    pub(crate) code: Code,
    pub(crate) origins: Vec<Origin>,
    /// One for each step, if it can be watched.
    pub(crate) details: Vec<Detail>,
    /// The kernel is first.
    pub(crate) routines: Vec<Routine>,
    /// What fills the launch bank, and then the thread bank.
    pub(crate) prologues: [Prologue; 2],
    pub(crate) scratch_rows: usize,
}

pub struct Gate {
    pub kind: GateKind,
    /// Their numbers, once for each copy.
    pub accesses: Vec<u32>,
    /// What passing over it leaves out.
    pub(crate) work: Work,
    pub(crate) steps: Range<u32>,
}

/// What lies in a loop's round.
#[derive(Default)]
pub struct Loop {
    pub gates: Vec<usize>,
    /// Each with its PTX instructions.
    pub segments: Vec<(usize, u32)>,
    /// They have the next numbers.
    pub inner_loops: usize,
}

impl Deref for Program {
    type Target = Summary;

    #[inline(always)]
    fn deref(&self) -> &Summary {
        &self.summary
    }
}

impl Program {
    /// What it has that cannot be run, as phrases such as "the instruction `multimem.st`".
    pub fn unsupported(&self) -> impl Iterator<Item = &str> {
        self.steps.iter().filter_map(|step| {
            let Step::Act(_, Action::Rare(rare, _)) = step else { return None };
            if let Rare::Fail(FaultKind::Unsupported(what)) = &**rare { Some(what.as_str()) } else { None }
        })
    }

    /// The kernel, and then those that it can call.
    pub fn functions(&self) -> Vec<FunctionId> {
        self.routines.iter().map(|routine| routine.function).collect()
    }
}

pub(crate) struct Routine {
    pub function: FunctionId,
    pub entry: u32,
    pub frame_rows: usize,
    pub local_bytes: u32,
    pub local_alignment: u32,
    /// Where the words of its arguments go.
    pub parameters: Box<[Slot]>,
    /// The values in its frame on which it depends whether its loops end, and what they do.
    pub steering: Box<[LiveValue]>,
}

pub(crate) struct LiveValue {
    pub slot: Slot,
    pub wide: bool,
    pub is_scalar: bool,
    pub steps: RangeInclusive<u32>,
}

#[derive(Default)]
pub(crate) struct Prologue {
    pub rows: usize,
    /// Each with whether it is 64-bit.
    pub inputs: Vec<(Slot, Input, bool)>,
    pub computations: Vec<(WarpFn, Slots)>,
}

/// These two have plain tags, which take fewer instructions to dispatch on than the compiler's own.
#[repr(u8)]
pub(crate) enum Step {
    /// `more_lanes` is all lanes where no other lanes' values can be in the result's register.
    Compute {
        function: WarpFn,
        slots: Slots,
        more_lanes: Mask,
    },
    Compiled(Stretch),
    /// With where their compiled code begins, if they have any.
    Scalars(Box<[ScalarStep]>, Option<u32>),
    /// With the work of the steps since the last one of these, and its own.
    Act(Work, Action),
}

#[repr(u8)]
pub(crate) enum Action {
    Memory(Box<MemoryStep>),
    /// The warp needs the data of its loads.
    Wait,
    Jump(u32),
    Branch {
        predicate: Slot,
        if_true: u32,
        if_false: u32,
        /// Whether the predicate is a scalar.
        is_uniform: bool,
    },
    Exit,
    Read {
        value: Varying,
        result: Slot,
        wide: bool,
        /// Whether it is a time on which a loop depends.
        is_timer: bool,
    },
    Collective(Collective, Box<Operands>),
    Barrier(BarrierKind, Box<Operands>),
    Rare(Box<Rare>, Box<Operands>),
    EnterGate(u32),
    LeaveGate(u32),
    /// The head of a loop that can leap over a round, by running its twin.
    Round {
        number: u32,
        twin: u32,
    },
}

pub(crate) struct Operands {
    pub results: Vec<Slot>,
    pub sources: Vec<Slot>,
}

#[derive(Clone, Debug)]
pub(crate) enum Rare {
    /// Goes to the target that the source picks.
    Table(Vec<u32>),
    /// The sources and results are words. Without a function, the last source is its address.
    Call(Option<FunctionId>),
    Return,
    Printf,
    AssertFail,
    Sleep,
    Unit(crate::unit::UnitStep),
    Fail(FaultKind),
}

pub(crate) struct MemoryStep {
    pub shortcut: Shortcut,
    pub access: u32,
    pub space: Option<Space>,
    pub transfer: Transfer,
    /// Bytes of one element, and of all.
    pub element: u32,
    pub width: u32,
    pub address: Slot,
    /// If the address is a scalar: what the lanes add to it, and the summary of that.
    pub pattern: Option<[Slot; 2]>,
    pub wide_address: bool,
    pub offset: u64,
    /// The predicate, and the lanes to invert in it.
    pub guard: Option<(Slot, Mask)>,
    /// A loop around it may be waiting for another thread.
    pub polls: bool,
    /// The row that holds its cache policy.
    pub policy: Option<Slot>,
    /// One for each element, or none.
    pub results: Vec<Slot>,
    /// One for each element, or two for a compare-and-swap.
    pub values: Vec<Slot>,
}

impl MemoryStep {
    /// Whether it is one of the assembler's accesses to the stack, which move no data and so cannot fault.
    #[inline(always)]
    pub fn is_only_counted(&self) -> bool {
        self.space == Some(Space::Local) && self.results.is_empty() && self.values.is_empty()
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Transfer {
    Load,
    Store,
    Atomic(Update),
}

/// How a load or store may go quickly. The last three are for a whole warp, and for one place or neighbouring
/// ones in global memory.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shortcut {
    None,
    Shared,
    LoadWord(Slot),
    StoreWord(Slot),
    Wider,
}

impl Shortcut {
    #[inline(always)]
    pub fn is_global(self) -> bool {
        !matches!(self, Self::None | Self::Shared)
    }
}
