//! Passes over a function's graph.

pub mod bunch;
pub mod dependences;
pub mod liveness;
pub mod order;
pub mod pointers;
pub mod races;
mod rounds;
pub mod simplify;
pub mod sink;
pub mod skeleton;
pub mod steering;
pub mod waits;
