//! The browser's own log of its sockets: the one place that has real bytes, TLS included.

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;

use anyhow::{Context, Result};
use serde_json::Value;

use super::number;
use crate::model::sample::{Burst, Lane};
use crate::model::trace::Negotiated;
use crate::wire::{groups, suites};

const BEGIN: u64 = 1;
const END: u64 = 2;
/// The log's clock counts whole milliseconds, and is tied to the wall clock no better.
const CLOCK_SLACK_S: f64 = 0.002;

#[derive(Default)]
pub struct Socket {
    pub lane: Lane,
    /// The peer's address and port. Absent if the connect failed.
    pub address: Option<String>,
    pub negotiated: Option<Negotiated>,
    /// Both ways, until the browser could send its request.
    pub setup_bytes: u64,
    /// The chain's DER, in a full handshake.
    pub certificate_bytes: u64,
    pub activity: Vec<Burst>,
    is_shaking_hands: bool,
}

/// The sockets opened from `start_unix_s` on, by their number, with times that count from then.
pub fn read(log: impl BufRead, start_unix_s: f64) -> Result<BTreeMap<u64, Socket>> {
    // One JSON document, but with an event a line, so it need not be held whole.
    let mut lines = log.lines();
    let first = lines.next().transpose()?.unwrap_or_default();
    let constants: Value = serde_json::from_str(&format!("{}}}", first.trim_end_matches(',')))
        .context("the browser's network log is not understood")?;
    let constants = &constants["constants"];
    let names: HashMap<u64, &str> = (constants["logEventTypes"].as_object().into_iter().flatten())
        .filter_map(|(name, number)| Some((number.as_u64()?, name.as_str())))
        .collect();
    let offset_ms =
        number(&constants["timeTickOffset"]).context("the browser's network log has no clock")?;
    let mut sockets = BTreeMap::new();
    for line in lines {
        let line = line?;
        let Ok(event) = serde_json::from_str::<Value>(line.trim_end_matches([',', ']'])) else {
            continue;
        };
        let (Some(id), Some(name), Some(time_ms)) = (
            event["source"]["id"].as_u64(),
            event["type"].as_u64().and_then(|number| names.get(&number)),
            number(&event["time"]),
        ) else {
            continue;
        };
        let at_s = (time_ms + offset_ms) / 1e3 - start_unix_s;
        if *name == "TCP_CONNECT" && event["phase"] == BEGIN && at_s >= -CLOCK_SLACK_S {
            sockets.insert(id, Socket::default());
        }
        if let Some(socket) = sockets.get_mut(&id) {
            socket.note(name, &event, at_s.max(0.0));
        }
    }
    Ok(sockets)
}

impl Socket {
    fn note(&mut self, name: &str, event: &Value, at_s: f64) {
        let details = &event["params"];
        let count = details["byte_count"].as_u64().unwrap_or(0);
        match (name, event["phase"].as_u64().unwrap_or(0)) {
            ("TCP_CONNECT", BEGIN) => self.lane.start_s = at_s,
            ("TCP_CONNECT", END) => {
                self.address = details["remote_address"].as_str().map(str::to_owned);
                (self.lane.connected_s, self.lane.last_byte_s) = (at_s, at_s);
            }
            ("SSL_CONNECT", BEGIN) => self.is_shaking_hands = true,
            ("SSL_CONNECT", END) => {
                self.is_shaking_hands = false;
                self.negotiated = negotiated(details);
                self.lane.handshake_end_s = self.negotiated.as_ref().map(|_| at_s);
                self.lane.resumed = details["is_resumed"] == true;
            }
            ("SSL_CERTIFICATES_RECEIVED", _) => {
                let chain = details["certificates"].as_array().into_iter().flatten();
                self.certificate_bytes = chain.filter_map(Value::as_str).map(der_bytes).sum();
            }
            ("SOCKET_BYTES_SENT", _) => self.count(at_s, count, 0),
            ("SOCKET_BYTES_RECEIVED", _) => self.count(at_s, 0, count),
            _ => {}
        }
    }

    fn count(&mut self, at_s: f64, sent_bytes: u64, received_bytes: u64) {
        if sent_bytes + received_bytes == 0 {
            return;
        }
        self.lane.sent_bytes += sent_bytes;
        self.lane.received_bytes += received_bytes;
        self.lane.last_byte_s = at_s;
        if self.is_shaking_hands {
            self.setup_bytes += sent_bytes + received_bytes;
        }
        self.activity.push(Burst {
            start_s: at_s,
            end_s: at_s,
            sent_bytes,
            received_bytes,
        });
    }
}

fn negotiated(details: &Value) -> Option<Negotiated> {
    let id = u16::try_from(details["cipher_suite"].as_u64()?).ok()?;
    let group = details["key_exchange_group"]
        .as_u64()
        .and_then(|id| groups::by_id(id.try_into().ok()?));
    Some(Negotiated {
        version: details["version"]
            .as_str()?
            .trim_start_matches("TLS ")
            .to_owned(),
        cipher: suites::by_id(id)
            .map_or("unknown", |suite| suite.name)
            .to_owned(),
        cipher_id: format!("0x{id:04x}"),
        group: group.map(|group| group.name.to_owned()),
        resumed: details["is_resumed"] == true,
        ..Negotiated::default()
    })
}

fn der_bytes(pem: &str) -> u64 {
    let body = pem.lines().filter(|line| !line.starts_with("-----"));
    body.map(|line| line.trim_end_matches('=').len() as u64)
        .sum::<u64>()
        * 3
        / 4
}
