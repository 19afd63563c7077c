//! The browser's own log of its sockets: the one place that has real bytes, TLS included.

use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;

use anyhow::{Context, Result};
use serde_json::Value;
use tlscost_model::sample::{Burst, Lane};
use tlscost_model::trace::Negotiated;
use tlscost_tls::suites;
use tlscost_tls::wire::groups;

use super::failure::BrowserError;
use super::number;

const BEGIN: u64 = 1;
const END: u64 = 2;
const ABORTED: i64 = -3;
/// The log's clock counts whole milliseconds.
const CLOCK_SLACK_S: f64 = 0.002;
/// It is tied to the wall clock by two readings, between which a busy machine may pause.
const MOST_SKEW_S: f64 = 0.1;

#[derive(Default)]
pub struct Socket {
    pub lane: Lane,
    /// The peer's address and port. Absent if the connect failed.
    pub address: Option<String>,
    /// Absent if the browser gave the connect up. The server may have taken it all the same.
    pub connect_s: Option<f64>,
    pub negotiated: Option<Negotiated>,
    /// Both ways, until the browser could send its request.
    pub setup_bytes: u64,
    /// The chain's DER, in a full handshake.
    pub certificate_bytes: u64,
    pub activity: Vec<Burst>,
    is_shaking_hands: bool,
}

/// The sockets opened from `start_unix_s` on, by their number, with times that count from then.
/// `used_sockets` brought the page's responses, and so show it if the log's clock is behind.
pub fn read(
    log: impl BufRead,
    start_unix_s: f64,
    used_sockets: &[u64],
) -> Result<BTreeMap<u64, Socket>> {
    // One JSON document, but with an event a line, so it need not be held whole.
    let mut lines = log.lines();
    let first = lines.next().transpose()?.unwrap_or_default();
    let constants: Value = serde_json::from_str(&format!("{}}}", first.trim_end_matches(',')))
        .context(BrowserError::UnreadableLog)?;
    let constants = &constants["constants"];
    let names: HashMap<u64, &str> = (constants["logEventTypes"].as_object().into_iter().flatten())
        .filter_map(|(name, number)| Some((number.as_u64()?, name.as_str())))
        .collect();
    let offset_ms = number(&constants["timeTickOffset"]).context(BrowserError::LogWithoutClock)?;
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
        if *name == "TCP_CONNECT" && event["phase"] == BEGIN && at_s >= -MOST_SKEW_S {
            sockets.insert(id, Socket::default());
        }
        if let Some(socket) = sockets.get_mut(&id) {
            socket.note(name, &event, at_s);
        }
    }
    let starts_s = used_sockets
        .iter()
        .filter_map(|id| Some(sockets.get(id)?.lane.start_s));
    let origin_s = starts_s.fold(0.0, f64::min);
    sockets.retain(|_, socket| socket.lane.start_s >= origin_s - CLOCK_SLACK_S);
    sockets
        .values_mut()
        .for_each(|socket| socket.count_from(origin_s));
    Ok(sockets)
}

impl Socket {
    fn count_from(&mut self, origin_s: f64) {
        let lane = &mut self.lane;
        let marks = [
            &mut lane.start_s,
            &mut lane.connected_s,
            &mut lane.last_byte_s,
        ];
        let bursts = (self.activity.iter_mut()).flat_map(|it| [&mut it.start_s, &mut it.end_s]);
        for at_s in marks
            .into_iter()
            .chain(&mut lane.handshake_end_s)
            .chain(bursts)
        {
            *at_s = (*at_s - origin_s).max(0.0);
        }
    }

    fn note(&mut self, name: &str, event: &Value, at_s: f64) {
        let details = &event["params"];
        let count = details["byte_count"].as_u64().unwrap_or(0);
        let text = |key: &str| details[key].as_str().map(str::to_owned);
        match (name, event["phase"].as_u64().unwrap_or(0)) {
            ("TCP_CONNECT", BEGIN) => {
                let lane = &mut self.lane;
                (lane.start_s, lane.connected_s, lane.last_byte_s) = (at_s, at_s, at_s);
            }
            ("TCP_CONNECT_ATTEMPT", BEGIN) => self.address = text("address"),
            ("TCP_CONNECT", END) => {
                if let Some(address) = text("remote_address") {
                    (self.address, self.connect_s) =
                        (Some(address), Some(at_s - self.lane.start_s));
                } else if details["net_error"]
                    .as_i64()
                    .is_some_and(|code| code != ABORTED)
                {
                    self.address = None;
                }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_connect_that_was_given_up_counts_and_a_refused_one_does_not() {
        let addresses = [ABORTED, -102].map(|code| {
            let mut socket = Socket::default();
            let attempt = serde_json::json!({"phase": BEGIN, "params": {"address": "[::1]:80"}});
            socket.note("TCP_CONNECT_ATTEMPT", &attempt, 0.0);
            let end = serde_json::json!({"phase": END, "params": {"net_error": code}});
            socket.note("TCP_CONNECT", &end, 0.25);
            (socket.address.is_some(), socket.connect_s)
        });
        assert_eq!(addresses, [(true, None), (false, None)]);
    }

    #[test]
    fn a_log_whose_clock_is_behind_loses_no_socket() {
        let mut log =
            r#"{"constants":{"logEventTypes":{"TCP_CONNECT":1},"timeTickOffset":0},"#.to_owned();
        // One of an earlier visit, one opened ahead, the document's, and an object's.
        for (id, time_ms) in [(1, 950), (2, 991), (3, 992), (4, 1012)] {
            log += &format!(
                "\n{{\"source\":{{\"id\":{id}}},\"type\":1,\"phase\":1,\"time\":{time_ms}}},"
            );
        }
        let sockets = read(log.as_bytes(), 1.0, &[3, 4]).unwrap();
        let starts_ms = (sockets.iter()).map(|(id, it)| (*id, (it.lane.start_s * 1e3).round()));
        assert_eq!(Vec::from_iter(starts_ms), [(2, 0.0), (3, 0.0), (4, 20.0)]);
    }
}
