//! Accepts connections on any number of ports, on one loop.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::Ordering;

use futures_util::future::{FutureExt, LocalBoxFuture};
use futures_util::stream::{FuturesUnordered, StreamExt};

use super::{Service, connection};
use crate::net::{Io, Listener, Socket};

/// On each port. Further connections are closed at once.
pub const MAX_CONNECTIONS: usize = 20_000;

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
        .map(|port| accept(port).boxed_local())
        .collect();
    while let Some(outcome) = tasks.next().await {
        if let Some((port, socket, peer)) = outcome {
            if port.service.open.load(Ordering::Relaxed) < MAX_CONNECTIONS {
                port.service.open.fetch_add(1, Ordering::Relaxed);
                tasks.push(handle((port, socket, peer)).boxed_local());
            }
            tasks.push(accept(port).boxed_local());
        }
    }
    Ok(())
}

async fn accept(port: &Port) -> Option<Arrival<'_>> {
    let (socket, peer) = port.listener.accept().await;
    Some((port, socket, peer))
}

async fn handle((port, socket, peer): Arrival<'_>) -> Option<Arrival<'_>> {
    connection::handle(socket, peer, &port.service).await;
    port.service.open.fetch_sub(1, Ordering::Relaxed);
    None
}
