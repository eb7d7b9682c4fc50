//! What some accesses did to the clocks, so that the same can be done for accesses that a sample passes over.
//!
//! Whatever [`SmClock::served`] and [`SmClock::served_in_shared`] change belongs here.

use warpgrind_memory::delay;

use super::{PARTS, SmClock, WarpClock};

/// The parts of the clocks that accesses add to, and last, how long after those their data came and the square of that.
#[derive(Clone, Copy, Debug, Default)]
pub struct AccessCost([u64; 10]);

impl AccessCost {
    pub const NONE: Self = Self([0; _]);

    /// For a clock that stands for one which is so many times as fast.
    pub fn shortened(self, times: u64) -> Self {
        let [lsu, shared, shared_passes, replays, awaited, link, others, passes, latency, square] = self.0;
        let [lsu, shared_passes, replays, awaited, link, passes, latency, square] =
            [lsu, shared_passes, replays, awaited, link, passes, latency, square / times].map(|part| part / times);
        Self([lsu, shared, shared_passes, replays, awaited, link, others, passes, latency, square])
    }

    #[inline(always)]
    pub fn with(mut self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        for part in 0..self.0.len() {
            self.0[part] = combine(self.0[part], other.0[part]);
        }
        self
    }
}

/// A mean [`AccessCost`], in the form that is quickest to add.
#[derive(Clone, Copy, Debug)]
pub struct Charge {
    lsu: u32,
    accesses: [u32; 2],
    passes: [u32; 2],
    replays: u32,
    awaited: u32,
    link: u32,
    /// The data's latency is the first, and a delay whose mean is the second.
    latency: [u32; 2],
}

impl Charge {
    pub const fn of(AccessCost(parts): AccessCost) -> Self {
        let [lsu, shared, shared_passes, replays, awaited, link, others, passes, latency, square] = parts;
        let deviation = square.saturating_sub(latency * latency).isqrt();
        Self {
            lsu: lsu as u32,
            accesses: [shared as u32, others as u32],
            passes: [shared_passes as u32, passes as u32],
            replays: replays as u32,
            awaited: awaited as u32,
            link: link as u32,
            latency: [latency.saturating_sub(deviation) as u32, deviation as u32],
        }
    }
}

impl SmClock {
    /// For [`SmClock::cost_since`].
    #[inline(always)]
    pub fn mark(&self, warp: &WarpClock) -> AccessCost {
        let WarpClock { data_ready, accesses, passes, replays, .. } = warp;
        AccessCost([
            self.lsu.free,
            accesses[0].into(),
            passes[0].into(),
            (*replays).into(),
            self.lsu.idle,
            self.link.free,
            accesses[1].into(),
            passes[1].into(),
            *data_ready,
            0,
        ])
    }

    /// Of the accesses that a warp has made since a mark in this turn, which it is now `cycles` into.
    #[inline(always)]
    pub fn cost_since(&self, mark: AccessCost, warp: &WarpClock, cycles: u32) -> AccessCost {
        let mut cost = self.mark(warp).with(mark, u64::saturating_sub);
        let [_, _, _, _, _, link, .., latency, square] = &mut cost.0;
        *latency = if *latency == 0 { 0 } else { warp.data_ready.saturating_sub(self.sent(warp, cycles, *link)) };
        *square = latency.saturating_pow(2);
        cost
    }

    #[inline(always)]
    pub fn charge(&mut self, warp: &mut WarpClock, cycles: u32, charge: &Charge, luck: u32) {
        let &Charge { lsu, accesses, passes, replays, awaited, link, latency: [least, mean_delay] } = charge;
        self.lsu.free += u64::from(lsu);
        warp.accesses[0] += accesses[0];
        warp.passes[0] += passes[0];
        warp.replays += replays;
        if accesses[1] | link | least | mean_delay == 0 {
            return;
        }
        self.lsu.idle += u64::from(awaited);
        self.link.free += u64::from(link);
        warp.accesses[1] += accesses[1];
        warp.passes[1] += passes[1];
        if least | mean_delay != 0 {
            let latency = least + delay(mean_delay, luck);
            warp.data_ready = warp.data_ready.max(self.sent(warp, cycles, link.into()) + u64::from(latency));
        }
    }

    #[inline(always)]
    fn sent(&self, warp: &WarpClock, cycles: u32, link: u64) -> u64 {
        warp.after(cycles).max(self.lsu.free.max(if link == 0 { 0 } else { self.link.free }) / PARTS)
    }
}
