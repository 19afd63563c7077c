//! A capture on a terminal.

use std::collections::BTreeSet;
use std::io;

use super::tables::{self, Table};
use crate::capture::connection::Connection;
use crate::capture::summary::Capture;
use crate::model::summary::CaseSummary;
use crate::model::text::printable;
use crate::model::units::format_count;
use crate::report::layout::{self, Row};
use crate::report::{cost_table, energy, ladder};

const MAX_ROWS: usize = 15;
const MAX_CONNECTIONS: u64 = 3;

/// A verbose report is followed by each [`connection`].
pub fn render(capture: &Capture, verbose: bool) -> io::Result<String> {
    let most = if verbose { usize::MAX } else { MAX_ROWS };
    let cases = draw(tables::cases(capture, most), 0);
    let note = if cases.is_empty() {
        String::new()
    } else {
        layout::paragraph(tables::CASES_NOTE, 0)
    };
    let mut parts = vec![
        layout::paragraph(&tables::heading(&capture.overview), 0),
        draw(tables::files(capture), 0),
        draw(tables::servers(capture, most), 0),
        cases + &note,
        costs(&capture.cases, most),
        energy::run::terminal(&capture.cases, capture.power.as_ref()),
        capture
            .findings
            .iter()
            .map(|finding| layout::paragraph(finding, 0))
            .collect(),
    ];
    parts.retain(|part| !part.is_empty());
    let mut text = parts.join("\n");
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
    let head = layout::paragraph(&tables::title(connection), 0)
        + &remarks
            .iter()
            .map(|remark| layout::paragraph(remark, 2))
            .collect::<String>();
    let mut parts = vec![head, draw(tables::phases(connection), 2)];
    if verbose {
        parts.extend([
            ladder::render(&connection.messages),
            draw(tables::gaps(connection), 2),
        ]);
    }
    parts.retain(|part| !part.is_empty());
    format!("\n{}", parts.join("\n"))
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

fn draw(table: Table, indent: usize) -> String {
    if table.rows.is_empty() {
        return String::new();
    }
    let mut rows = vec![Row::new(
        table.headings[0],
        table.headings[1..].iter().copied(),
    )];
    rows.extend(
        table
            .rows
            .iter()
            .map(|row| Row::new(&printable(&row[0]), &row[1..])),
    );
    let mut text = layout::table(&rows, indent);
    if table.left_out > 0 {
        text += &format!("and {} more\n", format_count(table.left_out as f64));
    }
    text
}
