//! Looks into a launch that has run for a while. It is paused, and its skeleton runs on another engine: to estimate
//! the launch, or to say how much of it is left. If that fails, the launch goes on as if nothing had happened.

use std::time::{Duration, Instant};

use warpgrind_compile::Operation;
use warpgrind_profile::Launch;

use super::Device;
use super::launches::Pass;
use super::void::{is_steered_by_void, steers_itself};
use crate::float_mode::DefaultFloatMode;
use crate::heap::{Footprint, Ranges};
use crate::kernel::KernelId;
use crate::launch::{
    Controls, Course, LaunchConfig, LaunchError, Observer, Outcome, Progress, Resumption, Sampler, block_threads,
};
use crate::reuse::Call;
use crate::sample::{self, Census, Shape, Unfit};

/// A launch that is not to be sampled gets a forecast after so long, which may take so long again.
const FORECAST_AFTER: Duration = Duration::from_secs(1);

/// That any warp runs.
const FEWEST_INSTRUCTIONS: f64 = 8.0;

impl Device {
    /// Gives no outcome if the observer has paused it.
    pub(super) fn run(&mut self, pass: &mut Pass, observer: &mut Observer) -> Result<Option<Outcome>, LaunchError> {
        if pass.check.is_some() {
            return self.watched(pass, None, observer);
        }
        let (samples, first_look, started) = (self.may_sample(pass), sample::first_look(&self.chip), Instant::now());
        // A large grid is looked into before it writes anything.
        let warps = pass.config.grid.into_iter().chain(pass.config.block).map(f64::from).product::<f64>() / 32.0;
        if samples && warps * FEWEST_INSTRUCTIONS >= first_look as f64 {
            return match self.sample(pass, observer) {
                Ok(Some(outcome)) => Ok(Some(outcome)),
                other => self.run_in_full(pass, None, other.err(), observer),
            };
        }
        let mut is_long = false;
        let ended = self.watched(pass, None, &mut |progress| {
            let has_run =
                || if samples { progress.warp_instructions >= first_look } else { started.elapsed() >= FORECAST_AFTER };
            let goes_on = observer(progress);
            is_long = goes_on && has_run();
            goes_on && !is_long
        })?;
        if ended.is_some() || !is_long {
            return Ok(ended);
        }
        if !samples {
            let course = self.forecast(pass);
            return self.watched(pass, Some(course), observer);
        }
        match self.sample(pass, observer) {
            Ok(Some(estimate)) => {
                let begun =
                    self.on_engine(pass, |engine, common, request| engine.resume(common, request, Resumption::Stop));
                let Outcome { printed, warnings, .. } = begun.unwrap_or_default();
                let warnings = if estimate.warnings.is_empty() { warnings } else { estimate.warnings };
                Ok(Some(Outcome { printed, warnings, ..estimate }))
            }
            other => self.run_in_full(pass, Some(Course::Unknown), other.err(), observer),
        }
    }

    /// As [`Device::watched`], and says why if it turns out to be large.
    fn run_in_full(
        &mut self,
        pass: &mut Pass,
        course: Option<Course>,
        unfit: Option<Unfit>,
        observer: &mut Observer,
    ) -> Result<Option<Outcome>, LaunchError> {
        let mut ended = self.watched(pass, course, observer)?;
        let was_large = |outcome: &&mut Outcome| {
            outcome.fault.is_none() && sample::is_large(&self.chip, outcome.warp_instructions as f64)
        };
        if let Some((outcome, reason)) = ended.as_mut().filter(was_large).zip(unfit) {
            outcome.notes.push(format!("{} ran in full, because {reason}.", self.kernels[pass.kernel.0].info.name));
        }
        Ok(ended)
    }

    /// Starts a launch, or takes it up again with what is known of its course. Void data that steers it ends it.
    fn watched(
        &mut self,
        pass: &mut Pass,
        course: Option<Course>,
        observer: &mut Observer,
    ) -> Result<Option<Outcome>, LaunchError> {
        self.on_engine(pass, |engine, common, request| {
            let (heap, footprint, mut epochs, mut is_lost) = (request.heap, request.footprint, 0u64, false);
            let has_void = heap.has_void();
            let mut observer = |progress: Progress| {
                epochs += 1;
                is_lost = has_void && epochs.is_power_of_two() && is_steered_by_void(heap, &footprint.used()).is_some();
                !is_lost && observer(Progress { course: course.unwrap_or(Course::Unknown), ..progress })
            };
            let ended = match course {
                None => engine.start(common, request, &mut observer)?,
                Some(_) => engine.resume(common, request, Resumption::Run(&mut observer)),
            };
            Ok(if is_lost { engine.resume(common, request, Resumption::Stop) } else { ended })
        })
    }

    fn may_sample(&self, pass: &Pass) -> bool {
        pass.config.sampled && pass.config.profiled && !pass.only_timed && self.options.flush
    }

    /// The estimate of an earlier launch that was steered in the same way.
    pub(super) fn repeat_estimate(&mut self, pass: &mut Pass) -> Option<Outcome> {
        let (id, is_allowed) = (pass.kernel, self.may_sample(pass) && self.options.reuse);
        let call = Call::new(id, &self.kernels[id.0], &pass.config, &pass.arguments, self.equipment.version());
        let (profile, ranges) = self.estimates.look_up(&call.filter(|_| is_allowed)?, &self.heap)?;
        let (cycles, warp_instructions) = (profile.cycles, profile.warp_instructions);
        pass.left_unfinished = Some(ranges);
        Some(Outcome { profile: Some(profile), cycles, warp_instructions, ..Outcome::default() })
    }

