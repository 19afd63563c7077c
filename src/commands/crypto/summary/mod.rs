//! The JSON summary of `crypto`. Doc comments here become its schema.

mod findings;
mod tally;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;
use tlscost_model::metric::crypto::{BYTES_PER_S, OPERATION, OPERATIONS_PER_S};
use tlscost_model::stats;
use tlscost_model::summary::{Source, Summary};

use crate::primitives::record::{Instructions, LibraryBuild, Model, Row};

pub use self::tally::Tally;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Costs {
    /// False if the run was cut short.
    pub complete: bool,
    pub label: Option<String>,
    /// The command that repeats the run.
    pub repeat: String,
    pub seed: u64,
    pub blocks: u32,
    /// Keys and checks: the work done before the first timing.
    pub setup_s: f64,
    pub elapsed_s: Option<f64>,
    pub instructions: Instructions,
    /// The libraries that were timed, in the order they were named.
    pub libraries: Vec<LibraryBuild>,
    /// The sensors behind `energy_j`.
    pub meter: Option<String>,
    /// The model behind `modelled_energy_j`.
    pub model: Option<Model>,
    /// The main results, in sentences for people.
    pub findings: Vec<String>,
    pub results: Vec<Cost>,
    /// For each signature scheme, who works harder when a server signs and a client verifies.
    pub signature_load: Vec<SignatureLoad>,
}

impl Costs {
    /// A part for each library, with what belongs to none of them in the first.
    pub fn by_library(&self) -> Vec<Self> {
        let place = |build: (Option<&str>, Option<&str>)| {
            let mut libraries = self.libraries.iter();
            libraries
                .position(|it| (Some(&*it.library), it.library_config.as_deref()) == build)
                .unwrap_or(0)
        };
        let part = |(index, library): (usize, &LibraryBuild)| {
            let mut part = self.clone();
            part.results.retain(|cost| place(cost.row.build()) == index);
            part.libraries = vec![library.clone()];
            part.signature_load = findings::signature_load(&part.results);
            part.findings = findings::sentences(&part);
            part
        };
        self.libraries.iter().enumerate().map(part).collect()
    }

    /// A library in few words: its name, and what else it takes to tell it from the others.
    pub fn title(&self, library: &LibraryBuild) -> String {
        let (name, version) = (&library.name, library.short_version());
        let namesakes = Vec::from_iter(self.libraries.iter().filter(|it| it.name == *name));
        let twins = namesakes.iter().filter(|it| it.version == library.version);
        match (namesakes.len(), twins.count(), &library.library_config) {
            (1, ..) => name.clone(),
            (_, 1, None) => format!("{name} {version}"),
            (.., Some(config)) => format!("{name} {version} {config}"),
            (.., None) => library.library.clone(),
        }
    }
}

/// The results of several runs as one summary. What describes a whole run is the first one's.
pub fn join(runs: &[Summary<Costs>]) -> Option<Summary<Costs>> {
    let (first, others) = runs.split_first()?;
    let mut joined = first.clone();
    for Summary { warnings, body, .. } in others.iter().cloned() {
        joined.warnings.extend(warnings);
        joined.body.complete &= body.complete;
        for library in body.libraries {
            if !joined.body.libraries.contains(&library) {
                joined.body.libraries.push(library);
            }
        }
        joined.body.results.extend(body.results);
        joined.body.signature_load.extend(body.signature_load);
    }
    Some(joined)
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Cost {
    /// The run's label, which tells apart the results of several files.
    pub label: Option<String>,
    #[serde(flatten)]
    pub row: Row,
    /// Rates are by the thread's CPU time, and with files by the wall clock.
    pub metrics: BTreeMap<String, Option<Figure>>,
    /// The reason for each null metric.
    pub unavailable: BTreeMap<String, String>,
    /// With files: whether every read came from the device. Null where the kernel does not say.
    pub page_cache_bypassed: Option<bool>,
}

impl Cost {
    pub fn metric(&self, name: &str) -> Option<&Figure> {
        self.metrics.get(name)?.as_ref()
    }

    pub fn rate(&self) -> Option<&Figure> {
        self.metric(BYTES_PER_S).or(self.metric(OPERATIONS_PER_S))
    }

    pub fn operation_s(&self) -> Option<f64> {
        Some(self.metric(OPERATION)?.median)
    }
}

/// One value a turn stands behind it. A turn is the mean over many repetitions.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Figure {
    pub median: f64,
    /// The median's 95% interval. Null under six turns.
    pub low: Option<f64>,
    pub high: Option<f64>,
    pub mean: f64,
    pub p95: f64,
    pub p99: f64,
    pub min: f64,
    pub max: f64,
    pub n: u64,
    pub source: Source,
}

impl Figure {
    /// The values must be in the order they were taken.
    pub fn of(values: &[f64], source: Source) -> Option<Self> {
        let sorted = stats::sorted(values);
        let (low, high) = stats::interval(values, stats::median).unzip();
        Some(Self {
            min: *sorted.first()?,
            max: *sorted.last()?,
            median: stats::quantile(&sorted, 0.5),
            low,
            high,
            mean: stats::mean(values),
            p95: stats::quantile(&sorted, 0.95),
            p99: stats::quantile(&sorted, 0.99),
            n: values.len() as u64,
            source,
        })
    }

    pub fn interval(&self) -> Option<(f64, f64)> {
        self.low.zip(self.high)
    }

    /// Half the interval's width, as a share of the median.
    pub fn margin(&self) -> Option<f64> {
        let (low, high) = self.interval()?;
        Some((high - low) / 2.0 / self.median.abs())
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct SignatureLoad {
    pub label: Option<String>,
    pub library: Option<String>,
    pub library_config: Option<String>,
    pub algorithm: String,
    pub sign_s: f64,
    pub verify_s: f64,
    pub borne_by: Bearer,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Bearer {
    Server,
    Client,
    /// The two are within a tenth of each other, or their intervals overlap.
    Both,
}
