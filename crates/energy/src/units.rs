//! Volts, watts and joules, as users type them and as they read them.

use tlscost_model::units::{AmountError, format_si, parse_quantity};

/// Why a flag's text is not the value that was asked for.
#[derive(Debug, thiserror::Error)]
pub enum ValueError {
    #[error("'{0}' is not a voltage above 0: write 3.3V or 3300mV")]
    Voltage(String),
    #[error("'{0}' is not a battery: write 410mAh@3.8V, with the voltage, or 1.5Wh")]
    Battery(String),
    #[error("'{0}' is not a tail: write its length and power, as in 5s@60mW")]
    Tail(String),
    #[error("write a power (12mW), a stretch of the log (0s..2s) or 'unmarked'")]
    Idle,
    /// Holds the units that would do.
    #[error("choose from {}", .0.join(", "))]
    Unit(Vec<&'static str>),
    #[error("write a number from 0.001 to 1000000")]
    Factor,
    #[error(transparent)]
    Amount(#[from] AmountError),
}

pub fn parse_volts(text: &str) -> Result<f64, ValueError> {
    parse_quantity(text, &[("", 1.0), ("V", 1.0), ("mV", 1e-3)])
        .filter(|volts| *volts > 0.0)
        .ok_or_else(|| ValueError::Voltage(text.into()))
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
