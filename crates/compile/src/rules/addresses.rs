//! Writes each address as an unknown number plus a constant, so that neighbours can be recognised.
//!
//! It takes one walk down the lines. What is known at a line holds for as long as every way onward
//! leads through that line, and nothing is carried into a loop.

use std::collections::HashMap;

use warpgrind_ptx::{Mnemonic, Modifier, Module, Opcode, Operand, Space, Special, Symbol, VariableId};

use crate::flow::Position;
use crate::rules::alignment::{Alignments, MOST_ZEROS, is_modular};
use crate::rules::code::{Code, Line, register_of};
use crate::rules::effect::WeakAccess;

/// An unknown number plus a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbolic {
    /// Names the unknown number. Root 0 is zero.
    pub root: u32,
    pub offset: i64,
}

pub struct Addresses {
    by_position: HashMap<Position, Symbolic>,
    root_zeros: Vec<u32>,
    /// For each block, the first later one that it does not dominate.
    reaches: Vec<usize>,
}

impl Addresses {
    pub fn find(code: &Code, module: &Module, offsets: &HashMap<VariableId, u32>) -> Self {
        let reaches = vec![usize::MAX; code.blocks.len()];
        let mut walk = Walk {
            code,
            addresses: Self { by_position: HashMap::new(), root_zeros: vec![MOST_ZEROS], reaches },
            alignments: Alignments::find(code, module, offsets),
            registers: vec![None; code.registers.len()],
            roots: HashMap::new(),
            block: 0,
        };
        let mut dominators = vec![];
        for (number, entries) in code.entries().into_iter().enumerate() {
            let first_skipped = entries.into_iter().map(|from| if from < number { from + 1 } else { 0 }).min();
            while let Some(block) = dominators.pop_if(|block| first_skipped.is_some_and(|first| *block >= first)) {
                walk.addresses.reaches[block] = number;
            }
            dominators.push(number);
            walk.block = number;
            code.blocks[number].nodes.iter().enumerate().for_each(|(index, line)| walk.line(index, line));
        }
        walk.addresses
    }

    /// The address of a weak access.
    pub fn of(&self, position: Position) -> Symbolic {
        self.by_position[&position]
    }

    pub fn is_aligned(&self, root: u32, bytes: i64) -> bool {
        1 << self.root_zeros[root as usize] >= bytes
    }

    /// Whether every way to a later line leads through an earlier one.
    pub fn dominates(&self, earlier: Position, later: Position) -> bool {
        later.block < self.reaches[earlier.block]
    }
}

/// How a root is computed.
#[derive(PartialEq, Eq, Hash)]
enum Recipe<'a> {
    Symbol(Symbol),
    Special(&'a Special),
    Sum { bits: u32, roots: [u32; 2] },
    Product { bits: u32, factors: [Symbolic; 2] },
    Other(&'a Mnemonic, Vec<Symbolic>),
}

struct Walk<'a> {
    code: &'a Code,
    addresses: Addresses,
    alignments: Alignments<'a>,
    /// Each with the block where it became known.
    registers: Vec<Option<(Symbolic, usize)>>,
    roots: HashMap<Recipe<'a>, u32>,
    block: usize,
}

impl<'a> Walk<'a> {
    fn line(&mut self, index: usize, line: &'a Line) {
        if let Some(access) = WeakAccess::of(line) {
            let base = self.operand(access.base);
            self.addresses.by_position.insert(
                Position { block: self.block, index },
                Symbolic { offset: base.offset.wrapping_add(access.offset()), ..base },
            );
        }
        let known = self.result(line).map(|address| (address, self.block));
        line.results().iter().for_each(|register| self.registers[register.index()] = known);
    }

    fn unknown(&mut self, zeros: u32) -> Symbolic {
        self.addresses.root_zeros.push(zeros);
        Symbolic { root: self.addresses.root_zeros.len() as u32 - 1, offset: 0 }
    }

    fn named(&mut self, recipe: Recipe<'a>, zeros: u32) -> Symbolic {
        if let Some(&root) = self.roots.get(&recipe) {
            return Symbolic { root, offset: 0 };
        }
        let address = self.unknown(zeros);
        self.roots.insert(recipe, address.root);
        address
    }

    fn operand(&mut self, operand: &'a Operand) -> Symbolic {
        match operand {
            Operand::Integer(number) => Symbolic { root: 0, offset: *number },
            Operand::Symbol(symbol, offset) => {
                let zeros = self.alignments.of(&Operand::Symbol(*symbol, 0));
                Symbolic { offset: *offset, ..self.named(Recipe::Symbol(*symbol), zeros) }
            }
            Operand::Special(
                name @ (Special::ThreadIndex(_)
                | Special::BlockSize(_)
                | Special::BlockIndex(_)
                | Special::GridSize(_)
                | Special::IndexInCluster(_)
                | Special::ClusterSize(_)),
            ) => self.named(Recipe::Special(name), 0),
            Operand::Register(register) => match self.registers[register.index()] {
                Some((address, block)) if self.addresses.reaches[block] == usize::MAX => address,
                _ => {
                    let address = self.unknown(self.alignments.of(operand));
                    self.registers[register.index()] = Some((address, self.block));
                    address
                }
            },
            _ => self.unknown(0),
        }
    }

