//! Which cases are measured: every candidate for the screen, then the few that the answer needs.

use anyhow::{Context, Result};

use super::{Job, Ledger};
use crate::model::UsageError;
use crate::model::advise::{Probe, Purpose, Role, Screened};
use crate::model::plan::Case;
use crate::model::settings::{Connection, KeyType, Settings, TlsSettings, Version};
use crate::plan::{self, Choices, TlsChoices};
use crate::tls::{suites, weakness};
use crate::wire::groups::{self, Family};

const LEADERS: usize = 3;
const BATCH: u32 = 10;
/// Above this a transaction's fixed cost is small, and a batch would be slow to measure.
const MAX_BATCHED_BYTES: u64 = 100_000;
const HYBRID: &str = "X25519MLKEM768";

/// Cases with their roles. Each brings its plaintext baseline and its full-handshake twin.
#[derive(Default)]
pub struct Field {
    pub cases: Vec<Case>,
    pub roles: Vec<Role>,
}

impl Field {
    /// Every candidate, on loopback.
    pub fn of_policy(job: &Job) -> Result<Self, UsageError> {
        let tls = TlsChoices {
            connections: job.connections(),
            auths: job.auths.clone(),
            chain_sizes: Vec::from_iter(job.chain_size),
            ..job.policy.allows.clone()
        };
        let mut field = Self::default();
        for settings in expand(job, tls)? {
            field.add(job, &settings, &|_| true);
        }
        Ok(field)
    }

    fn add(
        &mut self,
        job: &Job,
        settings: &Settings,
        is_candidate: &dyn Fn(&Settings) -> bool,
    ) -> usize {
        if let Some(known) = self
            .cases
            .iter()
            .position(|case| case.settings == *settings)
        {
            return known;
        }
        let connection = settings.connection;
        let baseline = settings.tls.as_ref().map(|_| {
            let connection = if connection == Connection::KeptAlive {
                connection
            } else {
                Connection::Full
            };
            self.add(
                job,
                &Settings {
                    tls: None,
                    connection,
                    ..settings.clone()
                },
                is_candidate,
            )
        });
        let full = (connection != Connection::Full).then(|| {
            self.add(
                job,
                &Settings {
                    connection: Connection::Full,
                    ..settings.clone()
                },
                is_candidate,
            )
        });
        let id = self.push(
            settings.clone(),
            baseline,
            Role {
                is_candidate: settings.tls.is_some() && is_candidate(settings),
                purposes: Vec::from_iter(settings.tls.is_none().then_some(Purpose::Plaintext)),
                ..job.role(connection, 1)
            },
        );
        self.roles[id].fresh_start = full.map(|full| (full, id));
        id
    }

    fn push(&mut self, settings: Settings, baseline: Option<usize>, role: Role) -> usize {
        let id = self.cases.len();
        let insecure = settings
            .tls
            .as_ref()
            .map(weakness::of_settings)
            .unwrap_or_default();
        self.cases.push(Case {
            id,
            baseline,
            name: name(&settings),
            settings,
            insecure,
            ..Case::default()
        });
        self.roles.push(role);
        id
    }
}

/// The field to confirm over the link, and every candidate's place in the screen.
pub fn shortlist(
    job: &Job,
    all: &Field,
    ledger: &Ledger,
    probe: Probe,
    today: Option<&TlsChoices>,
) -> Result<(Field, Vec<Screened>)> {
    let candidates = all
        .cases
        .iter()
        .zip(&all.roles)
        .filter(|(_, role)| role.is_candidate);
    let mut screened: Vec<(&Case, f64)> = candidates
        .filter_map(|(case, role)| {
            Some((case, ledger.estimate(case.id, role, job.objective, probe)?))
        })
        .collect();
    screened.sort_by(|a, b| a.1.total_cmp(&b.1));
    let order: Vec<&Settings> = screened.iter().map(|(case, _)| &case.settings).collect();
    let leader = *order.first().context("no candidate could be measured")?;

    let mut field = Field::default();
    let is_allowed = |settings: &Settings| {
        order.contains(&&Settings {
            link: None,
            ..settings.clone()
        })
    };
    let mut enter = |settings: &Settings, purpose: Option<Purpose>| {
        let id = field.add(
            job,
            &Settings {
                link: job.link.clone(),
                ..settings.clone()
            },
            &is_allowed,
        );
        field.roles[id].purposes.extend(purpose);
        id
    };
    let leader_id = enter(leader, None);
    let best_of_each_kind = job
        .connections()
        .into_iter()
        .filter_map(|kind| order.iter().find(|settings| settings.connection == kind));
    for settings in order.iter().take(LEADERS).chain(best_of_each_kind) {
        enter(settings, None);
    }
    let (reference, purpose) = today
        .map_or((common_default(job), Purpose::CommonDefault), |today| {
            (today.clone(), Purpose::Today)
        });
    if let Some(reference) = expand(job, reference)
        .ok()
        .and_then(|mut found| found.pop())
    {
        enter(&reference, Some(purpose));
        for change in single_changes(&reference, &order).filter(|_| today.is_some()) {
            enter(change, None);
        }
    }
    if let Some(safe) = post_quantum(job, leader, &order) {
        enter(&safe, Some(Purpose::PostQuantum));
    }
    if job.size <= MAX_BATCHED_BYTES {
        let settings = Settings {
            size: Some(job.size * u64::from(BATCH)),
            ..field.cases[leader_id].settings.clone()
        };
        let fresh_start = field.roles[leader_id].fresh_start;
        field.push(
            settings,
            None,
            Role {
                purposes: vec![Purpose::Batched],
                fresh_start,
                ..job.role(leader.connection, BATCH)
            },
        );
    }
    let screened = screened.into_iter().map(|(case, estimate)| Screened {
        name: case.name.clone(),
        estimate,
    });
    Ok((field, screened.collect()))
}

