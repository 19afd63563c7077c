//! Decides which columns to read and in which units, or says what would settle it.

mod columns;
mod scales;

use anyhow::Result;

pub use self::scales::UNIX_TIMES_S;
use super::heading::{Heading, Quantity};
use super::table::Table;
use super::{Decimal, EnergyKind, Options, Reading, UsedColumn, Wanted, cells};
use crate::model::summary::Warning;

/// What marks each meter's header, in the form of [`Heading::key`].
const FORMATS: [(Format, &str, &[&str]); 11] = [
    (
        Format::PowerGadget,
        "Intel Power Gadget",
        &["elapsedtimesec", "cumulativeprocessorenergy0joules"],
    ),
    (Format::EnergiBridge, "EnergiBridge", &["delta", "time"]),
    (
        Format::PowerJoular,
        "PowerJoular",
        &["date", "cpuutilization"],
    ),
    (
        Format::Android,
        "Android battery",
        &["batterypropertycurrentnow"],
    ),
    (
        Format::MonsoonPython,
        "Monsoon (Python)",
        &["timems", "mainma"],
    ),
    (
        Format::MonsoonPython,
        "Monsoon (Python)",
        &["timems", "usbma"],
    ),
    (
        Format::MonsoonPython,
        "Monsoon (Python)",
        &["timems", "auxma"],
    ),
    (Format::Other, "Monsoon PowerTool", &["mainavgpowermw"]),
    (Format::Other, "Nordic PPK2", &["timestampms", "currentua"]),
    (Format::Otii, "Otii", &["timestamp", "value"]),
    (
        Format::Joulescope,
        "Joulescope",
        &["current", "voltage", "power", "charge", "energy"],
    ),
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    PowerGadget,
    EnergiBridge,
    PowerJoular,
    Android,
    MonsoonPython,
    Otii,
    Joulescope,
    Other,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub index: usize,
    pub scale: f64,
}

#[derive(Clone, Copy)]
pub enum Clock {
    Numbers(Column),
    Stamps(usize),
    EverySeconds(f64),
}

pub struct Layout {
    pub decimal: Decimal,
    pub clock: Clock,
    pub value: Column,
    /// Multiplies the value, where that is a current and the log has the voltage.
    pub voltage: Option<Column>,
    pub energy_kind: Option<EnergyKind>,
    /// The counter was 0 at time 0, before the first row.
    pub counts_from_zero: bool,
    pub is_battery: bool,
    /// A discharge is negative, unless the user says otherwise.
    pub is_android: bool,
    /// The column, and the pin's place in it where it packs eight.
    pub marker: Option<(usize, Option<usize>)>,
    pub reading: Reading,
}

struct Chooser<'a> {
    table: &'a Table,
    options: &'a Options,
    headings: Vec<Heading>,
    format: Format,
    decimal: Decimal,
    reading: Reading,
}

pub fn layout(table: &Table, file_name: &str, options: &Options) -> Result<Layout> {
    let mut chooser = Chooser::new(table, file_name, options);
    let (quantity, index) = chooser.measure()?;
    let time = chooser.time_column()?;
    let wants_voltage = quantity == Quantity::Current && options.voltage_v.is_none();
    let voltage = if wants_voltage {
        Some(chooser.voltage_column(index)?)
    } else {
        None
    };
    let used: Vec<usize> = [Some(index), time, voltage].into_iter().flatten().collect();
    chooser.decimal = options.decimal.map_or_else(|| table.decimal(&used), Ok)?;

    let clock = chooser.clock(time)?;
    let mut value = chooser.column(quantity, index)?;
    if let (Some(volts), Quantity::Current) = (options.voltage_v, quantity) {
        value.scale *= volts;
        chooser.reading.voltage_v = Some(volts);
    } else if options.voltage_v.is_some() {
        let message = format!(
            "--voltage was not needed: the log holds {}.",
            quantity.name()
        );
        chooser
            .reading
            .warnings
            .push(Warning::new("voltage_unused", message));
    }
    let is_energy = quantity == Quantity::Energy;
    Ok(Layout {
        decimal: chooser.decimal,
        clock,
        value,
        voltage: voltage
            .map(|index| chooser.column(Quantity::Voltage, index))
            .transpose()?,
        energy_kind: is_energy.then(|| chooser.energy_kind(index)).transpose()?,
        counts_from_zero: is_energy
            && chooser.format == Format::PowerGadget
            && matches!(clock, Clock::Numbers(_)),
        is_battery: chooser.format == Format::Android
            || chooser.headings[index].has_any("battery batt"),
        is_android: chooser.format == Format::Android && quantity == Quantity::Current,
        marker: options
            .marker
            .as_deref()
            .map(|name| chooser.marker(name))
            .transpose()?,
        reading: chooser.reading,
    })
}

impl<'a> Chooser<'a> {
    fn new(table: &'a Table, file_name: &str, options: &'a Options) -> Self {
        let mut headings = table.headings.clone();
        let keys: Vec<String> = headings
            .iter()
            .map(|heading| Heading::key(&heading.text))
            .collect();
        let mut known = (FORMATS.iter())
            .find(|(.., marks)| marks.iter().all(|mark| keys.iter().any(|key| key == mark)))
            .map(|(format, name, _)| (*format, *name));
        let is_waveform = |heading: &Heading| {
            [".i", ".p"]
                .iter()
                .any(|end| heading.text.to_lowercase().ends_with(end))
        };
        if known.is_none() && headings.iter().any(is_waveform) {
            known = Some((Format::Joulescope, "Joulescope"));
        }
        // Otii writes one file a channel, and names the channel only in the file's name.
        if let (Some((Format::Otii, _)), Some(value)) =
            (known, keys.iter().position(|key| key == "value"))
        {
            let name = Heading::read(&file_name.replace(['(', '['], " "));
            let channels = [
                (Quantity::Current, "current"),
                (Quantity::Power, "power"),
                (Quantity::Energy, "energy"),
                (Quantity::Voltage, "voltage vbus"),
            ];
            let named: Vec<_> = channels
                .iter()
                .filter(|(_, words)| name.has_any(words))
                .collect();
            let is_otii = name.has_any("arc ace otii main adc");
            match named[..] {
                [(quantity, _)] if is_otii => headings[value].quantity = Some(*quantity),
                _ if is_otii => {}
                _ => known = None,
            }
        }
        Self {
            table,
            options,
            headings,
            format: known.map_or(Format::Other, |(format, _)| format),
            decimal: options.decimal.unwrap_or(Decimal::Point),
            reading: Reading {
                recognised: known.map(|(_, name)| name.to_owned()),
                ..Reading::default()
            },
        }
    }

    fn wanted(&self, quantity: Quantity) -> &'a Wanted {
        match quantity {
            Quantity::Time => &self.options.time,
            Quantity::Power => &self.options.power,
            Quantity::Current => &self.options.current,
            Quantity::Voltage => &self.options.voltage,
            Quantity::Energy => &self.options.energy,
        }
    }

    fn numbers(&self, index: usize) -> Vec<f64> {
        (self.table.column(index))
            .filter_map(|cell| cells::number(cell, self.decimal))
            .collect()
    }

    fn note(&mut self, role: &str, index: usize, unit: String) {
        let name = self.headings[index].text.clone();
        self.reading.columns.push(UsedColumn {
            role: role.to_owned(),
            name,
            unit,
        });
    }
}
