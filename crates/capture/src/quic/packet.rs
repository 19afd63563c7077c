//! The parts of a packet's header that are not protected (RFC 9000 section 17).

use tlscost_tls::decrypt::quic::{TAG_BYTES, Version};
use tlscost_tls::wire::cursor::Cursor;

use crate::packet::layer::Layer;
use crate::udp::table::Id;

pub const LONG_HEADER: u8 = 0x80;
/// Every path must carry this much, and a datagram with a client's Initial packet is padded to it.
pub const LEAST_DATAGRAM_BYTES: usize = 1200;
/// The first byte, and what header protection needs after the connection ID.
pub const LEAST_SHORT_BYTES: usize = 21;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Initial,
    ZeroRtt,
    Handshake,
    OneRtt,
    Retry,
    VersionNegotiation,
    /// Of a version that is not known.
    Unknown,
}

/// A packet with a long header.
#[derive(Clone, Copy)]
pub struct Long<'a> {
    pub kind: Kind,
    pub version: Version,
    pub destination: Id,
    pub source: Id,
    /// Where its protected number begins, or else where its header ends.
    pub number_at: usize,
    pub whole: Layer<'a>,
}

impl Kind {
    /// Which of the three series of packet numbers it takes from.
    pub fn space(self) -> usize {
        match self {
            Self::Initial => 0,
            Self::Handshake => 1,
            _ => 2,
        }
    }
}

impl<'a> Long<'a> {
    /// The first packet of what is left of a datagram.
    pub fn parse(rest: Layer<'a>) -> Option<Self> {
        let mut header = Cursor(rest.bytes);
        let first = header.u8().filter(|first| first & LONG_HEADER != 0)?;
        let version = Version(u32::from_be_bytes(header.array()?));
        let (destination, source) = (Id::new(header.vector8()?)?, Id::new(header.vector8()?)?);
        let types = [Kind::Initial, Kind::ZeroRtt, Kind::Handshake, Kind::Retry];
        let kind = match version {
            Version(0) => Kind::VersionNegotiation,
            _ if !version.is_known() => Kind::Unknown,
            _ => types[usize::from((first >> 4) - u8::from(version.is_second())) % 4],
        };
        if kind == Kind::Initial {
            let _token = header.vector62()?;
        }
        let stated = match kind {
            Kind::Initial | Kind::ZeroRtt | Kind::Handshake => Some(header.varint()?),
            _ => None,
        };
        let number_at = rest.bytes.len() - header.0.len();
        let length = stated.map_or(rest.length as u64, |stated| number_at as u64 + stated);
        (length <= rest.length as u64).then(|| Self {
            kind,
            version,
            destination,
            source,
            number_at,
            whole: rest.limit(length as usize),
        })
    }

    /// The most bytes of frames that it can hold.
    pub fn room(&self) -> usize {
        (self.whole.length).saturating_sub(self.number_at + 1 + TAG_BYTES)
    }

    /// A client sends a version that is kept free, to make the server list its own (RFC 9000 section 15).
    pub fn forces_negotiation(&self) -> bool {
        self.version.0 & 0x0f0f_0f0f == 0x0a0a_0a0a && self.whole.length >= LEAST_DATAGRAM_BYTES
    }

    /// Those that a Version Negotiation packet lists.
    pub fn versions(&self) -> impl Iterator<Item = Version> {
        let (versions, _) = self.whole.bytes[self.number_at..].as_chunks();
        (versions.iter()).map(|bytes| Version(u32::from_be_bytes(*bytes)))
    }
}
