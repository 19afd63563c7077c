//! Answering raw transfers at the lab.

use tlscost_model::settings::{Direction, MAX_PAYLOAD_BYTES};

use super::first_line;
use crate::payload::{Body, Message};
use crate::protocols::head::{HeadBuffer, decimal, skip};
use crate::protocols::{Content, DEFAULT_SIZE, Error, Kind, Response, Server, http1};

/// Whether a request that begins with this byte can be a raw one.
pub fn begins_request(byte: u8) -> bool {
    matches!(byte, b'?' | b'0'..=b'9' | b'a'..=b'f' | b'\n')
}

#[derive(Default)]
pub struct RawServer {
    mode: Mode,
    /// The start of a download's request.
    line: HeadBuffer,
    /// What has come of the upload at hand.
    uploaded: u64,
}

#[derive(Clone, Copy, Default)]
enum Mode {
    /// Each request says what it is.
    #[default]
    Requests,
    /// Sends this many bytes unasked, for a client that can only read.
    Push(u64),
    /// Each upload has this many bytes, whatever they are.
    FixedUploads(u64),
}

impl Server for RawServer {
    fn feed(&mut self, bytes: &mut &[u8]) -> Option<Response> {
        let is_whole = match self.mode {
            Mode::Push(size) => return Some(response(Body::Filler(size), Kind::Unasked)),
            Mode::FixedUploads(size) => {
                self.uploaded += skip(bytes, &mut (size - self.uploaded));
                self.uploaded == size
            }
            Mode::Requests
                if !self.line.is_empty() || (self.uploaded == 0 && bytes.starts_with(b"?")) =>
            {
                return self.read_download(bytes);
            }
            Mode::Requests => {
                let part = std::mem::take(bytes);
                self.uploaded += part.len() as u64;
                // The sender waits for the answer, so the newline is the last byte of a read.
                part.ends_with(b"\n")
            }
        };
        is_whole.then(|| reply(Body::line(std::mem::take(&mut self.uploaded)), true))
    }

    fn is_mid_request(&self) -> bool {
        self.uploaded > 0 || !self.line.is_empty()
    }
}

impl RawServer {
    pub fn new(content: &Content) -> Self {
        let mode = match (content.direction, content.size) {
            (Some(Direction::Down), size) => Mode::Push(size.unwrap_or(DEFAULT_SIZE)),
            (Some(Direction::Up), Some(size @ 1..)) => Mode::FixedUploads(size),
            _ => Mode::Requests,
        };
        Self {
            mode,
            ..Self::default()
        }
    }

    fn read_download(&mut self, bytes: &mut &[u8]) -> Option<Response> {
        Some(match self.line.feed(bytes, parse_download).transpose()? {
            Ok(size @ ..=MAX_PAYLOAD_BYTES) => reply(Body::Filler(size), true),
            Ok(_) => reply(Body::Empty, false),
            // Raw transfers have no way to say no, and bare text could pass for the payload.
            Err(error) => http1::reject(error),
        })
    }
}

fn parse_download(bytes: &[u8]) -> Result<Option<(usize, u64)>, Error> {
    let Some(line) = first_line(bytes) else {
        return Ok(None);
    };
    let size = decimal(line[1..].trim_ascii()).ok_or_else(|| {
        Error::Malformed("a raw download is asked for with ?SIZE and a newline".to_owned())
    })?;
    Ok(Some((line.len() + 1, size)))
}

fn reply(body: Body, keeps_alive: bool) -> Response {
    response(body, Kind::Reply { keeps_alive })
}

fn response(body: Body, kind: Kind) -> Response {
    let message = Message {
        head: Vec::new(),
        body,
    };
    Response { message, kind }
}
