//! What `diff` compares of two captures: their like connections, and their totals.

use std::collections::HashMap;

use anyhow::Result;
use tlscost_host::store::Reader;
use tlscost_model::metric::{self, capture::FRAME_BYTES};
use tlscost_model::summary::CaseSummary;
use tlscost_model::units::Unit;

use super::run::{self, saved};
use super::summary::Overview;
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
    let (recording, baseline) = saved::read(reader)?;
    let summary = run::summarise(header.clone(), recording, baseline, &Default::default())?;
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
    let counts = [
        (
            "connections",
            "connections",
            totals.connections,
            Unit::Count,
        ),
        (
            "full_handshakes",
            "full handshakes",
            totals.full_handshakes,
            Unit::Count,
        ),
        (
            "resumed_handshakes",
            "resumed handshakes",
            totals.resumed_handshakes,
            Unit::Count,
        ),
        ("packets", "packets", totals.packets.total(), Unit::Count),
        (
            "frame_bytes",
            "frame bytes",
            totals.frame_bytes.total(),
            Unit::Bytes,
        ),
    ];
    let fact = |key, label, value, unit| Fact::new(key, label, Some(Value::amount(value, unit)));
    let energy = (overview.energy).map(|it| {
        fact(
            metric::MODELLED_ENERGY,
            "energy (modelled)",
            it.total_j,
            Unit::Joules,
        )
    });
    let counts = counts.map(|(key, label, count, unit)| fact(key, label, count as f64, unit));
    counts.into_iter().chain(energy).collect()
}
