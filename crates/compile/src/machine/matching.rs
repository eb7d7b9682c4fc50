//! Shares a listing's instructions out among the PTX's, so that running the PTX counts them.
//!
//! An instruction's own line says little about how often it runs: it may have been hoisted, predicated or copied.
//! So each block of the listing gets a home, the PTX block that runs as often as it does, and a loop that was unrolled
//! is divided by its copies. The code for a loop's last few rounds is left out, and they cost what the others do.

use std::collections::{BTreeMap, HashMap, HashSet};

use warpgrind_ptx::{Function, FunctionId, Opcode, Space};

use super::blocks::{Blocks, instruction_at, most_common};
use super::hot::hot_blocks;
use super::listing::{Entry, Listing};
use super::pace::{Paced, Step, pace};
use super::{Charge, Charges, Class, Stalls};
use crate::flow::{BasicBlock, loops_around};
use crate::rules::code::Code;
use crate::{Costs, Origin};

/// A loop, by its first block; none for the code outside all loops.
type Loop = Option<usize>;

struct Matcher<'a> {
    function: &'a Function,
    written: Blocks,
    listed: Vec<BasicBlock<Entry<'a>>>,
    /// For each listed block, the innermost listed loop around it that stands for one of the PTX.
    regions: Vec<Loop>,
    /// The PTX's loop that each of those stands for.
    stands_for: BTreeMap<usize, usize>,
    /// The PTX's loops that were not unrolled completely.
    surviving: HashSet<usize>,
}

pub struct Matched {
    pub charges: Charges,
    /// The first instruction of each loop that was unrolled completely, in order.
    pub gone_loops: Vec<u32>,
}

/// None if the listing lacks the function.
pub fn matched(id: FunctionId, function: &Function, listing: &Listing, costs: &Costs) -> Option<Matched> {
    let listed = hot_blocks(listing, listing.function(&function.name)?);
    if listed.is_empty() || function.instructions.is_empty() {
        return None;
    }
    let matcher = Matcher::new(function, listed);
    let (homes, copies) = matcher.kept_blocks();
    let kept = || homes.iter().flat_map(|&(block, _)| matcher.steps(block));
    let mut paced = pace(kept(), costs).into_iter();

    let mut charges: Charges = vec![vec![]; function.instructions.len()];
    for &(block, home) in &homes {
        let (region, mut cursor) = (matcher.regions[block], matcher.written.ranges[home].start);
        let mut runs_with_home = HashMap::new();
        for (entry, Paced { stalls, waits_for_trip, overlaps }) in matcher.listed[block].nodes.iter().zip(&mut paced) {
            let own = instruction_at(function, entry.ptx_line);
            let beside = own.filter(|&own| matcher.is_in(matcher.written.holding(own), region));
            let payer = beside.filter(|&own| {
                let own = matcher.written.holding(own);
                *runs_with_home.entry(own).or_insert_with(|| matcher.written.run_together(own, home))
                    || (matcher.is_unrolled(own) && !entry.is_conditional)
            });
            cursor = payer.filter(|&own| matcher.written.holding(own) == home).unwrap_or(cursor);
            let payer = payer.unwrap_or(cursor);
            let origin = Origin { function: id, instruction: own.unwrap_or(payer) as u32 };
            let none = Charge { overlaps, ..Charge::none(origin, entry.class()) };
            let mut add = |at: usize, charge: &dyn Fn(f32) -> Charge| {
                let within = matcher.written.loops[matcher.written.holding(at)].last().copied();
                let part = 1.0 / copies.get(&(region, within)).copied().unwrap_or(1) as f32;
                charges[matcher.before_branch(at)].push(charge(part));
            };
            add(payer, &|part| {
                let Stalls { wait, short_scoreboard, branch } = stalls;
                let stalls =
                    Stalls { wait: wait * part, short_scoreboard: short_scoreboard * part, branch: branch * part };
                Charge { issued: part, enabled: if entry.is_conditional { 0.0 } else { part }, stalls, ..none }
            });
            // What is predicated computes, and waits for data, only where its own block runs.
            if entry.is_conditional || waits_for_trip {
                let [enabled, trips] = [entry.is_conditional, waits_for_trip].map(f32::from);
                add(beside.unwrap_or(payer), &|part| Charge { enabled: enabled * part, trips: trips * part, ..none });
            }
        }
    }
    let Blocks { ranges, loops, .. } = &matcher.written;
    let heads = (0..ranges.len()).filter(|&block| loops[block].last() == Some(&block) && matcher.is_unrolled(block));
    Some(Matched { charges, gone_loops: heads.map(|head| ranges[head].start as u32).collect() })
}

/// For a listed loop and a loop of the PTX, how often the first repeats the body of the second.
type Copies = HashMap<(Loop, Loop), usize>;

