//! Whole pages: what they needed from the network, their connections in time, and how the cost
//! follows the number of connections.

use std::collections::BTreeMap;

use tlscost_model::metric::{self, page};
use tlscost_model::sample::Lane;
use tlscost_model::units::{format_seconds, format_size};
use tlscost_report::{Axis, Block, Line, Plot, Row, Style, Table, Unit};

use super::{Case, MAX_CASES_SHOWN, on_device};

const HEADINGS: &str = "in a load (median)|objects|servers|connections|full|resumed|round trip";
const COUNTS: [&str; 5] = [
    page::OBJECTS,
    page::SERVERS,
    page::CONNECTIONS,
    page::FULL_HANDSHAKES,
    page::RESUMED_HANDSHAKES,
];
const MAX_WATERFALLS: usize = 12;
const PARTS: [&str; 4] = [
    "not yet opened",
    "TCP connect",
    "TLS handshake",
    "requests and replies",
];

pub fn connections(cases: &[Case]) -> Vec<Block> {
    let rows = cases.iter().filter_map(|case| {
        let counts = COUNTS
            .iter()
            .map(|name| Some(case.summary.median(name)?.to_string()));
        let mut cells: Vec<String> = counts.collect::<Option<_>>()?;
        cells.extend(case.summary.median(page::RTT).map(format_seconds));
        Some(Row::new(case.label(), cells))
    });
    let table = Table::new(HEADINGS, rows).at_most(MAX_CASES_SHOWN);
    let plots = [metric::TOTAL, metric::BOTH_WAYS].map(|name| ratios(cases, name).into());
    [table.into()].into_iter().chain(plots).collect()
}

pub fn waterfalls(cases: &[Case]) -> Vec<Block> {
    let loaded = cases
        .iter()
        .filter(|it| !it.summary.detail.waterfall.is_empty());
    let chart = |(index, case): (usize, &Case)| {
        let title = format!("{}: one typical load", case.label());
        let lanes = case.summary.detail.waterfall.iter().map(lane);
        // The first comparison stands open.
        Block::stacks(title, Unit::Seconds, PARTS, lanes).folded_if(index >= 2, case.label())
    };
    loaded.take(MAX_WATERFALLS).enumerate().map(chart).collect()
}

/// A line for each page size. `by_size` in the sweeps draws the other way.
fn ratios(cases: &[Case], name: &str) -> Option<Plot> {
    let mut lines: BTreeMap<String, Vec<(f64, f64)>> = BTreeMap::new();
    for Case {
        summary, device, ..
    } in cases
    {
        let ratio = summary.cost_of(name).and_then(|cost| cost.ratio);
        if let Some(point) = summary.mean(page::CONNECTIONS).zip(ratio) {
            let size = summary.settings.workload.size.map(format_size);
            let label = on_device(device, &size.unwrap_or_default());
            lines.entry(label).or_default().push(point);
        }
    }
    lines.values().find(|points| points.len() > 1)?;
    let lines = lines.into_iter().map(|(label, mut points)| {
        points.sort_by(|a, b| a.0.total_cmp(&b.0));
        let style = Style::Solid;
        Line {
            label,
            style,
            points,
        }
    });
    let title = format!(
        "HTTPS over HTTP, in {}, against connections",
        metric::of(name).label
    );
    let x = Axis::linear("connections", Unit::Count(""));
    Some(Plot::new(
        title,
        x,
        Axis::linear("ratio", Unit::Ratio),
        lines,
    ))
}

fn lane(lane: &Lane) -> (String, Vec<f64>) {
    let ready_s = lane.handshake_end_s.unwrap_or(lane.connected_s);
    let origin = lane.origin.as_deref().unwrap_or("opened ahead, unused");
    let label = origin.to_owned() + if lane.resumed { " (resumed)" } else { "" };
    let parts = vec![
        lane.start_s,
        lane.connected_s - lane.start_s,
        ready_s - lane.connected_s,
        lane.last_byte_s - ready_s,
    ];
    (label, parts)
}
