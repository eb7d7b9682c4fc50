//! The lines that a group of SMs has lately asked of DRAM, and when each arrives.
//!
//! SMs that wait for one fill get it together. That brings them into step, so that their later reads merge too.

use warpgrind_lanes::{scattered, warm};

use crate::sectors::Sectors;

const ENTRIES: u32 = 8192;
/// While fewer than one in so many fills is shared, only as few are followed.
const RARELY: u32 = 16;

#[derive(Debug, Default)]
pub struct Fills {
    /// Each has half a line, and the low bits of its time.
    arrivals: Vec<(u32, u32)>,
    followed_places: u32,
    /// In this epoch.
    followed: u32,
    shared: u32,
}

impl Fills {
    pub fn begin_launch(&mut self) {
        self.arrivals.clear();
        (self.followed_places, self.followed, self.shared) = (ENTRIES, 0, 0);
    }

    /// The group is about to run, after others have had the host's cache.
    pub fn resume(&self) {
        let followed = self.arrivals.iter().take(self.followed_places as usize);
        warm(followed.step_by(64 / size_of::<(u32, u32)>()).map(|fill| fill.0));
    }

    pub fn end_epoch(&mut self) {
        if self.followed >= RARELY {
            self.followed_places = if self.shared < self.followed / RARELY { ENTRIES / RARELY } else { ENTRIES };
            (self.followed, self.shared) = (0, 0);
        }
    }

    /// Gives the arrival of an earlier fill of these sectors. Without one, it notes this one's.
    #[inline(always)]
    pub(super) fn join(&mut self, line: u32, sectors: Sectors, arrival: u32) -> Option<u32> {
        let name = line << 1 | u32::from(sectors & 3 == 0);
        let place = scattered(name) >> (32 - ENTRIES.ilog2());
        if place >= self.followed_places {
            return None;
        }
        if self.arrivals.is_empty() {
            self.allocate();
        }
        let fill = &mut self.arrivals[place as usize];
        (self.followed, self.shared) = (self.followed + 1, self.shared + u32::from(fill.0 == name));
        if fill.0 == name {
            return Some(fill.1);
        }
        *fill = (name, arrival);
        None
    }

    #[cold]
    fn allocate(&mut self) {
        self.arrivals.resize(ENTRIES as usize, (u32::MAX, 0));
    }
}
