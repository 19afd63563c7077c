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
