//! The tables that the terminal and the page share.

use tlscost_model::metric::{self, CLIENT_CPU, REQUEST_RATE, SERVER_CPU, THROUGHPUT, TOTAL};
use tlscost_model::summary::{CaseSummary, MetricSummary, Source};
use tlscost_model::text::printable;
use tlscost_model::units::{format_count, format_number, format_seconds};
use tlscost_report::html::Unit;
use tlscost_report::layout::Row;

use crate::commands::load::summary::figures::*;
use crate::commands::load::summary::{Load, LoadCase};

const ABSENT: &str = "-";
const THREADS_SHOWN: usize = 4;
const BYTES: Unit = Unit::Si("B");

pub struct Table {
    pub title: &'static str,
    pub headings: Vec<&'static str>,
    pub rows: Vec<Row>,
    /// The terminal shows it only with `-v`.
    pub is_detail: bool,
}

pub fn all(run: &Load) -> Vec<Table> {
    let cpu = [
        ("request", SERVER_CPU),
        ("handshake", SERVER_HANDSHAKE_CPU),
        ("GB", SERVER_GIGABYTE_CPU),
        ("user cores", SERVER_USER_CORES),
        ("system cores", SERVER_SYSTEM_CORES),
    ];
    let machine = [
        ("CPU %", MACHINE_CPU),
        ("available", AVAILABLE_MEMORY),
        ("disk queue", DISK_QUEUE),
        ("network", NETWORK),
    ];
    let memory = [
        ("resident", SERVER_MEMORY),
        ("a connection", CONNECTION_MEMORY),
    ];
    let client = [
        ("client CPU", CLIENT_CPU),
        ("sent", metric::SENT),
        ("received", metric::RECEIVED),
    ];
    vec![
        rates(run),
        latencies(run),
        means(run, "Server CPU for each", &cpu),
        means(run, "Server memory", &memory),
        means(run, "Server machine", &machine),
        Table {
            is_detail: true,
            ..means(run, "For each request", &client)
        },
        counts(run),
        threads(run),
    ]
}

pub fn unit(name: &str) -> Unit {
    match Unit::of(name) {
        Unit::Bytes => BYTES,
        Unit::Count(_) => Unit::Count(""),
        unit => unit,
    }
}

fn rates(run: &Load) -> Table {
    let row = |case: &LoadCase| {
        let common = &case.common;
        let mut cells =
            Vec::from([REQUEST_RATE, HANDSHAKE_RATE, THROUGHPUT].map(|name| mean(common, name)));
        cells.push(capacity_lost(case));
        let errors = common
            .errors
            .iter()
            .map(|e| format!("{} in {}", format_count(e.count as f64), e.fault));
        let note = if common.refused {
            Some("refused by the server".to_owned())
        } else {
            errors.take(3).reduce(|all, more| format!("{all}; {more}"))
        };
        Row {
            note,
            ..Row::new(&common.name, cells)
        }
    };
    Table {
        title: "Rates",
        headings: vec!["requests/s", "handshakes/s", "payload", "capacity lost"],
        rows: run.cases.iter().map(row).collect(),
        is_detail: false,
    }
}

fn capacity_lost(case: &LoadCase) -> String {
    let Some(lost) = case.capacity_lost else {
        return ABSENT.to_owned();
    };
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let is_resolved = (case.common.cost_of(REQUEST_RATE)).is_some_and(|cost| cost.resolved);
    match lost.low.zip(lost.high).filter(|_| is_resolved) {
        Some((low, high)) => format!(
            "{} ({} to {})",
            percent(lost.share),
            percent(low),
            percent(high)
        ),
        None => "not resolved".to_owned(),
    }
}

fn latencies(run: &Load) -> Table {
    let row = |label: &str, latency: &MetricSummary| {
        let mut cells = vec![format_seconds(latency.median)];
        // One value has no spread.
        cells.extend([latency.p95, latency.p99, latency.max].map(|seconds| {
            if latency.n > 1 {
                format_seconds(seconds)
            } else {
                ABSENT.to_owned()
            }
        }));
        cells.push(format_count(latency.n as f64));
        let mark = if latency.source == Source::Modelled {
            " (modelled)"
        } else {
            ""
        };
        Row::new(&format!("{label}{mark}"), cells)
    };
    let mut rows = Vec::new();
    for case in run.cases.iter().map(|case| &case.common) {
        let parts = [
            (case.name.as_str(), TOTAL),
            ("· service time, without the queue", SERVICE),
            ("· TCP connect", metric::CONNECT),
            ("· TLS handshake", metric::HANDSHAKE),
        ];
        rows.extend(
            parts
                .iter()
                .filter_map(|(label, name)| Some(row(label, case.metric(name)?))),
        );
    }
    Table {
        title: "Latency",
        headings: vec!["median", "p95", "p99", "max", "n"],
        rows,
        is_detail: false,
    }
}

/// Each mean, and below it the change over the baseline.
fn means(run: &Load, title: &'static str, columns: &[(&'static str, &str)]) -> Table {
    let cases = run.cases.iter().map(|case| &case.common);
    let cases = cases.filter(|case| columns.iter().any(|(_, name)| case.metric(name).is_some()));
    let row = |case: &CaseSummary| {
        let cells = columns
            .iter()
            .map(|(_, name)| mean(case, name) + &change(case, name));
        Row::new(&case.name, cells)
    };
    Table {
        title,
        headings: columns.iter().map(|(heading, _)| *heading).collect(),
        rows: cases.map(row).collect(),
        is_detail: false,
    }
}

fn counts(run: &Load) -> Table {
    let row = |case: &LoadCase| {
        let (samples, counted) = (case.common.samples, case.counted);
        let counts = [
            samples.ok,
            samples.failed,
            samples.mismatched,
            counted.full_handshakes,
            counted.resumed_handshakes,
        ];
        Row::new(
            &case.common.name,
            counts.map(|count| format_count(count as f64)),
        )
    };
    Table {
        title: "Requests and handshakes",
        headings: vec!["ok", "failed", "mismatched", "full", "resumed"],
        rows: run
            .cases
            .iter()
            .filter(|case| !case.common.refused)
            .map(row)
            .collect(),
        is_detail: false,
    }
}

fn threads(run: &Load) -> Table {
    let mut rows = Vec::new();
    for case in &run.cases {
        rows.extend(
            case.server_threads
                .iter()
                .take(THREADS_SHOWN)
                .map(|thread| {
                    let cells = [
                        format!("{} {}", printable(&thread.name), thread.id),
                        format_seconds(thread.user_s),
                        format_seconds(thread.system_s),
                    ];
                    Row::new(&case.common.name, cells)
                }),
        );
    }
    Table {
        title: "Busiest server threads",
        headings: vec!["thread", "user", "system"],
        rows,
        is_detail: true,
    }
}

fn mean(case: &CaseSummary, name: &str) -> String {
    let value = case.mean(name);
    value.map_or(ABSENT.to_owned(), |value| unit(name).format(value))
}

fn change(case: &CaseSummary, name: &str) -> String {
    let Some((cost, ratio)) = case
        .cost_of(name)
        .and_then(|cost| Some((cost, cost.ratio?)))
    else {
        return String::new();
    };
    let sign = if ratio < 1.0 { "" } else { "+" };
    let percent = format_number((ratio - 1.0) * 100.0);
    match cost.low {
        None => format!("\n{sign}{percent}% (n={})", cost.pairs),
        Some(_) if cost.resolved => format!("\n{sign}{percent}%"),
        Some(_) => "\nnot resolved".to_owned(),
    }
}
