//! A battery's charge, as the energy that it holds, and how long that lasts.

use serde::{Deserialize, Serialize};
use tlscost_model::summary::CaseSummary;
use tlscost_model::units::{format_count, format_life, format_seconds, parse_quantity};
use tlscost_model::warning::{Code, Warning};
use tlscost_model::{metric, stats};

use super::board::Board;
use super::radio::Radio;
use super::units::{ValueError, format_share, format_watts, parse_volts};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Battery {
    pub capacity_j: f64,
}

/// What drains the battery between transactions.
#[derive(Clone, Debug, PartialEq)]
pub struct IdleDraw {
    /// The sum of the parts that are known.
    pub power_w: f64,
    /// What was counted and what was not, in sentences.
    pub assumed: String,
}

impl Battery {
    /// Reads `410mAh@3.8V` or `1.5Wh`.
    pub fn parse(text: &str) -> Result<Self, ValueError> {
        let capacity_j = match text.split_once('@') {
            Some((charge, volts)) => parse_quantity(charge, &[("mAh", 3.6), ("Ah", 3600.0)])
                .zip(parse_volts(volts).ok())
                .map(|(coulombs, volts)| coulombs * volts),
            None => parse_quantity(text, &[("mWh", 3.6), ("Wh", 3600.0), ("J", 1.0)]),
        };
        (capacity_j.filter(|joules| *joules > 0.0))
            .map(|capacity_j| Self { capacity_j })
            .ok_or_else(|| ValueError::Battery(text.into()))
    }

    /// The part of a full charge, from 0 to 1.
    pub fn share(self, energy_j: f64) -> f64 {
        energy_j / self.capacity_j
    }

    /// How many times a full charge pays for `energy_j`.
    pub fn times(self, energy_j: f64) -> Option<f64> {
        (energy_j > 0.0).then(|| self.capacity_j / energy_j)
    }

    /// How long a charge lasts with a transaction every `every_s`. Idle is drawn all the time, so
    /// the transaction counts only with what it adds: a meter's `energy_j`, or a model's
    /// `modelled_above_idle_j`. None where nothing is drawn at all.
    pub fn life_s(self, idle_w: f64, above_idle_j: f64, every_s: f64) -> Option<f64> {
        self.times(idle_w + above_idle_j / every_s)
    }

    /// A transaction's share and, where its interval is known, the life. It follows "That is".
    pub fn describe_share(
        self,
        energy_j: f64,
        above_idle_j: f64,
        idle: &IdleDraw,
        every_s: Option<f64>,
    ) -> Option<String> {
        let (times, share) = (self.times(energy_j)?, format_share(self.share(energy_j)));
        let Some(every_s) = every_s else {
            return Some(format!(
                "{share} of the battery, or {} transactions a charge if nothing were drawn \
                 between them.",
                format_count(times.floor())
            ));
        };
        let life_s = self.life_s(idle.power_w, above_idle_j, every_s)?;
        Some(format!(
            "{share} of the battery. With one every {}, the battery lasts {}, or {} transactions \
             a charge.",
            format_seconds(every_s),
            format_life(life_s),
            format_count((life_s / every_s).floor())
        ))
    }

    /// What the life rests on. Without an interval there is no life, but idle alone bounds it.
    pub fn describe_idle(self, idle: &IdleDraw, has_interval: bool) -> String {
        let bound = (self.times(idle.power_w)).map_or(String::new(), |life_s| {
            format!(
                " Idle alone empties the battery in {}.",
                format_life(life_s)
            )
        });
        match has_interval {
            true => idle.assumed.clone(),
            false => format!(
                "For the battery's life, give --interval. {}{bound}",
                idle.assumed
            ),
        }
    }
}

impl IdleDraw {
    pub fn modelled(radio: Option<&Radio>, board: Option<&Board>) -> Self {
        let radio_w = radio.and_then(Radio::idle_w);
        let of_radio = match (radio, radio_w) {
            (None, _) => "no radio (--radio)".to_owned(),
            (Some(radio), None) => format!(
                "nothing for the idle radio, since the model {} gives no idle_w",
                radio.name
            ),
            (Some(radio), Some(watts)) if radio.is_relayed() => format!(
                "{} for the idle radios of both devices, as if they shared the one battery",
                format_watts(watts)
            ),
            (_, Some(watts)) => format!("{} for the idle radio", format_watts(watts)),
        };
        let device_w = board.and_then(|board| board.sleep_w.or(board.idle_w));
        let of_device = match board.map_or((None, None), |board| (board.sleep_w, board.idle_w)) {
            (Some(sleep_w), Some(idle_w)) => format!(
                "{} for the device asleep, or {} while a transaction keeps it awake",
                format_watts(sleep_w),
                format_watts(idle_w.max(sleep_w))
            ),
            (Some(sleep_w), None) => format!("{} for the device asleep", format_watts(sleep_w)),
            (None, Some(idle_w)) => format!(
                "{} for the idle device, which never sleeps since its model gives no sleep_w",
                format_watts(idle_w)
            ),
            (None, None) => "nothing for the device itself, whose idle draw is unknown, so a real \
                             battery lasts less (give sleep_w in a --device file)"
                .to_owned(),
        };
        let tail = match radio.is_some_and(|radio| !radio.knows_tail()) {
            true => " It leaves out the radio's tail, which is unknown (--radio-tail).",
            false => "",
        };
        Self {
            power_w: radio_w.unwrap_or(0.0) + device_w.unwrap_or(0.0),
            assumed: format!(
                "The modelled battery life counts {of_radio}, and {of_device}.{tail} The battery \
                 is taken to give its whole capacity, with no self-discharge."
            ),
        }
    }

    /// From the idle power that a meter saw, which holds the radio's and the device's alike.
    pub fn measured(idle_w: Option<f64>) -> Self {
        let counted = match idle_w {
            Some(watts) => format!(
                "counts the {} that the meter saw when idle",
                format_watts(watts)
            ),
            None => {
                "leaves out the idle draw, which is unknown, so a real battery lasts less".into()
            }
        };
        Self {
            power_w: idle_w.unwrap_or(0.0),
            assumed: format!("The battery life by measured energy {counted}."),
        }
    }
}

/// Says that transactions of this length do not fit the interval, where that is so.
pub fn overlap_warning(length_s: f64, interval_s: Option<f64>) -> Option<Warning> {
    (length_s > interval_s?).then(|| {
        let message = format!(
            "A transaction takes up to {}, which is longer than --interval, so each is taken to \
             follow the last at once.",
            format_seconds(length_s)
        );
        Warning::new(Code::ShortInterval, message)
    })
}

/// The idle power that the device's own meter saw, over all cases, since it is the same for all.
pub fn meter_idle_w<'a>(cases: impl IntoIterator<Item = &'a CaseSummary>) -> Option<f64> {
    let of_cases = Vec::from_iter(
        cases
            .into_iter()
            .filter_map(|case| case.mean(metric::meter::IDLE)),
    );
    (!of_cases.is_empty()).then(|| stats::mean(&of_cases))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_charge_needs_its_voltage() {
        assert!((Battery::parse("410mAh@3.8V").unwrap().capacity_j - 5608.8).abs() < 1e-9);
        assert_eq!(Battery::parse("2 Wh").unwrap().capacity_j, 7200.0);
        for wrong in ["410mAh", "0Wh", "410@3.8V", "410mAh@0V"] {
            assert!(Battery::parse(wrong).is_err(), "{wrong}");
        }
    }
}
