//! Vector clocks over the agents of all blocks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const FAN_BITS: u32 = 4;
const FAN: usize = 1 << FAN_BITS;

/// The clock of something in one block.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clock {
    /// By agent. Times begin at 1.
    pub own: Vec<u32>,
    pub others: Others,
}

fn raise(times: &mut Vec<u32>, to: &[u32]) {
    times.resize(times.len().max(to.len()), 0);
    times.iter_mut().zip(to).for_each(|(time, &other)| *time = other.max(*time));
}

impl Clock {
    #[inline(always)]
    pub fn of(&self, agent: usize) -> u32 {
        self.own.get(agent).copied().unwrap_or(0)
    }

    pub fn advance(&mut self, agent: usize, time: u32) {
        self.own.resize(self.own.len().max(agent + 1), 0);
        self.own[agent] = self.own[agent].max(time);
    }

    pub fn clear(&mut self) {
        self.own.clear();
        self.others = Others::default();
    }

    /// With one of the same block.
    pub fn join(&mut self, other: &Self) {
        raise(&mut self.own, &other.own);
        self.others.join(&other.others);
    }

    /// In the form that any block can take.
    pub fn exported(&self, block: u32) -> Others {
        let mut all = self.others.clone();
        all.join(&Others(Some(Arc::new(Node::Block(block, self.own.clone())))));
        all
    }

    pub fn import(&mut self, block: u32, all: &Others) {
        self.others.join(all);
        raise(&mut self.own, all.times_of(block));
    }
}

/// The times of any number of blocks, as a tree whose copies share what they have in common. So a counter that all
/// of a grid's blocks pass through costs each of them only its own branch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Others(Option<Arc<Node>>);

#[derive(Debug)]
enum Node {
    Block(u32, Vec<u32>),
    /// By the next bits of a block's number, from the lowest.
    Branch([Others; FAN], Lineage),
}

/// At a barrier of the grid, every warp joins the same two trees. Only the first has to look through them.
#[derive(Debug)]
struct Lineage {
    number: u64,
    /// The numbers of some branches that have no later time.
    covered: [AtomicU64; 4],
}

impl Lineage {
    fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self { number: NEXT.fetch_add(1, Relaxed), covered: Default::default() }
    }

    fn place_of(&self, other: &Self) -> &AtomicU64 {
        &self.covered[other.number as usize % self.covered.len()]
    }
}

impl Others {
    const NONE: &Self = &Self(None);

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn times_of(&self, block: u32) -> &[u32] {
        let (mut tree, mut bits) = (self, block as usize);
        loop {
            match tree.0.as_deref() {
                Some(Node::Branch(branches, _)) => (tree, bits) = (&branches[bits % FAN], bits / FAN),
                Some(Node::Block(number, times)) if *number == block => return times,
                _ => return &[],
            }
        }
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        if !other.is_empty() && !self.is(other) {
            *self = self.joined(other, 0);
        }
    }

    fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    fn branch(&self, index: usize, shift: u32) -> &Self {
        match self.0.as_deref() {
            Some(Node::Branch(branches, _)) => &branches[index],
            Some(Node::Block(number, _)) if (number >> shift) as usize % FAN == index => self,
            _ => Self::NONE,
        }
    }

    fn lineage(&self) -> Option<&Lineage> {
        if let Node::Branch(_, lineage) = self.0.as_deref()? { Some(lineage) } else { None }
    }

    fn is_known_to_cover(&self, other: &Self) -> bool {
        self.lineage()
            .zip(other.lineage())
            .is_some_and(|(own, other)| own.place_of(other).load(Relaxed) == other.number)
    }

    fn covering(self, trees: [&Self; 2]) -> Self {
        let others = trees.into_iter().filter(|tree| !self.is(tree)).filter_map(Self::lineage);
        others.for_each(|other| _ = self.lineage().inspect(|own| own.place_of(other).store(other.number, Relaxed)));
        self
    }

    /// It is one of the two wherever it can be, and rather the other, so that the next join ends sooner.
    fn joined(&self, other: &Self, shift: u32) -> Self {
        let covers =
            |times: &[u32], less: &[u32]| times.len() >= less.len() && times.iter().zip(less).all(|(a, b)| a >= b);
        let node = match (self.0.as_deref(), other.0.as_deref()) {
            (_, None) => return self.clone(),
            _ if self.is_empty() || self.is(other) || other.is_known_to_cover(self) => return other.clone(),
            _ if self.is_known_to_cover(other) => return self.clone(),
            (Some(Node::Block(number, own)), Some(Node::Block(same, times))) if number == same => {
                if covers(times, own) || covers(own, times) {
                    return if covers(times, own) { other } else { self }.clone();
                }
                let mut own = own.clone();
                raise(&mut own, times);
                Node::Block(*number, own)
            }
            _ => {
                let branches: [Self; FAN] = std::array::from_fn(|index| {
                    self.branch(index, shift).joined(other.branch(index, shift), shift + FAN_BITS)
                });
                let is_whole = |tree: &&Self| (0..FAN).all(|index| branches[index].is(tree.branch(index, shift)));
                if let Some(whole) = [other, self].into_iter().find(is_whole) {
                    return whole.clone().covering([self, other]);
                }
                Node::Branch(branches, Lineage::new())
            }
        };
        Self(Some(Arc::new(node))).covering([self, other])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_join_has_the_later_time_of_every_agent_of_every_block() {
        let tree = |blocks: &mut dyn Iterator<Item = u32>, times: &dyn Fn(u32) -> Vec<u32>| {
            let mut all = Others::default();
            blocks.for_each(|block| all.join(&Clock { own: times(block), ..Clock::default() }.exported(block)));
            all
        };
        let mut joined = tree(&mut (0..900).step_by(2).chain([u32::MAX, u32::MAX >> 1]), &|block| vec![block, 5]);
        let (first, second) = (joined.clone(), tree(&mut (0..900).step_by(3), &|_| vec![400, 1, 7]));
        joined.join(&second);
        // Each is now known to be covered.
        for mut part in [first, second] {
            joined.join(&part);
            part.join(&joined);
            assert!(part.is(&joined));
        }
        for block in 0..900 {
            let expected = match (block % 2, block % 3) {
                (0, 0) => vec![block.max(400), 5, 7],
                (0, _) => vec![block, 5],
                (_, 0) => vec![400, 1, 7],
                _ => vec![],
            };
            assert_eq!(joined.times_of(block), expected);
        }
        assert_eq!(joined.times_of(u32::MAX), [u32::MAX, 5]);
    }
}
