//! Each column's unit, and whether an energy is a running total.

use anyhow::{Result, ensure};
use tlscost_model::stats;

use super::super::clock::UNIX_TIMES_S;
use super::super::column::Column;
use super::super::decimal::Mark;
use super::super::heading::{Quantity, Unit};
use super::super::{Decimal, EnergyKind};
use super::{Chooser, Format};

/// No phone draws or takes 20 A, so a larger figure is in microamperes.
const MOST_MILLIAMPERES: f64 = 20_000.0;
/// A cell holds a few volts, which tells volts from millivolts and microvolts.
const BATTERY_VOLTS: std::ops::Range<f64> = 1.0..30.0;

const BY_FORMAT: &str = ", as this meter writes it";
const BY_MAGNITUDE: &str = ", judged by its magnitude";

impl Chooser<'_> {
    pub(super) fn column(&mut self, quantity: Quantity, index: usize) -> Result<Column> {
        let (role, name) = (quantity.name(), self.headings[index].text.clone());
        let unit = self.unit(quantity, index);
        ensure!(
            self.has_unit(quantity, index),
            "the column '{name}' names no unit of {role}: give it with --{role}-unit"
        );
        let stated = self.stated(quantity, index);
        self.overrules_heading |=
            unit.is_some_and(|(unit, why)| why.is_empty() && stated.is_some_and(|it| it != unit));
        let shown = unit.filter(|_| self.unit_in_cells(index).is_none());
        let shown = shown.map(|(unit, why)| format!("{}{why}", unit.name));
        let mut shown = shown.unwrap_or("each row's own unit".to_owned());
        let mark = Mark::of(self.table, index, self.options.decimal);
        shown += match mark {
            Mark::Usual(Decimal::Comma) => ", with the comma taken for a decimal mark",
            Mark::Usual(Decimal::Point) => ", with the point taken for a decimal mark",
            _ => "",
        };
        self.note(role, index, shown);
        Ok(Column {
            index,
            name,
            quantity,
            unit: unit.map(|(unit, _)| unit),
            has_unit_column: self.has_unit_column(index),
            mark,
        })
    }

    pub(super) fn has_unit(&self, quantity: Quantity, index: usize) -> bool {
        self.unit(quantity, index).is_some() || self.unit_in_cells(index).is_some()
    }

    fn stated(&self, quantity: Quantity, index: usize) -> Option<Unit> {
        (self.table.headings[index].unit).filter(|unit| unit.quantity == quantity)
    }

    /// The unit of the bare numbers, and how it is known where the log does not state it.
    fn unit(&self, quantity: Quantity, index: usize) -> Option<(Unit, &'static str)> {
        let (given, stated) = (
            self.options.wanted(quantity).unit,
            self.stated(quantity, index),
        );
        // The heading of Monsoon's script says milliseconds, but it never writes them.
        let stated =
            stated.filter(|_| (self.format, quantity) != (Format::MonsoonPython, Quantity::Time));
        // A flag speaks of the first header.
        let unit = match self.earlier {
            Some(_) => stated.or(given),
            None => given.or(stated),
        };
        if unit.is_some() || self.unit_in_cells(index).is_some() {
            return unit.map(|unit| (unit, ""));
        }
        if quantity == Quantity::Time {
            return self.time_unit(index);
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

    fn time_unit(&self, index: usize) -> Option<(Unit, &'static str)> {
        // The middle one, since any one time may be a stray.
        let times = stats::sorted(&self.numbers(index));
        let middle = *times.get(times.len() / 2)?;
        let since_1970 = by_magnitude(&["s", "ms", "us", "ns"], middle, &UNIX_TIMES_S);
        let seconds = Unit::named("s").map(|unit| (unit, BY_FORMAT));
        match self.format {
            Format::MonsoonPython => since_1970.or(seconds),
            Format::Otii | Format::Joulescope => seconds,
            _ => since_1970,
        }
    }

    /// None if only the numbers can tell.
    pub(super) fn energy_kind(&self, index: usize) -> Option<EnergyKind> {
        let heading = &self.headings[index];
        let is_known = matches!(
            self.format,
            Format::PowerGadget | Format::Joulescope | Format::Otii
        );
        if self.options.energy_kind.is_some() {
            self.options.energy_kind
        } else if is_known || heading.has_any("cumulative accumulated counter") {
            Some(EnergyKind::Cumulative)
        } else {
            heading
                .has_any("delta interval")
                .then_some(EnergyKind::PerRow)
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
