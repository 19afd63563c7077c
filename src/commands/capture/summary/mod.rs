//! The JSON summary of a capture. Doc comments on its types become its schema.

mod cases;
mod energy;
mod findings;
mod warnings;

use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;
use tlscost_capture::cases::Cases;
use tlscost_capture::connection::Connection;
use tlscost_capture::overview::{Aggregator, Server};
use tlscost_capture::spool::Spool;
use tlscost_energy::join::Joined;
use tlscost_model::analysis::margins::Margins;
use tlscost_model::summary::{CaseSummary, Summary};
use tlscost_model::warning::{Code, Warning};

use self::warnings::Doubts;
use super::run::{Overview, Recording, Results};
use crate::measurement::energy::Request;
use crate::measurement::several::labelled;

#[derive(Serialize, JsonSchema)]
pub struct Capture {
    /// The command that repeats the analysis.
    pub repeat: String,
    #[serde(flatten)]
    pub overview: Overview,
    /// The main results, in sentences for people.
    pub findings: Vec<String>,
    /// Most bytes first.
    pub servers: Vec<Server>,
    /// The capture given with `--baseline`.
    pub baseline: Option<Overview>,
    /// This capture's totals over the baseline's.
    pub ratios: Option<Ratios>,
    /// Where several result files stand side by side: those after the first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub others: Vec<Overview>,
    /// What the log given with `--power` measured.
    pub power: Option<Joined>,
    /// Alike connections, with statistics. The baseline's come first.
    pub cases: Vec<CaseSummary>,
    /// One for each case, for `diff`.
    #[serde(skip)]
    pub margins: Vec<Margins>,
    /// In order of first packet.
    #[schemars(with = "Vec<Connection>")]
    pub connections: Spool,
}

/// Each is null where the baseline's figure is 0 or missing.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Ratios {
    pub connections: Option<f64>,
    pub active_s: Option<f64>,
    pub packets: Option<f64>,
    pub frame_bytes: Option<f64>,
    /// Of the frames that servers sent.
    pub downloaded_frame_bytes: Option<f64>,
    pub payload_bytes: Option<f64>,
    pub modelled_energy_j: Option<f64>,
}

impl Ratios {
    fn between(capture: &Overview, baseline: &Overview) -> Self {
        let ratio = |figure: fn(&Overview) -> f64| {
            Some(figure(capture) / figure(baseline)).filter(|ratio| ratio.is_finite())
        };
        Self {
            connections: ratio(|file| file.totals.connections as f64),
            active_s: ratio(|file| file.totals.active_s),
            packets: ratio(|file| file.totals.packets.total() as f64),
            frame_bytes: ratio(|file| file.totals.frame_bytes.total() as f64),
            downloaded_frame_bytes: ratio(|file| file.totals.frame_bytes.server as f64),
            payload_bytes: ratio(|file| file.totals.payload_bytes.total() as f64),
            modelled_energy_j: ratio(|file| file.energy.map_or(f64::NAN, |energy| energy.total_j)),
        }
    }
}

/// Groups the connections into cases, and works out their sums, statistics and energy. Margins
/// take long with many connections, and only `diff` needs them.
pub fn summarise(
    results: Results,
    request: &Request,
    wants_margins: bool,
) -> Result<Summary<Capture>> {
    let Results {
        header,
        mut capture,
        mut baseline,
    } = results;
    let mut cases = Cases::default();
    let mut warnings = Vec::new();
    let Request { models, power, .. } = energy::settle(request, &header, &mut warnings)?;
    if let Some(baseline) = &mut baseline {
        baseline.sum_up(&mut cases, true)?;
        energy::model(baseline, &models)?;
        warnings.extend(labelled("In the baseline", &baseline.warnings));
    }
    let servers = capture.sum_up(&mut cases, false)?;
    capture.overview.label.clone_from(&header.label);
    energy::model(&mut capture, &models)?;
    warnings.append(&mut capture.warnings);
    let power = match power.map(|log| energy::measure(&capture, &log)).transpose() {
        Ok(joined) => joined,
        Err(error) => {
            warnings.push(Warning::new(Code::UnusablePowerLog, format!("{error:#}")));
            None
        }
    };
    warnings.extend(power.iter().flat_map(|joined| joined.warnings.clone()));
    let recordings = baseline
        .iter()
        .map(|baseline| (baseline, None))
        .chain([(&capture, power.as_ref())]);
    let (summaries, margins) = cases::analyse(
        &header,
        &cases,
        recordings,
        &models,
        wants_margins,
        &mut warnings,
    )?;
    let baseline = baseline.map(|baseline| baseline.overview);
    let mut body = Capture {
        repeat: header.repeat.clone(),
        ratios: baseline
            .as_ref()
            .map(|baseline| Ratios::between(&capture.overview, baseline)),
        overview: capture.overview,
        findings: Vec::new(),
        servers,
        baseline,
        others: Vec::new(),
        power,
        cases: summaries,
        margins,
        connections: capture.connections,
    };
    let of_energy = energy::conclude(&mut body, &models, &mut warnings);
    body.findings = [findings::write(&body), of_energy].concat();
    warnings.extend(warnings::of_cases(&body, &cases));
    Ok(Summary::of(&header, warnings, body))
}

/// Sets another result beside the first: its totals and its cases, under its name.
pub fn set_beside(first: &mut Summary<Capture>, other: Summary<Capture>) {
    let name = other.body.overview.name().to_owned();
    let offset = first.body.cases.len();
    first
        .body
        .cases
        .extend(other.body.cases.into_iter().map(|case| CaseSummary {
            id: case.id + offset,
            baseline: case.baseline.map(|id| id + offset),
            name: format!("{name}: {}", case.name),
            ..case
        }));
    (first.warnings).extend(labelled(&format!("In {name}"), &other.warnings));
    first.body.others.push(other.body.overview);
}

impl Recording {
    fn sum_up(&mut self, cases: &mut Cases, is_baseline: bool) -> Result<Vec<Server>> {
        let (mut aggregator, mut doubts) = (Aggregator::default(), Doubts::default());
        self.connections.arrange(|finished| {
            aggregator.add(&finished.connection);
            doubts.add(finished);
            cases.place(&finished.connection, is_baseline)
        })?;
        let (totals, servers) = aggregator.finish();
        self.overview.totals = totals;
        self.warnings.extend(doubts.warnings(&self.overview));
        Ok(servers)
    }
}