impl<'a> Matcher<'a> {
    fn new(function: &'a Function, listed: Vec<BasicBlock<Entry<'a>>>) -> Self {
        let written = Blocks::new(&Code::new(function));
        let loops = loops_around(&listed.iter().map(|block| block.successors.clone()).collect::<Vec<_>>());
        let mut stands_for = BTreeMap::new();
        for (number, block) in listed.iter().enumerate() {
            // A loop that ends on another line, such as an atomic's, is the assembler's own.
            let latch = block.nodes.last().and_then(|last| instruction_at(function, last.ptx_line));
            let latch = latch.filter(|&at| matches!(function.instructions[at].opcode(), Opcode::Bra | Opcode::Setp));
            let head = block.successors.iter().find(|head| loops[number].contains(head));
            stands_for
                .extend(head.copied().zip(latch.and_then(|at| written.loops[written.holding(at)].last().copied())));
        }
        let innermost = |heads: &Vec<usize>| {
            let last = heads.iter().rev().find_map(|head| stands_for.get(head))?;
            heads.iter().copied().find(|head| stands_for.get(head) == Some(last))
        };
        let (regions, surviving) = (loops.iter().map(innermost).collect(), stands_for.values().copied().collect());
        Self { function, written, listed, regions, stands_for, surviving }
    }

    /// The innermost loop around a PTX block that the listing still has.
    fn context(&self, block: usize) -> Loop {
        self.written.loops[block].iter().rev().copied().find(|head| self.surviving.contains(head))
    }

    fn is_in(&self, block: usize, region: Loop) -> bool {
        self.context(block) == region.map(|head| self.stands_for[&head])
    }

    fn is_unrolled(&self, block: usize) -> bool {
        self.written.loops[block].last().copied() != self.context(block)
    }

    fn block_of(&self, entry: &Entry) -> Option<usize> {
        instruction_at(self.function, entry.ptx_line).map(|index| self.written.holding(index))
    }

    /// Where warpgrind unrolls a loop itself, most copies of the branch are gone.
    fn before_branch(&self, at: usize) -> usize {
        let is_first = self.written.ranges[self.written.holding(at)].start == at;
        at - usize::from(!is_first && self.function.instructions[at].opcode() == Opcode::Bra)
    }

