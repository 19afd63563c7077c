//! An encrypted record: what can be seen of it, and what it is taken to hold.

use std::ops::RangeInclusive;

use tlscost_model::trace::Side;
use tlscost_tls::wire::messages::MAX_RECORD_BYTES;

use crate::moment::{Nanos, Span};
use crate::stream::timeline::Content;

/// Where a packet stands in both streams.
#[derive(Clone, Copy, Debug, Default)]
pub struct Position {
    pub at: Nanos,
    /// Its number in the connection.
    pub packet: u64,
    /// How far its sender's stream has come with it. A FIN counts as a byte.
    pub sent: u64,
    /// How much of the other stream its sender had acknowledged. None where no packets are seen.
    pub acknowledged: Option<u64>,
}

impl Position {
    /// Whether it left after the other side's `earlier` had arrived, and so can answer it.
    pub fn follows(self, earlier: Self) -> bool {
        self.packet > earlier.packet
            && self
                .acknowledged
                .is_none_or(|acknowledged| acknowledged >= earlier.sent)
    }
}

/// What a record's size and place may leave open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Question {
    Ticket,
    Alert,
    KeyUpdate,
    Frame,
    /// It concerns every record after the handshake.
    Padding,
}

impl Question {
    pub fn words(self) -> &'static str {
        match self {
            Self::Ticket => "one of the server's first records may be a session ticket or data",
            Self::Alert => "one of the last records may be a closing alert or a short message",
            Self::KeyUpdate => "a record may be a key update or a short message",
            Self::Frame => "a short HTTP/2 record may be a control frame or part of a message",
            Self::Padding => "padding hides which records are requests and replies",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Encrypted {
    pub sender: Side,
    pub span: Span,
    /// On the wire.
    pub bytes: u64,
    pub position: Position,
    /// Content and padding.
    pub inner: usize,
    /// The sizes that its content may have.
    pub sizes: RangeInclusive<usize>,
    /// The likeliest label, once a step has given one.
    pub content: Option<Content>,
    /// Where the evidence allows both data and another label: that label.
    pub otherwise: Option<(Question, Content)>,
    pub ends_handshake: bool,
}

impl Encrypted {
    pub fn new(sender: Side, span: Span, bytes: u64, position: Position) -> Self {
        Self {
            sender,
            span,
            bytes,
            position,
            inner: 0,
            sizes: 0..=0,
            content: None,
            otherwise: None,
            ends_handshake: false,
        }
    }

    /// Whether it is from `sender`, and has no label yet.
    pub fn is_open(&self, sender: Side) -> bool {
        self.sender == sender && self.content.is_none()
    }

    /// Whether it is data, as all is that no step labels.
    pub fn is_data(&self) -> bool {
        matches!(self.content, None | Some(Content::Data))
    }

    pub fn may_hold(&self, bytes: usize) -> bool {
        self.sizes.contains(&bytes)
    }

    /// Whether it is as long as a record can be, so that its sender has more to write.
    pub fn is_full(&self) -> bool {
        // Java counts the content type in the limit.
        self.inner >= MAX_RECORD_BYTES - 1
    }

    pub fn is_padded_to_block(&self) -> bool {
        self.sizes.start() != self.sizes.end()
    }

    pub fn follows(&self, earlier: &Self) -> bool {
        self.position.follows(earlier.position)
    }

    /// Labels it as `content` or as data.
    pub fn decide(&mut self, verdict: Verdict, content: Content, question: Question) {
        (self.content, self.otherwise) = match verdict {
            Verdict::Yes => (Some(content), None),
            Verdict::Likely => (Some(content), Some((question, content))),
            Verdict::Unlikely => (None, Some((question, content))),
            Verdict::No => (None, self.otherwise),
        };
    }
}

/// Whether a record holds something other than data.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Yes,
    Likely,
    Unlikely,
    No,
}

/// The indices of one side's records that have no label yet.
pub fn open(records: &[Encrypted], sender: Side) -> Vec<usize> {
    let indices = 0..records.len();
    indices.filter(|&at| records[at].is_open(sender)).collect()
}

/// The nearest data before and after the record at `index`, from either side.
pub fn data_around(
    records: &[Encrypted],
    index: usize,
) -> (Option<&Encrypted>, Option<&Encrypted>) {
    (
        records[..index].iter().rfind(|record| record.is_data()),
        records[index + 1..].iter().find(|record| record.is_data()),
    )
}
