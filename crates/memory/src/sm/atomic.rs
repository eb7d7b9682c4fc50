//! Atomics on global memory, which are done in L2. Lanes on one address take turns, each with a sector of its own.

use warpgrind_lanes::{Addresses, first_of_each, per_lane, vectorised};
use warpgrind_profile::{Event, Operation};

use super::fills::Fills;
use super::{Execution, Rules, Served, SmMemory, SmWorkspace};
use crate::alike::Ranks;
use crate::coalesce::Coalescer;
use crate::l1::Cache;
use crate::outbox::Outbox;
use crate::request::{Kind, Request};
use crate::route::Route;
use crate::sectors::sectors_of;
use crate::tally::SmRow;

impl SmMemory {
    /// Returns the distinct bytes.
    #[inline(always)]
    pub(super) fn atomic(
        &mut self,
        workspace: &mut SmWorkspace,
        route: &Route,
        execution: &Execution,
        addresses: &Addresses,
        shift: u64,
        served: &mut Served,
    ) -> u32 {
        let vectors = self.rules.vectors;
        vectorised!(vectors, self, workspace, |this, SmWorkspace { outbox, fills, coalescer, .. }| {
            let (row, mask) = (this.tally.row(execution.site), addresses.mask());
            let ranks = match (addresses.run(), addresses.offsets()) {
                (None, Some(offsets)) => Some(Ranks::of(&per_lane(|lane| offsets[lane] >> route.width.ilog2()), mask)),
                _ => None,
            };
            let (mut left, mut rank, mut used_bytes) = (mask, 0, 0);
            while left != 0 {
                let round = match (&ranks, addresses.run()) {
                    (Some(ranks), _) => ranks.lanes(rank),
                    (_, Some(run)) if run.stride != 0 => left,
                    (_, Some(_)) => left & left.wrapping_neg(),
                    _ => first_of_each(&addresses.all(), left),
                };
                (left, rank) = (if route.combines(mask) { 0 } else { left & !round }, rank + 1);
                coalescer.gather(vectors, addresses, round, shift, route.width);
                used_bytes = used_bytes.max(coalescer.used_bytes());
                send_round(&mut this.l1, row, (outbox, fills), (execution, route), coalescer, &this.rules, served);
            }
            row[Event::Requests] += u64::from(!execution.continues);
            used_bytes
        })
    }
}

#[inline(always)]
fn send_round(
    l1: &mut Cache,
    row: &mut SmRow,
    (outbox, fills): (&mut Outbox, &mut Fills),
    (execution, route): (&Execution, &Route),
    coalescer: &Coalescer,
    rules: &Rules,
    served: &mut Served,
) {
    let (lines, time, mut all) = (coalescer.lines(), execution.now as u32, 0);
    for touch in lines {
        let sectors = sectors_of(touch.words);
        all += sectors.count_ones();
        l1.invalidate(touch.line);
        // A reduction has no answer to wait for.
        if route.operation == Operation::Atomic {
            served.latency = served.latency.max(rules.trips.latency(touch.line, sectors, execution, fills));
        }
        let request = Request::new(Kind::Atomic, execution.site, sectors, time);
        outbox.send(touch.line, request.with(Request::HOST, execution.host).with(Request::FLOATS, route.has_floats));
    }
    row[Event::Lines] += lines.len() as u64;
    row[Event::Wavefronts] += rules.wavefronts(lines.len() as u32);
    row[Event::L1MissPolicy] += u64::from(all);
    row[Event::SentToL2] += u64::from(all);
    served.passes += lines.len() as u32;
    served.cost += all;
    served.sectors_moved += all;
}
