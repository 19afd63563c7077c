//! What a real server does today, in the lab's terms.

use anyhow::{Context, Result, bail};
use clap::ValueEnum;
use tlscost_model::metric;
use tlscost_model::settings::{Connection, KeyType, TlsSettings, Version};
use tlscost_model::summary::CaseSummary;
use tlscost_model::trace::Certificate;
use tlscost_model::units::{format_bytes, format_seconds};
use tlscost_tls::smallest_chain_bytes;

use super::Extra;
use super::extra::{tickets, usual_tickets};
use super::naming::span;
use crate::plan::TlsChoices;

/// The padding that a lab certificate takes to the byte. Beyond these, DER's length fields grow and
/// skip some sizes. [`Extra`] counts the bytes that are left over.
const LEAST_PADDING_BYTES: u64 = 300;
const MOST_PADDING_BYTES: u64 = 55_000;

pub struct Today {
    pub tls: TlsChoices,
    key: KeyType,
    chain_bytes: u64,
    /// How many tickets it sends, where that is not the lab's own number.
    pub tickets: Option<u8>,
    pub ticket_lifetime_s: Option<f64>,
    resumes: bool,
    pub asks_for_certificate: bool,
    pub body_bytes: u64,
    pub round_trip_s: f64,
    pub extra: Extra,
    /// What was seen, in a sentence.
    pub account: String,
}

impl Today {
    /// From the full and the resumed case of its URL.
    pub fn of(full: &CaseSummary, resumed: &CaseSummary) -> Result<Self> {
        if let (0, Some(error)) = (full.samples.ok, full.errors.first()) {
            bail!("cannot measure {}: {}", full.name, error.fault);
        }
        let negotiated = full
            .detail
            .negotiated
            .as_ref()
            .context("the server made no TLS handshake")?;
        let key = full
            .detail
            .certificates
            .first()
            .and_then(key_type)
            .context("the lab has no key like the server's")?;
        let median = |name| full.median(name).unwrap_or(0.0);
        let chain_bytes: u64 = full
            .detail
            .certificates
            .iter()
            .map(|certificate| certificate.bytes)
            .sum();
        let account = format!(
            "Today {} agrees on TLS {}, {} and {}, sends {} of {key} certificates, {} sessions, and answers in {}. \
             The lab rebuilds those settings and the chain's size, for a client that offers nothing else. \
             Bytes include the server's own headers and tickets; times are the lab's, not the server's.",
            full.name,
            negotiated.version,
            negotiated.cipher,
            negotiated.group.as_deref().unwrap_or("no group"),
            format_bytes(chain_bytes as f64),
            if resumed.samples.ok > 0 {
                "resumes"
            } else {
                "does not resume"
            },
            format_seconds(median(metric::TOTAL))
        );
        let version = Version::from_str(&negotiated.version, true).ok();
        let sent = u8::try_from(tickets(full).count()).unwrap_or(u8::MAX);
        let stated_s = (full.detail.ticket_lifetime_s).or(resumed.detail.ticket_lifetime_s);
        let mut messages = full.detail.messages.iter();
        let tls = TlsChoices {
            versions: Vec::from_iter(version),
            ciphers: vec![negotiated.cipher.clone()],
            groups: Vec::from_iter(negotiated.group.clone()),
            key_types: vec![key],
            ..TlsChoices::default()
        };
        Ok(Self {
            tls,
            key,
            chain_bytes,
            tickets: Some(sent).filter(|sent| *sent != usual_tickets(version)),
            ticket_lifetime_s: stated_s.map(|seconds| seconds as f64),
            resumes: resumed.samples.ok > 0,
            asks_for_certificate: messages.any(|message| message.name == "CertificateRequest"),
            body_bytes: median(metric::DOWNLOADED) as u64,
            round_trip_s: 0.0,
            extra: Extra::default(),
            account,
        })
    }

    pub fn has_tickets(&self) -> bool {
        self.tickets != Some(0)
    }

    /// The server's chain as it would be with another key. None for the lab's plain certificate.
    pub fn chain_size(&self, key: KeyType) -> Option<u64> {
        let smallest = |key| {
            smallest_chain_bytes(&TlsSettings {
                key_type: Some(key),
                ..TlsSettings::default()
            })
        };
        let padding = self.chain_bytes.checked_sub(smallest(self.key))?;
        (padding >= LEAST_PADDING_BYTES).then(|| smallest(key) + padding.min(MOST_PADDING_BYTES))
    }

    /// Only what the server chose, over each kind of connection that it may allow.
    pub fn offer(&self) -> TlsChoices {
        let resumed = (self.resumes && self.has_tickets()).then_some(Connection::Resumed);
        let connections = [Connection::Full, Connection::KeptAlive].into_iter();
        TlsChoices {
            connections: connections.chain(resumed).collect(),
            key_types: Vec::new(),
            ..self.tls.clone()
        }
    }

    /// The same for the lab, with a certificate like the server's.
    pub fn rebuilt(&self) -> TlsChoices {
        TlsChoices {
            key_types: vec![self.key],
            chain_sizes: Vec::from_iter(self.chain_size(self.key)),
            ..self.offer()
        }
    }

    /// What stands between the server and the figures for resumption, which assume `lifetime_s`.
    pub(super) fn on_resumption(&self, every_s: f64, lifetime_s: f64) -> Option<String> {
        let is_considered = lifetime_s > every_s;
        match self.ticket_lifetime_s {
            _ if !self.resumes => is_considered.then(|| {
                "The server resumes no session today. The figures for resumption hold only once it does."
                    .to_owned()
            }),
            Some(stated_s) if stated_s < lifetime_s && is_considered => Some(format!(
                "The server's tickets last {}. The figures for resumption hold only if you raise that to {}.",
                span(stated_s),
                span(lifetime_s)
            )),
            Some(stated_s) if stated_s <= every_s => Some(format!(
                "The server's tickets last {}, so they expire before the next transaction. \
                 --ticket-lifetime shows what you would save if you were to raise that.",
                span(stated_s)
            )),
            Some(_) => None,
            None => is_considered.then(|| {
                format!(
                    "The server does not state how long it keeps a session. If that is under {}, raise it.",
                    span(lifetime_s)
                )
            }),
        }
    }
}

fn key_type(leaf: &Certificate) -> Option<KeyType> {
    let name = match leaf.key.as_str() {
        "RSA" => format!("rsa-{}", leaf.key_bits),
        "EC" => format!("ecdsa-p{}", leaf.key_bits),
        other => other.to_owned(),
    };
    KeyType::from_str(&name, true).ok()
}
