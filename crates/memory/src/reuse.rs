//! Misses against cache size, from LRU stack distances on a hashed sample of the lines.
//!
//! The sample begins with every line and is halved as a launch goes on, so a short launch is followed
//! closely and a long one cheaply. Each sampled access stands for all those that the sample leaves out.

use warpgrind_chip::{Chip, LINE_BYTES};
use warpgrind_lanes::scattered;
use warpgrind_profile::{CacheLevel, Curve, Operation};

use crate::coalesce::Touch;
use crate::request::{Kind, Request};
use crate::route::Handling;
use crate::sectors::{Sectors, WHOLE_LINE, count, paired, sectors_of};

/// The curve goes up to this many times the cache's own size.
const REACH: u64 = 4;
const MOST_LINES: u64 = 1024;
const SAMPLES_BETWEEN_HALVINGS: u64 = 512;
/// In a long launch, a sampled line stands for at least this many, which bounds the cost.
const LEAST_L1_SCALE: u64 = 16;
const LEAST_L2_SCALE: u64 = 256;
/// With fewer, L2's sample says too little.
const LEAST_L2_SAMPLES: u64 = 32;
/// The step of a sector that no cache would hold.
const ABSENT: u8 = u8::MAX;

/// Multiplying by the golden ratio spreads any run of lines evenly over the hashes.
#[inline(always)]
fn hash(line: u32) -> u64 {
    scattered(line.wrapping_add(1)).into()
}

#[derive(Clone, Debug, Default)]
struct Stack {
    /// From most to least recently used.
    lines: Vec<u32>,
    /// For each line's sectors, the smallest step of size at which a cache would still hold it.
    steps: Vec<[u8; 4]>,
    /// A line is sampled if its hash is below this.
    threshold: u64,
    /// How many lines a sampled one stands for, now and at most.
    scale: u64,
    last_scale: u64,
    reach_lines: u64,
    samples: u64,
    /// Loaded sectors by the step that they needed. The last entry is for those that no size would serve.
    needed: Vec<u64>,
    /// The variance of their sum, had the loads been sampled one by one.
    variance: f64,
}

impl Stack {
    /// `scale` is how many lines each one that is offered stands for.
    fn new(cache_bytes: u64, scale: u64, least_last_scale: u64) -> Self {
        let steps = Curve::step_for(REACH * cache_bytes) + 1;
        let reach_lines = Curve::bytes_at(steps - 1) / LINE_BYTES;
        let last_scale = scale * least_last_scale.max(reach_lines / MOST_LINES).div_ceil(scale).next_power_of_two();
        Self { threshold: 1 << 32, scale, last_scale, reach_lines, needed: vec![0; steps + 1], ..Self::default() }
    }

    /// An access to a sampled line, which loads some sectors, and leaves some present and some absent.
    #[inline(never)]
    fn visit(&mut self, line: u32, loaded: Sectors, filled: Sectors, dropped: Sectors) {
        let found = self.find(line);
        let mut steps = found.map_or([ABSENT; 4], |depth| {
            let step = Curve::step_for((depth as u64 * self.scale + self.scale.div_ceil(2)) * LINE_BYTES);
            self.steps[depth].map(|before| before.max(step as u8))
        });
        self.variance += (count(loaded).pow(2) * self.scale * (self.scale - 1)) as f64;
        let beyond = self.needed.len() - 1;
        for (sector, step) in steps.iter_mut().enumerate() {
            let has = |sectors: Sectors| sectors >> sector & 1 != 0;
            self.needed[usize::from(*step).min(beyond)] += u64::from(has(loaded)) * self.scale;
            if has(filled | dropped) {
                *step = if has(filled) { 0 } else { ABSENT };
            }
        }
        if found.is_none() && filled != 0 && self.lines.len() as u64 * self.scale <= self.reach_lines {
            self.lines.push(line);
            self.steps.push(steps);
        }
        if found.is_some() || filled != 0 {
            let depth = found.unwrap_or(self.lines.len() - 1);
            self.lines.copy_within(..depth, 1);
            self.steps.copy_within(..depth, 1);
            (self.lines[0], self.steps[0]) = (line, steps);
        }
        self.samples += 1;
        let is_due = self.samples.is_multiple_of(SAMPLES_BETWEEN_HALVINGS) || self.lines.len() as u64 > MOST_LINES;
        if is_due && self.scale < self.last_scale {
            self.halve();
        }
    }

