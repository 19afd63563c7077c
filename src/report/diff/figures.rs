//! Figures with their own units, for tables whose rows are of different kinds.

use crate::analysis::budget::format_amount;
use crate::model::metric::{self, Estimator};
use crate::model::summary::{CaseSummary, Cost};

/// A case's own figure, by the estimator of the metric's cost.
pub fn own(case: &CaseSummary, name: &str) -> String {
    let value = match metric::estimator(name) {
        Estimator::Median => case.median(name),
        Estimator::Mean => case.mean(name),
    };
    (value.filter(|_| case.samples.ok > 0))
        .map_or("-".to_owned(), |value| format_amount(name, value))
}

pub fn signed(name: &str, value: f64) -> String {
    let sign = if value > 0.0 { "+" } else { "" };
    format!("{sign}{}", format_amount(name, value))
}

pub fn of_cost(name: &str, cost: &Cost) -> String {
    interval(name, cost.low.zip(cost.high), cost.resolved)
}

pub fn interval(name: &str, ends: Option<(f64, f64)>, is_resolved: bool) -> String {
    let Some((low, high)) = ends else {
        return "no interval".to_owned();
    };
    let (from, to) = (format_amount(name, low), format_amount(name, high));
    match (from.split_once(' '), to.split_once(' ')) {
        _ if low == high => "exact".to_owned(),
        _ if !is_resolved => "not resolved".to_owned(),
        (Some((number, unit)), Some((_, same))) if unit == same => format!("{number}..{to}"),
        _ => format!("{from}..{to}"),
    }
}
