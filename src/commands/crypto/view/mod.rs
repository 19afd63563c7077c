//! The costs of single algorithms, as text, HTML and CSV.

mod levels;
mod page;
pub mod tables;
mod terminal;

use anyhow::Result;
use tlscost_model::summary::Summary;
use tlscost_model::text::printable;
use tlscost_model::units::{format_number, plural};
use tlscost_report::csv::{self, number};

pub use page::page;
pub use terminal::{catalog, side_by_side, text};

use super::primitives::Tally;
use super::summary::Costs;

const COLUMNS: [&str; 14] = [
    "label",
    "algorithm",
    "operation",
    "block_bytes",
    "files",
    "file_bytes",
    "key_per_file",
    "block",
    "repetitions",
    "cpu_s",
    "wall_s",
    "crypto_s",
    "operations_per_s",
    "bytes_per_s",
];

/// A line for each turn. Times are totals over its repetitions.
pub fn csv(runs: &[Tally]) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for run in runs {
        for series in &run.rows {
            let row = &series.row;
            lines.extend(series.timings.iter().map(|timing| {
                let rate = timing.repetitions as f64 / timing.counted_s(row);
                vec![
                    csv::text(run.label().unwrap_or_default()),
                    csv::text(&row.algorithm),
                    row.operation.to_string(),
                    number(row.block_bytes.map(|bytes| bytes as f64)),
                    number(row.files.map(|files| files.count as f64)),
                    number(row.files.map(|files| files.file_bytes as f64)),
                    (row.files.map(|files| files.key_per_file.to_string())).unwrap_or_default(),
                    timing.block.to_string(),
                    timing.repetitions.to_string(),
                    number(timing.cpu_s),
                    number(timing.wall_s),
                    number(timing.crypto_s),
                    number(rate),
                    number(row.bytes().map(|bytes| bytes * rate)),
                ]
            }));
        }
    }
    csv::table(COLUMNS, lines)
}

/// How to read the figures.
fn legend(costs: &Costs) -> String {
    let mut legend = format!(
        "Medians over {}, with 95% intervals. ",
        plural(costs.blocks, "block")
    );
    if costs.results.iter().all(|cost| cost.row.files.is_none()) {
        legend += "Times are one thread's CPU time, so other work on the machine disturbs them \
            little. \"bits\" is the security level by design";
        let any_weak = costs.results.iter().any(|cost| cost.row.weak);
        legend += if any_weak {
            "; ! marks what is broken or too small today. "
        } else {
            ". "
        };
    }
    if let Some(meter) = &costs.meter {
        legend += &format!("The meter is {meter}. ");
    }
    if let Some(model) = &costs.model {
        legend += &format!(
            "Modelled energy is CPU time × {} × {} W, for {}.",
            model.cpu_scale,
            format_number(model.busy_w),
            model.device
        );
    }
    legend.trim_end().to_owned()
}

/// Each run under its label.
fn labelled(runs: &[Summary<Costs>]) -> Vec<(String, &Costs)> {
    let label = |costs: &Costs| printable(costs.label.as_deref().unwrap_or_default());
    runs.iter()
        .map(|run| (label(&run.body), &run.body))
        .collect()
}
