//! `--baseline`: which cases the user picked to compare with.

use std::str::FromStr;

use serde_json::{Map, Value};
use tlscost_model::settings::link;
use tlscost_model::{UsageError, units};
use tlscost_tls::suites;
use tlscost_tls::wire::groups;

pub type Fields = Map<String, Value>;

/// Selects the cases that lack a setting, as in `hop=none`.
const ABSENT: &str = "none";
const OPTIONAL_KEYS: [&str; 3] = ["hop", "down_bits_per_s", "up_bits_per_s"];
const PRESET_KEYS: [&str; 6] = [
    "link",
    "rtt_s",
    "down_bits_per_s",
    "up_bits_per_s",
    "loss",
    "jitter_s",
];

/// `--baseline KEY=VALUE[,KEY=VALUE]`, with the flags' names as keys.
#[derive(Clone, Debug)]
pub struct BaselineRule(Vec<(String, String)>);

impl FromStr for BaselineRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let pair = |part: &str| {
            let (key, value) = part.split_once('=')?;
            Some((
                key.trim().to_lowercase().replace('-', "_"),
                value.trim().to_owned(),
            ))
        };
        let pairs = text.split(',').map(pair).collect::<Option<Vec<_>>>();
        pairs
            .map(|pairs| Self(pairs.into_iter().flat_map(as_settings).collect()))
            .ok_or_else(|| "write KEY=VALUE, as in group=X25519".to_owned())
    }
}

/// A link flag's value as the settings hold it. Any other pair stays as it is.
fn as_settings((key, value): (String, String)) -> Vec<(String, String)> {
    let numbers = match &*key {
        "rtt" => link::parse_delay(&value).map(|seconds| vec![("rtt_s", Some(seconds))]),
        "jitter" => link::parse_delay(&value).map(|seconds| vec![("jitter_s", Some(seconds))]),
        "loss" => link::parse_loss(&value).map(|share| vec![("loss", Some(share))]),
        "bandwidth" => link::parse_bandwidth(&value)
            .map(|rates| vec![("down_bits_per_s", rates.down), ("up_bits_per_s", rates.up)]),
        _ => return vec![(key, value)],
    };
    let written = |(key, number): (&str, Option<f64>)| {
        (
            key.to_owned(),
            number.map_or(ABSENT.to_owned(), |number| number.to_string()),
        )
    };
    numbers.map_or(vec![(key, value)], |numbers| {
        numbers.into_iter().map(written).collect()
    })
}

impl BaselineRule {
    /// Whether cases may differ in `key` from their baseline. A preset stands for all that it sets.
    pub(super) fn frees(&self, key: &str) -> bool {
        self.0.iter().any(|(named, _)| match &**named {
            "link" => PRESET_KEYS.contains(&key),
            "hop" => key.starts_with("hop"),
            _ => named == key,
        })
    }

    pub(super) fn selects(&self, fields: &Fields) -> bool {
        self.0.iter().all(|(key, wanted)| {
            fields.get(key).map_or(
                wanted == ABSENT && OPTIONAL_KEYS.contains(&&**key),
                |value| means(key, wanted, value),
            )
        })
    }

    pub(super) fn unmatched(&self, all: &[Fields]) -> UsageError {
        let parts = self.0.iter().map(|(key, wanted)| {
            let mut values: Vec<String> = all
                .iter()
                .filter_map(|fields| Some(fields.get(key)?.to_string()))
                .collect();
            values.sort();
            values.dedup();
            values.truncate(10);
            let found = if values.is_empty() {
                "no case has that setting".to_owned()
            } else {
                format!("the cases have {}", values.join(", "))
            };
            format!("{key}={wanted} ({found})")
        });
        UsageError(format!(
            "--baseline matches no case: {}",
            parts.collect::<Vec<_>>().join("; ")
        ))
    }
}

/// Whether `wanted` is one of the ways to write `value` on the command line.
fn means(key: &str, wanted: &str, value: &Value) -> bool {
    let spelled = |name| match key {
        "cipher" => suites::by_name(name).map_or(name, |suite| suite.name),
        "group" => groups::by_name(name).map_or(name, |group| group.name),
        _ => name,
    };
    match value {
        Value::Number(number) if number.is_f64() => wanted.parse().ok() == number.as_f64(),
        Value::String(value) => wanted
            .split(':')
            .map(spelled)
            .collect::<Vec<_>>()
            .join(":")
            .eq_ignore_ascii_case(value),
        _ => units::parse_size(wanted).ok() == value.as_u64() && value.is_u64(),
    }
}
