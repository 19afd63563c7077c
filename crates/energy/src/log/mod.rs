//! A power meter's log, read as a stream: any table with time, and power, current or energy.

mod cells;
mod choose;
mod clock;
mod column;
mod counter;
mod decimal;
mod heading;
mod input;
mod order;
mod rows;
mod section;
mod stamp;
mod steps;
mod table;

use std::path::Path;

use anyhow::{Context, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tlscost_host::interrupt;
use tlscost_model::units::plural;
use tlscost_model::warning::Warning;

pub use self::heading::{Quantity, Unit};

/// What the user said about a log. Whatever is absent comes from the log itself.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    pub time: Wanted,
    pub power: Wanted,
    pub current: Wanted,
    pub energy: Wanted,
    pub voltage: Wanted,
    pub voltage_v: Option<f64>,
    pub step_s: Option<f64>,
    pub marker: Option<String>,
    pub discharge: Option<Sign>,
    pub decimal: Option<Decimal>,
    pub date_order: Option<DateOrder>,
    pub energy_kind: Option<EnergyKind>,
    /// Rows that share a timestamp divide the time until the next one.
    pub spread: bool,
}

impl Options {
    fn wanted(&self, quantity: Quantity) -> &Wanted {
        match quantity {
            Quantity::Time => &self.time,
            Quantity::Power => &self.power,
            Quantity::Current => &self.current,
            Quantity::Voltage => &self.voltage,
            Quantity::Energy => &self.energy,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Wanted {
    /// A name, or a number from 1.
    pub column: Option<String>,
    pub unit: Option<Unit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Sign {
    Positive,
    Negative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Decimal {
    Point,
    Comma,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DateOrder {
    #[value(name = "day-first")]
    Day,
    #[value(name = "month-first")]
    Month,
    #[value(name = "year-first")]
    Year,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum EnergyKind {
    Cumulative,
    PerRow,
}

/// The time from one row to the next. Times count from the log's start.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub start_s: f64,
    pub end_s: f64,
    pub start_w: f64,
    pub end_w: f64,
    /// The marker's level at the start.
    pub is_marked: bool,
}

impl Step {
    pub fn duration_s(&self) -> f64 {
        self.end_s - self.start_s
    }

    pub fn energy_j(&self) -> f64 {
        (self.start_w + self.end_w) / 2.0 * self.duration_s()
    }

    /// The part that lies in a window.
    pub fn within(&self, from_s: f64, to_s: f64) -> Option<Self> {
        if from_s <= self.start_s && self.end_s <= to_s {
            return Some(*self);
        }
        let (start_s, end_s) = (self.start_s.max(from_s), self.end_s.min(to_s));
        let slope = (self.end_w - self.start_w) / self.duration_s();
        let at = |time_s: f64| self.start_w + slope * (time_s - self.start_s);
        (start_s < end_s).then(|| Self {
            start_s,
            end_s,
            start_w: at(start_s),
            end_w: at(end_s),
            ..*self
        })
    }
}

/// How a log was read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Reading {
    /// The meter's software, where the header shows it.
    pub recognised: Option<String>,
    pub columns: Vec<UsedColumn>,
    /// The voltage that was given for a log of current.
    pub voltage_v: Option<f64>,
    pub method: String,
    /// The rows that were used.
    pub rows: u64,
    pub repeated_timestamps: u64,
    /// The plain mean of the rows, whatever their times. Null for a log of energy.
    pub mean_of_all_rows_w: Option<f64>,
    /// The log's start in seconds since 1970, if it has dates. One without a zone is taken as UTC.
    pub started_unix_s: Option<f64>,
    /// What the last digit of a running total is worth, where no power stands beside it.
    #[serde(skip)]
    pub resolution_j: f64,
    #[serde(skip)]
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UsedColumn {
    /// `time`, `date`, `power`, `current`, `voltage`, `energy` or `marker`.
    pub role: String,
    pub name: String,
    pub unit: String,
}

/// Hands each step to `take`, in order of time. Memory does not grow with the log.
pub fn read(path: &Path, options: &Options, take: impl FnMut(Step)) -> Result<Reading> {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let reading = input::Input::open(path).and_then(|it| rows::read(it, &file_name, options, take));
    interrupt::check()?;
    reading.with_context(|| format!("cannot use {}", path.display()))
}

impl Reading {
    /// The columns and units that were used, in a sentence.
    pub fn describe(&self) -> String {
        let column =
            |used: &UsedColumn| format!("{} from '{}' ({})", used.role, used.name, used.unit);
        let mut parts: Vec<String> = self.columns.iter().map(column).collect();
        parts.extend(
            self.voltage_v
                .map(|volts| format!("a given voltage of {volts} V")),
        );
        let kind = (self.recognised.as_ref()).map_or(String::new(), |name| format!(" of {name}"));
        let rows = plural(self.rows as usize, "row");
        format!(
            "Read {rows}{kind}: {}. The energy is by {}.",
            parts.join("; "),
            self.method
        )
    }
}
