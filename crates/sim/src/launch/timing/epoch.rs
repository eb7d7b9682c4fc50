//! How long an epoch is, and what the SMs learn from the last.

use warpgrind_chip::{Chip, LINE_BYTES};

/// An epoch can grow to this many times its shortest.
const LONGEST_EPOCH: u64 = 8;
/// Latencies are learnt two epochs late, so until a launch is steady an epoch is a small part of the time so far.
const EPOCHS_SO_FAR: u64 = 8;

#[derive(Clone, Copy)]
pub enum Phase {
    /// Warps wait for what only the epoch's end brings, and lose the rest of it.
    Waiting,
    Settling {
        elapsed: u64,
    },
    /// Blocks that are like earlier ones come and go.
    Steady,
}

/// SMs run at least this long between the points where L2 takes their requests.
pub fn shortest_epoch(chip: &Chip) -> u64 {
    2 * u64::from(chip.latency.dram).max(64)
}

/// Long epochs keep an SM's state in the host's cache. But L2 takes an epoch's requests SM by SM, so
/// they must be few beside its size.
pub fn next_epoch(chip: &Chip, cycles: u64, requests: u64, phase: Phase) -> u64 {
    let (shortest, most_requests) = (shortest_epoch(chip), u64::from(chip.l2.size_kib) * 1024 / LINE_BYTES / 4);
    let longest = match phase {
        Phase::Waiting => shortest,
        Phase::Settling { elapsed } => elapsed / EPOCHS_SO_FAR,
        Phase::Steady => u64::MAX,
    };
    let fitting = cycles * most_requests / requests.max(1);
    fitting.min(2 * cycles).min(longest).clamp(shortest, LONGEST_EPOCH * shortest)
}

/// What a miss in L1 is expected to take, when `slow` of the last `reads` waited for DRAM.
pub fn miss_latency(chip: &Chip, reads: u32, slow: u32) -> u32 {
    chip.latency.l2
        + (u64::from(chip.latency.dram.saturating_sub(chip.latency.l2)) * u64::from(slow) / u64::from(reads)) as u32
}
