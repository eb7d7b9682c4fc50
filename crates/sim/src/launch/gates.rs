//! A skeleton's gates, as warps meet them. Accesses that are passed over count nothing, and take the time that they are given.

use warpgrind_compile::Work;
use warpgrind_lanes::scattered;

use super::port::Port;
use super::timing::{AccessCost, Charge};

/// What has happened at a gate since the launch began.
#[derive(Clone, Copy, Debug, Default)]
pub struct GateCounts {
    pub reached: u64,
    pub opened: u64,
    /// The openings whose cost is known, and its sum.
    pub timed: u64,
    pub cost: AccessCost,
}

/// A gate, in one group of SMs.
#[derive(Clone, Copy, Debug)]
pub struct GateState {
    pub counts: GateCounts,
    /// It opens for so many of 2^32 warps. The others get the `charge`.
    pub opens_for: u64,
    /// Whether it may be closed later, so that its cost is wanted.
    pub is_timed: bool,
    pub charge: Charge,
}

impl GateState {
    pub const OPEN: Self = Self {
        counts: GateCounts { reached: 0, opened: 0, timed: 0, cost: AccessCost::NONE },
        opens_for: 1 << 32,
        is_timed: false,
        charge: Charge::of(AccessCost::NONE),
    };
}

/// The gate that a warp entered last, with its warp and turn, and the SM's state then.
#[derive(Default)]
pub struct Entry {
    visit: Option<(u32, u64, u64)>,
    mark: AccessCost,
}

impl<const MODELLED: bool> Port<'_, MODELLED> {
    #[inline(always)]
    pub(super) fn reach_gate(&mut self, number: u32, work: &Work) -> bool {
        let gate = &mut self.group.gates[number as usize];
        gate.counts.reached += 1;
        // No period in a kernel keeps in step with this.
        let is_drawn = u64::from(scattered(gate.counts.reached as u32)) < gate.opens_for;
        // Trials replay every access of their SM.
        if is_drawn || MODELLED && self.group.recording.wants(self.warp_slot) {
            gate.counts.opened += 1;
            if MODELLED && gate.is_timed {
                self.enter_gate(number);
            }
            return false;
        }
        self.turn = self.turn + *work;
        if MODELLED {
            let luck = luck(self.warp_slot, self.warp.turn_start);
            self.clock.charge(&mut self.warp, self.turn.cycles, &gate.charge, luck);
        }
        true
    }

    #[inline(never)]
    fn enter_gate(&mut self, number: u32) {
        self.group.entry = Entry { visit: Some(self.visit(number)), mark: self.clock.mark(&self.warp) };
    }

    /// A warp whose turn ended behind the gate cannot tell its cost from that of others.
    #[inline(never)]
    pub(super) fn leave_gate(&mut self, number: u32) {
        if self.group.entry.visit.take() == Some(self.visit(number)) {
            let cost = self.clock.cost_since(self.group.entry.mark, &self.warp, self.turn.cycles);
            let counts = &mut self.group.gates[number as usize].counts;
            (counts.timed, counts.cost) = (counts.timed + 1, counts.cost.with(cost, u64::wrapping_add));
        }
    }

    #[inline(always)]
    fn visit(&self, gate: u32) -> (u32, u64, u64) {
        (gate, self.warp_slot, self.warp.turn_start)
    }
}

/// Neighbouring warps share it for a while, as they would their lines. So do a turn's gates, since the time of each
/// allowed for the slowest line before it.
#[inline(always)]
fn luck(warp_slot: u64, turn_start: u64) -> u32 {
    let hash = scattered((turn_start / 512) as u32 ^ (warp_slot as u32 / 2) << 16);
    scattered(hash ^ hash >> 15)
}
