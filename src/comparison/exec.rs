//! What `exec` adds to a comparison: the program's own time, CPU and memory.

use tlscost_model::metric::{
    CONNECTIONS, PROCESS_CPU, PROCESS_PEAK, PROCESS_TIME, STARTUP, STARTUP_CPU, page,
};
use tlscost_model::summary::CaseSummary;
use tlscost_model::units::{format_number, signed};
use tlscost_report::html::Unit;
use tlscost_report::layout::{self, Row};

use super::breakdown;

pub const HEADINGS: [&str; 7] = [
    "program",
    "start-up\ntime",
    "whole\ntime",
    "start-up\nCPU",
    "whole\nCPU",
    "peak\nmemory",
    "connections",
];
const COLUMNS: [&str; 6] = [
    STARTUP,
    PROCESS_TIME,
    STARTUP_CPU,
    PROCESS_CPU,
    PROCESS_PEAK,
    CONNECTIONS,
];
pub const LEGEND: &str = "Start-up lasts until the program's first connection, and is left out of \
    the connections' time and of client CPU. Below a figure is its extra over the baseline.";
/// With more cases than this, only `-v` shows each one's phases.
const MAX_BREAKDOWNS: usize = 6;

/// Parts of the terminal report. Empty for another command's cases.
pub fn render(
    cases: &[&CaseSummary],
    is_broken_down: impl Fn(&CaseSummary) -> bool,
) -> Vec<String> {
    let measured: Vec<_> = cases
        .iter()
        .filter_map(|case| Some((*case, cells(case)?)))
        .collect();
    if measured.is_empty() {
        return Vec::new();
    }
    let mut rows = vec![Row::new(HEADINGS[0], HEADINGS[1..].iter().copied())];
    rows.extend(
        measured
            .iter()
            .map(|(case, cells)| Row::new(&case.name, cells)),
    );
    let mut parts = vec![layout::table(&rows, 0), layout::paragraph(LEGEND, 0)];
    if measured.len() <= MAX_BREAKDOWNS {
        let others = measured.iter().filter(|(case, _)| !is_broken_down(case));
        parts.extend(others.map(|(case, _)| breakdown::render(case, false)));
    }
    parts
}

/// One for each heading after the first. None where no program was measured.
pub fn cells(case: &CaseSummary) -> Option<[String; 6]> {
    case.metric(PROCESS_TIME)?;
    Some(COLUMNS.map(|name| cell(case, name).unwrap_or_else(|| "-".to_owned())))
}

fn cell(case: &CaseSummary, name: &str) -> Option<String> {
    let format = |value: f64| match name {
        PROCESS_PEAK => format!("{} MB", format_number(value / 1e6)),
        _ => Unit::of(name).format(value),
    };
    let own = format(case.estimate(name)?);
    if name == CONNECTIONS {
        let resumed = case
            .mean(page::RESUMED_HANDSHAKES)
            .filter(|count| *count > 0.0);
        return Some(match resumed {
            Some(count) => format!("{own}\n{} resumed", format(count)),
            None => own,
        });
    }
    Some(match case.cost_of(name) {
        None => own,
        Some(cost) if !cost.resolved => format!("{own}\nnot resolved"),
        Some(cost) => format!("{own}\n{}", signed(cost.difference, format)),
    })
}
