//! Runs warps of PTX and tells an [`Observer`] what they did.
//!
//! [`build`] turns a kernel into a [`Program`], [`Program::bind`] adds one launch's arguments,
//! and a [`Warp`] runs it turn by turn on a [`Machine`].

mod affine;
pub mod arithmetic;
mod atomic;
mod barrier;
mod bind;
mod collective;
pub mod lanes;
mod link;
mod machine;
mod native;
mod observer;
mod ordered;
mod polls;
mod printf;
mod program;
mod registers;
mod scalars;
mod span;
mod unit;
mod vector;
mod warp;
mod watch;

pub use barrier::{Arrival, Barriers, Release};
pub use bind::{Bound, Geometry};
pub use link::{build, build_skeleton, build_watched};
pub use machine::{Fault, FaultKind, Located, Machine, Memory, Target};
pub use observer::{AsyncCopy, Batch, CacheHint, Contiguous, Crossing, Observer, TensorCells, TensorTimes, TensorWork};
pub use ordered::{OrderedQueue, STRIPES, Striped};
pub use polls::Polls;
pub use program::{Gate, Loop, Program};
pub use span::Span;
pub use unit::{
    AddressMode, Arena, Cancellations, ChannelKind, FAMILIES, Facilities, Family, HEAP_FUNCTIONS, Image, Membership,
    Sampler, SmState, TensorMap, TexelFormat, Texture,
};
pub use warp::{Block, Scratch, Stop, Warp};
pub use watch::{BulkCopy, Delivery, Source, Stored, Touch, UnsetBytes, Use, WIDEST, Watcher};
