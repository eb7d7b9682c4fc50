//! Follows unset values and unfinished products through a warp's own instructions.

use std::sync::Arc;

use warpgrind_compile::{Collective, Graph, Node, Origin};
use warpgrind_lanes::{Addresses, LANES, Mask, has_lane, lanes_of, lanes_where, per_lane};
use warpgrind_ptx::Opcode;

use super::marks::{Marks, Unset};
use super::{Role, Source, Stored, Touch, UnsetBytes, Use, WIDEST, Watcher};
use crate::collective::{Exchange, shuffle_source};
use crate::lanes::{Slots, WarpFn, evaluate};
use crate::machine::Target;
use crate::program::{Action, MemoryStep, Operands, Rare, Step};
use crate::registers::{Registers, Slot};
use crate::span::Span;

/// Two versions of a number may well compare alike. A comparison is unset all the same if so many of its bits are.
const BITS_THAT_SPOIL_A_COMPARISON: u32 = 8;

/// What a watched program keeps beside each step.
#[derive(Default)]
pub(crate) struct Detail {
    pub computations: Vec<Tracked>,
    /// Of a unit: whether each operand is 64-bit.
    pub wide_results: Vec<bool>,
    pub wide_sources: Vec<bool>,
    pub role: Role,
}

pub(crate) struct Tracked {
    /// None if its step has it.
    function: Option<WarpFn>,
    slots: Slots,
    wide_result: bool,
    wide_sources: Vec<bool>,
    opcode: Opcode,
    origin: Origin,
}

impl Detail {
    pub fn of(graph: &Graph, node: &Node) -> Self {
        let [wide_results, wide_sources] =
            [&node.results, &node.sources].map(|values| values.iter().map(|&value| graph.is_wide(value)).collect());
        Self { wide_results, wide_sources, ..Self::default() }
    }
}

impl Tracked {
    pub fn of(graph: &Graph, node: &Node, slots: Slots, (opcode, function): (Opcode, Option<WarpFn>)) -> Self {
        let Detail { wide_results, wide_sources, .. } = Detail::of(graph, node);
        Self { function, slots, wide_result: wide_results[0], wide_sources, opcode, origin: node.origin }
    }

    fn sources(&self) -> impl Iterator<Item = (Slot, bool)> {
        self.slots.sources.into_iter().zip(self.wide_sources.iter().copied())
    }
}

pub(super) fn values(registers: &Registers, slot: Slot, wide: bool) -> [u64; LANES] {
    if wide { *registers.get(slot) } else { registers.get::<u32>(slot).map(u64::from) }
}

pub(crate) struct Tracker<'a, 'r> {
    pub watcher: &'a mut dyn Watcher,
    pub marks: &'a mut Marks,
    pub registers: &'a mut Registers<'r>,
    pub origin: Origin,
}

impl Tracker<'_, '_> {
    /// For a warp that has marks. Returns whether it has also run the step.
    #[inline(never)]
    pub fn step(&mut self, step: &Step, detail: &Detail, mask: Mask) -> bool {
        let own = match step {
            Step::Compute { function, .. } => Some(function),
            Step::Act(_, action) => {
                self.action(action, mask);
                return false;
            }
            _ => None,
        };
        for tracked in &detail.computations {
            tracked.function.as_ref().or(own).inspect(|function| self.compute(tracked, function, mask));
        }
        true
    }

    fn compute(&mut self, tracked: &Tracked, function: &WarpFn, mask: Mask) {
        if self.marks.tells_choices && matches!(tracked.opcode, Opcode::Selp | Opcode::And | Opcode::Or) {
            self.tell_choice(tracked, function, mask);
        }
        let flight = tracked.sources().find_map(|(slot, _)| self.marks.flight(slot));
        let source = tracked.sources().find_map(|(slot, _)| self.marks.unset(slot, mask));
        let other = source.map(|unset| (unset.source.clone(), self.other_version(tracked, function, mask)));
        function(self.registers, &tracked.slots, mask);
        let unset = other.map(|(source, (other, spoilt))| {
            let result = values(self.registers, tracked.slots.result, tracked.wide_result);
            let kept = if tracked.wide_result { u64::MAX } else { u32::MAX.into() };
            Unset { bits: per_lane(|lane| (result[lane] ^ other[lane] | spoilt[lane]) & kept), source }
        });
        self.marks.write(tracked.slots.result, mask, unset);
        match flight {
            // The assembler gives both sides of such a move one register.
            Some(flight) if matches!(tracked.opcode, Opcode::Mov | Opcode::Selp) => {
                self.marks.set_flight(tracked.slots.result, flight);
            }
            Some(flight) => self.watcher.used_early(tracked.origin, mask, flight.origin),
            None => {}
        }
    }

