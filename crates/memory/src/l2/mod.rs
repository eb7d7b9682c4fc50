//! L2: write-back slices in one partition or two.
//!
//! A line has a home slice, in front of its memory. An SM of the other partition reaches it through
//! the home's twin, which keeps a copy. Twins only ever talk to each other, so each pair of them is a
//! [`Shard`] that can take its requests at the same time as any other.

mod hinted;
mod merge;
mod read;
mod rules;
mod set;
mod shard;
mod slices;
mod write;

use warpgrind_chip::Chip;
use warpgrind_profile::{Counts, Curve, Event};

use self::rules::Rules;
pub use self::shard::{L2Workspace, Shard};
pub use self::slices::ShardLoad;
use crate::batch::SliceMap;
use crate::hints::L2Controls;
use crate::request::{Kind, Request};
use crate::reuse::L2Reuse;
use crate::sectors::{Sectors, covering};
use crate::tally::{Site, UnitCounts};

/// What the host has done with some memory between launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Read,
    /// A copy leaves its lines clean.
    Written,
    /// A fill is a kernel, and leaves them dirty.
    Filled,
}

#[derive(Debug)]
pub struct L2 {
    shards: Vec<Shard>,
    map: SliceMap,
    chip: Chip,
}

impl L2 {
    pub fn new(chip: &Chip) -> Self {
        let (rules, first_slices) =
            (Rules::new(chip), (0..chip.l2.slices as usize).step_by(chip.l2.partitions as usize));
        Self {
            shards: first_slices.map(|first| Shard::new(rules, first)).collect(),
            map: SliceMap::new(chip),
            chip: chip.clone(),
        }
    }

    pub fn shards(&mut self) -> &mut [Shard] {
        &mut self.shards
    }

    /// Whether a line's home has these sectors.
    #[inline(never)]
    pub(crate) fn holds(&self, line: u32, sectors: Sectors) -> bool {
        let (home, key) = self.map.home(line);
        self.shards[home >> (self.chip.l2.partitions - 1)].holds(key, sectors)
    }

    pub fn begin_launch(&mut self, flush: bool) {
        self.shards.iter_mut().for_each(|shard| shard.slices.begin_launch(flush));
        match &mut self.shards[0].reuse {
            Some(reuse) if !flush => reuse.begin_launch(),
            reuse => *reuse = Some(Box::new(L2Reuse::new(&self.chip))),
        }
    }

    /// For the launch that has just begun.
    pub fn control(&mut self, controls: &L2Controls) {
        for shard in &mut self.shards {
            let before = shard.slices.rules.persisting_ways;
            shard.slices.rules.control(&self.chip, controls);
            if shard.slices.rules.persisting_ways < before {
                shard.limit_persisting(shard.slices.rules.persisting_ways);
            }
        }
    }

    /// All lines go by age again.
    pub fn reset_persisting(&mut self) {
        self.shards.iter_mut().for_each(|shard| shard.limit_persisting(0));
    }

    /// Drops a buffer's clean lines, and counts nothing.
    pub fn forget(&mut self, buffer: u8) {
        self.shards.iter_mut().for_each(|shard| shard.forget(buffer));
    }

    /// Counts traffic that does not pass through the model, on every slice alike as far as it divides.
    pub fn add_background(&mut self, site: Site, events: &[Event], sectors: u64) {
        let (slices, partitions) = (u64::from(self.chip.l2.slices), self.chip.l2.partitions as usize);
        for number in 0..slices.min(sectors) {
            let row = &mut self.shards[number as usize / partitions].tally.row(site)[number as usize % partitions];
            events.iter().for_each(|&event| row[event] += (sectors + slices - 1 - number) / slices);
        }
    }

    /// It leaves its data at home in L2, and is not counted.
    pub fn transfer(&mut self, address: u64, bytes: u64, transfer: Transfer) {
        self.begin_launch(false);
        // Nothing before the end of a long transfer can still be here.
        let tail = bytes.min(u64::from(self.chip.l2.size_kib) * 2048);
        for (line, sectors) in covering(address + bytes - tail, tail) {
            let (home, key) = self.map.home(line);
            let request = Request::new(Kind::Read, Site::EARLIER, sectors, 0).to(key);
            let shard = &mut self.shards[home / self.chip.l2.partitions as usize];
            shard.keep_copied(&request, transfer);
            if let (Some(reuse), 0) = (&mut shard.reuse, home) {
                reuse.requests(&[request]);
            }
        }
        self.take_counts();
    }

    /// Misses against size, for a launch whose loads asked L2 for this many sectors.
    pub fn curve(&self, loaded_sectors: u64) -> Option<Curve> {
        self.shards[0].reuse.as_ref()?.curve(loaded_sectors)
    }

    /// So far, with a site once for each slice that it reached.
    pub fn counts(&self) -> impl Iterator<Item = (Site, Counts)> {
        let sites = self.shards.iter().flat_map(|shard| shard.tally.iter());
        sites.flat_map(|(site, rows)| rows.iter().filter_map(move |row| Some((site, row.counts()?))))
    }

    /// Each slice's counts: those of the first partition, and then those of the second.
    pub fn take_counts(&mut self) -> Vec<UnitCounts> {
        let shards = self.shards.len();
        let mut slices: Vec<_> = (0..self.chip.l2.slices).map(|_| UnitCounts::default()).collect();
        for (number, shard) in self.shards.iter_mut().enumerate() {
            shard.slices.history.take_evictions(&mut slices[number].evictions);
            for (site, rows) in shard.tally.take() {
                for (unit_counts, row) in slices[number..].iter_mut().step_by(shards).zip(rows) {
                    unit_counts.sites.extend(row.counts().map(|counts| (site, counts)));
                }
            }
        }
        slices
    }
}
