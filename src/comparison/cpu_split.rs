//! Each side's CPU time in a handshake, split by `run --explain`.

use std::collections::BTreeSet;

use tlscost_model::cpu_split::Shares;
use tlscost_report::{Block, Row, Table, Unit};

use super::{Case, MAX_CASES_SHOWN};

pub const TITLE: &str = "Where the CPU goes (an estimate)";
const LEGEND: &str = "One handshake's public-key operations were timed alone, where they run \
    faster. The rest is the mean CPU less those: parsing, key checks, hashing, records and the kernel.";

pub fn table(cases: &[Case]) -> Vec<Block> {
    let (mut rows, mut untimed) = (Vec::new(), BTreeSet::new());
    for case in cases {
        if let Some(split) = &case.summary.cpu_split {
            rows.extend([Row::heading(case.label()), row("client", &split.client)]);
            rows.extend(split.server.iter().map(|shares| row("server", shares)));
            untimed.extend(split.untimed.iter().map(String::as_str));
        }
    }
    let legend = match Vec::from_iter(untimed).join("; ") {
        none if none.is_empty() => LEGEND.to_owned(),
        some => format!("{LEGEND} It also holds what could not be timed: {some}."),
    };
    let table = Table::new("|key exchange|signing|verifying|the rest", rows);
    let blocks = [
        table.at_most(3 * MAX_CASES_SHOWN).into(),
        Block::note(legend),
    ];
    vec![Block::titled_in_text(TITLE, blocks)]
}

fn row(side: &str, shares: &Shares) -> Row {
    let parts = shares.parts().into_iter().chain([shares.rest_s]);
    let total_s: f64 = parts.clone().flatten().sum();
    let cells = parts.map(|part| match part {
        None => "unknown".to_owned(),
        Some(0.0) => "none".to_owned(),
        Some(s) => format!("{} {:>3.0}%", Unit::Si("s").format(s), 100.0 * s / total_s),
    });
    Row::new(side, cells).part()
}
