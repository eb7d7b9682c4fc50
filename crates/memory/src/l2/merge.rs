//! Reads of the same sectors by SMs of one GPC, at about the same time, reach L2 as one.

use warpgrind_lanes::{lanes_of, scattered, which_of_4};

use super::rules::Rules;
use crate::request::Request;

const BUCKETS: usize = 512;
const SLOW: u32 = 1 << 16;
const JOINED_SHIFT: u32 = 17;
const ROUND_SHIFT: u32 = 21;
const ROUNDS: u32 = 1 << (32 - ROUND_SHIFT);

/// The last four reads with one hash, since a GPC's SMs are served one after another and not in the order of time.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C, align(32))]
struct Reads {
    /// Each one's key and sectors.
    names: [u32; 4],
    /// Its time, whether it is slow, how many have joined it, and its round.
    details: [u32; 4],
}

/// The recent reads of one GPC in one shard.
#[derive(Debug, Default)]
pub struct OpenReads {
    buckets: Option<Box<[Reads; BUCKETS]>>,
    /// Reads of earlier rounds are forgotten.
    round: u32,
}

pub struct Round<'a> {
    buckets: &'a mut [Reads; BUCKETS],
    round: u32,
    /// How long a read stays open before later ones push it out.
    lifetime: u32,
}

/// The reads that one request might join.
pub struct Bucket<'a> {
    reads: &'a mut Reads,
    name: u32,
    round: u32,
    lifetime: u32,
}

impl OpenReads {
    pub fn next_round(&mut self, lifetime: u32) -> Round<'_> {
        let buckets = self.buckets.get_or_insert_with(|| Box::new([Reads::default(); BUCKETS]));
        self.round += 1;
        if self.round == ROUNDS {
            buckets.fill(Reads::default());
            self.round = 1;
        }
        Round { buckets, round: self.round, lifetime }
    }
}

impl Round<'_> {
    pub fn borrowed(&mut self) -> Round<'_> {
        Round { buckets: self.buckets, round: self.round, lifetime: self.lifetime }
    }

    #[inline(always)]
    pub fn bucket(&mut self, request: &Request) -> Bucket<'_> {
        let name = request.key << 4 | request.sectors();
        let index = scattered(name) >> (32 - BUCKETS.ilog2());
        Bucket { reads: &mut self.buckets[index as usize], name, round: self.round, lifetime: self.lifetime }
    }
}

impl Bucket<'_> {
    /// If the read joins another, returns whether that one waits for memory.
    #[inline(always)]
    pub fn join(&mut self, request: &Request, rules: &Rules) -> Option<bool> {
        for entry in lanes_of(which_of_4(&self.reads.names, self.name)) {
            let read = &mut self.reads.details[entry % 4];
            let (apart, slow) =
                ((request.detail as u16).wrapping_sub(*read as u16).cast_signed().unsigned_abs(), *read & SLOW != 0);
            let is_open = *read >> ROUND_SHIFT == self.round && (*read >> JOINED_SHIFT & 0xf) + 1 < rules.merged_sms;
            let after_a_hit = if request.has(Request::STAGED) { 0 } else { rules.merge_cycles };
            if is_open && u32::from(apart) < self.lifetime.min(if slow { rules.memory_wait } else { after_a_hit }) {
                *read += 1 << JOINED_SHIFT;
                return Some(slow);
            }
        }
        None
    }

    #[inline(always)]
    pub fn open(&mut self, request: &Request, slow: bool) {
        let detail = self.round << ROUND_SHIFT | (u32::from(slow) * SLOW) | request.detail & 0xffff;
        let pushed = |first: u32, [second, third, fourth, _]: [u32; 4]| [first, second, third, fourth];
        *self.reads = Reads { names: pushed(self.name, self.reads.names), details: pushed(detail, self.reads.details) };
    }
}
