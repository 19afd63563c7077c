//! Amounts as users type them.

use std::time::Duration;

use super::SIZE_UNITS;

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

pub fn parse_size(text: &str) -> Result<u64, String> {
    let bytes = parse_quantity(text, &SIZE_UNITS).ok_or_else(|| {
        format!("'{text}' is not a size: write bytes (10240) or add KB, MB, GB, KiB, MiB or GiB")
    })?;
    if (bytes - bytes.round()).abs() > 1e-3 {
        return Err(format!("'{text}' is not a whole number of bytes"));
    }
    Ok(bytes.round() as u64)
}

/// Reads one size, or the inclusive range `FIRST..LAST:STEP`.
pub fn parse_sizes(text: &str) -> Result<Vec<u64>, String> {
    let Some((first, rest)) = text.split_once("..") else {
        return Ok(vec![parse_size(text)?]);
    };
    let (last, step) = rest
        .split_once(':')
        .ok_or_else(|| format!("the range '{text}' needs a step, as in 1KiB..1MiB:1KiB"))?;
    let (first, last, step) = (parse_size(first)?, parse_size(last)?, parse_size(step)?);
    if step == 0 || last < first {
        return Err(format!("the range '{text}' must rise, by a step above 0"));
    }
    let steps = (last - first) / step;
    if steps >= MAX_RANGE_VALUES {
        return Err(format!(
            "the range '{text}' has more values than the limit of {MAX_RANGE_VALUES}"
        ));
    }
    Ok((0..=steps).map(|index| first + index * step).collect())
}

pub fn parse_duration(text: &str) -> Result<Duration, String> {
    let seconds = parse_quantity(text, &DURATION_UNITS).ok_or_else(|| {
        format!(
            "'{text}' is not a duration: write a number from 0 up and one of us, ms, s, min, h, d"
        )
    })?;
    if seconds > MAX_DURATION_S {
        return Err(format!("'{text}' is longer than the limit of a year"));
    }
    Ok(Duration::from_nanos((seconds * 1e9).round() as u64))
}

pub fn parse_watts(text: &str) -> Result<f64, String> {
    parse_quantity(
        text,
        &[("W", 1.0), ("mW", 1e-3), ("uW", 1e-6), ("µW", 1e-6)],
    )
    .ok_or_else(|| format!("'{text}' is not a power: write a number and W, mW or uW"))
}

fn parse_joules(text: &str) -> Result<f64, String> {
    parse_quantity(
        text,
        &[("J", 1.0), ("mJ", 1e-3), ("uJ", 1e-6), ("µJ", 1e-6)],
    )
    .ok_or_else(|| format!("'{text}' is not an energy: write a number and uJ, mJ or J"))
}

/// Reads a value in the unit that the metric's name ends in.
pub fn parse_amount(metric: &str, text: &str) -> Result<f64, String> {
    let count = |text| {
        parse_quantity(text, &[("", 1.0)]).ok_or(format!("'{text}' is not a number from 0 up"))
    };
    let per_second = text.trim().trim_end_matches("/s");
    match metric.rsplit('_').next() {
        _ if metric.ends_with("bytes_per_s") => Ok(parse_size(per_second)? as f64),
        _ if metric.ends_with("_per_s") => count(per_second),
        Some("s") => Ok(parse_duration(text)?.as_secs_f64()),
        Some("bytes") => Ok(parse_size(text)? as f64),
        Some("j") => parse_joules(text),
        Some("w") => count(text).or_else(|_| parse_watts(text)),
        _ => count(text),
    }
}
