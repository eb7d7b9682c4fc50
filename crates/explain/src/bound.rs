//! What limits a launch, how far it is from the chip's best, and where its time goes.

use std::collections::BTreeMap;

use serde::Serialize;
use warpgrind_metrics::{Subject, efforts, facts};
use warpgrind_profile::{Activity, Effort, Limit, LineEffort};

use crate::{Place, View, words};

/// A unit that is busy for this share of the launch is at the chip's limit.
const NEAR_PEAK: f64 = 0.8;
/// A unit that is less busy is not worth naming.
const NOTABLE: f64 = 0.005;
const AT_PEAK: &str = " That is near the chip's peak, so only less work for it will help.";

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Bound {
    pub limit: Limit,
    /// Whether the limit is a unit that is nearly always busy, all over the chip.
    pub near_peak: bool,
    /// The busiest first.
    pub units: Vec<UnitUse>,
    pub words: String,
}

impl Bound {
    /// Its words, without the advice on peaks if the report has `advised` already.
    pub fn words_after(&self, advised: &mut bool) -> &str {
        self.words.strip_suffix(AT_PEAK).filter(|_| std::mem::replace(advised, true)).unwrap_or(&self.words)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct UnitUse {
    pub unit: Limit,
    pub name: &'static str,
    /// Of the launch's time after its overhead, on the SM or slice that had most to do.
    pub busy: f64,
}

/// One line's part in the launch's time, which is its part in the warps' time.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct TimedLine {
    pub place: Place,
    pub seconds: f64,
    pub instructions: u64,
    /// What its warps mostly do.
    pub state: &'static str,
}

/// Follows "limited by".
pub fn limit_words(limit: Limit) -> &'static str {
    match limit {
        Limit::Launch => "launch overhead",
        Limit::Blocks => "starting blocks",
        Limit::Issue => "instructions",
        Limit::Fp32 => "the FP32 units",
        Limit::Integer => "the integer units",
        Limit::Fp64 => "the FP64 units",
        Limit::Special => "the special-function units",
        Limit::Tensor => "the tensor cores",
        Limit::Address => "barriers and constant loads",
        Limit::L1 => "L1/shared memory",
        Limit::L2 => "L2",
        Limit::Cluster => "the network between SMs",
        Limit::Atomics => "atomics in L2",
        Limit::Dram => "DRAM",
        Limit::Host => "the host link",
        Limit::Latency => "latency",
    }
}

/// The unit behind a limit, and its verb.
fn unit_words(unit: Limit) -> (&'static str, &'static str) {
    match unit {
        Limit::Blocks => ("the block scheduler", "is"),
        Limit::Issue => ("the warp schedulers", "are"),
        Limit::Address => ("their unit", "is"),
        Limit::Atomics => ("one slice of L2", "is"),
        Limit::Fp32 | Limit::Integer | Limit::Fp64 | Limit::Special | Limit::Tensor => (limit_words(unit), "are"),
        _ => (limit_words(unit), "is"),
    }
}

pub(crate) fn state_words(state: Effort) -> &'static str {
    if state == Effort::Instructions { "issuing instructions" } else { efforts::words(state) }
}

pub(crate) fn states() -> impl Iterator<Item = Effort> {
    Effort::STALLS.iter().copied().chain([Effort::Instructions])
}

/// The launch's time, without what every launch takes.
pub(crate) fn running_cycles(subject: Subject) -> f64 {
    let overhead = subject.launch.busy.launch.max(subject.chip().latency.launch.into());
    subject.launch.cycles.saturating_sub(overhead).max(1) as f64
}

/// The share of that for which the average SM had a warp.
pub(crate) fn active_share(subject: Subject, activity: &Activity) -> f64 {
    (activity.sm_cycles as f64 / f64::from(subject.chip().sm.count) / running_cycles(subject)).min(1.0)
}

