//! From what a pass has logged to the whole launch's profile, with the alternatives that give its error bars.

use warpgrind_memory::Site;
use warpgrind_profile::{Counts, Event, Launch, Sampling, Scaling};

use super::Shape;
use super::allowances::Allowances;
use super::amounts::{Amounts, Linear};
use super::census::Census;
use super::extrapolate::{Extrapolated, MOST_DEVIATIONS, Part, extrapolate};
use super::guess::Guess;
use super::leaping::Leapt;
use super::log::{Log, Role, Stretch};
use super::settle::{self, FirstTouches, Leftovers};

/// Windows stand for an access if they have at least this share of its executions.
const LEAST_MEASURED: f64 = 0.002;
/// Of the dirty sectors that are left in L2, the share that is uncertain: if no traffic was passed over, if the launch
/// ends in a window that had L2 turned over, and otherwise.
const DIRTY_ALLOWANCE: [f64; 3] = [0.08, 0.2, 0.5];
/// Which SM gets the last long block is chance. So this share of the time that SMs idle at the end is uncertain.
const TAIL_ALLOWANCE: f64 = 0.5;
/// Until L2 has been filled so often, it may still hold what it held at the start.
const FULL_TURNOVERS: f64 = 1.5;
/// Stretches whose reads from DRAM differ by less than this share run at the same pace.
const SAME_PACE: f64 = 0.1;
/// A census that finds all blocks alike can still have missed so many of each census's worth.
const UNSEEN_BLOCKS: f64 = 3.0;

pub struct Evidence<'a> {
    pub shape: Shape<'a>,
    pub census: &'a Census,
    pub log: &'a Log,
    pub leapt: &'a Leapt,
    /// Whether a window had to begin before L2 had turned over.
    pub is_cold: bool,
    /// Whether blocks outlast a window.
    pub has_long_blocks: bool,
    pub ends_in_window: bool,
    /// How often the traffic that was modelled has filled L2.
    pub turnovers: f64,
    /// That DRAM has been busy for.
    pub dram_sectors: u64,
    /// As [`crate::launch::Controls::imbalance`].
    pub imbalance: f64,
}

/// The best guess, and how each source of error may move it.
struct Guesses {
    best: Guess,
    by_window: Vec<Guess>,
    drift: Guess,
    by_census: Guess,
}