    fn result(&mut self, line: &'a Line) -> Option<Symbolic> {
        let instruction = &line.instruction;
        let (result, sources) = instruction.operands.split_first()?;
        let bits = self.code.bits(register_of(result)?);
        let fits = |operand: &Operand| register_of(operand).is_none_or(|register| self.code.bits(register) == bits);
        let of_one_width = sources.iter().all(fits) && instruction.types().all(|ty| ty.bits() == bits);
        let known = matches!(
            line.opcode(),
            Opcode::Mov
                | Opcode::Add
                | Opcode::Sub
                | Opcode::Mul
                | Opcode::Mad
                | Opcode::Shl
                | Opcode::Shr
                | Opcode::And
                | Opcode::Or
                | Opcode::Xor
                | Opcode::Cvt
                | Opcode::Cvta
        );
        if !known || bits < 32 || instruction.guard.is_some() || !is_modular(instruction) {
            return None;
        }
        let sources: Vec<Symbolic> = sources.iter().map(|source| self.operand(source)).collect();
        let address = match (line.opcode(), &sources[..]) {
            (Opcode::Mov, &[source]) if of_one_width => source,
            (Opcode::Cvta, &[source]) if of_one_width && instruction.space() == Some(Space::Global) => source,
            (Opcode::Add, &[one, other]) if of_one_width => self.sum(bits, one, other),
            (Opcode::Sub, &[one, Symbolic { root: 0, offset }]) if of_one_width => {
                Symbolic { offset: one.offset.wrapping_sub(offset), ..one }
            }
            (Opcode::Or, &[Symbolic { root, offset: 0 }, Symbolic { root: 0, offset }])
                if (0..1 << self.zeros(root)).contains(&offset) && of_one_width =>
            {
                Symbolic { root, offset }
            }
            (Opcode::Shl, &[one, Symbolic { root: 0, offset: shift @ 0..32 }]) if of_one_width => {
                self.multiple(bits, one, 1 << shift)
            }
            (Opcode::Mul, &[one, other]) if of_one_width => self.product(bits, one, other),
            (Opcode::Mad, &[one, other, addend]) if of_one_width => {
                let product = self.product(bits, one, other);
                self.sum(bits, product, addend)
            }
            // A root's width must follow from its recipe.
            _ if instruction.types().next()?.bits() << u32::from(instruction.has(Modifier::Wide)) != bits => {
                return None;
            }
            _ => self.named(Recipe::Other(&instruction.mnemonic, sources), self.alignments.of(result)),
        };
        Some(Symbolic { offset: if bits == 32 { (address.offset as i32).into() } else { address.offset }, ..address })
    }

    fn zeros(&self, root: u32) -> u32 {
        self.addresses.root_zeros[root as usize]
    }

    fn zeros_at(&self, address: Symbolic) -> u32 {
        self.zeros(address.root).min(address.offset.trailing_zeros())
    }

    fn product(&mut self, bits: u32, one: Symbolic, other: Symbolic) -> Symbolic {
        match (one, other) {
            (Symbolic { root: 0, offset }, unknown) | (unknown, Symbolic { root: 0, offset }) => {
                self.multiple(bits, unknown, offset)
            }
            _ => self.named_product(bits, [one, other]),
        }
    }

    fn multiple(&mut self, bits: u32, Symbolic { root, offset }: Symbolic, factor: i64) -> Symbolic {
        let factors = [Symbolic { root, offset: 0 }, Symbolic { root: 0, offset: factor }];
        let root = if root == 0 { 0 } else { self.named_product(bits, factors).root };
        Symbolic { root, offset: offset.wrapping_mul(factor) }
    }

    fn named_product(&mut self, bits: u32, factors: [Symbolic; 2]) -> Symbolic {
        let zeros = (self.zeros_at(factors[0]) + self.zeros_at(factors[1])).min(MOST_ZEROS);
        self.named(Recipe::Product { bits, factors }, zeros)
    }

    fn sum(&mut self, bits: u32, one: Symbolic, other: Symbolic) -> Symbolic {
        let root = match [one.root.min(other.root), one.root.max(other.root)] {
            [0, root] => root,
            roots => self.named(Recipe::Sum { bits, roots }, self.zeros(roots[0]).min(self.zeros(roots[1]))).root,
        };
        Symbolic { root, offset: one.offset.wrapping_add(other.offset) }
    }
}
