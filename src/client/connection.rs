//! One client connection, in plaintext or TLS, marking its trace as each phase ends.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use super::fault;
use crate::host::clock;
use crate::http::{LastHead, Outgoing, Reply, ReplyReader, Request};
use crate::model::metric::{CLOSE, CONNECT, DNS, HANDSHAKE, RECEIVE, SEND, WAIT};
use crate::model::sample::{Cause, Fault};
use crate::model::trace::{BySender, Trace};
use crate::net::{self, Io, Socket, Stream};
use crate::tls::{self, Session, Ticket};

/// A peer that never closes costs this much a sample, or `CLOSE_ROUND_TRIPS` if that is more.
const LEAST_CLOSE_LIMIT: Duration = Duration::from_millis(500);
const CLOSE_ROUND_TRIPS: u32 = 5;

#[derive(Clone, Copy)]
pub struct Dial<'a> {
    pub address: SocketAddr,
    /// How long the name's look-up took, just before.
    pub lookup: Option<Duration>,
    pub tls: Option<&'a tls::Client>,
    pub ticket: Option<&'a Ticket>,
    /// Leaves the handshake to the first request, which goes as 0-RTT data.
    pub sends_early: bool,
    pub timeout: Duration,
}

pub struct Connection {
    stream: Stream,
    start: Instant,
    trace: Trace,
    /// Bytes that earlier traces of this connection have taken.
    traced: BySender,
    /// How much 0-RTT data may be sent, until it has been.
    early_bytes: Option<u64>,
    round_trip: Duration,
    last_head: LastHead,
    /// The client's own work in the handshake.
    pub handshake_cpu: Option<Duration>,
}

impl Connection {
    pub async fn open(io: &Io, dial: Dial<'_>) -> Result<Self, Fault> {
        let mut trace = Trace {
            round_trips: 1,
            ..Trace::default()
        };
        dial.lookup
            .inspect(|took| trace.mark(DNS, took.as_secs_f64()));
        let dialled = Instant::now();
        let start = dialled - dial.lookup.unwrap_or_default();
        let deadline = start + dial.timeout;
        let socket = Socket::connect(io, dial.address, deadline).await;
        let socket = socket.map_err(|error| fault::of_io(CONNECT, &error))?;
        let round_trip = dialled.elapsed();
        trace.mark(CONNECT, (dialled + round_trip - start).as_secs_f64());

        let cpu_before = dial.tls.map(|_| clock::thread_cpu());
        let stream = match dial.tls {
            None => Stream::plain(socket, deadline),
            Some(client) => {
                let session = client.connect(socket, dial.ticket, start);
                Stream::secure(
                    session.map_err(|error| fault::of_stream(HANDSHAKE, error))?,
                    deadline,
                )
            }
        };
        let early_bytes = dial
            .ticket
            .filter(|_| dial.sends_early)
            .map(Ticket::early_data_bytes);
        let traced = BySender::default();
        let mut connection = Self {
            stream,
            start,
            trace,
            traced,
            early_bytes,
            round_trip,
            last_head: LastHead::default(),
            handshake_cpu: None,
        };
        if let (Some(cpu_before), None) = (cpu_before, early_bytes) {
            connection.shake_hands().await?;
            connection.handshake_cpu = Some(clock::thread_cpu() - cpu_before);
            connection.mark(HANDSHAKE, Instant::now());
        }
        Ok(connection)
    }

    /// Starts a new trace on a connection that is already open.
    pub fn reuse(&mut self, start: Instant, timeout: Duration) {
        self.settle_trace();
        // Keeping the room for marks saves an allocation for each request.
        let mut marks = std::mem::take(&mut self.trace.marks);
        marks.clear();
        self.trace = Trace {
            marks,
            ..Trace::default()
        };
        self.start = start;
        self.stream.deadline = self.start + timeout;
        self.handshake_cpu = None;
    }

