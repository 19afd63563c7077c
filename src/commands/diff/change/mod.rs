//! What changed between two runs. They share no blocks, so each brings its own uncertainty.

pub mod algorithms;
mod environment;
mod limits;

use std::collections::BTreeMap;

use tlscost_model::FORMAT;
use tlscost_model::analysis::columns::Columns;
use tlscost_model::analysis::loss;
use tlscost_model::analysis::margins::{Margins, margins};
use tlscost_model::analysis::warnings::{across_cases, note};
use tlscost_model::metric::{self, Estimator, Metrics};
use tlscost_model::summary::{CaseSummary, Comparison, Cost, MetricSummary, Source, Summary};
use tlscost_model::warning::{Code, Warning};

pub use self::environment::environment_differences;
use self::limits::Gate;
use super::summary::{CaseChange, Change, Changes};
use crate::budget::gaps::Run;
use crate::budget::{FAILED, Rule, failures};
use crate::commands::load::summary::{Load, LoadCase};
use crate::measurement::several;

/// One run, with the margins of each of its cases.
pub struct Side<'a> {
    pub summary: &'a Summary,
    pub margins: &'a [Margins],
    /// By case, under `load`: the requests that were due and never sent.
    pub unsent: &'a [u64],
}

/// A run of `load` in the form that [`compare`] takes. Its windows stand in for samples.
pub fn of_load(run: Summary<Load>, repeat: String) -> (Summary, Vec<Margins>) {
    let of_windows = |case: &LoadCase| {
        let mut windows = Columns::default();
        for window in &case.windows {
            windows.push(window.block, &Metrics::from_iter(window.metrics.clone()));
        }
        margins(&windows, |name| windows.values(name))
    };
    let margins = run.body.cases.iter().map(of_windows).collect();
    let body = Comparison {
        label: run.body.common.label,
        repeat,
        complete: run.body.common.complete,
        lab_environment: run.body.common.lab_environment,
        cases: run
            .body
            .common
            .cases
            .into_iter()
            .map(|case| case.common)
            .collect(),
        ..Comparison::default()
    };
    let summary = Summary {
        format: run.format,
        command: run.command,
        environment: run.environment,
        warnings: run.warnings,
        body,
    };
    (summary, margins)
}

pub fn compare(old: &Side, new: &Side, limits: &[Rule]) -> Summary<Changes> {
    let mut body = no_changes(old.summary, new.summary);
    let groups = several::match_cases(&[old.summary, new.summary]);
    let new_ids: BTreeMap<usize, usize> = groups
        .iter()
        .filter_map(|group| Some((group[0]?.id, group[1]?.id)))
        .collect();
    let mut moved = Vec::new();
    for group in &groups {
        let (Some(before), Some(after)) = (group[0], group[1]) else {
            body.only_old.extend(group[0].map(|case| case.name.clone()));
            body.only_new.extend(group[1].map(|case| case.name.clone()));
            continue;
        };
        if before.settings.workload.url != after.settings.workload.url {
            moved.push(note(after, &format!("was {}", before.name)));
        }
        let mut case = case_change(
            (before, &old.margins[before.id]),
            (after, &new.margins[after.id]),
        );
        if before.baseline.and_then(|id| new_ids.get(&id).copied()) != after.baseline {
            case.cost.clear();
        }
        body.cases.push(case);
    }
    let advice = "They are compared because all else is the same.";
    let moved = across_cases(Code::UrlDiffers, "URLs differ", &moved, advice);
    let runs = [old, new].map(|side| Run::of(side.summary).with_unsent(side.unsent));
    let gate = Gate::of_cases(limits, runs, &new_ids);
    conclude(body, [old.summary, new.summary], moved, &gate)
}

fn no_changes(old: &Summary, new: &Summary) -> Changes {
    Changes {
        old: several::origin(old),
        new: several::origin(new),
        cases: Vec::new(),
        only_old: Vec::new(),
        only_new: Vec::new(),
        limits: Vec::new(),
    }
}

fn conclude(
    mut body: Changes,
    runs: [&Summary; 2],
    note: Option<Warning>,
    gate: &Gate,
) -> Summary<Changes> {
    let mut warnings = Vec::from_iter(environment::warning(&body.old, &body.new));
    warnings.extend(note);
    warnings.extend(runs.into_iter().flat_map(several::labelled_warnings));
    warnings.extend(gate.apply(&mut body));
    Summary {
        format: FORMAT,
        command: "diff".to_owned(),
        environment: runs[1].environment.clone(),
        warnings,
        body,
    }
}

