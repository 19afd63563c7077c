//! Runs a plan with any sampler: saves it, resumes it, and presents every output.

use std::time::Instant;

use anyhow::{Result, bail};

use super::{ReportFlags, present};
use crate::cli::flags::energy::MeteringFlags;
use crate::cli::progress::Progress;
use crate::cli::{Status, explain, output, require, study};
use crate::commands::run::{Estimate, Journal, Outcome};
use crate::host::interrupt;
use crate::model::entry::{Entry, Header};
use crate::model::plan::Plan;
use crate::model::summary::{Summary, Warning};
use crate::model::units::{format_number, format_seconds, plural};
use crate::model::{UsageError, metric};
use crate::report::layout;
use crate::schedule::{self, Sampler};
use crate::store::{self, Writer};

#[derive(clap::Args)]
pub struct ResultFlags {
    #[command(flatten)]
    metering: MeteringFlags,

    #[command(flatten)]
    pub report: ReportFlags,

    /// Go on with the run in the result file, after a crash or Ctrl-C. Secrets must be given again
    #[arg(long, help_heading = "Files")]
    resume: bool,

    /// List the cases and estimate the time; measure nothing and write no file
    #[arg(long, help_heading = "Output")]
    pub dry_run: bool,
}

/// `set_up` does the work before the first sample, and may add to the header.
pub fn conduct<S: Sampler>(
    plan: Plan,
    notes: Vec<Warning>,
    flags: &ResultFlags,
    set_up: impl FnOnce(&mut Header) -> Result<S>,
) -> Result<Status> {
    flags.check(&plan)?;
    let header = flags.report.files.header(plan);
    if flags.dry_run {
        return list_cases(header, notes, flags);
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
    if let Some(path) = flags
        .report
        .files
        .output
        .as_ref()
        .filter(|path| path.is_file())
    {
        let advice = format!(
            "{} holds the samples so far. Add --resume to go on",
            path.display()
        );
        output::tell("note", &advice);
    }
    Ok(status)
}

impl ResultFlags {
    pub fn check(&self, plan: &Plan) -> Result<()> {
        let files = &self.report.files;
        require(
            !self.resume || files.output.is_some(),
            "--resume needs the result file: add -o FILE",
        )?;
        require(
            !(self.resume && files.force),
            "give --resume or --force, not both",
        )?;
        if let Some(path) = &files.output
            && path.is_file()
            && !(self.resume || files.force || self.dry_run)
        {
            let refusal = Writer::exists(path);
            bail!(UsageError(format!(
                "{refusal}, or --resume to go on with it"
            )));
        }
        self.check_budgets(plan)?;
        self.metering.check(&self.report.energy)?;
        self.report.check()
    }

    fn check_budgets(&self, plan: &Plan) -> Result<(), UsageError> {
        let has_meter = ["meter", "power"]
            .iter()
            .any(|flag| study::flags().contains_key(*flag));
        for rule in &self.report.budget {
            let reason = match plan.unavailable.get(&rule.metric) {
                Some(reason) => reason,
                None if rule.metric == metric::ENERGY && !has_meter => "no meter was given",
                None => continue,
            };
            return Err(UsageError(format!(
                "--budget {} cannot be checked: {reason}",
                rule.text
            )));
        }
        Ok(())
    }
}

fn measure<S: Sampler>(
    mut header: Header,
    notes: Vec<Warning>,
    flags: &ResultFlags,
    set_up: impl FnOnce(&mut Header) -> Result<S>,
) -> Result<Outcome> {
    let (files, wanted) = (&flags.report.files, flags.report.wanted());
    let is_told = !flags.report.output.quiet && !flags.resume;
    if let Some(text) = schedule::forecast(&header.plan).filter(|_| is_told) {
        output::tell("note", &text);
    }
    let progress = Progress::new(header.plan.cases.len(), flags.report.output.quiet);
    let watch = |entry: &Entry| progress.note(entry);
    // A run that was killed before it saved anything simply begins again.
    let begun = (files.output.as_deref()).filter(|path| flags.resume && !store::is_unstarted(path));
    if let Some(path) = begun {
        let journal = Journal::reopen(path, &mut header, wanted, &watch)?;
        if journal.has_ended() {
            return Ok(journal.finish());
        }
        let mut sampler = set_up(&mut header)?;
        progress.restart_clock();
        return Ok(journal.measure(notes, &mut sampler));
    }
    if let Some(path) = files.output.as_ref().filter(|_| flags.resume) {
        let message = format!(
            "{} holds no run to resume, and nothing to measure was named",
            path.display()
        );
        require(!header.flags.is_empty(), &message)?;
    }
    header.flags.insert(
        "seed".to_owned(),
        vec![header.plan.sampling.seed.to_string()],
    );
    header.repeat = study::repeat_with(&header.flags);
    let start = Instant::now();
    let mut sampler = set_up(&mut header)?;
    header.setup_s = start.elapsed().as_secs_f64();
    let create = |path| Writer::create(path, files.force || flags.resume, &header);
    let writer = files.output.as_deref().map(create).transpose()?;
    Ok(Journal::begin(header, writer, wanted, &watch)?.measure(notes, &mut sampler))
}

fn list_cases(header: Header, notes: Vec<Warning>, flags: &ResultFlags) -> Result<Status> {
    let summary = Summary {
        format: header.format,
        body: Estimate::new(&header.plan),
        command: header.plan.command,
        environment: header.environment,
        warnings: notes,
    };
    if flags.report.output.json {
        output::print_json(&summary)?;
    } else {
        output::print(&describe(&summary.body))?;
    }
    if !flags.report.output.quiet {
        output::warn(&summary.warnings);
    }
    Ok(Status::Done)
}

fn describe(estimate: &Estimate) -> String {
    let mut text = String::new();
    for case in &estimate.cases {
        let against = case
            .baseline
            .map(|id| format!(" (against {id})"))
            .unwrap_or_default();
        text += &layout::paragraph(&format!("{:>5}  {}{against}", case.id, case.name), 0);
    }
    let time = match estimate.estimated_s {
        seconds if seconds >= 7200.0 => format!("{} h", format_number(seconds / 3600.0)),
        seconds if seconds >= 120.0 => format!("{} min", format_number(seconds / 60.0)),
        seconds if seconds >= 1.0 => format!("{} s", format_number(seconds)),
        seconds => format_seconds(seconds),
    };
    let sum = format!(
        "{} in {}, after {}. Estimated time: about {time}, on a desktop machine; a small device or \
         a slow network takes longer. Nothing was measured.",
        plural(estimate.cases.len(), "case"),
        plural(estimate.blocks as usize, "block"),
        plural(estimate.warmup as usize, "warm-up block"),
    );
    format!("{text}\n{}", layout::paragraph(&sum, 0))
}
