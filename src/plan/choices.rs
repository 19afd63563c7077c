//! The lists of values that the user gave, and their products. An empty list was not given.

use tlscost_engine::target::Target;
use tlscost_model::UsageError;
use tlscost_model::settings::link::LinkSettings;
use tlscost_model::settings::{
    Auth, Connection, Direction, KeyType, Protocol, ResumeBy, Settings, Switch, TlsSettings,
    Version,
};

use super::{BaselineRule, MAX_CASES, Variant, too_many_cases};

/// The slowest link that the default time-out allows for.
const USUAL_BYTES_PER_S: f64 = 125_000.0;
/// A generous handshake and request.
const EXCHANGE_BYTES: u64 = 30_000;
const EXCHANGE_ROUND_TRIPS: f64 = 8.0;

#[derive(Default)]
pub struct Choices {
    /// Empty for the lab.
    pub targets: Vec<Target>,
    pub tls: TlsChoices,
    pub protocols: Vec<Protocol>,
    pub sizes: Vec<u64>,
    pub directions: Vec<Direction>,
    /// The settings that every case shares, such as a journey.
    pub common: Settings,
    pub concurrencies: Vec<u32>,
    pub links: Vec<LinkSettings>,
    pub baseline: Option<BaselineRule>,
}

impl Choices {
    /// The largest payload; on a slow link, one that would take as long at 1 Mbit/s, with room to spare.
    pub fn heaviest_payload(&self) -> u64 {
        let largest = self.sizes.iter().copied().max().unwrap_or(0);
        let bytes =
            (largest + EXCHANGE_BYTES) as f64 * f64::from(self.common.workload.users.unwrap_or(1));
        let weights = self.links.iter().map(|link| {
            let transfer_s = link
                .transfer_s(bytes, true)
                .max(link.transfer_s(bytes, false));
            (1.5 * transfer_s + EXCHANGE_ROUND_TRIPS * link.round_trip_s()) * USUAL_BYTES_PER_S
        });
        weights.fold(largest as f64, f64::max) as u64
    }

    /// The settings that are not TLS's, in every combination.
    pub(super) fn payloads(&self) -> Result<Vec<Settings>, UsageError> {
        let mut all = vec![self.common.clone()];
        multiply(&mut all, &self.links, |settings, value| {
            settings.link = Some(value)
        })?;
        multiply(&mut all, &self.protocols, |settings, value| {
            settings.protocol = value
        })?;
        multiply(&mut all, &self.directions, |settings, value| {
            settings.workload.direction = value
        })?;
        multiply(&mut all, &self.sizes, |settings, value| {
            settings.workload.size = Some(value)
        })?;
        multiply(&mut all, &self.concurrencies, |settings, value| {
            settings.workload.connections = Some(value)
        })?;
        Ok(all)
    }
}

#[derive(Clone, Default, PartialEq)]
pub struct TlsChoices {
    pub versions: Vec<Version>,
    pub ciphers: Vec<String>,
    /// From `--cipher-file`: a server may refuse these.
    pub listed_ciphers: Vec<String>,
    pub groups: Vec<String>,
    pub connections: Vec<Connection>,
    pub resume_by: Vec<ResumeBy>,
    pub auths: Vec<Auth>,
    pub record_sizes: Vec<u64>,
    pub key_types: Vec<KeyType>,
    pub dh_bits: Vec<u32>,
    pub chain_sizes: Vec<u64>,
    pub recorders: Vec<Switch>,
    pub has_openssl_options: bool,
}

impl TlsChoices {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn connections(&self) -> Vec<Connection> {
        if self.connections.is_empty() {
            vec![Connection::Full]
        } else {
            self.connections.clone()
        }
    }

    pub(super) fn multiply(&self) -> Result<Vec<Variant>, UsageError> {
        let mut all = vec![(TlsSettings::default(), Connection::Full)];
        let ciphers = [&self.ciphers[..], &self.listed_ciphers].concat();
        multiply(&mut all, &self.versions, |(tls, _), value| {
            tls.version = Some(value)
        })?;
        multiply(&mut all, &ciphers, |(tls, _), value| {
            tls.cipher = Some(value)
        })?;
        multiply(&mut all, &self.groups, |(tls, _), value| {
            tls.group = Some(value)
        })?;
        multiply(&mut all, &self.key_types, |(tls, _), value| {
            tls.key_type = Some(value)
        })?;
        multiply(&mut all, &self.dh_bits, |(tls, _), value| {
            tls.dh_bits = Some(value)
        })?;
        multiply(&mut all, &self.chain_sizes, |(tls, _), value| {
            tls.chain_size = Some(value)
        })?;
        multiply(&mut all, &self.auths, |(tls, _), value| {
            tls.auth = Some(value)
        })?;
        multiply(&mut all, &self.record_sizes, |(tls, _), value| {
            tls.record_size = Some(value)
        })?;
        multiply(&mut all, &self.recorders, |(tls, _), value| {
            tls.recorder = Some(value)
        })?;
        multiply(&mut all, &self.connections, |(_, connection), value| {
            *connection = value
        })?;
        multiply(&mut all, &self.resume_by, |(tls, _), value| {
            tls.resume_by = Some(value)
        })?;
        Ok(all)
    }
}

/// Replaces each item by a copy for each distinct value. The values of the last call vary fastest.
pub fn multiply<T: Clone, V: Clone + PartialEq>(
    items: &mut Vec<T>,
    values: &[V],
    set: impl Fn(&mut T, V),
) -> Result<(), UsageError> {
    if items.len().saturating_mul(values.len()) > MAX_CASES {
        return Err(too_many_cases());
    }
    let distinct = distinct(values);
    if !distinct.is_empty() {
        let copy = |item: &T, value: &V| {
            let mut item = item.clone();
            set(&mut item, value.clone());
            item
        };
        *items = items
            .iter()
            .flat_map(|item| distinct.iter().map(|value| copy(item, value)))
            .collect();
    }
    Ok(())
}

/// Each value once, in the order given.
pub fn distinct<V: Clone + PartialEq>(values: &[V]) -> Vec<V> {
    let firsts = (0..values.len()).filter(|&index| !values[..index].contains(&values[index]));
    firsts.map(|index| values[index].clone()).collect()
}
