//! The energy of a run's cases, on a terminal.

use super::phases;
use crate::energy::join::Joined;
use crate::energy::transaction::{CPU, HANDSHAKE_CPU, PROMOTION, SCALED_TOTAL, TRANSMISSION};
use crate::energy::units::format_joules;
use crate::model::metric;
use crate::model::summary::CaseSummary;
use crate::model::text::printable;
use crate::model::units::format_seconds;
use crate::report::layout::{self, Row};

const MAX_CASES_SHOWN: usize = 60;
const CPU_LEGEND: &str = "Public-key work is the handshake's CPU. Of the other CPU, I/O is what plaintext takes too, and records are the rest.";

/// Empty for a run without energy.
pub fn terminal(cases: &[CaseSummary], joined: Option<&Joined>) -> String {
    let mut parts = vec![
        costs(
            cases,
            "Measured energy, less idle",
            metric::ENERGY,
            format_joules,
        ),
        joined
            .map(|joined| phases::terminal(joined, cases))
            .unwrap_or_default(),
        costs(
            cases,
            "Modelled energy",
            metric::MODELLED_ENERGY,
            format_joules,
        ),
        breakdown(cases),
        costs(
            cases,
            "Modelled time of the slower client",
            SCALED_TOTAL,
            format_seconds,
        ),
    ];
    parts.retain(|part| !part.is_empty());
    parts.iter().map(|part| format!("\n{part}")).collect()
}

fn costs(cases: &[CaseSummary], title: &str, name: &str, format: fn(f64) -> String) -> String {
    let row = |case: &CaseSummary| {
        let own = match metric::estimator(name) {
            metric::Estimator::Median => case.median(name)?,
            metric::Estimator::Mean => case.mean(name)?,
        };
        let mut cells = vec![format(own)];
        if let Some(cost) = case.cost_of(name) {
            cells.push(format!(
                "{}{}",
                if cost.difference < 0.0 { "" } else { "+" },
                format(cost.difference)
            ));
            cells.push(match cost.low.zip(cost.high) {
                Some((low, high)) if cost.resolved => {
                    format!("{} to {}", format(low), format(high))
                }
                _ => "not resolved".to_owned(),
            });
        }
        Some(Row::new(&printable(&case.name), cells))
    };
    let has_costs = cases.iter().any(|case| case.cost_of(name).is_some());
    let headings = ["each", "extra", "95% interval"]
        .into_iter()
        .take(if has_costs { 3 } else { 1 });
    titled(Row::new(title, headings), cases.iter().filter_map(row))
}

fn breakdown(cases: &[CaseSummary]) -> String {
    let headings = [
        "public-key",
        "records",
        "I/O",
        "transmission",
        "promotion",
        "tail",
    ];
    let parts: Vec<_> = (cases
        .iter()
        .filter(|case| case.mean(metric::MODELLED_ENERGY).is_some()))
    .map(|case| (case, parts_j(case, cases)))
    .collect();
    let shown: Vec<usize> = (0..headings.len())
        .filter(|&at| parts.iter().any(|(_, parts)| parts[at].is_some()))
        .collect();
    let rows = parts.iter().map(|(case, parts)| {
        Row::new(
            &printable(&case.name),
            shown
                .iter()
                .map(|&at| parts[at].map_or("-".to_owned(), format_joules)),
        )
    });
    let table = titled(
        Row::new("Modelled parts", shown.iter().map(|&at| headings[at])),
        rows,
    );
    match cases.iter().any(|case| case.mean(CPU).is_some()) {
        true => table + &layout::paragraph(CPU_LEGEND, 0),
        false => table,
    }
}

/// Without a plaintext twin, records cannot be told from I/O and count as I/O.
fn parts_j(case: &CaseSummary, cases: &[CaseSummary]) -> [Option<f64>; 6] {
    let public_key_j = case.mean(HANDSHAKE_CPU);
    let rest_j = case
        .mean(CPU)
        .map(|cpu_j| cpu_j - public_key_j.unwrap_or(0.0));
    let twin = case
        .baseline
        .and_then(|id| cases.get(id))
        .filter(|twin| twin.settings.tls.is_none());
    let records_j = twin.and_then(|twin| Some((rest_j? - twin.mean(CPU)?).max(0.0)));
    let io_j = rest_j.map(|rest_j| rest_j - records_j.unwrap_or(0.0));
    [
        public_key_j,
        records_j,
        io_j,
        case.mean(TRANSMISSION),
        case.mean(PROMOTION),
        case.mean(metric::MODELLED_TAIL),
    ]
}

fn titled(title: Row, rows: impl Iterator<Item = Row>) -> String {
    let mut rows: Vec<Row> = [title].into_iter().chain(rows).collect();
    if rows.len() > MAX_CASES_SHOWN + 1 {
        rows.truncate(MAX_CASES_SHOWN + 1);
        rows[MAX_CASES_SHOWN].note = Some("The other cases are in --json.".to_owned());
    }
    if rows.len() > 1 {
        layout::table(&rows, 0)
    } else {
        String::new()
    }
}
