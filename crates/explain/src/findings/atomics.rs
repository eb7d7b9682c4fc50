//! Atomics that queue up for the same few places.

use warpgrind_profile::{Event, Site, Space};

use super::layout::distinct_sectors;
use super::scene::{Accesses, Scene, about, is_atomic, rounded};
use super::work::{Demand, Resource};
use super::{Draft, FindingKind};
use crate::words;

/// Updates of each sector, from which they queue.
const CROWDED: f64 = 64.0;
/// A warp that has combined its values is told to do more only if that would save this share of the time.
const WORTH_MORE: f64 = 0.25;

pub(super) fn find<'a>(scene: &Scene<'a>) -> Vec<Draft<'a>> {
    let by_buffer = scene.by(|site| is_atomic(site.class.operation).then_some(site.buffer));
    let all_sectors: f64 = by_buffer.iter().map(|accesses| accesses.count(Event::SentToL2)).sum();
    let in_global = by_buffer.into_iter().filter(|accesses| accesses.lead().class.space == Space::Global);
    let in_shared = scene.uses(Space::Shared).into_iter().filter(|it| is_atomic(it.lead().class.operation));
    let in_global = in_global.filter_map(|accesses| global(scene, accesses, all_sectors));
    in_global.chain(in_shared.filter_map(|accesses| shared(scene, accesses))).collect()
}

/// How many of a warp's threads go to each address.
fn threads_per_address(scene: &Scene, accesses: &Accesses) -> f64 {
    accesses.count(Event::Threads) * f64::from(scene.width(accesses.lead())) / accesses.count(Event::UsedBytes).max(1.0)
}

fn global<'a>(scene: &Scene, accesses: Accesses<'a>, all_sectors: f64) -> Option<Draft<'a>> {
    let accesses = accesses.led_by(|site: &Site| site.counts[Event::SentToL2] as f64);
    let (sent, targets) = (accesses.count(Event::SentToL2), distinct_sectors(&accesses).max(1.0));
    let (sharing, per_sector) = (threads_per_address(scene, &accesses), sent / targets);
    let lanes = accesses.per_warp(accesses.count(Event::Threads));
    // One update of each place by each block is what is left once they have been combined.
    let combined = if sharing >= 2.0 { sent / sharing } else { sent }.min(targets * scene.blocks());
    // Even then, the blocks need be no more than fill the chip.
    let filling = f64::from(scene.chip().sm.count * scene.launch().occupancy.blocks_per_sm);
    let has_many_blocks = sent < 2.0 * combined;
    let needed = if has_many_blocks { combined.min(targets * filling) } else { combined };
    if sent < 2.0 * needed || per_sector < CROWDED && sharing < 2.0 {
        return None;
    }
    let avoidable = 1.0 - needed / sent;
    let mut waste = scene.work_of(Demand { dram_sectors: 0.0, ..accesses.demand() }).times(avoidable);
    waste[Resource::L2] = waste[Resource::L2].max(avoidable * scene.atomic_cycles() * sent / all_sectors);
    let others =
        [Resource::L1, Resource::Dram, Resource::Host].map(|it| scene.work[it]).into_iter().fold(0.0, f64::max);
    if lanes < 2.0 && waste[Resource::L2].min(scene.work[Resource::L2] - others) < WORTH_MORE * scene.busy_cycles() {
        return None;
    }
    let mut pattern = format!(
        "{} make {}, all within ~{}. L2 updates a 32-byte sector for one request at a time, and ~{} queue for each.",
        scene.subject(&accesses),
        words::counted(accesses.count(Event::Threads), "update"),
        words::bytes(32.0 * targets),
        words::number(per_sector.round()),
    );
    if sharing >= 2.0 {
        pattern += &format!(" Within a warp, {} share each address.", about(sharing, "thread"));
    }
    let change = match targets {
        _ if has_many_blocks => {
            "Launch fewer blocks, a few for each SM, and let each go through more of the data in a loop before it makes its atomics."
        }
        _ if lanes < 2.0 => "Combine a block's values in shared memory first, so that each block makes one atomic.",
        _ if sharing > 0.9 * lanes => {
            "Combine the values first, with `__shfl_down_sync` in a warp and shared memory in a block, so that one \
             thread makes the atomic."
        }
        ..=1024.0 => {
            "Give each block its own copy in shared memory, let it take many elements, and add the copy to the total at the end."
        }
        _ => {
            "Combine updates of one address in a warp or a block first, or keep several copies and add them up afterwards."
        }
    };
    Some(Draft { kind: FindingKind::ContendedAtomics, accesses, waste, pattern, change: change.to_owned() })
}

fn shared<'a>(scene: &Scene, accesses: Accesses<'a>) -> Option<Draft<'a>> {
    let (taken, ideal) = (accesses.count(Event::Wavefronts), accesses.count(Event::Ideal));
    let sharing = threads_per_address(scene, &accesses);
    // An atomic on floats is a loop, and each try waits for a load and then for a swap.
    let tries = accesses.count(Event::Requests) - accesses.count(Event::Instructions);
    let resident = scene.blocks().min(f64::from(scene.chip().sm.count * scene.launch().occupancy.blocks_per_sm));
    let waiting = 2.0 * f64::from(scene.chip().latency.l1) * tries / (resident * (scene.block_threads() / 32.0).ceil());
    (sharing >= 2.0 && taken >= 2.0 * ideal).then(|| Draft {
        kind: FindingKind::ContendedAtomics,
        waste: scene.work_of(Demand { passes: taken - ideal, ..Demand::default() }).with(Resource::Waiting, waiting),
        pattern: format!(
            "{} take {} a warp, where {} would do: {} share each address, and take turns.",
            scene.subject(&accesses),
            about(accesses.per_warp(taken), "pass"),
            words::number(rounded(accesses.per_warp(ideal))),
            about(sharing, "thread"),
        ),
        change:
            "Combine a warp's values first, with `__shfl_down_sync` or `__match_any_sync`, so that one thread makes \
                 each atomic."
                .to_owned(),
        accesses,
    })
}
