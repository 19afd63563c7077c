//! What changed between two runs. They share no blocks, so each brings its own uncertainty.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::budget::Rule;
use super::columns::Columns;
use super::load::{Load, LoadCase};
use super::several;
use super::warnings::{across_cases, note};
use crate::model::FORMAT;
use crate::model::metric::{self, Estimator, Metrics};
use crate::model::settings::Settings;
use crate::model::summary::{
    CaseSummary, Comparison, Cost, Environment, MetricSummary, Origin, SampleCounts, Source,
    Summary, Verdict, Warning,
};
use crate::stats;

/// By metric: how far the 95% interval reaches below and above the estimate.
pub type Margins = BTreeMap<String, (f64, f64)>;

/// One run, with the margins of each of its cases.
pub struct Side<'a> {
    pub summary: &'a Summary,
    pub margins: &'a [Margins],
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Changes {
    pub old: Origin,
    pub new: Origin,
    /// The cases that both runs have.
    pub cases: Vec<CaseChange>,
    /// The names of the cases that only one run has.
    pub only_old: Vec<String>,
    pub only_new: Vec<String>,
    /// Each `--limit`, for each case. `value` is by how much the case got worse.
    pub limits: Vec<Verdict>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct CaseChange {
    /// The case's id, name and settings are those in the new run.
    pub id: usize,
    pub name: String,
    pub settings: Settings,
    pub old_samples: SampleCounts,
    pub new_samples: SampleCounts,
    /// The metrics that both runs have.
    pub metrics: BTreeMap<String, Change>,
    /// How the cost over the baseline changed, where both runs have the same baseline.
    pub cost: BTreeMap<String, Change>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    pub old: f64,
    pub new: f64,
    /// New minus old.
    pub difference: f64,
    /// The 95% interval of the difference. Null where a run has under six values.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// New over old. Null unless old is above 0.
    pub ratio: Option<f64>,
    /// The interval leaves out zero.
    pub resolved: bool,
    pub estimator: Estimator,
    pub source: Source,
}

pub(super) fn margins(samples: &Columns) -> Margins {
    let margin = |name: &str| {
        let estimate = match metric::estimator(name) {
            Estimator::Median => stats::median,
            Estimator::Mean => stats::mean,
        };
        let values = samples.values(name);
        let ((low, high), centre) = (stats::interval(&values, estimate)?, estimate(&values));
        Some((name.to_owned(), (centre - low, high - centre)))
    };
    samples.names().filter_map(margin).collect()
}

/// A run of `load` in the form that [`compare`] takes. Its windows stand in for samples.
pub fn of_load(run: Summary<Load>, repeat: String) -> (Summary, Vec<Margins>) {
    let of_windows = |case: &LoadCase| {
        let mut windows = Columns::default();
        for window in &case.windows {
            let mut metrics = Metrics::default();
            for (name, value) in &window.metrics {
                metrics.set(name.clone(), *value);
            }
            windows.push(window.block, &metrics);
        }
        margins(&windows)
    };
    let margins = run.body.cases.iter().map(of_windows).collect();
    let body = Comparison {
        label: run.body.label,
        repeat,
        complete: run.body.complete,
        lab_environment: run.body.lab_environment,
        cases: run.body.cases.into_iter().map(|case| case.common).collect(),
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
    let mut body = Changes {
        old: several::origin(old.summary),
        new: several::origin(new.summary),
        cases: Vec::new(),
        only_old: Vec::new(),
        only_new: Vec::new(),
        limits: Vec::new(),
    };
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
        if before.settings.url != after.settings.url {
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
    let mut warnings = Vec::from_iter(environment_warning(&body.old, &body.new));
    let advice = "They are compared because all else is the same.";
    warnings.extend(across_cases("url_differs", "URLs differ", &moved, advice));
    warnings.extend(
        [old.summary, new.summary]
            .into_iter()
            .flat_map(several::labelled_warnings),
    );
    warnings.extend(limits.iter().filter_map(|rule| apply(rule, &mut body)));
    Summary {
        format: FORMAT,
        command: "diff".to_owned(),
        environment: new.summary.environment.clone(),
        warnings,
        body,
    }
}

/// Each fact that differs, as `name: old, then new`.
pub fn environment_differences(old: &Environment, new: &Environment) -> Vec<String> {
    let facts = |machine: &Environment| {
        [
            ("CPU", machine.cpu.clone()),
            ("cores", machine.cores.map(|count| count.to_string())),
            ("governor", machine.governor.clone()),
            ("architecture", Some(machine.architecture.clone())),
            ("system", Some(machine.os.clone())),
            ("kernel", machine.kernel.clone()),
            ("library", Some(machine.library_version.clone())),
            ("library options", Some(machine.library_options.clone())),
            ("tlscost", Some(machine.tool_version.clone())),
            ("build", Some(machine.build.clone())),
        ]
    };
    let shown = |fact: Option<String>| fact.unwrap_or_else(|| "unknown".to_owned());
    (facts(old).into_iter().zip(facts(new)))
        .filter(|(old, new)| old != new)
        .map(|((name, old), (_, new))| format!("{name} was {}, is {}", shown(old), shown(new)))
        .collect()
}

fn environment_warning(old: &Origin, new: &Origin) -> Option<Warning> {
    let mut differences = environment_differences(&old.environment, &new.environment);
    if let Some((old, new)) = old
        .lab_environment
        .as_ref()
        .zip(new.lab_environment.as_ref())
    {
        let mut at_the_lab = environment_differences(old, new);
        at_the_lab.retain(|difference| !differences.contains(difference));
        differences.extend(
            at_the_lab
                .iter()
                .map(|difference| format!("the lab's {difference}")),
        );
    }
    let list = differences.join("; ");
    let message = format!("The environments differ, which may explain a change: {list}.");
    (!differences.is_empty()).then(|| Warning::new("environment_differs", message))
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
        Some((name.clone(), change(name, before, after, source(name))))
    };
    let of_cost = |name: &String| {
        let figure = |cost: &Cost| {
            let ends = cost.low.zip(cost.high);
            (
                cost.difference,
                ends.map(|(low, high)| (cost.difference - low, high - cost.difference)),
            )
        };
        let (before, after) = (figure(old.cost_of(name)?), figure(new.cost_of(name)?));
        Some((name.clone(), change(name, before, after, source(name))))
    };
    CaseChange {
        id: new.id,
        name: new.name.clone(),
        settings: new.settings.clone(),
        old_samples: old.samples,
        new_samples: new.samples,
        metrics: new.metrics.keys().filter_map(of_metric).collect(),
        cost: new.metrics.keys().filter_map(of_cost).collect(),
    }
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
        estimator: metric::estimator(name),
        source,
    }
}

/// A change that noise explains exceeds no limit. One without an interval is taken at its word.
fn apply(rule: &Rule, body: &mut Changes) -> Option<Warning> {
    let (before, mut notes) = (body.limits.len(), Vec::new());
    for case in &body.cases {
        let changes = if rule.is_on_cost {
            &case.cost
        } else {
            &case.metrics
        };
        let Some(change) = changes.get(&rule.metric) else {
            continue;
        };
        let scale = if rule.is_relative {
            change.old.abs()
        } else {
            1.0
        };
        let value = match rule.worsening(change.difference) {
            0.0 => 0.0,
            worse => (worse / scale).clamp(f64::MIN, f64::MAX),
        };
        let exceeded = value > rule.limit && (change.resolved || change.low.is_none());
        let amount = if scale == 0.0 {
            "it was 0".to_owned()
        } else {
            format!("{} worse", rule.format(value))
        };
        notes.extend(exceeded.then(|| format!("{} ({amount})", case.name)));
        body.limits.push(Verdict {
            rule: rule.text.clone(),
            case: case.id,
            value,
            limit: rule.limit,
            exceeded,
        });
    }
    let names = body.cases.iter().flat_map(|case| case.metrics.keys());
    let names: Vec<&str> = names.map(String::as_str).collect();
    rule.warning(body.limits.len() - before, &notes, &names)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn figure(rng: &mut fastrand::Rng, centre: f64) -> Figure {
        let mut samples = Columns::default();
        for block in 0..50 {
            let mut metrics = Metrics::default();
            metrics.set(metric::TOTAL, centre + rng.f64().powi(2));
            samples.push(block, &metrics);
        }
        let median = stats::median(&samples.values(metric::TOTAL));
        (median, margins(&samples).get(metric::TOTAL).copied())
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
