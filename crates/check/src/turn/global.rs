//! Accesses to global memory.

use std::sync::atomic::Ordering::Relaxed;

use warpgrind_exec::{Target, Touch, UnsetBytes, Use, WIDEST};
use warpgrind_lanes::{LANES, first_lane, lanes_of, lanes_where};
use warpgrind_profile::Cause;

use super::Turn;
use super::accesses::OnUnset;
use crate::code::{Scope, Site};
use crate::found::{Found, Side};
use crate::memory::{LINES_IN_PAGE, StreamUse};
use crate::shadow::{Accessor, Class, LINE, Page, Pages, Piece, Record, Unset, Values};

/// Some bytes of a piece are unset.
pub(super) type UnsetPiece = (u64, Piece, u128);

/// Whether a lane stores more than a struct's padding beside its fields.
fn is_more_than_padding(bits: &[u8]) -> bool {
    !bits.contains(&0) || bits.iter().any(|&bits| bits != 0 && bits != u8::MAX)
}

impl Turn<'_> {
    /// Whether a read needs no look at the shadow: nothing there is unset, or can be written meanwhile.
    #[inline(always)]
    pub(super) fn is_quiet(&mut self, access: u32, low: u64, high: u64) -> bool {
        let known = &self.common.quiet[access as usize];
        known.start <= low && high < known.end || self.finds_quiet(access, low, high)
    }

    fn finds_quiet(&mut self, access: u32, low: u64, high: u64) -> bool {
        let setup = &self.check.setup;
        let Some(writable) = setup.writable.as_ref().filter(|_| setup.precedence.is_none()) else { return false };
        if writable.iter().any(|range| range.contains(&low)) {
            return false;
        }
        let mut quiet = self.memory.unset.set_around(low);
        for range in writable {
            quiet = if range.end <= low {
                quiet.start.max(range.end)..quiet.end
            } else {
                quiet.start..quiet.end.min(range.start)
            };
        }
        self.common.quiet[access as usize] = quiet.clone();
        quiet.contains(&high)
    }

    pub(super) fn global_record(&self, access: u32) -> Record {
        let site = &self.check.code.sites[access as usize];
        self.record(access, Class::new(site.writes(), site.scope == Some(Scope::Gpu)))
    }

    #[inline(always)]
    pub(super) fn touch_global(&mut self, site: &Site, touch: &Touch) -> Option<Box<Unset>> {
        let addresses = touch.addresses;
        if !site.writes() && self.is_quiet(touch.access, addresses.low(), addresses.high()) {
            return None;
        }
        self.shadow_global(site, touch)
    }

    pub(super) fn report_if_stores_unset(&mut self, site: &Site, touch: &Touch) {
        if let Some(unset) = touch.unset {
            let lanes = lanes_where(|lane| is_more_than_padding(&unset.bits[lane][..site.width as usize]));
            self.report_unset(site.origin, lanes & touch.addresses.mask(), Use::Stored, &unset.source);
        }
    }

    fn shadow_global(&mut self, site: &Site, touch: &Touch) -> Option<Box<Unset>> {
        let addresses = touch.addresses;
        let stored = touch.stored.as_ref().filter(|_| site.overwrites());
        // A kernel with an exchange is serial, so that memory is up to date whenever another warp looks.
        let is_queued = site.update.is_none() && stored.is_some_and(|stored| stored.is_queued);
        let record = Record { is_queued, ..self.global_record(touch.access) };
        let values = stored.map(|stored| Values { stored, addresses, offset_mask: u64::MAX });
        let pieces = self.record_global(record, values, |visit| Piece::split(addresses, site.width, visit));
        if pieces.is_empty() {
            return None;
        }
        let unset = Box::new((bits_of(&pieces), None));
        if !site.writes() {
            return Some(unset);
        }
        let UnsetBytes { source, .. } = *self.with_source(touch.access, (Target::Located, addresses), 0, *unset)?;
        self.report_unset(site.origin, addresses.mask(), Use::Stored, &source);
        None
    }

    /// Checks and records the pieces that `split` gives. Returns those that read something unset.
    #[inline(always)]
    pub(super) fn record_global(
        &mut self,
        record: Record,
        values: Option<Values>,
        split: impl FnOnce(&mut dyn FnMut(u64, Piece)),
    ) -> Vec<UnsetPiece> {
        let (check, memory) = (self.check, self.memory);
        let (code, setup, site) = (&*check.code, &check.setup, &check.code.sites[record.access as usize]);
        let block = &self.cluster.orders[self.rank];
        let accessor = Accessor { code, grid: &check.grid, block, warp: self.warp, site, values, in_shared: false };
        let (on_unset, mut held) = (OnUnset::of(site), None);
        let (mut conflicts, mut rival, mut unset) = (vec![], None, vec![]);
        split(&mut |line, piece| {
            let (number, index, bytes) = (line / LINES_IN_PAGE as u64, line as usize % LINES_IN_PAGE, piece.bytes());
            let shard = Pages::shard_of(number);
            held.take_if(|(other, _)| *other != shard);
            let (_, pages) = held.get_or_insert_with(|| (shard, check.pages.lock(shard)));
            let page = pages.entry(number).or_insert_with(|| {
                let rivals =
                    setup.precedence.iter().flat_map(|work| memory.history.rivals(number, work)).cloned().collect();
                let unset = memory.unset.page(number).map(|&bytes| Box::new(bytes));
                Box::new(Page { lines: Default::default(), unset, rivals, uses: vec![] })
            });
            if let Some(never_written) = page.unset.as_mut().map(|page| &mut page[index]).filter(|it| **it & bytes != 0)
            {
                unset.extend((on_unset != OnUnset::Sets).then_some((line, piece, *never_written)));
                *never_written &= if site.writes() { !bytes } else { !0 };
            }
            if setup.precedence.is_some() && !check.talks.load(Relaxed) {
                let is_there = |bytes| values.is_some_and(|values| values.are_there(line, piece, bytes));
                let found = find_rival(page, (index, bytes), record.class, &is_there);
                match found {
                    // It may be waiting for just that.
                    Some((earlier, _)) if site.acquires && (earlier.class.is_strong() || !site.writes()) => {
                        check.talks.store(true, Relaxed)
                    }
                    Some((earlier, byte)) if record.class.conflicts_with(earlier.class) => {
                        rival.get_or_insert((
                            earlier.party.clone(),
                            line * LINE + u64::from(byte),
                            first_lane(piece.lanes_at(byte)),
                        ));
                    }
                    _ => {}
                }
                let is_same = |(access, ..): &(u32, _, _)| code.sites[*access as usize].place == site.place;
                let known = page.uses.iter().position(is_same).unwrap_or_else(|| {
                    page.uses.push((record.access, record.class, Box::default()));
                    page.uses.len() - 1
                });
                page.uses[known].2[index] |= bytes;
            }
            let address = line * LINE + u64::from(piece.first_byte);
            let can_race =
                site.writes() || setup.writable.as_ref().is_none_or(|all| all.iter().any(|it| it.contains(&address)));
            if !can_race || setup.heap.contains(&address) {
                return;
            }
            accessor.touch(&mut page.lines[index], line, Record { piece, ..record }, &mut conflicts);
            // The next store here compares its values with these, and may come before the warp has stored them.
            if let Some(values) = values.filter(|_| !setup.is_serial && !record.is_queued && site.update.is_none()) {
                store_ahead(values, line, piece);
            }
        });
        drop(held);
        conflicts.iter().for_each(|conflict| self.report_race(Target::Located, conflict));
        if let Some((party, address, lane)) = rival {
            let (second, location) =
                (self.witness(site.origin, site.deed(), lane), self.locate(record.access, Target::Located, address));
            self.common.cases.add(Found {
                cause: Cause::RaceOfStreams,
                first: Side::Earlier(party),
                second: Some(second),
                location: Some(location),
            });
        }
        unset
    }
}

