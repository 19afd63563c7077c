//! `tlscost capture`: read packets, group the connections, summarise.

mod device;
pub mod energy;
mod findings;
pub mod read;
pub mod saved;
mod warnings;

use std::collections::BTreeMap;

use anyhow::Result;
use tlscost_capture::cases::{self, Cases};
use tlscost_capture::others::Exchange;
use tlscost_capture::overview::{Aggregator, Server};
use tlscost_capture::spool::Spool;
use tlscost_energy::join::Joined;
use tlscost_energy::{Models, transaction};
use tlscost_model::analysis::Analysis;
use tlscost_model::analysis::margins::Margins;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::plan::Plan;
use tlscost_model::summary::{CaseSummary, Summary};
use tlscost_model::warning::{Code, Warning};
use tlscost_model::{FORMAT, metric};
use tlscost_tls::weakness;

use super::summary::{Capture, Overview, Ratios};
use crate::measurement::energy::Request;
use warnings::Doubts;

/// Enough to pick a typical handshake from.
const DETAILED_SAMPLES: u32 = 25;

/// What was read of one capture file. Every output is made from this.
#[derive(Default)]
pub struct Recording {
    pub overview: Overview,
    pub warnings: Vec<Warning>,
    pub connections: Spool,
    /// What the client sent and received outside TCP.
    pub others: Vec<Exchange>,
}

pub fn plan() -> Plan {
    let reasons = [
        (
            metric::DNS,
            "look-ups are not tied to a capture's connections",
        ),
        (metric::CLIENT_CPU, "a capture does not show CPU time"),
        (metric::SERVER_CPU, "a capture does not show CPU time"),
        (
            metric::ENERGY,
            "no power log was given that covers and resolves these connections",
        ),
        (
            metric::MODELLED_TAIL,
            "no radio model with a tail was given",
        ),
        (metric::HEAP_PEAK, "a capture does not show memory"),
        (metric::THROUGHPUT, "a capture's requests are not parsed"),
        (metric::REQUEST_RATE, "a capture's requests are not parsed"),
    ];
    Plan {
        command: "capture".to_owned(),
        unavailable: reasons
            .map(|(name, reason)| (name.to_owned(), reason.to_owned()))
            .into(),
        ..Plan::default()
    }
}

pub fn summarise(
    header: Header,
    mut capture: Recording,
    mut baseline: Option<Recording>,
    request: &Request,
) -> Result<Summary<Capture>> {
    let mut cases = Cases::default();
    let mut warnings = Vec::new();
    let Request { models, power, .. } = energy::settle(request, &header, &mut warnings)?;
    if let Some(baseline) = &mut baseline {
        baseline.sum_up(&mut cases, true)?;
        energy::model(baseline, &models)?;
        let of_baseline = |warning: &Warning| {
            Warning::new(
                warning.code.clone(),
                format!("In the baseline: {}", warning.message),
            )
        };
        warnings.extend(baseline.warnings.iter().map(of_baseline));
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
    let (summaries, margins) = analyse(&header, &cases, recordings, &models, &mut warnings)?;
    let baseline = baseline.map(|baseline| baseline.overview);
    let mut body = Capture {
        repeat: header.repeat,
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
    Ok(Summary {
        format: FORMAT,
        command: header.plan.command,
        environment: header.environment,
        warnings,
        body,
    })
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
    let named = |warning: Warning| {
        Warning::new(
            warning.code.clone(),
            format!("In {name}: {}", warning.message),
        )
    };
    first.warnings.extend(other.warnings.into_iter().map(named));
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

fn analyse<'a>(
    header: &Header,
    cases: &Cases,
    recordings: impl Iterator<Item = (&'a Recording, Option<&'a Joined>)>,
    models: &Models,
    warnings: &mut Vec<Warning>,
) -> Result<(Vec<CaseSummary>, Vec<Margins>)> {
    let mut header = header.clone();
    header.plan.cases = cases.plan();
    let mut analysis = Analysis::new(header);
    let mut counts = BTreeMap::<usize, u32>::new();
    let connections = recordings.flat_map(|(recording, power)| {
        let spent = move |index: usize| power?.connections.get(index)?.as_ref();
        recording.connections.iter().zip((0..).map(spent))
    });
    for (finished, spent) in connections {
        let finished = finished?;
        let Some(case) = finished.connection.case else {
            continue;
        };
        let count = counts.entry(case).or_default();
        let mut sample = cases::sample(&finished, case, *count);
        sample.detail = sample.detail.filter(|_| *count < DETAILED_SAMPLES);
        if let (Some(detail), Some(negotiated)) =
            (&mut sample.detail, &finished.connection.negotiated)
        {
            detail.insecure = weakness::of_connection(negotiated, &[]);
            detail.insecure.extend(
                (negotiated.version == "ssl3").then(|| "SSL 3.0 is broken (RFC 7568)".to_owned()),
            );
        }
        if finished.connection.complete && models.radio.is_some() {
            sample.activity = finished.activity;
            transaction::model(&mut sample, models.radio.as_ref(), models);
        }
        if spent.is_some() {
            transaction::record(&mut sample.metrics, spent);
        }
        analysis.add(&Entry::Sample(sample));
        *count += 1;
    }
    let margins = analysis.margins();
    let summary = analysis.finish();
    // The others advise on how to repeat a run, which a capture is not.
    warnings.extend(
        summary
            .warnings
            .into_iter()
            .filter(|warning| warning.code == Code::Insecure),
    );
    let mut summaries = summary.body.cases;
    for case in summaries.iter_mut().filter(|case| cases.is_open(case.id)) {
        let known = plan().unavailable;
        let others = case
            .unavailable
            .iter_mut()
            .filter(|(name, _)| !known.contains_key(*name) && !name.starts_with("handshake_"));
        others.for_each(|(_, reason)| {
            *reason = "the connections were still open when the capture ended".to_owned()
        });
    }
    for case in &mut summaries {
        case.unavailable.extend(cases.doubts(case.id));
    }
    Ok((summaries, margins))
}
