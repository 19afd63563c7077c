//! Finds a table among lines of text: its separator, its header and its first rows.

use anyhow::{Context, Result, bail};

use super::Options;
use super::cells::{self, is_value};
use super::heading::{Heading, Quantity};
use super::input::Lines;

/// A comma comes late, since it may also stand inside the others' numbers.
const SEPARATORS: [u8; 5] = *b";\t|, ";
const MAX_TITLE_LINES: usize = 300;
const MAX_COLUMNS: usize = 2000;
const SAMPLE_ROWS: usize = 2000;
const MAX_SUMMARY_ROWS: usize = 20;

type Cells = Vec<Vec<u8>>;

#[derive(Default)]
pub struct Table {
    pub separator: u8,
    /// Each number fills two cells: its decimal comma was not quoted.
    pub has_split_numbers: bool,
    pub headings: Vec<Heading>,
    /// The number of the first row's line.
    pub first_line: u64,
    /// The lines above the header that hold as many numbers as a row does.
    pub rows_above: usize,
    /// The first rows, to judge the columns by. They end at any later header.
    pub sample: Vec<Cells>,
}

impl Table {
    /// The first table that names its time and its measure, or else the one that names the most.
    pub fn find(lines: Lines, options: &Options) -> Result<Self> {
        let mut best = ((0, 0), None);
        for separator in SEPARATORS {
            let mut here = lines.clone();
            // The merit of a log is the number of lines left, so that the first of joined ones wins.
            for left in (best.0.0.max(1)..=MAX_TITLE_LINES).rev() {
                let merit = match Self::at(here.clone(), separator, 3) {
                    Some(table) if table.is_log(options) && !Self::is_summary(&here, separator) => {
                        (left, table.score(options))
                    }
                    // Any title has spaces, so they separate only where the rows bear it out.
                    Some(table) if separator != b' ' || best.0.1 <= 1 || table.is_lined_up() => {
                        (0, table.score(options))
                    }
                    _ => (0, 0),
                };
                if merit > best.0 {
                    best = (merit, Some((here.clone(), separator)));
                }
                if merit.0 > 0 || here.next().is_none() {
                    break;
                }
            }
        }
        let table = (best.1).and_then(|(lines, separator)| Self::at(lines, separator, SAMPLE_ROWS));
        let mut table = table.with_context(|| {
            format!("it holds no table with rows of numbers in its first {MAX_TITLE_LINES} lines")
        })?;
        let above = lines
            .take(table.first_line as usize - 1)
            .map(|line| cut(line, table.separator));
        let is_whole = |row: &Cells| {
            row.len() == table.sample[0].len() && row.iter().all(|cell| is_value(cell))
        };
        table.rows_above = above.filter(is_whole).count();
        Ok(table)
    }

    /// The table of a log that was joined on, if the first of these lines is its header.
    pub fn later(&self, lines: Lines) -> Option<Self> {
        let line = lines.clone().next()?;
        let tables = SEPARATORS.into_iter().rev().filter_map(|separator| {
            self.could_be_header(line, separator).then_some(())?;
            let table = Self::at(lines.clone(), separator, SAMPLE_ROWS)?;
            let first = &table.sample[0];
            let has_unit = table.headings.iter().any(|it| it.unit.is_some())
                || (first.iter()).any(|cell| cells::unit(cells::split_unit(cell).1).is_some());
            let stands_alone = match first.len() >= table.width() {
                true => table.is_complete(!has_unit),
                false => {
                    [separator, self.separator] == [b' '; 2] && has_unit && table.is_complete(true)
                }
            };
            (stands_alone || self.is_like(&table.headings, separator)).then_some(table)
        });
        tables.max_by_key(|table| table.score(&Options::default()))
    }

