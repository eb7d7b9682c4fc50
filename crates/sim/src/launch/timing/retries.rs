//! Atomics on floats in shared memory are loops around a compare-and-swap. All warps' loops on one word go round together, and
//! one of them succeeds in each round. So a word is a queue.

use warpgrind_chip::Chip;
use warpgrind_lanes::{Addresses, lanes_of, scattered};

use super::WarpClock;

const ENTRIES: usize = 1024;

/// The words that such loops have lately updated, by a hash of their block and address, and when each will be free.
#[derive(Debug, Default)]
pub struct Retries(Vec<(u32, u64)>);

impl Retries {
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Holds a warp, which is `cycles` into its turn, until the last of its lanes has succeeded.
    #[inline(never)]
    pub fn wait(&mut self, chip: &Chip, (warp, cycles): (&mut WarpClock, u32), block: u64, addresses: &Addresses) {
        self.0.resize(ENTRIES, (0, 0));
        let mut last = 0;
        for lane in lanes_of(addresses.mask()) {
            let word = scattered(block as u32).wrapping_add(addresses.of(lane) as u32 / 4);
            let entry = &mut self.0[word as usize % ENTRIES];
            let start = if entry.0 == word { entry.1.max(warp.turn_start) } else { warp.turn_start };
            (*entry, last) = ((word, start + u64::from(chip.latency.l1)), start.max(last));
        }
        warp.replays += last.saturating_sub(warp.after(cycles + warp.replays)) as u32;
    }
}
