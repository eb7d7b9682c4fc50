//! Requests that have not left the SM yet, and that others to the same line can join.
//!
//! On the hardware, other warps' instructions come between a warp's own, and sometimes push a request
//! out first. Here a warp's turn is not interrupted, so a share of the chances to join is refused.

use warpgrind_lanes::{first_lane, which_of_16};

use crate::sectors::Sectors;

/// The most that a chip can have.
const ENTRIES: usize = 16;

#[derive(Clone, Debug)]
pub struct MergeBuffer {
    lines: [u32; ENTRIES],
    sectors: [u8; ENTRIES],
    warps: [u8; ENTRIES],
    oldest: u8,
    entries: u8,
    /// A chance is refused each time that this passes [`MergeBuffer::CHANCES`].
    refusals: u32,
    leaves: [u64; ENTRIES],
    /// In the outbox.
    places: [u32; ENTRIES],
}

impl MergeBuffer {
    pub const CHANCES: u32 = 400;

    pub fn new(entries: u32) -> Self {
        Self {
            lines: [u32::MAX; ENTRIES],
            sectors: [0; ENTRIES],
            warps: [0; ENTRIES],
            oldest: 0,
            entries: entries as u8,
            refusals: 0,
            leaves: [0; ENTRIES],
            places: [0; ENTRIES],
        }
    }

    /// Adds a request that would have a place in the outbox, and wait for `wait` cycles. If it joins an earlier one,
    /// returns that one's place and the sectors which it already had. So many [`Self::CHANCES`] are `refused`: to join
    /// another warp's request, and one of the same `warp`.
    #[inline(always)]
    pub fn join(
        &mut self,
        line: u32,
        sectors: Sectors,
        place: usize,
        (now, wait): (u64, u32),
        warp: u8,
        refused: [u32; 2],
    ) -> Option<(usize, Sectors)> {
        let found = which_of_16(|entry| self.lines[entry] == line);
        let mut entry = first_lane(found) % ENTRIES;
        if found == 0 {
            entry = usize::from(self.oldest) % ENTRIES;
            self.oldest = if self.oldest + 1 == self.entries { 0 } else { self.oldest + 1 };
        } else if now < self.leaves[entry] {
            self.refusals = self.refusals % Self::CHANCES + refused[usize::from(self.warps[entry] == warp)];
            if self.refusals < Self::CHANCES {
                let before = self.sectors[entry];
                (self.sectors[entry], self.warps[entry]) = (before | sectors as u8, warp);
                return Some((self.places[entry] as usize, before.into()));
            }
        }
        (self.lines[entry], self.leaves[entry], self.sectors[entry]) = (line, now + u64::from(wait), sectors as u8);
        (self.places[entry], self.warps[entry]) = (place as u32, warp);
        None
    }
}
