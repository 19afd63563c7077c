//! Whether the server's own address takes HTTP/3. No other host is tried, whatever Alt-Svc names.

use std::io::ErrorKind;
use std::time::Duration;

use super::peer::Peer;
use super::quic;
use crate::commands::scan::summary::{Answer, Http3};

/// How long each datagram waits for its answer, beyond two round trips.
const LINGER: Duration = Duration::from_millis(250);

pub fn probe(peer: &Peer, offered_port: Option<u16>) -> Http3 {
    let (mut address, port) = (peer.address, offered_port.unwrap_or(peer.address.port()));
    address.set_port(port);
    let versions = quic::versions(
        address,
        peer.timeout.min(LINGER + 2 * peer.round_trip.get()),
    );
    let answer = match &versions {
        Ok(_) => Answer::inconclusive("no request was made over QUIC"),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
            Answer::refused(format!("nothing listens on UDP port {port}"))
        }
        Err(error) if error.kind() == ErrorKind::TimedOut => {
            Answer::inconclusive(format!("QUIC got no answer from UDP port {port}"))
        }
        Err(error) => Answer::inconclusive(format!("UDP port {port}: {error}")),
    };
    Http3 {
        answer,
        port,
        quic_versions: versions.ok(),
    }
}
