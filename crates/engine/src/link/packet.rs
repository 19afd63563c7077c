//! A packet that entered a link, as the emulator saw it.

use std::time::Instant;

use etherparse::{SlicedPacket, TcpSlice, TransportSlice};
use tlscost_model::trace::Side;

#[derive(Clone, Debug)]
pub struct Packet {
    pub from: Side,
    /// When its sender sent it.
    pub entered: Instant,
    /// When it passed the client.
    pub at: Instant,
    pub is_lost: bool,
    /// With the IP header.
    pub length: usize,
    pub tcp: Option<Segment>,
    /// The client's port and the server's, if it is a UDP datagram.
    pub udp_ports: Option<(u16, u16)>,
    /// From the IP header on. Empty unless the watcher asked for them.
    pub bytes: Vec<u8>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Segment {
    /// The client's and the server's: they name the connection.
    pub ports: (u16, u16),
    pub sequence: u32,
    pub acknowledges: Option<u32>,
    pub payload: u32,
    pub syn: bool,
    pub fin: bool,
    pub rst: bool,
}

impl Packet {
    /// `ip` is an IPv4 or IPv6 packet.
    pub fn new(from: Side, entered: Instant, ip: &[u8]) -> Self {
        let (tcp, udp_ports) = match SlicedPacket::from_ip(ip).ok().and_then(|ip| ip.transport) {
            Some(TransportSlice::Tcp(tcp)) => (Some(Segment::read(from, &tcp)), None),
            Some(TransportSlice::Udp(udp)) => (
                None,
                Some(ports(from, udp.source_port(), udp.destination_port())),
            ),
            _ => (None, None),
        };
        Self {
            from,
            entered,
            at: entered,
            is_lost: false,
            length: ip.len(),
            tcp,
            udp_ports,
            bytes: Vec::new(),
        }
    }

    /// The client sees all that it sends, and only what reaches it.
    pub fn passed_the_client(&self) -> bool {
        self.from == Side::Client || !self.is_lost
    }
}

fn ports(from: Side, source: u16, destination: u16) -> (u16, u16) {
    match from {
        Side::Client => (source, destination),
        Side::Server => (destination, source),
    }
}

impl Segment {
    fn read(from: Side, tcp: &TcpSlice) -> Self {
        Self {
            ports: ports(from, tcp.source_port(), tcp.destination_port()),
            sequence: tcp.sequence_number(),
            acknowledges: tcp.ack().then(|| tcp.acknowledgment_number()),
            payload: tcp.payload().len() as u32,
            syn: tcp.syn(),
            fin: tcp.fin(),
            rst: tcp.rst(),
        }
    }

    /// The sequence number after this segment's last.
    pub fn end(&self) -> u32 {
        self.sequence
            .wrapping_add(self.payload + u32::from(self.syn) + u32::from(self.fin))
    }
}
