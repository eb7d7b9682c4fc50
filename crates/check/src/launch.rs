//! The check of one launch.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;
use warpgrind_compile::Origin;
use warpgrind_exec::Geometry;
use warpgrind_profile::{Deed, Party};

use crate::code::Code;
use crate::found::{Cases, Found};
use crate::memory::{LINES_IN_PAGE, Memory, PageBytes, Precedence};
use crate::order::{BlockOrder, Others};
use crate::shadow::{Line, LocalShadow, Pages, SharedShadow};
use crate::suspects::{EndedWarps, Suspects};

pub struct Setup {
    pub geometry: Geometry,
    /// What the kernel declared or was given.
    pub shared_bytes: u32,
    /// Before Volta, a warp's lanes never ran ahead of each other.
    pub in_lockstep: bool,
    /// If not, only shared memory is shadowed.
    pub is_whole: bool,
    /// The only global memory that the kernel can write, if that is known.
    pub writable: Option<Vec<Range<u64>>>,
    /// Memory in which threads allocate, and so take each other's place.
    pub heap: Range<u64>,
    /// Only if the program has several streams.
    pub precedence: Option<Precedence>,
    /// Whether each access takes effect before another warp runs. One host thread then has to run all blocks.
    pub is_serial: bool,
}

/// How blocks make clusters. Without any, each block is its own.
pub(crate) struct Grid {
    sizes: [u32; 3],
    cluster: [u32; 3],
    pub in_lockstep: bool,
}

impl Grid {
    pub fn blocks_in_cluster(&self) -> usize {
        self.cluster.iter().product::<u32>() as usize
    }

    /// The number of its cluster's first block, and its own rank.
    pub fn cluster_of(&self, block: u32) -> (u32, usize) {
        if self.cluster == [1; 3] {
            return (block, 0);
        }
        let ([x, y, _], [wide, high, deep]) = (self.sizes, self.cluster);
        let rank = block % x % wide + wide * (block / x % y % high + high * (block / x / y % deep));
        (block - self.member(0, rank as usize), rank as usize)
    }

    pub fn member(&self, first: u32, rank: usize) -> u32 {
        let ([x, y, _], [wide, high, _], rank) = (self.sizes, self.cluster, rank as u32);
        first + rank % wide + x * (rank / wide % high + y * (rank / wide / high))
    }
}

#[derive(Default)]
pub(crate) struct Cluster {
    pub orders: Vec<BlockOrder>,
    pub shared: Vec<SharedShadow>,
    /// For each warp of each block.
    pub local: Vec<LocalShadow>,
    pub tensor: Vec<Vec<Line>>,
    /// What was released at its even barriers, and at its odd ones.
    pub arrived: [Others; 2],
    pub running_blocks: usize,
}

/// What the warps of some SMs share. One host thread has it at a time.
#[derive(Default)]
pub struct Worker {
    /// By their first blocks.
    pub(crate) clusters: FxHashMap<u32, usize>,
    pub(crate) slots: Vec<Cluster>,
    pub(crate) vacant: Vec<usize>,
    pub(crate) common: Common,
}

#[derive(Default)]
pub(crate) struct Common {
    /// What was released to all blocks at each word.
    pub flags: FxHashMap<u64, Others>,
    /// For each access, addresses that it can read without any check.
    pub quiet: Vec<Range<u64>>,
    /// The answers of [`crate::flow::is_past`].
    pub is_past: FxHashMap<(Origin, Origin), bool>,
    pub cases: Cases,
    pub suspects: Suspects,
    pub ended: EndedWarps,
}

impl Worker {
    pub(crate) fn slot_of(&mut self, check: &Check, first_block: u32) -> usize {
        *self.clusters.entry(first_block).or_insert_with(|| {
            let slot = self.vacant.pop().unwrap_or(self.slots.len());
            self.slots.resize_with(self.slots.len().max(slot + 1), Cluster::default);
            self.common.quiet.resize(check.code.sites.len(), 0..0);
            let (cluster, blocks, geometry) =
                (&mut self.slots[slot], check.grid.blocks_in_cluster(), &check.setup.geometry);
            cluster.orders.resize_with(blocks, BlockOrder::default);
            cluster.shared.resize_with(blocks, SharedShadow::default);
            cluster.local.resize_with(blocks * geometry.warps_per_block() as usize, LocalShadow::default);
            cluster.local.iter_mut().for_each(LocalShadow::clear);
            cluster.tensor.clear();
            cluster.tensor.resize_with(blocks, Vec::new);
            for (rank, (order, shared)) in cluster.orders.iter_mut().zip(&mut cluster.shared).enumerate() {
                order.start(check.grid.member(first_block, rank), geometry.threads_per_block());
                shared.start(order.number, check.setup.shared_bytes);
            }
            (cluster.arrived, cluster.running_blocks) = (Default::default(), blocks);
            slot
        })
    }
}

