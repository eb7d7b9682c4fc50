//! What happened in each stretch of a sampled pass.

use std::collections::BTreeMap;

use warpgrind_memory::Site;
use warpgrind_profile::Event;

use super::Shape;
use super::amounts::{Amounts, Linear};
use crate::launch::{Controls, GateCounts, Rounds};

/// The share of a wave's blocks with which the chip still counts as full.
const LEAST_FULL: f64 = 0.75;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The launch's own beginning, while L2 fills. It is exact, and stands for nothing else.
    Start,
    /// Traffic is passed over.
    Gap,
    /// All traffic goes through the caches again, but they still hold what they held before the gap.
    Warming,
    /// The first or second half of a window.
    Half(usize),
}

/// Counts since the launch began.
#[derive(Clone, Default)]
pub struct Reading {
    pub instructions: u64,
    cycles: u64,
    pub gates: Vec<GateCounts>,
    rounds: Vec<Rounds>,
    pub sites: BTreeMap<Site, Amounts>,
}

pub struct Stretch {
    pub role: Role,
    /// The window that it is part of, or leads up to.
    pub window: usize,
    /// The blocks that were left out just before it.
    pub skipped_blocks: u64,
    /// Whether it began before the first wave of blocks had ended, and ended after the last block was dealt.
    pub is_in_first_wave: bool,
    pub is_in_tail: bool,
    /// Whether many of the chip's places for blocks were empty at its end.
    pub is_draining: bool,
    /// The blocks that ended in it.
    pub blocks: u64,
    pub instructions: f64,
    pub cycles: f64,
    /// For each access, its executions, and those that went through the model.
    pub reached: Vec<f64>,
    pub opened: Vec<f64>,
    /// The warps that came to each gate, and the rounds of each loop.
    pub visits: Vec<f64>,
    pub rounds: Vec<Rounds>,
    pub sites: BTreeMap<Site, Amounts>,
}

#[derive(Default)]
pub struct Log {
    pub stretches: Vec<Stretch>,
    pub last: Reading,
    /// For the stretch that is under way.
    pub skipped_blocks: u64,
    blocks_done: u64,
}

impl Log {
    /// Ends a stretch.
    pub fn cut(&mut self, shape: Shape, controls: &mut Controls, role: Role, window: usize) {
        let sites = controls.counts().iter().map(|(&site, counts)| (site, Amounts::of(counts))).collect();
        let gates = (0..shape.skeleton.gates.len()).map(|gate| controls.gate(gate)).collect();
        let rounds = (0..shape.skeleton.loops.len()).map(|number| controls.rounds(number)).collect();
        let (instructions, cycles) = (controls.warp_instructions(), controls.cycles());
        let now = Reading { instructions, cycles, gates, rounds, sites };
        let before = std::mem::replace(&mut self.last, now);
        let (now, (dealt, blocks)) = (&self.last, controls.blocks_dealt());
        let since = |count: fn(&GateCounts) -> u64| {
            let earlier = before.gates.iter().map(count).chain(std::iter::repeat(0));
            now.gates.iter().zip(earlier).map(|(gate, earlier)| (count(gate) - earlier) as f64).collect::<Vec<_>>()
        };
        let visits = since(|gate| gate.reached);
        let earlier_rounds = before.rounds.iter().copied().chain(std::iter::repeat(Rounds::default()));
        let rounds = now.rounds.iter().zip(earlier_rounds);
        let rounds =
            rounds.map(|(now, earlier)| Rounds { run: now.run - earlier.run, leapt: now.leapt - earlier.leapt });
        let mut sites = now.sites.clone();
        before.sites.iter().for_each(|(&site, earlier)| sites.entry(site).or_default().add(-1.0, earlier));
        let blocks_before = std::mem::replace(&mut self.blocks_done, controls.blocks_done());
        self.stretches.push(Stretch {
            role,
            window,
            skipped_blocks: std::mem::take(&mut self.skipped_blocks),
            is_in_first_wave: blocks_before < shape.wave(),
            blocks: self.blocks_done - blocks_before,
            is_in_tail: dealt == blocks,
            is_draining: ((blocks - self.blocks_done) as f64) < LEAST_FULL * shape.wave() as f64,
            instructions: (now.instructions - before.instructions) as f64,
            cycles: now.cycles as f64 - before.cycles as f64,
            reached: shape.by_access(visits.iter().copied()),
            opened: shape.by_access(since(|gate| gate.opened).into_iter()),
            visits,
            rounds: rounds.collect(),
            sites,
        });
    }

    /// For each buffer, the sectors that the last window read from memory for an instruction.
    pub fn fetches(&self) -> BTreeMap<u8, f64> {
        let halves = || self.stretches.iter().rev().filter(|it| matches!(it.role, Role::Half(_))).take(2);
        let (instructions, mut rates) = (halves().map(|it| it.instructions).sum::<f64>().max(1.0), BTreeMap::new());
        for (site, amounts) in halves().flat_map(|it| &it.sites) {
            *rates.entry(site.buffer()).or_default() += amounts.sum(Event::MEMORY_READS) / instructions;
        }
        rates
    }

    pub fn all_skipped_blocks(&self) -> u64 {
        self.stretches.iter().map(|stretch| stretch.skipped_blocks).sum()
    }
}
