//! Decides, epoch by epoch, where a launch's windows lie.
//!
//! The whole chip runs throughout. In a window all traffic goes through the caches. In the gaps between, it is passed
//! over, long loops leap over most rounds, and if the grid has many waves, most blocks are left out.
//! Nothing here depends on the host's clock.

use warpgrind_chip::SECTOR_BYTES;
use warpgrind_compile::GateKind;
use warpgrind_lanes::scattered;
use warpgrind_profile::Launch;

use super::Shape;
use super::budget::{BUDGET, NEARLY_ALL, SKELETON_COST, affordable_share};
use super::census::Census;
use super::estimate::Evidence;
use super::leaping::{Leaping, Leapt};
use super::log::{Log, Reading, Role};
use super::stand_ins::{Arrivals, StandIns};
use crate::launch::{Controls, Sampler};

/// If more than this share of the traffic has to run anyway, it would push the rest out of the caches in every gap.
const MOST_NEEDED: f64 = 0.25;
/// Of the instructions that all windows may have: the warming that is tried even if all of them would not turn L2 over,
/// the step in which it is checked, and half a window.
const LEAST_WARMING: f64 = 0.25;
const WARMING_STEP: f64 = 1.0 / 48.0;
const HALF_WINDOW: f64 = 1.0 / 24.0;
/// Half a window is also at least this share of its warming, which would otherwise be paid for too few readings.
const OF_WARMING: f64 = 0.2;
/// L2 is taken for warm when it brings in lines at a rate this close to that of a window that was.
const SAME_RATE: f64 = 0.04;
/// A buffer has streamed through L2 once this share of L2's size has been read of it.
const STREAMED: f64 = 0.5;
const GAPS: [f64; 2] = [3.0, 6.0];
/// With fewer waves, the last one's share of the time matters more than how far blocks have drifted apart.
const MANY_WAVES: u64 = 40;
/// A wave with this share of the instructions that windows may have is longer than one of them.
const LONG_WAVE: f64 = 0.25;
/// So many windows' blocks are left after the last gap, since the very last are often an edge and stand for no others.
const LAST_WINDOW: f64 = 1.6;
/// Gaps vary by up to this share, so that they keep in step with nothing.
const JITTER: f64 = 0.15;
/// A gap ends early when this share of the warps come to gates that no window has seen.
const NEW_PHASE: f64 = 0.2;
const MOST_NEW_PHASES: u32 = 8;
/// An access that makes up more than this share of all has to be in the blocks that run.
const NEGLIGIBLE: f64 = 0.001;

/// How far a pass has come.
#[derive(Clone, Copy, Default)]
struct Mark {
    instructions: f64,
    new_lines: f64,
    slice_cycles: f64,
}

impl Mark {
    fn now(controls: &Controls, leaping: &Leaping) -> Self {
        let loads = controls.loads().iter();
        Self {
            instructions: leaping.position(controls),
            new_lines: loads.clone().map(|load| load.new_lines).sum::<u64>() as f64,
            slice_cycles: loads.map(|load| load.busiest()).sum::<u64>() as f64,
        }
    }

    fn miss_rate_since(self, earlier: Self) -> f64 {
        (self.new_lines - earlier.new_lines) / (self.slice_cycles - earlier.slice_cycles).max(1.0)
    }
}

pub struct Schedule<'a> {
    shape: Shape<'a>,
    census: &'a Census,
    effort: f64,
    /// Whether gaps do, besides leaving blocks out.
    passes_over_traffic: bool,
    log: Log,
    stand_ins: StandIns<'a>,
    leaping: Leaping<'a>,
    leapt: Leapt,
    /// In instructions, before the last epoch.
    position: f64,
    role: Role,
    window: usize,
    /// The stretch, or the step of warming, lasts until so many instructions have run and so many blocks have ended.
    until: (f64, u64),
    /// Where the gates opened, and where the last step of warming ended.
    opened: Mark,
    step: Mark,
    window_start: Reading,
    /// The instructions that all windows may have.
    allowance: f64,
    /// Those of half this window.
    half: f64,
    warm_rates: Vec<f64>,
    /// Whether the last step of warming had such a rate, if there was one.
    was_alike: bool,
    /// Whether this window began with L2 turned over, or with time run out, and whether any began in the second way.
    sets_rate: bool,
    is_cold: bool,
    new_phases: u32,
    dram_sectors: u64,
    imbalance: f64,
    turnovers: f64,
}

