//! Counts the executions of each segment, and what warps waited for there. The profile has both by line.

use std::collections::BTreeMap;

use warpgrind_profile::{Activity, Effort, Event, LineEffort, Operation, Site, Space};

use super::Plan;
use super::engine::{Group, active_sms};

/// Why a warp waited, where that depends on other warps or on memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stall {
    #[default]
    NotSelected,
    MathPipe,
    SharedQueue,
    GlobalQueue,
    ShortScoreboard,
    LongScoreboard,
    Barrier,
    Sleeping,
    Drain,
}

impl Stall {
    /// Each with the effort that the profile has it under.
    const ALL: [(Self, Effort); 9] = [
        (Self::NotSelected, Effort::NotSelected),
        (Self::MathPipe, Effort::MathPipeThrottle),
        (Self::SharedQueue, Effort::MioThrottle),
        (Self::GlobalQueue, Effort::LgThrottle),
        (Self::ShortScoreboard, Effort::ShortScoreboard),
        (Self::LongScoreboard, Effort::LongScoreboard),
        (Self::Barrier, Effort::Barrier),
        (Self::Sleeping, Effort::Sleeping),
        (Self::Drain, Effort::Drain),
    ];
}

/// While an SM is held back it stays full of blocks, but their warps end one by one. That leaves this share of a large
/// block's places empty, as the `stores` and `scatter` launches of validation/ladders show.
const ENDED_WHILE_HELD: f64 = 0.2;
/// In those launches, warps whose stores queue wait at their exit, and half as long for a store to take its registers.
/// The rest of the time, any loads wait behind the stores.
const STORES_WAIT_AS: [(Effort, f64); 2] = [(Effort::Drain, 0.5), (Effort::ShortScoreboard, 0.25)];

/// These are noticed at the end of a turn, but suffered all through it.
const QUEUEING: [Effort; 4] =
    [Effort::NotSelected, Effort::MathPipeThrottle, Effort::MioThrottle, Effort::ShortScoreboard];

#[derive(Clone, Copy, Debug, Default)]
pub struct SegmentCounts {
    pub executions: u64,
    pub lanes: u64,
    stalls: [u64; Stall::ALL.len()],
}

impl SegmentCounts {
    pub fn weigh(&mut self, weight: f64) {
        let counts = [&mut self.executions, &mut self.lanes].into_iter().chain(&mut self.stalls);
        counts.for_each(|count| *count = (*count as f64 * weight).round() as u64);
    }

    #[inline(always)]
    pub fn stall(&mut self, why: Stall, cycles: u64) {
        self.stalls[why as usize] += cycles;
    }

    /// Moves a turn's end on to a time, if that is later.
    #[inline(always)]
    pub fn stall_until(&mut self, why: Stall, end: &mut u64, time: u64) {
        self.stall(why, time.saturating_sub(*end));
        *end = time.max(*end);
    }
}

/// What an SM takes to fetch the code that it runs.
pub(super) fn fetch_cycles(plan: &Plan, groups: &[Group]) -> u64 {
    let run = groups[0].state.segments.iter().zip(&plan.request.kernel.segments.sizes);
    let instructions: u64 = run.filter(|(counts, _)| counts.executions != 0).map(|(_, &size)| u64::from(size)).sum();
    instructions * u64::from(plan.request.chip.queueing.fetch_percent) / 100
}

/// Cycles or counts, by line.
#[derive(Default)]
struct Sums(BTreeMap<(usize, Effort), f64>);

impl Sums {
    fn add(&mut self, line: usize, effort: Effort, amount: f64) {
        *self.0.entry((line, effort)).or_default() += amount;
    }

    fn of(&self, effort: Effort) -> Vec<(usize, f64)> {
        self.0.iter().filter(|(key, _)| key.1 == effort).map(|(key, &sum)| (key.0, sum)).collect()
    }

    /// Shares an amount among lines, by their weights.
    fn spread(&mut self, effort: Effort, amount: f64, weights: &[(usize, f64)]) {
        let all = total(weights).max(1.0);
        weights.iter().for_each(|&(line, weight)| self.add(line, effort, amount * weight / all));
    }

    fn into_lines(self) -> Vec<LineEffort> {
        let mut lines: BTreeMap<usize, BTreeMap<Effort, u64>> = BTreeMap::new();
        for ((line, effort), amount) in self.0.into_iter().filter(|&(_, amount)| amount >= 0.5) {
            lines.entry(line).or_default().insert(effort, amount.round() as u64);
        }
        lines.into_iter().map(|(line, efforts)| LineEffort { line, efforts }).collect()
    }
}

fn total(weights: &[(usize, f64)]) -> f64 {
    weights.iter().map(|(_, weight)| weight).sum()
}

