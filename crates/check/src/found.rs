//! Mistakes as they are found, before anything has a name.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use warpgrind_compile::Origin;
use warpgrind_compile::arrays::Array;
use warpgrind_exec::Target;
use warpgrind_profile::{Cause, Deed, Party};

/// Of one host thread in one launch. A kernel with more has been told enough.
const MOST_FOUND: usize = 1000;

/// A thread at an instruction.
#[derive(Clone, Copy, Debug)]
pub struct Witness {
    pub origin: Origin,
    pub deed: Deed,
    pub block: u64,
    pub warp: u32,
    pub lane: usize,
}

#[derive(Clone, Debug)]
pub enum Side {
    Thread(Witness),
    /// A launch, copy or memset in another stream.
    Earlier(Arc<Party>),
}

#[derive(Clone, Debug)]
pub struct Location {
    /// The access that it is named for.
    pub access: Option<u32>,
    pub target: Target,
    /// Measured as its array's bytes are.
    pub address: u64,
    pub array: Option<Array>,
    /// Whether the address is a column of tensor memory.
    pub is_column: bool,
}

#[derive(Clone, Debug)]
pub struct Found {
    pub cause: Cause,
    pub first: Side,
    pub second: Option<Witness>,
    pub location: Option<Location>,
}

/// A cause, and a pair of instructions.
pub(crate) type Case = (Cause, Result<Origin, usize>, Option<Origin>);

/// The first of each case.
#[derive(Default)]
pub(crate) struct Cases {
    seen: FxHashSet<Case>,
    pub all: Vec<Found>,
}

impl Cases {
    #[cold]
    pub fn add(&mut self, found: Found) {
        if self.all.len() < MOST_FOUND && self.seen.insert(found.case()) {
            self.all.push(found);
        }
    }

    pub fn has(&self, case: &Case) -> bool {
        self.seen.contains(case)
    }
}

impl Found {
    pub(crate) fn case(&self) -> Case {
        let first = match &self.first {
            Side::Thread(witness) => Ok(witness.origin),
            Side::Earlier(party) => Err(Arc::as_ptr(party).addr()),
        };
        (self.cause, first, self.second.map(|it| it.origin))
    }

    /// That in which it came to light.
    pub(crate) fn block(&self) -> u64 {
        let first = if let Side::Thread(witness) = self.first { Some(witness) } else { None };
        self.second.or(first).map_or(0, |witness| witness.block)
    }
}
