//! Tells QUIC and DTLS from other UDP, so that a report can say what it leaves out.

use std::collections::HashMap;
use std::net::SocketAddr;

const MAX_FLOWS: usize = 50_000;

/// Only the first packets of either protocol can be recognised, so their flows are remembered.
#[derive(Default)]
pub struct Datagrams(HashMap<[SocketAddr; 2], &'static str>);

impl Datagrams {
    pub fn name(&mut self, from: SocketAddr, to: SocketAddr, payload: &[u8]) -> &'static str {
        let flow = [from.min(to), from.max(to)];
        let Some(name) = recognise(payload) else {
            let has_quic_bit = payload.first().is_some_and(|first| first & 0x40 != 0);
            let is_https = from.port() == 443 || to.port() == 443;
            let guess = if is_https && has_quic_bit {
                "quic"
            } else {
                "udp"
            };
            return self.0.get(&flow).copied().unwrap_or(guess);
        };
        if self.0.len() >= MAX_FLOWS {
            self.0.clear();
        }
        self.0.insert(flow, name);
        name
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
