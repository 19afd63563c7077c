//! `--dry-run`: the cases, and how long they would take.

use anyhow::Result;
use tlscost_model::entry::Header;
use tlscost_model::summary::Summary;
use tlscost_model::units::{format_wait, plural};
use tlscost_model::warning::Warning;
use tlscost_report::layout;

use super::estimate::Estimate;
use crate::cli::{Status, output};
use crate::flags::OutputFlags;

pub fn list_cases(
    header: Header,
    estimate: Estimate,
    notes: Vec<Warning>,
    flags: &OutputFlags,
) -> Result<Status> {
    let summary = Summary {
        format: header.format,
        body: estimate,
        command: header.plan.command,
        environment: header.environment,
        warnings: notes,
    };
    if flags.json {
        output::print_json(&summary)?;
    } else {
        output::print(&describe(&summary.body))?;
    }
    if !flags.quiet {
        output::warn(&summary.warnings);
    }
    Ok(Status::Done)
}

fn describe(estimate: &Estimate) -> String {
    let mut text = String::new();
    for case in &estimate.cases {
        let against = case
            .baseline
            .map(|id| format!(" (against {id})"))
            .unwrap_or_default();
        text += &layout::paragraph(&format!("{:>5}  {}{against}", case.id, case.name), 0);
    }
    let time = format_wait(estimate.estimated_s);
    let sum = format!(
        "{} in {}, after {}. Estimated time: about {time}, on a desktop machine; a small device or \
         a slow network takes longer. Nothing was measured.",
        plural(estimate.cases.len(), "case"),
        plural(estimate.blocks as usize, "block"),
        plural(estimate.warmup as usize, "warm-up block"),
    );
    format!("{text}\n{}", layout::paragraph(&sum, 0))
}
