//! Whole pages: their connections in time, and how the cost follows their number and the page's size.

use std::collections::BTreeMap;

use tlscost_model::metric::{self, page};
use tlscost_model::sample::Lane;
use tlscost_model::units::format_size;
use tlscost_report::html::{Axis, Line, Markup, Plot, Style, Unit, folded, stacks};

use super::{Case, on_device};

const MAX_WATERFALLS: usize = 12;
const PARTS: [&str; 4] = [
    "not yet opened",
    "TCP connect",
    "TLS handshake",
    "requests and replies",
];

pub fn waterfalls(cases: &[Case]) -> Vec<Markup> {
    let loaded = cases
        .iter()
        .filter(|case| !case.summary.detail.waterfall.is_empty());
    let charts = loaded
        .take(MAX_WATERFALLS)
        .enumerate()
        .map(|(index, case)| {
            let lanes: Vec<_> = case.summary.detail.waterfall.iter().map(lane).collect();
            let chart = stacks(
                &format!("{}: one typical load", case.label()),
                Unit::Seconds,
                &PARTS,
                &lanes,
            );
            // The first comparison stands open.
            if index < 2 {
                chart
            } else {
                folded(&case.label(), chart)
            }
        });
    charts.collect()
}

/// A line for each page size. `by_size` in the sweeps draws the other way.
pub fn by_connections(cases: &[Case]) -> Vec<Markup> {
    let plots = [(metric::TOTAL, "time"), (metric::BOTH_WAYS, "bytes")]
        .into_iter()
        .filter_map(|(name, noun)| {
            let mut lines: BTreeMap<String, Vec<(f64, f64)>> = BTreeMap::new();
            for case in cases {
                let ratio = case.summary.cost_of(name).and_then(|cost| cost.ratio);
                if let Some(point) = case.summary.mean(page::CONNECTIONS).zip(ratio) {
                    let size = case
                        .summary
                        .settings
                        .workload
                        .size
                        .map(format_size)
                        .unwrap_or_default();
                    lines
                        .entry(on_device(case.device, &size))
                        .or_default()
                        .push(point);
                }
            }
            let line = |(label, mut points): (String, Vec<(f64, f64)>)| {
                points.sort_by(|a, b| a.0.total_cmp(&b.0));
                Line {
                    label,
                    style: Style::Solid,
                    points,
                }
            };
            lines.values().any(|points| points.len() > 1).then(|| Plot {
                title: format!("HTTPS over HTTP, in {noun}, against connections"),
                x: Axis::linear("connections", Unit::Count("")),
                y: Axis::linear("ratio", Unit::Ratio),
                lines: lines.into_iter().map(line).collect(),
                spans: Vec::new(),
            })
        });
    plots.map(|plot| plot.render()).collect()
}

fn lane(lane: &Lane) -> (String, Vec<f64>) {
    let ready_s = lane.handshake_end_s.unwrap_or(lane.connected_s);
    let origin = lane.origin.as_deref().unwrap_or("opened ahead, unused");
    let label = if lane.resumed {
        format!("{origin} (resumed)")
    } else {
        origin.to_owned()
    };
    (
        label,
        vec![
            lane.start_s,
            lane.connected_s - lane.start_s,
            ready_s - lane.connected_s,
            lane.last_byte_s - ready_s,
        ],
    )
}