    /// The cells of one column in the first rows, without the missing ones.
    pub fn column(&self, index: usize) -> impl Iterator<Item = &[u8]> + Clone {
        let cells = self.sample.iter().filter_map(move |row| row.get(index));
        cells
            .map(Vec::as_slice)
            .filter(|cell| !cells::is_missing(cell))
    }

    /// The columns up to the last that has a heading.
    pub fn width(&self) -> usize {
        let last = self.headings.iter().rposition(|it| !it.text.is_empty());
        last.map_or(0, |last| last + 1)
    }

    /// Whether spaces separate, and the header has more words than any row has cells.
    pub fn has_spare_words(&self) -> bool {
        self.separator == b' ' && self.sample.iter().all(|row| row.len() < self.width())
    }

    /// Joins numbers that a decimal comma has split, and refuses other rows that are all too wide or narrow.
    pub fn fit_rows(&mut self) -> Result<()> {
        let (width, first) = (self.width(), &self.sample[0]);
        let cells = filled(first);
        let is_split = |cell: &Vec<u8>| cell.iter().all(|byte| b"+-0123456789eE".contains(byte));
        if self.separator == b',' && cells == 2 * width && first.iter().all(is_split) {
            self.has_split_numbers = true;
            for row in &mut self.sample {
                *row = row.chunks(2).map(|pair| pair.join(&b',')).collect();
            }
        }
        // Under a last column of remarks, a number is out of place too.
        let has_remarks = self.headings[width.max(1) - 1].has_any("note notes comment remarks");
        let is_shifted = |row: &&Cells| {
            let mut beyond = row.iter().skip(width - usize::from(has_remarks)).take(1);
            row.len() > self.headings.len()
                && beyond.any(|cell| is_value(cell) || cells::unit(cell).is_some())
        };
        if 2 * self.sample.iter().filter(is_shifted).count() > self.sample.len() {
            bail!(extra_cell(self.first_line, cells.max(width + 1), width));
        }
        Ok(())
    }

    /// The table whose header is the first line, or which starts there without one.
    fn at(mut lines: Lines, separator: u8, rows: usize) -> Option<Self> {
        let start = lines.clone();
        let first = cut(lines.next()?, separator);
        if first.len() > MAX_COLUMNS || first.iter().all(Vec::is_empty) {
            return None;
        }
        let mut texts = Vec::from_iter(first.iter().map(|cell| cells::text(cell)));
        if !is_header(&first) {
            texts = Vec::from_iter((1..=first.len()).map(|number| format!("column {number}")));
            lines = start;
        } else if separator == b' ' && texts[0] == "#" {
            texts.remove(0);
        }
        let mut filled_lines = std::iter::from_fn(|| Some((lines.next()?, lines.number)))
            .take(MAX_TITLE_LINES + SAMPLE_ROWS)
            .filter(|(line, _)| line.iter().any(u8::is_ascii_alphanumeric))
            .map(|(line, number)| (line, number, cut(line, separator)));
        let mut next = || filled_lines.find(|(_, _, row)| !is_comment(row));
        let (_, mut first_line, mut row) = next()?;
        if holds_units(&row) {
            for (name, unit) in texts.iter_mut().zip(&row) {
                if cells::unit(unit).is_some() || unit.contains(&b':') || unit.contains(&b'/') {
                    *name += &format!(
                        " ({})",
                        cells::text(unit).trim_matches(['(', ')', '[', ']'])
                    );
                }
            }
            (_, first_line, row) = next()?;
        }
        if separator == b' ' {
            // Each unit is in one cell with its number.
            texts.retain(|name| !["unit", "units"].contains(&&*Heading::key(name)));
            texts.first()?;
            // A heading of several words ends with its unit.
            let whole = texts.split_inclusive(|word| word.ends_with([')', ']']));
            if whole.clone().count() == row.len() && texts.last()?.ends_with([')', ']']) {
                texts = whole.map(|words| words.join(" ")).collect();
            }
        }
        let mut table = Self {
            separator,
            sample: vec![Some(row).filter(|row| is_row(row))?],
            headings: texts.iter().map(|name| Heading::read(name)).collect(),
            first_line,
            ..Self::default()
        };
        for (line, _, row) in filled_lines {
            if is_row(&row) && !is_comment(&row) {
                table.sample.push(row);
            } else if SEPARATORS.iter().any(|it| table.could_be_header(line, *it)) {
                break;
            }
            if table.sample.len() >= rows {
                break;
            }
        }
        Some(table)
    }

