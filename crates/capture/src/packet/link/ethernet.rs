//! Headers that name what follows them by an EtherType, and PPP.

use crate::packet::layer::Layer;

pub const IPV4: u16 = 0x0800;
pub const IPV6: u16 = 0x86dd;
/// A whole Ethernet frame.
pub const BRIDGED: u16 = 0x6558;
pub const MPLS: u16 = 0x8847;
pub const PPPOE: u16 = 0x8864;
const PPP: u16 = 0x880b;

/// Takes off Ethernet headers, tags, MPLS labels and PPPoE, down to the IP packet.
pub fn unwrap(mut ether_type: u16, mut rest: Layer) -> Option<Layer> {
    loop {
        (ether_type, rest) = match ether_type {
            IPV4 | IPV6 => return Some(rest),
            BRIDGED => (rest.be16(12)?, rest.placed_by(0..12).skip(14)?),
            // IEEE 802.3 has a length here.
            0..=1500 => snap(rest)?,
            0x8100 | 0x88a8 | 0x9100 => (rest.be16(2)?, rest.placed_by(0..2).skip(4)?),
            // Provider backbone bridging, and Cisco's VN-Tag.
            0x88e7 => (BRIDGED, rest.skip(4)?),
            0x8926 => (rest.be16(4)?, rest.skip(6)?),
            MPLS | 0x8848 if rest.byte(2)? & 1 == 0 => (MPLS, rest.skip(4)?),
            // A pseudowire's control word starts with 0, which no IP version does (RFC 4385).
            MPLS | 0x8848 if rest.byte(4)? >> 4 == 0 => (BRIDGED, rest.skip(8)?),
            MPLS | 0x8848 => return rest.skip(4),
            // Some modems count the frame's padding in the IP length, but not in this one.
            PPPOE => return ppp(rest.skip(6)?.limit(stated(rest.be16(4)?))),
            PPP => return ppp(rest),
            _ => return None,
        };
    }
}

/// The EtherType in an LLC header with SNAP, and what follows it.
pub fn snap(frame: Layer) -> Option<(u16, Layer)> {
    match frame.bytes {
        [0xaa, 0xaa, 3, 0, 0, 0 | 0xf8, ..] => Some((frame.be16(6)?, frame.skip(8)?)),
        _ => None,
    }
}

pub fn ppp(frame: Layer) -> Option<Layer> {
    match frame.bytes {
        [0xff, 3, 0, 0x21 | 0x57, ..] => frame.skip(4),
        [0xff, 3, 0x21 | 0x57, ..] => frame.skip(3),
        [0, 0x21 | 0x57, ..] => frame.skip(2),
        [0x21 | 0x57, ..] => frame.skip(1),
        _ => None,
    }
}

/// Offload leaves a length of 0, for the network card to fill in.
fn stated(length: u16) -> usize {
    match length {
        0 => usize::MAX,
        _ => length.into(),
    }
}
