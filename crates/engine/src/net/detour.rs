//! Addresses that are not dialled from this process's own network: those behind an emulated link.

use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::sync::{Arc, PoisonError, RwLock, Weak};
use std::time::{Duration, Instant};

use mio::net::TcpStream;

use super::Io;
use super::delivery::Delivery;

/// Like the kernel's routes, these hold for every thread.
static DETOURS: RwLock<Vec<Weak<dyn Detour>>> = RwLock::new(Vec::new());

pub trait Detour: Send + Sync {
    /// None for an address that this detour does not lead to.
    fn way_to(&self, address: SocketAddr) -> Option<io::Result<Way>>;
}

pub enum Way {
    /// Connect this socket, which belongs to another network namespace.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    From(socket2::Socket),
    /// Wait this long first, in place of a TCP handshake that cannot be delayed.
    After(Duration),
}

/// The detour holds until it is dropped.
pub fn add(detour: &Arc<impl Detour + 'static>) {
    let mut detours = DETOURS.write().unwrap_or_else(PoisonError::into_inner);
    detours.push(Arc::downgrade(detour) as Weak<dyn Detour>);
}

/// Begins to connect. There is a delivery if the address is a relay's that holds bytes back.
pub(super) async fn dial(
    io: &Io,
    address: SocketAddr,
    deadline: Instant,
) -> io::Result<(TcpStream, Option<Arc<Delivery>>)> {
    match way_to(address).transpose()? {
        None => Ok((TcpStream::connect(address)?, None)),
        Some(Way::After(delay)) => {
            let due = Instant::now() + delay;
            io.sleep_until(due.min(deadline)).await;
            if due > deadline {
                return Err(ErrorKind::TimedOut.into());
            }
            let stream = TcpStream::connect(address)?;
            let delivery = Delivery::between(stream.local_addr()?, address);
            Ok((stream, Some(delivery)))
        }
        Some(Way::From(socket)) => match socket.connect(&address.into()) {
            Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
            _ => Ok((TcpStream::from_std(socket.into()), None)),
        },
    }
}

fn way_to(address: SocketAddr) -> Option<io::Result<Way>> {
    let detours = DETOURS.read().unwrap_or_else(PoisonError::into_inner);
    let mut live = detours.iter().filter_map(Weak::upgrade);
    live.find_map(|detour| detour.way_to(address))
}
