//! Rewrites a PTX function so that it accesses memory and rounds as the output of `ptxas` would.
//!
//! The result is still PTX, and computes values that PTX allows. The rules were read from listings of
//! `ptxas` 12.4 and 13.0, and checked on an H100; `docs/assembler.md` states them.

mod addresses;
mod alignment;
mod atomics;
pub mod code;
pub mod effect;
mod fold;
mod hoist;
mod merge;
mod narrow;
mod reuse;
pub mod uniformity;
mod unroll;

use std::collections::HashMap;

use warpgrind_ptx::{Function, Module, VariableId};

use self::addresses::Addresses;
use self::code::{Code, Edits};
use crate::Target;
use crate::stack::Frame;

/// `offsets` says where shared variables are, and `gone` which loops a listing lacks.
pub fn apply(
    module: &Module,
    function: &Function,
    offsets: &HashMap<VariableId, u32>,
    target: Target,
    frame: Option<&Frame>,
    gone: &[u32],
) -> Code {
    let mut code = Code::new(function);
    if let Some(frame) = frame {
        frame.apply(&mut code);
    }
    atomics::mark(&mut code, target);
    if target.optimises {
        fold::fold_floats(&mut code);
        hoist::hoist_read_only_loads(&mut code);
        narrow::narrow_loads(&mut code);
        unroll::unroll_loops(&mut code, &function.rolled, gone);
        let addresses = Addresses::find(&code, module, offsets);
        let mut edits = Edits::new(&code);
        reuse::reuse_loads(&code, &addresses, &mut edits);
        merge::merge_neighbours(&code, &addresses, &mut edits);
        code.apply(edits);
    }
    code
}
