//! A port that takes HTTP/1.1, HTTP/2 and raw transfers. HTTP/2 begins with its preface. A method is
//! in capitals, so the first byte of each other request tells which it is.

use super::http1::Http1Server;
use super::http2::{PREFACE_START, Preface};
use super::raw::{self, RawServer};
use super::{Content, Response, Server};

pub struct Either {
    /// Until the first bytes have shown that they are none.
    preface: Option<Preface>,
    http1: Http1Server,
    raw: RawServer,
}

impl Either {
    pub fn new(content: &Content) -> Self {
        Self {
            preface: Some(Preface::default()),
            http1: Http1Server::new(content),
            raw: RawServer::default(),
        }
    }
}

impl Server for Either {
    fn feed(&mut self, bytes: &mut &[u8]) -> Option<Response> {
        if let Some(preface) = &mut self.preface {
            if preface.is_there(bytes)? {
                return Some(Preface::switch());
            }
            // They are too few to get an answer.
            self.http1.feed(&mut &PREFACE_START[..preface.taken]);
            self.preface = None;
        }
        let seems_raw = bytes.first().copied().is_some_and(raw::begins_request);
        if self.raw.is_mid_request() || (seems_raw && !self.http1.is_mid_request()) {
            self.raw.feed(bytes)
        } else {
            self.http1.feed(bytes)
        }
    }

    fn is_mid_request(&self) -> bool {
        self.raw.is_mid_request()
            || self.http1.is_mid_request()
            || self.preface.as_ref().is_some_and(Preface::is_mid_request)
    }
}
