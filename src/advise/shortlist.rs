//! Picks from the screen the few cases that the answer needs.

use std::cmp::Reverse;

use anyhow::{Context, Result};

use super::naming::{is_post_quantum, single_change};
use super::{Field, Job, Ledger};
use crate::model::advise::{Objective, Probe, Purpose, Role, Screened};
use crate::model::plan::Case;
use crate::model::settings::link::LinkSettings;
use crate::model::settings::{KeyType, Settings};
use crate::plan::TlsChoices;

const LEADERS: usize = 3;
const BATCH: u32 = 10;
/// Above this a transaction's fixed cost is small, and a batch would be slow to measure.
pub(super) const MAX_BATCHED_BYTES: u64 = 100_000;
const HYBRID: &str = "X25519MLKEM768";

/// The field to confirm over the link, and every candidate's place in the screen.
pub fn shortlist(
    job: &Job,
    all: &Field,
    ledger: &Ledger,
    probe: Probe,
    today: Option<&TlsChoices>,
) -> Result<(Field, Vec<Screened>)> {
    let by = |objective| best_first(all, ledger, objective, probe);
    let (first, others) = job.screens_by();
    let screened = by(first);
    let order: Vec<&Settings> = screened.iter().map(|(case, _)| &case.settings).collect();
    let leader = *order.first().context("no candidate could be measured")?;

    let mut list = Shortlist {
        job,
        allowed: &order,
        field: Field::default(),
    };
    let best_of_each_kind = (job.connections().into_iter())
        .filter_map(|kind| order.iter().find(|settings| settings.connection == kind));
    for settings in order.iter().take(LEADERS).chain(best_of_each_kind.clone()) {
        list.enter(settings, None);
    }
    // What would win a tie is always there, so that the screen's noise does not pick the advice.
    let tie_winner = |is_wanted: fn(&Settings) -> bool| {
        let version = |case: &Case| case.settings.tls.as_ref().map(|tls| tls.version);
        (screened.iter().map(|(case, _)| *case))
            .filter(|case| {
                case.settings.connection == leader.connection && is_wanted(&case.settings)
            })
            .min_by_key(|case| (Reverse(version(case)), case.id))
            .map(|case| case.settings.clone())
    };
    if let Some(first) = tie_winner(|_| true) {
        list.enter(&first, None);
    }
    for (case, _) in others
        .iter()
        .filter_map(|other| by(*other).first().copied())
    {
        list.enter(&case.settings, None);
    }
    list.enter_reference(today);
    let mut safe = Vec::from_iter(post_quantum(job, leader, &order));
    safe.extend(tie_winner(is_post_quantum).filter(|first| !safe.contains(first)));
    for safe in safe {
        list.enter(&safe, Some(Purpose::PostQuantum));
    }
    if (1..=MAX_BATCHED_BYTES).contains(&job.size) && job.objective != Objective::Memory {
        // Batches are further apart, which may suit another kind of connection.
        for settings in best_of_each_kind {
            let single = list.enter(settings, None);
            list.enter_batched(single);
        }
    }
    for (case, role) in list.field.cases.iter().zip(&mut list.field.roles) {
        let settings = over(None, &case.settings);
        let place = all.cases.iter().position(|case| case.settings == settings);
        role.place_in_policy = place.unwrap_or_default();
    }
    let screened = screened.iter().map(|(case, estimate)| Screened {
        name: case.name.clone(),
        estimate: *estimate,
    });
    Ok((list.field, screened.collect()))
}

struct Shortlist<'a> {
    job: &'a Job,
    /// Every candidate, best first, without a link.
    allowed: &'a [&'a Settings],
    field: Field,
}

impl Shortlist<'_> {
    fn enter(&mut self, settings: &Settings, purpose: Option<Purpose>) -> usize {
        let is_allowed = |settings: &Settings| self.allowed.contains(&&over(None, settings));
        let id = (self.field).add(
            self.job,
            &over(self.job.link.clone(), settings),
            &is_allowed,
        );
        self.field.roles[id].purposes.extend(purpose);
        id
    }

    /// The common default, or else today's settings and each single change to them.
    fn enter_reference(&mut self, today: Option<&TlsChoices>) {
        let (choices, purpose) = match today {
            Some(today) => (today.clone(), Purpose::Today),
            None => (common_default(self.job), Purpose::CommonDefault),
        };
        let Some(reference) = self.job.expand(choices).ok().and_then(|mut all| all.pop()) else {
            return;
        };
        self.enter(&reference, Some(purpose));
        if purpose == Purpose::Today {
            for change in best_single_changes(&reference, self.allowed) {
                self.enter(change, None);
            }
        }
    }

    fn enter_batched(&mut self, single: usize) {
        let settings = Settings {
            size: Some(self.job.size * u64::from(BATCH)),
            ..self.field.cases[single].settings.clone()
        };
        let role = Role {
            purposes: vec![Purpose::Batched],
            fresh_start: self.field.roles[single].fresh_start,
            ..self.job.role(settings.connection, BATCH)
        };
        self.field.push(settings, None, role);
    }
}

fn over(link: Option<LinkSettings>, settings: &Settings) -> Settings {
    Settings {
        link,
        ..settings.clone()
    }
}

fn best_first<'a>(
    all: &'a Field,
    ledger: &Ledger,
    objective: Objective,
    probe: Probe,
) -> Vec<(&'a Case, f64)> {
    let mut estimates: Vec<(&Case, f64)> = (all.cases.iter().zip(&all.roles))
        .filter(|(_, role)| role.is_candidate)
        .filter_map(|(case, role)| Some((case, ledger.estimate(case.id, role, objective, probe)?)))
        .collect();
    estimates.sort_by(|a, b| a.1.total_cmp(&b.1));
    estimates
}

/// For each setting, the best candidate that differs from `today` in that one alone.
fn best_single_changes<'a>(today: &Settings, order: &[&'a Settings]) -> Vec<&'a Settings> {
    let (mut changed, mut best) = (Vec::new(), Vec::new());
    for settings in order {
        if let Some((place, _)) = single_change(today, settings)
            && !changed.contains(&(place, settings.connection))
        {
            changed.push((place, settings.connection));
            best.push(*settings);
        }
    }
    best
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
                chain_sizes: Vec::from_iter(job.chain_size),
                ..TlsChoices::default()
            };
            job.expand(tls).ok()?.pop()
        })
}
