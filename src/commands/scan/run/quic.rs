//! Asks a UDP port which versions of QUIC it has, by offering one that no server has (RFC 9000
//! section 6).

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::time::Duration;

/// A version of this pattern is reserved for making a server list its own (section 15).
const RESERVED_MASK: u32 = 0x0f0f_0f0f;
const RESERVED: u32 = 0x0a0a_0a0a;
const LONG_HEADER: u8 = 0x80;
/// A server ignores a shorter datagram (section 14.1).
const LEAST_DATAGRAM_BYTES: usize = 1200;
const ID_BYTES: u8 = 8;
const TRIES: u32 = 3;
const MAX_VERSIONS: usize = 16;

/// The versions by name. `wait` is the limit for each try, since a datagram may be lost.
pub fn versions(address: SocketAddr, wait: Duration) -> io::Result<Vec<String>> {
    let socket = match address {
        SocketAddr::V4(_) => UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)),
        SocketAddr::V6(_) => UdpSocket::bind((Ipv6Addr::UNSPECIFIED, 0)),
    }?;
    socket.connect(address)?;
    socket.set_read_timeout(Some(wait))?;
    // It serves as both connection IDs, so that the answer has the same two.
    let id = [&[ID_BYTES][..], &fastrand::u64(..).to_be_bytes()].concat();
    let ids = id.repeat(2);
    let mut probe = [&[LONG_HEADER | 0x40][..], &RESERVED.to_be_bytes(), &ids].concat();
    probe.resize(LEAST_DATAGRAM_BYTES, 0);
    let mut answer = [0; LEAST_DATAGRAM_BYTES];
    for _ in 0..TRIES {
        socket.send(&probe)?;
        match socket
            .recv(&mut answer)
            .map(|count| read_answer(&answer[..count], &ids))
        {
            Ok(Some(versions)) => return Ok(versions),
            Err(error) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
    }
    Err(ErrorKind::TimedOut.into())
}

/// None unless it is a Version Negotiation packet that repeats `ids` (section 17.2.1).
pub fn read_answer(datagram: &[u8], ids: &[u8]) -> Option<Vec<String>> {
    let [LONG_HEADER..=u8::MAX, 0, 0, 0, 0, rest @ ..] = datagram else {
        return None;
    };
    let (numbers, _) = rest.strip_prefix(ids)?.as_chunks();
    let numbers = numbers.iter().copied().map(u32::from_be_bytes);
    let real = numbers.filter(|number| number & RESERVED_MASK != RESERVED);
    Some(real.take(MAX_VERSIONS).map(name).collect())
}

fn name(version: u32) -> String {
    match version {
        1 => "1".to_owned(),
        0x6b33_43cf => "2".to_owned(),
        0xff00_0000..=0xff00_00ff => format!("draft-{}", version & 0xff),
        other => format!("{other:#010x}"),
    }
}
