//! Unrolls small counted loops as the assembler does: four rounds at a time, then two, then one, or else all at once.
//!
//! Lanes meet again after each of the three parts. So where their counts differ, they are grouped
//! otherwise than the PTX says, and make other requests. Accesses of several rounds can merge too.

mod choice;

use std::collections::{HashMap, HashSet};

use warpgrind_ptx::{Mnemonic, Modifier, Opcode, Operand, RegisterId, Type};

use self::choice::{Counter, MAX_LINES, Unrolling};
use crate::rules::code::{BlockWriter, Code, Edge, Line};

/// A loop that is entered only at its head, and repeated by one branch.
struct Body<'a> {
    head: usize,
    end: usize,
    latch: &'a Line,
    /// The lines before the latch, and for each its block and whether a branch among them may skip it.
    lines: Vec<&'a Line>,
    blocks: Vec<usize>,
    conditional: Vec<bool>,
}

impl<'a> Body<'a> {
    fn new(code: &'a Code, entries: &[Vec<usize>], Edge { from: end, to: head }: Edge) -> Option<Self> {
        if !(head..head + MAX_LINES).contains(&end) {
            return None;
        }
        let size: usize =
            (head..=end).map(|block| code.blocks[block].nodes.len() + usize::from(!entries[block].is_empty())).sum();
        let only_from_inside = |block: usize| entries[block].iter().all(|from| (head..block).contains(from));
        let is_closed =
            (head + 1..=end).all(only_from_inside) && entries[head].iter().all(|&from| from < head || from == end);
        if size > MAX_LINES || !is_closed {
            return None;
        }
        let (mut lines, mut blocks, mut conditional, mut furthest) = (vec![], vec![], vec![], head);
        for (number, block) in (head..).zip(&code.blocks[head..=end]) {
            lines.extend(&block.nodes);
            blocks.resize(lines.len(), number);
            conditional.resize(lines.len(), furthest > number);
            furthest = block.targets().iter().copied().fold(furthest, usize::max);
        }
        Some(Self { head, end, latch: lines.pop()?, lines, blocks, conditional })
    }

    /// Whether its branches stay inside it, and none is under another.
    fn can_be_predicated(&self, code: &Code) -> bool {
        let mut lines = self.lines.iter().zip(&self.blocks).zip(&self.conditional);
        lines.all(|((line, &block), &conditional)| {
            let is_nested = conditional && line.instruction.guard.is_some();
            let stays_inside = |target: &usize| !is_nested && (block + 1..=self.end).contains(target);
            !line.leaves() || code.blocks[block].targets().iter().all(stays_inside)
        })
    }

    /// The registers that carry nothing from one round to the next, or out of the loop.
    fn temporaries(&self, mentions: &[u32]) -> Vec<RegisterId> {
        // For each: the block that it is confined to, if any, and its mentions so far.
        let mut found: HashMap<RegisterId, (Option<usize>, u32)> = HashMap::new();
        let mut carried = HashSet::new();
        let lines = self.lines.iter().chain([&self.latch]).zip(&self.blocks).zip(&self.conditional);
        for ((line, &block), is_conditional) in lines {
            let sources = line.sources().into_iter().map(|register| (register, false));
            for (register, is_result) in sources.chain(line.results().into_iter().map(|register| (register, true))) {
                let (home, count) = found.entry(register).or_insert((is_conditional.then_some(block), 0));
                let defines = is_result && line.instruction.guard.is_none();
                if (*count == 0 && !defines) || home.is_some_and(|home| home != block) {
                    carried.insert(register);
                }
                *count += 1;
            }
        }
        found.retain(|register, (_, count)| *count == mentions[register.index()] && !carried.contains(register));
        let mut temporaries: Vec<_> = found.into_keys().collect();
        temporaries.sort_unstable();
        temporaries
    }
}

/// `rolled` lists the instructions that follow a `nounroll` pragma, and `gone` the heads of the loops that the listing lacks.
pub fn unroll_loops(code: &mut Code, rolled: &[u32], gone: &[u32]) {
    let (entries, mentions) = (code.entries(), code.count(Line::mentions));
    let is_rolled = |line: &&Line| rolled.binary_search(&line.note.origin).is_ok();
    let bodies = code.edges().into_iter().filter_map(|edge| Body::new(code, &entries, edge));
    let bodies = bodies.filter(|body| !body.lines.iter().chain([&body.latch]).any(is_rolled));
    let chosen = bodies.filter_map(|body| {
        let is_gone = body.lines.iter().any(|line| gone.binary_search(&line.note.origin).is_ok());
        Some((body.head, (choice::unrolling(code, &body, &entries[body.head], is_gone)?, body)))
    });
    let mut chosen: HashMap<usize, (Unrolling, Body)> = chosen.collect();
    if chosen.is_empty() {
        return;
    }
    // A block's label is its old number.
    let (mut writer, mut registers, mut labels) = (BlockWriter::new(), code.registers.clone(), code.blocks.len());
    let mut next = 0;
    while let Some(block) = code.blocks.get(next) {
        if !entries[next].is_empty() && chosen.get(&next).is_none_or(|(unrolling, _)| unrolling.rounds.is_none()) {
            writer.label(next);
        }
        let Some((Unrolling { counter, rounds }, body)) = chosen.remove(&next) else {
            block.nodes.iter().for_each(|line| writer.push(line.clone(), block.targets().iter().copied()));
            next += 1;
            continue;
        };
        next = body.end + 1;
        let (temporaries, entries) = (body.temporaries(&mentions), &entries);
        let (writer, registers, labels) = (&mut writer, &mut registers, &mut labels);
        let mut unroller = Unroller { code, entries, writer, registers, labels, body, counter, temporaries };
        match rounds {
            Some(rounds) => _ = unroller.rounds(rounds),
            None => unroller.run(),
        }
    }
    (code.blocks, code.registers) = (writer.finish(), registers);
}

