//! Walks a log's lines: rows, later headers and footers. It keeps count of what it cannot use.

use std::mem::discriminant;

use anyhow::{Context, Result, ensure};
use tlscost_model::units::plural;
use tlscost_model::warning::{Code, Warning};

use super::cells::{self, is_value};
use super::choose;
use super::clock::{Timeline, UNIX_TIMES_S};
use super::counter::Total;
use super::input::{Input, Lines};
use super::order::{Order, Wrap};
use super::section::{Line, Section, is_word};
use super::steps::Stepper;
use super::table::{Table, extra_cell, is_comment};
use super::{Options, Reading, Step};

const MAX_FOOTER_ROWS: usize = 3;
const MAX_FOOTER_LINES: usize = 50;
const MAX_COLUMNS_LISTED: usize = 20;

#[derive(Clone, Copy, Default)]
pub struct Row {
    pub line: u64,
    pub time_s: f64,
    pub wrap: Wrap,
    /// A row has at least one of these two.
    pub watts: Option<f64>,
    pub energy: Option<Energy>,
    pub is_marked: bool,
    pub follows_header: bool,
}

#[derive(Clone, Copy)]
pub enum Energy {
    Total(Total),
    OfRow(f64),
}

/// How often something happened, and the first line on which it did.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub count: u64,
    pub line: u64,
}

impl Tally {
    pub fn add(&mut self, line: u64) {
        self.join(Self { count: 1, line });
    }

    pub fn of(self, noun: &str) -> String {
        plural(self.count as usize, noun)
    }

    fn join(&mut self, later: Self) {
        self.line = if self.count == 0 {
            later.line
        } else {
            self.line
        };
        self.count += later.count;
    }
}

struct Reader<'a, Take> {
    options: &'a Options,
    file_name: &'a str,
    section: Section,
    /// The lines before this one belong to a header or a footer.
    next_line: u64,
    timeline: Timeline,
    order: Order,
    stepper: Stepper<'a, Take>,
    reading: Reading,
    rows: usize,
    is_after_blank: bool,
    missing: Tally,
    too_wide: Tally,
    unreadable: Tally,
    /// Unreadable lines since the last good row. At the end of the log they may be its footer.
    pending: Tally,
    /// How many of those start with a digit, as a row does.
    pending_rows: u64,
}

pub fn read(
    mut input: Input,
    file_name: &str,
    options: &Options,
    take: impl FnMut(Step),
) -> Result<Reading> {
    let mut table = Table::find(input.lines(0)?, options)?;
    table.fit_rows()?;
    let mut layout = choose::layout(&table, file_name, options, None)?;
    if table.rows_above > MAX_FOOTER_ROWS {
        let message = format!(
            "Left out {} above the header.",
            plural(table.rows_above, "row")
        );
        (layout.reading.warnings).push(Warning::new(Code::RowsAboveHeader, message));
    }
    let mut reader = Reader::new(Section::new(table, layout), file_name, options, take);
    input.for_each(|lines| reader.take(lines))?;
    reader.finish()
}

impl<'a, Take: FnMut(Step)> Reader<'a, Take> {
    fn new(section: Section, file_name: &'a str, options: &'a Options, take: Take) -> Self {
        let (layout, mut order) = (&section.layout, Order::default());
        order.origin_s = layout.counts_from_zero.then_some(0.0);
        Self {
            options,
            file_name,
            next_line: section.table.first_line,
            timeline: match layout.counts_from_zero {
                true => Timeline::from_zero(),
                false => Timeline::default(),
            },
            order,
            stepper: Stepper::new(layout, options, take),
            reading: layout.reading.clone(),
            section,
            rows: 0,
            is_after_blank: false,
            missing: Tally::default(),
            too_wide: Tally::default(),
            unreadable: Tally::default(),
            pending: Tally::default(),
            pending_rows: 0,
        }
    }

    fn take(&mut self, lines: &mut Lines) -> Result<()> {
        let mut cells = Vec::new();
        while lines.has_next() {
            let here = lines.clone();
            let (text, line) = (lines.next().unwrap_or_default(), lines.number);
            if line < self.next_line {
                continue;
            }
            cells::split(text, self.section.table.separator, &mut cells);
            match self.section.read(&cells, line, &mut self.timeline)? {
                Line::Row(row) => self.add(row),
                Line::Missing => self.missing.add(line),
                Line::TooWide => self.too_wide.add(line),
                Line::Other => self.look_at(&cells, here)?,
            }
        }
        Ok(())
    }

    fn add(&mut self, row: Row) {
        self.rows += 1;
        self.is_after_blank = false;
        self.unreadable.join(std::mem::take(&mut self.pending));
        self.pending_rows = 0;
        if let Some(row) = self.order.push(row) {
            self.stepper.add(row);
        }
    }

