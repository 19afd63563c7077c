//! What `diff` compares of two captures: their like connections, and their totals.

use std::collections::HashMap;

use anyhow::Result;
use tlscost_host::store::Reader;
use tlscost_model::metric::{self, capture::FRAME_BYTES};
use tlscost_model::summary::CaseSummary;
use tlscost_model::units::Unit;

use super::run::{self, Overview, Results};
use super::summary::summarise;
use crate::budget::Rule;
use crate::measurement::snapshot::{Fact, Item, Kind, Snapshot, Value};

const SHOWN: [&str; 6] = [
    metric::TOTAL,
    metric::HANDSHAKE,
    metric::ROUND_TRIPS,
    metric::BOTH_WAYS,
    FRAME_BYTES,
    metric::MODELLED_ENERGY,
];

pub fn read(reader: Reader) -> Result<Snapshot> {
    let header = reader.header.clone();
    let summary = summarise(Results::load(reader)?, &Default::default(), true)?;
    let capture = summary.body;
    let cases = capture.cases.iter().zip(&capture.margins);
    let mut items = Vec::from_iter(cases.map(|(case, margins)| {
        let mut item = Item::of_case(case, margins);
        item.identity.size_bytes = data_bytes(case);
        item
    }));
    match_lone_cases_at_any_size(&mut items);
    let kind = Kind {
        refusal,
        ..Kind::of_cases(&SHOWN)
    };
    let complete = capture.overview.read_to_end;
    Ok(Snapshot {
        facts: totals(&capture.overview),
        ..Snapshot::new(&header, complete, summary.warnings, kind, items)
    })
}

/// Without the handshake. None for connections that were still open.
fn data_bytes(case: &CaseSummary) -> Option<f64> {
    let handshake =
        [metric::HANDSHAKE_SENT, metric::HANDSHAKE_RECEIVED].map(|name| case.mean(name));
    Some(case.mean(metric::BOTH_WAYS)? - handshake.into_iter().flatten().sum::<f64>())
}

/// The only case of its server and settings in each capture is one job, however much it has grown.
/// Other servers never match, since a capture holds whatever the device talked to.
fn match_lone_cases_at_any_size(items: &mut [Item]) {
    let kind = |item: &Item| {
        Some(item.identity.exact.clone()).filter(|_| item.identity.size_bytes.is_some())
    };
    let mut counts = HashMap::<String, usize>::new();
    for kind in items.iter().filter_map(kind) {
        *counts.entry(kind).or_default() += 1;
    }
    for item in items {
        item.identity.loose = kind(item).filter(|kind| counts[kind] == 1);
    }
}

fn refusal(rule: &Rule) -> Option<String> {
    let is_energy = metric::of(&rule.metric).unit == Unit::Joules;
    match rule.is_on_failures() {
        true => Some("a capture has no failed samples".to_owned()),
        // A capture has joules if it was given a model.
        false => run::plan()
            .unavailable
            .remove(&rule.metric)
            .filter(|_| !is_energy),
    }
}

fn totals(overview: &Overview) -> Vec<Fact> {
    let totals = &overview.totals;
    let fact = |key, label, value, unit| Fact::new(key, label, Some(Value::amount(value, unit)));
    let count = |key, label, count: u64| fact(key, label, count as f64, Unit::Count);
    let (full, resumed) = (totals.full_handshakes, totals.resumed_handshakes);
    let frame_bytes = totals.frame_bytes.total() as f64;
    let mut facts = vec![
        count("connections", "connections", totals.connections),
        count("full_handshakes", "full handshakes", full),
        count("resumed_handshakes", "resumed handshakes", resumed),
        count("packets", "packets", totals.packets.total()),
        fact(FRAME_BYTES, "frame bytes", frame_bytes, Unit::Bytes),
    ];
    if let Some(energy_j) = overview.energy.map(|energy| energy.total_j) {
        let label = "energy (modelled)";
        facts.push(fact(metric::MODELLED_ENERGY, label, energy_j, Unit::Joules));
    }
    facts
}
