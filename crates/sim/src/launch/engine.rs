//! The SMs, L2 and host threads that a launch uses, and a launch from its beginning to its outcome.

use std::collections::HashSet;

use rayon::{ThreadPool, ThreadPoolBuilder};
use warpgrind_chip::{Chip, SECTOR_BYTES};
use warpgrind_lanes::{Vectors, vectorised};
use warpgrind_memory::{L2, RequestBatch, Site, SmMemory, Transfer};
use warpgrind_profile::{Activity, BufferKind, Busy, Event, Launch};

use super::buffers::{Named, fixed_number};
use super::controls::Sampler;
use super::dispatch::Dispatcher;
use super::epochs::{MAX_PRINTED_BYTES, Run, State, Worker};
use super::gates::GateState;
use super::port::GroupState;
use super::region::Region;
use super::sm::{Epoch, Sm};
use super::{LaunchError, Observer, Outcome, Plan, Request, activity, check, collect, messages, timing};
use crate::float_mode::DefaultFloatMode;
use crate::heap::MODEL_END;
use crate::trial::TrialBudget;

/// In the model, past the kernel's code.
const PROFILER_ADDRESS: u64 = MODEL_END + (1 << 30);
const WORKER_NAME: &str = "warpgrind#";

/// The chip's groups of SMs: the halves of its GPCs.
pub fn group_count(chip: &Chip) -> u32 {
    chip.sm.count.min(2 * chip.gpc.count)
}

pub fn gpc_of(chip: &Chip, group: u32) -> u32 {
    let groups = group_count(chip);
    group * chip.gpc.count.min(groups) / groups
}

/// SMs come in pairs (TPCs), which no group splits if the chip has enough of them.
pub fn first_sm_of(chip: &Chip, group: u32) -> u32 {
    let (sms, groups) = (chip.sm.count, group_count(chip));
    let together = if sms.is_multiple_of(2) && sms >= 2 * groups { 2 } else { 1 };
    (group.min(groups) * sms / together).div_ceil(groups) * together
}

/// Neighbouring SMs whose requests reach L2 in one stream. Any host thread can run any group.
#[repr(align(128))]
pub struct Group {
    pub sms: Vec<Sm>,
    /// The first SMs, which take part in this launch.
    pub(super) active: usize,
    pub state: GroupState,
    /// Its requests of this epoch.
    pub batch: RequestBatch,
}

impl Group {
    pub fn active(&self) -> &[Sm] {
        &self.sms[..self.active]
    }

    pub(super) fn run(&mut self, plan: &Plan, epoch: &Epoch, Worker { scratch, outbox, .. }: &mut Worker) {
        self.state.memory.outbox.trade_memory(outbox);
        self.state.memory.fills.resume();
        self.run_sms(plan, epoch, scratch);
        self.send_requests(plan, epoch);
        self.state.memory.outbox.trade_memory(outbox);
    }

    pub(super) fn send_requests(&mut self, plan: &Plan, epoch: &Epoch) {
        self.state.memory.fills.end_epoch();
        self.batch.pack(plan.request.options.vectors, &mut self.state.memory.outbox, epoch.cycles as u32);
    }

    pub(super) fn run_sms(&mut self, plan: &Plan, epoch: &Epoch, scratch: &mut warpgrind_exec::Scratch) {
        let vectors = plan.request.options.vectors;
        for sm in self.sms[..self.active].iter_mut().filter(|sm| sm.halt.is_none()) {
            sm.resume_members(plan);
            if plan.modelled {
                vectorised!(vectors, &mut *sm, &mut self.state, |sm, group| sm.run(plan, epoch, group, scratch));
            } else {
                sm.run_functionally(plan, epoch, &mut self.state, scratch);
            }
            sm.pause_members(plan);
        }
    }
}

/// What all of a device's engines share.
#[derive(Default)]
pub struct Common {
    /// Started by the first launch that can use it. None if the host gives no threads.
    pool: std::cell::OnceCell<Option<ThreadPool>>,
    /// The places that have been warned of.
    warned: HashSet<String>,
    pub trials: TrialBudget,
}

/// A launch between its beginning and its outcome.
struct Running {
    state: State,
    active_groups: usize,
}

/// What to do with a paused launch.
pub enum Resumption<'a, 'b> {
    Run(&'a mut Observer<'b>),
    /// Run it until it is known whether it is stuck.
    Examine,
    Stop,
}

