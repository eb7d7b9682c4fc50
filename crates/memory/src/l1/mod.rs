//! The tags of a cache in an SM: L1, the read-only cache or the constant cache.
//!
//! Sets have up to four ways, and capacity is in lines, however few of their sectors are filled. Hopper's L1 keeps
//! all its tags whatever shared memory takes. So its data can run out first, and then the sets give up a line in turn.

mod index;
mod order;

use warpgrind_chip::{L1, LINE_BYTES, Replacement, SetHash};
use warpgrind_lanes::{LANES, Vectors, prefetch, vectorised, warm, which_of_4};

use self::index::SetIndex;
use self::order::{Order, WAYS};
use crate::coalesce::Touch;
use crate::history::History;
use crate::route::Retention;
use crate::sectors::{Sectors, Words, sectors_of};
use crate::tally::Site;

const NO_LINE: u32 = u32::MAX;
/// The history reaches back 16 MiB.
const HISTORY_BITS: u32 = 12;
/// No fill takes this long, so a line that seems to arrive later arrived before the clock's low bits wrapped.
const LONGEST_FILL: u32 = 1 << 16;

/// One host cache line.
#[derive(Clone, Copy, Debug)]
#[repr(C, align(64))]
pub struct Set {
    tags: [u32; WAYS],
    /// Stores fill single words; loads fill sectors.
    pub valid: [Words; WAYS],
    /// When the last fill arrives, in the low bits of the SM's clock.
    pub arrives: [u32; WAYS],
    /// The sectors of the last fill.
    pub filling: [u8; WAYS],
    /// Sectors that were fetched without being asked for.
    pub unasked: [u8; WAYS],
    buffers: [u8; WAYS],
    order: Order,
}

impl Set {
    #[inline(always)]
    fn find(&self, line: u32) -> Option<usize> {
        let found = which_of_4(&self.tags, line);
        (found != 0).then(|| found.trailing_zeros() as usize % WAYS)
    }

    /// The sectors of a way that are still on their way from L2, and for how long if there are any.
    #[inline(always)]
    pub fn in_flight(&self, way: usize, now: u32) -> (Sectors, u32) {
        let wait = self.arrives[way].wrapping_sub(now);
        (if wait < LONGEST_FILL { self.filling[way].into() } else { 0 }, wait)
    }

    #[inline(always)]
    fn victim(&self, ways: u32) -> usize {
        if ways < WAYS as u32 && which_of_4(&self.tags, NO_LINE).count_ones() + ways == WAYS as u32 {
            return self.order.way_at(ways as usize - 1);
        }
        self.order.victim()
    }

    /// Notes that a way's line makes room for one of `buffer`.
    #[inline(always)]
    fn record_loss(&self, way: usize, buffer: u8, history: &mut History) {
        history.record(self.tags[way], self.buffers[way], buffer, || sectors_of(self.valid[way]));
    }

    #[inline(always)]
    fn release(&mut self, way: usize) {
        self.tags[way] = NO_LINE;
        self.order.release(way);
    }
}

/// A line that has just been used.
pub struct Way<'a> {
    pub set: &'a mut Set,
    pub way: usize,
    /// Whether it was brought in, empty.
    pub is_new: bool,
    pub history: &'a mut History,
}

/// The first lines of a request, which all hit.
#[derive(Clone, Copy, Default)]
pub struct Hits {
    pub lines: usize,
    /// Their sectors that are still on their way, and how long the last of those takes.
    pub in_flight: u32,
    pub wait: u32,
}

/// A dirty line that had to leave.
pub struct WriteBack {
    pub line: u32,
    pub sectors: Sectors,
    pub site: Site,
}

#[derive(Clone, Debug)]
pub struct Cache {
    sets: Vec<Set>,
    index: SetIndex,
    /// Lines of data that no tag holds.
    free_lines: u32,
    /// The set that last gave up a line for lack of data.
    hand: usize,
    hand_step: usize,
    pub history: History,
    /// The set and way where each line of the last request was found. The next often has the same.
    last_places: [[u16; 2]; LANES],
    bytes: u32,
    ways: u32,
    replacement: Replacement,
    /// Under write-back: each way's dirty sectors, and the store that last wrote it.
    dirty: Vec<[(Sectors, Site); WAYS]>,
}

