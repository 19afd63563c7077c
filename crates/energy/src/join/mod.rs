//! A power log joined to connections: the energy of each of their phases.

mod align;
mod levels;
mod outcome;
mod pattern;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tlscost_model::metric::{self, Metrics, meter};
use tlscost_model::sample::{Sample, Stage};
use tlscost_model::units::format_seconds;
use tlscost_model::warning::Warning;

pub use self::align::Alignment;
use super::curve::Curve;
use super::log::{self, Reading, Step};
use super::total::Idle;

/// 32 MB. A longer log is thinned, which makes its steps longer.
const CURVE_POINTS: usize = 2_000_000;
const CHART_POINTS: usize = 400;
const MAX_CHARTS: usize = 12;
/// A phase must span this many of the log's steps, or its edges are much of it.
const STEPS_PER_PHASE: f64 = 5.0;

/// In order: each phase's name in JSON, and in a sentence.
pub const PHASES: [(&str, &str); 6] = [
    ("startup", "start-up"),
    ("connect", "TCP handshake"),
    ("handshake", "TLS handshake"),
    ("data", "data"),
    ("close", "close"),
    ("high_idle", "high-power idle"),
];
/// The metrics of their energy and their power.
const PHASE_METRICS: [(&str, &str); 6] = [
    (meter::STARTUP_ENERGY, meter::STARTUP_POWER),
    (meter::CONNECT_ENERGY, meter::CONNECT_POWER),
    (meter::HANDSHAKE_ENERGY, meter::HANDSHAKE_POWER),
    (meter::DATA_ENERGY, meter::DATA_POWER),
    (meter::CLOSE_ENERGY, meter::CLOSE_POWER),
    (meter::HIGH_IDLE_ENERGY, meter::HIGH_IDLE_POWER),
];

#[derive(Clone, Debug)]
pub struct PowerLog {
    pub path: PathBuf,
    pub options: log::Options,
    pub offset_s: Option<f64>,
    pub idle: Option<Idle>,
}

