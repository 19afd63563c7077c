//! Packets that no wire carried: a network card cut them up after the capture, or joined them before it.

use serde::{Deserialize, Serialize};
use tlscost_model::trace::Side;

use crate::packet::Segment;

/// What Ethernet's 1,500 B leave after IPv4 and TCP.
const USUAL_SEGMENT_BYTES: u32 = 1460;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Oversized {
    pub packets: u64,
    /// The fewest that a wire would carry in their place.
    pub wire_packets: u64,
    /// Some were judged by Ethernet's usual size, since no SYN was captured.
    pub is_presumed: bool,
}

#[derive(Default)]
pub struct Offload {
    /// For each side whose SYN was seen, the largest segment that it said it would take.
    limits: [Option<Option<u16>>; 2],
    pub oversized: Oversized,
}

impl Offload {
    pub fn note(&mut self, sender: Side, segment: &Segment) {
        if segment.is_syn {
            self.limits[sender as usize] = Some(segment.options.max_segment_bytes);
        } else if let Some(limit) = self.exceeded(sender, segment) {
            let room = limit.saturating_sub(segment.options.bytes).max(1);
            self.oversized += Oversized {
                packets: 1,
                wire_packets: segment.length.div_ceil(room).into(),
                is_presumed: self.limits[sender.other() as usize].is_none(),
            };
        }
    }

    /// Whether this connection's packets may have other bounds at another interface.
    pub fn is_evident(&self, sender: Side, segment: &Segment) -> bool {
        self.oversized.packets > 0 || self.exceeded(sender, segment).is_some()
    }

    fn exceeded(&self, sender: Side, segment: &Segment) -> Option<u32> {
        let (from, to) = (segment.from.ip(), segment.to.ip());
        let limit = match self.limits[sender.other() as usize] {
            Some(stated) => stated?.into(),
            None if from.is_loopback() || from == to => return None,
            None => USUAL_SEGMENT_BYTES,
        };
        (segment.length > limit).then_some(limit)
    }
}

impl std::ops::AddAssign for Oversized {
    fn add_assign(&mut self, other: Self) {
        self.packets = self.packets.saturating_add(other.packets);
        self.wire_packets = self.wire_packets.saturating_add(other.wire_packets);
        self.is_presumed = self.is_presumed || other.is_presumed;
    }
}
