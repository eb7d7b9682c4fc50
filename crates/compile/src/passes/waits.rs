//! Places the points where a warp waits for its loads, and so where another warp gets its turn.
//!
//! The assembler moves a block's loads ahead of the arithmetic on earlier ones. So a warp waits only
//! where it cannot go on: before an access that needs loaded data, or at the end of a block that used some.
//! A load that could have gone before an earlier wait is taken to have arrived with it. A loop's round ends by waiting
//! for the loads that it has not used, since the next reads their registers or loads over them.
//!
//! Registers limit how many loads are under way. A listing tells how often the warp waits for that reason.

use warpgrind_ptx::Space;

use crate::machine::Charges;
use crate::machine::segments::listed;
use crate::{Access, Cost, Costs, Graph, Kind, Node, Operation, Rare};

pub fn is_slow_load(node: &Node) -> bool {
    let is_slow = |space| matches!(space, None | Some(Space::Global | Space::Local));
    !node.results.is_empty()
        && match &node.kind {
            Kind::Memory(memory) => is_slow(memory.access.space) || memory.access.is_remote,
            Kind::Rare(Rare::Unit(unit)) => unit.accesses.iter().any(|access| is_slow(access.space)),
            _ => false,
        }
}

fn is_in_own_block(access: &Access) -> bool {
    access.space == Some(Space::Shared) && !access.is_remote
}

/// Whether it is arithmetic with branches of its own.
fn branches(node: &Node, costs: &Costs) -> bool {
    matches!(&node.kind, Kind::Compute(it) if matches!(it.cost, Cost::Sequence(length) if u32::from(length) >= costs.branching_slots))
}

/// Whether no global or local load can be moved ahead of it.
fn holds_loads_back(node: &Node, costs: &Costs) -> bool {
    match &node.kind {
        Kind::Compute(_) => branches(node, costs),
        Kind::Nothing | Kind::Read(_) | Kind::Collective(_) => false,
        Kind::Memory(memory) if is_in_own_block(&memory.access) => false,
        Kind::Memory(memory) => memory.access.operation != Operation::Load || memory.access.ordered,
        _ => true,
    }
}

#[derive(Clone, Copy)]
enum Batch {
    /// So many loads at most, once one of them is used.
    Estimated(u32),
    Listed(u32),
}

struct Placer<'a> {
    costs: &'a Costs,
    /// For each value, the number of the wait after which it is there.
    arrivals: Vec<u32>,
    waits: u32,
    /// If this block ends a round of a loop: the last wait that the loads of the loop's earlier blocks need.
    round: Option<u32>,
}

pub fn place_waits(graph: &mut Graph, charges: Option<&Charges>, costs: &Costs) {
    let mut placer = Placer { costs, arrivals: vec![0; graph.values.len()], waits: 0, round: None };
    // The last block that had a load, and the wait that its loads need.
    let mut last_loaded = (0, 0);
    for (number, block) in graph.blocks.iter_mut().enumerate() {
        let head = block.successors.iter().copied().filter(|&next| next <= number).min();
        placer.round = head.map(|head| if last_loaded.0 >= head { last_loaded.1 } else { 0 });
        let places = match charges {
            Some(charges) => placer.as_listed(&block.nodes, charges),
            None => placer.places(&block.nodes, Batch::Estimated(costs.loads_in_flight)),
        };
        let loaded = block.nodes.iter().filter(|node| is_slow_load(node));
        last_loaded =
            loaded.map(|load| (number, placer.arrivals[load.results[0].index()])).max().unwrap_or(last_loaded);
        let mut places = places.into_iter().peekable();
        for (index, node) in std::mem::take(&mut block.nodes).into_iter().enumerate() {
            block.nodes.extend(places.next_if_eq(&index).map(|_| Node::bare(Kind::Wait, node.origin)));
            block.nodes.push(node);
        }
    }
}

impl Placer<'_> {
    /// Takes the largest batches of loads that give as many waits as the listing has.
    fn as_listed(&mut self, nodes: &[Node], charges: &Charges) -> Vec<usize> {
        let trips: f32 = nodes.iter().flat_map(|node| listed(charges, node)).map(|charge| charge.trips).sum();
        let results = nodes.iter().flat_map(|node| &node.results);
        let (before, waits): (Vec<_>, _) =
            (results.map(|it| (it.index(), self.arrivals[it.index()])).collect(), self.waits);
        let mut attempt = |loads: u32| {
            before.iter().for_each(|&(value, arrival)| self.arrivals[value] = arrival);
            self.waits = waits;
            self.places(nodes, Batch::Listed(loads))
        };
        let sizes: Vec<u32> = (1..=nodes.iter().filter(|node| is_slow_load(node)).count() as u32).collect();
        let enough = sizes.partition_point(|&loads| attempt(loads).len() as f32 > trips - 0.1);
        // The smallest that give no more waits are the most even.
        let fewest = attempt(enough.max(1) as u32).len();
        let even = sizes.partition_point(|&loads| attempt(loads).len() > fewest) + 1;
        let mut places = attempt(even as u32);
        if places.is_empty() && trips > 0.0 {
            places.push(nodes.len() - 1);
            self.waits += 1;
        }
        places
    }

    /// The nodes before which a warp waits.
    fn places(&mut self, nodes: &[Node], batch: Batch) -> Vec<usize> {
        let (mut used, mut is_held, mut earliest, mut hoisted, mut in_flight) = (false, false, self.waits, 0, 0);
        let (Batch::Estimated(most) | Batch::Listed(most)) = batch;
        let mut places = vec![];
        for (index, node) in nodes.iter().enumerate() {
            let mut arrival = node.sources.iter().map(|source| self.arrivals[source.index()]).max().unwrap_or(0);
            let needs_data = arrival > self.waits;
            let is_last = index + 1 == nodes.len();
            let stalls = match &node.kind {
                _ if is_last && self.round.is_some_and(|needed| in_flight > 0 || needed > self.waits) => true,
                Kind::Nothing | Kind::Compute(..) | Kind::Read(_) | Kind::Collective(_) => false,
                // Loads move ahead of accesses to shared memory too, which they cannot alias.
                Kind::Memory(memory) if is_in_own_block(&memory.access) => false,
                Kind::Memory(memory) => needs_data || (used && memory.access.operation != Operation::Load),
                _ => needs_data || (used && (is_last || matches!(node.kind, Kind::Barrier(_)))),
            };
            let is_full = match batch {
                Batch::Estimated(_) => used && (is_held || in_flight >= most),
                Batch::Listed(_) => in_flight >= most,
            };
            if stalls || (is_full && is_slow_load(node)) {
                places.push(index);
                (self.waits, used, is_held, in_flight) = (self.waits + 1, false, false, 0);
                earliest = if stalls { earliest } else { self.waits };
            } else {
                used |= needs_data;
            }
            is_held |= used && branches(node, self.costs);
            if holds_loads_back(node, self.costs) || hoisted == most {
                (earliest, hoisted) = (self.waits, 0);
            }
            if is_slow_load(node) {
                arrival = arrival.max(earliest) + 1;
                hoisted += u32::from(arrival <= self.waits);
                in_flight += u32::from(arrival > self.waits);
            }
            node.results.iter().for_each(|result| self.arrivals[result.index()] = arrival);
        }
        places
    }
}
