//! One ICMP echo, where this user may send one.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, UdpSocket};
use std::time::{Duration, Instant};

use etherparse::checksum::Sum16BitWords;
use socket2::{Domain, Protocol, Socket, Type};
use tlscost_model::metric;

use super::Ping;
use crate::commands::check::summary::{Checked, State};

/// Many networks drop ICMP, and a check should not spend long finding that out.
const OPTIONAL_WAIT: Duration = Duration::from_secs(1);
const TOKEN_BYTES: usize = 16;
const HEADER_BYTES: usize = 8;

pub fn measure(address: SocketAddr, ping: Ping, timeout: Duration, checked: &mut Checked) {
    let echoed = match ping {
        Ping::Tcp => return,
        Ping::Auto => echo(address, OPTIONAL_WAIT.min(timeout / 10)),
        Ping::Icmp => echo(address, timeout / 3),
    };
    match echoed {
        Ok(took) => {
            checked.round_trip_by = Some("ICMP");
            (checked.values).insert(metric::RTT.to_owned(), took.as_secs_f64());
        }
        Err(_) if ping == Ping::Auto => {}
        Err(error) if error.kind() == ErrorKind::PermissionDenied => checked.report(
            State::Unknown,
            "this user may not send ICMP: widen net.ipv4.ping_group_range, or use --ping tcp",
        ),
        Err(_) => checked.report(
            State::Critical,
            format!("{} does not answer an ICMP echo", address.ip()),
        ),
    }
}

fn echo(mut address: SocketAddr, limit: Duration) -> io::Result<Duration> {
    let (protocol, request_type, reply_type) = match address {
        SocketAddr::V4(_) => (Protocol::ICMPV4, 8, 0),
        SocketAddr::V6(_) => (Protocol::ICMPV6, 128, 129),
    };
    let open = |kind| Socket::new(Domain::for_address(address), kind, Some(protocol));
    let socket = UdpSocket::from(open(Type::DGRAM).or_else(|_| open(Type::RAW))?);
    address.set_port(0);
    socket.connect(address)?;

    // The kernel rewrites the identifier, so a reply is known by its payload.
    let mut request = [0; HEADER_BYTES + TOKEN_BYTES];
    request[0] = request_type;
    fastrand::fill(&mut request[4..]);
    let checksum = Sum16BitWords::new().add_slice(&request).ones_complement();
    request[2..4].copy_from_slice(&checksum.to_ne_bytes());

    let start = Instant::now();
    socket.send(&request)?;
    let mut packet = [0; 256];
    while let Some(left) = limit.checked_sub(start.elapsed()) {
        socket.set_read_timeout(Some(left))?;
        let length = socket.recv(&mut packet)?;
        // A raw IPv4 socket puts the IP header first.
        let reply = &packet[length.saturating_sub(request.len())..length];
        if reply.first() == Some(&reply_type) && reply.ends_with(&request[HEADER_BYTES..]) {
            return Ok(start.elapsed());
        }
    }
    Err(ErrorKind::TimedOut.into())
}
