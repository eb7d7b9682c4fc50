//! A launch's time: that of its SMs, held back wherever L2, DRAM or the link to the host falls behind.
//!
//! The SMs' clocks know latencies but not these queues. So each epoch's traffic is queued here, and
//! the launch stalls while a queue is longer than the SMs' requests in flight could make it.

use warpgrind_chip::{Chip, Costs, Latency, Queueing};
use warpgrind_memory::{Congestion, ShardLoad};
use warpgrind_profile::Busy;

/// An epoch's requests come in a burst, so how busy a unit is is a mean over this many trips to DRAM.
const TRIPS_REMEMBERED: f64 = 4.0;

#[derive(Clone, Copy, Debug, Default)]
struct Queue {
    /// When it will have done its work, and how much that has been.
    free: f64,
    busy: f64,
}

impl Queue {
    fn add(&mut self, now: f64, cycles: f64) {
        *self = Self { free: self.free.max(now) + cycles, busy: self.busy + cycles };
    }
}

/// A slice's parts work beside each other.
#[derive(Clone, Copy, Debug, Default)]
struct Slice {
    /// Its tags, and its links from the SMs and to them.
    parts: [Queue; 3],
    atomics: Queue,
}

#[derive(Debug)]
pub struct MemoryQueues {
    /// The time so far, and the SMs' clock at that time.
    now: f64,
    sm_clock: u64,
    dram: Queue,
    /// Reads and writes.
    host: [Queue; 2],
    slices: Vec<Slice>,
    /// Between the partitions. It carries a sector for each pair of slices in a cycle.
    fabric: Queue,
    /// When all the queues will be empty.
    drained: f64,
    costs: Costs,
    latency: Latency,
    queueing: Queueing,
    /// The share of the time that L2, and DRAM, have lately been busy.
    loads: [f64; 2],
}

impl MemoryQueues {
    pub fn new(chip: &Chip) -> Self {
        Self {
            now: 0.0,
            sm_clock: 0,
            dram: Queue::default(),
            host: Default::default(),
            slices: vec![Slice::default(); chip.l2.slices as usize],
            fabric: Queue::default(),
            drained: 0.0,
            costs: chip.costs(),
            latency: chip.latency.clone(),
            queueing: chip.queueing,
            loads: [0.0; 2],
        }
    }

    /// Adds what each shard did for an epoch that ended at `sm_clock`. A shard has a slice of each partition.
    pub fn add_epoch(&mut self, sm_clock: u64, shards: impl ExactSizeIterator<Item = ShardLoad>) {
        let (now, costs, dram_before) = (self.now, self.costs, self.dram.busy);
        let [link, fill] = [self.queueing.l2_link_percent, self.queueing.fill_percent].map(|it| f64::from(it) / 100.0);
        let (partitions, mut l2_work) = (self.slices.len() / shards.len().max(1), 0.0);
        let (pairs, mut last_slice) = (shards.len() as f64, 0.0f64);
        for (load, slices) in shards.zip(self.slices.chunks_mut(partitions)) {
            let beside_data = load.short_reads as f64 * costs.short_read_sectors + load.fills as f64 * fill;
            self.dram.add(now, (load.dram_sectors as f64 + beside_data) * costs.dram_sector);
            self.host[0].add(now, load.host_sectors[0] as f64 * costs.host_read_sector);
            self.host[1].add(now, load.host_sectors[1] as f64 * costs.host_write_sector);
            self.fabric.add(now, load.fabric as f64 * costs.l2_cycle / pairs);
            for (side, slice) in slices.iter_mut().enumerate() {
                let [received, answered] = [load.received, load.answered].map(|cycles| cycles[side] as f64 / link);
                let work = [load.lookups[side] as f64, received, answered];
                let in_one_place = load.crowded_floats[side] * u64::from(self.queueing.float_atomic_cycles);
                slice.atomics.add(now, load.atomics[side].max(in_one_place) as f64 * costs.l2_cycle);
                slice.parts.iter_mut().zip(work).for_each(|(part, cycles)| part.add(now, cycles * costs.l2_cycle));
                last_slice = slice.parts.iter().fold(last_slice.max(slice.atomics.free), |last, it| last.max(it.free));
                l2_work += work.into_iter().fold(load.fabric as f64, f64::max) * costs.l2_cycle;
            }
        }
        let last_shared = self.dram.free.max(self.fabric.free).max(self.host[0].free).max(self.host[1].free);
        self.drained = self.drained.max(last_shared).max(last_slice);
        let trip = f64::from(self.latency.dram);
        self.now = (now + sm_clock.saturating_sub(self.sm_clock) as f64)
            .max(last_shared - trip)
            .max(last_slice - f64::from(self.queueing.slice_cycles));
        self.sm_clock = self.sm_clock.max(sm_clock);
        for (load, work) in
            self.loads.iter_mut().zip([l2_work / self.slices.len() as f64, self.dram.busy - dram_before])
        {
            *load = (*load * TRIPS_REMEMBERED * trip + work) / (TRIPS_REMEMBERED * trip + self.now - now);
        }
    }

    pub fn congestion(&self) -> Congestion {
        let Queueing { load_percent, most_load_percent, .. } = self.queueing;
        let [share, most] = [load_percent, most_load_percent].map(|percent| f64::from(percent) / 100.0);
        let [l2, dram] = self.loads.map(|load| load.min(most)).map(|load| share * load / (1.0 - load));
        Congestion { l2: (l2 * f64::from(self.latency.l2)) as u32, dram: (dram * f64::from(self.latency.dram)) as u32 }
    }

    /// The time from the first block's start, when the last SM finished at `sm_clock`.
    pub fn cycles(&self, sm_clock: u64) -> u64 {
        (self.now + sm_clock.saturating_sub(self.sm_clock) as f64).max(self.drained) as u64
    }

    /// Fills in the units beyond the SMs.
    pub fn busy(&self, of_sms: Busy) -> Busy {
        let most = |queues: &mut dyn Iterator<Item = &Queue>| queues.fold(0.0, |most, it| it.busy.max(most)) as u64;
        let atomics = most(&mut self.slices.iter().map(|slice| &slice.atomics));
        Busy {
            dram: self.dram.busy as u64,
            host: most(&mut self.host.iter()),
            l2: most(&mut self.slices.iter().flat_map(|slice| &slice.parts))
                .max(atomics)
                .max(self.fabric.busy as u64)
                .max(of_sms.l2),
            atomics,
            ..of_sms
        }
    }

    /// The cycles for which the slices' tags, their links from the SMs and to them, and those between them were in use.
    pub fn l2_cycles(&self) -> [u64; 4] {
        let link = f64::from(self.queueing.l2_link_percent) / 100.0;
        let sum = |part: usize| self.slices.iter().map(|slice| slice.parts[part].busy).sum::<f64>();
        [sum(0), sum(1) * link, sum(2) * link, self.fabric.busy * self.slices.len() as f64].map(|cycles| cycles as u64)
    }
}
