//! QUIC, from recordings of real peers and from scripts.

mod odd;
mod real;
mod script;

use etherparse::PacketBuilder;

use super::packets::{CLIENT, Packet};

/// Between the client at this port and a server at port 443.
pub fn udp(at_us: u64, port: u16, sender: usize, payload: &[u8]) -> Packet {
    let (client, server) = (([10, 0, 0, 1], port), ([10, 0, 0, 2], 443));
    let (from, to) = match sender {
        CLIENT => (client, server),
        _ => (server, client),
    };
    let mut ip = Vec::new();
    let builder = PacketBuilder::ipv4(from.0, to.0, 64).udp(from.1, to.1);
    builder.write(&mut ip, payload).unwrap();
    Packet { at_us, ip }
}
