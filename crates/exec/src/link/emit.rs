//! Writes a function's graph into the program, with rows for values and step numbers for blocks.

use std::collections::HashMap;
use std::mem::take;

use warpgrind_compile::{
    self as compile, Access, CompileError, Fixed, Graph, Input, Kind, Memory, Node, Origin, Value, ValueInfo, Varying,
    Work, steering_values,
};
use warpgrind_lanes::{ALL_LANES, Vectors};
use warpgrind_ptx::Space;

use super::Meanings;
use super::allocate::allocate;
use crate::affine;
use crate::atomic::Update;
use crate::lanes::Slots;
use crate::machine::FaultKind;
use crate::native::{Compiler, Computation, LONGEST_STRETCH, Location};
use crate::program::{Action, LiveValue, MemoryStep, Operands, Program, Rare, Routine, Shortcut, Step, Transfer};
use crate::registers::{Bank, MAX_ROWS, Slot};
use crate::scalars::ScalarStep;
use crate::unit::UnitStep;
use crate::watch::{Detail, Tracked};

pub struct Emitter<'a> {
    program: &'a mut Program,
    meanings: &'a Meanings,
    /// Functions share the rows of their inputs.
    inputs: HashMap<(Input, bool), Slot>,
    /// The copies of an instruction in an unrolled loop are one access.
    accesses: HashMap<Access, u32>,
    loads_may_wait: bool,
    compiler: Option<Compiler>,
}

impl<'a> Emitter<'a> {
    pub fn new(program: &'a mut Program, meanings: &'a Meanings, loads_may_wait: bool, is_native: bool) -> Self {
        let compiler = is_native.then(|| Compiler::new(program.vectors)).flatten();
        Self { program, meanings, inputs: HashMap::new(), accesses: HashMap::new(), loads_may_wait, compiler }
    }

    /// Adds the spare row that [`crate::registers::Registers`] asks for after each bank.
    pub fn finish(self) -> Result<(), CompileError> {
        self.program.prologues.iter_mut().for_each(|prologue| prologue.rows += 1);
        self.program.routines.iter_mut().for_each(|routine| routine.frame_rows += 1);
        self.program.scratch_rows += 1;
        let code = self.compiler.map(Compiler::finish).transpose();
        self.program.code = code.map_err(|_| CompileError::TooLarge("code"))?.unwrap_or_default();
        Ok(())
    }

