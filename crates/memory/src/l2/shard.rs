//! A slice of L2 and its twin in the other partition, with the memory behind them, and the order in which they
//! take requests.

use warpgrind_lanes::{Vectors, prefetch, vectorised, warm};

use super::Transfer;
use super::merge::{OpenReads, Round};
use super::rules::Rules;
use super::set::{Set, Writes};
use super::slices::{Home, Rows, ShardLoad, Slices};
use crate::batch::RequestBatch;
use crate::request::{Kind, Request};
use crate::reuse::L2Reuse;
use crate::sectors::{Sectors, WHOLE_LINE};
use crate::tally::Tally;

/// A request's sets are fetched into the host's nearest cache this many requests ahead.
const LOOKAHEAD: usize = 4;

/// What a host thread needs to serve any shard.
#[derive(Debug, Default)]
pub struct L2Workspace {
    /// The home set of each request that is being served.
    sets: Vec<u32>,
    open_reads: OpenReads,
    /// For each instruction, its reads since they were last taken, and those that waited for memory.
    reads: Vec<[u32; 2]>,
}

impl L2Workspace {
    pub fn begin_launch(&mut self, instructions: usize) {
        self.reads.clear();
        self.reads.resize(instructions + 1, [0; 2]);
    }

    /// For each instruction that has read since the last call: its requests, and those that waited for memory.
    pub fn take_reads<'a>(mut workspaces: impl Iterator<Item = &'a mut Self>, mut report: impl FnMut(usize, u32, u32)) {
        let Some(first) = workspaces.next() else { return };
        for other in workspaces {
            for (sum, part) in first.reads.iter_mut().zip(&mut other.reads) {
                let [reads, slow] = std::mem::take(part);
                *sum = [sum[0] + reads, sum[1] + slow];
            }
        }
        for (position, [reads, slow]) in first.reads.iter_mut().map(std::mem::take).enumerate() {
            if position != 0 && reads != 0 {
                report(position - 1, reads, slow);
            }
        }
    }
}

#[derive(Debug)]
pub struct Shard {
    first_slice: usize,
    pairs: Vec<[Set; 2]>,
    pub(super) slices: Slices,
    pub(super) tally: Tally<Rows>,
    pub(super) reuse: Option<Box<L2Reuse>>,
}

impl Shard {
    pub(super) fn new(rules: Rules, first_slice: usize) -> Self {
        Self { first_slice, pairs: vec![], slices: Slices::new(rules), tally: Tally::default(), reuse: None }
    }

    pub fn take_load(&mut self) -> ShardLoad {
        std::mem::take(&mut self.slices.load)
    }

    /// Serves this shard's part of the batches, each in the order that it was sent.
    pub fn take(&mut self, vectors: Vectors, workspace: &mut L2Workspace, batches: &[RequestBatch]) {
        vectorised!(vectors, &mut *self, &mut workspace.sets, |this, sets| {
            let writes = this.find_sets(sets, batches);
            this.prepare(sets, writes);
        });
        if workspace.sets.is_empty() {
            return;
        }
        workspace.sets.extend([0; LOOKAHEAD]);
        let mut sets = &workspace.sets[..];
        for gpc in batches.chunk_by(|one, other| one.gpc == other.gpc) {
            let own = self.first_slice..=self.first_slice + self.slices.rules.partition_bit as usize;
            let sent: usize = gpc.iter().flat_map(|batch| own.clone().map(|slice| batch.queue(slice).len())).sum();
            let lifetime = self.slices.rules.open_reads.saturating_mul(gpc[0].cycles) / sent.max(1) as u32;
            let mut open_reads = workspace.open_reads.next_round(lifetime);
            let near = gpc[0].partition as usize;
            for batch in gpc {
                let requests = batch.queue(self.first_slice + near);
                self.serve::<false>(vectors, requests, &mut sets, &mut open_reads, &mut workspace.reads);
                if self.slices.rules.partition_bit != 0 {
                    let requests = batch.queue(self.first_slice + (near ^ 1));
                    self.serve::<true>(vectors, requests, &mut sets, &mut open_reads, &mut workspace.reads);
                }
            }
        }
    }

    pub(super) fn holds(&self, key: u32, sectors: Sectors) -> bool {
        let (rules, number) = (&self.slices.rules, self.slices.rules.home_set(key) as usize);
        let set = self.pairs.as_flattened().get(number);
        set.is_some_and(|set| set.launch >= rules.flushed_at && set.holds(key, sectors))
    }

    pub(super) fn limit_persisting(&mut self, ways: u32) {
        let absent = self.slices.rules.absent_ways;
        self.pairs.as_flattened_mut().iter_mut().for_each(|set| set.limit_persisting(ways, absent));
    }

    pub(super) fn forget(&mut self, buffer: u8) {
        self.pairs.as_flattened_mut().iter_mut().for_each(|set| set.forget(buffer));
    }

    /// Leaves what a copy or a fill has moved at its home.
    pub(super) fn keep_copied(&mut self, request: &Request, transfer: Transfer) {
        let number = self.slices.rules.home_set(request.key);
        self.prepare(&[number], false);
        let set = &mut self.pairs[number as usize / 2][number as usize % 2];
        let way = self.slices.touch(set, number as usize, request);
        set.fill(set.line(way), request.sectors(), WHOLE_LINE);
        match transfer {
            Transfer::Read => {}
            Transfer::Written => set.dirty.remove(way, request.sectors()),
            Transfer::Filled => {
                set.dirty.add(way, request.sectors());
                self.slices.limit_dirty(set, number as usize);
            }
        }
        self.slices.releases.clear();
    }

