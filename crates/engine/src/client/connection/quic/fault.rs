//! Why a QUIC connection failed, in the terms of a sample.

use std::io::{self, ErrorKind};

use quinn_proto::ConnectionError;
use tlscost_model::metric::HANDSHAKE;
use tlscost_model::sample::{Cause, Fault};
use tlscost_model::settings::Protocol;
use tlscost_model::text;
use tlscost_tls::Error;

use super::super::NO_APPLICATION_PROTOCOL;
use super::Quic;
use crate::client::{fault, validity};
use crate::protocols::http3::code_name;

/// QUIC's codes for TLS's alerts begin here (RFC 9001 section 4.8).
const FIRST_ALERT: u64 = 0x100;

impl Quic {
    pub(super) fn fault_of_loss(&self, phase: &str, reason: ConnectionError) -> Fault {
        if let Some(error) = self.session.failure() {
            return fault::of_stream(HANDSHAKE, error);
        }
        let closed = |code: String, words: &[u8]| {
            let words = (!words.is_empty()).then(|| format!(": {}", text::excerpt(words, 120)));
            let words = words.unwrap_or_default();
            (
                Cause::Closed,
                format!("the server closed the connection ({code}){words}"),
            )
        };
        let (cause, message) = match reason {
            ConnectionError::ConnectionClosed(close) => {
                let alert = u64::from(close.error_code).checked_sub(FIRST_ALERT);
                match alert.and_then(|alert| u8::try_from(alert).ok()) {
                    Some(alert) => return of_alert(phase, alert),
                    None => closed(format!("{:?}", close.error_code), &close.reason),
                }
            }
            ConnectionError::ApplicationClosed(close) => {
                closed(code_name(close.error_code), &close.reason)
            }
            ConnectionError::TransportError(error) => (
                Cause::Malformed,
                format!("the server broke the rules of QUIC: {error}"),
            ),
            ConnectionError::VersionMismatch => (
                Cause::Mismatch,
                "the server does not speak version 1 of QUIC".to_owned(),
            ),
            ConnectionError::TimedOut => (
                Cause::Closed,
                "the connection was silent for longer than the server allows".to_owned(),
            ),
            _ => return fault::of_io(phase, &ErrorKind::ConnectionReset.into()),
        };
        Fault::new(phase, cause, message)
    }

    pub(super) fn fault_of_io(&self, phase: &str, error: &io::Error) -> Fault {
        let has_heard = self.socket.received().datagrams > 0;
        let (cause, message) = match error.kind() {
            ErrorKind::ConnectionRefused if has_heard => {
                return Fault::new(phase, Cause::Closed, "the server's UDP port has closed");
            }
            ErrorKind::ConnectionRefused => (
                Cause::Refused,
                "connection refused: nothing listens on that UDP port, so it has no HTTP/3",
            ),
            ErrorKind::TimedOut if !has_heard => (
                Cause::Timeout,
                "timed out with no answer over UDP: the server has no HTTP/3 on that port, or \
                 something on the way drops UDP",
            ),
            _ => return fault::of_io(phase, error),
        };
        Fault::new(HANDSHAKE, cause, message)
    }
}

fn of_alert(phase: &str, alert: u8) -> Fault {
    match validity::check_alpn(Protocol::Http3, None) {
        Err(mismatch) if i32::from(alert) == NO_APPLICATION_PROTOCOL => mismatch,
        _ => fault::of_stream(phase, Error::alert(alert)),
    }
}
