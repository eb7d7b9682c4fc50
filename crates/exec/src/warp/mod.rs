//! A warp: its lanes' places in the program, its registers and its local memory.

mod call;
mod contiguous;
mod fingerprint;
mod interpreter;
mod local;
mod memory;
mod paths;
mod remote;
mod services;
mod shared;
mod transfer;
mod unit;
mod wrapping;

use smallvec::SmallVec;
use warpgrind_compile::{BarrierKind, Origin};
use warpgrind_lanes::{Follower, Mask, first_lane, lane_range, lanes_of, lanes_where};

use self::call::Frame;
use self::interpreter::{Interpreter, Pause};
use self::local::LocalMemory;
use self::paths::{Path, Paths, State};
use crate::barrier::{Arrival, Release};
use crate::bind::Bound;
use crate::machine::{Fault, FaultKind, Machine};
use crate::ordered::Values;
use crate::program::{Action, Operands, Program, Rare, Step};
use crate::registers::{Bank, Row, Slot};
use crate::watch::Marks;

/// What the warps of a block share.
#[derive(Debug, Default)]
pub struct Block {
    pub number: u64,
    pub index: [u32; 3],
    pub sm: u32,
    shared: Vec<Row>,
    /// Made when a unit first needs it.
    units: Option<Box<crate::unit::BlockState>>,
    cluster: Option<crate::unit::Membership>,
    exited_warps: u32,
    /// A loop that watches the clock is never as it was before.
    timer_reads: u64,
}

impl Block {
    pub fn begin_launch(&mut self, bound: &Bound) {
        self.shared.clear();
        self.shared.resize((bound.geometry.allocated_shared_bytes as usize).div_ceil(size_of::<Row>()), Row::UNSET);
    }

    /// Shared memory keeps what the last block left, as on the hardware.
    #[inline]
    pub fn start(&mut self, bound: &Bound, number: u64, sm: u32) {
        (self.number, self.index, self.sm) = (number, bound.geometry.block_index(number), sm);
        (self.units, self.cluster, self.exited_warps) = (None, None, 0);
    }
}

/// Accesses whose numbers are this far apart share a follower.
const FOLLOWERS: usize = 32;

/// Working space for whichever warp is running.
#[derive(Debug, Default)]
pub struct Scratch {
    rows: Vec<Row>,
    followers: Box<[Follower; FOLLOWERS]>,
}

impl Scratch {
    pub fn prepare(&mut self, program: &Program) {
        self.rows.resize(program.scratch_rows, Row::default());
        self.followers.iter_mut().for_each(Follower::forget);
    }
}

/// Why a warp's turn ended.
#[derive(Debug)]
pub enum Stop {
    /// It needs the data of its loads, or has run for long enough.
    Wait,
    /// It needs the results of the ordered queue.
    Ordered,
    Sleep {
        nanoseconds: u32,
    },
    /// What it waits for had not happened, as on so many tries in a row.
    Retry {
        tries: u32,
    },
    Barrier(Arrival),
    Exit,
    Fault(Box<Fault>),
}

#[derive(Debug, Default)]
pub struct Warp {
    /// The caller's number for it, as [`crate::OrderedQueue::commit`] uses it.
    tag: usize,
    in_block: u32,
    /// The lanes that run next. Without any, another path has to be chosen.
    current: Path,
    others: Paths,
    /// The kernel's, and then those of calls, in use or not.
    frames: SmallVec<[Frame; 1]>,
    local: LocalMemory,
    /// Only after one of its widenings has wrapped around.
    own_thread_bank: Option<Box<[Row]>>,
    marks: Marks,
}

impl Warp {
    pub fn begin_launch(&mut self, bound: &Bound, tag: usize, in_block: u32) {
        (self.tag, self.in_block) = (tag, in_block);
        self.frames.resize_with(1, Frame::default);
        self.frames[0].enter_kernel(&bound.program.routines[0]);
    }

    /// Frees its local memory and the registers of its calls.
    pub fn end_launch(&mut self) {
        self.frames.truncate(1);
        self.local = LocalMemory::default();
    }

