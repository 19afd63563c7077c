//! The JSON summary of `load`. Doc comments here become its schema.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use tlscost_engine::counters::Thread;
use tlscost_engine::load::record::{Opened, Shape};
use tlscost_model::incidents::Incidents;
use tlscost_model::summary::{CaseSummary, Comparison, HasCase, HasComparison};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Load {
    /// It is not `complete` if a shard is missing.
    #[serde(flatten)]
    pub common: Comparison<LoadCase>,
    /// Where shards are merged, `rate_per_s` is their sum.
    pub load: Shape,
    /// Null unless shards are merged.
    pub shards: Option<Shards>,
}

impl HasComparison for Load {
    type Case = LoadCase;

    fn comparison(&self) -> &Comparison<LoadCase> {
        &self.common
    }

    fn comparison_mut(&mut self) -> &mut Comparison<LoadCase> {
        &mut self.common
    }
}

impl std::ops::Deref for Load {
    type Target = Comparison<LoadCase>;

    fn deref(&self) -> &Self::Target {
        &self.common
    }
}

impl std::ops::DerefMut for Load {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.common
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
    /// What the server did in those windows besides answering, in all.
    pub incidents: Incidents,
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

impl HasCase for LoadCase {
    const IS_OF_WINDOWS: bool = true;

    fn common(&self) -> &CaseSummary {
        &self.common
    }

    fn common_mut(&mut self) -> &mut CaseSummary {
        &mut self.common
    }

    fn unsent(&self) -> u64 {
        self.unsent
    }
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
