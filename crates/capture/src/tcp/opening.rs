//! The TCP handshake: when it ended, and what it shows of the network.

use tlscost_model::trace::Side;

use crate::moment::{Moment, Nanos, seconds_between};
use crate::packet::Segment;
use crate::tcp::path::Path;

/// A doubtful part of a round trip is let stand if it is no more than this share of the rest.
const SLIGHT_SHARE: f64 = 0.05;
/// A machine's own stack may take this long to answer a packet.
const NEAR: Nanos = 2_000_000;

#[derive(Default)]
pub struct Opening {
    pub has_syn: bool,
    answer: Option<Moment>,
    /// The client's first acknowledgement, and whether it carried nothing else.
    acknowledgement: Option<(Moment, bool)>,
    /// To the client, and to the server.
    paths: [Path; 2],
}

impl Opening {
    pub fn note(&mut self, sender: Side, segment: &Segment, moment: Moment) {
        let answers_syn = match (segment.is_syn, segment.acknowledged.is_some(), sender) {
            _ if segment.is_reset => return,
            (true, false, _) => {
                self.has_syn = true;
                false
            }
            (true, true, _) => {
                self.answer.get_or_insert(moment);
                true
            }
            (false, true, Side::Client) if self.has_begun() => {
                self.acknowledgement
                    .get_or_insert((moment, segment.is_bare()));
                true
            }
            _ => false,
        };
        self.paths[sender.other() as usize].sent(segment, moment.at);
        self.paths[sender as usize].received(segment, moment.at, answers_syn);
    }

    pub fn has_begun(&self) -> bool {
        self.has_syn || self.is_answered()
    }

    pub fn is_answered(&self) -> bool {
        self.answer.is_some()
    }

    pub fn is_acknowledged(&self) -> bool {
        self.acknowledgement.is_some()
    }

    /// Whether this is the client's first acknowledgement, and of a SYN-ACK that was captured.
    pub fn accepts_answer(&self, sender: Side, acknowledged: u32) -> bool {
        sender == Side::Client
            && !self.is_acknowledged()
            && self.paths[Side::Client as usize].has_offered(acknowledged)
    }

    pub fn connected_at(&self) -> Option<Nanos> {
        self.end().map(|end| end.at)
    }

    /// To the server and back, and to the client and back: one round trip wherever the capture was taken.
    pub fn round_trip_s(&self) -> Option<f64> {
        Some(self.path_s(Side::Server)? + self.path_s(Side::Client)?)
    }

    /// From the point of capture to that side and back, unless the capture was taken at that side.
    pub fn distance(&self, side: Side) -> Option<Nanos> {
        let least = |side: Side| {
            let path = &self.paths[side as usize];
            path.in_handshake().into_iter().chain(path.shortest()).min()
        };
        let own = least(side).filter(|_| self.has_syn)?;
        let is_nearer_the_other =
            least(side.other()).is_some_and(|other| own > NEAR / 10 && own / 10 > other);
        (own > NEAR || is_nearer_the_other).then_some(own)
    }

    pub fn end(&self) -> Option<Moment> {
        match (self.acknowledgement, self.answer) {
            _ if !self.has_syn => None,
            (Some((bare, true)), answer) => Some(answer.map_or(bare, |answer| answer.later(bare))),
            (Some((first, false)), None) => Some(Moment {
                after: first.before,
                ..first
            }),
            (_, answer) => answer,
        }
    }

    /// From the point of capture to one side and back.
    pub fn path_s(&self, side: Side) -> Option<f64> {
        let path_s = seconds_between(0, self.paths[side as usize].in_handshake()?);
        // An acknowledgement that rides on data has waited for the client's work on that data.
        let is_prompt = side == Side::Server
            || self.acknowledgement.is_some_and(|(_, is_bare)| is_bare)
            || self
                .path_s(Side::Server)
                .is_some_and(|other_s| path_s <= SLIGHT_SHARE * other_s);
        is_prompt.then_some(path_s)
    }
}