    pub fn function(&mut self, mut graph: Graph) -> Result<(), CompileError> {
        let fixed_rows: usize = self.program.prologues.iter().map(|prologue| prologue.rows).sum();
        let fixed_values = graph.values.iter().filter(|value| value.fixed.is_some()).count();
        let allocation = allocate(&graph, self.loads_may_wait).filter(|_| fixed_rows + 2 * fixed_values < MAX_ROWS);
        let allocation = allocation.ok_or(CompileError::TooLarge("live values"))?;
        let slots: Vec<Slot> = (graph.values.iter().zip(&allocation.slots))
            .map(|(value, slot)| match value.fixed {
                Some(Fixed::Launch) => self.fixed_slot(Bank::Launch, value.input, value.wide),
                Some(Fixed::Thread) => self.fixed_slot(Bank::Thread, value.input, value.wide),
                None => slot.unwrap_or_default(),
            })
            .collect();
        let slots_of = |values: &[Value]| values.iter().map(|value| slots[value.index()]).collect::<Vec<_>>();

        for node in take(&mut graph.hoisted) {
            let slots = compute_slots(&slots_of(&node.results), &slots_of(&node.sources));
            let function = match node.kind {
                Kind::Compute(computation) => self.meanings.take_formula(computation.formula),
                Kind::Setup(setup) => affine::function(setup),
                _ => unreachable!("nothing else is hoisted"),
            };
            self.program.prologues[slots.result.bank() as usize].computations.push((function, slots));
        }

        let steers = steering_values(&graph, self.program.routines.is_empty());
        let (entry, mut node_steps) = (self.program.steps.len() as u32, vec![]);
        let (mut parameters, mut starts, mut numbers) = (vec![], vec![], 0..);
        for block in take(&mut graph.blocks) {
            starts.push(self.program.steps.len() as u32);
            let targets: Vec<u32> = block.successors.iter().map(|&next| next as u32).collect();
            let (mut work, mut stretch, mut scalars) = (Work::default(), vec![], vec![]);
            for (node, number) in block.nodes.into_iter().zip(&mut numbers) {
                work = work + node.work;
                let operands = Operands { results: slots_of(&node.results), sources: slots_of(&node.sources) };
                // Registers that all warps share must never be written by one.
                assert!(operands.results.iter().all(|result| result.bank() >= Bank::Frame));
                if !matches!(node.kind, Kind::Scalar(_) | Kind::Nothing) {
                    self.scalars(take(&mut scalars), node.origin);
                }
                let can_be_tracked = !self.meanings.is_watched || matches!(node.kind, Kind::Compute(_));
                let is_compiled = node.primitive().is_some() && self.compiler.is_some() && can_be_tracked;
                if stretch.len() == LONGEST_STRETCH || !(is_compiled || matches!(node.kind, Kind::Nothing)) {
                    self.compile(take(&mut stretch), &graph, &slots, |value| {
                        allocation.nodes[value.index()][1] >= number
                    });
                }
                node_steps.push(self.program.steps.len() as u32);
                match node.kind {
                    Kind::Nothing => {}
                    Kind::Enter => parameters = operands.results,
                    Kind::Scalar(operation) => {
                        let Slots { result, sources } = compute_slots(&operands.results, &operands.sources);
                        scalars.push(ScalarStep { operation, result, wide: graph.is_wide(node.results[0]), sources });
                    }
                    _ if is_compiled => stretch.push(node),
                    _ => {
                        self.program.origins.push(node.origin);
                        self.describe(&graph, &slots, std::slice::from_ref(&node), false);
                        let step = self.step(&graph, (&slots, &steers), node, operands, &targets, &mut work);
                        self.program.steps.push(step);
                    }
                }
            }
        }
        self.program.steps[entry as usize..].iter_mut().for_each(|step| resolve_targets(step, &starts));
        let kept = (0..slots.len()).filter(|&value| steers[value] && slots[value].bank() == Bank::Frame);
        let steering = kept.map(|value| {
            let [first, last] = allocation.nodes[value].map(|node| node_steps[node]);
            let ValueInfo { wide, is_scalar, .. } = graph.values[value];
            LiveValue { slot: slots[value], wide, is_scalar, steps: first..=last }
        });
        self.program.routines.push(Routine {
            function: graph.function,
            entry,
            frame_rows: allocation.frame_rows,
            local_bytes: graph.local_bytes,
            local_alignment: graph.local_alignment,
            parameters: parameters.into(),
            steering: steering.collect(),
        });
        self.program.scratch_rows = self.program.scratch_rows.max(allocation.scratch_rows);
        Ok(())
    }

    fn fixed_slot(&mut self, bank: Bank, input: Option<Input>, wide: bool) -> Slot {
        if let Some(&slot) = input.and_then(|input| self.inputs.get(&(input, wide))) {
            return slot;
        }
        let prologue = &mut self.program.prologues[bank as usize];
        let slot = Slot::new(bank, prologue.rows);
        prologue.rows += 1 + usize::from(wide);
        if let Some(input) = input {
            prologue.inputs.push((slot, input, wide));
            self.inputs.insert((input, wide), slot);
        }
        slot
    }

    fn scalars(&mut self, steps: Vec<ScalarStep>, origin: Origin) {
        if !steps.is_empty() {
            let code = self.compiler.as_mut().map(|compiler| compiler.compile_scalars(&steps));
            self.program.steps.push(Step::Scalars(steps.into(), code));
            self.program.origins.push(origin);
        }
    }

