//! What one SM does with a warp's access, up to the requests that it sends to L2.

mod atomic;
mod cluster;
mod contiguous;
mod fills;
mod load;
mod merge;
mod recount;
mod request;
mod retried;
mod spaces;
mod staged;
mod store;
mod trips;

use warpgrind_chip::{Chip, Latency, LocalPolicy, Lsu, Merging, Replacement};
use warpgrind_lanes::{Addresses, LANES, Mask, Vectors, vectorised};
use warpgrind_profile::{Counts, Curve, Event, Operation};

pub use self::contiguous::Range;
use self::fills::Fills;
use self::merge::MergeBuffer;
pub use self::recount::Totals;
use self::request::Shape;
use self::trips::Trips;
pub use self::trips::{Congestion, delay};
use crate::banks::{Banks, Patterns};
use crate::coalesce::Coalescer;
use crate::history::History;
use crate::l1::Cache;
use crate::l2::L2;
use crate::outbox::Outbox;
use crate::reuse::L1Reuse;
use crate::route::Route;
use crate::sectors::Sectors;
use crate::tally::{Site, SmRow, Tally, UnitCounts};

/// Fetching all of L1's tags into the host's cache pays once a stretch looks up this many lines.
const WORTH_WARMING: u64 = 32;

/// One execution of a memory instruction.
#[derive(Clone, Copy, Debug, Default)]
pub struct Execution<'a> {
    pub site: Site,
    /// The buffer's first line.
    pub first_line: u32,
    /// Whether the buffer is in host memory.
    pub host: bool,
    /// Whether other lanes of the same request went to another buffer, and were counted first.
    pub continues: bool,
    /// The SM's clock.
    pub now: u64,
    /// How long its answers from beyond L1 have lately taken on average.
    pub miss_latency: u32,
    /// While L2 stands still. Its tags then say which lines have to come from memory.
    pub l2: Option<&'a L2>,
    /// How long a request waits behind earlier ones before it leaves the SM.
    pub backlog: u32,
    /// Any number that differs from one SM to the next.
    pub chance: u32,
    /// The cycles that its warp has lost at the schedulers in this turn, if that began with the arrival of data.
    pub lost: f32,
    /// The warp's place in its SM.
    pub warp: u8,
}

/// What SMs that never run at the same time can share.
#[derive(Debug, Default)]
pub struct SmWorkspace {
    pub outbox: Outbox,
    pub fills: Fills,
    coalescer: Coalescer,
    /// L1's set for each line of a request.
    sets: [u32; LANES],
    patterns: Patterns,
    written_back: Vec<(Site, u64)>,
}

/// What an access cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct Served {
    /// Cycles for which it kept the load-store unit busy.
    pub passes: u32,
    /// Cycles until a load's data is there.
    pub latency: u32,
    /// Sectors that it moved between the SM and L2. Beside `passes`, the two would be read in one stalling load.
    pub sectors_moved: u32,
    /// Sectors, or passes through the banks.
    pub cost: u32,
    /// How often this SM has now run the instruction on this buffer.
    pub executions: u64,
}

impl Served {
    /// With another request of the same instruction.
    fn and(self, next: Self) -> Self {
        Self {
            passes: self.passes + next.passes,
            sectors_moved: self.sectors_moved + next.sectors_moved,
            latency: self.latency.max(next.latency),
            cost: self.cost + next.cost,
            executions: next.executions,
        }
    }
}

/// The chip's rules that every access consults.
#[derive(Clone, Debug)]
struct Rules {
    vectors: Vectors,
    banks: Banks,
    latency: Latency,
    trips: Trips,
    fills_lines: bool,
    writes_back: bool,
    threads_per_lookup: u32,
    threads_per_word_request: u32,
    store_merge_cycles: u32,
    merging: Merging,
    lsu: Lsu,
}

impl Rules {
    /// The passes through a sectored L1's tag stage.
    #[inline(always)]
    fn wavefronts(&self, lines: u32) -> u64 {
        (((lines - 1) >> self.lsu.lines_per_wavefront.trailing_zeros()) + 1).into()
    }
}

/// Clones of a new one share its read-only tables.
#[derive(Clone, Debug)]
pub struct SmMemory {
    has_shortcut: bool,
    rules: Rules,
    l1: Cache,
    tally: Tally<SmRow>,
    lines_looked_up: u64,
    waiting_stores: MergeBuffer,
    waiting_reads: MergeBuffer,
    read_only: Cache,
    constants: Cache,
    reuse: Option<Box<L1Reuse>>,
}

impl SmMemory {
    pub fn new(chip: &Chip, vectors: Vectors) -> Self {
        Self {
            has_shortcut: false,
            rules: Rules {
                vectors,
                banks: Banks::new(&chip.shared),
                latency: chip.latency.clone(),
                trips: Trips::new(chip, Congestion::default()),
                fills_lines: chip.l1.fill_bytes == 128,
                writes_back: chip.l1.local == LocalPolicy::WriteBack,
                threads_per_lookup: chip.l1.threads_per_lookup,
                threads_per_word_request: chip.l1.threads_per_request[0],
                store_merge_cycles: chip.l1.store_merge_cycles,
                merging: chip.merging,
                lsu: chip.lsu,
            },
            l1: Cache::of(&chip.l1),
            tally: Tally::default(),
            lines_looked_up: 0,
            waiting_stores: MergeBuffer::new(chip.merging.entries),
            waiting_reads: MergeBuffer::new(chip.merging.entries),
            read_only: Cache::new(chip.l1.read_only_kib * 1024, chip.l1.ways, Replacement::Lru, None),
            constants: Cache::new(chip.constant.size_kib * 1024, chip.l1.ways, Replacement::Lru, None),
            reuse: None,
        }
    }

