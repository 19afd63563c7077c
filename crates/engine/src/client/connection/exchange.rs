//! One request and its reply, on a connection that is open.

use std::time::Instant;

use tlscost_model::metric::{HANDSHAKE, RECEIVE, SEND, WAIT};
use tlscost_model::sample::{Cause, Fault};
use tlscost_tls::Session;

use super::{Connection, Ending};
use crate::client::fault;
use crate::http::{Outgoing, Reply, ReplyReader, Request};
use crate::net;

/// A request of this size fits one segment (RFC 9293 section 3.7.1), so a reply shows it arrived.
const ONE_SEGMENT_BYTES: u64 = 536;

/// When a reply's first and last bytes came.
struct Arrival {
    first: Instant,
    last: Instant,
}

impl Connection {
    pub async fn exchange(&mut self, request: &Request) -> Result<Reply, Fault> {
        let mut message = Outgoing::new(&request.head, &request.body);
        let mut reader = ReplyReader::new(request.expect);
        let earlier_ending = self.ending.replace(Ending::Failed);
        let is_early = match self.early_bytes.take() {
            Some(limit) => self.send_early(&mut message, limit).await?,
            None => false,
        };
        if !is_early && let Err(fault) = self.send(&mut message, &mut reader).await {
            return Err(self.note_failure(fault, &reader));
        }
        let (mut sent_at, came_first) = (Instant::now(), reader.is_done());
        let socket = self.stream.socket();
        let (request_end, turns_due) = (socket.sent, socket.turns_begun());
        let arrival = match self.receive(&mut reader, is_early).await {
            Ok(arrival) => arrival,
            Err(fault) => return Err(self.note_failure(fault, &reader)),
        };
        if reader.ended_with_stream {
            self.check_closure(&reader.reply)?;
        }
        // A server that renegotiates, or asks for our certificate only now, waits for more flights.
        self.trace.round_trips += self.stream.socket().turns.saturating_sub(turns_due);

        let is_underway = !message.is_done()
            || (!is_early && self.is_underway(request, request_end, earlier_ending));
        let ending = if is_underway && is_refusal(&reader) {
            reader.reply.keeps_alive = false;
            Ending::UploadGivenUp
        } else if is_underway {
            sent_at = self.finish_upload(request_end).await?;
            Ending::AnsweredEarly
        } else if came_first {
            Ending::AnsweredEarly
        } else {
            Ending::Answered
        };
        if !is_early {
            self.mark(SEND, sent_at);
        }
        self.mark(WAIT, arrival.first);
        self.mark(RECEIVE, arrival.last);
        self.note_reply(&reader.reply, ending);
        Ok(reader.reply)
    }

    /// Also counts the round trip that the reply took, if it took one.
    async fn receive(
        &mut self,
        reader: &mut ReplyReader,
        is_early: bool,
    ) -> Result<Arrival, Fault> {
        if !is_early && !reader.is_done() {
            let waited = self.stream.await_answer().await;
            waited.map_err(|error| fault::of_io(reading_phase(reader), &error))?;
        }
        let (mut waited_for_reply, mut last_read) = (!is_early, None);
        let mut first_byte = None;
        while !reader.is_done() {
            let phase = reading_phase(reader);
            self.stream.socket().expect(reader.bytes_left());
            let fed = self
                .stream
                .read(|bytes| {
                    reader.feed_again(
                        bytes,
                        *last_read.insert(Instant::now()),
                        &mut self.last_head,
                    )
                })
                .await;
            let fed = fed.map_err(|error| fault::of_stream(phase, error))?;
            fed.map_err(|error| fault::of_reply(reading_phase(reader), &error))?;
            if phase == WAIT {
                // The first record can be read only once it is whole, which may be round trips later.
                first_byte = self.stream.record_began;
            }
            // Tickets answer our Finished, so a reply that follows one has waited for it too.
            waited_for_reply =
                waited_for_reply || (phase == WAIT && self.tls().is_some_and(Session::has_ticket));
        }
        self.trace.round_trips += u32::from(waited_for_reply);
        let last = last_read.unwrap_or_else(Instant::now);
        Ok(Arrival {
            first: first_byte.or(reader.reply.began).unwrap_or(last),
            last,
        })
    }

    /// Under TLS, a reply with no length is whole only with a closure alert (RFC 9112 section 9.8).
    fn check_closure(&self, reply: &Reply) -> Result<(), Fault> {
        if self.tls().is_none_or(Session::has_close_notify) {
            return Ok(());
        }
        let message = format!(
            "the reply was truncated: the server closed after {} bytes without TLS's close_notify, \
             which alone shows that a reply with no length is whole",
            reply.body_bytes
        );
        Err(Fault::new(RECEIVE, Cause::Truncated, message))
    }

