//! The energy of a run's cases, on a terminal.

use tlscost_energy::join::Joined;
use tlscost_energy::transaction::{CPU, HANDSHAKE_CPU, PROMOTION, SCALED_TOTAL, TRANSMISSION};
use tlscost_energy::units::format_joules;
use tlscost_model::metric;
use tlscost_model::settings::Connection;
use tlscost_model::summary::CaseSummary;
use tlscost_model::units::format_amount;
use tlscost_model::units::format_life;
use tlscost_report::layout::{self, Row};
use tlscost_report::wording::{self, or_absent};

use crate::commands::energy::view::phases;

const MAX_CASES_SHOWN: usize = 60;
const CPU_LEGEND: &str = "Public-key work is the handshake's CPU. Of the other CPU, I/O is what plaintext takes too, and records are the rest.";

/// Empty for a run without energy.
pub fn terminal(cases: &[CaseSummary], joined: Option<&Joined>) -> String {
    let parts = [
        costs(cases, "Measured energy, less idle", metric::ENERGY),
        joined
            .map(|joined| phases::terminal(joined, cases))
            .unwrap_or_default(),
        costs(cases, "Modelled energy", metric::MODELLED_ENERGY),
        breakdown(cases),
        lives(cases),
        costs(cases, "Modelled time of the slower client", SCALED_TOTAL),
    ];
    let shown = parts.iter().filter(|part| !part.is_empty());
    shown.map(|part| format!("\n{part}")).collect()
}

fn costs(cases: &[CaseSummary], title: &str, name: &str) -> String {
    let row = |case: &CaseSummary| {
        let mut cells = vec![format_amount(name, case.estimate(name)?)];
        if let Some(cost) = case.cost_of(name) {
            cells.extend([
                wording::signed(name, cost.difference),
                wording::cost_interval(name, cost),
            ]);
        }
        Some(Row::new(&case.name, cells))
    };
    let has_costs = cases.iter().any(|case| case.cost_of(name).is_some());
    let headings = ["each", "extra", "95% interval"]
        .into_iter()
        .take(if has_costs { 3 } else { 1 });
    titled(Row::new(title, headings), cases.iter().filter_map(row))
}

fn lives(cases: &[CaseSummary]) -> String {
    let of = |case: &CaseSummary| {
        let life = case.battery;
        [life.battery_life_s, life.modelled_battery_life_s]
    };
    let is_known = |at: &usize| cases.iter().any(|case| of(case)[*at].is_some());
    let shown = Vec::from_iter((0..2).filter(is_known));
    let row = |case: &CaseSummary| {
        let cells = shown.iter().map(|&at| or_absent(of(case)[at], format_life));
        Row::new(&case.name, cells)
    };
    let headings = shown.iter().map(|&at| ["measured", "modelled"][at]);
    let rows = cases.iter().filter(|case| of(case) != [None; 2]).map(row);
    titled(Row::new("Battery life", headings), rows)
}

fn breakdown(cases: &[CaseSummary]) -> String {
    // Without the handshake's own CPU, its work would pass for that of records.
    let splits_cpu = !cases.iter().any(|case| {
        let makes_handshakes = case.settings.tls().is_some()
            && case.settings.workload.connection != Connection::KeptAlive;
        makes_handshakes && case.mean(CPU).is_some() && case.mean(HANDSHAKE_CPU).is_none()
    });
    let headings = [
        "CPU",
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
    .map(|case| (case, parts_j(case, cases, splits_cpu)))
    .collect();
    let shown: Vec<usize> = (0..headings.len())
        .filter(|&at| parts.iter().any(|(_, parts)| parts[at].is_some()))
        .collect();
    let rows = parts.iter().map(|(case, parts)| {
        Row::new(
            &case.name,
            shown.iter().map(|&at| or_absent(parts[at], format_joules)),
        )
    });
    let table = titled(
        Row::new("Modelled parts", shown.iter().map(|&at| headings[at])),
        rows,
    );
    match splits_cpu && cases.iter().any(|case| case.mean(CPU).is_some()) {
        true => table + &layout::paragraph(CPU_LEGEND, 0),
        false => table,
    }
}

/// Without a plaintext twin, records cannot be told from I/O and count as I/O.
fn parts_j(case: &CaseSummary, cases: &[CaseSummary], splits_cpu: bool) -> [Option<f64>; 7] {
    let public_key_j = case.mean(HANDSHAKE_CPU);
    let rest_j = case
        .mean(CPU)
        .map(|cpu_j| cpu_j - public_key_j.unwrap_or(0.0));
    let twin = case
        .baseline
        .and_then(|id| cases.get(id))
        .filter(|twin| twin.settings.tls().is_none());
    let records_j = twin.and_then(|twin| Some((rest_j? - twin.mean(CPU)?).max(0.0)));
    let io_j = rest_j.map(|rest_j| rest_j - records_j.unwrap_or(0.0));
    [
        case.mean(CPU).filter(|_| !splits_cpu),
        public_key_j.filter(|_| splits_cpu),
        records_j.filter(|_| splits_cpu),
        io_j.filter(|_| splits_cpu),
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

#[cfg(test)]
mod tests {
    use super::*;
    use tlscost_model::analysis::fixtures::{pairs, summarise};

    #[test]
    fn too_few_pairs_give_no_interval_as_in_the_table_of_time() {
        let mut samples = pairs(3, |_| 0.002);
        for sample in &mut samples {
            sample
                .metrics
                .set(metric::ENERGY, 0.001 + sample.case as f64 * 0.002);
        }
        let text = terminal(&summarise(&["plaintext", "TLS"], samples).body.cases, None);
        assert!(text.contains("3.00 mJ  +2.00 mJ   no interval"), "{text}");
    }
}
