//! Writes, which go through to the line's home and stay there, dirty.

use warpgrind_chip::{PartialFill, WriteMiss};
use warpgrind_lanes::lanes_of;
use warpgrind_profile::Event;

use super::set::{Set, WAYS};
use super::slices::{DirtyRelease, Home, Rows, Slices};
use crate::request::Request;
use crate::sectors::{Sectors, bytes_of, count, sectors_of};
use crate::tally::{Site, SliceRow};

impl Slices {
    #[inline(always)]
    pub(super) fn write<const FAR: bool>(&mut self, request: &Request, mut home: Home, rows: &mut Rows) {
        let (sectors, counted, whole) = (request.sectors(), request.counted(), request.whole());
        if FAR {
            let (copy, number) = home.set(true);
            let way = self.touch(copy, number, request);
            copy.valid.add(way, whole);
        }
        let (set, number) = home.set(false);
        let (way, side) = (self.touch(set, number, request), self.side(number));
        let (entry, valid) = (side ^ usize::from(FAR), set.valid.get(way));
        let present = valid | set.dirty.get(way);
        set.unasked.remove(way, sectors);
        set.valid.add(way, whole);
        let absent = counted & !present;
        let missed = match self.rules.write_miss {
            WriteMiss::Hit => 0,
            WriteMiss::HitIfWhole => absent & !whole,
            WriteMiss::Miss => absent,
            WriteMiss::MissUnlessLinePresent => {
                self.line_was_absent = present == 0 || request.has(Request::CONTINUES) && self.line_was_absent;
                if self.line_was_absent { absent } else { 0 }
            }
        };

        // Byte masks take a cycle of their own.
        let cycles = count(counted) + (request.requests() & u64::from(whole != sectors));
        self.load.written(entry, request.requests(), cycles);
        rows[entry][Event::L2Requests] += request.requests();
        rows[entry][Event::L2HitReuse] += count(counted & present);
        rows[entry][Event::L2HitStore] += count(absent & !missed);
        if FAR {
            self.load.crossed(side, cycles);
            rows[side][Event::FabricRequests] += request.requests();
            rows[side][Event::FabricHits] += count(counted & !missed);
            rows[side][Event::FabricMisses] += count(missed);
        }
        if self.rules.announces_writes {
            rows[side ^ 1][Event::FabricRequests] += request.requests();
            rows[side ^ 1][Event::FabricHits] += count(counted);
        }
        if request.repeats() != 0 {
            self.count_repeats(request.repeats(), rows, entry, side);
        }
        if missed != 0 {
            self.count_misses(&mut rows[entry], request, missed, true);
        }
        let partial = sectors & !whole & !valid;
        if partial != 0 && !request.has(Request::HOST) {
            self.write_parts(request, (set, number, way), &mut rows[side], partial, present);
        }
        self.mark_written(request, set, number, way, &mut rows[side]);
    }

    /// Each repeat is a request for one sector, which is present by then.
    #[inline(always)]
    fn count_repeats(&mut self, repeats: u64, rows: &mut Rows, entry: usize, home: usize) {
        rows[entry][Event::L2Requests] += repeats;
        rows[entry][Event::L2HitReuse] += repeats;
        for (side, crosses) in [(home, entry != home), (home ^ 1, self.rules.announces_writes)] {
            rows[side][Event::FabricRequests] += repeats * u64::from(crosses);
            rows[side][Event::FabricHits] += repeats * u64::from(crosses);
        }
        self.load.written(entry, repeats, 2 * repeats);
        self.load.fabric += 2 * repeats * u64::from(entry != home);
    }

    /// Writes parts of sectors that are not valid. Those `present` have been partly written before.
    #[inline(always)]
    fn write_parts(
        &mut self,
        request: &Request,
        (set, number, way): (&mut Set, usize, usize),
        row: &mut SliceRow,
        partial: Sectors,
        present: Sectors,
    ) {
        if self.rules.partial_fill == PartialFill::AtOnce {
            row[Event::MemoryReadFill] += count(partial);
            self.moved(row, false, Event::EccRead, partial);
            return set.valid.add(way, partial);
        }
        if request.repeats() != 0 && sectors_of(!request.detail) & partial == 0 {
            return set.valid.add(way, partial);
        }
        if set.begins(Set::PARTIALS) {
            self.writes[number].partial_ways = [0; 2];
        }
        let ways = self.writes[number].partial_ways;
        let slot = if ways.contains(&(way as u8)) {
            usize::from(ways[0] != way as u8)
        } else {
            self.take_slot(set, number, way)
        };
        let (written, mut complete) = (&mut self.writes[number].written[slot], 0);
        for sector in lanes_of(partial).map(|sector| sector % 4) {
            let bytes = if request.has(Request::BYTES) { request.detail } else { bytes_of(request.detail, sector) };
            written[sector] = bytes | written[sector] & (present >> sector & 1).wrapping_neg();
            complete |= u32::from(written[sector] == !0) << sector;
        }
        set.valid.add(way, complete);
    }

    /// Finds room for a line's byte masks, if need be by writing back the older line that has some.
    #[inline(never)]
    fn take_slot(&mut self, set: &mut Set, number: usize, way: usize) -> usize {
        let writes = &mut self.writes[number];
        let (ways, older) = (writes.partial_ways.map(usize::from), usize::from(writes.newer_partial == 0));
        let free = [older, older ^ 1].into_iter().find(|&slot| set.partly_written(ways[slot]) == 0);
        let slot = free.unwrap_or(older);
        (writes.partial_ways[slot], writes.newer_partial) = (way as u8, slot as u8);
        if free.is_none() {
            self.clean(set, number, ways[slot]);
        }
        slot
    }

    /// Writes to host memory go straight on; others stay here, dirty.
    #[inline(always)]
    pub(super) fn mark_written(
        &mut self,
        request: &Request,
        set: &mut Set,
        number: usize,
        way: usize,
        row: &mut SliceRow,
    ) {
        if request.has(Request::HOST) {
            row[Event::MemoryWrite] += count(request.counted());
            return self.moved(row, true, Event::EccWrite, request.counted());
        }
        let (site, writers) = (request.site, &mut self.writes[number].writers);
        if set.begins(Set::WRITERS) {
            *writers = [Site::EARLIER; WAYS];
        }
        let (before, writer) = (set.dirty.get(way), std::mem::replace(&mut writers[way % WAYS], site));
        let mut gained = request.sectors() & !before;
        row[Event::Overwritten] += count(request.counted() & before) + request.repeats();
        row[Event::DirtyAdopted] += count(gained & !request.counted());
        if before != 0 && writer != site {
            gained |= before;
            row[Event::DirtyAdopted] += if writer == Site::EARLIER { count(before) } else { 0 };
            self.releases.push(DirtyRelease {
                writer,
                side: self.side(number) as u8,
                dirty: before as u8,
                filled: None,
            });
        }
        if gained == 0 {
            return;
        }
        set.dirty.add(way, gained);
        set.buffers[way % WAYS] = site.buffer();
        row[Event::LeftDirty] += count(gained);
        self.limit_dirty(set, number);
    }

    /// Writes a line back if the set has too many that are dirty.
    #[inline(always)]
    pub(super) fn limit_dirty(&mut self, set: &mut Set, number: usize) {
        if set.dirty.ways() > set.max_dirty_ways.into()
            && let Some(way) = set.excess_dirty()
        {
            self.clean(set, number, way);
        }
    }
}
