//! Gives every output of one run or of several, and the exit status.

use anyhow::Result;

use super::digest;
use super::several;
use crate::budget;
use crate::cli::{self, Results, Status};
use crate::comparison;
use crate::flags::ReportFlags;

/// Holds the results against the budgets, and gives every output.
pub fn present(mut results: digest::Results, flags: &ReportFlags) -> Result<Status> {
    let (runs, power) = (&results.summaries, results.joined.as_ref());
    let mut document = comparison::document(runs, &results.series, power, flags.output.verbose);
    if let Some(samples) = results.csv {
        document = document.sheet(samples.into_sheet());
    }
    let mut summary = several::join(runs).unwrap_or_else(|| results.summaries.remove(0));
    budget::apply(&flags.gate.budget, &mut summary);
    let document = document.findings(budget::passed(&summary.body.budgets, &summary.warnings));
    cli::present(
        &summary,
        document,
        summary.body.is_measured(),
        &flags.output,
    )
}

/// The result files of every command that takes one sample a case a block.
pub const SAMPLES: Results = Results {
    takes_budgets: true,
    takes_energy: true,
    ..Results::new("samples", |readers, flags| {
        let energy = flags.energy.request();
        present(digest::read(readers, flags.wanted(), &energy)?, flags)
    })
    .compared_by(crate::measurement::snapshot::Snapshot::of_samples)
};
