//! A kernel's skeleton: what is left when all is dropped that only makes its results.
//!
//! It takes the same branches to the same addresses, with the same [`crate::Work`], as long as it is not steered by what
//! it writes to global memory. Its accesses lie behind gates, so that a sample can pass over them.

use std::collections::HashMap;
use std::mem::take;

use warpgrind_ptx::{Instruction, Modifier, Module, Opcode, Space};

use super::dependences::Steering;
use crate::{Access, Gate, GateKind, Graph, Input, Kind, Node, Operation, Rare, Semantics, Value, Varying};

pub struct Skeleton<'a> {
    module: &'a Module,
    steering: Steering,
}

impl<'a> Skeleton<'a> {
    pub fn new(module: &'a Module, graphs: &[Graph]) -> Self {
        Self { module, steering: Steering::find(module, graphs) }
    }

    /// Drops the computations that steer nothing. Whatever took their results takes zeros.
    pub fn strip(&self, graph: &mut Graph) {
        let (function, zeros) = (graph.function, [false, true].map(|wide| graph.input(Input::Literal(0), wide)));
        let steers = |value: &Value| self.steering.has_value(function, *value);
        for node in graph.blocks.iter_mut().flat_map(|block| &mut block.nodes) {
            let only_has_results = match &node.kind {
                Kind::Compute(_) | Kind::Read(_) | Kind::Rare(Rare::Printf) => true,
                Kind::Rare(Rare::Unit(unit)) => {
                    unit.accesses.is_empty() && self.instruction(node).is_some_and(leaves_no_state)
                }
                _ => false,
            };
            if only_has_results && !node.results.iter().any(steers) {
                node.remove(true);
            }
            for source in &mut node.sources {
                let info = graph.values[source.index()];
                if info.fixed.is_none() && !steers(source) {
                    *source = zeros[usize::from(info.wide)];
                }
            }
        }
    }

    /// Puts each run of like accesses behind a gate, with the computations that only they need, and each loop that
    /// can leap over rounds. No pass may follow.
    pub fn place_gates(&self, graph: &mut Graph, semantics: &dyn Semantics) {
        let (writers, readers) = (graph.count(|node| &node.results), graph.count(|node| &node.sources));
        for block in &mut graph.blocks {
            let mut run = Run { nodes: vec![], kind: None, writers: &writers, readers: &readers };
            for node in take(&mut block.nodes) {
                let kind = self.gate_kind(&node);
                let fits = match kind {
                    Some(kind) => kind != GateKind::Needed && run.kind.is_none_or(|same| same == kind),
                    None => computes(&node) && !run.is_changed_by(&node),
                };
                if !fits {
                    run.end(&mut block.nodes);
                }
                if kind.is_none() && !computes(&node) {
                    block.nodes.push(node);
                    continue;
                }
                run.kind = run.kind.or(kind);
                run.nodes.push(node);
                if kind == Some(GateKind::Needed) {
                    run.end(&mut block.nodes);
                }
            }
        }
        let leaves_state = |node: &Node| match node.kind {
            Kind::Rare(Rare::Unit(_)) => !self.instruction(node).is_some_and(leaves_no_state),
            _ => matches!(node.kind, Kind::Rare(Rare::Call(_) | Rare::Sleep)),
        };
        super::rounds::add_twins(graph, &leaves_state, semantics);
    }

    fn instruction(&self, node: &Node) -> Option<&Instruction> {
        self.module.functions[node.origin.function.index()].instructions.get(node.origin.instruction as usize)
    }

    /// None if the node is no access.
    fn gate_kind(&self, node: &Node) -> Option<GateKind> {
        let (accesses, is_simple): (&[Access], bool) = match &node.kind {
            Kind::Memory(memory) => {
                (std::slice::from_ref(&memory.access), !memory.polls() || is_shared(&memory.access))
            }
            Kind::Rare(Rare::Unit(unit)) if !unit.accesses.is_empty() => {
                (&unit.accesses, self.instruction(node).is_some_and(leaves_no_state))
            }
            _ => return None,
        };
        let steers = node.results.iter().any(|&result| self.steering.has_value(node.origin.function, result))
            || accesses.iter().any(|it| it.operation != Operation::Load && self.steering.has_memory_of(it));
        Some(match accesses.iter().all(is_shared) {
            _ if steers || !is_simple => GateKind::Needed,
            true => GateKind::Shared,
            false => GateKind::Cached,
        })
    }
}

fn is_shared(access: &Access) -> bool {
    access.space == Some(Space::Shared)
}

/// Whether a unit's instruction leaves nothing that another waits for.
fn leaves_no_state(instruction: &Instruction) -> bool {
    use Opcode::*;
    matches!(instruction.opcode(), Mma | Wmma | Movmatrix | Ldmatrix | Stmatrix | Tex | Tld4 | Suld | Sust)
        || instruction.opcode() == Wgmma && instruction.has(Modifier::MmaAsync)
}

fn computes(node: &Node) -> bool {
    matches!(node.kind, Kind::Nothing | Kind::Compute(_) | Kind::Scalar(_) | Kind::Read(Varying::BlockIndex(_)))
}

/// Neighbouring accesses of one kind, and the computations among them.
struct Run<'a> {
    nodes: Vec<Node>,
    kind: Option<GateKind>,
    /// For each value, how many nodes of the function write it and read it.
    writers: &'a [u32],
    readers: &'a [u32],
}

impl Run<'_> {
    /// Whether a computation could not be moved ahead of the run.
    fn is_changed_by(&self, node: &Node) -> bool {
        let mut rewritten = node.results.iter().filter(|result| self.writers[result.index()] > 1);
        rewritten.any(|result| self.nodes.iter().any(|earlier| earlier.sources.contains(result)))
    }

    fn end(&mut self, output: &mut Vec<Node>) {
        let Some(kind) = self.kind.take() else { return output.append(&mut self.nodes) };
        let (mut read_inside, mut ahead) = (HashMap::<Value, u32>::new(), vec![]);
        for node in self.nodes.iter_mut().rev() {
            let is_private = |value: &Value| {
                self.writers[value.index()] == 1
                    && read_inside.get(value).copied().unwrap_or(0) == self.readers[value.index()]
            };
            if computes(node) && !node.results.iter().all(is_private) {
                // Its work stays behind, so that the accesses keep their times.
                ahead.push(Node { work: Default::default(), ..node.remove(true) });
            }
            node.sources.iter().for_each(|&source| *read_inside.entry(source).or_default() += 1);
        }
        let origin = self.nodes[0].origin;
        output.extend(ahead.into_iter().rev());
        output.push(Node::bare(Kind::Gate(Gate::Enter(kind)), origin));
        output.append(&mut self.nodes);
        output.push(Node::bare(Kind::Gate(Gate::Leave), origin));
    }
}
