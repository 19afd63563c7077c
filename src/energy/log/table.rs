//! Finds the table in the first lines of a file: its separator, header and decimal mark.

use anyhow::{Result, bail, ensure};

use super::cells::{self, is_value};
use super::heading::{Heading, Quantity, Unit};
use super::{Decimal, Options};

/// A comma comes late, since it may also stand inside the others' numbers.
const SEPARATORS: [u8; 5] = *b";\t|, ";
const MAX_TITLE_LINES: usize = 300;
const MAX_COLUMNS: usize = 2000;
const SAMPLE_ROWS: usize = 2000;

#[derive(Default)]
pub struct Table {
    pub separator: u8,
    pub line_break: u8,
    /// Each number fills two cells: its decimal comma was not quoted.
    pub has_split_numbers: bool,
    pub headings: Vec<Heading>,
    /// How many bytes come before the first row.
    pub start: usize,
    pub lines_before: u64,
    /// The first rows, to judge the columns by.
    pub sample: Vec<Vec<Vec<u8>>>,
}

impl Table {
    pub fn find(head: &[u8], options: &Options) -> Result<Self> {
        // Old Mac software ends its lines with a carriage return alone.
        let line_break = if head.trim_ascii_end().contains(&b'\n') {
            b'\n'
        } else {
            b'\r'
        };
        let lines = lines(head, line_break);
        let mut best: Option<(usize, u8, usize)> = None;
        for separator in SEPARATORS {
            // Any title has spaces, so they separate only where nothing else does.
            if separator == b' ' && best.is_some_and(|(score, ..)| score > 1) {
                break;
            }
            for index in 0..lines.len().min(MAX_TITLE_LINES) {
                let score =
                    Self::at(&lines, index, separator, 3).map_or(0, |table| table.score(options));
                if score > best.map_or(0, |(score, ..)| score) {
                    best = Some((score, separator, index));
                }
            }
        }
        let found =
            best.and_then(|(_, separator, index)| Self::at(&lines, index, separator, SAMPLE_ROWS));
        let Some(mut table) = found else {
            bail!("it holds no table with rows of numbers in its first {MAX_TITLE_LINES} lines");
        };
        table.line_break = line_break;
        table.join_split_numbers()?;
        table.refuse_row_names()?;
        Ok(table)
    }

    /// The cells of one column in the first rows, without the missing ones.
    pub fn column(&self, index: usize) -> impl Iterator<Item = &[u8]> {
        let cells = self.sample.iter().filter_map(move |row| row.get(index));
        cells
            .map(Vec::as_slice)
            .filter(|cell| !cells::is_missing(cell))
    }

    pub fn decimal(&self, used: &[usize]) -> Result<Decimal> {
        let numbers = |column| {
            let numbers = self
                .column(column)
                .filter(|cell| cells::number(cell, Decimal::Point).is_some());
            numbers.map(cells::text)
        };
        let everywhere = (0..self.headings.len()).flat_map(numbers);
        let ours = || used.iter().copied().flat_map(numbers);
        if let Some(proved) = ours()
            .chain(everywhere)
            .find_map(|text| cells::evidence(&text))
        {
            return Ok(proved);
        }
        match ours().find(|text| text.contains(',')) {
            None => Ok(Decimal::Point),
            Some(_) if self.separator == b';' || self.has_split_numbers => Ok(Decimal::Comma),
            Some(text) => bail!(
                "the comma in '{text}' could mark decimals or thousands: give --decimal comma or --decimal point"
            ),
        }
    }

    /// The table whose header is the line at `index`, or which starts there without one.
    fn at(lines: &[(usize, &[u8])], index: usize, separator: u8, rows: usize) -> Option<Self> {
        let cells_of = |line| {
            let mut row = Vec::new();
            split(line, separator, &mut row);
            row.into_iter().map(<[u8]>::to_vec).collect::<Vec<_>>()
        };
        let first = cells_of(lines[index].1);
        if first.len() > MAX_COLUMNS || first.iter().all(Vec::is_empty) {
            return None;
        }
        let is_header =
            !first.iter().any(|cell| is_value(cell)) || !is_row(&first) && first.len() > 2;
        let mut names: Vec<String> = first
            .iter()
            .map(|cell| cells::text(cell).into_owned())
            .collect();
        if !is_header {
            names = (1..=first.len())
                .map(|number| format!("column {number}"))
                .collect();
        } else if separator == b' ' && names[0] == "#" {
            names.remove(0);
        }
        let start = index + usize::from(is_header);
        let mut rest = (lines.iter().skip(start))
            .map(|(_, line)| cells_of(line))
            .filter(|row| {
                row.iter()
                    .any(|cell| cell.iter().any(u8::is_ascii_alphanumeric))
                    && !row[0].starts_with(b"#")
            })
            .peekable();
        // A second header row may hold the units.
        let holds_units = |row: &Vec<Vec<u8>>| {
            !is_row(row)
                && row
                    .iter()
                    .any(|cell| Unit::named(&cells::text(cell)).is_some())
                && row
                    .iter()
                    .all(|cell| Heading::read(&cells::text(cell)).words.len() <= 1)
        };
        if let Some(units) = rest.next_if(holds_units) {
            for (name, unit) in names.iter_mut().zip(&units) {
                if let Some(unit) = Unit::named(&cells::text(unit)) {
                    *name += &format!(" ({})", unit.name);
                }
            }
        }
        rest.peek().filter(|row| is_row(row))?;
        Some(Self {
            separator,
            headings: names.iter().map(|name| Heading::read(name)).collect(),
            start: lines.get(start)?.0,
            lines_before: start as u64,
            sample: rest.filter(|row| is_row(row)).take(rows).collect(),
            ..Self::default()
        })
    }

