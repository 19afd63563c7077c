//! A capture on a terminal.

use std::collections::BTreeSet;
use std::io;

use tlscost_capture::connection::Connection;
use tlscost_model::summary::CaseSummary;
use tlscost_report::{ladder, layout};

use super::tables;
use crate::commands::capture::summary::Capture;
use crate::comparison::cost_table;

const MAX_ROWS: usize = 15;
const MAX_CONNECTIONS: u64 = 3;

/// A verbose report is followed by each [`connection`].
pub fn render(capture: &Capture, verbose: bool) -> io::Result<String> {
    let most = if verbose { usize::MAX } else { MAX_ROWS };
    let cases = tables::cases(capture, most).text(0);
    let note = if cases.is_empty() {
        String::new()
    } else {
        layout::paragraph(tables::CASES_NOTE, 0)
    };
    let mut text = layout::stack([
        layout::paragraph(&tables::heading(&capture.overview), 0),
        tables::files(capture).text(0),
        tables::servers(capture, most).text(0),
        cases + &note,
        costs(&capture.cases, most),
        crate::comparison::energy::terminal(&capture.cases, capture.power.as_ref()),
        layout::paragraphs(&capture.findings, 0),
    ]);
    if !verbose && capture.overview.totals.connections > MAX_CONNECTIONS {
        text += "\nUse -v or --json to see each connection.\n";
    } else if !verbose {
        let few = tables::first_connections(capture, MAX_CONNECTIONS as usize)?;
        text.extend(few.iter().map(|connection| describe(connection, false)));
    }
    Ok(text)
}

pub fn connection(connection: &Connection) -> String {
    describe(connection, true)
}

fn describe(connection: &Connection, verbose: bool) -> String {
    let remarks = tables::remarks(connection);
    let head = layout::paragraph(&tables::title(connection), 0) + &layout::paragraphs(remarks, 2);
    let mut parts = vec![head, tables::phases(connection).text(2)];
    if verbose {
        parts.extend([
            ladder::render(&connection.messages),
            tables::gaps(connection).text(2),
        ]);
    }
    format!("\n{}", layout::stack(parts))
}

fn costs(cases: &[CaseSummary], most: usize) -> String {
    let compared: Vec<&CaseSummary> = cases
        .iter()
        .filter(|case| case.cost.is_some())
        .take(most)
        .collect();
    let baselines: BTreeSet<usize> = compared.iter().filter_map(|case| case.baseline).collect();
    let mut rows = Vec::new();
    for &id in &baselines {
        rows.extend(cases.get(id));
        rows.extend(compared.iter().filter(|case| case.baseline == Some(id)));
    }
    if rows.is_empty() {
        String::new()
    } else {
        cost_table::render(&rows, &baselines)
    }
}
