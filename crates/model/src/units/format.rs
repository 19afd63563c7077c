//! Amounts as users read them.

use super::{SIZE_UNITS, Unit};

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

impl Unit {
    /// A value in the multiple that suits it.
    pub fn format(self, value: f64) -> String {
        match self {
            Self::Seconds => format_seconds(value),
            Self::Bytes => format_bytes(value),
            Self::Joules => format_si(value, "J"),
            Self::Watts => format_si(value, "W"),
            Self::BytesPerSecond => format_si(value, "B/s"),
            Self::PerSecond => format!("{}/s", format_number(value)),
            Self::SecondsPerByte => format_si(value, "s/B"),
            Self::JoulesPerByte => format_si(value, "J/B"),
            Self::Count => format_number(value),
        }
    }
}

/// A value in the unit of the metric with this name.
pub fn format_amount(metric: &str, value: f64) -> String {
    crate::metric::of(metric).unit.format(value)
}

pub fn format_seconds(seconds: f64) -> String {
    TimeUnit::suiting(seconds).format(seconds)
}

/// A time that someone waits through.
pub fn format_wait(seconds: f64) -> String {
    match seconds {
        7200.0.. => format!("{:.1} h", seconds / 3600.0),
        120.0.. => format!("{:.0} min", seconds / 60.0),
        1.0.. => format!("{seconds:.0} s"),
        _ => format_seconds(seconds),
    }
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

/// With the SI prefix that suits the value.
pub fn format_si(value: f64, symbol: &str) -> String {
    let (size, unit) = si_unit(value, symbol);
    format!("{} {unit}", format_number(value / size))
}

/// The multiple that leaves from one to three digits before the point, and its name.
pub fn si_unit(value: f64, symbol: &str) -> (f64, String) {
    let suits = |(size, _): &(f64, &str)| value.abs() >= size * 0.9995 || *size == 1e-9;
    let found = PREFIXES.into_iter().find(suits).filter(|_| value != 0.0);
    match found.unwrap_or((1.0, "")) {
        // As the flags write it.
        (size, "k") if symbol.starts_with('B') => (size, format!("K{symbol}")),
        (size, prefix) => (size, format!("{prefix}{symbol}")),
    }
}

/// A difference, with a plus sign where it is above 0.
pub fn signed(difference: f64, format: impl Fn(f64) -> String) -> String {
    let sign = if difference > 0.0 { "+" } else { "" };
    format!("{sign}{}", format(difference))
}

/// "1 block", "2 blocks".
pub fn plural(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(0);
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", format_count(count as f64))
}

/// In hours, days or years.
pub fn format_life(seconds: f64) -> String {
    match seconds / 86_400.0 {
        days @ ..2.0 => format!("{} hours", format_number(days * 24.0)),
        days @ ..1000.0 => format!("{} days", format_number(days)),
        days => format!("{} years", format_number(days / 365.25)),
    }
}
