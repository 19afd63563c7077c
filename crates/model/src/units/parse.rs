//! Amounts as users type them.

use std::time::Duration;

use super::{SIZE_UNITS, Unit};

/// The most values that one range of sizes may expand to.
const MAX_RANGE_VALUES: u64 = 20_000;
const MAX_DURATION_S: f64 = 366.0 * 86_400.0;

const DURATION_UNITS: [(&str, f64); 9] = [
    ("ns", 1e-9),
    ("us", 1e-6),
    ("µs", 1e-6),
    ("ms", 1e-3),
    ("s", 1.0),
    ("m", 60.0),
    ("min", 60.0),
    ("h", 3600.0),
    ("d", 86_400.0),
];

/// Why a text is not the amount that was asked for.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error("'{0}' is not a size: write bytes (10240) or add KB, MB, GB, KiB, MiB or GiB")]
    NotASize(String),
    #[error("'{0}' is not a whole number of bytes")]
    PartOfAByte(String),
    #[error("the range '{0}' needs a step, as in 1KiB..1MiB:1KiB")]
    RangeWithoutStep(String),
    #[error("the range '{0}' must rise, by a step above 0")]
    RangeDoesNotRise(String),
    #[error("the range '{0}' has more values than the limit of {MAX_RANGE_VALUES}")]
    RangeTooLong(String),
    #[error("'{0}' is not a duration: write a number from 0 up and one of us, ms, s, min, h, d")]
    NotADuration(String),
    #[error("'{0}' is longer than the limit of a year")]
    OverAYear(String),
    #[error("'{0}' is not a power: write a number and W, mW or uW")]
    NotAPower(String),
    #[error("'{0}' is not an energy: write a number and uJ, mJ or J")]
    NotAnEnergy(String),
    #[error("'{0}' is not a number from 0 up")]
    NotANumber(String),
    #[error("it must be above 0")]
    Zero,
}

/// Reads a non-negative number followed by one of `units`, and scales it by that unit.
pub fn parse_quantity(text: &str, units: &[(&str, f64)]) -> Option<f64> {
    let text = text.trim();
    let digits = text
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .unwrap_or(text.len());
    let (number, unit) = text.split_at(digits);
    let (_, scale) = units
        .iter()
        .find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()))?;
    Some(number.parse::<f64>().ok()? * scale).filter(|value| value.is_finite())
}

pub fn parse_size(text: &str) -> Result<u64, AmountError> {
    let bytes =
        parse_quantity(text, &SIZE_UNITS).ok_or_else(|| AmountError::NotASize(text.into()))?;
    if (bytes - bytes.round()).abs() > 1e-3 {
        return Err(AmountError::PartOfAByte(text.into()));
    }
    Ok(bytes.round() as u64)
}

/// Reads one size, or the inclusive range `FIRST..LAST:STEP`.
pub fn parse_sizes(text: &str) -> Result<Vec<u64>, AmountError> {
    let Some((first, rest)) = text.split_once("..") else {
        return Ok(vec![parse_size(text)?]);
    };
    let (last, step) =
        (rest.split_once(':')).ok_or_else(|| AmountError::RangeWithoutStep(text.into()))?;
    let (first, last, step) = (parse_size(first)?, parse_size(last)?, parse_size(step)?);
    if step == 0 || last < first {
        return Err(AmountError::RangeDoesNotRise(text.into()));
    }
    let steps = (last - first) / step;
    if steps >= MAX_RANGE_VALUES {
        return Err(AmountError::RangeTooLong(text.into()));
    }
    Ok((0..=steps).map(|index| first + index * step).collect())
}

pub fn parse_duration(text: &str) -> Result<Duration, AmountError> {
    let seconds = parse_quantity(text, &DURATION_UNITS)
        .ok_or_else(|| AmountError::NotADuration(text.into()))?;
    if seconds > MAX_DURATION_S {
        return Err(AmountError::OverAYear(text.into()));
    }
    Ok(Duration::from_nanos((seconds * 1e9).round() as u64))
}

pub fn parse_watts(text: &str) -> Result<f64, AmountError> {
    let units = [("W", 1.0), ("mW", 1e-3), ("uW", 1e-6), ("µW", 1e-6)];
    parse_quantity(text, &units).ok_or_else(|| AmountError::NotAPower(text.into()))
}

fn parse_joules(text: &str) -> Result<f64, AmountError> {
    let units = [("J", 1.0), ("mJ", 1e-3), ("uJ", 1e-6), ("µJ", 1e-6)];
    parse_quantity(text, &units).ok_or_else(|| AmountError::NotAnEnergy(text.into()))
}

fn parse_number(text: &str) -> Result<f64, AmountError> {
    parse_quantity(text, &[("", 1.0)]).ok_or_else(|| AmountError::NotANumber(text.into()))
}

impl Unit {
    /// Reads a value that is written in any multiple of this unit.
    pub fn parse(self, text: &str) -> Result<f64, AmountError> {
        let per_second = text.trim().trim_end_matches("/s");
        match self {
            Self::Seconds => Ok(parse_duration(text)?.as_secs_f64()),
            Self::Bytes => Ok(parse_size(text)? as f64),
            Self::Joules => parse_joules(text),
            Self::Watts => parse_number(text).or_else(|_| parse_watts(text)),
            Self::BytesPerSecond => Ok(parse_size(per_second)? as f64),
            Self::PerSecond => parse_number(per_second),
            Self::SecondsPerByte | Self::JoulesPerByte | Self::Count => parse_number(text),
        }
    }
}
