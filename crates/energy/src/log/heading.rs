//! What a column's heading says: the quantity, the unit, and how much of the device it covers.

use crate::units::ValueError;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantity {
    Time,
    Power,
    Current,
    Voltage,
    Energy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Unit {
    pub quantity: Quantity,
    pub name: &'static str,
    /// To seconds, watts, amperes, volts or joules.
    pub scale: f64,
}

use Quantity::{Current, Energy, Power, Time, Voltage};

/// Each unit's name comes first, then its other spellings. A plural `s` is understood.
const UNITS: [(Quantity, f64, &str); 30] = [
    (Time, 1.0, "s sec second"),
    (Time, 1e-3, "ms msec millisecond millis"),
    (Time, 1e-6, "us usec microsecond micros"),
    (Time, 1e-9, "ns nsec nanosecond nanos"),
    (Time, 60.0, "min minute"),
    (Time, 3600.0, "h hr hour"),
    (Time, 86_400.0, "day"),
    (Power, 1e3, "kW kilowatt"),
    (Power, 1.0, "W watt"),
    (Power, 1e-3, "mW mwatt milliwatt"),
    (Power, 1e-6, "uW uwatt microwatt"),
    (Power, 1e-9, "nW nanowatt"),
    (Power, 1e-12, "pW picowatt"),
    (Current, 1.0, "A amp ampere"),
    (Current, 1e-3, "mA milliamp milliampere"),
    (Current, 1e-6, "uA microamp microampere"),
    (Current, 1e-9, "nA nanoamp nanoampere"),
    (Current, 1e-12, "pA picoamp picoampere"),
    (Voltage, 1.0, "V volt"),
    (Voltage, 1e-3, "mV millivolt"),
    (Voltage, 1e-6, "uV microvolt"),
    (Energy, 1e3, "kJ kilojoule"),
    (Energy, 1.0, "J joule"),
    (Energy, 1e-3, "mJ millijoule"),
    (Energy, 1e-6, "uJ microjoule"),
    (Energy, 1e-9, "nJ nanojoule"),
    (Energy, 3.6e6, "kWh"),
    (Energy, 3600.0, "Wh"),
    (Energy, 3.6, "mWh"),
    (Energy, 3.6e-3, "uWh"),
];

/// The first that matches wins, so that "current time" is a time.
const NAMES: [(Quantity, &str); 5] = [
    (
        Time,
        "time timestamp datetime date elapsed epoch ts t uptime",
    ),
    (Energy, "energy"),
    (Power, "power pwr p"),
    (Current, "current curr i"),
    (Voltage, "voltage vbus vbat vdd vcc vin v u"),
];

/// Columns that describe the quantity without being it.
const DERIVED: &str = "min max minimum maximum peak limit std stddev factor apparent reactive \
                       remaining capacity range temperature temp state mode";
/// Higher ranks cover more of the device. A heading with none of these words has rank 0.
const RANKS: [(i8, &str); 4] = [
    (-1, "gpu dram core ia gt pp uncore usb aux average"),
    (3, "total system psys main bus supply battery now"),
    (2, "package processor pkg"),
    (1, "cpu"),
];

impl Quantity {
    pub const ALL: [Self; 5] = [Time, Power, Current, Voltage, Energy];
    /// Best first: the meter's own total is the most exact, and a current needs a voltage.
    pub const MEASURES: [Self; 3] = [Energy, Power, Current];

    pub fn name(self) -> &'static str {
        match self {
            Time => "time",
            Power => "power",
            Current => "current",
            Voltage => "voltage",
            Energy => "energy",
        }
    }

    /// For a flag's value.
    pub fn parse_unit(self, text: &str) -> Result<Unit, ValueError> {
        Unit::named(text)
            .filter(|unit| unit.quantity == self)
            .ok_or_else(|| {
                let own = UNITS.iter().filter(|(quantity, ..)| *quantity == self);
                ValueError::Unit(
                    own.filter_map(|(.., names)| names.split(' ').next())
                        .collect(),
                )
            })
    }
}

