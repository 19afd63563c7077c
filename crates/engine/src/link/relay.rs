//! Passes connections on to a server. Behind a packet link it adds nothing; in stream mode it is
//! the link, and holds bytes back.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::os::unix::net::UnixStream;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::{FutureExt, LocalBoxFuture, select};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tlscost_host::lock;
use tlscost_model::settings::link::{DEFAULT_MTU, HEADER_BYTES};

use super::fidelity::Fidelity;
use super::shaper::Shaper;
use super::{kernel, udp_relay};
use crate::net::{EventLoop, Io, Listener, Socket, UdpSocket};

const SEGMENT_BYTES: usize = (DEFAULT_MTU - HEADER_BYTES) as usize;
const READ_BYTES: usize = 16 * SEGMENT_BYTES;
/// In each direction of a connection. Beyond it the sender is made to wait.
const MOST_HELD_BYTES: usize = 16 << 20;
/// How far ahead a connection may book the bandwidth, which it shares with the others.
const SCHEDULE_AHEAD: Duration = Duration::from_millis(20);
const IDLE_WAKE: Duration = Duration::from_secs(3600);

/// A link in stream mode.
pub struct Pace {
    /// By sender.
    pub shapers: [Shaper; 2],
    /// The same for datagrams, which a full queue drops.
    pub datagram_shapers: [Shaper; 2],
    pub round_trip_s: f64,
    pub fidelity: Arc<Mutex<Fidelity>>,
}

pub struct Upstream {
    /// Tried in turn. The one that answers moves to the front.
    pub addresses: Mutex<Vec<SocketAddr>>,
    /// For each connect, and for a server to close once the client has.
    pub connect_limit: Duration,
    pub pace: Option<Arc<Mutex<Pace>>>,
    /// Takes the reason when the server cannot be reached.
    pub failure: Arc<Mutex<Option<io::Error>>>,
}

/// Where a relay takes its clients.
pub enum Entrance {
    Tcp(TcpListener),
    Udp(std::net::UdpSocket),
}

impl Entrance {
    pub fn address(&self) -> io::Result<SocketAddr> {
        match self {
            Self::Tcp(listener) => listener.local_addr(),
            Self::Udp(socket) => socket.local_addr(),
        }
    }
}

/// Relays on a thread of its own, until what it returns is dropped.
pub fn start(entrance: Entrance, upstream: Upstream) -> Result<UnixStream> {
    let (stop_signal, far_end) = UnixStream::pair()?;
    let (ready, is_ready) = std::sync::mpsc::channel();
    let worker = thread::Builder::new().spawn(move || -> Result<()> {
        kernel::ask_to_wake_promptly();
        let mut event_loop = EventLoop::new()?;
        let io = event_loop.io();
        let (io, upstream) = (&io, &upstream);
        let serving = match entrance {
            Entrance::Tcp(listener) => {
                let listener = Listener::new(io, listener)?;
                async move { serve(io, &listener, upstream).await }.boxed_local()
            }
            Entrance::Udp(socket) => {
                let port = UdpSocket::new(io, socket)?;
                async move { udp_relay::serve(&port, upstream).await }.boxed_local()
            }
        };
        ready.send(())?;
        let released = pin!(io.closed(far_end));
        event_loop.block_on(select(serving, released)).map(drop)
    })?;
    if is_ready.recv().is_err() {
        worker.join().unwrap_or(Ok(()))?;
    }
    Ok(stop_signal)
}

async fn serve(io: &Io, listener: &Listener, upstream: &Upstream) {
    let accept = || listener.accept().map(|(socket, _)| Some(socket));
    let mut tasks: FuturesUnordered<LocalBoxFuture<Option<Socket>>> = FuturesUnordered::new();
    tasks.push(accept().boxed_local());
    while let Some(outcome) = tasks.next().await {
        if let Some(client) = outcome {
            tasks.push(relay(io, client, upstream).map(|()| None).boxed_local());
            tasks.push(accept().boxed_local());
        }
    }
}

