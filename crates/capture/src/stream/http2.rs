//! Follows HTTP/2's frames (RFC 9113 section 4.1), to count requests and replies and to tell them
//! from the rest.

use tlscost_model::trace::{BySender, Side};

use crate::stream::timeline::Content;
use crate::tcp::reassembly::Chunk;

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
pub const FRAME_HEADER_BYTES: usize = 9;
const DATA: u8 = 0;
const HEADERS: u8 = 1;
const SETTINGS: u8 = 4;
const PUSH_PROMISE: u8 = 5;
const CONTINUATION: u8 = 9;
const MESSAGE_FRAMES: [u8; 4] = [DATA, HEADERS, PUSH_PROMISE, CONTINUATION];
/// PRIORITY_UPDATE, the highest type that is registered.
const LAST_FRAME_TYPE: u8 = 16;
const PADDED: u8 = 0x08;
const PRIORITY: u8 = 0x20;

/// Labels an application's bytes. All are data until they prove to be HTTP/2.
#[derive(Default)]
pub struct Frames {
    pub is_http2: bool,
    directions: [Direction; 2],
}

#[derive(Default)]
struct Direction {
    has_begun: bool,
    has_preface: bool,
    /// The start of a frame's header, or of the preface.
    head: Vec<u8>,
    frame: Frame,
    /// A frame's header was not captured, and no later one has been found.
    is_lost: bool,
    /// Some bytes were passed over that may have held frames.
    has_skipped: bool,
    /// The streams on which it sent headers before any on a later stream, and the last of them.
    streams: u64,
    last_stream: u32,
    header_bytes: u64,
    body_bytes: u64,
}

/// What is left of the present frame.
#[derive(Default)]
struct Frame {
    kind: Option<u8>,
    left: u64,
    /// Its next byte gives the length of its padding.
    is_padded: bool,
    /// The bytes before and after its content.
    lead: u64,
    padding: u64,
}

impl Frames {
    pub fn read(&mut self, sender: Side, mut chunk: Chunk) -> Content {
        let [client, server] = &mut self.directions;
        match sender {
            Side::Client if !client.has_begun => {
                self.is_http2 |= chunk.bytes.starts_with(&PREFACE[..14]);
                // It may be a request that asks for HTTP/2, and has no body.
                if !self.is_http2 && chunk.bytes.ends_with(b"\r\n\r\n") {
                    (client.has_begun, client.header_bytes) = (true, chunk.len());
                    return Content::Data;
                }
            }
            Side::Server if !server.has_begun => {
                if let Some(count) = upgrade_bytes(chunk.bytes) {
                    (self.is_http2, client.streams, client.last_stream) = (true, 1, 1);
                    chunk.skip(count as u64);
                }
                // A server may send its settings before the client's preface has come.
                self.is_http2 |= !client.has_begun && is_settings(chunk);
            }
            _ => {}
        }
        let direction = &mut self.directions[sender as usize];
        direction.has_begun = true;
        direction.has_skipped |= !self.is_http2;
        if !self.is_http2 || direction.holds_message(chunk) {
            Content::Data
        } else {
            Content::Control
        }
    }

    /// Some whole frames of the sender's could not be read.
    pub fn pass_unseen(&mut self, sender: Side) {
        self.directions[sender as usize].has_skipped = true;
    }

    /// The server has refused the client's early data, so the client begins anew.
    pub fn void_early_data(&mut self) {
        self.directions[Side::Client as usize] = Direction::default();
    }

    /// The requests, and the bytes of headers and of bodies. None unless every frame was found.
    pub fn counts(&self) -> Option<(u64, [BySender; 2])> {
        let [client, server] = &self.directions;
        let both = |count: fn(&Direction) -> u64| BySender {
            client: count(client),
            server: count(server),
        };
        let contents = [both(|it| it.header_bytes), both(|it| it.body_bytes)];
        (client.has_preface && !client.has_skipped && !server.has_skipped)
            .then_some((client.streams, contents))
    }
}

