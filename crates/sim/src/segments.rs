//! What each segment of a kernel takes of an SM's pipes, and what one execution of it adds to each line.

use std::collections::{BTreeMap, HashMap, HashSet};

use warpgrind_chip::Chip;
use warpgrind_compile::{Charge, Class, Costs, Origin, Segment};
use warpgrind_exec::Program;
use warpgrind_profile::{CodeLine, Effort, SourceLine};
use warpgrind_ptx::{FunctionId, Instruction, Modifier, Opcode, Operand, Type};

use crate::launch::timing::{PIPES, PipeCycles};
use crate::module::LoadedModule;

/// A segment's share of executions that wait is in these parts.
pub const WHOLE_WAIT: u32 = 256;
/// A line that has this many steps of a polynomial for each special function calls the math library.
const POLYNOMIAL_STEPS: f64 = 1.0;

/// Times are in the SM's cycles.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Demand {
    pub pipes: PipeCycles,
    /// Less than 0 where accesses run that an earlier segment has allowed for.
    pub exchanges: f32,
    pub waits: u32,
}

/// What an execution adds to one line: by itself, and for each of its lanes.
pub struct Addend {
    pub line: usize,
    pub effort: Effort,
    pub for_warp: f64,
    pub for_lane: f64,
}

#[derive(Default)]
pub struct Segments {
    pub demands: Vec<Demand>,
    pub addends: Vec<Vec<Addend>>,
    /// The line that each ends on.
    pub ends: Vec<usize>,
    /// The line of each access.
    pub accesses: Vec<Option<usize>>,
    /// The machine instructions of each.
    pub sizes: Vec<u32>,
    /// The segment and the line of each `tcgen05.mma`, whose shape is known only when it runs.
    pub queued_products: Vec<(usize, usize)>,
}

/// Numbers the lines as they are met.
pub struct Lines<'a> {
    module: &'a LoadedModule,
    calls: &'a HashMap<FunctionId, Vec<SourceLine>>,
    by_origin: HashMap<Origin, usize>,
    by_source: HashMap<Vec<SourceLine>, usize>,
    pub all: Vec<CodeLine>,
}

impl<'a> Lines<'a> {
    pub fn new(module: &'a LoadedModule, calls: &'a HashMap<FunctionId, Vec<SourceLine>>) -> Self {
        Self { module, calls, by_origin: HashMap::new(), by_source: HashMap::new(), all: vec![] }
    }

    /// Without line information, a whole segment is one line.
    fn number(&mut self, origin: Origin, segment: &Segment) -> usize {
        if let Some(&number) = self.by_origin.get(&origin) {
            return number;
        }
        let source = self.module.lines_or_call(origin, self.calls);
        let number = if source.is_empty() && origin != segment.end {
            self.number(segment.end, segment)
        } else if let Some(&number) = self.by_source.get(&source).filter(|_| !source.is_empty()) {
            number
        } else {
            self.by_source.insert(source.clone(), self.all.len());
            self.all.push(CodeLine { ptx_line: self.module.instruction(origin).map_or(0, |it| it.line), source });
            self.all.len() - 1
        };
        self.by_origin.insert(origin, number);
        number
    }
}