impl<'a> Schedule<'a> {
    pub fn new(shape: Shape<'a>, census: &'a Census, effort: f64) -> Self {
        let gates = || shape.skeleton.gates.iter().zip(&census.reached);
        let [_, needed] =
            shape.executions(gates().map(|(gate, it)| if gate.kind == GateKind::Needed { it.mean } else { 0.0 }));
        let [_, cached] = shape.executions(census.reached.iter().map(|it| it.mean));
        let passes_over_traffic = needed <= MOST_NEEDED * cached;
        // Blocks that are soon over are cheaper to leave out whole.
        let can_leap = passes_over_traffic && shape.wave() as f64 >= LONG_WAVE * BUDGET * shape.blocks() as f64;
        let leaping = if can_leap { Leaping::new(shape, census) } else { Leaping::default() };
        Self {
            shape,
            census,
            effort,
            passes_over_traffic,
            log: Log::default(),
            stand_ins: StandIns::new(shape, census, effort, leaping.overweights(shape.skeleton.gates.len())),
            leaping,
            leapt: Leapt::default(),
            position: 0.0,
            role: Role::Start,
            window: 0,
            until: (1.0, 0),
            opened: Mark::default(),
            step: Mark::default(),
            window_start: Reading::default(),
            allowance: 0.0,
            half: 0.0,
            warm_rates: vec![],
            was_alike: true,
            sets_rate: false,
            is_cold: false,
            new_phases: 0,
            dram_sectors: 0,
            imbalance: 0.0,
            turnovers: 0.0,
        }
    }

    /// Whether the census found accesses that only blocks which were left out make.
    pub fn has_missed_code(&self) -> bool {
        let totals = || self.census.reached.iter().map(|total| total.mean);
        let missed = totals().zip(&self.log.last.gates).map(|(total, gate)| if gate.opened == 0 { total } else { 0.0 });
        let [missed, all] = [self.shape.executions(missed), self.shape.executions(totals())];
        self.log.all_skipped_blocks() != 0 && missed.into_iter().zip(all).any(|(missed, all)| missed > NEGLIGIBLE * all)
    }

    fn has_gaps(&self) -> bool {
        self.passes_over_traffic || self.census.allows_skipping
    }

    fn total(&self) -> f64 {
        self.census.instructions.mean
    }

    fn affordable(&self, now: Mark) -> f64 {
        let has_cheap_gaps = self.census.allows_skipping || self.leaping.gain() > 1.0;
        let share = affordable_share(self.shape, self.census, now.slice_cycles / now.instructions, has_cheap_gaps)
            * self.effort;
        self.total() * if share >= NEARLY_ALL || !self.has_gaps() { 1.0 } else { share }
    }

    fn begin(&mut self, controls: &mut Controls, role: Role, instructions: f64) {
        self.log.cut(self.shape, controls, self.role, self.window);
        self.window += usize::from(self.role == Role::Half(1));
        (self.role, self.until, self.step) =
            (role, (self.leaping.position(controls) + instructions, 0), Mark::now(controls, &self.leaping));
        if role == Role::Half(0) {
            self.window_start = self.log.last.clone();
        }
    }

    fn check_warmth(&mut self, controls: &mut Controls) {
        controls.serve_requests();
        let now = Mark::now(controls, &self.leaping);
        if self.role == Role::Start {
            self.allowance = self.affordable(now);
        }
        let rate = now.miss_rate_since(std::mem::replace(&mut self.step, now));
        let is_alike = self.warm_rates.iter().any(|warm| (rate - warm).abs() <= SAME_RATE * warm);
        // A rate that is still falling may only be passing through.
        let is_like_warm = std::mem::replace(&mut self.was_alike, is_alike) && is_alike;
        let turnovers = (now.new_lines - self.opened.new_lines) / self.shape.l2_lines() as f64;
        let spent = (now.instructions - self.opened.instructions) / self.allowance;
        let (has_turned_over, is_overdue) = (turnovers >= 1.0, spent >= LEAST_WARMING && spent > turnovers);
        if is_like_warm || has_turned_over || is_overdue {
            self.sets_rate = has_turned_over || is_overdue;
            self.is_cold |= !has_turned_over && !is_like_warm;
            self.half = HALF_WINDOW.max(OF_WARMING * spent) * self.allowance;
            self.begin(controls, Role::Half(0), self.half);
            self.opened.new_lines = self.step.new_lines;
            self.opened.slice_cycles = self.step.slice_cycles;
        } else {
            self.until.0 = now.instructions + WARMING_STEP * self.allowance;
        }
    }