impl Direction {
    fn holds_message(&mut self, mut chunk: Chunk) -> bool {
        if self.is_lost {
            self.is_lost = !is_whole_control(chunk);
            return self.is_lost;
        }
        let mut has_message = false;
        while chunk.len() > 0 {
            if self.frame.left > 0 {
                self.read_payload(&mut chunk);
                has_message |= self.frame.is_message();
                continue;
            }
            let Some(&byte) = chunk.bytes.first() else {
                (self.head, self.is_lost, self.has_skipped) = (Vec::new(), true, true);
                return true;
            };
            chunk.skip(1);
            self.head.push(byte);
            if let Some(&header) = self.head.first_chunk() {
                self.begin_frame(header);
                has_message |= self.frame.is_message();
                self.head.clear();
            }
        }
        has_message
    }

    fn begin_frame(&mut self, header: [u8; FRAME_HEADER_BYTES]) {
        // As a header, the preface would give a frame of 5 MB and of no known type.
        if PREFACE.starts_with(&header) {
            self.has_preface = true;
            self.frame = Frame {
                left: (PREFACE.len() - FRAME_HEADER_BYTES) as u64,
                ..Frame::default()
            };
            return;
        }
        let [_, _, _, kind, flags, stream @ ..] = header;
        let stream = u32::from_be_bytes(stream) & (u32::MAX >> 1);
        if kind == HEADERS && stream > self.last_stream {
            (self.streams, self.last_stream) = (self.streams + 1, stream);
        }
        let is_padded = flags & PADDED != 0 && matches!(kind, DATA | HEADERS | PUSH_PROMISE);
        let fields = match kind {
            HEADERS if flags & PRIORITY != 0 => 5,
            PUSH_PROMISE => 4,
            _ => 0,
        };
        self.frame = Frame {
            kind: Some(kind),
            left: length(header),
            is_padded,
            lead: fields + u64::from(is_padded),
            padding: 0,
        };
    }

    fn read_payload(&mut self, chunk: &mut Chunk) {
        let frame = &mut self.frame;
        if std::mem::take(&mut frame.is_padded) {
            self.has_skipped |= chunk.bytes.is_empty();
            frame.padding = chunk.bytes.first().map_or(0, |byte| (*byte).into());
        }
        let count = frame.left.min(chunk.len());
        let before_padding = frame.left.saturating_sub(frame.padding);
        let content = count.min(before_padding).saturating_sub(frame.lead);
        match frame.kind {
            Some(DATA) => self.body_bytes += content,
            _ if frame.is_message() => self.header_bytes += content,
            _ => {}
        }
        frame.lead = frame.lead.saturating_sub(count);
        frame.left -= count;
        chunk.skip(count);
    }
}

impl Frame {
    fn is_message(&self) -> bool {
        self.kind.is_some_and(|kind| MESSAGE_FRAMES.contains(&kind))
    }
}

fn is_settings(chunk: Chunk) -> bool {
    matches!(chunk.bytes, [0, 0, length, SETTINGS, 0, 0, 0, 0, 0, ..] if length % 6 == 0)
        && is_whole_control(chunk)
}

fn length([high, middle, low, ..]: [u8; FRAME_HEADER_BYTES]) -> u64 {
    u32::from_be_bytes([0, high, middle, low]).into()
}

fn is_whole_control(mut chunk: Chunk) -> bool {
    while let Some(&header) = chunk.bytes.first_chunk::<FRAME_HEADER_BYTES>() {
        let bytes = FRAME_HEADER_BYTES as u64 + length(header);
        let is_control = header[3] <= LAST_FRAME_TYPE && !MESSAGE_FRAMES.contains(&header[3]);
        if !is_control || bytes > chunk.len() {
            return false;
        }
        chunk.skip(bytes);
    }
    chunk.len() == 0
}

/// The size of the reply with which a server agrees to go on in HTTP/2 without TLS.
fn upgrade_bytes(bytes: &[u8]) -> Option<usize> {
    let rest = bytes.strip_prefix(b"HTTP/1.1 101")?;
    let end = memchr::memmem::find(rest, b"\r\n\r\n")?;
    memchr::memmem::find(&rest[..end], b"h2c")?;
    Some(bytes.len() - rest.len() + end + 4)
}
