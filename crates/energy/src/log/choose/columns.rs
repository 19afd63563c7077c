//! Which column holds what.

use anyhow::{Context, Result, bail, ensure};

use super::super::heading::{Heading, Quantity};
use super::super::stamp::{Shape, Stamp};
use super::{Chooser, Format};

const COLUMNS_LISTED: usize = 12;

impl Chooser<'_> {
    pub(super) fn measure(&self) -> Result<(Quantity, usize)> {
        for quantity in Quantity::MEASURES {
            if let Some(name) = &self.options.wanted(quantity).column {
                return Ok((quantity, self.named_as(quantity, name)?));
            }
        }
        let gives_voltage =
            self.options.voltage_v.is_some() || self.options.voltage.column.is_some();
        let best = Quantity::MEASURES
            .into_iter()
            .enumerate()
            .filter_map(|(order, quantity)| {
                let index = *self.candidates(quantity).first()?;
                let heading = &self.headings[index];
                let is_asked = self.options.wanted(quantity).unit.is_some()
                    || (gives_voltage && quantity == Quantity::Current);
                let is_fit = quantity != Quantity::Energy
                    || self.options.energy_kind.is_some()
                    || self.is_fine_counter(index);
                let has_unit = self.has_unit(quantity, index);
                Some((
                    (
                        is_asked,
                        heading.rank() >= 0,
                        has_unit,
                        is_fit,
                        -(order as i8),
                    ),
                    quantity,
                ))
            });
        if let Some((_, quantity)) = best.max_by_key(|(merit, _)| *merit) {
            return Ok((quantity, self.only(quantity, &self.candidates(quantity))?));
        }
        // A unit alone settles it where one column is left.
        let unknown: Vec<usize> = (0..self.headings.len())
            .filter(|&index| {
                self.headings[index].quantity.is_none() && !self.numbers(index).is_empty()
            })
            .collect();
        let asked = Quantity::MEASURES
            .into_iter()
            .find(|quantity| self.options.wanted(*quantity).unit.is_some());
        if let (Some(quantity), [index]) = (asked, &unknown[..]) {
            return Ok((quantity, *index));
        }
        if !self.candidates(Quantity::Voltage).is_empty() && unknown.is_empty() {
            bail!(
                "it holds only a voltage, which gives no energy: export the current or power \
                 channel, or name the column with --current-column or --power-column if it is one"
            );
        }
        bail!(
            "no column names power, current or energy among {}: name one with --power-column, \
             --current-column or --energy-column, and its unit with --power-unit or the like",
            self.list(0..self.headings.len())
        )
    }

    pub(super) fn time_column(&self) -> Result<Option<usize>> {
        if self.options.step_s.is_some() {
            return Ok(None);
        }
        if let Some(name) = &self.options.time.column {
            return self.named_as(Quantity::Time, name).map(Some);
        }
        // Where there are several clocks, the finest tells the most.
        let clocks = (0..self.headings.len()).rev().filter(|&index| {
            let heading = &self.headings[index];
            let has_stamps = self.has_stamps(index);
            let is_named = heading.quantity == Some(Quantity::Time);
            (is_named || (has_stamps && heading.quantity.is_none()))
                && (has_stamps || self.is_rising(index))
                && !self.lacks_time_of_day(index)
        });
        let merit = |&index: &usize| {
            let cells: Vec<&[u8]> = self.table.column(index).collect();
            let changes = cells.windows(2).filter(|pair| pair[0] != pair[1]).count();
            let is_known = self.has_stamps(index) || self.has_unit(Quantity::Time, index);
            (
                is_known && changes > 0,
                self.shape(index) != Some(Shape::DateAlone),
                self.headings[index].has_any("elapsed") && changes * 2 >= cells.len(),
                changes,
            )
        };
        let named = || self.candidates(Quantity::Time).first().copied();
        let found = clocks.max_by_key(merit).or_else(named);
        found.map(Some).with_context(|| {
            format!(
                "no column holds the time among {}: name it with --time-column, or give the time \
                 between rows with --row-interval",
                self.list(0..self.headings.len())
            )
        })
    }

    pub(super) fn voltage_column(&self, current: usize) -> Result<usize> {
        if let Some(name) = &self.options.voltage.column {
            return self.named_as(Quantity::Voltage, name);
        }
        let channel = self.headings[current].words.first();
        let of_channel: Vec<usize> = (0..self.headings.len())
            .filter(|&index| self.headings[index].quantity == Some(Quantity::Voltage))
            .filter(|&index| self.headings[index].words.first() == channel)
            .collect();
        match (&of_channel[..], &self.candidates(Quantity::Voltage)[..]) {
            ([index], _) => Ok(*index),
            (_, []) => bail!(
                "it has a current, '{}', but no voltage: give the supply's, as in --voltage 3.3V",
                self.headings[current].text
            ),
            (_, candidates) => self.only(Quantity::Voltage, candidates),
        }
    }

    pub(super) fn marker(&mut self, name: &str) -> Result<(usize, Option<usize>)> {
        let pin = name
            .strip_prefix(['D', 'd'])
            .and_then(|pin| pin.parse().ok());
        let packed =
            (self.headings.iter()).position(|heading| Heading::key(&heading.text) == "d0d7");
        let (index, pin) = match (self.named(name), packed, pin) {
            (Err(_), Some(index), Some(pin @ 0..8)) => (index, Some(pin)),
            (found, ..) => (found?, None),
        };
        self.note(
            "marker",
            index,
            pin.map_or("0 or 1".to_owned(), |pin| format!("pin D{pin}")),
        );
        Ok((index, pin))
    }

    /// The form of the column's times, unless it holds numbers or words.
    pub(super) fn shape(&self, index: usize) -> Option<Shape> {
        let mut first_cells = self.table.column(index).take(2);
        Some(first_cells.find_map(Stamp::read)?.shape)
    }

    pub(super) fn has_stamps(&self, index: usize) -> bool {
        self.shape(index).is_some()
    }

    /// The column of power or current that covers what this total does, if there is just one.
    pub(super) fn beside_total(&self, total: usize) -> Option<(Quantity, usize)> {
        [Quantity::Power, Quantity::Current]
            .into_iter()
            .find_map(|quantity| match self.candidates(quantity)[..] {
                [index] if self.headings[index].rank() >= self.headings[total].rank().min(0) => {
                    Some((quantity, index))
                }
                _ => None,
            })
    }

    /// Whether these are dates that several rows share, or that have the time beside them.
    fn lacks_time_of_day(&self, index: usize) -> bool {
        let dates = self.table.column(index);
        let is_time = |heading: &Heading| {
            heading.words == ["time"] || heading.text.to_lowercase().contains("midnight")
        };
        self.shape(index) == Some(Shape::DateAlone)
            && (dates.clone().zip(dates.skip(1)).any(|(a, b)| a == b)
                || (self.headings.iter().enumerate()).any(|(at, it)| at != index && is_time(it)))
    }

    fn is_rising(&self, index: usize) -> bool {
        let values = self.numbers(index);
        let falls = values.windows(2).filter(|pair| pair[1] < pair[0]).count();
        !values.is_empty() && falls <= 1 + values.len() / 10
    }

    /// A counter with few digits moves in steps, and then the power column is the better one.
    fn is_fine_counter(&self, index: usize) -> bool {
        let values = self.numbers(index);
        let rises = values.windows(2).filter(|pair| pair[1] > pair[0]).count();
        self.format == Format::PowerGadget || (rises * 10 >= (values.len() - 1) * 9)
    }

    /// The columns of that quantity which cover the most of the device.
    fn candidates(&self, quantity: Quantity) -> Vec<usize> {
        let mut found: Vec<usize> = (0..self.headings.len())
            .filter(|&index| {
                self.headings[index].quantity == Some(quantity) && !self.numbers(index).is_empty()
            })
            .collect();
        let merit = |&index: &usize| {
            let heading = &self.headings[index];
            (heading.rank() >= 0, heading.unit.is_some(), heading.rank())
        };
        let best = found.iter().map(merit).max();
        found.retain(|index| Some(merit(index)) == best);
        found
    }

    /// One figure in two units is no choice: the smaller unit has more digits.
    fn only(&self, quantity: Quantity, candidates: &[usize]) -> Result<usize> {
        let first = &self.headings[candidates[0]];
        let is_same = |index: &usize| {
            self.headings[*index].words == first.words && self.headings[*index].unit != first.unit
        };
        if !candidates[1..].iter().all(is_same) {
            let name = quantity.name();
            bail!(
                "several columns hold {name}, {}: choose with --{name}-column",
                self.list(candidates.iter().copied())
            );
        }
        let scale = |index: &usize| self.headings[*index].unit.map_or(1.0, |unit| unit.scale);
        Ok(*candidates
            .iter()
            .min_by(|a, b| scale(a).total_cmp(&scale(b)))
            .unwrap_or(&candidates[0]))
    }

    /// In a joined log, a flag must not land on a column that has since become another quantity.
    fn named_as(&self, quantity: Quantity, name: &str) -> Result<usize> {
        let index = self.named(name)?;
        let heading = &self.headings[index];
        ensure!(
            self.earlier.is_none() || heading.quantity.is_none_or(|found| found == quantity),
            "its column '{}' holds no {}: split the log there",
            heading.text,
            quantity.name()
        );
        Ok(index)
    }

    /// In a joined log, the column keeps its words, though it may move or change its unit.
    fn named(&self, name: &str) -> Result<usize> {
        let headings = &self.headings;
        let as_before = self.earlier.and_then(|earlier| {
            let words = &earlier.headings[position(&earlier.headings, name)?].words;
            (headings.iter()).position(|heading| !words.is_empty() && heading.words == *words)
        });
        let as_worded = self
            .earlier
            .and_then(|_| position(headings, &Heading::read(name).words.concat()));
        (as_before.or(position(headings, name)).or(as_worded)).with_context(|| {
            format!(
                "it has no column '{name}' among {}",
                self.list(0..self.headings.len())
            )
        })
    }

    fn list(&self, columns: impl ExactSizeIterator<Item = usize>) -> String {
        let more = if columns.len() > COLUMNS_LISTED {
            " and more"
        } else {
            ""
        };
        let quoted = |index: usize| format!("'{:.40}'", self.headings[index].text);
        columns
            .take(COLUMNS_LISTED)
            .map(quoted)
            .collect::<Vec<_>>()
            .join(", ")
            + more
    }
}

/// The column with this heading, with these words before its unit, or with this number.
fn position(headings: &[Heading], name: &str) -> Option<usize> {
    let key = Heading::key(name);
    let numbered = || name.parse::<usize>().ok()?.checked_sub(1);
    (headings.iter().position(|it| Heading::key(&it.text) == key))
        .or_else(|| headings.iter().position(|it| it.words.concat() == key))
        .or_else(|| numbered().filter(|index| *index < headings.len()))
}
