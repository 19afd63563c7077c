//! The phases of a power log that was joined to a run or a capture.

use tlscost_energy::join::{Chart, Joined, PHASES, PhaseEnergy};
use tlscost_energy::units::{format_joules, format_watts};
use tlscost_model::summary::CaseSummary;
use tlscost_model::units::format_seconds;
use tlscost_report::html::{Markup, Span};
use tlscost_report::layout::{self, Row};

use super::power_over_time;

const MAX_CASES_SHOWN: usize = 12;

pub fn terminal(joined: &Joined, cases: &[CaseSummary]) -> String {
    if joined.cases.is_empty() {
        return String::new();
    }
    let mut rows = vec![Row::new(
        "Measured by phase, less idle",
        ["time", "energy", "power"],
    )];
    for case in joined.cases.iter().take(MAX_CASES_SHOWN) {
        rows.push(Row::new(
            name(cases, case.case),
            [String::new(), format_joules(case.energy_j), String::new()],
        ));
        rows.extend(case.phases.iter().map(row));
    }
    layout::table(&rows, 0)
}

/// Power over time for one connection of each case, with the phases shaded.
pub fn charts(charts: &[Chart], cases: &[CaseSummary]) -> Vec<Markup> {
    let chart = |chart: &Chart| {
        let spans = PHASES
            .iter()
            .zip(chart.edges_s.windows(2))
            .filter(|(_, edges)| edges[1] > edges[0]);
        let spans = spans.map(|((_, label), edges)| Span {
            label: (*label).to_owned(),
            from: edges[0],
            to: edges[1],
        });
        power_over_time(
            &format!("One connection of {}", name(cases, chart.case)),
            &chart.power,
            spans.collect(),
        )
    };
    charts.iter().map(chart).collect()
}

fn row(phase: &PhaseEnergy) -> Row {
    let label = PHASES
        .iter()
        .find(|(name, _)| *name == phase.name)
        .map_or("", |(_, label)| label);
    let energy = phase.energy_j.map_or("too short".to_owned(), format_joules);
    let power = phase.mean_power_w.map(format_watts).unwrap_or_default();
    Row::new(
        &format!("  {label}"),
        [format_seconds(phase.duration_s), energy, power],
    )
}

fn name(cases: &[CaseSummary], id: usize) -> &str {
    cases.get(id).map_or("", |case| &case.name)
}
