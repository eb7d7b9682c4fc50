//! What a sampler can read of a running skeleton between epochs, and what it can change.

use std::collections::BTreeMap;

use warpgrind_memory::{ShardLoad, Site};
use warpgrind_profile::{Counts, Launch};

use super::engine::active_sms;
use super::epochs::Run;
use super::gates::GateCounts;
use super::leaps::Rounds;
use super::timing::{self, AccessCost, Charge};

/// Runs a skeleton, and makes something of it.
pub trait Sampler: Send {
    /// The launch has one of each so many blocks, picked by a seed.
    fn thinning(&self) -> (u64, u32) {
        (1, 0)
    }

    /// Called before each epoch, and after the last.
    fn steer(&mut self, controls: &mut Controls, has_ended: bool);

    /// Turns the profile of what ran into that of the whole launch. Its sites are in the order of [`Controls::counts`].
    fn estimate(&mut self, _: &mut Launch) {}
}

pub struct Controls<'r, 'a, 'b>(pub(super) &'r mut Run<'a, 'b>);

impl Controls<'_, '_, '_> {
    pub fn warp_instructions(&self) -> u64 {
        self.0.state.instructions
    }

    pub fn cycles(&self) -> u64 {
        self.0.state.queues.cycles(self.0.state.horizon)
    }

    pub fn blocks_done(&self) -> u64 {
        self.0.state.blocks_done
    }

    /// The share of the launch's time by which its mean SM ended before its last.
    pub fn imbalance(&mut self) -> f64 {
        let ends: Vec<f64> = active_sms(self.0.groups).map(|sm| sm.end_time() as f64).collect();
        1.0 - ends.iter().sum::<f64>() / ends.len() as f64 / ends.iter().fold(1.0, |last, end| end.max(last))
    }

    /// Those that have been dealt, and those that will have been at the end.
    pub fn blocks_dealt(&self) -> (u64, u64) {
        (self.0.dispatcher.dealt(), self.0.dispatcher.blocks())
    }

    /// Leaves out about so many of the blocks that have not started, and returns how many.
    pub fn skip_blocks(&mut self, count: u64) -> u64 {
        self.0.dispatcher.skip(self.0.groups, count)
    }

    pub fn gate(&self, number: usize) -> GateCounts {
        self.0.groups.iter().map(|group| group.state.gates[number].counts).fold(GateCounts::default(), |sum, part| {
            GateCounts {
                reached: sum.reached + part.reached,
                opened: sum.opened + part.opened,
                timed: sum.timed + part.timed,
                cost: sum.cost.with(part.cost, u64::saturating_add),
            }
        })
    }

    /// Whether the cost of the accesses behind a gate is taken, which is slow.
    pub fn time_gate(&mut self, number: usize, is_timed: bool) {
        self.0.groups.iter_mut().for_each(|group| group.state.gates[number].is_timed = is_timed);
    }

    /// How often each of the kernel's segments has run.
    pub fn segments(&self) -> Vec<u64> {
        let groups = &*self.0.groups;
        let executions = |number: usize| groups.iter().map(|group| group.state.segments[number].executions).sum();
        (0..groups[0].state.segments.len()).map(executions).collect()
    }

    /// As if a segment had run so many times as often.
    pub fn weigh_segment(&mut self, number: usize, weight: f64) {
        self.0.groups.iter_mut().for_each(|group| group.state.segments[number].weigh(weight));
    }

    pub fn rounds(&self, number: usize) -> Rounds {
        let parts = || self.0.groups.iter().filter_map(|group| Some(group.state.loops.get(number)?.rounds));
        Rounds { run: parts().map(|it| it.run).sum(), leapt: parts().map(|it| it.leapt).sum() }
    }

    /// Has a loop leap over about so many rounds after each that it runs. One that will ever leap must be told so, with 0, at the start.
    pub fn set_leap(&mut self, number: usize, rounds: u32) {
        self.0.groups.iter_mut().for_each(|group| group.state.loops[number].leap = Some(rounds));
    }

    /// Opens a gate for a share of the warps, and charges the others `cost`.
    pub fn set_gate(&mut self, number: usize, share: f64, cost: AccessCost) {
        for gate in self.0.groups.iter_mut().map(|group| &mut group.state.gates[number]) {
            (gate.opens_for, gate.charge) = ((share * (1u64 << 32) as f64) as u64, Charge::of(cost));
        }
    }

    /// Has L2 serve the last epoch's requests now, and not beside the next.
    pub fn serve_requests(&mut self) {
        self.0.serve_requests();
    }

    /// Takes a buffer's clean lines out of L2, and empties L1.
    pub fn forget(&mut self, buffer: u8) {
        self.0.l2.forget(buffer);
        active_sms(self.0.groups).for_each(|sm| sm.memory.forget());
    }

    /// The first SM opens every gate while its accesses are recorded for trials.
    pub fn stop_recording(&mut self) {
        self.0.groups[0].state.recording.stop();
    }

    /// Epochs grow long while there are few requests. This is for when there will be many again.
    pub fn shorten_epoch(&mut self) {
        self.0.state.epoch_cycles = timing::shortest_epoch(self.0.plan.request.chip);
    }

    /// All that has been counted. L2 first serves the requests that are on their way.
    pub fn counts(&mut self) -> BTreeMap<Site, Counts> {
        self.0.serve_requests();
        let mut sums = BTreeMap::<Site, Counts>::new();
        let mut add = |site, counts| *sums.entry(site).or_default() += &counts;
        active_sms(self.0.groups).for_each(|sm| sm.memory.counts().for_each(|(site, counts)| add(site, counts)));
        self.0.l2.counts().for_each(|(site, counts)| add(site, counts));
        sums
    }

    /// The work that requests have made for each shard.
    pub fn loads(&self) -> &[ShardLoad] {
        &self.0.state.loads
    }

    /// Queues the work of accesses that were passed over.
    pub fn add_loads(&mut self, loads: Vec<ShardLoad>) {
        self.0.state.added_loads = loads;
    }
}