    fn end_window(&mut self, controls: &mut Controls) {
        let length = self.leaping.position(controls) - self.opened.instructions;
        let Some(gap) = self.gap_after(controls, length) else {
            self.begin(controls, Role::Half(0), self.half);
            return self.opened = self.step;
        };
        self.begin(controls, Role::Gap, gap);
        if std::mem::take(&mut self.sets_rate) {
            self.warm_rates.push(self.step.miss_rate_since(self.opened));
        }
        if self.passes_over_traffic {
            controls.stop_recording();
            self.stand_ins.learn(controls, &self.window_start, &self.log.last);
            self.stand_ins.set_gates(controls, false);
            self.leaping.set(controls, true);
        }
        if self.census.allows_skipping {
            self.skip(controls, gap, length);
        }
    }

    fn instructions_per_block(&self) -> f64 {
        self.total() / self.shape.blocks() as f64
    }

    fn wave_instructions(&self) -> f64 {
        self.instructions_per_block() * self.shape.wave() as f64
    }

    fn has_long_blocks(&self) -> bool {
        self.wave_instructions() >= LONG_WAVE * self.allowance.min(BUDGET * self.total())
    }

    /// Those that run even if the others are left out.
    fn blocks_in_gap(&self) -> u64 {
        self.shape.wave() * if self.has_long_blocks() { 1 } else { 2 }
    }

    /// The instructions to pass over after a window of some length. The last window should be at the launch's end.
    fn gap_after(&self, controls: &Controls, length: f64) -> Option<f64> {
        let left = match self.census.allows_skipping {
            true => {
                let unfinished = controls.blocks_dealt().1 - controls.blocks_done();
                (unfinished - unfinished.min(self.shape.wave()) / 2) as f64 * self.instructions_per_block()
            }
            false => self.total() - self.leaping.position(controls),
        };
        let waves = self.instructions_per_block() * self.blocks_in_gap() as f64;
        let cost = length + if self.census.allows_skipping { SKELETON_COST * waves / self.leaping.gain() } else { 0.0 };
        let stride = self.total() / (self.allowance / cost).clamp(GAPS[0], GAPS[1] * self.effort.sqrt());
        // A rough census may have missed most of the work.
        let left = if left < -length { stride.max(-left) } else { left };
        let windows = (left / stride).round().max(1.0);
        let chance = f64::from(scattered(self.window as u32 + 1).cast_signed()) / f64::from(i32::MAX);
        let gap = left / windows * if windows > 1.0 { 1.0 + JITTER * chance } else { 1.0 } - length;
        (self.allowance < self.total() && gap > length).then_some(gap)
    }

    /// Leaves out most of a gap's blocks. Enough of them run that the window finds none from before.
    fn skip(&mut self, controls: &mut Controls, gap: f64, length: f64) {
        let each = self.instructions_per_block();
        let ((dealt, all), wave, row) = (controls.blocks_dealt(), self.shape.wave(), u64::from(self.shape.grid[0]));
        let has_many = self.shape.blocks() >= MANY_WAVES * wave;
        let count = ((gap / each) as u64).min((all - dealt).saturating_sub((LAST_WINDOW * length / each) as u64));
        let count = count.saturating_sub(if has_many { self.blocks_in_gap() } else { wave / 2 });
        // The last wave stays as full as it was, or else rows of blocks stay whole.
        let unit = if !has_many {
            wave
        } else if count >= 4 * row {
            row
        } else {
            1
        };
        if count >= wave {
            self.log.skipped_blocks = controls.skip_blocks(count / unit * unit);
            let left = (gap - self.log.skipped_blocks as f64 * each).min(self.blocks_in_gap() as f64 * each);
            self.until = (self.leaping.position(controls) + left, dealt);
        }
    }

