//! Link layers, by their numbers in the registry of link-layer header types.

pub(crate) mod ethernet;
mod wifi;

use self::ethernet::{BRIDGED, PPPOE, ppp, unwrap};
use crate::packet::layer::Layer;

/// The link types that can be read, for an error message.
pub const KNOWN_LINKS: &str = "Ethernet, Wi-Fi, Linux cooked v1 and v2, NFLOG, pflog, PKTAP, PPI, \
    BSD loopback, PPP, Cisco HDLC and raw IP";

const PPI: u16 = 192;
const PKTAP: u16 = 258;
/// A number for private use, under which macOS writes PKTAP.
const APPLE_PKTAP: u16 = 149;

/// The number of a link type that cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("link type {}{}", .0, family(*.0))]
pub struct UnknownLink(pub u16);

fn family(link_type: u16) -> &'static str {
    match link_type {
        147..=162 => " (for private use)",
        187 | 201 | 251 | 254..=256 | 272 => " (Bluetooth)",
        189 | 220 | 249 => " (USB)",
        195 | 215 | 230 | 283 => " (IEEE 802.15.4)",
        227 => " (CAN)",
        _ => "",
    }
}

/// What a frame holds.
pub(crate) enum Content<'a> {
    Ip(Layer<'a>),
    /// Several packets, each with the bytes of the frame that are its own.
    Aggregate(Vec<(Content<'a>, usize)>),
    /// By its name in the summary.
    Other(&'static str),
}

impl<'a> From<Option<Layer<'a>>> for Content<'a> {
    fn from(packet: Option<Layer<'a>>) -> Self {
        packet.map_or(OTHER, Self::Ip)
    }
}

const OTHER: Content = Content::Other("other");
const DAMAGED: Content = Content::Other("damaged_wifi");

pub(crate) fn content(link_type: u16, frame: Layer) -> Result<Content, UnknownLink> {
    let inner = match link_type {
        PPI if ppi_is_damaged(frame) == Some(true) => return Ok(DAMAGED),
        PPI => ppi(frame),
        PKTAP => pktap(frame),
        APPLE_PKTAP => Some(pktap(frame).ok_or(UnknownLink(link_type))?),
        _ => Some((link_type, frame)),
    };
    inner.map_or(Ok(OTHER), |(link_type, frame)| link(link_type, frame))
}

fn link(link_type: u16, frame: Layer) -> Result<Content, UnknownLink> {
    let typed = |type_at, header_bytes| unwrap(frame.be16(type_at)?, frame.skip(header_bytes)?);
    let packet = match link_type {
        // The address family's number and byte order vary by system; the packet's version tells.
        0 | 108 => frame.skip(4),
        1 => unwrap(BRIDGED, frame),
        9 | 50 => ppp(frame),
        12 | 14 | 101 | 228 | 229 => Some(frame),
        51 => unwrap(PPPOE, frame),
        104 => typed(2, 4),
        105 => return Ok(wifi::plain(frame).unwrap_or(OTHER)),
        113 => cooked(frame),
        117 => pflog(frame),
        119 | 163 => return Ok(wifi::prism_or_avs(frame).unwrap_or(OTHER)),
        127 => return Ok(wifi::radiotap(frame).unwrap_or(OTHER)),
        204 => frame.skip(1).and_then(ppp),
        239 => nflog(frame),
        276 => cooked_v2(frame),
        _ => return Err(UnknownLink(link_type)),
    };
    Ok(packet.into())
}

fn cooked(frame: Layer) -> Option<Layer> {
    // The bytes after a short address are not cleared.
    let address_bytes = usize::from(frame.be16(4)?).min(8);
    let packet = frame.placed_by(0..6 + address_bytes).skip(16)?;
    unwrap(frame.be16(14)?, packet)
}

fn cooked_v2(frame: Layer) -> Option<Layer> {
    unwrap(frame.be16(0)?, frame.placed_by(4..11).skip(20)?)
}

fn pflog(frame: Layer) -> Option<Layer> {
    let header_bytes = usize::from(frame.byte(0)?).next_multiple_of(4);
    frame.placed_by(4..20).skip(header_bytes)
}

/// Netfilter's log: a list of attributes, in the byte order of the machine that wrote it.
fn nflog(frame: Layer) -> Option<Layer> {
    const PACKET: u16 = 9;
    let mut rest = frame.placed_by(2..4).skip(4)?;
    let is_big_endian = rest.byte(2)? == 0;
    let number = if is_big_endian {
        Layer::be16
    } else {
        Layer::le16
    };
    loop {
        let length = usize::from(number(&rest, 0)?).max(4);
        match number(&rest, 2)? {
            PACKET => {
                // A rule may log only a packet's start, so the IP header alone knows its length.
                let packet = rest.limit(length).skip(4)?;
                return Some(Layer::new(packet.bytes, u16::MAX.into(), packet.place));
            }
            // The hook, the interfaces, and the rule's prefix.
            1 | 4..=7 | 10 => rest = rest.placed_by(4..length),
            _ => {}
        }
        rest = rest.skip(length.next_multiple_of(4))?;
    }
}

/// Apple's header, which names the interface and the link type inside.
fn pktap(frame: Layer) -> Option<(u16, Layer)> {
    const PACKET: u32 = 1;
    let number = if frame.le32(4)? == PACKET {
        Layer::le32
    } else {
        Layer::be32
    };
    let inner = frame.placed_by(12..36).skip(number(&frame, 0)? as usize)?;
    (number(&frame, 4)? == PACKET).then_some((number(&frame, 8)?.try_into().ok()?, inner))
}

/// Per-Packet Information, which names the link type inside.
fn ppi(frame: Layer) -> Option<(u16, Layer)> {
    Some((frame.le16(4)?, frame.skip(frame.le16(2)?.into())?))
}

fn ppi_is_damaged(frame: Layer) -> Option<bool> {
    const WIFI_COMMON: u16 = 2;
    let alignment = if frame.byte(1)? & 1 == 0 { 1 } else { 4 };
    let mut field = frame.limit(frame.le16(2)?.into()).skip(8)?;
    while field.le16(0)? != WIFI_COMMON {
        field = field.skip(4 + usize::from(field.le16(2)?).next_multiple_of(alignment))?;
    }
    Some(field.le16(12)? & 0x04 != 0)
}
