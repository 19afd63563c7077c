//! Where a 1-RTT packet ends in a batch of datagrams that segmentation offload shows as one.
//!
//! Such a packet states no length. The datagrams of a batch have one size, but for the last, and
//! go to one connection ID.

use crate::quic::packet::{LEAST_DATAGRAM_BYTES, LEAST_SHORT_BYTES};

/// No usual path carries more in one datagram.
pub const MAX_DATAGRAM_BYTES: usize = 1500;
/// A shorter connection ID would turn up by chance.
pub const LEAST_TELLING_ID_BYTES: usize = 4;
/// A search by size opens a packet hundreds of times.
const MAX_FAILED_SEARCHES: u8 = 8;

/// Of one sender.
#[derive(Default)]
pub struct Segments {
    /// What the last search found.
    size: Option<u16>,
    failed_searches: u8,
}

/// The length of the first packet, if its connection ID comes again.
pub fn length_by_id(packets: &[u8], id_bytes: usize) -> Option<usize> {
    let id = (packets.get(1..1 + id_bytes)).filter(|id| id.len() >= LEAST_TELLING_ID_BYTES)?;
    let least = LEAST_SHORT_BYTES + id_bytes;
    Some(least + memchr::memmem::find(packets.get(least + 1..)?, id)?)
}

impl Segments {
    /// The length at which `opens` takes the first packet. It begins `offset` bytes into the batch.
    pub fn find(
        &mut self,
        packets: &[u8],
        offset: usize,
        id_bytes: usize,
        mut opens: impl FnMut(usize) -> bool,
    ) -> Option<usize> {
        let is_large = packets.len() > MAX_DATAGRAM_BYTES;
        if !is_large && opens(packets.len()) {
            return Some(packets.len());
        }
        let by_size = |size: usize| Some(size - offset % size).filter(|end| *end < packets.len());
        let likely = match id_bytes < LEAST_TELLING_ID_BYTES {
            true => self.size.and_then(|size| by_size(size.into())),
            false => length_by_id(packets, id_bytes),
        };
        let mut lengths = likely.into_iter().chain(is_large.then_some(packets.len()));
        if let Some(length) = lengths.find(|length| opens(*length)) {
            return Some(length);
        }
        if id_bytes >= LEAST_TELLING_ID_BYTES || self.failed_searches == MAX_FAILED_SEARCHES {
            return None;
        }
        let usual = LEAST_DATAGRAM_BYTES..=MAX_DATAGRAM_BYTES;
        let size = (usual.chain((LEAST_SHORT_BYTES..LEAST_DATAGRAM_BYTES).rev()))
            .find(|size| by_size(*size).is_some_and(&mut opens));
        self.failed_searches += u8::from(size.is_none());
        self.size = size.map(|size| size as u16).or(self.size);
        by_size(size?)
    }
}
