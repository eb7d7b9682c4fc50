//! The default report: a table of the kernels, and a screen for each that matters.

use std::io;

use indexmap::IndexSet;
use warpgrind_chip::Checked;
use warpgrind_explain::{Group, Level, Traffic, UNMODELLED, View, groups, limit_words, unmodelled, words};
use warpgrind_metrics::{Certainty, Filter, Value, nearest_on, quantity};
use warpgrind_profile::{Operation, Profile, Space};

use crate::phrases::{self, MODELLED};
use crate::screens::{self, FEW_SCREENS, MANY_SCREENS, Screen};
use crate::text::Column::{Left, Right};
use crate::text::{Text, Tone, shortened};
use crate::{Options, overview};

const MOST_LINES: usize = 3;
const MOST_USES: usize = 3;
/// A line or a use with less than this share of the cost is left out.
const LEAST_SHARE: f64 = 0.01;
/// Notes that say more of the chip than of the kernel.
const STOCK_NOTES: [&str; 4] = ["wide-accesses", "wide-shared", "fetch-size", "partitions"];

pub(crate) fn write(profile: &Profile, options: &Options, text: &mut Text) -> io::Result<()> {
    let all: Vec<_> = profile.runs.iter().flat_map(groups).map(|it| Screen::new(it, &profile.sources)).collect();
    let mut by_time: Vec<_> = all.iter().collect();
    by_time.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    if all.len() >= MANY_SCREENS {
        overview::write(profile, &by_time, options.full, text)?;
    }
    let shows_all = options.full || all.len() <= FEW_SCREENS;
    let shown = if shows_all { all.iter().collect() } else { screens::that_matter(&by_time) };
    let (mut lacks_lines, mut advised) = (false, false);
    let mut notes = crate::answers::Notes::default();
    for screen in shown {
        let view = &screen.view;
        lacks_lines |= view.lacks_line_information();
        text.gap()?;
        kernel(profile, screen, &mut advised, text)?;
        notes.write(
            view,
            |note| note.name != UNMODELLED && (options.full || !STOCK_NOTES.contains(&note.name)),
            text,
        )?;
    }
    legend(profile, shows_all, text)?;
    if lacks_lines {
        let hint =
            "Accesses go by PTX line where a kernel has no line information. Build with -lineinfo to see source lines.";
        text.paragraph(Tone::Warning, "", hint)?;
    }
    Ok(())
}

fn kernel(profile: &Profile, screen: &Screen, advised: &mut bool, text: &mut Text) -> io::Result<()> {
    let Screen { group, view, findings, seconds } = screen;
    let only = Group { run: group.run, launches: vec![view.subject.launch], alike: true };
    text.line(Tone::Heading, &phrases::heading(profile, &only))?;
    if let Some(within) = phrases::within(view.subject.launch) {
        text.paragraph(Tone::Quiet, "  ", &format!("In {within}"))?;
    }
    if group.launches.len() > 1 {
        let (count, time) = (words::number(group.launches.len() as f64), words::duration(*seconds));
        let which = match group.alike {
            true => "A typical one of",
            false if findings.is_empty() => "The longest of",
            false => "The most wasteful of",
        };
        let kind = if group.alike { "launches that do the same work" } else { "launches that differ" };
        text.paragraph(Tone::Quiet, "  ", &format!("{which} {count} {kind}, and take {MODELLED}{time} in all."))?;
    }
    crate::sampled::write(view.subject, text)?;
    unmodelled(view.subject.launch).try_for_each(|note| text.paragraph(Tone::Warning, "  ", &note.text))?;
    text.gap()?;
    if let Some(bound) = view.bound() {
        text.paragraph(
            Tone::Plain,
            "  ",
            &format!("{MODELLED}{}. {}", words::duration(view.subject.seconds()), bound.words_after(advised)),
        )?;
    }
    crate::findings::write(findings, text)?;
    text.gap()?;
    if view.subject.launch.sites.iter().all(|site| site.access.is_none()) {
        return text.line(Tone::Plain, "  No thread accessed memory.");
    }
    if findings.is_empty() {
        let verdict = if view.has_mistakes() { "It has mistakes, but" } else { "No findings:" };
        text.line(Tone::Plain, &format!("  {verdict} nothing that it wastes would change its time."))?;
        text.gap()?;
        lines(view, text)?;
    }
    text.gap()?;
    levels(view, text)?;
    text.gap()?;
    counters(view, text)
}

