//! Joins the parts of a command that takes one sample a case a block: request, run and outputs.

use anyhow::Result;
use tlscost_engine::schedule::Sampler;
use tlscost_host::interrupt;
use tlscost_model::entry::{Entry, Header};

use super::dry_run::list_cases;
use super::estimate::{self, Estimate};
use super::present::present;
use super::run::{Request, ResultFile, measure};
use crate::cli::progress::Progress;
use crate::cli::{self, Status, output};
use crate::flags::{ResultFlags, ResumeFlags};

/// `set_up` does the work before the first sample, and may add to the header.
pub fn execute<S: Sampler>(
    request: Request,
    flags: &ResultFlags,
    set_up: impl FnOnce(&mut Header) -> Result<S>,
) -> Result<Status> {
    let (plan, shown) = (&request.header.plan, &flags.report.output);
    if flags.dry_run {
        let estimate = Estimate::new(plan);
        return list_cases(&request.header, estimate, request.notes, shown);
    }
    interrupt::catch()?;
    let is_resumed = matches!(request.file, ResultFile::Begun(_));
    if let Some(text) = estimate::forecast(plan).filter(|_| !shown.quiet && !is_resumed) {
        output::tell("note", &text);
    }
    let progress = Progress::new(plan.cases.len(), shown.quiet);
    let outcome = measure(request, &|entry: &Entry| progress.note(entry), |header| {
        let sampler = set_up(header)?;
        // The samples that were read back took no time.
        if is_resumed {
            progress.restart_clock();
        }
        Ok(sampler)
    })?;
    drop(progress);
    let is_stopped = outcome.stopped_by.is_some();
    let status = cli::unless_stopped(present(outcome.results, &flags.report), outcome.stopped_by);
    if is_stopped {
        ResumeFlags::suggest(&flags.report.files);
    }
    status
}
