//! How much work a launch has, from whole blocks that are spread over its grid. They pass over all that they can.

use warpgrind_compile::GateKind;
use warpgrind_lanes::scattered;

use super::amounts::student_t;
use super::{Pass, Shape, Unfit};
use crate::launch::{AccessCost, Controls, Sampler};

/// A rough census takes one of so many blocks, within these bounds.
const ROUGH_STRIDE: u64 = 32;
const ROUGH_BLOCKS: [u64; 2] = [4, 256];
/// With fewer waves than this, every block runs.
const WAVES_TO_SKIP: u64 = 5;
/// A precise census is of independent draws, whose spread gives its error.
const DRAWS: u32 = 6;
const FIRST_STRIDE: u64 = 512;
const FIRST_BLOCKS: [u64; 2] = [24, 4096];
/// Data can make a few blocks much longer than the others, so they are looked for in more.
const STRIDE_WITH_DATA: u64 = 48;
/// More blocks are drawn until the error is this share. If a draw would then take one in so few, none is skipped.
const PRECISE: f64 = 0.015;
const LEAST_STRIDE: u64 = 12;

#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    pub mean: f64,
    pub error: f64,
}

#[derive(Debug)]
pub struct Census {
    pub instructions: Total,
    /// For each gate.
    pub(super) reached: Vec<Total>,
    /// The executions of each segment.
    pub(super) segments: Vec<f64>,
    /// Of each loop that can leap.
    pub(super) rounds: Vec<f64>,
    /// Whether it is precise enough to stand for blocks that do not run.
    pub(super) allows_skipping: bool,
    /// The blocks that it is of.
    pub(super) blocks: u64,
}

/// One block of each so many, scaled to the grid.
struct Draw<'a> {
    shape: Shape<'a>,
    thinning: (u64, u32),
    blocks: u64,
    instructions: f64,
    reached: Vec<f64>,
    segments: Vec<f64>,
    rounds: Vec<f64>,
}

impl<'a> Draw<'a> {
    fn take(shape: Shape<'a>, stride: u64, number: u32, pass: &mut Pass) -> Result<Self, Unfit> {
        let seed = scattered(scattered(number + 1).rotate_left(13));
        let mut draw = Self {
            shape,
            thinning: (stride.max(1), seed),
            blocks: 0,
            instructions: 0.0,
            reached: vec![],
            segments: vec![],
            rounds: vec![],
        };
        pass(&mut draw, false)?;
        Ok(draw)
    }
}

impl Sampler for Draw<'_> {
    fn thinning(&self) -> (u64, u32) {
        self.thinning
    }

    fn steer(&mut self, controls: &mut Controls, has_ended: bool) {
        let gates = self.shape.skeleton.gates.iter().enumerate();
        if has_ended {
            self.blocks = controls.blocks_done();
            let scale = self.shape.blocks() as f64 / self.blocks as f64;
            self.instructions = scale * controls.warp_instructions() as f64;
            self.segments = controls.segments().into_iter().map(|executions| scale * executions as f64).collect();
            let loops = 0..self.shape.skeleton.loops.len();
            self.rounds = loops.map(|number| scale * controls.rounds(number).run as f64).collect();
            self.reached = gates.map(|(number, _)| scale * controls.gate(number).reached as f64).collect();
        } else if controls.warp_instructions() == 0 {
            let unneeded = gates.filter(|(_, gate)| gate.kind != GateKind::Needed);
            unneeded.for_each(|(number, _)| controls.set_gate(number, 0.0, AccessCost::NONE));
        }
    }
}

impl Census {
    pub fn rough(shape: Shape, pass: &mut Pass) -> Result<Self, Unfit> {
        let blocks = (shape.blocks() / ROUGH_STRIDE).clamp(ROUGH_BLOCKS[0], ROUGH_BLOCKS[1]);
        Ok(Self::of(&[Draw::take(shape, shape.blocks() / blocks, 0, pass)?]))
    }

    /// A precise one, if the launch has blocks enough to skip some.
    pub(super) fn refined(self, shape: Shape, pass: &mut Pass) -> Result<Self, Unfit> {
        if shape.blocks() < WAVES_TO_SKIP * shape.wave() {
            return Ok(self);
        }
        let skeleton = shape.skeleton;
        let has_data = skeleton.accesses.iter().any(|access| skeleton.dependences.steers(access));
        let blocks = (shape.blocks() / FIRST_STRIDE).clamp(FIRST_BLOCKS[0], FIRST_BLOCKS[1]);
        let (mut census, mut stride) =
            (self, (shape.blocks() / blocks).min(if has_data { STRIDE_WITH_DATA } else { u64::MAX }));
        while stride >= LEAST_STRIDE && !census.allows_skipping {
            let draws = (0..DRAWS).map(|number| Draw::take(shape, stride, number, pass));
            census = Self::of(&draws.collect::<Result<Vec<_>, _>>()?);
            let [all, errors] = [|it: &Total| it.mean, |it: &Total| it.error]
                .map(|part| shape.executions(census.reached.iter().map(part)));
            census.allows_skipping = census.instructions.error <= PRECISE * census.instructions.mean
                && errors.into_iter().zip(all).all(|(error, all)| error <= PRECISE * all);
            stride /= 4;
        }
        Ok(census)
    }

    fn of(draws: &[Draw]) -> Self {
        let total = |value: &dyn Fn(&Draw) -> f64| {
            let count = draws.len() as f64;
            let mean = draws.iter().map(value).sum::<f64>() / count;
            let variance = draws.iter().map(|draw| (value(draw) - mean).powi(2)).sum::<f64>() / (count - 1.0).max(1.0);
            Total { mean, error: student_t(draws.len()) * (variance / count).sqrt() }
        };
        Self {
            instructions: total(&|draw| draw.instructions),
            reached: (0..draws[0].reached.len()).map(|gate| total(&|draw| draw.reached[gate])).collect(),
            segments: (0..draws[0].segments.len()).map(|segment| total(&|draw| draw.segments[segment]).mean).collect(),
            rounds: (0..draws[0].rounds.len()).map(|number| total(&|draw| draw.rounds[number]).mean).collect(),
            allows_skipping: false,
            blocks: draws.iter().map(|draw| draw.blocks).sum(),
        }
    }
}