/// What differs between two configurations, each as the second one's value.
pub fn differences(from: &Settings, to: &Settings) -> Vec<String> {
    let is_tls13 = |settings: &Settings| {
        settings
            .tls
            .as_ref()
            .map(|tls| tls.version == Some(Version::Tls13))
    };
    let (mut old, mut new) = (words(from), words(to));
    // The suite's name has to change with the version, and before TLS 1.3 with the key.
    if is_tls13(from) != is_tls13(to) || old.get(3) != new.get(3) {
        old.remove(1);
        new.remove(1);
    }
    new.into_iter().filter(|word| !old.contains(word)).collect()
}

/// The best candidate that differs from `today` in each one setting.
fn single_changes<'a>(
    today: &'a Settings,
    order: &'a [&'a Settings],
) -> impl Iterator<Item = &'a Settings> {
    let mut changed = Vec::new();
    order.iter().copied().filter(move |settings| {
        let [change] = &differences(today, settings)[..] else {
            return false;
        };
        let place = words(settings).iter().position(|word| word == change);
        let kind = (place, settings.connection);
        let is_first = !changed.contains(&kind);
        changed.push(kind);
        is_first
    })
}

/// What OpenSSL 3 servers with an RSA certificate agree on by default.
fn common_default(job: &Job) -> TlsChoices {
    TlsChoices {
        ciphers: vec!["TLS_AES_256_GCM_SHA384".to_owned()],
        key_types: vec![KeyType::Rsa2048],
        chain_sizes: Vec::from_iter(job.chain_size),
        ..TlsChoices::default()
    }
}

pub fn is_post_quantum(settings: &Settings) -> bool {
    let mut named = settings
        .tls
        .iter()
        .flat_map(TlsSettings::groups)
        .filter_map(groups::by_name);
    named.any(|group| group.family == Family::PostQuantum)
}

/// The best allowed one, or else the leader's nearest kin outside the policy.
fn post_quantum(job: &Job, leader: &Settings, order: &[&Settings]) -> Option<Settings> {
    order
        .iter()
        .find(|settings| is_post_quantum(settings))
        .map(|found| (*found).clone())
        .or_else(|| {
            let tls = TlsChoices {
                groups: vec![HYBRID.to_owned()],
                connections: vec![leader.connection],
                ..TlsChoices::default()
            };
            expand(job, tls).ok()?.pop()
        })
}

fn expand(job: &Job, tls: TlsChoices) -> Result<Vec<Settings>, UsageError> {
    let choices = Choices {
        tls,
        sizes: vec![job.size],
        directions: vec![job.direction],
        ..Choices::default()
    };
    Ok(plan::expand(&choices)?
        .0
        .into_iter()
        .map(|case| case.settings)
        .collect())
}

fn name(settings: &Settings) -> String {
    words(settings)
        .into_iter()
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

/// Version, suite, group, key, authentication and connection; each may be empty.
fn words(settings: &Settings) -> Vec<String> {
    let Some(tls) = &settings.tls else {
        return vec!["plaintext".to_owned(), settings.connection.to_string()];
    };
    let words = [
        tls.version.map(|version| format!("TLS {version}")),
        tls.ciphers()
            .next()
            .and_then(suites::by_name)
            .map(|suite| suite.openssl_name.to_owned()),
        tls.group.clone(),
        tls.key_type.map(|key| key.to_string()),
        tls.auth
            .filter(|auth| *auth != Default::default())
            .map(|auth| auth.to_string()),
        Some(settings.connection.to_string()),
    ];
    words.map(Option::unwrap_or_default).to_vec()
}