    /// Whether the server still lacks some of an upload that ends at byte `end` of the stream. A loop
    /// built for throughput saves the system call once the server has been seen to wait for one.
    fn is_underway(&mut self, request: &Request, end: u64, earlier: Option<Ending>) -> bool {
        let length = request.body.length();
        if length == 0 || request.head.len() as u64 + length <= ONE_SEGMENT_BYTES {
            return false;
        }
        let socket = self.stream.socket();
        !(earlier == Some(Ending::Answered) && socket.io().favours_throughput())
            && socket.delivered() < end
    }

    /// Bytes in the kernel's buffer are not yet uploaded. Gives the time when they all were.
    async fn finish_upload(&mut self, request_end: u64) -> Result<Instant, Fault> {
        let deadline = self.stream.deadline;
        let socket = self.stream.socket();
        let delivered = socket.await_delivery(request_end, deadline).await;
        delivered.map(|()| Instant::now()).map_err(|error| {
            let Fault { cause, message, .. } = fault::of_io(SEND, &error);
            let what = "the reply came first, and the server never got the whole upload";
            Fault::new(SEND, cause, format!("{what}: {message}"))
        })
    }

    fn note_reply(&mut self, reply: &Reply, ending: Ending) {
        self.ending = Some(ending);
        let incidents = &mut self.trace.incidents;
        incidents.excess_bytes += reply.excess_bytes;
        if !matches!(ending, Ending::Answered) {
            incidents.early_replies += 1;
        }
        if let Some(session) = self.stream.tls() {
            let so_far = session.renegotiations();
            incidents.renegotiations += so_far - self.renegotiations;
            self.renegotiations = so_far;
        }
    }

    /// Ends the trace of a request that the server met with a close, so that its cost can be counted.
    fn note_failure(&mut self, fault: Fault, reader: &ReplyReader) -> Fault {
        if !reader.has_begun() && matches!(fault.cause, Cause::Closed | Cause::Truncated) {
            self.ending = Some(Ending::Dropped);
            self.mark(WAIT, Instant::now());
            // A close that was on its way before the request got there made us wait for nothing.
            let got_there = self.stream.socket().delivered() > self.traced.client;
            self.trace.round_trips += u32::from(got_there);
        }
        fault
    }

    /// True if the whole request went as 0-RTT data.
    async fn send_early(&mut self, message: &mut Outgoing<'_>, limit: u64) -> Result<bool, Fault> {
        let written = self.stream.write_early(message, limit);
        written.map_err(|error| match error {
            // The library goes on with a plain handshake if the ticket does not suit early data.
            net::Error::WouldBlock => Fault::new(
                HANDSHAKE,
                Cause::Mismatch,
                "the server's ticket cannot carry 0-RTT data",
            ),
            error => fault::of_stream(HANDSHAKE, error),
        })?;
        self.mark(HANDSHAKE, Instant::now());
        self.stream
            .flush()
            .await
            .map_err(|error| fault::of_stream(SEND, error))?;
        if message.is_done() {
            self.mark(SEND, Instant::now());
        }
        self.shake_hands().await?;
        if !self.tls().is_some_and(Session::has_early_data) {
            return Err(Fault::new(
                HANDSHAKE,
                Cause::Mismatch,
                "the server rejected the 0-RTT data",
            ));
        }
        // Our Finished must leave even if the whole reply is here already.
        self.end_handshake().await?;
        Ok(message.is_done())
    }

    /// A server may answer before it has read the whole request, most often to refuse it.
    async fn send(
        &mut self,
        message: &mut Outgoing<'_>,
        reader: &mut ReplyReader,
    ) -> Result<(), Fault> {
        loop {
            let sent = self.stream.send(message, true).await;
            if matches!(sent, Ok(true)) {
                return Ok(());
            }
            if sent.is_err() {
                self.stream.socket().assume_readable();
            }
            let mut has_ended = false;
            let fed = self.stream.try_read(|bytes| {
                has_ended = bytes.is_empty();
                reader.feed(bytes, Instant::now())
            });
            match (sent, fed) {
                _ if is_refusal(reader) => return Ok(()),
                (_, Err(alert @ net::Error::Alert { .. })) => {
                    return Err(fault::of_stream(SEND, alert));
                }
                (Err(error), _) => return Err(fault::of_stream(SEND, error)),
                _ if has_ended => return Err(fault::of_stream(SEND, net::Error::Closed)),
                (_, Ok(Ok(())) | Err(net::Error::WouldBlock)) => {}
                (_, Ok(Err(error))) => return Err(fault::of_reply(SEND, &error)),
                (_, Err(error)) => return Err(fault::of_stream(SEND, error)),
            }
        }
    }
}

/// Whether the reply is whole, and says that the server does not want the request's body.
fn is_refusal(reader: &ReplyReader) -> bool {
    reader.is_done() && reader.reply.status.is_some_and(|status| status >= 300)
}

fn reading_phase(reader: &ReplyReader) -> &'static str {
    if reader.reply.began.is_some() {
        RECEIVE
    } else {
        WAIT
    }
}
