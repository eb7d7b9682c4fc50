//! `warpgrind diff A B`, as text, CSV and JSON. docs/comparing.md gives the schema.

use std::io::{self, Write};

use serde::Serialize;
use warpgrind_chip::Guess;
use warpgrind_explain::diff::{Change, Diff, DiffError, Figure, KernelDiff, LineChange, Shift};
use warpgrind_explain::{Outcome, words};
use warpgrind_metrics::Certainty;
use warpgrind_profile::Profile;

use crate::growth::Gate;
use crate::layouts::inert;
use crate::measured::launch_count;
use crate::measured::readings::number;
use crate::phrases::{MODELLED, marked};
use crate::text::Column::{Left, Right};
use crate::text::{Text, Tone, shortened};
use crate::{Error, Options, Terminal, Verdict, assertions};

/// The version of the schema of `diff --json`.
const JSON_FORMAT: u32 = 1;
const MOST_KERNELS: usize = 10;
const MOST_LINES: usize = 5;
const MOST_COUNTERS: usize = 10;

/// What to compare. Each pair is the profile before, and the one after.
pub struct Versions<'a> {
    pub names: [String; 2],
    pub profiles: [&'a Profile; 2],
    /// The user's word on where a real profiler's file came from.
    pub gpus: [Option<&'a Guess>; 2],
    /// In percent.
    pub max_growth: Option<f64>,
}

#[derive(Serialize)]
struct Json<'a> {
    warpgrind_diff: u32,
    #[serde(flatten)]
    diff: &'a Diff,
    growth: Option<&'a Gate>,
    assertions: &'a [Outcome],
    failed: bool,
}

pub fn diff(versions: &Versions, options: &Options, terminal: Terminal, out: &mut dyn Write) -> Result<Verdict, Error> {
    if options.ledger || options.page.is_some() || !options.why.is_empty() {
        return Err(Error::Unsuited(
            "--why, --ledger and --page are for one profile, which `warpgrind report FILE` takes",
        ));
    }
    if options.layout.is_nvprofs()
        || options.layout.print_summary == Some(true)
        || !options.layout.sections().is_empty()
    {
        return Err(Error::Unsuited(
            "sections, summaries and traces are for one profile; --metrics chooses what to compare",
        ));
    }
    let has_gate = versions.max_growth.is_some() || !options.assertions.is_empty();
    let metrics: Vec<_> = options.items().map(|(item, _)| item).collect();
    let (diff, mismatch) = match Diff::new(versions.profiles, versions.gpus, &metrics) {
        // A gate gives its verdict, in JSON too, even if no kernel is left to compare.
        Err(error @ (DiffError::Empty(_) | DiffError::Disjoint(..))) if options.json && has_gate => {
            (Diff::without_pairs(versions.profiles, versions.gpus, &error), true)
        }
        other => (other?, false),
    };
    let gate = versions.max_growth.map(|limit| Gate::new(&diff, &versions.names, limit, !metrics.is_empty()));
    let outcomes: Vec<_> = options.assertions.iter().map(|assertion| assertion.check(versions.profiles[1])).collect();
    let failed =
        mismatch || outcomes.iter().any(|outcome| outcome.failed) || gate.as_ref().is_some_and(|gate| gate.failed);
    let mut text = Text::new(terminal, out);
    if options.json {
        let json =
            Json { warpgrind_diff: JSON_FORMAT, diff: &diff, growth: gate.as_ref(), assertions: &outcomes, failed };
        serde_json::to_writer_pretty(text.raw(), &json).map_err(io::Error::from)?;
        writeln!(text.raw())?;
    } else {
        if options.csv {
            as_csv(&diff, &mut text)?
        } else {
            as_text(&diff, versions, !metrics.is_empty(), &mut text)?
        }
        gate.iter().try_for_each(|gate| gate.write(options.csv, &mut text))?;
        assertions::write(&outcomes, options.csv, &mut text)?;
    }
    text.finish()?;
    Ok(Verdict { failed })
}

