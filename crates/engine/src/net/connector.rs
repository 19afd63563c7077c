//! Addresses that are not dialled from this process's own network: those behind an emulated link.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::{Duration, Instant};

use mio::net::TcpStream;
use socket2::Type;

use super::Io;
use super::delivery::Delivery;

/// Like the kernel's routes, these hold for every thread.
static CONNECTORS: RwLock<Vec<Weak<dyn Connector>>> = RwLock::new(Vec::new());

pub trait Connector: Send + Sync {
    /// None for an address that this connector does not lead to.
    fn method_for(&self, address: SocketAddr, kind: Type) -> Option<io::Result<Method>>;
}

pub enum Method {
    /// Connect this socket, which belongs to another network namespace.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    From(socket2::Socket),
    /// Wait this long first, in place of a TCP handshake that cannot be delayed.
    After(Duration),
}

/// The connector holds until it is dropped.
pub fn add(connector: &Arc<impl Connector + 'static>) {
    let mut connectors = CONNECTORS.write().unwrap_or_else(PoisonError::into_inner);
    connectors.push(Arc::downgrade(connector) as Weak<dyn Connector>);
}

/// Begins to connect. There is a delivery if the address is a relay's that holds bytes back.
pub(super) async fn dial(
    io: &Io,
    address: SocketAddr,
    deadline: Instant,
) -> io::Result<(TcpStream, Option<Arc<Delivery>>)> {
    match method_for(address, Type::STREAM).transpose()? {
        None => Ok((TcpStream::connect(address)?, None)),
        Some(Method::After(delay)) => {
            let due = Instant::now() + delay;
            io.sleep_until(due.min(deadline)).await;
            if due > deadline {
                return Err(ErrorKind::TimedOut.into());
            }
            let stream = TcpStream::connect(address)?;
            let delivery = Delivery::between(stream.local_addr()?, address);
            Ok((stream, Some(delivery)))
        }
        Some(Method::From(socket)) => match socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
            _ => Ok((TcpStream::from_std(socket.into()), None)),
        },
    }
}

/// A socket from the network namespace that `address` is dialled from, if that is not our own.
pub(super) fn udp_socket(address: SocketAddr) -> io::Result<Option<socket2::Socket>> {
    Ok(match method_for(address, Type::DGRAM).transpose()? {
        Some(Method::From(socket)) => Some(socket),
        None | Some(Method::After(_)) => None,
    })
}

fn method_for(address: SocketAddr, kind: Type) -> Option<io::Result<Method>> {
    let connectors = CONNECTORS.read().unwrap_or_else(PoisonError::into_inner);
    let mut live = connectors.iter().filter_map(Weak::upgrade);
    live.find_map(|connector| connector.method_for(address, kind))
}
