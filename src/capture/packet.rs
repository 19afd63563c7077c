//! IP, its tunnels, and TCP. Lengths come from the headers, so a short snap length loses none.

use std::net::{IpAddr, SocketAddr};

use etherparse::{IpNumber, Ipv4HeaderSlice, Ipv6HeaderSlice, UdpHeaderSlice};

use super::link::{self, BRIDGED_ETHERNET, be16};

const MAX_TUNNEL_DEPTH: usize = 4;
const VXLAN_PORT: u16 = 4789;
const GENEVE_PORT: u16 = 6081;
const GTP_PORT: u16 = 2152;

pub enum Packet<'a> {
    Tcp(Segment<'a>),
    Udp {
        from: SocketAddr,
        to: SocketAddr,
        payload: &'a [u8],
    },
    /// By its name in the summary.
    Other(&'static str),
}

pub struct Segment<'a> {
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub sequence: u32,
    pub acknowledged: Option<u32>,
    pub is_syn: bool,
    pub is_fin: bool,
    pub is_reset: bool,
    /// Of the payload as sent; `payload` is what was captured of it.
    pub length: u32,
    pub payload: &'a [u8],
    pub ip_bytes: u32,
}

/// `uncaptured` is how much of the frame the snap length cut off.
pub fn decode(mut bytes: &[u8], uncaptured: usize) -> Packet<'_> {
    for _ in 0..=MAX_TUNNEL_DEPTH {
        let Some(ip) = Ip::parse(bytes, uncaptured) else {
            break;
        };
        match ip.tunnelled() {
            Some(inner) => bytes = inner,
            None => return ip.transport().unwrap_or(Packet::Other("other")),
        }
    }
    Packet::Other("other")
}

struct Ip<'a> {
    from: IpAddr,
    to: IpAddr,
    protocol: IpNumber,
    is_fragment: bool,
    header_bytes: usize,
    total_bytes: usize,
    payload: &'a [u8],
}

impl<'a> Ip<'a> {
    fn parse(bytes: &'a [u8], uncaptured: usize) -> Option<Self> {
        let mut ip = match bytes.first()? >> 4 {
            4 => Self::version4(bytes)?,
            6 => Self::version6(bytes)?,
            _ => return None,
        };
        // Segmentation offload leaves the length for the network card to fill in.
        let on_wire = bytes.len().saturating_add(uncaptured);
        if ip.total_bytes == 0 || ip.total_bytes > on_wire {
            ip.total_bytes = on_wire;
        }
        ip.payload = bytes.get(ip.header_bytes..ip.total_bytes.min(bytes.len()))?;
        Some(ip)
    }

    fn version4(bytes: &[u8]) -> Option<Self> {
        let header = Ipv4HeaderSlice::from_slice(bytes).ok()?;
        Some(Self {
            from: header.source_addr().into(),
            to: header.destination_addr().into(),
            protocol: header.protocol(),
            is_fragment: header.is_fragmenting_payload(),
            header_bytes: header.slice().len(),
            total_bytes: header.total_len().into(),
            payload: &[],
        })
    }

    fn version6(bytes: &[u8]) -> Option<Self> {
        let header = Ipv6HeaderSlice::from_slice(bytes).ok()?;
        let (header_bytes, claimed) = (header.slice().len(), usize::from(header.payload_length()));
        let mut ip = Self {
            from: header.source_addr().into(),
            to: header.destination_addr().into(),
            protocol: header.next_header(),
            is_fragment: false,
            header_bytes,
            total_bytes: if claimed == 0 {
                0
            } else {
                header_bytes + claimed
            },
            payload: &[],
        };
        while !ip.is_fragment {
            let extension = bytes.get(ip.header_bytes..)?;
            let length = || extension.get(1).map(|&units| usize::from(units));
            ip.header_bytes += match ip.protocol {
                IpNumber::IPV6_HEADER_HOP_BY_HOP
                | IpNumber::IPV6_ROUTE_HEADER
                | IpNumber::IPV6_DESTINATION_OPTIONS => 8 * (length()? + 1),
                IpNumber::AUTHENTICATION_HEADER => 4 * (length()? + 2),
                IpNumber::IPV6_FRAGMENTATION_HEADER => {
                    ip.is_fragment = be16(extension, 2)? & 0xfff9 != 0;
                    8
                }
                _ => break,
            };
            ip.protocol = IpNumber(*extension.first()?);
        }
        Some(ip)
    }

