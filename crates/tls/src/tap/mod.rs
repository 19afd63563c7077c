//! The ladder of messages and the handshake's bytes, for a library that has no message callback.
//!
//! A tap keeps the handshake's records as they pass, which costs a copy and a reading of the
//! clock. It opens them only afterwards, with the secrets that the library gave it.

mod ladder;
#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use tlscost_model::trace::{Side, Trace};

use crate::key_log;
use crate::wire::messages::{
    MAX_MESSAGE_BYTES, MAX_RECORD_BYTES, MESSAGE_HEADER_BYTES, RECORD_HEADER_BYTES,
};
use crate::wire::records::Header;

/// The key log's label for the secret of 0-RTT data.
pub const CLIENT_EARLY: &str = "CLIENT_EARLY_TRAFFIC_SECRET";
/// The key log's label for the secret of the client's last flight.
pub const CLIENT_HANDSHAKE: &str = "CLIENT_HANDSHAKE_TRAFFIC_SECRET";
/// The key log's label for the secret of the server's flight.
pub const SERVER_HANDSHAKE: &str = "SERVER_HANDSHAKE_TRAFFIC_SECRET";
/// The key log's label for the first secret of the client's data.
pub const CLIENT_TRAFFIC: &str = "CLIENT_TRAFFIC_SECRET_0";
/// The key log's label for the first secret of the server's data and tickets.
pub const SERVER_TRAFFIC: &str = "SERVER_TRAFFIC_SECRET_0";
/// The key log's label for the master secret before TLS 1.3.
pub const MASTER: &str = "CLIENT_RANDOM";

const NEEDED_SECRETS: [&str; 5] = [
    CLIENT_EARLY,
    CLIENT_HANDSHAKE,
    SERVER_HANDSHAKE,
    CLIENT_TRAFFIC,
    SERVER_TRAFFIC,
];
/// What each side may send during the handshake, and after it, before the tap stops keeping.
const HANDSHAKE_ROOM: usize = MAX_MESSAGE_BYTES;
const LATER_ROOM: usize = 64 * 1024;
/// Enough for most handshakes, so that keeping one takes a single allocation.
const USUAL_BYTES: usize = 8192;
const USUAL_RECORDS: usize = 16;
/// Where the random is in a client's stream, behind two headers and the version.
const RANDOM_START: usize = RECORD_HEADER_BYTES + MESSAGE_HEADER_BYTES + 2;
const RANDOM_END: usize = RANDOM_START + 32;

/// Watches one connection from one of its ends. Clones share what it has kept.
#[derive(Clone)]
pub struct Tap(Rc<RefCell<State>>);

struct State {
    side: Side,
    /// None once nothing more is to be kept.
    start: Option<Instant>,
    kept: Option<Kept>,
    hello: [u8; RANDOM_END],
    hello_bytes: usize,
}

#[derive(Default)]
struct Kept {
    directions: [Direction; 2],
    /// Both sides' records, in the order in which their last bytes passed.
    records: Vec<Record>,
    secrets: [Vec<u8>; NEEDED_SECRETS.len()],
    /// Part of the handshake itself was not kept.
    has_gap: bool,
}

/// One side's stream, cut into records as it passes.
#[derive(Default)]
struct Direction {
    bodies: Vec<u8>,
    room: usize,
    expects_data: bool,
    header: [u8; RECORD_HEADER_BYTES],
    header_bytes: usize,
    /// The record at hand, and how much of its body is still to come.
    record: Option<(Header, usize)>,
    /// Full records after the handshake, which hold data.
    passed_over: u64,
    is_over: bool,
}

struct Record {
    from: Side,
    header: Header,
    /// Where its body ends in its side's `bodies`.
    end: usize,
    /// The records that were passed over since the one before.
    passed_over: u64,
    at_s: f64,
}

impl Tap {
    /// A tap at the end `side`, with times from `start`. Without one, it only feeds the key log.
    pub fn new(side: Side, start: Option<Instant>) -> Self {
        let kept = start.map(|_| Kept {
            directions: [(); 2].map(|()| Direction {
                bodies: Vec::with_capacity(USUAL_BYTES),
                room: HANDSHAKE_ROOM,
                ..Direction::default()
            }),
            records: Vec::with_capacity(USUAL_RECORDS),
            ..Kept::default()
        });
        Self(Rc::new(RefCell::new(State {
            side,
            start,
            kept,
            hello: [0; RANDOM_END],
            hello_bytes: 0,
        })))
    }

    /// Bytes that the library has written to its transport.
    pub fn sent(&self, bytes: &[u8]) {
        let state = &mut *self.0.borrow_mut();
        state.pass(state.side, bytes);
    }

    /// Bytes that the library has read from its transport.
    pub fn received(&self, bytes: &[u8]) {
        let state = &mut *self.0.borrow_mut();
        state.pass(state.side.other(), bytes);
    }

    /// One of the session's secrets, under its label in a key log.
    pub fn secret(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        key_log::add(label, client_random, secret);
        if let Some(kept) = &mut self.0.borrow_mut().kept
            && let Some(index) = NEEDED_SECRETS.iter().position(|needed| *needed == label)
        {
            kept.secrets[index] = secret.to_vec();
        }
    }