/// A profiler's hit rate mixes loads with stores, so its label gives the rate of each.
fn hits_label(view: &View, cache: &str, rate: fn(&Traffic) -> (f64, f64)) -> String {
    let own = view.traffic_by(|site| {
        let is_cached = site.access.is_some() && matches!(site.class.space, Space::Global | Space::Local);
        is_cached.then_some(site.class.operation != Operation::Load)
    });
    let share = |traffic| phrases::marked(words::share(rate(traffic).0, rate(traffic).1), Certainty::Modelled);
    match (own.get(&false), own.get(&true)) {
        (Some(loads), Some(writes)) => format!("{cache} hits (loads {}, writes {})", share(loads), share(writes)),
        (None, Some(_)) => format!("{cache} hits (only writes)"),
        _ => format!("{cache} hits"),
    }
}

pub(crate) fn legend(profile: &Profile, shows_all: bool, text: &mut Text) -> io::Result<()> {
    let mut legend =
        format!("{MODELLED} marks a modelled figure: see `warpgrind accuracy`. --why METRIC takes a counter apart.");
    if !shows_all {
        legend += " Only the kernels that matter most are shown in full: -k NAME shows another, and --full shows all.";
    }
    let chips = profile.runs.iter().map(|run| &run.setup.chip);
    let unchecked: IndexSet<_> = chips.filter(|chip| chip.checked == Checked::Documents).map(|chip| &chip.id).collect();
    let unchecked = words::list(unchecked);
    if !unchecked.is_empty() {
        legend +=
            &format!(" The model of {unchecked} comes from documents, and has not been checked against readings.");
    }
    if profile.runs.iter().flat_map(|run| &run.kernels).any(|kernel| kernel.stack_estimated) {
        legend += " Spills and call frames are estimated from the number of live values: no ptxas and nvdisasm \
                   were found that can build the kernel for this GPU.";
    }
    text.gap()?;
    text.paragraph(Tone::Quiet, "", &legend)
}

fn lines(view: &View, text: &mut Text) -> io::Result<()> {
    let lines = view.lines();
    let whole: f64 = lines.iter().map(|line| line.cost).sum();
    let matters = |cost: f64| cost >= LEAST_SHARE * whole;
    let shown = lines.iter().take(MOST_LINES).filter(|line| matters(line.cost)).count().max(1).min(lines.len());
    text.line(Tone::Quiet, "  Lines, by their share of the memory system's work")?;
    for line in &lines[..shown] {
        let quoted = format!("  {}  {}", line.place, line.text.as_deref().unwrap_or_default());
        text.line(Tone::Heading, &shortened(&quoted, text.width()))?;
        let listed = line.uses.iter().take(MOST_USES).filter(|it| matters(it.traffic.cost)).count().max(1);
        for access in &line.uses[..listed] {
            let lead = format!("  {:>6}  ", words::share(access.traffic.cost, whole));
            text.paragraph(Tone::Plain, &lead, &format!("{} {}", access.words(), access.fit()))?;
        }
        rest(line.uses[listed..].iter().map(|it| it.traffic.cost), whole, "other use", text)?;
    }
    rest(lines[shown..].iter().map(|line| line.cost), whole, "other line", text)
}

/// One line for what was left out, if it adds up to anything.
fn rest(costs: impl ExactSizeIterator<Item = f64>, whole: f64, noun: &str, text: &mut Text) -> io::Result<()> {
    let (count, cost) = (costs.len(), costs.sum::<f64>());
    match count > 0 && cost >= LEAST_SHARE * whole {
        true => text
            .line(Tone::Quiet, &format!("  {:>6}  {}", words::share(cost, whole), words::counted(count as f64, noun))),
        false => Ok(()),
    }
}