impl Unit {
    /// In any letter case: no meter logs megawatts.
    pub fn named(text: &str) -> Option<Self> {
        let find = |is_it: &dyn Fn(&'static str) -> bool| {
            let &(quantity, scale, names) = UNITS.iter().find(|unit| is_it(unit.2))?;
            let name = names.split(' ').next()?;
            Some(Self {
                quantity,
                name,
                scale,
            })
        };
        // Every cell of a log may hold a unit, so the usual spelling is tried first.
        find(&|names| {
            names
                .strip_prefix(text)
                .is_some_and(|rest| rest.starts_with(' '))
        })
        .or_else(|| {
            let text = normalise(text);
            let text = text.trim_matches(|c| !is_letter(c));
            let singular = text.strip_suffix('s').filter(|stem| stem.len() > 2);
            find(&|names| {
                (names.split(' ')).any(|name| {
                    name.eq_ignore_ascii_case(text)
                        || name.eq_ignore_ascii_case(singular.unwrap_or(text))
                })
            })
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Heading {
    pub text: String,
    /// In lower case, without the unit.
    pub words: Vec<String>,
    pub quantity: Option<Quantity>,
    pub unit: Option<Unit>,
}

impl Heading {
    pub fn read(text: &str) -> Self {
        let text = text.trim_start_matches(['#', ' ']);
        let (name, bracket) = match text.rfind(['(', '[', '（']) {
            Some(at) => (&text[..at], Some(&text[at..])),
            None => (text, None),
        };
        let mut words = words(name);
        let mut unit = bracket.and_then(|inside| {
            Unit::named(&inside.replace(' ', ""))
                .or_else(|| Unit::named(inside.split([' ', ',']).next()?))
        });
        // Alone, "min" is a minimum, and "t" or "a" could be anything.
        let trailing = words.last().and_then(|last| {
            Unit::named(last).filter(|unit| {
                let named = quantity_of(&words[..words.len() - 1]);
                let is_short = last.len() == 1 || unit.quantity == Time;
                let stands_alone = words.len() == 1 && unit.scale <= 1.0;
                named == Some(unit.quantity)
                    || (named.is_none() && (!is_short || stands_alone || unit.quantity == Voltage))
            })
        });
        if unit.is_none() && trailing.is_some() {
            unit = trailing;
            words.pop();
        }
        let mut heading = Self {
            text: text.to_owned(),
            quantity: unit.map(|unit| unit.quantity).or(quantity_of(&words)),
            words,
            unit,
        };
        let is_length_of_time =
            heading.quantity == Some(Time) && heading.has_any("delta dt interval duration period");
        if heading.has_any(DERIVED)
            || is_length_of_time
            || (heading.quantity == Some(Voltage) && heading.has_any("shunt"))
        {
            heading.quantity = None;
        }
        heading
    }

    pub fn has_any(&self, list: &str) -> bool {
        (self.words.iter())
            .any(|word| is_in(list, word.trim_end_matches(|c: char| c.is_ascii_digit())))
    }

    pub fn rank(&self) -> i8 {
        RANKS
            .iter()
            .find(|(_, list)| self.has_any(list))
            .map_or(0, |(rank, _)| *rank)
    }

    /// The heading's letters and digits in lower case, for comparing.
    pub fn key(text: &str) -> String {
        normalise(text)
            .chars()
            .filter(|c| c.is_alphanumeric())
            .collect()
    }
}

fn quantity_of(words: &[String]) -> Option<Quantity> {
    // A single letter names a quantity only at the end, as in Joulescope's "JS220.i".
    let names = |list: &str| {
        (words.iter().enumerate()).any(|(index, word)| {
            let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
            (stem.len() > 1 || index + 1 == words.len()) && is_in(list, stem)
        })
    };
    NAMES
        .iter()
        .find(|(_, list)| names(list))
        .map(|(quantity, _)| *quantity)
}

pub fn is_in(list: &str, word: &str) -> bool {
    list.split_ascii_whitespace().any(|known| known == word)
}

/// Splits at punctuation, and inside `busVoltage` but not inside `mA`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut lower_run = 0;
    for c in name.chars() {
        if c.is_uppercase() && lower_run > 1 {
            spaced.push(' ');
        }
        lower_run = if c.is_lowercase() { lower_run + 1 } else { 0 };
        spaced.push(c);
    }
    (normalise(&spaced).split(|c| !is_letter(c)))
        .filter(|word| !word.is_empty() && *word != "in")
        .map(str::to_owned)
        .collect()
}

/// A micro sign that was lost in saving must not leave amperes behind.
fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || matches!(c, '?' | char::REPLACEMENT_CHARACTER)
}

/// The micro sign has two code points, and is two characters where UTF-8 was read as Latin-1.
fn normalise(text: &str) -> String {
    text.to_lowercase()
        .replace("âµ", "u")
        .replace(['µ', 'μ'], "u")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headings_give_their_quantity_and_unit() {
        for (text, quantity, unit) in [
            ("Main Avg Power (mW)", Some(Power), Some("mW")),
            ("CURRENT [µA]", Some(Current), Some("uA")),
            ("current_mA", Some(Current), Some("mA")),
            ("powerWatts", Some(Power), Some("W")),
            ("Time (min)", Some(Time), Some("min")),
            ("t/ms", Some(Time), Some("ms")),
            ("JS220-001.i", Some(Current), None),
            ("Main Min Power (mW)", None, Some("mW")),
            ("shunt_voltage_mV", None, Some("mV")),
            ("channel_a", None, None),
        ] {
            let heading = Heading::read(text);
            assert_eq!(
                (heading.quantity, heading.unit.map(|u| u.name)),
                (quantity, unit),
                "{text}"
            );
        }
    }
}
