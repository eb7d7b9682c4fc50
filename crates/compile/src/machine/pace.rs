//! How long a warp on its own takes for listed instructions. It issues them in order, and each waits for its
//! operands and its pipe. Trips to L1 and beyond are counted, since their time is known only in a launch.

use std::collections::HashMap;

use super::listing::Entry;
use super::{Class, Stalls};
use crate::Costs;

#[derive(Clone, Copy, Default)]
pub struct Paced {
    pub stalls: Stalls,
    pub waits_for_trip: bool,
    pub overlaps: bool,
}

/// The letters of a register's file, and its number.
type Register<'a> = (&'a str, u32);

#[derive(Clone, Copy, Default)]
struct Arrival {
    cycle: f32,
    has_scoreboard: bool,
    /// The trip that brings it, counted from 1, and the place of its load.
    trip: u32,
    load: usize,
}

/// An instruction in its place in the code.
pub struct Step<'a> {
    pub entry: &'a Entry<'a>,
    /// The share of its executions in which it branches.
    pub taken: f32,
    /// The innermost loop around it, and whether it ends a round of that.
    pub region: Option<usize>,
    pub ends_round: bool,
}

pub fn pace<'a>(steps: impl Iterator<Item = Step<'a>>, costs: &Costs) -> Vec<Paced> {
    let mut arrivals: HashMap<Register, Arrival> = HashMap::new();
    let mut pipes_free = [0.0f32; Class::Other as usize + 1];
    let (mut paced, mut now, mut trips, mut last_wait) = (Vec::<Paced>::new(), 0.0f32, 0, 0);
    let mut last_load = None;
    for Step { entry, taken, region, ends_round } in steps {
        let (class, (results, sources)) = (entry.class(), registers(entry));
        let needed = || sources.iter().filter_map(|register| arrivals.get(register));
        let awaited = needed().filter(|arrival| arrival.trip > trips).max_by_key(|arrival| arrival.load).copied();
        // The next round reads what this one has loaded, or loads over it.
        let carried =
            last_load.filter(|&(its_region, Arrival { trip, .. })| ends_round && its_region == region && trip > trips);
        let awaited = carried.map(|(_, arrival)| arrival).or(awaited);
        if let Some(Arrival { cycle, load, .. }) = awaited {
            paced[last_wait.max(load + 1)..].iter_mut().for_each(|earlier| earlier.overlaps = true);
            (trips, now, last_wait) = (trips + 1, now.max(cycle), paced.len());
        }
        let latest = needed().max_by(|one, other| one.cycle.total_cmp(&other.cycle)).copied().unwrap_or_default();
        // A branch is resolved outside the pipes, where a predicate arrives late.
        let delay = if entry.leaves() && latest.cycle > 0.0 { costs.predicate_cycles } else { 0.0 };
        let operands = (latest.cycle + delay).max(now);
        let (cost, pipe) = (class.cost(costs), &mut pipes_free[class.pipe() as usize]);
        let served = operands.max(*pipe);
        // A slow pipe is shared by the SM's schedulers, so a warp on its own has all of it.
        *pipe = served + cost.slots.min(cost.latency.max(cost.slots / costs.schedulers));
        // What has a scoreboard waits in a queue, and the warp goes on.
        let issued = if class.has_scoreboard() { operands } else { served };
        let short_scoreboard = if latest.has_scoreboard { operands - now } else { 0.0 };
        let resolving = taken * costs.branch_cycles;
        let held = match class {
            Class::Branch | Class::Control => costs.control_cycles,
            _ => f32::from(class.has_scoreboard()),
        };
        let stalls = Stalls { wait: issued - now - short_scoreboard + held, short_scoreboard, branch: resolving };
        paced.push(Paced { stalls, waits_for_trip: awaited.is_some(), overlaps: false });
        now = issued + 1.0 + held + resolving + if class == Class::Barrier { costs.barrier_cycles } else { 0.0 };

        let arrival = if class.is_slow() {
            Arrival {
                cycle: served + costs.trip_latency,
                has_scoreboard: false,
                trip: trips + 1,
                load: paced.len() - 1,
            }
        } else {
            Arrival { cycle: served + cost.latency, has_scoreboard: class.has_scoreboard(), ..Arrival::default() }
        };
        if class.is_slow() && !results.is_empty() {
            last_load = Some((region, arrival));
        }
        arrivals.extend(results.into_iter().map(|register| (register, arrival)));
    }
    paced
}

/// Those that an instruction writes, and those that it reads.
fn registers<'a>(entry: &Entry<'a>) -> (Vec<Register<'a>>, Vec<Register<'a>>) {
    let is_predicate = |operand: &&str| operand.trim_start_matches('U').starts_with('P');
    let operands: Vec<&str> = entry.operands.split(',').map(str::trim).collect();
    let (class, stem) = (entry.class(), entry.stem());
    // Predicates come first, or else after the result as carries.
    let predicates = operands.iter().take(2).take_while(|operand| is_predicate(operand)).count();
    let written = match operands.get(predicates) {
        _ if matches!(class, Class::Branch | Class::Control | Class::Barrier) => 0,
        _ if stem.contains("SETP") || stem.ends_with("PLOP3") || stem == "FCHK" => predicates,
        Some(first) if first.trim_start_matches('U').starts_with('R') => {
            predicates + 1 + operands[predicates + 1..].iter().take(2).take_while(|it| is_predicate(it)).count()
        }
        _ => predicates,
    };
    let words = match entry.name.split('.').find(|word| matches!(*word, "64" | "128" | "WIDE" | "2" | "4")) {
        Some("128" | "4") => 4,
        Some(_) => 2,
        None if class == Class::Tensor => 4,
        None => 1 + u32::from(class.is_double()),
    };
    let is_store = written == 0 && matches!(class, Class::Shared | Class::Global);
    let of_operand = |(place, operand): (usize, &&'a str)| {
        let is_data = place < written || (is_store && !operand.contains('['));
        named(operand, if is_data { words } else { 1 + u32::from(operand.contains(".64")) })
    };
    let results = operands[..written].iter().enumerate().flat_map(of_operand).collect();
    (results, operands.iter().enumerate().skip(written).flat_map(of_operand).chain(named(entry.guard, 1)).collect())
}

/// The registers in an operand, each with those that follow it to make so many words.
fn named(operand: &str, words: u32) -> impl Iterator<Item = Register<'_>> {
    let names = operand.split(|letter: char| !letter.is_ascii_alphanumeric());
    let registers = names.filter_map(|name| {
        let (file, number) = name.split_at(name.find(|letter: char| letter.is_ascii_digit())?);
        matches!(file, "R" | "UR" | "P" | "UP").then_some((file, number.parse::<u32>().ok()?))
    });
    registers.flat_map(move |(file, first)| {
        (0..if file.ends_with('R') { words } else { 1 }).map(move |word| (file, first.saturating_add(word)))
    })
}
