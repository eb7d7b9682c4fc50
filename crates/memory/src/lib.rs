//! The memory hierarchy: coalescer, banks, L1, L2 slices, DRAM and host memory.
//!
//! An [`SmMemory`] turns a warp's access into requests in an [`Outbox`]. The [`Shard`]s of [`L2`] take them later,
//! from a [`RequestBatch`]. Both count every event under the [`Site`] that caused it.

mod alike;
mod banks;
mod batch;
mod coalesce;
mod hints;
mod history;
mod l1;
mod l2;
mod modulus;
mod outbox;
mod request;
mod reuse;
mod route;
mod sectors;
mod sm;
mod tally;

pub use batch::RequestBatch;
pub use hints::{Errand, Guidance, Hints, L2Controls, Policy, Priority, Window};
pub use l2::{L2, L2Workspace, Shard, ShardLoad, Transfer};
pub use outbox::Outbox;
pub use route::{CacheOperator, Reshaping, Retention, Route};
pub use sm::{Congestion, Execution, Range, Served, SmMemory, SmWorkspace, Totals, delay};
pub use tally::{Site, UnitCounts};
