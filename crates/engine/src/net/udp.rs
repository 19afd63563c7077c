//! UDP sockets on the loop. They count their datagrams, and move them in batches where the kernel
//! can split and join them (GSO and GRO).

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::io::{self, ErrorKind, IoSliceMut};
use std::net::{IpAddr, SocketAddr};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use mio::Interest;
use quinn_udp::{RecvMeta, Transmit, UdpSocketState};
use socket2::{Domain, SockRef, Type};

use super::event_loop::{Io, Registration};

/// The most that one datagram, or one batch of them, can hold.
pub const MAX_BATCH_BYTES: usize = 65_507;
const BATCHES_PER_READ: usize = 8;
/// Asked of the kernel, which gives no more than `net.core.rmem_max` and `wmem_max`.
const BUFFER_BYTES: usize = 8 << 20;
/// A full socket is tried again after this. Asking for an event would wake us after every send.
const FULL_PAUSE: Duration = Duration::from_micros(500);
/// Behind a full socket. Further datagrams are lost, as in any queue.
const MAX_UNSENT: usize = 1024;

thread_local! {
    /// Shared by a loop's sockets, so that an idle one holds no buffer. Never held over a wait.
    static SCRATCH: RefCell<Vec<u8>> = RefCell::new(vec![0; BATCHES_PER_READ << 16]);
}

/// The two addresses between which datagrams go.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    pub peer: SocketAddr,
    /// Which of our addresses, for a socket that listens on them all.
    pub own: Option<IpAddr>,
}

/// Datagrams that came together. All but the last have one size.
pub struct Batch<'a> {
    pub path: Path,
    pub bytes: &'a [u8],
    pub datagram_bytes: usize,
    /// When the kernel got them, since 1970.
    stamp: Option<Duration>,
}

impl Batch<'_> {
    pub fn datagrams(&self) -> impl Iterator<Item = &[u8]> {
        self.bytes.chunks(self.datagram_bytes)
    }

    /// How long they have waited in the socket, where the kernel tells.
    pub fn age(&self) -> Option<Duration> {
        let came = UNIX_EPOCH + self.stamp?;
        SystemTime::now().duration_since(came).ok()
    }
}

/// What went one way through a socket.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    pub datagrams: u64,
    /// UDP payload.
    pub bytes: u64,
}

impl Traffic {
    fn add(count: &Cell<Self>, bytes: usize, datagram_bytes: usize) {
        let so_far = count.get();
        count.set(Self {
            datagrams: so_far.datagrams + bytes.div_ceil(datagram_bytes) as u64,
            bytes: so_far.bytes + bytes as u64,
        });
    }
}

pub struct UdpSocket {
    socket: mio::net::UdpSocket,
    state: UdpSocketState,
    registration: Registration,
    may_batch: Cell<bool>,
    /// Datagrams for which the kernel had no room.
    unsent: RefCell<VecDeque<(Path, Vec<u8>)>>,
    sent: Cell<Traffic>,
    received: Cell<Traffic>,
}

/// A socket that belongs to no loop yet, so that it can move to another thread.
pub fn bind_udp(address: SocketAddr) -> io::Result<std::net::UdpSocket> {
    std::net::UdpSocket::bind(address)
}

impl UdpSocket {
    /// A socket on a new port, that hears only from `address`, and of a closed port there.
    pub fn connect(io: &Io, address: SocketAddr) -> io::Result<Self> {
        let socket = match super::connector::udp_socket(address)? {
            Some(socket) => socket,
            None => socket2::Socket::new(Domain::for_address(address), Type::DGRAM, None)?,
        };
        socket.connect(&address.into())?;
        Self::new(io, socket.into())
    }

    /// Puts a socket on the loop. Its datagrams are never fragmented.
    pub fn new(io: &Io, socket: std::net::UdpSocket) -> io::Result<Self> {
        let state = UdpSocketState::new((&socket).into())?;
        // A kernel that refuses these only loses more of a burst.
        let _ = SockRef::from(&socket).set_recv_buffer_size(BUFFER_BYTES);
        let _ = SockRef::from(&socket).set_send_buffer_size(BUFFER_BYTES);
        let mut socket = mio::net::UdpSocket::from_std(socket);
        Ok(Self {
            registration: io.register(&mut socket, Interest::READABLE)?,
            socket,
            state,
            may_batch: Cell::new(true),
            unsent: RefCell::default(),
            sent: Cell::default(),
            received: Cell::default(),
        })
    }

    pub fn io(&self) -> &Io {
        &self.registration.io
    }

    pub fn sent(&self) -> Traffic {
        self.sent.get()
    }

    pub fn received(&self) -> Traffic {
        self.received.get()
    }

    /// How many datagrams one send may hold. It is 1 without GSO.
    pub fn most_per_batch(&self) -> usize {
        match self.may_batch.get() {
            true => self.state.max_gso_segments(),
            false => 1,
        }
    }

    /// Turns GSO off.
    pub fn stop_batching(&self) {
        self.may_batch.set(false);
    }

