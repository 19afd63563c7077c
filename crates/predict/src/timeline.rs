//! Lays a case's flights out in time, on a link that loses nothing.

use tlscost_model::metric::{self, Metrics};
use tlscost_model::settings::link::{LinkMode, LinkSettings};
use tlscost_model::settings::{Connection, Settings, Transport};
use tlscost_model::trace::{BySender, Side, Trace};

use crate::flights::{self, Flight};

/// The packets of a short exchange, and the wait that losing one of them costs on average.
const EXCHANGE_PACKETS: f64 = 10.0;
const LOSS_WAIT_S: f64 = 0.5;
/// QUIC has its own initial window, in either mode of a link.
const QUIC_WINDOW_PACKETS: f64 = 12.0;

/// One connection of the case over `link`, as its client would see it.
///
/// `known` holds what was measured of the case without that link, or is assumed of it. Its bytes and
/// round trips stand in for those that the settings imply. The time of each of its phases, which is
/// the two ends' work, adds to the link's.
pub fn predict(settings: &Settings, link: &LinkSettings, known: &Metrics) -> Trace {
    let mut flights = flights::of(settings);
    fit_bytes(&mut flights, known);
    let sum = |only_handshake: bool| {
        let counted = (flights.iter()).filter(|flight| flight.is_handshake || !only_handshake);
        let mut bytes = BySender::default();
        counted.for_each(|flight| bytes.add(flight.from, flight.bytes));
        bytes
    };
    let mut trace = Trace {
        bytes: sum(false),
        handshake_bytes: Some(sum(true)).filter(|bytes| bytes.total() > 0),
        ..Trace::default()
    };
    let turns = Vec::from_iter(flights.chunk_by(|a, b| a.from == b.from));
    let is_awaited =
        |turn: &&&[Flight]| turn[0].from == Side::Server && turn[0].phase != metric::CLOSE;
    let implied = turns.iter().filter(is_awaited).count() as f64;
    let round_trips = known.get(metric::ROUND_TRIPS).unwrap_or(implied);
    trace.round_trips = round_trips as u32;

    let mut senders = [Side::Client, Side::Server].map(|side| Sender::new(settings, link, side));
    // Round trips that the settings do not imply, as for a HelloRetryRequest, count at the start.
    let mut link_s = (round_trips - implied) * link.round_trip_s();
    let mut ends = Vec::new();
    for turn in turns {
        let (from, start_s, mut bytes) = (turn[0].from, link_s, 0);
        let sender = &mut senders[usize::from(from == Side::Server)];
        for flight in turn {
            bytes += flight.bytes;
            link_s = start_s + link.round_trip_s() / 2.0 + sender.send_s(bytes);
            // The client's writes return at once.
            let end_s = if from == Side::Client {
                start_s
            } else {
                link_s
            };
            ends.push((flight.phase, end_s));
        }
        let of_handshake = turn.iter().filter(|flight| flight.is_handshake);
        trace.round_trips += sender.waits(of_handshake.map(|flight| flight.bytes).sum());
        sender.grow_window(bytes);
    }
    let mut work_s = 0.0;
    for phase in ends.chunk_by(|a, b| a.0 == b.0) {
        let (name, end_s) = phase[phase.len() - 1];
        work_s += known.get(name).unwrap_or(0.0);
        trace.mark(name, end_s.max(0.0) + work_s);
    }
    trace
}

/// How long one sample keeps a run waiting, roughly: each page of a journey, the teardown, the last
/// acknowledgement and the packets that are lost. Under load, it is one request of each connection.
pub fn sample_s(settings: &Settings, link: &LinkSettings, known: &Metrics) -> f64 {
    let (mut round, workload) = (settings.clone(), &settings.workload);
    // Streams share the link, so they take as long as one request with all their payload.
    let streams = workload.streams_at_once() as u64;
    round.workload.size = workload.size.map(|size| size.saturating_mul(streams));
    let end_s = |settings: &Settings| {
        let trace = predict(settings, link, known);
        trace.marks.last().map_or(0.0, |mark| mark.at_s)
    };
    let first_s = end_s(&round);
    round.workload.connection = Connection::KeptAlive;
    let end_s = first_s + (workload.rounds() - 1) as f64 * end_s(&round);
    let loss_s = EXCHANGE_PACKETS * LOSS_WAIT_S * (1.0 / link.delivery() - 1.0);
    (end_s + link.round_trip_s() / 2.0 + loss_s) * settings.workload.path.len().max(1) as f64
}

