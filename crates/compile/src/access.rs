//! Memory instructions, as the memory model and the reports know them.

use warpgrind_ptx::{FunctionId, Instruction, Modifier, Space};

/// A PTX instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub function: FunctionId,
    pub instruction: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    Load,
    Store,
    Atomic,
    /// An atomic whose result is not used.
    Reduction,
}

/// What an instruction's cache operator and memory order ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Caching {
    Default,
    AllLevels,
    L2Only,
    ReadOnly,
    Texture,
    Surface,
    /// The copy engine's, which passes L1 by.
    Bulk,
    /// Into L2, and no further.
    Prefetch,
    /// These two move no data: they set the priority of lines in L2, or drop them.
    Rank,
    Discard,
    /// The copy engine's, to several blocks at once.
    Multicast,
    /// `cp.async.cg`, which goes from L2 straight to shared memory.
    Staged,
    /// Rows of matrix tiles in shared memory, which lanes never share.
    Matrix,
}

/// An instruction's hint of how long a cache should keep its lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Eviction {
    Normal,
    First,
    Last,
}

/// What an instruction's modifiers ask of L2.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct L2Hints {
    pub eviction: Option<Eviction>,
    /// What a miss should fetch, or 0.
    pub fetch_bytes: u32,
    /// Whether its last operand is a cache policy.
    pub has_policy: bool,
}

impl L2Hints {
    /// On an H100, what goes first from L1 or stays out of it goes first from L2 too.
    pub fn of(instruction: &Instruction) -> Self {
        use Modifier::*;
        let eviction = [
            (&[L2EvictLast][..], Eviction::Last),
            (&[L2EvictNormal], Eviction::Normal),
            (&[L2EvictFirst, L1EvictFirst, L1NoAllocate, Cs, Lu], Eviction::First),
        ];
        let sizes = [(L2Fetch64, 64), (L2Fetch128, 128), (L2Fetch256, 256)];
        Self {
            eviction: eviction.into_iter().find(|(words, _)| instruction.has_any(words)).map(|named| named.1),
            fetch_bytes: sizes.into_iter().find(|&(word, _)| instruction.has(word)).map_or(0, |named| named.1),
            has_policy: instruction.has(L2CacheHint),
        }
    }
}

/// A memory instruction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    pub origin: Origin,
    pub operation: Operation,
    /// None for a generic address.
    pub space: Option<Space>,
    /// Whether it may go to another block's shared memory.
    pub is_remote: bool,
    /// Bytes for each lane.
    pub width: u32,
    pub caching: Caching,
    /// In L1.
    pub eviction: Eviction,
    pub l2: L2Hints,
    /// Whether other SMs may be watching: an atomic, or a volatile, relaxed, acquire or release access.
    pub ordered: bool,
    /// What the assembler made of it.
    pub change: Change,
    /// The offsets of the 64-bit arguments that its address is a sum of, if it comes from nothing else
    /// that could be a pointer.
    pub based_on: Vec<u32>,
}

/// A kind of load or store in global memory that is not [`Access::ordered`].
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PlainAccess {
    /// As [`Access::based_on`].
    pub based_on: Vec<u32>,
    pub is_store: bool,
    /// Whether its index was loaded from global memory, or it is a store to the same place in every block.
    pub may_collide: bool,
}

/// What became of a memory instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Change {
    #[default]
    None,
    /// `padded` if it may read bytes that the PTX would not have.
    Merged {
        padded: bool,
    },
    Narrowed,
    /// An atomic that one lane does for all on its address.
    Combined,
    /// The same, but only while all 32 lanes are active.
    CombinedInFullWarps,
    /// A shared atomic that is a loop of a load and a compare-and-swap.
    Retried,
    /// A compare-and-swap in shared memory.
    Swap,
    /// An access to a local array that is kept in registers.
    InRegisters,
    Spill,
    CallFrame,
}
