//! Watches warps for races, unset values, missing waits, overruns and misused barriers.
//!
//! A [`Code`] is what is known of a kernel beforehand, and a [`Memory`] what lasts from launch to launch. A [`Check`]
//! follows one launch, through a [`Turn`] for each turn of a warp.
//!
//! Two accesses race unless one happens before the other, whichever ran first here. Where PTX promises less than
//! GPUs do and working code relies on that, the code is taken to be right; `docs/checking.md` lists those cases.

mod code;
mod flow;
mod found;
mod launch;
mod memory;
mod order;
mod shadow;
mod suspects;
mod turn;
mod uses;

pub use code::Code;
pub use found::{Found, Location, Side, Witness};
pub use launch::{Check, Setup, Worker};
pub use memory::{Memory, Precedence};
pub use turn::Turn;
