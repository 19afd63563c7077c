//! What changed between two runs of `crypto`. Each row stands in for a case.

use std::collections::HashMap;

use tlscost_model::metric::{self, Estimator};
use tlscost_model::settings::Settings;
use tlscost_model::settings::Workload;
use tlscost_model::summary::{Comparison, SampleCounts, Summary};
use tlscost_model::units::{format_count, plural};

use super::limits::Gate;
use super::{change, conclude, no_changes};
use crate::budget::Rule;
use crate::commands::crypto::summary::{Cost, Costs, Figure};
use crate::commands::diff::summary::{CaseChange, Change, Changes};
use crate::primitives::record::Row;
use tlscost_model::metric::crypto::OPERATION;

pub fn compare(old: &Summary<Costs>, new: &Summary<Costs>, limits: &[Rule]) -> Summary<Changes> {
    let runs = [old, new].map(without_rows);
    let mut body = no_changes(&runs[0], &runs[1]);
    let mut unmatched: HashMap<String, &Cost> = (timed(old))
        .map(|(_, cost)| (name(&cost.row), cost))
        .collect();
    for (id, after) in timed(new) {
        match unmatched.remove(&name(&after.row)) {
            Some(before) => body.cases.push(row_change(id, before, after)),
            None => body.only_new.push(name(&after.row)),
        }
    }
    let names = timed(old).map(|(_, cost)| name(&cost.row));
    body.only_old = names.filter(|name| unmatched.contains_key(name)).collect();
    let limits = Vec::from_iter(limits.iter().map(on_operations));
    let gate = Gate::of_algorithms(&limits, runs.each_ref());
    conclude(body, runs.each_ref(), None, &gate)
}

/// What the library lacks has no figure to compare.
fn timed(run: &Summary<Costs>) -> impl Iterator<Item = (usize, &Cost)> {
    let rows = run.body.results.iter().enumerate();
    rows.filter(|(_, cost)| cost.row.skipped.is_none())
}

/// Tells apart every two rows of a run.
fn name(row: &Row) -> String {
    let bytes = |count: u64| format!("{} B", format_count(count as f64));
    let mut parts = vec![row.name()];
    parts.extend(row.block_bytes.map(bytes));
    if let Some(files) = row.files {
        let count = plural(files.count as usize, "file");
        parts.push(format!("{count} of {}", bytes(files.file_bytes)));
        parts.extend(files.key_per_file.then(|| "a key each".to_owned()));
    }
    parts.join(", ")
}

fn row_change(id: usize, old: &Cost, new: &Cost) -> CaseChange {
    let figure = |it: &Figure| {
        let margins = (it.interval()).map(|(low, high)| (it.median - low, high - it.median));
        (it.median, margins)
    };
    let of_metric = |name: &String| {
        let (before, after) = (old.metric(name)?, new.metric(name)?);
        let change = Change {
            estimator: Estimator::Median,
            ..change(name, figure(before), figure(after), after.source)
        };
        Some((name.clone(), change))
    };
    let turns = |cost: &Cost| SampleCounts {
        ok: cost.metric(OPERATION).map_or(0, |figure| figure.n),
        ..SampleCounts::default()
    };
    CaseChange {
        id,
        name: name(&new.row),
        settings: Settings {
            workload: Workload {
                size: new.row.block_bytes,
                ..Workload::default()
            },
            ..Settings::default()
        },
        old_samples: turns(old),
        new_samples: turns(new),
        failed_share: None,
        metrics: new.metrics.keys().filter_map(of_metric).collect(),
        cost: Default::default(),
    }
}

/// A limit that names no metric is on the time, which here is that of one operation.
fn on_operations(rule: &Rule) -> Rule {
    Rule {
        text: rule.text.replace(metric::TOTAL, OPERATION),
        metric: rule.metric.replace(metric::TOTAL, OPERATION),
        ..rule.clone()
    }
}

fn without_rows(run: &Summary<Costs>) -> Summary {
    Summary {
        format: run.format,
        command: run.command.clone(),
        environment: run.environment.clone(),
        warnings: run.warnings.clone(),
        body: Comparison {
            label: run.body.label.clone(),
            repeat: run.body.repeat.clone(),
            complete: run.body.complete,
            ..Comparison::default()
        },
    }
}
