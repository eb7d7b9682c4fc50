//! The requests that a group of SMs has sent in an epoch, which later ones can still join.

use warpgrind_lanes::{LANES, scattered};

use crate::batch::Sorting;
use crate::coalesce::Touch;
use crate::hints::{Errand, Guidance, Hints};
use crate::request::{Kind, Request};
use crate::sectors::{Sectors, WHOLE_LINE, Words, covering, sectors_of, words_of};
use crate::tally::Site;

/// So many blocks can be writing columns at once.
const COLUMNS: usize = 16;

/// A recent store that wrote part of one sector in each of many lines, as a warp does down a column.
/// The next warps usually write the rest of those sectors, and L2 is handed them all in one go.
#[derive(Debug, Default)]
struct Column {
    site: Site,
    lines: usize,
    /// Its [`Touch::bits`], with the words of its repeats, which its requests get when it ends.
    touches: [u64; LANES],
    /// The bits that a repeat cannot change: the line, and the words of other sectors.
    fixed: [u64; LANES],
    /// The place of its first request.
    place: usize,
    repeats: u8,
}

impl Column {
    #[inline(always)]
    fn end(&mut self, requests: &mut [Request]) {
        let (lines, repeats) = (std::mem::take(&mut self.lines), std::mem::take(&mut self.repeats));
        if repeats != 0 {
            for (touch, request) in self.touches.iter().zip(&mut requests[self.place..][..lines]) {
                request.repeat((touch >> 32) as Words, repeats);
            }
        }
    }
}

#[derive(Debug, Default)]
pub struct Outbox {
    requests: Vec<Request>,
    /// By a hash of their first lines.
    columns: Box<[Column; COLUMNS]>,
    has_columns: bool,
    sorting: Sorting,
}

impl Outbox {
    pub fn clear(&mut self) {
        self.end_columns();
        self.requests.clear();
    }

    #[inline(always)]
    pub(crate) fn requests(&self) -> &[Request] {
        &self.requests
    }

    pub(crate) fn for_sorting(&mut self) -> (&[Request], &mut Sorting) {
        self.end_columns();
        (&self.requests, &mut self.sorting)
    }

    /// Takes another's memory, which is empty and in the host's cache, and leaves it its own.
    pub fn trade_memory(&mut self, other: &mut Self) {
        std::mem::swap(self, other);
        self.requests.append(&mut other.requests);
    }

    /// Reads whole lines for something other than an instruction, such as the kernel's code.
    pub fn fetch(&mut self, site: Site, address: u64, bytes: u64) {
        for (line, sectors) in covering(address, bytes) {
            self.send(line, Request::new(Kind::Read, site, sectors, 0));
        }
    }

    #[inline(always)]
    pub(crate) fn send(&mut self, line: u32, request: Request) {
        self.requests.push(request.to(line));
    }

    /// Sends a store that writes part of one sector in each of its lines.
    #[inline(always)]
    pub(crate) fn send_column(&mut self, site: Site, touches: &[Touch]) {
        let column = &mut self.columns[(scattered(touches[0].line) >> (32 - COLUMNS.ilog2())) as usize];
        let mut differs = u64::from((column.site, column.lines) != (site, touches.len()) || column.repeats == u8::MAX);
        for ((touch, before), fixed) in touches.iter().zip(&column.touches).zip(&column.fixed) {
            differs |= (touch.bits() ^ before) & fixed;
        }
        if differs == 0 {
            column.repeats += 1;
            for (touch, all) in touches.iter().zip(&mut column.touches) {
                *all |= touch.bits();
            }
            return;
        }
        column.end(&mut self.requests);
        self.has_columns = true;
        (column.site, column.lines, column.place) = (site, touches.len(), self.requests.len());
        for ((touch, first), fixed) in touches.iter().zip(&mut column.touches).zip(&mut column.fixed) {
            *first = touch.bits();
            *fixed = !Touch { line: 0, words: words_of(sectors_of(touch.words)) }.bits();
        }
        self.requests.extend(touches.iter().map(|touch| {
            let sector = sectors_of(touch.words);
            Request::write(site, sector, sector, 0, touch.words).to(touch.line)
        }));
    }

    fn end_columns(&mut self) {
        if std::mem::take(&mut self.has_columns) {
            self.columns.iter_mut().for_each(|column| column.end(&mut self.requests));
        }
    }

    /// The place of the next request.
    #[inline(always)]
    pub fn end(&self) -> usize {
        self.requests.len()
    }

    /// Gives their hints to the requests from a place on, which are one instruction's.
    #[inline(never)]
    pub fn guide(&mut self, first: usize, guidance: &Guidance) {
        let end = self.end();
        for request in &mut self.requests[first..] {
            *request = request.hinted(guidance.for_line(request.key));
        }
        for place in first..end {
            let (request, hints) = (self.requests[place], self.requests[place].hints());
            // Only a read of the first sector of 256 bytes brings their second line.
            let begins_pair = request.key.is_multiple_of(2) && request.sectors() & 1 != 0;
            if hints.fetch_bytes != 256 || !begins_pair || request.kind() != Kind::Read || request.has(Request::HOST) {
                continue;
            }
            let ahead = Request::new(Kind::Read, request.site, WHOLE_LINE, request.detail).to(request.key + 1);
            self.requests.push(ahead.hinted(Hints { errand: Errand::ReadAhead, ..hints }));
            // If the instruction asks for that line itself, either may get there first.
            let overtakes = scattered(request.key) >> 31 == 0;
            if overtakes && place + 1 < end && self.requests[place + 1].key == ahead.key {
                let last = self.end() - 1;
                self.requests.swap(place + 1, last);
            }
        }
    }

    /// Adds sectors to the request at a place, if that is still a read of the line by the same site.
    #[inline(always)]
    pub(crate) fn widen_read(&mut self, place: usize, line: u32, site: Site, sectors: Sectors) -> bool {
        let is_it = |read: &&mut Request| (read.key, read.site, read.kind()) == (line, site, Kind::Read);
        let read = self.requests.get_mut(place).filter(is_it).filter(|read| read.sectors() & sectors == 0);
        read.map(|read| read.widen(sectors)).is_some()
    }
}
