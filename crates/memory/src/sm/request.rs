//! A global or local load or store, from its lanes to the requests that L1 serves.

use warpgrind_lanes::{ALL_LANES, Addresses, Mask, lane_range, per_lane, vectorised};
use warpgrind_profile::{Event, Operation};

use super::load::Load;
use super::store::{self, Store};
use super::{Execution, Served, SmMemory, SmWorkspace};
use crate::coalesce::sectors_by_group;
use crate::route::{Handling, Retention};
use crate::sectors::{WHOLE_LINE, count, sectors_of};

/// How the lanes of a load or store become requests.
#[derive(Clone, Copy)]
pub struct Shape {
    pub operation: Operation,
    pub shift: u64,
    pub width: u32,
    pub threads: u32,
    pub handling: Handling,
    pub retention: Retention,
}

impl SmMemory {
    /// A load or store, as one request or several. Returns the distinct bytes.
    #[inline(always)]
    pub(super) fn transfer(
        &mut self,
        workspace: &mut SmWorkspace,
        execution: &Execution,
        addresses: &Addresses,
        shape: Shape,
        served: &mut Served,
    ) -> u32 {
        workspace.coalescer.gather(self.rules.vectors, addresses, addresses.mask(), shape.shift, shape.width);
        let used_bytes = workspace.coalescer.used_bytes();
        if shape.threads == 32 && self.rules.threads_per_lookup == 32 {
            self.request(workspace, execution, shape, None, served);
        } else {
            self.in_parts(workspace, execution, addresses, shape, served);
        }
        used_bytes
    }

    #[inline(never)]
    fn in_parts(
        &mut self,
        workspace: &mut SmWorkspace,
        execution: &Execution,
        addresses: &Addresses,
        shape: Shape,
        served: &mut Served,
    ) {
        if shape.operation == Operation::Load && self.rules.threads_per_lookup < 32 {
            return self.load_by_groups(workspace, execution, addresses, shape, served);
        }
        let mut open_line = None;
        for lanes in requests_of(addresses.mask(), shape.threads) {
            workspace.coalescer.gather(self.rules.vectors, addresses, lanes, shape.shift, shape.width);
            self.request(workspace, execution, shape, open_line, served);
            open_line = workspace.coalescer.lines().last().map(|touch| touch.line);
        }
    }

    /// Small groups of lanes each look their sectors up, and the warp's misses are merged after that.
    fn load_by_groups(
        &mut self,
        workspace: &mut SmWorkspace,
        execution: &Execution,
        addresses: &Addresses,
        shape: Shape,
        served: &mut Served,
    ) {
        let all = addresses.all();
        let shifted = per_lane(|lane| all[lane].wrapping_add(shape.shift));
        let looked_up = sectors_by_group(&shifted, addresses.mask(), self.rules.threads_per_lookup.min(shape.threads));
        let distinct: u64 = workspace.coalescer.lines().iter().map(|touch| count(sectors_of(touch.words))).sum();
        let more_requests = requests_of(addresses.mask(), shape.threads).count() as u32 - 1;
        self.request(workspace, execution, shape, None, served);
        let row = self.tally.row(execution.site);
        row[Event::L1HitSameInstruction] += looked_up - distinct;
        row[Event::Requests] += u64::from(more_requests);
        served.passes += more_requests;
    }

    /// Serves the lines in `workspace.coalescer`.
    #[inline(always)]
    fn request(
        &mut self,
        workspace: &mut SmWorkspace,
        execution: &Execution,
        shape: Shape,
        open_line: Option<u32>,
        served: &mut Served,
    ) {
        let (SmWorkspace { outbox, coalescer, .. }, rules) = (&mut *workspace, &self.rules);
        if let Some(reuse) = &mut self.reuse {
            reuse.request(coalescer.lines().iter().copied(), shape.operation, shape.handling);
        }
        let (lines, row) = (coalescer.lines().len() as u32, self.tally.row(execution.site));
        row[Event::Requests] += u64::from(!execution.continues);
        row[Event::Lines] += u64::from(lines);
        // The older kind of L1 replays each line.
        row[Event::Wavefronts] += if rules.fills_lines { lines.into() } else { rules.wavefronts(lines) };
        // Several lines go through in a cycle, unless their words crowd into few banks.
        served.passes += if rules.fills_lines {
            lines
        } else {
            lines.div_ceil(rules.lsu.lines_per_cycle).max(coalescer.bank_passes())
        };
        self.lines_looked_up += u64::from(lines);
        match (shape.operation, shape.handling) {
            (Operation::Load, Handling::Cached) if !rules.fills_lines && !rules.writes_back => {
                self.load(workspace, execution, served)
            }
            (Operation::Load, handling) => self.other_load(workspace, execution, handling, served),
            (_, Handling::WriteBack) => {
                for &touch in coalescer.lines() {
                    store::write_back(&mut self.l1, &mut self.tally, outbox, execution, touch);
                }
                served.cost += lines * WHOLE_LINE.count_ones();
            }
            _ => self.store(workspace, execution, shape, open_line, served),
        }
        self.l1.hint(workspace.coalescer.lines().iter().map(|touch| touch.line), shape.retention);
    }

