//! Follows HTTP/2's frames (RFC 9113 section 4.1), to tell requests and replies from the rest.

use tlscost_model::trace::Side;

use crate::stream::timeline::Content;
use crate::tcp::reassembly::Chunk;

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
pub const FRAME_HEADER_BYTES: usize = 9;
/// DATA, HEADERS, PUSH_PROMISE and CONTINUATION.
const MESSAGE_FRAMES: [u8; 4] = [0, 1, 5, 9];
/// PRIORITY_UPDATE, the highest type that is registered.
const LAST_FRAME_TYPE: u8 = 16;

/// Labels an application's bytes. All are data until they prove to be HTTP/2.
#[derive(Default)]
pub struct Frames {
    pub is_http2: bool,
    directions: [Direction; 2],
}

#[derive(Default)]
struct Direction {
    has_begun: bool,
    /// The start of a frame's header, or of the preface.
    head: Vec<u8>,
    /// What is left of the present frame, and whether it is part of a message.
    left: u64,
    is_message: bool,
    /// A frame's header was not captured.
    is_lost: bool,
}

impl Frames {
    pub fn read(&mut self, sender: Side, mut chunk: Chunk) -> Content {
        let direction = &mut self.directions[sender as usize];
        if !std::mem::replace(&mut direction.has_begun, true) {
            match (sender, upgrade_bytes(chunk.bytes)) {
                (Side::Client, _) => self.is_http2 |= chunk.bytes.starts_with(&PREFACE[..14]),
                (Side::Server, Some(count)) => {
                    self.is_http2 = true;
                    chunk.skip(count as u64);
                }
                (Side::Server, None) => {}
            }
        }
        if !self.is_http2 || direction.holds_message(chunk) {
            Content::Data
        } else {
            Content::Control
        }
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
            if self.left > 0 {
                let count = self.left.min(chunk.len());
                self.left -= count;
                chunk.skip(count);
                has_message |= self.is_message;
                continue;
            }
            let Some(&byte) = chunk.bytes.first() else {
                (self.head, self.is_lost) = (Vec::new(), true);
                return true;
            };
            chunk.skip(1);
            self.head.push(byte);
            if let Some(&header) = self.head.first_chunk() {
                // As a header, the preface would give a frame of 5 MB and of no known type.
                (self.left, self.is_message) = if PREFACE.starts_with(&header) {
                    ((PREFACE.len() - FRAME_HEADER_BYTES) as u64, false)
                } else {
                    (length(header), MESSAGE_FRAMES.contains(&header[3]))
                };
                has_message |= self.is_message;
                self.head.clear();
            }
        }
        has_message
    }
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
