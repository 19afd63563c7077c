//! Limits that users set on a metric, such as `total_s.p95=50ms`, and the verdicts on them.

use std::collections::BTreeSet;
use std::str::FromStr;

use super::load::{Load, figures};
use super::warnings::{across_cases, note};
use crate::model::metric;
use crate::model::summary::{CaseSummary, MetricSummary, Summary, Verdict, Warning};
use crate::model::text::nearest;
use crate::model::units::{self, format_amount, format_number, parse_amount};

/// The code of the warning that a limit was passed.
pub const EXCEEDED: &str = "over_budget";
/// The code of the warning that no case has the figure that a limit is set on.
pub const UNCHECKED: &str = "budget_unchecked";
/// The code of the warning that a limit names no metric.
pub const UNKNOWN: &str = "unknown_metric";

const SOMETIMES_LISTED: [&str; 8] = [
    metric::BOTH_WAYS,
    metric::UPLOADED,
    metric::DOWNLOADED,
    metric::HANDSHAKE_CPU,
    metric::HANDSHAKE_WAIT,
    metric::HEAP_SETTLED,
    metric::HEAP_LARGEST,
    metric::SERVER_HEAP_PEAK,
];

type Statistic = fn(&MetricSummary) -> f64;

const STATISTICS: [(&str, Statistic); 6] = [
    ("median", |summary| summary.median),
    ("mean", |summary| summary.mean),
    ("p95", |summary| summary.p95),
    ("p99", |summary| summary.p99),
    ("min", |summary| summary.min),
    ("max", |summary| summary.max),
];

/// `[cost.]METRIC[.STATISTIC]=LIMIT`.
#[derive(Clone, Debug)]
pub struct Rule {
    pub text: String,
    pub metric: String,
    pub is_on_cost: bool,
    pub statistic: Option<Statistic>,
    /// In the metric's base unit, or a fraction.
    pub limit: f64,
    pub is_relative: bool,
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, limit) = (text.split_once('='))
            .ok_or("write METRIC=LIMIT, as in total_s=50ms or cost.total_s=10%")?;
        let key = key.trim().to_lowercase();
        let on_cost = key.strip_prefix("cost.");
        let mut parts = on_cost.unwrap_or(&key).splitn(2, '.');
        let name = parts.next().unwrap_or_default();
        let statistic = parts.next().map(|wanted| {
            let found = STATISTICS.iter().find(|(name, _)| *name == wanted);
            match found {
                _ if on_cost.is_some() => {
                    Err("a cost is one figure, so no statistic can follow it")
                }
                Some((_, statistic)) => Ok(*statistic),
                None => Err("the statistics are median, mean, p95, p99, min and max"),
            }
        });
        let fraction = units::parse_quantity(limit, &[("%", 0.01)]);
        Ok(Self {
            text: format!("{key}={}", limit.trim()),
            metric: name.to_owned(),
            is_on_cost: on_cost.is_some(),
            statistic: statistic.transpose()?,
            limit: (fraction.map_or_else(|| parse_amount(name, limit), Ok))
                .map_err(|reason| misspelling(name, &[]).unwrap_or(reason))?,
            is_relative: fraction.is_some(),
        })
    }
}

impl Rule {
    /// For `--budget`, where a percentage can be only of the baseline.
    pub fn parse_budget(text: &str) -> Result<Self, String> {
        let rule: Self = text.parse()?;
        if rule.is_relative && !rule.is_on_cost {
            return Err(format!(
                "a percentage limits a cost, as in cost.{}=10%",
                rule.metric
            ));
        }
        Ok(rule)
    }

    /// Turns a difference so that above zero is worse.
    pub fn worsening(&self, difference: f64) -> f64 {
        if is_more_better(&self.metric) {
            -difference
        } else {
            difference
        }
    }

    pub fn format(&self, value: f64) -> String {
        if self.is_relative {
            format!("{}%", format_number(100.0 * value))
        } else {
            format_amount(&self.metric, value)
        }
    }

    /// Why the rule is wrong for a run that has only the usual metrics and `more`.
    pub fn misspelling(&self, more: &[&str]) -> Option<String> {
        misspelling(&self.metric, more).filter(|_| !self.metric.starts_with("modelled_"))
    }

    /// The warning for this rule, from the number of cases judged and notes on those that passed it.
    /// Commands add metrics of their own, so only the results' `names` can show a wrong one.
    pub fn warning(&self, judged: usize, notes: &[String], names: &[&str]) -> Option<Warning> {
        if let Some(message) = misspelling(&self.metric, names).filter(|_| judged == 0) {
            return Some(Warning::new(UNKNOWN, message));
        }
        if judged == 0 {
            let message = format!("No case has the figure that {} limits.", self.text);
            return Some(Warning::new(UNCHECKED, message));
        }
        let problem = format!("The limit {} is exceeded", self.text);
        across_cases(EXCEEDED, &problem, notes, "--json lists every case.")
    }

