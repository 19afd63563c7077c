//! Tells a few rows of totals under a log from its data: a blank line and words come before them.

use super::cells;
use super::choose::{Clock, Layout};
use super::steps::Row;
use super::table::Table;
use crate::model::summary::Warning;
use crate::model::units::plural;

const MOST_ROWS: usize = 3;

pub struct Footer<'a> {
    table: &'a Table,
    /// The column in which every row of data has a number or a time.
    telling: usize,
    is_after_blank: bool,
    rows_before: usize,
    /// The rows since a blank line and words, while they are few.
    held: Option<Vec<Row>>,
}

impl<'a> Footer<'a> {
    pub fn new(table: &'a Table, layout: &Layout) -> Self {
        Self {
            table,
            telling: match layout.clock {
                Clock::Numbers(column) => column.index,
                Clock::Stamps(index) => index,
                Clock::EverySeconds(_) => layout.value.index,
            },
            is_after_blank: false,
            rows_before: 0,
            held: None,
        }
    }

    /// Takes each line, with its row if it has one, and passes on what is surely data.
    pub fn sift(&mut self, cells: &[&[u8]], row: Option<Row>, mut pass: impl FnMut(Row)) {
        let Some(row) = row else {
            if cells.iter().all(|cell| cell.is_empty()) {
                self.is_after_blank = true;
            } else if self.is_after_blank && self.has_other_words(cells) {
                self.held.get_or_insert_default();
            }
            return;
        };
        self.is_after_blank = false;
        match &mut self.held {
            Some(held) if held.len() < MOST_ROWS => return held.push(row),
            Some(_) => self.held.take().into_iter().flatten().for_each(&mut pass),
            None => {}
        }
        self.rows_before += 1;
        pass(row);
    }

    pub fn finish(self, pass: impl FnMut(Row)) -> Option<Warning> {
        let held = self.held?;
        let line = held.first()?.line;
        if self.rows_before <= held.len() {
            held.into_iter().for_each(pass);
            return None;
        }
        let rows = plural(held.len(), "row");
        let message = format!("Left out a footer with {rows} of numbers, from line {line}.");
        Some(Warning::new("footer", message))
    }

    /// As opposed to a comment, a missing value or the header once more.
    fn has_other_words(&self, cells: &[&[u8]]) -> bool {
        let headings = self.table.headings.iter();
        let is_header = (cells.iter().zip(headings))
            .all(|(cell, heading)| heading.text.starts_with(&*cells::text(cell)));
        let is_word = |cell: &&[u8]| !cells::is_value(cell) && !cells::is_missing(cell);
        !is_header
            && !cells[0].starts_with(b"#")
            && cells
                .get(self.telling)
                .or(cells.first())
                .is_some_and(is_word)
    }
}