struct Unroller<'a> {
    code: &'a Code,
    entries: &'a [Vec<usize>],
    writer: &'a mut BlockWriter,
    registers: &'a mut Vec<Type>,
    /// How many are taken.
    labels: &'a mut usize,
    body: Body<'a>,
    counter: Counter,
    temporaries: Vec<RegisterId>,
}

impl Unroller<'_> {
    fn run(mut self) {
        let [fours, twos, ones, done] = [(); 4].map(|()| self.new_labels(1));
        if self.counter.is_unsigned {
            let goes_on = self.rounds(1);
            self.branch(goes_on, true, done);
        }
        let enough = self.at_least(4);
        self.branch(enough, true, twos);
        self.writer.label(fours);
        let goes_on = self.rounds(4);
        let enough = self.at_least(4);
        self.branch(enough, false, fours);
        self.branch(goes_on, true, done);

        self.writer.label(twos);
        let enough = self.at_least(2);
        self.branch(enough, true, ones);
        let goes_on = self.rounds(2);
        self.branch(goes_on, true, done);

        self.writer.label(ones);
        let goes_on = self.rounds(1);
        self.branch(goes_on, false, ones);
        self.writer.label(done);
    }

    /// The first of so many.
    fn new_labels(&mut self, count: usize) -> usize {
        std::mem::replace(self.labels, *self.labels + count)
    }

    fn new_register(&mut self, ty: Type) -> RegisterId {
        self.registers.push(ty);
        RegisterId(self.registers.len() as u32 - 1)
    }

    fn branch(&mut self, predicate: RegisterId, negated: bool, to: usize) {
        let branch = self.body.latch.beside(Mnemonic::new(Opcode::Bra, []), vec![]);
        self.writer.push(branch.guarded(predicate, negated), [to]);
    }

    /// Adds copies of the body, and returns the predicate that says whether the loop goes on after them.
    fn rounds(&mut self, count: usize) -> RegisterId {
        let (head, end, mut goes_on) = (self.body.head, self.body.end, self.counter.predicate);
        for _ in 0..count {
            let temporaries = self.temporaries.clone().into_iter();
            let fresh = |old: RegisterId| (old, self.new_register(self.code.registers[old.index()]));
            let registers: HashMap<_, _> = temporaries.map(fresh).collect();
            let shift = self.new_labels(end + 1 - head) - head;
            for (number, block) in (head..).zip(&self.code.blocks[head..=end]) {
                if number != head && !self.entries[number].is_empty() {
                    self.writer.label(number + shift);
                }
                for line in &block.nodes[..block.nodes.len() - usize::from(number == end)] {
                    self.writer.push(line.renamed(&registers), block.targets().iter().map(|target| target + shift));
                }
            }
            goes_on = *registers.get(&self.counter.predicate).unwrap_or(&self.counter.predicate);
            // The round's branch is gone, but counts as it was written.
            self.writer.last_line().into_iter().for_each(|last| last.note.counted += 1);
        }
        goes_on
    }

    /// Adds a test of whether the counter stays short of its bound for `rounds` rounds.
    fn at_least(&mut self, rounds: i64) -> RegisterId {
        let Counter { register, step, ty, comparison, .. } = self.counter;
        let bound = &self.counter.bound.clone();
        let (counter, bits) = (Operand::Register(register), ty.bits());
        let [inside, enough] = [(); 2].map(|()| self.new_register(Type::Pred));
        let distance = Operand::Register(self.new_register(ty));
        let [far, near] = if step > 0 { [bound, &counter] } else { [&counter, bound] }.map(Operand::clone);
        let least = (rounds - 1) * step.abs() + i64::from(!matches!(comparison, Modifier::Le | Modifier::Ge));
        let lines = [
            (
                Mnemonic::new(Opcode::Setp, [comparison, ty.into()]),
                vec![Operand::Register(inside), counter, bound.clone()],
            ),
            (Mnemonic::new(Opcode::Sub, [Type::integer(bits, true).into()]), vec![distance.clone(), far, near]),
            (
                Mnemonic::new(Opcode::Setp, [Modifier::Ge, Modifier::And, Type::integer(bits, false).into()]),
                vec![Operand::Register(enough), distance, Operand::Integer(least), Operand::Register(inside)],
            ),
        ];
        for (mnemonic, operands) in lines {
            self.writer.push(self.body.latch.beside(mnemonic, operands), []);
        }
        enough
    }
}