    /// The ClientHello's random, once it has passed, for a library that does not tell it.
    pub fn client_random(&self) -> Option<[u8; 32]> {
        let state = self.0.borrow();
        let random = state.hello[..state.hello_bytes].get(RANDOM_START..)?;
        random.try_into().ok()
    }

    /// From now on few records are kept, and no full ones. A client goes on keeping the server's
    /// until [`Self::note_data`], since its tickets are still to come and may fill many.
    pub fn end_handshake(&self) {
        let state = &mut *self.0.borrow_mut();
        if let Some(kept) = &mut state.kept {
            kept.directions[Side::Client as usize].expect_data();
            kept.directions[state.side as usize].expect_data();
        }
    }

    /// The library has handed on some of the peer's data.
    #[inline]
    pub fn note_data(&self) {
        let state = &mut *self.0.borrow_mut();
        if let Some(kept) = &mut state.kept {
            kept.directions[state.side.other() as usize].expect_data();
        }
    }

    /// Keeps nothing more.
    pub fn stop(&self) {
        self.0.borrow_mut().start = None;
    }

    /// Keeps nothing more, and frees what was kept.
    pub fn discard(&self) {
        let state = &mut *self.0.borrow_mut();
        (state.start, state.kept) = (None, None);
    }

    /// Decrypts what was kept, so no timed span may hold this call. Where a secret is missing,
    /// the trace gets neither messages nor a count of bytes.
    pub fn write_into(&self, trace: &mut Trace) {
        if let Some(ladder) = self.ladder() {
            ladder.write_into(trace);
        }
    }

    /// The handshake messages that `from` sent, whole and in the clear. This decrypts too.
    pub fn messages(&self, from: Side) -> Vec<Vec<u8>> {
        let ladder = self.ladder();
        ladder.map_or(Vec::new(), |ladder| ladder.into_messages(from))
    }

    fn ladder(&self) -> Option<ladder::Ladder> {
        ladder::Ladder::of(self.0.borrow().kept.as_ref()?)
    }
}

impl State {
    #[inline]
    fn pass(&mut self, from: Side, bytes: &[u8]) {
        if from == Side::Client && self.hello_bytes < RANDOM_END {
            self.hello_bytes += fill(&mut self.hello[self.hello_bytes..], bytes);
        }
        if let (Some(start), Some(kept)) = (self.start, &mut self.kept) {
            kept.pass(from, bytes, start);
        }
    }
}

impl Kept {
    fn pass(&mut self, from: Side, mut bytes: &[u8], start: Instant) {
        let (direction, mut at_s) = (&mut self.directions[from as usize], None);
        while !bytes.is_empty() && !direction.is_over {
            let Some((header, left)) = direction.record.or_else(|| direction.begin(&mut bytes))
            else {
                continue;
            };
            let (part, rest) = bytes.split_at(left.min(bytes.len()));
            bytes = rest;
            let is_data = direction.expects_data && header.length >= MAX_RECORD_BYTES;
            if !is_data {
                direction.bodies.extend_from_slice(part);
            }
            direction.record = (part.len() < left).then(|| (header, left - part.len()));
            match direction.record {
                Some(_) => {}
                None if is_data => direction.passed_over += 1,
                None => {
                    self.records.push(Record {
                        from,
                        header,
                        end: direction.bodies.len(),
                        passed_over: std::mem::take(&mut direction.passed_over),
                        at_s: *at_s.get_or_insert_with(|| start.elapsed().as_secs_f64()),
                    });
                    let cost = header.record_bytes() + size_of::<Record>();
                    direction.room = direction.room.saturating_sub(cost);
                    direction.is_over = direction.room == 0;
                    self.has_gap |= direction.is_over && !direction.expects_data;
                }
            }
        }
    }

    fn secret(&self, label: &str) -> Option<&[u8]> {
        let secret = &self.secrets[NEEDED_SECRETS.iter().position(|one| *one == label)?];
        (!secret.is_empty()).then_some(secret)
    }

    fn body(&self, record: &Record) -> &[u8] {
        &self.directions[record.from as usize].bodies[record.end - record.header.length..record.end]
    }
}

impl Direction {
    fn expect_data(&mut self) {
        if !std::mem::replace(&mut self.expects_data, true) {
            self.room = LATER_ROOM;
        }
    }

    /// Takes bytes of a header. None until it is whole, and for a stream that is not TLS.
    fn begin(&mut self, bytes: &mut &[u8]) -> Option<(Header, usize)> {
        let count = fill(&mut self.header[self.header_bytes..], bytes);
        *bytes = &bytes[count..];
        self.header_bytes += count;
        let parsed = Header::parse(&self.header[..self.header_bytes]);
        self.is_over = parsed.is_err();
        let header = parsed.ok()??;
        self.header_bytes = 0;
        Some((header, header.length))
    }
}

/// Copies as much as fits, and says how much that was.
fn fill(space: &mut [u8], bytes: &[u8]) -> usize {
    let count = space.len().min(bytes.len());
    space[..count].copy_from_slice(&bytes[..count]);
    count
}
