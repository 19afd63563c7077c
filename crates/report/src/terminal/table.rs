//! A table that fits the width. Names and text wrap, and figures never do: where the columns
//! cannot stand side by side, the table is split by columns and each part repeats the names.

use textwrap::core::display_width;
use tlscost_model::text::printable;

use super::{Align, Area, GAP, wrap};
use crate::document::{Row, Table};

/// Before a table is split, names wrap down to this width, and other text to the next.
const NARROWEST_NAMES: usize = 30;
const NARROWEST_TEXT: usize = 18;
/// A longer word, such as a URL, may be broken.
const LONGEST_WHOLE_WORD: usize = 36;
/// Text such as a suite's IANA name may be broken sooner, so that two hosts fit 80 columns.
const LONGEST_WHOLE_TEXT: usize = 26;

#[derive(Clone)]
struct Column {
    /// Its place in the table. The names are 0.
    index: usize,
    heading: Vec<String>,
    is_text: bool,
    /// The width at which nothing wraps.
    widest: usize,
    width: usize,
}

pub fn render(table: &Table, area: Area) -> String {
    let (rows, more) = table.rows(area.reader);
    let columns = Vec::from_iter(
        (table.text_columns().into_iter().enumerate())
            .map(|(index, is_text)| Column::new(table, rows, index, is_text)),
    );
    let least = if table.is_listing {
        needed(&columns) - GAP
    } else {
        0
    };
    let room = least.max(area.width - area.indent);
    let Some((names, others)) = columns.split_first() else {
        return String::new();
    };
    let part = |(index, others): (usize, &[Column])| {
        let mut columns = [std::slice::from_ref(names), others].concat();
        widen(&mut columns, room);
        draw(&columns, rows, index == 0, area)
    };
    let parts = split(others, room - names.width).into_iter().enumerate();
    Vec::from_iter(parts.map(part)).join("\n")
        + &more.map(|it| area.paragraph(&it)).unwrap_or_default()
}

impl Column {
    /// At the least width that it can take.
    fn new(table: &Table, rows: &[Row], index: usize, is_text: bool) -> Self {
        let heading = table.headings[index]
            .split('\n')
            .filter(|_| !table.is_listing);
        let heading = Vec::from_iter(heading.map(printable));
        let widest_of =
            |lines: &[String]| lines.iter().map(|it| display_width(it)).max().unwrap_or(0);
        let filled = || rows.iter().filter(|row| !row.cells.is_empty());
        let cells = filled().map(|row| {
            let indent = if index == 0 && row.is_part { GAP } else { 0 };
            indent + widest_of(&row.lines(index, is_text))
        });
        let figures = cells.max().unwrap_or(0);
        let widest = figures.max(widest_of(&heading));
        let longest_word = || {
            let texts = filled().flat_map(|row| row.lines(index, true));
            let words = texts.filter_map(|text| text.split(' ').map(display_width).max());
            (words.max().unwrap_or(0) + GAP).min(LONGEST_WHOLE_WORD)
        };
        let least = match index {
            _ if table.is_listing && index + 1 < table.headings.len() => widest,
            0 => NARROWEST_NAMES.max(longest_word()),
            _ if is_text => longest_word().clamp(NARROWEST_TEXT, LONGEST_WHOLE_TEXT),
            _ => figures.max(NARROWEST_TEXT),
        };
        Self {
            index,
            heading,
            is_text,
            widest,
            width: widest.min(least),
        }
    }

    fn cell(&self, lines: &[String], indent: usize) -> (Vec<String>, usize, Align) {
        let hanging = if self.index == 0 { GAP } else { 0 };
        let lines = lines
            .iter()
            .flat_map(|line| wrap(line, self.width - indent, hanging));
        let lines = lines.map(|line| " ".repeat(indent) + &line).collect();
        let align = if self.is_text {
            Align::Left
        } else {
            Align::Right
        };
        (lines, self.width, align)
    }
}

fn needed(columns: &[Column]) -> usize {
    columns.iter().map(|column| GAP + column.width).sum()
}

/// Runs of columns that each fit `room`. A last column does not stand alone if that can be helped.
fn split(mut columns: &[Column], room: usize) -> Vec<&[Column]> {
    let mut parts = Vec::new();
    while needed(columns) > room && columns.len() > 1 {
        let fits = |count: &usize| needed(&columns[..*count]) <= room;
        let mut count = (1..columns.len()).rfind(fits).unwrap_or(1);
        if count > 2 && count + 1 == columns.len() && needed(&columns[count - 1..]) <= room {
            count -= 1;
        }
        let (part, rest) = columns.split_at(count);
        parts.push(part);
        columns = rest;
    }
    parts.push(columns);
    parts
}

/// Shares the spare room among the columns that would wrap, a character at a time.
fn widen(columns: &mut [Column], room: usize) {
    for _ in needed(columns)..room + GAP {
        let wrapping = columns.iter_mut().filter(|it| it.width < it.widest);
        match wrapping.min_by_key(|it| it.width) {
            Some(column) => column.width += 1,
            None => break,
        }
    }
}

/// Notes go with the first part. A later part leaves out the rows that have nothing in it.
fn draw(columns: &[Column], rows: &[Row], is_first: bool, area: Area) -> String {
    let mut text = String::new();
    if (columns.iter().flat_map(|column| &column.heading)).any(|line| !line.is_empty()) {
        text += &area.abreast(&Vec::from_iter(
            columns.iter().map(|it| it.cell(&it.heading, 0)),
        ));
    }
    for (index, row) in rows.iter().enumerate() {
        let is_filled = |it: &Column| {
            row.cells
                .get(it.index - 1)
                .is_some_and(|cell| !cell.is_empty())
        };
        let has_parts = !row.is_part && rows.get(index + 1).is_some_and(|next| next.is_part);
        if !is_first && !has_parts && !columns[1..].iter().any(is_filled) {
            continue;
        }
        let own = if row.is_part { area.indented() } else { area };
        let cell = |column: &Column| {
            let indent = if column.index == 0 {
                own.indent - area.indent
            } else {
                0
            };
            column.cell(&row.lines(column.index, column.is_text), indent)
        };
        text += &match row.cells.is_empty() {
            true => own.paragraph(&row.name),
            false => area.abreast(&Vec::from_iter(columns.iter().map(cell))),
        };
        text.extend(
            (row.note.iter().filter(|_| is_first)).map(|note| own.indented().paragraph(note)),
        );
    }
    text
}
