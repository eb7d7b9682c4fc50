//! Which way an instruction's accesses go on a chip. This is settled once for each launch.

use warpgrind_chip::{GlobalLoads, GlobalStores, L1, LocalPolicy, ReadOnlyPath};
use warpgrind_lanes::{ALL_LANES, Mask};
use warpgrind_profile::{LoadCaching, Operation};

use crate::hints::Hints;

/// What an instruction asks of the caches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CacheOperator {
    #[default]
    Default,
    /// Keep it in L1, even where that is not the default.
    AllLevels,
    /// Do not keep it in L1.
    L2Only,
    /// The data does not change while the kernel runs.
    ReadOnly,
}

/// An instruction's hint of how long L1 should keep its lines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    Normal,
    EvictFirst,
    EvictLast,
}

/// How the machine code of an access differs from one operation for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reshaping {
    None,
    /// One lane does an atomic for all on its address.
    Combined,
    CombinedInFullWarps,
    /// The load or the swap of a loop that stands for a shared atomic.
    Retried,
    /// A compare-and-swap in shared memory.
    Swap,
    /// There is no access, since the local array is in registers.
    InRegisters,
    /// A copy of 16 bytes a lane that goes from L2 straight to shared memory.
    Staged,
}

/// What L1 does with an access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handling {
    Cached,
    /// Cached in the separate read-only cache.
    ReadOnly,
    Uncached,
    /// A store that removes the line.
    Evicting,
    WriteBack,
}

#[derive(Clone, Copy, Debug)]
pub struct Route {
    pub(crate) operation: Operation,
    pub(crate) width: u32,
    pub(crate) global: Handling,
    pub(crate) local: Handling,
    pub(crate) threads_per_request: u32,
    pub(crate) reshaping: Reshaping,
    pub(crate) retention: Retention,
    pub hints: Hints,
    /// Whether each execution may say more to L2: a cache policy, or what a tensor map holds.
    pub has_policy: bool,
    /// Whether it has either.
    pub is_hinted: bool,
    /// Whether it is a load or store of whole words, in one request, that L1 keeps if it is global.
    pub(crate) is_plain: bool,
    /// An atomic on floats takes L2 longer.
    pub has_floats: bool,
}

impl Route {
    pub fn new(
        l1: &L1,
        operation: Operation,
        width: u32,
        operator: CacheOperator,
        default: Option<LoadCaching>,
    ) -> Self {
        let global = match (operation, l1.global_stores) {
            (Operation::Load, _) => global_load(l1, operator, default),
            (Operation::Store, GlobalStores::Allocate) if operator != CacheOperator::L2Only => Handling::Cached,
            _ => Handling::Evicting,
        };
        let local = match l1.local {
            LocalPolicy::Uncached => Handling::Uncached,
            LocalPolicy::WriteBack if operation != Operation::Load => Handling::WriteBack,
            _ => Handling::Cached,
        };
        let threads_per_request = l1.threads_per_request[(width.clamp(4, 16).ilog2() - 2) as usize];
        let is_plain = global == Handling::Cached && width >= 4 && threads_per_request == 32;
        let (reshaping, retention) = (Reshaping::None, Retention::Normal);
        let (hints, has_policy, is_hinted) = Default::default();
        Self {
            has_floats: false,
            operation,
            width,
            global,
            local,
            threads_per_request,
            reshaping,
            retention,
            hints,
            has_policy,
            is_hinted,
            is_plain,
        }
    }

    pub fn hinted(self, hints: Hints, has_policy: bool) -> Self {
        Self { hints, has_policy, is_hinted: has_policy || hints != Hints::default(), ..self }
    }

    /// Whether it is the compare-and-swap of a loop that stands for an atomic.
    #[inline(always)]
    pub fn is_retried(&self) -> bool {
        self.reshaping == Reshaping::Retried && self.operation != Operation::Load
    }

    #[inline(always)]
    pub fn is_staged(&self) -> bool {
        self.reshaping == Reshaping::Staged
    }

    pub fn retained(self, retention: Retention) -> Self {
        Self { retention, is_plain: self.is_plain && retention == Retention::Normal, ..self }
    }

    pub fn reshaped(self, reshaping: Reshaping) -> Self {
        Self { reshaping, ..self }
    }

    /// Whether these lanes of an atomic become one for each address before it is issued.
    #[inline(always)]
    pub(crate) fn combines(&self, lanes: Mask) -> bool {
        self.reshaping == Reshaping::Combined
            || (self.reshaping == Reshaping::CombinedInFullWarps && lanes == ALL_LANES)
    }

    /// Whether [`crate::SmMemory::contiguous`] is all that it needs, when it is global.
    pub fn is_plain(&self) -> bool {
        self.is_plain && !self.is_hinted
    }

    /// Whether its global loads go through a read-only cache that is separate from L1.
    pub fn is_read_only_path(&self) -> bool {
        self.global == Handling::ReadOnly
    }
}

fn global_load(l1: &L1, operator: CacheOperator, default: Option<LoadCaching>) -> Handling {
    let wanted = match (operator, l1.read_only) {
        (CacheOperator::ReadOnly, ReadOnlyPath::Separate) => return Handling::ReadOnly,
        (CacheOperator::ReadOnly, ReadOnlyPath::L1) => return Handling::Cached,
        (CacheOperator::AllLevels, _) => Some(LoadCaching::Ca),
        (CacheOperator::L2Only, _) => Some(LoadCaching::Cg),
        _ => default,
    };
    match (l1.global_loads, wanted) {
        (GlobalLoads::Cached, None) | (GlobalLoads::Cached | GlobalLoads::OptIn, Some(LoadCaching::Ca)) => {
            Handling::Cached
        }
        _ => Handling::Uncached,
    }
}
