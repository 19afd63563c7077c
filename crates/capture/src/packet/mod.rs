//! IP and TCP headers. Lengths come from the headers, so a short snap length loses none.

pub mod duplicates;
pub mod fragments;
pub mod layer;
pub mod link;
mod tunnel;

use std::net::{IpAddr, SocketAddr};

use etherparse::{
    IpNumber, Ipv4HeaderSlice, Ipv6HeaderSlice, TcpOptionElement, TcpOptionsIterator,
};

use self::layer::Layer;

const MAX_TUNNEL_DEPTH: usize = 4;
const TCP_HEADER_BYTES: usize = 20;

#[derive(Clone, Copy)]
pub struct Ip<'a> {
    pub from: IpAddr,
    pub to: IpAddr,
    pub protocol: IpNumber,
    /// IPv4's identification. IPv6 has none outside fragments.
    pub id: u16,
    pub hop_limit: u8,
    pub fragment: Option<Fragment>,
    pub header_bytes: usize,
    pub payload: Layer<'a>,
}

#[derive(Clone, Copy, Hash)]
pub struct Fragment {
    pub id: u32,
    pub offset: usize,
    pub is_last: bool,
}

#[derive(Clone, Copy)]
pub struct Segment<'a> {
    pub from: SocketAddr,
    pub to: SocketAddr,
    pub sequence: u32,
    pub acknowledged: Option<u32>,
    pub is_syn: bool,
    pub is_fin: bool,
    pub is_reset: bool,
    pub window: u16,
    pub options: Options,
    /// Of the payload as sent; `payload` is what was captured of it.
    pub length: u32,
    pub payload: &'a [u8],
}

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub bytes: u32,
    pub max_segment_bytes: Option<u16>,
    /// The sender's clock, and the reading of its peer's that it echoes (RFC 7323).
    pub timestamp: Option<u32>,
    pub echo: Option<u32>,
    /// The end of the first SACK block (RFC 2018).
    pub selectively_acknowledged: Option<u32>,
}

impl<'a> Ip<'a> {
    pub fn parse(packet: Layer<'a>) -> Option<Self> {
        match packet.byte(0)? >> 4 {
            4 => Self::version4(packet),
            6 => Self::version6(packet),
            _ => None,
        }?
        .after_extensions()
    }

    /// The packet at the bottom of any tunnels.
    pub fn innermost(mut self) -> Self {
        for _ in 0..MAX_TUNNEL_DEPTH {
            match tunnel::inner(self.protocol, self.payload).and_then(Self::parse) {
                Some(inner) if self.fragment.is_none() => self = inner,
                _ => break,
            }
        }
        self
    }

    pub fn total_bytes(&self) -> u64 {
        (self.header_bytes + self.payload.length) as u64
    }

    /// Sender and receiver, with port 0 where the packet shows none.
    pub fn ends(&self) -> [SocketAddr; 2] {
        let has_ports = self.fragment.is_none()
            && matches!(
                self.protocol,
                IpNumber::TCP | IpNumber::UDP | IpNumber::SCTP
            );
        let port = |at| self.payload.be16(at).filter(|_| has_ports).unwrap_or(0);
        [(self.from, port(0)).into(), (self.to, port(2)).into()]
    }

