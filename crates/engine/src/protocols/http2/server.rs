//! The lab's side of an HTTP/2 connection.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tlscost_model::text;

use super::PREFACE_START;
use super::binding::{Events, Filled, Frame, NO_ERROR, Session, breach};
use crate::net::Duplex;
use crate::protocols::streams::{Answer, Incoming, MAX_STREAMS};
use crate::protocols::{Content, Error};

pub struct Http2Server {
    session: Session<State>,
    state: State,
    content: Content,
    /// The requests that have been answered.
    pub requests: u64,
    /// Whether the client has closed its side.
    pub has_hung_up: bool,
}

#[derive(Default)]
struct State {
    incoming: HashMap<i32, Incoming>,
    /// The streams whose request is whole, with the time of their answer if it is delayed.
    due: VecDeque<(i32, Option<Instant>)>,
    answers: HashMap<i32, Answer>,
    delay: Duration,
    has_moved: bool,
    failure: Option<Error>,
}

impl Http2Server {
    /// For a connection whose first bytes have shown it to be HTTP/2. `delay` precedes each answer.
    pub fn new(content: &Content, delay: Duration) -> Self {
        let mut server = Self {
            session: Session::new(true),
            state: State {
                delay,
                ..State::default()
            },
            content: content.clone(),
            requests: 0,
            has_hung_up: false,
        };
        let begun = server.feed(PREFACE_START);
        debug_assert!(begun.is_ok());
        server
    }

    /// When the next delayed answer is to be sent.
    pub fn next_due(&self) -> Option<Instant> {
        self.state.due.front()?.1
    }

    /// Whether a request or an answer has got further since the last call. A ping is neither.
    pub fn has_moved(&mut self) -> bool {
        std::mem::take(&mut self.state.has_moved)
    }

    /// Whether a close would cut a request or an answer short.
    pub fn is_mid_request(&self) -> bool {
        !self.state.incoming.is_empty() || !self.state.answers.is_empty()
    }

    /// Whether GOAWAY has been sent or has come, and every stream has ended.
    pub fn has_ended(&self) -> bool {
        self.session.has_ended()
    }

    /// Queues GOAWAY.
    pub fn end(&mut self) {
        self.session.end();
    }

    fn answer_due(&mut self) -> Result<(), &'static str> {
        let is_due =
            |(_, due): &mut (_, Option<Instant>)| due.is_none_or(|at| at <= Instant::now());
        while let Some((stream, _)) = self.state.due.pop_front_if(is_due) {
            let Some(request) = self.state.incoming.remove(&stream) else {
                continue;
            };
            let answer = request.answer(&self.content);
            let fields = answer.fields.iter();
            let fields = fields.map(|(name, value)| (name.as_bytes(), value.as_bytes()));
            (self.session).submit(Some(stream), fields, answer.body.is_some())?;
            if answer.body.is_some() {
                self.state.answers.insert(stream, answer);
            }
            self.requests += 1;
            self.state.has_moved = true;
        }
        Ok(())
    }

    /// Why the connection was ended with an error, if it was.
    pub fn take_failure(&mut self) -> Option<Error> {
        self.state.failure.take()
    }
}

fn broken(reason: &str) -> Error {
    Error::Malformed(format!("the client broke the rules of HTTP/2: {reason}"))
}

impl Duplex for Http2Server {
    type Error = Error;

    fn produce(&mut self, out: &mut Vec<u8>, most: usize) -> Result<bool, Error> {
        self.answer_due().map_err(broken)?;
        (self.session.send(&mut self.state, out, most)).map_err(broken)
    }

    fn feed(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.has_hung_up |= bytes.is_empty();
        (self.session.receive(&mut self.state, bytes)).map_err(broken)?;
        // Even while nothing can be sent, so that a client that does not read fills no queue.
        self.answer_due().map_err(broken)
    }

    fn awaits_peer(&self) -> bool {
        !self.has_hung_up && !self.has_ended()
    }
}

impl State {
    fn make_due(&mut self, stream: i32) {
        let due = (!self.delay.is_zero()).then(|| Instant::now() + self.delay);
        // Streams that were reset while they waited would pile up.
        if self.due.len() > 4 * MAX_STREAMS {
            (self.due).retain(|(stream, _)| self.incoming.contains_key(stream));
        }
        self.due.push_back((stream, due));
    }
}

impl Events for State {
    fn field(&mut self, stream: i32, name: &[u8], value: &[u8]) -> bool {
        self.has_moved = true;
        self.incoming.entry(stream).or_default().field(name, value);
        true
    }

    fn data(&mut self, stream: i32, bytes: &[u8]) {
        self.has_moved |= !bytes.is_empty();
        if let Some(request) = self.incoming.get_mut(&stream) {
            let is_due = request.is_refused_at_once() && !bytes.is_empty();
            request.data(bytes);
            if is_due {
                self.make_due(stream);
            }
        }
    }

    fn received(&mut self, frame: Frame) {
        if let Frame::Last(stream) = frame {
            self.make_due(stream);
        }
    }

    fn sent(&mut self, frame: Frame) {
        self.failure = match frame {
            Frame::GoAway { code: NO_ERROR, .. } => return,
            Frame::GoAway { code, reason: [] } => Some(broken(breach(code))),
            Frame::GoAway { reason, .. } => Some(broken(&text::excerpt(reason, 120))),
            _ => return,
        };
    }

    fn closed(&mut self, stream: i32, _: u32) {
        self.incoming.remove(&stream);
        self.answers.remove(&stream);
    }

    fn fill(&mut self, stream: i32, buffer: &mut [u8]) -> Option<Filled> {
        self.has_moved = true;
        let answer = self.answers.get_mut(&stream)?;
        let body = answer.body.as_mut()?;
        Some(Filled {
            bytes: body.fill(buffer).ok()?,
            end: body.is_done().then_some(answer.trailers),
        })
    }
}