/// A whole chip for one launch. While a launch is paused it keeps its engine, and others use another.
pub struct Engine {
    pub l2: L2,
    groups: Vec<Group>,
    sent: Vec<RequestBatch>,
    workers: Vec<Worker>,
    dispatcher: Dispatcher,
    paused: Option<(Running, Vec<Named<'static>>)>,
}

impl Engine {
    pub fn new(chip: &Chip, threads: usize, vectors: Vectors) -> Self {
        let threads = if threads == 0 { std::thread::available_parallelism().map_or(1, usize::from) } else { threads };
        let groups = group_count(chip);
        let memory = SmMemory::new(chip, vectors);
        let batch = |group: u32| RequestBatch::new(chip, gpc_of(chip, group));
        let group = |number: u32| Group {
            sms: (first_sm_of(chip, number)..first_sm_of(chip, number + 1))
                .map(|sm| Sm::new(chip, sm, memory.clone()))
                .collect(),
            active: 0,
            batch: batch(number),
            state: GroupState::default(),
        };
        Self {
            l2: L2::new(chip),
            groups: (0..groups).map(group).collect(),
            sent: (0..groups).map(batch).collect(),
            // An epoch has too few tasks for more threads.
            workers: (0..threads.min(2 * groups as usize)).map(|_| Worker::default()).collect(),
            dispatcher: Dispatcher::default(),
            paused: None,
        }
    }

    pub fn is_free(&self) -> bool {
        self.paused.is_none()
    }

    /// If its paused launch has just been proved stuck, what that reads.
    pub fn stuck(&self) -> Option<super::Awaited> {
        self.paused.as_ref()?.0.state.stall.stuck
    }

    /// Gives no outcome if the launch has paused.
    pub fn start(
        &mut self,
        common: &mut Common,
        request: &Request,
        observer: &mut Observer,
    ) -> Result<Option<Outcome>, LaunchError> {
        let plan = check::plan(request)?;
        let running = Running { active_groups: self.begin(&plan, &common.trials, (1, 0)), state: State::new(&plan) };
        Ok(self.run(common, plan, running, Some(observer), None))
    }

    /// Runs the request's skeleton to its end, or until the observer gives it up, which is a fault.
    pub fn sample<'b>(
        &mut self,
        common: &mut Common,
        request: &Request,
        sampler: &mut (dyn Sampler + 'b),
        observer: &mut Observer<'b>,
    ) -> Option<Outcome> {
        let plan = check::plan(request).ok()?;
        let running =
            Running { active_groups: self.begin(&plan, &common.trials, sampler.thinning()), state: State::new(&plan) };
        let ended = self.run(common, plan, running, Some(observer), Some(sampler));
        ended.or_else(|| self.resume(common, request, Resumption::Stop))
    }

    /// The request must be the one that it started with, but for the heap.
    pub fn resume(&mut self, common: &mut Common, request: &Request, how: Resumption) -> Option<Outcome> {
        let (mut running, named) = self.paused.take().expect("a launch is paused here");
        let mut plan = check::plan(request).expect("it passed when the launch began");
        plan.buffers.restore(named);
        let (state, groups) = (&mut running.state, &mut self.groups[..running.active_groups]);
        // Memory may have been freed meanwhile.
        groups.iter_mut().for_each(|group| group.state.regions.fill(Region::NONE));
        let observer = match how {
            Resumption::Run(observer) => Some(observer),
            Resumption::Examine => {
                state.stall.begin_watch(&plan, groups);
                None
            }
            Resumption::Stop => {
                state.fault = Some(match state.stall.stuck {
                    Some(awaited) => messages::stuck(&plan, groups, awaited, state.blocks_done),
                    None => messages::interrupted(&plan, None, &messages::progress(&plan, groups, state.blocks_done)),
                });
                None
            }
        };
        self.run(common, plan, running, observer, None)
    }

    fn run<'b>(
        &mut self,
        common: &mut Common,
        plan: Plan,
        mut running: Running,
        observer: Option<&mut Observer<'b>>,
        mut sampler: Option<&mut (dyn Sampler + 'b)>,
    ) -> Option<Outcome> {
        let threads = self.workers.len();
        let mut run = Run {
            plan: &plan,
            l2: &mut self.l2,
            groups: &mut self.groups[..running.active_groups],
            sent: &mut self.sent[..running.active_groups],
            workers: &mut self.workers,
            dispatcher: &mut self.dispatcher,
            observer,
            sampler: sampler.as_deref_mut(),
            state: &mut running.state,
            is_paused: false,
        };
        let mut goes_on = true;
        while goes_on && !run.is_worth_sharing() {
            goes_on = run.epoch(false);
        }
        if goes_on {
            match common.pool.get_or_init(|| start_pool(threads)) {
                Some(pool) => pool.install(|| while run.epoch(true) {}),
                None => while run.epoch(false) {},
            }
        }
        if run.is_paused {
            self.paused = Some((running, plan.buffers.into_named()));
            return None;
        }
        Some(self.end(common, &plan, running, sampler))
    }

