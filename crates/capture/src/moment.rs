//! Points in a connection's life: when they were, and what had passed by then.

use tlscost_model::trace::{BySender, Side};

use crate::results::traffic::Frames;

/// Nanoseconds on one clock; in a capture, since 1970.
pub type Nanos = i64;

/// Packets from several queues may be a little out of order in time, but not by this much.
pub const CLOCK_STEP: Nanos = 1_000_000_000;

/// 0 where the clock ran backwards.
pub fn seconds_between(earlier: Nanos, later: Nanos) -> f64 {
    later.saturating_sub(earlier).max(0) as f64 / 1e9
}

/// Running totals. A phase is the difference of two, so phases add up to the whole.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub packets: BySender,
    pub frame_bytes: BySender,
}

impl Counts {
    /// Counts a packet's frames, and gives its place.
    pub fn pass(&mut self, sender: Side, frames: Frames) -> Moment {
        let (at, before) = (frames.at, *self);
        self.packets.add(sender, frames.count);
        self.frame_bytes.add(sender, frames.bytes);
        Moment {
            at,
            before,
            after: *self,
        }
    }

    pub fn later(self, other: Self) -> Self {
        std::cmp::max_by_key(self, other, |counts| counts.packets.total())
    }
}

/// One packet's place in its connection.
#[derive(Clone, Copy, Debug, Default)]
pub struct Moment {
    pub at: Nanos,
    pub before: Counts,
    pub after: Counts,
}

impl Moment {
    /// From 1.
    pub fn number(&self) -> u64 {
        self.after.packets.total()
    }

    pub fn sender(&self) -> Side {
        if self.after.packets.client > self.before.packets.client {
            Side::Client
        } else {
            Side::Server
        }
    }

    /// When both packets had passed.
    pub fn later(self, other: Self) -> Self {
        Self {
            at: self.at.max(other.at),
            ..std::cmp::max_by_key(self, other, Self::number)
        }
    }
}

/// The packets that brought the first and the last byte of something.
#[derive(Clone, Copy, Debug)]
pub struct Span {
    pub first: Moment,
    pub last: Moment,
}

impl From<Moment> for Span {
    fn from(moment: Moment) -> Self {
        Self {
            first: moment,
            last: moment,
        }
    }
}
