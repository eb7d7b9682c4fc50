//! One turn of a warp, as the watcher that the executor tells.

mod accesses;
mod barriers;
mod copies;
mod flags;
mod global;
mod misuse;
mod reports;
mod tensor;

use warpgrind_compile::Origin;
use warpgrind_compile::windows::{OFFSET_BITS, OFFSET_MASK};
use warpgrind_exec::{AsyncCopy, BulkCopy, Delivery, Source, Stop, Touch, UnsetBytes, Use, Watcher};
use warpgrind_lanes::{ALL_LANES, Addresses, LANES, Mask, first_lane};
use warpgrind_profile::{Cause, Deed};
use warpgrind_ptx::{Modifier, Module, Opcode};

use crate::code::{Completion, Ordering, instruction_at};
use crate::launch::{Check, Cluster, Common, Worker};
use crate::memory::Memory;
use crate::order::{BlockOrder, WarpOrder};

/// The instruction that a unit is carrying out.
#[derive(Clone, Copy)]
struct Unit {
    origin: Origin,
    mask: Mask,
    ordering: Ordering,
    converges: bool,
    /// The last barrier in memory that its warp arrived at or passed. Its other lanes add nothing there.
    barrier: Option<u64>,
}

pub struct Turn<'a> {
    check: &'a Check,
    module: &'a Module,
    memory: &'a Memory,
    cluster: &'a mut Cluster,
    common: &'a mut Common,
    rank: usize,
    warp: usize,
    unit: Option<Unit>,
}

impl Worker {
    /// Lets a warp `run` under a watcher.
    pub fn turn(
        &mut self,
        check: &Check,
        (module, memory): (&Module, &Memory),
        (block, warp): (u64, u32),
        run: impl FnOnce(&mut Turn) -> Stop,
    ) -> Stop {
        let (first, rank) = check.grid.cluster_of(block as u32);
        let slot = self.slot_of(check, first);
        let (cluster, common) = (&mut self.slots[slot], &mut self.common);
        let mut turn = Turn { check, module, memory, cluster, common, rank, warp: warp as usize, unit: None };
        let stop = run(&mut turn);
        match stop {
            Stop::Barrier(arrival) => turn.arrive(arrival),
            Stop::Exit => turn.exit(),
            _ => {}
        }
        if self.slots[slot].running_blocks == 0 {
            self.vacant.extend(self.clusters.remove(&first));
            let Common { cases, suspects, ended, .. } = &mut self.common;
            suspects.settle(&check.code, cases, |warp| ended.ends_of(warp));
        }
        stop
    }
}

impl Turn<'_> {
    fn block(&mut self) -> &mut BlockOrder {
        &mut self.cluster.orders[self.rank]
    }

    fn own(&mut self) -> &mut WarpOrder {
        &mut self.cluster.orders[self.rank].warps[self.warp]
    }

    /// The rank of the block that a shared address is in, and the offset there. None in the memory of libraries.
    fn in_cluster(&self, address: u64) -> Option<(usize, u64)> {
        let rank = ((address >> OFFSET_BITS) as usize).checked_sub(1).unwrap_or(self.rank);
        (rank < self.cluster.orders.len()).then_some((rank, address & OFFSET_MASK))
    }

    fn meet(&mut self, lanes: Mask) {
        self.cluster.orders[self.rank].meet(self.warp, lanes);
    }

    /// For an access that leaves its allocation, or all of the block's shared memory or the thread's local memory.
    pub fn overran(&mut self, access: u32, target: warpgrind_exec::Target, lane: usize, offset: u64) {
        if self.check.code.array_of(access as usize).is_none() {
            self.report_access(Cause::OutOfBounds, access, lane, (target, offset));
        }
    }
}

impl Watcher for Turn<'_> {
    fn access(&mut self, touch: &Touch) -> Option<Box<UnsetBytes>> {
        self.touch(touch)
    }

    fn asks_for_choices(&self, access: u32) -> bool {
        !self.check.code.sites[access as usize].choices.is_empty()
    }

    fn chose(&mut self, origin: Origin, deciding: [Mask; 2]) {
        for (source, lanes) in deciding.into_iter().enumerate() {
            self.check.code.choices.get(&(origin, source)).inspect(|&&end| self.own().note_end(end, lanes));
        }
    }

    fn stored_unset(&mut self, access: u32, addresses: &Addresses, unset: &UnsetBytes) {
        self.spoil(self.rank, addresses, self.check.code.sites[access as usize].width, unset);
    }

    fn copied(&mut self, copy: &AsyncCopy, sizes: &[u32; LANES]) {
        self.copy_by_lanes(copy, sizes);
    }

    fn bulk_copy(&mut self, copy: &BulkCopy) {
        self.copy_in_bulk(copy);
    }

    fn delivered(&mut self, delivery: &Delivery) {
        self.deliver(delivery);
    }

    fn access_of_lane(&mut self, access: u32, lane: usize, addresses: &[u64]) {
        self.record_of_lane(access, lane, addresses);
    }

    fn calls(&mut self, mask: Mask, stack_end: u32) {
        self.local().forget_from(stack_end, mask);
    }

    fn used_unset(&mut self, origin: Origin, lanes: Mask, how: Use, source: &Source) {
        self.report_unset(origin, lanes, how, source);
    }

    fn used_early(&mut self, origin: Origin, lanes: Mask, product: Origin) {
        // The assembler makes a use of what `tcgen05.ld` gives wait for it.
        if instruction_at(self.module, product).is_some_and(|it| it.opcode() == Opcode::Tcgen05) {
            return self.order(Ordering::AwaitAll(Completion::TensorLoads), lanes);
        }
        let [first, second] = [product, origin].map(|origin| self.witness(origin, Deed::Executes, first_lane(lanes)));
        self.report(Cause::ProductNotAwaited, first, Some(second), None);
    }

    fn collective(&mut self, origin: Origin, members: &[Mask; LANES], mask: Mask, present: Mask) {
        self.converge(origin, members, mask, present);
    }

    fn barrier(&mut self, origin: Origin, mask: Mask) {
        self.own().arrivals.push((origin, mask));
    }

    fn begin_unit(&mut self, origin: Origin, mask: Mask) {
        let instruction = instruction_at(self.module, origin);
        let (ordering, converges) =
            instruction.map_or_else(Default::default, |it| (Ordering::of(it), it.has(Modifier::Aligned)));
        self.unit = Some(Unit { origin, mask, ordering, converges, barrier: None });
        if converges {
            self.meet(ALL_LANES);
        }
    }

    fn end_unit(&mut self, done: bool) {
        let Some(unit) = self.unit.take().filter(|_| done) else { return };
        self.order(unit.ordering, unit.mask);
        if unit.converges {
            self.meet(ALL_LANES);
        }
    }

    fn barrier_initialised(&mut self, access: u32, lane: usize, address: u64) {
        self.initialise_barrier(access, lane, address);
    }

    fn barrier_signalled(&mut self, lane: usize, address: u64, ends_phase: bool) {
        self.signal_barrier(lane, address, ends_phase);
    }

    fn barrier_passed(&mut self, lane: usize, address: u64) {
        self.pass_barrier(lane, address);
    }
}
