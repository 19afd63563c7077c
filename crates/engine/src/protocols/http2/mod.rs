//! HTTP/2 (RFC 9113), on nghttp2. What a request means is in [`crate::http`].

mod binding;
mod client;
mod server;

use std::sync::Arc;

use tlscost_model::settings::Settings;

use super::{Content, Error, Kind, Protocol, Request, Response, Server, Speaker, http1};
use crate::client::Options;
use crate::http;
use crate::payload::Message;
pub use client::Http2Client;
pub use server::Http2Server;

/// The start of a client's preface. No method of HTTP/1.1 has this name.
pub const PREFACE_START: &[u8] = b"PRI ";

pub struct Http2;

impl Protocol for Http2 {
    fn requests(
        &self,
        settings: &Settings,
        options: &Options,
    ) -> anyhow::Result<Vec<Arc<dyn Request>>> {
        Ok(http::prepare(settings, options, http::encode_fields)?)
    }

    fn client(&self) -> Speaker {
        Speaker::Http2(Box::default())
    }

    fn server(&self, _: &Content) -> Box<dyn Server> {
        Box::<Preface>::default()
    }
}

/// Tells from a connection's first bytes whether it is HTTP/2.
#[derive(Default)]
pub(super) struct Preface {
    /// How much of [`PREFACE_START`] has been taken.
    pub taken: usize,
}

impl Preface {
    /// Takes bytes only while they could be a preface. None until that is known.
    pub fn is_there(&mut self, bytes: &mut &[u8]) -> Option<bool> {
        let rest = &PREFACE_START[self.taken..];
        let count = rest.len().min(bytes.len());
        if bytes[..count] != rest[..count] {
            return Some(false);
        }
        *bytes = &bytes[count..];
        self.taken += count;
        (count == rest.len()).then_some(true)
    }

    pub fn switch() -> Response {
        Response {
            message: Message::default(),
            kind: Kind::Http2,
        }
    }
}

impl Server for Preface {
    fn feed(&mut self, bytes: &mut &[u8]) -> Option<Response> {
        Some(match self.is_there(bytes)? {
            true => Self::switch(),
            false => http1::reject(Error::Malformed("this port takes only HTTP/2".to_owned())),
        })
    }

    fn is_mid_request(&self) -> bool {
        self.taken > 0
    }
}
