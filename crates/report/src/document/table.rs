//! The one kind of table. Its first column names the rows.

use textwrap::core::display_width;
use tlscost_model::text::printable;
use tlscost_model::units::format_count;

use super::{Medium, Reader};

/// No figure is this long, so a column with such a line holds text.
const LONGEST_FIGURE: usize = 40;
/// A browser takes long to lay out more.
const MAX_ROWS_ON_A_PAGE: usize = 2500;

/// Figures stand to the right and are never broken. Text stands to the left, and wraps.
#[derive(Clone)]
pub struct Table {
    pub(crate) headings: Vec<String>,
    rows: Vec<Row>,
    first_text_column: usize,
    pub(crate) is_listing: bool,
    most: usize,
}

/// A name and its cells. A heading or a cell may have several lines.
#[derive(Clone, Default)]
pub struct Row {
    pub(crate) name: String,
    pub(crate) cells: Vec<String>,
    pub(crate) note: Option<String>,
    pub(crate) is_part: bool,
}

impl Table {
    /// The headings are parted by `|`. A row may be a `Vec<String>` that begins with its name.
    pub fn new(headings: &str, rows: impl IntoIterator<Item = impl Into<Row>>) -> Self {
        Self::headed(headings.split('|'), rows)
    }

    /// Like [`Self::new`], for headings that are worked out or hold a user's text.
    pub fn headed(
        headings: impl IntoIterator<Item = impl Into<String>>,
        rows: impl IntoIterator<Item = impl Into<Row>>,
    ) -> Self {
        Self {
            headings: headings.into_iter().map(Into::into).collect(),
            rows: rows.into_iter().map(Into::into).collect(),
            first_text_column: usize::MAX,
            is_listing: false,
            most: usize::MAX,
        }
    }

    /// Marks this column and those after it as text. The names are column 0.
    pub fn text_from(mut self, column: usize) -> Self {
        self.first_text_column = column;
        self
    }

    /// Marks a list that scripts read. A terminal shows no headings and never splits it, and only
    /// its last column may wrap.
    pub fn listing(mut self) -> Self {
        self.is_listing = true;
        self
    }

    /// Without `-v`, a terminal and Markdown show only the first rows, and count the rest.
    pub fn at_most(mut self, rows: usize) -> Self {
        self.most = rows;
        self
    }

    /// Whether it has no row, so that no output shows it.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub(crate) fn all_rows(&self) -> &[Row] {
        &self.rows
    }

    /// The rows that this reader sees, and a sentence that counts the others.
    pub(crate) fn rows(&self, reader: Reader) -> (&[Row], Option<String>) {
        let most = match reader.medium {
            Medium::Page => MAX_ROWS_ON_A_PAGE,
            _ if reader.is_verbose => usize::MAX,
            _ => self.most,
        };
        let (shown, others) = self.rows.split_at(most.min(self.rows.len()));
        let count = others.len();
        let more = || format!("and {} more, in --json", format_count(count as f64));
        (shown, (count > 0).then(more))
    }

    /// For each column, the names among them: whether it holds text.
    pub(crate) fn text_columns(&self) -> Vec<bool> {
        let has_long_line = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.cells.get(column - 1));
            (cells.flat_map(|cell| cell.lines())).any(|line| display_width(line) > LONGEST_FIGURE)
        };
        (0..self.headings.len())
            .map(|column| column == 0 || column >= self.first_text_column || has_long_line(column))
            .collect()
    }
}

impl Row {
    /// A row may have fewer cells than the table has columns.
    pub fn new(
        name: impl Into<String>,
        cells: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        Self {
            name: name.into(),
            cells: cells.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// A name that runs across all columns, as the head of the parts below it.
    pub fn heading(name: impl Into<String>) -> Self {
        Self::new(name, [""; 0])
    }

    /// Marks the row as a part of the last one that is none. It is indented.
    pub fn part(mut self) -> Self {
        self.is_part = true;
        self
    }

    /// Adds a remark below the row.
    pub fn note(mut self, note: impl Into<Option<String>>) -> Self {
        self.note = note.into();
        self
    }

    /// The printable lines in a column. Only figures keep their line breaks, since text may be a peer's.
    pub(crate) fn lines(&self, column: usize, is_text: bool) -> Vec<String> {
        let cell = match column {
            0 => &self.name,
            _ => self.cells.get(column - 1).map_or("", String::as_str),
        };
        match is_text {
            true => vec![printable(cell)],
            false => cell.split('\n').map(printable).collect(),
        }
    }
}

impl From<Vec<String>> for Row {
    fn from(cells: Vec<String>) -> Self {
        let mut cells = cells.into_iter();
        Self::new(cells.next().unwrap_or_default(), cells)
    }
}