    fn end(
        &mut self,
        common: &mut Common,
        plan: &Plan,
        Running { state, active_groups }: Running,
        sampler: Option<&mut (dyn Sampler + '_)>,
    ) -> Outcome {
        let (State { fault, printed, instructions, queues, .. }, request) = (state, &plan.request);
        let groups = &mut self.groups[..active_groups];
        // A dry run's warnings are dropped, so the real one has to give them.
        let warned = if request.footprint.is_dry() { &mut HashSet::new() } else { &mut common.warned };
        let mut warnings = messages::overruns(plan, groups, warned);
        if printed.len() >= MAX_PRINTED_BYTES || active_sms(groups).any(|sm| sm.pending.printed_too_much) {
            warnings.push(format!(
                "{} printed more than can be kept, so some of its output is missing.",
                request.kernel.info.name
            ));
        }
        let last_sm = active_sms(groups).map(|sm| sm.end_time()).max().unwrap_or(0);
        let (launch, blocks) =
            (u64::from(request.chip.latency.launch), timing::block_turn(request.chip, plan.bound.geometry.blocks()));
        let launch = launch + activity::fetch_cycles(plan, groups);
        let cycles = launch + queues.cycles(last_sm);
        let busy = queues
            .busy(active_sms(groups).fold(Busy { launch, blocks, ..Busy::default() }, |busy, sm| sm.add_to(busy)));
        // Collecting also empties the model's counts for the next launch.
        let profile = plan
            .modelled
            .then(|| Launch { busy, ..collect::profile(plan, groups, &mut self.l2, instructions, cycles) });
        let mut profile = profile.filter(|_| request.config.profiled && fault.is_none());
        if let Some(profile) = &mut profile {
            let activity = activity::collect(plan, groups, &profile.sites, (cycles - launch).saturating_sub(last_sm));
            profile.activity = Some(Activity { l2_cycles: queues.l2_cycles(), ..activity });
            sampler.into_iter().for_each(|sampler| sampler.estimate(profile));
            common.trials.run(request, &groups[0].state.recording, profile);
        }
        active_sms(groups).for_each(Sm::end_launch);
        Outcome {
            profile,
            fault,
            warnings,
            notes: vec![],
            printed,
            cycles,
            warp_instructions: instructions,
            may_race: plan.takes_turns,
        }
    }

    /// Sets up what the launch will use, and returns how many groups that is.
    fn begin(&mut self, plan: &Plan, trials: &TrialBudget, thinning: (u64, u32)) -> usize {
        let (chip, program) = (plan.request.chip, plan.bound.program);
        self.dispatcher.begin_launch(&self.groups, plan, thinning);
        let active_groups = self.dispatcher.order().len().min(self.groups.len());
        for &(group, place) in self.dispatcher.order() {
            self.groups[group].active = place + 1;
            self.groups[group].sms[place].begin_launch(plan);
        }
        self.groups[0].state.recording.begin(trials.steps_wanted(&plan.request), chip.sm.max_warps);
        for worker in &mut self.workers {
            worker.scratch.prepare(program);
            worker.l2.begin_launch(program.accesses.len());
        }
        let mut last_code_cache = None;
        for group in &mut self.groups[..active_groups] {
            group.state.memory.fills.begin_launch();
            group.state.segments.clear();
            group.state.segments.resize(program.segments.len(), Default::default());
            group.state.regions.clear();
            group.state.regions.resize(program.accesses.len(), Region::NONE);
            group.state.gates = vec![GateState::OPEN; program.gates.len()];
            group.state.loops = vec![Default::default(); program.loops.len()];
            let code_cache = group.sms[0].number() / chip.constant.sms_per_cache as usize;
            if plan.modelled && last_code_cache.replace(code_cache) != Some(code_cache) {
                let site = Site::without_instruction(fixed_number(BufferKind::Code));
                group.state.memory.outbox.fetch(site, MODEL_END, collect::code_bytes(plan));
            }
        }
        if plan.modelled {
            let flush = plan.request.options.flush;
            if !flush && chip.background.unflushed_sectors != 0 {
                let bytes = u64::from(chip.background.unflushed_sectors) * SECTOR_BYTES;
                self.l2.transfer(PROFILER_ADDRESS, bytes, Transfer::Filled);
            }
            self.l2.begin_launch(flush);
            self.l2.control(&plan.request.config.l2);
            let site = |kind| Site::without_instruction(fixed_number(kind));
            let host_hits =
                u64::from(chip.background.host_hits_per_sm_and_slice) * u64::from(chip.sm.count * chip.l2.slices);
            self.l2.add_background(site(BufferKind::HostBackground), &[Event::L2HitReuse], host_hits);
            let cold = if flush { chip.background.dram_sectors.into() } else { 0 };
            self.l2.add_background(site(BufferKind::Background), &[Event::L2MissFirstTouch, Event::MemoryRead], cold);
        }
        active_groups
    }
}

/// Whether a thread of this name is one of those that run launches.
pub fn is_worker(name: &str) -> bool {
    name.strip_prefix(WORKER_NAME).is_some_and(|number| number.parse::<usize>().is_ok())
}

fn start_pool(threads: usize) -> Option<ThreadPool> {
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|number| format!("{WORKER_NAME}{number}"));
    builder.start_handler(|_| std::mem::forget(DefaultFloatMode::enter())).build().ok()
}

pub fn active_sms(groups: &mut [Group]) -> impl Iterator<Item = &mut Sm> {
    groups.iter_mut().flat_map(|group| &mut group.sms[..group.active])
}
