//! What a check finds, in the terms of the Monitoring Plugins guidelines. Doc comments here become
//! its schema.

use std::collections::BTreeMap;
use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;
use tlscost_model::metric;
use tlscost_model::summary::Summary;
use tlscost_model::trace::{Certificate, Negotiated};
use tlscost_model::units::{self, Unit};
use tlscost_tls::library;

use super::threshold::Threshold;

/// Days until the first certificate of the server's path expires.
pub const DAYS_LEFT: &str = "certificate_days";
pub const DAY_S: f64 = 86_400.0;
/// Before a metric's name: that metric less the plaintext twin's.
pub const COST: &str = "cost.";

/// The metrics that a request gives, which therefore have a cost too. The name is looked up before.
pub fn request_metrics() -> impl Iterator<Item = &'static str> + Clone {
    use metric::*;
    let phases = phases()
        .map(|phase| phase.metric)
        .filter(|name| *name != DNS);
    [TOTAL].into_iter().chain(phases).chain([
        CLOSE,
        SENT,
        RECEIVED,
        BOTH_WAYS,
        opening::UPGRADE_SENT,
        opening::UPGRADE_RECEIVED,
        opening::UPGRADE_TRIPS,
        HANDSHAKE_SENT,
        HANDSHAKE_RECEIVED,
        UPLOADED,
        DOWNLOADED,
        ROUND_TRIPS,
        CLIENT_CPU,
        HANDSHAKE_CPU,
        HANDSHAKE_WAIT,
        THROUGHPUT,
        REQUEST_RATE,
    ])
}

/// From best to worst: a known problem outranks something that could not be told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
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

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Checked {
    /// Without secrets.
    pub url: String,
    pub started_unix_s: f64,
    /// That of the worst problem.
    pub state: State,
    /// The worst first.
    pub problems: Vec<Problem>,
    /// By the names that thresholds use. What was not measured is absent.
    pub values: BTreeMap<String, f64>,
    pub thresholds: Vec<Threshold>,
    pub addresses: Vec<String>,
    /// How `rtt_s` was taken: `ICMP` or `TCP`.
    pub round_trip_by: Option<&'static str>,
    pub http_status: Option<u16>,
    pub negotiated: Option<Negotiated>,
    pub certificates: Vec<Certificate>,
    /// The server's own certificate, then the first issuer to expire, if that is sooner.
    pub expiries: Vec<Expiry>,
    /// What the server did besides answering. None of it changes the state.
    pub remarks: Vec<String>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Problem {
    pub state: State,
    pub message: String,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Expiry {
    pub certificate: Certificate,
    pub unix_s: f64,
}

impl Checked {
    pub fn report(&mut self, state: State, message: impl Into<String>) {
        let place = self.problems.partition_point(|other| other.state >= state);
        self.problems.insert(
            place,
            Problem {
                state,
                message: message.into(),
            },
        );
        self.state = self.state.max(state);
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        self.values.get(name).copied()
    }

    /// The ranges of a metric's warning and critical thresholds. Empty where it has none.
    pub fn ranges(&self, name: &str) -> [String; 2] {
        [State::Warning, State::Critical].map(|state| {
            let found = (self.thresholds.iter()).find(|it| it.metric == name && it.state == state);
            found.map_or(String::new(), |threshold| threshold.range.to_string())
        })
    }

    pub fn into_summary(self) -> Summary<Self> {
        Summary::new("check", library::environment(), Vec::new(), self)
    }
}

pub fn is_cost(name: &str) -> bool {
    name.starts_with(COST)
}

/// A cost has the unit of its metric.
pub fn unit_of(name: &str) -> Unit {
    metric::of(name.strip_prefix(COST).unwrap_or(name)).unit
}

/// In ASCII, since a plugin's line passes through many programs.
pub fn format_value(name: &str, value: f64) -> String {
    match unit_of(name) {
        Unit::Seconds => units::format_seconds(value).replace('µ', "u"),
        Unit::Bytes => units::format_bytes(value),
        _ if name == DAYS_LEFT && value >= 0.0 => time_left(value),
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
