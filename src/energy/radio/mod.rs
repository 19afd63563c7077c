//! A model of a radio: its figures, and where they come from.

mod states;

use std::sync::LazyLock;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::states::RadioEnergy;
use super::catalogue::{self, Catalogue};

use crate::model::UsageError;
use crate::model::settings::link::LinkSettings;
use crate::model::summary::Warning;
use crate::model::units::{parse_duration, parse_watts};

const BUILT_IN: &Catalogue = &[
    ("lte", include_str!("lte.toml")),
    ("3g", include_str!("3g.toml")),
    ("wifi", include_str!("wifi.toml")),
    ("bluetooth", include_str!("bluetooth.toml")),
    ("bluetooth-relay", include_str!("bluetooth-relay.toml")),
    ("lte-m", include_str!("lte-m.toml")),
    ("nb-iot", include_str!("nb-iot.toml")),
    ("n95-wlan", include_str!("n95-wlan.toml")),
    ("n95-3g", include_str!("n95-3g.toml")),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Radio {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub source: String,
    #[serde(default)]
    pub assumptions: Vec<String>,
    idle_w: Option<f64>,
    promotion: Option<Promotion>,
    active: Active,
    /// Empty where the source gives none.
    #[serde(default)]
    tail: Vec<Stage>,
    /// The built-in radios of a device that passes the same packets on.
    #[serde(default)]
    relay: Vec<String>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Promotion {
    duration_s: f64,
    power_w: Option<f64>,
    energy_j: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Active {
    power_w: f64,
    #[serde(default)]
    up_w_per_mbit_s: f64,
    #[serde(default)]
    down_w_per_mbit_s: f64,
    /// The longest pause between packets that counts as active.
    hold_s: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Stage {
    duration_s: f64,
    power_w: f64,
    wake_ups: Option<WakeUps>,
    /// The way back to active from this stage, where that is not free.
    promotion: Option<Promotion>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct WakeUps {
    duration_s: f64,
    power_w: f64,
    every_s: f64,
}

impl Radio {
    /// A built-in model's name, or the path of a TOML file.
    pub fn load(name: &str) -> Result<Self> {
        let (mut radio, name): (Self, _) = catalogue::load("radio", BUILT_IN, name)?;
        radio.name = name;
        radio.check()?;
        if let Some(name) = radio
            .relay
            .iter()
            .find(|name| Self::built_in(name).is_none())
        {
            return Err(UsageError(format!("the relay '{name}' is not a built-in radio")).into());
        }
        Ok(radio)
    }

    /// The radios that a link's presets bring. Wired links have none.
    pub fn of_link(link: &LinkSettings) -> Option<Self> {
        let of_preset = |preset| Self::built_in(if preset == "3g-slow" { "3g" } else { preset });
        let far = link.preset.as_deref().and_then(of_preset);
        match link.first_hop.as_ref().map(|first| first.hop.as_str()) {
            None => far.cloned(),
            Some("bluetooth") => Some(Self::built_in("bluetooth-relay")?.relaying_to(far)),
            Some(hop) => of_preset(hop).cloned(),
        }
    }

    /// The built-in relay, with another radio than Wi-Fi on the phone's far side, or with none.
    fn relaying_to(&self, far: Option<&Self>) -> Self {
        let mut relay = self.clone();
        if far.is_some_and(|far| self.relay.last() == Some(&far.name)) {
            return relay;
        }
        relay.relay.pop();
        relay.assumptions.pop();
        relay.description =
            "The Bluetooth of a wearable, and of the phone that relays for it".into();
        relay.name += &format!(
            " to {}",
            far.map_or("a link with no radio model", |far| &far.name)
        );
        if let Some(far) = far {
            relay.relay.push(far.name.clone());
            relay.description += &format!(", with the phone's {}", far.name);
            relay.source += &format!("; {}", far.source);
            relay.assumptions.extend(far.assumptions.iter().cloned());
        }
        relay
    }

    /// Replaces the tail with the one that the user's network sets.
    pub fn with_tail(mut self, tail: Option<Stage>) -> Self {
        if let Some(tail) = tail {
            self.active.hold_s = self.active.hold_s.min(tail.duration_s);
            self.tail = vec![tail];
            let own = "its tail is the one given with --radio-tail".to_owned();
            self.assumptions.retain(|assumption| *assumption != own);
            self.assumptions.push(own);
        }
        self
    }

    /// The model, its source and its assumptions, in a sentence or two.
    pub fn describe(&self) -> String {
        let mut text = format!("The radio is modelled as {}", self.name);
        if !self.description.is_empty() {
            text += &format!(" ({})", self.description);
        }
        text += &format!(". Source: {}.", self.source);
        if !self.assumptions.is_empty() {
            text += &format!(" Assumed: {}.", self.assumptions.join("; "));
        }
        if let Some(idle_w) = self.idle_w.filter(|watts| *watts > 0.0) {
            let idle = super::units::format_watts(idle_w);
            text += &format!(" Its {idle} when idle is not counted.");
        }
        text
    }

    /// Says that the total lacks a tail, where it does.
    pub fn warning(&self) -> Option<Warning> {
        let message = format!(
            "The radio model {} has no tail, so its total leaves the tail out: give your \
             network's with --radio-tail, as in 5s@60mW.",
            self.name
        );
        (!self.has_tail()).then(|| Warning::new("no_radio_tail", message))
    }

    fn built_in(name: &str) -> Option<&'static Self> {
        static RADIOS: LazyLock<Vec<Radio>> = LazyLock::new(|| {
            let parse = |(name, text): &(&str, &str)| {
                Some(Radio {
                    name: (*name).to_owned(),
                    ..toml::from_str(text).ok()?
                })
            };
            BUILT_IN.iter().filter_map(parse).collect()
        });
        RADIOS.iter().find(|radio| radio.name == name)
    }

    fn relay_radios(&self) -> impl Iterator<Item = &'static Self> {
        self.relay.iter().filter_map(|name| Self::built_in(name))
    }

    fn has_tail(&self) -> bool {
        !self.tail.is_empty() || self.relay_radios().any(Self::has_tail)
    }

    fn check(&self) -> Result<(), UsageError> {
        let wrong = |what: &str| Err(UsageError(format!("the model {}: {what}", self.name)));
        let Active {
            power_w,
            up_w_per_mbit_s,
            down_w_per_mbit_s,
            hold_s,
        } = self.active;
        let mut amounts = vec![power_w, up_w_per_mbit_s, down_w_per_mbit_s, hold_s];
        amounts.extend(self.idle_w);
        for promotion in
            (self.tail.iter().filter_map(|stage| stage.promotion)).chain(self.promotion)
        {
            if promotion.power_w.is_some() == promotion.energy_j.is_some() {
                return wrong("a promotion needs one of power_w and energy_j");
            }
            amounts.extend([promotion.duration_s, promotion.joules()]);
        }
        for stage in &self.tail {
            amounts.extend([stage.duration_s, stage.power_w]);
            if let Some(wake) = stage.wake_ups {
                if wake.every_s <= wake.duration_s {
                    return wrong("wake-ups must be shorter than their every_s");
                }
                amounts.extend([wake.duration_s, wake.power_w, wake.every_s]);
            }
        }
        catalogue::check_amounts(&self.name, amounts)
    }
}

impl Promotion {
    fn joules(self) -> f64 {
        self.energy_j
            .unwrap_or(self.duration_s * self.power_w.unwrap_or(0.0))
    }
}

impl Stage {
    /// Reads `5s@60mW`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let (duration, power) = text.split_once('@').ok_or_else(|| {
            format!("'{text}' is not a tail: write its length and power, as in 5s@60mW")
        })?;
        Ok(Self {
            duration_s: parse_duration(duration)?.as_secs_f64(),
            power_w: parse_watts(power)?,
            wake_ups: None,
            promotion: None,
        })
    }

    fn mean_w(&self) -> f64 {
        let extra = |wake: WakeUps| (wake.power_w - self.power_w) * wake.duration_s / wake.every_s;
        self.power_w + self.wake_ups.map_or(0.0, extra)
    }
}

#[cfg(test)]
mod tests;
