//! What every report says in the same words: figures, intervals, and the facts of a run.

use tlscost_model::summary::{CaseSummary, Cost, Summary};
use tlscost_model::units::{self, format_amount, plural};

pub const ABSENT: &str = "-";
pub const ESTIMATORS: &str = "Times are medians; bytes and CPU are means.";

pub fn or_absent(value: Option<f64>, format: impl Fn(f64) -> String) -> String {
    value.map_or(ABSENT.to_owned(), format)
}

/// A case's own figure.
pub fn own(case: &CaseSummary, metric: &str) -> String {
    or_absent(case.estimate(metric), |value| format_amount(metric, value))
}

pub fn signed(metric: &str, difference: f64) -> String {
    units::signed(difference, |value| format_amount(metric, value))
}

pub fn cost_interval(metric: &str, cost: &Cost) -> String {
    interval(cost.interval(), cost.resolved, |value| {
        format_amount(metric, value)
    })
}

/// The ends of a 95% interval, with a unit that they share said once, or why they are not shown.
pub fn interval(
    ends: Option<(f64, f64)>,
    is_resolved: bool,
    format: impl Fn(f64) -> String,
) -> String {
    let Some((low, high)) = ends else {
        return "no interval".to_owned();
    };
    let (from, to) = (format(low), format(high));
    match (from.split_once(' '), to.split_once(' ')) {
        _ if low == high => "exact".to_owned(),
        _ if !is_resolved => "not resolved".to_owned(),
        (Some((number, unit)), Some((_, same))) if unit == same => format!("{number}..{to}"),
        _ => format!("{from}..{to}"),
    }
}

/// How long the run was, and what it ran on.
pub fn facts(summary: &Summary) -> String {
    let (run, environment) = (&summary.body, &summary.environment);
    let mut facts = vec![plural(run.sampling.blocks.unwrap_or(0), "block")];
    facts.extend((!run.complete).then(|| "cut short".to_owned()));
    facts.push(environment.library_version.clone());
    facts.extend(environment.cpu.clone());
    facts.retain(|fact| !fact.is_empty());
    facts.join(", ")
}

/// None where every case is shown.
pub fn thinned(shown: usize, all: usize) -> Option<String> {
    let cases = plural(all, "case");
    (shown < all)
        .then(|| format!("Showing {shown} of {cases}, evenly spaced. Use -v or --json for all."))
}
