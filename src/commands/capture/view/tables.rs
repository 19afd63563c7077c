//! The tables of a capture's report, as text.

use std::collections::BTreeMap;
use std::io;

use tlscost_capture::cases::FRAME_BYTES;
use tlscost_capture::connection::{Connection, Phase, Protocol};
use tlscost_capture::overview::Totals;
use tlscost_model::metric;
use tlscost_model::summary::CaseSummary;
use tlscost_model::units::{format_bytes, format_count, format_seconds, plural};
use tlscost_report::table::Table;
use tlscost_report::wording::or_absent;

use crate::commands::capture::summary::{Capture, Overview};
use crate::comparison::breakdown;

pub const CASES_NOTE: &str = "Times are medians, and bytes are means of whole frames. Sizes in names leave out the handshake.";

pub fn heading(overview: &Overview) -> String {
    let (totals, traffic) = (&overview.totals, &overview.traffic);
    let mut text = format!(
        "{}: {}, {} ({} with TLS) to {}.",
        overview.name(),
        plural(traffic.all.packets, "packet"),
        plural(totals.connections, "TCP connection"),
        format_count(totals.tls_connections as f64),
        plural(totals.servers, "server"),
    );
    if overview.filtered_out > 0 {
        text += &format!(
            " The filters left out {} more.",
            format_count(overview.filtered_out as f64)
        );
    }
    let others: Vec<String> = (traffic.not_analysed.iter())
        .map(|(name, volume)| {
            format!(
                "{name} ({}, {})",
                plural(volume.packets, "packet"),
                format_bytes(volume.frame_bytes as f64)
            )
        })
        .collect();
    if !others.is_empty() {
        text += &format!(" Not analysed: {}.", others.join(", "));
    }
    text
}

const TOTALS: &str = "|connections|bytes|active\ntime|handshake\nbytes|handshake\ntime|\
    could\nresume|could\nreuse";

pub fn servers(capture: &Capture, most: usize) -> Table {
    Table::limited(
        TOTALS,
        capture
            .servers
            .iter()
            .map(|server| totals(&server.name, &server.totals)),
        most,
    )
}

/// Empty for one file alone.
pub fn files(capture: &Capture) -> Table {
    let all: Vec<&Overview> = capture
        .baseline
        .iter()
        .chain([&capture.overview])
        .chain(&capture.others)
        .collect();
    let shown = if all.len() > 1 { &all[..] } else { &[] };
    Table::new(
        TOTALS,
        shown.iter().map(|file| totals(file.name(), &file.totals)),
    )
}

/// The commonest first.
pub fn cases(capture: &Capture, most: usize) -> Table {
    let mut cases: Vec<&CaseSummary> = capture.cases.iter().collect();
    cases.sort_by_key(|case| std::cmp::Reverse(case.samples.ok));
    let row = |case: &CaseSummary| {
        let total = case.metric(metric::TOTAL);
        vec![
            case.name.clone(),
            format_count(case.samples.ok as f64),
            seconds(case.median(metric::CONNECT)),
            seconds(case.median(metric::HANDSHAKE)),
            seconds(total.map(|total| total.median)),
            seconds(total.filter(|total| total.n > 1).map(|total| total.p95)),
            or_absent(case.mean(FRAME_BYTES), format_bytes),
        ]
    };
    Table::limited(
        "case|count|connect|handshake|total|p95|bytes",
        cases.into_iter().map(row),
        most,
    )
}

pub fn first_connections(capture: &Capture, most: usize) -> io::Result<Vec<Connection>> {
    capture
        .connections
        .iter()
        .take(most)
        .map(|finished| Ok(finished?.connection))
        .collect()
}

pub fn title(connection: &Connection) -> String {
    format!(
        "Connection {}: {} to {}",
        connection.id, connection.client, connection.server
    )
}