impl Cache {
    pub fn new(bytes: u32, ways: u32, replacement: Replacement, hash: Option<&SetHash>) -> Self {
        let index = hash.map_or_else(|| SetIndex::for_capacity(bytes, ways), SetIndex::hashed);
        let history = History::new(HISTORY_BITS);
        Self {
            sets: vec![],
            index,
            free_lines: 0,
            hand: 0,
            hand_step: 1,
            history,
            last_places: [[0; 2]; LANES],
            bytes,
            ways,
            replacement,
            dirty: vec![],
        }
    }

    /// An SM's L1, which gets its size with each launch.
    pub fn of(l1: &L1) -> Self {
        Self { hand_step: l1.victim_set_step as usize, ..Self::new(0, l1.ways, l1.replacement, l1.set_hash.as_ref()) }
    }

    pub fn bytes(&self) -> u32 {
        self.bytes
    }

    /// Empties the cache. It takes no host memory until it is next used.
    pub fn clear(&mut self) {
        self.sets.clear();
        self.dirty.clear();
        self.history.clear();
    }

    /// The cache must be empty.
    pub fn resize(&mut self, bytes: u32) {
        if std::mem::replace(&mut self.bytes, bytes) != bytes && matches!(self.index, SetIndex::Prime(_)) {
            self.index = SetIndex::for_capacity(bytes, self.ways);
        }
    }

    #[cold]
    fn allocate_sets(&mut self) {
        let (tags, order) = ([NO_LINE; WAYS], Order::empty(self.replacement));
        let (words, bytes) = ([0; WAYS], [0; WAYS]);
        let empty = Set { tags, valid: words, arrives: words, filling: bytes, unasked: bytes, buffers: bytes, order };
        self.sets.resize(self.index.sets(), empty);
        (self.free_lines, self.hand) = ((self.bytes / LINE_BYTES as u32).max(WAYS as u32), 0);
    }

    pub fn warm(&self) {
        warm(self.sets.iter().map(|set| set.tags[0]));
    }

    #[inline(always)]
    pub fn set_of(&self, line: u32) -> usize {
        self.index.of(line)
    }

    /// Finds the sets of a request's lines ahead of their use, so that the host fetches them all at once.
    #[inline(always)]
    pub fn find_sets(&self, touches: &[Touch], sets: &mut [u32; LANES]) {
        for (set, touch) in sets.iter_mut().zip(touches) {
            *set = self.index.of(touch.line) as u32;
            prefetch(self.sets.as_ptr().wrapping_add(*set as usize));
        }
    }