pub(crate) fn title(kernel: &KernelDiff) -> String {
    match kernel.names.each_ref().map(|name| shortened(name, 72)) {
        [before, after] if before == after => after,
        [before, after] => format!("{before} → {after}"),
    }
}

/// Such as "+12%", "×8" or "−3 points".
pub(crate) fn trend(change: &Change) -> String {
    let (Some([before, after]), Some(growth)) = (change.values(), change.growth()) else {
        return "has no value to compare".to_owned();
    };
    let (sign, tenths) =
        (if after > before { '+' } else { '−' }, |value: f64| words::number((value.abs() * 10.0).round() / 10.0));
    match () {
        _ if before == after => "same".to_owned(),
        _ if change.unit == "%" => format!("{sign}{} points", tenths(after - before)),
        _ if before == 0.0 => "up from 0".to_owned(),
        _ if growth >= 100.0 => format!("×{}", tenths(after / before)),
        _ if after == 0.0 => "down to 0".to_owned(),
        _ if growth <= -90.0 && after > 0.0 => format!("÷{}", tenths(before / after)),
        _ if growth.abs() < 0.05 => format!("{sign}<0.1%"),
        _ => format!("{sign}{}%", tenths(growth)),
    }
}

fn as_text(diff: &Diff, versions: &Versions, named: bool, text: &mut Text) -> io::Result<()> {
    for ((lead, name), origin) in
        ["before  ", "after   "].into_iter().zip(&versions.names).zip([&diff.before, &diff.after])
    {
        text.paragraph(Tone::Quiet, lead, &format!("{name}, {}", origin.description))?;
    }
    diff.warnings.iter().try_for_each(|warning| text.paragraph(Tone::Warning, "warning: ", warning))?;
    let (comparable, apart): (Vec<_>, Vec<_>) =
        diff.kernels.iter().partition(|kernel| kernel.changes().next().is_some());
    let (changed, same): (Vec<_>, Vec<_>) = comparable.into_iter().partition(|kernel| named || kernel.has_changed());
    let shown = if named { changed.len() } else { changed.len().min(MOST_KERNELS) };
    changed[..shown].iter().try_for_each(|kernel| one_kernel(kernel, named, text))?;
    text.gap()?;
    let with_mark = |kernel: &KernelDiff| title(kernel) + if kernel.sampled == [None; 2] { "" } else { " (sampled)" };
    let titles = |kernels: &[&KernelDiff]| kernels.iter().map(|kernel| with_mark(kernel)).collect::<Vec<_>>();
    let short = |names: &[String]| names.iter().map(|name| shortened(name, 72)).collect();
    for (lead, names) in [
        ("Also changed (-k NAME shows one)", titles(&changed[shown..])),
        ("No figure changed by more than 1% in", titles(&same)),
        ("The profiles have no figure in common for", titles(&apart)),
        ("Only before", short(&diff.only_before)),
        ("Only after", short(&diff.only_after)),
    ] {
        let more = (names.len() > MOST_KERNELS).then(|| format!("{} more", names.len() - MOST_KERNELS));
        let list = words::list(names.iter().take(MOST_KERNELS).cloned().chain(more));
        if !names.is_empty() {
            text.paragraph(Tone::Plain, "", &format!("{lead}: {list}."))?;
        }
    }
    if shown > 0 {
        let modelled =
            (diff.before.simulated || diff.after.simulated).then(|| format!(" {MODELLED} marks a modelled one."));
        text.paragraph(
            Tone::Quiet,
            "",
            &format!("Figures are for one launch, averaged over a kernel's launches.{}", modelled.unwrap_or_default()),
        )?;
    }
    Ok(())
}

