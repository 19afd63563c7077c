//! Tells whether a handshake waited for QUIC's amplification limit.
//!
//! Until a client has answered it, a server may send only three times what it has received (RFC 9000
//! section 8.1). A flight that is larger must wait a round trip for the client's acknowledgement.

use std::time::{Duration, Instant};

use tlscost_model::settings::Settings;
use tlscost_model::settings::link::LEAST_TELLING_ROUND_TRIP_S;

const FACTOR: u64 = 3;

/// Watches the datagrams that answer one hello.
pub struct Amplification {
    /// None where it is to be taken from the first answer.
    round_trip: Option<Duration>,
    /// When the hello left, and then when the latest datagram came.
    latest: Instant,
    /// What the server may send. None until it has answered.
    limit: Option<u64>,
    received: u64,
    pub has_waited: bool,
}

impl Amplification {
    pub fn new(settings: &Settings, now: Instant) -> Self {
        let of_link = (settings.link.as_ref()).map(|link| link.round_trip_s());
        // The lab keeps to the limit, so its bytes are proof enough.
        let of_lab = settings.workload.url.is_none().then_some(0.0);
        Self {
            round_trip: of_link.or(of_lab).map(Duration::from_secs_f64),
            latest: now,
            limit: None,
            received: 0,
            has_waited: false,
        }
    }

    /// A second hello raises the limit.
    pub fn renew(&mut self) {
        self.limit = None;
    }

    /// A datagram of the server's flight came `at` a time when we had sent `sent` bytes.
    pub fn note(&mut self, bytes: u64, at: Instant, sent: u64) {
        let pause = at.saturating_duration_since(std::mem::replace(&mut self.latest, at));
        let round_trip = *self.round_trip.get_or_insert(pause);
        let is_first = self.limit.is_none();
        let limit = *self.limit.get_or_insert(FACTOR * sent);
        let before = self.received;
        self.received += bytes;
        // Some servers ignore the limit, and a narrow link is busy all through the wait. Where the
        // round trip is long enough to see, only a pause counts.
        let is_late = match round_trip.as_secs_f64() >= LEAST_TELLING_ROUND_TRIP_S {
            true => {
                self.received > limit && before < limit + bytes.max(1500) && pause > round_trip / 2
            }
            false => before >= limit,
        };
        self.has_waited |= is_late && !is_first && FACTOR * sent > limit;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For a real server's full datagrams, which come at these times. We answer the third.
    fn has_waited(times_ms: &[u64]) -> bool {
        let (mut settings, start) = (Settings::default(), Instant::now());
        settings.workload.url = Some("https://localhost/".to_owned());
        let mut watch = Amplification::new(&settings, start);
        for (index, ms) in times_ms.iter().enumerate() {
            let sent = if index < 3 { 1200 } else { 2400 };
            watch.note(1200, start + Duration::from_millis(*ms), sent);
        }
        watch.has_waited
    }

    #[test]
    fn only_a_pause_at_the_limit_is_a_wait_for_it() {
        assert!(has_waited(&[100, 100, 100, 200, 200]));
        assert!(has_waited(&[1, 1, 1, 2]));
        // The flight fits, the server ignores the limit, and a packet is lost far past it.
        assert!(!has_waited(&[100, 100, 400]));
        assert!(!has_waited(&[100, 100, 100, 101, 101]));
        assert!(!has_waited(&[100, 100, 100, 101, 101, 101, 300]));
    }
}