/// One connection, as its packets or its client saw it.
#[derive(Clone, Copy, Debug)]
pub struct Timeline {
    /// Connections of one case are judged together. None for one that only takes up time.
    pub case: Option<usize>,
    pub started_unix_s: f64,
    /// The first five of [`PHASES`], back to back, with 0 for one that did not happen.
    pub phases_s: [f64; 5],
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Joined {
    pub alignment: Alignment,
    /// Taken off every figure here.
    pub idle_w: f64,
    /// The time between the log's rows.
    pub step_s: f64,
    /// From the first connection to the end of the last, as far as the log covers them.
    pub batch_j: f64,
    /// The time that `batch_j` covers.
    #[serde(default)]
    pub batch_s: f64,
    pub batch_connections: usize,
    pub cases: Vec<CaseEnergy>,
    pub log: Reading,
    /// One for each timeline. None where the log misses it or cannot tell it from its neighbours.
    #[serde(skip)]
    pub connections: Vec<Option<Spent>>,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
    #[serde(skip)]
    pub charts: Vec<Chart>,
}

/// Means over a case's connections.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CaseEnergy {
    pub case: usize,
    pub connections: usize,
    pub energy_j: f64,
    /// Those that happened.
    pub phases: Vec<PhaseEnergy>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PhaseEnergy {
    /// `startup`, `connect`, `handshake`, `data`, `close` or `high_idle`.
    pub name: String,
    pub duration_s: f64,
    /// Null, as is the power, where the meter is too slow for the phase.
    pub energy_j: Option<f64>,
    pub mean_power_w: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct Spent {
    pub energy_j: f64,
    /// Seconds and joules, by [`PHASES`]. None where it did not happen or is too short to measure.
    pub phases: [Option<(f64, f64)>; 6],
}

/// One connection of a case. Times count from the chart's left edge.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Chart {
    pub case: usize,
    pub power: Vec<(f64, f64)>,
    pub edges_s: [f64; 7],
}

/// A connection on some clock: where each of the five phases starts, and where the last ends.
type Edges = [f64; 6];

/// `sync` holds the start and end of each CPU burst that the run emitted, in seconds since 1970.
pub fn join(power: &PowerLog, timelines: &[Timeline], sync: &[(f64, f64)]) -> Result<Joined> {
    ensure!(
        !timelines.is_empty(),
        "there is no connection to join the power log to"
    );
    let (mut log, curve, marker) = read(power)?;
    let start_of = |index: &usize| timelines[*index].started_unix_s;
    let mut order = Vec::from_iter(0..timelines.len());
    order.sort_by(|a, b| start_of(a).total_cmp(&start_of(b)));
    let first_unix_s = timelines[order[0]].started_unix_s;
    let place = |shift_s: f64| {
        let edges = |index: &usize| timelines[*index].edges(first_unix_s, shift_s);
        Vec::from_iter(order.iter().map(edges))
    };
    let from_first = |(from, to): &(f64, f64)| (from - first_unix_s, to - first_unix_s);
    let sync = Vec::from_iter(sync.iter().map(from_first));
    let by_timestamps_s = log.started_unix_s.map(|start| first_unix_s - start);
    let alignment = align::find(
        &curve,
        marker.as_ref(),
        &place(0.0),
        &sync,
        by_timestamps_s,
        power.offset_s,
    )?;

    let placed = place(alignment.first_connection_s);
    let is_covered = |edges: &&Edges| edges[0] >= curve.start_s() && edges[5] <= curve.end_s();
    let covered: Vec<&Edges> = placed.iter().filter(is_covered).collect();
    ensure!(
        !covered.is_empty(),
        "the power log does not overlap the connections: it lasts {}, and the first of them would \
         be at {} in it. Check that it is the right log, or set --offset",
        format_seconds(curve.end_s()),
        format_seconds(alignment.first_connection_s)
    );
    let idle_w = levels::idle_w(&curve, marker.as_ref(), &placed, power.idle)?;
    let excess_j = |from_s: f64, to_s: f64| curve.energy_j(from_s, to_s) - idle_w * (to_s - from_s);
    let widened = levels::widen(&curve, &placed, idle_w);
    let inside = (widened.iter().zip(&placed)).filter(|(_, edges)| is_covered(edges));
    let (batch_from_s, batch_to_s) = inside
        .fold((f64::INFINITY, f64::NEG_INFINITY), |span, (wide, _)| {
            (wide.from_s.min(span.0), wide.to_s.max(span.1))
        });
    let mut joined = Joined {
        warnings: std::mem::take(&mut log.warnings),
        idle_w,
        step_s: curve.step_s(),
        batch_j: excess_j(batch_from_s, batch_to_s),
        batch_s: batch_to_s - batch_from_s,
        batch_connections: covered.len(),
        cases: Vec::new(),
        connections: vec![None; timelines.len()],
        charts: Vec::new(),
        alignment,
        log,
    };
    for ((&index, edges), wide) in order.iter().zip(&placed).zip(&widened) {
        let Some(case) = timelines[index]
            .case
            .filter(|_| is_covered(&edges) && wide.stands_apart)
        else {
            continue;
        };
        joined.connections[index] = Some(Spent::new(wide, excess_j));
        if joined.charts.iter().all(|chart| chart.case != case) && joined.charts.len() < MAX_CHARTS
        {
            joined.charts.push(Chart::new(case, &curve, wide.edges_s));
        }
    }
    joined.sum_up(timelines);
    Ok(joined)
}

/// Sets `energy_j`, and each phase's energy and power.
pub fn record(metrics: &mut Metrics, spent: Option<&Spent>) {
    // A figure from the device's own meter must not stand among those from the log.
    metrics.remove(metric::ENERGY);
    let Some(spent) = spent else { return };
    metrics.set(metric::ENERGY, spent.energy_j);
    for ((energy, power), phase) in PHASE_METRICS.into_iter().zip(spent.phases) {
        if let Some((duration_s, energy_j)) = phase {
            metrics.set(energy, energy_j);
            metrics.set(power, energy_j / duration_s);
        }
    }
}

/// The log's power, and its marker as a power of 0 or 1.
fn read(power: &PowerLog) -> Result<(Reading, Curve, Option<Curve>)> {
    let mut curve = Curve::new(CURVE_POINTS);
    let mut marker = (power.options.marker.is_some()).then(|| Curve::new(CURVE_POINTS));
    let log = log::read(&power.path, &power.options, |step| {
        curve.add(step);
        if let Some(marker) = &mut marker {
            let level = f64::from(step.is_marked);
            marker.add(Step {
                start_w: level,
                end_w: level,
                ..step
            });
        }
    })?;
    Ok((log, curve, marker))
}

impl Spent {
    fn new(wide: &levels::Widened, excess_j: impl Fn(f64, f64) -> f64) -> Self {
        let phase = |at: usize| {
            let (from_s, to_s) = (wide.edges_s[at], wide.edges_s[at + 1]);
            (to_s > from_s).then(|| (to_s - from_s, excess_j(from_s, to_s)))
        };
        Self {
            energy_j: excess_j(wide.from_s, wide.to_s),
            phases: std::array::from_fn(phase),
        }
    }
}

impl Timeline {
    /// None for a sample whose length is unknown.
    pub fn of(sample: &Sample) -> Option<Self> {
        let value = |name| sample.metrics.get(name).unwrap_or(0.0);
        let [dns_s, connect_s, handshake_s] =
            [metric::DNS, metric::CONNECT, metric::HANDSHAKE].map(value);
        // The talk with a proxy, or before STARTTLS, counts with the connect.
        let connect_s = connect_s + value(metric::PROXY) + value(metric::UPGRADE);
        let data_s = sample.metrics.get(metric::TOTAL)? - dns_s - connect_s - handshake_s;
        Some(Self {
            case: (sample.stage == Stage::Counted && sample.fault.is_none()).then_some(sample.case),
            started_unix_s: sample.started_unix_s,
            phases_s: [
                dns_s,
                connect_s,
                handshake_s,
                if data_s > 1e-9 { data_s } else { 0.0 },
                value(metric::CLOSE),
            ],
        })
    }

    fn edges(&self, origin_unix_s: f64, shift_s: f64) -> Edges {
        let start_s = self.started_unix_s - origin_unix_s + shift_s;
        std::array::from_fn(|count| start_s + self.phases_s[..count].iter().sum::<f64>())
    }
}

impl Chart {
    fn new(case: usize, curve: &Curve, edges_s: [f64; 7]) -> Self {
        let margin_s = ((edges_s[6] - edges_s[0]) / 10.0).max(2.0 * curve.step_s());
        let (from_s, to_s) = (
            (edges_s[0] - margin_s).max(curve.start_s()),
            (edges_s[6] + margin_s).min(curve.end_s()),
        );
        let width_s = (to_s - from_s) / CHART_POINTS as f64;
        let point = |index: usize| {
            let at_s = index as f64 * width_s;
            (
                at_s + width_s / 2.0,
                curve.energy_j(from_s + at_s, from_s + at_s + width_s) / width_s,
            )
        };
        Self {
            case,
            power: (0..CHART_POINTS).map(point).collect(),
            edges_s: edges_s.map(|edge| edge - from_s),
        }
    }
}
