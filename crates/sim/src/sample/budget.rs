//! How much of a launch its windows can have. Costs are counted, since nothing may depend on the host's clock.

use super::Shape;
use super::census::Census;

/// The share of a full run's cost that windows should take.
pub const BUDGET: f64 = 1.0 / 28.0;
/// The host's time for an access, and for a cycle of an L2 slice, in that of a warp instruction.
const SHARED_COST: f64 = 5.0;
const CACHED_COST: f64 = 6.0;
const SLICE_COST: f64 = 30.0;
/// What a skeleton that passes over everything costs, beside a full run.
pub const SKELETON_COST: f64 = 0.15;
/// If windows can have this share of the launch, they have all of it.
pub const NEARLY_ALL: f64 = 0.25;

/// The lighter a kernel's traffic is beside its other work, the more of it can be modelled. `slice_cycles` are for an
/// instruction. Unless it `has_cheap_gaps`, the skeleton's own cost is due either way.
pub fn affordable_share(shape: Shape, census: &Census, slice_cycles: f64, has_cheap_gaps: bool) -> f64 {
    let [shared, cached] = shape.executions(census.reached.iter().map(|it| it.mean / census.instructions.mean));
    let traffic = CACHED_COST * cached + SLICE_COST * slice_cycles;
    let full = traffic + SHARED_COST * shared + 1.0;
    BUDGET * full / (traffic + if has_cheap_gaps { SKELETON_COST * full } else { 0.0 })
}
