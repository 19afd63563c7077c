//! The result of `load` as text, as a table of windows, and as a page.

mod page;
mod tables;

use anyhow::Result;
use tlscost_model::summary::Summary;
use tlscost_model::text::printable;
use tlscost_model::units::{format_number, format_seconds, plural};
use tlscost_report::csv;
use tlscost_report::layout::{self, Row};

use super::summary::{Load, figures};
use crate::comparison::markdown;
pub use page::html;

pub fn text(summaries: &[Summary<Load>], is_verbose: bool) -> String {
    let texts = summaries
        .iter()
        .map(|summary| one_text(&summary.body, is_verbose));
    texts.collect::<Vec<_>>().join("\n")
}

/// The findings and the main tables, for a pull request.
pub fn markdown(summaries: &[Summary<Load>]) -> String {
    let table = |table: tables::Table| {
        let heading = [&[table.title], &table.headings[..]].concat();
        let rows = table.rows.into_iter().map(|row| {
            let note = row.note.map(|note| format!(" ({note})"));
            let cells = row.cells.iter().map(|cell| cell.replace('\n', ", "));
            [vec![row.label + &note.unwrap_or_default()], cells.collect()].concat()
        });
        markdown::table(&heading, 1, rows)
    };
    let mut parts = Vec::new();
    for Summary { body, warnings, .. } in summaries {
        parts.push(markdown::escape(&method(body)) + "\n");
        parts.push(markdown::list(body.findings.iter().cloned()));
        let main =
            (tables::all(body).into_iter()).filter(|it| !it.is_detail && !it.rows.is_empty());
        parts.extend(main.map(table));
        parts.push(markdown::warnings(warnings));
    }
    layout::stack(parts)
}

/// A row for each window.
pub fn csv(summaries: &[Summary<Load>]) -> Result<Vec<u8>> {
    let names = figures::names();
    let columns = ["label", "case", "name", "block", "at_s", "ok", "bad"];
    let mut rows = Vec::new();
    for run in summaries.iter().map(|summary| &summary.body) {
        for case in &run.cases {
            rows.extend(case.windows.iter().map(|point| {
                let mut cells = vec![
                    csv::text(run.label.as_deref().unwrap_or_default()),
                    case.common.id.to_string(),
                    csv::text(&case.common.name),
                    point.block.to_string(),
                    csv::number(point.at_s),
                    point.ok.to_string(),
                    point.bad.to_string(),
                ];
                cells.extend(names.map(|name| csv::number(point.metrics.get(name).copied())));
                cells
            }));
        }
    }
    csv::table(columns.into_iter().chain(names), rows)
}

fn one_text(run: &Load, is_verbose: bool) -> String {
    let mut text = layout::paragraph(&method(run), 0);
    for table in tables::all(run) {
        if table.rows.is_empty() || (table.is_detail && !is_verbose) {
            continue;
        }
        let mut rows = vec![Row::new(table.title, table.headings)];
        rows.extend(table.rows.iter().map(|row| Row {
            note: row.note.clone(),
            ..Row::new(&printable(&row.label), &row.cells)
        }));
        text += "\n";
        text += &layout::table(&rows, 0);
    }
    let cases = Vec::from_iter(run.cases.iter().map(|case| case.common.clone()));
    text += &crate::comparison::energy::terminal(&cases, None);
    if !run.findings.is_empty() {
        text += "\n";
    }
    for finding in &run.findings {
        text += &layout::paragraph(finding, 0);
    }
    text
}

fn method(run: &Load) -> String {
    let shape = &run.load;
    let label = run.label.as_ref().map(|label| format!("{label}: "));
    let kind = shape.rate_per_s.map_or("Closed loop".to_owned(), |rate| {
        format!("Open loop at {} requests a second", format_number(rate))
    });
    let mut counts: Vec<u32> = (run.cases.iter())
        .filter_map(|case| case.common.settings.workload.connections)
        .collect();
    counts.sort_unstable();
    counts.dedup();
    let counts: Vec<String> = counts.iter().map(u32::to_string).collect();
    let shards = match (&run.shards, shape.shard) {
        (_, Some(shard)) => format!(" in shard {} of {}", shard.rank, shard.size),
        (Some(shards), _) => format!(" in each of {} shards", shards.merged.len()),
        _ => String::new(),
    };
    format!(
        "{}{kind}, -c {} on {}{shards}. {} of {} for each case.",
        label.unwrap_or_default(),
        counts.join(","),
        plural(shape.threads, "thread"),
        plural(run.sampling.blocks.unwrap_or(0) as usize, "window"),
        format_seconds(shape.window_s)
    )
}