    /// Whether a line under this table has the words of a header.
    fn could_be_header(&self, line: &[u8], separator: u8) -> bool {
        let row = cut(line, separator);
        if row.len() > MAX_COLUMNS || !is_header(&row) {
            return false;
        }
        let headings = Vec::from_iter(row.iter().map(|cell| Heading::read(&cells::text(cell))));
        if is_comment(&row) && headings.iter().any(|it| it.words.len() > 3) {
            return false;
        }
        let keeps_time =
            names(&headings, &[Quantity::Time]) || !names(&self.headings, &[Quantity::Time]);
        self.is_like(&headings, separator) || (keeps_time && names(&headings, &Quantity::MEASURES))
    }

    /// Whether these are this table's headings in another order, or with other units.
    fn is_like(&self, headings: &[Heading], separator: u8) -> bool {
        let is_ours = |new: &&Heading| {
            !new.text.is_empty() && self.headings.iter().any(|old| old.text == new.text)
        };
        let is_telling = |new: &Heading| {
            let is_known = self.headings.iter().any(|old| old.words == new.words);
            match new.quantity {
                Some(_) => new.unit.is_some() || (is_known && separator != b' '),
                // A remark may end with a unit too. A log without a time has no other sign.
                None => {
                    new.unit.is_some()
                        && !names(&self.headings, &[Quantity::Time])
                        && self.headings.iter().all(|old| old.unit != new.unit)
                }
            }
        };
        separator == self.separator
            && (headings.iter().filter(is_ours).count() >= self.width().clamp(1, 2)
                || (headings.len() == self.headings.len() && headings.iter().any(is_telling)))
    }

    /// Whether a short table at the end of the log, under this one, has the words of its totals.
    pub fn is_summed_by(&self, later: &Self) -> bool {
        let is_new = |new: &Heading| self.headings.iter().all(|old| old.words != new.words);
        let is_time = |new: &Heading| new.quantity == Some(Quantity::Time);
        let has_own_time = !later.headings.iter().any(|it| is_time(it) && !is_new(it));
        later.headings.iter().any(is_new) && (has_own_time || later.sample.len() == 1)
    }

    /// Whether a short table starts here whose times are no clock: they stand still, or are totals.
    fn is_summary(lines: &Lines, separator: u8) -> bool {
        Self::at(lines.clone(), separator, MAX_SUMMARY_ROWS).is_some_and(|table| {
            let is_clock = |(index, heading): (usize, &Heading)| {
                let first = table.column(index).next();
                heading.quantity == Some(Quantity::Time)
                    && !heading.has_any("total start end stop")
                    && table.column(index).any(|cell| Some(cell) != first)
            };
            table.sample.len() < MAX_SUMMARY_ROWS
                && names(&table.in_use(), &[Quantity::Time])
                && !table.has_spare_words()
                && !table.headings.iter().enumerate().any(is_clock)
        })
    }

    /// The headings that have values under them.
    fn in_use(&self) -> Vec<Heading> {
        (self.headings.iter().enumerate())
            .filter(|(index, _)| self.column(*index).any(is_value))
            .map(|(_, heading)| heading.clone())
            .collect()
    }

    fn is_lined_up(&self) -> bool {
        names(&self.headings, &Quantity::MEASURES) && self.sample[0].len() == self.headings.len()
    }

