//! A check as a monitoring plugin prints it: one status line, with performance data.

pub mod prometheus;

use std::cmp::Reverse;

use tlscost_model::metric;
use tlscost_model::text::printable;

use super::summary::{
    self as check, Checked, DAYS_LEFT, ROUND_TRIP, State, first_to_expire, format_value,
};
use super::threshold::Threshold;

/// NRPE 2 passes on 1,024 bytes, and the performance data must fit too.
const MAX_TEXT_CHARS: usize = 400;
const COST_OF_TIME: &str = "cost.total_s";

/// Graphed without being asked for. Any other metric is added by giving it a threshold.
const GRAPHED: [&str; 11] = [
    metric::TOTAL,
    metric::DNS,
    metric::CONNECT,
    metric::HANDSHAKE,
    metric::WAIT,
    ROUND_TRIP,
    metric::SENT,
    metric::RECEIVED,
    DAYS_LEFT,
    COST_OF_TIME,
    "cost.total_bytes",
];

pub fn render(checked: &Checked, thresholds: &[Threshold], verbose: bool) -> String {
    let mut problems: Vec<_> = checked.problems.iter().collect();
    problems.sort_by_key(|(state, _)| Reverse(*state));
    let problems = problems.into_iter().map(|(_, problem)| problem.clone());
    let parts: Vec<String> = problems.chain(facts(checked)).collect();
    let mut output = status_line(checked.state(), &parts.join(", "));
    let data = performance_data(checked, thresholds);
    if !data.is_empty() {
        output += &format!(" | {data}");
    }
    for line in details(checked).iter().filter(|_| verbose) {
        output += &format!("\n{}", as_text(line));
    }
    output + "\n"
}

pub fn status_line(state: State, text: &str) -> String {
    let state = format!("{state:?}").to_uppercase();
    format!("TLSCOST {state}: {}", as_text(text))
}

/// A bar would start performance data, and some monitoring pages obey markup.
fn as_text(text: &str) -> String {
    let shown = printable(text).replace('|', "\\u{7c}");
    let shown = shown.replace('<', "\\u{3c}").replace('>', "\\u{3e}");
    match shown.char_indices().nth(MAX_TEXT_CHARS) {
        Some((end, _)) => format!("{}...", &shown[..end]),
        None => shown,
    }
}

fn facts(checked: &Checked) -> impl Iterator<Item = String> {
    let shown = |name| Some(format_value(name, checked.value(name)?));
    let answer = (checked.http_status).map_or("connected".into(), |code| format!("HTTP {code}"));
    let handshake = checked.negotiated.as_ref().zip(shown(metric::HANDSHAKE));
    let round_trip = checked.round_trip_by.zip(shown(ROUND_TRIP));
    let is_valid = checked.value(DAYS_LEFT).is_some_and(|days| days >= 0.0);
    let days_left = shown(DAYS_LEFT).map(|days| match is_valid {
        true => format!("{} has {days} left", first_to_expire(checked)),
        false => format!("{} expired", first_to_expire(checked)),
    });
    [
        shown(metric::TOTAL).map(|total| format!("{answer} in {total}")),
        handshake.map(|(tls, time)| format!("TLS {} handshake {time}", tls.version)),
        shown(COST_OF_TIME).map(|cost| format!("{cost} over plaintext")),
        round_trip.map(|(method, time)| format!("round trip {time} by {method}")),
        days_left,
    ]
    .into_iter()
    .flatten()
    .chain(checked.remarks.clone())
}

fn performance_data(checked: &Checked, thresholds: &[Threshold]) -> String {
    let mut names = GRAPHED.to_vec();
    for threshold in thresholds {
        if !names.contains(&threshold.metric.as_str()) {
            names.push(&threshold.metric);
        }
    }
    let counts_whole_days =
        (thresholds.iter()).all(|t| t.metric != DAYS_LEFT || t.counts_whole_days());
    let items = names.into_iter().filter_map(|name| {
        let value = checked.value(name)?;
        let value = match name {
            _ if check::is_time(name) => format!("{value:.6}s"),
            _ if name.ends_with("_bytes") => format!("{value:.0}B"),
            DAYS_LEFT if counts_whole_days && !(0.0..1.0).contains(&value) => {
                value.floor().to_string()
            }
            // Rounded down, like whole days, to about nine seconds.
            DAYS_LEFT => ((value * 1e4).floor() / 1e4).to_string(),
            _ => value.to_string(),
        };
        let [warning, critical] = [State::Warning, State::Critical].map(|state| {
            let found = (thresholds.iter()).find(|t| t.metric == name && t.state == state);
            found.map_or(String::new(), |threshold| threshold.range.to_string())
        });
        let is_signed = name.starts_with(check::COST) || name == DAYS_LEFT;
        let least = if is_signed { "" } else { "0" };
        Some(format!("'{name}'={value};{warning};{critical};{least};"))
    });
    items.collect::<Vec<_>>().join(" ")
}

fn details(checked: &Checked) -> Vec<String> {
    let mut lines = vec![format!("url: {}", checked.url)];
    lines.extend(checked.addresses.iter().map(|a| format!("address: {a}")));
    lines.extend(checked.negotiated.iter().map(|tls| {
        let group = tls.group.as_deref().unwrap_or("no group");
        format!("tls: {}, {}, {group}", tls.version, tls.cipher)
    }));
    lines.extend(checked.certificates.iter().map(|one| {
        let (subject, issuer) = (&one.subject, &one.issuer);
        format!(
            "certificate: {subject}, by {issuer}, until {}",
            one.not_after
        )
    }));
    let values = checked.values.iter();
    lines.extend(values.map(|(name, value)| format!("{name}: {}", format_value(name, *value))));
    lines
}
