//! The pages of a journey, with those marked whose extra delay a user would notice.

use tlscost_model::metric;
use tlscost_model::summary::PageSummary;
use tlscost_model::units::format_seconds;
use tlscost_report::html::{Bar, Markup, Unit, bars, table};
use tlscost_report::layout::evenly;

use super::Case;
use super::tables::{difference, fold_if_long};

const MAX_ROWS: usize = 500;

pub fn pages(cases: &[Case]) -> [Markup; 2] {
    let pages: Vec<(&Case, &PageSummary)> = (cases.iter())
        .flat_map(|case| case.summary.pages.iter().map(move |page| (case, page)))
        .collect();
    let extras: Vec<Bar> = pages
        .iter()
        .filter_map(|(case, page)| bar(case, page))
        .collect();
    let shown = evenly(&pages, MAX_ROWS);
    let rows = shown.iter().map(|(case, page)| row(case, page));
    let headings = ["page", "median", "p95", "extra time\n95% interval", "delay"];
    [
        bars("Median extra time for each page", Unit::Seconds, &extras),
        fold_if_long(table(&headings, rows), shown.len(), pages.len()),
    ]
}

fn bar(case: &Case, page: &PageSummary) -> Option<Bar> {
    let cost = page.cost.as_ref()?.get(metric::TOTAL)?;
    let threshold = format_seconds(case.summary.settings.workload.noticeable_s?);
    let (mark, group) = match page.noticeable {
        true => (" [noticeable]", format!("noticeable: over {threshold}")),
        false => ("", format!("not over {threshold}")),
    };
    Some(Bar {
        label: format!("{}{mark}, {}", page.path, case.label()),
        value: cost.difference,
        interval: cost.low.zip(cost.high),
        group,
    })
}

fn row(case: &Case, page: &PageSummary) -> Vec<String> {
    let total = page.metrics.get(metric::TOTAL).and_then(Option::as_ref);
    let cost = page
        .cost
        .as_ref()
        .and_then(|costs| costs.get(metric::TOTAL));
    let cells = [
        Some(format!("{}\n{}", page.path, case.label())),
        total.map(|total| format_seconds(total.median)),
        total.map(|total| format_seconds(total.p95)),
        cost.map(|cost| difference(cost, Unit::Seconds)),
        page.noticeable.then(|| "noticeable".to_owned()),
    ];
    cells
        .map(|cell| cell.unwrap_or_else(|| "–".to_owned()))
        .to_vec()
}
