//! Copies of 16 bytes a lane that go from L2 straight to shared memory: `cp.async.cg`.
//!
//! Nothing holds the data on its way, so each answer from L2 must fit one pass through the banks. A sector whose halves go
//! to different sectors of shared memory is fetched once for each, as where rows are padded by 16 bytes.

use warpgrind_lanes::{
    Addresses, LANES, Mask, first_lane, first_of_each, has_lane, lanes_of, lanes_where, per_lane, vectorised,
};
use warpgrind_profile::Event;

use super::load::Load;
use super::{Execution, Served, SmMemory, SmWorkspace, count_instruction};
use crate::coalesce::Touch;
use crate::sectors::words_of;

/// Each lane's two places, in pieces of 16 bytes. A sector has two, and a line or a row of banks eight.
struct Pieces {
    from: [u64; LANES],
    to: [u64; LANES],
}

impl Pieces {
    /// No place in shared memory has more bits.
    const TO_BITS: u32 = 24;

    /// A lane for each sector that is fetched, and those of them that share theirs with another lane.
    #[inline(always)]
    fn fetches(&self, mask: Mask) -> (Mask, Mask) {
        let both = per_lane(|lane| self.from[lane] << Self::TO_BITS | self.to[lane]);
        let (mut left, mut fetching, mut whole) = (mask, 0, 0);
        while left != 0 {
            let lane = first_lane(left);
            let other_half = both[lane] ^ (1 << Self::TO_BITS | 1);
            let others = if both[lane ^ 1] == other_half {
                1 << (lane ^ 1)
            } else {
                lanes_where(|other| both[other] == other_half)
            };
            let other = others & left & (others & left).wrapping_neg();
            fetching |= 1 << lane;
            whole |= u32::from(other != 0) << lane;
            left &= !(1 << lane | other);
        }
        (fetching, whole)
    }

    /// Each request takes like parts of one line's sectors to one row, all rotated or all flipped alike.
    #[inline(always)]
    fn requests(&self, (mut left, whole): (Mask, Mask), requests: &mut [Touch; LANES]) -> usize {
        let ways = |turn: fn(u64, u64) -> u64| {
            per_lane(|lane| {
                // A whole sector is known by its first half.
                let (is_whole, second) = (has_lane(whole, lane), self.from[lane] & 1);
                let (part, flip) = if is_whole { (2, second) } else { (second, 0) };
                let (from, to) = (self.from[lane] ^ flip, self.to[lane] ^ flip);
                ((from / 8) << Self::TO_BITS | (to / 8)) << 5 | part << 3 | (turn(to, from) % 8)
            })
        };
        let (rotations, flips, mut count) = (ways(u64::wrapping_sub), ways(|to, from| to ^ from), 0);
        while left != 0 {
            let lane = first_lane(left);
            let [rotated, flipped] =
                [&rotations, &flips].map(|ways| lanes_where(|other| ways[other] == ways[lane]) & left);
            let together = if flipped.count_ones() > rotated.count_ones() { flipped } else { rotated };
            let sectors = lanes_of(together).fold(0, |sectors, lane| sectors | 1 << (self.from[lane] / 2 % 4));
            requests[count % LANES] = Touch { line: (self.from[lane] / 8) as u32, words: words_of(sectors) };
            (left, count) = (left & !together, count + 1);
        }
        count
    }
}

impl SmMemory {
    /// The global side of a copy to the offsets `to`. Also returns the passes that it takes through shared memory.
    #[inline(always)]
    pub fn staged(
        &mut self,
        workspace: &mut SmWorkspace,
        execution: &Execution,
        (from, shift): (&Addresses, u64),
        to: &[u64; LANES],
    ) -> (Served, u32) {
        vectorised!(self.rules.vectors, self, workspace, move |this, SmWorkspace { outbox, fills, coalescer, .. }| {
            let (mask, all) = (from.mask(), from.all());
            let pieces = Pieces {
                from: per_lane(|lane| all[lane].wrapping_add(shift) / 16),
                to: per_lane(|lane| to[lane] / 16 % (1 << Pieces::TO_BITS)),
            };
            let (fetches, mut requests) = (pieces.fetches(mask), [Touch::default(); LANES]);
            let count = pieces.requests(fetches, &mut requests);
            // L1 counts the sectors of shared memory that each line goes to.
            let looked_up = match fetches {
                (fetching, whole) if fetching == whole => fetching,
                (fetching, _) => first_of_each(
                    &per_lane(|lane| (pieces.from[lane] / 8) << Pieces::TO_BITS | (pieces.to[lane] / 2)),
                    fetching,
                ),
            };
            coalescer.gather(this.rules.vectors, from, mask, shift, 16);
            let (lines, used_bytes) = (coalescer.lines().len() as u32, coalescer.used_bytes());
            let (row, mut served) = (this.tally.row(execution.site), Served::default());
            let mut load =
                Load::new(row, (outbox, fills), &mut this.waiting_reads, execution, count as u32, &this.rules).staged();
            requests[..count].iter().for_each(|&request| load.uncached(request));
            load.finish(&mut served);
            let again = served.cost.saturating_sub(looked_up.count_ones());
            row[Event::L1MissPolicy] -= u64::from(again);
            row[Event::FetchedAgain] += u64::from(again);
            row[Event::Requests] += u64::from(!execution.continues);
            row[Event::Lines] += u64::from(lines);
            row[Event::Wavefronts] += this.rules.wavefronts(lines);
            served.passes = lines.div_ceil(this.rules.lsu.lines_per_cycle);
            count_instruction(row, execution, mask, used_bytes, used_bytes.div_ceil(32), &mut served);
            (served, count as u32)
        })
    }

    /// The shared side of such a copy. Its passes follow L2's answers, so none of them is a conflict.
    pub fn staged_passes(&mut self, execution: &Execution, mask: Mask, passes: u32) -> Served {
        let used_bytes = 16 * mask.count_ones();
        self.count_shared(execution, mask, crate::banks::Passes { taken: passes, ideal: passes, used_bytes })
    }
}
