//! The same rows from several runs or libraries, in a column each.

use tlscost_model::metric::crypto::OPERATION;
use tlscost_model::summary::Summary;
use tlscost_model::units::format_number;
use tlscost_report::wording::ABSENT;
use tlscost_report::{Block, Medium, Table};
use tlscost_tls::primitives::Lacking;

use super::tables::{self, SECONDS, full_name};
use crate::commands::crypto::summary::{Cost, Costs};
use crate::primitives::record::Row;

const LACKING: &str = "lacks it";
const HEADING_COLUMNS: usize = 16;

/// One library in one run.
pub struct Column {
    pub title: String,
    pub costs: Costs,
}

pub fn columns(runs: &[Summary<Costs>]) -> Vec<Column> {
    let mut columns = Vec::new();
    for Summary { body: run, .. } in runs {
        for costs in run.by_library() {
            let label = run.label.clone().filter(|_| runs.len() > 1);
            let library = (run.libraries.len() > 1).then(|| run.title(&costs.libraries[0]));
            let title = Vec::from_iter(label.into_iter().chain(library)).join(" ");
            columns.push(Column { title, costs });
        }
    }
    columns
}

impl Column {
    fn find(&self, row: &Row) -> Option<&Cost> {
        (self.costs.results.iter()).find(|cost| cost.row.is_same_work(row))
    }

    /// A library that lacks a whole algorithm has one row for it.
    fn lacks(&self, row: &Row) -> bool {
        let of_algorithm =
            || (self.costs.results.iter()).find(|it| it.row.algorithm == row.algorithm);
        (self.find(row).or_else(of_algorithm))
            .is_some_and(|cost| cost.row.skipped == Some(Lacking.to_string()))
    }
}

/// Each row once, with an algorithm's rows together.
fn rows(columns: &[Column]) -> Vec<&Row> {
    let all = (columns.iter()).flat_map(|column| &column.costs.results);
    let all = Vec::from_iter(all.map(|cost| &cost.row));
    let mut rows: Vec<&Row> = Vec::new();
    for &row in &all {
        let is_timed = |it: &&Row| it.algorithm == row.algorithm && it.skipped.is_none();
        let stands_for_all = row.skipped.is_some() && row.key_bytes.is_none();
        if !(stands_for_all && all.iter().any(is_timed)
            || rows.iter().any(|it| it.is_same_work(row)))
        {
            rows.push(row);
        }
    }
    rows.sort_by_cached_key(|row| all.iter().position(|it| it.algorithm == row.algorithm));
    rows
}

/// Each row's median, against that of the first column that has it.
pub fn table(columns: &[Column], is_verbose: bool) -> Table {
    let line = |row: &Row| -> Vec<String> {
        let time_in = |column: &Column| column.find(row)?.metric(OPERATION).cloned();
        let first = (columns.iter().enumerate())
            .find_map(|(place, column)| Some((place, time_in(column)?.median)));
        let cell = |(place, column)| match time_in(column).zip(first) {
            Some((time, (first_place, first_s))) => {
                let mut text = SECONDS.format(time.median);
                if place != first_place {
                    text += &format!(" {:>5}", ratio(time.median / first_s));
                }
                if is_verbose {
                    text += &format!("\n{}", tables::margin(&time));
                }
                text
            }
            None if column.lacks(row) => LACKING.to_owned(),
            None => ABSENT.to_owned(),
        };
        let cells = columns.iter().enumerate().map(cell);
        [full_name(row)].into_iter().chain(cells).collect()
    };
    let titles = (columns.iter()).map(|column| textwrap::fill(&column.title, HEADING_COLUMNS));
    Table::headed(
        [String::new()].into_iter().chain(titles),
        rows(columns).into_iter().map(line),
    )
}

fn ratio(ratio: f64) -> String {
    match ratio < 10.0 {
        true => format!("{ratio:.2}×"),
        false => format!("{}×", format_number(ratio)),
    }
}

pub fn legend(columns: &[Column]) -> Block {
    let has_files =
        (columns.iter().flat_map(|it| &it.costs.results)).any(|it| it.row.files.is_some());
    let clock = match has_files {
        true => "the wall clock",
        false => "one thread's CPU time",
    };
    Block::note(format!(
        "Medians of {clock}. -v adds the 95% intervals. A multiple is of the first time in its row."
    ))
}

/// For a page. Libraries differ a hundredfold, so the scale is logarithmic.
pub fn bars(columns: &[Column]) -> Block {
    let mut bars = Vec::new();
    for row in rows(columns) {
        for column in columns {
            let cost = column.find(row).filter(|cost| tables::is_public_key(cost));
            let label = format!("{}, {}", row.name(), column.title);
            bars.extend(
                cost.and_then(Cost::operation_s)
                    .map(|time_s| (label, time_s)),
            );
        }
    }
    Block::log_bars("Operation and library|CPU time", SECONDS, bars).only(Medium::Page)
}
