//! The advice on a terminal and as a table for a spreadsheet.

mod page;
mod tables;

use tlscost_model::summary::Summary;
use tlscost_model::text::printable;
use tlscost_report::csv::{number, table, text};
use tlscost_report::layout::{self, paragraphs};

pub use self::page::page;
use self::tables::{LEGEND, everything, label};
use super::summary::{Advice, Advised, Objective, Ranked};

const PROGRAMS: [(&str, &str); 3] = [
    ("nginx", "nginx"),
    ("apache", "Apache"),
    ("openssl", "OpenSSL"),
];

pub fn terminal(summary: &Summary<Advised>, is_verbose: bool) -> String {
    let Advised { comparison, advice } = &summary.body;
    let mut parts = vec![
        paragraphs(&comparison.findings, 0),
        tables::long_run(advice).text(0) + &layout::paragraph(LEGEND, 0),
    ];
    parts.extend(is_verbose.then(|| tables::every_count(advice).text(0)));
    parts.push(format!(
        "Assumptions\n{}",
        paragraphs(&advice.assumptions, 2)
    ));
    for (key, title) in PROGRAMS {
        let lines = advice.configuration.get(key);
        parts.extend(lines.map(|lines| format!("{title}\n{}", unwrapped(lines))));
    }
    layout::stack(parts)
}

/// A server would refuse a setting or a comment that was broken over two lines.
fn unwrapped(lines: &[String]) -> String {
    let line = |line: &String| format!("  {}\n", printable(line));
    lines.iter().map(line).collect()
}

/// Figures for one transaction, then for the long run.
pub fn csv(advice: &Advice) -> anyhow::Result<Vec<u8>> {
    let row = |ranked: &Ranked| {
        let long_run = [
            ranked.bytes_per_month,
            ranked.battery_life_s,
            ranked.modelled_battery_life_s,
        ];
        let values = Objective::ALL.map(|objective| ranked.value(objective));
        let figures = values.into_iter().chain(long_run).map(number);
        let marks = [ranked.tied, ranked.unbeaten].map(|holds| holds.to_string());
        [text(&label(ranked))]
            .into_iter()
            .chain(figures)
            .chain(marks)
            .collect()
    };
    let last = [
        "bytes_per_month",
        "battery_life_s",
        "modelled_battery_life_s",
        "tied",
        "unbeaten",
    ];
    table(
        ["name"]
            .into_iter()
            .chain(Objective::ALL.map(Objective::key))
            .chain(last),
        everything(advice).map(|(_, ranked)| row(ranked)),
    )
}
