//! A packet socket with a receive ring. An ordinary user cannot raise a socket's buffer enough for
//! a burst, and the ring also tells when each frame came.

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use rustix::net::{self, AddressFamily, SendFlags, SocketFlags, SocketType};

pub const ETHERNET_HEADER_BYTES: usize = 14;
const RING_BYTES: usize = 16 << 20;
const BLOCK_BYTES: usize = 1 << 16;
/// The ring's own header and the Ethernet header, with their padding.
const FRAME_OVERHEAD_BYTES: usize = 128;
const TPACKET_V2: libc::c_int = 1;

pub struct Tap {
    socket: OwnedFd,
    ring: *mut u8,
    frame_bytes: usize,
    /// The offset of the next frame.
    next: usize,
}

// SAFETY: the mapping belongs to this value alone, and is read only through `&mut self` or atomically.
unsafe impl Send for Tap {}

/// A socket for the frames that arrive at `device`. Only its own leave there, and it never sees those.
pub fn open(device: u32) -> io::Result<OwnedFd> {
    let socket = net::socket_with(
        AddressFamily::PACKET,
        SocketType::RAW,
        SocketFlags::NONBLOCK,
        None,
    )?;
    // SAFETY: all zeros is a valid `sockaddr_ll`.
    let mut address: libc::sockaddr_ll = unsafe { std::mem::zeroed() };
    address.sll_family = libc::AF_PACKET as u16;
    address.sll_protocol = (libc::ETH_P_ALL as u16).to_be();
    address.sll_ifindex = device as i32;
    let length = size_of_val(&address) as libc::socklen_t;
    // SAFETY: the address is live, and as long as stated.
    check(unsafe { libc::bind(socket.as_raw_fd(), (&raw const address).cast(), length) })?;
    Ok(socket)
}

impl Tap {
    pub fn new(socket: OwnedFd, mtu: u32) -> io::Result<Self> {
        let frame_bytes = (mtu as usize + FRAME_OVERHEAD_BYTES).next_power_of_two();
        let request = libc::tpacket_req {
            tp_block_size: BLOCK_BYTES as u32,
            tp_block_nr: (RING_BYTES / BLOCK_BYTES) as u32,
            tp_frame_size: frame_bytes as u32,
            tp_frame_nr: (RING_BYTES / frame_bytes) as u32,
        };
        set_option(&socket, libc::PACKET_VERSION, &TPACKET_V2)?;
        set_option(&socket, libc::PACKET_RX_RING, &request)?;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice disturbs no memory.
        let ring = unsafe {
            libc::mmap(
                std::ptr::null_mut(),
                RING_BYTES,
                access,
                libc::MAP_SHARED,
                socket.as_raw_fd(),
                0,
            )
        };
        if ring == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // A program that `exec` starts would have the ring counted as its own memory.
        // SAFETY: the advice is on the mapping just made, and changes only what a fork copies.
        unsafe { libc::madvise(ring, RING_BYTES, libc::MADV_DONTFORK) };
        Ok(Self {
            socket,
            ring: ring.cast(),
            frame_bytes,
            next: 0,
        })
    }

    pub fn has_frame(&self) -> bool {
        self.status().load(Ordering::Acquire) & libc::TP_STATUS_USER != 0
    }

    /// The next frame, and when the kernel saw it.
    pub fn receive(&mut self) -> Option<(Vec<u8>, SystemTime)> {
        if !self.has_frame() {
            return None;
        }
        // SAFETY: the kernel has handed the slot over. It starts with an aligned header, and the
        // frame that the header describes lies within it.
        let (header, frame) = unsafe {
            let slot = self.ring.add(self.next);
            let header = slot.cast::<libc::tpacket2_hdr>().read();
            let frame = std::slice::from_raw_parts(
                slot.add(header.tp_mac.into()),
                header.tp_snaplen as usize,
            );
            (header, frame.to_vec())
        };
        self.status()
            .store(libc::TP_STATUS_KERNEL, Ordering::Release);
        self.next = (self.next + self.frame_bytes) % RING_BYTES;
        Some((
            frame,
            UNIX_EPOCH + Duration::new(header.tp_sec.into(), header.tp_nsec),
        ))
    }

    pub fn send(&self, frame: &[u8]) -> io::Result<()> {
        net::send(&self.socket, frame, SendFlags::empty())?;
        Ok(())
    }

    /// Frames that found the ring full since the last call.
    pub fn take_drops(&self) -> io::Result<u32> {
        let mut counts = libc::tpacket_stats {
            tp_packets: 0,
            tp_drops: 0,
        };
        let mut length = size_of_val(&counts) as libc::socklen_t;
        // SAFETY: the kernel writes at most `length` bytes to `counts`.
        check(unsafe {
            let place = (&raw mut counts).cast();
            libc::getsockopt(
                self.socket.as_raw_fd(),
                libc::SOL_PACKET,
                libc::PACKET_STATISTICS,
                place,
                &mut length,
            )
        })?;
        Ok(counts.tp_drops)
    }

    fn status(&self) -> &AtomicU32 {
        // SAFETY: each slot starts with this word, aligned, by which the kernel and we pass it to and fro.
        unsafe { AtomicU32::from_ptr(self.ring.add(self.next).cast()) }
    }
}

impl AsFd for Tap {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

impl Drop for Tap {
    fn drop(&mut self) {
        // SAFETY: this is the mapping of `new`, and nothing borrows from it any more.
        unsafe { libc::munmap(self.ring.cast(), RING_BYTES) };
    }
}

fn set_option<T>(socket: &OwnedFd, name: libc::c_int, value: &T) -> io::Result<()> {
    let (place, length) = (
        std::ptr::from_ref(value).cast(),
        size_of::<T>() as libc::socklen_t,
    );
    // SAFETY: the value is live, and as long as stated.
    check(unsafe { libc::setsockopt(socket.as_raw_fd(), libc::SOL_PACKET, name, place, length) })
}

fn check(result: libc::c_int) -> io::Result<()> {
    match result {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
