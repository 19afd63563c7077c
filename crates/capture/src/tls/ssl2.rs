//! Follows an SSL 2 connection, whose records and messages are not those of later versions.
//!
//! After the hellos and the client's key, all is encrypted: the client sends one more handshake
//! record and the server two. A request for a client certificate cannot be seen.

use tlscost_model::trace::{Negotiated, Side};

use crate::moment::{Moment, Span};
use crate::stream::readings::Readings;
use crate::stream::timeline::Content;
use crate::tcp::reassembly::Chunk;
use crate::tls::negotiation::Negotiation;

pub const VERSION: &str = "ssl2";
const CLIENT_MASTER_KEY: u8 = 2;
const SERVER_HELLO: u8 = 4;
/// A header, a message's type, and the cipher that follows it.
const HEAD_BYTES: usize = 6;
const CIPHERS: [(u8, &str); 7] = [
    (1, "SSL2_RC4_128_WITH_MD5"),
    (2, "SSL2_RC4_128_EXPORT40_WITH_MD5"),
    (3, "SSL2_RC2_128_CBC_WITH_MD5"),
    (4, "SSL2_RC2_128_CBC_EXPORT40_WITH_MD5"),
    (5, "SSL2_IDEA_128_CBC_WITH_MD5"),
    (6, "SSL2_DES_64_CBC_WITH_MD5"),
    (7, "SSL2_DES_192_EDE3_CBC_WITH_MD5"),
];

pub fn is_server_hello(bytes: &[u8]) -> bool {
    matches!(bytes, [0x80..=0xff, _, SERVER_HELLO, 0 | 1, _, 0, 2, ..])
}

/// From the ServerHello on.
#[derive(Default)]
pub struct Ssl2 {
    directions: [Direction; 2],
    is_resumed: bool,
    cipher: Option<[u8; 3]>,
}

#[derive(Default)]
struct Direction {
    head: Vec<u8>,
    first: Moment,
    taken: u64,
    records: u64,
    is_lost: bool,
}

impl Ssl2 {
    /// False if the bytes are of no known record.
    pub fn feed(
        &mut self,
        sender: Side,
        mut chunk: Chunk,
        moment: Moment,
        negotiation: &mut Negotiation,
        readings: &mut Readings,
    ) -> bool {
        while let Some((head, span, bytes)) =
            self.directions[sender as usize].next(&mut chunk, moment)
        {
            let number = self.directions[sender as usize].records;
            let name = match (sender, number, &head[..]) {
                (Side::Server, 1, [_, _, SERVER_HELLO, is_hit, ..]) => {
                    self.is_resumed = *is_hit != 0;
                    Some("ServerHello")
                }
                (Side::Client, 1, &[_, _, CLIENT_MASTER_KEY, a, b, c]) if !self.is_resumed => {
                    self.cipher = Some([a, b, c]);
                    Some("ClientMasterKey")
                }
                _ => None,
            };
            name.inspect(|name| negotiation.list(name, sender, bytes - 2, moment.at));
            let last = match sender {
                Side::Client => 2 - u64::from(self.is_resumed),
                Side::Server => 3,
            };
            let content = if number <= last {
                Content::Handshake
            } else {
                Content::Data
            };
            readings.note(sender, content, span, bytes);
            if (sender, number) == (Side::Server, last) {
                readings.end_handshake(moment);
            }
        }
        !self.directions[sender as usize].is_lost
    }

    /// A resumed session does not name its cipher.
    pub fn negotiated(&self) -> Negotiated {
        let unknown = || "unknown".to_owned();
        let id = self.cipher.map(|id| format!("0x{}", hex::encode(id)));
        let kind = self.cipher.map(|[kind, ..]| kind);
        let name = CIPHERS.iter().find(|(known, _)| Some(*known) == kind);
        Negotiated {
            version: VERSION.to_owned(),
            cipher: name.map_or_else(unknown, |(_, name)| (*name).to_owned()),
            cipher_id: id.unwrap_or_else(unknown),
            resumed: self.is_resumed,
            ..Negotiated::default()
        }
    }
}

impl Direction {
    /// The next whole record: its first bytes, its packets and its size.
    fn next(&mut self, chunk: &mut Chunk, moment: Moment) -> Option<(Vec<u8>, Span, u64)> {
        while chunk.len() > 0 && !self.is_lost {
            if self.taken == 0 {
                self.first = moment;
            }
            let wants_head = self.head.len() < HEAD_BYTES && self.taken == self.head.len() as u64;
            let count = match (chunk.bytes.first(), self.record_bytes()) {
                (Some(&byte), _) if wants_head => {
                    self.head.push(byte);
                    1
                }
                (_, Some(bytes)) => (bytes - self.taken).min(chunk.len()),
                (_, None) => {
                    self.is_lost = true;
                    0
                }
            };
            chunk.skip(count);
            self.taken += count;
            if Some(self.taken) == self.record_bytes() {
                self.records += 1;
                let span = Span {
                    first: self.first,
                    last: moment,
                };
                let head = std::mem::take(&mut self.head);
                return Some((head, span, std::mem::take(&mut self.taken)));
            }
        }
        None
    }

    /// A header has two bytes, or three where the record is padded.
    fn record_bytes(&self) -> Option<u64> {
        let &[high, low] = self.head.first_chunk()?;
        let (header_bytes, mask) = if high & 0x80 > 0 {
            (2, 0x7f)
        } else {
            (3, 0x3f)
        };
        Some(header_bytes + u64::from(u16::from_be_bytes([high & mask, low])))
    }
}
