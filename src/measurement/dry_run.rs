//! `--dry-run`: the cases, and how long they would take.

use anyhow::Result;
use tlscost_model::entry::Header;
use tlscost_model::summary::Summary;
use tlscost_model::units::{format_wait, plural};
use tlscost_model::warning::Warning;
use tlscost_report::{Document, Table};

use super::estimate::Estimate;
use crate::cli::{self, Status};
use crate::flags::OutputFlags;

pub fn list_cases(
    header: &Header,
    estimate: Estimate,
    notes: Vec<Warning>,
    flags: &OutputFlags,
) -> Result<Status> {
    let summary = Summary::of(header, notes, estimate);
    // The files that a study names may hold the reports of its last run.
    cli::present(&summary, document(&summary), true, &flags.without_files())
}

fn document(summary: &Summary<Estimate>) -> Document<'_> {
    let estimate = &summary.body;
    let rows = estimate.cases.iter().map(|case| {
        let against = case.baseline.map(|id| format!(" (against {id})"));
        vec![
            case.id.to_string(),
            case.name.clone() + &against.unwrap_or_default(),
        ]
    });
    let time = format_wait(estimate.estimated_s);
    let sum = format!(
        "{} in {}, after {}. Estimated time: about {time}, on a desktop machine; a small device or \
         a slow network takes longer. Nothing was measured.",
        plural(estimate.cases.len(), "case"),
        plural(estimate.blocks as usize, "block"),
        plural(estimate.warmup as usize, "warm-up block"),
    );
    Document::new("The cases of a run")
        .findings([sum])
        .section("Cases", [Table::new("case|name", rows).text_from(1)])
}
