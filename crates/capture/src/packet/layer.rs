//! What is left of a frame once some of its headers are taken off.

use std::ops::Range;

/// Where a packet was seen: a hash of its interface, link addresses and hop limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Place(pub u32);

#[derive(Clone, Copy, Debug, Default)]
pub struct Layer<'a> {
    /// What was captured.
    pub bytes: &'a [u8],
    /// On the wire.
    pub length: usize,
    pub place: Place,
    /// The link says that it sent this frame before.
    pub is_retry: bool,
}

impl<'a> Layer<'a> {
    pub fn new(bytes: &'a [u8], length: usize, place: Place) -> Self {
        Self {
            bytes,
            length: length.max(bytes.len()),
            place,
            is_retry: false,
        }
    }

    /// None if the capture ends inside the header.
    pub fn skip(self, header_bytes: usize) -> Option<Self> {
        Some(Self {
            bytes: self.bytes.get(header_bytes..)?,
            length: self.length - header_bytes,
            ..self
        })
    }

    /// Drops the padding or trailer after the length that a header states.
    pub fn limit(self, length: usize) -> Self {
        Self {
            bytes: &self.bytes[..length.min(self.bytes.len())],
            length: self.length.min(length),
            ..self
        }
    }

    /// Takes these bytes of the header as part of the place, by FNV-1a.
    pub fn placed_by(mut self, field: Range<usize>) -> Self {
        for byte in self.bytes.get(field).unwrap_or_default() {
            self.place.0 = (self.place.0 ^ u32::from(*byte)).wrapping_mul(0x0100_0193);
        }
        self
    }

    pub fn byte(&self, at: usize) -> Option<u8> {
        self.bytes.get(at).copied()
    }

    pub fn be16(&self, at: usize) -> Option<u16> {
        self.array(at).map(u16::from_be_bytes)
    }

    pub fn le16(&self, at: usize) -> Option<u16> {
        self.array(at).map(u16::from_le_bytes)
    }

    pub fn be32(&self, at: usize) -> Option<u32> {
        self.array(at).map(u32::from_be_bytes)
    }

    pub fn le32(&self, at: usize) -> Option<u32> {
        self.array(at).map(u32::from_le_bytes)
    }

    fn array<const N: usize>(&self, at: usize) -> Option<[u8; N]> {
        self.bytes.get(at..)?.first_chunk().copied()
    }
}