impl View<'_> {
    /// What sets one launch's modelled time.
    pub fn limit(&self) -> Limit {
        self.subject.launch.busy.limit(self.subject.launch.cycles).0
    }

    /// None for a profile that does not say how busy the units were.
    pub fn bound(&self) -> Option<Bound> {
        let (subject, limit) = (self.subject, self.limit());
        let (activity, running) = (subject.launch.activity.as_ref()?, running_cycles(subject));
        let used = |(unit, cycles): (Limit, u64)| UnitUse {
            unit,
            name: limit_words(unit),
            busy: (cycles as f64 / running).min(1.0),
        };
        let mut units: Vec<_> =
            subject.launch.busy.units().into_iter().map(used).filter(|it| it.busy >= NOTABLE).collect();
        units.sort_by(|a, b| b.busy.total_cmp(&a.busy));
        let (sms, blocks) = (f64::from(subject.chip().sm.count), facts::blocks(subject));
        let busy = |unit: Limit| units.iter().find(|it| it.unit == unit).map_or(0.0, |it| it.busy);
        let is_chip_wide = matches!(limit, Limit::Dram | Limit::Host | Limit::L2);
        let near_peak = !matches!(limit, Limit::Blocks | Limit::Atomics)
            && busy(limit) * if is_chip_wide { 1.0 } else { active_share(subject, activity) } >= NEAR_PEAK;

        let clause = |unit: Limit| {
            let (name, verb) = unit_words(unit);
            format!("{name} {verb} {} busy", words::share(busy(unit), 1.0))
        };
        let mut text = format!("Limited by {}: ", limit_words(limit));
        text += &match limit {
            Limit::Launch => format!("the kernel itself takes only ~{}", self.duration(running)),
            Limit::Latency => {
                let all: u64 = states().map(|state| activity.total(state)).sum();
                let most = states().max_by_key(|&state| activity.total(state)).unwrap_or(Effort::Instructions);
                let share = words::share(activity.total(most) as f64, all.max(1) as f64);
                let busiest =
                    units.first().map(|it| format!(", and no unit is more than {} busy", words::share(it.busy, 1.0)));
                format!("warps spend {share} of their time {}{}", state_words(most), busiest.unwrap_or_default())
            }
            _ => {
                let (name, verb) = unit_words(limit);
                let name = if name != limit_words(limit) {
                    name
                } else if verb == "is" {
                    "it"
                } else {
                    "they"
                };
                // Arithmetic is set beside DRAM, and all else beside the arithmetic.
                let arithmetic = [Limit::Fp32, Limit::Fp64, Limit::Tensor];
                let most = arithmetic.into_iter().max_by(|a, b| busy(*a).total_cmp(&busy(*b))).unwrap_or(Limit::Fp32);
                let is_for_integers = most == Limit::Fp32
                    && activity.total(Effort::FloatFmas) < 8 * activity.total(Effort::FmaInstructions);
                let other = if arithmetic.contains(&limit) || busy(most) < NOTABLE || is_for_integers {
                    Limit::Dram
                } else {
                    most
                };
                let contrast = (other != limit).then(|| format!(", while {}", clause(other)));
                format!("{name} {verb} {} busy{}", words::share(busy(limit), 1.0), contrast.unwrap_or_default())
            }
        };
        text += ".";
        if blocks < sms && limit != Limit::Launch {
            text += &format!(" It runs on {} of {} SMs.", words::number(blocks), words::number(sms));
        } else if near_peak {
            text += AT_PEAK;
        }
        Some(Bound { limit, near_peak, units, words: text })
    }

    pub(crate) fn duration(&self, cycles: f64) -> String {
        words::duration(cycles / (f64::from(self.subject.chip().sm.clock_mhz) * 1e6))
    }

    pub(crate) fn place_of_line(&self, line: &LineEffort) -> Option<Place> {
        let kernel = self.subject.kernel();
        kernel.lines.get(line.line).map(|code| Place::among(&code.source, &kernel.ptx_name, code.ptx_line))
    }

    /// The longest first. With the launch's overhead, they add up to its time.
    pub fn timed_lines(&self) -> Vec<TimedLine> {
        let Some(activity) = &self.subject.launch.activity else { return vec![] };
        let mut places = BTreeMap::<Place, Vec<&LineEffort>>::new();
        for line in &activity.lines {
            if let Some(place) = self.place_of_line(line) {
                places.entry(place).or_default().push(line);
            }
        }
        let all: u64 = places.values().flatten().map(|line| line.warp_cycles()).sum();
        let seconds = running_cycles(self.subject) / (f64::from(self.subject.chip().sm.clock_mhz) * 1e6);
        let timed = places.into_iter().map(|(place, lines)| {
            let of = |state: Effort| lines.iter().map(|line| line.of(state)).sum::<u64>();
            TimedLine {
                place,
                seconds: seconds * states().map(of).sum::<u64>() as f64 / all.max(1) as f64,
                instructions: of(Effort::Instructions),
                state: state_words(states().max_by_key(|&state| of(state)).unwrap_or(Effort::Instructions)),
            }
        });
        let mut timed: Vec<_> = timed.collect();
        timed.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
        timed
    }
}
