//! How long a line takes to come from beyond L1.
//!
//! The delay beyond the least latency is exponential, and is drawn from the line's place in its buffer. So a warp waits for its
//! slowest line and a block for its slowest warp.

use warpgrind_chip::Chip;
use warpgrind_lanes::scattered;

use super::Execution;
use super::fills::Fills;
use crate::sectors::Sectors;

/// An exponential variable of mean 1, in 256ths: its mean in each of 32 equally likely ranges.
const DELAYS: [u16; 32] = [
    4, 12, 21, 30, 39, 48, 58, 68, 79, 90, 102, 114, 127, 140, 155, 170, 186, 203, 221, 241, 262, 285, 311, 340, 372,
    408, 451, 503, 567, 654, 788, 1143,
];

/// One of the delays that have a mean, by the highest bits of a hash.
#[inline(always)]
pub fn delay(mean: u32, luck: u32) -> u32 {
    mean.wrapping_mul(DELAYS[(luck >> (32 - DELAYS.len().ilog2())) as usize].into()) / 256
}

/// What a trip takes beyond its latency, while L2 and DRAM are as busy as they have lately been.
#[derive(Clone, Copy, Debug, Default)]
pub struct Congestion {
    pub l2: u32,
    pub dram: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Trips {
    /// Each is for L2 and for DRAM.
    latencies: [u32; 2],
    least: [u32; 2],
    mean_delays: [u32; 2],
}

impl Trips {
    pub fn new(chip: &Chip, congestion: Congestion) -> Self {
        let (latency, queueing) = (&chip.latency, &chip.queueing);
        let deviations = [queueing.l2_deviation.min(latency.l2), queueing.dram_deviation.min(latency.dram)];
        Self {
            latencies: [latency.l2, latency.dram.max(latency.l2 + 1)],
            least: [latency.l2 - deviations[0], latency.dram - deviations[1]],
            mean_delays: [deviations[0] + congestion.l2, deviations[1] + congestion.dram],
        }
    }

    #[inline(always)]
    pub fn latency(&self, line: u32, sectors: Sectors, execution: &Execution, fills: &mut Fills) -> u32 {
        // Two neighbouring lines are in one row of DRAM, and share their luck.
        let hash = scattered(line.wrapping_sub(execution.first_line) / 2 + (u32::from(execution.site.buffer()) << 24));
        let (hash, [l2, dram]) = ((hash ^ hash >> 15).wrapping_mul(0x85eb_ca6b), self.latencies);
        let is_slow = match execution.l2 {
            Some(tags) => !tags.holds(line, sectors),
            None => l2 + (((hash & 0xffff) * (dram - l2)) >> 16) < execution.miss_latency,
        };
        // The way to a slice differs from SM to SM.
        let luck = if is_slow { hash } else { hash.wrapping_add(scattered(execution.chance)) };
        let level = usize::from(is_slow);
        let latency = self.least[level] + delay(self.mean_delays[level], luck);
        if execution.host {
            return execution.miss_latency;
        }
        let now = execution.now as u32;
        let earlier = if is_slow { fills.join(line, sectors, now.wrapping_add(latency)) } else { None };
        // SMs run one after another, so the other's read may have been made much later.
        let left = earlier.map(|arrival| arrival.wrapping_sub(now).cast_signed().max(l2.cast_signed()).cast_unsigned());
        left.filter(|&left| left <= latency + dram - l2).unwrap_or(latency)
    }
}
