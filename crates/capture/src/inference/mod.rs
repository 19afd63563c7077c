//! Says what encrypted records hold without their keys, from their size, order and time.
//!
//! Records wait in a window, since what follows one often shows what it was. Each step labels the
//! records that it knows, and gives a second label where the evidence allows two.
//! `docs/capture-times.md` lists the rules.

mod alerts;
mod flights;
mod http2;
mod key_updates;
mod padding;
mod record;
mod tickets;

use tlscost_model::trace::Side;
use tlscost_tls::wire::messages::RECORD_HEADER_BYTES;

pub use self::record::{Encrypted, Position, Question};

use self::padding::{Padding, Protection};
use crate::moment::{Nanos, Span};
use crate::stream::timeline::Content;
use crate::tls::negotiation::Negotiation;

const MAX_WINDOW: usize = 96;
/// How many records a full window keeps back, and how many earlier ones it keeps as context.
const MARGIN: usize = 12;
/// Records of one size, from this size on, are parts of one long write.
const LONG_BYTES: usize = 512;
/// In a larger block, a request or a reply has the size of a control frame.
const MAX_HTTP2_BLOCK_BYTES: usize = 32;
/// Longer than a busy peer takes over what it does at once.
const AT_ONCE: Nanos = 100_000_000;

pub struct Inference {
    facts: Facts,
    window: Vec<Encrypted>,
    /// How many records at the window's start have been given out.
    given: usize,
}

/// What the hellos said, and what the records have shown since.
#[derive(Default)]
struct Facts {
    is_tls13: bool,
    protection: Protection,
    /// A pre-shared key was taken, so neither side sends a certificate.
    has_psk: bool,
    offers_early_data: bool,
    asks_for_tickets: bool,
    offers_http2: bool,
    is_http2: bool,
    /// From the ClientHello to the server's first answer.
    answer_delay: Nanos,
    seeks_flights: bool,
    paddings: [Padding; 2],
    /// The server gave each message a record, padded none, and asked for no certificate. Those
    /// that do so send two tickets, or send theirs before the client's Finished, or send none.
    has_usual_flight: bool,
    has_early_data: bool,
    /// The first record of a client's flight that has room for a Certificate, be it an empty one.
    certificate: Option<Position>,
    is_refused: bool,
    /// The client's Finished.
    finished: Option<Position>,
    /// The server's first data has been given out, so tickets and prefaces are past.
    is_under_way: bool,
    /// The application has messages as short as an alert.
    has_short_messages: bool,
    /// Each side's first FIN or reset.
    closes: [Option<Position>; 2],
}

impl Inference {
    /// `seeks_flights` is false where the handshake itself can be read.
    pub fn new(negotiation: &Negotiation, seeks_flights: bool) -> Option<Self> {
        let answer = negotiation.answer.as_ref()?;
        let offer = negotiation.offer.clone().unwrap_or_default();
        let facts = Facts {
            is_tls13: negotiation.is_tls13(),
            protection: Protection::of(answer),
            has_psk: answer.selected_psk.is_some(),
            offers_early_data: offer.offers_early_data,
            asks_for_tickets: offer.asks_for_tickets,
            offers_http2: offer.offers_http2 && seeks_flights,
            is_http2: negotiation.is_http2(),
            answer_delay: negotiation.answer_delay(),
            seeks_flights,
            has_early_data: negotiation.has_early_data,
            ..Facts::default()
        };
        Some(Self {
            facts,
            window: Vec::new(),
            given: 0,
        })
    }

    /// A record whose content is hidden. `length` is that of its body.
    pub fn add(&mut self, sender: Side, length: usize, span: Span, position: Position) {
        let bytes = (RECORD_HEADER_BYTES + length) as u64;
        let inner = length.saturating_sub(self.facts.protection.overhead_bytes);
        let is_alike = |record: &Encrypted| record.is_open(sender) && record.inner == inner;
        match &mut self.window[self.given..] {
            [.., earlier, last] if inner >= LONG_BYTES && is_alike(earlier) && is_alike(last) => {
                (last.span.last, last.position.sent) = (span.last, position.sent);
                last.bytes += bytes;
            }
            _ => self.window.push(Encrypted {
                inner,
                ..Encrypted::new(sender, span, bytes, position)
            }),
        }
    }

