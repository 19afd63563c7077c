//! Gives every output of one run or of several, and the exit status.

use std::path::Path;

use anyhow::Result;
use tlscost_host::store;

use super::digest::{self, Wanted};
use super::several;
use crate::budget;
pub use crate::cli::present::conclude;
use crate::cli::{self, Results, Status, output};
use crate::comparison;
use crate::flags::energy::EnergyFlags;
use crate::flags::{FileFlags, GateFlags, OutputFlags, STDOUT};

#[derive(clap::Args)]
pub struct ReportFlags {
    #[command(flatten)]
    pub energy: EnergyFlags,

    #[command(flatten)]
    pub output: OutputFlags,

    #[command(flatten)]
    pub files: FileFlags,

    #[command(flatten)]
    pub gate: GateFlags,
}

impl ReportFlags {
    pub fn check(&self) -> Result<()> {
        self.energy.check(&self.gate.budget)?;
        self.output.check()?;
        self.files.check_writable()
    }

    pub fn wanted(&self) -> Wanted<'_> {
        Wanted {
            csv: self.output.reports.csv.as_deref(),
            html: self.output.reports.html.is_some(),
            energy: self.energy.request(),
        }
    }
}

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

/// Prints the JSON, the Markdown or the text, and saves Markdown that has a file.
pub fn print_or_save(
    summary: &impl serde::Serialize,
    flags: &OutputFlags,
    text: impl FnOnce() -> String,
    markdown: Option<(&Path, String)>,
) -> Result<()> {
    let printed = match &markdown {
        _ if flags.json => output::print_json(summary),
        Some((path, markdown)) if *path == Path::new(STDOUT) => output::print(markdown),
        _ => output::print(&text()),
    };
    let saved = match markdown.filter(|(path, _)| *path != Path::new(STDOUT)) {
        Some((path, markdown)) => store::write_text_report(path, markdown),
        None => Ok(()),
    };
    printed.and(saved)
}

/// The result files of every command that takes one sample a case a block.
pub const SAMPLES: Results = Results {
    takes_budgets: true,
    takes_energy: true,
    ..Results::new("samples", |readers, flags| {
        present(digest::read(readers, flags.wanted())?, flags)
    })
    .compared_by(crate::measurement::snapshot::Snapshot::of_samples)
};
