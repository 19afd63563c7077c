//! Whether the server's flight waited a round trip, because a server may send only three times what
//! it has received until it knows that the client's address is real (RFC 9000 section 8.1).

use tlscost_model::trace::Side;

use crate::moment::Nanos;

const FACTOR: u64 = 3;
/// Some servers finish the datagram in which they reach the limit.
const SLACK_BYTES: u64 = 1500;

#[derive(Default)]
pub struct Amplification {
    /// A Retry has proved the address.
    pub is_lifted: bool,
    /// What the client had sent when the server's flight began.
    received_bytes: u64,
    sent_bytes: u64,
    flight_bytes: u64,
    last_sent_at: Nanos,
    is_answered: bool,
    /// The longest pause at the limit, and how much of the flight came before it.
    pause: Option<(Nanos, u64)>,
}

impl Amplification {
    /// A datagram of the handshake. `flight_bytes` is what it adds to the server's encrypted flight.
    pub fn note(&mut self, sender: Side, bytes: u64, flight_bytes: u64, at: Nanos) {
        match sender {
            Side::Client if self.flight_bytes == 0 => self.received_bytes += bytes,
            Side::Client => self.is_answered = true,
            Side::Server => {
                let limit = FACTOR * self.received_bytes;
                let is_at_limit =
                    self.sent_bytes + bytes > limit && self.sent_bytes < limit + SLACK_BYTES;
                if is_at_limit && flight_bytes > 0 && self.is_answered && !self.is_lifted {
                    let pause = at.saturating_sub(self.last_sent_at);
                    self.pause = self.pause.max(Some((pause, self.flight_bytes)));
                }
                self.sent_bytes += bytes;
                self.flight_bytes += flight_bytes;
                self.last_sent_at = at;
            }
        }
    }

    /// None where it cannot be told. Without keys the round trip may be too long, and what follows
    /// the pause may be a repeat.
    pub fn has_waited(&self, round_trip: Option<Nanos>, is_flight_read: bool) -> Option<bool> {
        let Some((pause, before_bytes)) = self.pause else {
            return Some(false);
        };
        let is_long = pause >= round_trip? / 2;
        match is_flight_read {
            true => Some(is_long),
            false => (is_long && self.flight_bytes > 2 * before_bytes).then_some(true),
        }
    }
}
