//! Link layers, by their numbers in the registry of link-layer header types.

pub const RAW_IP: u16 = 101;
pub const KNOWN: &str = "Ethernet, Linux cooked v1 and v2, BSD loopback, PPP and raw IP";

pub(super) const IPV4: u16 = 0x0800;
pub(super) const IPV6: u16 = 0x86dd;
pub(super) const BRIDGED_ETHERNET: u16 = 0x6558;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UnknownLink(pub u16);

impl std::fmt::Display for UnknownLink {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let name = match self.0 {
            105 | 119 | 127 | 163 | 192 => " (Wi-Fi radio frames)",
            147..=162 => " (for private use)",
            187 | 201 | 251 | 254..=256 | 272 => " (Bluetooth)",
            189 | 220 | 249 => " (USB)",
            195 | 215 | 230 | 283 => " (IEEE 802.15.4)",
            227 => " (CAN)",
            239 => " (NFLOG)",
            _ => "",
        };
        write!(f, "link type {}{name}", self.0)
    }
}

/// The IP packet in a frame. None if it holds something else.
pub(super) fn ip_packet(link_type: u16, frame: &[u8]) -> Result<Option<&[u8]>, UnknownLink> {
    let typed = |type_at, header_bytes| unwrap(be16(frame, type_at)?, frame.get(header_bytes..)?);
    Ok(match link_type {
        // The address family's number and byte order vary by system; the packet's version tells.
        0 | 108 => frame.get(4..),
        1 => unwrap(BRIDGED_ETHERNET, frame),
        9 | 50 => ppp(frame.strip_prefix(&[0xff, 0x03]).unwrap_or(frame)),
        12 | 14 | RAW_IP | 228 | 229 => Some(frame),
        113 => typed(14, 16),
        276 => typed(0, 20),
        _ => return Err(UnknownLink(link_type)),
    })
}

/// Takes off Ethernet headers, VLAN tags, MPLS labels and PPPoE.
pub(super) fn unwrap(mut ether_type: u16, mut rest: &[u8]) -> Option<&[u8]> {
    loop {
        (ether_type, rest) = match ether_type {
            IPV4 | IPV6 => return Some(rest),
            BRIDGED_ETHERNET => (be16(rest, 12)?, rest.get(14..)?),
            0x8100 | 0x88a8 | 0x9100 => (be16(rest, 2)?, rest.get(4..)?),
            0x8847 if rest.get(2)? & 1 == 0 => (ether_type, rest.get(4..)?),
            0x8847 => return rest.get(4..),
            0x8864 => return ppp(rest.get(6..)?),
            _ => return None,
        };
    }
}

fn ppp(frame: &[u8]) -> Option<&[u8]> {
    match frame {
        [0, 0x21 | 0x57, packet @ ..] | [0x21 | 0x57, packet @ ..] => Some(packet),
        _ => None,
    }
}

pub(super) fn be16(bytes: &[u8], at: usize) -> Option<u16> {
    Some(u16::from_be_bytes(*bytes.get(at..)?.first_chunk()?))
}
