//! Columns and wrapping, at a fixed width so that output does not depend on the terminal.

use textwrap::core::display_width;
use tlscost_model::text::printable;

pub const WIDTH: usize = 100;
const GAP: usize = 2;
const MIN_LABEL_WIDTH: usize = 12;

/// A label on the left, and right-aligned cells that may have several lines.
#[derive(Default)]
pub struct Row {
    pub label: String,
    pub cells: Vec<String>,
    /// Goes below the row, across all columns.
    pub note: Option<String>,
}

impl Row {
    /// The label may be anyone's text.
    pub fn new(label: &str, cells: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            label: printable(label),
            cells: cells.into_iter().map(Into::into).collect(),
            note: None,
        }
    }
}

/// Untrusted text as printable lines, the later ones indented further.
pub fn paragraph(text: &str, indent: usize) -> String {
    let (first, later) = (" ".repeat(indent), " ".repeat(indent + GAP));
    let options = textwrap::Options::new(WIDTH)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .initial_indent(&first)
        .subsequent_indent(&later);
    textwrap::fill(&printable(text), options) + "\n"
}

pub fn paragraphs(texts: impl IntoIterator<Item = impl AsRef<str>>, indent: usize) -> String {
    texts
        .into_iter()
        .map(|text| paragraph(text.as_ref(), indent))
        .collect()
}

/// The parts that are not empty, with a blank line between them.
pub fn stack(parts: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n")
}

/// Labels wrap into the width that the cells leave.
pub fn table(rows: &[Row], indent: usize) -> String {
    let columns = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..columns)
        .map(|column| widest(rows.iter().filter_map(|row| row.cells.get(column))) + GAP)
        .collect();
    let room = WIDTH
        .saturating_sub(indent + widths.iter().sum::<usize>())
        .max(MIN_LABEL_WIDTH);
    let labels: Vec<String> = rows
        .iter()
        .map(|row| textwrap::fill(&row.label, room))
        .collect();
    let label_width = widest(labels.iter());

    let mut text = String::new();
    for (row, label) in rows.iter().zip(&labels) {
        let height = row
            .cells
            .iter()
            .chain([label])
            .map(|cell| cell.lines().count())
            .max();
        for index in 0..height.unwrap_or(0) {
            let label = label.lines().nth(index).unwrap_or("");
            let padding = label_width.saturating_sub(display_width(label));
            let mut line = format!("{:indent$}{label}{:padding$}", "", "");
            for (cell, width) in row.cells.iter().zip(&widths) {
                line += &format!("{:>width$}", cell.lines().nth(index).unwrap_or(""));
            }
            // Only absurdly long figures overflow, and then the line breaks.
            text += &textwrap::fill(line.trim_end(), WIDTH);
            text.push('\n');
        }
        if let Some(note) = &row.note {
            text += &paragraph(note, indent + GAP);
        }
    }
    text
}

fn widest<'a>(cells: impl Iterator<Item = &'a String>) -> usize {
    cells
        .flat_map(|cell| cell.lines())
        .map(display_width)
        .max()
        .unwrap_or(0)
}

/// At most `most` of `items`, evenly spaced, with the first and the last.
pub fn evenly<T>(items: &[T], most: usize) -> Vec<&T> {
    if items.len() <= most {
        return items.iter().collect();
    }
    let place = |pick: u64| pick * (items.len() as u64 - 1) / (most as u64 - 1);
    (0..most as u64)
        .map(|pick| &items[place(pick) as usize])
        .collect()
}