    fn is_complete(&self, needs_time: bool) -> bool {
        (!needs_time || names(&self.headings, &[Quantity::Time]))
            && names(&self.headings, &Quantity::MEASURES)
    }

    fn is_log(&self, options: &Options) -> bool {
        let needs_time = options.step_s.is_none();
        self.is_complete(needs_time)
            && self.sample.len() > 1
            && self.in_use().len() > usize::from(needs_time)
    }

    /// How much this looks like the log's real header: by what it names, then by its width.
    fn score(&self, options: &Options) -> usize {
        let is_wanted = |heading: &Heading| {
            (Quantity::ALL
                .iter()
                .filter_map(|it| options.wanted(*it).column.as_ref()))
            .any(|name| Heading::key(name) == Heading::key(&heading.text))
        };
        let in_use = self.in_use();
        let named = (in_use.iter()).map(|heading| match heading.quantity {
            // Alone, a heading of several words and no unit may be a title.
            _ if in_use.len() < 2 && heading.unit.is_none() && heading.words.len() > 1 => 0,
            Some(Quantity::Time) => 200 * usize::from(in_use.len() > 1),
            quantity => 100 * usize::from(quantity.is_some() || is_wanted(heading)),
        });
        in_use.len().min(99) + named.sum::<usize>()
    }
}

pub fn extra_cell(line: u64, cells: usize, headings: usize) -> String {
    format!(
        "line {line} has an extra cell: {cells} cells under {headings} headings. If it is a row \
         number, give every column a heading. If a comma splits a number, as in 1,200.0, quote the \
         numbers or export with another separator"
    )
}

/// The cells up to the last that is not empty.
pub fn filled(row: &[impl AsRef<[u8]>]) -> usize {
    let last = row.iter().rposition(|cell| !cell.as_ref().is_empty());
    last.map_or(0, |last| last + 1)
}

/// A spreadsheet's errors, such as `#N/A` and `#DIV/0!`, are no comments.
pub fn is_comment(row: &[impl AsRef<[u8]>]) -> bool {
    match row.first().map(AsRef::as_ref) {
        Some(b"#N/A" | [b'#', b'A'..=b'Z', .., b'!' | b'?']) => false,
        first => first.is_some_and(|cell| cell.starts_with(b"#")),
    }
}

fn cut(line: &[u8], separator: u8) -> Cells {
    let mut row = Vec::new();
    cells::split(line, separator, &mut row);
    row.into_iter().map(<[u8]>::to_vec).collect()
}

/// Data, as opposed to a title or a header: at least a third of it is numbers or times.
fn is_row(row: &[Vec<u8>]) -> bool {
    let values = row.iter().filter(|cell| is_value(cell)).count();
    values > 0 && 3 * values >= row.iter().filter(|cell| !cells::is_missing(cell)).count()
}

fn is_header(row: &[Vec<u8>]) -> bool {
    // Among words, `5V` is the name of a rail.
    let has_unit = |cell: &Vec<u8>| cells::unit(cells::split_unit(cell).1).is_some();
    let has_no_numbers = row.iter().all(|cell| !is_value(cell) || has_unit(cell));
    (has_no_numbers && !row.iter().all(|cell| is_value(cell) || cell.is_empty()))
        || (!is_row(row) && row.len() > 2)
}

/// Whether this is a second header row, with the units of the first.
fn holds_units(row: &[Vec<u8>]) -> bool {
    let is_heading = |cell: &Vec<u8>| {
        let heading = Heading::read(&cells::text(cell));
        heading.quantity.is_some() && !heading.words.is_empty() && cells::unit(cell).is_none()
    };
    !is_row(row)
        && row.iter().any(|cell| cells::unit(cell).is_some())
        && !row.iter().any(is_heading)
}

pub fn names(headings: &[Heading], any_of: &[Quantity]) -> bool {
    (headings.iter()).any(|heading| heading.quantity.is_some_and(|it| any_of.contains(&it)))
}
