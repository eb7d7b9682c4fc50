//! Estimates a launch's profile from a part of its work. docs/sampling.md describes the method.
//!
//! All passes run the kernel's [skeleton](warpgrind_compile::Skeleton) and leave memory as it is.

mod allowances;
mod amounts;
mod budget;
mod census;
mod estimate;
mod extrapolate;
mod guess;
mod leaping;
mod log;
mod schedule;
mod settle;
mod stand_ins;

use warpgrind_chip::{Chip, LINE_BYTES};
use warpgrind_exec::Program;
use warpgrind_profile::{Event, Launch};
use warpgrind_ptx::Space;

pub use self::census::Census;
use self::schedule::Schedule;
use crate::launch::{Outcome, Sampler};

/// A launch is looked into once it has run this many warp instructions for each of the chip's SMs.
const FIRST_LOOK: u64 = 1 << 13;
/// It is large from this many on, where an access that goes through the caches counts for several.
const LARGE: f64 = (1 << 18) as f64;
const INSTRUCTIONS_PER_ACCESS: f64 = 4.0;
/// Each attempt takes so many times the sample of the first.
const EFFORTS: [f64; 2] = [1.0, 3.0];
/// An estimate has settled when the error of each main figure is at most this share of it. DRAM's traffic may be
/// less certain while DRAM is less than half busy, since the time then hardly depends on it.
const SETTLED: f64 = 0.25;
const SETTLED_IF_IDLE: f64 = 0.5;
/// DRAM's traffic is no main figure while it is less than this share of L2's.
const MINOR: f64 = 0.01;

/// Why a large launch has to run in full.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unfit {
    #[error("its addresses or branches depend on memory that it writes itself")]
    SteersItself,
    #[error("its blocks may wait for each other or for the host")]
    Waits,
    #[error("a sample of it did not run to its end")]
    Faults,
    #[error("its sample was interrupted")]
    GivenUp,
}

/// Runs the skeleton once: through the model if asked, and otherwise on the functional path.
pub type Pass<'a> = dyn FnMut(&mut dyn Sampler, bool) -> Result<Outcome, Unfit> + 'a;

/// What is known of a launch before it runs.
#[derive(Clone, Copy)]
pub struct Shape<'a> {
    pub chip: &'a Chip,
    pub skeleton: &'a Program,
    pub grid: [u32; 3],
    pub warps_per_block: u32,
    pub blocks_per_sm: u32,
}

impl Shape<'_> {
    fn blocks(&self) -> u64 {
        self.grid.into_iter().map(u64::from).product()
    }

    /// The blocks that are resident at once.
    fn wave(&self) -> u64 {
        self.blocks().min(u64::from(self.blocks_per_sm * self.chip.sm.count))
    }

    fn l2_lines(&self) -> u64 {
        u64::from(self.chip.l2.size_kib) * 1024 / LINE_BYTES
    }

    /// Turns a number for each gate into one for each access.
    fn by_access(&self, of_gates: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut sums = vec![0.0; self.skeleton.accesses.len()];
        for (gate, count) in self.skeleton.gates.iter().zip(of_gates) {
            gate.accesses.iter().for_each(|&access| sums[access as usize] += count);
        }
        sums
    }

    fn is_cached(&self, access: usize) -> bool {
        self.skeleton.accesses[access].space != Some(Space::Shared)
    }

    /// The executions of accesses to shared memory, and of all others.
    fn executions(&self, of_gates: impl Iterator<Item = f64>) -> [f64; 2] {
        let mut sums = [0.0; 2];
        for (gate, count) in self.skeleton.gates.iter().zip(of_gates) {
            gate.accesses.iter().for_each(|&access| sums[usize::from(self.is_cached(access as usize))] += count);
        }
        sums
    }
}

/// The warp instructions after which a launch may turn out to be large.
pub fn first_look(chip: &Chip) -> u64 {
    FIRST_LOOK * u64::from(chip.sm.count)
}

pub fn is_large(chip: &Chip, warp_instructions: f64) -> bool {
    warp_instructions >= LARGE * f64::from(chip.sm.count)
}

/// Gives nothing for a small launch.
pub fn estimate(shape: Shape, pass: &mut Pass) -> Result<Option<Outcome>, Unfit> {
    let rough = Census::rough(shape, pass)?;
    let [_, cached] = shape.executions(rough.reached.iter().map(|it| it.mean));
    if !is_large(shape.chip, rough.instructions.mean + INSTRUCTIONS_PER_ACCESS * cached) {
        return Ok(None);
    }
    let (mut census, mut outcome) = (rough.refined(shape, pass)?, None);
    for effort in EFFORTS {
        let mut schedule = Schedule::new(shape, &census, effort);
        let estimated = outcome.insert(pass(&mut schedule, true)?);
        if schedule.has_missed_code() {
            census.allows_skipping = false;
            *estimated = pass(&mut Schedule::new(shape, &census, effort), true)?;
        }
        if estimated.profile.as_ref().is_none_or(has_settled) {
            break;
        }
    }
    Ok(outcome)
}

fn has_settled(launch: &Launch) -> bool {
    let total = |launch: &Launch, groups: &[&[Event]]| {
        launch.sites.iter().flat_map(|site| groups.iter().map(|events| site.counts.sum(events) as f64)).sum::<f64>()
    };
    let (l1, l2) = ([Event::L1_HITS, Event::L1_MISSES], [Event::L2_HITS, Event::L2_MISSES]);
    let figures: [&[&[Event]]; 4] = [&l1, &l2, &[Event::MEMORY_READS], &[&[Event::MemoryWrite]]];
    let is_close = |figure: &dyn Fn(&Launch) -> f64, least: f64, share: f64| {
        launch.error_of(|it| Some(figure(it))).is_none_or(|error| error <= share * figure(launch).max(least))
    };
    let of_dram = if 2 * launch.busy.dram < launch.cycles { SETTLED_IF_IDLE } else { SETTLED };
    let mut traffic = figures.iter().zip([SETTLED, SETTLED, of_dram, of_dram]);
    traffic.all(|(groups, share)| is_close(&|it| total(it, groups), MINOR * total(launch, &l2), share))
        && is_close(&|it| it.cycles as f64, 0.0, SETTLED)
}
