//! What a chart's numbers count, and how they are written.

use tlscost_model::metric;
use tlscost_model::units::{self, format_bytes, format_number, format_seconds, si_unit};

/// What the numbers of a chart count.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Unit {
    Seconds,
    Bytes,
    /// One figure over another, written as `1.5×`.
    Ratio,
    /// From 0 to 1, written as a percentage.
    Fraction,
    /// A symbol that takes SI prefixes, such as `J`, `W` or `B/s`.
    Si(&'static str),
    /// A noun that takes no prefix, such as `requests/s`. It may be empty.
    Count(&'static str),
}

impl Unit {
    /// The unit of the metric with this name.
    pub fn of(name: &str) -> Self {
        match metric::of(name).unit {
            units::Unit::Seconds => Self::Seconds,
            units::Unit::Bytes => Self::Bytes,
            units::Unit::Joules => Self::Si("J"),
            units::Unit::Watts => Self::Si("W"),
            units::Unit::BytesPerSecond => Self::Si("B/s"),
            units::Unit::PerSecond => Self::Count("/s"),
            units::Unit::SecondsPerByte => Self::Si("s/B"),
            units::Unit::JoulesPerByte => Self::Si("J/B"),
            units::Unit::Count => Self::Count(""),
        }
    }

    /// The value, with the prefix that suits it.
    pub fn format(self, value: f64) -> String {
        match self {
            Self::Seconds => format_seconds(value),
            Self::Bytes => format_bytes(value),
            Self::Count(_) if value.fract() == 0.0 => self.tick(value, value),
            _ => {
                let (size, suffix) = self.suiting(value);
                format_number(value / size) + &suffix
            }
        }
    }

    /// A round value without trailing zeros, in the multiple that suits `largest`.
    pub(crate) fn tick(self, value: f64, largest: f64) -> String {
        let (size, suffix) = self.suiting(largest);
        let number = value / size;
        if number.abs() >= 1e4 {
            return format_number(number) + &suffix;
        }
        // Adding zero turns a negative zero into a plain one.
        format!("{}{suffix}", (number * 1e6).round() / 1e6 + 0.0)
    }

    fn suiting(self, value: f64) -> (f64, String) {
        let prefixed = |symbol: &str, magnitude: f64| {
            let (size, unit) = si_unit(magnitude, symbol);
            (size, format!(" {unit}"))
        };
        match self {
            Self::Seconds => prefixed("s", value.abs().min(1.0)),
            Self::Bytes => prefixed("B", value.abs().max(1.0)),
            Self::Si(symbol) => prefixed(symbol, value.abs()),
            Self::Ratio => (1.0, "×".to_owned()),
            Self::Fraction => (0.01, "%".to_owned()),
            Self::Count("") => (1.0, String::new()),
            Self::Count(noun) => (1.0, format!(" {noun}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_ticks_carry_their_unit() {
        assert_eq!(Unit::of("modelled_energy_j").format(0.0123), "12.3 mJ");
        assert_eq!(Unit::of("throughput_bytes_per_s").format(2e6), "2.00 MB/s");
        assert_eq!(Unit::of("throughput_bytes_per_s").format(2e3), "2.00 KB/s");
        assert_eq!(Unit::Fraction.tick(0.03, 0.1), "3%");
        assert_eq!(Unit::Seconds.tick(0.0005, 0.002), "0.5 ms");
        assert_eq!(Unit::Seconds.tick(-0.0, 3000.0), "0 s");
        assert_eq!(Unit::Bytes.tick(1500.0, 2000.0), "1.5 KB");
    }
}
