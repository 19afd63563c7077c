//! What went wrong in TLS, and whose fault it is.

use std::io;

/// Why a session's call did not succeed, in the same terms for every library.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the socket is not ready")]
    WouldBlock,
    #[error("the peer closed the connection")]
    Closed,
    #[error("{0}")]
    Io(io::Error),
    #[error("the certificate is not trusted: {0}")]
    Certificate(&'static str),
    /// It has expired, or is not valid yet.
    #[error("the certificate is not trusted: {0}")]
    CertificateDates(&'static str),
    /// Another library might take it, but this one would not, whoever had signed it.
    #[error("the certificate is not trusted: {0}")]
    CertificateForm(&'static str),
    #[error("the peer sent TLS alert {number}: {name}")]
    Alert { number: i32, name: &'static str },
    #[error("the peer does not speak TLS on this port")]
    NotTls,
    #[error(
        "the peer lacks secure renegotiation (RFC 5746), and unsafe legacy renegotiation is disabled"
    )]
    LegacyRenegotiation,
    #[error("TLS failed: {0}")]
    Protocol(String),
}

impl Error {
    /// The peer's alert, by its number (RFC 8446 section 6).
    pub fn alert(number: u8) -> Self {
        let name = match number {
            10 => "unexpected message",
            20 => "bad record mac",
            22 => "record overflow",
            40 => "handshake failure",
            42 => "bad certificate",
            43 => "unsupported certificate",
            44 => "certificate revoked",
            45 => "certificate expired",
            46 => "certificate unknown",
            47 => "illegal parameter",
            48 => "unknown ca",
            49 => "access denied",
            50 => "decode error",
            51 => "decrypt error",
            70 => "protocol version",
            71 => "insufficient security",
            80 => "internal error",
            86 => "inappropriate fallback",
            90 => "user cancelled",
            100 => "no renegotiation",
            109 => "missing extension",
            110 => "unsupported extension",
            112 => "unrecognized name",
            113 => "bad certificate status response",
            115 => "unknown psk identity",
            116 => "certificate required",
            120 => "no application protocol",
            _ => "of an unknown kind",
        };
        Self::Alert {
            number: number.into(),
            name,
        }
    }

    /// Whether the deadline passed.
    pub fn is_timeout(&self) -> bool {
        matches!(self, Self::Io(error) if error.kind() == io::ErrorKind::TimedOut)
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::WouldBlock => Self::WouldBlock,
            _ => Self::Io(error),
        }
    }
}
