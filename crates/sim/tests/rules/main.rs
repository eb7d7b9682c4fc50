//! The hardware's rules, each shown by a few instructions on a built-in chip. Expected values come from the
//! readings in `validation/hardware`, or from the documents that the chip files credit for that policy.

mod assembler;
mod chips;
mod controls;
mod errors;
mod h100;
mod l1;
mod l2;
mod launch;
mod notes;
mod peaks;
mod placement;
mod readings;
mod scalars;
mod warp;
