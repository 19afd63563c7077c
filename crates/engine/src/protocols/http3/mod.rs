//! HTTP/3 (RFC 9114), on the streams of a QUIC connection. What a request means is in [`crate::http`].

mod client;
pub mod frames;
mod huffman;
pub mod qpack;
mod server;
mod stream;

use std::sync::Arc;

use quinn_proto::{ConnectionError, VarInt};
use tlscost_model::settings::Settings;

use super::{Content, Error, Protocol, Request, Server, Speaker, http1};
use crate::client::Options;
use crate::http;
pub use client::Http3Client;
pub use server::Http3Server;

/// The error codes that we send or act on (RFC 9114 section 8.1).
pub const NO_ERROR: VarInt = VarInt::from_u32(0x100);
pub const PROTOCOL_ERROR: VarInt = VarInt::from_u32(0x101);
const REQUEST_REJECTED: VarInt = VarInt::from_u32(0x10b);
const REQUEST_CANCELLED: VarInt = VarInt::from_u32(0x10c);

pub struct Http3;

impl Protocol for Http3 {
    fn requests(
        &self,
        settings: &Settings,
        options: &Options,
    ) -> anyhow::Result<Vec<Arc<dyn Request>>> {
        Ok(http::prepare(settings, options, |request| {
            frames::head(http::fields_of(&http::encode_fields(request)))
        })?)
    }

    fn client(&self) -> Speaker {
        Speaker::Http3(Box::default())
    }

    /// On a TCP port, it is HTTP/3's baseline that is served.
    fn server(&self, content: &Content) -> Box<dyn Server> {
        http1::Http1.server(content)
    }
}

/// Why a connection is of no more use.
#[derive(Debug)]
pub enum Failure {
    Quic(ConnectionError),
    Protocol(Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Protocol(error)
    }
}

/// An error code by its name in RFC 9114 or RFC 9204, or else by its number.
pub fn code_name(code: VarInt) -> String {
    const NAMES: &str = "NO_ERROR GENERAL_PROTOCOL_ERROR INTERNAL_ERROR STREAM_CREATION_ERROR \
        CLOSED_CRITICAL_STREAM FRAME_UNEXPECTED FRAME_ERROR EXCESSIVE_LOAD ID_ERROR SETTINGS_ERROR \
        MISSING_SETTINGS REQUEST_REJECTED REQUEST_CANCELLED REQUEST_INCOMPLETE MESSAGE_ERROR \
        CONNECT_ERROR VERSION_FALLBACK";
    let code = code.into_inner();
    match (0x100..).zip(NAMES.split(' ')).find(|(it, _)| *it == code) {
        Some((_, name)) => format!("H3_{name}"),
        None if code == 0x200 => "QPACK_DECOMPRESSION_FAILED".to_owned(),
        None => format!("code {code:#x}"),
    }
}

fn broken(reason: &str) -> Error {
    Error::Malformed(format!("the peer broke the rules of HTTP/3: {reason}"))
}
