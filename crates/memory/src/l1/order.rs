//! The order in which a set gives up its four ways.
//!
//! A hit goes to the front. Under `lru` so does a new line. Under `guarded` it goes behind the lines of
//! the set's last two hits, so a stream never pushes those out. That gives every hit and miss of
//! the timed loads in `validation/hardware/probes`.

use warpgrind_chip::Replacement;

/// The most that a chip can have.
pub const WAYS: usize = 4;
const PERMUTATIONS: usize = 24;
/// In place of a number of guarded ways.
const NEVER_GUARDS: usize = 3;
/// Room for every [`Ranking`], and a power of two.
const STATES: usize = 512;

const STATE_SHIFT: u32 = 7;

/// A [`Ranking`] by its number, so that each step is one look-up. Below that is its victim, which then takes none.
#[derive(Clone, Copy, Debug)]
pub struct Order(u16);

static AFTER_HIT: [[Order; WAYS]; STATES] = table(Step::Hit);
static AFTER_DEMOTION: [[Order; WAYS]; STATES] = table(Step::Demote);
static AFTER_RELEASE: [[Order; WAYS]; STATES] = table(Step::Release);
static AFTER_FILL: [[Order; WAYS]; STATES] = table(Step::Fill);
static WAYS_BY_PLACE: [[u8; WAYS]; STATES] = {
    let (mut table, mut state) = ([[0; WAYS]; STATES], 0);
    while state < STATES {
        table[state] = Ranking::of(state).ways;
        state += 1;
    }
    table
};

impl Order {
    pub fn empty(replacement: Replacement) -> Self {
        let guarded = if replacement == Replacement::Lru { NEVER_GUARDS } else { 0 };
        Ranking { ways: [0, 1, 2, 3], guarded, spare: WAYS }.order()
    }

    #[inline(always)]
    fn state(self) -> usize {
        usize::from(self.0 >> STATE_SHIFT)
    }

    /// The way at a place, from 0 for the one that would go last.
    #[inline(always)]
    pub fn way_at(self, place: usize) -> usize {
        usize::from(WAYS_BY_PLACE[self.state()][place % WAYS]) % WAYS
    }

    #[inline(always)]
    pub fn victim(self) -> usize {
        usize::from(self.0) % WAYS
    }

    pub fn had_last_hit(self, way: usize) -> bool {
        self.way_at(0) == way && Ranking::counts_of(self.state()).0 != 0
    }

    #[inline(always)]
    pub fn hit(&mut self, way: usize) {
        *self = AFTER_HIT[self.state()][way % WAYS];
    }

    /// The way, which is a victim, takes a new line.
    #[inline(always)]
    pub fn fill(&mut self, way: usize) {
        *self = AFTER_FILL[self.state()][way % WAYS];
    }

    /// The way's line goes before any that has not been demoted.
    #[inline(always)]
    pub fn demote(&mut self, way: usize) {
        *self = AFTER_DEMOTION[self.state()][way % WAYS];
    }

    /// The way is empty.
    #[inline(always)]
    pub fn release(&mut self, way: usize) {
        *self = AFTER_RELEASE[self.state()][way % WAYS];
    }
}

#[derive(Clone, Copy)]
enum Step {
    Hit,
    Fill,
    Demote,
    Release,
}

const fn table(step: Step) -> [[Order; WAYS]; STATES] {
    let (mut table, mut index) = ([[Order(0); WAYS]; STATES], 0);
    while index < STATES * WAYS {
        table[index / WAYS][index % WAYS] = Ranking::of(index / WAYS).after(step, (index % WAYS) as u8).order();
        index += 1;
    }
    table
}

#[derive(Clone, Copy)]
struct Ranking {
    /// The victim is last.
    ways: [u8; WAYS],
    /// How many at the front had the last two hits.
    guarded: usize,
    /// How many at the back are demoted or, behind those, empty.
    spare: usize,
}

impl Ranking {
    /// Its guarded and its spare ways.
    const fn counts_of(state: usize) -> (usize, usize) {
        (state / PERMUTATIONS % 4, state / PERMUTATIONS / 4 % (WAYS + 1))
    }

    const fn of(state: usize) -> Self {
        let (guarded, spare) = Self::counts_of(state);
        let (mut ways, mut rest, mut place) = ([0, 1, 2, 3], state % PERMUTATIONS, 0);
        while place < WAYS {
            ways.swap(place, place + rest % (WAYS - place));
            (rest, place) = (rest / (WAYS - place), place + 1);
        }
        Self { ways, guarded, spare }
    }

    /// The inverse of [`Ranking::of`].
    const fn order(self) -> Order {
        let (mut dealt, mut state, mut weight, mut place) = (Self { ways: [0, 1, 2, 3], ..self }, 0, 1, 0);
        while place < WAYS {
            let from = dealt.place_of(self.ways[place]);
            dealt.ways.swap(place, from);
            (state, weight, place) = (state + weight * (from - place), weight * (WAYS - place), place + 1);
        }
        let state = (state + PERMUTATIONS * (self.guarded + 4 * self.spare)) as u16;
        Order(state << STATE_SHIFT | self.ways[WAYS - 1] as u16)
    }

    const fn place_of(self, way: u8) -> usize {
        let mut place = 0;
        while self.ways[place] != way {
            place += 1;
        }
        place
    }

    const fn after(self, step: Step, way: u8) -> Self {
        let mut from = self.place_of(way);
        let guarded = if self.guarded == NEVER_GUARDS { 0 } else { self.guarded };
        let (other_guarded, other_spare) =
            (guarded - (from < guarded) as usize, self.spare - (from + self.spare >= WAYS) as usize);
        let (to, guarded, spare) = match step {
            Step::Hit => (0, 1 + (from != 0 && guarded != 0) as usize, other_spare),
            Step::Fill => (guarded, guarded, other_spare),
            Step::Demote => (WAYS - 1 - other_spare, other_guarded, other_spare + 1),
            Step::Release => (WAYS - 1, other_guarded, other_spare + 1),
        };
        let mut ways = self.ways;
        while from != to {
            let next = if from < to { from + 1 } else { from - 1 };
            ways.swap(from, next);
            from = next;
        }
        Self { ways, guarded: if self.guarded == NEVER_GUARDS { NEVER_GUARDS } else { guarded }, spare }
    }
}
