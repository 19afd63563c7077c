//! Follows HTTP/3's frames on one direction of a request's stream (RFC 9114 section 7.1).

use tlscost_tls::wire::cursor::Cursor;

const DATA: u64 = 0;
const HEADERS: u64 = 1;
/// A type and a length.
const MAX_HEAD_BYTES: usize = 16;

#[derive(Default)]
pub struct Frames {
    head: [u8; MAX_HEAD_BYTES],
    head_bytes: usize,
    /// The present frame's type, and what is left of it.
    kind: u64,
    left: u64,
}

/// What the frames of HTTP messages held.
#[derive(Clone, Copy, Default)]
pub struct Contents {
    pub header_bytes: u64,
    pub body_bytes: u64,
}

/// Drafts added their number to the name.
pub fn is_named(protocol: &str) -> bool {
    protocol == "h3" || protocol.starts_with("h3-")
}

impl Frames {
    pub fn read(&mut self, mut bytes: &[u8], contents: &mut Contents) {
        while let Some((&first, rest)) = bytes.split_first() {
            if self.left > 0 {
                let count = self.left.min(bytes.len() as u64);
                match self.kind {
                    DATA => contents.body_bytes += count,
                    HEADERS => contents.header_bytes += count,
                    _ => {}
                }
                self.left -= count;
                bytes = &bytes[count as usize..];
                continue;
            }
            self.head[self.head_bytes] = first;
            self.head_bytes += 1;
            bytes = rest;
            let mut head = Cursor(&self.head[..self.head_bytes]);
            if let Some(whole) = head.varint().and_then(|kind| Some((kind, head.varint()?))) {
                (self.kind, self.left) = whole;
                self.head_bytes = 0;
            }
        }
    }
}
