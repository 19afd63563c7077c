//! The JSON summary of `load`. Doc comments here become its schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use tlscost_engine::counters::Thread;
use tlscost_engine::load::record::{Opened, Shape};
use tlscost_model::plan::Sampling;
use tlscost_model::summary::{CaseSummary, Environment, Verdict};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Load {
    /// False if the run was cut short, or a shard is missing.
    pub complete: bool,
    pub label: Option<String>,
    /// As it was run: `blocks` are those that were begun.
    pub sampling: Sampling,
    /// Where shards are merged, `rate_per_s` is their sum.
    pub load: Shape,
    /// Null unless shards are merged.
    pub shards: Option<Shards>,
    pub setup_s: f64,
    pub elapsed_s: Option<f64>,
    pub lab_environment: Option<Environment>,
    /// The main results, in sentences for people.
    pub findings: Vec<String>,
    pub cases: Vec<LoadCase>,
    /// Each `--budget`, for each case that it applies to.
    pub budgets: Vec<Verdict>,
}

impl Load {
    /// Whether every case has a good request, apart from listed suites that the server refused.
    pub fn is_measured(&self) -> bool {
        let cases = || self.cases.iter().map(|case| &case.common);
        cases().any(|case| case.samples.ok > 0)
            && cases().all(|case| case.samples.ok > 0 || case.refused)
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Shards {
    pub size: u32,
    /// These three list ranks.
    pub merged: Vec<u32>,
    pub missing: Vec<u32>,
    pub late: Vec<u32>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LoadCase {
    #[serde(flatten)]
    pub common: CaseSummary,
    /// What the counted windows asked of the server.
    pub counted: Opened,
    /// What warm-up and priming asked of it.
    pub uncounted: Opened,
    /// Requests of an open loop that were due, but that no connection was free for.
    pub unsent: u64,
    /// The part of the baseline's requests a second that is lost. Null in an open loop.
    pub capacity_lost: Option<CapacityLost>,
    /// If not null, the rates are the generator's and no measure of the server.
    pub generator_limit: Option<GeneratorLimit>,
    /// The server's busiest threads, with their time in this case's windows.
    pub server_threads: Vec<Thread>,
    /// One for each window. Past 2,000 blocks, neighbours are joined.
    pub windows: Vec<Point>,
}

/// Each from 0 to 1, and below 0 for a gain.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct CapacityLost {
    pub share: f64,
    pub low: Option<f64>,
    pub high: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum GeneratorLimit {
    Cpu,
    Ports,
    FileDescriptors,
    Stalled,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Point {
    pub block: u32,
    /// Since the run's first window.
    pub at_s: f64,
    pub ok: u64,
    /// Failed or mismatched.
    pub bad: u64,
    /// Times are the window's medians.
    pub metrics: BTreeMap<String, f64>,
}