/// Work in another stream that wrote the bytes, or that read what is written now. Also gives one of them.
fn find_rival<'a>(
    page: &'a Page,
    (line, bytes): (usize, u128),
    class: Class,
    is_there: &dyn Fn(u128) -> bool,
) -> Option<(&'a StreamUse, u32)> {
    page.rivals.iter().find_map(|earlier| {
        let overlap = earlier.bytes[line] & bytes;
        let races = overlap != 0
            && if earlier.class.writes() { !(class.writes() && is_there(overlap)) } else { class.writes() };
        races.then(|| (earlier, overlap.trailing_zeros()))
    })
}

#[inline(always)]
fn store_ahead(values: Values, line: u64, piece: Piece) {
    if piece.lanes == 1 {
        let bytes = &mut [0; WIDEST][..piece.width.into()];
        values.stored.copy_lanes(piece.first_lane.into(), bytes);
        return values.stored.memory.write(line * LINE + u64::from(piece.first_byte), bytes);
    }
    let (bytes, first) = (values.of(piece), usize::from(piece.first_byte));
    let (parts, size) =
        if piece.is_whole() { (1, piece.end() as usize - first) } else { (piece.lanes, piece.width.into()) };
    for at in (0..parts).map(|part| first + usize::from(part * piece.stride)) {
        values.stored.memory.write(line * LINE + at as u64, &bytes[at..][..size]);
    }
}

/// For pieces of lanes.
pub(super) fn bits_of(pieces: &[UnsetPiece]) -> [[u8; WIDEST]; LANES] {
    let mut bits = [[0; WIDEST]; LANES];
    for &(_, piece, unset) in pieces {
        for (lane, step) in lanes_of(piece.mask()).zip(0..) {
            let own = unset >> (piece.first_byte + step * piece.stride);
            bits[lane] =
                std::array::from_fn(|byte| if byte < piece.width.into() && own >> byte & 1 != 0 { u8::MAX } else { 0 });
        }
    }
    bits
}
