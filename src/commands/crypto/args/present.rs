//! What `crypto` shows while it runs, and its outputs.

use anyhow::{Context, Result};
use tlscost_model::entry::Entry;
use tlscost_model::summary::Summary;

use crate::cli::{Status, output};
use crate::commands::crypto::primitives::{Tally, record};
use crate::commands::crypto::summary::{self, Costs};
use crate::commands::crypto::view as report;
use crate::flags::{FileFlags, OutputFlags};

/// A bar that is drawn between turns, on a terminal only, and cleared when dropped.
pub fn progress(is_quiet: bool) -> impl FnMut(&Entry) {
    let bar = crate::cli::progress::bar("{msg} {bar:40} {elapsed}", Some(1), is_quiet);
    bar.set_message("making keys and checking");
    move |entry| match entry {
        Entry::Schedule { blocks } => {
            bar.set_length((*blocks).into());
            bar.set_message("timing");
        }
        Entry::Record { kind, value } if kind == record::TIMING => {
            bar.set_position(value["block"].as_u64().unwrap_or(0));
        }
        Entry::Record { kind, .. } if kind == record::BATCH => bar.set_message("metering"),
        _ => {}
    }
}

pub fn present(runs: &[Tally], flags: &OutputFlags, files: &FileFlags) -> Result<Status> {
    let summaries: Vec<Summary<Costs>> = runs.iter().map(Tally::summary).collect();
    let printed = match &summaries[..] {
        all if flags.json => output::print_json(&summary::join(all)),
        [only] => output::print(&report::text(only, flags.verbose)),
        several => output::print(&report::side_by_side(several)),
    };
    if !flags.quiet {
        summaries.iter().for_each(|run| output::warn(&run.warnings));
    }
    printed.and(files.write_reports(|| report::csv(runs), || Ok(report::page(&summaries))))?;
    let mut results = summaries.iter().flat_map(|run| &run.body.results);
    let measured = results.find_map(|cost| cost.rate());
    measured
        .map(|_| Status::Done)
        .context("nothing was measured")
}
