//! The rows under one header. A log has several sections where logs were joined.

use anyhow::{Result, ensure};

use super::cells::{self, is_value};
use super::choose::{Layout, Power};
use super::clock::{Clock, Timeline};
use super::counter::Digits;
use super::rows::{Energy, Row};
use super::table::{Table, extra_cell, filled, is_comment};
use super::{Decimal, EnergyKind};

pub struct Section {
    pub table: Table,
    pub layout: Layout,
    digits: Digits,
    voltage_v: Option<f64>,
    is_marked: bool,
}

/// What a line turned out to be.
pub enum Line {
    Row(Row),
    /// A row for which the meter had no value.
    Missing,
    /// A row with a number too many, as where two lines ran together.
    TooWide,
    Other,
}

impl Section {
    pub fn new(table: Table, mut layout: Layout) -> Self {
        let mut digits = Digits::default();
        if let Some((column, _)) = &mut layout.energy {
            for row in &table.sample {
                let cells = Vec::from_iter(row.iter().map(Vec::as_slice));
                if let Ok(Some(amount)) = column.read(&cells) {
                    digits.total(cells[column.index], amount);
                }
            }
        }
        Self {
            table,
            layout,
            digits,
            voltage_v: None,
            is_marked: false,
        }
    }

    pub fn read(&mut self, cells: &[&[u8]], line: u64, timeline: &mut Timeline) -> Result<Line> {
        if !self.table.has_split_numbers {
            return self.read_whole(cells, line, timeline);
        }
        let joined = Vec::from_iter(cells.chunks_exact(2).map(|pair| pair.join(&b',')));
        match filled(cells) == 2 * self.table.width() {
            true => self.read_whole(
                &Vec::from_iter(joined.iter().map(Vec::as_slice)),
                line,
                timeline,
            ),
            false => Ok(Line::Other),
        }
    }

