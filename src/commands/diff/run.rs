//! `tlscost diff`: read two result files and compare them.

use std::path::Path;

use anyhow::{Result, bail};
use tlscost_host::store::Reader;
use tlscost_model::UsageError;
use tlscost_model::analysis::Analysis;
use tlscost_model::analysis::margins::Margins;
use tlscost_model::summary::Summary;
use tlscost_model::warning::{Code, Warning};

use super::change::{self, Side};
use super::summary::Changes;
use crate::budget::Rule;
use crate::commands::crypto::summary::Tally;
use crate::commands::load::summary as load;
use crate::measurement::digest as report;
use crate::measurement::plan_difference;

pub struct Outcome {
    pub summary: Summary<Changes>,
    /// False if the runs share no case, or the new one failed to measure a case.
    pub is_measured: bool,
}

pub fn compare(old: &Path, new: &Path, limits: &[Rule]) -> Result<Outcome> {
    let mut readers = [Reader::open(old)?, Reader::open(new)?];
    let are_from = |command| (readers.iter()).all(|reader| reader.header.plan.command == command);
    let compare: fn(_, _, _) -> _ = if readers.iter().all(report::holds_samples) {
        |old, new, limits| compare_cases(analyse_samples(old)?, analyse_samples(new)?, limits)
    } else if are_from("load") {
        |old, new, limits| compare_cases(analyse_windows(old)?, analyse_windows(new)?, limits)
    } else if are_from("crypto") {
        compare_algorithms
    } else {
        let [old, new] = readers.each_ref().map(|reader| &reader.header.plan.command);
        bail!(UsageError(format!(
            "diff cannot compare results of {old} with results of {new}. It takes those of run, exec \
             or page, two of load, or two of crypto. `tlscost report` shows the others"
        )));
    };
    report::prepare(&mut readers)?;
    let [old, new] = readers;
    let other_flags = plan_difference::of_flags(&old.header, &new.header);
    let mut outcome: Outcome = compare(old, new, limits)?;
    if let Some(difference) = other_flags {
        let message = format!("The runs were not asked for alike: {difference}.");
        (outcome.summary.warnings).insert(0, Warning::new(Code::FlagsDiffer, message));
    }
    let cases = &outcome.summary.body.cases;
    outcome.is_measured &= cases.iter().any(|case| !case.metrics.is_empty());
    Ok(outcome)
}

/// The parts of a [`Side`].
type Analysed = (Summary, Vec<Margins>, Vec<u64>);

fn compare_cases(old: Analysed, new: Analysed, limits: &[Rule]) -> Result<Outcome> {
    let [before, after] = [&old, &new].map(|(summary, margins, unsent)| Side {
        summary,
        margins,
        unsent,
    });
    Ok(Outcome {
        summary: change::compare(&before, &after, limits),
        is_measured: new.0.body.is_measured(),
    })
}

fn compare_algorithms(old: Reader, new: Reader, limits: &[Rule]) -> Result<Outcome> {
    let (old, new) = (Tally::read(old)?.summary(), Tally::read(new)?.summary());
    let summary = change::algorithms::compare(&old, &new, limits);
    let is_measured = (summary.body.cases.iter()).all(|case| case.new_samples.ok > 0);
    Ok(Outcome {
        summary,
        is_measured,
    })
}

fn analyse_samples(reader: Reader) -> Result<Analysed> {
    let mut analysis = Analysis::new(reader.header.clone());
    for entry in reader {
        analysis.add(&entry?);
    }
    let margins = analysis.margins();
    Ok((analysis.finish(), margins, Vec::new()))
}

fn analyse_windows(reader: Reader) -> Result<Analysed> {
    let repeat = reader.header.repeat.clone();
    let run = load::read_as_saved(reader)?;
    let unsent = run.body.cases.iter().map(|case| case.unsent).collect();
    let (summary, margins) = change::of_load(run, repeat);
    Ok((summary, margins, unsent))
}
