//! `--limit`: how much worse a case may get.

use std::collections::BTreeSet;

use tlscost_model::analysis::loss;
use tlscost_model::summary::Verdict;
use tlscost_model::text::printable;
use tlscost_model::warning::Warning;
use tlscost_model::{UsageError, metric};

use super::Matched;
use crate::budget::gaps::Run;
use crate::budget::{Rule, Ruling, failures};
use crate::commands::diff::summary::{CaseChange, Changes};
use crate::measurement::snapshot::{Item, Snapshot};

/// A limit as it was given, before the kind of result is known.
#[derive(Clone)]
pub struct Limit {
    /// It is on the total time if no metric was named.
    pub rule: Rule,
    pub names_metric: bool,
}

impl Limit {
    /// What the limit means for this result, or why it means nothing.
    pub fn rule_for(&self, result: &Snapshot) -> Result<Rule, UsageError> {
        let (mut rule, kind) = (self.rule.clone(), &result.kind);
        if rule.metric == metric::TOTAL {
            let main = kind
                .shown
                .first()
                .filter(|_| !self.names_metric && rule.is_relative);
            let meant = main.unwrap_or(&kind.time);
            (rule.text, rule.metric) =
                (rule.text.replace(metric::TOTAL, meant), (*meant).to_owned());
        }
        match (kind.refusal)(&rule) {
            None => Ok(rule),
            Some(reason) => Err(UsageError(format!(
                "the limit {} has no meaning for results of {}: {reason}",
                rule.text, result.run.command
            ))),
        }
    }
}

/// Adds the verdicts, and gives a warning for each limit that is not kept.
pub(super) fn apply(rules: &[Rule], matched: &Matched, body: &mut Changes) -> Vec<Warning> {
    let runs = [matched.old, matched.new].map(|side| Run::of(&side.run).with_unsent(&side.unsent));
    let names = body.cases.iter().flat_map(|case| case.metrics.keys());
    let names: Vec<&str> = names.map(String::as_str).collect();
    let mut warnings = Vec::new();
    for rule in rules {
        let mut ruling = hold(rule, matched, &body.cases);
        let mut gaps = gaps_of_runs(rule, matched, &runs);
        if gaps.is_empty() {
            gaps = gaps_of_pairs(rule, matched, &ruling.verdicts);
        }
        ruling.gaps.extend(gaps);
        warnings.extend(ruling.warning(rule, &names));
        body.limits.extend(ruling.verdicts);
    }
    warnings.extend(failures::apply_default(rules, &runs[1], &mut body.limits));
    warnings
}

/// Why either run, taken alone, proves nothing.
fn gaps_of_runs(rule: &Rule, matched: &Matched, runs: &[Run; 2]) -> Vec<String> {
    let mut gaps = Vec::new();
    for (side, result) in [matched.old, matched.new].into_iter().enumerate() {
        let shared: BTreeSet<usize> = matched.pairs.iter().map(|pair| pair[side].id).collect();
        let label = result.run.body.label.as_deref().unwrap_or_default();
        let found = runs[side].gaps(rule, |case| shared.contains(&case.id));
        gaps.extend(
            found
                .iter()
                .map(|gap| printable(&format!("in {label}, {gap}"))),
        );
    }
    gaps
}

/// What the limit should have been held against, and was not.
fn gaps_of_pairs(
    rule: &Rule,
    Matched { old, new, pairs }: &Matched,
    verdicts: &[Verdict],
) -> Vec<String> {
    let judged: BTreeSet<usize> = verdicts.iter().map(|verdict| verdict.case).collect();
    let is_refused =
        |side: &Snapshot, item: &Item| side.case(item).is_some_and(|case| case.refused);
    let has_figure = |side: &Snapshot, item: &Item| match rule.is_on_cost {
        _ if is_refused(side, item) => false,
        _ if rule.is_on_failures() => side.case(item).is_some(),
        true => item.costs.contains_key(&rule.metric),
        false => item.metrics.contains_key(&rule.metric),
    };
    let mut gaps = Vec::new();
    for [before, after] in pairs {
        // A suite that the server has begun to accept has nothing to get worse from.
        let is_due =
            has_figure(old, before) || (has_figure(new, after) && !is_refused(old, before));
        if is_due && !judged.contains(&after.id) {
            gaps.push(note(after, "the two runs do not both have this figure"));
        }
    }
    let is_secure = |item: &Item| item.settings.tls().is_some();
    if old.items.iter().chain(&new.items).any(is_secure)
        && !pairs.iter().any(|[_, after]| is_secure(after))
    {
        gaps.push("the runs share no TLS case".to_owned());
    }
    gaps
}

