//! Which of a warp's registers hold what must not be used.

use std::sync::Arc;

use warpgrind_compile::Origin;
use warpgrind_lanes::{LANES, Mask, has_lane, lanes_where, per_lane};

use super::Source;
use crate::registers::{Bank, Slot};

/// The bits of each lane that depend on a source.
#[derive(Clone, Debug)]
pub(crate) struct Unset {
    pub bits: [u64; LANES],
    pub source: Arc<Source>,
}

impl Unset {
    pub fn lanes(&self) -> Mask {
        lanes_where(|lane| self.bits[lane] != 0)
    }
}

/// A product that is still being computed into a register.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Flight {
    pub origin: Origin,
    /// How many groups the warp had committed before it.
    pub group: u64,
}

#[derive(Debug, Default)]
struct Mark {
    unset: Option<Box<Unset>>,
    flight: Option<Flight>,
}

#[derive(Debug, Default)]
pub(crate) struct Marks {
    /// That of the running path.
    pub frame: u16,
    pub product_groups: u64,
    /// As [`super::Watcher::asks_for_choices`] says.
    pub tells_choices: bool,
    /// By frame, and then by [`place`].
    frames: Vec<Vec<Mark>>,
    unset: u32,
    flights: u32,
}

/// Nothing is marked in the banks that warps share.
fn place(slot: Slot) -> Option<usize> {
    slot.is_writable().then(|| 2 * slot.row() + usize::from(slot.bank() == Bank::Scratch))
}

impl Marks {
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.unset | self.flights | u32::from(self.tells_choices) == 0
    }

    #[inline(always)]
    pub fn clear(&mut self) {
        if !self.is_empty() {
            *self = Self::default();
        }
    }

    fn get(&self, slot: Slot) -> Option<&Mark> {
        self.frames.get(usize::from(self.frame))?.get(place(slot)?)
    }

    fn entry(&mut self, slot: Slot) -> &mut Mark {
        let (frame, place) = (usize::from(self.frame), place(slot).expect("results are in a warp's own banks"));
        self.frames.resize_with(self.frames.len().max(frame + 1), Vec::new);
        let marks = &mut self.frames[frame];
        marks.resize_with(marks.len().max(place + 1), Mark::default);
        &mut marks[place]
    }

    /// If any of the lanes of `mask` is.
    pub fn unset(&self, slot: Slot, mask: Mask) -> Option<&Unset> {
        self.get(slot)?.unset.as_deref().filter(|unset| unset.lanes() & mask != 0)
    }

    pub fn flight(&self, slot: Slot) -> Option<Flight> {
        self.get(slot)?.flight
    }

    /// The lanes of `mask` get a new value.
    pub fn write(&mut self, slot: Slot, mask: Mask, new: Option<Unset>) {
        if new.is_none() && self.get(slot).is_none_or(|mark| mark.unset.is_none() && mark.flight.is_none()) {
            return;
        }
        let Mark { unset: old, flight } = std::mem::take(self.entry(slot));
        self.unset -= u32::from(old.is_some());
        self.flights -= u32::from(flight.is_some());
        // No other lanes' values are in a scratch row.
        let old = old.filter(|old| slot.bank() == Bank::Frame && old.lanes() & !mask != 0);
        let new = new.filter(|new| new.lanes() & mask != 0);
        let Some(source) = new.as_ref().or(old.as_deref()).map(|unset| unset.source.clone()) else { return };
        let of = |lane| if has_lane(mask, lane) { new.as_ref() } else { old.as_deref() };
        let bits = per_lane(|lane| of(lane).map_or(0, |unset| unset.bits[lane]));
        self.entry(slot).unset = Some(Box::new(Unset { bits, source }));
        self.unset += 1;
    }

    pub fn set_flight(&mut self, slot: Slot, flight: Flight) {
        self.flights += u32::from(self.entry(slot).flight.replace(flight).is_none());
    }

    /// All products but those of the newest `pending` groups have finished.
    pub fn land(&mut self, pending: u64) {
        let finished = self.product_groups.saturating_sub(pending);
        let marks = self.frames.iter_mut().flatten();
        self.flights -= marks.filter_map(|mark| mark.flight.take_if(|flight| flight.group < finished)).count() as u32;
    }

    /// As the words of a call or a return do.
    pub fn pass(&mut self, from: Slot, frame: u16, to: Slot, mask: Mask) {
        let unset = self.unset(from, mask).cloned();
        let own = std::mem::replace(&mut self.frame, frame);
        self.write(to, mask, unset);
        self.frame = own;
    }

    /// A call takes a frame that another has used.
    pub fn forget_frame(&mut self, frame: usize) {
        for mark in self.frames.get_mut(frame).into_iter().flat_map(std::mem::take) {
            self.unset -= u32::from(mark.unset.is_some());
            self.flights -= u32::from(mark.flight.is_some());
        }
    }
}
