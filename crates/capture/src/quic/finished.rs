//! Finds the client's Finished without keys.
//!
//! It is in the client's last Handshake packet that has room for it, up to the client's first 1-RTT
//! packet. The others only acknowledge, but padding may make them as large.

use crate::moment::{Moment, Span};

/// A CRYPTO frame's header and a message's header, at their shortest.
const FRAMING_BYTES: usize = 3 + 4;
/// A packet with this much room may have been too small for all that was to be sent.
const FULL_BYTES: usize = 1000;

#[derive(Default)]
pub struct HiddenFinished {
    /// The first and the last packet that may hold its end.
    pub candidates: Option<Span>,
    pub likeliest: Option<Moment>,
    /// The likeliest shares its datagram with an Initial packet, and so may be padded.
    may_be_padding: bool,
    is_full: bool,
    /// The server's flight went on after the only candidate, which may be padding.
    is_superseded: bool,
    has_one_rtt: bool,
}

impl HiddenFinished {
    /// Whether a Handshake packet is too large for acknowledgements alone.
    pub fn fits(room: usize, hash_bytes: usize) -> bool {
        room >= FRAMING_BYTES + hash_bytes
    }

    pub fn client_packet(&mut self, moment: Moment, room: usize, fits: bool, is_padded: bool) {
        let follows_full = std::mem::replace(&mut self.is_full, room >= FULL_BYTES);
        let has_ended = self.end().is_some();
        match &mut self.candidates {
            // The 1-RTT packet may have overtaken it.
            Some(span) if has_ended && fits && self.may_be_padding => span.last = moment,
            _ if has_ended => {}
            Some(span) if !fits && follows_full => span.last = moment,
            _ if !fits => {}
            Some(span) if !self.is_superseded => span.last = moment,
            candidates => *candidates = Some(moment.into()),
        }
        if fits && !has_ended {
            (self.likeliest, self.may_be_padding) = (Some(moment), is_padded);
            self.is_superseded = false;
        }
    }

    /// One that holds more than acknowledgements.
    pub fn server_packet(&mut self) {
        let is_alone = |span: Span| span.first.number() == span.last.number();
        self.is_superseded |= self.may_be_padding && self.candidates.is_some_and(is_alone);
    }

    /// A client has the keys for one only once the server's Finished has come.
    pub fn client_one_rtt_packet(&mut self) {
        self.has_one_rtt = true;
    }

    pub fn end(&self) -> Option<Moment> {
        self.likeliest.filter(|_| self.has_one_rtt)
    }
}
