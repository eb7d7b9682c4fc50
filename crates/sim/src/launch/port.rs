//! An SM's load-store unit, as the running warp sees it: it passes each access to the memory model, and keeps the time.

use std::collections::BTreeMap;

use warpgrind_chip::LINE_BYTES;
use warpgrind_compile::Work;
use warpgrind_exec::{
    AsyncCopy, Batch, CacheHint, Contiguous, Crossing, Observer, OrderedQueue, SmState, Target, TensorCells,
    TensorTimes, TensorWork,
};
use warpgrind_lanes::{Addresses, Mask, Run, has_lane, vectorised};
use warpgrind_memory::{Execution, Range, Served, Site, SmMemory, SmWorkspace};
use warpgrind_profile::{BufferKind, Sample};

use super::activity::SegmentCounts;
use super::buffers::fixed_number;
use super::gates::{Entry, GateState};
use super::leaps::{LoopState, Places};
use super::prefetch::{Accessor, GridPosition};
use super::region::Region;
use super::sm::Epoch;
use super::tensor::TensorClock;
use super::timing::{Retries, SmClock, WarpClock};
use super::{Awaited, Plan, async_copy};
use crate::trial::{Recording, Step, Way};

/// A loop gives other warps their turn after this many issue slots.
const QUANTUM: u32 = 512;

/// An instruction's first few executions on each SM can become its sample, and ever fewer of the later ones.
#[inline(always)]
fn is_sampled(execution: u64) -> bool {
    execution & execution.wrapping_sub(1) <= 2
}

/// L1 hands over a word for each lane in a cycle, even if all want the same.
#[inline(always)]
fn returning(served: Served, width: u32, lanes: u32) -> Served {
    Served { passes: served.passes.max(width * lanes / 128), ..served }
}

/// An access that hardware would let pass, though it is outside its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overrun {
    pub block: u64,
    pub warp: u32,
    pub lane: usize,
    pub address: u64,
    pub target: Target,
}

/// What the SMs of a group use one after another.
#[derive(Default)]
pub struct GroupState {
    pub memory: SmWorkspace,
    /// One for each access.
    pub regions: Vec<Region>,
    /// One for each of the kernel's segments.
    pub segments: Vec<SegmentCounts>,
    /// The first of each access.
    pub overruns: BTreeMap<u32, Overrun>,
    /// With their costs.
    pub samples: BTreeMap<Site, (u32, Sample)>,
    /// Empty in all groups but the first.
    pub recording: Recording,
    /// Since [`GroupState::forget_traffic`]: whether there was a store that is not ordered, and what was accessed.
    pub has_stored: bool,
    pub has_read: Awaited,
    /// One for each of a skeleton's.
    pub gates: Vec<GateState>,
    pub loops: Vec<LoopState>,
    pub entry: Entry,
    pub striped: warpgrind_exec::Striped,
    pub told: super::hinted::Told,
}

impl GroupState {
    /// Each instruction then has to search for its memory again, which is when its traffic is noted.
    pub fn forget_traffic(&mut self) {
        self.regions.fill(Region::NONE);
        (self.has_stored, self.has_read) = (false, Awaited::Nothing);
    }
}

/// What an SM's warps leave behind, for each other or until its epoch ends.
#[derive(Default)]
pub struct Pending {
    pub ordered: OrderedQueue,
    /// The [`Region::bar_of`] each buffer that has a write in the ordered queue.
    pub written: u64,
    pub printed: Vec<u8>,
    pub printed_too_much: bool,
    pub units: SmState,
    pub tensor: TensorClock,
    pub retries: Retries,
    pub places: Places,
}

pub(super) type Modelled<'a> = Port<'a, true>;

pub(super) struct Port<'a, const MODELLED: bool> {
    pub plan: &'a Plan<'a>,
    pub epoch: &'a Epoch<'a>,
    pub group: &'a mut GroupState,
    pub memory: &'a mut SmMemory,
    pub pending: &'a mut Pending,
    pub clock: &'a mut SmClock,
    pub warp: WarpClock,
    /// What the warp has done in this turn.
    pub turn: Work,
    /// The warp's place among all that the chip can hold.
    pub warp_slot: u64,
    pub block: u64,
    pub position: &'a GridPosition,
    pub warp_in_block: u32,
    /// Lanes of the current request that are still to go to other buffers.
    pub split_off: Mask,
    /// The [`Region::bars`] that now hold.
    pub barred: u64,
}

