//! Loads, with and without a cache in the SM.

use warpgrind_chip::Merging;
use warpgrind_profile::Event;

use super::fills::Fills;
use super::merge::MergeBuffer;
use super::{Execution, Rules, Served, count_misses};
use crate::coalesce::Touch;
use crate::history::History;
use crate::l1::{Cache, Hits, Set, Way};
use crate::outbox::Outbox;
use crate::request::{Kind, Request};
use crate::sectors::{Sectors, WHOLE_LINE, count, paired, sectors_of, words_of};
use crate::tally::{Site, SmRow};

/// One request's way through a cache, line by line.
pub struct Load<'a> {
    row: &'a mut SmRow,
    outbox: &'a mut Outbox,
    fills: &'a mut Fills,
    waiting: Option<&'a mut MergeBuffer>,
    rules: &'a Rules,
    execution: &'a Execution<'a>,
    is_staged: bool,
    looked_up: u32,
    /// Hits that are counted as something other than reuse.
    not_reused: u32,
    fetched: u32,
    latency: u32,
}

impl<'a> Load<'a> {
    #[inline(always)]
    pub fn new(
        row: &'a mut SmRow,
        (outbox, fills): (&'a mut Outbox, &'a mut Fills),
        waiting: &'a mut MergeBuffer,
        execution: &'a Execution,
        lines: u32,
        rules: &'a Rules,
    ) -> Self {
        let waiting = (lines <= rules.merging.load_lines).then_some(waiting);
        Self {
            row,
            outbox,
            fills,
            waiting,
            rules,
            execution,
            is_staged: false,
            looked_up: 0,
            not_reused: 0,
            fetched: 0,
            latency: 0,
        }
    }

    /// For a copy to shared memory. Its reads join no others in the SM.
    #[inline(always)]
    pub fn staged(self) -> Self {
        Self { waiting: None, is_staged: true, ..self }
    }

    /// Counts sectors that [`Cache::load_hits`] served.
    #[inline(always)]
    pub fn add_hits(&mut self, sectors: u32, hits: Hits) {
        self.looked_up += sectors;
        self.row[Event::L1HitInFlight] += u64::from(hits.in_flight);
        self.not_reused += hits.in_flight;
        self.latency = self.latency.max(hits.wait);
    }

    /// With `fills_lines`, a miss fetches the whole line.
    #[inline(always)]
    pub fn cached(&mut self, cache: &mut Cache, touch: Touch, fills_lines: bool) {
        self.cached_in(cache.set_of(touch.line), cache, touch, fills_lines);
    }

    /// Likewise, for a line whose set is known.
    #[inline(always)]
    pub fn cached_in(&mut self, index: usize, cache: &mut Cache, touch: Touch, fills_lines: bool) {
        let (buffer, now) = (self.execution.site.buffer(), self.execution.now as u32);
        let Way { set, way, history, is_new } = cache.touch(index, touch.line, buffer);
        let asked = sectors_of(touch.words);
        let looked_up = if fills_lines { WHOLE_LINE } else { asked };
        self.looked_up += looked_up.count_ones();
        // Each way of missing ends on its own, so that what is known of a new line is not worked out.
        if is_new {
            return self.miss((set, way), history, touch, looked_up, 0, fills_lines);
        }
        let (absent, (filling, wait)) = (touch.words & !set.valid[way], set.in_flight(way, now));
        if absent | filling == 0 && !fills_lines {
            return;
        }
        let missing = if fills_lines && absent != 0 { WHOLE_LINE } else { sectors_of(absent) };
        let (hits, awaited) = (looked_up & !missing, looked_up & !missing & filling);
        self.latency = self.latency.max(if awaited != 0 { wait } else { 0 });
        if fills_lines && hits != 0 && asked & u32::from(set.unasked[way]) != 0 {
            set.unasked[way] &= !asked as u8;
            self.row[Event::L1HitNeighbour] += count(hits);
            self.not_reused += hits.count_ones();
        } else {
            self.row[Event::L1HitInFlight] += count(awaited);
            self.not_reused += awaited.count_ones();
        }
        if missing != 0 {
            self.miss((set, way), history, touch, missing, filling, fills_lines);
        }
    }

