//! The table of a journey's pages.

use tlscost_model::metric;
use tlscost_model::summary::{CaseSummary, PageSummary};
use tlscost_model::units::format_seconds;
use tlscost_report::layout::{self, Row};
use tlscost_report::wording;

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
    let delay = page.delay();
    let cells = [
        format_seconds(time.median),
        format_seconds(time.p95),
        delay
            .map(|cost| wording::signed(metric::TOTAL, cost.difference))
            .unwrap_or_default(),
        delay
            .map(|cost| wording::cost_interval(metric::TOTAL, cost))
            .unwrap_or_default(),
        if page.noticeable { "noticeable" } else { "" }.to_owned(),
    ];
    Some(Row::new(&format!("  {}", page.path), cells))
}
