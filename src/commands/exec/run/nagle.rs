//! Finds the round trips that a client lost to Nagle's algorithm (RFC 9293 section 3.7.4), which
//! holds a short segment back while an earlier short one is unacknowledged.

use std::ops::RangeInclusive;
use std::time::Instant;

use tlscost_engine::link::Packet;
use tlscost_engine::link::tally::WAIT_SHARE;
use tlscost_model::settings::link::{LEAST_TELLING_ROUND_TRIP_S, LinkSettings};
use tlscost_model::trace::Side;

/// A held segment leaves as soon as the acknowledgement comes: within this share of a round trip.
const RELEASE_SHARE: f64 = 0.25;

/// The client's latest short segment.
struct Short {
    sent: Instant,
    end: u32,
    acknowledged: Option<Instant>,
    /// The server has sent data since, which the client may have been waiting for.
    is_answered: bool,
}

/// `packets` are one connection's, as they passed the client. `sending` lasts from the handshake's
/// last packet to the first request's: what the server sends then, such as tickets, answers nothing.
pub fn waits<'a>(
    packets: impl Iterator<Item = &'a Packet>,
    sending: Option<RangeInclusive<Instant>>,
    link: &LinkSettings,
) -> u32 {
    let round_trip_s = link.round_trip_s();
    if round_trip_s < LEAST_TELLING_ROUND_TRIP_S {
        return 0;
    }
    let trips = |from: Instant, to: Instant| (to - from).as_secs_f64() / round_trip_s;
    let (mut waits, mut sent_up_to, mut short) = (0, None::<u32>, None::<Short>);
    for (packet, tcp) in packets.filter_map(|packet| Some((packet, packet.tcp?))) {
        if packet.from == Side::Server {
            if let Some(short) = &mut short {
                let covers = |number: u32| number.wrapping_sub(short.end).cast_signed() >= 0;
                if tcp.acknowledges.is_some_and(covers) {
                    short.acknowledged.get_or_insert(packet.at);
                }
                short.is_answered |= tcp.payload > 0;
            }
            continue;
        }
        let is_new = sent_up_to.is_none_or(|end| tcp.end().wrapping_sub(end).cast_signed() > 0);
        if tcp.payload == 0 || !is_new {
            continue;
        }
        sent_up_to = Some(tcp.end());
        if tcp.payload >= link.segment_bytes() {
            continue;
        }
        let is_sending = |at| sending.as_ref().is_some_and(|span| span.contains(&at));
        let was_held = short.is_some_and(|before| {
            (!before.is_answered || (is_sending(before.sent) && is_sending(packet.at)))
                && trips(before.sent, packet.at) > WAIT_SHARE
                && (before.acknowledged).is_some_and(|at| trips(at, packet.at) < RELEASE_SHARE)
        });
        waits += u32::from(was_held);
        short = Some(Short {
            sent: packet.at,
            end: tcp.end(),
            acknowledged: None,
            is_answered: false,
        });
    }
    waits
}
