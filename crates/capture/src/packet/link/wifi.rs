//! IEEE 802.11 data frames, and the headers that monitor mode puts before them.

use super::ethernet::{snap, unwrap};
use super::{Content, DAMAGED, OTHER};
use crate::packet::layer::Layer;

/// The first byte of the frame control field.
const VERSION_AND_TYPE: u8 = 0x0f;
const DATA: u8 = 0x08;
const NO_BODY: u8 = 0x40;
const QOS: u8 = 0x80;
/// Its second byte.
const FOUR_ADDRESSES: u8 = 0x03;
const RETRY: u8 = 0x08;
const PROTECTED: u8 = 0x40;
const HT_CONTROL: u8 = 0x80;

const CIPHER_HEADER_BYTES: usize = 8;
const SUBFRAME_HEADER_BYTES: usize = 14;

pub fn radiotap(frame: Layer) -> Option<Content> {
    const BAD_CHECKSUM: u8 = 0x40;
    let header_bytes = frame.le16(2)?.into();
    if radiotap_flags(frame.limit(header_bytes)).is_some_and(|flags| flags & BAD_CHECKSUM != 0) {
        return Some(DAMAGED);
    }
    plain(frame.skip(header_bytes)?)
}

/// They follow the words that say which fields are present, and the timer if that is.
fn radiotap_flags(header: Layer) -> Option<u8> {
    let (present, mut at) = (header.le32(4)?, 8);
    while header.le32(at - 4)? >> 31 == 1 {
        at += 4;
    }
    if present & 1 != 0 {
        at = at.next_multiple_of(8) + 8;
    }
    header.byte(at).filter(|_| present & 2 != 0)
}

/// Both have their length in the second word, in either byte order.
pub fn prism_or_avs(frame: Layer) -> Option<Content> {
    plain(frame.skip(frame.le32(4)?.min(frame.be32(4)?) as usize)?)
}

pub fn plain(frame: Layer) -> Option<Content> {
    let (kind, flags) = (frame.byte(0)?, frame.byte(1)?);
    if kind & (VERSION_AND_TYPE | NO_BODY) != DATA {
        return None;
    }
    let addressed = if flags & FOUR_ADDRESSES == FOUR_ADDRESSES {
        30
    } else {
        24
    };
    let (header_bytes, is_aggregate) = match (kind & QOS, flags & HT_CONTROL) {
        (0, _) => (addressed, false),
        (_, 0) => (addressed + 2, frame.byte(addressed)? & 0x80 != 0),
        _ => (addressed + 6, frame.byte(addressed)? & 0x80 != 0),
    };
    let frame = Layer {
        is_retry: flags & RETRY != 0,
        ..frame.placed_by(4..16)
    };
    let is_protected = flags & PROTECTED != 0;
    // Some drivers pad the header to whole words, and some leave the cipher's header in a frame
    // that they have decrypted.
    let starts = [header_bytes, header_bytes.next_multiple_of(4)].into_iter();
    let after_cipher = starts.clone().filter(|_| is_protected);
    let mut bodies = starts
        .chain(after_cipher.map(|start| start + CIPHER_HEADER_BYTES))
        .filter_map(|start| frame.skip(start));
    let found = if is_aggregate {
        bodies.find_map(subframes)
    } else {
        bodies.find_map(packet)
    };
    found.or(is_protected.then_some(Content::Other("encrypted_wifi")))
}

/// None unless the body starts as one in clear does.
fn packet(body: Layer) -> Option<Content> {
    // In a mesh, a header with up to two more addresses comes first.
    let after_mesh = || match body.byte(0)? {
        addresses @ 0..=2 => snap(body.skip(6 + 6 * usize::from(addresses))?),
        _ => None,
    };
    let (ether_type, rest) = snap(body).or_else(after_mesh)?;
    Some(unwrap(ether_type, rest).into())
}

/// An A-MSDU: each packet has two addresses and a length, and is padded to whole words.
fn subframes(mut body: Layer) -> Option<Content> {
    let mut packets = Vec::new();
    while let (Some(length), Some(rest)) = (body.be16(12), body.skip(SUBFRAME_HEADER_BYTES)) {
        let content = match packet(rest.limit(length.into())) {
            None if packets.is_empty() => return None,
            content => content.unwrap_or(OTHER),
        };
        let own_bytes = (SUBFRAME_HEADER_BYTES + usize::from(length)).next_multiple_of(4);
        packets.push((content, own_bytes.min(body.length)));
        body = body.skip(own_bytes).unwrap_or_default();
    }
    (!packets.is_empty()).then_some(Content::Aggregate(packets))
}