    /// Counts as a use of the line, and brings it in if it is absent. `index` is its set.
    #[inline(always)]
    pub fn touch(&mut self, index: usize, line: u32, buffer: u8) -> Way<'_> {
        if index >= self.sets.len() {
            self.allocate_sets();
        }
        let (sets, history) = (&mut self.sets[..], &mut self.history);
        if let Some(way) = sets[index].find(line) {
            sets[index].order.hit(way);
            return Way { set: &mut sets[index], way, is_new: false, history };
        }
        let mut way = sets[index].victim(self.ways);
        if sets[index].tags[way] != NO_LINE {
            sets[index].record_loss(way, buffer, history);
        } else if self.free_lines != 0 {
            self.free_lines -= 1;
        } else {
            Self::take_from_next_set(sets, &mut self.hand, self.hand_step, buffer, history);
            way = sets[index].order.victim();
        }
        let set = &mut sets[index];
        set.order.fill(way);
        (set.tags[way], set.buffers[way]) = (line, buffer);
        (set.valid[way], set.filling[way], set.unasked[way]) = (0, 0, 0);
        Way { set, way, is_new: true, history }
    }

    /// Counts as a use of the line only if all the words are here. Then gives [`Set::in_flight`].
    #[inline(always)]
    pub fn touch_if_valid(&mut self, touch: Touch, now: u32) -> Option<(Sectors, u32)> {
        let set = self.sets.get_mut(self.index.of(touch.line))?;
        let way = set.find(touch.line).filter(|&way| touch.words & !set.valid[way] == 0)?;
        set.order.hit(way);
        Some(set.in_flight(way, now))
    }

    /// Only a hashed cache has more tags than data, so the number of sets is a power of two.
    #[inline(always)]
    fn take_from_next_set(sets: &mut [Set], hand: &mut usize, step: usize, buffer: u8, history: &mut History) {
        loop {
            *hand = (*hand + step) & (sets.len() - 1);
            let set = &mut sets[*hand];
            let empty = which_of_4(&set.tags, NO_LINE).count_ones() as usize;
            if empty < WAYS {
                let way = set.order.way_at(WAYS - 1 - empty);
                set.record_loss(way, buffer, history);
                return set.release(way);
            }
        }
    }

    /// Applies an instruction's eviction hint to the lines that it has just touched.
    #[inline(always)]
    pub fn hint(&mut self, lines: impl IntoIterator<Item = u32>, retention: Retention) {
        if retention == Retention::Normal {
            return;
        }
        for line in lines {
            let Some(set) = self.sets.get_mut(self.index.of(line)) else { return };
            match (set.find(line), retention) {
                (Some(way), Retention::EvictFirst) => set.order.demote(way),
                // It counts as one hit, which a line at the front has just had.
                (Some(way), Retention::EvictLast) if !set.order.had_last_hit(way) => set.order.hit(way),
                _ => {}
            }
        }
    }

    /// Touches lines for as long as they are here and `accept` takes them. The plain path takes none.
    #[inline(always)]
    fn touch_while(
        &mut self,
        vectors: Vectors,
        touches: &[Touch],
        accept: impl Fn(&mut Set, usize, Words, &mut Hits) -> bool,
    ) -> Hits {
        if vectors == Vectors::PLAIN {
            return Hits::default();
        }
        let index = &self.index;
        vectorised!(vectors, &mut self.sets[..], &mut self.last_places, move |sets, places| {
            let mut hits = Hits::default();
            for (touch, place) in touches.iter().zip(places) {
                let last_way = usize::from(place[1]) % WAYS;
                let (set, way) = match sets.get_mut(usize::from(place[0])) {
                    Some(set) if set.tags[last_way] == touch.line => (set, last_way),
                    _ => {
                        let number = index.of(touch.line);
                        let Some(set) = sets.get_mut(number) else { break };
                        let Some(way) = set.find(touch.line) else { break };
                        *place = [number as u16, way as u16];
                        (set, way)
                    }
                };
                if !accept(set, way, touch.words, &mut hits) {
                    break;
                }
                set.order.hit(way);
                hits.lines += 1;
            }
            hits
        })
    }

    /// The shortcut for a load's first lines that have all its words.
    #[inline(always)]
    pub fn load_hits(&mut self, vectors: Vectors, touches: &[Touch], now: u32) -> Hits {
        self.touch_while(
            vectors,
            touches,
            #[inline(always)]
            move |set, way, words, hits| {
                let is_hit = words & !set.valid[way] == 0;
                if is_hit && set.arrives[way].wrapping_sub(now) < LONGEST_FILL {
                    let (filling, wait) = set.in_flight(way, now);
                    let awaited = sectors_of(words) & filling;
                    hits.in_flight += awaited.count_ones();
                    hits.wait = hits.wait.max(if awaited != 0 { wait } else { 0 });
                }
                is_hit
            },
        )
    }

    /// Likewise for a store with one address in each line.
    #[inline(always)]
    pub fn store_hits(&mut self, vectors: Vectors, touches: &[Touch]) -> Hits {
        self.touch_while(
            vectors,
            touches,
            #[inline(always)]
            |set, way, words, _| {
                let hits = (set.valid[way] >> (words.trailing_zeros() & 24)) as u8 != 0;
                if hits {
                    set.valid[way] |= words;
                }
                hits
            },
        )
    }

    /// Under write-back this comes before [`Cache::touch`], and cleans the line that it will evict.
    pub fn clean_victim(&mut self, line: u32) -> Option<WriteBack> {
        let index = self.index.of(line);
        let set = self.sets.get(index).filter(|set| set.find(line).is_none())?;
        let way = set.victim(self.ways);
        let (sectors, site) = std::mem::take(&mut self.dirty.get_mut(index)?[way]);
        (sectors != 0).then(|| WriteBack { line: set.tags[way], sectors, site })
    }

    /// Marks sectors of the line that was just touched as dirty, and notes who wrote them.
    pub fn mark_dirty(&mut self, line: u32, way: usize, sectors: Sectors, site: Site) {
        self.dirty.resize(self.sets.len(), Default::default());
        let dirty = &mut self.dirty[self.index.of(line)][way];
        *dirty = (dirty.0 | sectors, site);
    }

    /// Drops a clean line because of a store to it.
    #[inline(always)]
    pub fn invalidate(&mut self, line: u32) {
        let index = self.index.of(line);
        if let Some(way) = self.sets.get(index).and_then(|set| set.find(line)) {
            self.drop_way(index, way);
        }
    }

    #[inline(never)]
    fn drop_way(&mut self, index: usize, way: usize) {
        let set = &mut self.sets[index];
        set.record_loss(way, set.buffers[way], &mut self.history);
        set.release(way);
        self.free_lines += 1;
    }
}