    pub async fn exchange(&mut self, request: &Request) -> Result<Reply, Fault> {
        let mut message = Outgoing::new(&request.head, &request.body);
        let mut reader = ReplyReader::new(request.expect);
        let is_early = match self.early_bytes.take() {
            Some(limit) => self.send_early(&mut message, limit).await?,
            None => false,
        };
        if !is_early {
            self.send(&mut message, &mut reader).await?;
            self.mark(SEND, Instant::now());
        }
        if !is_early && !reader.is_done() {
            let waited = self.stream.await_answer().await;
            waited.map_err(|error| fault::of_io(reading_phase(&reader), &error))?;
        }
        let (mut waited_for_reply, mut last_read) = (!is_early, None);
        let mut first_byte = None;
        while !reader.is_done() {
            let phase = reading_phase(&reader);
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
            fed.map_err(|error| fault::of_reply(reading_phase(&reader), &error))?;
            if phase == WAIT {
                // The first record can be read only once it is whole, which may be round trips later.
                first_byte = self.stream.record_began;
            }
            // Tickets answer our Finished, so a reply that follows one has waited for it too.
            waited_for_reply =
                waited_for_reply || (phase == WAIT && self.tls().is_some_and(Session::has_ticket));
        }
        let end = last_read.unwrap_or_else(Instant::now);
        self.mark(WAIT, first_byte.or(reader.reply.began).unwrap_or(end));
        self.mark(RECEIVE, end);
        self.trace.round_trips += u32::from(waited_for_reply);
        Ok(Reply {
            keeps_alive: reader.reply.keeps_alive && message.is_done(),
            ..reader.reply
        })
    }

    /// Sends the handshake's last flight, on a connection that has no request to send it with.
    pub async fn end_handshake(&mut self) -> Result<(), Fault> {
        self.stream
            .flush()
            .await
            .map_err(|error| fault::of_stream(HANDSHAKE, error))
    }

    /// TLS 1.3 tickets come after the handshake, whenever the server likes.
    pub async fn await_ticket(&mut self, limit: Duration) {
        self.stream.deadline = Instant::now() + limit.max(CLOSE_ROUND_TRIPS * self.round_trip);
        // The caller finds that there is no ticket, and says so.
        let _ = self.stream.await_ticket().await;
    }

    /// Fails only on an alert: in TLS 1.3 that is how a server refuses a finished handshake.
    pub async fn close(&mut self) -> Result<(), Fault> {
        self.stream.deadline =
            Instant::now() + LEAST_CLOSE_LIMIT.max(CLOSE_ROUND_TRIPS * self.round_trip);
        let closed = self.stream.close().await;
        self.mark(CLOSE, Instant::now());
        match closed {
            Err(alert @ net::Error::Alert { .. }) => Err(fault::of_stream(HANDSHAKE, alert)),
            _ => Ok(()),
        }
    }

    pub fn is_idle_and_open(&mut self) -> bool {
        self.stream.is_idle_and_open()
    }

    pub fn tls(&self) -> Option<&Session<Socket>> {
        self.stream.tls()
    }

    /// What has happened since the last call.
    pub fn take_trace(&mut self) -> Trace {
        self.settle_trace();
        std::mem::take(&mut self.trace)
    }

    /// For a connection whose handshake is known, and whose later records are of no interest.
    pub fn stop_recording(&self) {
        self.tls().inspect(|session| session.stop_recording());
    }

    /// As of the last [`Self::settle_trace`].
    pub fn trace(&self) -> &Trace {
        &self.trace
    }

    /// Brings the trace's bytes and messages up to date.
    pub fn settle_trace(&mut self) {
        let socket = self.stream.socket();
        let now = BySender {
            client: socket.sent,
            server: socket.received,
        };
        let before = std::mem::replace(&mut self.traced, now);
        self.trace.bytes.client += now.client - before.client;
        self.trace.bytes.server += now.server - before.server;
        if self.trace.marks.iter().any(|mark| mark.phase == HANDSHAKE)
            && self.trace.handshake_bytes.is_none()
            && let Some(session) = self.stream.tls()
        {
            session.move_recording(&mut self.trace);
        }
    }

    async fn shake_hands(&mut self) -> Result<(), Fault> {
        self.stream
            .handshake()
            .await
            .map_err(|error| fault::of_stream(HANDSHAKE, error))?;
        self.trace.round_trips += self.stream.socket().turns;
        Ok(())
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
                _ if reader.is_done()
                    && reader.reply.status.is_some_and(|status| status >= 300) =>
                {
                    return Ok(());
                }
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

    fn mark(&mut self, phase: &'static str, at: Instant) {
        self.trace.mark(
            phase,
            at.saturating_duration_since(self.start).as_secs_f64(),
        );
    }
}

fn reading_phase(reader: &ReplyReader) -> &'static str {
    if reader.reply.began.is_some() {
        RECEIVE
    } else {
        WAIT
    }
}
