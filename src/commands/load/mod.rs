//! `tlscost load`: what TLS costs a server under many clients.

mod args;
mod run;
mod snapshot;
pub mod summary;
mod view;

use anyhow::Result;
use tlscost_host::interrupt;
use tlscost_host::store::Reader;
use tlscost_model::summary::Summary;

pub use self::args::Args;
use self::summary::Load;
use crate::budget;
use crate::cli::{self, Command, Describe, Results, Status, output, progress, schema_of};
use crate::flags::{ReportFlags, ResumeFlags};
use crate::measurement::dry_run::list_cases;
use crate::measurement::estimate::Estimate;
use crate::measurement::several;
use crate::study::Invocation;

/// A run that will take longer says so first, unless the user named its length.
const UNREMARKABLE_S: f64 = 30.0;

impl Command for Args {
    const NAME: &str = "load";
    const SCHEMA: Option<Describe> = schema_of::<Load>();
    const RESULTS: Option<Results> = Some(Results {
        takes_budgets: true,
        takes_energy: true,
        ..Results::new(Self::NAME, replay).compared_by(snapshot::read)
    });

    fn execute(mut self, invocation: &Invocation) -> Result<Status> {
        let shard = self.take_shard()?;
        let (request, flags) = (self.request(shard, invocation)?, &self.results.report);
        let (plan, shape) = (&request.common.header.plan, &request.shape);
        let estimate = Estimate::of_load(plan, shape);
        if self.results.dry_run {
            let common = request.common;
            return list_cases(&common.header, estimate, common.notes, &flags.output);
        }
        let is_long = estimate.estimated_s > UNREMARKABLE_S && plan.sampling.duration_s.is_none();
        if is_long && !flags.output.quiet && !self.results.resume.resume {
            output::tell("note", &estimate.note());
        }
        interrupt::catch()?;
        let windows = u64::from(shape.blocks) * plan.cases.len() as u64;
        let template = "loading {bar:40} {pos}/{len} windows";
        let bar = progress::bar(template, Some(windows), flags.output.quiet);
        bar.tick();
        let outcome = run::measure(request, &|| bar.inc(1))?;
        drop(bar);
        let is_stopped = outcome.stopped_by.is_some();
        let status = cli::unless_stopped(present(vec![outcome.results], flags), outcome.stopped_by);
        if is_stopped && shard.is_none() {
            ResumeFlags::suggest(&flags.files);
        }
        status
    }
}

/// Shards of one run are merged.
fn replay(readers: Vec<Reader>, flags: &ReportFlags) -> Result<Status> {
    args::refuse_interval(&flags.energy)?;
    let energy = flags.energy.request();
    present(summary::read(readers, &energy)?, flags)
}

fn present(mut runs: Vec<Summary<Load>>, flags: &ReportFlags) -> Result<Status> {
    for run in &mut runs {
        budget::apply(&flags.gate.budget, run);
    }
    let joined = several::join(&runs);
    let all = joined.as_ref().unwrap_or(&runs[0]);
    let is_measured = runs.iter().all(|run| run.body.is_measured());
    cli::present(all, view::document(&runs, all), is_measured, &flags.output)
}