    fn tunnelled(&self) -> Option<&'a [u8]> {
        match self.protocol {
            _ if self.is_fragment => None,
            IpNumber::IPV4 | IpNumber::IPV6 => Some(self.payload),
            IpNumber::GRE => gre(self.payload),
            IpNumber::UDP => {
                let rest = self.payload.get(8..)?;
                match be16(self.payload, 2)? {
                    VXLAN_PORT => link::unwrap(BRIDGED_ETHERNET, rest.get(8..)?),
                    GENEVE_PORT => {
                        let options = 4 * usize::from(rest.first()? & 0x3f);
                        link::unwrap(be16(rest, 2)?, rest.get(8 + options..)?)
                    }
                    GTP_PORT => gtp(rest),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    fn transport(&self) -> Option<Packet<'a>> {
        Some(match self.protocol {
            _ if self.is_fragment => Packet::Other("ip_fragment"),
            IpNumber::TCP => Packet::Tcp(self.segment()?),
            IpNumber::UDP => {
                let header = UdpHeaderSlice::from_slice(self.payload).ok()?;
                Packet::Udp {
                    from: (self.from, header.source_port()).into(),
                    to: (self.to, header.destination_port()).into(),
                    payload: &self.payload[header.slice().len()..],
                }
            }
            IpNumber::ICMP => Packet::Other("icmp"),
            IpNumber::IPV6_ICMP => Packet::Other("icmpv6"),
            _ => return None,
        })
    }

    /// Read by hand, since the header's options may have been cut off.
    fn segment(&self) -> Option<Segment<'a>> {
        let fixed: &[u8; 14] = self.payload.first_chunk()?;
        let word = |at: usize| Some(u32::from_be_bytes(*fixed[at..].first_chunk()?));
        let (header_bytes, flags) = (4 * usize::from(fixed[12] >> 4), fixed[13]);
        let length = self
            .total_bytes
            .checked_sub(self.header_bytes + header_bytes)?;
        (header_bytes >= 20).then_some(Segment {
            from: (self.from, be16(fixed, 0)?).into(),
            to: (self.to, be16(fixed, 2)?).into(),
            sequence: word(4)?,
            acknowledged: word(8).filter(|_| flags & 0x10 != 0),
            is_fin: flags & 0x01 != 0,
            is_syn: flags & 0x02 != 0,
            is_reset: flags & 0x04 != 0,
            length: length.try_into().ok()?,
            payload: self.payload.get(header_bytes..).unwrap_or_default(),
            ip_bytes: self.total_bytes.try_into().ok()?,
        })
    }
}

/// RFC 2890, and the mirrored frames of ERSPAN.
fn gre(packet: &[u8]) -> Option<&[u8]> {
    let flags = *packet.first()?;
    let rest = packet.get(4 + 4 * (flags & 0xb0).count_ones() as usize..)?;
    match be16(packet, 2)? {
        0x88be if flags & 0x10 == 0 => link::unwrap(BRIDGED_ETHERNET, rest),
        0x88be => link::unwrap(BRIDGED_ETHERNET, rest.get(8..)?),
        ether_type => link::unwrap(ether_type, rest),
    }
}

/// A user's packet in a mobile network (3GPP TS 29.281).
fn gtp(packet: &[u8]) -> Option<&[u8]> {
    let &[flags, 0xff] = packet.first_chunk()? else {
        return None;
    };
    let mut end = if flags & 0x07 == 0 { 8 } else { 12 };
    while flags & 0x04 != 0 && *packet.get(end - 1)? != 0 {
        end += 4 * usize::from(*packet.get(end).filter(|&&units| units > 0)?);
    }
    packet.get(end..)
}
