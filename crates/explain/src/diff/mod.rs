//! Two profiles, simulated or measured, kernel by kernel. Figures are for one launch, averaged over a kernel's launches.

mod common;
mod growth;
mod lines;
mod side;

use std::collections::{HashMap, HashSet, VecDeque};
use std::hash::Hash;

use serde::Serialize;
use warpgrind_chip::Guess;
use warpgrind_metrics::Certainty;
use warpgrind_profile::Profile;

use self::common::COMMON;
pub use self::lines::{BufferChange, LineChange, Location, Shift};
use self::side::{Kernel, Side};
use crate::measured::names::bare;
use crate::measured::{counter_name, is_about_memory};

/// Changes within this many percent are passed over: real counters differ as much from run to run.
const NOISE_PERCENT: f64 = 1.0;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Diff {
    pub before: Origin,
    pub after: Origin,
    /// The one that changed most first.
    pub kernels: Vec<KernelDiff>,
    pub only_before: Vec<String>,
    pub only_after: Vec<String>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Origin {
    /// Such as "simulated on NVIDIA H100".
    pub description: String,
    pub simulated: bool,
    /// Why launches are missing from it.
    pub missing: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct KernelDiff {
    /// Before and after, as all pairs here are.
    pub names: [String; 2],
    pub launches: [u64; 2],
    pub sampled: [Option<Sampled>; 2],
    /// In units that every profiler and generation shares.
    pub quantities: Vec<Change>,
    /// By the profilers' own names.
    pub counters: Vec<Change>,
    /// Empty unless both sides are simulated. The largest change in cost first.
    pub lines: Vec<LineChange>,
    pub buffers: Vec<BufferChange>,
}

/// Those of a kernel's launches whose figures are estimates from a part of their work.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Sampled {
    pub launches: u64,
    /// In percent of the time of all its launches. Like launches err alike, so their errors add up.
    pub time_error_percent: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    pub name: String,
    pub label: String,
    pub unit: String,
    pub before: Option<Figure>,
    pub after: Option<Figure>,
    /// Whether more of it is worse: bytes, passes and time.
    pub is_cost: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Figure {
    pub value: f64,
    pub certainty: Certainty,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DiffError {
    #[error("the {0} profile has no launches")]
    Empty(&'static str),
    #[error(
        "no kernel is in both profiles: the first has {0}, and the second {1}. With one kernel on each side, their names need not match"
    )]
    Disjoint(String, String),
    #[error("neither profile has a value for `{}`. Give a counter that they hold, or one of {}", .0.escape_debug(), COMMON.iter().map(|it| it.name).collect::<Vec<_>>().join(", "))]
    Unknown(String),
}

impl Change {
    pub fn values(&self) -> Option<[f64; 2]> {
        Some([self.before?.value, self.after?.value])
    }

    /// In percent of the value before; infinite where that was 0.
    pub fn growth(&self) -> Option<f64> {
        self.values().map(|[before, after]| if before == after { 0.0 } else { 100.0 * (after - before) / before.abs() })
    }

    pub fn is_notable(&self) -> bool {
        let Some([before, after]) = self.values() else { return false };
        if self.unit == "%" {
            (after - before).abs() > NOISE_PERCENT
        } else {
            distance(before, after) > NOISE_PERCENT / 100.0
        }
    }

    /// What one unit of a cost moves; none for time. A pass through shared memory moves a word of each bank.
    pub fn worth_in_bytes(&self) -> Option<f64> {
        match &*self.unit {
            "ns" => None,
            "byte" => Some(1.0),
            _ => Some(128.0),
        }
    }

    /// From 0 for no change to 1 for something that appeared or vanished.
    fn size(&self) -> f64 {
        self.values().map_or(0.0, |[before, after]| {
            if self.unit == "%" { (after - before).abs() / 100.0 } else { distance(before, after) }
        })
    }
}

fn distance(before: f64, after: f64) -> f64 {
    if before == after { 0.0 } else { (after - before).abs() / before.abs().max(after.abs()) }
}

impl KernelDiff {
    pub fn changes(&self) -> impl Iterator<Item = &Change> {
        self.quantities.iter().chain(&self.counters)
    }

    /// Which of its figures are estimates, if any are.
    pub fn sampling_note(&self) -> Option<String> {
        let sides = self.sampled.iter().zip(self.launches).zip(["before", "after"]);
        let sides = sides.filter_map(|((sampled, all), side)| {
            let Sampled { launches, time_error_percent } = (*sampled)?;
            let part = if launches < all { format!("{launches} of {all} launches, ") } else { String::new() };
            Some(format!("{side} ({part}time {})", crate::words::error_bar(time_error_percent, 100.0, "")))
        });
        let sides = Some(crate::words::list(sides)).filter(|sides| !sides.is_empty())?;
        Some(format!("Sampled {sides}: those figures are estimates, and a small change may be none."))
    }

    pub fn has_changed(&self) -> bool {
        self.launches[0] != self.launches[1] || self.changes().any(Change::is_notable) || !self.lines.is_empty()
    }

    /// The costs that changed: time first, then those that moved most bytes.
    pub fn headline(&self) -> Vec<&Change> {
        let mut costs: Vec<_> = self.quantities.iter().filter(|it| it.is_cost && it.is_notable()).collect();
        let rank = |change: &Change| {
            let worth = change.worth_in_bytes().unwrap_or(f64::INFINITY);
            change.values().map_or(0.0, |[before, after]| worth * (after - before).abs())
        };
        costs.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        costs
    }

    /// Whether a launch changed, the nanoseconds that all gained or lost, and its largest change of any kind.
    fn rank(&self) -> (bool, f64, f64) {
        let time = self.quantities.iter().find(|it| it.unit == "ns").and_then(Change::values);
        let time = time
            .map_or(0.0, |[before, after]| (after * self.launches[1] as f64 - before * self.launches[0] as f64).abs());
        (self.changes().any(Change::is_notable), time, self.changes().map(Change::size).fold(0.0, f64::max))
    }
}

/// Pairs the items that have the same key, in order, and takes them out of `left`.
fn pair_by<T, K: Eq + Hash>(left: &mut [Vec<T>; 2], pairs: &mut Vec<[T; 2]>, key: impl Fn(&T) -> Option<K>) {
    let [before, after] = left;
    let mut places = HashMap::<K, VecDeque<usize>>::new();
    for (place, key) in after.iter().enumerate().filter_map(|(place, item)| Some((place, key(item)?))) {
        places.entry(key).or_default().push_back(place);
    }
    let mut unpaired: Vec<_> = after.drain(..).map(Some).collect();
    for item in std::mem::take(before) {
        match key(&item).and_then(|key| unpaired[places.get_mut(&key)?.pop_front()?].take()) {
            Some(other) => pairs.push([item, other]),
            None => before.push(item),
        }
    }
    after.extend(unpaired.into_iter().flatten());
}

/// By signature, then by name, then without template arguments where that leaves no choice, and last a lone kernel with a lone one.
fn pair_kernels<'s, 'a>(sides: &'s [Side<'a>; 2]) -> (Vec<[&'s Kernel<'a>; 2]>, [Vec<&'s Kernel<'a>>; 2]) {
    let (mut left, mut pairs) = (sides.each_ref().map(|side| side.kernels.iter().collect::<Vec<_>>()), Vec::new());
    let by_chip = sides.iter().all(|side| side.has_several_chips);
    let chip = |kernel: &Kernel| if by_chip { kernel.chip.clone() } else { String::new() };
    let squeezed = |text: &str| text.replace(' ', "");
    pair_by(&mut left, &mut pairs, |kernel| Some((chip(kernel), squeezed(&kernel.signature))));
    pair_by(&mut left, &mut pairs, |kernel| Some((chip(kernel), squeezed(&kernel.name))));
    for with_name in [true, false] {
        let key =
            |kernel: &Kernel| (chip(kernel), if with_name { bare(&kernel.name).to_owned() } else { String::new() });
        let mut counts = HashMap::<_, [usize; 2]>::new();
        for (side, kernels) in left.iter().enumerate() {
            kernels.iter().for_each(|kernel| counts.entry(key(kernel)).or_default()[side] += 1);
        }
        let is_alone = |own: &(String, String)| counts[own] == [1, 1];
        pair_by(&mut left, &mut pairs, |kernel| Some(key(kernel)).filter(is_alone));
    }
    (pairs, left)
}

impl Diff {
    /// `gpus` are the user's word on measured profiles. With `metrics`, only those are compared.
    pub fn new(profiles: [&Profile; 2], gpus: [Option<&Guess>; 2], metrics: &[&str]) -> Result<Self, DiffError> {
        let sides = [0, 1].map(|index| Side::new(profiles[index], gpus[index]));
        if let Some((_, which)) = sides.iter().zip(["first", "second"]).find(|(side, _)| side.kernels.is_empty()) {
            return Err(DiffError::Empty(which));
        }
        let (pairs, left) = pair_kernels(&sides);
        let [only_before, only_after] =
            [0, 1].map(|index| left[index].iter().map(|it| sides[index].title(it)).collect::<Vec<_>>());
        if pairs.is_empty() {
            let some = |names: &[String]| {
                let more = (names.len() > 4).then(|| format!("{} more", names.len() - 4));
                crate::words::list(names.iter().take(4).map(|name| bare(name).escape_debug().to_string()).chain(more))
            };
            return Err(DiffError::Disjoint(some(&only_before), some(&only_after)));
        }
        let mut kernels: Vec<_> = pairs.into_iter().map(|pair| compare(&sides, pair, metrics)).collect();
        let is_found =
            |item: &str| kernels.iter().flat_map(KernelDiff::changes).any(|change| side::picks(item, &change.name));
        if let Some(item) = metrics.iter().find(|item| !is_found(item)) {
            return Err(DiffError::Unknown((*item).to_owned()));
        }
        kernels.sort_by(|a, b| b.rank().partial_cmp(&a.rank()).unwrap_or(std::cmp::Ordering::Equal));
        let mut warnings: Vec<_> = sides.iter().flat_map(|side| side.warnings.clone()).collect();
        warnings.dedup();
        let [before, after] = sides.each_ref().map(|side| side.origin.clone());
        Ok(Self { before, after, kernels, only_before, only_after, warnings })
    }

    /// What can be said of two profiles that have no kernel in common.
    pub fn without_pairs(profiles: [&Profile; 2], gpus: [Option<&Guess>; 2], cause: &DiffError) -> Self {
        let sides = [0, 1].map(|index| Side::new(profiles[index], gpus[index]));
        let [only_before, only_after] =
            sides.each_ref().map(|side| side.kernels.iter().map(|kernel| side.title(kernel)).collect());
        let warnings = sides.iter().flat_map(|side| side.warnings.clone()).chain([cause.to_string()]).collect();
        let [before, after] = sides.map(|side| side.origin);
        Self { before, after, kernels: vec![], only_before, only_after, warnings }
    }
}

fn compare(sides: &[Side; 2], pair: [&Kernel; 2], metrics: &[&str]) -> KernelDiff {
    let [before, after] = [0, 1].map(|index| sides[index].common(pair[index]));
    let quantities = COMMON.iter().zip(before.into_iter().zip(after)).map(|(common, (before, after))| Change {
        name: common.name.to_owned(),
        label: common.label.to_owned(),
        unit: common.unit.to_owned(),
        before,
        after,
        is_cost: common.is_cost,
    });
    let is_wanted = |change: &Change| match metrics {
        [] => change.values().is_some_and(|values| values != [0.0; 2]),
        _ => change.before.or(change.after).is_some() && metrics.iter().any(|item| side::picks(item, &change.name)),
    };
    let mut seen = HashSet::new();
    let names = [0, 1].into_iter().flat_map(|index| sides[index].counters(pair[index], metrics));
    let counters = names.filter(|counter| seen.insert(counter.key.clone())).map(|counter| {
        let [before, after] = [0, 1].map(|index| sides[index].counter(pair[index], &counter.key));
        Change { label: counter.name.clone(), name: counter.name, unit: counter.unit, before, after, is_cost: false }
    });
    let mut counters: Vec<_> = counters.filter(is_wanted).collect();
    if metrics.is_empty() {
        counters.sort_by(|a, b| b.size().total_cmp(&a.size()));
        counters.sort_by_cached_key(|it| !is_about_memory(&counter_name(&it.name, &it.unit)));
    }
    let mut quantities: Vec<_> = quantities.filter(is_wanted).collect();
    let has = |name: &str| quantities.iter().any(|it| it.name == name);
    if metrics.is_empty() && (has("dram_read_bytes") || has("dram_write_bytes")) {
        quantities.retain(|it| it.name != "dram_bytes");
    }
    let (lines, buffers) = lines::compare([0, 1].map(|index| (sides[index].profile, pair[index])));
    KernelDiff {
        names: [0, 1].map(|index| sides[index].title(pair[index])),
        launches: pair.map(Kernel::launches),
        sampled: pair.map(Kernel::sampled),
        quantities,
        counters,
        lines,
        buffers,
    }
}
