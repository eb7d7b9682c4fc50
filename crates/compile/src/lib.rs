//! Compiles a PTX kernel to a graph of typed operations.
//!
//! A function is cut into basic blocks once. The assembler's rules rewrite their instructions, lowering turns those
//! into nodes over numbered values, and passes schedule the nodes and find what the lanes of a warp have in common.

mod access;
mod affine;
pub mod arrays;
mod costs;
mod flow;
mod graph;
mod layout;
mod lower;
mod machine;
mod operations;
mod passes;
mod primitive;
mod rules;
mod semantics;
pub mod stack;
mod synthesis;
pub mod windows;

use std::collections::{BTreeSet, HashMap};

use warpgrind_ptx::{FunctionId, Module, Opcode, Space, Type, VariableId};

pub use self::access::{Access, Caching, Change, Eviction, L2Hints, Operation, Origin, PlainAccess};
pub use self::affine::scalarise;
pub use self::costs::{Cost, Costs, PipeCost, Work};
pub use self::flow::BasicBlock;
use self::graph::FRAME_ALIGNMENT;
pub use self::graph::{Fixed, Graph, Kind, Node, Value, ValueInfo};
use self::layout::Layout;
pub use self::lower::{Lowered, Lowering, MALFORMED};
pub use self::machine::{Charge, Class, Listing, Segment, Stalls};
pub use self::operations::*;
pub use self::passes::dependences::Dependences;
pub use self::passes::liveness::{Life, lives};
pub use self::passes::skeleton::Skeleton;
pub use self::passes::steering::steering_values;
use self::passes::{bunch, dependences, liveness, order, pointers, races, simplify, sink, waits};
pub use self::primitive::{Number, Order, Primitive};
pub use self::semantics::{FormulaId, OperandPosition, Semantics, Signature, UnitId};
use self::stack::Stack;

#[derive(Clone, Copy, Debug)]
pub struct Target {
    /// Such as 90 for compute capability 9.0.
    pub architecture: u32,
    /// False for a debug build, or `-O0`.
    pub optimises: bool,
    /// Whether to fuse `mul` with `add` and `sub`, as the assembler does by default.
    pub contracts: bool,
}

pub struct Settings<'a> {
    pub target: Target,
    pub costs: Costs,
    /// The address of each global and constant variable that is defined.
    pub addresses: &'a HashMap<VariableId, u64>,
    pub stack: &'a Stack,
    /// Without one, the hardware's instructions are estimated.
    pub listing: Option<&'a Listing>,
}

/// What a kernel asks of a launch, and what is known of it before it runs.
pub struct Summary {
    pub plain_accesses: BTreeSet<PlainAccess>,
    pub dependences: Dependences,
    /// Each parameter's offset, size and type.
    pub parameters: Vec<(u32, u32, Type)>,
    pub parameter_bytes: u32,
    pub static_shared_bytes: u32,
    /// Where dynamic shared memory begins.
    pub dynamic_shared_start: u32,
    /// A thread's local memory along the deepest chain of calls, counting each function once.
    pub local_bytes: u32,
    /// Where the spills that follow those bytes end, or 0.
    pub spill_end: u32,
    pub is_recursive: bool,
    /// Whether a block may wait for another, or care which SM it is on.
    pub needs_whole_chip: bool,
    /// The most 32-bit registers that are live at once: a guess at what the assembler needs.
    pub register_pressure: u32,
    /// A guess at the number of machine instructions.
    pub machine_instructions: u32,
    /// By the numbers in [`Work::segment`].
    pub segments: Vec<Segment>,
    /// Whether the kernel's segments come from a listing.
    pub is_listed: bool,
}

pub struct Compiled {
    /// The kernel, and then the functions that it can call.
    pub functions: Vec<Graph>,
    pub summary: Summary,
    /// A plain load waits while an ordered write to its buffer has not taken effect.
    pub loads_may_wait: bool,
}

/// An instruction that cannot be run is no such error: it stops only the threads that reach it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CompileError {
    #[error("it has more {0} than any GPU could hold")]
    TooLarge(&'static str),
    #[error("a kernel's parameters must be in .param space, not in registers")]
    RegisterParameter,
}

