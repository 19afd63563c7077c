//! Reads a case's settings from JSON, where the keys of all levels stand side by side.
//!
//! A level is there if any of its keys is, and then it must be read whole. A derived reader would
//! take a level that it cannot read for an absent one, and show a TLS case as plaintext.

use std::cell::Cell;

use serde::de::value::MapDeserializer;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::dimension::{Dimension, Level};
use super::link::FirstHop;
use super::{LinkSettings, Protocol, Security, Settings};
use crate::text::excerpt;

type Fields = Map<String, Value>;

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Carrier {
            protocol: Protocol,
        }
        let fields = Fields::deserialize(deserializer)?;
        let has = |key: &str| fields.get(key).is_some_and(|value| !value.is_null());
        // Plaintext has a kind of connection too.
        let has_level = |level, tag| {
            let mut keys = Dimension::of_level(level).flat_map(|dimension| dimension.json);
            has(tag) || keys.any(|key| *key != "connection" && has(key))
        };
        let mut settings = Self {
            workload: read(&fields)?,
            protocol: read::<Carrier, _>(&fields)?.protocol,
            ..Self::default()
        };
        if has_level(Level::Link, "link_mode") {
            let first_hop: Option<FirstHop> = has("hop").then(|| read(&fields)).transpose()?;
            settings.link = Some(LinkSettings {
                first_hop,
                ..read(&fields)?
            });
        }
        if has_level(Level::Tls, "offer") {
            settings.security = Security::Tls(read(&fields)?);
        }
        Ok(settings)
    }
}

/// One level. An error names the key and the value that were being read.
fn read<T: DeserializeOwned, E: Error>(fields: &Fields) -> Result<T, E> {
    let current = Cell::new(None);
    let mut entries = fields.iter();
    let pairs = std::iter::from_fn(|| {
        current.set(entries.next());
        current.get().map(|(key, value)| (key.as_str(), value))
    });
    T::deserialize(MapDeserializer::new(pairs)).map_err(|error: serde_json::Error| {
        let place = current.get().map_or("settings".to_owned(), |(key, value)| {
            let value = excerpt(value.to_string().as_bytes(), 60);
            format!("setting \"{key}\": {value}")
        });
        E::custom(format!("this build cannot read the {place} ({error})"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::settings::TlsSettings;

    fn whole_stack() -> Settings {
        Settings {
            link: Some(LinkSettings {
                first_hop: Some(FirstHop::default()),
                mtu: Some(1280),
                ..LinkSettings::default()
            }),
            security: Security::Tls(TlsSettings::default()),
            ..Settings::default()
        }
    }

    #[test]
    fn each_level_is_read_as_it_was_written() {
        for settings in [Settings::default(), whole_stack()] {
            let json = serde_json::to_string(&settings).unwrap();
            assert_eq!(serde_json::from_str::<Settings>(&json).unwrap(), settings);
        }
    }

    #[test]
    fn a_value_that_is_not_known_is_named_with_its_key() {
        for key in ["tls", "offer", "link_mode", "protocol", "mtu", "hop_loss"] {
            let mut fields = whole_stack().fields();
            fields.insert(key.to_owned(), json!("new"));
            let error = serde_json::from_value::<Settings>(fields.into()).unwrap_err();
            let wanted = format!("\"{key}\": \"new\"");
            assert!(error.to_string().contains(&wanted), "{error}");
        }
    }

    #[test]
    fn half_a_level_is_not_an_absent_one() {
        for (key, value) in [("tls", json!("1.3")), ("rtt_s", json!(0.1))] {
            let mut fields = Settings::default().fields();
            fields.insert(key.to_owned(), value);
            let error = serde_json::from_value::<Settings>(fields.into()).unwrap_err();
            assert!(error.to_string().contains("missing field"), "{error}");
        }
    }
}
