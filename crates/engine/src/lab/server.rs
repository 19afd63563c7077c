//! Accepts connections on any number of ports, on one loop.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use futures_util::future::{FutureExt, LocalBoxFuture};
use futures_util::stream::{FuturesUnordered, StreamExt};

use super::{Service, connection};
use crate::net::{Io, Listener, Socket};

/// On each port. Further connections are closed at once.
const MAX_CONNECTIONS: usize = 20_000;
/// After a failed accept, usually for want of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(10);

struct Port {
    listener: Listener,
    service: Service,
}

type Arrival<'a> = (&'a Port, Socket, SocketAddr);

/// Runs until it is dropped, unless a port cannot join the loop.
pub async fn serve(io: &Io, ports: Vec<(TcpListener, Service)>) -> io::Result<()> {
    let ports = (ports.into_iter())
        .map(|(listener, service)| {
            Ok(Port {
                listener: Listener::new(io, listener)?,
                service,
            })
        })
        .collect::<io::Result<Vec<_>>>()?;
    let mut tasks: FuturesUnordered<LocalBoxFuture<Option<Arrival>>> = ports
        .iter()
        .map(|port| accept(io, port).boxed_local())
        .collect();
    while let Some(outcome) = tasks.next().await {
        if let Some((port, socket, peer)) = outcome {
            if port.service.open.load(Ordering::Relaxed) < MAX_CONNECTIONS {
                port.service.open.fetch_add(1, Ordering::Relaxed);
                tasks.push(handle((port, socket, peer)).boxed_local());
            }
            tasks.push(accept(io, port).boxed_local());
        }
    }
    Ok(())
}

async fn accept<'a>(io: &Io, port: &'a Port) -> Option<Arrival<'a>> {
    loop {
        match port.listener.accept().await {
            Ok((socket, peer)) => return Some((port, socket, peer)),
            Err(_) => io.sleep_until(Instant::now() + ACCEPT_PAUSE).await,
        }
    }
}

async fn handle((port, socket, peer): Arrival<'_>) -> Option<Arrival<'_>> {
    connection::handle(socket, peer, &port.service).await;
    port.service.open.fetch_sub(1, Ordering::Relaxed);
    None
}
