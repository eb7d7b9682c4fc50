//! Lets a skeleton's loops leap over rounds.
//!
//! A loop gets a twin of its body, with only the computations whose results outlast a round: counters, pointers and the
//! condition to go on. A gate at its head picks one of the two, so a warp leaves either with the same values.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use warpgrind_ptx::Space;

use super::liveness::lives;
use crate::flow::BasicBlock;
use crate::{BarrierKind, Computation, Gate, GateKind, Graph, Input, Kind, Node, Operation, Semantics, Value, Varying};

/// The search takes time for each loop, so a kernel with more has twins for its last ones only.
const MOST_LOOPS: usize = 64;

/// The gates must have been placed.
pub(super) fn add_twins(graph: &mut Graph, leaves_state: &dyn Fn(&Node) -> bool, semantics: &dyn Semantics) {
    let mut latches = vec![None; graph.blocks.len()];
    for (number, block) in graph.blocks.iter().enumerate() {
        block.successors.iter().filter(|&&next| next <= number).for_each(|&head| latches[head] = Some(number));
    }
    let loops = latches.into_iter().enumerate().filter_map(|(head, latch)| Some(head..=latch?));
    let bodies = loops.rev().take(MOST_LOOPS).filter_map(|blocks| body(graph, blocks));
    // Warps that meet at a barrier may leap in different loops, and then come to different ones.
    let barriers_matter = graph.nodes().any(leaves_state) || has_needed_effects(&graph.blocks) || counts_warps(graph);
    let can_leap = |body: &RangeInclusive<usize>| {
        let blocks = &graph.blocks[body.clone()];
        let nodes = || blocks.iter().flat_map(|block| &block.nodes);
        nodes().any(|node| matches!(node.kind, Kind::Gate(_)))
            && !has_needed_effects(blocks)
            && !nodes().any(|node| leaves_state(node) || barriers_matter && matches!(node.kind, Kind::Barrier(_)))
    };
    let (ends, readers) = (last_uses(graph), graph.count(|node| &node.sources));
    let twins = bodies.filter(can_leap).filter_map(|body| {
        let end: usize = graph.blocks[..=*body.end()].iter().map(|block| block.nodes.len()).sum();
        let outlasts = |value: &Value| ends[value.index()] >= 2 * end && readers[value.index()] != 0;
        Some((twin(graph, body.clone(), outlasts, semantics)?, body))
    });
    let twins = twins.collect();
    insert(graph, twins);
}

fn last_uses(graph: &Graph) -> Vec<usize> {
    lives(graph, false).into_iter().map(|life| life.map_or(0, |life| life.last)).collect()
}

/// A loop's blocks up to the only one that leaves it, if every round goes from the first of them to the last.
fn body(graph: &Graph, blocks: RangeInclusive<usize>) -> Option<RangeInclusive<usize>> {
    let (head, successors) = (*blocks.start(), |block: usize| graph.blocks[block].successors.iter().copied());
    let last = blocks.clone().find(|&block| successors(block).any(|next| !blocks.contains(&next)))?;
    let is_whole = (0..graph.blocks.len())
        .all(|block| successors(block).all(|next| (head..last).contains(&block) == (head + 1..=last).contains(&next)));
    let mut rest = graph.blocks[last + 1..*blocks.end() + 1].iter().flat_map(|block| &block.nodes);
    let goes_on = successors(last).all(|next| next == head || next > last);
    (is_whole && goes_on && rest.all(|node| !matches!(node.kind, Kind::Gate(_)))).then_some(head..=last)
}

/// Whether the kernel's course depends on what they write, or on what they read of other threads.
fn has_needed_effects(blocks: &[BasicBlock<Node>]) -> bool {
    let mut is_needed = false;
    blocks.iter().flat_map(|block| &block.nodes).any(|node| match &node.kind {
        Kind::Gate(gate) => {
            is_needed = matches!(gate, Gate::Enter(GateKind::Needed));
            false
        }
        Kind::Memory(memory) if is_needed => {
            let is_global = matches!(memory.access.space, Some(Space::Global | Space::Const));
            memory.access.operation != Operation::Load || memory.polls() || !is_global
        }
        _ => false,
    })
}

fn counts_warps(graph: &Graph) -> bool {
    let is_zero = |value: &Value| graph.values[value.index()].input == Some(Input::Literal(0));
    graph.nodes().any(|node| match node.kind {
        Kind::Barrier(BarrierKind::Sync) => !node.sources.iter().all(is_zero),
        _ => matches!(node.kind, Kind::Barrier(_)),
    })
}

/// None if what outlasts a round depends on a load, or on the way that the round took.
fn twin(
    graph: &Graph,
    body: RangeInclusive<usize>,
    outlasts: impl Fn(&Value) -> bool,
    semantics: &dyn Semantics,
) -> Option<Vec<Node>> {
    let branch = graph.blocks[*body.end()].nodes.last().filter(|node| matches!(node.kind, Kind::Branch))?;
    let results = graph.blocks[body.clone()].iter().flat_map(|block| &block.nodes).flat_map(|node| &node.results);
    let mut needed: HashSet<Value> = results.copied().filter(outlasts).chain(branch.sources.clone()).collect();
    let copy = |node: &Node, kind| Node {
        results: node.results.clone(),
        sources: node.sources.clone(),
        ..Node::bare(kind, node.origin)
    };
    let mut nodes = vec![copy(branch, Kind::Branch)];
    for block in body.clone().rev() {
        let runs_once = || {
            (*body.start()..*body.end()).all(|from| {
                let passes_by = |&next: &usize| from < block && block < next || next <= block && block <= from;
                !graph.blocks[from].successors.iter().any(passes_by)
            })
        };
        for node in graph.blocks[block].nodes.iter().rev() {
            if !node.results.iter().any(|result| needed.contains(result)) {
                continue;
            }
            let kind = match node.kind {
                _ if !runs_once() => return None,
                Kind::Compute(it) => Kind::Compute(Computation { formula: semantics.copy_formula(it.formula), ..it }),
                Kind::Scalar(scalar) => Kind::Scalar(scalar),
                Kind::Read(index @ Varying::BlockIndex(_)) => Kind::Read(index),
                _ => return None,
            };
            needed.remove(&node.results[0]);
            needed.extend(&node.sources);
            nodes.push(copy(node, kind));
        }
    }
    nodes.reverse();
    Some(nodes)
}

/// Puts a gate before each body, and its twin after it.
fn insert(graph: &mut Graph, mut twins: Vec<(Vec<Node>, RangeInclusive<usize>)>) {
    let bodies: Vec<_> = twins.iter().map(|(_, body)| body.clone()).collect();
    let place = |block: usize| {
        block
            + bodies
                .iter()
                .map(|body| usize::from(*body.start() < block) + usize::from(*body.end() < block))
                .sum::<usize>()
    };
    for (number, mut block) in std::mem::take(&mut graph.blocks).into_iter().enumerate() {
        block.successors.iter_mut().for_each(|next| *next = place(*next));
        if let Some(body) = bodies.iter().find(|body| *body.start() == number) {
            let nodes = vec![Node::bare(Kind::Gate(Gate::Round), block.nodes[0].origin)];
            graph.blocks.push(BasicBlock { nodes, successors: vec![place(number) + 1, place(body.end() + 1) - 1] });
        }
        let twin = twins.extract_if(.., |(_, body)| *body.end() == number).next();
        let twin = twin.map(|(nodes, _)| BasicBlock { nodes, successors: block.successors.clone() });
        graph.blocks.extend(std::iter::once(block).chain(twin));
    }
}
