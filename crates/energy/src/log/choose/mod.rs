//! Decides which columns to read and in which units, or says what would settle it.

mod columns;
mod meters;
mod scales;
mod times;

use anyhow::{Context, Result, ensure};

use self::meters::Format;
use super::clock::Clock;
use super::column::Column;
use super::decimal::Mark;
use super::heading::{Heading, Quantity, Unit};
use super::table::{Table, names};
use super::{Decimal, EnergyKind, Options, Reading, UsedColumn, cells};

pub enum Power {
    Watts(Column),
    /// A current, and the voltage that was given for it.
    AtVolts(Column, f64),
    /// A current and a voltage.
    Product(Column, Column),
}

pub struct Layout {
    pub clock: Clock,
    pub energy: Option<(Column, EnergyKind)>,
    /// Nothing says that the energy is a running total, so it must rise as one.
    pub is_kind_inferred: bool,
    /// Beside a running total, it only fills in what the total's digits cannot show.
    pub power: Option<Power>,
    /// The columns of that power, to be named if it does.
    pub refining: Vec<UsedColumn>,
    /// The column, and the pin's place in it where it packs eight.
    pub marker: Option<(usize, Option<usize>)>,
    /// The column of energy, power or current, and the last column of all that are read.
    pub measure_index: usize,
    pub last_index: usize,
    /// The counter was 0 at time 0, before the first row.
    pub counts_from_zero: bool,
    pub is_battery: bool,
    /// A discharge is negative, unless the user says otherwise.
    pub is_android: bool,
    /// A flag gives a column another unit than its heading does.
    pub overrules_heading: bool,
    pub reading: Reading,
}

struct Chooser<'a> {
    table: &'a Table,
    /// The table before this one, in a joined log.
    earlier: Option<&'a Table>,
    options: &'a Options,
    /// With what the cells and the meter's format add to them.
    headings: Vec<Heading>,
    format: Format,
    last_index: usize,
    overrules_heading: bool,
    reading: Reading,
}

pub fn layout(
    table: &Table,
    file_name: &str,
    options: &Options,
    earlier: Option<&Table>,
) -> Result<Layout> {
    let layout = choose(Chooser::new(table, file_name, options, earlier));
    if !table.has_spare_words() {
        return layout;
    }
    let (words, cells) = (table.width(), table.sample[0].len());
    layout.context(format!(
        "its header has {words} words but its rows have {cells} cells, so a space in a heading may \
         shift the others"
    ))
}

fn choose(mut chooser: Chooser) -> Result<Layout> {
    let options = chooser.options;
    let (quantity, index) = chooser.measure()?;
    let clock = chooser.clock(chooser.time_column()?)?;
    let (mut energy, mut power, mut refining) = (None, None, Vec::new());
    if quantity == Quantity::Energy {
        let column = chooser.column(quantity, index)?;
        let kind = chooser.energy_kind(index).unwrap_or(EnergyKind::Cumulative);
        if kind == EnergyKind::Cumulative && options.energy.column.is_none() {
            let listed = chooser.reading.columns.len();
            let beside = chooser.beside_total(index);
            power = beside.and_then(|(quantity, index)| chooser.power(quantity, index).ok());
            refining = chooser.reading.columns.split_off(listed);
        }
        energy = Some((column, kind));
    } else {
        power = Some(chooser.power(quantity, index)?);
    }
    let marker = options.marker.as_deref().map(|name| chooser.marker(name));
    chooser.refuse_shifted_headings()?;
    Ok(Layout {
        counts_from_zero: energy.is_some()
            && chooser.format == Format::PowerGadget
            && matches!(clock, Clock::Numbers(..)),
        clock,
        is_kind_inferred: energy.is_some() && chooser.energy_kind(index).is_none(),
        energy,
        power,
        refining,
        marker: marker.transpose()?,
        measure_index: index,
        last_index: chooser.last_index,
        is_battery: chooser.format == Format::Android
            || chooser.headings[index].has_any("battery batt"),
        is_android: chooser.format == Format::Android && quantity == Quantity::Current,
        overrules_heading: chooser.overrules_heading,
        reading: chooser.reading,
    })
}

impl Layout {
    pub fn has_stamps(&self) -> bool {
        matches!(self.clock, Clock::Stamps(_))
    }
}

