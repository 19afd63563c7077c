//! What is in no connection: its name for the report, and its times and sizes for the radio model.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};

use etherparse::IpNumber;
use serde::{Deserialize, Serialize};
use tlscost_model::sample::Burst;
use tlscost_model::trace::{BySender, Side};

use crate::activity::Activity;
use crate::moment::{Nanos, seconds_between};
use crate::packet::Ip;
use crate::results::traffic::Frames;

const MAX_FLOWS: usize = 50_000;
pub const MAX_PAIRS: usize = 50_000;
const FIRST_UNPRIVILEGED_PORT: u16 = 1024;

#[derive(Default)]
pub struct Others {
    /// If there are any, only packets with one of these ports are kept for the radio model.
    pub ports: Vec<u16>,
    /// Packets between further pairs of addresses, for which there was no room.
    pub left_out: u64,
    /// Only the first packets of QUIC and DTLS can be recognised, so their flows are remembered.
    names: HashMap<[SocketAddr; 2], &'static str>,
    pairs: HashMap<[IpAddr; 2], Pair>,
}

struct Pair {
    client: IpAddr,
    server: IpAddr,
    is_secured: bool,
    packets: u64,
    start: Nanos,
    activity: Activity,
}

/// All that passed between two addresses outside any connection.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Exchange {
    pub client: IpAddr,
    pub server: IpAddr,
    /// Some of it is QUIC or DTLS.
    pub is_secured: bool,
    pub packets: u64,
    pub started_unix_s: f64,
    pub activity: Vec<Burst>,
}

impl Others {
    /// Gives the packet's name in the summary.
    pub(crate) fn add(&mut self, ip: &Ip, ip_bytes: u64, frames: Frames) -> &'static str {
        let [from, to] = ip.ends();
        let name = match (ip.protocol, ip.payload.skip(8)) {
            _ if ip.fragment.is_some() => "ip_fragment",
            (IpNumber::UDP, Some(payload)) => self.name(from, to, payload.bytes),
            (IpNumber::ICMP, _) => "icmp",
            (IpNumber::IPV6_ICMP, _) => "icmpv6",
            _ => "other",
        };
        let has_port = |port: &u16| *port != 0 && [from.port(), to.port()].contains(port);
        if !(self.ports.is_empty() || self.ports.iter().any(has_port)) {
            return name;
        }
        let key = [from.ip().min(to.ip()), from.ip().max(to.ip())];
        if self.pairs.len() >= MAX_PAIRS && !self.pairs.contains_key(&key) {
            self.left_out += frames.count;
            return name;
        }
        let pair = (self.pairs.entry(key)).or_insert_with(|| Pair::new(from, to, frames.at));
        pair.is_secured |= matches!(name, "quic" | "dtls");
        pair.packets += frames.count;
        pair.start = pair.start.min(frames.at);
        // On loopback both ends have the one address.
        let is_from_client = if from.ip() == to.ip() {
            from.port() >= to.port()
        } else {
            from.ip() == pair.client
        };
        let sender = if is_from_client {
            Side::Client
        } else {
            Side::Server
        };
        pair.activity
            .add(frames.at, BySender::only(sender, ip_bytes));
        name
    }

    /// In order of first packet.
    pub fn into_exchanges(self) -> Vec<Exchange> {
        let mut pairs = Vec::from_iter(self.pairs.into_values());
        pairs.sort_by_key(|pair| (pair.start, pair.client, pair.server));
        let exchange = |pair: Pair| Exchange {
            client: pair.client,
            server: pair.server,
            is_secured: pair.is_secured,
            packets: pair.packets,
            started_unix_s: seconds_between(0, pair.start),
            activity: pair.activity.bursts(pair.start, |bytes| bytes),
        };
        pairs.into_iter().map(exchange).collect()
    }

    fn name(&mut self, from: SocketAddr, to: SocketAddr, payload: &[u8]) -> &'static str {
        let flow = [from.min(to), from.max(to)];
        let Some(name) = recognise(payload) else {
            let has_quic_bit = payload.first().is_some_and(|first| first & 0x40 != 0);
            let is_https = from.port() == 443 || to.port() == 443;
            let guess = if is_https && has_quic_bit {
                "quic"
            } else {
                "udp"
            };
            return self.names.get(&flow).copied().unwrap_or(guess);
        };
        if self.names.len() >= MAX_FLOWS {
            self.names.clear();
        }
        self.names.insert(flow, name);
        name
    }
}

impl Pair {
    /// The first sender is taken for the client, unless its port is a server's.
    fn new(from: SocketAddr, to: SocketAddr, start: Nanos) -> Self {
        let is_reply =
            from.port() < FIRST_UNPRIVILEGED_PORT && to.port() >= FIRST_UNPRIVILEGED_PORT;
        let (client, server) = if is_reply { (to, from) } else { (from, to) };
        Self {
            client: client.ip(),
            server: server.ip(),
            is_secured: false,
            packets: 0,
            start,
            activity: Activity::default(),
        }
    }
}

impl Exchange {
    /// Takes the other end for the client.
    pub fn reverse(&mut self) {
        std::mem::swap(&mut self.client, &mut self.server);
        for burst in &mut self.activity {
            std::mem::swap(&mut burst.sent_bytes, &mut burst.received_bytes);
        }
    }
}

fn recognise(payload: &[u8]) -> Option<&'static str> {
    match *payload {
        [20..=25, 0xfe, 0xfd | 0xff, 0, ..] | [20..=25, 1, 0, 0, 0, 0, 0, ..] => Some("dtls"),
        // A long header: version 1, version 2, a draft, Facebook's or Google's.
        [0xc0..=0xff, 0, 0, 0, 1, 0..=20, ..]
        | [0xc0..=0xff, 0x6b, 0x33, 0x43, 0xcf, ..]
        | [0xc0..=0xff, 0xff, 0, 0, 1..=34, ..]
        | [0xc0..=0xff, 0xfa, 0xce, 0xb0, ..]
        | [0xc0..=0xff, b'Q' | b'T', b'0', b'4' | b'5', ..] => Some("quic"),
        _ => None,
    }
}
