//! One set of L2, of up to 16 ways. Each mask has four bits a way, one for each sector.

use warpgrind_lanes::{scattered, which_of_16};

use super::rules::Rules;
use crate::hints::Priority;
use crate::sectors::{Sectors, WHOLE_LINE};
use crate::tally::Site;

pub const WAYS: usize = 16;
pub const NO_KEY: u32 = u32::MAX;
/// The line of the profiler's own that a flush leaves dirty.
const LEFT_OVER: u32 = NO_KEY - 1;
const EACH_WAY: u64 = 0x1111_1111_1111_1111;

/// Four bits for each way.
#[derive(Clone, Copy, Debug, Default)]
pub struct Nibbles(u64);

impl Nibbles {
    #[inline(always)]
    pub fn get(self, way: usize) -> Sectors {
        (self.0 >> (4 * way)) as u32 & 0xf
    }

    #[inline(always)]
    pub fn add(&mut self, way: usize, sectors: Sectors) {
        self.0 |= u64::from(sectors) << (4 * way);
    }

    #[inline(always)]
    pub fn remove(&mut self, way: usize, sectors: Sectors) {
        self.0 &= !(u64::from(sectors) << (4 * way));
    }

    /// The ways that have any bit.
    #[inline(always)]
    pub fn ways(self) -> u32 {
        ((self.0 | self.0 >> 1 | self.0 >> 2 | self.0 >> 3) & EACH_WAY).count_ones()
    }
}

/// The ways that do not simply go by age, one bit each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C, align(4))]
struct Ranks {
    /// Those that go before any other.
    first: u16,
    /// Those that never go. The ways that the chip does not have are among them.
    kept: u16,
}

impl Ranks {
    const NONE: Self = Self { first: 0, kept: 0 };
}

/// Two host cache lines.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(128))]
pub struct Set {
    pub keys: [u32; WAYS],
    /// Sectors whose every byte is here.
    pub valid: Nibbles,
    /// A dirty sector that is not valid has been partly written.
    pub dirty: Nibbles,
    /// Sectors that were fetched without being asked for.
    pub unasked: Nibbles,
    /// The ways, from the most recently used in the lowest four bits.
    order: u64,
    pub buffers: [u8; WAYS],
    /// The launch that last used the set, so that a flush need not visit it.
    pub launch: u32,
    /// When the last read that had to wait for memory came, and its way.
    slow_at: u32,
    pub slow_way: u8,
    pub max_dirty_ways: u8,
    /// Counts the times that the oldest line was dirty, so that each has its own luck.
    draws: u8,
    /// The parts of its [`Writes`] that have been set up.
    set_up: u8,
    ranks: Ranks,
}

/// A way, and the sectors that are valid in it.
#[derive(Clone, Copy)]
pub struct Line {
    pub way: usize,
    pub valid: Sectors,
}

/// What only writes need to know of a set.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(128))]
pub struct Writes {
    /// The store that last wrote each dirty line.
    pub writers: [Site; WAYS],
    /// Two lines can be partly written. These are their ways, and the written bytes of their sectors.
    pub partial_ways: [u8; 2],
    pub newer_partial: u8,
    pub written: [[u32; 4]; 2],
}

impl Set {
    /// The writers last for a launch, and the partial ways until a flush.
    pub const WRITERS: u8 = 1;
    pub const PARTIALS: u8 = 2;
    pub const EMPTY: Self = Self {
        keys: [NO_KEY; WAYS],
        valid: Nibbles(0),
        dirty: Nibbles(0),
        unasked: Nibbles(0),
        order: 0xfedc_ba98_7654_3210,
        buffers: [0; WAYS],
        launch: 0,
        slow_at: 0,
        slow_way: u8::MAX,
        max_dirty_ways: 0,
        draws: 0,
        set_up: 0,
        ranks: Ranks::NONE,
    };

