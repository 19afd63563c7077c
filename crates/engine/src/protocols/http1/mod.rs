//! HTTP/1.1 on the wire (RFC 9112). What a request means is in [`crate::http`].

mod client;
mod fields;
mod framing;
mod server;

use std::sync::Arc;

use tlscost_model::settings::Settings;

use super::{Content, Protocol, Request, Server, Speaker};
use crate::client::Options;
use crate::http;
pub use client::encode;
pub(super) use server::{Http1Server, reject};

pub struct Http1;

impl Protocol for Http1 {
    fn requests(
        &self,
        settings: &Settings,
        options: &Options,
    ) -> anyhow::Result<Vec<Arc<dyn Request>>> {
        Ok(http::prepare(settings, options, encode)?)
    }

    fn client(&self) -> Speaker {
        Speaker::Serial(Box::<client::Http1Client>::default())
    }

    fn server(&self, content: &Content) -> Box<dyn Server> {
        Box::new(Http1Server::new(content))
    }
}
