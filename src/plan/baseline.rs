//! Gives each case the case that it is compared with, and lists that one first.

use std::collections::HashMap;
use std::str::FromStr;

use serde_json::{Map, Value};

use crate::model::UsageError;
use crate::model::plan::Case;
use crate::model::settings::{Connection, Settings, link};
use crate::model::units;
use crate::tls::suites;
use crate::wire::groups;

type Fields = Map<String, Value>;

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
    fn frees(&self, key: &str) -> bool {
        self.0.iter().any(|(named, _)| match &**named {
            "link" => PRESET_KEYS.contains(&key),
            "hop" => key.starts_with("hop"),
            _ => named == key,
        })
    }

    fn selects(&self, fields: &Fields) -> bool {
        self.0.iter().all(|(key, wanted)| {
            fields.get(key).map_or(
                wanted == ABSENT && OPTIONAL_KEYS.contains(&&**key),
                |value| means(key, wanted, value),
            )
        })
    }

    fn unmatched(&self, all: &[Fields]) -> UsageError {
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

pub(super) fn assign(
    all: Vec<Settings>,
    rule: Option<&BaselineRule>,
) -> Result<Vec<Case>, UsageError> {
    let mut comparable: HashMap<String, Vec<usize>> = HashMap::new();
    for (index, settings) in all.iter().enumerate() {
        comparable
            .entry(conditions(settings, rule))
            .or_default()
            .push(index);
    }
    let all_fields: Vec<Fields> = all.iter().map(fields).collect();
    if let Some(rule) = rule.filter(|rule| !all_fields.iter().any(|fields| rule.selects(fields))) {
        return Err(rule.unmatched(&all_fields));
    }
    let mut baselines = vec![None; all.len()];
    for members in comparable.values() {
        match rule {
            Some(rule) => by_rule(members, rule, &all, &all_fields, &mut baselines),
            None => by_default(members, &all, &mut baselines),
        }
    }
    Ok(in_order(&all, &baselines))
}

/// What a case and its baseline must share: all that is not TLS's, or named by the rule.
fn conditions(settings: &Settings, rule: Option<&BaselineRule>) -> String {
    let connection = if settings.connection == Connection::KeptAlive {
        settings.connection
    } else {
        Connection::Full
    };
    let mut shared = fields(&Settings {
        url: None,
        target: None,
        tls: None,
        connection,
        ..settings.clone()
    });
    shared.retain(|key, _| rule.is_none_or(|rule| !rule.frees(key)));
    Value::Object(shared).to_string()
}

/// The plaintext twin of the same address, else the first plaintext case, else the first case.
fn by_default(members: &[usize], all: &[Settings], baselines: &mut [Option<usize>]) {
    let (plaintext, secure): (Vec<usize>, Vec<usize>) =
        members.iter().partition(|index| all[**index].tls.is_none());
    let first = plaintext.first().copied().unwrap_or(members[0]);
    for &index in members {
        baselines[index] = Some(first).filter(|first| *first != index);
    }
    for index in secure {
        if let Some(&twin) = plaintext
            .iter()
            .find(|twin| address(&all[**twin]) == address(&all[index]))
        {
            baselines[index] = Some(twin);
            baselines[twin] = None;
        }
    }
}

/// The selected case that is most like each other one. Plaintext is not priced against TLS.
fn by_rule(
    members: &[usize],
    rule: &BaselineRule,
    all: &[Settings],
    all_fields: &[Fields],
    baselines: &mut [Option<usize>],
) {
    let (selected, others): (Vec<usize>, Vec<usize>) = members
        .iter()
        .partition(|index| rule.selects(&all_fields[**index]));
    for index in others {
        let differences = |candidate: &usize| {
            all_fields[index]
                .iter()
                .filter(|(key, value)| all_fields[*candidate].get(*key) != Some(value))
                .count()
        };
        let candidates = selected
            .iter()
            .copied()
            .filter(|candidate| all[index].tls.is_some() || all[*candidate].tls.is_none());
        baselines[index] = candidates.min_by_key(differences);
    }
}

/// A baseline never has one itself, so one pass is enough.
fn in_order(all: &[Settings], baselines: &[Option<usize>]) -> Vec<Case> {
    let (mut cases, mut ids) = (Vec::new(), vec![None; all.len()]);
    for index in (0..all.len()).flat_map(|index| baselines[index].into_iter().chain([index])) {
        if ids[index].is_none() {
            ids[index] = Some(cases.len());
            let baseline = baselines[index].and_then(|baseline| ids[baseline]);
            cases.push(Case {
                id: cases.len(),
                baseline,
                settings: all[index].clone(),
                ..Case::default()
            });
        }
    }
    cases
}

/// The host and path, without scheme and port.
fn address(settings: &Settings) -> Option<(String, String)> {
    let url = url::Url::parse(settings.url.as_ref()?).ok()?;
    Some((url.host_str()?.to_owned(), url.path().to_owned()))
}

fn fields(settings: &Settings) -> Fields {
    match serde_json::to_value(settings) {
        Ok(Value::Object(fields)) => fields,
        _ => Fields::new(),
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