fn levels(view: &View, text: &mut Text) -> io::Result<()> {
    let mut levels = view.levels();
    // Code and launch overhead get a row only where they are a visible part of DRAM's traffic.
    let dram: f64 = levels.iter().map(|level| level.traffic.dram()).sum();
    let is_own = |level: &Level| !matches!(level.stream.space, Space::Instruction | Space::Other);
    levels.retain(|level| is_own(level) || level.traffic.dram() > LEAST_SHARE * dram);
    let with_host = levels.iter().any(|level| level.traffic.host() > 0.0);
    let with_cluster = levels.iter().any(|level| level.traffic.between_sms > 0.0);
    let row = |level: &Level| {
        let Level { stream, traffic } = level;
        let is_load = stream.operation == Operation::Load;
        let counted = |bytes: f64| if bytes > 0.0 { words::bytes(bytes) } else { String::new() };
        let modelled = |bytes: f64| format!("{MODELLED}{}", words::bytes(bytes));
        let hits = |hit: f64, all: f64| match is_load && is_own(level) && all > 0.0 {
            true => phrases::marked(words::share(hit, all), Certainty::Modelled),
            false => String::new(),
        };
        let skipped = is_load && traffic.l1 > 0.0 && traffic.l1_skipped == traffic.l1;
        let mut cells = vec![stream.words(), counted(traffic.used)];
        if !stream.space.is_in_sm() {
            cells.extend([
                counted(traffic.l1),
                if skipped { "skip".to_owned() } else { hits(traffic.l1_hit, traffic.l1) },
            ]);
            if stream.space != Space::Cluster {
                cells.extend([modelled(traffic.l2), hits(traffic.l2_hit, traffic.l2), modelled(traffic.dram())]);
                cells.extend(with_host.then(|| modelled(traffic.host())));
            }
        }
        let mut cells = crate::sampled::withheld(view.subject, level, cells);
        if with_cluster && !stream.space.is_in_sm() {
            cells.insert(4, counted(traffic.between_sms));
        }
        cells
    };
    let mut heading = vec!["", "threads use", "L1 moves", "hits"];
    heading.extend(with_cluster.then_some("to other SMs"));
    heading.extend(["L2 moves", "hits", "DRAM"].into_iter().chain(with_host.then_some("host")));
    let columns = [Left, Right, Right, Right, Right, Right, Right, Right, Right];
    let rows: Vec<_> = levels.iter().map(row).collect();
    text.table(2, &columns, &heading, &rows)?;

    let own = Traffic::of(view.subject, view.subject.launch.sites.iter().filter(|site| site.access.is_some()));
    let is_much_of_the_stores = own.left_in_l2 > 0.1 * (own.left_in_l2 + own.dram_write + own.host_write);
    if is_much_of_the_stores && own.left_in_l2 > LEAST_SHARE * dram {
        let left = words::bytes(own.left_in_l2);
        text.paragraph(
            Tone::Quiet,
            "  ",
            &format!("{MODELLED}{left} of stored data is still in L2 at the end, and not yet in DRAM."),
        )?;
    }
    Ok(())
}

/// The figures that people look for first in the chip's own profiler.
fn counters(view: &View, text: &mut Text) -> io::Result<()> {
    let subject = view.subject;
    let l1_hits = hits_label(view, "L1", |traffic| (traffic.l1_hit, traffic.l1));
    let l2_hits = hits_label(view, "L2", |traffic| (traffic.l2_hit, traffic.l2));
    let has = |filter: Filter| quantity::INSTRUCTIONS.of(filter).total(subject) > 0.0;
    let is_old = nearest_on("gpu__time_duration.sum", subject.chip()).is_none();
    let time = format!("time, set by {}", limit_words(view.limit()));
    let listed = [
        ("load transactions", "gld_transactions", is_old && has(Filter::GLOBAL.loads())),
        ("L1 hits of loads", "global_hit_rate", is_old),
        ("L1 hits, local", "local_hit_rate", is_old),
        ("L2 hits of loads", "l2_l1_read_hit_rate", is_old),
        ("DRAM reads", "dram_read_throughput", is_old),
        ("shared bytes used", "shared_efficiency", is_old && has(Filter::SHARED)),
        ("load sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum", !is_old && has(Filter::GLOBAL.loads())),
        ("store sectors", "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum", !is_old && has(Filter::GLOBAL.stores())),
        ("bank conflicts", "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum", !is_old && has(Filter::SHARED)),
        (&l1_hits, "l1tex__t_sector_hit_rate.pct", !is_old),
        (&l2_hits, "lts__t_sector_hit_rate.pct", !is_old),
        ("DRAM, of its peak", "dram__throughput.avg.pct_of_peak_sustained_elapsed", !is_old),
        (&time, "gpu__time_duration.sum", !is_old),
    ];
    let rows = listed.into_iter().filter(|row| row.2).filter_map(|(label, name, _)| {
        let metric = nearest_on(name, subject.chip())?;
        let value = match (metric.value(subject), metric.unit.as_str()) {
            (Value::Number(percent), "%") => words::share(percent, 100.0),
            (value, "sector" | "line") => phrases::value(&value, ""),
            (value, unit) => phrases::value(&value, unit),
        };
        Some(vec![
            label.to_owned(),
            crate::sampled::with_bar(phrases::marked(value, metric.certainty()), &metric, subject),
            metric.name,
        ])
    });
    let mut rows: Vec<_> = rows.collect();
    if is_old && subject.launch.cycles > 0 {
        rows.push(vec![time.clone(), format!("{MODELLED}{}", words::duration(subject.seconds()))]);
    }
    let profiler = if is_old { "nvprof's name" } else { "Nsight Compute's name" };
    text.table(2, &[Left, Right, Left], &["", "", profiler], &rows)
}
