//! The table of what each page needed from the network.

use tlscost_model::metric::page;
use tlscost_model::summary::CaseSummary;
use tlscost_model::units::format_seconds;
use tlscost_report::layout::{self, Row};

const COUNTS: [(&str, &str); 5] = [
    ("objects", page::OBJECTS),
    ("servers", page::SERVERS),
    ("connections", page::CONNECTIONS),
    ("full", page::FULL_HANDSHAKES),
    ("resumed", page::RESUMED_HANDSHAKES),
];

/// None unless a browser loaded a page.
pub fn render(cases: &[&CaseSummary]) -> Option<String> {
    let headings = COUNTS
        .map(|(heading, _)| heading)
        .into_iter()
        .chain(["round trip"]);
    let mut rows = vec![Row::new("in a load (median)", headings)];
    rows.extend(cases.iter().filter_map(|case| row(case)));
    (rows.len() > 1).then(|| layout::table(&rows, 0))
}

fn row(case: &CaseSummary) -> Option<Row> {
    let counts = COUNTS
        .iter()
        .map(|(_, name)| Some(case.median(name)?.to_string()));
    let mut cells: Vec<String> = counts.collect::<Option<_>>()?;
    cells.push(
        case.median(page::RTT)
            .map(format_seconds)
            .unwrap_or_default(),
    );
    Some(Row::new(&case.name, cells))
}
