//! One connection seen as two streams of bytes, as a relay or an end of it sees them.

use tlscost_model::trace::{BySender, Side};

use crate::moment::{Counts, Moment, Nanos};
use crate::results::traffic::Frames;
use crate::stream::conversation::{Conversation, Transcript};
use crate::tcp::reassembly::Chunk;
use crate::tls::keys::Keys;

pub struct Streams {
    start: Nanos,
    connected: Option<Nanos>,
    end: Nanos,
    /// Each read stands for a packet, which keeps events of the same instant in order.
    reads: Counts,
    bytes: BySender,
    conversation: Conversation,
}

impl Streams {
    /// Without `connected`, the trace has no connect phase.
    pub fn new(start: Nanos, connected: Option<Nanos>) -> Self {
        Self {
            start,
            connected,
            end: connected.unwrap_or(start),
            reads: Counts::default(),
            bytes: BySender::default(),
            conversation: Conversation::new(true),
        }
    }

    /// Call it in order of time. The connection's secrets must be in `keys` by its ServerHello.
    pub fn add(&mut self, sender: Side, at: Nanos, bytes: &[u8], keys: &Keys) {
        let moment = self.pass(sender, at);
        self.bytes.add(sender, bytes.len() as u64);
        self.conversation
            .feed(sender, Chunk { bytes, missing: 0 }, moment, keys);
    }

    /// One side's stream has ended.
    pub fn close(&mut self, sender: Side, at: Nanos) {
        let moment = self.pass(sender, at);
        self.conversation.close(moment);
    }

    pub fn finish(self) -> Transcript {
        let (mut transcript, _) = self
            .conversation
            .finish(self.start, self.connected, self.end);
        transcript.trace.bytes = self.bytes;
        transcript
    }

    fn pass(&mut self, sender: Side, at: Nanos) -> Moment {
        self.end = self.end.max(at);
        self.reads.pass(sender, Frames::one(at, 0))
    }
}
