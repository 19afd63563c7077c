//! Reads every row as a time and a value, and keeps count of those that it cannot use.

use std::io::{self, Read};

use anyhow::{Result, ensure};

use super::cells::{self, DAY_S};
use super::choose::{Clock, Column, Layout, UNIX_TIMES_S};
use super::footer::Footer;
use super::steps::{Row, Stepper};
use super::table::{Table, split};
use super::{Decimal, Options, Reading, Step};
use crate::model::summary::Warning;
use crate::model::units::plural;

const CHUNK_BYTES: u64 = 1 << 18;
const MAX_LINE_BYTES: usize = 1 << 20;

pub fn read(
    mut bytes: impl Read,
    table: &Table,
    layout: Layout,
    options: &Options,
    take: impl FnMut(Step),
) -> Result<Reading> {
    io::copy(
        &mut bytes.by_ref().take(table.start as u64),
        &mut io::sink(),
    )?;
    let mut stepper = Stepper::new(&layout, options, take);
    let mut parser = Parser {
        table,
        layout: &layout,
        line: table.lines_before,
        state: State::default(),
    };
    let (mut buffer, mut footer) = (Vec::new(), Footer::new(table, &layout));
    let mut is_at_end = false;
    while !is_at_end {
        is_at_end = bytes.by_ref().take(CHUNK_BYTES).read_to_end(&mut buffer)? == 0;
        if is_at_end {
            buffer.push(table.line_break);
        }
        let (mut start, mut row) = (0, Vec::new());
        for end in memchr::memchr_iter(table.line_break, &buffer) {
            split(&buffer[start..end], table.separator, &mut row);
            let parsed = parser.parse(&row);
            footer.sift(&row, parsed, |row| stepper.add(row));
            start = end + 1;
        }
        buffer.drain(..start);
        ensure!(
            buffer.len() <= MAX_LINE_BYTES,
            "line {} is longer than the limit of 1 MiB",
            parser.line + 1
        );
    }
    let State {
        started_unix_s,
        unreadable,
        missing,
        ..
    } = parser.state;
    let mut reading = Reading {
        started_unix_s,
        ..layout.reading.clone()
    };
    reading
        .warnings
        .extend(footer.finish(|row| stepper.add(row)));
    stepper.finish(&mut reading)?;
    if missing > 0 {
        let message = format!(
            "Left out {} without a value; a straight line joins the rows around them.",
            plural(missing as usize, "row")
        );
        reading
            .warnings
            .push(Warning::new("missing_values", message));
    }
    if let Some((count, line)) = unreadable {
        let rows = plural(count as usize, "row");
        ensure!(
            count <= reading.rows,
            "most of it is unreadable: {rows}, the first on line {line}"
        );
        let message =
            format!("Left out {rows} without a readable time and value, the first on line {line}.");
        reading
            .warnings
            .push(Warning::new("unreadable_rows", message));
    }
    Ok(reading)
}

struct Parser<'a> {
    table: &'a Table,
    layout: &'a Layout,
    line: u64,
    state: State,
}

#[derive(Default)]
struct State {
    rows: u64,
    /// The first time as it was written, in two parts. Later times count from it.
    origin: Option<(f64, f64)>,
    started_unix_s: Option<f64>,
    last_clock_s: f64,
    midnights: f64,
    voltage_v: Option<f64>,
    is_marked: bool,
    /// Rows for which the meter had no value.
    missing: u64,
    /// How many rows could not be read, and the first one's line.
    unreadable: Option<(u64, u64)>,
    /// Such rows since the last good one. At the end of the log they are its footer.
    pending: Option<(u64, u64)>,
}

