//! Makes estimated counts whole, and such as a launch could have: what leaves one level enters the next, no more is
//! touched for the first time than a buffer holds, and L2 is left with as much as it held.

use warpgrind_chip::{Chip, SECTOR_BYTES};
use warpgrind_profile::Event::{self, *};
use warpgrind_profile::{Buffer, BufferKind, Class, Counts, Launch, Operation, Site, Space, apportion};

use super::amounts::Amounts;

/// Buffers are sure to stay in L2 while they take at most this share of one partition.
const SURE_TO_FIT: f64 = 0.75;
/// If cold windows have a buffer read no more often than this, the excess is likely what a gap would have brought.
const NEARLY_ONCE: f64 = 1.5;

pub const MISSES_AT_HOME: [Event; 3] = [L2MissFirstTouch, L2MissEvicted, L2MissForgotten];

type Side = &'static [&'static [Event]];

/// Sums that are equal at some kinds of site, from the SM outwards.
const BALANCES: [(Side, Side); 5] = [
    (&[Event::L1_MISSES], &[&[SentToL2]]),
    (&[Event::L1_HITS, Event::L1_MISSES], &[&[SentToL2, MergedStores]]),
    (&[&[SentToL2]], &[&[MergedReads], Event::L2_HITS, Event::L2_MISSES]),
    (&[&MISSES_AT_HOME, &[L2MissPolicy]], &[&[MemoryRead]]),
    (&[Event::L2_HITS, Event::L2_MISSES], &[&[MemoryWrite]]),
];

/// Turns a share of some of L2's misses into hits.
pub fn spare_l2_misses(amounts: &mut Amounts, causes: &[Event], share: f64) {
    let spared = share * amounts.sum(causes);
    let kept = 1.0 - spared / amounts.sum(&MISSES_AT_HOME).max(1.0);
    amounts[L2HitReuse] += spared;
    amounts[FabricHits] += (1.0 - kept) * amounts[FabricMisses];
    amounts.scale(causes, 1.0 - share);
    amounts.scale(&[MemoryRead, MemoryReadNeighbour, FabricMisses, EccRead], kept);
}

/// Has a share of the sectors that stores made dirty be dirty already.
pub fn spare_write_backs(amounts: &mut Amounts, share: f64) {
    amounts[Overwritten] += share * amounts[MemoryWrite];
    amounts.scale(&[MemoryWrite, MemoryReadFill, EccWrite], 1.0 - share);
}

/// A window takes a sector for new that was touched in a gap. That shows where more are new than a buffer has.
pub struct FirstTouches {
    /// For each buffer, what became of its sectors beyond its size.
    fates: Vec<Fate>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Evicted,
    Kept,
    LikelyKept,
    /// It is no allocation.
    Unbounded,
}

impl FirstTouches {
    /// `is_warm` says that all windows' misses are true ones.
    pub fn new(chip: &Chip, ran: &Launch, sites: &[Amounts], is_warm: bool) -> Self {
        let touched = |buffer: usize| {
            let own = ran.sites.iter().zip(sites).filter(|(site, _)| site.buffer == buffer);
            let sectors: f64 = own.map(|(_, it)| it.sum(&[L2MissFirstTouch, MemoryReadNeighbour, L2HitStore])).sum();
            (sectors * SECTOR_BYTES as f64).min(ran.buffers[buffer].size as f64)
        };
        let room = f64::from(chip.l2.size_kib / chip.l2.partitions) * 1024.0;
        let all_fit = (0..ran.buffers.len()).map(touched).sum::<f64>() <= SURE_TO_FIT * room;
        let is_read_once = |number: usize| {
            let own = ran.sites.iter().zip(sites).filter(|(site, _)| site.buffer == number);
            let sectors: f64 = own.map(|(_, it)| it.sum(Event::MEMORY_READS)).sum();
            sectors * SECTOR_BYTES as f64 <= NEARLY_ONCE * ran.buffers[number].size as f64
        };
        let may_fit = |number: usize| ran.buffers[number].size as f64 <= room || is_read_once(number);
        let fates = ran.buffers.iter().enumerate().map(|(number, buffer)| match buffer.kind {
            BufferKind::Device | BufferKind::Managed if all_fit => Fate::Kept,
            BufferKind::Device | BufferKind::Managed if !is_warm && may_fit(number) => Fate::LikelyKept,
            BufferKind::Device | BufferKind::Managed => Fate::Evicted,
            _ => Fate::Unbounded,
        });
        Self { fates: fates.collect() }
    }

