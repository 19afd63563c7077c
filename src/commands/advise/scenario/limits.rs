//! The limits that a choice must keep to.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tlscost_model::units::{format_life, format_number, format_seconds, format_si};

use super::ledger::Ledger;
use super::{DAY_S, YEAR_S};

/// Each in its base unit.
pub type Limits = BTreeMap<Limit, f64>;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// The least, in seconds.
    BatteryLife,
    /// The most in 30 days, with the packets' headers.
    MonthlyBytes,
    /// The most that the client's TLS library may take, in bytes.
    Ram,
    /// The time within which 99 in 100 transactions must end, in seconds.
    Latency,
    /// The most that the server may keep busy.
    Cores,
}

/// A limit beside the figure of one candidate.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Checked {
    pub name: Limit,
    pub limit: f64,
    /// Null where it could not be had, or for the response time of an overloaded service. The limit then counts as missed.
    pub value: Option<f64>,
    pub met: bool,
}

impl Limit {
    pub const ALL: [Self; 5] = [
        Self::BatteryLife,
        Self::MonthlyBytes,
        Self::Ram,
        Self::Latency,
        Self::Cores,
    ];

    pub fn key(self) -> &'static str {
        match self {
            Self::BatteryLife => "battery_life",
            Self::MonthlyBytes => "monthly_bytes",
            Self::Ram => "ram",
            Self::Latency => "latency",
            Self::Cores => "cores",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::BatteryLife => "battery life",
            Self::MonthlyBytes => "data a month",
            Self::Ram => "memory",
            Self::Latency => "response time",
            Self::Cores => "cores",
        }
    }

    /// As the user would write it, without the zeros that a round limit does not need.
    pub fn format_limit(self, limit: f64) -> String {
        if self == Self::BatteryLife && limit == YEAR_S {
            return "1 year".to_owned();
        }
        let text = self.format(limit);
        let (number, unit) = text.split_at(text.find(' ').unwrap_or(text.len()));
        match number.contains('.') {
            true => format!(
                "{}{unit}",
                number.trim_end_matches('0').trim_end_matches('.')
            ),
            false => text,
        }
    }

    pub fn format(self, value: f64) -> String {
        match self {
            Self::BatteryLife if value > YEAR_S => {
                format!("{} years", format_number(value / YEAR_S))
            }
            Self::BatteryLife => format_life(value),
            Self::MonthlyBytes | Self::Ram => format_si(value, "B").replace("kB", "KB"),
            Self::Latency if value >= 1.0 => format!("{} s", format_number(value)),
            Self::Latency => format_seconds(value),
            Self::Cores => format_number(value),
        }
    }

    /// The nearest limit of two digits that this value meets, as its key takes it and in its base unit.
    pub fn eased(self, value: f64) -> (String, f64) {
        let (unit, size) = match self {
            Self::BatteryLife if value > YEAR_S => ("y", YEAR_S),
            Self::BatteryLife => ("d", DAY_S),
            Self::MonthlyBytes if value >= 1e6 => ("MB", 1e6),
            Self::MonthlyBytes | Self::Ram => ("KB", 1e3),
            Self::Latency if value >= 1.0 => ("s", 1.0),
            Self::Latency => ("ms", 1e-3),
            Self::Cores => ("", 1.0),
        };
        let step = 10_f64.powf((value / size).log10().floor() - 1.0);
        let steps = match self {
            Self::BatteryLife => (value / size / step).floor(),
            _ => (value / size / step).ceil(),
        };
        let count = (steps * step * 1e9).round() / 1e9;
        (format!("{count}{unit}"), count * size)
    }

    pub fn of(self, ledger: &Ledger) -> Option<f64> {
        match self {
            Self::BatteryLife => ledger.battery_life_s,
            Self::MonthlyBytes => Some(ledger.bytes_per_month()),
            Self::Ram => ledger.ram_bytes,
            Self::Latency => (!ledger.is_overloaded).then_some(ledger.latency_s),
            Self::Cores => ledger.cores,
        }
    }
}

impl Checked {
    /// How far the figure lies from the limit, as a share of the limit.
    pub fn gap(&self) -> f64 {
        self.value
            .map_or(0.0, |value| (value / self.limit - 1.0).abs())
    }

    /// How many times too much it needs. At most 1 where the limit is met.
    pub fn strain(&self) -> f64 {
        match (self.value, self.name) {
            (None, _) => f64::INFINITY,
            (Some(value), Limit::BatteryLife) => self.limit / value,
            (Some(value), _) => value / self.limit,
        }
    }
}

pub fn check<'a>(limits: &'a Limits, ledger: &'a Ledger) -> impl Iterator<Item = Checked> + 'a {
    limits.iter().map(|(&name, &limit)| {
        let checked = Checked {
            name,
            limit,
            value: name.of(ledger),
            met: false,
        };
        Checked {
            met: checked.strain() <= 1.0,
            ..checked
        }
    })
}
