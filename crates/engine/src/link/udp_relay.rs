//! Passes datagrams on to a server, from a port of its own for each client. Behind a packet link it
//! adds nothing; in stream mode it is the link, and holds each datagram back.

use std::cell::{Cell, RefCell};
use std::collections::{HashMap, VecDeque};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::pin::pin;
use std::rc::Rc;
use std::time::{Duration, Instant};

use futures_util::future::{FutureExt, LocalBoxFuture, pending, select};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tlscost_host::lock;
use tlscost_model::settings::link::UDP_HEADER_BYTES;
use tlscost_model::trace::Side;

use super::relay::Upstream;
use crate::net::{Batch, Path, UdpSocket};

/// UDP has no close, so a flow ends after a silence: a long one, unless there are many flows.
const LONG_SILENCE: Duration = Duration::from_secs(600);
const SHORT_SILENCE: Duration = Duration::from_secs(5);
const MANY_FLOWS: usize = 256;
/// Kept until the server answers, to be sent to its next address if this one refuses.
const MOST_OPENING_DATAGRAMS: usize = 8;
/// In each direction. Further datagrams are lost.
const MOST_HELD_DATAGRAMS: usize = 50_000;

/// One client's datagrams.
struct Flow {
    client: Path,
    server: SocketAddr,
    socket: UdpSocket,
    /// How many of the server's addresses have refused it.
    refusals: usize,
    /// None once the server has answered.
    opening: RefCell<Option<Vec<Vec<u8>>>>,
    last_heard: Cell<Instant>,
}

struct Held {
    due: Instant,
    client: Path,
    datagram: Vec<u8>,
}

struct Relay<'a> {
    port: &'a UdpSocket,
    upstream: &'a Upstream,
    flows: HashMap<Path, Rc<Flow>>,
    /// Each ends when its flow has input, or has been silent for a while.
    waits: FuturesUnordered<LocalBoxFuture<'static, Rc<Flow>>>,
    /// By sender.
    held: [VecDeque<Held>; 2],
}

/// Runs until it is dropped.
pub async fn serve(port: &UdpSocket, upstream: &Upstream) {
    let mut relay = Relay {
        port,
        upstream,
        flows: HashMap::new(),
        waits: FuturesUnordered::from_iter([pending().boxed_local()]),
        held: Default::default(),
    };
    loop {
        // An error of the port belongs to no client. What it lost, its sender sends again.
        let _ = port.receive(|batch| relay.hold(Side::Client, batch.path, &batch));
        let _ = port.push();
        let due = [Side::Client, Side::Server].map(|sender| relay.deliver(sender));
        let port_is_ready = pin!(port.wait(due.into_iter().flatten().min()));
        let woken = select(relay.waits.next(), port_is_ready).await;
        if let futures_util::future::Either::Left((Some(flow), _)) = woken {
            relay.read(flow);
        }
        port.io().yield_now().await;
    }
}

impl Relay<'_> {
    fn hold(&mut self, sender: Side, client: Path, batch: &Batch) {
        let (now, held) = (Instant::now(), &mut self.held[sender as usize]);
        for datagram in batch.datagrams() {
            let due = self.upstream.pace.as_ref().map_or(Some(now), |pace| {
                let bytes = datagram.len() + UDP_HEADER_BYTES as usize;
                lock(pace).datagram_shapers[sender as usize].admit(now, bytes)
            });
            if let Some(due) = due.filter(|_| held.len() < MOST_HELD_DATAGRAMS) {
                held.push_back(Held {
                    due,
                    client,
                    datagram: datagram.to_vec(),
                });
            }
        }
    }

    /// Sends what is due, and tells when more will be.
    fn deliver(&mut self, sender: Side) -> Option<Instant> {
        let now = Instant::now();
        while let Some(held) = self.held[sender as usize].pop_front_if(|held| held.due <= now) {
            if let Some(pace) = self.upstream.pace.as_deref().map(lock) {
                lock(&pace.fidelity).note(now - held.due, pace.round_trip_s);
            }
            match sender {
                Side::Client => self.send_to_server(held.client, held.datagram, 0),
                Side::Server => {
                    let _ = (self.port).send(held.client, &held.datagram, held.datagram.len());
                }
            }
        }
        self.held[sender as usize].front().map(|held| held.due)
    }

    fn send_to_server(&mut self, client: Path, datagram: Vec<u8>, refusals: usize) {
        let known = self.flows.get(&client).cloned();
        let flow = match known.map_or_else(|| self.open(client, refusals), Ok) {
            Ok(flow) => flow,
            Err(error) => return *lock(&self.upstream.failure) = Some(error),
        };
        let path = Path {
            peer: flow.server,
            own: None,
        };
        let sent = flow.socket.send(path, &datagram, datagram.len());
        flow.last_heard.set(Instant::now());
        if let Some(opening) = &mut *flow.opening.borrow_mut()
            && opening.len() < MOST_OPENING_DATAGRAMS
        {
            opening.push(datagram);
        }
        if let Err(error) = sent {
            self.fail(&flow, error);
        }
    }

    fn open(&mut self, client: Path, refusals: usize) -> io::Result<Rc<Flow>> {
        let addresses = lock(&self.upstream.addresses).clone();
        let mut failure = ErrorKind::ConnectionRefused.into();
        for (refusals, server) in addresses.into_iter().enumerate().skip(refusals) {
            match UdpSocket::connect(self.port.io(), server) {
                Err(error) => failure = error,
                Ok(socket) => {
                    let flow = Rc::new(Flow {
                        client,
                        server,
                        socket,
                        refusals,
                        opening: RefCell::new(Some(Vec::new())),
                        last_heard: Cell::new(Instant::now()),
                    });
                    self.flows.insert(client, flow.clone());
                    self.watch(flow.clone());
                    return Ok(flow);
                }
            }
        }
        Err(failure)
    }

    fn watch(&self, flow: Rc<Flow>) {
        self.waits.push(Box::pin(async move {
            flow.socket.wait(Some(Instant::now() + SHORT_SILENCE)).await;
            flow
        }));
    }

    fn read(&mut self, flow: Rc<Flow>) {
        let read = flow.socket.push().and_then(|()| {
            flow.socket.receive(|batch| {
                flow.last_heard.set(Instant::now());
                if flow.opening.take().is_some() {
                    lock(&self.upstream.addresses).sort_by_key(|other| *other != flow.server);
                }
                self.hold(Side::Server, flow.client, &batch);
            })
        });
        if let Err(error) = read {
            self.fail(&flow, error);
        }
        let limit = match self.flows.len() {
            ..MANY_FLOWS => LONG_SILENCE,
            _ => SHORT_SILENCE,
        };
        if !(self.flows.get(&flow.client)).is_some_and(|known| Rc::ptr_eq(known, &flow)) {
            return;
        }
        if flow.last_heard.get().elapsed() < limit {
            self.watch(flow);
        } else {
            self.flows.remove(&flow.client);
        }
    }

    /// A server that has never answered is tried at its next address.
    fn fail(&mut self, flow: &Flow, error: io::Error) {
        let Some(opening) = flow.opening.take() else {
            return;
        };
        self.flows.remove(&flow.client);
        if flow.refusals + 1 >= lock(&self.upstream.addresses).len() {
            return *lock(&self.upstream.failure) = Some(error);
        }
        for datagram in opening {
            self.send_to_server(flow.client, datagram, flow.refusals + 1);
        }
    }
}
