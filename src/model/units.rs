//! Sizes, durations and other amounts, as users type them and as they read them.

use std::time::Duration;

/// The most values that one range of sizes may expand to.
const MAX_RANGE_VALUES: u64 = 20_000;
const MAX_DURATION_S: f64 = 366.0 * 86_400.0;

const SIZE_UNITS: [(&str, f64); 10] = [
    ("", 1.0),
    ("B", 1.0),
    ("KB", 1e3),
    ("MB", 1e6),
    ("GB", 1e9),
    ("TB", 1e12),
    ("KiB", 1024.0),
    ("MiB", 1_048_576.0),
    ("GiB", 1_073_741_824.0),
    ("TiB", 1_099_511_627_776.0),
];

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

const PREFIXES: [(f64, &str); 8] = [
    (1e12, "T"),
    (1e9, "G"),
    (1e6, "M"),
    (1e3, "k"),
    (1.0, ""),
    (1e-3, "m"),
    (1e-6, "µ"),
    (1e-9, "n"),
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

/// A value with the unit that the metric's name ends in.
pub fn format_amount(metric: &str, value: f64) -> String {
    match metric.rsplit('_').next() {
        _ if metric.ends_with("bytes_per_s") => format_si(value, "B/s"),
        _ if metric.ends_with("_per_s") => format!("{}/s", format_number(value)),
        Some("s") => format_seconds(value),
        Some("bytes") => format_bytes(value),
        Some("j") => format_si(value, "J"),
        Some("w") => format_si(value, "W"),
        _ => format_number(value),
    }
}

/// With the SI prefix that suits the value.
pub fn format_si(value: f64, symbol: &str) -> String {
    let suits = |(size, _): &&(f64, &str)| value.abs() >= size * 0.9995 || *size == 1e-9;
    let (size, prefix) = PREFIXES
        .iter()
        .find(suits)
        .filter(|_| value != 0.0)
        .unwrap_or(&(1.0, ""));
    format!("{} {prefix}{symbol}", format_number(value / size))
}

/// A difference, with a plus sign where it is above 0.
pub fn signed(difference: f64, format: impl Fn(f64) -> String) -> String {
    let sign = if difference > 0.0 { "+" } else { "" };
    format!("{sign}{}", format(difference))
}

/// A unit of time chosen once, so that figures that are read together share it.
#[derive(Clone, Copy)]
pub struct TimeUnit {
    pub name: &'static str,
    pub per_second: f64,
}

impl TimeUnit {
    pub fn suiting(seconds: f64) -> Self {
        let (name, per_second) = match seconds.abs() {
            s if s < 1e-3 => ("µs", 1e6),
            s if s < 10.0 => ("ms", 1e3),
            _ => ("s", 1.0),
        };
        Self { name, per_second }
    }

    pub fn number(self, seconds: f64) -> String {
        format_number(seconds * self.per_second)
    }

    pub fn format(self, seconds: f64) -> String {
        format!("{} {}", self.number(seconds), self.name)
    }
}

pub fn format_seconds(seconds: f64) -> String {
    TimeUnit::suiting(seconds).format(seconds)
}

/// Three significant digits, or the whole number where it has more.
pub fn format_number(value: f64) -> String {
    match value.abs() {
        0.0 => "0".to_owned(),
        v if v >= 99.95 => format_count(value),
        v if v >= 9.995 => format!("{value:.1}"),
        v if v >= 0.9995 => format!("{value:.2}"),
        _ => format!("{value:.3}"),
    }
}

/// The nearest whole number, with thousands marked whatever the locale.
pub fn format_count(value: f64) -> String {
    let digits = format!("{:.0}", value.abs());
    let mut text = String::from(if value.round() < 0.0 { "-" } else { "" });
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Exact below ten megabytes, where single bytes still tell something.
pub fn format_bytes(bytes: f64) -> String {
    match bytes.abs() {
        b if b < 1e7 => format!("{} B", format_count(bytes)),
        b if b < 1e10 => format!("{} MB", format_number(bytes / 1e6)),
        _ => format!("{} GB", format_number(bytes / 1e9)),
    }
}

/// A size in the largest unit that states it exactly.
pub fn format_size(bytes: u64) -> String {
    let exact = SIZE_UNITS[2..]
        .iter()
        .map(|&(name, scale)| (scale as u64, name))
        .filter(|&(scale, _)| bytes > 0 && bytes.is_multiple_of(scale))
        .max();
    match exact {
        Some((scale, name)) => format!("{} {name}", bytes / scale),
        None => format!("{bytes} B"),
    }
}

/// "1 block", "2 blocks".
pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(0);
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", format_count(count as f64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decimal_and_binary_sizes_differ() {
        assert_eq!(parse_size("10KB"), Ok(10_000));
        assert_eq!(parse_size(" 10 kib "), Ok(10_240));
        assert_eq!(parse_size("4.5KB"), Ok(4_500));
        for wrong in ["", "10K", "-1", "1.5", "1e3", "KiB", "1.2.3"] {
            assert!(parse_size(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn ranges_include_both_ends_and_are_bounded() {
        let sizes = parse_sizes("1KiB..1MiB:1KiB").unwrap();
        assert_eq!((sizes.len(), sizes[0], sizes[1023]), (1024, 1024, 1 << 20));
        assert!(parse_sizes("1..1TB:1").unwrap_err().contains("limit"));
        for wrong in ["2..1:1", "1..2:0", "1..2"] {
            assert!(parse_sizes(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn durations_need_a_unit() {
        assert_eq!(parse_duration("80ms"), Ok(Duration::from_millis(80)));
        assert_eq!(parse_duration("1.5min"), Ok(Duration::from_secs(90)));
        for wrong in ["80", "-1s", "999999d", "infs"] {
            assert!(parse_duration(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn figures_are_rounded_for_reading() {
        assert_eq!(format_seconds(0.000_612_3), "612 µs");
        assert_eq!(format_seconds(-0.012_34), "-12.3 ms");
        assert_eq!(format_bytes(1_061_300.0), "1,061,300 B");
        assert_eq!(format_count(-0.2), "0");
        assert_eq!(format_size(1_024_000), "1000 KiB");
        assert_eq!(format_size(200_000_000), "200 MB");
    }

    #[test]
    fn a_metrics_name_gives_its_unit() {
        for (metric, typed, shown) in [
            ("throughput_bytes_per_s", "2MB/s", "2.00 MB/s"),
            ("requests_per_s", "1500", "1,500/s"),
            ("energy_j", "0.25uJ", "250 nJ"),
            ("energy_j", "999.9mJ", "1.00 J"),
            ("energy_j", "0J", "0 J"),
            ("phase_data_w", "50mW", "50.0 mW"),
            ("total_s", "2ms", "2.00 ms"),
        ] {
            assert_eq!(
                format_amount(metric, parse_amount(metric, typed).unwrap()),
                shown
            );
        }
    }

    #[test]
    fn counts_pass_32_bits() {
        assert_eq!(plural(1_u64 << 32 | 1, "packet"), "4,294,967,297 packets");
    }
}
