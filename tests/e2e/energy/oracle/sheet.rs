//! The ways in which a table is saved: its separator, numbers, units, titles and footers.

use fastrand::Rng;

use super::Case;
use crate::support::pick;

pub type Answers = Vec<(&'static str, String)>;

pub struct Column {
    heading: String,
    /// For a second row of the header.
    unit: &'static str,
    cells: Vec<String>,
    /// It stays on the right of the column before it.
    is_tied: bool,
}

impl Column {
    pub fn plain(heading: &str, cells: impl Iterator<Item = String>) -> Self {
        Self {
            heading: heading.to_owned(),
            unit: "",
            cells: cells.collect(),
            is_tied: false,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Units {
    InBrackets,
    AfterName,
    SecondRow,
    InCells,
    OwnColumn,
    Nowhere,
}

pub struct Sheet {
    separator: char,
    has_comma: bool,
    grouping: Option<char>,
    /// As `%.3f` writes them, so that `30.073` looks like a grouped number.
    has_three_decimals: bool,
    units: Units,
}

impl Sheet {
    pub fn new(rng: &mut Rng, has_comma: bool, may_lack_units: bool) -> Self {
        use Units::*;
        let places = [
            InBrackets, InBrackets, AfterName, SecondRow, InCells, OwnColumn, Nowhere,
        ];
        let other_mark = if has_comma { '.' } else { ',' };
        let separator = pick(rng, &[',', ',', ';', ';', '\t', '|', ' ']);
        // A semicolon implies a decimal comma, and a comma, bar or space implies a decimal point.
        let is_implied = if has_comma { ",| " } else { ";" }.contains(separator);
        let grouping = pick(rng, &[None, None, Some(other_mark), Some('\u{a0}')]);
        Self {
            separator,
            has_comma,
            grouping: grouping.filter(|mark| !(is_implied && *mark == other_mark)),
            has_three_decimals: rng.bool(),
            units: pick(rng, &places[..places.len() - usize::from(!may_lack_units)]),
        }
    }

    /// A column in one of `units`, and the column of its units if it has one.
    pub fn quantity(
        &self,
        rng: &mut Rng,
        name: &str,
        units: &[(&'static str, f64)],
        values: &[f64],
        digits: i32,
        answers: &mut Answers,
    ) -> Vec<Column> {
        let (unit, scale) = pick(rng, units);
        let is_ranging = matches!(self.units, Units::InCells | Units::OwnColumn);
        let own = Vec::from_iter(values.iter().map(|_| match is_ranging {
            true => pick(rng, units),
            false => (unit, scale),
        }));
        let cells = values.iter().zip(&own).map(|(value, (unit, scale))| {
            let number = self.number(value / scale, digits);
            match self.units {
                Units::InCells => format!("{number} {unit}"),
                _ => number,
            }
        });
        let mut columns = vec![Column::plain(name, cells)];
        match self.units {
            Units::InBrackets => columns[0].heading += &format!(" ({unit})"),
            Units::AfterName => columns[0].heading = format!("{}_{unit}", name.to_lowercase()),
            Units::SecondRow => columns[0].unit = unit,
            Units::InCells => {}
            Units::OwnColumn => columns.push(Column {
                is_tied: true,
                ..Column::plain("Unit", own.iter().map(|(unit, _)| unit.to_string()))
            }),
            Units::Nowhere => {
                let flags = [
                    "--time-unit",
                    "--power-unit",
                    "--current-unit",
                    "--voltage-unit",
                    "--energy-unit",
                ];
                let flag = flags.iter().find(|it| it.contains(&name.to_lowercase()));
                answers.push((flag.unwrap(), unit.to_owned()));
            }
        }
        columns
    }

    /// With this many significant digits.
    pub fn number(&self, value: f64, digits: i32) -> String {
        let rounded: f64 = format!("{value:.*e}", digits as usize - 1).parse().unwrap();
        let text = match self.has_three_decimals && digits == 5 && value >= 10.0 {
            true => format!("{value:.3}"),
            false => rounded.to_string(),
        };
        let (whole, fraction) = text.split_once('.').unwrap_or((&text, ""));
        let mut number = String::new();
        for (place, digit) in whole.chars().enumerate() {
            number.extend(
                self.grouping
                    .filter(|_| place > 0 && (whole.len() - place) % 3 == 0),
            );
            number.push(digit);
        }
        if !fraction.is_empty() {
            number.push(if self.has_comma { ',' } else { '.' });
        }
        number + fraction
    }

    pub fn write(&self, rng: &mut Rng, columns: Vec<Column>, is_last: bool, case: &mut Case) {
        let mut groups = Vec::from_iter(columns.chunk_by(|_, next| next.is_tied));
        if rng.bool() {
            rng.shuffle(&mut groups);
        }
        let columns = Vec::from_iter(groups.into_iter().flatten());
        let (has_index, is_careless) = (rng.u8(..40) == 0, rng.u8(..10) == 0);
        let is_careless = is_careless && self.separator == ',' && !self.has_comma;
        let line = |cell_of: &dyn Fn(&Column) -> &str, is_careless: bool| {
            let cells = columns.iter().map(|column| match cell_of(column) {
                "" if self.separator == ' ' => "-".to_owned(),
                cell if cell.contains(self.separator) && !is_careless => format!("\"{cell}\""),
                cell => cell.to_owned(),
            });
            Vec::from_iter(cells).join(&self.separator.to_string()) + "\n"
        };
        case.log += pick(
            rng,
            &[
                "",
                "",
                "Bench 4, second try\n\n",
                "# Exported: 2024-03-01\n",
            ],
        );
        case.log += &line(&|column| &column.heading, false);
        if self.units == Units::SecondRow {
            case.log += &line(&|column| column.unit, false);
        }
        for row in 0..columns[0].cells.len() {
            if has_index {
                case.log += &format!("{row}{}", self.separator);
            }
            case.log += &line(&|column| &column.cells[row], is_careless);
        }
        case.has_extra_cell |= has_index || is_careless;
        if is_last && columns.len() > 1 && rng.u8(..4) == 0 {
            let footer = pick(
                rng,
                &["\nTotal,512\n", "\nSamples,Mean\n120,15\n", "End of log\n"],
            );
            case.log += &footer.replace(',', &self.separator.to_string());
        }
    }
}