    /// Gives nothing for a small launch.
    fn sample(&mut self, pass: &mut Pass, observer: &mut Observer) -> Result<Option<Outcome>, Unfit> {
        let (estimated, ranges) = self.with_skeleton(pass, observer, sample::estimate)?;
        let Some(mut outcome) = estimated else { return Ok(None) };
        let (id, version) = (pass.kernel, self.equipment.version());
        let call = Call::new(id, &self.kernels[id.0], &pass.config, &pass.arguments, version);
        if let Some((profile, call)) = outcome.profile.as_ref().zip(call) {
            (outcome.cycles, outcome.warp_instructions) = (profile.cycles, profile.warp_instructions);
            self.estimates.remember(&call, &self.heap, profile, &ranges);
        }
        pass.left_unfinished = Some(ranges);
        Ok(Some(outcome))
    }

    /// The profile of a launch's skeleton with every gate open, which should be the launch's own. Memory stays as it is.
    /// None if the launch could not be sampled.
    pub fn skeleton_profile(&mut self, kernel: KernelId, config: &LaunchConfig, arguments: &[u8]) -> Option<Launch> {
        struct AllOpen;
        impl Sampler for AllOpen {
            fn steer(&mut self, _: &mut Controls, _: bool) {}
        }
        let (_mode, pass) = (DefaultFloatMode::enter(), self.pass(kernel, config, arguments).ok()?);
        self.with_skeleton(&pass, &mut |_| true, |_, pass| pass(&mut AllOpen, true)).ok()?.0.profile
    }

    fn forecast(&mut self, pass: &Pass) -> Course {
        let (started, mut least) = (Instant::now(), 0.0);
        let blocks: f64 = pass.config.grid.map(f64::from).into_iter().product();
        let mut observer = |progress: Progress| {
            least = progress.warp_instructions as f64 * blocks / progress.blocks as f64;
            started.elapsed() < FORECAST_AFTER
        };
        match self.with_skeleton(pass, &mut observer, Census::rough) {
            Ok((census, _)) => Course::About(census.instructions.mean as u64),
            Err(Unfit::GivenUp) => Course::AtLeast(least as u64),
            Err(_) => Course::Unknown,
        }
    }

    /// Lets `work` run a launch's skeleton. Also gives all the memory that the launch may use.
    fn with_skeleton<R>(
        &mut self,
        real: &Pass,
        observer: &mut Observer,
        work: impl FnOnce(Shape, &mut sample::Pass) -> Result<R, Unfit>,
    ) -> Result<(R, Ranges), Unfit> {
        let kernel = &self.kernels[real.kernel.0];
        let program = kernel.program.as_ref().map_err(|_| Unfit::Faults)?;
        let takes_tickets =
            program.accesses.iter().any(|it| it.operation == Operation::Atomic && program.dependences.steers(it));
        let takes_tickets = takes_tickets || kernel.info.needs.cancels_blocks;
        if real.config.cooperative {
            return Err(Unfit::Waits);
        } else if takes_tickets || kernel.info.needs.heap || steers_itself(&self.reach(real, None).ranges) {
            return Err(Unfit::SteersItself);
        }
        let kernel = &self.kernels[real.kernel.0];
        let skeleton =
            kernel.skeleton(&self.modules[kernel.module.0], &self.chip, self.options.vectors).ok_or(Unfit::Faults)?;
        let mut pass = Pass {
            engine: self.free_engine(),
            config: real.config.clone(),
            arguments: real.arguments.clone(),
            footprint: Footprint::dry(),
            skeleton: Some(skeleton.clone()),
            left_unfinished: None,
            check: None,
            ..*real
        };
        let (chip, blocks_per_sm) = (self.chip.clone(), self.occupancy(real.kernel, &real.config).blocks_per_sm);
        let warps_per_block = block_threads(&real.config).div_ceil(32);
        let shape = Shape { chip: &chip, skeleton: &skeleton, grid: real.config.grid, warps_per_block, blocks_per_sm };
        let result = work(shape, &mut |sampler: &mut dyn Sampler, profiled| {
            pass.config = LaunchConfig { profiled, ..real.config.clone() };
            self.on_engine(&mut pass, |engine, common, request| {
                let (footprint, mut unfit) = (request.footprint, Unfit::Faults);
                let outcome = engine.sample(common, request, sampler, &mut |progress| {
                    let is_held = progress.waits || progress.stuck.is_some();
                    let goes_on = !is_held && !footprint.steers_itself() && observer(progress);
                    if !goes_on {
                        unfit = if is_held { Unfit::Waits } else { Unfit::GivenUp };
                    }
                    goes_on
                });
                match outcome {
                    _ if footprint.steers_itself() => Err(Unfit::SteersItself),
                    outcome => outcome.filter(|outcome| outcome.fault.is_none()).ok_or(unfit),
                }
            })
        })?;
        let ranges = self.reach(real, Some(&pass.footprint)).ranges;
        if steers_itself(&ranges) { Err(Unfit::SteersItself) } else { Ok((result, ranges)) }
    }
}
