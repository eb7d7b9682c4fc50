//! Runs a launch in epochs. In each, the groups of SMs run, and at the same time L2's shards take the
//! requests of the epoch before. Then the SMs' ordered accesses take effect, one SM after another.
//! One thread usually does that, so in a launch that has them, the shards are served meanwhile instead.
//! No count depends on which host thread does what.

use std::sync::Mutex;
use std::time::Instant;

use rayon::prelude::*;
use warpgrind_exec::Scratch;
use warpgrind_memory::{L2, L2Workspace, Outbox, RequestBatch, Shard, ShardLoad};

use super::commit::Commit;
use super::controls::{Controls, Sampler};
use super::dispatch::Dispatcher;
use super::engine::{Group, active_sms};
use super::queues::MemoryQueues;
use super::sm::Epoch;
use super::stall::Stall;
use super::timing::Phase;
use super::{Awaited, Course, Fault, Observer, Plan, Progress, messages, timing};

/// Waking other threads costs about as much as this many warp instructions, or requests to L2.
const WORTH_SHARING: u64 = 2000;
/// SMs mostly wait if they have so many cycles for each of their instructions and requests.
const IDLE_CYCLES_EACH: u64 = 2;
/// Blocks are dealt ahead for a whole epoch, so epochs are short again while the last waves are shared out.
const LAST_WAVES: u64 = 4;
/// What a launch keeps of its printing.
pub const MAX_PRINTED_BYTES: usize = 64 << 20;

/// What one host thread works with.
#[derive(Default)]
#[repr(align(128))]
pub struct Worker {
    pub scratch: Scratch,
    pub outbox: Outbox,
    pub l2: L2Workspace,
}