    /// Fetches the `missing` sectors of a line, while those `filling` are still on their way.
    #[inline(always)]
    fn miss(
        &mut self,
        (set, way): (&mut Set, usize),
        history: &mut History,
        touch: Touch,
        missing: Sectors,
        filling: Sectors,
        fills_lines: bool,
    ) {
        let (&Execution { site, now, .. }, latency) = (self.execution, self.await_trip(touch.line, missing));
        set.valid[way] |= words_of(missing);
        (set.filling[way], set.arrives[way]) = ((missing | filling) as u8, (now as u32).wrapping_add(latency));
        if fills_lines {
            set.unasked[way] = (missing & !sectors_of(touch.words)) as u8;
        }
        count_misses(self.row, history, touch.line, missing, site.buffer(), false);
        self.fetch(touch.line, missing);
    }

    #[inline(always)]
    pub fn uncached(&mut self, touch: Touch) {
        let sectors = sectors_of(touch.words);
        self.looked_up += sectors.count_ones();
        self.row[Event::L1MissPolicy] += count(sectors);
        self.await_trip(touch.line, sectors);
        self.fetch(touch.line, sectors);
    }

    #[inline(always)]
    fn await_trip(&mut self, line: u32, sectors: Sectors) -> u32 {
        let latency = self.rules.trips.latency(line, sectors, self.execution, self.fills);
        self.latency = self.latency.max(latency);
        latency
    }

    #[inline(always)]
    fn fetch(&mut self, line: u32, sectors: Sectors) {
        let &Execution { site, now, host, backlog, .. } = self.execution;
        self.fetched += sectors.count_ones();
        if let Some(waiting) = &mut self.waiting
            && paired(sectors) != sectors
            && let (place, wait) = (self.outbox.requests().len(), backlog + self.rules.merging.load_cycles)
            && let refused = refused_loads(&self.rules.merging, self.execution.lost)
            && let Some((earlier, _)) = waiting.join(line, sectors, place, (now, wait), 0, [refused; 2])
            && self.outbox.widen_read(earlier, line, site, sectors)
        {
            return;
        }
        let request = Request::new(Kind::Read, site, sectors, now as u32);
        self.outbox.send(line, request.with(Request::HOST, host).with(Request::STAGED, self.is_staged));
    }

    #[inline(always)]
    pub fn finish(self, served: &mut Served) {
        let rules = self.rules;
        self.row[Event::L1HitReuse] += u64::from(self.looked_up - self.not_reused - self.fetched);
        served.cost += self.looked_up;
        served.latency = served.latency.max(self.latency).max(rules.latency.l1);
        if self.fetched != 0 {
            self.row[Event::SentToL2] += u64::from(self.fetched);
            served.sectors_moved += self.fetched;
        }
    }

    /// Under write-back, sends the dirty line that a touch is about to evict, and returns its store and sectors.
    pub fn make_room(&mut self, cache: &mut Cache, line: u32) -> Option<(Site, u64)> {
        send_back(cache, self.outbox, line)
    }
}

/// Warps that get their data together drift apart, since each has a scheduler of its own.
#[inline(always)]
fn refused_loads(merging: &Merging, lost: f32) -> u32 {
    let percent = merging.refused_percent as f32 + merging.drift_percent as f32 * lost.sqrt();
    (percent.min(merging.most_refused_percent as f32) * (MergeBuffer::CHANCES / 100) as f32) as u32
}

pub fn send_back(cache: &mut Cache, outbox: &mut Outbox, line: u32) -> Option<(Site, u64)> {
    let dirty = cache.clean_victim(line)?;
    outbox.send(dirty.line, Request::new(Kind::Write, dirty.site, dirty.sectors, words_of(dirty.sectors)));
    Some((dirty.site, count(dirty.sectors)))
}
