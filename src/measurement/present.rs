//! Gives every output of one run or of several, and the exit status.

use std::path::Path;

use anyhow::Result;
use tlscost_host::store;

use super::digest::{self, Wanted};
use super::several;
use crate::budget;
pub use crate::cli::present::conclude;
use crate::cli::{Results, Status, output};
use crate::comparison::side_by_side;
use crate::comparison::{markdown, terminal};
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

pub fn present(mut results: digest::Results, flags: &ReportFlags) -> Result<Status> {
    let mut joined = several::join(&results.summaries);
    let summary = joined.as_mut().or(results.summaries.first_mut());
    summary
        .into_iter()
        .for_each(|summary| budget::apply(&flags.gate.budget, summary));
    let summary = joined.as_ref().unwrap_or(&results.summaries[0]);
    let text = || match &results.summaries[..] {
        [only] => {
            terminal::render(only, flags.output.verbose)
                + &crate::comparison::energy::terminal(&only.body.cases, results.joined.as_ref())
        }
        all => side_by_side::render(&Vec::from_iter(all), flags.output.verbose),
    };
    let markdown =
        (flags.output.reports.markdown.as_deref()).map(|path| (path, markdown::render(summary)));
    // One output that fails does not cost the others.
    let printed = print_or_save(summary, &flags.output, text, markdown);
    let status = conclude(&summary.warnings, summary.body.is_measured(), &flags.output);
    let write_page = |path| store::write_text_report(path, results.html());
    let page = flags
        .output
        .reports
        .html
        .as_deref()
        .map_or(Ok(()), write_page);
    let table = results.csv.map_or(Ok(()), |samples| samples.finish());
    printed.and(page).and(table).map(|()| status)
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
