//! A skeleton's loops, as warps meet them. Rounds that are leapt over count nothing and take no time.
//!
//! All warps of a block leap over equally many. So they meet at the same barriers, and stay as close together as they were.

use warpgrind_lanes::scattered;

use super::port::Port;

/// The rounds that warps have begun since the launch did.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rounds {
    pub run: u64,
    pub leapt: u64,
}

/// A loop, in one group of SMs.
#[derive(Clone, Copy, Debug, Default)]
pub struct LoopState {
    pub rounds: Rounds,
    /// The mean rounds to leap over for each that runs. None if it never will.
    pub leap: Option<u32>,
}

/// How far a warp has come in a loop, or the foremost warp of a block.
#[derive(Clone, Copy, Debug, Default)]
struct Place {
    block: u64,
    run: u32,
    leapt: u32,
}

/// For each loop, the places of an SM's warps, and of its blocks by their first warps.
#[derive(Debug, Default)]
pub struct Places(Vec<[[Place; 64]; 2]>);

impl<const MODELLED: bool> Port<'_, MODELLED> {
    #[inline(always)]
    pub(super) fn begin_round(&mut self, number: u32) -> bool {
        let state = &mut self.group.loops[number as usize];
        let leaps = state.leap.is_some_and(|leap| {
            self.pending.places.step(number as usize, self.block, (self.warp_slot as usize, self.warp_in_block), leap)
        });
        *if leaps { &mut state.rounds.leapt } else { &mut state.rounds.run } += 1;
        leaps
    }
}

impl Places {
    /// Returns whether the warp has to leap, to catch up with its block.
    #[inline(always)]
    fn step(&mut self, number: usize, block: u64, (slot, in_block): (usize, u32), leap: u32) -> bool {
        if self.0.len() <= number {
            self.reach(number);
        }
        let [warps, blocks] = &mut self.0[number];
        let (own, foremost) = (&mut warps[slot % 64], &mut blocks[(slot - in_block as usize) % 64]);
        if own.block != block {
            *own = Place { block, ..Place::default() };
            *foremost = if foremost.block == block { *foremost } else { *own };
        }
        if own.leapt != foremost.leapt {
            own.leapt += 1;
            return true;
        }
        own.run += 1;
        if own.run > foremost.run {
            // Leaps vary, so that they keep in step with no period of the kernel. Blocks that are in step stay so.
            let chance = scattered(own.run) >> 16;
            (foremost.run, foremost.leapt) =
                (own.run, foremost.leapt + leap / 2 + ((chance * (leap.div_ceil(2) * 2 + 1)) >> 16));
        }
        false
    }

    #[cold]
    fn reach(&mut self, number: usize) {
        self.0.resize(number + 1, [[Place::default(); 64]; 2]);
    }
}