impl Segments {
    pub fn new(program: &Program, lines: &mut Lines, chip: &Chip, costs: &Costs) -> Self {
        let segments = &program.segments;
        let (mut all, module, schedulers) = (Self::default(), lines.module, f64::from(chip.sm.schedulers));
        for segment in segments {
            let mut sums: BTreeMap<(usize, Effort), [f64; 2]> = BTreeMap::new();
            let mut add = |line: usize, effort: Effort, amount: f64| {
                let is_for_lane = matches!(effort, Effort::Threads | Effort::EnabledThreads)
                    || (Effort::FloatAdds..=Effort::DoubleFmas).contains(&effort);
                sums.entry((line, effort)).or_default()[usize::from(is_for_lane)] += amount;
            };
            for charge in &segment.charges {
                let line = lines.number(charge.origin, segment);
                let efforts = efforts(charge, module.instruction(charge.origin), costs, schedulers);
                efforts.into_iter().for_each(|(effort, amount)| add(line, effort, amount));
                let is_queued = |it: &Instruction| it.opcode() == Opcode::Tcgen05 && it.has(Modifier::Mma);
                if module.instruction(charge.origin).is_some_and(is_queued)
                    || charge.class == Class::Tensor && segment.tensor_slots.is_empty()
                {
                    all.queued_products.push((all.ends.len(), line));
                }
            }
            for &(origin, slots) in &segment.tensor_slots {
                let slowness = module.instruction(origin).map_or(1.0, |product| tensor_slowness(product, chip));
                add(lines.number(origin, segment), Effort::TensorCycles, f64::from(slots) * slowness / schedulers);
            }
            let total = |effort| sums.iter().filter(|(key, _)| key.1 == effort).map(|(_, sum)| sum[0]).sum::<f64>();
            let cycles = |effort| {
                let rate = if effort == Effort::Instructions { chip.sm.issue_per_cycle } else { 1 };
                (total(effort) / f64::from(rate)) as f32
            };
            let waits = (segment.waits * WHOLE_WAIT as f32).round() as u32;
            let exchanges = total(Effort::ExchangeCycles) as f32;
            all.demands.push(Demand { pipes: PIPES.map(cycles), exchanges, waits });
            all.ends.push(lines.number(segment.end, segment));
            all.sizes.push(segment.charges.iter().filter(|charge| charge.issued > 0.0).count() as u32);
            let addends = sums.into_iter().filter(|(_, sums)| *sums != [0.0; 2]);
            let addend =
                |((line, effort), [for_warp, for_lane]): (_, [f64; 2])| Addend { line, effort, for_warp, for_lane };
            all.addends.push(addends.map(addend).collect());
        }
        all.accesses = program.accesses.iter().map(|access| lines.by_origin.get(&access.origin).copied()).collect();
        all.mark_functions(segments, lines);
        all
    }

    /// The math library is inlined, and has no lines of its own. Its functions reduce their argument or get a first
    /// guess from the special-function unit, and then evaluate a polynomial.
    fn mark_functions(&mut self, segments: &[Segment], lines: &mut Lines) {
        let (mut counts, mut literals) = (vec![[0.0; 2]; lines.all.len()], HashMap::new());
        let is_literal = |operand: &Operand| matches!(operand, Operand::Float(1..) | Operand::Double(1..));
        for (segment, charge) in segments.iter().flat_map(|it| it.charges.iter().map(move |charge| (it, charge))) {
            let (function, module) = (charge.origin.function, lines.module);
            let Some(instruction) = module.instruction(charge.origin) else { continue };
            let literals: &HashSet<_> = literals.entry(function).or_insert_with(|| {
                let moves =
                    module.ptx.functions[function.index()].instructions.iter().filter(|it| it.opcode() == Opcode::Mov);
                let of_literal = |it: &Instruction| match &it.operands[..] {
                    [Operand::Register(register), source] if is_literal(source) => Some(*register),
                    _ => None,
                };
                moves.filter_map(of_literal).collect()
            });
            let is_constant = |it: &Operand| {
                is_literal(it) || matches!(it, Operand::Register(register) if literals.contains(register))
            };
            let is_seed = match instruction.opcode() {
                Opcode::Cvt => instruction.has(Modifier::Rni),
                _ => charge.class == Class::Special && division(instruction).is_none(),
            };
            let is_step = instruction.opcode() == Opcode::Fma && instruction.operands.last().is_some_and(is_constant);
            let counts = &mut counts[lines.number(charge.origin, segment)];
            counts[0] += f64::from(charge.issued) * f64::from(is_seed);
            counts[1] += f64::from(charge.issued) * f64::from(is_step);
        }
        for addends in &mut self.addends {
            let has_function = |it: &&Addend| {
                let [seeds, steps] = counts[it.line];
                it.effort == Effort::Instructions && seeds > 0.0 && steps > POLYNOMIAL_STEPS * seeds
            };
            let marked: Vec<_> = addends
                .iter()
                .filter(has_function)
                .map(|it| Addend { effort: Effort::FunctionInstructions, ..*it })
                .collect();
            addends.extend(marked);
        }
    }
}