enum Task<'a> {
    Sms(&'a mut [Group]),
    Commit(&'a mut [Group], &'a mut Stall, &'a mut Commit),
    Slices(&'a mut Shard),
}

/// Does the tasks in their order, on as many threads as there are workers.
fn share<T>(workers: &mut [Worker], tasks: impl Iterator<Item = T> + Send, run: impl Fn(T, &mut Worker) + Sync) {
    let tasks = Mutex::new(tasks);
    let work = |worker: &mut Worker| {
        while let Some(task) = tasks.lock().ok().and_then(|mut tasks| tasks.next()) {
            run(task, worker);
        }
    };
    match workers {
        [worker] => work(worker),
        _ => workers.par_iter_mut().with_max_len(1).for_each(work),
    }
}

/// A launch in progress.
pub struct Run<'a, 'b> {
    pub(super) plan: &'a Plan<'a>,
    pub l2: &'a mut L2,
    pub groups: &'a mut [Group],
    /// Each group's requests of the last epoch.
    pub sent: &'a mut [RequestBatch],
    pub workers: &'a mut [Worker],
    pub dispatcher: &'a mut Dispatcher,
    /// Without one, it pauses as soon as it is known whether it is stuck.
    pub observer: Option<&'a mut Observer<'b>>,
    pub sampler: Option<&'a mut (dyn Sampler + 'b)>,
    pub state: &'a mut State,
    pub is_paused: bool,
}

pub struct State {
    started: Instant,
    miss_latencies: Vec<u32>,
    pub epoch_cycles: u64,
    is_in_pool: bool,
    asks_l2: bool,
    /// The warp instructions that the next epoch is likely to have, and the requests that it has to serve.
    expected_work: u64,
    requests: u64,
    last_commit: Commit,
    pub instructions: u64,
    pub blocks_done: u64,
    pub stall: Stall,
    pub queues: MemoryQueues,
    /// The SMs' clock at the end of the last epoch.
    pub horizon: u64,
    /// For a sampler: each shard's work so far, and what is to be added to that of the next epoch.
    pub loads: Vec<ShardLoad>,
    pub added_loads: Vec<ShardLoad>,
    pub printed: Vec<u8>,
    pub fault: Option<Fault>,
}

impl State {
    pub(super) fn new(plan: &Plan) -> Self {
        let (chip, geometry) = (plan.request.chip, plan.bound.geometry);
        let first_miss = if plan.request.options.flush { chip.latency.dram } else { chip.latency.l2 };
        let resident_blocks = geometry.blocks().min(plan.wave());
        Self {
            started: Instant::now(),
            miss_latencies: vec![first_miss; plan.bound.program.accesses.len()],
            epoch_cycles: timing::shortest_epoch(chip),
            expected_work: 10 * resident_blocks * u64::from(geometry.warps_per_block()),
            requests: 0,
            is_in_pool: false,
            asks_l2: false,
            last_commit: Commit::default(),
            instructions: 0,
            blocks_done: 0,
            stall: Stall::default(),
            queues: MemoryQueues::new(chip),
            horizon: 0,
            loads: vec![],
            added_loads: vec![],
            printed: vec![],
            fault: None,
        }
    }
}

impl Run<'_, '_> {
    pub fn is_worth_sharing(&self) -> bool {
        self.workers.len() > 1
            && self.groups.len() > 1
            && self.state.expected_work + self.state.requests >= WORTH_SHARING
    }

    /// Returns whether there is more to do before a pause. `in_pool` says that other threads can help.
    pub fn epoch(&mut self, in_pool: bool) -> bool {
        let plan = self.plan;
        self.state.is_in_pool = in_pool;
        self.call_sampler(false);
        self.state.asks_l2 = self.is_worth_asking_l2();
        self.dispatcher.deal(plan, self.groups);
        let now =
            active_sms(self.groups).filter_map(|sm| sm.next_time(plan)).min().filter(|_| self.state.fault.is_none());
        self.work(now, in_pool && self.is_worth_sharing());
        self.queue_loads(now);
        if now.is_none() && self.state.fault.is_none() {
            // The last requests have just been served.
            self.state.requests = 0;
            self.call_sampler(true);
        }
        now.is_some_and(|now| self.end_epoch(now))
    }

    /// Adds to the time what L2 and memory have done, by `now` or else by the launch's end.
    fn queue_loads(&mut self, now: Option<u64>) {
        let plan = self.plan;
        if self.state.requests != 0 || !self.state.added_loads.is_empty() {
            let (chip, workspaces) = (plan.request.chip, self.workers.iter_mut().map(|worker| &mut worker.l2));
            L2Workspace::take_reads(workspaces, |access, reads, slow| {
                self.state.miss_latencies[access] = timing::miss_latency(chip, reads, slow)
            });
            let end = now.or_else(|| active_sms(self.groups).map(|sm| sm.end_time()).max()).unwrap_or(0);
            let (State { queues, loads, added_loads, .. }, shards) = (&mut *self.state, self.l2.shards());
            loads.resize(shards.len(), ShardLoad::default());
            let mut added = added_loads.drain(..);
            let loads = shards.iter_mut().map(Shard::take_load).zip(loads).map(|(load, sum)| {
                *sum = *sum + load;
                added.next().map_or(load, |more| load + more)
            });
            queues.add_epoch(end, loads);
        } else {
            self.state.queues.add_epoch(now.unwrap_or(0), std::iter::empty());
        }
    }

    fn call_sampler(&mut self, has_ended: bool) {
        if let Some(sampler) = self.sampler.take() {
            sampler.steer(&mut Controls(self), has_ended);
            self.sampler = Some(sampler);
        }
    }

    pub(super) fn serve_requests(&mut self) {
        self.work(None, self.state.is_in_pool && self.is_worth_sharing());
        self.queue_loads(Some(self.state.horizon));
        self.sent.iter_mut().for_each(RequestBatch::clear);
        self.state.requests = 0;
    }

    /// Whether each miss's latency should come from L2's tags, and not from its instruction's mean. In a single wave of
    /// warps that mostly wait, the one with the most misses sets the time. It then costs little to serve L2 first and to look.
    fn is_worth_asking_l2(&self) -> bool {
        let (plan, state) = (self.plan, &*self.state);
        let sm_cycles = state.epoch_cycles * self.dispatcher.order().len() as u64;
        let mostly_waits = (state.expected_work + state.requests) * IDLE_CYCLES_EACH < sm_cycles;
        plan.modelled && mostly_waits && plan.bound.geometry.blocks() <= plan.wave()
    }

    /// Runs the SMs for an epoch from `now`, if they have work, and serves the requests that were sent before.
    fn work(&mut self, now: Option<u64>, shared: bool) {
        let (plan, sent, vectors) = (self.plan, &*self.sent, self.plan.request.options.vectors);
        let State { miss_latencies, epoch_cycles, requests, asks_l2, stall, last_commit, queues, .. } =
            &mut *self.state;
        let workers = if shared { &mut *self.workers } else { &mut self.workers[..1] };
        let serve = |shard: &mut Shard, worker: &mut Worker| shard.take(vectors, &mut worker.l2, sent);
        if *asks_l2 && *requests != 0 {
            share(workers, self.l2.shards().iter_mut(), serve);
        }
        let (l2, shards) = match *asks_l2 {
            true => (Some(&*self.l2), &mut [][..]),
            false => (None, if *requests == 0 { &mut [] } else { self.l2.shards() }),
        };
        let (start, more_blocks) = (now.unwrap_or(0), self.dispatcher.has_more());
        let threads = workers.len();
        let epoch = Epoch {
            cycles: *epoch_cycles,
            horizon: start + *epoch_cycles,
            more_blocks,
            continues: false,
            miss_latencies,
            l2,
            congestion: queues.congestion(),
        };
        let run = |task: Task, worker: &mut Worker| match task {
            Task::Sms(groups) if super::clusters::interleave(plan) => {
                super::clusters::run(plan, &epoch, groups, worker)
            }
            Task::Sms(groups) => groups.iter_mut().for_each(|group| group.run(plan, &epoch, worker)),
            Task::Commit(groups, stall, commit) => *commit = Commit::run(plan, groups, stall, start, threads),
            Task::Slices(shard) => serve(shard, worker),
        };
        let (beside_sms, beside_commit) = shards.split_at_mut(if last_commit.had_accesses { 0 } else { shards.len() });
        let together = if plan.takes_turns { usize::MAX } else { super::clusters::groups_together(plan) };
        let groups = self.groups.chunks_mut(together).take_while(|_| now.is_some()).map(Task::Sms);
        // The small tasks come last, so that the threads finish together.
        share(workers, groups.chain(beside_sms.iter_mut().map(Task::Slices)), run);
        let commit = now.map(|_| Task::Commit(self.groups, stall, last_commit));
        let workers = if beside_commit.is_empty() { &mut workers[..1] } else { workers };
        share(workers, commit.into_iter().chain(beside_commit.iter_mut().map(Task::Slices)), run);
    }

    fn end_epoch(&mut self, now: u64) -> bool {
        let (plan, state) = (self.plan, &mut *self.state);
        let horizon = now + state.epoch_cycles;
        let warps_waited = state.last_commit.warps_waited || plan.bound.geometry.joint_cluster().is_some();
        let (mut instructions, mut blocks_done) = (0, 0);
        for sm in active_sms(self.groups) {
            if state.printed.len() < MAX_PRINTED_BYTES {
                state.printed.extend(&sm.pending.printed);
            }
            sm.pending.printed.clear();
            (instructions, blocks_done) = (instructions + sm.instructions, blocks_done + sm.finished_blocks);
        }
        state.expected_work = instructions - std::mem::replace(&mut state.instructions, instructions);
        state.requests = 0;
        for (group, sent) in self.groups.iter_mut().zip(&mut *self.sent) {
            sent.clear();
            std::mem::swap(&mut group.batch, sent);
            state.requests += sent.len() as u64;
        }
        let phase = match () {
            _ if warps_waited || state.asks_l2 && state.requests != 0 => Phase::Waiting,
            _ if blocks_done >= plan.wave() && blocks_done + LAST_WAVES * plan.wave() < self.dispatcher.blocks() => {
                Phase::Steady
            }
            _ => Phase::Settling { elapsed: horizon },
        };
        state.epoch_cycles = timing::next_epoch(plan.request.chip, state.epoch_cycles, state.requests, phase);

        state.fault = messages::first_halt(plan, active_sms(self.groups).filter_map(|sm| sm.halt.as_ref()));
        (state.blocks_done, state.horizon) = (blocks_done, horizon);
        let blocks = self.dispatcher.blocks();
        if state.fault.is_some() || blocks_done == blocks {
            return true;
        }
        state.stall.after_commit(plan, self.groups, now, blocks_done);
        let (stuck, groups) = (state.stall.stuck, &*self.groups);
        let place = &|| messages::progress(plan, groups, blocks_done);
        if stuck == Some(Awaited::Nothing) {
            state.fault = Some(messages::stuck(plan, groups, Awaited::Nothing, blocks_done));
        } else if let Some(limit) = plan.request.options.time_limit.filter(|&limit| state.started.elapsed() > limit) {
            state.fault = Some(messages::interrupted(plan, Some(limit), &place()));
        } else if let Some(observer) = &mut self.observer {
            let waits = state.stall.polls_in_vain || stuck.is_some();
            let cycles = u64::from(plan.request.chip.latency.launch) + state.queues.cycles(horizon);
            self.is_paused = !observer(Progress {
                blocks_done,
                blocks,
                warp_instructions: instructions,
                cycles,
                course: if self.sampler.is_some() { Course::Sampling } else { Course::Unknown },
                waits,
                stuck,
                place,
            });
        } else {
            self.is_paused = !state.stall.is_watching();
        }
        !self.is_paused
    }
}
