//! Tables for pandas and spreadsheets. Text stays text: no cell can become a formula.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, Write};

use serde_json::Value;
use tlscost_model::text::printable;

use crate::Document;

/// The rows of a CSV file. They are made only if it is asked for, and one at a time.
pub struct Sheet<'a>(Box<Fill<'a>>);

type Fill<'a> = dyn FnOnce(&mut dyn Write) -> io::Result<()> + 'a;

/// Text, a number or a truth value. `None` is an empty cell.
#[derive(Clone, Default)]
pub struct Cell(String);

/// A row of a [`Sheet`], from texts, numbers and options of these.
#[macro_export]
macro_rules! cells {
    ($($cell:expr),* $(,)?) => { vec![$($crate::Cell::from($cell)),*] };
}

/// Writes the document's sheet, or else its first table.
pub fn write(document: &mut Document, out: &mut dyn Write) -> io::Result<()> {
    if let Some(sheet) = document.sheet.take() {
        return sheet.0(out);
    }
    let Some(table) = (document.sections.iter()).find_map(|(_, block)| block.first_table()) else {
        return Ok(());
    };
    let one_line = |text: &String| text.replace('\n', " ");
    let rows = table.all_rows().iter().map(|row| {
        let texts = [&row.name].into_iter().chain(&row.cells);
        let mut cells = Vec::from_iter(texts.map(|text| Cell::from(one_line(text))));
        cells.resize(table.headings.len(), Cell::default());
        cells
    });
    Sheet::new(table.headings.iter().map(one_line), rows).0(out)
}

impl<'a> Sheet<'a> {
    /// Each row has a cell for each column.
    pub fn new(
        columns: impl IntoIterator<Item = impl AsRef<str>>,
        rows: impl IntoIterator<Item = Vec<Cell>> + 'a,
    ) -> Self {
        let columns = header(columns);
        Self(Box::new(|out| put(out, columns, rows.into_iter().map(Ok))))
    }

    /// Like [`Self::new`], for rows that are read from a file, which may fail.
    pub fn read(
        columns: impl IntoIterator<Item = impl AsRef<str>>,
        rows: impl Iterator<Item = io::Result<Vec<Cell>>> + 'a,
    ) -> Self {
        let columns = header(columns);
        Self(Box::new(|out| put(out, columns, rows)))
    }
}

fn header(columns: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Cell> {
    (columns.into_iter().map(|name| name.as_ref().into())).collect()
}

fn put(
    out: &mut dyn Write,
    columns: Vec<Cell>,
    rows: impl Iterator<Item = io::Result<Vec<Cell>>>,
) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    for row in [Ok(columns)].into_iter().chain(rows) {
        writer.write_record(row?.iter().map(|cell| &cell.0))?;
    }
    writer.flush()
}

/// Rows that wait in a temporary file, since their columns are known only after the last of them.
pub struct Spool {
    rows: csv::Writer<File>,
    /// Runs of rows that were written with the same number of cells: (rows, cells).
    widths: Vec<(u64, usize)>,
    /// The ending that each row is to get, as far as rows get one.
    endings: Vec<u32>,
}

impl Spool {
    /// The file must be empty, and open for reading and writing.
    pub fn new(file: File) -> Self {
        Self {
            rows: csv::WriterBuilder::new().flexible(true).from_writer(file),
            widths: Vec::new(),
            endings: Vec::new(),
        }
    }

    /// Adds a row, which may lack cells at its end.
    pub fn push<'a>(&mut self, cells: impl Iterator<Item = &'a Cell>) -> io::Result<()> {
        let mut count = 0;
        (self.rows).write_record(cells.inspect(|_| count += 1).map(|cell| &cell.0))?;
        match self.widths.last_mut() {
            Some((rows, width)) if *width == count => *rows += 1,
            _ => self.widths.push((1, count)),
        }
        Ok(())
    }

    /// Says which of [`Self::into_sheet`]'s endings the last row gets. Either all rows get one, or none.
    pub fn end_with(&mut self, ending: u32) {
        self.endings.push(ending);
    }

    /// The rows below these columns. `endings` fill the last of them, with what was learnt late.
    pub fn into_sheet(self, columns: Vec<String>, endings: Vec<Vec<Cell>>) -> Sheet<'static> {
        Sheet(Box::new(move |out| {
            let mut file = self.rows.into_inner().map_err(|error| error.into_error())?;
            file.rewind()?;
            // A row is one line, since no cell holds a line break.
            let mut lines = BufReader::new(file).lines();
            put(out, header(&columns), std::iter::empty())?;
            let late = endings.first().map_or(0, Vec::len);
            let mut picks = self.endings.iter();
            for (rows, width) in self.widths {
                let padding = ",".repeat(columns.len() - width - late);
                for (_, line) in (0..rows).zip(&mut lines) {
                    write!(out, "{}{padding}", line?)?;
                    match picks.next() {
                        Some(&pick) => {
                            let cells = [&[Cell::default()], &endings[pick as usize][..]].concat();
                            put(out, cells, std::iter::empty())?
                        }
                        None => writeln!(out)?,
                    }
                }
            }
            Ok(())
        }))
    }
}

impl From<&str> for Cell {
    fn from(value: &str) -> Self {
        Self(text(value))
    }
}

impl From<&String> for Cell {
    fn from(value: &String) -> Self {
        value.as_str().into()
    }
}

impl From<String> for Cell {
    fn from(value: String) -> Self {
        value.as_str().into()
    }
}

impl From<f64> for Cell {
    /// To the last digit. It is empty unless the number is finite.
    fn from(value: f64) -> Self {
        Self(if value.is_finite() {
            value.to_string()
        } else {
            String::new()
        })
    }
}

impl From<&Value> for Cell {
    /// The items of a list are parted by spaces.
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::default(),
            Value::Number(number) => Self(number.to_string()),
            Value::String(text) => text.into(),
            Value::Array(items) => {
                Self(Vec::from_iter(items.iter().map(|it| Self::from(it).0)).join(" "))
            }
            other => other.to_string().into(),
        }
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map(Into::into).unwrap_or_default()
    }
}

macro_rules! cells_as_displayed {
    ($($kind:ty),*) => {$(
        impl From<$kind> for Cell {
            fn from(value: $kind) -> Self {
                Self(value.to_string())
            }
        }
    )*};
}

cells_as_displayed!(bool, u16, u32, u64, usize);

/// A cell of text from a user or a peer. An apostrophe goes before whatever would start a formula.
fn text(value: &str) -> String {
    let mut cell = String::with_capacity(value.len());
    let mut may_start_cell = true;
    for c in printable(value).chars() {
        if may_start_cell && matches!(c, '=' | '+' | '-' | '@' | '＝' | '＋' | '－' | '＠') {
            cell.push('\'');
        }
        // In many locales a spreadsheet splits at semicolons instead of commas.
        may_start_cell = c == ';' || may_start_cell && (c.is_whitespace() || c == '"');
        cell.push(c);
    }
    cell
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        let row = cells![" =1+1", "a;@b,-c", "\t=1", -0.5, None::<f64>];
        let mut document = Document::new("").sheet(Sheet::new(["a", "b", "c", "d", "+e"], [row]));
        let mut bytes = Vec::new();
        write(&mut document, &mut bytes).unwrap();
        assert_eq!(
            String::from_utf8(bytes).unwrap(),
            "a,b,c,d,'+e\n '=1+1,\"a;'@b,-c\",\\t=1,-0.5,\n"
        );
    }
}