fn case_change(
    (old, old_margins): (&CaseSummary, &Margins),
    (new, new_margins): (&CaseSummary, &Margins),
) -> CaseChange {
    let source = |name: &str| {
        let is_modelled = |case: &CaseSummary| {
            case.metric(name)
                .is_some_and(|it| it.source == Source::Modelled)
        };
        if is_modelled(old) || is_modelled(new) {
            Source::Modelled
        } else {
            Source::Measured
        }
    };
    let of_metric = |name: &String| {
        let figure = |summary: &MetricSummary, margins: &Margins| match metric::estimator(name) {
            Estimator::Median => (summary.median, margins.get(name).copied()),
            Estimator::Mean => (summary.mean, margins.get(name).copied()),
        };
        let (before, after) = (
            figure(old.metric(name)?, old_margins),
            figure(new.metric(name)?, new_margins),
        );
        let mut change = change(name, before, after, source(name));
        if loss::blocks_lacking_in([old, new], name).is_some() {
            (change.low, change.high, change.resolved) = (None, None, false);
        }
        Some((name.clone(), change))
    };
    let of_cost = |name: &String| {
        let figure = |cost: &Cost| {
            let ends = cost.interval();
            (
                cost.difference,
                ends.map(|(low, high)| (cost.difference - low, high - cost.difference)),
            )
        };
        let (before, after) = (figure(old.cost_of(name)?), figure(new.cost_of(name)?));
        Some((name.clone(), change(name, before, after, source(name))))
    };
    let failed = |case: &CaseSummary| {
        let share = failures::share(case.samples).filter(|_| !case.refused)?;
        Some((share, Some(wilson_margins(share, case.samples.total()))))
    };
    CaseChange {
        id: new.id,
        name: new.name.clone(),
        settings: new.settings.clone(),
        old_samples: old.samples,
        new_samples: new.samples,
        failed_share: (failed(old).zip(failed(new)))
            .map(|(before, after)| change(FAILED, before, after, Source::Measured)),
        metrics: new.metrics.keys().filter_map(of_metric).collect(),
        cost: new.metrics.keys().filter_map(of_cost).collect(),
    }
}

/// How far Wilson's 95% interval reaches below and above a share. It holds at 0 and 1 too.
fn wilson_margins(share: f64, count: u64) -> (f64, f64) {
    const Z: f64 = 1.96;
    let weight = Z * Z / count as f64;
    let centre = (share + weight / 2.0) / (1.0 + weight);
    let reach = (weight * share * (1.0 - share) + weight * weight / 4.0).sqrt() / (1.0 + weight);
    (share - (centre - reach), centre + reach - share)
}

/// An estimate, and how far its interval reaches below and above it.
type Figure = (f64, Option<(f64, f64)>);

fn change(
    name: &str,
    (old, old_margin): Figure,
    (new, new_margin): Figure,
    source: Source,
) -> Change {
    let difference = new - old;
    // The errors of two runs are independent, so they add in squares.
    let interval = old_margin.zip(new_margin).map(|(old, new)| {
        (
            difference - new.0.hypot(old.1),
            difference + new.1.hypot(old.0),
        )
    });
    Change {
        old,
        new,
        difference,
        low: interval.map(|(low, _)| low),
        high: interval.map(|(_, high)| high),
        ratio: (old > 0.0).then(|| new / old),
        resolved: interval.is_some_and(|(low, high)| low > 0.0 || high < 0.0),
        is_within_noise: interval.is_some_and(|(low, high)| low <= 0.0 && high >= 0.0),
        estimator: metric::estimator(name),
        source,
    }
}

#[cfg(test)]
mod tests {
    use tlscost_model::stats;

    use super::*;

    fn figure(rng: &mut fastrand::Rng, centre: f64) -> Figure {
        let mut samples = Columns::default();
        for block in 0..50 {
            let mut metrics = Metrics::default();
            metrics.set(metric::TOTAL, centre + rng.f64().powi(2));
            samples.push(block, &metrics);
        }
        let median = stats::median(&samples.values(metric::TOTAL));
        (
            median,
            margins(&samples, |name| samples.values(name))
                .get(metric::TOTAL)
                .copied(),
        )
    }

    #[test]
    fn the_interval_covers_a_known_shift_and_resolves_it() {
        let mut rng = fastrand::Rng::with_seed(1);
        let changes: Vec<Change> = (0..500)
            .map(|_| {
                change(
                    metric::TOTAL,
                    figure(&mut rng, 1.0),
                    figure(&mut rng, 1.6),
                    Source::Measured,
                )
            })
            .collect();
        let covers = |change: &&Change| change.low <= Some(0.6) && Some(0.6) <= change.high;
        assert!(changes.iter().filter(covers).count() >= 475);
        assert!(changes.iter().filter(|change| change.resolved).count() >= 475);
    }
}
