//! Accesses to local, shared and constant memory.

use warpgrind_lanes::{Addresses, Mask, Run, per_lane, vectorised};
use warpgrind_profile::{Event, Operation};

use super::load::Load;
use super::request::Shape;
use super::{Execution, Range, Rules, Served, SmMemory, SmWorkspace, count_instruction};
use crate::banks::{Passes, Sharing};
use crate::route::{Handling, Reshaping, Route};
use crate::tally::Site;

impl SmMemory {
    /// An access to local memory, at offsets in each thread's own. The hardware interleaves the
    /// threads word by word from `warp_base`, so a wide access is one request for each word.
    #[inline(never)]
    pub fn local(
        &mut self,
        workspace: &mut SmWorkspace,
        route: &Route,
        execution: Execution,
        offsets: &Addresses,
        warp_base: u64,
    ) -> Served {
        if route.reshaping == Reshaping::InRegisters {
            return Served { executions: u64::MAX, ..Served::default() };
        }
        vectorised!(self.rules.vectors, || {
            let mut words = Addresses::default();
            let place = |offset: u64, lane: usize| offset / 4 * 128 + lane as u64 * 4 + offset % 4;
            match offsets.run() {
                Some(run) if run.stride == 0 => {
                    words.set_run(place(offsets.low(), run.first_lane as usize), Run { stride: 4, ..run })
                }
                _ => words.set_scattered(offsets.mask(), &per_lane(|lane| place(offsets.of(lane), lane)), 0),
            }
            let (operation, lanes, mut served) = (route.operation, offsets.mask().count_ones(), Served::default());
            let (width, threads, handling) = (route.width.min(4), self.rules.threads_per_word_request, route.local);
            let shifts = (0..route.width.div_ceil(4)).map(|word| warp_base + u64::from(word) * 128);
            let is_plain = (width, threads, lanes, handling) == (4, 32, 32, Handling::Cached) && !execution.continues;
            if self.has_shortcut && is_plain && words.run().is_some() {
                for (word, shift) in shifts.enumerate() {
                    let range =
                        Range { start: words.low() + shift, bytes: 128, threads: if word == 0 { lanes } else { 0 } };
                    served = served.and(self.contiguous(workspace, &execution, operation == Operation::Load, range));
                    self.l1.hint([(range.start / 128) as u32], route.retention);
                }
                return served;
            }
            for shift in shifts {
                self.transfer(
                    workspace,
                    &execution,
                    &words,
                    Shape { operation, shift, width, threads, handling, retention: route.retention },
                    &mut served,
                );
            }
            let used_bytes = lanes * route.width;
            self.count_instruction(&execution, offsets.mask(), used_bytes, used_bytes.div_ceil(32), &mut served);
            served
        })
    }

    #[inline(always)]
    pub fn shared(
        &mut self,
        workspace: &mut SmWorkspace,
        route: &Route,
        execution: &Execution,
        addresses: &Addresses,
    ) -> Served {
        if matches!(route.reshaping, Reshaping::Retried | Reshaping::Swap) {
            return self.swap(workspace, route, execution, addresses);
        }
        let sharing = match route.operation {
            Operation::Load => Sharing::Load,
            Operation::Atomic | Operation::Reduction if !route.combines(addresses.mask()) => Sharing::Serial,
            _ => Sharing::Store,
        };
        let Rules { banks, vectors, .. } = self.rules;
        let passes = banks.passes(vectors, &mut workspace.patterns, execution.site, addresses, route.width, sharing);
        self.count_shared(execution, addresses.mask(), passes)
    }

    /// The shortcut for a whole instruction in shared memory whose lanes lie as they did last time.
    #[inline(always)]
    pub fn shared_again(&mut self, workspace: &SmWorkspace, site: Site, addresses: &Addresses) -> Option<Served> {
        let passes = workspace.patterns.known(site, addresses)?;
        Some(self.count_shared(&Execution { site, ..Execution::default() }, addresses.mask(), passes))
    }

    #[inline(always)]
    pub(super) fn count_shared(&mut self, execution: &Execution, mask: Mask, passes: Passes) -> Served {
        let row = self.tally.row(execution.site);
        row[Event::Requests] += u64::from(!execution.continues);
        row[Event::Wavefronts] += u64::from(passes.taken);
        let mut served = Served { passes: passes.taken, cost: passes.taken, ..Served::default() };
        count_instruction(row, execution, mask, passes.used_bytes, passes.ideal, &mut served);
        served
    }

    /// A load from constant memory, which serves one address at a time.
    #[inline(never)]
    pub fn constant(
        &mut self,
        workspace: &mut SmWorkspace,
        route: &Route,
        execution: Execution,
        addresses: &Addresses,
        shift: u64,
    ) -> Served {
        workspace.coalescer.gather(self.rules.vectors, addresses, addresses.mask(), shift, route.width);
        let (lines, distinct) = (workspace.coalescer.lines(), workspace.coalescer.used_bytes() / route.width);
        let (mut served, row) = (Served::default(), self.tally.row(execution.site));
        row[Event::Requests] += u64::from(distinct);
        row[Event::Lines] += lines.len() as u64;
        let mut load = Load::new(
            row,
            (&mut workspace.outbox, &mut workspace.fills),
            &mut self.waiting_reads,
            &execution,
            lines.len() as u32,
            &self.rules,
        );
        lines.iter().for_each(|&touch| load.cached(&mut self.constants, touch, false));
        load.finish(&mut served);
        // One address is an operand of the instruction that uses it; more are replays.
        (served.passes, served.cost) = (distinct - 1, distinct);
        self.count_instruction(&execution, addresses.mask(), distinct * route.width, 1, &mut served);
        served
    }
}