    /// Set number `index`, as it is at first or after a flush.
    #[inline(always)]
    pub fn fresh(rules: &Rules, index: usize) -> Self {
        // A share of a way is the whole of one in that share of the sets.
        let ways = |share: u32, step: u32| (share + ((index as u32).wrapping_mul(step) >> 24)) / 256;
        let mut set = Self { max_dirty_ways: ways(rules.max_dirty, 0x9e37_79b9) as u8, ..Self::EMPTY };
        set.ranks.kept = rules.absent_ways;
        if rules.flushed_at != 0 && ways(rules.left_dirty, 0x6a09_e667) != 0 {
            // On an H100 it goes a little before the set is full.
            set.keys[1] = LEFT_OVER;
            set.valid.add(1, WHOLE_LINE);
            set.dirty.add(1, WHOLE_LINE);
        }
        set
    }

    #[inline(always)]
    pub fn has(&self, part: u8) -> bool {
        self.set_up & part != 0
    }

    /// Whether a part of its [`Writes`] has yet to be set up, which the caller then does.
    #[inline(always)]
    pub fn begins(&mut self, part: u8) -> bool {
        let is_new = !self.has(part);
        self.set_up |= part;
        is_new
    }

    #[inline(always)]
    pub fn forget_writers(&mut self) {
        self.set_up &= !Self::WRITERS;
    }

    /// If the line is here, makes it the most recently used and gives its way.
    #[inline(always)]
    pub fn use_line(&mut self, key: u32) -> Option<usize> {
        let way = self.find(key)?;
        self.make_newest(way);
        self.ranks.first &= !(1 << way);
        Some(way)
    }

    #[inline(always)]
    fn find(&self, key: u32) -> Option<usize> {
        let found = which_of_16(|way| self.keys[way] == key);
        (found != 0).then(|| found.trailing_zeros() as usize % WAYS)
    }

    #[inline(always)]
    pub fn holds(&self, key: u32, sectors: Sectors) -> bool {
        self.find(key).is_some_and(|way| sectors & !self.valid.get(way) == 0)
    }

    /// Gives a line its priority, if it is here. One that persists can only be made normal.
    #[inline(always)]
    pub fn rank(&mut self, key: u32, priority: Priority, rules: &Rules) {
        let Some(way) = self.find(key).map(|way| 1 << way) else { return };
        let Ranks { first, kept } = self.ranks;
        self.ranks = match priority {
            Priority::Unchanged => self.ranks,
            Priority::First => Ranks { first: first | way & !kept, kept },
            Priority::Last => Ranks { first: first & !way, kept: kept | way },
            Priority::Normal => Ranks { first: first & !way, kept: kept & !way },
        };
        self.limit_persisting(rules.persisting_ways, rules.absent_ways);
    }

    /// The oldest of too many persisting lines go by age again.
    #[inline(always)]
    pub fn limit_persisting(&mut self, most: u32, absent_ways: u16) {
        while let persisting = self.ranks.kept & !absent_ways
            && persisting.count_ones() > most
            && let Some(way) = self.oldest_of(persisting)
        {
            self.ranks.kept &= !(1 << way);
        }
    }

    /// Empties a line's way, which is then the next to be filled. Gives that, and the sectors that were dirty.
    pub fn remove(&mut self, key: u32) -> Option<(usize, Sectors)> {
        let way = self.use_line(key)?;
        let dirty = self.dirty.get(way);
        [&mut self.valid, &mut self.dirty, &mut self.unasked].into_iter().for_each(|it| it.remove(way, WHOLE_LINE));
        (self.keys[way], self.order) = (NO_KEY, self.order.rotate_right(4));
        self.ranks.kept &= !(1 << way);
        Some((way, dirty))
    }

    /// Drops a buffer's clean lines, unless they persist.
    pub fn forget(&mut self, buffer: u8) {
        for way in 0..WAYS {
            let stays = self.dirty.get(way) != 0 || self.ranks.kept >> way & 1 != 0 || self.keys[way] == NO_KEY;
            if self.buffers[way] == buffer && !stays {
                self.remove(self.keys[way]);
            }
        }
    }

    #[inline(always)]
    fn make_newest(&mut self, way: usize) {
        let difference = self.order ^ (way as u64 * EACH_WAY);
        let position = (difference.wrapping_sub(EACH_WAY) & !difference & EACH_WAY << 3).trailing_zeros() & 60;
        let newer = self.order & ((1 << position) - 1);
        self.order = self.order & (!0xf << position) | newer << 4 | way as u64;
    }

    #[inline(always)]
    fn way_of_age(&self, age: usize) -> usize {
        (self.order >> (4 * age)) as usize % WAYS
    }

