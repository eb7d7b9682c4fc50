//! An epoch's requests from a group of SMs, sorted by the slice of L2 that each belongs to.

use warpgrind_chip::{Chip, LINE_BYTES};
use warpgrind_lanes::{Vectors, vectorised, warm};

use crate::modulus::Modulus;
use crate::outbox::Outbox;
use crate::request::Request;

const MOST_SLICES: usize = 256;

/// Deals consecutive pieces of memory to all slices in turn, from a start that is hashed so that
/// strides spread too. The twins of two partitions have neighbouring numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SliceMap {
    slices: Modulus,
    /// The lines of a piece, as a power of two.
    piece_bits: u32,
    /// 1 with two partitions, else 0.
    partition_bit: u32,
}

impl SliceMap {
    pub fn new(chip: &Chip) -> Self {
        let piece_bits = (u64::from(chip.l2.interleave_bytes) / LINE_BYTES).ilog2();
        Self { slices: Modulus::new(chip.l2.slices), piece_bits, partition_bit: chip.l2.partitions - 1 }
    }

    /// The slice in front of a line's memory, and the line's key there.
    #[inline(always)]
    pub fn home(self, line: u32) -> (usize, u32) {
        let (piece, slices) = (line >> self.piece_bits, self.slices.divisor());
        let (round, place) = self.slices.divide(piece);
        let hash = (round ^ round >> 9).wrapping_mul(0x9e37_79b1);
        let turn = place + ((u64::from(hash) * u64::from(slices)) >> 32) as u32;
        let home = turn.min(turn.wrapping_sub(slices));
        let key = line ^ (piece ^ round) << self.piece_bits;
        (home as usize, key << self.partition_bit | home & self.partition_bit)
    }
}

#[derive(Debug)]
pub struct RequestBatch {
    map: SliceMap,
    /// The SMs' GPC, and the partition of L2 that it is beside.
    pub(crate) gpc: u32,
    pub(crate) partition: u32,
    /// The time in which they were sent.
    pub(crate) cycles: u32,
    /// Each slice's are in the order of sending. What follows the last slice's means nothing.
    requests: Vec<Request>,
    ends: [u32; MOST_SLICES],
}

impl RequestBatch {
    pub fn new(chip: &Chip, gpc: u32) -> Self {
        let partition = chip.gpc.partitions[gpc as usize % chip.gpc.partitions.len()] % chip.l2.partitions;
        let map = SliceMap::new(chip);
        Self { map, gpc, partition, cycles: 0, requests: vec![], ends: [0; MOST_SLICES] }
    }

    /// Drops the requests, once L2 has taken them.
    pub fn clear(&mut self) {
        self.ends[..self.map.slices.divisor() as usize].fill(0);
    }

    pub fn len(&self) -> usize {
        self.ends[self.map.slices.divisor() as usize - 1] as usize
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub(crate) fn queue(&self, slice: usize) -> &[Request] {
        let start = slice.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.requests[start as usize..self.ends[slice] as usize]
    }

    /// Takes the outbox's requests, which were sent in so many cycles. The batch must be empty.
    pub fn pack(&mut self, vectors: Vectors, outbox: &mut Outbox, cycles: u32) {
        self.cycles = cycles;
        let (map, (sent, Sorting { keys, homes })) = (self.map, outbox.for_sorting());
        keys.clear();
        keys.extend(sent.iter().map(|request| request.key));
        homes.resize(homes.len().max(sent.len()), 0);
        let homes = &mut homes[..sent.len()];
        vectorised!(vectors, &mut keys[..], &mut *homes, move |keys, homes| {
            for (key, home) in keys.iter_mut().zip(homes) {
                let (slice, key_there) = map.home(*key);
                (*home, *key) = (slice as u8, key_there);
            }
        });
        self.requests.resize(self.requests.len().max(sent.len()), Request::default());
        let (places, sorted) = (&mut self.ends, &mut self.requests[..sent.len()]);
        // Eighty streams are more than the host's own prefetcher follows.
        warm(sorted.iter().step_by(4).map(|request| request.key));
        homes.iter().for_each(|&home| places[usize::from(home)] += 1);
        let mut start = 0;
        for place in &mut places[..map.slices.divisor() as usize] {
            start += std::mem::replace(place, start);
        }
        for ((request, &key), &home) in sent.iter().zip(&*keys).zip(&*homes) {
            let place = &mut places[usize::from(home)];
            let at = &mut sorted[std::mem::replace(place, *place + 1) as usize];
            *at = *request;
            at.key = key;
        }
        outbox.clear();
    }
}

/// Working space for [`RequestBatch::pack`].
#[derive(Debug, Default)]
pub(crate) struct Sorting {
    keys: Vec<u32>,
    homes: Vec<u8>,
}