    /// `outlives` says which values are needed after the nodes.
    fn compile(&mut self, nodes: Vec<Node>, graph: &Graph, slots: &[Slot], outlives: impl Fn(Value) -> bool) {
        let (Some(compiler), Some(first)) = (&mut self.compiler, nodes.first()) else { return };
        let location = |&value: &Value| Location { slot: slots[value.index()], wide: graph.is_wide(value) };
        let computations = nodes.iter().filter_map(|node @ Node { results, sources, .. }| {
            let sources = sources.iter().map(location).collect();
            Some(Computation {
                primitive: node.primitive()?,
                result: location(&results[0]),
                sources,
                outlives: outlives(results[0]),
            })
        });
        self.program.steps.push(Step::Compiled(compiler.compile(&computations.collect::<Vec<_>>())));
        self.program.origins.push(first.origin);
        self.describe(graph, slots, &nodes, true);
    }

    /// Keeps what a watched program needs of a step's nodes. Machine code cannot run one of them at a time.
    fn describe(&mut self, graph: &Graph, slots: &[Slot], nodes: &[Node], is_native: bool) {
        if !self.meanings.is_watched {
            return;
        }
        let slots_of = |values: &[Value]| values.iter().map(|value| slots[value.index()]).collect::<Vec<_>>();
        let tracked = nodes.iter().filter_map(|node| {
            let Kind::Compute(computation) = node.kind else { return None };
            let function = is_native.then(|| self.meanings.take_formula(computation.formula));
            Some(Tracked::of(
                graph,
                node,
                compute_slots(&slots_of(&node.results), &slots_of(&node.sources)),
                (computation.opcode, function),
            ))
        });
        self.program.details.push(Detail { computations: tracked.collect(), ..Detail::of(graph, &nodes[0]) });
    }

    /// Its targets are blocks, until [`resolve_targets`] has been through it.
    fn step(
        &mut self,
        graph: &Graph,
        (slots, steers): (&[Slot], &[bool]),
        node: Node,
        operands: Operands,
        targets: &[u32],
        work: &mut Work,
    ) -> Step {
        let action = match node.kind {
            Kind::Compute(computation) => {
                let function = self.meanings.take_formula(computation.formula);
                let slots = compute_slots(&operands.results, &operands.sources);
                let more_lanes = if slots.result.bank() == Bank::Scratch { ALL_LANES } else { 0 };
                return Step::Compute { function, slots, more_lanes };
            }
            Kind::Read(value) => {
                let is_timer =
                    matches!(value, Varying::Cycles | Varying::Nanoseconds) && steers[node.results[0].index()];
                let read =
                    Action::Read { value, result: operands.results[0], wide: graph.is_wide(node.results[0]), is_timer };
                // Where it could have been compiled, its work is counted at the same later step either way.
                return Step::Act(
                    if matches!(value, Varying::BlockIndex(_)) { Work::default() } else { take(work) },
                    read,
                );
            }
            Kind::Memory(memory) => {
                Action::Memory(Box::new(self.memory(*memory, slots, operands, graph.is_wide(node.sources[0]))))
            }
            Kind::Gate(compile::Gate::Round) => {
                return Step::Act(Work::default(), Action::Round { number: 0, twin: targets[1] });
            }
            Kind::Gate(gate) => return super::gates::step(self.program, gate, self.loads_may_wait),
            Kind::Wait => Action::Wait,
            Kind::Collective(collective) => Action::Collective(collective, Box::new(operands)),
            Kind::Barrier(kind) => Action::Barrier(kind, Box::new(operands)),
            Kind::Rare(rare) => Action::Rare(self.rare(rare, targets).into(), Box::new(operands)),
            Kind::Jump => Action::Jump(targets[0]),
            Kind::Branch => {
                let ValueInfo { is_scalar, fixed, .. } = graph.values[node.sources[0].index()];
                let is_uniform = is_scalar || fixed == Some(Fixed::Launch);
                Action::Branch { predicate: operands.sources[0], if_true: targets[0], if_false: targets[1], is_uniform }
            }
            Kind::Exit => Action::Exit,
            Kind::Nothing | Kind::Enter | Kind::Scalar(_) | Kind::Setup(_) => {
                unreachable!("these take no step of their own")
            }
        };
        // A loop of nothing must still use up the warp's turn.
        let least = u32::from(!targets.is_empty());
        Step::Act(Work { issue: work.issue.max(least), cycles: work.cycles.max(least), ..take(work) }, action)
    }