pub fn remarks(connection: &Connection) -> Vec<String> {
    let mut facts = vec![match (&connection.negotiated, connection.protocol) {
        (Some(negotiated), _) => breakdown::describe(negotiated),
        (None, Protocol::Tls) => "TLS, without a readable ServerHello".to_owned(),
        (None, Protocol::Http) => "HTTP".to_owned(),
        (None, Protocol::Other) => "no TLS was found".to_owned(),
        (None, Protocol::None) => "no payload".to_owned(),
    }];
    if let Some(tls) = &connection.tls {
        let notes = [
            (tls.starttls, "after plaintext"),
            (tls.external_psk, "with a pre-shared key"),
            (tls.hello_retry_request, "after a HelloRetryRequest"),
            (
                tls.client_certificate == Some(true),
                "with a client certificate",
            ),
            (
                tls.inferred && connection.whole_handshake().is_some(),
                "end of handshake inferred",
            ),
            (
                tls.refused && tls.alert.is_none(),
                "the client's certificate seems to be refused or missing (a key log would settle it)",
            ),
        ];
        facts.extend(
            notes
                .iter()
                .filter(|(holds, _)| *holds)
                .map(|(_, note)| note.to_string()),
        );
        facts.extend(tls.alert.map(|number| format!("ended by alert {number}")));
    }
    facts.extend(
        connection
            .rtt_s
            .map(|rtt_s| format!("round trip {}", format_seconds(rtt_s))),
    );
    let repeated = connection.repeated_bytes.total();
    facts.extend((repeated > 0).then(|| format!("{} repeated", format_bytes(repeated as f64))));
    let probes = connection.probes.unwrap_or_default().total();
    facts.extend((probes > 0).then(|| plural(probes, "probe")));
    let flaws: Vec<&str> = connection
        .incomplete
        .iter()
        .map(|flaw| flaw.words())
        .collect();
    let incomplete = (!flaws.is_empty()).then(|| format!("incomplete: {}", flaws.join("; ")));
    let remarks = [facts.join(", ")].into_iter().chain(incomplete);
    remarks.chain(doubts(connection)).collect()
}

/// A line for each reason.
fn doubts(connection: &Connection) -> Vec<String> {
    let mut by_reason = BTreeMap::<&str, Vec<String>>::new();
    for doubt in connection.doubts() {
        let range = format!("{} {}", doubt.figure, doubt.range());
        by_reason.entry(&doubt.reason).or_default().push(range);
    }
    let line = |(reason, ranges): (&str, Vec<String>)| {
        format!("in doubt: {}, since {reason}", ranges.join(", "))
    };
    by_reason.into_iter().map(line).collect()
}

pub fn phases(connection: &Connection) -> Table {
    let whole = Phase {
        duration_s: connection.duration_s,
        packets: connection.packets,
        frame_bytes: connection.frame_bytes,
    };
    let rows = (connection.phases.named().chain([("all", whole)])).map(|(name, phase)| {
        let counts = [
            phase.packets.client,
            phase.packets.server,
            phase.frame_bytes.client,
            phase.frame_bytes.server,
        ];
        let cells = counts.map(|count| format_count(count as f64));
        let is_in_doubt = connection.phases_in_doubt().iter().any(|one| one == name);
        let mark = if is_in_doubt { " (in doubt)" } else { "" };
        [format!("{name}{mark}"), format_seconds(phase.duration_s)]
            .into_iter()
            .chain(cells)
            .collect()
    });
    Table::new(
        "phase|time|packets up|packets down|bytes up|bytes down",
        rows,
    )
}

pub fn gaps(connection: &Connection) -> Table {
    let rows = connection.gaps.iter().map(|gap| {
        vec![
            gap.side.name().to_owned(),
            format_seconds(gap.at_s),
            format_seconds(gap.duration_s),
            seconds(gap.network_s),
            format_seconds(gap.flight_s),
        ]
    });
    Table::new("waiting for|from|gap|of it network|then sending", rows)
}

fn totals(name: &str, totals: &Totals) -> Vec<String> {
    let share = |share: Option<f64>| or_absent(share, |share| format!("{:.1}%", 100.0 * share));
    vec![
        name.to_owned(),
        format_count(totals.connections as f64),
        format_bytes(totals.frame_bytes.total() as f64),
        format_seconds(totals.active_s),
        share(totals.handshake_share_of_bytes),
        share(totals.handshake_share_of_time),
        format_count(totals.could_have_resumed as f64),
        format_count(totals.could_have_reused as f64),
    ]
}

fn seconds(value: Option<f64>) -> String {
    or_absent(value, format_seconds)
}