    /// Whole chunks are compared, which the compiler does with vectors.
    fn find(&self, line: u32) -> Option<usize> {
        let (chunks, _) = self.lines.as_chunks::<32>();
        let holds = |chunk: &[u32; 32]| chunk.iter().fold(false, |any, &other| any | (other == line));
        let first = 32 * chunks.iter().position(holds).unwrap_or(chunks.len());
        Some(first + self.lines[first..].iter().position(|&other| other == line)?)
    }

    #[cold]
    fn halve(&mut self) {
        (self.threshold, self.scale) = (self.threshold / 2, self.scale * 2);
        let entries = self.lines.iter().copied().zip(self.steps.iter().copied());
        (self.lines, self.steps) = entries.filter(|&(line, _)| hash(line) < self.threshold).unzip();
    }

    /// `sectors` is the exact total. Where chance explains the sample's distance from it, the sample is scaled to
    /// fit. A greater distance comes from a few busy lines that the sample has or lacks, and those hit.
    fn curve(&self, level: CacheLevel, sectors: u64) -> Option<Curve> {
        let mut missing: u64 = self.needed.iter().sum();
        let is_chance = missing.abs_diff(sectors) as f64 <= 3.0 * self.variance.sqrt();
        let fit = if is_chance { sectors as f64 / missing.max(1) as f64 } else { 1.0 };
        let misses = self.needed[..self.needed.len() - 1].iter().map(|served| {
            missing -= served;
            ((missing as f64 * fit).round() as u64).min(sectors)
        });
        (sectors != 0).then(|| Curve { level, sectors, misses: misses.collect() })
    }
}

/// Follows one SM's L1 through one launch.
#[derive(Clone, Debug)]
pub(crate) struct L1Reuse {
    stack: Stack,
    fills_lines: bool,
    loaded: u64,
}

impl L1Reuse {
    pub fn new(l1_bytes: u32, fills_lines: bool) -> Self {
        Self { stack: Stack::new(l1_bytes.into(), 1, LEAST_L1_SCALE), fills_lines, loaded: 0 }
    }

    #[inline(never)]
    pub fn request(&mut self, touches: impl Iterator<Item = Touch>, operation: Operation, handling: Handling) {
        let is_kept = matches!(handling, Handling::Cached | Handling::WriteBack);
        if !is_kept && handling != Handling::Evicting {
            return;
        }
        for touch in touches {
            let sectors = if self.fills_lines { WHOLE_LINE } else { sectors_of(touch.words) };
            let loaded = if operation == Operation::Load { sectors } else { 0 };
            self.loaded += count(loaded);
            if hash(touch.line) < self.stack.threshold {
                let (filled, dropped) = if is_kept { (sectors, 0) } else { (0, WHOLE_LINE) };
                self.stack.visit(touch.line, loaded, filled, dropped);
            }
        }
    }

    pub fn curve(&self) -> Option<Curve> {
        self.stack.curve(CacheLevel::L1, self.loaded)
    }
}

/// Follows the lines whose home is the first slice.
#[derive(Debug)]
pub(crate) struct L2Reuse {
    stack: Stack,
    fetches_pairs: bool,
}

impl L2Reuse {
    pub fn new(chip: &Chip) -> Self {
        let stack = Stack::new(u64::from(chip.l2.size_kib) * 1024, chip.l2.slices.into(), LEAST_L2_SCALE);
        Self { stack, fetches_pairs: chip.l2.fetch_bytes == 64 }
    }

    /// Starts the counts again, and keeps what the cache holds.
    pub fn begin_launch(&mut self) {
        self.stack.needed.fill(0);
        (self.stack.samples, self.stack.variance) = (0, 0.0);
    }

    /// Some requests to the first slice.
    #[inline(always)]
    pub fn requests(&mut self, requests: &[Request]) {
        for request in requests {
            if hash(request.key) < self.stack.threshold {
                let (sectors, kind) = (request.sectors(), request.kind());
                let with_pair = self.fetches_pairs && kind != Kind::Write && !request.has(Request::HOST);
                let loaded = if kind == Kind::Read { sectors } else { 0 };
                self.stack.visit(request.key, loaded, if with_pair { paired(sectors) } else { sectors }, 0);
            }
        }
    }

    pub fn curve(&self, loaded_sectors: u64) -> Option<Curve> {
        self.stack.curve(CacheLevel::L2, loaded_sectors).filter(|_| self.stack.samples >= LEAST_L2_SAMPLES)
    }
}

#[cfg(test)]
mod tests;
