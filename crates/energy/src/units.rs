//! Volts, watts and joules, as users type them and as they read them.

use tlscost_model::units::{format_si, parse_quantity};

pub fn parse_volts(text: &str) -> Result<f64, String> {
    parse_quantity(text, &[("", 1.0), ("V", 1.0), ("mV", 1e-3)])
        .filter(|volts| *volts > 0.0)
        .ok_or_else(|| format!("'{text}' is not a voltage above 0: write 3.3V or 3300mV"))
}

pub fn format_joules(joules: f64) -> String {
    // What rounding leaves of a difference between equal figures.
    format_si(if joules.abs() < 5e-13 { 0.0 } else { joules }, "J")
}

pub fn format_watts(watts: f64) -> String {
    format_si(watts, "W")
}

/// A share from 0 to 1 as a percentage with three significant digits, however small it is.
pub fn format_share(share: f64) -> String {
    let percent = share * 100.0;
    let decimals = (2.0 - percent.abs().log10().floor()).clamp(0.0, 12.0) as usize;
    format!("{percent:.decimals$}%")
}
