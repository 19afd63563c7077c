//! A port that takes both HTTP/1.1 and raw transfers. A method is in capitals, so the first byte of
//! each request tells which it is.

use super::http1::Http1Server;
use super::raw::{self, RawServer};
use super::{Content, Response, Server};

pub struct Either {
    http1: Http1Server,
    raw: RawServer,
}

impl Either {
    pub fn new(content: &Content) -> Self {
        Self {
            http1: Http1Server::new(content),
            raw: RawServer::default(),
        }
    }
}

impl Server for Either {
    fn feed(&mut self, bytes: &mut &[u8]) -> Option<Response> {
        let seems_raw = bytes.first().copied().is_some_and(raw::begins_request);
        if self.raw.is_mid_request() || (seems_raw && !self.http1.is_mid_request()) {
            self.raw.feed(bytes)
        } else {
            self.http1.feed(bytes)
        }
    }

    fn is_mid_request(&self) -> bool {
        self.raw.is_mid_request() || self.http1.is_mid_request()
    }
}