    /// With `doubts`, what is only likely to be kept is not.
    pub fn capped(&self, ran: &Launch, sites: &[Amounts], doubts: bool) -> Vec<Amounts> {
        let mut sites = sites.to_vec();
        for (buffer, &fate) in self.fates.iter().enumerate().filter(|(_, fate)| **fate != Fate::Unbounded) {
            let mut own: Vec<_> = ran.sites.iter().zip(&mut sites).filter(|(site, _)| site.buffer == buffer).collect();
            let sectors = ran.buffers[buffer].size.div_ceil(SECTOR_BYTES) as f64;
            let excess = |amount: f64| 1.0 - (sectors / amount.max(1.0)).min(1.0);
            let with_neighbours =
                |it: &Amounts| it[L2MissFirstTouch] * (1.0 + it[MemoryReadNeighbour] / it[MemoryRead].max(1.0));
            let read_again = excess(own.iter().map(|(_, amounts)| with_neighbours(amounts)).sum());
            let written_again = excess(own.iter().map(|(_, amounts)| amounts[MemoryWrite]).sum());
            for (site, amounts) in &mut own {
                if fate == Fate::Kept || fate == Fate::LikelyKept && !doubts {
                    spare_l2_misses(amounts, &[L2MissFirstTouch], read_again);
                    spare_write_backs(amounts, written_again);
                } else {
                    let cause = if site.counts[L2MissEvicted] != 0 { L2MissEvicted } else { L2MissForgotten };
                    amounts[cause] += read_again * amounts[L2MissFirstTouch];
                    amounts[L2MissFirstTouch] *= 1.0 - read_again;
                }
            }
        }
        sites
    }
}

/// What becomes of dirty data in a launch whose traffic was more than the sample's, so that it pushed more out of L2.
pub struct Leftovers {
    /// Of what the launch makes dirty, the least that is still there at the end.
    least_kept: f64,
    /// Of what was dirty before it, the least that is written back.
    earlier_written: u64,
    /// From 0, if all of the launch's data is sure to stay in L2, to 1.
    pub doubt: f64,
}

impl Leftovers {
    /// `is_unfilled` says that the sample's traffic was too little to show this.
    pub fn new(chip: &Chip, sites: &[Amounts], is_unfilled: bool) -> Self {
        let sectors = f64::from(chip.l2.size_kib) * 1024.0 / SECTOR_BYTES as f64;
        // With two partitions, half of the lines have a copy.
        let copies = f64::from(chip.l2.partitions + 1) / 2.0;
        let fills = sites.iter().map(|amounts| amounts.traffic()[1]).sum::<f64>() * copies / sectors;
        let (dirtied, most) = (
            sites.iter().map(|it| it[MemoryWrite]).sum::<f64>(),
            sectors * f64::from(chip.l2.max_dirty_percent) / 100.0,
        );
        let pushed_out = (2.0 * fills - 1.0).clamp(0.0, 1.0);
        let doubt = if dirtied > most / 2.0 { 1.0 } else { pushed_out };
        if !is_unfilled {
            return Self { least_kept: 0.0, earlier_written: 0, doubt };
        }
        let earlier_written = (pushed_out * f64::from(chip.background.dirty_sectors)) as u64;
        Self { least_kept: (1.0 / fills).min(most / dirtied).min(1.0), earlier_written, doubt }
    }
}

/// The same profile, with a site for the write-backs of what was dirty before the launch.
pub fn with_earlier_data(ran: &Launch) -> Launch {
    let mut launch = ran.clone();
    if ran.buffers.iter().all(|buffer| buffer.kind != BufferKind::Earlier) {
        let class = Class { space: Space::Other, operation: Operation::Store, host: false, read_only_path: false };
        launch.sites.push(Site {
            access: None,
            buffer: ran.buffers.len(),
            class,
            counts: Counts::default(),
            sample: None,
        });
        launch.buffers.push(Buffer {
            kind: BufferKind::Earlier,
            symbol: None,
            argument: None,
            other_arguments: vec![],
            address: 0,
            size: 0,
        });
    }
    launch
}

