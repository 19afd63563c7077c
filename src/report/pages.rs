//! The table of a journey's pages.

use super::layout::{self, Row};
use crate::model::metric;
use crate::model::summary::{CaseSummary, Cost, PageSummary};
use crate::model::units::{TimeUnit, format_seconds};

/// None unless a case has timed pages.
pub fn render(cases: &[&CaseSummary]) -> Option<String> {
    let mut rows = vec![Row::new(
        "page",
        ["time", "p95", "extra", "95% interval", ""],
    )];
    for case in cases
        .iter()
        .filter(|case| case.samples.ok > 0 && !case.pages.is_empty())
    {
        rows.push(Row::new(&case.name, [""; 0]));
        rows.extend(case.pages.iter().filter_map(row));
    }
    (rows.len() > 1).then(|| layout::table(&rows, 0))
}

fn row(page: &PageSummary) -> Option<Row> {
    let time = page.metrics.get(metric::TOTAL)?.as_ref()?;
    let cost = page
        .cost
        .as_ref()
        .and_then(|costs| costs.get(metric::TOTAL));
    let cells = [
        format_seconds(time.median),
        format_seconds(time.p95),
        cost.map(|cost| format_seconds(cost.difference))
            .unwrap_or_default(),
        cost.and_then(interval).unwrap_or_default(),
        if page.noticeable { "noticeable" } else { "" }.to_owned(),
    ];
    Some(Row::new(&format!("  {}", page.path), cells))
}

fn interval(cost: &Cost) -> Option<String> {
    let (low, high) = cost.low.zip(cost.high)?;
    let unit = TimeUnit::suiting(cost.difference);
    Some(if cost.resolved {
        format!("{}..{}", unit.number(low), unit.format(high))
    } else {
        "not resolved".to_owned()
    })
}
