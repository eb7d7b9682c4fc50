//! One of the two profiles. A simulated launch is read through the profilers' names too, so like is held against like.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::Regex;
use warpgrind_chip::{Chip, Guess};
use warpgrind_metrics::{Certainty, Expr, Metric, Subject, Value, expand, facts, nearest_on};
use warpgrind_profile::{Launch, Profile, Run};

use super::common::{COMMON, Common};
use super::{Figure, Origin, Sampled};
use crate::measured::names::{TIME, counter_of};
use crate::measured::quantities::Quantities;
use crate::measured::{
    Amount, Hardware, Member, Readings, Session, Source, counter_name, is_called, kernel_names, sessions,
};
use crate::{variants, words};

/// A kernel's launches on one chip.
pub(super) struct Kernel<'a> {
    pub name: String,
    pub signature: String,
    pub chip: String,
    /// Those of each process.
    pub simulated: Vec<(&'a Run, Vec<&'a Launch>)>,
    /// With their session's index and their readings.
    measured: Vec<(usize, Member<'a>, Readings<'a>)>,
}

pub(super) struct Counter {
    /// The same for all its spellings.
    pub key: String,
    pub name: String,
    pub unit: String,
}

pub(super) struct Side<'a> {
    pub profile: &'a Profile,
    pub origin: Origin,
    pub warnings: Vec<String>,
    pub kernels: Vec<Kernel<'a>>,
    pub has_several_chips: bool,
    sessions: Vec<Session<'a>>,
    metrics: RefCell<Found>,
}

/// By chip and name, since finding a metric is slow.
type Found = HashMap<(String, String), Option<Rc<Metric>>>;

/// Whether an item of `--metrics` stands for this name.
pub(super) fn picks(item: &str, name: &str) -> bool {
    let base = name.split('.').next().unwrap_or(name);
    match item.strip_prefix("regex:") {
        Some(pattern) => Regex::new(pattern).is_ok_and(|it| it.is_match(name) || it.is_match(base)),
        None => item == "all" || item == name || item == base || counter_name(item, "") == counter_name(name, ""),
    }
}

impl Kernel<'_> {
    pub fn launches(&self) -> u64 {
        let measured = self.measured.iter().map(|(_, member, _)| member.launches()).fold(0, u64::saturating_add);
        measured.saturating_add(self.subjects().count() as u64)
    }

    pub fn sampled(&self) -> Option<Sampled> {
        let launches = self.subjects().filter(|it| it.launch.sampling.is_some()).count() as u64;
        (launches != 0).then(|| {
            let error: f64 = self.subjects().filter_map(|it| Expr::from(facts::CYCLES).error(it)).sum();
            let cycles: f64 = self.subjects().map(|it| it.launch.cycles as f64).sum();
            Sampled { launches, time_error_percent: 100.0 * error / cycles.max(1.0) }
        })
    }

    fn subjects(&self) -> impl Iterator<Item = Subject<'_>> {
        self.simulated.iter().flat_map(|(run, launches)| launches.iter().map(|launch| Subject { run, launch }))
    }
}

/// The average of launches' values. It is unknown if none has one.
#[derive(Clone, Default)]
struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    fn add(&mut self, amount: &Amount, weight: f64) {
        if let Some(value) = amount.get() {
            self.sum += value * weight;
            self.weight += weight;
        }
    }

    fn figure(&self, certainty: Certainty) -> Option<Figure> {
        // Twelve digits drop the noise of dividing, so that equal figures compare equal.
        let value = format!("{:.11e}", self.sum / self.weight).parse().ok().filter(|value: &f64| value.is_finite())?;
        Some(Figure { value, certainty })
    }
}

impl<'a> Side<'a> {
    pub fn new(profile: &'a Profile, gpu: Option<&Guess>) -> Self {
        let (variants, sessions) = (variants(profile), sessions(profile, gpu));
        let (mut kernels, mut places) = (Vec::<Kernel>::new(), HashMap::new());
        let mut place = |kernels: &mut Vec<Kernel>, chip: &str, name: &str, signature: &str| {
            *places.entry((chip.to_owned(), signature.to_owned())).or_insert_with(|| {
                let (name, signature, chip) = (name.to_owned(), signature.to_owned(), chip.to_owned());
                kernels.push(Kernel { name, signature, chip, simulated: vec![], measured: vec![] });
                kernels.len() - 1
            })
        };
        for run in &profile.runs {
            let chip = variants.iter().find(|variant| variant.holds(run)).map(|it| it.label()).unwrap_or_default();
            for (kernel, launches) in run.kernels.iter().zip(run.launches_by_kernel()) {
                if !launches.is_empty() {
                    let place = place(&mut kernels, &chip, &kernel.name, &kernel.signature);
                    kernels[place].simulated.push((run, launches));
                }
            }
        }
        for (index, session) in sessions.iter().enumerate() {
            for batch in session.kernels() {
                let signature = kernel_names(&batch.members[0].launch.kernel).signature;
                let place = place(&mut kernels, &session.hardware.description, &batch.name, &signature);
                kernels[place].measured.extend(batch.members.iter().map(|&it| (index, it, Readings::new(it.launch))));
            }
        }
        let simulated = variants.iter().map(|variant| format!("simulated on {}{}", variant.chip.name, variant.suffix));
        let measured =
            sessions.iter().map(|it| format!("measured by {} on {}", it.tool.name(), it.hardware.description));
        let description = words::list(simulated.chain(measured));
        let origin = Origin { description, simulated: sessions.is_empty(), missing: profile.missing() };
        let others = sessions.iter().flat_map(Session::warnings).filter(|warning| !origin.missing.contains(warning));
        let warnings = others.chain(origin.missing.iter().cloned()).collect();
        let has_several_chips = kernels.iter().any(|kernel| kernel.chip != kernels[0].chip);
        Self { profile, origin, warnings, kernels, has_several_chips, sessions, metrics: RefCell::default() }
    }

