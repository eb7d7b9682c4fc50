//! A total from the rates of some parts, each of which stands for work that was not measured.

use super::amounts::{Linear, student_t};

/// Windows beyond so many share the alternatives of earlier ones.
pub const MOST_DEVIATIONS: usize = 10;
/// A part's rate is drawn towards that of all parts, as if it had so much more work at that rate.
const PRIOR_WORK: f64 = 16.0;
const PARTS_FOR_TREND: usize = 4;

#[derive(Clone, Default)]
pub struct Measured<T> {
    pub work: f64,
    pub outcome: T,
}

impl<T: Linear> Measured<T> {
    pub fn include(&mut self, work: f64, outcome: &T) {
        self.work += work;
        self.outcome.add(1.0, outcome);
    }

    fn rate(&self, prior: &T) -> T {
        let mut rate = T::default();
        rate.add(1.0 / (self.work + PRIOR_WORK), &self.outcome);
        rate.add(PRIOR_WORK / (self.work + PRIOR_WORK), prior);
        rate
    }
}

#[derive(Clone, Default)]
pub struct Part<T> {
    pub halves: [Measured<T>; 2],
    pub stands_for: f64,
    /// Whether it is known to differ from the others, so that it says nothing of their spread.
    pub is_apart: bool,
}

impl<T> Part<T> {
    pub fn work(&self) -> f64 {
        self.halves[0].work + self.halves[1].work
    }
}

/// For the work that was not measured.
#[derive(Default)]
pub struct Extrapolated<T> {
    pub total: T,
    /// For a unit of work, over all parts.
    pub rate: T,
    /// How the parts differ. The root of the sum of their squares is the error of the total.
    pub deviations: Vec<T>,
    /// What the total would lose if the parts' second halves were right, and their first not yet.
    pub drift: T,
}

pub fn extrapolate<T: Linear>(parts: &[Part<T>]) -> Extrapolated<T> {
    let mut found = Extrapolated { deviations: vec![T::default(); MOST_DEVIATIONS], ..Extrapolated::<T>::default() };
    let work: f64 = parts.iter().map(Part::work).sum();
    parts.iter().flat_map(|part| &part.halves).for_each(|half| found.rate.add(1.0 / work.max(1.0), &half.outcome));
    let rates = parts.iter().map(|Part { halves: [first, second], .. }| {
        let mut whole = first.clone();
        whole.include(second.work, &second.outcome);
        whole.rate(&found.rate)
    });
    let rates: Vec<T> = rates.collect();
    parts.iter().zip(&rates).for_each(|(part, rate)| found.total.add(part.stands_for, rate));

    let mut telling: Vec<_> =
        parts.iter().zip(&rates).filter(|(part, _)| part.work() > 0.0 && part.stands_for > 0.0).collect();
    for (part, rate) in telling.iter().filter(|(part, _)| part.halves.iter().all(|half| half.work > 0.0)) {
        found.drift.add(part.stands_for, rate);
        found.drift.add(-part.stands_for, &part.halves[1].rate(rate));
    }
    if let [.., _, (_, usual), (last, own)] = telling[..]
        && last.is_apart
    {
        let deviation = &mut found.deviations[MOST_DEVIATIONS - 1];
        deviation.add(last.stands_for / 2.0, own);
        deviation.add(-last.stands_for / 2.0, usual);
        telling.pop();
    }
    // A steady trend makes no error, since each gap takes the mean of its two ends. So with enough parts, each is held
    // against its neighbours. The first and last then go by the part beside them.
    let weights: &[f64] = if telling.len() >= PARTS_FOR_TREND { &[-1.0, 2.0, -1.0] } else { &[-1.0, 1.0] };
    let (runs, norm) =
        (telling.windows(weights.len()), weights.iter().map(|weight| weight * weight).sum::<f64>().sqrt());
    let (last, spread) = (runs.len().saturating_sub(1), student_t(runs.len() + 1) / norm);
    for (number, run) in runs.enumerate() {
        let own = &run[usize::from(number != 0)..if number == last { run.len() } else { 2 }];
        let stands_for = own.iter().fold(0.0, |sum: f64, (part, _)| sum.hypot(part.stands_for));
        let deviation = &mut found.deviations[number % MOST_DEVIATIONS];
        run.iter().zip(weights).for_each(|((_, rate), weight)| deviation.add(spread * stands_for * weight, rate));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn part(work: f64, rate: f64, stands_for: f64) -> Part<f64> {
        Part {
            halves: [(); 2].map(|()| Measured { work: work / 2.0, outcome: rate * work / 2.0 }),
            stands_for,
            is_apart: false,
        }
    }

    fn error(found: &Extrapolated<f64>) -> f64 {
        found.deviations.iter().fold(0.0, |error, deviation| error.hypot(*deviation))
    }

    #[test]
    fn a_steady_rate_gives_the_exact_total_and_no_error() {
        let found = extrapolate(&[part(100.0, 4.0, 900.0), part(0.0, 0.0, 50.0), part(30.0, 4.0, 50.0)]);
        assert!((found.total - 4000.0).abs() < 1e-9 && error(&found) < 1e-9 && found.drift.abs() < 1e-9);
    }

    #[test]
    fn a_steady_trend_makes_no_error() {
        let found = extrapolate(&[1.0, 2.0, 3.0, 4.0].map(|rate| part(1e9, rate, 250.0)));
        assert!((found.total - 2500.0).abs() < 0.01 && error(&found) < 0.01);
    }

    #[test]
    fn the_error_of_two_parts_is_three_standard_errors() {
        // The mean of 1 and 3 has a standard error of 1.
        let found = extrapolate(&[1.0, 3.0].map(|rate| part(1e9, rate, 500.0)));
        assert!((error(&found) - 1000.0 * 3.182).abs() < 0.01, "{}", error(&found));
    }
}
