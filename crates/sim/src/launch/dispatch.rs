//! Deals a grid's blocks to SMs, in order.
//!
//! Hardware gives the next block to whichever SM has room first. SMs cannot ask while they run in
//! parallel, so each is also dealt as many blocks ahead as it got through in its last epoch.

use warpgrind_lanes::scattered;

use super::Plan;
use super::engine::{Group, active_sms, gpc_of};

/// A chip has at most 1,024 SMs and sweeps, and an SM 64 slots.
const FIELD_BITS: u32 = 10;
const SLOT_BITS: u32 = 6;

/// The blocks that are dealt: all, unless the launch is a sample. Clusters stay whole.
#[derive(Default)]
pub struct Selection {
    pub blocks: u64,
    skipped: u64,
    cluster_blocks: u64,
    /// The grid's clusters are cut into as many even runs as are picked. The place in each follows from the seed.
    clusters: u64,
    is_thinned: bool,
    seed: u32,
}

impl Selection {
    /// The grid's number for the one that is dealt in some place.
    #[inline(always)]
    pub fn block(&self, place: u64) -> u64 {
        if !self.is_thinned {
            return place + self.skipped;
        }
        let cluster = place / self.cluster_blocks;
        let fraction = scattered(cluster as u32).wrapping_add(self.seed);
        let place = (u128::from(cluster) << 32 | u128::from(fraction)) * u128::from(self.clusters);
        ((place / u128::from(self.blocks / self.cluster_blocks)) >> 32) as u64 * self.cluster_blocks
    }
}

#[derive(Default)]
pub struct Dispatcher {
    next: u64,
    chosen: Selection,
    /// The SMs that take part, as a group and a place in it. A small grid is spread over all groups, and
    /// neighbouring blocks go to the same one, as on an H100.
    order: Vec<(usize, usize)>,
    /// The blocks that each of those had finished at the last deal.
    finished: Vec<u64>,
    /// The [`priority`] of each block that is wanted.
    wanted: Vec<u64>,
}

impl Dispatcher {
    pub(super) fn begin_launch(&mut self, groups: &[Group], plan: &Plan, (stride, seed): (u64, u32)) {
        let geometry = &plan.bound.geometry;
        let cluster_blocks = geometry.joint_cluster().map_or(1, |sizes| sizes.into_iter().map(u64::from).product());
        let clusters = plan.blocks_to_run() / cluster_blocks;
        let blocks = (clusters / stride).max(1) * cluster_blocks;
        // Clusters are not dealt in this order, so any SM may get one.
        let sms = if geometry.joint_cluster().is_some() { u64::MAX } else { blocks };
        // Otherwise one SM of each group keeps the host's threads busy, and stays in its cache.
        let sms = if plan.fills_the_chip() { sms } else { sms.min(groups.len() as u64) };
        let places = (0..groups[0].sms.len()).flat_map(|place| (0..groups.len()).map(move |group| (group, place)));
        self.order.clear();
        self.order
            .extend(places.filter(|&(group, place)| place < groups[group].sms.len()).take(sms.min(1 << 20) as usize));
        self.order.sort_unstable();
        self.finished.clear();
        self.finished.resize(self.order.len(), 0);
        (self.next, self.chosen) =
            (0, Selection { blocks, skipped: 0, cluster_blocks, clusters, is_thinned: stride > 1, seed });
    }

    pub fn order(&self) -> &[(usize, usize)] {
        &self.order
    }

    pub fn has_more(&self) -> bool {
        self.next < self.blocks()
    }

    pub fn dealt(&self) -> u64 {
        self.next
    }

    pub fn blocks(&self) -> u64 {
        self.chosen.blocks
    }

    /// Leaves out up to `count` blocks, and returns how many. Those that wait on SMs become later ones too.
    pub(super) fn skip(&mut self, groups: &mut [Group], count: u64) -> u64 {
        let count = count.min(self.blocks() - self.next) / self.chosen.cluster_blocks * self.chosen.cluster_blocks;
        (self.chosen.blocks, self.chosen.skipped) = (self.chosen.blocks - count, self.chosen.skipped + count);
        for sm in active_sms(groups) {
            sm.queue.iter_mut().for_each(|block| *block += count);
            sm.skipped_blocks += count;
        }
        count
    }