    /// Chooses the way that has to go, and makes it the newest. A dirty oldest line goes one time in
    /// `odds`, and otherwise a clean one from the older half of the set.
    #[inline(always)]
    pub fn recycle(&mut self, odds: u8) -> usize {
        if self.ranks != Ranks::NONE {
            return self.recycle_by_rank(odds);
        }
        let oldest = self.way_of_age(WAYS - 1);
        if let Some(way) = self.spare(oldest, odds) {
            self.make_newest(way);
            return way;
        }
        self.order = self.order.rotate_left(4);
        oldest
    }

    /// An empty way still goes first.
    #[inline(never)]
    fn recycle_by_rank(&mut self, odds: u8) -> usize {
        let oldest = self.oldest_of(!self.ranks.kept).unwrap_or_default();
        let first = self.oldest_of(self.ranks.first).filter(|_| self.keys[oldest] < LEFT_OVER);
        let way = first.or_else(|| self.spare(oldest, odds)).unwrap_or(oldest);
        self.ranks.first &= !(1 << way);
        self.make_newest(way);
        way
    }

    /// A clean way that goes in place of the oldest.
    #[inline(always)]
    fn spare(&mut self, oldest: usize, odds: u8) -> Option<usize> {
        if self.dirty.get(oldest) == 0 || self.keys[oldest] == LEFT_OVER {
            return None;
        }
        self.draws = self.draws.wrapping_add(1);
        let luck = scattered(scattered(self.keys[oldest]).rotate_left(15) ^ u32::from(self.draws));
        let can_go = |&way: &usize| self.dirty.get(way) == 0 && self.ranks.kept >> way & 1 == 0;
        let mut older_half = (WAYS / 2..WAYS - 1).rev().map(|age| self.way_of_age(age));
        if ((luck >> 16) * u32::from(odds)) >> 16 != 0 { older_half.find(can_go) } else { None }
    }

    #[inline(always)]
    fn by_age(&self) -> impl Iterator<Item = usize> {
        (0..WAYS).rev().map(|age| self.way_of_age(age))
    }

    #[inline(always)]
    fn oldest_of(&self, ways: u16) -> Option<usize> {
        if ways == 0 { None } else { self.by_age().find(|&way| ways >> way & 1 != 0) }
    }

    /// The oldest dirty way, of a set that has too many. Those that are kept do not count.
    #[inline(always)]
    pub fn excess_dirty(&self) -> Option<usize> {
        let dirty = || self.by_age().filter(|&way| self.dirty.get(way) != 0 && self.ranks.kept >> way & 1 == 0);
        dirty().next().filter(|_| self.ranks.kept == 0 || dirty().count() > self.max_dirty_ways.into())
    }

    #[inline(always)]
    pub fn partly_written(&self, way: usize) -> Sectors {
        self.dirty.get(way) & !self.valid.get(way)
    }

    /// Looks sectors up for a read. Returns the hits, and those of them that came with a neighbour.
    #[inline(always)]
    pub fn look_up(&mut self, way: usize, sectors: Sectors) -> (Sectors, Sectors) {
        let hits = sectors & self.valid.get(way);
        let neighbours = hits & self.unasked.get(way);
        self.unasked.remove(way, sectors);
        (hits, neighbours)
    }

    #[inline(always)]
    pub fn line(&self, way: usize) -> Line {
        Line { way, valid: self.valid.get(way) }
    }

    /// Marks sectors as present. Returns those that were not.
    #[inline(always)]
    pub fn fill(&mut self, Line { way, valid }: Line, sectors: Sectors, asked: Sectors) -> Sectors {
        let absent = sectors & !valid;
        self.valid.add(way, sectors);
        self.unasked.add(way, absent & !asked);
        absent
    }

    #[inline(always)]
    pub fn await_fill(&mut self, way: usize, time: u32) {
        (self.slow_way, self.slow_at) = (way as u8, time);
    }

    /// Whether a line's data may still be on its way from memory.
    #[inline(always)]
    pub fn is_awaited(&self, way: usize, time: u32, rules: &Rules) -> bool {
        usize::from(self.slow_way) == way
            && time.wrapping_sub(self.slow_at).cast_signed().unsigned_abs() < rules.memory_wait
    }
}
