//! A packet that entered a link, as the emulator saw it.

use std::time::Instant;

use etherparse::{IpNumber, Ipv4HeaderSlice, TcpHeaderSlice};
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
    /// `ip` is an IPv4 packet.
    pub fn new(from: Side, entered: Instant, ip: &[u8]) -> Self {
        Self {
            from,
            entered,
            at: entered,
            is_lost: false,
            length: ip.len(),
            tcp: Segment::read(from, ip),
            bytes: Vec::new(),
        }
    }

    /// The client sees all that it sends, and only what reaches it.
    pub fn passed_the_client(&self) -> bool {
        self.from == Side::Client || !self.is_lost
    }
}

impl Segment {
    fn read(from: Side, ip: &[u8]) -> Option<Self> {
        let header = Ipv4HeaderSlice::from_slice(ip).ok()?;
        let rest = ip
            .get(header.slice().len()..)
            .filter(|_| header.protocol() == IpNumber::TCP)?;
        let tcp = TcpHeaderSlice::from_slice(rest).ok()?;
        Some(Self {
            ports: match from {
                Side::Client => (tcp.source_port(), tcp.destination_port()),
                Side::Server => (tcp.destination_port(), tcp.source_port()),
            },
            sequence: tcp.sequence_number(),
            acknowledges: tcp.ack().then(|| tcp.acknowledgment_number()),
            payload: (rest.len() - tcp.slice().len()) as u32,
            syn: tcp.syn(),
            fin: tcp.fin(),
            rst: tcp.rst(),
        })
    }

    /// The sequence number after this segment's last.
    pub fn end(&self) -> u32 {
        self.sequence
            .wrapping_add(self.payload + u32::from(self.syn) + u32::from(self.fin))
    }
}
