//! Named links: ours from `presets.toml`, and the user's from a file of the same form.

use std::collections::BTreeMap;

use serde::Deserialize;
use tlscost_model::settings::dimension::ValueError;
use tlscost_model::settings::link::{self, Bandwidth};
use tlscost_model::text::{self, toml_mistake};

const BUILT_IN: &str = include_str!("presets.toml");

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Preset {
    pub name: String,
    pub rtt_s: f64,
    pub bandwidth: Bandwidth,
    pub loss: f64,
    pub jitter_s: f64,
    pub source: String,
}

/// From the shortest round trip to the longest.
pub struct Presets(pub Vec<Preset>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    rtt: String,
    bandwidth: Option<String>,
    loss: Option<String>,
    jitter: Option<String>,
    #[serde(default)]
    source: String,
}

/// Why a file of presets, or a preset's name, cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum PresetError {
    #[error("{0}")]
    Syntax(String),
    #[error("[{name}]: {error}")]
    Value { name: String, error: ValueError },
    #[error("there is no link '{name}'; the nearest are {nearest} (see `tlscost list links`)")]
    Unknown { name: String, nearest: String },
}

impl Presets {
    /// A preset in `own`, which is TOML, replaces a built-in one of the same name.
    pub fn with(own: &str) -> Result<Self, PresetError> {
        let mut by_name = BTreeMap::new();
        for text in [BUILT_IN, own] {
            let written: BTreeMap<String, Written> = toml::from_str(text)
                .map_err(|error| PresetError::Syntax(toml_mistake(text, &error)))?;
            for (name, values) in written {
                let preset = values.read(&name).map_err(|error| PresetError::Value {
                    name: name.clone(),
                    error,
                })?;
                by_name.insert(name.to_lowercase(), preset);
            }
        }
        let mut all = Vec::from_iter(by_name.into_values());
        all.sort_by(|a, b| a.rtt_s.total_cmp(&b.rtt_s));
        Ok(Self(all))
    }

    pub fn find(&self, name: &str) -> Result<&Preset, PresetError> {
        let found = self
            .0
            .iter()
            .find(|preset| preset.name.eq_ignore_ascii_case(name.trim()));
        found.ok_or_else(|| {
            let nearest = text::nearest(name, self.0.iter().map(|preset| &*preset.name), 3);
            PresetError::Unknown {
                name: name.to_owned(),
                nearest: nearest.join(", "),
            }
        })
    }
}

impl Written {
    fn read(self, name: &str) -> Result<Preset, ValueError> {
        let bandwidth = self.bandwidth.as_deref().map(link::parse_bandwidth);
        Ok(Preset {
            name: name.to_owned(),
            rtt_s: link::parse_delay(&self.rtt)?,
            bandwidth: bandwidth.transpose()?.unwrap_or_default(),
            loss: link::parse_loss(self.loss.as_deref().unwrap_or("0"))?,
            jitter_s: link::parse_delay(self.jitter.as_deref().unwrap_or("0"))?,
            source: self.source,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_built_in_preset_names_its_source() {
        let presets = Presets::with("").unwrap();
        assert!(presets.0.iter().all(|preset| !preset.source.is_empty()));
        assert_eq!(presets.find("3G").unwrap().bandwidth.up, Some(768e3));
    }

    #[test]
    fn a_users_preset_wins_and_its_mistakes_are_placed() {
        let presets = Presets::with("[LTE]\nrtt = '5ms'").unwrap();
        assert_eq!(presets.find("lte").unwrap().rtt_s, 0.005);
        let error = Presets::with("[a]\nrtt = '5ms'\nlos = '1%'")
            .err()
            .unwrap()
            .to_string();
        assert!(error.starts_with("line 3: unknown field `los`"), "{error}");
    }
}
