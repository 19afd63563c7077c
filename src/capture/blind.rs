//! Infers where a TLS 1.3 handshake ends without its keys, from the order and size of its records.
//!
//! Most stacks give Finished a record of its own, whose size the suite fixes. Where they do not, the
//! server's flight ends when the client answers, and the client's flight is its first record.

use super::moment::Span;
use super::timeline::{Content, Timeline};
use crate::model::trace::Side;
use crate::wire::messages::{MAX_RECORD_BYTES, MESSAGE_HEADER_BYTES, RECORD_HEADER_BYTES};
use crate::wire::suites;

const MAX_UNDECIDED: usize = 256;
const ALERT_BYTES: usize = 2;
const SMALLEST_EXTENSIONS_BYTES: usize = MESSAGE_HEADER_BYTES + 2;

pub struct Blind {
    /// The content type and the tag.
    overhead: usize,
    finished_bytes: usize,
    /// A pre-shared key was taken, so neither side sends a certificate.
    has_psk: bool,
    may_be_early: bool,
    has_server_begun: bool,
    has_server_finished: bool,
    /// The client's records, until it shows which of them ends its flight.
    undecided: Vec<(usize, Span)>,
    pub saw_end_of_early_data: bool,
}

impl Blind {
    pub fn new(suite: u16, has_psk: bool, offers_early_data: bool) -> Self {
        let name = suites::by_id(suite).map_or("", |suite| suite.name);
        let hash_bytes = match name.rsplit('_').next() {
            Some("SHA384") => 48,
            Some("SHA512") => 64,
            _ => 32,
        };
        let tag_bytes = match name {
            _ if name.contains("_CCM_8") => 8,
            _ if name.starts_with("TLS_SHA") => hash_bytes,
            _ => 16,
        };
        Self {
            overhead: 1 + tag_bytes,
            finished_bytes: MESSAGE_HEADER_BYTES + hash_bytes,
            has_psk,
            may_be_early: offers_early_data,
            has_server_begun: false,
            has_server_finished: false,
            undecided: Vec::new(),
            saw_end_of_early_data: false,
        }
    }

    /// `length` is that of the record's body.
    pub fn add(&mut self, sender: Side, length: usize, span: Span, timeline: &mut Timeline) {
        let inner = length.saturating_sub(self.overhead);
        if inner == ALERT_BYTES || (sender == Side::Server && !self.may_be_early) {
            self.settle(timeline);
        }
        let content = match sender {
            _ if inner == ALERT_BYTES => Content::Alert,
            _ if timeline.handshake_end.is_some() => Content::Data,
            Side::Server => self.of_server(inner),
            Side::Client => return self.add_of_client(length, span, timeline),
        };
        note(timeline, sender, content, (length, span));
    }

    /// Stops waiting for a record of Finished's size.
    pub fn settle(&mut self, timeline: &mut Timeline) {
        for (length, span) in std::mem::take(&mut self.undecided) {
            let inner = length.saturating_sub(self.overhead);
            let is_over = timeline.handshake_end.is_some();
            let content = if is_over {
                Content::Data
            } else {
                Content::Handshake
            };
            note(timeline, Side::Client, content, (length, span));
            if (self.finished_bytes..MAX_RECORD_BYTES).contains(&inner) && self.has_server_begun {
                timeline.end_handshake(span.last);
            }
        }
    }

    fn of_server(&mut self, inner: usize) -> Content {
        if self.has_server_finished {
            return Content::Data;
        }
        self.has_server_finished = if std::mem::replace(&mut self.has_server_begun, true) {
            inner == self.finished_bytes
        } else {
            self.has_psk && inner >= SMALLEST_EXTENSIONS_BYTES + self.finished_bytes
        };
        Content::Handshake
    }

    fn add_of_client(&mut self, length: usize, span: Span, timeline: &mut Timeline) {
        let inner = length.saturating_sub(self.overhead);
        let is_finished = inner == self.finished_bytes;
        let ends_early_data = self.may_be_early && self.has_psk && inner == MESSAGE_HEADER_BYTES;
        if is_finished || ends_early_data {
            let were_early = self.may_be_early && self.has_psk;
            let earlier = if were_early {
                Content::Data
            } else {
                Content::Handshake
            };
            for record in std::mem::take(&mut self.undecided) {
                note(timeline, Side::Client, earlier, record);
            }
            note(timeline, Side::Client, Content::Handshake, (length, span));
            self.may_be_early = false;
            self.saw_end_of_early_data |= ends_early_data;
        } else {
            self.undecided.push((length, span));
        }
        self.has_server_finished |= !self.may_be_early;
        if is_finished {
            timeline.end_handshake(span.last);
        } else if self.undecided.len() >= MAX_UNDECIDED {
            self.settle(timeline);
        }
    }
}

fn note(timeline: &mut Timeline, sender: Side, content: Content, (length, span): (usize, Span)) {
    timeline.note(sender, content, span, (RECORD_HEADER_BYTES + length) as u64);
}
