//! Where one case's time, bytes, CPU and memory go.

use tlscost_model::analysis::phases;
use tlscost_model::metric::{self, PHASES};
use tlscost_model::sample::Hop;
use tlscost_model::summary::CaseSummary;
use tlscost_model::text::printable;
use tlscost_model::trace::{Certificate, Negotiated};
use tlscost_model::units::{TimeUnit, format_bytes, format_count, format_seconds, plural};
use tlscost_report::ladder;
use tlscost_report::layout::{self, Row};

const INDENT: usize = 2;

pub fn render(case: &CaseSummary, verbose: bool) -> String {
    let mut head = layout::paragraph(&case.name, 0);
    let remarks = [
        case.detail.negotiated.as_ref().map(describe),
        case.detail
            .redirect
            .as_ref()
            .map(|url| format!("redirects to {url}")),
        (!case.insecure.is_empty()).then(|| format!("insecure: {}", case.insecure.join("; "))),
        case.refused.then(|| "refused by the server".to_owned()),
        faults(case),
    ];
    head += &layout::paragraphs(remarks.iter().flatten(), INDENT);
    let mut parts = vec![head];
    if case.samples.ok > 0 {
        parts.extend([
            phase_table(case, verbose),
            resources(case, verbose),
            hops(&case.detail.hops),
        ]);
        if verbose {
            parts.push(ladder::render(&case.detail.messages));
            parts.push(case.detail.certificates.iter().map(certificate).collect());
        }
    }
    layout::stack(parts)
}

/// What was negotiated, in one printable line.
pub fn describe(negotiated: &Negotiated) -> String {
    let handshake = match (negotiated.early_data, negotiated.resumed) {
        (true, _) => "resumed with 0-RTT",
        (false, true) => "resumed",
        (false, false) => "full handshake",
    };
    let mut parts = vec![
        format!("TLS {}", negotiated.version),
        negotiated.cipher.clone(),
    ];
    parts.extend(negotiated.group.clone());
    parts.push(handshake.to_owned());
    parts.extend(negotiated.sni.iter().map(|name| format!("SNI {name}")));
    printable(&parts.join(", "))
}

/// The counts of bad samples and the commonest error, if there is anything to say.
pub fn faults(case: &CaseSummary) -> Option<String> {
    let Some(commonest) = case.errors.first() else {
        return (case.samples.ok == 0).then(|| "no sample was taken".to_owned());
    };
    let counts: Vec<String> = [
        (case.samples.failed, "failed"),
        (case.samples.mismatched, "mismatched"),
    ]
    .iter()
    .filter(|(count, _)| *count > 0)
    .map(|(count, kind)| format!("{count} {kind}"))
    .collect();
    let mostly = if case.errors.len() > 1 {
        "most often "
    } else {
        ""
    };
    Some(format!(
        "{} of {}, {mostly}in {}",
        counts.join(" and "),
        case.samples.total(),
        commonest.fault
    ))
}

fn phase_table(case: &CaseSummary, verbose: bool) -> String {
    let unit = TimeUnit::suiting(case.median(metric::TOTAL).unwrap_or(0.0).min(1.0));
    let row = |name: &str, label: &str, share: Option<f64>| {
        let summary = case.metric(name)?;
        let spread = if summary.n > 1 {
            unit.format(summary.p95)
        } else {
            "-".to_owned()
        };
        let share = share.map(|share| format!("{:.0}%", share * 100.0));
        let mut row = Row::new(
            label,
            [
                unit.format(summary.median),
                spread,
                share.unwrap_or_default(),
            ],
        );
        row.cells
            .extend(verbose.then(|| format_count(summary.n as f64)));
        Some(row)
    };
    let mut heading = Row::new("phase", ["median", "p95", "share"]);
    heading.cells.extend(verbose.then(|| "samples".to_owned()));
    let mut rows = vec![heading];
    for (name, _) in PHASES {
        rows.extend(row(
            name,
            name.trim_end_matches("_s"),
            phases::share(case, name),
        ));
    }
    rows.extend(row(metric::TOTAL, "total", None));
    rows.extend(row(metric::CLOSE, "close, after that", None));
    layout::table(&rows, INDENT)
}

fn resources(case: &CaseSummary, verbose: bool) -> String {
    let line = |title: &str, format: fn(f64) -> String, figures: &[(&str, &str)]| {
        let figures: Vec<String> = (figures.iter())
            .filter_map(|(name, words)| Some(format!("{} {words}", format(case.mean(name)?))))
            .collect();
        (!figures.is_empty()).then(|| format!("{title:<10}{}", figures.join(", ")))
    };
    let heap = [
        (metric::HEAP_PEAK, "at the peak"),
        (metric::HEAP_SETTLED, "settled"),
        (metric::HEAP_LARGEST, "largest allocation"),
        (metric::SERVER_HEAP_PEAK, "server's peak"),
    ];
    let cold_s = case.cold.as_ref().and_then(|cold| cold.get(metric::TOTAL));
    let lines = [
        line(
            "sent",
            format_bytes,
            &[
                (metric::SENT, "in all"),
                (metric::HANDSHAKE_SENT, "of it handshake"),
            ],
        ),
        line(
            "received",
            format_bytes,
            &[
                (metric::RECEIVED, "in all"),
                (metric::HANDSHAKE_RECEIVED, "of it handshake"),
            ],
        ),
        case.median(metric::ROUND_TRIPS)
            .map(|trips| format!("network   {}", plural(trips.round() as usize, "round trip"))),
        line(
            "CPU",
            format_seconds,
            &[
                (metric::CLIENT_CPU, "client"),
                (metric::HANDSHAKE_CPU, "of it handshake"),
                (metric::SERVER_CPU, "server"),
            ],
        ),
        line(
            "heap",
            format_bytes,
            if verbose { &heap } else { &heap[..1] },
        ),
        cold_s.filter(|_| verbose).map(|seconds| {
            format!(
                "cold      {} for the first connection",
                format_seconds(seconds)
            )
        }),
    ];
    layout::paragraphs(lines.iter().flatten(), INDENT)
}

fn hops(hops: &[Hop]) -> String {
    if hops.len() < 2 {
        return String::new();
    }
    let mut heading = Row::new("hops of one sample", ["status"]);
    heading
        .cells
        .extend(PHASES.map(|(name, _)| name.trim_end_matches("_s").to_owned()));
    let mut rows = vec![heading];
    for hop in hops {
        let status = hop
            .status
            .map_or("-".to_owned(), |status| status.to_string());
        let mut row = Row::new(&hop.url, [status]);
        row.cells.extend(
            PHASES.map(|(name, _)| hop.metrics.get(name).map_or("-".to_owned(), format_seconds)),
        );
        rows.push(row);
    }
    layout::table(&rows, INDENT)
}

fn certificate(certificate: &Certificate) -> String {
    let Certificate {
        subject,
        issuer,
        names,
        key,
        key_bits,
        signature,
        not_before,
        not_after,
        bytes,
    } = certificate;
    let mut facts = vec![
        format!("issued by {issuer}"),
        format!("{key} key of {key_bits} bits, signed with {signature}"),
        format!("valid from {not_before} to {not_after}"),
    ];
    facts.extend((!names.is_empty()).then(|| format!("for {}", names.join(", "))));
    let title = format!("certificate {subject} ({})", format_bytes(*bytes as f64));
    layout::paragraph(&title, INDENT) + &layout::paragraphs(facts, 2 * INDENT)
}