    fn rare(&mut self, rare: compile::Rare, targets: &[u32]) -> Rare {
        match rare {
            compile::Rare::Table => Rare::Table(targets.to_vec()),
            compile::Rare::Call(callee) => Rare::Call(callee),
            compile::Rare::Return => Rare::Return,
            compile::Rare::Printf => Rare::Printf,
            compile::Rare::AssertFail => Rare::AssertFail,
            compile::Rare::Sleep => Rare::Sleep,
            compile::Rare::Trap => Rare::Fail(FaultKind::Trap),
            compile::Rare::Unsupported(what) => Rare::Fail(FaultKind::Unsupported(what)),
            compile::Rare::Unit(unit) => {
                let first_access = self.program.accesses.len() as u32;
                self.program.accesses.extend(unit.accesses);
                Rare::Unit(UnitStep { first_access, ..self.meanings.unit(unit.id) })
            }
        }
    }

    fn memory(&mut self, memory: Memory, slots: &[Slot], mut operands: Operands, wide_address: bool) -> MemoryStep {
        let polls = memory.polls();
        let Memory { access, transfer, element, offset, guard, pattern } = memory;
        let transfer = match transfer {
            compile::Transfer::Load => Transfer::Load,
            compile::Transfer::Store => Transfer::Store,
            compile::Transfer::Atomic(atomic) => {
                let update = Update::of(atomic.operation, atomic.ty).expect("the compiler asked for it");
                Transfer::Atomic(Update { with_host: atomic.with_host, ..update })
            }
        };
        let guard = guard.and_then(|negated| Some((operands.sources.pop()?, if negated { ALL_LANES } else { 0 })));
        let policy = operands.sources.pop_if(|_| access.l2.has_policy);
        let number = *self.accesses.entry(access.clone()).or_insert_with(|| {
            self.program.accesses.push(access.clone());
            self.program.accesses.len() as u32 - 1
        });
        let is_plain = !access.ordered && self.program.vectors != Vectors::PLAIN && !self.meanings.is_watched;
        let is_global = wide_address && matches!(access.space, None | Some(Space::Global));
        let shortcut = match (element, &operands.results[..], &operands.sources[1..]) {
            _ if is_plain && !wide_address && access.space == Some(Space::Shared) => Shortcut::Shared,
            _ if !is_plain || !is_global || policy.is_some() || access.width < 4 => Shortcut::None,
            (4, &[result], _) => Shortcut::LoadWord(result),
            (4, _, &[value]) => Shortcut::StoreWord(value),
            _ => Shortcut::Wider,
        };
        MemoryStep {
            shortcut,
            access: number,
            space: access.space,
            transfer,
            element,
            width: access.width,
            address: operands.sources.remove(0),
            wide_address,
            offset,
            guard,
            polls,
            policy,
            pattern: pattern.map(|pattern| [pattern.offsets, pattern.summary].map(|value| slots[value.index()])),
            results: operands.results,
            values: operands.sources,
        }
    }
}

/// Replaces blocks by their first steps.
fn resolve_targets(step: &mut Step, starts: &[u32]) {
    let resolve = |target: &mut u32| *target = starts[*target as usize];
    match step {
        Step::Act(_, Action::Jump(target) | Action::Round { twin: target, .. }) => resolve(target),
        Step::Act(_, Action::Branch { if_true, if_false, .. }) => [if_true, if_false].into_iter().for_each(resolve),
        Step::Act(_, Action::Rare(rare, _)) => {
            if let Rare::Table(targets) = &mut **rare {
                targets.iter_mut().for_each(resolve);
            }
        }
        _ => {}
    }
}

fn compute_slots(results: &[Slot], sources: &[Slot]) -> Slots {
    Slots { result: results[0], sources: std::array::from_fn(|index| sources.get(index).copied().unwrap_or_default()) }
}
