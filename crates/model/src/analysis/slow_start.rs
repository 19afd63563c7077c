//! Models the round trips that a large handshake would wait for TCP's slow start, on a link in
//! stream mode. Packet mode measures them.

use crate::metric::link::{FLIGHT_BYTES, WINDOW_WAITS};
use crate::metric::{self, Metrics};
use crate::sample::Sample;
use crate::settings::link::{LinkMode, LinkSettings};
use crate::settings::{Settings, Transport};
use crate::summary::{CaseSummary, Source};
use crate::trace::{Message, Side};

const HANDSHAKE_BYTES: [&str; 2] = [metric::HANDSHAKE_SENT, metric::HANDSHAKE_RECEIVED];

pub struct SlowStart {
    link: LinkSettings,
    /// Of the latest sample that listed them. Only a case's first samples do.
    messages: Vec<Message>,
}

impl SlowStart {
    /// None unless the case runs over TCP in stream mode. QUIC brings its own slow start.
    pub fn of(settings: &Settings) -> Option<Self> {
        let link = settings.link.clone()?;
        (link.link_mode == LinkMode::Stream && settings.transport() == Transport::Tcp).then_some(
            Self {
                link,
                messages: Vec::new(),
            },
        )
    }

    /// The sample's metrics, with the waits among its round trips.
    pub fn apply(&mut self, sample: &Sample) -> Metrics {
        if let Some(detail) = &sample.detail {
            self.messages.clone_from(&detail.messages);
        }
        let mut metrics = sample.metrics.clone();
        for side in [Side::Client, Side::Server] {
            let Some((bytes, handshakes)) = self.largest_flight(side, &sample.metrics) else {
                continue;
            };
            let waits = self.link.slow_start_waits(bytes, side == Side::Client);
            if waits > 0 {
                metrics.set(FLIGHT_BYTES[side as usize], bytes);
                for name in [WINDOW_WAITS, metric::ROUND_TRIPS] {
                    metrics.add(name, f64::from(waits) * handshakes);
                }
            }
        }
        metrics
    }

    /// The flight with its records' framing, and how many such handshakes the sample holds.
    fn largest_flight(&self, side: Side, metrics: &Metrics) -> Option<(f64, f64)> {
        let flights = self.messages.chunk_by(|a, b| a.from == b.from);
        let flights = flights.filter(|flight| flight[0].from == side);
        let bytes = |flight: &[Message]| flight.iter().map(|it| it.bytes as f64).sum::<f64>();
        let largest = flights
            .clone()
            .max_by(|a, b| bytes(a).total_cmp(&bytes(b)))?;
        let listed: f64 = flights.clone().map(bytes).sum();
        let count: usize = flights.map(<[Message]>::len).sum();
        let in_records = metrics.get(HANDSHAKE_BYTES[side as usize])?;
        let handshakes = (in_records / listed).floor().max(1.0);
        let framing_each = (in_records / handshakes - listed) / count as f64;
        let framed = bytes(largest) + framing_each * largest.len() as f64;
        Some((framed.round(), handshakes))
    }
}

/// Marks what [`SlowStart::apply`] has worked out.
pub fn label(case: &mut CaseSummary) {
    if case.metric(WINDOW_WAITS).is_none() {
        return;
    }
    for name in FLIGHT_BYTES
        .into_iter()
        .chain([WINDOW_WAITS, metric::ROUND_TRIPS])
    {
        if let Some(Some(summary)) = case.metrics.get_mut(name) {
            summary.source = Source::Modelled;
        }
    }
}
