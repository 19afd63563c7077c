//! One client's connection to the lab, from accept to close.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use serde::Serialize;
use tlscost_model::trace::{Message, Negotiated, Trace};

use super::Service;
use super::routes::{self, Response};
use crate::http::{Body, Incoming, Outgoing, RequestReader};
use crate::net::{self, Socket, Stream};

/// How long to read on after we have closed, so that the client's last bytes cause no reset.
/// On a slow link the reply is still on its way long after the kernel took it.
const LINGER: Duration = Duration::from_secs(60);

/// A connection as the lab saw it. Times count from the accept.
#[derive(Clone, Debug, Serialize)]
pub struct ConnectionView {
    pub peer: SocketAddr,
    pub negotiated: Option<Negotiated>,
    pub messages: Vec<Message>,
    pub handshake_s: Option<f64>,
    pub total_s: f64,
    pub requests: u64,
    pub sent_bytes: u64,
    pub received_bytes: u64,
    pub error: Option<String>,
}

pub async fn handle(socket: Socket, peer: SocketAddr, service: &Service) {
    let start = Instant::now();
    let deadline = start + service.idle_limit;
    let stream = match &service.tls {
        None => Stream::plain(socket, deadline),
        Some(server) => match server.accept(socket, service.observer.is_some().then_some(start)) {
            Ok(session) => Stream::secure(session, deadline),
            // Only a lack of memory gets here; the client sees its connection closed.
            Err(_) => return,
        },
    };
    let mut connection = Connection {
        stream,
        service,
        unread: Vec::new(),
        handshake_end: None,
        requests: 0,
    };
    let outcome = connection.converse().await;
    if let Some(observer) = &service.observer {
        observer(connection.view(peer, start, outcome));
    }
}

struct Connection<'a> {
    stream: Stream,
    service: &'a Service,
    /// The start of a pipelined request.
    unread: Vec<u8>,
    handshake_end: Option<Instant>,
    requests: u64,
}

impl Connection<'_> {
    async fn converse(&mut self) -> Result<()> {
        self.stream.handshake().await?;
        self.handshake_end = Some(Instant::now());
        if self.service.pushes {
            self.reply(&Response::raw(Body::Filler(self.service.size)))
                .await?;
            self.close().await;
            return Ok(());
        }
        while let Some(response) = self.next_response().await? {
            self.reply(&response).await?;
            if !response.keeps_alive {
                self.close().await;
                return Ok(());
            }
        }
        // The client may be gone already, which is its right.
        let _ = self.stream.say_goodbye().await;
        Ok(())
    }

    /// None once the client has closed between requests.
    async fn next_response(&mut self) -> Result<Option<Response>> {
        let mut reader = RequestReader::new(self.service.syntax);
        let feed = |reader: &mut RequestReader, mut bytes: &[u8]| {
            reader.feed(&mut bytes).map(|()| bytes.to_vec())
        };
        let mut fed = feed(&mut reader, &self.unread);
        let mut has_invited_body = false;
        loop {
            match (fed, reader.request()) {
                (Err(error), _) => {
                    self.reply(&routes::refuse(&error)).await?;
                    self.close().await;
                    bail!(error);
                }
                (Ok(rest), Some(request)) if reader.is_done() => {
                    self.unread = rest;
                    self.requests += 1;
                    return Ok(Some(routes::answer(
                        request,
                        reader.body_bytes,
                        self.service,
                    )));
                }
                (
                    _,
                    Some(Incoming::Http {
                        expects_continue: true,
                        ..
                    }),
                ) if !has_invited_body => {
                    has_invited_body = true;
                    self.send(b"HTTP/1.1 100 Continue\r\n\r\n", &Body::Empty)
                        .await?;
                }
                _ => {}
            }
            self.stream.deadline = Instant::now() + self.service.idle_limit;
            let read = self
                .stream
                .read(|bytes| (!bytes.is_empty()).then(|| feed(&mut reader, bytes)));
            fed = match read.await {
                Ok(Some(fed)) => fed,
                Ok(None) if reader.has_begun() => {
                    bail!("the client closed in the middle of a request")
                }
                Ok(None) => return Ok(None),
                // Many clients end with a reset, or by falling silent, once they have their reply.
                Err(net::Error::Io(_)) if self.requests > 0 && !reader.has_begun() => {
                    return Ok(None);
                }
                Err(error) => bail!(error),
            };
        }
    }

    async fn reply(&mut self, response: &Response) -> Result<()> {
        if !self.service.delay.is_zero() {
            let due = Instant::now() + self.service.delay;
            self.stream.flush().await?;
            self.stream.socket().io().sleep_until(due).await;
        }
        self.send(&response.head, &response.body).await
    }

    async fn send(&mut self, head: &[u8], body: &Body) -> Result<()> {
        let mut message = Outgoing::new(head, body);
        loop {
            let sent_before = self.stream.socket().sent;
            self.stream.deadline = Instant::now() + self.service.idle_limit;
            match self.stream.send(&mut message, false).await {
                Ok(_) => return Ok(()),
                // The limit is on standing still: a long download may take any time.
                Err(error) if error.is_timeout() && self.stream.socket().sent > sent_before => {}
                Err(error) => bail!(error),
            }
        }
    }

    async fn close(&mut self) {
        self.stream.deadline = Instant::now() + LINGER;
        // The reply is out; how the client takes its leave changes nothing.
        let _ = self.stream.close().await;
    }

    fn view(mut self, peer: SocketAddr, start: Instant, outcome: Result<()>) -> ConnectionView {
        let mut trace = Trace::default();
        let tls = self.stream.tls();
        tls.inspect(|session| session.move_recording(&mut trace));
        let handshake_end = tls.and(self.handshake_end);
        let phase = if tls.is_some() && handshake_end.is_none() {
            "handshake"
        } else {
            "request"
        };
        ConnectionView {
            peer,
            negotiated: handshake_end
                .and(tls)
                .and_then(|session| session.negotiated()),
            messages: trace.messages,
            handshake_s: handshake_end.map(|end| (end - start).as_secs_f64()),
            total_s: start.elapsed().as_secs_f64(),
            requests: self.requests,
            sent_bytes: self.stream.socket().sent,
            received_bytes: self.stream.socket().received,
            error: outcome.err().map(|error| format!("{phase}: {error}")),
        }
    }
}
