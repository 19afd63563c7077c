//! `--limit`: how much worse a case may get.

use std::collections::{BTreeMap, BTreeSet};

use tlscost_model::analysis::loss;
use tlscost_model::summary::{CaseSummary, Summary, Verdict};
use tlscost_model::text::printable;
use tlscost_model::warning::Warning;

use crate::budget::gaps::Run;
use crate::budget::{Rule, Ruling, failures};
use crate::commands::diff::summary::{CaseChange, Changes};

/// The limits, and the two runs whose figures must be able to answer them.
pub struct Gate<'a> {
    rules: &'a [Rule],
    /// The old run and the new one.
    runs: [Run<'a>; 2],
    /// The ids of the cases that both have, as the old and the new run number them.
    pairs: Vec<[usize; 2]>,
}

impl<'a> Gate<'a> {
    pub fn of_cases(
        rules: &'a [Rule],
        runs: [Run<'a>; 2],
        new_ids: &BTreeMap<usize, usize>,
    ) -> Self {
        let pairs = new_ids.iter().map(|(old, new)| [*old, *new]).collect();
        Self { rules, runs, pairs }
    }

    pub fn of_algorithms(rules: &'a [Rule], runs: [&'a Summary; 2]) -> Self {
        Self::of_cases(rules, runs.map(Run::of), &BTreeMap::new())
    }

    /// Adds the verdicts, and gives a warning for each limit that is not kept.
    pub fn apply(&self, body: &mut Changes) -> Vec<Warning> {
        let names = body.cases.iter().flat_map(|case| case.metrics.keys());
        let names: Vec<&str> = names.map(String::as_str).collect();
        let mut warnings = Vec::new();
        for rule in self.rules {
            let mut ruling = self.hold(rule, &body.cases);
            ruling.gaps.extend(self.gaps(rule, body, &ruling.verdicts));
            warnings.extend(ruling.warning(rule, &names));
            body.limits.extend(ruling.verdicts);
        }
        warnings.extend(failures::apply_default(
            self.rules,
            &self.runs[1],
            &mut body.limits,
        ));
        warnings
    }

    fn gaps(&self, rule: &Rule, body: &Changes, verdicts: &[Verdict]) -> Vec<String> {
        let mut gaps = Vec::new();
        for (side, origin) in [&body.old, &body.new].into_iter().enumerate() {
            let shared: BTreeSet<usize> = self.pairs.iter().map(|ids| ids[side]).collect();
            let found = self.runs[side].gaps(rule, |case| shared.contains(&case.id));
            gaps.extend(
                found
                    .iter()
                    .map(|gap| printable(&format!("in {}, {gap}", origin.label))),
            );
        }
        if !gaps.is_empty() {
            return gaps;
        }
        let judged: BTreeSet<usize> = verdicts.iter().map(|verdict| verdict.case).collect();
        let has_figure = |case: &CaseSummary| match rule.is_on_cost {
            _ if case.refused => false,
            true => case.cost_of(&rule.metric).is_some(),
            false => rule.is_on_failures() || case.metric(&rule.metric).is_some(),
        };
        let [old, new] = &self.runs;
        for (before, after) in self
            .pairs
            .iter()
            .map(|ids| (old.cases[ids[0]], new.cases[ids[1]]))
        {
            // A suite that the server has begun to accept has nothing to get worse from.
            let is_due = has_figure(before) || (has_figure(after) && !before.refused);
            if is_due && !judged.contains(&after.id) {
                gaps.push(new.note(after, "the two runs do not both have this figure"));
            }
        }
        let is_secure = |case: &&CaseSummary| case.settings.tls().is_some();
        if self.runs.iter().any(|run| run.cases.iter().any(is_secure))
            && !self.pairs.iter().any(|ids| is_secure(&new.cases[ids[1]]))
        {
            gaps.push("the runs share no TLS case".to_owned());
        }
        gaps
    }

    fn hold(&self, rule: &Rule, cases: &[CaseChange]) -> Ruling {
        let mut ruling = Ruling::default();
        for case in cases {
            let Some(worsening) = Worsening::of(rule, case) else {
                continue;
            };
            let note = |remark: &str| printable(&format!("{} ({remark})", case.name));
            let mut exceeded = worsening.value > rule.limit && worsening.is_real;
            if exceeded && let Some(blocks) = self.blocks_to_rule_out_losses(rule, case.id) {
                exceeded = false;
                ruling.gaps.push(note(&format!(
                    "{}, but a few lost packets may be the cause: both runs need -n {blocks}",
                    worsening.words
                )));
            }
            (ruling.excesses).extend(exceeded.then(|| note(&worsening.words)));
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
    fn blocks_to_rule_out_losses(&self, rule: &Rule, new_id: usize) -> Option<u64> {
        let ids = self.pairs.iter().find(|ids| ids[1] == new_id)?;
        let cases = [0, 1].map(|side| self.runs[side].cases[ids[side]]);
        let (old, new) = (
            cases[0].metric(&rule.metric)?,
            cases[1].metric(&rule.metric)?,
        );
        let are_apart = [new.min - old.max, new.max - old.min]
            .into_iter()
            .all(|difference| rule.worsening(difference) > 0.0);
        loss::blocks_lacking_in(cases, &rule.metric).filter(|_| !are_apart)
    }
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
