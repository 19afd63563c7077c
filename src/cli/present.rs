//! Gives every output of a command, tells its warnings and picks its exit status.

use std::io::{BufWriter, Write};

use anyhow::Result;
use serde::Serialize;
use tlscost_host::store;
use tlscost_model::summary::Summary;
use tlscost_model::warning::{Code, Warning};
use tlscost_report::{Document, csv, html, markdown, terminal};

use super::{Status, explain, output};
use crate::budget::NOT_PASSED;
use crate::flags::{OutputFlags, ReportPaths};

/// Prints the summary or the document, and writes the reports that were asked for. The status is 1
/// unless `is_measured`, and otherwise follows from the warnings.
pub fn present(
    summary: &Summary<impl Serialize>,
    document: Document,
    is_measured: bool,
    flags: &OutputFlags,
) -> Result<Status> {
    let mut document = document.warnings(&summary.warnings);
    let printed = if flags.json {
        output::print_json(summary)
    } else if flags.reports.prints_markdown() {
        output::print(&markdown::render(&document, flags.verbose))
    } else {
        output::stream(|out| terminal::write(&mut document, output::columns(), flags.verbose, out))
    };
    let status = conclude(&summary.warnings, is_measured, flags);
    // One output that fails does not cost the others.
    let written = write_reports(document, &flags.reports, flags.verbose);
    printed.and(written).map(|()| status)
}

/// Writes each file that was asked for, even if another fails.
pub fn write_reports(mut document: Document, paths: &ReportPaths, is_verbose: bool) -> Result<()> {
    let comment = (paths.markdown_file())
        .map(|path| store::write_text_report(path, markdown::render(&document, is_verbose)));
    let page =
        (paths.html.as_deref()).map(|path| store::write_text_report(path, html::render(&document)));
    let table = paths.csv.as_deref().map(|path| {
        store::write_report(path, |file| {
            let mut file = BufWriter::new(file);
            csv::write(&mut document, &mut file)?;
            Ok(file.flush()?)
        })
    });
    [comment, page, table].into_iter().flatten().collect()
}

/// The outcome of work that showed what it had, although an error may have stopped it.
pub fn unless_stopped(
    presented: Result<Status>,
    stopped_by: Option<anyhow::Error>,
) -> Result<Status> {
    let Some(error) = stopped_by else {
        return presented;
    };
    if let Err(also) = presented {
        explain(&also);
    }
    Ok(explain(&error))
}

/// Tells the warnings and picks the exit status. Even a quiet run must say why it failed.
fn conclude(warnings: &[Warning], is_measured: bool, flags: &OutputFlags) -> Status {
    let has = |code| warnings.iter().any(|warning| warning.code == code);
    let is_measured = is_measured && !has(Code::UnusablePowerLog) && !has(Code::LibraryCrashed);
    for warning in warnings {
        if !flags.quiet || !is_measured || NOT_PASSED.contains(&warning.code) {
            output::tell("warning", &warning.message);
        }
    }
    if !is_measured || has(Code::BudgetUnchecked) {
        Status::NotMeasured
    } else if has(Code::UnknownMetric) {
        Status::Usage
    } else if has(Code::OverBudget) {
        Status::OverLimit
    } else {
        Status::Done
    }
}
