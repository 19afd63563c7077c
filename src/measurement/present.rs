//! Gives every output of one run or of several, and the exit status.

use std::path::Path;

use anyhow::Result;
use tlscost_host::store;
use tlscost_model::warning::{Code, Warning};

use super::digest::{Results, Wanted};
use super::several;
use crate::budget;
use crate::cli::{Status, output};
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
        self.gate.check_outputs(&self.output, &self.files)
    }

    pub fn wanted(&self) -> Wanted<'_> {
        Wanted {
            csv: self.files.csv.as_deref(),
            html: self.files.html.is_some(),
            energy: self.energy.request(),
        }
    }
}

pub fn present(mut results: Results, flags: &ReportFlags) -> Result<Status> {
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
    let markdown = (flags.gate.markdown.as_deref()).map(|path| (path, markdown::render(summary)));
    // One output that fails does not cost the others.
    let printed = print_or_save(summary, &flags.output, text, markdown);
    let status = conclude(&summary.warnings, summary.body.is_measured(), &flags.output);
    let write_page = |path| store::write_text_report(path, results.html());
    let page = flags.files.html.as_deref().map_or(Ok(()), write_page);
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

/// Tells the warnings and picks the exit status. Even a quiet run must say why it failed.
pub fn conclude(warnings: &[Warning], is_measured: bool, flags: &OutputFlags) -> Status {
    let has = |code| warnings.iter().any(|warning| warning.code == code);
    let is_measured = is_measured && !has(Code::UnusablePowerLog);
    for warning in warnings {
        if !flags.quiet
            || !is_measured
            || [Code::OverBudget, Code::BudgetUnchecked, Code::UnknownMetric]
                .contains(&warning.code)
        {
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
