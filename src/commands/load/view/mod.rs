//! The result of `load` as a document: its tables, then the figures against size and over time.

mod charts;
mod tables;

use tlscost_model::summary::Summary;
use tlscost_model::units::{format_number, format_seconds, plural};
use tlscost_report::{Block, Cell, Document, Medium, Sheet, cells, wording};

use super::summary::{Load, figures};
use crate::budget;
use crate::comparison::{energy, libraries, streams};

const COLUMNS: [&str; 7] = ["label", "case", "name", "block", "at_s", "ok", "bad"];

/// Several runs follow each other. `all` is their joint summary, which has the findings.
pub fn document<'a>(runs: &'a [Summary<Load>], all: &Summary<Load>) -> Document<'a> {
    let mut document = Document::new("What TLS costs under load")
        .findings(&all.body.findings)
        .findings(budget::passed(&all.body.budgets, &all.warnings));
    for summary in runs {
        let run = &summary.body;
        let title = |title: &str| labelled(run, title);
        let overview = [Block::paragraph(method(run)), charts::bars(run)];
        let cases = Vec::from_iter(run.common_cases().cloned());
        let named = Vec::from_iter(cases.iter().map(|case| (case.name.clone(), case)));
        let on_streams = [streams::points(&named).into(), streams::limits(&named)];
        document = document
            .section(title("Overview"), overview)
            .section(title("Figures"), tables::all(run))
            .section(title(streams::TITLE), on_streams)
            .section(
                title("Energy"),
                [energy::blocks(&cases, None).except(Medium::Markdown)],
            )
            .section(title(libraries::TITLE), [libraries::builds(cases.iter())])
            .section(title("Against payload size"), charts::by_size(run))
            .section(title("Over time"), charts::over_time(run))
            .machine(
                "",
                wording::machine_of(&summary.environment, &cases),
                &run.repeat,
            );
    }
    let rows = runs.iter().flat_map(|summary| rows(&summary.body));
    document.sheet(Sheet::new(
        COLUMNS.into_iter().chain(figures::names()),
        rows,
    ))
}

/// A row for each window.
fn rows(run: &Load) -> impl Iterator<Item = Vec<Cell>> {
    let names = figures::names();
    run.cases.iter().flat_map(move |case| {
        case.windows.iter().map(move |point| {
            let (label, common) = (run.label.as_ref(), &case.common);
            let mut row = cells![
                label,
                common.id,
                &common.name,
                point.block,
                point.at_s,
                point.ok,
                point.bad
            ];
            row.extend(names.map(|name| point.metrics.get(name).copied().into()));
            row
        })
    })
}

fn labelled(run: &Load, text: &str) -> String {
    (run.label.as_ref()).map_or(text.to_owned(), |label| format!("{label}: {text}"))
}

fn method(run: &Load) -> String {
    let shape = &run.load;
    let kind = shape.rate_per_s.map_or("Closed loop".to_owned(), |rate| {
        format!("Open loop at {} requests a second", format_number(rate))
    });
    let counts = (run.cases.iter()).filter_map(|case| case.common.settings.workload.connections);
    let counts = std::collections::BTreeSet::from_iter(counts);
    let shards = match (&run.shards, shape.shard) {
        (_, Some(shard)) => format!(" in shard {} of {}", shard.rank, shard.size),
        (Some(shards), _) => format!(" in each of {} shards", shards.merged.len()),
        _ => String::new(),
    };
    format!(
        "{}, -c {} on {}{shards}. {} of {} for each case.",
        labelled(run, &kind),
        Vec::from_iter(counts.iter().map(u32::to_string)).join(","),
        plural(shape.threads, "thread"),
        plural(run.sampling.blocks.unwrap_or(0), "window"),
        format_seconds(shape.window_s)
    )
}