/// Scales each end's handshake, and then its data, to the bytes that are known.
fn fit_bytes(flights: &mut [Flight], known: &Metrics) {
    for (side, all, handshake) in [
        (Side::Client, metric::SENT, metric::HANDSHAKE_SENT),
        (Side::Server, metric::RECEIVED, metric::HANDSHAKE_RECEIVED),
    ] {
        let mut fit = |is_handshake: bool, wanted: Option<f64>| {
            let is_part = |it: &&mut Flight| (it.from, it.is_handshake) == (side, is_handshake);
            let parts = Vec::from_iter(flights.iter_mut().filter(is_part));
            let implied = parts.iter().map(|flight| flight.bytes as f64).sum::<f64>();
            let wanted = wanted.filter(|_| implied > 0.0).unwrap_or(implied);
            for flight in parts.into_iter().filter(|flight| flight.bytes > 0) {
                flight.bytes = (flight.bytes as f64 * wanted / implied).round() as u64;
            }
            wanted
        };
        let handshake_bytes = fit(true, known.get(handshake));
        fit(false, known.get(all).map(|all| all - handshake_bytes));
    }
}

/// One end of a connection in slow start, as it is when new and again after a silence.
struct Sender<'a> {
    link: &'a LinkSettings,
    is_client: bool,
    transport: Transport,
    /// How many connections share the bandwidth.
    sharers: f64,
    /// The packets that it may send before it waits for an acknowledgement.
    window: f64,
}

impl<'a> Sender<'a> {
    fn new(settings: &Settings, link: &'a LinkSettings, side: Side) -> Self {
        Self {
            link,
            is_client: side == Side::Client,
            transport: settings.transport(),
            sharers: settings.workload.connections.unwrap_or(1).into(),
            window: match link.link_mode {
                _ if settings.transport() == Transport::Quic => QUIC_WINDOW_PACKETS,
                LinkMode::Packet => (link.initial_window_bytes() / link.segment_bytes().max(1))
                    .max(1)
                    .into(),
                LinkMode::Stream => f64::INFINITY,
            },
        }
    }

    /// From the first of `bytes` to the last. Each full window takes a round trip at the least.
    fn send_s(&self, bytes: u64) -> f64 {
        let transfer_s = |payload: f64| {
            let headers = self.link.header_bytes(self.transport);
            let on_the_wire = payload + self.packets(payload) * f64::from(headers);
            (self.link).transfer_s(self.sharers * on_the_wire, self.is_client)
        };
        let (mut left, mut time_s) = (bytes as f64, 0.0);
        let mut window_bytes = self.window * self.segment_bytes();
        while left > window_bytes {
            time_s += transfer_s(window_bytes).max(self.link.round_trip_s());
            (left, window_bytes) = (left - window_bytes, 2.0 * window_bytes);
        }
        time_s + transfer_s(left)
    }

    /// The round trips that a handshake's flight waits for the window. They count among a sample's.
    fn waits(&self, bytes: u64) -> u32 {
        let waits = (self.link).slow_start_waits(bytes as f64, self.is_client);
        let fits = self.window.is_finite() && self.packets(bytes as f64) <= self.window;
        if fits { 0 } else { waits }
    }

    /// Each packet that is acknowledged adds one, but Linux stops at twice what was in flight.
    fn grow_window(&mut self, bytes: u64) {
        let (mut left, mut most) = (self.packets(bytes as f64), 0.0_f64);
        while left > 0.0 {
            let sent = left.min(self.window);
            most = most.max(sent);
            if self.window < 2.0 * most {
                self.window += sent;
            }
            left -= sent;
        }
    }

    fn packets(&self, bytes: f64) -> f64 {
        (bytes / self.segment_bytes()).ceil()
    }

    fn segment_bytes(&self) -> f64 {
        match self.transport {
            Transport::Quic => flights::DATAGRAM as f64,
            _ => self.link.segment_bytes().max(1).into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use tlscost_model::settings::{Security, TlsSettings, Workload};

    use super::*;

    #[test]
    fn what_was_measured_stands_in_for_what_the_settings_imply() {
        let settings = Settings {
            workload: Workload {
                size: Some(100),
                ..Workload::default()
            },
            security: Security::Tls(TlsSettings::default()),
            ..Settings::default()
        };
        let link = LinkSettings {
            rtt_s: 1.0,
            ..LinkSettings::default()
        };
        let given = |known: &[(&'static str, f64)]| {
            predict(&settings, &link, &Metrics::from_iter(known.iter().copied()))
        };
        assert_eq!(given(&[]).total_s(), 3.0);
        assert_eq!(given(&[(metric::HANDSHAKE, 0.25)]).total_s(), 3.25);
        assert_eq!(given(&[(metric::ROUND_TRIPS, 4.0)]).total_s(), 4.0);
        let long_chain = given(&[(metric::HANDSHAKE_RECEIVED, 30_000.0)]);
        assert_eq!((long_chain.round_trips, long_chain.total_s()), (4, 4.0));
    }
}
