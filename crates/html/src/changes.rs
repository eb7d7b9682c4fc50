//! What `diff` found, for the page that puts launches side by side.

use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;
use warpgrind_explain::diff::{Change, Diff, Figure, KernelDiff, LineChange, Shift};
use warpgrind_explain::words;

use crate::figure::{Shown, with_unit};
use crate::index::{Entry, Index, LaunchPlace};
use crate::source::clipped;
use crate::summary::Item;

const MOST_LINES: usize = 12;

/// Each pair is before and after.
#[derive(Serialize)]
pub struct Changes {
    origins: [String; 2],
    /// The one that changed most first.
    kernels: Vec<KernelChange>,
    unpaired: [Vec<String>; 2],
}

#[derive(Serialize)]
struct KernelChange {
    names: [String; 2],
    counts: [u64; 2],
    has_changed: bool,
    sampled: Option<String>,
    /// For one launch, averaged over the kernel's.
    items: [Vec<Item>; 2],
    /// The one that stands for the kernel's longest kind of launch.
    launches: [Option<LaunchPlace>; 2],
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    title: String,
    code: [Option<String>; 2],
    sentences: Vec<String>,
}

impl Changes {
    /// `sides` are the entries of each profile.
    pub fn new(diff: &Diff, sides: &[Range<usize>], index: &Index) -> Self {
        let longest = [0, 1].map(|side| longest_by_title(sides[side].clone(), index));
        let change = |kernel: &KernelDiff| KernelChange {
            names: kernel.names.clone(),
            counts: kernel.launches,
            has_changed: kernel.has_changed(),
            sampled: kernel.sampling_note(),
            items: [0, 1].map(|side| items(kernel, side)),
            launches: [0, 1]
                .map(|side| longest[side].get(&kernel.names[side]).map(|&at| [at, index.entries[at].shown])),
            lines: kernel.lines.iter().take(MOST_LINES).filter_map(line).collect(),
        };
        Self {
            origins: [&diff.before, &diff.after].map(|origin| origin.description.clone()),
            kernels: diff.kernels.iter().map(change).collect(),
            unpaired: [diff.only_before.clone(), diff.only_after.clone()],
        }
    }
}

/// A diff calls a kernel by its name, and by its chip too where a profile has several.
fn longest_by_title(entries: Range<usize>, index: &Index) -> HashMap<String, usize> {
    let time = |at: &usize| index.entries[*at].launches.iter().filter_map(|launch| launch.seconds).sum::<f64>();
    let mut entries: Vec<_> = entries.map(|at| (time(&at), at)).collect();
    entries.sort_by(|a, b| a.0.total_cmp(&b.0));
    let titles = |(_, at): (f64, usize)| {
        let Entry { name, device, .. } = &index.entries[at];
        let device = &index.devices[*device];
        [name.clone(), format!("{name} on {}", device.label), format!("{name} on {}", device.name)]
            .map(|title| (title, at))
    };
    entries.into_iter().flat_map(titles).collect()
}

fn items(kernel: &KernelDiff, side: usize) -> Vec<Item> {
    let item = |heading: &str, change: &Change| {
        let Figure { value, certainty } = [change.before, change.after][side]?;
        Some(Item {
            heading: heading.to_owned(),
            label: change.label.clone(),
            value: Shown::new(with_unit(value, &change.unit), certainty),
            amount: Some(value),
            weight: change.worth_in_bytes().filter(|_| change.is_cost),
        })
    };
    let counters =
        kernel.counters.iter().filter(|change| change.is_notable()).filter_map(|change| item("counters", change));
    kernel.quantities.iter().filter_map(|change| item("", change)).chain(counters).collect()
}

fn line(change: &LineChange) -> Option<Line> {
    let (at, history) = match (&change.before, &change.after) {
        (Some(before), Some(after)) if before.place.to_string() == after.place.to_string() => (after, String::new()),
        (Some(before), Some(after)) => (after, format!(" (was {})", before.place)),
        (None, after) => (after.as_ref()?, " (new)".to_owned()),
        (Some(before), None) => (before, " (gone)".to_owned()),
    };
    let shift = |&Shift { level, before, after }: &Shift| match level {
        "passes" => format!("passes {} → {}", words::number(before.round()), words::number(after.round())),
        "L1" => format!("L1 {} → {}", words::bytes(before), words::bytes(after)),
        _ => format!("{level} ~{} → ~{}", words::bytes(before), words::bytes(after)),
    };
    let shifts = change.shifts.iter().map(shift).collect::<Vec<_>>().join(", ");
    Some(Line {
        title: format!("{}{history}: {}", at.place, change.access),
        code: [&change.before, &change.after].map(|side| side.as_ref()?.text.as_deref().map(clipped)),
        sentences: [shifts].into_iter().chain(change.causes.iter().cloned()).collect(),
    })
}