    #[inline(always)]
    pub fn start(&mut self, bound: &Bound) {
        let mask = lane_range(0, (bound.geometry.threads_per_block() - 32 * self.in_block).min(32));
        self.current = Path { step: bound.program.routines[0].entry, mask, ..Path::default() };
        self.others.reset(mask);
        self.free_frames();
        self.own_thread_bank = None;
        self.marks.clear();
        self.frames[0].local.end = bound.program.routines[0].local_bytes;
    }

    #[inline(always)]
    pub fn in_block(&self) -> u32 {
        self.in_block
    }

    /// The instruction that some of its lanes are at, and one of them. Lanes that can run come first.
    pub fn position(&self, program: &Program) -> (Origin, usize) {
        let path = self.paths().min_by_key(|path| !path.can_run()).unwrap_or(&self.current);
        (program.origins[path.step as usize], first_lane(path.mask))
    }

    fn paths(&self) -> impl Iterator<Item = &Path> {
        std::iter::once(&self.current).filter(|path| path.mask != 0).chain(self.others.iter())
    }

    /// Something from each part of the warp that a turn needs, for [`warpgrind_lanes::warm`].
    #[inline(always)]
    pub fn sample(&self) -> u32 {
        self.current.step ^ self.others.alive() ^ self.frames[0].rows.first().map_or(0, |row| row.0[0])
    }

    /// Asks the host's cache for the registers that the warp will need.
    #[inline(always)]
    pub fn prefetch(&self) {
        let first = self.frames.first().map_or(std::ptr::null(), |frame| frame.rows.as_ptr().cast::<[u8; 64]>());
        // Of a larger frame, the host foresees the rest.
        (0..8).for_each(|line| warpgrind_lanes::prefetch(first.wrapping_add(line)));
    }

    #[inline(always)]
    pub fn run(&mut self, bound: &Bound, block: &mut Block, scratch: &mut Scratch, machine: &mut impl Machine) -> Stop {
        loop {
            if self.current.mask == 0 {
                if self.others.alive() == 0 {
                    return if block.units.is_some() { block.exit(bound) } else { Stop::Exit };
                }
                match self.others.take_next() {
                    Some(path) => self.current = path,
                    None => return self.all_waiting(bound.program),
                }
            }
            self.others.lanes_run |= self.current.mask;
            let frame = &mut self.frames[usize::from(self.current.frame)];
            let thread_bank = self.own_thread_bank.as_deref().unwrap_or(bound.thread_bank(self.in_block));
            let interpreter = Interpreter {
                bound,
                registers: bound.registers_with(thread_bank, frame.routine, &mut frame.rows, &mut scratch.rows),
                followers: &mut scratch.followers,
                tag: self.tag,
                local: &mut self.local,
                marks: &mut self.marks,
                local_range: frame.local.clone(),
                block,
                machine,
            };
            let stop = match interpreter.run(&mut self.current, &mut self.others) {
                Pause::Stop(Stop::Exit) if block.units.is_some() => Some(block.exit(bound)),
                // The usual ones are made anew, since a copy would have to wait for the stores that it reads.
                Pause::Stop(Stop::Wait) => return Stop::Wait,
                Pause::Stop(Stop::Exit) => return Stop::Exit,
                Pause::Stop(stop) => Some(stop),
                Pause::Switch => None,
                Pause::Rare => self.rare(bound, block, scratch, machine),
                Pause::Wraps { done } => {
                    self.finish_scalars(bound, block, scratch, done);
                    None
                }
            };
            if let Some(stop) = stop {
                return stop;
            }
        }
    }

