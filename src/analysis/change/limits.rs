//! `--limit`: how much worse a case may get.

use super::Changes;
use crate::analysis::budget::Rule;
use crate::model::summary::{Verdict, Warning};

/// A change that noise explains exceeds no limit. One without an interval is taken at its word.
pub fn apply(rule: &Rule, body: &mut Changes) -> Option<Warning> {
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
