//! Which unit a column is in: from a flag, its heading, the meter's format or its magnitude.

use anyhow::{Context, Result, bail};

use super::super::EnergyKind;
use super::super::heading::{Quantity, Unit};
use super::{Chooser, Clock, Column, Format};

/// No phone draws or takes 20 A, so a larger figure is in microamperes.
const MOST_MILLIAMPERES: f64 = 20_000.0;
/// A cell holds a few volts, which tells volts from millivolts and microvolts.
const BATTERY_VOLTS: std::ops::Range<f64> = 1.0..30.0;
/// From 2001 to 2096.
pub const UNIX_TIMES_S: std::ops::Range<f64> = 1e9..4e9;

const BY_FORMAT: &str = ", as this meter writes it";
const BY_MAGNITUDE: &str = ", judged by its magnitude";

impl Chooser<'_> {
    pub(super) fn clock(&mut self, time: Option<usize>) -> Result<Clock> {
        let Some(index) = time else {
            return Ok(Clock::EverySeconds(self.options.step_s.unwrap_or(1.0)));
        };
        if self.has_stamps(index) {
            self.note("time", index, "clock time".to_owned());
            return Ok(Clock::Stamps(index));
        }
        self.column(Quantity::Time, index).map(Clock::Numbers)
    }

    pub(super) fn column(&mut self, quantity: Quantity, index: usize) -> Result<Column> {
        let role = quantity.name();
        let (unit, why) = self.unit(quantity, index).with_context(|| {
            format!(
                "the column '{}' names no unit of {role}: give it with --{role}-unit",
                self.headings[index].text
            )
        })?;
        self.note(role, index, format!("{}{why}", unit.name));
        Ok(Column {
            index,
            scale: unit.scale,
        })
    }

    /// The unit, and how it is known where the log does not state it.
    pub(super) fn unit(&self, quantity: Quantity, index: usize) -> Option<(Unit, &'static str)> {
        if quantity == Quantity::Time {
            return self.time_unit(index);
        }
        let heading = &self.headings[index];
        let stated = heading.unit.filter(|unit| unit.quantity == quantity);
        if let Some(unit) = self.wanted(quantity).unit.or(stated) {
            return Some((unit, ""));
        }
        let largest = self
            .numbers(index)
            .into_iter()
            .map(f64::abs)
            .fold(0.0, f64::max);
        let is_si = matches!(
            self.format,
            Format::Otii | Format::Joulescope | Format::PowerJoular
        );
        let (name, why) = match quantity {
            Quantity::Power if is_si => ("W", BY_FORMAT),
            Quantity::Current if is_si => ("A", BY_FORMAT),
            Quantity::Voltage if is_si => ("V", BY_FORMAT),
            Quantity::Energy if is_si => ("J", BY_FORMAT),
            Quantity::Current if self.format == Format::Android && largest > MOST_MILLIAMPERES => {
                ("uA", BY_MAGNITUDE)
            }
            Quantity::Voltage => {
                let names: &[&str] = if self.format == Format::Android {
                    &["V", "mV", "uV"]
                } else {
                    &["V"]
                };
                return by_magnitude(names, largest, &BATTERY_VOLTS);
            }
            _ => return None,
        };
        Some((Unit::named(name)?, why))
    }

    pub(super) fn time_unit(&self, index: usize) -> Option<(Unit, &'static str)> {
        if let Some(unit) = self.options.time.unit {
            return Some((unit, ""));
        }
        let first = *self.numbers(index).first()?;
        let since_1970 = by_magnitude(&["s", "ms", "us", "ns"], first, &UNIX_TIMES_S);
        let seconds = Unit::named("s").map(|unit| (unit, BY_FORMAT));
        let stated = self.headings[index]
            .unit
            .filter(|unit| unit.quantity == Quantity::Time);
        match (self.format, stated) {
            // Its heading says milliseconds, but it never writes them.
            (Format::MonsoonPython, _) => since_1970.or(seconds),
            (_, Some(unit)) => Some((unit, "")),
            (Format::Otii | Format::Joulescope, _) => seconds,
            _ => since_1970,
        }
    }

    pub(super) fn energy_kind(&self, index: usize) -> Result<EnergyKind> {
        let heading = &self.headings[index];
        let is_known = matches!(
            self.format,
            Format::PowerGadget | Format::EnergiBridge | Format::Joulescope | Format::Otii
        );
        let values = self.numbers(index);
        let count =
            |is_it: fn(&[f64]) -> bool| values.windows(2).filter(|pair| is_it(pair)).count();
        let (rises, falls) = (
            count(|pair| pair[1] > pair[0]),
            count(|pair| pair[1] < pair[0]),
        );
        match self.options.energy_kind {
            Some(kind) => Ok(kind),
            None if is_known || heading.has_any("cumulative accumulated counter") => {
                Ok(EnergyKind::Cumulative)
            }
            None if heading.has_any("delta interval") => Ok(EnergyKind::PerRow),
            None if rises > 0 && falls * 10 <= rises => Ok(EnergyKind::Cumulative),
            None => bail!(
                "'{}' does not rise as a counter does: give --energy-kind per-row if each row holds \
                 its own energy, or else --energy-kind cumulative",
                heading.text
            ),
        }
    }
}

fn by_magnitude(
    names: &[&str],
    value: f64,
    range: &std::ops::Range<f64>,
) -> Option<(Unit, &'static str)> {
    let mut units = names.iter().filter_map(|name| Unit::named(name));
    Some((
        units.find(|unit| range.contains(&(value * unit.scale)))?,
        BY_MAGNITUDE,
    ))
}