/// `held` is how long the queues of L2 and DRAM held all SMs back, which the SMs' own clocks do not know.
pub(super) fn collect(plan: &Plan, groups: &mut [Group], sites: &[Site], held: u64) -> Activity {
    let (segments, mut sums) = (&plan.request.kernel.segments, Sums::default());
    let (mut executions, mut queueing, mut drained) = (vec![], [0.0; QUEUEING.len()], 0.0);
    for (number, addends) in segments.addends.iter().enumerate() {
        let sum = |count: &dyn Fn(&SegmentCounts) -> u64| {
            groups.iter().map(|group| count(&group.state.segments[number])).sum::<u64>() as f64
        };
        let (warps, lanes) = (sum(&|it| it.executions), sum(&|it| it.lanes));
        executions.push(warps);
        if warps == 0.0 {
            continue;
        }
        addends.iter().for_each(|it| sums.add(it.line, it.effort, it.for_warp * warps + it.for_lane * lanes));
        for (stall, effort) in Stall::ALL {
            let cycles = sum(&|it| it.stalls[stall as usize]);
            match QUEUEING.iter().position(|&it| it == effort) {
                Some(kind) => queueing[kind] += cycles,
                None if stall == Stall::Drain => drained += cycles,
                None => sums.add(segments.ends[number], effort, cycles),
            }
        }
    }
    let exit = executions.iter().rposition(|&warps| warps != 0.0).map(|last| (segments.ends[last], 1.0));

    // A listing may put all products in code that did not run. Their cycles then go to the kernel's end.
    let queued: u64 = active_sms(groups).map(|sm| sm.pending.tensor.busy + sm.pending.tensor.lent).sum();
    let products: Vec<_> = segments.queued_products.iter().map(|&(number, line)| (line, executions[number])).collect();
    sums.spread(Effort::TensorCycles, queued as f64, if total(&products) == 0.0 { exit.as_slice() } else { &products });

    let (activity, held_warp_cycles) = add_up_sms(plan, groups, held);
    // A warp waits for its stores at its exit, but they are the lines to change.
    let stores = sites.iter().filter(|site| is_store(site));
    let stores: Vec<_> = stores
        .filter_map(|site| Some((segments.accesses[site.access?]?, site.counts[Event::L2Requests] as f64)))
        .collect();
    let stores = if total(&stores) == 0.0 { exit.as_slice() } else { &stores };
    sums.spread(Effort::Drain, drained, stores);
    share_held_cycles(&mut sums, held_warp_cycles, store_share(sites), stores);
    let shared = sites.iter().filter(|site| site.class.space == Space::Shared);
    let passes =
        shared.filter_map(|site| Some((segments.accesses[site.access?]?, site.counts[Event::Wavefronts] as f64)));
    spread_queueing(&mut sums, queueing, &passes.collect::<Vec<_>>());
    Activity { lines: sums.into_lines().into(), ..activity }
}

/// Also gives the part of the warps' cycles in which their SMs were held back.
fn add_up_sms(plan: &Plan, groups: &mut [Group], held: u64) -> (Activity, f64) {
    let (warps, full) = (f64::from(plan.bound.geometry.warps_per_block()), plan.occupancy.blocks_per_sm);
    let last = active_sms(groups).map(|sm| sm.end_time()).fold(1, u64::max);
    let (mut activity, mut held_warp_cycles) = (Activity::default(), 0.0);
    for sm in active_sms(groups) {
        let (times, stretch) = (sm.times(), held as f64 * sm.end_time() as f64 / last as f64);
        held_warp_cycles +=
            stretch * sm.finished_blocks.min(full.into()) as f64 * (warps - ENDED_WHILE_HELD * (warps - 1.0));
        activity.sm_cycles += times.active_cycles + stretch as u64;
        activity.warp_cycles += times.warp_cycles;
        activity.l1_cycles += times.l1_cycles;
    }
    activity.warp_cycles += held_warp_cycles as u64;
    (activity, held_warp_cycles)
}

/// Loads and stores queue together, and `stored` is the stores' share.
fn share_held_cycles(sums: &mut Sums, cycles: f64, stored: f64, stores: &[(usize, f64)]) {
    let (waits, of_stores) =
        (sums.of(Effort::LongScoreboard), STORES_WAIT_AS.iter().map(|(_, share)| share).sum::<f64>());
    let stored = if total(&waits) == 0.0 { 1.0 / of_stores } else { stored };
    STORES_WAIT_AS.into_iter().for_each(|(effort, share)| sums.spread(effort, cycles * stored * share, stores));
    sums.spread(Effort::LongScoreboard, cycles * (1.0 - stored * of_stores), &waits);
}

/// Shares each kind of queueing among the lines, by their work for the unit that it is for.
fn spread_queueing(sums: &mut Sums, cycles: [f64; QUEUEING.len()], passes: &[(usize, f64)]) {
    use Effort::*;
    let pipes = [AluCycles, FmaCycles, ProductCycles, DoubleCycles, TensorCycles].map(|pipe| sums.of(pipe));
    let busiest = pipes.into_iter().max_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or_default();
    let queued = [passes, &sums.of(ExchangeCycles), &sums.of(SpecialCycles), &sums.of(AddressCycles)].concat();
    for ((effort, cycles), work) in
        QUEUEING.into_iter().zip(cycles).zip([&sums.of(Instructions), &busiest, &queued, &queued])
    {
        sums.spread(effort, cycles, work);
    }
}

fn is_store(site: &Site) -> bool {
    matches!(site.class.operation, Operation::Store | Operation::Reduction)
}

/// Of the requests that reached L2, those that no warp waits for.
fn store_share(sites: &[Site]) -> f64 {
    let own = || sites.iter().filter(|site| !matches!(site.class.space, Space::Other | Space::Instruction));
    let requests = |site: &Site| site.counts[Event::L2Requests] as f64;
    let stores = own().filter(|site| is_store(site));
    stores.map(requests).sum::<f64>() / own().map(requests).sum::<f64>().max(1.0)
}
