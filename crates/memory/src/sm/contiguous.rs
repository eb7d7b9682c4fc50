//! The shortcut for a whole instruction that is one request for neighbouring words, which a sectored
//! L1 keeps. It needs no coalescing, and is what most accesses are.

use warpgrind_lanes::vectorised;
use warpgrind_profile::{Event, Operation};

use super::load::Load;
use super::store::Store;
use super::{Execution, Rules, Served, SmMemory, SmWorkspace};
use crate::coalesce::{contiguous, lines_of};
use crate::route::Handling;
use crate::sectors::{count, sectors_of};
use crate::tally::{Site, SmRow};

/// The bytes of an access, as the model addresses them.
#[derive(Clone, Copy)]
pub struct Range {
    pub start: u64,
    pub bytes: u32,
    /// The active lanes, or 0 for a later word of a local access, which is no instruction of its own.
    pub threads: u32,
}

impl Range {
    #[inline(always)]
    fn lines(self) -> u32 {
        lines_of(self.start, self.bytes)
    }

    /// Counts what follows from the addresses alone.
    #[inline(always)]
    fn count(self, row: &mut SmRow, lines: u32, rules: &Rules) -> Served {
        row[Event::Instructions] += u64::from(self.threads != 0);
        row[Event::Threads] += u64::from(self.threads);
        row[Event::UsedBytes] += u64::from(self.bytes);
        row[Event::Requests] += 1;
        row[Event::Lines] += u64::from(lines);
        row[Event::Ideal] += u64::from(self.bytes.div_ceil(32));
        row[Event::Wavefronts] += rules.wavefronts(lines);
        let passes = self.bytes.div_ceil(128);
        Served { passes, executions: row[Event::Instructions], ..Served::default() }
    }
}

impl SmMemory {
    /// Whether [`SmMemory::contiguous`] gives what the general way would, for a plain route.
    #[inline(always)]
    pub fn has_shortcut(&self) -> bool {
        self.has_shortcut
    }

    /// A load of one line, whose words L1 has or is fetching. It does nothing in any other case.
    #[inline(always)]
    pub fn contiguous_hit(&mut self, site: Site, now: u64, range: Range) -> Option<Served> {
        let touch = contiguous(range.start, range.bytes, 1).next().filter(|_| self.reuse.is_none())?;
        let (filling, wait) = self.l1.touch_if_valid(touch, now as u32)?;
        let sectors = if range.bytes == 4 { 1 << (range.start / 32 % 4) } else { sectors_of(touch.words) };
        let row = self.tally.row(site);
        let mut served =
            Served { latency: self.rules.latency.l1, cost: sectors.count_ones(), ..range.count(row, 1, &self.rules) };
        self.lines_looked_up += 1;
        row[Event::L1HitReuse] += count(sectors & !filling);
        if sectors & filling != 0 {
            row[Event::L1HitInFlight] += count(sectors & filling);
            served.latency = served.latency.max(wait);
        }
        Some(served)
    }

    /// The usual cases are compiled apart, with their constants, so that they stay short.
    #[inline(always)]
    pub fn contiguous(
        &mut self,
        workspace: &mut SmWorkspace,
        execution: &Execution,
        is_load: bool,
        range: Range,
    ) -> Served {
        match (is_load, range.lines(), (range.bytes, range.threads) == (128, 32)) {
            (true, 1, true) => self.contiguous_as::<true, 1, true>(workspace, execution, range),
            (true, _, true) => self.contiguous_as::<true, 2, true>(workspace, execution, range),
            (true, 1, false) => self.contiguous_as::<true, 1, false>(workspace, execution, range),
            (true, ..) => self.contiguous_as::<true, 0, false>(workspace, execution, range),
            (false, 1, true) => self.contiguous_as::<false, 1, true>(workspace, execution, range),
            (false, ..) => self.contiguous_as::<false, 0, false>(workspace, execution, range),
        }
    }

    /// `LINES` is 0 for any number. A `ROW` is a word for each of 32 lanes.
    #[inline(always)]
    fn contiguous_as<const LOAD: bool, const LINES: u32, const ROW: bool>(
        &mut self,
        workspace: &mut SmWorkspace,
        execution: &Execution,
        range: Range,
    ) -> Served {
        vectorised!(self.rules.vectors, self, workspace, move |this, workspace| {
            let start = if ROW && LINES == 1 { range.start & !127 } else { range.start };
            let range = if ROW { Range { start, bytes: 128, threads: 32 } } else { range };
            let lines = if LINES == 0 { range.lines() } else { LINES };
            let touches = || contiguous(range.start, range.bytes, lines);
            if let Some(reuse) = &mut this.reuse {
                reuse.request(touches(), if LOAD { Operation::Load } else { Operation::Store }, Handling::Cached);
            }
            let row = this.tally.row(execution.site);
            let mut served = range.count(row, lines, &this.rules);
            this.lines_looked_up += u64::from(lines);
            if LOAD {
                let mut load = Load::new(
                    row,
                    (&mut workspace.outbox, &mut workspace.fills),
                    &mut this.waiting_reads,
                    execution,
                    lines,
                    &this.rules,
                );
                for touch in touches() {
                    load.cached(&mut this.l1, touch, false);
                }
                load.finish(&mut served);
            } else {
                let mut store =
                    Store::new(row, &mut workspace.outbox, &mut this.waiting_stores, execution, lines, &this.rules);
                for touch in touches() {
                    store.keep(this.l1.set_of(touch.line), &mut this.l1, touch, true);
                    store.send(touch, None);
                }
                store.finish(&mut served);
            }
            served
        })
    }
}
