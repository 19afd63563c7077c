//! The JSON summary of `diff`. Doc comments here become its schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use tlscost_model::libraries::Libraries;
use tlscost_model::metric::Estimator;
use tlscost_model::settings::Settings;
use tlscost_model::summary::{Origin, SampleCounts, Source, Verdict};

use crate::measurement::snapshot::Value;

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Changes {
    pub old: Origin,
    pub new: Origin,
    /// For results of `advise`. Null for any other.
    pub advice: Option<AdviceChange>,
    /// What differs in the results as a whole: a capture's totals, or what `advise` was asked.
    pub facts: Vec<FactChange>,
    /// The cases, algorithms, hosts or candidates that both runs have.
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
    /// The TLS libraries of each run. Null for results that have no cases.
    pub old_libraries: Option<Libraries>,
    pub new_libraries: Option<Libraries>,
    pub old_samples: SampleCounts,
    pub new_samples: SampleCounts,
    /// The share of samples that failed or were mismatched, from 0 to 1. Null where a run has no
    /// sample, where the server refused the case's listed suite, and for `crypto`, `capture`, `scan` and `advise`.
    pub failed_share: Option<Change>,
    /// The metrics that both runs have.
    pub metrics: BTreeMap<String, Change>,
    /// How the cost over the baseline changed, where both runs have the same baseline.
    pub cost: BTreeMap<String, Change>,
    /// What differs in a host's profile.
    pub facts: Vec<FactChange>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct AdviceChange {
    /// The names of the two candidates that were advised.
    pub old: String,
    pub new: String,
    pub changed: bool,
    /// It changed, but one of the runs could not tell the two candidates apart.
    pub tied: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct FactChange {
    /// Such as `versions.1.3.ciphers`.
    pub key: String,
    /// For people; it may change.
    pub label: String,
    /// Null where that run could not tell, so that nothing may have changed at all.
    pub old: Option<Value>,
    pub new: Option<Value>,
    /// Of two lists. Both are empty if only the order differs.
    pub added: Vec<String>,
    pub removed: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Change {
    pub old: f64,
    pub new: f64,
    /// New minus old.
    pub difference: f64,
    /// The 95% interval of the difference. Null where a run has under six values, or too few packet
    /// losses for a figure that they move.
    pub low: Option<f64>,
    pub high: Option<f64>,
    /// New over old. Null unless old is above 0.
    pub ratio: Option<f64>,
    /// The interval leaves out zero.
    pub resolved: bool,
    /// An interval that is too narrow to give can still show this.
    #[serde(skip)]
    pub is_within_noise: bool,
    pub estimator: Estimator,
    pub source: Source,
}