    fn judge(&self, case: &CaseSummary) -> Option<Verdict> {
        let value = match (self.is_on_cost, self.is_relative) {
            (true, true) => self.worsening(case.cost_of(&self.metric)?.ratio? - 1.0),
            (true, false) => self.worsening(case.cost_of(&self.metric)?.difference),
            (false, _) => self.statistic.unwrap_or(STATISTICS[0].1)(case.metric(&self.metric)?),
        };
        let is_floor = is_more_better(&self.metric) && !self.is_on_cost;
        Some(Verdict {
            rule: self.text.clone(),
            case: case.id,
            value,
            limit: self.limit,
            exceeded: if is_floor {
                value < self.limit
            } else {
                value > self.limit
            },
        })
    }
}

/// Adds the verdicts to the summary, and a warning for each rule that is not kept.
pub fn apply(rules: &[Rule], summary: &mut Summary) {
    let run = &mut summary.body;
    let cases = Vec::from_iter(&run.cases);
    run.budgets = judge(
        rules,
        &cases,
        !run.results.is_empty(),
        &mut summary.warnings,
    );
}

pub fn apply_to_load(rules: &[Rule], summary: &mut Summary<Load>) {
    let run = &mut summary.body;
    let cases = Vec::from_iter(run.cases.iter().map(|case| &case.common));
    // One window's rate is of the requests that began in it, however long they then queued.
    let over_the_run = |rule: &Rule| Rule {
        statistic: (rule.statistic).or(rule.metric.ends_with("_per_s").then_some(|it| it.mean)),
        ..rule.clone()
    };
    let rules = &Vec::from_iter(rules.iter().map(over_the_run));
    run.budgets = judge(rules, &cases, false, &mut summary.warnings);
}

fn judge(
    rules: &[Rule],
    cases: &[&CaseSummary],
    names_runs: bool,
    warnings: &mut Vec<Warning>,
) -> Vec<Verdict> {
    let names = cases.iter().flat_map(|case| case.metrics.keys());
    let names: Vec<&str> = names.map(String::as_str).collect();
    let mut verdicts = Vec::new();
    for rule in rules {
        let (before, mut notes) = (verdicts.len(), Vec::new());
        for (case, verdict) in (cases.iter()).filter_map(|case| Some((case, rule.judge(case)?))) {
            let label = case.label.as_ref().filter(|_| names_runs);
            let place = label
                .map(|label| format!(" on {label}"))
                .unwrap_or_default();
            notes.extend(
                (verdict.exceeded).then(|| note(case, &(rule.format(verdict.value) + &place))),
            );
            verdicts.push(verdict);
        }
        warnings.extend(rule.warning(verdicts.len() - before, &notes, &names));
    }
    verdicts
}

pub fn is_more_better(name: &str) -> bool {
    name.ends_with("_per_s") || name == figures::AVAILABLE_MEMORY
}

fn misspelling(name: &str, more: &[&str]) -> Option<String> {
    let usual = metric::ALWAYS_LISTED.into_iter().chain(SOMETIMES_LISTED);
    let known: BTreeSet<&str> = usual.chain(more.iter().copied()).collect();
    (!known.contains(name)).then(|| {
        let nearest = nearest(name, known, 1).concat();
        format!("'{name}' is not a metric here. Did you mean '{nearest}'?")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::analysis::fixtures::{pairs, summarise};

    /// One block in ten has a handshake of 9 ms instead of 2.
    fn exceeded(rule: &str) -> Vec<bool> {
        let samples = pairs(100, |block| if block % 10 == 0 { 0.009 } else { 0.002 });
        let mut summary = summarise(&["plaintext", "TLS"], samples);
        apply(&[Rule::parse_budget(rule).unwrap()], &mut summary);
        summary
            .body
            .budgets
            .iter()
            .map(|verdict| verdict.exceeded)
            .collect()
    }

    #[test]
    fn a_rule_reads_the_figure_that_it_names() {
        assert_eq!(exceeded("handshake_s=3ms"), [false]);
        assert_eq!(exceeded("handshake_s.p95=3ms"), [true]);
        assert_eq!(exceeded("total_s=2.1ms"), [false, true]);
        assert_eq!(exceeded("cost.total_s=2.1ms"), [false]);
        assert_eq!(exceeded(" Cost.total_bytes = 1500"), [false]);
        assert_eq!(exceeded("cost.total_bytes=130%"), [true]);
    }

    #[test]
    fn a_wrong_rule_is_refused() {
        for wrong in [
            "total_s",
            "total_s=5",
            "total=5ms",
            "total_s.p90=1s",
            "cost.total_s.p95=1s",
            "total_s=5%",
        ] {
            assert!(Rule::parse_budget(wrong).is_err(), "{wrong}");
        }
    }
}
