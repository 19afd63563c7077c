//! `tlscost crypto`: what single algorithms cost on this device.

mod args;
mod run;
mod snapshot;
pub mod summary;
mod view;

use std::os::unix::process::CommandExt;

use anyhow::{Context, Result, ensure};
use tlscost_host::interrupt;
use tlscost_host::store::Reader;
use tlscost_model::UsageError;

pub use self::args::Args;
use self::summary::{Costs, Tally};
use crate::cli::{self, Command, Describe, Results, Status, output, schema_of};
use crate::flags::{OutputFlags, ReportFlags};
use crate::measurement::digest;
use crate::primitives::cpu;
use crate::study::Invocation;

impl Command for Args {
    const NAME: &str = "crypto";
    const SCHEMA: Option<Describe> = schema_of::<Costs>();
    const RESULTS: Option<Results> =
        Some(Results::new(Self::NAME, replay).compared_by(snapshot::read));

    fn execute(self, invocation: &Invocation) -> Result<Status> {
        if self.list {
            output::print(&view::names(output::columns()))?;
            return Ok(Status::Done);
        }
        if self.no_acceleration && !cpu::is_restricted() {
            return Err(start_again_restricted());
        }
        let request = self.request()?;
        let mut header = invocation.header_without_cases(&self.saved);
        header.plan.sampling = request.sampling.clone();
        interrupt::catch()?;
        let outcome = run::measure(&request, header, view::progress(self.output.quiet))?;
        let presented = present(&[outcome.results], &self.output);
        cli::unless_stopped(presented, outcome.stopped_by)
    }
}

/// Several files are set side by side.
fn replay(mut readers: Vec<Reader>, flags: &ReportFlags) -> Result<Status> {
    digest::prepare(&mut readers)?;
    let runs: Result<Vec<Tally>> = readers.into_iter().map(Tally::read).collect();
    present(&runs?, &flags.output)
}

fn present(runs: &[Tally], flags: &OutputFlags) -> Result<Status> {
    let summaries = Vec::from_iter(runs.iter().map(Tally::summary));
    let joined = summary::join(&summaries).context("there is no result")?;
    let document = view::document(&summaries, flags.verbose).sheet(view::turns(runs));
    let status = cli::present(&joined, document, true, flags)?;
    let is_measured = joined.body.results.iter().any(|cost| cost.rate().is_some());
    ensure!(is_measured, "nothing was measured");
    Ok(status)
}

/// The library looks at the CPU as the program is loaded. This returns only if it fails.
fn start_again_restricted() -> anyhow::Error {
    let Some((name, value)) = cpu::restriction() else {
        return UsageError("--no-acceleration works on x86 and ARM only".to_owned()).into();
    };
    let error = match tlscost_host::program::again() {
        Ok(mut again) => again
            .args(std::env::args_os().skip(1))
            .env(name, value)
            .exec(),
        Err(error) => error,
    };
    anyhow::Error::new(error).context("cannot start again without the CPU's instructions")
}
