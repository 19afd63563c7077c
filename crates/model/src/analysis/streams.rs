//! Warnings that a server's own limits on streams, and not TLS, decided the figures.

use super::warnings::{across_cases, notes};
use crate::metric::incident::FLOW_CONTROL_WAIT;
use crate::metric::{CONNECT, STREAMS, TOTAL, UPLOADED};
use crate::summary::CaseSummary;
use crate::units::{format_bytes, format_count, format_seconds};
use crate::warning::{Code, Warning};

/// On a shorter round trip, an upload waits for the server's reading and not for its window.
const LEAST_ROUND_TRIP_S: f64 = 0.001;
/// A window that is the limit passes once a round trip, or half of it where it reopens in halves.
const LEAST_WINDOWS_A_ROUND_TRIP: f64 = 0.35;
const LEAST_SHARE_OF_TIME: f64 = 0.1;

pub fn warnings<'a>(cases: impl Iterator<Item = &'a CaseSummary> + Clone) -> Vec<Warning> {
    let held_back = |case: &CaseSummary| {
        let link = case.settings.link.as_ref();
        // A kept-alive case has no connect of its own, so it borrows one to the same target.
        let target = case.settings.workload.target;
        let round_trip_s = link.map(|link| link.round_trip_s()).or_else(|| {
            let mut alike = (cases.clone()).filter(|it| it.settings.workload.target == target);
            case.metric(FLOW_CONTROL_WAIT)?;
            alike.find_map(|other| other.median(CONNECT))
        });
        window_wait(case, round_trip_s?)
    };
    let all = [
        across_cases(
            Code::StreamLimit,
            "The server takes fewer streams at once than were asked for",
            &notes(cases.clone(), &fewer_streams),
            "The other requests waited their turn. Raise the server's limit, or use more connections.",
        ),
        across_cases(
            Code::FlowControl,
            "Uploads waited for the server's flow-control window",
            &notes(cases.clone(), &held_back),
            "That time is no cost of TLS. Widen the server's window.",
        ),
    ];
    all.into_iter().flatten().collect()
}

fn fewer_streams(case: &CaseSummary) -> Option<String> {
    let asked = case.settings.workload.streams_at_once() as u64;
    let limit = case.detail.flow_control?.server_max_streams?;
    let [ran, of] = [case.metric(STREAMS)?.max, asked as f64].map(format_count);
    (limit < asked).then(|| format!("{ran} of {of} streams ran at once"))
}

/// An upload also stands at a shut window where the link is slow. That is not the window's fault.
fn window_wait(case: &CaseSummary, round_trip_s: f64) -> Option<String> {
    let (wait_s, limits) = (case.mean(FLOW_CONTROL_WAIT)?, case.detail.flow_control?);
    let streams = case.metric(STREAMS)?.max;
    let of_streams = limits.server_stream_window_bytes? as f64 * streams;
    let of_connection = limits.server_connection_window_bytes.unwrap_or(u64::MAX);
    let window = of_streams.min(of_connection as f64);
    let windows_a_round_trip = case.mean(UPLOADED)? / window * round_trip_s / wait_s;
    let is_limit = round_trip_s >= LEAST_ROUND_TRIP_S
        && windows_a_round_trip >= LEAST_WINDOWS_A_ROUND_TRIP
        && wait_s * streams >= LEAST_SHARE_OF_TIME * case.mean(TOTAL)?;
    let (wait, window) = (format_seconds(wait_s), format_bytes(window));
    is_limit.then(|| format!("{wait} a sample, for a window of {window}"))
}
