//! Which of a skeleton's loops leap over rounds in the gaps, and what those rounds would have done.

use warpgrind_exec::Loop;

use super::Shape;
use super::census::Census;
use super::log::Log;
use crate::launch::Controls;

/// A block can be a leap ahead of its true place. So a warp runs at least so many rounds of each loop, and of all.
const LEAST_ROUNDS: [f64; 2] = [4.0, 16.0];
const LONGEST_LEAP: f64 = 15.0;
/// The instructions outside these loops weigh more in a gap's pace than they should. They may have this share of it.
const MOST_OTHER_WORK: f64 = 0.1;

#[derive(Default)]
pub struct Leaping<'a> {
    /// Each with its number, and the instructions of a round.
    loops: Vec<(usize, &'a Loop, f64)>,
    /// It is the same in all, so that warps in different loops keep their pace.
    rounds: u32,
}

/// The work that leaps have left out.
#[derive(Default)]
pub struct Leapt {
    pub instructions: f64,
    pub cycles: f64,
    /// For each access, by how many executions the rounds that ran in the gaps would give another total.
    pub doubts: Vec<f64>,
}

fn instructions(of: &Loop, segments: impl Fn(usize) -> f64) -> f64 {
    of.segments.iter().map(|&(segment, each)| segments(segment) * f64::from(each)).sum()
}

impl<'a> Leaping<'a> {
    /// Takes the outermost loops that are long enough.
    pub fn new(shape: Shape<'a>, census: &Census) -> Self {
        let (warps, mut loops) = ((shape.blocks() * u64::from(shape.warps_per_block)) as f64, vec![]);
        let (mut candidates, mut leap) = (shape.skeleton.loops.iter().zip(&census.rounds).enumerate(), LONGEST_LEAP);
        while let Some((number, (own, &rounds))) = candidates.next() {
            if rounds >= LEAST_ROUNDS[1] * warps {
                loops.push((number, own, instructions(own, |segment| census.segments[segment]) / rounds));
                leap = leap.min(rounds / warps / LEAST_ROUNDS[0] - 1.0);
                candidates.by_ref().take(own.inner_loops).for_each(drop);
            }
        }
        let in_loops = |of: &dyn Fn(usize, &Loop, f64) -> f64| loops.iter().map(|it| of(it.0, it.1, it.2)).sum::<f64>();
        let accesses = |gate: usize| census.reached[gate].mean * shape.skeleton.gates[gate].accesses.len() as f64;
        let shares = [
            in_loops(&|number, _, each| census.rounds[number] * each) / census.instructions.mean,
            in_loops(&|_, own, _| own.gates.iter().copied().map(accesses).sum())
                / (0..census.reached.len()).map(accesses).sum::<f64>().max(1.0),
        ];
        let other_work = (1.0 - shares[0].min(shares[1])).max(0.0);
        let all_rounds = in_loops(&|number, _, _| census.rounds[number]) / warps;
        match leap.min(all_rounds / LEAST_ROUNDS[1] - 1.0).min(MOST_OTHER_WORK / other_work) as u32 {
            0 => Self::default(),
            rounds => Self { loops, rounds },
        }
    }

    /// How much further a gap gets with the same work.
    pub fn gain(&self) -> f64 {
        f64::from(self.rounds + 1)
    }

    /// For each gate, how many times too long its accesses would take in a gap, beside the rounds that run.
    pub fn overweights(&self, gates: usize) -> Vec<u64> {
        let mut all = vec![u64::from(self.rounds + 1); gates];
        self.loops.iter().flat_map(|(_, own, _)| &own.gates).for_each(|&gate| all[gate] = 1);
        all
    }

    pub fn set(&self, controls: &mut Controls, leaps: bool) {
        self.loops.iter().for_each(|&(number, ..)| controls.set_leap(number, if leaps { self.rounds } else { 0 }));
    }

    /// About the instructions that warps are past.
    pub fn position(&self, controls: &Controls) -> f64 {
        let leapt = self.loops.iter().map(|&(number, _, each)| controls.rounds(number).leapt as f64 * each);
        controls.warp_instructions() as f64 + leapt.sum::<f64>()
    }

    /// How often each segment would have run without leaps.
    pub fn segments(&self, controls: &Controls) -> Vec<f64> {
        let mut all: Vec<f64> = controls.segments().into_iter().map(|executions| executions as f64).collect();
        for &(number, own, _) in &self.loops {
            let rounds = controls.rounds(number);
            let weight = 1.0 + rounds.leapt as f64 / rounds.run.max(1) as f64;
            own.segments.iter().for_each(|&(segment, _)| all[segment] *= weight);
        }
        all
    }

    /// Puts the rounds back into the log of a pass that has ended: each as the mean of those that ran, at its stretch's pace.
    pub fn restore(&self, shape: Shape, controls: &Controls, log: &mut Log) -> Leapt {
        let (segments, gates) = (controls.segments(), shape.skeleton.gates.len());
        let mut added = vec![(0.0, vec![0.0; gates]); log.stretches.len()];
        let mut doubts = vec![0.0; gates];
        for &(number, own, _) in &self.loops {
            let run = controls.rounds(number).run.max(1) as f64;
            let in_loop = instructions(own, |segment| segments[segment] as f64);
            for (stretch, (more_instructions, more_visits)) in log.stretches.iter().zip(&mut added) {
                let (rounds, share) = (stretch.rounds[number], stretch.rounds[number].leapt as f64 / run);
                *more_instructions += share * in_loop;
                for &gate in &own.gates {
                    more_visits[gate] = share * log.last.gates[gate].reached as f64;
                    let by_own = rounds.leapt as f64 * stretch.visits[gate] / rounds.run.max(1) as f64;
                    doubts[gate] += by_own - more_visits[gate];
                }
            }
        }
        let mut leapt = Leapt { doubts: shape.by_access(doubts.into_iter()), ..Leapt::default() };
        for (stretch, (instructions, visits)) in log.stretches.iter_mut().zip(added) {
            let cycles = instructions * stretch.cycles / stretch.instructions.max(1.0);
            (stretch.instructions, stretch.cycles) = (stretch.instructions + instructions, stretch.cycles + cycles);
            (leapt.instructions, leapt.cycles) = (leapt.instructions + instructions, leapt.cycles + cycles);
            stretch.reached.iter_mut().zip(shape.by_access(visits.into_iter())).for_each(|(all, more)| *all += more);
        }
        leapt
    }
}