    /// A record that needs no inference, but must keep its place among the others.
    pub fn add_known(&mut self, mut record: Encrypted, content: Content) {
        record.content = Some(content);
        self.window.push(record);
    }

    /// The record just added ended the handshake.
    pub fn end_handshake(&mut self) {
        if let (None, Some(last)) = (self.facts.finished, self.window.last_mut()) {
            last.ends_handshake = true;
            self.facts.finished = Some(last.position);
        }
    }

    pub fn close(&mut self, sender: Side, position: Position) {
        self.facts.closes[sender as usize].get_or_insert(position);
    }

    pub fn has_seen_finished(&self) -> bool {
        self.facts.finished.is_some()
            || (self.facts.seeks_flights && flights::has_client_flight(&self.window, &self.facts))
    }

    pub fn has_early_data(&self) -> bool {
        self.facts.has_early_data
    }

    pub fn has_refused_early_data(&self) -> bool {
        let facts = &self.facts;
        let is_known = facts.finished.is_some() || !facts.has_psk;
        facts.seeks_flights && facts.offers_early_data && is_known && !facts.has_early_data
    }

    pub fn is_refused(&self) -> bool {
        self.facts.is_refused
    }

    pub fn is_full(&self) -> bool {
        self.window.len() >= MAX_WINDOW
    }

    /// Labels the records that have waited, and gives them out: all at the end, and else the older.
    pub fn take(&mut self, is_end: bool) -> Vec<Encrypted> {
        if self.window.is_empty() {
            return Vec::new();
        }
        let facts = &mut self.facts;
        if facts.seeks_flights && facts.finished.is_none() {
            flights::label(&mut self.window, facts);
        }
        let mut records = match is_end {
            true => std::mem::take(&mut self.window),
            false => self.window.clone(),
        };
        for record in &mut records {
            let padding = facts.paddings[record.sender as usize];
            record.sizes = facts.protection.sizes(record.inner, padding);
        }
        if facts.is_tls13 {
            if !facts.is_under_way {
                tickets::label(&mut records, facts);
                facts.is_http2 |= http2::is_spoken(&records, facts);
            }
            facts.is_refused = is_end && alerts::is_refusal(&records, facts);
            alerts::label(&mut records, facts);
            key_updates::label(&mut records, facts);
        }
        if facts.is_http2 {
            http2::label(&mut records, facts);
        }
        if facts.hides_sizes() {
            let is_encrypted =
                |one: &&mut Encrypted| one.inner > 0 && one.content != Some(Content::Handshake);
            for record in records.iter_mut().filter(is_encrypted) {
                let alert = record.content.filter(|content| *content == Content::Alert);
                record.otherwise = Some((Question::Padding, alert.unwrap_or(Content::Ticket)));
            }
        }
        records.truncate(records.len() - if is_end { 0 } else { MARGIN });
        for record in &mut records {
            let content = *record.content.get_or_insert(Content::Data);
            facts.is_under_way |= record.sender == Side::Server && content == Content::Data;
        }
        let given = std::mem::take(&mut self.given);
        if !is_end {
            let context = &records[records.len().saturating_sub(MARGIN)..];
            self.window.splice(..records.len(), context.iter().cloned());
            self.given = context.len();
        }
        records.drain(..given);
        records
    }
}

impl Facts {
    /// Whether padding leaves too little of a record's size to go by.
    fn hides_sizes(&self) -> bool {
        let is_large =
            |padding| matches!(padding, Padding::Block(bytes) if bytes > MAX_HTTP2_BLOCK_BYTES);
        self.is_http2 && self.paddings.into_iter().any(is_large)
    }

    /// Whether `side` closed its end at once after `place`.
    fn closes_after(&self, side: Side, position: Position) -> bool {
        self.closes[side as usize]
            .is_some_and(|close| close.at.saturating_sub(position.at) < AT_ONCE)
    }

    /// Whether `later` came as soon after the other side's `earlier` as an answer can.
    fn is_prompt(&self, earlier: Position, later: Position) -> bool {
        later.at.saturating_sub(earlier.at) < self.answer_delay.saturating_add(AT_ONCE)
    }
}