    /// Deals with a line that is no row. `lines` start with it.
    fn look_at(&mut self, cells: &[&[u8]], lines: Lines) -> Result<()> {
        let line = lines.number + 1;
        if cells.iter().all(|cell| cell.is_empty()) {
            self.is_after_blank = true;
            return Ok(());
        }
        let (old, footer_rows) = (&self.section.table, self.rows_to_end(lines.clone()));
        let is_footer = match old.later(lines) {
            Some(new) if new.separator == old.separator && new.headings == old.headings => {
                self.next_line = new.first_line;
                self.section.table.first_line = new.first_line;
                return Ok(());
            }
            Some(new) => {
                let is_short = footer_rows >= Some(new.sample.len())
                    && (self.is_after_blank || new.sample.len() == 1);
                if !(is_short && old.is_summed_by(&new)) {
                    let started = self.start_section(new);
                    return started
                        .with_context(|| format!("another header stands on line {line}"));
                }
                true
            }
            None => {
                self.is_after_blank && !is_comment(cells) && is_word(self.section.telling(cells))
            }
        };
        let starts_as_row = cells[0].first().is_some_and(u8::is_ascii_digit);
        if let Some(rows @ 1..) = footer_rows.filter(|_| is_footer) {
            let rows = plural(rows, "row");
            let message = format!("Left out a footer with {rows} of numbers, from line {line}.");
            self.reading
                .warnings
                .push(Warning::new(Code::Footer, message));
            self.next_line = u64::MAX;
        } else if !is_comment(cells) && (starts_as_row || cells.iter().any(|cell| is_value(cell))) {
            self.pending.add(line);
            self.pending_rows += u64::from(starts_as_row);
        }
        Ok(())
    }

    /// The rows from here to the end of the log, if they are few enough for a footer.
    fn rows_to_end(&self, mut lines: Lines) -> Option<usize> {
        let mut cells = Vec::new();
        lines.are_last.then_some(())?;
        let rows = lines.by_ref().take(MAX_FOOTER_LINES).filter(|line| {
            cells::split(line, self.section.table.separator, &mut cells);
            is_value(self.section.telling(&cells))
                && cells.len() > self.section.layout.measure_index
        });
        let rows = rows.take(MAX_FOOTER_ROWS + 1).count();
        (rows <= MAX_FOOTER_ROWS && rows < self.rows && lines.next().is_none()).then_some(rows)
    }

    fn start_section(&mut self, mut table: Table) -> Result<()> {
        let old = &self.section;
        ensure!(
            !old.layout.overrules_heading,
            "a flag overrules the unit in the first header, and may not suit this one: correct the \
             headings, or split the log there"
        );
        table.fit_rows()?;
        let layout = choose::layout(&table, self.file_name, self.options, Some(&old.table))?;
        ensure!(
            discriminant(&layout.clock) == discriminant(&old.layout.clock),
            "one part has clock times and the other has numbers, so they cannot be joined: split \
             the log there"
        );
        for column in &layout.reading.columns {
            let listed = &mut self.reading.columns;
            if !listed.contains(column) && listed.len() < MAX_COLUMNS_LISTED {
                listed.push(column.clone());
            }
        }
        self.reading.voltage_v = self.reading.voltage_v.or(layout.reading.voltage_v);
        self.stepper.is_kind_inferred |= layout.is_kind_inferred;
        self.next_line = table.first_line;
        self.section = Section::new(table, layout);
        Ok(())
    }

    fn finish(mut self) -> Result<Reading> {
        let (mut reading, width) = (self.reading, self.section.table.width());
        ensure!(
            self.too_wide.count * 100 <= self.rows as u64,
            extra_cell(self.too_wide.line, width + 1, width)
        );
        let strays = self.order.finish(|row| self.stepper.add(row))?;
        reading.warnings.extend(strays);
        let first_s = self.timeline.first_unix_s(&self.section.layout.clock);
        reading.started_unix_s = (first_s.zip(self.order.origin_s))
            .map(|(first_s, origin_s)| first_s + origin_s)
            .filter(|unix_s| self.section.layout.has_stamps() || UNIX_TIMES_S.contains(unix_s));
        if self.stepper.finish(&mut reading)? {
            reading.columns.extend(self.section.layout.refining);
        }
        let mut warn = |code, message: String| reading.warnings.push(Warning::new(code, message));
        if self.options.voltage_v.is_some() && reading.voltage_v.is_none() {
            let message = "--voltage was not needed: the log holds power or energy.";
            warn(Code::VoltageUnused, message.to_owned());
        }
        if self.timeline.has_doubtful_day {
            let message = "The date changes, and the time beside it was taken to run on. If it \
                           starts again each day, write 'since midnight' in its heading.";
            warn(Code::DateUnused, message.to_owned());
        }
        if self.missing.count > 0 {
            let rows = self.missing.of("row");
            let message = format!(
                "Left out {rows} without a value; a straight line joins the rows around them."
            );
            warn(Code::MissingValues, message);
        }
        // One such last line is where the recording was cut off.
        if self.pending_rows > 1 {
            self.unreadable.join(self.pending);
        }
        self.unreadable.join(self.too_wide);
        if let Tally { count: 1.., line } = self.unreadable {
            let rows = self.unreadable.of("row");
            ensure!(
                self.unreadable.count <= reading.rows,
                "most of it is unreadable: {rows}, the first on line {line}"
            );
            let message = format!(
                "Left out {rows} without a readable time and value, the first on line {line}."
            );
            warn(Code::UnreadableRows, message);
        }
        Ok(reading)
    }
}