fn efforts(charge: &Charge, instruction: Option<&Instruction>, costs: &Costs, schedulers: f64) -> Vec<(Effort, f64)> {
    use Effort::*;
    let (issued, enabled) = (f64::from(charge.issued), f64::from(charge.enabled));
    let busy = issued * f64::from(charge.class.cost(costs).slots) / schedulers;
    let float = |operations| vec![(FmaInstructions, issued), (FmaCycles, busy), (operations, enabled)];
    let double = |operations| vec![(DoubleInstructions, issued), (DoubleCycles, busy), (operations, enabled)];
    let mut efforts = match charge.class {
        Class::Integer => vec![(AluInstructions, issued), (AluCycles, busy)],
        Class::Product | Class::WideProduct => {
            let of_floats = busy * f64::from(costs.fp32.slots / costs.integer.slots).min(1.0);
            vec![(FmaInstructions, issued), (ProductCycles, busy), (FmaCycles, of_floats)]
        }
        Class::FloatAdd => float(FloatAdds),
        Class::FloatMul => float(FloatMultiplies),
        Class::FloatFma => float(FloatFmas),
        Class::Half => vec![(HalfInstructions, issued), (FmaCycles, busy)],
        Class::DoubleAdd => double(DoubleAdds),
        Class::DoubleMul => double(DoubleMultiplies),
        Class::DoubleFma => double(DoubleFmas),
        Class::DoubleCompare => vec![(DoubleInstructions, issued), (DoubleCycles, busy)],
        // Where doubles are slow, so are their conversions.
        Class::Conversion if instruction.is_some_and(has_doubles) && costs.fp64.slots > costs.conversion.slots => {
            vec![(SpecialInstructions, issued), (DoubleCycles, issued * f64::from(costs.fp64.slots) / schedulers)]
        }
        Class::Special | Class::Conversion => vec![(SpecialInstructions, issued), (SpecialCycles, busy)],
        Class::Tensor => vec![(TensorInstructions, issued)],
        // It takes a cycle even if no lane's predicate is true.
        Class::Shared | Class::Global => vec![(LoadStoreInstructions, issued), (ExchangeCycles, issued - enabled)],
        Class::Exchange => vec![(LoadStoreInstructions, issued), (ExchangeCycles, busy)],
        Class::Texture => vec![(TextureInstructions, issued)],
        Class::Constant | Class::Barrier => vec![(AddressInstructions, issued), (AddressCycles, busy)],
        Class::Uniform => vec![(UniformInstructions, issued)],
        Class::Control => vec![(ControlInstructions, issued)],
        Class::ThreadIndex => vec![(LoadStoreInstructions, issued)],
        Class::Branch | Class::Other => vec![],
    };
    let stalls = charge.stalls;
    efforts.extend([(Instructions, issued), (Threads, issued), (EnabledThreads, enabled), (Wait, stalls.wait.into())]);
    efforts.extend([(ShortScoreboard, stalls.short_scoreboard.into()), (BranchResolving, stalls.branch.into())]);
    efforts.extend(instruction.and_then(division).map(|kind| (kind, issued)));
    efforts.extend(charge.is_repeated.then_some((RepeatedInstructions, issued)));
    efforts
}

fn has_doubles(instruction: &Instruction) -> bool {
    instruction.types().any(|ty| ty == Type::F64)
}

fn division(instruction: &Instruction) -> Option<Effort> {
    let is_quick = instruction.has(Modifier::Approx) || instruction.has(Modifier::Full);
    let has_floats = instruction.types().any(|ty| matches!(ty, Type::F32 | Type::F64));
    let divides = matches!(instruction.opcode(), Opcode::Div | Opcode::Rem | Opcode::Rcp | Opcode::Sqrt) && !is_quick;
    divides.then_some(if has_floats { Effort::DivisionInstructions } else { Effort::IntegerDivisionInstructions })
}

/// Slots are counted at the rate of halves, by the factors' bits. This is what a product takes for each.
fn tensor_slowness(product: &Instruction, chip: &Chip) -> f64 {
    let (pipes, has) = (&chip.pipes, |ty: Type| product.types().any(|it| it == ty));
    let (pipe, bits) = match () {
        _ if has(Type::F64) => (pipes.tensor_fp64, 64),
        _ if has(Type::Tf32) => (pipes.tensor_tf32, 32),
        _ if has(Type::S32) => (pipes.tensor_int8, 8),
        _ => return 1.0,
    };
    if pipe.rate == 0 {
        1.0
    } else {
        f64::from(pipes.tensor_fp16.rate) * 16.0 / (f64::from(pipe.rate) * f64::from(bits))
    }
}
