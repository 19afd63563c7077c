//! Tunnels that carry packets in clear, and the protocols by which switches mirror a port.

use etherparse::IpNumber;

use crate::packet::layer::Layer;
use crate::packet::link::ethernet::{BRIDGED, IPV4, MPLS, ppp, unwrap};

/// The IP packet inside an IP packet's payload.
pub fn inner(protocol: IpNumber, payload: Layer) -> Option<Layer> {
    match protocol {
        IpNumber::IPV4 | IpNumber::IPV6 => Some(payload),
        IpNumber::GRE => gre(payload),
        IpNumber::ETHER_IP => unwrap(BRIDGED, payload.skip(2)?),
        IpNumber::MPLS_IN_IP => unwrap(MPLS, payload),
        IpNumber::UDP => over_udp(payload.be16(2)?, payload.skip(8)?),
        _ => None,
    }
}

fn over_udp(port: u16, rest: Layer) -> Option<Layer> {
    match port {
        1701 => l2tp(rest),
        2152 => gtp(rest),
        4754 => gre(rest),
        // VXLAN, also on Linux's older port. Its extension, GPE, names what it carries.
        4789 | 8472 => unwrap(BRIDGED, rest.skip(8)?),
        4790 if matches!(rest.byte(3)?, 1 | 2) => rest.skip(8),
        4790 => unwrap(BRIDGED, rest.skip(8)?),
        // Geneve.
        6081 => {
            let option_bytes = 4 * usize::from(rest.byte(0)? & 0x3f);
            unwrap(rest.be16(2)?, rest.skip(8 + option_bytes)?)
        }
        6635 => unwrap(MPLS, rest),
        37008 => tzsp(rest),
        _ => None,
    }
}

/// RFC 2890, PPTP's variant of it, and the mirrored frames of ERSPAN.
fn gre(packet: Layer) -> Option<Layer> {
    const SEQUENCE: u16 = 0x1000;
    let flags = packet.be16(0)?;
    // Checksum, key, sequence number and PPTP's acknowledgement take a word each.
    let rest = packet.skip(4 + 4 * (flags & 0xb080).count_ones() as usize)?;
    match packet.be16(2)? {
        0x88be if flags & SEQUENCE == 0 => unwrap(BRIDGED, rest),
        0x88be => unwrap(BRIDGED, rest.skip(8)?),
        0x22eb => erspan3(rest),
        ether_type => unwrap(ether_type, rest),
    }
}

fn erspan3(packet: Layer) -> Option<Layer> {
    let flags = packet.be16(10)?;
    let (frame_type, has_subheader) = (flags >> 10 & 0x1f, flags & 1 != 0);
    let rest = packet.skip(if has_subheader { 20 } else { 12 })?;
    unwrap(if frame_type == 2 { IPV4 } else { BRIDGED }, rest)
}

/// A user's packet in a mobile network (3GPP TS 29.281).
fn gtp(packet: Layer) -> Option<Layer> {
    let &[flags, 0xff] = packet.bytes.first_chunk()? else {
        return None;
    };
    let mut end = if flags & 0x07 == 0 { 8 } else { 12 };
    while flags & 0x04 != 0 && packet.byte(end - 1)? != 0 {
        end += 4 * usize::from(packet.byte(end).filter(|&units| units > 0)?);
    }
    packet.skip(end)
}

/// A data message of version 2 (RFC 2661).
fn l2tp(packet: Layer) -> Option<Layer> {
    let flags = packet.be16(0).filter(|flags| flags & 0x800f == 2)?;
    let bytes_if = |flag: u16, bytes: usize| if flags & flag == 0 { 0 } else { bytes };
    let mut end = 6 + bytes_if(0x4000, 2) + bytes_if(0x0800, 4);
    end += bytes_if(0x0200, 2 + usize::from(packet.be16(end)?));
    ppp(packet.skip(end)?)
}

/// An Ethernet frame as MikroTik's routers mirror it, after a list of tags.
fn tzsp(packet: Layer) -> Option<Layer> {
    let [1, 0 | 1, 0, 1, ..] = packet.bytes else {
        return None;
    };
    let mut rest = packet.skip(4)?;
    loop {
        rest = match rest.byte(0)? {
            0 => rest.skip(1)?,
            1 => return unwrap(BRIDGED, rest.skip(1)?),
            _ => rest.skip(2 + usize::from(rest.byte(1)?))?,
        };
    }
}
