//! Loads, stores and atomics.

use warpgrind_ptx::{Instruction, Modifier, Opcode, Operand, Space, Symbol, Type};

use super::operands::is_wide;
use super::{Lowered, Lowering, MALFORMED};
use crate::{Access, Atomic, Caching, Change, Eviction, Input, Kind, Memory, Operation, Transfer, Value, windows};

/// Whether threads elsewhere may be watching, and so whether the access bypasses L1.
fn order_and_caching(instruction: &Instruction) -> (bool, Caching) {
    use Modifier::{Acquire, Mmio, Relaxed, Release, Volatile};
    let ordered = instruction.has_any(&[Volatile, Relaxed, Acquire, Release, Mmio])
        || matches!(instruction.opcode(), Opcode::Atom | Opcode::Red);
    let caching = if (ordered && !instruction.has(Modifier::Cta))
        || instruction.has_any(&[Modifier::Cg, Modifier::Lu, Modifier::Cv, Modifier::L1NoAllocate])
    {
        Caching::L2Only
    } else if instruction.has(Modifier::Nc) || instruction.opcode() == Opcode::Ldu {
        Caching::ReadOnly
    } else if instruction.has(Modifier::Ca) {
        Caching::AllLevels
    } else {
        Caching::Default
    };
    (ordered, caching)
}

fn eviction(instruction: &Instruction) -> Eviction {
    if instruction.has_any(&[Modifier::Cs, Modifier::L1EvictFirst]) {
        Eviction::First
    } else if instruction.has(Modifier::L1EvictLast) {
        Eviction::Last
    } else {
        Eviction::Normal
    }
}

fn element_type(instruction: &Instruction) -> Lowered<Type> {
    instruction.types().next().filter(|&ty| ty != Type::Pred).ok_or_else(|| MALFORMED.into())
}

