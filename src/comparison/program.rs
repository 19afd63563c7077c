//! What `exec` adds to a comparison: the program's own time, CPU and memory.

use tlscost_model::metric::{
    CONNECTIONS, PROCESS_CPU, PROCESS_PEAK, PROCESS_TIME, STARTUP, STARTUP_CPU, page,
};
use tlscost_model::summary::CaseSummary;
use tlscost_model::units::{format_number, signed};
use tlscost_report::wording::{ABSENT, TOO_CLOSE};
use tlscost_report::{Block, Row, Table, Unit};

use super::{Case, MAX_CASES_SHOWN, compact};

pub const COSTS: [&str; 5] = [
    STARTUP,
    PROCESS_TIME,
    STARTUP_CPU,
    PROCESS_CPU,
    PROCESS_PEAK,
];
const HEADINGS: &str =
    "program|start-up\ntime|whole\ntime|start-up\nCPU|whole\nCPU|peak\nmemory|connections";
const LEGEND: &str = "Start-up lasts until the program's first connection, and is left out of \
    the connections' time and of client CPU. Below a figure is its extra over the baseline.";

pub fn table(cases: &[Case]) -> Vec<Block> {
    let rows = cases.iter().filter_map(|case| {
        case.summary.metric(PROCESS_TIME)?;
        let cells = COSTS.map(|name| cell(case.summary, name)).into_iter();
        let cells = cells.chain([connections(case.summary)]);
        Some(Row::new(
            case.label(),
            cells.map(|cell| cell.unwrap_or(ABSENT.to_owned())),
        ))
    });
    let table = Table::new(HEADINGS, rows).at_most(MAX_CASES_SHOWN);
    vec![
        compact(table, cases.len(), "The figures of each case"),
        Block::note(LEGEND),
    ]
}

fn cell(case: &CaseSummary, name: &str) -> Option<String> {
    let format = |value: f64| match name {
        PROCESS_PEAK => format!("{} MB", format_number(value / 1e6)),
        _ => Unit::of(name).format(value),
    };
    let own = format(case.estimate(name)?);
    Some(match case.cost_of(name) {
        None => own,
        Some(cost) if cost.interval().is_none() => format!("{own}\nno interval"),
        Some(cost) if !cost.resolved => format!("{own}\n{TOO_CLOSE}"),
        Some(cost) => format!("{own}\n{}", signed(cost.difference, format)),
    })
}

fn connections(case: &CaseSummary) -> Option<String> {
    let format = |count| Unit::Count("").format(count);
    let resumed = case.mean(page::RESUMED_HANDSHAKES).filter(|it| *it > 0.0);
    let resumed = resumed.map(|count| format!("\n{} resumed", format(count)));
    Some(format(case.estimate(CONNECTIONS)?) + &resumed.unwrap_or_default())
}
