//! What a real server does today, in the lab's terms.

use anyhow::{Context, Result, bail};
use clap::ValueEnum;

use crate::model::metric;
use crate::model::settings::{KeyType, Version};
use crate::model::summary::CaseSummary;
use crate::model::trace::Certificate;
use crate::model::units::{format_bytes, format_seconds};
use crate::plan::TlsChoices;

pub struct Today {
    pub tls: TlsChoices,
    pub body_bytes: u64,
    pub round_trip_s: f64,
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
             The lab rebuilds those settings, but not the server's own speed or chain.",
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
        let tls = TlsChoices {
            versions: Vec::from_iter(Version::from_str(&negotiated.version, true)),
            ciphers: vec![negotiated.cipher.clone()],
            groups: Vec::from_iter(negotiated.group.clone()),
            key_types: vec![key],
            ..TlsChoices::default()
        };
        Ok(Self {
            tls,
            body_bytes: median(metric::DOWNLOADED) as u64,
            round_trip_s: median(metric::CONNECT),
            account,
        })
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
