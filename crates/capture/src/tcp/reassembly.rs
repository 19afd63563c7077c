//! One direction of a TCP connection, put in order by sequence number.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::moment::Moment;
use crate::ranges::Ranges;

/// What a held segment takes besides its bytes.
const HELD_OVERHEAD_BYTES: usize = 256;

/// The next part of a stream: some bytes, and then some that were sent but not captured.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chunk<'a> {
    pub bytes: &'a [u8],
    pub missing: u64,
}

impl Chunk<'_> {
    pub fn len(&self) -> u64 {
        self.bytes.len() as u64 + self.missing
    }

    pub fn skip(&mut self, count: u64) {
        let present = count.min(self.bytes.len() as u64);
        self.bytes = &self.bytes[present as usize..];
        self.missing = self.missing.saturating_sub(count - present);
    }
}

/// A segment that waits for earlier ones.
pub struct Held {
    pub bytes: Vec<u8>,
    pub missing: u64,
    pub moment: Moment,
    /// How much of the other direction its sender had received.
    pub answers: Option<i64>,
}

/// Offsets count from the stream's first byte, or from the first one captured.
#[derive(Default)]
pub struct Direction {
    /// The sequence number at offset 0.
    origin: Option<u32>,
    seen: Ranges,
    pub unique_bytes: u64,
    pub repeated_bytes: u64,
    pub fin_at: Option<i64>,
    pub acknowledged: i64,
    pub delivered: i64,
    /// The last packet that the delivered bytes needed.
    latest: Moment,
    held: BTreeMap<i64, Held>,
    pub held_bytes: usize,
}

impl Direction {
    pub fn origin(&self) -> Option<u32> {
        self.origin
    }

    /// Says which sequence number the first byte has, unless bytes have been placed already.
    pub fn start_at(&mut self, sequence: u32) {
        if self.seen.extent().is_none() {
            self.origin = Some(sequence);
        }
    }

    /// Sequence numbers wrap, so the offset nearest to the stream's end is meant.
    pub fn offset(&self, sequence: u32) -> Option<i64> {
        let end = self.end();
        let ahead = sequence.wrapping_sub(self.origin?).wrapping_sub(end as u32);
        Some(end + i64::from(ahead as i32))
    }

    pub fn count(&mut self, new: Range<i64>) {
        let (length, repeated) = ((new.end - new.start) as u64, self.seen.add(new));
        self.repeated_bytes += repeated;
        self.unique_bytes += length - repeated;
    }

    pub fn has_seen(&self, bytes: Range<i64>) -> bool {
        self.seen.contains(bytes)
    }

    /// Bytes that the sequence numbers show were sent, and that no packet of the capture holds.
    pub fn missing_bytes(&self) -> u64 {
        let first = self.seen.extent().map_or(0, |range| range.start.min(0));
        // The last number acknowledged may be a FIN's.
        let end = self.fin_at.unwrap_or(self.acknowledged - 1).max(self.end());
        ((end - first) as u64).saturating_sub(self.unique_bytes)
    }

    /// Takes the part of a segment at `offset` that is new, with the time at which it could be read.
    pub fn deliver<'a>(
        &mut self,
        offset: i64,
        mut chunk: Chunk<'a>,
        moment: Moment,
    ) -> Option<(Chunk<'a>, Moment)> {
        chunk.skip((self.delivered - offset).max(0) as u64);
        (chunk.len() > 0).then(|| {
            self.delivered += chunk.len() as i64;
            self.latest = self.latest.later(moment);
            (chunk, self.latest)
        })
    }

    pub fn hold(&mut self, offset: i64, segment: Held) {
        let size = |held: &Held| held.bytes.len() as u64 + held.missing;
        if self
            .held
            .get(&offset)
            .is_some_and(|old| size(old) >= size(&segment))
        {
            return;
        }
        self.held_bytes += segment.bytes.len() + HELD_OVERHEAD_BYTES;
        if let Some(old) = self.held.insert(offset, segment) {
            self.held_bytes -= old.bytes.len() + HELD_OVERHEAD_BYTES;
        }
    }

    pub fn first_held(&self) -> Option<(i64, &Held)> {
        self.held
            .first_key_value()
            .map(|(offset, held)| (*offset, held))
    }

    pub fn release(&mut self) -> Option<(i64, Held)> {
        let (offset, held) = self.held.pop_first()?;
        self.held_bytes -= held.bytes.len() + HELD_OVERHEAD_BYTES;
        Some((offset, held))
    }

    pub fn end(&self) -> i64 {
        self.seen.extent().map_or(0, |range| range.end)
    }
}