    /// Read by hand, since the header's options may have been cut off.
    pub fn segment(&self) -> Option<Segment<'a>> {
        if self.protocol != IpNumber::TCP || self.fragment.is_some() {
            return None;
        }
        let (tcp, [from, to]) = (self.payload, self.ends());
        let (header_bytes, flags) = (4 * usize::from(tcp.byte(12)? >> 4), tcp.byte(13)?);
        let options = tcp.limit(header_bytes).skip(TCP_HEADER_BYTES);
        Some(Segment {
            from,
            to,
            sequence: tcp.be32(4)?,
            acknowledged: tcp.be32(8).filter(|_| flags & 0x10 != 0),
            is_fin: flags & 0x01 != 0,
            is_syn: flags & 0x02 != 0,
            is_reset: flags & 0x04 != 0,
            window: tcp.be16(14).unwrap_or(u16::MAX),
            options: Options {
                bytes: header_bytes.checked_sub(TCP_HEADER_BYTES)? as u32,
                ..Options::parse(options.unwrap_or_default().bytes)
            },
            length: tcp.length.checked_sub(header_bytes)?.try_into().ok()?,
            payload: tcp.bytes.get(header_bytes..).unwrap_or_default(),
        })
    }

    fn version4(packet: Layer<'a>) -> Option<Self> {
        let header = Ipv4HeaderSlice::from_slice(packet.bytes).ok()?;
        let header_bytes = header.slice().len();
        let packet = match header.total_len() {
            // Segmentation offload leaves the length for the network card to fill in.
            0 => packet,
            total_bytes => packet.limit(total_bytes.into()),
        };
        Some(Self {
            from: header.source_addr().into(),
            to: header.destination_addr().into(),
            protocol: header.protocol(),
            id: header.identification(),
            hop_limit: header.ttl(),
            fragment: header.is_fragmenting_payload().then(|| Fragment {
                id: header.identification().into(),
                offset: 8 * usize::from(header.fragments_offset().value()),
                is_last: !header.more_fragments(),
            }),
            header_bytes,
            payload: packet.placed_by(8..9).skip(header_bytes)?,
        })
    }

    fn version6(packet: Layer<'a>) -> Option<Self> {
        let header = Ipv6HeaderSlice::from_slice(packet.bytes).ok()?;
        let header_bytes = header.slice().len();
        let payload = packet.placed_by(7..8).skip(header_bytes)?;
        Some(Self {
            from: header.source_addr().into(),
            to: header.destination_addr().into(),
            protocol: header.next_header(),
            id: 0,
            hop_limit: header.hop_limit(),
            fragment: None,
            header_bytes,
            payload: match header.payload_length() {
                0 => payload,
                length => payload.limit(length.into()),
            },
        })
    }

    /// A fragment's further headers are read once its packet is whole.
    pub fn after_extensions(mut self) -> Option<Self> {
        while self.fragment.is_none() {
            let extension = self.payload;
            let units = || extension.byte(1).map(usize::from);
            let bytes = match self.protocol {
                IpNumber::AUTHENTICATION_HEADER => 4 * (units()? + 2),
                _ if self.from.is_ipv4() => break,
                IpNumber::IPV6_HEADER_HOP_BY_HOP
                | IpNumber::IPV6_ROUTE_HEADER
                | IpNumber::IPV6_DESTINATION_OPTIONS => 8 * (units()? + 1),
                IpNumber::IPV6_FRAGMENTATION_HEADER => {
                    let field = extension.be16(2)?;
                    self.fragment = (field & 0xfff9 != 0).then_some(Fragment {
                        id: extension.be32(4)?,
                        offset: (field & 0xfff8).into(),
                        is_last: field & 1 == 0,
                    });
                    8
                }
                _ => break,
            };
            self.protocol = IpNumber(extension.byte(0)?);
            self.header_bytes += bytes;
            self.payload = extension.skip(bytes)?;
        }
        Some(self)
    }
}

impl Segment<'_> {
    /// It opens, closes and carries nothing.
    pub fn is_bare(&self) -> bool {
        self.length == 0 && !(self.is_syn || self.is_fin || self.is_reset)
    }
}

impl Options {
    /// One at a time, so that an unknown option hides none after it.
    fn parse(mut rest: &[u8]) -> Self {
        let mut options = Self::default();
        loop {
            let length = match *rest {
                [1, ..] => {
                    rest = &rest[1..];
                    continue;
                }
                [2..=255, length @ 2..=255, ..] if usize::from(length) <= rest.len() => {
                    length.into()
                }
                _ => return options,
            };
            match TcpOptionsIterator::from_slice(&rest[..length]).next() {
                Some(Ok(TcpOptionElement::MaximumSegmentSize(bytes))) => {
                    options.max_segment_bytes = Some(bytes)
                }
                Some(Ok(TcpOptionElement::Timestamp(own, echo))) => {
                    (options.timestamp, options.echo) = (Some(own), Some(echo))
                }
                Some(Ok(TcpOptionElement::SelectiveAcknowledgement((_, end), _))) => {
                    options.selectively_acknowledged = Some(end)
                }
                _ => {}
            }
            rest = &rest[length..];
        }
    }
}