pub struct Check {
    pub code: Arc<Code>,
    pub setup: Setup,
    pub(crate) grid: Grid,
    pub(crate) pages: Pages,
    /// Whether it talks to the host or to other work while it runs, which may order it in ways that are not seen.
    pub(crate) talks: AtomicBool,
    workers: Vec<Mutex<Worker>>,
}

impl Check {
    pub fn new(code: Arc<Code>, setup: Setup) -> Self {
        let Geometry { grid: sizes, cluster, sms, .. } = setup.geometry;
        let grid = Grid { sizes, cluster: cluster.unwrap_or([1; 3]), in_lockstep: setup.in_lockstep };
        let workers = std::iter::repeat_with(Mutex::default).take(sms as usize);
        Self { code, setup, grid, pages: Pages::default(), talks: AtomicBool::new(false), workers: workers.collect() }
    }

    /// SMs that take turns share one, so their blocks can reach each other.
    pub fn worker(&self, sm: usize, takes_turns: bool) -> MutexGuard<'_, Worker> {
        self.workers[if takes_turns { 0 } else { sm }].lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn workers(&mut self) -> impl Iterator<Item = &mut Worker> {
        self.workers.iter_mut().map(|worker| worker.get_mut().unwrap_or_else(PoisonError::into_inner))
    }

    /// For a launch that is not running: what it has written is set for all, and what others have is for it.
    fn exchange_writes(&mut self, memory: &mut Memory) {
        let mut pages: Vec<_> =
            self.pages.iter_mut().filter_map(|(number, page)| Some((number, page.unset.as_mut()?))).collect();
        pages.sort_unstable_by_key(|(number, _)| *number);
        for (number, unset) in pages {
            memory.unset.keep(number, unset);
            **unset = memory.unset.page(number).copied().unwrap_or([0; LINES_IN_PAGE]);
        }
        self.workers().for_each(|worker| worker.common.quiet.fill(0..0));
    }

    /// It waits for something outside it, or is about to go on from there.
    pub fn pause(&mut self, memory: &mut Memory) {
        self.exchange_writes(memory);
        *self.talks.get_mut() = true;
    }

    /// Adds its accesses to the history of the streams, and gives what was found, in the order of the blocks.
    pub fn finish(mut self, memory: &mut Memory, describe: impl Fn(Origin, Deed) -> Party) -> Vec<Found> {
        self.exchange_writes(memory);
        if let Some(work) = self.setup.precedence.as_ref().filter(|_| !self.talks.load(Relaxed)) {
            let (mut parties, mut last) = (FxHashMap::default(), Arc::<PageBytes>::default());
            for (number, page) in self.pages.iter_mut() {
                for (access, class, bytes) in std::mem::take(&mut page.uses) {
                    let site = &self.code.sites[access as usize];
                    let party =
                        parties.entry(site.place).or_insert_with(|| Arc::new(describe(site.origin, site.deed())));
                    if *last != *bytes {
                        last = bytes.into();
                    }
                    memory.history.add(number, work, class, last.clone(), party.clone());
                }
            }
        }
        let ended: Vec<_> = self.workers().map(|worker| std::mem::take(&mut worker.common.ended)).collect();
        let (code, mut found) = (self.code.clone(), vec![]);
        for Common { mut cases, mut suspects, .. } in self.workers().map(|worker| std::mem::take(&mut worker.common)) {
            suspects.settle(&code, &mut cases, |warp| ended.iter().find_map(|ended| ended.ends_of(warp)));
            suspects.report_all(&mut cases);
            found.append(&mut cases.all);
        }
        found.sort_by_key(Found::block);
        found
    }
}
