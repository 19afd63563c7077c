//! `tlscost check`: a plugin for monitoring systems.

mod args;
mod run;
mod summary;
mod threshold;
mod view;

use std::process::ExitCode;

use anyhow::Result;
use tlscost_host::files::{self, Readers};
use tlscost_host::interrupt;
use tlscost_model::summary::Summary;

pub use self::args::Args;
use self::summary::{Checked, State};
use self::view::{plugin, prometheus};
use crate::cli::present::write_reports;
use crate::cli::{self, Command, Describe, Status, output, schema_of};
use crate::study::Invocation;

impl Command for Args {
    const NAME: &str = "check";
    const SCHEMA: Option<Describe> = schema_of::<Checked>();
    const MAIN: Option<fn() -> ExitCode> = Some(main);

    fn execute(self, _: &Invocation) -> Result<Status> {
        unreachable!("check parses its own command line")
    }
}

/// Everything goes to stdout, and the exit status is a plugin's.
fn main() -> ExitCode {
    let unknown = |text: String| output::print(&text).map(|()| State::Unknown);
    let line = |reason: String| plugin::status_line(State::Unknown, &reason) + "\n";
    let state = match Args::parse() {
        Ok(args) => match check(&args) {
            Ok(summary) => print(&summary, &args).map(|()| summary.body.state),
            Err(error) => unknown(line(format!("{error:#}"))),
        },
        Err(help) if !help.use_stderr() => unknown(help.to_string()),
        Err(error) => unknown(line(args::complaint(&error))),
    };
    let state = state.inspect_err(|error| _ = cli::explain(error));
    state.unwrap_or(State::Unknown).exit_status().into()
}

/// Runs the check and writes its files. One that cannot be written becomes a problem of the check.
fn check(args: &Args) -> Result<Summary<Checked>> {
    let request = args.request()?;
    interrupt::catch()?;
    let mut summary = run::perform(request).into_summary();
    if let Err(error) = write_reports(view::document(&summary), &args.reports, args.verbose > 0) {
        summary.body.report(State::Unknown, format!("{error:#}"));
    }
    if let Some(path) = &args.prometheus {
        let text = prometheus::render(&summary.body);
        if let Err(error) = files::replace(path, text.as_bytes(), Readers::Everyone) {
            summary.body.report(State::Unknown, format!("{error:#}"));
        }
    }
    Ok(summary)
}

fn print(summary: &Summary<Checked>, args: &Args) -> Result<()> {
    let is_verbose = args.verbose > 0;
    if args.json {
        output::print_json(summary)
    } else if args.reports.prints_markdown() {
        output::print(&tlscost_report::markdown::render(
            &view::document(summary),
            is_verbose,
        ))
    } else {
        output::print(&plugin::render(&summary.body, is_verbose))
    }
}