impl<'a> Chooser<'a> {
    fn new(
        table: &'a Table,
        file_name: &str,
        options: &'a Options,
        earlier: Option<&'a Table>,
    ) -> Self {
        let mut headings = table.headings.clone();
        let known = meters::recognise(&mut headings, file_name);
        let mut chooser = Self {
            table,
            earlier,
            options,
            headings,
            format: known.map_or(Format::Other, |(format, _)| format),
            last_index: 0,
            overrules_heading: false,
            reading: Reading {
                recognised: known.map(|(_, name)| name.to_owned()),
                ..Reading::default()
            },
        };
        for (index, heading) in table.headings.iter().enumerate() {
            // A column that says `10 W` but has no such heading may be a setting or a name.
            let is_telling = |unit: &Unit| {
                let rivals = match Quantity::MEASURES.contains(&unit.quantity) {
                    true => &Quantity::MEASURES[..],
                    false => &[unit.quantity],
                };
                heading.unit.is_none()
                    && (heading.quantity.is_some() || !names(&table.headings, rivals))
            };
            if let Some(unit) = chooser.unit_in_cells(index).filter(is_telling) {
                chooser.headings[index] = Heading {
                    text: heading.text.clone(),
                    ..Heading::read(&format!("{} ({})", heading.text, unit.name))
                };
            }
        }
        chooser
    }

    fn power(&mut self, quantity: Quantity, index: usize) -> Result<Power> {
        if quantity == Quantity::Power {
            return self.column(quantity, index).map(Power::Watts);
        }
        if let Some(volts) = self.options.voltage_v {
            self.reading.voltage_v = Some(volts);
            return Ok(Power::AtVolts(self.column(quantity, index)?, volts));
        }
        let voltage = self.voltage_column(index)?;
        Ok(Power::Product(
            self.column(quantity, index)?,
            self.column(Quantity::Voltage, voltage)?,
        ))
    }

    /// Between spaces, a heading of two words puts the headings after it over the wrong cells.
    fn refuse_shifted_headings(&self) -> Result<()> {
        if !self.table.has_spare_words() {
            return Ok(());
        }
        let in_use = &self.table.headings[..=self.last_index];
        let is_whole = |(index, heading): (usize, &Heading)| {
            (heading.quantity).is_some_and(|quantity| !names(&in_use[..index], &[quantity]))
        };
        let numbered = (Quantity::ALL.iter())
            .filter_map(|quantity| self.options.wanted(*quantity).column.as_ref())
            .chain(&self.options.marker)
            .filter(|name| name.parse::<usize>().is_ok());
        ensure!(
            in_use.iter().enumerate().all(is_whole)
                || numbered.count() >= self.reading.columns.len(),
            "give each column's number and unit, with --time-column, --power-column, --power-unit \
             and the like"
        );
        Ok(())
    }

    fn has_unit_column(&self, index: usize) -> bool {
        let words = self
            .table
            .headings
            .get(index + 1)
            .map(|next| &next.words[..]);
        matches!(words, Some([.., last]) if last == "unit" || last == "units")
            && (self.table.column(index + 1).next()).is_some_and(|cell| cells::unit(cell).is_some())
    }

    /// The first unit that stands with the column's numbers.
    fn unit_in_cells(&self, index: usize) -> Option<Unit> {
        let of_number = |cell| match cells::split_unit(cell) {
            (_, []) => None,
            (digits, suffix) => cells::number(digits, Decimal::Point).and(cells::unit(suffix)),
        };
        match self.has_unit_column(index) {
            true => self.table.column(index + 1).find_map(cells::unit),
            false => self.table.column(index).find_map(of_number),
        }
    }

    /// The first rows' numbers, scaled by any unit in their own cells.
    fn numbers(&self, index: usize) -> Vec<f64> {
        let decimal = Mark::of(self.table, index, self.options.decimal).decimal();
        let number = |cell| {
            let (digits, suffix) = cells::split_unit(cell);
            let scale = match suffix {
                [] => 1.0,
                _ => cells::unit(suffix)?.scale,
            };
            Some(cells::number(digits, decimal)? * scale)
        };
        self.table.column(index).filter_map(number).collect()
    }

    fn note(&mut self, role: &str, index: usize, unit: String) {
        let unit_columns = usize::from(self.has_unit_column(index));
        self.last_index = self.last_index.max(index + unit_columns);
        self.reading.columns.push(UsedColumn {
            role: role.to_owned(),
            name: self.headings[index].text.clone(),
            unit,
        });
    }
}
