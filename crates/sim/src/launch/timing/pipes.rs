//! An SM's schedulers and pipes, as queues. They are kept in one vector, since every turn goes through all of them.

use warpgrind_chip::Chip;
use warpgrind_profile::Effort;

/// What keeps each of an SM's pipes busy. The first is its schedulers.
pub const PIPES: [Effort; 8] = [
    Effort::Instructions,
    Effort::AluCycles,
    Effort::FmaCycles,
    Effort::ProductCycles,
    Effort::DoubleCycles,
    Effort::TensorCycles,
    Effort::SpecialCycles,
    Effort::AddressCycles,
];
/// Beyond this, waiting for a pipe is waiting for its queue to drain.
const MOST_LOAD: f32 = 0.8;

/// For each of [`PIPES`].
pub type PipeCycles = [f32; PIPES.len()];

#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(32))]
pub struct Pipes {
    /// The work that was left at the start of the last turn, with that turn's.
    backlog: PipeCycles,
    /// The work since the last survey.
    recent: PipeCycles,
    /// The cycles that a warp loses to others, for each that it takes of a pipe.
    contention: PipeCycles,
    /// The same for an issue slot of its scheduler.
    pub loss_per_slot: f32,
    busy: [f64; PIPES.len()],
    turn_start: u64,
    /// When each was to have done its work, at the last survey.
    surveyed: [u64; PIPES.len()],
}

/// What the pipes make of a turn. Times are from its start.
pub struct Queued {
    /// When the schedulers have issued it, and when the slowest pipe that it uses has done its part.
    pub issued: u32,
    pub done: u32,
    /// The cycles that it loses to other warps, and the part of them that it loses at the schedulers.
    pub lost: u32,
    pub not_selected: u32,
}

#[inline(always)]
fn larger(one: f32, other: f32) -> f32 {
    if one > other { one } else { other }
}

/// In halves, which takes a few vector instructions.
#[inline(always)]
fn folded(all: PipeCycles, join: impl Fn(f32, f32) -> f32) -> f32 {
    let half: [f32; 4] = std::array::from_fn(|pipe| join(all[pipe], all[pipe + 4]));
    join(join(half[0], half[2]), join(half[1], half[3]))
}

impl Pipes {
    /// A turn's instructions are interleaved with those of others. So each loses what it would in a queue with even
    /// service, which is as busy with the other warps as its pipe has been since the last survey.
    pub fn survey(&mut self, chip: &Chip, warps: usize) {
        if self.recent[0] == 0.0 {
            return;
        }
        let (free, schedulers) =
            (self.backlog.map(|backlog| self.turn_start + backlog as u64), chip.sm.schedulers as f32);
        let of_others = (1.0 - schedulers / warps as f32).max(0.0);
        self.contention = std::array::from_fn(|pipe| {
            let elapsed = free[pipe].saturating_sub(self.surveyed[pipe]).max(1) as f32;
            let load = (of_others * (self.recent[pipe] / elapsed).min(1.0)).min(MOST_LOAD);
            load / (2.0 * (1.0 - load)) * if PIPES[pipe] == Effort::AddressCycles { 1.0 } else { schedulers }
        });
        self.loss_per_slot = self.contention[0] / schedulers;
        (self.busy, self.recent, self.surveyed) = (self.busy(), PipeCycles::default(), free);
    }

    /// When the schedulers will have done their work.
    #[inline(always)]
    pub fn issued(&self) -> u64 {
        self.turn_start + u64::from(self.backlog[0] as u32)
    }

    pub fn busy(&self) -> [f64; PIPES.len()] {
        std::array::from_fn(|pipe| self.busy[pipe] + f64::from(self.recent[pipe]))
    }

    /// No turn starts before the last one did.
    #[inline(always)]
    pub fn add_turn(&mut self, start: u64, work: &PipeCycles) -> Queued {
        let elapsed = (start - std::mem::replace(&mut self.turn_start, start)).cast_signed() as f32;
        let backlog: PipeCycles = std::array::from_fn(|pipe| larger(self.backlog[pipe] - elapsed, 0.0) + work[pipe]);
        (self.backlog, self.recent) = (backlog, std::array::from_fn(|pipe| self.recent[pipe] + work[pipe]));
        let losses: PipeCycles = std::array::from_fn(|pipe| work[pipe] * self.contention[pipe]);
        let done = std::array::from_fn(|pipe| if work[pipe] > 0.0 { backlog[pipe] } else { 0.0 });
        Queued {
            issued: backlog[0] as u32,
            done: folded(done, larger) as u32,
            lost: folded(losses, |one, other| one + other) as u32,
            not_selected: losses[0] as u32,
        }
    }

    /// Which of the pipes that the last turn used is furthest behind.
    #[inline(always)]
    pub fn slowest(&self, work: &PipeCycles) -> Effort {
        let used = (1..PIPES.len()).filter(|&pipe| work[pipe] > 0.0);
        PIPES[used.fold(0, |slowest, pipe| if self.backlog[pipe] > self.backlog[slowest] { pipe } else { slowest })]
    }
}
