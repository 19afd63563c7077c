//! Where TLS begins in a stream: at once, after STARTTLS or a proxy's header, or before the capture.

use tlscost_model::trace::Side;
use tlscost_tls::wire::messages::{CLIENT_HELLO, HANDSHAKE, RECORD_HEADER_BYTES, SERVER_HELLO};
use tlscost_tls::wire::records::Header;

use crate::tls::ssl2;

/// A hello that shares a segment with plaintext has only a short header before it.
const MAX_LEAD_BYTES: usize = 512;

pub enum Start {
    /// A record with that side's hello, at this offset.
    Hello(Side, usize),
    /// A ClientHello in the framing of SSL 2, of this many bytes after the two that say so.
    OldHello(u64),
    Ssl2Answer,
    Record,
    /// Too few bytes to tell.
    Undecided,
    None,
}

pub fn find(bytes: &[u8], may_have_lead: bool) -> Start {
    match *bytes {
        _ if Header::parse(bytes).is_ok() => match *bytes {
            [HANDSHAKE, _, _, _, _, CLIENT_HELLO, ..] => Start::Hello(Side::Client, 0),
            [HANDSHAKE, _, _, _, _, SERVER_HELLO, ..] => Start::Hello(Side::Server, 0),
            _ if bytes.len() > RECORD_HEADER_BYTES => Start::Record,
            _ => Start::Undecided,
        },
        [high @ 0x80..=0x83, low, CLIENT_HELLO, ref rest @ ..] if is_old_hello(rest) => {
            Start::OldHello(u16::from_be_bytes([high & 0x7f, low]).into())
        }
        _ if ssl2::is_server_hello(bytes) => Start::Ssl2Answer,
        _ if may_have_lead => {
            after_lead(bytes).map_or(Start::None, |at| Start::Hello(Side::Client, at))
        }
        _ => Start::None,
    }
}

/// It offers SSL 3 or later, or else SSL 2 with the lengths that its fields may have.
fn is_old_hello(body: &[u8]) -> bool {
    matches!(
        body,
        [3, 0..=3, ..] | [0, 2, 0, _, 0, 0 | 16, 0, 16..=32, ..]
    )
}

/// Whether the bytes open an HTTP request that is no tunnel.
pub fn is_http(bytes: &[u8]) -> bool {
    const METHODS: [&str; 8] = [
        "GET ", "POST ", "PUT ", "HEAD ", "DELETE ", "OPTIONS ", "PATCH ", "PRI * ",
    ];
    METHODS
        .iter()
        .any(|method| bytes.starts_with(method.as_bytes()))
}

fn after_lead(bytes: &[u8]) -> Option<usize> {
    let is_hello = |start: &[u8]| {
        matches!(
            start,
            [HANDSHAKE, 3, 0..=3, _, _, CLIENT_HELLO, 0, _, _, 3, 0..=3]
        )
    };
    bytes.windows(11).take(MAX_LEAD_BYTES).position(is_hello)
}