    pub(super) fn deal(&mut self, plan: &Plan, groups: &mut [Group]) {
        if plan.request.kernel.info.needs.cancels_blocks {
            self.cancel_blocks(plan, groups);
        }
        if !self.has_more() {
            return;
        }
        if let Some(sizes) = plan.bound.geometry.joint_cluster() {
            return super::clusters::deal(plan, sizes, groups, &self.chosen, &mut self.next);
        }
        if !plan.fills_the_chip() {
            return self.deal_in_runs(groups);
        }
        self.wanted.clear();
        let [round_cycles, sweeps] =
            [plan.request.chip.dispatch.round_cycles, plan.request.chip.dispatch.sweeps].map(u64::from);
        // The last blocks go to those that really are free first.
        let fair_share = (self.chosen.blocks - self.next) / (2 * self.order.len() as u64);
        let (sms, leading) = (self.order.len() as u64, u64::from(plan.request.chip.dispatch.leading_sms));
        for (turn, &(group, place)) in self.order.iter().enumerate() {
            let sm = &groups[group].sms[place];
            let before = self.wanted.len();
            // The first blocks go to the SMs in order, but a round with too few for all is spread over the groups.
            let rank =
                if (turn as u64) < leading { turn as u64 } else { leading + (place * groups.len() + group) as u64 };
            let is_left_out = |round| self.chosen.blocks / sms == round && rank >= self.chosen.blocks % sms;
            let want = |time, round| match self.next {
                0 => priority(time, round, is_left_out(round).into(), turn),
                dealt => priority(time, round, sweep(sweeps, dealt, round, turn), turn),
            };
            self.wanted.extend(sm.vacancies(plan).zip(0..).map(|(time, round)| want(Some(time / round_cycles), round)));
            let ran_dry = self.wanted.len() > before;
            let finished = sm.finished_blocks - std::mem::replace(&mut self.finished[turn], sm.finished_blocks);
            let ahead = if sm.has_long_blocks(plan) { 0 } else { (finished << u32::from(ran_dry)).min(fair_share) };
            self.wanted.extend((sm.queue.len() as u64..ahead).map(|round| want(None, round)));
        }
        if self.rotates(plan, groups) {
            return self.deal_in_rotation(plan, groups);
        }
        self.wanted.sort_unstable();
        for (&priority, next) in self.wanted.iter().zip(self.next..self.chosen.blocks) {
            let (group, place) = self.order[priority as usize % (1 << FIELD_BITS)];
            groups[group].sms[place].queue.push_back(self.chosen.block(next));
            self.next = next + 1;
        }
    }

    fn rotates(&self, plan: &Plan, groups: &mut [Group]) -> bool {
        plan.request.chip.dispatch.rotation_blocks != 0
            && plan.bound.geometry.warps_per_block() == 1
            && 4 * active_sms(groups).filter(|sm| sm.is_starved).count() >= 3 * self.order.len()
    }

    /// Where every SM has room, blocks go round the GPCs, and in each round its SMs. So those a fixed number apart share an L1.
    fn deal_in_rotation(&mut self, plan: &Plan, groups: &mut [Group]) {
        let chip = plan.request.chip;
        let gpcs: Vec<_> =
            self.order.chunk_by(|one, other| gpc_of(chip, one.0 as u32) == gpc_of(chip, other.0 as u32)).collect();
        let (run, end) =
            (u64::from(chip.dispatch.rotation_blocks), self.chosen.blocks.min(self.next + self.wanted.len() as u64));
        for next in self.next..end {
            let (runs, count) = (next / run, gpcs.len() as u64);
            let sms = gpcs[(runs % count) as usize];
            let (group, place) = sms[(runs / count * run + next % run) as usize % sms.len()];
            groups[group].sms[place].queue.push_back(self.chosen.block(next));
        }
        self.next = end;
    }

    /// Answers cluster launch control with the blocks that would have started next. They count as finished.
    fn cancel_blocks(&mut self, plan: &Plan, groups: &mut [Group]) {
        let sizes = plan.bound.geometry.joint_cluster().unwrap_or([1; 3]);
        let size = u64::from(sizes.iter().product::<u32>());
        for sm in active_sms(groups) {
            sm.pending.units.cancellations.answer(|| {
                let first = sm.queue.pop_front().or_else(|| {
                    let cluster = self.has_more().then_some(self.next / size)?;
                    self.next += size;
                    Some(super::clusters::block_number(plan.bound.geometry.grid, sizes, cluster, 0))
                });
                first.inspect(|_| sm.finished_blocks += size)
            });
        }
    }

    /// Gives each SM neighbouring blocks, whose data the host then fetches ahead, and enough of them for its next epoch.
    fn deal_in_runs(&mut self, groups: &mut [Group]) {
        let share = (self.chosen.blocks - self.next).div_ceil(self.order.len() as u64);
        for (&(group, place), finished_before) in self.order.iter().zip(&mut self.finished) {
            let sm = &mut groups[group].sms[place];
            let finished = sm.finished_blocks - std::mem::replace(finished_before, sm.finished_blocks);
            let wanted = if sm.queue.is_empty() { 8 * finished + 1 } else { 2 * finished };
            let count = wanted.saturating_sub(sm.queue.len() as u64).min(share).min(self.chosen.blocks - self.next);
            sm.queue.extend((self.next..self.next + count).map(|next| self.chosen.block(next)));
            self.next += count;
        }
    }
}

/// Orders the SMs' wishes by these, as one number that sorts quickly. Those without a time are for later, and come last.
fn priority(time: Option<u64>, round: u64, sweep: u64, turn: usize) -> u64 {
    const LATER: u64 = 1 << (63 - 2 * FIELD_BITS);
    let when = time.map_or(LATER, |time| time.min((LATER >> SLOT_BITS) - 1) << SLOT_BITS) | round;
    (when << FIELD_BITS | sweep) << FIELD_BITS | turn as u64
}

/// Blocks finish at times of their own, and each sweep over the GPCs finds a few free SMs in each.
fn sweep(sweeps: u64, blocks_dealt: u64, round: u64, turn: usize) -> u64 {
    let mixed = (blocks_dealt + round + ((turn as u64) << 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
    (mixed * sweeps) >> 32
}
