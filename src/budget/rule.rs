//! A limit as the user writes it.

use std::collections::BTreeSet;
use std::str::FromStr;

use tlscost_model::metric::{self, Listing};
use tlscost_model::summary::MetricSummary;
use tlscost_model::text::nearest;
use tlscost_model::units::{self, AmountError, format_amount, format_number};

/// Stands in a metric's place, for the samples that failed or were mismatched.
pub const FAILED: &str = "failed";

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

/// Why a text is no limit.
#[derive(Debug, thiserror::Error)]
pub enum RuleError {
    #[error("write METRIC=LIMIT, as in total_s=50ms or cost.total_s=10%")]
    NoLimit,
    #[error("the statistics are median, mean, p95, p99, min and max")]
    UnknownStatistic,
    #[error("a cost is one figure, so no statistic can follow it")]
    StatisticOfCost,
    #[error("diff compares medians of times and means of the rest, so no statistic can follow")]
    StatisticOfChange,
    #[error("a percentage limits a cost, as in cost.{0}=10%")]
    PercentageOfNothing(String),
    #[error("limit failures by a share up to 100%, as in failed=1%, or by a count, as in failed=0")]
    LimitOnFailures,
    /// It holds a sentence that offers the nearest name.
    #[error("{0}")]
    UnknownMetric(String),
    #[error(transparent)]
    Amount(#[from] AmountError),
}

impl FromStr for Rule {
    type Err = RuleError;

    fn from_str(text: &str) -> Result<Self, RuleError> {
        let (key, limit) = (text.split_once('=')).ok_or(RuleError::NoLimit)?;
        let key = key.trim().to_lowercase();
        let on_cost = key.strip_prefix("cost.");
        let mut parts = on_cost.unwrap_or(&key).splitn(2, '.');
        let name = parts.next().unwrap_or_default();
        let statistic = parts.next().map(|wanted| {
            let found = STATISTICS.iter().find(|(name, _)| *name == wanted);
            match found {
                _ if on_cost.is_some() => Err(RuleError::StatisticOfCost),
                Some((_, statistic)) => Ok(*statistic),
                None => Err(RuleError::UnknownStatistic),
            }
        });
        let fraction = units::parse_quantity(limit, &[("%", 0.01)]);
        if name == FAILED {
            check_failed_limit(&key, limit, fraction)?;
        }
        Ok(Self {
            text: format!("{key}={}", limit.trim()),
            metric: name.to_owned(),
            is_on_cost: on_cost.is_some(),
            statistic: statistic.transpose()?,
            limit: (fraction.map_or_else(|| metric::of(name).unit.parse(limit), Ok)).map_err(
                |reason| misspelling(name, &[]).map_or(reason.into(), RuleError::UnknownMetric),
            )?,
            is_relative: fraction.is_some(),
        })
    }
}

impl Rule {
    /// For `--budget`, where a percentage can be only of the baseline, or of the samples.
    pub fn parse_budget(text: &str) -> Result<Self, RuleError> {
        let rule: Self = text.parse()?;
        if rule.is_relative && !rule.is_on_cost && !rule.is_on_failures() {
            return Err(RuleError::PercentageOfNothing(rule.metric));
        }
        Ok(rule)
    }

    pub fn is_on_failures(&self) -> bool {
        self.metric == FAILED
    }

    /// The statistic that the rule names, or else the median.
    pub fn read(&self, summary: &MetricSummary) -> f64 {
        self.statistic.map_or(summary.median, |read| read(summary))
    }

    /// Turns a difference so that above zero is worse.
    pub fn worsening(&self, difference: f64) -> f64 {
        if metric::of(&self.metric).is_more_better {
            -difference
        } else {
            difference
        }
    }

    pub fn format(&self, value: f64) -> String {
        if self.is_relative {
            format!("{}%", format_number(100.0 * value))
        } else if self.is_on_failures() {
            units::plural(value as u64, "sample")
        } else {
            format_amount(&self.metric, value)
        }
    }

    /// Why the rule means nothing for results that have only these metrics, and no costs.
    pub fn refusal_unless_on(&self, metrics: &[&str]) -> Option<String> {
        let has_meaning = !self.is_on_cost && metrics.contains(&self.metric.as_str());
        (!has_meaning).then(|| format!("limit one of {}", metrics.join(", ")))
    }

    /// Why the rule is wrong for a run that has only the usual metrics and `more`.
    pub fn misspelling(&self, more: &[&str]) -> Option<String> {
        misspelling(&self.metric, more).filter(|_| !metric::of(&self.metric).is_modelled())
    }
}

fn check_failed_limit(key: &str, limit: &str, fraction: Option<f64>) -> Result<(), RuleError> {
    // A bare 0.01 could mean 1% or 0.01%.
    let is_valid = fraction.map_or(limit.trim().parse::<u64>().is_ok(), |share| share <= 1.0);
    if key == FAILED && is_valid {
        Ok(())
    } else {
        Err(RuleError::LimitOnFailures)
    }
}

pub(super) fn misspelling(name: &str, more: &[&str]) -> Option<String> {
    let usual = metric::listed(Listing::Usual).map(|name| name as &str);
    let known: BTreeSet<&str> = usual.chain([FAILED]).chain(more.iter().copied()).collect();
    (!known.contains(name)).then(|| {
        let nearest = nearest(name, known, 1).concat();
        format!("'{name}' is not a metric here. Did you mean '{nearest}'?")
    })
}
