//! One connection's keys. Each is derived when a packet first needs it.

use tlscost_model::trace::Side;
use tlscost_tls::decrypt::quic::{PacketKeys, Plain, SUITES, Version};

use crate::quic::packet::{Kind, Long};
use crate::tls::keys::{Keys, Label};
use crate::tls::negotiation::Negotiation;
use crate::udp::table::Id;

#[derive(Default)]
pub struct Secrets {
    /// The connection ID from which the Initial keys come.
    pub original: Option<Id>,
    /// By sender, for each type of packet that is protected.
    keys: [[Option<Box<PacketKeys>>; 4]; 2],
    /// By sender and space: one more than the largest packet number.
    expected: [[u64; 3]; 2],
}

/// A protected packet.
#[derive(Clone, Copy)]
pub struct Sealed<'a> {
    pub sender: Side,
    pub kind: Kind,
    pub version: Version,
    pub bytes: &'a [u8],
    pub number_at: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    Opened,
    /// There is no secret for it.
    NoKey,
    Failed,
}

/// Whether it is an Initial packet of a client that has yet to hear from the server.
pub fn is_first_of_client(packet: &Long, plain: &mut Plain) -> bool {
    let mut open = || {
        let mut keys = PacketKeys::initial(packet.version, &packet.destination, Side::Client)?;
        keys.open(packet.whole.bytes, packet.number_at, 0, plain)
    };
    packet.kind == Kind::Initial && open().is_some()
}

impl Secrets {
    /// Whether the hellos that lead to the keys of such a packet are still to be read.
    pub fn must_wait(sender: Side, kind: Kind, negotiation: &Negotiation) -> bool {
        match kind {
            Kind::Initial => sender == Side::Server && negotiation.offer.is_none(),
            Kind::ZeroRtt => negotiation.offer.is_none(),
            Kind::Handshake | Kind::OneRtt => negotiation.answer.is_none(),
            _ => false,
        }
    }

    pub fn open(
        &mut self,
        packet: Sealed,
        negotiation: &Negotiation,
        log: &Keys,
        plain: &mut Plain,
    ) -> Opening {
        let Sealed { sender, kind, .. } = packet;
        let expected = &mut self.expected[sender as usize][kind.space()];
        let mut opens = |keys: &mut PacketKeys| {
            let opened = keys.open(packet.bytes, packet.number_at, *expected, plain);
            opened.inspect(|()| *expected = (*expected).max(plain.number + 1))
        };
        let outcome = |opened: Option<()>| opened.map_or(Opening::Failed, |()| Opening::Opened);
        let slot = &mut self.keys[sender as usize][kind as usize];
        if let Some(keys) = slot.as_mut().filter(|keys| keys.version == packet.version) {
            return outcome(opens(keys));
        }
        let secret = label(sender, kind)
            .zip(negotiation.offer.as_ref())
            .and_then(|(label, offer)| log.get(&offer.random, label));
        let keys = match (kind, secret, &negotiation.answer) {
            (Kind::Initial, ..) => {
                (self.original).and_then(|id| PacketKeys::initial(packet.version, &id, sender))
            }
            // Its suite is the ticket's, which no packet has named yet.
            (Kind::ZeroRtt, Some(secret), _) => {
                *slot = SUITES.into_iter().find_map(|suite| {
                    let mut keys = PacketKeys::new(packet.version, suite, secret)?;
                    opens(&mut keys).map(|()| Box::new(keys))
                });
                return outcome(slot.as_ref().map(drop));
            }
            (_, Some(secret), Some(answer)) => {
                PacketKeys::new(packet.version, answer.suite, secret)
            }
            _ => None,
        };
        match keys {
            Some(keys) => outcome(opens(slot.insert(Box::new(keys)))),
            None => Opening::NoKey,
        }
    }

    /// After a Retry the Initial keys come from the connection ID that it gave.
    pub fn retry(&mut self, id: Id) {
        (self.original, self.keys) = (Some(id), Default::default());
    }

    /// Frees the keys of the long headers. A late packet has them derived again.
    pub fn end_handshake(&mut self) {
        for keys in &mut self.keys {
            keys[..Kind::OneRtt as usize].fill_with(|| None);
        }
    }

    pub fn has_one_rtt_keys(&self, sender: Side) -> bool {
        self.keys[sender as usize][Kind::OneRtt as usize].is_some()
    }

    /// An update changes the keys of both directions, and counts once.
    pub fn updates(&self) -> u64 {
        let all = self.keys.iter().flatten().flatten();
        all.map(|keys| keys.updates).max().unwrap_or(0)
    }
}

fn label(sender: Side, kind: Kind) -> Option<Label> {
    match (sender, kind) {
        (Side::Client, Kind::ZeroRtt) => Some(Label::ClientEarly),
        (Side::Client, Kind::Handshake) => Some(Label::ClientHandshake),
        (Side::Server, Kind::Handshake) => Some(Label::ServerHandshake),
        (Side::Client, Kind::OneRtt) => Some(Label::ClientTraffic),
        (Side::Server, Kind::OneRtt) => Some(Label::ServerTraffic),
        _ => None,
    }
}