    #[inline(always)]
    fn load(&mut self, workspace: &mut SmWorkspace, execution: &Execution, served: &mut Served) {
        let hits = self.l1.load_hits(self.rules.vectors, workspace.coalescer.lines(), execution.now as u32);
        vectorised!(self.rules.vectors, self, workspace, |this, SmWorkspace { outbox, fills, coalescer, sets, .. }| {
            let (lines, row) = (coalescer.lines(), this.tally.row(execution.site));
            let mut load =
                Load::new(row, (outbox, fills), &mut this.waiting_reads, execution, lines.len() as u32, &this.rules);
            load.add_hits(coalescer.sectors(hits.lines), hits);
            this.l1.find_sets(&lines[hits.lines..], sets);
            for (&touch, &set) in lines[hits.lines..].iter().zip(&*sets) {
                load.cached_in(set as usize, &mut this.l1, touch, false);
            }
            load.finish(served);
        });
    }

    #[inline(always)]
    fn store(
        &mut self,
        workspace: &mut SmWorkspace,
        execution: &Execution,
        shape: Shape,
        open_line: Option<u32>,
        served: &mut Served,
    ) {
        vectorised!(self.rules.vectors, self, workspace, |this, SmWorkspace { outbox, coalescer, sets, .. }| {
            let (lines, rules, allocates) = (coalescer.lines(), &this.rules, shape.handling == Handling::Cached);
            let hits =
                if allocates && coalescer.are_single() { this.l1.store_hits(rules.vectors, lines).lines } else { 0 };
            let row = this.tally.row(execution.site);
            let mut store = Store::new(row, outbox, &mut this.waiting_stores, execution, lines.len() as u32, rules);
            store.add_hits(coalescer.sectors(hits));
            this.l1.find_sets(&lines[hits..], sets);
            for (&touch, &set) in lines[hits..].iter().zip(&*sets) {
                store.keep(set as usize, &mut this.l1, touch, allocates);
            }
            let is_column =
                lines.len() as u32 > rules.merging.entries && coalescer.are_single() && (4..32).contains(&shape.width);
            if is_column && !execution.host && open_line.is_none() {
                store.send_column(lines);
            } else {
                store.open_line = open_line;
                for (index, &touch) in lines.iter().enumerate() {
                    store.send(touch, coalescer.bytes(index));
                    store.open_line = None;
                }
            }
            store.finish(served);
        });
    }

    /// A load that skips L1, or goes to the read-only cache, or to an L1 of the older kind.
    #[inline(never)]
    fn other_load(
        &mut self,
        workspace: &mut SmWorkspace,
        execution: &Execution,
        handling: Handling,
        served: &mut Served,
    ) {
        vectorised!(self.rules.vectors, || {
            let (lines, row) = (workspace.coalescer.lines(), self.tally.row(execution.site));
            let mut load = Load::new(
                row,
                (&mut workspace.outbox, &mut workspace.fills),
                &mut self.waiting_reads,
                execution,
                lines.len() as u32,
                &self.rules,
            );
            let in_l1 = handling == Handling::Cached;
            let cache = if in_l1 { &mut self.l1 } else { &mut self.read_only };
            for &touch in lines {
                if in_l1 && self.rules.writes_back {
                    workspace.written_back.extend(load.make_room(cache, touch.line));
                }
                if in_l1 || handling == Handling::ReadOnly {
                    load.cached(cache, touch, in_l1 && self.rules.fills_lines);
                } else {
                    load.uncached(touch);
                }
            }
            load.finish(served);
            for (site, sectors) in workspace.written_back.drain(..) {
                self.tally.row(site)[Event::SentToL2] += sectors;
            }
        });
    }
}

/// The active lanes of each group of `threads` that has any.
fn requests_of(mask: Mask, threads: u32) -> impl Iterator<Item = Mask> {
    let groups = (0..ALL_LANES.count_ones()).step_by(threads as usize);
    groups.map(move |first| mask & lane_range(first, threads)).filter(|&lanes| lanes != 0)
}