    /// The cell in which every row has a number or a time.
    pub fn telling<'a>(&self, cells: &[&'a [u8]]) -> &'a [u8] {
        let index = match &self.layout.clock {
            Clock::Numbers(column, _) => column.index,
            Clock::Stamps(stamps) => stamps.index,
            Clock::EverySeconds(_) => self.layout.measure_index,
        };
        cells
            .get(index)
            .or(cells.first())
            .copied()
            .unwrap_or_default()
    }

    fn read_whole(&mut self, cells: &[&[u8]], line: u64, timeline: &mut Timeline) -> Result<Line> {
        if cells.len() <= self.layout.measure_index
            || is_comment(cells)
            || cells.iter().all(|cell| cell.is_empty())
            || self.is_labelled_total(cells)
        {
            return Ok(Line::Other);
        }
        if cells.len() > self.table.headings.len() && self.is_shifted(cells) {
            self.refuse_split_number(cells, line)?;
            return Ok(Line::TooWide);
        }
        let (watts, energy) = match (self.watts(cells), self.energy(cells)) {
            // What a remark or a row of totals leaves open does not matter.
            (Err(_), _) | (_, Err(_)) if is_word(self.telling(cells)) => return Ok(Line::Other),
            (watts, energy) => (watts?, energy?),
        };
        if energy.is_none() && (watts.is_none() || self.layout.energy.is_some()) {
            let value = cells.get(self.layout.measure_index);
            if !value.is_some_and(|cell| cells::is_missing(cell)) {
                return Ok(Line::Other);
            }
            timeline.skip_turn();
            let is_row = cells.iter().any(|cell| is_value(cell)) && !is_word(self.telling(cells));
            return Ok(if is_row { Line::Missing } else { Line::Other });
        }
        let Some((time_s, wrap)) = timeline.read(&mut self.layout.clock, cells)? else {
            return Ok(Line::Other);
        };
        if let Some((index, pin)) = self.layout.marker {
            let level = cells.get(index).and_then(|cell| level(cell, pin));
            self.is_marked = level.unwrap_or(self.is_marked);
        }
        Ok(Line::Row(Row {
            line,
            time_s,
            wrap,
            watts,
            energy,
            is_marked: self.is_marked,
            follows_header: line == self.table.first_line,
        }))
    }

    fn watts(&mut self, cells: &[&[u8]]) -> Result<Option<f64>> {
        let (column, factor) = match &mut self.layout.power {
            None => return Ok(None),
            Some(Power::Watts(power)) => (power, Some(1.0)),
            Some(Power::AtVolts(current, volts)) => (current, Some(*volts)),
            Some(Power::Product(current, voltage)) => {
                // Some meters take the voltage less often than the current.
                let volts = voltage.read(cells)?.map(|volts| volts.value());
                self.voltage_v = volts.or(self.voltage_v);
                (current, self.voltage_v)
            }
        };
        Ok((column.read(cells)?.zip(factor)).map(|(amount, factor)| amount.value() * factor))
    }

    fn energy(&mut self, cells: &[&[u8]]) -> Result<Option<Energy>> {
        let Some((column, kind)) = &mut self.layout.energy else {
            return Ok(None);
        };
        Ok(column.read(cells)?.map(|amount| match kind {
            EnergyKind::PerRow => Energy::OfRow(amount.value()),
            EnergyKind::Cumulative => Energy::Total(self.digits.total(cells[column.index], amount)),
        }))
    }

    /// Without a time to tell by, a row of totals shows only by its label.
    fn is_labelled_total(&self, cells: &[&[u8]]) -> bool {
        matches!(self.layout.clock, Clock::EverySeconds(_))
            && cells.iter().any(|cell| is_label(cell))
            && !self.table.sample[0].iter().any(|cell| is_label(cell))
    }

    /// Whether a row that is wider than the header has pushed a number out of the columns in use.
    fn is_shifted(&self, cells: &[&[u8]]) -> bool {
        let (width, sample) = (self.table.width(), &self.table.sample);
        // An empty last column takes up the extra cell, and then only the row's length shows it.
        let is_longer = |row: &Vec<Vec<u8>>| filled(row) < width && row.len() < cells.len();
        let after = cells.get(self.layout.last_index + 1).copied();
        (filled(cells) > width || (filled(cells) == width && is_longer(&sample[0])))
            && after.is_some_and(|cell| is_value(cell) || cells::unit(cell).is_some())
            && is_value(self.telling(cells))
    }

    /// Such rows hold the largest numbers, so even a few of them cannot be left out.
    fn refuse_split_number(&self, cells: &[&[u8]], line: u64) -> Result<()> {
        let is_whole =
            |cell: &[u8]| std::str::from_utf8(cell).is_ok_and(|it| it.parse::<i64>().is_ok());
        let is_split = |pair: &[&[u8]]| {
            let digits = pair[1].iter().take_while(|byte| byte.is_ascii_digit());
            is_whole(pair[0]) && (digits.count() == 3 || is_whole(pair[1]))
        };
        let (width, in_use) = (self.table.width(), &cells[..self.layout.last_index + 2]);
        ensure!(
            self.table.separator != b',' || !in_use.windows(2).any(is_split),
            extra_cell(line, filled(cells).max(width + 1), width)
        );
        Ok(())
    }
}

fn is_label(cell: &[u8]) -> bool {
    let is_it = |label: &str| {
        cell.get(..label.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(label.as_bytes()))
    };
    ["total", "sum", "mean", "average"].into_iter().any(is_it)
}

pub fn is_word(cell: &[u8]) -> bool {
    !is_value(cell) && !cells::is_missing(cell)
}

/// None where the pin's level is unknown.
fn level(cell: &[u8], pin: Option<usize>) -> Option<bool> {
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
    match cells::number(cell, Decimal::Point) {
        Some(value) => Some(value >= 0.5),
        None if is(["true", "high"]) => Some(true),
        None => is(["false", "low"]).then_some(false),
    }
}