/// `ran` is the profile of what was modelled. Of the dirty data that would be left in L2, so many times as much is.
pub fn counts(ran: &Launch, sites: &[Amounts], leftovers: &Leftovers, dirty: f64) -> Vec<Counts> {
    let mut all: Vec<_> = ran.sites.iter().zip(sites).map(|(site, amounts)| rounded(site, amounts)).collect();
    balance(ran, &mut all);
    for (_, counts) in
        ran.sites.iter().zip(&mut all).filter(|(site, _)| ran.buffers[site.buffer].kind == BufferKind::Earlier)
    {
        counts[MemoryWrite] += (leftovers.earlier_written.saturating_sub(counts[MemoryWrite]) as f64 / dirty) as u64;
    }
    let is_kept = |site: &Site| site.access.is_some() && site.class.operation != Operation::Load && !site.class.host;
    let mut writes: Vec<_> = ran.sites.iter().zip(&mut all).filter(|(site, _)| is_kept(site)).collect();
    // A line's dirty sectors pass from writer to writer, so they balance only over all of them.
    let arrived = |counts: &Counts| counts.sum(Event::L2_HITS) + counts.sum(Event::L2_MISSES) + counts[DirtyAdopted];
    let arrived: u64 = writes.iter().map(|(_, counts)| arrived(counts)).sum();
    let overwritten = writes.iter().map(|(_, counts)| counts[Overwritten]).sum::<u64>().min(arrived);
    apportion(overwritten, writes.iter_mut().map(|(_, counts)| &mut counts[Overwritten]).collect());
    apportion(arrived - overwritten, writes.iter_mut().map(|(_, counts)| &mut counts[MemoryWrite]).collect());
    for (site, counts) in writes {
        let left = (site.counts[LeftDirty] as f64).max(leftovers.least_kept * counts[MemoryWrite] as f64);
        counts[LeftDirty] = ((left * dirty) as u64).min(counts[MemoryWrite]);
        counts[MemoryWrite] -= counts[LeftDirty];
    }
    all
}

fn rounded(site: &Site, amounts: &Amounts) -> Counts {
    if site.access.is_none() {
        return site.counts.clone();
    }
    let (mut counts, looked_up) = (amounts.rounded(), [Event::L1_HITS, Event::L1_MISSES].concat());
    share_out(&mut [&mut counts], &looked_up, amounts.sum(&looked_up).round() as u64);
    counts
}

/// Restores the balances that held in what was modelled. Requests of several sites can join, and then balance only together.
fn balance(ran: &Launch, all: &mut [Counts]) {
    for (number, (left, right)) in BALANCES.into_iter().enumerate() {
        let (left, right) = (left.concat(), right.concat());
        // A load's misses leave L1, and all that a store looks up.
        for is_load in [true, false].into_iter().filter(|&is_load| number > 1 || is_load == (number == 0)) {
            let is_own = |site: &Site| site.access.is_some() && is_load == (site.class.operation == Operation::Load);
            let (mut joined, mut ran_together) = (vec![], Counts::default());
            for (site, counts) in ran.sites.iter().zip(&mut *all).filter(|(site, _)| is_own(site)) {
                if site.counts.sum(&left) == site.counts.sum(&right) {
                    let total = counts.sum(&left);
                    share_out(&mut [counts], &right, total);
                } else {
                    ran_together += &site.counts;
                    joined.push(counts);
                }
            }
            if ran_together.sum(&left) == ran_together.sum(&right) {
                let total = joined.iter().map(|counts| counts.sum(&left)).sum();
                share_out(&mut joined, &right, total);
            }
        }
    }
}

/// Makes some events of some sites add up to a total.
fn share_out(sites: &mut [&mut Counts], events: &[Event], total: u64) {
    let mut parts: Vec<u64> = sites.iter().flat_map(|counts| events.iter().map(|&event| counts[event])).collect();
    apportion(total, parts.iter_mut().collect());
    for (counts, parts) in sites.iter_mut().zip(parts.chunks(events.len())) {
        events.iter().zip(parts).for_each(|(&event, &part)| counts[event] = part);
    }
}