    /// Lists the requests' sets in the order of serving. Returns whether any request writes.
    #[inline(always)]
    fn find_sets(&mut self, sets: &mut Vec<u32>, batches: &[RequestBatch]) -> bool {
        let (rules, mut writes) = (self.slices.rules, false);
        sets.clear();
        for batch in batches {
            for far in 0..=rules.partition_bit {
                let home = (batch.partition ^ far) as usize;
                let requests = batch.queue(self.first_slice + home);
                sets.extend(requests.iter().map(|request| request.key));
                writes = writes || requests.iter().any(|request| request.kind() != Kind::Read);
                if let (Some(reuse), 0) = (&mut self.reuse, home) {
                    reuse.requests(requests);
                }
            }
        }
        for key in sets {
            *key = rules.home_set(*key);
        }
        writes
    }

    /// Brings the sets that requests need up to date, and into the host's cache. For many, a sweep of all is quicker.
    #[inline(always)]
    fn prepare(&mut self, sets: &[u32], writes: bool) {
        if self.pairs.is_empty() && !sets.is_empty() {
            self.allocate();
        }
        if sets.len() < self.pairs.len() {
            warm(sets.iter().map(|&set| &self.pairs[set as usize / 2]).map(|pair| pair[0].launch ^ pair[1].launch));
            for pair in sets.iter().map(|&set| set as usize / 2) {
                self.slices.catch_up(&mut self.pairs[pair], 2 * pair);
            }
            return;
        }
        warm(self.pairs.as_flattened().iter().map(|set| set.keys[0] ^ set.launch));
        for (number, pair) in self.pairs.iter_mut().enumerate() {
            self.slices.catch_up(pair, 2 * number);
        }
        if writes {
            warm(self.slices.writes.iter().map(|it| it.writers[0].position() as u32));
        }
    }

    /// The sets take no host memory until they are needed.
    #[cold]
    fn allocate(&mut self) {
        let rules = &self.slices.rules;
        let pairs = (0..rules.set_count()).step_by(2);
        self.pairs = pairs.map(|first| [first, first + 1].map(|number| Set::fresh(rules, number))).collect();
        self.slices.writes = vec![Writes::default(); 2 * self.pairs.len()];
    }

    /// Serves requests from SMs of the home's partition, or if `FAR`, of the other.
    #[inline(always)]
    fn serve<const FAR: bool>(
        &mut self,
        vectors: Vectors,
        requests: &[Request],
        sets: &mut &[u32],
        open: &mut Round,
        reads: &mut [[u32; 2]],
    ) {
        let homes = *sets;
        *sets = &homes[requests.len()..];
        if requests.is_empty() {
            return;
        }
        let (mut open, tally) = (open.borrowed(), &mut self.tally);
        vectorised!(vectors, &mut self.slices, &mut self.pairs[..], move |slices, pairs| {
            for (request, homes) in requests.iter().zip(homes.windows(LOOKAHEAD + 1)) {
                let (number, coming) = (homes[0] as usize, homes[LOOKAHEAD] as usize);
                prefetch_set(pairs.as_ptr().cast::<Set>().wrapping_add(coming));
                if FAR {
                    prefetch_set(pairs.as_ptr().cast::<Set>().wrapping_add(coming ^ 1));
                }
                let (home, rows) = (Home { pair: &mut pairs[number / 2], number }, tally.row(request.site));
                let slow = match request.kind() {
                    Kind::Read => match request.as_whole_line(Kind::Read) {
                        Some(whole) => slices.read::<FAR>(&whole, home, rows, &mut open),
                        None if request.has(Request::HINTED) => {
                            slices.hinted::<FAR>(vectors, request, home, rows, &mut open)
                        }
                        None => slices.read::<FAR>(request, home, rows, &mut open),
                    },
                    Kind::Write => {
                        prefetch_set(slices.writes.as_ptr().wrapping_add(coming));
                        match request.as_whole_line(Kind::Write) {
                            Some(whole) => slices.write::<FAR>(&whole, home, rows),
                            None if request.has(Request::HINTED) => {
                                _ = slices.hinted::<FAR>(vectors, request, home, rows, &mut open)
                            }
                            None => slices.write::<FAR>(request, home, rows),
                        }
                        continue;
                    }
                    Kind::Atomic if request.has(Request::HINTED) => {
                        slices.hinted::<FAR>(vectors, request, home, rows, &mut open)
                    }
                    Kind::Atomic => {
                        vectorised!(vectors, &mut *slices, rows, |slices, rows| slices.atomic(request, home, rows, FAR))
                    }
                };
                if let Some([all, waited]) = reads.get_mut(request.site.position()) {
                    (*all, *waited) = (*all + 1, *waited + u32::from(slow));
                }
            }
            slices.count_releases(tally);
        });
    }
}

/// A set, and its [`Writes`], each fill two lines of the host's cache.
#[inline(always)]
fn prefetch_set<T>(set: *const T) {
    prefetch(set);
    prefetch(set.wrapping_byte_add(64));
}
