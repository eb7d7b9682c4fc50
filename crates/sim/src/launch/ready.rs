//! The warps of an SM that can run, by the time at which they can.

use std::ops::Range;

/// Times are kept in 25 bits, from a base that moves on long before they run out.
const MAX_DELAY: u64 = (1 << 25) - 2;
/// Keys are positive as signed numbers, which the host compares more readily.
const NOT_READY: u32 = i32::MAX as u32;

/// The keys of the warps that are ready but not overdue span no more bits.
const WINDOW: u32 = 18;
const YOUNGEST: u32 = NOT_READY >> WINDOW << WINDOW;

static ONE_OF_EIGHT: [[u32; 8]; 8] = {
    let (mut masks, mut lane) = ([[0; 8]; 8], 0);
    while lane < 8 {
        masks[lane][lane] = !0;
        lane += 1;
    }
    masks
};

/// One key for each warp: its time, and below that its number. The least of 64 takes a few vector
/// instructions and no branch, where a heap mispredicts several.
#[derive(Debug)]
#[repr(C, align(64))]
pub struct Ready {
    keys: [u32; 64],
    /// The order in which the warps' blocks started, above the bits of [`WINDOW`].
    ranks: [u32; 64],
    base: u64,
}

impl Default for Ready {
    fn default() -> Self {
        Self { keys: [NOT_READY; 64], ranks: [0; 64], base: 0 }
    }
}

impl Ready {
    #[inline(always)]
    pub fn push(&mut self, time: u64, warp: usize) {
        self.set_key(warp, (time.saturating_sub(self.base).min(MAX_DELAY) << 6) as u32 | warp as u32);
    }

    #[inline(always)]
    pub fn remove(&mut self, warp: usize) {
        self.set_key(warp, NOT_READY);
    }

    /// Writes a whole vector. The next search would wait for a narrower store to reach the cache, and for all before it.
    #[inline(always)]
    fn set_key(&mut self, warp: usize, key: u32) {
        let eight = &mut self.keys.as_chunks_mut::<8>().0[warp / 8 % 8];
        let (mut keys, lane) = (*eight, &ONE_OF_EIGHT[warp % 8]);
        for (old, &mask) in keys.iter_mut().zip(lane) {
            *old = *old & !mask | key & mask;
        }
        *eight = keys;
    }

    /// The earliest warp, and its time.
    #[inline(always)]
    pub fn first(&self) -> Option<(u64, usize)> {
        let mut key = NOT_READY;
        for &other in &self.keys {
            key = key.min(other);
        }
        (key != NOT_READY).then(|| (self.base + u64::from(key >> 6), key as usize % 64))
    }

    #[inline(always)]
    pub fn time_of(&self, warp: usize) -> u64 {
        self.base + u64::from(self.keys[warp % 64] >> 6)
    }

    /// Makes the warps of a block the youngest. Those that have seen 8,191 blocks start are equally old.
    #[inline(always)]
    pub fn rank(&mut self, warps: Range<usize>) {
        self.ranks = self.ranks.map(|rank| rank.saturating_sub(1 << WINDOW));
        self.ranks[warps].fill(YOUNGEST);
    }

    /// The warp that runs next when the SM is free from `now`, and its time. Of those that are ready by
    /// then it is the oldest block's, so a busy SM finishes blocks one by one, and that block's warps take turns. None
    /// is passed over for more than `longest_wait`, which is below 4,096.
    #[inline(always)]
    pub fn choose(&self, now: u64, longest_wait: u64) -> Option<(u64, usize)> {
        let latest = (now.saturating_sub(self.base).min(MAX_DELAY) << 6) as u32 | 63;
        let overdue = (latest & !63).wrapping_sub((longest_wait as u32) << 6);
        let (mut first, mut oldest) = (NOT_READY, u32::MAX);
        for (&key, &rank) in self.keys.iter().zip(&self.ranks) {
            let is_later = u32::from(key.cast_signed() > latest.cast_signed()).wrapping_neg();
            (first, oldest) = (first.min(key), oldest.min(rank | key.wrapping_sub(overdue) | is_later));
        }
        let has_choice = (first.cast_signed() >= overdue.cast_signed()) & (first <= latest);
        let chosen = std::hint::select_unpredictable(has_choice, oldest, first);
        (first != NOT_READY).then_some((self.base + u64::from(first >> 6), chosen as usize % 64))
    }

    /// Those that are ready by a time.
    #[inline(always)]
    pub fn count(&self, now: u64) -> u32 {
        let latest = (now.saturating_sub(self.base).min(MAX_DELAY) << 6) as u32 | 63;
        self.keys.iter().map(|key| u32::from(key.cast_signed() <= latest.cast_signed())).sum()
    }

    /// No warp will start before `now`.
    pub fn advance(&mut self, now: u64) {
        if now > self.base + MAX_DELAY / 4 {
            let before = std::mem::replace(self, Self { base: now, ranks: self.ranks, ..Self::default() });
            for key in before.keys.into_iter().filter(|&key| key != NOT_READY) {
                self.push(before.base + u64::from(key >> 6), key as usize % 64);
            }
        }
    }
}
