//! Tells how often the server's flight of the handshake had to wait a round trip.
//!
//! Until a client has answered it, a server may send only three times what it has received (RFC 9000
//! section 8.1). After that, its congestion window holds a large flight back, as TCP's does.

use std::time::{Duration, Instant};

use tlscost_model::settings::Settings;
use tlscost_model::settings::link::{LEAST_TELLING_ROUND_TRIP_S, LinkSettings};

use crate::link::tally::WAIT_SHARE;

const AMPLIFICATION: u64 = 3;
/// A server may finish the datagram that takes it past the limit.
const LARGEST_DATAGRAM: u64 = 1500;
/// The smallest initial window, less the datagram that no longer fits (RFC 9002 section 7.2).
const FULL_WINDOW_BYTES: u64 = 10_800;

/// Watches the datagrams that answer one hello.
pub struct Flight {
    link: Option<LinkSettings>,
    /// None where it is to be taken from the first answer.
    round_trip: Option<Duration>,
    /// When the hello left, and then when the latest datagram came.
    latest: Instant,
    /// What the server may send. None until it has answered.
    limit: Option<u64>,
    received: u64,
    /// When the datagrams of the round trip at hand began to come, and their bytes.
    window: (Instant, u64),
    pub waited_for_limit: bool,
    /// As over TCP, they are counted only on an emulated link, whose bandwidth is known.
    pub window_waits: u32,
}

impl Flight {
    pub fn new(settings: &Settings, now: Instant) -> Self {
        let of_link = (settings.link.as_ref()).map(LinkSettings::round_trip_s);
        // The lab keeps to the limit, so its bytes are proof enough.
        let of_lab = settings.workload.url.is_none().then_some(0.0);
        Self {
            link: settings.link.clone(),
            round_trip: of_link.or(of_lab).map(Duration::from_secs_f64),
            latest: now,
            limit: None,
            received: 0,
            window: (now, 0),
            waited_for_limit: false,
            window_waits: 0,
        }
    }

    /// A second hello raises the limit.
    pub fn renew(&mut self) {
        self.limit = None;
    }

    /// A datagram came `at` a time when we had sent `sent` bytes.
    pub fn note(&mut self, bytes: u64, at: Instant, sent: u64) {
        let pause = at.saturating_duration_since(std::mem::replace(&mut self.latest, at));
        let round_trip = *self.round_trip.get_or_insert(pause);
        let limit = *self.limit.get_or_insert(AMPLIFICATION * sent);
        let before = self.received;
        self.received += bytes;
        // Some servers ignore the limit, and a narrow link is busy all through the wait. So where
        // the round trip is long enough to see, only a pause at the limit counts.
        let is_at_limit = self.received > limit && before < limit + LARGEST_DATAGRAM;
        let is_late = match round_trip.as_secs_f64() >= LEAST_TELLING_ROUND_TRIP_S {
            true => is_at_limit && pause > round_trip / 2,
            false => before >= limit,
        };
        let have_answered = AMPLIFICATION * sent > limit;
        self.waited_for_limit |= is_late && have_answered;

        let (start, filled) = self.window;
        if at.saturating_duration_since(start) > round_trip.mul_f64(WAIT_SHARE) {
            let stood_idle = |link: &LinkSettings| link.waits_after(filled as f64, false);
            let was_full = filled >= FULL_WINDOW_BYTES && before > limit + LARGEST_DATAGRAM;
            self.window_waits += u32::from(was_full && self.link.as_ref().is_some_and(stood_idle));
            self.window = (at, 0);
        }
        self.window.1 += bytes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waits of a real server, whose bursts of full datagrams come at these times.
    fn waits(link_s: Option<f64>, bursts: &[(u64, usize)]) -> (bool, u32) {
        let (mut settings, start) = (Settings::default(), Instant::now());
        settings.workload.url = Some("https://localhost/".to_owned());
        settings.link = link_s.map(|rtt_s| LinkSettings {
            rtt_s,
            ..LinkSettings::default()
        });
        let mut flight = Flight::new(&settings, start);
        for (answers, (ms, count)) in (1..).zip(bursts) {
            for _ in 0..*count {
                flight.note(1200, start + Duration::from_millis(*ms), 1200 * answers);
            }
        }
        (flight.waited_for_limit, flight.window_waits)
    }

    #[test]
    fn only_a_pause_at_the_limit_is_a_wait_for_it() {
        assert_eq!(waits(None, &[(100, 3), (200, 2)]), (true, 0));
        assert_eq!(waits(None, &[(1, 3), (2, 1)]), (true, 0));
        // The flight fits, the server ignores the limit, and a packet is lost far past it.
        assert_eq!(waits(None, &[(100, 2), (400, 1)]), (false, 0));
        assert_eq!(waits(None, &[(100, 3), (101, 2)]), (false, 0));
        assert_eq!(waits(None, &[(100, 6), (300, 1)]), (false, 0));
    }

    #[test]
    fn only_a_full_window_is_waited_for() {
        let second = |count| waits(Some(0.1), &[(100, 3), (200, count), (300, 2)]);
        assert_eq!([second(12), second(5)], [(true, 1), (true, 0)]);
    }
}
