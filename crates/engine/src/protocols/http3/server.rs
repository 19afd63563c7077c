//! The lab's side of an HTTP/3 connection.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use quinn_proto::{Connection, Dir, Event, StreamEvent, StreamId};

use super::frames::{self, Frame, Reader};
use super::stream::{self, Control, Read, Writer, Written};
use super::{Failure, REQUEST_CANCELLED, broken, qpack};
use crate::protocols::streams::{Held, Incoming, MAX_STREAMS};
use crate::protocols::{Content, Error, MAX_HEAD_BYTES};

/// What all of a connection's streams may hold of heads that have not come whole.
const MAX_HELD_BYTES: usize = 16 * MAX_HEAD_BYTES;

#[derive(Default)]
pub struct Http3Server {
    control: Control,
    incoming: HashMap<StreamId, (Incoming, Reader)>,
    held_bytes: usize,
    /// The streams whose request is whole, with the time of their answer.
    due: VecDeque<(StreamId, Instant)>,
    answers: HashMap<StreamId, (Writer, Held)>,
    has_moved: bool,
    /// The requests that have been answered.
    pub requests: u64,
}

impl Http3Server {
    /// When the next delayed answer is to be sent.
    pub fn next_due(&self) -> Option<Instant> {
        self.due.front().map(|(_, due)| *due)
    }

    /// Whether a request or an answer has got further since the last call. A ping is neither.
    pub fn has_moved(&mut self) -> bool {
        std::mem::take(&mut self.has_moved)
    }

    /// Whether a close would cut a request or an answer short.
    pub fn is_mid_request(&self) -> bool {
        !self.incoming.is_empty() || !self.answers.is_empty()
    }

    /// Takes what QUIC has for us, and gives it what is due. `delay` precedes each answer.
    pub fn advance(
        &mut self,
        quic: &mut Connection,
        content: &Content,
        delay: Duration,
    ) -> Result<(), Failure> {
        let now = Instant::now();
        while let Some(event) = quic.poll() {
            match event {
                Event::Stream(event) => self.take(quic, event, now + delay)?,
                Event::ConnectionLost { reason } => return Err(Failure::Quic(reason)),
                _ => {}
            }
        }
        self.control.write(quic);
        while let Some((id, _)) = self.due.pop_front_if(|(_, due)| *due <= now) {
            let Some((request, _)) = self.incoming.remove(&id) else {
                continue;
            };
            let answer = request.answer(content);
            let fields = answer.fields.iter();
            let head =
                frames::head(fields.map(|(name, value)| (name.as_bytes(), value.as_bytes())));
            (self.answers).insert(id, (Writer::new(head, answer.body), answer.held));
            self.requests += 1;
            self.write(quic, id);
        }
        Ok(())
    }

    fn take(
        &mut self,
        quic: &mut Connection,
        event: StreamEvent,
        due: Instant,
    ) -> Result<(), Error> {
        match event {
            StreamEvent::Opened { dir: Dir::Uni } => self.control.accept(quic)?,
            StreamEvent::Opened { dir: Dir::Bi } => {
                while let Some(id) = quic.streams().accept(Dir::Bi) {
                    self.incoming.insert(id, Default::default());
                    self.read(quic, id, due)?;
                }
            }
            StreamEvent::Readable { id } if id.dir() == Dir::Uni => self.control.read(quic, id)?,
            StreamEvent::Readable { id } => self.read(quic, id, due)?,
            StreamEvent::Writable { id } => self.write(quic, id),
            StreamEvent::Stopped { id, .. } if id.dir() == Dir::Bi => self.abandon(quic, id),
            _ => {}
        }
        Ok(())
    }

    fn read(&mut self, quic: &mut Connection, id: StreamId, due: Instant) -> Result<(), Error> {
        let Some((request, reader)) = self.incoming.get_mut(&id) else {
            return Ok(());
        };
        self.held_bytes -= reader.held_bytes();
        let read = stream::read(quic, id, |bytes| {
            reader.feed(bytes, |frame| match frame {
                Frame::Headers(section) => qpack::decode(section, |name, value| {
                    request.field(name, value);
                    Ok(())
                }),
                Frame::Data(bytes) => {
                    self.has_moved |= !bytes.is_empty();
                    request.data(bytes);
                    Ok(())
                }
                _ => Err(broken("a frame is out of place in its request")),
            })
        });
        self.held_bytes += reader.held_bytes();
        match read? {
            Read::Open if self.held_bytes > MAX_HELD_BYTES => return Err(Error::TooLarge),
            Read::Open => {}
            Read::Ended if reader.is_between_frames() => {
                // Streams that were given up while they waited would pile up.
                if self.due.len() > 2 * MAX_STREAMS {
                    self.due.retain(|(id, _)| self.incoming.contains_key(id));
                }
                self.due.push_back((id, due));
            }
            Read::Ended => return Err(broken("a request ends within a frame")),
            Read::Reset(_) => self.abandon(quic, id),
        }
        Ok(())
    }

    fn write(&mut self, quic: &mut Connection, id: StreamId) {
        let Some((writer, _)) = self.answers.get_mut(&id) else {
            return;
        };
        self.has_moved = true;
        match writer.write(quic, id) {
            Ok(Written::Some) => {}
            Ok(Written::All) => drop(self.answers.remove(&id)),
            Ok(Written::Stopped) | Err(_) => self.abandon(quic, id),
        }
    }

    fn abandon(&mut self, quic: &mut Connection, id: StreamId) {
        let request = self.incoming.remove(&id);
        self.held_bytes -= request.map_or(0, |(_, reader)| reader.held_bytes());
        self.answers.remove(&id);
        stream::abandon(quic, id, REQUEST_CANCELLED);
    }
}
