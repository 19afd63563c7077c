//! `tlscost check`: a plugin for monitoring systems.

pub mod args;
mod run;
mod summary;
mod threshold;
mod view;

use std::process::ExitCode;

use anyhow::Result;
use tlscost_host::files::{self, Readers};
use tlscost_host::interrupt;

pub use self::args::Args;
use self::summary::State;
use self::view::{prometheus, render, status_line};
use crate::cli::output;

/// Everything goes to stdout, and the exit status is a plugin's.
pub fn main() -> ExitCode {
    let unknown = |reason: &str| (State::Unknown, status_line(State::Unknown, reason) + "\n");
    let (state, text) = match Args::parse() {
        Ok(args) => execute(&args).unwrap_or_else(|error| unknown(&format!("{error:#}"))),
        Err(help) if !help.use_stderr() => (State::Unknown, help.to_string()),
        Err(error) => unknown(&args::complaint(&error)),
    };
    let printed = output::print(&text).inspect_err(|error| _ = crate::cli::explain(error));
    let state = printed.map_or(State::Unknown, |()| state);
    state.exit_status().into()
}

fn execute(args: &Args) -> Result<(State, String)> {
    let words = Vec::from_iter(std::env::args_os());
    crate::study::clashes::check(&words, &words)?;
    let request = args.request()?;
    let thresholds = request.expectations.thresholds.clone();
    interrupt::catch()?;
    let mut checked = run::perform(request);
    if let Some(path) = &args.prometheus {
        let text = prometheus::render(&checked);
        if let Err(error) = files::replace(path, text.as_bytes(), Readers::Everyone) {
            checked.report(State::Unknown, format!("{error:#}"));
        }
    }
    let text = render(&checked, &thresholds, args.verbose > 0);
    Ok((checked.state(), text))
}

impl crate::cli::Command for Args {
    const NAME: &str = "check";
    const MAIN: Option<fn() -> ExitCode> = Some(main);

    fn execute(self, _: &crate::study::Invocation) -> Result<crate::cli::Status> {
        unreachable!("check parses its own command line")
    }
}
