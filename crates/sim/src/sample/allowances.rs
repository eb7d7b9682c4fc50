//! The errors that the spread among windows cannot show, since all of them share these.
//!
//! Stand-ins take mean times, so warps come in another order than in a full run. That changes which of them find what
//! others brought, most of all among long blocks, whose order a window inherits. Only the fewer of hits and misses is at stake.

use warpgrind_profile::Event::{self, *};

use super::amounts::Amounts;
use super::guess::Guess;
use super::settle::{MISSES_AT_HOME, spare_l2_misses, spare_write_backs};

/// Each is a share: what it always is, what passing over all traffic adds, and what it adds if blocks are long.
/// They are set so that validation/sampling passes.
type Allowance = [f64; 3];
const COUNTS: Allowance = [0.004, 0.001, 0.0];
const L1: Allowance = [0.07, 0.02, 0.12];
const L2: Allowance = [0.04, 0.04, 0.2];
const DRAM: Allowance = [0.003, 0.01, 0.0];
const TIME: Allowance = [0.035, 0.025, 0.02];
/// Whether reads of neighbouring SMs meet turns on a few cycles.
const MERGES: Allowance = [0.15, 0.0, 0.2];

const CACHED_L1_MISSES: [Event; 3] = [L1MissFirstTouch, L1MissEvicted, L1MissForgotten];

pub struct Allowances {
    /// The share of the accesses to the caches.
    pub passed_over: f64,
    pub has_long_blocks: bool,
    /// The cycles by which the launch's last blocks may be off.
    pub tail: f64,
}

impl Allowances {
    /// One for each.
    pub fn guesses(&self, best: &Guess) -> [Guess; 5] {
        let share = |[always, gaps, long]: Allowance| {
            always + self.passed_over * (gaps + if self.has_long_blocks { long } else { 0.0 })
        };
        let with = |change: &dyn Fn(&mut Amounts)| {
            let mut guess = best.clone();
            guess.sites.iter_mut().for_each(change);
            guess
        };
        let (more, cycles) = (1.0 + share(COUNTS), best.cycles + self.tail.hypot(share(TIME) * best.cycles));
        [
            Guess { instructions: best.instructions * more, ..with(&|amounts| amounts.scale(Event::ALL, more)) },
            with(&|amounts| miss_more_in_l1(amounts, share(L1))),
            with(&|amounts| reach_l2(amounts, MergedReads, share(MERGES) * amounts[MergedReads])),
            with(&|amounts| {
                let at_stake = |spared: f64, moved: f64| share(DRAM) + share(L2) * (spared / moved.max(1.0)).min(1.0);
                spare_l2_misses(amounts, &MISSES_AT_HOME, at_stake(amounts[L2HitReuse], amounts.sum(&MISSES_AT_HOME)));
                spare_write_backs(amounts, at_stake(amounts[Overwritten], amounts[MemoryWrite]) / 2.0);
            }),
            Guess { cycles, ..best.clone() },
        ]
    }
}

/// Turns hits into misses, and merged stores into ones that leave L1. L2 has them all.
fn miss_more_in_l1(amounts: &mut Amounts, share: f64) {
    let (reused, is_write) =
        ([L1HitReuse, L1HitInFlight, L1HitNeighbour], amounts[MemoryWrite] + amounts[Overwritten] > 0.0);
    let (hits, misses) = (amounts.sum(&reused), amounts.sum(&CACHED_L1_MISSES));
    let lost = share * hits.min(misses);
    amounts.scale(&reused, 1.0 - lost / hits.max(1.0));
    amounts.scale(&CACHED_L1_MISSES, 1.0 + lost / misses.max(1.0));
    let sent = if is_write { share * amounts[MergedStores].min(amounts[SentToL2]) } else { lost };
    amounts[SentToL2] += sent;
    if is_write {
        amounts[Overwritten] += sent;
        reach_l2(amounts, MergedStores, sent);
    } else {
        amounts[MergedReads] += sent;
        reach_l2(amounts, MergedReads, sent);
    }
}

/// Has so many of the sectors that were merged hit in L2.
fn reach_l2(amounts: &mut Amounts, merged: Event, sectors: f64) {
    amounts.scale(&[L2Requests], 1.0 + sectors / amounts.traffic()[0].max(1.0));
    amounts[merged] -= sectors;
    amounts[L2HitReuse] += sectors;
}