impl Parser<'_> {
    fn parse(&mut self, cells: &[&[u8]]) -> Option<Row> {
        self.line += 1;
        let row = if self.table.has_split_numbers {
            let joined: Vec<Vec<u8>> = cells.chunks_exact(2).map(|pair| pair.join(&b'.')).collect();
            let is_whole = joined.len()
                >= self
                    .table
                    .headings
                    .iter()
                    .filter(|h| !h.text.is_empty())
                    .count();
            let cells: Vec<&[u8]> = joined.iter().map(Vec::as_slice).collect();
            is_whole.then(|| self.row(&cells, Decimal::Point)).flatten()
        } else {
            self.row(cells, self.layout.decimal)
        };
        if row.is_none() {
            self.note_unread(cells);
        } else if let Some((count, line)) = self.state.pending.take() {
            self.state.unreadable.get_or_insert((0, line)).0 += count;
        }
        row
    }

    /// Blank lines, comments and further headers hold no data, and so lose none.
    fn note_unread(&mut self, cells: &[&[u8]]) {
        let is_value = |cell: &&[u8]| cells::is_value(cell);
        if cells.first().is_none_or(|cell| cell.starts_with(b"#")) || !cells.iter().any(is_value) {
            return;
        }
        match cells.get(self.layout.value.index) {
            Some(cell) if cells::is_missing(cell) && cells.first().is_some_and(is_value) => {
                self.state.missing += 1
            }
            _ => self.state.pending.get_or_insert((0, self.line)).0 += 1,
        }
    }

    fn row(&mut self, cells: &[&[u8]], decimal: Decimal) -> Option<Row> {
        let Layout {
            clock,
            value,
            voltage,
            marker,
            ..
        } = *self.layout;
        if cells.first()?.starts_with(b"#") {
            return None;
        }
        let number = |column: Column| cells::number(cells.get(column.index)?, decimal);
        let reading = number(value);
        // A row whose value is missing still takes its turn.
        let turn = self.state.rows;
        if reading.is_some()
            || (cells.iter().any(|cell| !cell.is_empty())
                && cells::is_missing(cells.get(value.index)?))
        {
            self.state.rows += 1;
        }
        let mut reading = reading? * value.scale;
        let state = &mut self.state;
        if let Some(column) = voltage {
            // Some meters take the voltage less often than the current.
            state.voltage_v = number(column)
                .map(|volts| volts * column.scale)
                .or(state.voltage_v);
            reading *= state.voltage_v?;
        }
        let time_s = match clock {
            Clock::EverySeconds(step_s) => {
                (turn as f64 - state.origin.get_or_insert((turn as f64, 0.0)).0) * step_s
            }
            Clock::Numbers(column) => {
                let time = number(column)?;
                if state.origin.is_none() {
                    state.started_unix_s =
                        Some(time * column.scale).filter(|s| UNIX_TIMES_S.contains(s));
                }
                let origin = if self.layout.counts_from_zero {
                    0.0
                } else {
                    time
                };
                (time - state.origin.get_or_insert((origin, 0.0)).0) * column.scale
            }
            Clock::Stamps(index) => state.since_origin(cells::stamp(cells.get(index)?)?),
        };
        if let Some((index, pin)) = marker {
            state.is_marked = cells
                .get(index)
                .and_then(|cell| level(cell, pin, decimal))
                .unwrap_or(state.is_marked);
        }
        Some(Row {
            line: self.line,
            time_s,
            value: reading,
            is_marked: state.is_marked,
        })
    }
}

impl State {
    fn since_origin(&mut self, stamp: cells::Stamp) -> f64 {
        if self.origin.is_none() {
            self.started_unix_s = stamp.day_s.map(|day_s| day_s + stamp.clock_s);
        }
        if stamp.day_s.is_none() && stamp.clock_s < self.last_clock_s - DAY_S * 0.75 {
            self.midnights += 1.0;
        }
        self.last_clock_s = stamp.clock_s;
        let day_s = stamp.day_s.unwrap_or(self.midnights * DAY_S);
        let origin = self.origin.get_or_insert((day_s, stamp.clock_s));
        (day_s - origin.0) + (stamp.clock_s - origin.1)
    }
}

/// None where the pin's level is unknown.
fn level(cell: &[u8], pin: Option<usize>, decimal: Decimal) -> Option<bool> {
    let cell = match pin {
        // D0 is leftmost, and a spreadsheet drops the leading zeros.
        Some(pin) => match (pin + cell.len()).checked_sub(8) {
            Some(at) => &cell[at..=at],
            None => return Some(false),
        },
        None => cell,
    };
    let is = |words: [&str; 2]| {
        words
            .iter()
            .any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
    };
    match cells::number(cell, decimal) {
        Some(value) => Some(value >= 0.5),
        None if is(["true", "high"]) => Some(true),
        None => is(["false", "low"]).then_some(false),
    }
}
