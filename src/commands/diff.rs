//! `tlscost diff`: read two result files and compare them.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::report;
use super::run::plan_difference;
use crate::analysis::budget::Rule;
use crate::analysis::change::{self, Changes, Margins, Side};
use crate::analysis::{Analysis, load};
use crate::model::UsageError;
use crate::model::summary::{Summary, Warning};
use crate::store::Reader;

pub struct Outcome {
    pub summary: Summary<Changes>,
    /// False if the runs share no case, or the new one failed to measure a case.
    pub is_measured: bool,
}

pub fn compare(old: &Path, new: &Path, limits: &[Rule]) -> Result<Outcome> {
    let mut readers = [Reader::open(old)?, Reader::open(new)?];
    let is_load = |reader: &Reader| reader.header.plan.command == "load";
    if !readers.iter().all(report::holds_samples) && !readers.iter().all(is_load) {
        let [old, new] = readers.each_ref().map(|reader| &reader.header.plan.command);
        bail!(UsageError(format!(
            "diff cannot compare results of {old} with results of {new}. It takes those of run, exec \
             or page, or two of load. `tlscost report` shows the others"
        )));
    }
    let analyse = if is_load(&readers[0]) {
        analyse_windows
    } else {
        analyse_samples
    };
    report::prepare(&mut readers)?;
    let [old, new] = readers;
    let other_flags = plan_difference::of_flags(&old.header, &new.header);
    let (old, new) = (analyse(old)?, analyse(new)?);
    let [before, after] = [&old, &new].map(|(summary, margins)| Side { summary, margins });
    let mut summary = change::compare(&before, &after, limits);
    if let Some(difference) = other_flags {
        let message = format!("The runs were not asked for alike: {difference}.");
        summary
            .warnings
            .insert(0, Warning::new("flags_differ", message));
    }
    let is_compared = summary
        .body
        .cases
        .iter()
        .any(|case| !case.metrics.is_empty());
    Ok(Outcome {
        is_measured: is_compared && new.0.body.is_measured(),
        summary,
    })
}

fn analyse_samples(reader: Reader) -> Result<(Summary, Vec<Margins>)> {
    let mut analysis = Analysis::new(reader.header.clone());
    for entry in reader {
        analysis.add(&entry?);
    }
    let margins = analysis.margins();
    Ok((analysis.finish(), margins))
}

fn analyse_windows(reader: Reader) -> Result<(Summary, Vec<Margins>)> {
    let repeat = reader.header.repeat.clone();
    let saved = load::Saved::new(reader.header.clone(), reader)?;
    let run = load::summarise_files(vec![saved])?.pop();
    Ok(change::of_load(
        run.context("the file holds no run")?,
        repeat,
    ))
}