fn hold(rule: &Rule, matched: &Matched, cases: &[CaseChange]) -> Ruling {
    let mut ruling = Ruling::default();
    for (case, &[old, new]) in cases.iter().zip(&matched.pairs) {
        let Some(worsening) = Worsening::of(rule, case) else {
            continue;
        };
        let mut exceeded = worsening.value > rule.limit && worsening.is_real;
        if exceeded && let Some(blocks) = blocks_to_rule_out_losses(rule, matched, [old, new]) {
            exceeded = false;
            let remark = format!(
                "{}, but a few lost packets may be the cause: both runs need -n {blocks}",
                worsening.words
            );
            ruling.gaps.push(note(new, &remark));
        }
        (ruling.excesses).extend(exceeded.then(|| note(new, &worsening.words)));
        ruling.verdicts.push(Verdict {
            rule: rule.text.clone(),
            case: case.id,
            value: worsening.value,
            limit: rule.limit,
            exceeded,
        });
    }
    ruling
}

/// None if the runs have that many, or if every new sample is worse than every old one.
fn blocks_to_rule_out_losses(
    rule: &Rule,
    matched: &Matched,
    [old, new]: [&Item; 2],
) -> Option<u64> {
    let cases = [matched.old.case(old)?, matched.new.case(new)?];
    let (old, new) = (
        cases[0].metric(&rule.metric)?,
        cases[1].metric(&rule.metric)?,
    );
    let are_apart = [new.min - old.max, new.max - old.min]
        .into_iter()
        .all(|difference| rule.worsening(difference) > 0.0);
    loss::blocks_lacking_in(cases, &rule.metric).filter(|_| !are_apart)
}

fn note(item: &Item, remark: &str) -> String {
    printable(&format!("{} ({remark})", item.name))
}

struct Worsening {
    /// In the unit of the rule's limit.
    value: f64,
    /// Noise does not explain it.
    is_real: bool,
    words: String,
}

impl Worsening {
    /// A change without an interval is taken at its word.
    fn of(rule: &Rule, case: &CaseChange) -> Option<Self> {
        if rule.is_on_failures() {
            return Self::of_failures(rule, case);
        }
        let changes = if rule.is_on_cost {
            &case.cost
        } else {
            &case.metrics
        };
        let change = changes.get(&rule.metric)?;
        let scale = if rule.is_relative {
            change.old.abs()
        } else {
            1.0
        };
        let value = match rule.worsening(change.difference) {
            0.0 => 0.0,
            worse => (worse / scale).clamp(f64::MIN, f64::MAX),
        };
        Some(Self {
            value,
            is_real: !change.is_within_noise,
            words: if scale == 0.0 {
                "it was 0".to_owned()
            } else {
                format!("{} worse", rule.format(value))
            },
        })
    }

    /// Judged by size alone, since in a short run the interval would excuse a third of the samples.
    fn of_failures(rule: &Rule, case: &CaseChange) -> Option<Self> {
        case.failed_share.as_ref()?;
        let old = failures::amount(rule, case.old_samples)?;
        let new = failures::amount(rule, case.new_samples)?;
        Some(Self {
            // Or else 3 in 10 less 2 in 10 would differ from 10% in the last digit.
            value: ((new - old) * 1e12).round() / 1e12,
            is_real: true,
            words: format!("from {} to {}", rule.format(old), rule.format(new)),
        })
    }
}