pub fn compile(
    module: &Module,
    kernel: FunctionId,
    settings: &Settings,
    semantics: &dyn Semantics,
) -> Result<Compiled, CompileError> {
    let layout = Layout::new(module, kernel)?;
    let (mut graphs, mut register_pressure) = (vec![], 0);
    let (mut segments, mut is_listed) = (vec![Segment::none(Origin { function: kernel, instruction: 0 })], false);
    for &function in &layout.functions {
        let (written, frame) = (&module.functions[function.index()], settings.stack.frame(function));
        let matched = settings.listing.and_then(|it| machine::matched(function, written, it, &settings.costs));
        let (charges, gone_loops) = matched.map(|it| (it.charges, it.gone_loops)).unzip();
        let code =
            rules::apply(module, written, &layout.offsets, settings.target, frame, &gone_loops.unwrap_or_default());
        let mut graph = lower::lower(module, function, &code, &layout, settings, semantics)?;
        order::order_blocks(&mut graph);
        simplify::simplify(&mut graph);
        pointers::trace_pointers(&mut graph);
        sink::sink_stores(&mut graph, &settings.costs);
        waits::place_waits(&mut graph, charges.as_ref(), &settings.costs);
        machine::segments::cut(&mut graph, written, charges.as_ref(), &settings.costs, &mut segments);
        is_listed |= function == kernel && charges.is_some();
        register_pressure = register_pressure.max(liveness::pressure(&graph));
        bunch::bunch_loads(&mut graph);
        graphs.push(graph);
    }
    let (local_bytes, is_recursive) = stack(&layout, &graphs);
    let mut instructions =
        layout.functions.iter().flat_map(|function| &module.functions[function.index()].instructions);
    // Either way, the stack's depth is not known beforehand.
    let is_recursive = is_recursive || instructions.any(|instruction| instruction.opcode() == Opcode::Alloca);
    let nodes = || graphs.iter().flat_map(Graph::nodes);
    let summary = Summary {
        parameters: layout.parameters,
        parameter_bytes: layout.parameter_bytes,
        static_shared_bytes: layout.static_shared_bytes,
        dynamic_shared_start: layout.dynamic_shared_start,
        local_bytes,
        spill_end: settings.stack.end,
        is_recursive,
        needs_whole_chip: nodes().any(looks_beyond_its_block),
        plain_accesses: races::plain_accesses(&graphs),
        dependences: dependences::find(module, &graphs, layout.parameter_bytes),
        register_pressure,
        machine_instructions: nodes().filter(|node| node.work.issue != 0).count() as u32,
        segments,
        is_listed,
    };
    let loads_may_wait = nodes().any(|node| {
        matches!(&node.kind, Kind::Memory(memory) if memory.access.ordered && !matches!(memory.access.space, Some(Space::Shared | Space::Local)))
    });
    Ok(Compiled { functions: graphs, summary, loads_may_wait })
}

/// Loads that pass L1 by are how older code polls.
fn looks_beyond_its_block(node: &Node) -> bool {
    let Kind::Memory(memory) = &node.kind else { return matches!(node.kind, Kind::Read(Varying::Sm)) };
    let access = &memory.access;
    (access.ordered || access.caching == Caching::L2Only)
        && !node.results.is_empty()
        && matches!(access.space, None | Some(Space::Global))
}

/// The local memory of the deepest chain of calls, and whether any function can reach itself.
fn stack(layout: &Layout, graphs: &[Graph]) -> (u32, bool) {
    // The kernel's frame begins at 0, and any other may need padding before it.
    let is_kernel = |graph: &Graph| graph.function == graphs[0].function;
    let room =
        |graph: &Graph| graph.local_bytes + if is_kernel(graph) { 0 } else { graph.local_alignment - FRAME_ALIGNMENT };
    let mut depths: HashMap<FunctionId, u32> = HashMap::new();
    while !depths.contains_key(&graphs[0].function) {
        let known = depths.len();
        for graph in graphs.iter().rev() {
            let mut below = layout.callees[&graph.function].iter().map(|callee| depths.get(callee));
            if let Some(deepest) = below.try_fold(0, |deepest: u32, depth| Some(deepest.max(*depth?))) {
                let own = if deepest == 0 { room(graph) } else { room(graph).next_multiple_of(FRAME_ALIGNMENT) };
                depths.insert(graph.function, own.saturating_add(deepest));
            }
        }
        if depths.len() == known {
            return (
                graphs.iter().fold(0, |sum, graph| sum.saturating_add(room(graph).next_multiple_of(FRAME_ALIGNMENT))),
                true,
            );
        }
    }
    (depths[&graphs[0].function], false)
}