impl Observer for Modelled<'_> {
    #[inline(always)]
    fn executed(&mut self, work: &Work) {
        self.turn = self.turn + *work;
    }

    #[inline(always)]
    fn ended(&mut self, segment: u32, lanes: Mask) {
        let counts = &mut self.group.segments[segment as usize];
        (counts.executions, counts.lanes) = (counts.executions + 1, counts.lanes + u64::from(lanes.count_ones()));
        self.warp.ended(segment, &self.plan.request.kernel.segments.demands[segment as usize]);
    }

    #[inline(always)]
    fn slots_left(&self) -> u32 {
        QUANTUM.saturating_sub(self.turn.issue)
    }

    #[inline(always)]
    fn waits_for_loads(&self) -> bool {
        self.warp.has_to_wait()
    }

    #[inline(always)]
    fn contiguous(&mut self, access: u32, shape: Contiguous) {
        let Contiguous { is_load, low, stride, width, reads_one_line } = shape;
        let (region, bytes) = (&mut self.group.regions[access as usize], 31 * stride + width);
        // The shift is of whole lines, which the compiler should know.
        let (site, range) = (region.site, Range { start: low.wrapping_add(region.shift & !127), bytes, threads: 32 });
        let (now, backlog) = self.clock.next_access(&self.warp, self.turn.cycles);
        // Each case ends on its own, so that what a hit leaves out is not tested for.
        if reads_one_line
            && !region.missed
            && let Some(served) = self.memory.contiguous_hit(site, now, range)
        {
            return self.end_contiguous(site, shape, now, served);
        }
        let accessor = Accessor { block: self.block, is_first_warp: self.warp_in_block == 0, position: self.position };
        region.prefetcher.for_range(&region.span, accessor, low, bytes.into());
        let execution = self.execution(access as usize, site, now, backlog);
        let served = self.memory.contiguous(&mut self.group.memory, &execution, is_load, range);
        self.group.regions[access as usize].missed = served.sectors_moved != 0;
        self.end_contiguous(site, shape, now, served);
    }

    #[inline(always)]
    fn shared(&mut self, access: u32, addresses: &Addresses) {
        let site = Site::new(access, fixed_number(BufferKind::Shared));
        let is_open = self.barred != Region::ALL_BARRED;
        let again = if is_open { self.memory.shared_again(&self.group.memory, site, addresses) } else { None };
        let Some(served) = again else {
            let vectors = self.plan.request.options.vectors;
            return vectorised!(vectors, || self.accessed(access, Target::Shared, addresses));
        };
        self.clock.served_in_shared(&mut self.warp, served);
        if is_sampled(served.executions) {
            self.sample(site, served.cost, addresses, 0);
        }
    }

    #[inline(always)]
    fn accessed(&mut self, access: u32, target: Target, addresses: &Addresses) {
        let (plan, index) = (self.plan, access as usize);
        let (route, region) = (&plan.request.kernel.routes[index], &self.group.regions[index]);
        let (now, backlog) = self.clock.next_access(&self.warp, self.turn.cycles);
        let (buffer, host, start) = match target {
            Target::Located => (region.site.buffer(), region.host, region.start),
            Target::Shared => (fixed_number(BufferKind::Shared), false, 0),
            Target::Local => (fixed_number(BufferKind::Local), false, 0),
        };
        let site = Site::new(access, buffer);
        let execution = self.execution(index, site, now, backlog);
        let miss_latency = if host { plan.request.chip.latency.host } else { execution.miss_latency };
        let continues = self.split_off & addresses.mask() != 0;
        let execution = Execution { host, continues, miss_latency, ..execution };
        self.split_off &= !addresses.mask();
        let (workspace, shift, is_constant) = (&mut self.group.memory, region.shift, region.constant);
        let served = match target {
            Target::Located if is_constant => self.memory.constant(workspace, route, execution, addresses, shift),
            Target::Located if region.is_hinted || route.is_staged() => self.guided(index, &execution, addresses),
            Target::Located => self.memory.global(workspace, route, &execution, addresses, shift),
            Target::Shared => self.memory.shared(workspace, route, &execution, addresses),
            Target::Local => {
                self.memory.local(workspace, route, execution, addresses, plan.local.base_of(self.warp_slot))
            }
        };
        match target {
            Target::Shared => self.clock.served_in_shared(&mut self.warp, served),
            Target::Located if is_constant => {
                self.clock.served(&mut self.warp, now, Served { passes: 2 * served.passes, ..served })
            }
            // Its data goes to no register.
            _ if route.is_staged() => self.clock.served(&mut self.warp, now, served),
            _ => self.clock.served(
                &mut self.warp,
                now,
                returning(served, plan.bound.program.accesses[index].width, addresses.mask().count_ones()),
            ),
        }
        if target == Target::Shared && route.is_retried() {
            self.pending.retries.wait(plan.request.chip, (&mut self.warp, self.turn.cycles), self.block, addresses);
        }
        if self.group.recording.wants(self.warp_slot) {
            self.record(site, target, addresses, now);
        }
        if is_sampled(served.executions) {
            self.sample(site, served.cost, addresses, start);
        }
    }

    fn accessed_together(&mut self, access: u32, target: Target, addresses: &[u64], batch: Batch) {
        self.count_batch(access, target, addresses, batch);
    }

    #[inline(always)]
    fn hinted(&mut self, hint: CacheHint) {
        self.group.told.hint = hint;
    }

    fn crossed(&mut self, access: u32, crossing: Crossing) {
        self.count_crossing(access, crossing);
    }

    fn released(&self) -> u64 {
        self.now().max(self.clock.cluster_free()) + u64::from(self.plan.request.chip.gpc.release_cycles)
    }

    fn copying(&mut self, copy: &AsyncCopy) {
        (self.group.told.staged_to, self.group.told.staged_passes) = (copy.to, 0);
    }

    fn copied(&mut self, copy: &AsyncCopy, written: &Addresses) {
        let vectors = self.plan.request.options.vectors;
        vectorised!(vectors, self, copy, |this, copy| async_copy::count(this, copy, written));
    }

    #[inline(always)]
    fn passes_over(&mut self, gate: u32, work: &Work) -> bool {
        self.reach_gate(gate, work)
    }

    #[inline(always)]
    fn leaps(&mut self, number: u32) -> bool {
        self.begin_round(number)
    }

    #[inline(always)]
    fn passed_through(&mut self, gate: u32) {
        self.leave_gate(gate);
    }

    fn accessed_tensor_memory(&mut self, access: u32, cells: &TensorCells) {
        self.count_tensor_cells(access, cells);
    }

    fn queue_tensor_work(&mut self, work: TensorWork) -> TensorTimes {
        self.time_tensor_work(work)
    }

    fn now(&self) -> u64 {
        self.warp.after(self.turn.cycles)
    }

    fn remote_arrival(&self) -> u64 {
        self.now().max(self.clock.cluster_free()) + u64::from(self.plan.request.chip.latency.cluster)
    }

    fn data_ready(&mut self) -> &mut u64 {
        &mut self.warp.data_ready
    }
}

