//! What a checker is told, beyond what an [`crate::Observer`] is. Only a program from [`crate::build_watched`] tells it all.
//!
//! The watcher knows which memory is unset, and warps follow such values through their registers. Beside each they keep
//! the bits that would differ had the unset bytes held the opposite. An instruction runs on both versions, so whatever
//! it masks, shifts or selects away is gone exactly.

mod marks;
mod steps;
mod units;

use std::ops::Range;
use std::sync::Arc;

use warpgrind_compile::Origin;
use warpgrind_lanes::{Addresses, LANES, Mask};

pub(crate) use self::marks::Marks;
pub(crate) use self::steps::{Detail, Tracked, Tracker};
pub(crate) use self::units::{Role, UnitLog, is_marker, run_unit};
use crate::machine::Target;
use crate::observer::AsyncCopy;
use crate::program::MemoryStep;
use crate::registers::Registers;
use crate::span::Span;

/// The most bytes that a lane accesses at once.
pub const WIDEST: usize = 32;

/// Where a value that nothing defines came from.
#[derive(Debug)]
pub enum Source {
    /// The `lanes` read memory that had not been written.
    Read { access: u32, target: Target, warp: u32, lanes: Mask, addresses: Box<[u64; LANES]> },
    /// The `lanes` shuffled `from` lanes that took no part.
    AbsentLane { origin: Origin, lanes: Mask, from: [u8; LANES] },
}

/// The bits of each lane's bytes that depend on a [`Source`].
pub struct UnsetBytes {
    pub bits: [[u8; WIDEST]; LANES],
    pub source: Arc<Source>,
}

/// What a value that depends on a [`Source`] must not become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    Stored,
    Address,
    Branch,
}

/// An access that is about to happen, and will not fault. An address in another block's shared memory has its rank.
pub struct Touch<'a> {
    pub access: u32,
    pub target: Target,
    pub addresses: &'a Addresses,
    /// Only for a store or an atomic from registers.
    pub stored: Option<Stored<'a>>,
    /// Of what it writes.
    pub unset: Option<&'a UnsetBytes>,
    /// Where the running function's local memory begins.
    pub frame_start: u32,
}

pub struct Stored<'a> {
    /// What it goes to. Shared memory is addressed by offsets here.
    pub memory: &'a Span,
    /// Whether it will wait in the ordered queue.
    pub is_queued: bool,
    pub(crate) step: &'a MemoryStep,
    pub(crate) registers: &'a Registers<'a>,
}

impl Stored<'_> {
    /// Fills `bytes` with those of neighbouring lanes, from `lane` on.
    pub fn copy_lanes(&self, lane: usize, bytes: &mut [u8]) {
        let (step, element) = (self.step, self.step.element as usize);
        let row_of = |&slot| -> &[u8] {
            match element {
                8 => bytemuck::cast_slice(&self.registers.get::<u64>(slot)[lane..]),
                _ => bytemuck::cast_slice(&self.registers.get::<u32>(slot)[lane..]),
            }
        };
        if let ([slot], 4, Ok(word)) = (&step.values[..], element, <&mut [u8; 4]>::try_from(&mut *bytes)) {
            *word = self.registers.get::<u32>(*slot)[lane].to_le_bytes();
            return;
        }
        for (number, row) in step.values.iter().map(row_of).enumerate() {
            let places = bytes.chunks_exact_mut(step.width as usize).map(|of_lane| &mut of_lane[number * element..]);
            match element {
                4 | 8 if step.values.len() == 1 => bytes.copy_from_slice(&row[..bytes.len()]),
                4 => places.zip(row.as_chunks::<4>().0).for_each(|(to, from)| to[..4].copy_from_slice(from)),
                _ => places
                    .zip(row.chunks(element.max(4)))
                    .for_each(|(to, from)| to[..element].copy_from_slice(&from[..element])),
            }
        }
    }
}

/// One thread's copy between global and shared memory. Both sides are placed in its packed data.
pub struct BulkCopy<'a> {
    pub shared_access: u32,
    pub global_access: u32,
    pub lane: usize,
    /// Runs of global memory.
    pub stretches: &'a [(u64, Range<usize>)],
    /// Pieces of 16 bytes, with their addresses in shared memory.
    pub pieces: &'a [(usize, u64)],
    /// Only a load has one.
    pub barrier: Option<u64>,
}

/// A write to shared memory anywhere in the cluster, which reports to a barrier there.
pub struct Delivery {
    pub access: u32,
    pub lane: usize,
    /// In the block's own shared memory, unless the data is in registers.
    pub from: Option<u64>,
    pub to: u64,
    pub bytes: u64,
    pub barrier: u64,
}

/// It watches one warp's turn.
pub trait Watcher {
    /// Gives what is unset of the bytes that it reads.
    fn access(&mut self, touch: &Touch) -> Option<Box<UnsetBytes>>;

    /// Whether it wants to be told of choices, from this access to the next branch.
    fn asks_for_choices(&self, access: u32) -> bool;

    /// For each of the first two sources of a `selp`, an `and` or an `or`: the lanes in which it decides the result.
    fn chose(&mut self, origin: Origin, deciding: [Mask; 2]);

    /// Some of what a unit has just written to shared memory is unset.
    fn stored_unset(&mut self, access: u32, addresses: &Addresses, unset: &UnsetBytes);

    /// `sizes` has the bytes that each lane reads.
    fn copied(&mut self, copy: &AsyncCopy, sizes: &[u32; LANES]);

    fn bulk_copy(&mut self, copy: &BulkCopy);

    fn delivered(&mut self, delivery: &Delivery);

    /// One lane accesses any number of `addresses` in one block's shared memory.
    fn access_of_lane(&mut self, access: u32, lane: usize, addresses: &[u64]);

    /// Some lanes call a function, whose local memory lies from `stack_end` on.
    fn calls(&mut self, mask: Mask, stack_end: u32);

    fn used_unset(&mut self, origin: Origin, lanes: Mask, how: Use, source: &Source);

    /// Some lanes read the result of a `product` that may not have finished.
    fn used_early(&mut self, origin: Origin, lanes: Mask, product: Origin);

    /// The lanes of `mask` go on from a collective, at which those that are `present` have met.
    fn collective(&mut self, origin: Origin, members: &[Mask; LANES], mask: Mask, present: Mask);

    /// Some lanes reach one of the block's barriers. The turn's end says when the warp has.
    fn barrier(&mut self, origin: Origin, mask: Mask);

    /// What the watcher is told until [`Watcher::end_unit`] is a unit's doing. Fences count as units.
    fn begin_unit(&mut self, origin: Origin, mask: Mask);

    /// If it is not `done`, it will run again.
    fn end_unit(&mut self, done: bool);

    fn barrier_initialised(&mut self, access: u32, lane: usize, address: u64);

    /// Something arrived at a barrier in memory, which may have ended its phase.
    fn barrier_signalled(&mut self, lane: usize, address: u64, ends_phase: bool);

    /// A lane found that the phase that it waited for has ended.
    fn barrier_passed(&mut self, lane: usize, address: u64);
}
