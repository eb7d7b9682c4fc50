//! What warps tell whoever watches them. Instructions mean the same whatever it does with that.

use std::ops::Range;

use warpgrind_compile::Work;
use warpgrind_lanes::{Addresses, LANES, Mask};

use crate::machine::Target;
use crate::watch::Watcher;

/// A whole warp's load or store, to one place or to neighbouring ones.
#[derive(Clone, Copy, Debug)]
pub struct Contiguous {
    pub is_load: bool,
    pub low: u64,
    /// 0, or the width.
    pub stride: u32,
    pub width: u32,
    /// Whether it is a load that is known to touch one line of 128 bytes.
    pub reads_one_line: bool,
}

/// What one instruction counts for, when it has more addresses than lanes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Batch {
    pub threads: u32,
    /// 0 for the rest of an instruction that has been counted.
    pub requests: u32,
    /// Through shared memory, if more than the addresses there call for.
    pub passes: u32,
    /// The sectors that its requests look up, if some look up the same.
    pub lookups: u32,
    pub used_bytes: u32,
}

/// One execution of `cp.async`.
pub struct AsyncCopy {
    /// The numbers of its two accesses.
    pub read: u32,
    pub write: u32,
    pub from: [u64; LANES],
    /// Offsets in shared memory.
    pub to: [u64; LANES],
    pub width: u32,
    pub mask: Mask,
    /// The lanes that read anything.
    pub reading: Mask,
}

/// The part of tensor memory that one access reads or writes.
#[derive(Clone, Debug)]
pub struct TensorCells {
    /// One bit for each of its 128 lanes.
    pub lanes: u128,
    pub columns: Range<u32>,
    /// The second half of a split load or store.
    pub more_columns: Range<u32>,
    /// Whether it does the same in the other block of its pair.
    pub in_pair: bool,
}

impl TensorCells {
    pub(crate) fn new(lanes: u128, columns: &Range<usize>, in_pair: bool) -> Self {
        Self { lanes, columns: columns.start as u32..columns.end as u32, more_columns: 0..0, in_pair }
    }

    pub fn bytes(&self) -> u32 {
        (4 * self.lanes.count_ones() * (self.columns.len() + self.more_columns.len()) as u32) << u32::from(self.in_pair)
    }
}

/// What an instruction on tensor memory keeps busy.
#[derive(Clone, Copy, Debug)]
pub enum TensorWork {
    /// The SM's tensor core, for as long as so many multiply-adds of halves take, or passes through shared memory.
    /// In a pair, the other SM's is as busy.
    Core { multiply_adds: u32, passes: u32, in_pair: bool },
    /// The way between the warp's registers and its quarter of tensor memory.
    Transfer { bytes: u32 },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct TensorTimes {
    /// When the unit's queue has room for the work, so that the warp can go on.
    pub taken: u64,
    pub done: u64,
}

/// What one execution tells L2, beyond its instruction's modifiers.
#[derive(Clone, Copy, Debug, Default)]
pub struct CacheHint {
    /// As `createpolicy` makes it, or 0.
    pub policy: u64,
    /// What a tensor map says that a miss should fetch, or 0.
    pub fetch_bytes: u32,
    /// The blocks that a multicast goes to, beyond one.
    pub more_receivers: u32,
}

/// What goes to other blocks of a cluster.
#[derive(Clone, Copy)]
pub enum Crossing<'a> {
    /// A load, store or atomic, which is answered.
    Access(&'a Addresses),
    /// `st.async` or `red.async`.
    Message(&'a Addresses),
    /// The bytes of a bulk copy.
    Copy(u32),
}

/// Accesses are reported after the work that leads up to them. Time is the observer's own: warps only read it for the
/// program, and hand it from asynchronous work to the instructions that wait for that.
pub trait Observer {
    fn executed(&mut self, work: &Work);

    /// These lanes have come to the end of a [`warpgrind_compile::Segment`].
    #[inline(always)]
    fn ended(&mut self, _segment: u32, _lanes: Mask) {}

    /// How much more of [`Work::issue`] the warp may do before a loop has to give others their turn.
    fn slots_left(&self) -> u32;

    /// Whether a warp's turn ends where it needs the data of its loads.
    fn waits_for_loads(&self) -> bool;

    fn accessed(&mut self, access: u32, target: Target, addresses: &Addresses);

    /// The shortcut for a whole warp's access to its [`crate::Memory::open_span`].
    fn contiguous(&mut self, access: u32, shape: Contiguous);

    /// The shortcut for a whole instruction's access to shared memory.
    fn shared(&mut self, access: u32, addresses: &Addresses);

    /// As [`Observer::accessed`], for any number of addresses.
    fn accessed_together(&mut self, access: u32, target: Target, addresses: &[u64], batch: Batch);

    /// It holds for the accesses of the instruction that come next.
    #[inline(always)]
    fn hinted(&mut self, _hint: CacheHint) {}

    /// Each block's shared memory has addresses of its own.
    fn crossed(&mut self, _access: u32, _crossing: Crossing) {}

    /// When the warp's writes would be visible to its whole cluster.
    fn released(&self) -> u64 {
        0
    }

    /// Its reads come next.
    fn copying(&mut self, _copy: &AsyncCopy) {}

    /// Its reads have been reported already. `written` has the offsets that it wrote.
    fn copied(&mut self, copy: &AsyncCopy, written: &Addresses);

    /// Whether to leave out the accesses behind one of a skeleton's gates. The observer then has to add their `work`.
    fn passes_over(&mut self, _gate: u32, _work: &Work) -> bool {
        false
    }

    /// Whether to leap over the round of a skeleton's loop that the warp is about to begin.
    fn leaps(&mut self, _number: u32) -> bool {
        false
    }

    /// The warp has made the accesses behind a gate.
    fn passed_through(&mut self, _gate: u32) {}

    fn accessed_tensor_memory(&mut self, _access: u32, _cells: &TensorCells) {}

    fn queue_tensor_work(&mut self, _work: TensorWork) -> TensorTimes {
        TensorTimes::default()
    }

    /// The SM's clock.
    fn now(&self) -> u64;

    /// When an access to another block's shared memory would arrive.
    fn remote_arrival(&self) -> u64;

    /// When the data of the warp's loads will be there.
    fn data_ready(&mut self) -> &mut u64;

    /// Without one, all that would tell it is compiled away.
    #[inline(always)]
    fn watcher(&mut self) -> Option<&mut dyn Watcher> {
        None
    }
}