    /// The current path is at an action that needs the whole warp.
    #[inline(never)]
    fn rare(
        &mut self,
        bound: &Bound,
        block: &mut Block,
        scratch: &mut Scratch,
        machine: &mut impl Machine,
    ) -> Option<Stop> {
        let Step::Act(_, Action::Rare(action, operands)) = &bound.program.steps[self.current.step as usize] else {
            unreachable!("only rare actions pause a path this way");
        };
        let (origin, lane) = self.position(bound.program);
        let outcome = match &**action {
            Rare::Table(targets) => self.branch_by_table(bound, scratch, operands, targets),
            Rare::Call(callee) => {
                if let Some(watcher) = machine.watcher() {
                    watcher.calls(self.current.mask, self.frames[usize::from(self.current.frame)].local.end);
                }
                self.call(bound, scratch, operands, *callee)
            }
            Rare::Return => self.return_to_caller(bound, scratch, operands),
            Rare::Printf => self.printf(bound, block, scratch, machine, operands),
            Rare::AssertFail => Err(self.failed_assertion(bound, block, scratch, machine, operands)),
            Rare::Unit(step) => return self.unit((step, operands), bound, block, scratch, machine),
            Rare::Fail(kind) => Err(kind.clone()),
            Rare::Sleep => {
                let nanoseconds = self.source(bound, scratch, operands.sources[0])[lane];
                self.current.step += 1;
                return Some(Stop::Sleep { nanoseconds });
            }
        };
        outcome.err().map(|kind| Stop::Fault(Box::new(Fault { kind, origin, lane })))
    }

    /// A copy of one of the current path's registers.
    fn source<W: crate::registers::Word>(&mut self, bound: &Bound, scratch: &mut Scratch, slot: Slot) -> [W; 32] {
        let frame = &mut self.frames[usize::from(self.current.frame)];
        *bound.registers(self.in_block, frame.routine, &mut frame.rows, &mut scratch.rows).get(slot)
    }

    fn branch_by_table(
        &mut self,
        bound: &Bound,
        scratch: &mut Scratch,
        operands: &Operands,
        targets: &[u32],
    ) -> Result<(), FaultKind> {
        let picks: [u32; 32] = self.source(bound, scratch, operands.sources[0]);
        while self.current.mask != 0 {
            let pick = picks[first_lane(self.current.mask)];
            let mask = lanes_where(|lane| picks[lane] == pick) & self.current.mask;
            let step = *targets.get(pick as usize).ok_or(FaultKind::BadTarget)?;
            self.others.add(self.current.part(mask, step));
            self.current.mask &= !mask;
        }
        Ok(())
    }

    /// No lane can run: either the warp has reached a barrier, or it never will.
    fn all_waiting(&self, program: &Program) -> Stop {
        match self.others.common_arrival() {
            Some(arrival) => Stop::Barrier(arrival),
            None => {
                let (origin, lane) = self.position(program);
                Stop::Fault(Box::new(Fault { kind: FaultKind::LanesDeadlocked, origin, lane }))
            }
        }
    }

    /// Lets the warp go on from its barrier.
    #[inline]
    pub fn release(&mut self, program: &Program, release: Release) {
        for path in std::iter::once(&mut self.current).filter(|path| path.mask != 0).chain(self.others.iter_mut()) {
            if let Step::Act(_, Action::Barrier(kind, operands)) = &program.steps[path.step as usize]
                && let Some(&result) = operands.results.first()
            {
                let value = match kind {
                    BarrierKind::All => u32::from(release.votes == release.lanes).wrapping_neg(),
                    BarrierKind::Any => u32::from(release.votes != 0).wrapping_neg(),
                    _ => release.votes,
                };
                write_frame(&mut self.frames[usize::from(path.frame)], result, false, path.mask, &[value.into(); 32]);
            }
            (path.step, path.state) = (path.step + 1, State::Ready);
        }
    }

    /// Writes a result that the current path stopped for.
    pub(crate) fn deliver(&mut self, slot: Slot, wide: bool, mask: Mask, values: &Values) {
        write_frame(&mut self.frames[usize::from(self.current.frame)], slot, wide, mask, values);
    }
}

/// Results that arrive while a path is not running are always in its frame.
fn write_frame(frame: &mut Frame, slot: Slot, wide: bool, mask: Mask, values: &Values) {
    assert_eq!(slot.bank(), Bank::Frame);
    if wide {
        let row: &mut [u64] = bytemuck::cast_slice_mut(&mut frame.rows[slot.row()..][..2]);
        lanes_of(mask).for_each(|lane| row[lane] = values[lane]);
    } else {
        lanes_of(mask).for_each(|lane| frame.rows[slot.row()].0[lane] = values[lane] as u32);
    }
}