    /// How much this looks like the log's real header: by what it names, then by its width.
    fn score(&self, options: &Options) -> usize {
        let wanted = [
            &options.time,
            &options.power,
            &options.current,
            &options.energy,
            &options.voltage,
        ];
        let is_wanted = |heading: &Heading| {
            (wanted.iter().filter_map(|wanted| wanted.column.as_ref()))
                .any(|name| Heading::key(name) == Heading::key(&heading.text))
        };
        let filled: Vec<&Heading> = (self.headings.iter().enumerate())
            .filter(|(index, _)| self.column(*index).any(is_value))
            .map(|(_, heading)| heading)
            .collect();
        let named = filled
            .iter()
            .filter(|heading| heading.quantity.is_some() || is_wanted(heading));
        let has_time = filled
            .iter()
            .any(|heading| heading.quantity == Some(Quantity::Time));
        let extra = if filled.len() > 1 {
            100 * (named.count() + usize::from(has_time))
        } else {
            0
        };
        filled.len().min(99) + extra
    }

    /// R numbers its rows under no heading, which puts every other column under the wrong one.
    fn refuse_row_names(&self) -> Result<()> {
        let is_numbered = |(row, number): (&Vec<Vec<u8>>, u32)| {
            row.len() == self.headings.len() + 1
                && row.last().is_some_and(|cell| !cell.is_empty())
                && row[0] == number.to_string().as_bytes()
        };
        ensure!(
            !self.sample.iter().zip(1..).all(is_numbered),
            "its rows have one cell more than its header, and the first may be a row number: give \
             every column a heading"
        );
        Ok(())
    }

    /// For when a column is missed: this may be why.
    pub fn refuse_units_in_cells(&self) -> Result<()> {
        for (index, heading) in self.headings.iter().enumerate() {
            let cell = cells::text(self.column(index).next().unwrap_or_default());
            let number = cell.trim_end_matches(char::is_alphabetic);
            let has_unit = Unit::named(&cell[number.len()..]).is_some();
            ensure!(
                !(has_unit && is_value(number.trim().as_bytes())),
                "the column '{}' has units in its cells, as in '{cell}': export it with bare \
                 numbers, and the unit in the heading",
                heading.text
            );
        }
        Ok(())
    }

    fn join_split_numbers(&mut self) -> Result<()> {
        let width = self
            .headings
            .iter()
            .rposition(|h| !h.text.is_empty())
            .map_or(0, |last| last + 1);
        let is_whole = |cell: &Vec<u8>| !cell.contains(&b'.');
        let filled = |row: &Vec<Vec<u8>>| {
            row.iter()
                .rposition(|cell| !cell.is_empty())
                .map_or(0, |last| last + 1)
        };
        let first = &self.sample[0];
        if filled(first) <= self.headings.len()
            || self.separator != b','
            || !first.iter().all(is_whole)
        {
            return Ok(());
        }
        ensure!(
            filled(first) == 2 * width,
            "its rows have {} cells under {width} headings, as if commas both separate and mark \
             decimals: export it with another separator",
            filled(first)
        );
        self.has_split_numbers = true;
        for row in &mut self.sample {
            *row = row.chunks(2).map(|pair| pair.join(&b',')).collect();
        }
        Ok(())
    }
}

/// Cuts a line into trimmed cells. A quote never reaches past its line, so a stray one costs one row.
pub fn split<'a>(line: &'a [u8], separator: u8, cells: &mut Vec<&'a [u8]>) {
    cells.clear();
    let (mut start, mut is_quoted) = (0, false);
    for (index, &byte) in line.iter().enumerate() {
        if byte == b'"' {
            is_quoted = !is_quoted;
        } else if byte == separator && !is_quoted {
            // In columns lined up with spaces, "Time (s)" is still one heading.
            if separator == b' ' && matches!(line.get(index + 1), Some(b'(' | b'[')) {
                continue;
            }
            cells.push(cells::trim(&line[start..index]));
            start = index + 1;
        }
    }
    cells.push(cells::trim(&line[start..]));
    if separator == b' ' {
        cells.retain(|cell| !cell.is_empty());
    }
}

/// Each line, with the place where it starts.
fn lines(head: &[u8], line_break: u8) -> Vec<(usize, &[u8])> {
    let mut start = 0;
    let lines = head
        .split_inclusive(|byte| *byte == line_break)
        .map(|line| {
            start += line.len();
            (start - line.len(), line)
        });
    lines.take(MAX_TITLE_LINES + SAMPLE_ROWS).collect()
}

/// Data, as opposed to a title or a header: at least a third of it is numbers or times.
fn is_row(row: &[Vec<u8>]) -> bool {
    let values = row.iter().filter(|cell| is_value(cell)).count();
    values > 0 && 3 * values >= row.iter().filter(|cell| !cells::is_missing(cell)).count()
}