    fn tell_choice(&mut self, tracked: &Tracked, function: &WarpFn, mask: Mask) {
        let real: Vec<_> = tracked.sources().map(|(slot, wide)| (values(self.registers, slot, wide), wide)).collect();
        let deciding = [0, 1].map(|source| {
            let [low, high] = [0, u64::MAX].map(|value| {
                let mut sources = real.clone();
                sources[source].0 = [value; LANES];
                evaluate(function, &sources, tracked.wide_result)
            });
            lanes_where(|lane| low[lane] != high[lane]) & mask
        });
        self.watcher.chose(tracked.origin, deciding);
    }

    /// The result for the opposite of each unset bit, and the bits that count as unset even where they agree.
    fn other_version(&self, tracked: &Tracked, function: &WarpFn, mask: Mask) -> ([u64; LANES], [u64; LANES]) {
        let (mut sources, mut any) = ([([0; LANES], false); 4], [0; LANES]);
        for (other, (slot, wide)) in sources.iter_mut().zip(tracked.sources()) {
            let real = values(self.registers, slot, wide);
            let bits = self.marks.unset(slot, mask).map_or(&[0; LANES], |unset| &unset.bits);
            *other = (per_lane(|lane| real[lane] ^ bits[lane]), wide);
            any = per_lane(|lane| any[lane] | bits[lane]);
        }
        let spoilt = match tracked.opcode {
            Opcode::Min | Opcode::Max => any,
            Opcode::Setp | Opcode::Testp => {
                any.map(|bits| u64::from(bits.count_ones() >= BITS_THAT_SPOIL_A_COMPARISON).wrapping_neg())
            }
            _ => [0; LANES],
        };
        (evaluate(function, &sources[..tracked.wide_sources.len()], tracked.wide_result), spoilt)
    }

    fn action(&mut self, action: &Action, mask: Mask) {
        self.marks.tells_choices &= !matches!(action, Action::Branch { .. } | Action::Jump(_));
        match action {
            Action::Memory(step) => {
                let mut active = mask;
                if let Some((predicate, inverted)) = step.guard {
                    self.uses(predicate, mask, Use::Branch);
                    let row = self.registers.get::<u32>(predicate);
                    active &= lanes_where(|lane| row[lane] != 0) ^ inverted;
                }
                self.uses(step.address, active, Use::Address);
                if let Some(flight) =
                    step.values.iter().find_map(|&slot| self.marks.flight(slot)).filter(|_| active != 0)
                {
                    self.watcher.used_early(self.origin, active, flight.origin);
                }
                self.sets(&step.results, active);
            }
            Action::Branch { predicate, .. } => self.uses(*predicate, mask, Use::Branch),
            Action::Read { result, .. } => self.sets(&[*result], mask),
            Action::Barrier(_, operands) => self.sets(&operands.results, mask),
            Action::Rare(rare, operands) => match **rare {
                Rare::Table(_) => self.uses(operands.sources[0], mask, Use::Branch),
                Rare::Printf => self.sets(&operands.results, mask),
                _ => {}
            },
            _ => {}
        }
    }

    fn uses(&mut self, slot: Slot, mask: Mask, how: Use) {
        if let Some(unset) = self.marks.unset(slot, mask) {
            self.watcher.used_unset(self.origin, unset.lanes() & mask, how, &unset.source);
        }
    }

    fn sets(&mut self, slots: &[Slot], mask: Mask) {
        slots.iter().for_each(|&slot| self.marks.write(slot, mask, None));
    }

