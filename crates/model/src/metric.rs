//! Metric names. A name ends in its unit, so the rules here hold for any metric.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stats;

pub const DNS: &str = "dns_s";
pub const CONNECT: &str = "connect_s";
pub const HANDSHAKE: &str = "handshake_s";
pub const SEND: &str = "send_s";
pub const WAIT: &str = "wait_s";
pub const RECEIVE: &str = "receive_s";
pub const TOTAL: &str = "total_s";
pub const CLOSE: &str = "close_s";
pub const SENT: &str = "sent_bytes";
pub const RECEIVED: &str = "received_bytes";
pub const BOTH_WAYS: &str = "total_bytes";
pub const HANDSHAKE_SENT: &str = "handshake_sent_bytes";
pub const HANDSHAKE_RECEIVED: &str = "handshake_received_bytes";
pub const UPLOADED: &str = "request_body_bytes";
pub const DOWNLOADED: &str = "response_body_bytes";
pub const WIRE_SENT: &str = "wire_sent_bytes";
pub const WIRE_RECEIVED: &str = "wire_received_bytes";
pub const PACKETS: &str = "packets";
pub const ROUND_TRIPS: &str = "round_trips";
pub const CLIENT_CPU: &str = "client_cpu_s";
pub const SERVER_CPU: &str = "server_cpu_s";
pub const HANDSHAKE_CPU: &str = "handshake_client_cpu_s";
pub const HANDSHAKE_WAIT: &str = "handshake_wait_s";
pub const HEAP_PEAK: &str = "heap_peak_bytes";
pub const HEAP_SETTLED: &str = "heap_settled_bytes";
pub const HEAP_LARGEST: &str = "heap_largest_allocation_bytes";
pub const SERVER_HEAP_PEAK: &str = "server_heap_peak_bytes";
pub const THROUGHPUT: &str = "throughput_bytes_per_s";
pub const REQUEST_RATE: &str = "requests_per_s";
pub const STARTUP: &str = "startup_s";
pub const STARTUP_CPU: &str = "startup_cpu_s";
pub const PROCESS_TIME: &str = "process_s";
pub const PROCESS_CPU: &str = "process_cpu_s";
pub const PROCESS_PEAK: &str = "process_peak_bytes";
pub const CONNECTIONS: &str = "connections_made";
pub const ENERGY: &str = "energy_j";
pub const MODELLED_ENERGY: &str = "modelled_energy_j";
pub const MODELLED_TAIL: &str = "modelled_tail_j";

/// What a browser needed for one load of a page.
pub mod page {
    pub const OBJECTS: &str = "objects";
    pub const FAILED_OBJECTS: &str = "failed_objects";
    pub const PLAINTEXT_OBJECTS: &str = "plaintext_objects";
    pub const HTTP2_OBJECTS: &str = "http2_objects";
    pub const SERVERS: &str = "servers";
    pub const CONNECTIONS: &str = "connections";
    pub const FULL_HANDSHAKES: &str = "full_handshakes";
    pub const RESUMED_HANDSHAKES: &str = "resumed_handshakes";
    pub const TLS_SETUP: &str = "tls_setup_bytes";
    pub const CERTIFICATES: &str = "certificate_bytes";
    pub const RTT: &str = "rtt_s";
    pub const LAB_CONNECTIONS: &str = "lab_connections";
    pub const LAB_SENT: &str = "lab_sent_bytes";
    pub const LAB_RECEIVED: &str = "lab_received_bytes";
}

/// The phases that add up to [`TOTAL`], in order, each with its name in a sentence.
pub const PHASES: [(&str, &str); 6] = [
    (DNS, "the name look-up"),
    (CONNECT, "the TCP connect"),
    (HANDSHAKE, "the handshake"),
    (SEND, "sending the request"),
    (WAIT, "waiting for the reply"),
    (RECEIVE, "receiving the reply"),
];

/// In every summary, if only as null, so that scripts can rely on the keys.
pub const ALWAYS_LISTED: [&str; 24] = [
    DNS,
    CONNECT,
    HANDSHAKE,
    SEND,
    WAIT,
    RECEIVE,
    TOTAL,
    CLOSE,
    SENT,
    RECEIVED,
    HANDSHAKE_SENT,
    HANDSHAKE_RECEIVED,
    WIRE_SENT,
    WIRE_RECEIVED,
    PACKETS,
    ROUND_TRIPS,
    CLIENT_CPU,
    SERVER_CPU,
    HEAP_PEAK,
    THROUGHPUT,
    REQUEST_RATE,
    ENERGY,
    MODELLED_ENERGY,
    MODELLED_TAIL,
];

/// The time of one page of a journey. Pages are numbered from 1 in the name.
pub fn page_total(index: usize) -> String {
    format!("page_{}_total_s", index + 1)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Estimator {
    Median,
    Mean,
}

impl Estimator {
    pub fn function(self) -> fn(&[f64]) -> f64 {
        match self {
            Self::Median => stats::median,
            Self::Mean => stats::mean,
        }
    }
}

/// Wall times have long tails, so they take the median. Bytes, CPU and energy are paid in sum.
pub fn estimator(name: &str) -> Estimator {
    let is_wall_time =
        name.ends_with("_s") && !name.ends_with("_per_s") && !name.ends_with("cpu_s");
    if is_wall_time {
        Estimator::Median
    } else {
        Estimator::Mean
    }
}

/// Whether the metric is absent when its phase did not happen, and so counts as 0 in a difference.
pub fn belongs_to_a_phase(name: &str) -> bool {
    name == CLOSE
        || name.starts_with("handshake_")
        || PHASES.iter().any(|(phase, _)| *phase == name)
}

/// One sample's values. What did not happen or was not seen is absent, never 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Metrics(BTreeMap<Cow<'static, str>, f64>);

impl Metrics {
    pub fn get(&self, name: &str) -> Option<f64> {
        self.0.get(name).copied()
    }

    pub fn set(&mut self, name: impl Into<Cow<'static, str>>, value: f64) {
        self.0.insert(name.into(), value);
    }

    /// Sets those that have a value.
    pub fn set_known(&mut self, values: impl IntoIterator<Item = (&'static str, Option<f64>)>) {
        let known = values
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value?)));
        self.0.extend(known);
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn add(&mut self, name: impl Into<Cow<'static, str>>, value: f64) {
        *self.0.entry(name.into()).or_default() += value;
    }

    pub fn add_all(&mut self, other: &Metrics) {
        for (name, value) in &other.0 {
            self.add(name.clone(), *value);
        }
    }

    pub fn into_pairs(self) -> impl Iterator<Item = (Cow<'static, str>, f64)> {
        self.0.into_iter()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), *value))
    }
}

impl<Name: Into<Cow<'static, str>>> FromIterator<(Name, f64)> for Metrics {
    fn from_iter<I: IntoIterator<Item = (Name, f64)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, value)| (name.into(), value))
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_wall_times_take_the_median() {
        for name in [TOTAL, CLOSE, HANDSHAKE_WAIT] {
            assert_eq!(estimator(name), Estimator::Median, "{name}");
        }
        for name in [CLIENT_CPU, HANDSHAKE_CPU, SENT, THROUGHPUT, ENERGY, PACKETS] {
            assert_eq!(estimator(name), Estimator::Mean, "{name}");
        }
    }
}