    /// A branch is taken if it goes back, or around a slow path. Others are as likely to be as not.
    fn steps(&self, number: usize) -> impl Iterator<Item = Step<'_>> {
        let BasicBlock { nodes, successors } = &self.listed[number];
        let goes_back = successors.iter().any(|&next| next <= number);
        let region = self.regions[number];
        nodes.iter().enumerate().map(move |(place, entry)| {
            let is_last = place + 1 == nodes.len();
            let is_sure = goes_back || !entry.is_conditional || !is_last;
            let taken = f32::from(entry.is_branch() && !entry.name.contains("DIV")) * if is_sure { 1.0 } else { 0.5 };
            Step { entry, taken, region, ends_round: is_last && region.is_some_and(|head| successors.contains(&head)) }
        })
    }

    /// The listed blocks that count, each with its home.
    fn kept_blocks(&self) -> (Vec<(usize, usize)>, Copies) {
        let in_loops: HashSet<(u32, Class)> = (self.listed.iter().zip(&self.regions))
            .flat_map(|(block, &region)| block.nodes.iter().map(move |entry| (entry, region)))
            .filter(|(entry, region)| self.block_of(entry).is_some_and(|own| self.is_in(own, *region)))
            .map(|(entry, _)| (entry.ptx_line, entry.class()))
            .collect();
        let (mut homes, mut last_at_home, mut home) = (vec![], HashMap::new(), 0);
        let mut entered = HashSet::new();
        for (number, (block, &region)) in self.listed.iter().zip(&self.regions).enumerate() {
            entered.extend(region.map(|head| self.stands_for[&head]));
            let is_elsewhere = |entry: &&Entry| self.block_of(entry).is_some_and(|own| !self.is_in(own, region));
            let is_copy = |entry: &&Entry| is_elsewhere(entry) && in_loops.contains(&(entry.ptx_line, entry.class()));
            let evidence = || block.nodes.iter().filter(|entry| entry.is_evidence());
            let is_work = |entry: &&Entry| !matches!(entry.class(), Class::Integer | Class::Branch);
            if 2 * evidence().filter(is_copy).count() > evidence().count()
                && evidence().filter(is_copy).any(|it| is_work(&it))
            {
                continue;
            }
            home = self.home(&block.nodes, region, &entered).unwrap_or(home);
            // Of several versions of some code, only one runs.
            if last_at_home.get(&(region, home)).is_none_or(|&last| self.reaches(last, number)) {
                last_at_home.insert((region, home), number);
                homes.push((number, home));
            }
        }

        let copies = self.copies(&homes);
        let mut sizes: HashMap<Loop, usize> = HashMap::new();
        homes
            .iter()
            .for_each(|&(block, _)| *sizes.entry(self.regions[block]).or_default() += self.listed[block].nodes.len());
        let mut chosen: HashMap<usize, (usize, usize, usize)> = HashMap::new();
        for (&head, &written) in &self.stands_for {
            let Some(&size) = sizes.get(&Some(head)) else { continue };
            let rank = (copies.get(&(Some(head), Some(written))).copied().unwrap_or(1), size, head);
            chosen.entry(written).and_modify(|best| *best = rank.max(*best)).or_insert(rank);
        }
        homes.retain(|&(block, _)| self.regions[block].is_none_or(|head| chosen[&self.stands_for[&head]].2 == head));
        (homes, copies)
    }

    fn home(&self, block: &[Entry], region: Loop, entered: &HashSet<usize>) -> Option<usize> {
        let is_here = |own: &usize| self.is_in(*own, region);
        // A branch is never moved out of its block.
        let branch = block.last().filter(|last| last.leaves() && last.is_conditional);
        let owners = |predicated: bool| {
            let evidence =
                block.iter().filter(move |entry| entry.is_evidence() && (predicated || !entry.is_conditional));
            evidence.filter_map(|entry| self.block_of(entry))
        };
        let likely = branch.and_then(|branch| self.block_of(branch)).filter(is_here);
        let likely = likely.or_else(|| most_common(owners(false).filter(is_here)));
        if let Some(home) = likely.or_else(|| most_common(owners(true).filter(is_here))) {
            return Some(home);
        }
        // It is on the way into a loop, or out of it.
        let near = most_common(block.iter().filter_map(|entry| self.block_of(entry)))?;
        let outside = region.map(|head| self.stands_for[&head]);
        let heads = self.written.loops[near].iter().filter(|&&head| Some(head) > outside);
        let Some(&head) = heads.into_iter().find(|head| self.surviving.contains(head)) else {
            return Some(near).filter(is_here);
        };
        let after = (near..self.written.ranges.len()).find(|&block| !self.written.loops[block].contains(&head));
        if entered.contains(&head) { after } else { head.checked_sub(1) }.filter(is_here)
    }

    /// Whether forward branches lead from one listed block to another.
    fn reaches(&self, from: usize, to: usize) -> bool {
        let mut reached = vec![false; to + 1 - from];
        reached[0] = true;
        for block in from..to {
            for &next in self.listed[block].successors.iter().filter(|&&next| block < next && next <= to) {
                reached[next - from] |= reached[block - from];
            }
        }
        reached[to - from]
    }

    fn copies(&self, homes: &[(usize, usize)]) -> Copies {
        let mut counts: HashMap<(Loop, usize, &str), (bool, usize)> = HashMap::new();
        for &(block, _) in homes {
            let region = self.regions[block];
            for entry in self.listed[block].nodes.iter().filter(|entry| entry.is_evidence()) {
                let own = instruction_at(self.function, entry.ptx_line);
                let Some(own) = own.filter(|&own| self.is_in(self.written.holding(own), region)) else { continue };
                let Some(is_sure) = self.is_one_for_one(own, entry.class()) else { continue };
                counts.entry((region, own, if is_sure { "" } else { entry.name })).or_insert((is_sure, 0)).1 += 1;
            }
        }
        let mut by_loop: HashMap<(Loop, Loop), Vec<(bool, usize)>> = HashMap::new();
        for ((region, own, _), count) in counts {
            if let Some(&within) = self.written.loops[self.written.holding(own)].last() {
                by_loop.entry((region, Some(within))).or_default().push(count);
            }
        }
        let median = |mut counts: Vec<(bool, usize)>| {
            counts.sort_unstable();
            let unsure = counts.partition_point(|count| !count.0);
            let best = if unsure < counts.len() { &counts[unsure..] } else { &counts };
            best[best.len() / 2].1
        };
        by_loop.into_iter().map(|(loops, counts)| (loops, median(counts))).collect()
    }

    /// Whether each copy of an instruction surely gives one machine instruction of this class, or only mostly does.
    fn is_one_for_one(&self, index: usize, class: Class) -> Option<bool> {
        let instruction = &self.function.instructions[index];
        let is_wide = instruction.types().any(|ty| ty.bits() == 64);
        match instruction.opcode() {
            Opcode::Ld | Opcode::St if instruction.space() == Some(Space::Shared) => {
                (class == Class::Shared).then_some(false)
            }
            Opcode::Ld | Opcode::St | Opcode::Atom | Opcode::Red => (class == Class::Global).then_some(true),
            Opcode::Add | Opcode::Sub | Opcode::Mul | Opcode::Fma if class.is_float() || class.is_double() => {
                Some(true)
            }
            Opcode::Bar => (class == Class::Barrier).then_some(true),
            Opcode::Shfl => (class == Class::Exchange).then_some(true),
            Opcode::Mma => (class == Class::Tensor).then_some(false),
            Opcode::Div | Opcode::Rem | Opcode::Rcp | Opcode::Sqrt => (class == Class::Special).then_some(false),
            opcode => (opcode.is_pure() && !is_wide).then_some(false),
        }
    }
}