fn one_kernel(kernel: &KernelDiff, named: bool, text: &mut Text) -> io::Result<()> {
    let headline = kernel.headline().into_iter().take(3).map(|change| format!("{} {}", change.label, trend(change)));
    let headline =
        Some(headline.collect::<Vec<_>>().join(", ")).filter(|it| !it.is_empty()).map(|it| format!(": {it}"));
    text.gap()?;
    text.paragraph(Tone::Heading, "", &format!("{}{}", title(kernel), headline.unwrap_or_default()))?;
    kernel.sampling_note().iter().try_for_each(|note| text.paragraph(Tone::Warning, "  ", note))?;
    let figures = |name: &str| kernel.quantities.iter().find(|it| it.name == name).and_then(Change::values);
    let [before, after] = kernel.launches;
    if before != after {
        let total = |(time, count): (f64, u64)| words::duration(time * count as f64 / 1e9);
        let time = figures("time")
            .map(|[old, new]| format!(", which take {} → {} in all", total((old, before)), total((new, after))));
        text.paragraph(
            Tone::Plain,
            "  ",
            &format!("{} → {}{}.", words::number(before as f64), launch_count(after), time.unwrap_or_default()),
        )?;
    }
    if let (Some(hits), Some(bytes)) = (figures("l1_load_hit_rate"), figures("l1_load_bytes"))
        && (hits[1] - hits[0]).abs() > 5.0
        && (hits[1] > hits[0]) == (bytes[1] > bytes[0])
        && bytes[0].max(bytes[1]) > 1.2 * bytes[0].min(bytes[1])
    {
        text.paragraph(Tone::Plain, "  ", "The version with the higher L1 hit rate also moves more bytes, so the rate is no measure of which is better.")?;
    }
    kernel.lines.iter().take(MOST_LINES).try_for_each(|line| one_line(line, text))?;
    if kernel.lines.len() > MOST_LINES {
        text.line(
            Tone::Quiet,
            &format!("  and {} smaller changes, which --json lists", kernel.lines.len() - MOST_LINES),
        )?;
    }
    if kernel.buffers.len() > 1 && kernel.buffers.len() < kernel.lines.len() {
        let rows: Vec<_> =
            kernel.buffers.iter().take(MOST_LINES).map(|it| vec![it.name.clone(), shifts(&it.shifts)]).collect();
        text.gap()?;
        text.table(2, &[Left, Left], &["By buffer", ""], &rows)?;
    }
    let counters: Vec<_> = kernel.counters.iter().filter(|change| named || change.is_notable()).collect();
    let shown = if named { counters.len() } else { counters.len().min(MOST_COUNTERS) };
    let (moved, steady): (Vec<_>, Vec<_>) = kernel.quantities.iter().partition(|change| named || change.is_notable());
    table("", moved.into_iter(), text)?;
    if !steady.is_empty() {
        let labels = words::list(steady.iter().map(|change| &change.label));
        text.paragraph(Tone::Quiet, "  ", &format!("Within 1%: {labels}."))?;
    }
    table("Counters", counters[..shown].iter().copied(), text)?;
    if shown < counters.len() {
        text.line(Tone::Quiet, &format!("  and {} smaller changes, which --csv lists", counters.len() - shown))?;
    }
    Ok(())
}

fn shifts(shifts: &[Shift]) -> String {
    let shift = |&Shift { level, before, after }: &Shift| match level {
        "passes" => format!("passes {} → {}", words::number(before.round()), words::number(after.round())),
        "L1" => format!("L1 {} → {}", words::bytes(before), words::bytes(after)),
        _ => format!("{level} {MODELLED}{} → {MODELLED}{}", words::bytes(before), words::bytes(after)),
    };
    shifts.iter().map(shift).collect::<Vec<_>>().join(", ")
}

