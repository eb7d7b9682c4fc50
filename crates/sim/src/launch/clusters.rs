//! Launches with clusters. A cluster's blocks start together, each on its own SM, and those SMs take
//! turns on one host thread.

use std::cmp::Reverse;

use warpgrind_chip::Chip;
use warpgrind_exec::Membership;

use super::check::triple;
use super::dispatch::Selection;
use super::engine::{Group, active_sms, first_sm_of, group_count};
use super::epochs::Worker;
use super::sm::{Epoch, Sm};
use super::{LaunchConfig, LaunchError, Plan};
use crate::kernel::Kernel;

/// In one epoch, whatever the chip's latencies.
const MOST_TURNS: u64 = 16;

/// A cluster stays within a neighbourhood: the two groups of a GPC, or more where those have too few SMs.
fn groups_per_neighbourhood(chip: &Chip, blocks: u32) -> u32 {
    (blocks * group_count(chip)).div_ceil(chip.sm.count).max(2)
}

/// How many neighbouring groups one host thread must run.
pub(super) fn groups_together(plan: &Plan) -> usize {
    let cluster = plan.bound.geometry.joint_cluster();
    cluster.map_or(1, |sizes| groups_per_neighbourhood(plan.request.chip, sizes.iter().product()) as usize)
}

/// Whether the launch's SMs wait for each other by their clocks.
pub(super) fn interleave(plan: &Plan) -> bool {
    plan.modelled && plan.bound.geometry.joint_cluster().is_some()
}

/// Runs an epoch in turns that are about as long as a signal takes from one SM to another. With whole epochs, a block
/// would lose the rest of one whenever it waits for a block that runs after it.
pub(super) fn run(plan: &Plan, epoch: &Epoch, groups: &mut [Group], worker: &mut Worker) {
    let (start, turn) =
        (epoch.horizon - epoch.cycles, u64::from(plan.request.chip.latency.cluster).max(epoch.cycles / MOST_TURNS));
    for done in (0..epoch.cycles).step_by(turn as usize) {
        let part = Epoch { horizon: epoch.horizon.min(start + done + turn), continues: done != 0, ..*epoch };
        groups.iter_mut().for_each(|group| group.run_sms(plan, &part, &mut worker.scratch));
    }
    for group in groups {
        group.send_requests(plan, epoch);
    }
}

/// How many clusters of `blocks` can be resident, when an SM holds `blocks_per_sm`.
pub fn resident_clusters(chip: &Chip, blocks: u32, blocks_per_sm: u32) -> u32 {
    let (groups, step) = (group_count(chip), groups_per_neighbourhood(chip, blocks));
    let first_sm = |group: u32| first_sm_of(chip, group);
    let neighbourhoods = (0..groups).step_by(step as usize).map(|first| first_sm(first + step) - first_sm(first));
    neighbourhoods.filter(|&sms| sms >= blocks).map(|sms| sms * blocks_per_sm / blocks.max(1)).sum()
}

/// The launch's cluster, if it or its kernel names one.
pub(super) fn shape(chip: &Chip, kernel: &Kernel, config: &LaunchConfig) -> Result<Option<[u32; 3]>, LaunchError> {
    let Some(sizes) = config.cluster.or(kernel.bounds.required_cluster) else {
        let problem = || LaunchError::Cluster("it was compiled for clusters, and the launch gives no size.".into());
        return if kernel.bounds.explicit_cluster { Err(problem()) } else { Ok(None) };
    };
    let blocks = sizes.into_iter().fold(1, u32::saturating_mul);
    let most = chip.gpc.cluster_blocks.min(chip.sm.count);
    let problem = match kernel.bounds.required_cluster {
        Some(required) if required != sizes => format!("it was compiled for {}", triple(required)),
        _ if !(1..=most).contains(&blocks) => format!("on this GPU a cluster has 1 to {most} blocks"),
        _ if kernel.bounds.max_cluster_blocks.is_some_and(|bound| blocks > bound) => {
            "its launch bounds allow fewer blocks in a cluster".into()
        }
        _ if config.grid.iter().zip(sizes).any(|(blocks, size)| blocks % size != 0) => {
            format!("those do not divide its grid of {}", triple(config.grid))
        }
        _ => return Ok(Some(sizes)),
    };
    Err(LaunchError::Cluster(format!("it asks for clusters of {}, but {problem}.", triple(sizes))))
}

/// The number in the grid of the block with a rank in a cluster.
pub(super) fn block_number(grid: [u32; 3], sizes: [u32; 3], mut cluster: u64, mut rank: u64) -> u64 {
    let (mut number, mut stride) = (0, 1);
    for (blocks, size) in grid.map(u64::from).into_iter().zip(sizes.map(u64::from)) {
        number += (cluster % (blocks / size) * size + rank % size) * stride;
        (cluster, rank, stride) = (cluster / (blocks / size), rank / size, stride * blocks);
    }
    number
}

/// Starts clusters in turn in each of the emptiest neighbourhoods, while any has room. `started` counts blocks.
pub(super) fn deal(plan: &Plan, sizes: [u32; 3], groups: &mut [Group], chosen: &Selection, started: &mut u64) {
    let (geometry, size) = (&plan.bound.geometry, sizes.iter().product::<u32>());
    let sms_of = groups.chunks_mut(groups_together(plan)).map(|groups| active_sms(groups).collect::<Vec<_>>());
    let mut neighbourhoods: Vec<_> = sms_of.map(|mut sms| (rank_by_room(plan, &mut sms, size), sms)).collect();
    while let Some(most @ 1..) = neighbourhoods.iter().map(|&(room, _)| room).max() {
        for (room, sms) in neighbourhoods.iter_mut().filter(|(room, _)| *room == most) {
            if *started == chosen.blocks {
                return;
            }
            for ((sm, membership), rank) in sms.iter_mut().zip(Membership::of_cluster(size)).zip(0..) {
                sm.start_member(
                    plan,
                    block_number(geometry.grid, sizes, chosen.block(*started) / u64::from(size), rank),
                    membership,
                );
            }
            (*started, *room) = (*started + u64::from(size), rank_by_room(plan, sms, size));
        }
    }
}

/// Puts the emptiest SMs first. Returns the vacancies of the fullest that a cluster of so many blocks would need.
fn rank_by_room(plan: &Plan, sms: &mut [&mut Sm], blocks: u32) -> usize {
    sms.sort_by_key(|sm| Reverse(sm.vacancies(plan).count()));
    sms.get(blocks as usize - 1).map_or(0, |sm| sm.vacancies(plan).count())
}