impl Evidence<'_> {
    /// `ran` is the profile of what went through the model.
    pub fn estimate(&self, ran: &Launch) -> Launch {
        let sites: Vec<Site> = self.log.last.sites.keys().copied().collect();
        assert_eq!(sites.len(), ran.sites.len(), "the log and the profile have the same sites");
        let ran = &settle::with_earlier_data(ran);
        let nothing = Guess { sites: vec![Amounts::default(); ran.sites.len()], ..Guess::default() };
        let best = Guess {
            sites: ran.sites.iter().map(|site| Amounts::of(&site.counts)).collect(),
            instructions: ran.warp_instructions as f64 + self.leapt.instructions,
            cycles: ran.cycles as f64 + self.leapt.cycles,
        };
        let mut guesses = Guesses {
            best,
            by_window: vec![nothing.clone(); MOST_DEVIATIONS],
            drift: nothing.clone(),
            by_census: nothing,
        };
        let (share, passed_over) = self.add_accesses(&sites, &mut guesses);
        self.add_time(&mut guesses);

        let is_warm = !self.is_cold || passed_over == 0.0;
        let first_touches = FirstTouches::new(self.shape.chip, ran, &guesses.best.sites, is_warm);
        let leftovers = Leftovers::new(
            self.shape.chip,
            &first_touches.capped(ran, &guesses.best.sites, false),
            passed_over > 0.0 && self.turnovers < FULL_TURNOVERS,
        );
        let counts = |guess: &Guess, doubts: bool, dirty: f64| {
            settle::counts(ran, &first_touches.capped(ran, &guess.sites, doubts), &leftovers, dirty)
        };
        let (best, best_counts) = (&guesses.best, counts(&guesses.best, false, 1.0));
        let dram_sectors: u64 = best_counts.iter().map(|it| it.sum(Event::MEMORY_READS) + it[Event::MemoryWrite]).sum();
        let work = best.instructions / ran.warp_instructions as f64;
        let mut launch = ran.scaled(&Scaling {
            work,
            dram: if work == 1.0 { 1.0 } else { dram_sectors as f64 / self.dram_sectors.max(1) as f64 },
            time: best.cycles / ran.cycles as f64,
            sites: best_counts.iter().cloned().enumerate().collect(),
        });

        let alternative = |guess: &Guess, counts: Vec<Counts>| {
            let (work, changed) = (guess.instructions / best.instructions, counts.into_iter().enumerate());
            let sites = changed.filter(|(site, counts)| *counts != best_counts[*site]).collect();
            Scaling { work, dram: work, time: (guess.cycles / best.cycles).max(0.0), sites }
        };
        let changes = guesses.by_window.iter().chain([&guesses.drift, &guesses.by_census]);
        let moved = changes.map(|change| best.moved_by(change, &launch, passed_over));
        let mut alternatives: Vec<_> = moved.map(|guess| alternative(&guess, counts(&guess, false, 1.0))).collect();
        let capped = Guess { sites: first_touches.capped(ran, &best.sites, false), ..*best };
        let has_later_blocks = self.shape.blocks() > self.shape.wave();
        let tail = if has_later_blocks {
            TAIL_ALLOWANCE * self.imbalance * (ran.cycles as f64 + self.leapt.cycles)
        } else {
            0.0
        };
        let allowances = Allowances { passed_over, has_long_blocks: self.has_long_blocks, tail }.guesses(&capped);
        alternatives.extend(
            allowances.iter().map(|guess| alternative(guess, settle::counts(ran, &guess.sites, &leftovers, 1.0))),
        );
        let doubt = if passed_over == 0.0 {
            0
        } else if self.ends_in_window && self.turnovers >= 1.0 {
            1
        } else {
            2
        };
        let dirty = 1.0 - DIRTY_ALLOWANCE[doubt] * leftovers.doubt;
        alternatives
            .extend([alternative(best, counts(best, true, 1.0)), alternative(best, counts(best, false, dirty))]);
        alternatives.retain(|it| !it.sites.is_empty() || it.time != 1.0 || it.work != 1.0);

        if passed_over > 0.0 {
            // They are of distances between accesses, which gaps shorten.
            launch.curves = Default::default();
        }
        let gaps = self.log.stretches.iter().filter(|stretch| stretch.role == Role::Warming).count();
        Launch { sampling: Some(Sampling::new(share, gaps as u32 + 1, alternatives)), ..launch }
    }

    /// Returns the share of all accesses that were modelled, and the share of those to the caches that were not.
    fn add_accesses(&self, sites: &[Site], guesses: &mut Guesses) -> (f64, f64) {
        let (shape, stretches) = (self.shape, &self.log.stretches);
        let has_skipped = self.log.all_skipped_blocks() != 0;
        let totals = shape.by_access(self.census.reached.iter().map(|total| total.mean));
        let errors = shape.by_access(self.census.reached.iter().map(|total| total.error));
        let ([mut all, mut modelled], mut first) = ([[0.0; 2]; 2], 0);
        for own in sites.chunk_by(|one, other| one.instruction() == other.instruction()) {
            let places = first..first + own.len();
            first = places.end;
            let Some(access) = own[0].instruction() else { continue };
            let reached: f64 = stretches.iter().map(|stretch| stretch.reached[access]).sum();
            let skipped = if has_skipped { (totals[access] - reached).max(0.0) } else { 0.0 };
            let is_cached = shape.is_cached(access);
            all[usize::from(is_cached)] += reached + skipped;
            modelled[usize::from(is_cached)] += stretches.iter().map(|stretch| stretch.opened[access]).sum::<f64>();

            let outcome = |stretch: &Stretch| {
                own.iter().map(|site| stretch.sites.get(site).cloned().unwrap_or_default()).collect()
            };
            let by_windows = is_cached.then(|| self.by_windows(access, skipped, reached, &outcome)).flatten();
            let (mut known, found) =
                by_windows.unwrap_or_else(|| self.by_stretches(access, skipped / reached.max(1.0), &outcome));
            known.add(1.0, &found.total);
            let put = |guess: &mut Guess, weight: f64, amounts: &[Amounts]| {
                for (site, amounts) in guess.sites[places.clone()].iter_mut().zip(amounts) {
                    *site = Amounts::default();
                    site.add(weight, amounts);
                }
            };
            put(&mut guesses.best, 1.0, &known);
            guesses
                .by_window
                .iter_mut()
                .zip(&found.deviations)
                .for_each(|(guess, deviation)| put(guess, 1.0, deviation));
            put(&mut guesses.drift, 1.0, &found.drift);
            let error = errors[access].hypot(skipped * UNSEEN_BLOCKS / self.census.blocks as f64);
            put(&mut guesses.by_census, if has_skipped { error } else { self.leapt.doubts[access] }, &found.rate);
        }
        let share = (modelled[0] + modelled[1]) / (all[0] + all[1]).max(1.0);
        (share, (all[1] - modelled[1]) / all[1].max(1.0))
    }

    /// What is known of an access to the caches, and the rest at the rates of the nearest windows. None if they saw too little.
    fn by_windows(
        &self,
        access: usize,
        skipped: f64,
        reached: f64,
        outcome: &dyn Fn(&Stretch) -> Vec<Amounts>,
    ) -> Option<(Vec<Amounts>, Extrapolated<Vec<Amounts>>)> {
        let (mut known, mut parts) = (vec![], self.windows());
        for stretch in &self.log.stretches {
            if let Role::Half(half) = stretch.role {
                parts[stretch.window].halves[half].include(stretch.opened[access], &outcome(stretch));
            }
            if matches!(stretch.role, Role::Start | Role::Half(_)) {
                known.add(1.0, &outcome(stretch));
            }
        }
        if parts.iter().map(Part::work).sum::<f64>() < LEAST_MEASURED * (reached + skipped) {
            return None;
        }
        let shares = self.log.stretches.iter().zip(self.shares_of_skipped(|stretch| stretch.reached[access]));
        for (stretch, share) in shares.filter(|(it, _)| it.role != Role::Start) {
            // A warp may still owe its block a leap when a window begins.
            let measured = if matches!(stretch.role, Role::Half(_)) { stretch.opened[access] } else { 0.0 };
            self.share_out(stretch, stretch.reached[access] - measured + skipped * share, &mut parts);
        }
        Some((known, extrapolate(&parts)))
    }

    /// Each stretch stands for the executions that it passed over, and for so many more that were skipped with their blocks.
    fn by_stretches(
        &self,
        access: usize,
        skipped_for_each: f64,
        outcome: &dyn Fn(&Stretch) -> Vec<Amounts>,
    ) -> (Vec<Amounts>, Extrapolated<Vec<Amounts>>) {
        let mut known = vec![];
        let parts = self.log.stretches.iter().map(|stretch| {
            let stands_for = stretch.reached[access] * (1.0 + skipped_for_each) - stretch.opened[access];
            let mut part = Part { stands_for, ..Part::default() };
            part.halves[0].include(stretch.opened[access], &outcome(stretch));
            known.add(1.0, &outcome(stretch));
            part
        });
        let found = extrapolate(&parts.collect::<Vec<_>>());
        (known, found)
    }

    /// The chip's clocks have run through all blocks that were dealt. Those that were not take the pace of their neighbours.
    fn add_time(&self, guesses: &mut Guesses) {
        if self.log.all_skipped_blocks() == 0 {
            return;
        }
        let (stretches, mut parts) = (&self.log.stretches, self.windows::<f64>());
        let fetched = |is_own: &dyn Fn(&Stretch) -> bool| {
            let own = || stretches.iter().filter(|it| is_own(it));
            let sectors: f64 =
                own().flat_map(|it| it.sites.values()).map(|amounts| amounts.sum(Event::MEMORY_READS)).sum();
            sectors / own().map(|it| it.instructions).sum::<f64>().max(1.0)
        };
        // Warming that fetched no more than its window had the true pace, and longer stretches give a better one.
        let is_cold = |it: &Stretch| {
            let [warming, warm] = [true, false].map(|warms| {
                fetched(&|other| {
                    other.window == it.window && other.role != Role::Gap && (other.role == Role::Warming) == warms
                })
            });
            it.role == Role::Warming && warming > (1.0 + SAME_PACE) * warm
        };
        let is_steady = |it: &&Stretch| it.role != Role::Start && !is_cold(it) && !it.is_in_tail;
        let is_late = |it: &&Stretch| it.role == Role::Gap || !it.is_in_first_wave;
        for stretch in stretches.iter().filter(is_steady).filter(is_late) {
            parts[stretch.window].halves[0].include(stretch.instructions, &stretch.cycles);
        }
        let skipped = (self.census.instructions.mean - guesses.best.instructions).max(0.0);
        for (stretch, share) in stretches.iter().zip(self.shares_of_skipped(|stretch| stretch.instructions)) {
            let is_replaced = is_cold(stretch) && !stretch.is_in_tail;
            guesses.best.cycles -= if is_replaced { stretch.cycles } else { 0.0 };
            let own = if is_replaced { stretch.instructions } else { 0.0 };
            self.share_out(stretch, own + skipped * share, &mut parts);
        }
        // Every block may have been dealt before a steady stretch ended.
        if parts.iter().all(|part| part.work() == 0.0) {
            stretches.iter().for_each(|stretch| parts[0].halves[0].include(stretch.instructions, &stretch.cycles));
        }
        let found = extrapolate(&parts);
        guesses.best.instructions += skipped;
        guesses.best.cycles += found.total;
        guesses.by_window.iter_mut().zip(found.deviations).for_each(|(guess, deviation)| guess.cycles = deviation);
        guesses.by_census.instructions =
            self.census.instructions.error.hypot(skipped * UNSEEN_BLOCKS / self.census.blocks as f64);
        guesses.by_census.cycles = guesses.by_census.instructions * found.rate;
    }

    fn windows<T: Linear>(&self) -> Vec<Part<T>> {
        let windows = 0..self.log.stretches.last().map_or(1, |last| last.window + 1);
        windows.map(|window| Part { is_apart: self.begins(window, |it| it.is_draining), ..Part::default() }).collect()
    }

    fn begins(&self, window: usize, how: fn(&Stretch) -> bool) -> bool {
        self.log.stretches.iter().any(|it| it.window == window && it.role == Role::Half(0) && how(it))
    }

    /// For each stretch, its share of some work that was skipped. Blocks are taken to be like those on either side.
    fn shares_of_skipped(&self, work: impl Fn(&Stretch) -> f64) -> Vec<f64> {
        let stretches = &self.log.stretches;
        let per_block = |window: usize| {
            let own = stretches.iter().filter(|stretch| stretch.window == window);
            (1.0 + own.clone().map(&work).sum::<f64>())
                / (own.map(|it| it.blocks).sum::<u64>().max(self.shape.wave())) as f64
        };
        let skipped = |it: &Stretch| match it.skipped_blocks {
            0 => 0.0,
            blocks => blocks as f64 * (per_block(it.window.saturating_sub(1)) + per_block(it.window)),
        };
        let all = stretches.iter().map(skipped).sum::<f64>().max(f64::MIN_POSITIVE);
        stretches.iter().map(|stretch| skipped(stretch) / all).collect()
    }

    /// Has the windows on either side of a stretch stand for some work. The blocks of the first wave keep in step as no
    /// later ones do, so a window among them stands for no gap that leads out of it. Nor does one on a chip that is
    /// emptying stand for a gap that began on a full one.
    fn share_out<T>(&self, stretch: &Stretch, work: f64, parts: &mut [Part<T>]) {
        let is_early = |window: usize| self.begins(window, |it| it.is_in_first_wave);
        let (before, after) = (stretch.window.saturating_sub(1), stretch.window);
        let share_before = match [before, after].map(|window| parts[window].work() > 0.0) {
            [true, false] => 1.0,
            [true, true] if stretch.role == Role::Gap && parts[after].is_apart && !parts[before].is_apart => 1.0,
            [true, true] if stretch.role == Role::Gap && is_early(before) == is_early(after) => 0.5,
            _ => 0.0,
        };
        parts[before].stands_for += share_before * work;
        parts[after].stands_for += (1.0 - share_before) * work;
    }
}
