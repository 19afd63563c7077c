//! What happens from one full handshake to the next.
//!
//! Requests are whole: a ticket or a held connection serves each one that comes before it ends, and
//! the first that comes later starts afresh.

use tlscost_model::settings::{Connection, Settings, Version};

use super::summary::Brief;

/// RFC 8446, 4.6.1.
pub const MAX_TLS13_TICKET_S: f64 = 7.0 * 86_400.0;

pub struct Cycle {
    /// The one with the full handshake among them.
    pub requests: f64,
    pub probes: f64,
}

impl Cycle {
    pub fn of_ticket(apart_s: f64, lifetime_s: f64) -> Self {
        Self {
            requests: nanos(lifetime_s).div_ceil(nanos(apart_s)) as f64,
            probes: 0.0,
        }
    }

    /// The connection is held, and probed, until its life ends.
    pub fn of_connection(apart_s: f64, lifetime_s: f64, probe_every_s: f64) -> Self {
        let (apart, lifetime) = (nanos(apart_s), nanos(lifetime_s));
        let gaps = lifetime.div_ceil(apart) - 1;
        let probes_in = |silence: u128| silence.div_ceil(nanos(probe_every_s)) - 1;
        Self {
            requests: (gaps + 1) as f64,
            probes: (gaps * probes_in(apart) + probes_in(lifetime - gaps * apart)) as f64,
        }
    }
}

/// The share of a case's requests that start afresh. A result file's own may be a mere ratio of
/// the two times, so it is worked out again.
pub fn fresh_share(settings: &Settings, batch: f64, brief: &Brief) -> f64 {
    let lifetime_s = match settings.workload.connection {
        Connection::Full => return 0.0,
        Connection::KeptAlive => brief.connection_lifetime_s,
        _ => ticket_lifetime_s(brief.ticket_lifetime_s, settings),
    };
    1.0 / Cycle::of_ticket(brief.every_s * batch, lifetime_s).requests
}

/// The lifetime that was asked for, as far as the version allows it.
pub fn ticket_lifetime_s(asked_s: f64, settings: &Settings) -> f64 {
    match settings.tls().and_then(|tls| tls.version) {
        Some(Version::Tls13) => asked_s.min(MAX_TLS13_TICKET_S),
        _ => asked_s,
    }
}

/// Whole numbers divide exactly, where 2.1 / 0.3 in floating point is a little over 7.
fn nanos(seconds: f64) -> u128 {
    ((seconds * 1e9).round() as u128).max(1)
}