    pub fn title(&self, kernel: &Kernel) -> String {
        let name = if kernel.name.is_empty() { "(unnamed kernel)" } else { &kernel.name };
        if self.has_several_chips { format!("{name} on {}", kernel.chip) } else { name.to_owned() }
    }

    fn metric(&self, name: &str, chip: &Chip) -> Option<Rc<Metric>> {
        let find = || nearest_on(name, chip).filter(|metric| metric.name == name).map(Rc::new);
        self.metrics.borrow_mut().entry((chip.id.clone(), name.to_owned())).or_insert_with(find).clone()
    }

    fn simulated(&self, subject: Subject, name: &str) -> Amount {
        if name == TIME {
            return Amount::new(subject.seconds() * 1e9, name).when(subject.launch.cycles > 0);
        }
        let Some(metric) = self.metric(name, subject.chip()) else { return Amount::UNKNOWN };
        match metric.value(subject) {
            Value::Number(value) => Amount::new(value, name),
            Value::NoAccesses | Value::Missing(_) => Amount::UNKNOWN,
        }
    }

    /// A figure for each of [`COMMON`].
    pub fn common(&self, kernel: &Kernel) -> Vec<Option<Figure>> {
        let mut means = vec![Mean::default(); COMMON.len()];
        let mut add = |source: &Source, launches: f64| {
            let counts = Quantities::read(source);
            for (mean, common) in means.iter_mut().zip(COMMON) {
                let (value, share_of) = (common.read)(&counts);
                mean.add(&value, launches * share_of.get().unwrap_or(1.0));
            }
        };
        for (run, launches) in &kernel.simulated {
            let hardware = Hardware::simulated(&run.setup.chip);
            for launch in launches {
                add(&Source::new(&|name| self.simulated(Subject { run, launch }, name), &hardware, false), 1.0);
            }
        }
        for (session, member, _) in &kernel.measured {
            self.sessions[*session]
                .with_source(member.run, member.launch, |source| add(source, member.launches() as f64));
        }
        let certainty = |common: &Common| if self.origin.simulated { common.certainty } else { Certainty::Measured };
        means.iter().zip(COMMON).map(|(mean, common)| mean.figure(certainty(common))).collect()
    }

    /// The counters that `items` name; with none, all that a measured launch has.
    pub fn counters(&self, kernel: &Kernel, items: &[&str]) -> Vec<Counter> {
        let is_common = |item: &str| COMMON.iter().any(|common| common.name == item);
        let items: Vec<_> = items.iter().map(|item| Some(*item).filter(|item| !is_common(item))).collect();
        let chip = kernel.simulated.first().map(|(run, _)| &run.setup.chip);
        let named =
            chip.into_iter().flat_map(|chip| items.iter().flatten().flat_map(|item| expand(item, chip)).flatten());
        let named = named.map(|metric| Counter { key: metric.name.clone(), name: metric.name, unit: metric.unit });
        let mut forms: Vec<_> = kernel.measured.iter().map(|(_, member, _)| &member.launch.readings).collect();
        forms.dedup_by_key(|readings| readings.len());
        let own = forms.into_iter().flatten().filter(|reading| match &items[..] {
            [] => {
                counter_of(reading) != TIME
                    && !["profiler__", "cputime"].iter().any(|start| reading.name.starts_with(start))
            }
            _ => items.iter().flatten().any(|item| is_called(reading, item) || picks(item, &reading.name)),
        });
        let own = own.map(|reading| Counter {
            key: counter_of(reading),
            name: reading.name.clone(),
            unit: reading.unit.clone(),
        });
        named.chain(own).collect()
    }

    pub fn counter(&self, kernel: &Kernel, key: &str) -> Option<Figure> {
        let mut mean = Mean::default();
        kernel.subjects().for_each(|subject| mean.add(&self.simulated(subject, key), 1.0));
        kernel.measured.iter().for_each(|(_, member, readings)| mean.add(&readings.get(key), member.launches() as f64));
        let metric = |subject: Subject| self.metric(key, subject.chip()).filter(|_| key != TIME);
        let certainty =
            kernel.subjects().next().map(|it| metric(it).map_or(Certainty::Modelled, |metric| metric.certainty()));
        mean.figure(certainty.unwrap_or(Certainty::Measured))
    }
}
