//! From the lists that the user gave to the cases of a plan.

mod baseline;
mod choices;
mod combination;
mod names;
mod rule;

use std::collections::HashSet;

use tlscost_engine::target::Target;
use tlscost_model::UsageError;
use tlscost_model::plan::Case;
use tlscost_model::settings::Security;
use tlscost_model::settings::Workload;
use tlscost_model::settings::{Connection, Direction, Protocol, Settings, TlsSettings, Version};
use tlscost_model::warning::{Code, Warning};
use tlscost_tls::weakness;

pub use choices::{Choices, TlsChoices, distinct, multiply};
pub use combination::for_server;
pub use rule::BaselineRule;

pub const MAX_CASES: usize = 20_000;
/// How many reasons for skipping are spelled out.
const MAX_NOTES: usize = 10;

/// The cases, each baseline before those that use it, and notes on what was skipped.
pub fn expand(choices: &Choices) -> Result<(Vec<Case>, Vec<Warning>), UsageError> {
    let mut notes = Vec::new();
    let is_lab = choices.targets.is_empty();
    let variants = if is_lab || choices.targets.iter().any(Target::is_tls) {
        tls_variants(&choices.tls, is_lab, &mut notes)?
    } else {
        Vec::new()
    };
    let mut all = Vec::new();
    for payload in choices.payloads()? {
        if is_lab {
            lab_settings(&payload, &variants, &mut all);
        }
        for (index, target) in choices.targets.iter().enumerate() {
            url_settings(&payload, index, target, choices, &variants, &mut all);
        }
        if all.len() > MAX_CASES {
            return Err(too_many_cases());
        }
    }
    drop_impossible(&mut all, &mut notes);
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    notes.truncate(MAX_NOTES);
    if all.is_empty() || (variants.is_empty() && !notes.is_empty()) {
        return Err(UsageError(format!(
            "no case is possible: {}",
            notes.join("; ")
        )));
    }
    let mut cases = baseline::assign(all, choices.baseline.as_ref())?;
    names::give(&mut cases);
    for case in &mut cases {
        if let Some(tls) = case.settings.tls() {
            case.insecure = weakness::of_settings(tls);
            case.optional = tls
                .cipher
                .as_ref()
                .is_some_and(|cipher| choices.tls.listed_ciphers.contains(cipher));
        }
    }
    let warnings = notes
        .into_iter()
        .map(|note| Warning::new(Code::Skipped, format!("skipped: {note}")));
    Ok((cases, warnings.collect()))
}

type Variant = (TlsSettings, Connection);

pub fn too_many_cases() -> UsageError {
    UsageError(format!(
        "the lists multiply to more than the limit of {MAX_CASES} cases"
    ))
}

fn tls_variants(
    choices: &TlsChoices,
    is_lab: bool,
    notes: &mut Vec<String>,
) -> Result<Vec<Variant>, UsageError> {
    let wishes = if is_lab && choices.is_empty() {
        default_wishes()
    } else {
        choices.multiply()?
    };
    let (mut variants, mut seen) = (Vec::new(), HashSet::new());
    for (wish, connection) in wishes {
        match combination::complete(wish, connection, is_lab, notes) {
            Ok(settings) if seen.insert((settings.clone(), connection)) => {
                variants.push((settings, connection))
            }
            Ok(_) => {}
            Err(reason) => notes.push(reason),
        }
    }
    Ok(variants)
}

fn drop_impossible(all: &mut Vec<Settings>, notes: &mut Vec<String>) {
    all.retain(|settings| {
        let connection = settings.workload.connection;
        let needs_request = matches!(connection, Connection::KeptAlive | Connection::EarlyData);
        let is_impossible = needs_request && settings.is_handshake_only();
        if is_impossible {
            notes.push(format!(
                "{connection} needs a request, and a bare handshake has none"
            ));
        }
        !is_impossible
    });
}

fn default_wishes() -> Vec<Variant> {
    let wish = |version, group: &str| TlsSettings {
        version: Some(version),
        group: Some(group.to_owned()),
        ..TlsSettings::default()
    };
    vec![
        (wish(Version::Tls12, "X25519"), Connection::Full),
        (wish(Version::Tls12, "X25519"), Connection::Resumed),
        (wish(Version::Tls13, "X25519"), Connection::Full),
        (wish(Version::Tls13, "X25519"), Connection::Resumed),
        (wish(Version::Tls13, "X25519MLKEM768"), Connection::Full),
    ]
}

fn lab_settings(payload: &Settings, variants: &[Variant], all: &mut Vec<Settings>) {
    let mut twins = HashSet::new();
    for (tls, connection) in variants {
        if twins.insert(connection.in_plaintext()) {
            all.push(Settings {
                workload: Workload {
                    connection: connection.in_plaintext(),
                    ..payload.workload.clone()
                },
                ..payload.clone()
            });
        }
        all.push(Settings {
            workload: Workload {
                connection: *connection,
                ..payload.workload.clone()
            },
            security: Security::Tls(tls.clone()),
            ..payload.clone()
        });
    }
}

fn url_settings(
    payload: &Settings,
    index: usize,
    target: &Target,
    choices: &Choices,
    variants: &[Variant],
    all: &mut Vec<Settings>,
) {
    let mut base = Settings {
        workload: Workload {
            url: Some(target.shown(payload.workload.size)),
            target: Some(index),
            ..payload.workload.clone()
        },
        ..payload.clone()
    };
    if !target.is_http() {
        base = Settings {
            workload: Workload {
                direction: Direction::Down,
                ..base.workload.clone()
            },
            protocol: Protocol::Raw,
            ..base
        };
    }
    if target.is_tls() {
        let with_tls = |(tls, connection): &Variant| Settings {
            workload: Workload {
                connection: *connection,
                ..base.workload.clone()
            },
            security: Security::Tls(tls.clone()),
            ..base.clone()
        };
        all.extend(variants.iter().map(with_tls));
    } else {
        let mut twins = HashSet::new();
        let connections = choices
            .tls
            .connections()
            .into_iter()
            .map(Connection::in_plaintext)
            .filter(|twin| twins.insert(*twin));
        all.extend(connections.map(|connection| Settings {
            workload: Workload {
                connection,
                ..base.workload.clone()
            },
            ..base.clone()
        }));
    }
}
