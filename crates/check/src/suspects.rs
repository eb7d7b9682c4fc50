//! Races of loads, which are mistakes only if the loading thread goes on to use the value.
//!
//! Triton has spare threads load a small tile again and store nothing, and nvcc loads whole vectors for some of their
//! elements. So such a race waits until its warp has ended, and counts if its lanes reached an [end](crate::uses) of the load.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use warpgrind_lanes::{Mask, first_lane};

use crate::code::Code;
use crate::found::{Case, Cases, Found, Side};
use crate::shadow::Piece;

/// Of one cause and pair of instructions.
const MOST_SUSPECTS: usize = 256;

/// A block's number, and the warp's in it.
pub(crate) type WarpName = (u32, u8);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Load {
    pub warp: WarpName,
    pub access: u32,
    /// The lanes that race, and one bit for each element of the vector that does.
    pub lanes: Mask,
    pub elements: u32,
}

pub(crate) struct Suspect {
    pub load: Load,
    pub found: Found,
    pub load_is_first: bool,
    pub read: Piece,
    pub written: Piece,
    /// The one of the line that `found` names.
    pub byte: u32,
}

impl Load {
    /// Those of its lanes that use the value, given the lanes that reached each end.
    pub fn users(&self, code: &Code, reached: impl Fn(u32) -> Mask) -> Mask {
        let uses = code.sites[self.access as usize].uses.get().into_iter().flatten();
        let racing = uses.enumerate().filter(|(element, _)| self.elements >> element & 1 != 0);
        racing.fold(0, |users, (_, uses)| users | uses.as_ref().map_or(!0, |uses| uses.lanes(&reached))) & self.lanes
    }
}

impl Suspect {
    /// Names one of the lanes that use the value.
    pub fn blame(self, users: Mask) -> Found {
        let Self { mut found, load_is_first, read, written, byte, .. } = self;
        let (Side::Thread(first), Some(second)) = (&mut found.first, &mut found.second) else { return found };
        let (reader, writer) = if load_is_first { (first, second) } else { (second, first) };
        if users >> reader.lane & 1 == 0 {
            reader.lane = first_lane(users);
            let own = (read.of_lane(reader.lane).bytes() & written.bytes()).trailing_zeros();
            if own != byte {
                writer.lane = first_lane(written.lanes_at(own));
            }
            found.location.iter_mut().for_each(|it| it.address = it.address - u64::from(byte) + u64::from(own));
        }
        found
    }
}

/// For each warp that has ended, the lanes that reached each end.
#[derive(Default)]
pub(crate) struct EndedWarps {
    numbers: FxHashMap<WarpName, u32>,
    /// Most warps do the same.
    ends: IndexSet<Box<[Mask]>, FxBuildHasher>,
}

impl EndedWarps {
    pub fn add(&mut self, warp: WarpName, ends: &[Mask]) {
        let number = self.ends.get_index_of(ends).unwrap_or_else(|| self.ends.insert_full(ends.into()).0);
        self.numbers.insert(warp, number as u32);
    }

    pub fn ends_of(&self, warp: WarpName) -> Option<&[Mask]> {
        Some(&self.ends[*self.numbers.get(&warp)? as usize])
    }
}

fn lanes_in(ends: &[Mask], end: u32) -> Mask {
    ends.get(end as usize).copied().unwrap_or(0)
}

#[derive(Default)]
pub(crate) struct Suspects(IndexMap<Case, Vec<Suspect>, FxBuildHasher>);

impl Suspects {
    pub fn add(&mut self, suspect: Suspect) {
        let alike = self.0.entry(suspect.found.case()).or_default();
        if alike.len() < MOST_SUSPECTS && alike.iter().rev().all(|other| other.load != suspect.load) {
            alike.push(suspect);
        }
    }

    /// Reports or drops those whose warp `ends_of` knows.
    pub fn settle<'a>(&mut self, code: &Code, cases: &mut Cases, ends_of: impl Fn(WarpName) -> Option<&'a [Mask]>) {
        self.0.retain(|case, alike| {
            let users = |it: &Suspect| ends_of(it.load.warp).map(|all| it.load.users(code, |at| lanes_in(all, at)));
            for suspect in alike.extract_if(.., |it| ends_of(it.load.warp).is_some()) {
                if let Some(users @ 1..) = users(&suspect) {
                    cases.add(suspect.blame(users));
                }
            }
            !alike.is_empty() && !cases.has(case)
        });
    }

    /// A warp that was stopped may yet have used its value.
    pub fn report_all(self, cases: &mut Cases) {
        self.0.into_values().flatten().for_each(|suspect| cases.add(suspect.found));
    }
}