impl Lowering<'_> {
    pub(super) fn load(&mut self, instruction: &Instruction) -> Lowered {
        let [to, address, ..] = &instruction.operands[..] else { return Err(MALFORMED.into()) };
        let (to, ty) = self.elements(to, element_type(instruction)?);
        if let Some((variable, offset)) = self.named_parameter(address) {
            return to.iter().zip((offset..).step_by(ty.bytes() as usize)).try_for_each(|(to, offset)| {
                let value = self.read_parameter(variable, offset, ty.bytes())?;
                let value = self.sign_extended(value, ty);
                self.assign(to, ty, value)
            });
        }
        self.access_with_results(instruction, Transfer::Load, ty, address, &to, vec![])
    }

    pub(super) fn store(&mut self, instruction: &Instruction) -> Lowered {
        let [address, from, ..] = &instruction.operands[..] else { return Err(MALFORMED.into()) };
        let (from, ty) = self.elements(from, element_type(instruction)?);
        let values = from.iter().map(|from| self.source(from, ty)).collect::<Lowered<Vec<_>>>()?;
        if let Some((variable, offset)) = self.named_parameter(address) {
            let mut placed = values.into_iter().zip((offset..).step_by(ty.bytes() as usize));
            return placed.try_for_each(|(value, offset)| self.write_parameter(variable, offset, ty.bytes(), value));
        }
        self.access(instruction, Transfer::Store, (ty, from.len()), address, vec![], values)
    }

    pub(super) fn atomic(&mut self, instruction: &Instruction) -> Lowered {
        let ty = element_type(instruction)?;
        let operation = instruction.modifiers().find(|&word| self.semantics.has_atomic(word, ty));
        let operation = operation.ok_or_else(String::new)?;
        let update = Atomic { operation, ty, with_host: instruction.has(Modifier::Sys) };
        let (to, rest) = instruction
            .operands
            .split_at_checked(usize::from(instruction.opcode() == Opcode::Atom))
            .ok_or(MALFORMED)?;
        let [address, value, more @ ..] = rest else { return Err(MALFORMED.into()) };
        let (mut operands, _) = self.elements(value, ty);
        let elements = operands.len();
        if elements > 1 && instruction.space() == Some(Space::Shared) {
            return Err(MALFORMED.into());
        }
        if instruction.has(Modifier::Cas) {
            operands.push(more.first().ok_or(MALFORMED)?.clone());
        }
        let values = operands.iter().map(|operand| self.source(operand, ty)).collect::<Lowered<Vec<_>>>()?;
        let Some(to) = to.first() else {
            return self.access(instruction, Transfer::Atomic(update), (ty, elements), address, vec![], values);
        };
        let (to, _) = self.elements(to, ty);
        if to.len() != elements {
            return Err(MALFORMED.into());
        }
        self.access_with_results(instruction, Transfer::Atomic(update), ty, address, &to, values)
    }

    fn access_with_results(
        &mut self,
        instruction: &Instruction,
        transfer: Transfer,
        ty: Type,
        address: &Operand,
        to: &[Operand],
        values: Vec<Value>,
    ) -> Lowered {
        let direct: Vec<_> =
            to.iter().map(|to| self.direct(to, ty).filter(|_| !matches!(ty, Type::S8 | Type::S16))).collect();
        let results: Vec<Value> =
            direct.iter().map(|direct| direct.unwrap_or_else(|| self.graph.value(is_wide(ty)))).collect();
        self.access(instruction, transfer, (ty, to.len()), address, results.clone(), values)?;
        for ((to, result), _) in to.iter().zip(results).zip(direct).filter(|(_, direct)| direct.is_none()) {
            let result = self.sign_extended(result, ty);
            self.assign(to, ty, result)?;
        }
        Ok(())
    }

    fn access(
        &mut self,
        instruction: &Instruction,
        transfer: Transfer,
        (ty, elements): (Type, usize),
        address: &Operand,
        results: Vec<Value>,
        values: Vec<Value>,
    ) -> Lowered {
        let width = ty.bytes() * elements as u32;
        let (mut space, writes) = (instruction.space(), !matches!(transfer, Transfer::Load));
        if !width.is_power_of_two()
            || width > 32
            || ty.bytes() > 8
            || (writes && matches!(space, Some(Space::Const | Space::Param)))
        {
            return Err(MALFORMED.into());
        }
        let Operand::Address(base, offset) = address else { return Err(MALFORMED.into()) };
        let base = match **base {
            Operand::Register(register) => Value(register.0),
            Operand::Symbol(Symbol::Variable(variable), _) => {
                space = Some(self.module.variables[variable.index()].space);
                self.source(base, Type::U64)?
            }
            _ => self.source(base, Type::U64)?,
        };
        // A function's parameter whose address was taken has been copied to local memory.
        let in_kernel_arguments = self.graph.values[base.index()]
            .input
            .is_some_and(|input| matches!(input, Input::Literal(at) if at >= windows::ARGUMENTS));
        if space == Some(Space::Param) && !self.function.is_kernel && !in_kernel_arguments {
            space = Some(Space::Local);
        }
        let (base, offset) = if space == Some(Space::Shared) && self.has_pairs() {
            let address = self.plus(base, *offset as u64);
            (self.by_window(address), 0)
        } else {
            (base, *offset as u64)
        };
        let operation = match transfer {
            Transfer::Load => Operation::Load,
            Transfer::Store => Operation::Store,
            Transfer::Atomic(_) if results.is_empty() => Operation::Reduction,
            Transfer::Atomic(_) => Operation::Atomic,
        };
        if self.change == Change::Retried {
            self.load_before_swap(base, offset, width);
        }
        let (ordered, caching) = order_and_caching(instruction);
        let access = Access {
            origin: self.origin,
            operation,
            space,
            width,
            caching,
            eviction: eviction(instruction),
            l2: crate::L2Hints::of(instruction),
            ordered,
            change: self.change,
            is_remote: instruction.has(Modifier::SharedCluster),
            based_on: vec![],
        };
        let policy = instruction.operands.last().filter(|_| access.l2.has_policy);
        let policy = policy.map(|policy| self.source(policy, Type::B64)).transpose()?;
        let memory = Memory {
            access,
            transfer,
            element: ty.bytes(),
            offset,
            guard: self.guard.map(|guard| guard.negated),
            pattern: None,
        };
        let sources = [base]
            .into_iter()
            .chain(values)
            .chain(policy)
            .chain(self.guard.map(|guard| Value(guard.predicate.0)))
            .collect();
        self.push(Kind::Memory(Box::new(memory)), results, sources, 1);
        Ok(())
    }
}
