//! What stands in for the accesses that are passed over: the mean time and traffic of those that were not.

use warpgrind_compile::GateKind;
use warpgrind_memory::ShardLoad;

use super::Shape;
use super::amounts::Linear;
use super::census::Census;
use super::log::Reading;
use crate::launch::{AccessCost, Controls, GateCounts};

/// A gate stays open until the cost of so many warps' accesses is known.
const ENOUGH_TIMED: u64 = 256;
/// A gate to shared memory opens so often for each SM, but for a share of its warps that is within these bounds.
const SHARED_OPENINGS: f64 = 512.0;
const SHARED_SHARES: [f64; 2] = [1.0 / 256.0, 1.0 / 24.0];

#[derive(Clone, Copy)]
struct StandIn {
    cost: AccessCost,
    /// As [`super::amounts::Amounts::traffic`].
    traffic: [f64; 2],
}

pub struct StandIns<'a> {
    shape: Shape<'a>,
    /// For each gate, the share of warps for which it opens if it is to shared memory.
    shared_shares: Vec<f64>,
    /// For each gate to the caches that a window has seen enough of.
    known: Vec<Option<StandIn>>,
    /// As [`super::leaping::Leaping::overweights`].
    overweights: Vec<u64>,
    /// Each gate's counts: after the last epoch, or for shared memory when its cost was last taken.
    earlier: Vec<GateCounts>,
    /// Each shard's work, for so much traffic.
    loads: Vec<ShardLoad>,
    traffic: [f64; 2],
    /// The sectors that have been queued for DRAM in place of real ones.
    pub dram_sectors: u64,
}

/// Warps that came to gates to the caches in the last epoch.
#[derive(Default)]
pub struct Arrivals {
    pub all: u64,
    /// At gates that had to stay open, since no window has seen enough of them.
    pub unknown: u64,
}

fn mean_cost(before: &GateCounts, now: &GateCounts) -> Option<AccessCost> {
    let timed = now.timed - before.timed;
    (timed >= ENOUGH_TIMED).then(|| now.cost.with(before.cost, |now, before| (now - before + timed / 2) / timed))
}

impl<'a> StandIns<'a> {
    pub fn new(shape: Shape<'a>, census: &Census, effort: f64, overweights: Vec<u64>) -> Self {
        let gates = shape.skeleton.gates.len();
        let (known, earlier) = (vec![None; gates], vec![GateCounts::default(); gates]);
        let wanted = effort * SHARED_OPENINGS * f64::from(shape.chip.sm.count);
        let share = |reached: f64| (wanted / reached.max(1.0)).clamp(SHARED_SHARES[0], SHARED_SHARES[1] * effort);
        let shared_shares = census.reached.iter().map(|total| share(total.mean)).collect();
        Self { shape, shared_shares, known, overweights, earlier, loads: vec![], traffic: [0.0; 2], dram_sectors: 0 }
    }

    /// Follows the cost of shared memory, and queues the traffic that the last epoch passed over.
    pub fn after_epoch(&mut self, controls: &mut Controls) -> Arrivals {
        let (mut arrivals, mut passed) = (Arrivals::default(), [0.0; 2]);
        for (number, gate) in self.shape.skeleton.gates.iter().enumerate() {
            let (now, earlier) = (controls.gate(number), &mut self.earlier[number]);
            if gate.kind == GateKind::Cached {
                let (reached, opened) = (now.reached - earlier.reached, now.opened - earlier.opened);
                let traffic = self.known[number].map_or([0.0; 2], |it| it.traffic);
                let executions = (reached - opened) as f64 / self.overweights[number] as f64;
                (0..2).for_each(|part| passed[part] += executions * traffic[part]);
                arrivals.all += reached;
                arrivals.unknown += if self.known[number].is_none() { reached } else { 0 };
                *earlier = now;
            } else if let Some(cost) = mean_cost(earlier, &now).filter(|_| gate.kind == GateKind::Shared) {
                controls.set_gate(number, self.shared_shares[number], cost);
                *earlier = now;
            }
        }
        if passed != [0.0; 2] {
            let [of_slices, of_memory] = [0, 1].map(|part| passed[part] / self.traffic[part].max(1.0));
            let loads: Vec<_> = self.loads.iter().map(|load| load.scaled(of_slices, of_memory)).collect();
            self.dram_sectors += loads.iter().map(|load| load.dram_sectors).sum::<u64>();
            controls.add_loads(loads);
        }
        arrivals
    }

    /// For each gate to the caches that opened often enough between two readings, the means of its accesses.
    fn means(&self, before: &Reading, now: &Reading) -> Vec<Option<StandIn>> {
        let earlier = |gate: usize| before.gates.get(gate).copied().unwrap_or_default();
        let executions = self
            .shape
            .by_access(now.gates.iter().enumerate().map(|(gate, now)| (now.opened - earlier(gate).opened) as f64));
        let mut each = vec![vec![0.0; 2]; executions.len()];
        for (reading, sign) in [(now, 1.0), (before, -1.0)] {
            for (access, amounts) in reading.sites.iter().filter_map(|(site, it)| Some((site.instruction()?, it))) {
                each[access].add(sign / executions[access].max(1.0), &amounts.traffic().to_vec());
            }
        }
        let means = self.shape.skeleton.gates.iter().enumerate().map(|(number, gate)| {
            let cost = mean_cost(&earlier(number), &now.gates[number]).filter(|_| gate.kind == GateKind::Cached)?;
            let traffic = [0, 1]
                .map(|part| gate.accesses.iter().map(|&access| each[access as usize][part]).sum::<f64>().max(0.0));
            Some(StandIn { cost, traffic })
        });
        means.collect()
    }

    /// Takes the means of a window, from the readings at its two ends. A gate that it saw too little of keeps its
    /// stand-in, or else gets one from all that has passed through it.
    pub fn learn(&mut self, controls: &Controls, before: &Reading, now: &Reading) {
        let means = self.means(before, now).into_iter().zip(self.means(&Reading::default(), now));
        self.known.iter_mut().zip(means).for_each(|(known, (new, of_all))| *known = new.or(*known).or(of_all));
        self.loads = controls.loads().to_vec();
        let moved: u64 = self.loads.iter().map(|load| load.dram_sectors + load.host_sectors.iter().sum::<u64>()).sum();
        self.traffic = [now.sites.values().map(|amounts| amounts.traffic()[0]).sum(), moved as f64];
    }

    pub fn time_gates(&self, controls: &mut Controls, kind: GateKind) {
        let gates = self.shape.skeleton.gates.iter().enumerate();
        gates.filter(|(_, gate)| gate.kind == kind).for_each(|(number, _)| controls.time_gate(number, true));
    }

    /// Opens or closes the gates to the caches, as far as they have stand-ins.
    pub fn set_gates(&self, controls: &mut Controls, are_open: bool) {
        for (number, known) in self.known.iter().enumerate() {
            // Those that have none stay open, but not for more than their weight.
            let (times, in_gap) = (self.overweights[number], f64::from(u8::from(known.is_none())));
            let cost = known.map_or(AccessCost::NONE, |it| it.cost.shortened(times));
            if self.shape.skeleton.gates[number].kind == GateKind::Cached {
                controls.set_gate(number, if are_open { 1.0 } else { in_gap / times as f64 }, cost);
            }
        }
    }
}
