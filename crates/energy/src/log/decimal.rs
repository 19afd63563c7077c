//! The decimal mark, where a number such as `1.234` or `1,234` could also group thousands.

use anyhow::{Result, bail, ensure};

use super::heading::Quantity;
use super::table::Table;
use super::{Decimal, cells};

#[derive(Clone, Copy)]
pub enum Mark {
    /// By a flag or by a number.
    Known(Decimal),
    /// By the separator alone.
    Usual(Decimal),
    Open {
        separator: u8,
    },
}

impl Mark {
    /// Judges a column by its first rows.
    pub fn of(table: &Table, index: usize, given: Option<Decimal>) -> Self {
        let columns = [index].into_iter().chain(0..table.headings.len());
        let mut everywhere = columns.flat_map(|index| numbers(table, index));
        if let Some(mark) = given.or_else(|| everywhere.find_map(|it| cells::evidence(&it))) {
            return Self::Known(mark);
        }
        let (own, separator) = (Vec::from_iter(numbers(table, index)), table.separator);
        let has_only = |mark, other| {
            own.iter().any(|it| it.contains(mark)) && !own.iter().any(|it| it.contains(other))
        };
        match separator {
            _ if looks_grouped(&own) => Self::Open { separator },
            // A semicolon separates because the comma is taken.
            b';' if has_only(',', '.') => Self::Usual(Decimal::Comma),
            // Programs write these, and spreadsheets do not.
            b'|' | b' ' if has_only('.', ',') => Self::Usual(Decimal::Point),
            b'\t' if has_only('.', ',') && has_no_groups(table) => Self::Usual(Decimal::Point),
            _ => Self::Open { separator },
        }
    }

    /// A point, for as long as it is open.
    pub fn decimal(self) -> Decimal {
        match self {
            Self::Known(mark) | Self::Usual(mark) => mark,
            Self::Open { .. } => Decimal::Point,
        }
    }

    /// Learns from a number that is about to be read.
    pub fn settle(&mut self, digits: &[u8]) -> Result<()> {
        if matches!(self, Self::Known(_))
            || !digits.iter().any(|byte| matches!(byte, b'.' | b','))
            || cells::number(digits, Decimal::Point).is_none()
        {
            return Ok(());
        }
        const ADVICE: &str =
            "say which mark the decimals have, with --decimal point or --decimal comma";
        let number = cells::text(digits);
        let has_comma = number.contains(',');
        *self = match (cells::evidence(&number), *self) {
            (Some(proved), Self::Usual(usual)) => {
                ensure!(
                    proved == usual,
                    "the marks in '{number}' do not suit the numbers above it: {ADVICE}"
                );
                Self::Known(proved)
            }
            (Some(proved), _) => Self::Known(proved),
            (None, Self::Open { separator: b',' }) if !has_comma => Self::Known(Decimal::Point),
            (None, Self::Open { .. }) => {
                let mark = if has_comma { "comma" } else { "point" };
                bail!("the {mark} in '{number}' could mark decimals or thousands: {ADVICE}")
            }
            (None, unchanged) => unchanged,
        };
        Ok(())
    }
}

fn numbers(table: &Table, index: usize) -> impl Iterator<Item = String> {
    (table.column(index).map(|cell| cells::split_unit(cell).0))
        .filter(|digits| cells::number(digits, Decimal::Point).is_some())
        .map(cells::text)
}

/// The length of a number that is nothing but digits.
fn bare_digits(number: &str) -> Option<usize> {
    let digits = number.trim_start_matches('-');
    (digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(digits.len())
}

/// As `950` beside `1.050` does. Decimals are either always written, or never end with a zero.
fn looks_grouped(numbers: &[String]) -> bool {
    let is_padded = |number: &String| number.contains(['.', ',']) && number.ends_with('0');
    match numbers.iter().filter_map(|it| bare_digits(it)).max() {
        Some(1 | 2) => numbers.iter().any(is_padded),
        longest => longest == Some(3),
    }
}

/// Whether some column writes its thousands without a mark, or would else hold thousands of watts,
/// amperes or volts. A time since 1970 shows nothing, since nobody groups one.
fn has_no_groups(table: &Table) -> bool {
    table.headings.iter().enumerate().any(|(index, heading)| {
        let is_large = heading.unit.is_some_and(|unit| {
            unit.scale >= 1.0 && !matches!(unit.quantity, Quantity::Time | Quantity::Energy)
        });
        numbers(table, index)
            .any(|it| matches!(bare_digits(&it), Some(4..=9)) || (is_large && it.contains('.')))
    })
}