    /// Sends `bytes` as datagrams of `datagram_bytes`, the last of which may be shorter. A batch
    /// that the kernel refuses is sent again at once, one by one, and is this socket's last.
    pub fn send(&self, path: Path, bytes: &[u8], datagram_bytes: usize) -> io::Result<()> {
        if bytes.len() > datagram_bytes && self.most_per_batch() > 1 && !self.is_full() {
            match self.send_now(path, bytes, datagram_bytes) {
                Err(error) if matches!(error.raw_os_error(), Some(libc::EIO | libc::EINVAL)) => {
                    self.stop_batching();
                }
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                sent => return sent,
            }
        }
        for datagram in bytes.chunks(datagram_bytes) {
            let sent = (!self.is_full()).then(|| self.send_now(path, datagram, datagram_bytes));
            match sent {
                Some(Ok(())) => {}
                Some(Err(error)) if error.kind() != ErrorKind::WouldBlock => return Err(error),
                _ if self.unsent.borrow().len() == MAX_UNSENT => {}
                _ => (self.unsent.borrow_mut()).push_back((path, datagram.to_vec())),
            }
        }
        Ok(())
    }

    /// Whether datagrams wait for room in the kernel, so that a sender should make no more.
    pub fn is_full(&self) -> bool {
        !self.unsent.borrow().is_empty()
    }

    /// Hands the kernel as many of the waiting datagrams as it will take now.
    pub fn push(&self) -> io::Result<()> {
        let mut unsent = self.unsent.borrow_mut();
        while let Some((path, datagram)) = unsent.front() {
            let sent = self.send_now(*path, datagram, datagram.len());
            if (sent.as_ref()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock) {
                break;
            }
            unsent.pop_front();
            sent?;
        }
        Ok(())
    }

    /// Reads once, and gives `take` each batch that came. `take` must not read another socket.
    pub fn receive(&self, mut take: impl FnMut(Batch)) -> io::Result<()> {
        if !self.has_input() {
            return Ok(());
        }
        SCRATCH.with_borrow_mut(|scratch| {
            let mut parts = scratch.chunks_mut(1 << 16);
            let mut buffers: [_; BATCHES_PER_READ] =
                std::array::from_fn(|_| IoSliceMut::new(parts.next().unwrap_or_default()));
            let mut about = [RecvMeta::default(); BATCHES_PER_READ];
            let read = (self.state).recv((&self.socket).into(), &mut buffers, &mut about);
            let count = match read {
                Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
                read => read?,
            };
            // A short read emptied the socket, so a second would only waste a system call.
            if count < BATCHES_PER_READ.min(quinn_udp::BATCH_SIZE) {
                self.registration.with(|state| {
                    state.readable = std::mem::take(&mut state.hung_up) && count > 0;
                });
            }
            for (buffer, about) in buffers.iter().zip(&about[..count]) {
                let datagram_bytes = about.stride.max(1);
                Traffic::add(&self.received, about.len, datagram_bytes);
                take(Batch {
                    path: Path {
                        peer: about.addr,
                        own: about.dst_ip,
                    },
                    bytes: &buffer[..about.len],
                    datagram_bytes,
                    stamp: about.timestamp,
                });
            }
            Ok(())
        })
    }

    /// Whether a read could find anything.
    pub fn has_input(&self) -> bool {
        self.registration.with(|state| state.readable)
    }

    /// Makes the next read ask the kernel, for a socket whose events the loop has not collected.
    pub fn assume_readable(&self) {
        self.registration.with(|state| state.readable = true);
    }

    /// Waits for input, for `until`, or for the time to try a full socket again.
    pub async fn wait(&self, until: Option<Instant>) {
        let retry = self.is_full().then(|| Instant::now() + FULL_PAUSE);
        let until = until.into_iter().chain(retry).min();
        self.registration.wait(until, |state| state.readable).await;
    }

    fn send_now(&self, path: Path, bytes: &[u8], datagram_bytes: usize) -> io::Result<()> {
        let transmit = Transmit {
            destination: path.peer,
            ecn: None,
            contents: bytes,
            segment_size: Some(datagram_bytes),
            src_ip: path.own,
        };
        self.state.try_send((&self.socket).into(), &transmit)?;
        Traffic::add(&self.sent, bytes.len(), datagram_bytes);
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::Ipv4Addr;
    use std::os::fd::AsRawFd;

    use super::*;
    use crate::net::EventLoop;

    /// The sizes that arrive of a batch of 2,500 bytes, and whether the sender still batches.
    fn send_batch(prepare: impl FnOnce(&UdpSocket)) -> (Vec<usize>, bool) {
        let receiver = bind_udp((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let (peer, event_loop) = (receiver.local_addr().unwrap(), EventLoop::new().unwrap());
        let sender = UdpSocket::connect(&event_loop.io(), peer).unwrap();
        prepare(&sender);
        (sender.send(Path { peer, own: None }, &[7; 2500], 1000)).unwrap();
        assert_eq!((sender.sent().datagrams, sender.sent().bytes), (3, 2500));
        (receiver.set_read_timeout(Some(Duration::from_secs(10)))).unwrap();
        let sizes = (0..3).map(|_| receiver.recv(&mut [0; 4000]).unwrap());
        (sizes.collect(), sender.most_per_batch() > 1)
    }

    #[test]
    fn a_batch_that_the_kernel_refuses_goes_datagram_by_datagram() {
        // Linux refuses to split a batch that is to have no checksums.
        let forbid_checksums = |sender: &UdpSocket| {
            let (socket, on): (_, libc::c_int) = (sender.socket.as_raw_fd(), 1);
            let value = (&raw const on).cast();
            // SAFETY: the option takes an int, and this one outlives the call.
            let result =
                unsafe { libc::setsockopt(socket, libc::SOL_SOCKET, libc::SO_NO_CHECK, value, 4) };
            assert_eq!(result, 0);
        };
        assert_eq!(send_batch(|_| ()).0, [1000, 1000, 500]);
        assert_eq!(send_batch(forbid_checksums), (vec![1000, 1000, 500], false));
    }
}
