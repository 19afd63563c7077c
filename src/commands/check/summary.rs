//! What a monitoring check finds, in the terms of the Monitoring Plugins guidelines.

use std::collections::BTreeMap;

use tlscost_model::trace::{Certificate, Negotiated};
use tlscost_model::{metric, units};

pub const ROUND_TRIP: &str = "rtt_s";
/// Days until the first certificate of the server's path expires.
pub const DAYS_LEFT: &str = "certificate_days";
pub const DAY_S: f64 = 86_400.0;
/// Before a metric's name: that metric less the plaintext twin's.
pub const COST: &str = "cost.";

/// The metrics that a request gives, which therefore have a cost too.
pub const REQUEST_METRICS: [&str; 20] = [
    metric::TOTAL,
    metric::CONNECT,
    metric::HANDSHAKE,
    metric::SEND,
    metric::WAIT,
    metric::RECEIVE,
    metric::CLOSE,
    metric::SENT,
    metric::RECEIVED,
    metric::BOTH_WAYS,
    metric::HANDSHAKE_SENT,
    metric::HANDSHAKE_RECEIVED,
    metric::UPLOADED,
    metric::DOWNLOADED,
    metric::ROUND_TRIPS,
    metric::CLIENT_CPU,
    metric::HANDSHAKE_CPU,
    metric::HANDSHAKE_WAIT,
    metric::THROUGHPUT,
    metric::REQUEST_RATE,
];

/// From best to worst: a known problem outranks something that could not be told.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Ok,
    Unknown,
    Warning,
    Critical,
}

impl State {
    pub fn exit_status(self) -> u8 {
        match self {
            Self::Ok => 0,
            Self::Warning => 1,
            Self::Critical => 2,
            Self::Unknown => 3,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Checked {
    /// Without secrets.
    pub url: String,
    pub started_unix_s: f64,
    pub problems: Vec<(State, String)>,
    /// By the names that thresholds use.
    pub values: BTreeMap<String, f64>,
    pub addresses: Vec<String>,
    /// `ICMP` or `TCP`.
    pub round_trip_by: Option<&'static str>,
    pub http_status: Option<u16>,
    pub negotiated: Option<Negotiated>,
    pub certificates: Vec<Certificate>,
    /// The server's own certificate, then the first issuer to expire, if that is sooner.
    pub expiries: Vec<Expiry>,
    /// What the server did besides answering. None of it changes the state.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct Expiry {
    pub certificate: Certificate,
    pub unix_s: f64,
}

impl Checked {
    pub fn state(&self) -> State {
        let states = self.problems.iter().map(|(state, _)| *state);
        states.max().unwrap_or(State::Ok)
    }

    pub fn report(&mut self, state: State, problem: impl Into<String>) {
        self.problems.push((state, problem.into()));
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        self.values.get(name).copied()
    }
}

pub fn is_time(metric: &str) -> bool {
    metric.ends_with("_s") && !metric.ends_with("_per_s")
}

pub fn format_value(metric: &str, value: f64) -> String {
    match metric {
        _ if is_time(metric) => units::format_seconds(value).replace('µ', "u"),
        _ if metric.ends_with("_bytes") => units::format_bytes(value),
        DAYS_LEFT if value >= 0.0 => time_left(value),
        _ => units::format_number(value),
    }
}

/// Names the certificate whose days are counted.
pub fn first_to_expire(checked: &Checked) -> String {
    match checked.expiries.get(1) {
        Some(issuer) => format!("issuer's certificate {}", issuer.certificate.subject),
        None => "certificate".to_owned(),
    }
}

fn time_left(days: f64) -> String {
    let (minutes, hours) = ((days * 1440.0).round(), (days * 240.0).round() / 10.0);
    if days >= 1.0 {
        units::plural(days as u64, "day")
    } else if hours < 1.0 {
        units::plural(minutes as u64, "minute")
    } else {
        format!("{hours} hour{}", if hours == 1.0 { "" } else { "s" })
    }
}
