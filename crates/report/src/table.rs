//! A table that the terminal and the page both draw.

use maud::{Markup, html};
use tlscost_model::text::printable;
use tlscost_model::units::format_count;

use super::html;
use super::layout::{self, Row};

/// The first cell of a row names it. The others may have several lines.
pub struct Table {
    headings: Vec<String>,
    rows: Vec<Vec<String>>,
    /// How many more rows there would be.
    left_out: usize,
}

impl Table {
    /// The headings are parted by `|`.
    pub fn new(headings: &str, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self::headed(headings.split('|').map(str::to_owned).collect(), rows)
    }

    pub fn headed(headings: Vec<String>, rows: impl IntoIterator<Item = Vec<String>>) -> Self {
        Self {
            headings,
            rows: rows.into_iter().collect(),
            left_out: 0,
        }
    }

    /// Takes the first `most` rows, and counts the rest.
    pub fn limited(
        headings: &str,
        rows: impl ExactSizeIterator<Item = Vec<String>>,
        most: usize,
    ) -> Self {
        Self {
            left_out: rows.len().saturating_sub(most),
            ..Self::new(headings, rows.take(most))
        }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Empty without rows.
    pub fn text(&self, indent: usize) -> String {
        if self.is_empty() {
            return String::new();
        }
        let safe = |cell: &String| Vec::from_iter(cell.split('\n').map(printable)).join("\n");
        let lines = [&self.headings].into_iter().chain(&self.rows);
        let rows =
            Vec::from_iter(lines.map(|cells| Row::new(&cells[0], cells[1..].iter().map(safe))));
        let mut text = layout::table(&rows, indent);
        if self.left_out > 0 {
            text += &format!("and {} more\n", format_count(self.left_out as f64));
        }
        text
    }

    pub fn html(&self) -> Markup {
        let headings = Vec::from_iter(self.headings.iter().map(String::as_str));
        html! { (html::table(&headings, self.rows.iter().cloned())) (more(self.left_out as u64)) }
    }
}

/// Says that a page leaves `count` rows out, if it does.
pub fn more(count: u64) -> Markup {
    let count = Some(count)
        .filter(|count| *count > 0)
        .map(|count| format_count(count as f64));
    html! { @if let Some(count) = count { p { (count) " more are in the JSON summary." } } }
}