    /// Nothing in an SM's caches outlives a launch.
    pub fn begin_launch(&mut self, l1_bytes: u32) {
        [&mut self.l1, &mut self.read_only, &mut self.constants].into_iter().for_each(Cache::clear);
        self.l1.resize(l1_bytes);
        let empty = MergeBuffer::new(self.rules.merging.entries);
        (self.waiting_stores, self.waiting_reads, self.reuse) = (empty.clone(), empty, None);
        let rules = &self.rules;
        self.has_shortcut = !rules.fills_lines && !rules.writes_back && rules.threads_per_lookup == 32;
    }

    /// Drops L1's lines and counts nothing, unless some may be dirty.
    pub fn forget(&mut self) {
        if !self.rules.writes_back {
            self.l1.clear();
        }
    }

    /// Estimates L1's misses against its size, for the launch that has just begun.
    pub fn begin_curve(&mut self) {
        self.reuse = Some(Box::new(L1Reuse::new(self.l1.bytes(), self.rules.fills_lines)));
    }

    pub fn take_curve(&mut self) -> Option<Curve> {
        self.reuse.take()?.curve()
    }

    /// The SM is about to run for a while, after others have had the host's cache.
    pub fn resume(&mut self) {
        if std::mem::take(&mut self.lines_looked_up) >= WORTH_WARMING {
            self.l1.warm();
        }
    }

    pub fn set_congestion(&mut self, chip: &Chip, congestion: Congestion) {
        self.rules.trips = Trips::new(chip, congestion);
    }

    /// So far.
    pub fn counts(&self) -> impl Iterator<Item = (Site, Counts)> {
        self.tally.iter().filter_map(|(site, row)| Some((site, row.counts()?)))
    }

    pub fn take_counts(&mut self) -> UnitCounts {
        let sites = self.tally.take().filter_map(|(site, row)| Some((site, row.counts()?))).collect();
        let mut unit_counts = UnitCounts { sites, ..UnitCounts::default() };
        for cache in [&mut self.l1, &mut self.read_only, &mut self.constants] {
            cache.history.take_evictions(&mut unit_counts.evictions);
        }
        unit_counts
    }

    /// An access to global memory. The addresses plus `shift` are the model's.
    #[inline(always)]
    pub fn global(
        &mut self,
        workspace: &mut SmWorkspace,
        route: &Route,
        execution: &Execution,
        addresses: &Addresses,
        shift: u64,
    ) -> Served {
        match addresses.run() {
            Some(run) if self.has_shortcut && route.is_plain && run.stride <= route.width && !execution.continues => {
                let bytes = if run.stride == 0 { 1 } else { run.lanes } * route.width;
                let range = Range { start: addresses.low().wrapping_add(shift), bytes, threads: run.lanes };
                self.contiguous(workspace, execution, route.operation == Operation::Load, range)
            }
            _ => self.any_global(workspace, route, execution, addresses, shift),
        }
    }

    #[inline(always)]
    fn any_global(
        &mut self,
        workspace: &mut SmWorkspace,
        route: &Route,
        execution: &Execution,
        addresses: &Addresses,
        shift: u64,
    ) -> Served {
        vectorised!(self.rules.vectors, self, workspace, move |this, workspace| {
            let (Route { operation, width, retention, .. }, mut served) = (*route, Served::default());
            let used_bytes = match operation {
                Operation::Load | Operation::Store => {
                    let (threads, handling) = (route.threads_per_request, route.global);
                    let shape = Shape { operation, shift, width, threads, handling, retention };
                    this.transfer(workspace, execution, addresses, shape, &mut served)
                }
                Operation::Atomic | Operation::Reduction => {
                    this.atomic(workspace, route, execution, addresses, shift, &mut served)
                }
            };
            this.count_instruction(execution, addresses.mask(), used_bytes, used_bytes.div_ceil(32), &mut served);
            served
        })
    }

    #[inline(always)]
    fn count_instruction(
        &mut self,
        execution: &Execution,
        mask: Mask,
        used_bytes: u32,
        ideal: u32,
        served: &mut Served,
    ) {
        count_instruction(self.tally.row(execution.site), execution, mask, used_bytes, ideal, served);
    }
}

#[inline(always)]
fn count_instruction(
    row: &mut SmRow,
    execution: &Execution,
    mask: Mask,
    used_bytes: u32,
    ideal: u32,
    served: &mut Served,
) {
    row[Event::Instructions] += u64::from(!execution.continues);
    row[Event::Threads] += u64::from(mask.count_ones());
    row[Event::UsedBytes] += u64::from(used_bytes);
    row[Event::Ideal] += u64::from(ideal);
    served.executions = row[Event::Instructions];
}

#[inline(always)]
fn count_misses(row: &mut SmRow, history: &mut History, line: u32, missing: Sectors, buffer: u8, is_store: bool) {
    row.add_misses(Event::L1MissFirstTouch, missing, history.explain(line, missing, buffer, is_store));
}
