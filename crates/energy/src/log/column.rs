//! Reads one column's numbers, each with its decimal mark and its unit.

use anyhow::{Context, Result, ensure};

use super::cells;
use super::decimal::Mark;
use super::heading::{Quantity, Unit};

pub struct Column {
    pub index: usize,
    pub name: String,
    pub quantity: Quantity,
    /// For the numbers that have no unit of their own.
    pub unit: Option<Unit>,
    /// The next column holds each row's unit.
    pub has_unit_column: bool,
    pub mark: Mark,
}

#[derive(Clone, Copy)]
pub struct Amount {
    /// As it was written.
    pub number: f64,
    pub scale: f64,
}

impl Amount {
    /// In seconds, watts, amperes, volts or joules.
    pub fn value(self) -> f64 {
        self.number * self.scale
    }
}

impl Column {
    /// None where the row has no number here, and an error where its meaning is open.
    pub fn read(&mut self, row: &[&[u8]]) -> Result<Option<Amount>> {
        let (digits, mut suffix) = cells::split_unit(row.get(self.index).unwrap_or(&&b""[..]));
        self.mark.settle(digits)?;
        let Some(number) = cells::number(digits, self.mark.decimal()) else {
            return Ok(None);
        };
        if self.has_unit_column && suffix.is_empty() {
            suffix = row.get(self.index + 1).unwrap_or(&suffix);
        }
        let (name, role) = (&self.name, self.quantity.name());
        let unit = if !suffix.is_empty() {
            let unit = cells::unit(suffix).filter(|unit| unit.quantity == self.quantity);
            let text = cells::text(suffix);
            let is_prefix = ["p", "n", "u", "µ", "μ", "m", "k"].contains(&&*text);
            ensure!(
                unit.is_some() || !(is_prefix || cells::unit(suffix).is_some()),
                "the column '{name}' has a number in '{text}', which is no unit of {role}: write \
                 its unit in full, or choose another --{role}-column"
            );
            unit
        } else if number == 0.0 && self.unit.is_none() {
            return Ok(Some(Amount { number, scale: 1.0 }));
        } else {
            Some(self.unit.with_context(|| {
                format!("a number under '{name}' has no unit: give it with --{role}-unit")
            })?)
        };
        Ok(unit.map(|Unit { scale, .. }| Amount { number, scale }))
    }
}
