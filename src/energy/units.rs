//! Volts, watts and joules, as users type them and as they read them.

use crate::model::units::{format_number, parse_quantity};

pub fn parse_volts(text: &str) -> Result<f64, String> {
    parse_quantity(text, &[("", 1.0), ("V", 1.0), ("mV", 1e-3)])
        .filter(|volts| *volts > 0.0)
        .ok_or_else(|| format!("'{text}' is not a voltage above 0: write 3.3V or 3300mV"))
}

pub fn parse_watts(text: &str) -> Result<f64, String> {
    parse_quantity(
        text,
        &[("W", 1.0), ("mW", 1e-3), ("uW", 1e-6), ("µW", 1e-6)],
    )
    .ok_or_else(|| format!("'{text}' is not a power: write a number and W, mW or uW"))
}

pub fn format_joules(joules: f64) -> String {
    with_prefix(joules, "J")
}

pub fn format_watts(watts: f64) -> String {
    with_prefix(watts, "W")
}

fn with_prefix(value: f64, unit: &str) -> String {
    let (prefix, scale) = match value.abs() {
        v if v >= 1.0 || v == 0.0 => ("", 1.0),
        v if v >= 1e-3 => ("m", 1e3),
        v if v >= 1e-6 => ("µ", 1e6),
        _ => ("n", 1e9),
    };
    format!("{} {prefix}{unit}", format_number(value * scale))
}

/// A share from 0 to 1 as a percentage with three significant digits, however small it is.
pub fn format_share(share: f64) -> String {
    let percent = share * 100.0;
    let decimals = (2.0 - percent.abs().log10().floor()).clamp(0.0, 12.0) as usize;
    format!("{percent:.decimals$}%")
}
