//! What threads learn of each other through atomics and flags.
//!
//! A strong write releases what has been fenced. Any strong read of its word acquires that: PTX asks for a fence
//! on that side too, but CUDA's own guide does without. Only a load that says `.relaxed` is taken at its word.

use warpgrind_exec::{Target, Touch};

use super::Turn;
use crate::code::Site;

impl Turn<'_> {
    /// A number for each word that it touches, which no word of another block's shared memory has.
    fn words(&self, site: &Site, touch: &Touch) -> Vec<u64> {
        let number = |address: u64| match (touch.target, self.in_cluster(address)) {
            (Target::Shared, Some((rank, offset))) => {
                1 << 63 | u64::from(self.cluster.orders[rank].number) << 30 | (offset / 4)
            }
            _ => address / 4,
        };
        let firsts = touch.addresses.iter().map(|(_, address)| number(address));
        let mut words: Vec<u64> = firsts.flat_map(|first| first..first + u64::from(site.width.div_ceil(4))).collect();
        words.dedup();
        words
    }

    /// Whether other blocks can reach it.
    fn is_wide(&self, touch: &Touch) -> bool {
        match touch.target {
            Target::Shared => self.cluster.orders.len() > 1 && self.in_cluster(touch.addresses.low()).is_some(),
            _ => self.check.code.signals,
        }
    }

    pub(super) fn before_strong(&mut self, site: &Site, touch: &Touch) {
        let number = self.warp;
        if site.acquires && !site.orders_nothing && !(self.common.flags.is_empty() && self.block().flags.is_empty()) {
            let (words, is_wide) = (self.words(site, touch), self.is_wide(touch));
            let block = &mut self.cluster.orders[self.rank];
            let warp = &mut block.warps[number];
            for word in words {
                block.flags.get(&word).inspect(|released| warp.acquire(released));
                self.common
                    .flags
                    .get(&word)
                    .filter(|_| is_wide)
                    .inspect(|released| warp.clock.import(block.number, released));
            }
        }
        site.scope.filter(|_| site.releases).inspect(|&scope| self.block().fence(number, scope));
    }

    pub(super) fn publish(&mut self, site: &Site, touch: &Touch) {
        if self.block().fenced.own.is_empty() && self.own().clock.others.is_empty() {
            return;
        }
        let (words, is_wide) = (self.words(site, touch), self.is_wide(touch));
        let block = &mut self.cluster.orders[self.rank];
        if touch.target == Target::Shared || is_wide && self.check.code.has_narrow_fences {
            let released = block.published(self.warp, &block.fenced);
            words.iter().for_each(|&word| block.flags.entry(word).or_default().join(&released));
        }
        if is_wide {
            let released = block.published(self.warp, &block.fenced_widely).exported(block.number);
            words.iter().for_each(|&word| self.common.flags.entry(word).or_default().join(&released));
        }
    }
}
