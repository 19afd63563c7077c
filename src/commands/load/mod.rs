//! `tlscost load`: what TLS costs a server under many clients.

pub mod args;
mod run;
pub mod summary;
mod view;

use anyhow::{Context, Result};
use indicatif::ProgressBar;
use tlscost_host::interrupt;
use tlscost_host::store::Reader;
use tlscost_model::summary::Summary;

pub use self::args::Args;
use self::run::Request;
use self::summary::Load;
use crate::budget;
use crate::cli::{Status, explain, output};
use crate::flags::ResumeFlags;
use crate::measurement::dry_run::list_cases;
use crate::measurement::estimate::Estimate;
use crate::measurement::present::{ReportFlags, conclude, print_or_save};
use crate::measurement::several;

/// A run that will take longer says so first.
const UNREMARKABLE_S: f64 = 30.0;

pub fn execute(mut args: Args) -> Result<Status> {
    let (request, flags) = (args.request()?, &args.report);
    let is_shard = request.shape.shard.is_some();
    let estimate = Estimate::of_load(&request.header.plan, &request.shape);
    if args.dry_run {
        return list_cases(request.header, estimate, request.notes, &flags.output);
    }
    // The user did not name this length, and may not expect it.
    let is_long =
        estimate.estimated_s > UNREMARKABLE_S && request.header.plan.sampling.duration_s.is_none();
    if is_long && !flags.output.quiet && !request.is_begun {
        output::tell("note", &estimate.note());
    }
    interrupt::catch()?;
    let repeat = request.header.repeat.clone();
    let progress = progress(&request, flags.output.quiet);
    let outcome = run::measure(request, || progress.inc(1));
    progress.finish_and_clear();
    let outcome = outcome?;
    let status = present(vec![outcome.summary], &repeat, flags)?;
    let Some(error) = outcome.stopped_by else {
        return Ok(status);
    };
    let status = explain(&error);
    if !is_shard {
        ResumeFlags::suggest(&flags.files);
    }
    Ok(status)
}

/// Gives the output again from saved results. Shards of one run are merged.
pub fn replay(readers: Vec<Reader>, flags: &ReportFlags) -> Result<Status> {
    args::refuse_interval(&flags.energy)?;
    let repeat = readers.first().map(|reader| reader.header.repeat.clone());
    let energy = flags.energy.request().cloned().unwrap_or_default();
    present(
        summary::read(readers, &energy)?,
        &repeat.unwrap_or_default(),
        flags,
    )
}

pub fn schema(generator: schemars::SchemaGenerator) -> schemars::Schema {
    generator.into_root_schema_for::<Summary<Load>>()
}

fn progress(request: &Request, is_quiet: bool) -> ProgressBar {
    let windows = u64::from(request.shape.blocks) * request.header.plan.cases.len() as u64;
    let template = "loading {bar:40} {pos}/{len} windows";
    let bar = crate::cli::progress::bar(template, Some(windows), is_quiet);
    bar.tick();
    bar
}

fn present(mut summaries: Vec<Summary<Load>>, repeat: &str, flags: &ReportFlags) -> Result<Status> {
    for summary in &mut summaries {
        budget::apply_to_load(&flags.gate.budget, summary);
    }
    let text = || view::text(&summaries, flags.output.verbose);
    let markdown = (flags.gate.markdown.as_deref()).map(|path| (path, view::markdown(&summaries)));
    let joined = several::join_loads(&summaries).context("there is no result")?;
    let printed = print_or_save(&joined, &flags.output, text, markdown);
    let is_measured = summaries.iter().all(|summary| summary.body.is_measured());
    let status = conclude(&joined.warnings, is_measured, &flags.output);
    let page = || Ok(view::html(&summaries, repeat));
    let written = flags.files.write_reports(|| view::csv(&summaries), page);
    printed.and(written).map(|()| status)
}

impl crate::cli::Command for Args {
    const NAME: &str = "load";
    const SCHEMA: Option<crate::cli::Describe> = Some(schema);
    const RESULTS: Option<crate::cli::Results> = Some(crate::cli::Results {
        takes_budgets: true,
        takes_energy: true,
        ..crate::cli::Results::new(Self::NAME, replay)
    });

    fn execute(self, _: &crate::study::Invocation) -> Result<crate::cli::Status> {
        execute(self)
    }
}