impl<'a> Modelled<'a> {
    #[inline(always)]
    fn execution(&self, access: usize, site: Site, now: u64, backlog: u32) -> Execution<'a> {
        let (miss_latency, l2, chance) = (self.epoch.miss_latencies[access], self.epoch.l2, self.block as u32);
        let Region { start, shift, .. } = self.group.regions[access];
        let first_line = (start.wrapping_add(shift) / LINE_BYTES) as u32;
        Execution {
            site,
            first_line,
            now,
            miss_latency,
            l2,
            backlog,
            chance,
            lost: self.clock.lost(&self.warp, self.turn.issue),
            warp: self.warp_slot as u8,
            host: false,
            continues: false,
        }
    }

    #[inline(always)]
    fn end_contiguous(&mut self, site: Site, shape: Contiguous, now: u64, served: Served) {
        self.clock.served(&mut self.warp, now, returning(served, shape.width, 32));
        if is_sampled(served.executions) {
            self.sample_run(site, served.cost, shape.low, shape.stride);
        }
    }

    #[cold]
    fn record(&mut self, site: Site, target: Target, addresses: &Addresses, now: u64) {
        let access = site.instruction().unwrap_or_default();
        let Region { start, shift, constant, .. } = self.group.regions[access];
        let way = match target {
            Target::Located if constant => return,
            Target::Located => Way::Global { start, shift },
            Target::Shared => Way::Shared,
            Target::Local => Way::Local { warp_base: self.plan.local.base_of(self.warp_slot) },
        };
        let (warp, block, miss_latency) = (self.warp_slot as usize, self.block, self.epoch.miss_latencies[access]);
        self.group.recording.push(Step { addresses: addresses.clone(), way, site, warp, block, now, miss_latency });
    }

    #[cold]
    fn sample_run(&mut self, site: Site, cost: u32, low: u64, stride: u32) {
        let (mut addresses, access) = (Addresses::default(), site.instruction().unwrap_or_default());
        addresses.set_run(low, Run::whole(stride));
        self.sample(site, cost, &addresses, self.group.regions[access].start);
    }

    #[cold]
    fn sample(&mut self, site: Site, cost: u32, addresses: &Addresses, start: u64) {
        // Among equals, a fuller warp shows the pattern better.
        let cost = cost << 6 | addresses.mask().count_ones();
        if self.group.samples.get(&site).is_none_or(|&(best, _)| cost > best) {
            let offset =
                |lane| has_lane(addresses.mask(), lane).then(|| addresses.of(lane).wrapping_sub(start).cast_signed());
            let sample = Sample { block: self.block, warp: self.warp_in_block, offsets: (0..32).map(offset).collect() };
            self.group.samples.insert(site, (cost, sample));
        }
    }
}
