//! HTTP/1.1 and the lab's raw transfers, as bytes in and bytes out. No socket is touched here.

mod framing;
mod head;
mod incoming;
mod request;
mod response;

pub use crate::payload::{Body, Outgoing, prepare_filler};
pub use crate::target;
pub use incoming::{Incoming, RequestReader, Syntax};
pub use request::{Expect, Header, Request};
pub use response::{LastHead, Reply, ReplyReader};

/// The most bytes of a head, of a chunk's size line or of all trailers.
pub const MAX_HEAD_BYTES: usize = 64 * 1024;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Malformed(String),
    #[error("{0}")]
    Truncated(String),
    #[error("the headers are larger than the limit of 64 KiB or 256 fields")]
    TooLarge,
}