    /// `memory` is that of the addresses, unless those are local.
    #[inline(never)]
    pub fn access(
        &mut self,
        step: &MemoryStep,
        (target, addresses): (Target, &Addresses),
        memory: &Span,
        (is_queued, frame_start): (bool, u32),
    ) {
        // The assembler's own loads move no data.
        if step.results.is_empty() && step.values.is_empty() {
            return;
        }
        let written = if self.marks.is_empty() { None } else { self.written(step, addresses.mask()) };
        let stored = (!step.values.is_empty()).then_some(Stored { memory, is_queued, step, registers: self.registers });
        let touch = Touch { access: step.access, target, addresses, stored, unset: written.as_deref(), frame_start };
        self.marks.tells_choices |= self.watcher.asks_for_choices(step.access);
        let Some(read) = self.watcher.access(&touch) else { return };
        for (number, &result) in step.results.iter().enumerate() {
            let element = |lane: usize| &read.bits[lane][number * step.element as usize..][..step.element as usize];
            let bits = per_lane(|lane| element(lane).iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)));
            self.marks.write(result, addresses.mask(), Some(Unset { bits, source: read.source.clone() }));
        }
    }

    fn written(&self, step: &MemoryStep, mask: Mask) -> Option<Box<UnsetBytes>> {
        let (mut written, element) = (None, step.element as usize);
        // The last of a compare-and-swap's two values is what it writes.
        let elements = &step.values[step.values.len().saturating_sub(step.width as usize / element)..];
        for (number, &slot) in elements.iter().enumerate() {
            let Some(Unset { bits, source }) = self.marks.unset(slot, mask) else { continue };
            let new = || Box::new(UnsetBytes { bits: [[0; WIDEST]; LANES], source: source.clone() });
            let written = written.get_or_insert_with(new);
            for lane in lanes_of(mask) {
                written.bits[lane][number * element..][..element].copy_from_slice(&bits[lane].to_le_bytes()[..element]);
            }
        }
        written
    }

    /// Before it runs. Values that waited in an `exchange` count as set.
    #[inline(never)]
    pub fn collective(
        &mut self,
        (collective, operands): (Collective, &Operands),
        mask: Mask,
        exchange: Option<&Exchange>,
    ) {
        let source = |index: usize| self.registers.get::<u32>(operands.sources[index]);
        let (members, present) = (source(0), exchange.map_or(mask, |exchange| exchange.present));
        self.watcher.collective(self.origin, members, mask, present);
        let offered = self.marks.unset(operands.sources[1], mask);
        let with_bits = |unset: &Unset, of_lane: &dyn Fn(usize) -> u32| Unset {
            bits: per_lane(|lane| of_lane(lane).into()),
            source: unset.source.clone(),
        };
        let unset = match collective {
            Collective::Shuffle(mode) => {
                let (steps, clamps) = (source(3), source(4));
                let from = per_lane(|lane| match shuffle_source(mode, lane as u32, steps[lane], clamps[lane]) {
                    from @ ..32 => from as u8,
                    _ => lane as u8,
                });
                let lanes = lanes_where(|lane| members[lane] & present & 1 << from[lane] == 0) & mask;
                let source = offered.map(|unset| unset.source.clone()).or_else(|| {
                    (lanes != 0).then(|| Arc::new(Source::AbsentLane { origin: self.origin, lanes, from }))
                });
                let moved = |lane: usize| offered.filter(|_| has_lane(mask, lane)).map_or(0, |unset| unset.bits[lane]);
                let of_lane = |lane| if has_lane(lanes, lane) { u32::MAX.into() } else { moved(from[lane].into()) };
                source.map(|source| Unset { bits: per_lane(of_lane), source })
            }
            Collective::Ballot => offered.map(|unset| with_bits(unset, &|lane| unset.lanes() & mask & members[lane])),
            Collective::Reduce(_) => offered.map(|unset| {
                with_bits(unset, &|lane| u32::from(unset.lanes() & mask & members[lane] != 0).wrapping_neg())
            }),
            _ => None,
        };
        let flight = self.marks.flight(operands.sources[1]);
        flight.inspect(|flight| self.watcher.used_early(self.origin, mask, flight.origin));
        self.sets(&operands.results, mask);
        operands.results.first().inspect(|&&result| self.marks.write(result, mask, unset));
    }
}