    fn is_new_phase(&self, arrivals: &Arrivals) -> bool {
        let is_crowded = arrivals.unknown >= u64::from(self.shape.chip.sm.count * self.shape.chip.sm.max_warps);
        is_crowded && arrivals.unknown as f64 >= NEW_PHASE * arrivals.all as f64 && self.new_phases < MOST_NEW_PHASES
    }

    /// The profile will be scaled by the instructions of all blocks. But those that ran may have had another mix of them.
    fn weigh_segments(&self, controls: &mut Controls) {
        let ran = controls.warp_instructions() as f64;
        let (total, segments) = match self.log.all_skipped_blocks() {
            0 => (ran + self.leapt.instructions, self.leaping.segments(controls)),
            _ => (self.total(), self.census.segments.clone()),
        };
        for (number, (own, all)) in controls.segments().into_iter().zip(segments).enumerate().filter(|_| total > ran) {
            controls.weigh_segment(number, (all / own.max(1) as f64).max(1.0) * ran / total);
        }
    }

    /// Caches stand still in a gap. A buffer that would have streamed through them must not be found where it was.
    fn forget_streams(&self, controls: &mut Controls) {
        let skipped = self.log.skipped_blocks as f64 * self.instructions_per_block();
        let instructions = self.position - self.step.instructions + skipped;
        let streamed = STREAMED * f64::from(self.shape.chip.l2.size_kib) * 1024.0 / SECTOR_BYTES as f64;
        let streams = self.log.fetches().into_iter().filter(|(_, rate)| rate * instructions >= streamed);
        streams.for_each(|(buffer, _)| controls.forget(buffer));
    }

    fn end_gap(&mut self, controls: &mut Controls) {
        if self.passes_over_traffic {
            self.forget_streams(controls);
        }
        self.begin(controls, Role::Warming, WARMING_STEP * self.allowance);
        (self.opened, self.was_alike) = (self.step, true);
        self.stand_ins.set_gates(controls, true);
        self.leaping.set(controls, false);
        controls.shorten_epoch();
    }
}

impl Sampler for Schedule<'_> {
    fn steer(&mut self, controls: &mut Controls, has_ended: bool) {
        if has_ended {
            self.log.cut(self.shape, controls, self.role, self.window);
            self.dram_sectors =
                self.stand_ins.dram_sectors + controls.loads().iter().map(|it| it.dram_sectors).sum::<u64>();
            self.imbalance = controls.imbalance();
            self.turnovers = Mark::now(controls, &self.leaping).new_lines / self.shape.l2_lines() as f64;
            self.leapt = self.leaping.restore(self.shape, controls, &mut self.log);
            self.weigh_segments(controls);
            return;
        }
        if controls.warp_instructions() == 0 {
            self.leaping.set(controls, false);
            self.stand_ins.time_gates(controls, GateKind::Shared);
            if self.passes_over_traffic {
                self.stand_ins.time_gates(controls, GateKind::Cached);
            }
        }
        let arrivals = self.stand_ins.after_epoch(controls);
        let position = self.leaping.position(controls);
        let advance = position - std::mem::replace(&mut self.position, position);
        // An epoch of leaps would get far past the gap's end.
        if self.role == Role::Gap && self.leaping.gain() > 1.0 && position + 3.0 * advance >= self.until.0 {
            controls.shorten_epoch();
        }
        let is_over = position >= self.until.0 && controls.blocks_done() >= self.until.1;
        match self.role {
            Role::Gap if !is_over && self.passes_over_traffic && self.is_new_phase(&arrivals) => {
                self.new_phases += 1;
                self.end_gap(controls);
            }
            _ if !is_over => {}
            Role::Gap => self.end_gap(controls),
            Role::Start | Role::Warming => self.check_warmth(controls),
            Role::Half(0) => self.begin(controls, Role::Half(1), self.half),
            Role::Half(_) => self.end_window(controls),
        }
    }

    fn estimate(&mut self, launch: &mut Launch) {
        let evidence = Evidence {
            shape: self.shape,
            census: self.census,
            log: &self.log,
            leapt: &self.leapt,
            is_cold: self.is_cold,
            has_long_blocks: self.has_long_blocks(),
            ends_in_window: matches!(self.role, Role::Start | Role::Half(_)),
            dram_sectors: self.dram_sectors,
            imbalance: self.imbalance,
            turnovers: self.turnovers,
        };
        *launch = evidence.estimate(launch);
    }
}
