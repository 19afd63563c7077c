//! From a record's length to the size of what it holds.

use std::ops::RangeInclusive;

use tlscost_tls::suites::{self, Mode};
use tlscost_tls::wire::hello::ServerHello;
use tlscost_tls::wire::messages::MESSAGE_HEADER_BYTES;
use tlscost_tls::wire::versions;

use super::record::Encrypted;

/// What Java adds to each record, and the block that Mbed TLS and CBC fill.
pub const STEP_BYTES: usize = 16;

/// How one side pads its TLS 1.3 records (RFC 8446 section 5.4).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Padding {
    #[default]
    None,
    /// By [`STEP_BYTES`].
    Fixed,
    /// Up to a multiple of this size, with the content type.
    Block(usize),
    Unknown,
}

impl Padding {
    /// The paddings that could have given all of one side's records their lengths.
    pub fn possible<'a>(records: impl Iterator<Item = &'a Encrypted> + Clone) -> Vec<Self> {
        // A full record has no room for padding.
        let lengths = records.filter(|one| !one.is_full()).map(|one| one.inner);
        let block = lengths.clone().map(|inner| inner + 1).fold(0, divisor);
        let mut possible = vec![Self::None];
        possible.extend((lengths.min() >= Some(STEP_BYTES)).then_some(Self::Fixed));
        possible.extend((block > 0 && block % STEP_BYTES == 0).then_some(Self::Block(block)));
        possible
    }

    pub fn sizes(self, inner: usize) -> RangeInclusive<usize> {
        let (least, most) = match self {
            Self::None => (0, 0),
            Self::Fixed => (STEP_BYTES, STEP_BYTES),
            Self::Block(bytes) => (0, bytes - 1),
            Self::Unknown => (0, inner),
        };
        inner.saturating_sub(most)..=inner.saturating_sub(least)
    }
}

/// What a suite does to the length of a record.
#[derive(Clone, Copy, Debug, Default)]
pub struct Protection {
    pub overhead_bytes: usize,
    /// Of a TLS 1.3 Finished message.
    pub finished_bytes: usize,
    is_cbc: bool,
}

impl Protection {
    pub fn of(hello: &ServerHello) -> Self {
        const EXPLICIT_NONCE_BYTES: usize = 8;
        // A suite that is not registered is taken to be like AES-GCM with SHA-256.
        let (mode, hash_bytes, tag_bytes) =
            suites::by_id(hello.suite).map_or((Mode::Gcm, 32, 16), |suite| {
                let hash_bytes = suite.hash.bytes();
                (
                    suite.mode,
                    hash_bytes,
                    suite.tag_bytes().unwrap_or(hash_bytes),
                )
            });
        let other_bytes = match mode {
            // The content type.
            _ if versions::is_tls13(hello.version) => 1,
            // The IV, and the length of the padding.
            Mode::Cbc => STEP_BYTES + 1,
            Mode::Poly1305 | Mode::Stream => 0,
            _ => EXPLICIT_NONCE_BYTES,
        };
        Self {
            overhead_bytes: tag_bytes + other_bytes,
            finished_bytes: MESSAGE_HEADER_BYTES + hash_bytes,
            is_cbc: mode == Mode::Cbc,
        }
    }

    pub fn sizes(self, inner: usize, padding: Padding) -> RangeInclusive<usize> {
        let block = Padding::Block(STEP_BYTES);
        if self.is_cbc { block } else { padding }.sizes(inner)
    }
}

/// The greatest common one.
fn divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { divisor(b, a % b) }
}