async fn relay(io: &Io, mut client: Socket, upstream: &Upstream) {
    let mut server = match connect(io, upstream).await {
        Ok(server) => server,
        Err(error) => return *lock(&upstream.failure) = Some(error),
    };
    let pace = upstream.pace.as_deref();
    let [mut up, mut down] = [0, 1].map(|sender| Direction::new(sender, pace));
    let delivery = pace.and_then(|_| client.client_delivery());
    loop {
        up.advance(&mut client, &mut server);
        (delivery.as_ref()).inspect(|delivery| delivery.note(server.sent, up.is_done));
        down.advance(&mut server, &mut client);
        if up.is_done && down.is_done {
            return;
        }
        let now = Instant::now();
        let ((reads_up, up_due), (reads_down, down_due)) =
            (up.needs(&server, now), down.needs(&client, now));
        let give_up = now + upstream.connect_limit;
        let due = up_due.min(down_due).min(give_up);
        select(
            pin!(client.wait(reads_up, due)),
            pin!(server.wait(reads_down, due)),
        )
        .await;
        if up.is_done && down.held.is_empty() && Instant::now() >= give_up {
            return;
        }
        io.yield_now().await;
    }
}

async fn connect(io: &Io, upstream: &Upstream) -> io::Result<Socket> {
    let addresses = lock(&upstream.addresses).clone();
    let mut failure = ErrorKind::AddrNotAvailable.into();
    for address in addresses {
        match Socket::connect(io, address, Instant::now() + upstream.connect_limit).await {
            Ok(socket) => {
                lock(&upstream.addresses).sort_by_key(|other| *other != address);
                return Ok(socket);
            }
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

struct Direction<'a> {
    sender: usize,
    pace: Option<&'a Mutex<Pace>>,
    /// Each piece with the time when it is due. An empty one is the end of the stream.
    held: VecDeque<(Instant, Vec<u8>)>,
    held_bytes: usize,
    has_read_all: bool,
    is_done: bool,
}

impl<'a> Direction<'a> {
    fn new(sender: usize, pace: Option<&'a Mutex<Pace>>) -> Self {
        Self {
            sender,
            pace,
            held: VecDeque::new(),
            held_bytes: 0,
            has_read_all: false,
            is_done: false,
        }
    }

    fn advance(&mut self, from: &mut Socket, to: &mut Socket) {
        if self.needs(to, Instant::now()).0 {
            let mut buffer = [0; READ_BYTES];
            match from.read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Ok(count @ 1..) => buffer[..count]
                    .chunks(SEGMENT_BYTES)
                    .for_each(|piece| self.hold(piece)),
                // A reset is passed on as an end, after the bytes that came before it.
                Ok(0) | Err(_) => self.hold(&[]),
            }
        }
        if self.deliver(to).is_err() {
            self.held.clear();
            (self.has_read_all, self.is_done) = (true, true);
        }
    }

    fn hold(&mut self, piece: &[u8]) {
        let now = Instant::now();
        let due = self.pace.and_then(|pace| {
            lock(pace).shapers[self.sender].admit(now, piece.len() + HEADER_BYTES as usize)
        });
        self.held.push_back((due.unwrap_or(now), piece.to_vec()));
        self.held_bytes += piece.len();
        self.has_read_all = piece.is_empty();
    }

    fn deliver(&mut self, to: &mut Socket) -> io::Result<()> {
        let now = Instant::now();
        while let Some((due, piece)) = self.held.pop_front_if(|(due, _)| *due <= now) {
            to.write_all(&piece)?;
            self.held_bytes -= piece.len();
            if let Some(pace) = self.pace.map(lock) {
                lock(&pace.fidelity).note(now - due, pace.round_trip_s);
            }
        }
        to.push()?;
        if self.has_read_all && self.held.is_empty() && to.unsent() == 0 && !self.is_done {
            self.is_done = true;
            to.send_fin()?;
        }
        Ok(())
    }

    /// Whether to read now, and when there is next something to do without any event.
    fn needs(&self, to: &Socket, now: Instant) -> (bool, Instant) {
        let due = self.held.front().map_or(now + IDLE_WAKE, |(due, _)| *due);
        let has_room = self.held_bytes + to.unsent() < MOST_HELD_BYTES && !self.has_read_all;
        let free_at = self
            .pace
            .map_or(now, |pace| lock(pace).shapers[self.sender].free_at());
        // A connection with nothing on its way joins the queue at once, so that none is starved.
        if has_room && !self.held.is_empty() && free_at > now + SCHEDULE_AHEAD {
            return (false, due.min(free_at - SCHEDULE_AHEAD));
        }
        (has_room, due)
    }
}
