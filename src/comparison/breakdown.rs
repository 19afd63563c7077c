//! Where one case's time, bytes, CPU and memory go.

use tlscost_model::analysis::phases;
use tlscost_model::metric::{self, Listing, opening};
use tlscost_model::sample::Hop;
use tlscost_model::summary::CaseSummary;
use tlscost_model::trace::Certificate;
use tlscost_model::units::{TimeUnit, format_bytes, format_count, format_seconds, plural};
use tlscost_report::wording::{self, ABSENT, or_absent};
use tlscost_report::{Block, Row, Table, blocks};

pub fn block(case: &CaseSummary, is_verbose: bool) -> Block {
    let detail = &case.detail;
    let remarks = [
        detail.negotiated.as_ref().map(wording::negotiated),
        (detail.redirect.as_ref()).map(|url| format!("redirects to {url}")),
        (!case.insecure.is_empty()).then(|| format!("insecure: {}", case.insecure.join("; "))),
        case.refused.then(|| "refused by the server".to_owned()),
        faults(case),
    ];
    let figures = (case.samples.ok > 0).then(|| {
        Block::group(blocks![
            phase_table(case, is_verbose),
            resources(case, is_verbose),
            (detail.hops.len() > 1).then(|| hops(&detail.hops)),
            is_verbose.then(|| Block::ladder(&case.name, &detail.messages)),
            is_verbose.then(|| Block::group(detail.certificates.iter().map(certificate))),
        ])
    });
    Block::titled(
        &case.name,
        blocks![Block::list(remarks.into_iter().flatten()), figures],
    )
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

fn phase_table(case: &CaseSummary, is_verbose: bool) -> Table {
    let unit = TimeUnit::suiting(case.median(metric::TOTAL).unwrap_or(0.0).min(1.0));
    let row = |(name, label, share): (&str, &str, Option<f64>)| {
        let summary = case.metric(name)?;
        let p95 = Some(summary.p95).filter(|_| summary.n > 1);
        let cells = [
            unit.format(summary.median),
            or_absent(p95, |seconds| unit.format(seconds)),
            share.map_or(String::new(), |share| format!("{:.0}%", share * 100.0)),
        ];
        let count = is_verbose.then(|| format_count(summary.n as f64));
        Some(Row::new(label, cells.into_iter().chain(count)))
    };
    let phases = metric::phases().map(|it| (it.metric, it.name, phases::share(case, it.metric)));
    let ends = [
        (metric::TOTAL, "total", None),
        (metric::CLOSE, "close, after that", None),
    ];
    let headings = ["phase", "median", "p95", "share"].into_iter();
    Table::headed(
        headings.chain(is_verbose.then_some("samples")),
        phases.chain(ends).filter_map(row),
    )
}

fn resources(case: &CaseSummary, is_verbose: bool) -> Block {
    let means = |figures: &[(&str, &str)]| {
        let figure = |(name, words): &(&str, &str)| {
            Some(format!(
                "{} {words}",
                metric::of(name).unit.format(case.mean(name)?)
            ))
        };
        figures
            .iter()
            .filter_map(figure)
            .reduce(|all, more| format!("{all}, {more}"))
    };
    let bytes = |all, handshake| means(&[(all, "in all"), (handshake, "of it handshake")]);
    let talk = |names: &opening::Names| {
        let bytes = means(&[(names.sent, "sent"), (names.received, "received")])?;
        let trips = plural(case.mean(names.round_trips)?.round() as usize, "round trip");
        Some(format!("{trips}, {bytes}"))
    };
    let cpu = [
        (metric::CLIENT_CPU, "client"),
        (metric::HANDSHAKE_CPU, "of it handshake"),
        (metric::SERVER_CPU, "server"),
    ];
    let heap = [
        (metric::HEAP_PEAK, "at the peak"),
        (metric::HEAP_SETTLED, "settled"),
        (metric::HEAP_LARGEST, "largest allocation"),
        (metric::SERVER_HEAP_PEAK, "server's peak"),
    ];
    let trips = case.median(metric::ROUND_TRIPS);
    let cold_s = case.cold.as_ref().and_then(|cold| cold.get(metric::TOTAL));
    let cold =
        cold_s.map(|seconds| format!("{} for the first connection", format_seconds(seconds)));
    let facts = [
        ("sent", bytes(metric::SENT, metric::HANDSHAKE_SENT)),
        (
            "received",
            bytes(metric::RECEIVED, metric::HANDSHAKE_RECEIVED),
        ),
        (
            "network",
            trips.map(|trips| plural(trips.round() as usize, "round trip")),
        ),
        ("of these, proxy", talk(&opening::PROXY)),
        ("of these, upgrade", talk(&opening::UPGRADE)),
        ("CPU", means(&cpu)),
        ("heap", means(if is_verbose { &heap } else { &heap[..1] })),
        (
            "stack",
            means(&[
                (metric::STACK_PEAK, "at the peak"),
                (metric::SERVER_STACK_PEAK, "server's peak"),
            ]),
        ),
        (
            "code",
            means(&[(metric::CODE, "client"), (metric::SERVER_CODE, "server")]),
        ),
        ("cold", cold.filter(|_| is_verbose)),
    ];
    Block::facts(
        facts
            .into_iter()
            .filter_map(|(name, text)| Some((name, text?))),
    )
}

fn hops(hops: &[Hop]) -> Table {
    let phases = metric::phases().filter(|phase| {
        metric::of(phase.metric).listing == Listing::Always
            || hops
                .iter()
                .any(|hop| hop.metrics.get(phase.metric).is_some())
    });
    let row = |hop: &Hop| {
        let status = hop.status.map_or(ABSENT.to_owned(), |it| it.to_string());
        let times =
            (phases.clone()).map(|it| or_absent(hop.metrics.get(it.metric), format_seconds));
        Row::new(&hop.url, [status].into_iter().chain(times))
    };
    let headings = ["hops of one sample", "status"].into_iter();
    Table::headed(
        headings.chain(phases.clone().map(|it| it.name)),
        hops.iter().map(row),
    )
}

fn certificate(it: &Certificate) -> Block {
    let mut facts = vec![
        format!("issued by {}", it.issuer),
        format!(
            "{} key of {} bits, signed with {}",
            it.key, it.key_bits, it.signature
        ),
        format!("valid from {} to {}", it.not_before, it.not_after),
    ];
    facts.extend((!it.names.is_empty()).then(|| format!("for {}", it.names.join(", "))));
    let title = format!(
        "certificate {} ({})",
        it.subject,
        format_bytes(it.bytes as f64)
    );
    Block::titled(title, [Block::list(facts)])
}
