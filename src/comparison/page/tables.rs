//! The figures behind the charts, and what went wrong.

use tlscost_model::summary::Cost;
use tlscost_model::units::{format_count, plural};
use tlscost_report::html::{Markup, Unit, facts, folded, paragraph, table};
use tlscost_report::layout::evenly;

use super::costs::{COSTS, own_value, with_source};
use super::{Case, MAX_OPEN_ROWS};
use crate::comparison::{breakdown, exec};

const MAX_ROWS: usize = 2500;
const LEGEND: &str = "Times are medians; bytes and CPU are means. Below each figure is its \
    difference from the baseline, and that difference's 95% interval.";

pub fn figures(cases: &[Case]) -> [Markup; 2] {
    let shown = evenly(cases, MAX_ROWS);
    let columns: Vec<(&str, String)> = (COSTS.into_iter())
        .filter(|(name, _)| cases.iter().any(|case| own_value(case, name).is_some()))
        .map(|(name, noun)| (name, with_source(cases, name, noun)))
        .collect();
    let mut headings = vec!["case", "good samples"];
    headings.extend(columns.iter().map(|(_, heading)| heading.as_str()));
    let rows = shown.iter().map(|case| {
        let against = case
            .baseline
            .map(|baseline| format!("\nagainst {}", baseline.name));
        let mut row = vec![
            case.label() + &against.unwrap_or_default(),
            format_count(case.summary.samples.ok as f64),
        ];
        row.extend(columns.iter().map(|(name, _)| cell(case, name)));
        row
    });
    let table = table(&headings, rows);
    [
        paragraph(LEGEND),
        fold_if_long(table, shown.len(), cases.len()),
    ]
}

/// The whole process, where another program was the client.
pub fn program(cases: &[Case]) -> Vec<Markup> {
    let row = |case: &Case| {
        Some(
            [case.label()]
                .into_iter()
                .chain(exec::cells(case.summary)?)
                .collect(),
        )
    };
    let all: Vec<Vec<String>> = cases.iter().filter_map(row).collect();
    if all.is_empty() {
        return Vec::new();
    }
    let shown = evenly(&all, MAX_ROWS);
    let table = table(&exec::HEADINGS, shown.iter().copied().cloned());
    vec![
        paragraph(exec::LEGEND),
        fold_if_long(table, shown.len(), all.len()),
    ]
}

pub fn troubles(cases: &[Case]) -> [Markup; 1] {
    let trouble = |case: &Case| {
        let summary = case.summary;
        let mut remarks =
            Vec::from_iter(summary.refused.then(|| "refused by the server".to_owned()));
        remarks.extend(breakdown::faults(summary));
        remarks.extend(summary.insecure.iter().cloned());
        (!remarks.is_empty()).then(|| (case.label(), remarks.join("; ")))
    };
    let all: Vec<(String, String)> = cases.iter().filter_map(trouble).collect();
    let shown = evenly(&all, MAX_ROWS);
    let list = facts(shown.iter().map(|(label, remarks)| (label, remarks)));
    [fold_if_long(list, shown.len(), all.len())]
}

pub fn fold_if_long(block: Markup, shown: usize, all: usize) -> Markup {
    match plural(all, "row") {
        _ if all <= MAX_OPEN_ROWS => block,
        rows if shown == all => folded(&format!("All {rows}"), block),
        rows => folded(&format!("{shown} of {rows}, evenly spaced"), block),
    }
}

fn cell(case: &Case, name: &str) -> String {
    let unit = Unit::of(name);
    let own = own_value(case, name).map_or("–".to_owned(), |value| unit.format(value));
    match case.summary.cost_of(name) {
        Some(cost) => format!("{own}\n{}", difference(cost, unit)),
        None => own,
    }
}

/// The difference, and on a second line its interval.
pub fn difference(cost: &Cost, unit: Unit) -> String {
    let interval = match cost.low.zip(cost.high) {
        None => "no interval".to_owned(),
        Some((low, high)) if low == high => "exact".to_owned(),
        Some(_) if !cost.resolved => "not resolved".to_owned(),
        Some((low, high)) if unit.format(low) == unit.format(high) => "to all digits".to_owned(),
        Some((low, high)) => format!("{} to {}", unit.format(low), unit.format(high)),
    };
    let sign = if cost.difference > 0.0 { "+" } else { "" };
    format!("{sign}{}\n{interval}", unit.format(cost.difference))
}
