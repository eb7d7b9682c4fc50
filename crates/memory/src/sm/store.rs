//! Stores, from L1 to the requests for L2.

use warpgrind_lanes::lanes_of;
use warpgrind_profile::Event;

use super::load::send_back;
use super::merge::MergeBuffer;
use super::{Execution, Rules, Served, count_misses};
use crate::coalesce::Touch;
use crate::l1::{Cache, Way};
use crate::outbox::Outbox;
use crate::request::Request;
use crate::sectors::{WHOLE_LINE, count, sectors_of};
use crate::tally::{SmRow, Tally};

/// One request's way through a write-through L1, line by line.
pub struct Store<'a> {
    row: &'a mut SmRow,
    outbox: &'a mut Outbox,
    waiting: Option<&'a mut MergeBuffer>,
    execution: &'a Execution<'a>,
    /// As [`MergeBuffer::join`] takes them.
    refused: [u32; 2],
    wait: u32,
    /// Where the instruction's last request ended. This one goes on in the same request to L2.
    pub open_line: Option<u32>,
    sectors: u32,
    sent: u32,
}

impl<'a> Store<'a> {
    #[inline(always)]
    pub fn new(
        row: &'a mut SmRow,
        outbox: &'a mut Outbox,
        waiting: &'a mut MergeBuffer,
        execution: &'a Execution,
        lines: u32,
        rules: &Rules,
    ) -> Self {
        let wait = rules.store_merge_cycles;
        let (waiting, wait) =
            ((wait != 0 && lines <= rules.merging.entries).then_some(waiting), wait + execution.backlog);
        // The more lines a store has, the likelier that another warp's push them out.
        let most = rules.merging.store_lines;
        let refused = [lines.saturating_sub(most + 1), if lines > most { 16 } else { lines }];
        let refused = refused.map(|sixteenths| sixteenths * (MergeBuffer::CHANCES / 16));
        Self { row, outbox, waiting, execution, refused, wait, open_line: None, sectors: 0, sent: 0 }
    }

    /// Counts sectors that [`Cache::store_hits`] served.
    #[inline(always)]
    pub fn add_hits(&mut self, sectors: u32) {
        self.sectors += sectors;
        self.row[Event::L1HitReuse] += u64::from(sectors);
    }

    /// L1's part of storing to a line, whose set is `index`.
    #[inline(always)]
    pub fn keep(&mut self, index: usize, l1: &mut Cache, touch: Touch, allocates: bool) {
        let (site, sectors) = (self.execution.site, sectors_of(touch.words));
        self.sectors += sectors.count_ones();
        if allocates {
            // Only a chip that writes local memory back has dirty lines, and its global stores evict.
            let Way { set, way, history, is_new } = l1.touch(index, touch.line, site.buffer());
            if is_new {
                set.valid[way] = touch.words;
                return count_misses(self.row, history, touch.line, sectors, site.buffer(), true);
            }
            let missing = sectors & !sectors_of(set.valid[way]);
            set.valid[way] |= touch.words;
            self.row[Event::L1HitReuse] += count(sectors & !missing);
            if missing != 0 {
                count_misses(self.row, history, touch.line, missing, site.buffer(), true);
            }
        } else {
            l1.invalidate(touch.line);
            self.row[Event::L1MissPolicy] += count(sectors);
        }
    }

    #[inline(always)]
    pub fn send_column(&mut self, touches: &[Touch]) {
        self.sent += touches.len() as u32;
        self.outbox.send_column(self.execution.site, touches);
    }

    /// `bytes` are those of each sector, for a store that is narrower than a word.
    #[inline(always)]
    pub fn send(&mut self, touch: Touch, bytes: Option<&[u32; 4]>) {
        let (&Execution { site, now, host, warp, .. }, sectors) = (self.execution, sectors_of(touch.words));
        let place = self.outbox.requests().len();
        let joined = self
            .waiting
            .as_mut()
            .and_then(|it| it.join(touch.line, sectors, place, (now, self.wait), warp, self.refused));
        let counted = sectors & !joined.map_or(0, |(_, before)| before);
        self.sent += counted.count_ones();
        let mut continues = joined.is_some() || self.open_line == Some(touch.line);
        let Some(bytes) = bytes else {
            let request = Request::write(site, sectors, counted, sectors_of(!touch.words) ^ WHOLE_LINE, touch.words);
            return self.outbox.send(touch.line, request.with(Request::HOST, host).with(Request::CONTINUES, continues));
        };
        for sector in lanes_of(sectors) {
            let (one, bytes) = (1 << sector, bytes[sector % 4]);
            let request = Request::write(site, one, one & counted, if bytes == !0 { one } else { 0 }, bytes);
            let request = request.with(Request::BYTES, true).with(Request::HOST, host);
            self.outbox.send(touch.line, request.with(Request::CONTINUES, std::mem::replace(&mut continues, true)));
        }
    }

    #[inline(always)]
    pub fn finish(self, served: &mut Served) {
        self.row[Event::MergedStores] += u64::from(self.sectors - self.sent);
        self.row[Event::SentToL2] += u64::from(self.sent);
        served.cost += self.sectors;
        served.sectors_moved += self.sent;
    }
}

/// The line is kept, dirty, and reaches L2 only when it is evicted.
pub fn write_back(l1: &mut Cache, tally: &mut Tally<SmRow>, outbox: &mut Outbox, execution: &Execution, touch: Touch) {
    let site = execution.site;
    if let Some((writer, sectors)) = send_back(l1, outbox, touch.line) {
        tally.row(writer)[Event::SentToL2] += sectors;
    }
    let Way { set, way, history, .. } = l1.touch(l1.set_of(touch.line), touch.line, site.buffer());
    if std::mem::replace(&mut set.valid[way], !0) == 0 {
        count_misses(tally.row(site), history, touch.line, WHOLE_LINE, site.buffer(), true);
    } else {
        tally.row(site)[Event::L1HitReuse] += count(WHOLE_LINE);
    }
    l1.mark_dirty(touch.line, way, sectors_of(touch.words), site);
}
