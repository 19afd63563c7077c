//! Turning an error into a fault that names the phase, the cause and, where there is one, the remedy.

use std::io::{self, ErrorKind};

use tlscost_model::metric::RECEIVE;
use tlscost_model::sample::{Cause, Fault};
use tlscost_model::units::format_count;

use crate::{http, net};

pub fn of_stream(phase: &str, error: net::Error) -> Fault {
    let (cause, advice) = match &error {
        net::Error::Io(error) => return of_io(phase, error),
        net::Error::Closed => (Cause::Closed, ""),
        net::Error::CertificateDates(_) => (
            Cause::Certificate,
            ". Check the chain's dates and this machine's clock, or skip verification with -k",
        ),
        net::Error::Certificate(_) => (
            Cause::Certificate,
            ". Name its CA with --cacert, or skip verification with -k",
        ),
        net::Error::Alert { .. } => (Cause::Alert, ""),
        net::Error::LegacyRenegotiation => (
            Cause::Tls,
            ". `run`, `load` and `check` connect all the same with \
             --openssl-option Options=UnsafeLegacyServerConnect",
        ),
        net::Error::NotTls => (Cause::NotTls, ""),
        net::Error::Protocol(_) | net::Error::WouldBlock => (Cause::Tls, ""),
    };
    Fault::new(phase, cause, format!("{error}{advice}"))
}

pub fn of_io(phase: &str, error: &io::Error) -> Fault {
    let (cause, message) = match error.kind() {
        ErrorKind::TimedOut => (Cause::Timeout, "timed out; --timeout sets the limit"),
        ErrorKind::ConnectionRefused => (
            Cause::Refused,
            "connection refused: nothing listens on that port",
        ),
        ErrorKind::ConnectionReset | ErrorKind::ConnectionAborted | ErrorKind::BrokenPipe => {
            (Cause::Closed, "the peer reset the connection")
        }
        ErrorKind::AddrNotAvailable => (
            Cause::LocalLimit,
            "this machine has no free port or address to connect from: widen \
             net.ipv4.ip_local_port_range or set net.ipv4.tcp_tw_reuse=1",
        ),
        _ if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE)) => (
            Cause::LocalLimit,
            "this machine is out of file descriptors: raise `ulimit -n`",
        ),
        _ => return Fault::new(phase, Cause::Network, error.to_string()),
    };
    Fault::new(phase, cause, message)
}

pub fn of_reply(phase: &str, error: &http::Error) -> Fault {
    let cause = match error {
        http::Error::Truncated(_) => Cause::Truncated,
        http::Error::Malformed(_) | http::Error::TooLarge => Cause::Malformed,
    };
    Fault::new(phase, cause, error.to_string())
}

/// For a connection that was to be kept alive, and that the server closed without saying so.
pub fn of_dropped_connection() -> Fault {
    let message = "the server closed the connection after a reply, so it cannot be kept alive";
    Fault::new(RECEIVE, Cause::Mismatch, message)
}

/// For a connection that was to be kept alive.
pub fn of_excess(bytes: u64) -> Fault {
    let message = format!(
        "the server sent {} B or more past the end of its reply, so the connection cannot be kept alive",
        format_count(bytes as f64)
    );
    Fault::new(RECEIVE, Cause::Mismatch, message)
}
