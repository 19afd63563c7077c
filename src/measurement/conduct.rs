//! Runs a plan with any sampler: saves it, resumes it, and presents every output.

use std::time::Instant;

use anyhow::Result;
use tlscost_engine::schedule::Sampler;
use tlscost_host::interrupt;
use tlscost_host::store::Writer;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::plan::{Case, Plan};
use tlscost_model::warning::Warning;

use super::dry_run::list_cases;
use super::estimate::{self, Estimate};
use super::journal::{Journal, Outcome};
use super::present::{ReportFlags, present};
use crate::cli::progress::Progress;
use crate::cli::{Status, explain, output};
use crate::flags::ResumeFlags;
use crate::flags::energy::MeteringFlags;
use crate::study;

#[derive(clap::Args)]
pub struct ResultFlags {
    #[command(flatten)]
    metering: MeteringFlags,

    #[command(flatten)]
    pub report: ReportFlags,

    #[command(flatten)]
    resume: ResumeFlags,

    /// List the cases and estimate the time; measure nothing and write no file
    #[arg(long, help_heading = "Output")]
    pub dry_run: bool,
}

/// `set_up` does the work before the first sample, and may add to the header.
pub fn conduct<S: Sampler>(
    mut plan: Plan,
    notes: Vec<Warning>,
    flags: &ResultFlags,
    set_up: impl FnOnce(&mut Header) -> Result<S>,
) -> Result<Status> {
    flags.check(&plan)?;
    let is_held = |case: &&mut Case| case.settings.holds_connection_over_link();
    for case in plan.cases.iter_mut().filter(is_held) {
        case.interval_s = (flags.report.energy.models.interval).map(|time| time.as_secs_f64());
    }
    let header = flags.report.files.header(plan);
    if flags.dry_run {
        let estimate = Estimate::new(&header.plan);
        return list_cases(header, estimate, notes, &flags.report.output);
    }
    interrupt::catch()?;
    let set_up = |header: &mut Header| {
        flags
            .metering
            .wrap(set_up(header)?, header, &flags.report.energy)
    };
    let outcome = measure(header, notes, flags, set_up)?;
    let presented = present(outcome.results, &flags.report);
    let Some(error) = outcome.stopped_by else {
        return presented;
    };
    if let Err(also) = presented {
        explain(&also);
    }
    let status = explain(&error);
    ResumeFlags::suggest(&flags.report.files);
    Ok(status)
}

impl ResultFlags {
    pub fn check(&self, plan: &Plan) -> Result<()> {
        self.resume.check(&self.report.files, self.dry_run)?;
        self.report.gate.check_budgets(plan)?;
        self.metering.check(&self.report.energy)?;
        self.report.check()
    }
}

fn measure<S: Sampler>(
    mut header: Header,
    notes: Vec<Warning>,
    flags: &ResultFlags,
    set_up: impl FnOnce(&mut Header) -> Result<S>,
) -> Result<Outcome> {
    let (files, wanted) = (&flags.report.files, flags.report.wanted());
    let is_told = !flags.report.output.quiet && !flags.resume.resume;
    if let Some(text) = estimate::forecast(&header.plan).filter(|_| is_told) {
        output::tell("note", &text);
    }
    let progress = Progress::new(header.plan.cases.len(), flags.report.output.quiet);
    let watch = |entry: &Entry| progress.note(entry);
    if let Some(path) = flags.resume.begun(files)? {
        let journal = Journal::reopen(path, &mut header, wanted, &watch)?;
        if journal.has_ended() {
            return Ok(journal.finish());
        }
        let mut sampler = set_up(&mut header)?;
        progress.restart_clock();
        return Ok(journal.measure(notes, &mut sampler));
    }
    header.flags.insert(
        "seed".to_owned(),
        vec![header.plan.sampling.seed.to_string()],
    );
    header.repeat = study::repeat_with(&header.flags);
    let start = Instant::now();
    let mut sampler = set_up(&mut header)?;
    header.setup_s = start.elapsed().as_secs_f64();
    let create = |path| Writer::create(path, files.force, &header);
    let writer = files.output.as_deref().map(create).transpose()?;
    Ok(Journal::begin(header, writer, wanted, &watch)?.measure(notes, &mut sampler))
}
