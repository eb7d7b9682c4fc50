//! The error bars of an estimated launch's figures, and which figures are withheld.

use crate::{Expr, Scope, Subject, Value};

/// A figure is withheld when its error is more than this share of it, and for a percentage also so many points.
const LARGEST_ERROR: f64 = 0.5;
const LARGEST_POINTS: f64 = 3.0;

impl Expr {
    /// How far from the estimate a full run's value may lie, in the same unit. None if the launch ran in full.
    pub fn error(&self, subject: Subject) -> Option<f64> {
        subject.launch.error_of(|launch| self.value(Subject { launch, ..subject }).number())
    }

    /// Its value, unless a sample cannot give that.
    pub fn settled_value(&self, subject: Subject, is_percentage: bool) -> Value {
        let value = self.value(subject);
        let Some((number, error)) = value.number().zip(self.error(subject)) else { return value };
        let is_extreme = |scope| matches!(scope, Scope::Min(_) | Scope::Max(_));
        if number != 0.0 && self.tallies().iter().any(|tally| is_extreme(tally.scope)) {
            return Value::Missing("a sample cannot tell which unit counts least or most".into());
        }
        if error <= LARGEST_ERROR * number.abs() || is_percentage && error <= LARGEST_POINTS {
            return value;
        }
        let by =
            if error < number.abs() { format!("{:.0}%", 100.0 * error / number.abs()) } else { "its own size".into() };
        Value::Missing(format!("it did not settle in the sample, and could be off by {by}").into())
    }
}
