//! The round trip, from how long packets waited for their acknowledgements.

use tlscost_model::trace::Side;

use crate::moment::Nanos;
use crate::quic::packet::Kind;

/// Enough for the handshake and the first exchange.
const MAX_TIMED: usize = 48;

#[derive(Default)]
pub struct RoundTrip {
    /// Each packet's sender, space and number, and when it passed.
    timed: Vec<((Side, u8, u64), Nanos)>,
    /// From the point of capture to each side and back. Each time also holds that side's delay.
    shortest: [Option<Nanos>; 2],
}

impl RoundTrip {
    pub fn sent(&mut self, sender: Side, kind: Kind, number: u64, at: Nanos) {
        if self.timed.len() < MAX_TIMED {
            self.timed.push(((sender, kind.space() as u8, number), at));
        }
    }

    pub fn acknowledged(&mut self, by: Side, kind: Kind, number: u64, at: Nanos) {
        let packet = (by.other(), kind.space() as u8, number);
        if let Some((_, sent_at)) = self.timed.iter().rfind(|(timed, _)| *timed == packet)
            && *sent_at <= at
        {
            let (time, shortest) = (at.saturating_sub(*sent_at), &mut self.shortest[by as usize]);
            *shortest = Some(shortest.map_or(time, |shortest| shortest.min(time)));
        }
    }

    pub fn to(&self, side: Side) -> Option<Nanos> {
        self.shortest[side as usize]
    }

    pub fn whole(&self) -> Option<Nanos> {
        let [client, server] = self.shortest;
        Some(client?.saturating_add(server?))
    }
}