fn one_line(line: &LineChange, text: &mut Text) -> io::Result<()> {
    let (at, history) = match (&line.before, &line.after) {
        (Some(before), Some(after)) if before.place.to_string() == after.place.to_string() => (after, String::new()),
        (Some(before), Some(after)) => (after, format!(" (was {})", before.place)),
        (None, Some(after)) => (after, " (new)".to_owned()),
        (Some(before), None) => (before, " (gone)".to_owned()),
        (None, None) => return Ok(()),
    };
    let room = text.width() - 10;
    text.gap()?;
    text.line(Tone::Plain, &format!("  {}{history}  {}", at.place, line.access))?;
    let [old, new] = [&line.before, &line.after].map(|side| side.as_ref().and_then(|it| it.text.as_deref()));
    let quotes =
        if old == new { [None, new.map(|it| (' ', it))] } else { [old.map(|it| ('-', it)), new.map(|it| ('+', it))] };
    quotes
        .into_iter()
        .flatten()
        .try_for_each(|(mark, code)| text.line(Tone::Quiet, &format!("    {mark} {}", shortened(code, room))))?;
    text.paragraph(Tone::Plain, "    ", &shifts(&line.shifts))?;
    line.causes.iter().try_for_each(|cause| text.paragraph(Tone::Plain, "    ", cause))
}

fn table<'a>(title: &str, changes: impl Iterator<Item = &'a Change>, text: &mut Text) -> io::Result<()> {
    let row = |change: &Change| {
        let figure = |figure: Option<Figure>| {
            figure.map_or("n/a".to_owned(), |it| marked(number(it.value, &change.unit), it.certainty))
        };
        vec![
            change.label.clone(),
            figure(change.before),
            figure(change.after),
            change.values().map(|_| trend(change)).unwrap_or_default(),
        ]
    };
    let rows: Vec<_> = changes.map(row).collect();
    if rows.is_empty() {
        return Ok(());
    }
    text.gap()?;
    text.table(2, &[Left, Right, Right, Right], &[title, "before", "after", "change"], &rows)
}

fn as_csv(diff: &Diff, text: &mut Text) -> io::Result<()> {
    let alone = [("first", &diff.only_before), ("second", &diff.only_after)];
    let alone = alone
        .into_iter()
        .flat_map(|(which, names)| names.iter().map(move |name| format!("{name} is only in the {which} profile.")));
    diff.warnings
        .iter()
        .cloned()
        .chain(alone)
        .try_for_each(|warning| text.line(Tone::Warning, &format!("==WARNING== {warning}")))?;
    let mut notes = diff.kernels.iter().filter_map(|kernel| Some((title(kernel), kernel.sampling_note()?)));
    notes.try_for_each(|(title, note)| text.line(Tone::Warning, &format!("==NOTE== {title}: {note}")))?;
    let mut csv = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(text.raw());
    let titles = "Kernel Before,Kernel After,Launches Before,Launches After,Metric Name,Metric Unit,Before,After,Growth %,Certainty Before,Certainty After";
    csv.write_record(titles.split(','))?;
    let certainty = |figure: Option<Figure>| match figure.map(|it| it.certainty) {
        Some(Certainty::Counted) => "counted",
        Some(Certainty::Modelled) => "modelled",
        Some(Certainty::Measured) => "measured",
        None => "",
    };
    for (kernel, change) in diff.kernels.iter().flat_map(|kernel| kernel.changes().map(move |change| (kernel, change)))
    {
        let sides = [change.before, change.after];
        let growth = change
            .growth()
            .filter(|growth| growth.is_finite())
            .map_or("n/a".to_owned(), |growth| format!("{growth:.2}"));
        let cells = (kernel.names.iter().map(|name| inert(name)))
            .chain(kernel.launches.map(|count| count.to_string()))
            .chain([inert(&change.name), inert(&change.unit)])
            .chain(sides.map(|side| side.map_or("n/a".to_owned(), |it| it.value.to_string())))
            .chain([growth])
            .chain(sides.map(|side| certainty(side).to_owned()));
        csv.write_record(cells)?;
    }
    csv.flush()
}
