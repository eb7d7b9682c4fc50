//! What the hardware issues for a kernel's PTX, and how long a warp on its own takes for it.
//!
//! That is read from the assembler's listing where there is one, and otherwise estimated. The listing is only
//! counted: nothing of it is executed.

pub(crate) mod blocks;
mod class;
pub(crate) mod estimate;
pub(crate) mod hot;
pub(crate) mod listing;
mod matching;
mod pace;
pub(crate) mod segments;

pub use self::class::Class;
pub use self::listing::Listing;
pub(crate) use self::matching::matched;
pub use self::segments::Segment;
use crate::Origin;

/// Cycles for which a warp cannot issue, whatever other warps do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stalls {
    /// For a result of fixed latency, or for the pipe that it has just used.
    pub wait: f32,
    /// For shared memory, a constant or a special function.
    pub short_scoreboard: f32,
    pub branch: f32,
}

/// A machine instruction's part in one execution of a PTX instruction. It is a fraction in a loop that was unrolled.
#[derive(Clone, Copy, Debug)]
pub struct Charge {
    /// What it was made from, which may be another instruction than the one that pays for it.
    pub origin: Origin,
    pub class: Class,
    pub issued: f32,
    /// The same, but only for the lanes whose predicate is true.
    pub enabled: f32,
    pub stalls: Stalls,
    /// Trips to L1 or beyond that it has to wait for.
    pub trips: f32,
    /// Whether it runs between a load and the wait for that.
    pub overlaps: bool,
    /// Whether it is arithmetic on floats that provably gives every lane the same.
    pub is_repeated: bool,
}

impl Charge {
    fn none(origin: Origin, class: Class) -> Self {
        Self {
            origin,
            class,
            issued: 0.0,
            enabled: 0.0,
            stalls: Stalls::default(),
            trips: 0.0,
            overlaps: false,
            is_repeated: false,
        }
    }

    pub fn cycles(&self) -> f32 {
        self.issued + self.stalls.wait + self.stalls.short_scoreboard + self.stalls.branch
    }
}

/// For each instruction of a function.
pub(crate) type Charges = Vec<Vec<Charge>>;
