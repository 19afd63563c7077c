//! A link with a delay inside one network namespace, and a capture of each script's packets.
//!
//! A packet that leaves through the tun device comes back with its addresses swapped, which leaves
//! its checksums right. So a client that dials any address behind the device reaches a local server.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use etherparse::{SlicedPacket, TransportSlice};

use super::script::Script;
use crate::peers::process::{finish, program, wait_until};

const DEVICE: &str = "oracle";
const ONE_WAY: Duration = Duration::from_millis(10);
const RAW_IP: u32 = 101;

pub struct Network(Arc<Mutex<BTreeMap<u16, Tap>>>);

struct Tap {
    server_port: u16,
    is_at_server: bool,
    has_delay: bool,
    /// Connections that neither side has closed yet.
    open: BTreeMap<u16, bool>,
    last: Instant,
    records: Vec<u8>,
}

impl Network {
    pub fn start(scripts: &[Script]) -> Self {
        let start = Instant::now();
        let tap = |script: &Script| Tap {
            server_port: script.server.port(),
            is_at_server: script.is_captured_at_server,
            has_delay: script.has_delay,
            open: BTreeMap::new(),
            last: start,
            records: Vec::new(),
        };
        let taps = scripts.iter().map(|script| (script.number, tap(script)));
        let taps = Arc::new(Mutex::new(BTreeMap::from_iter(taps)));
        let device = Arc::new(open_device());
        let (queue, delayed) = mpsc::channel::<(Instant, Vec<u8>)>();
        let (leaving, arriving, writer) = (taps.clone(), taps.clone(), device.clone());
        let deliver = move |mut packet: Vec<u8>| {
            observe(&mut arriving.lock().unwrap(), &packet, true, start);
            swap_addresses(&mut packet);
            (&*writer).write_all(&packet).unwrap();
        };
        let deliver_at_once = deliver.clone();
        thread::spawn(move || {
            let mut buffer = [0; 2000];
            while let Ok(length) = (&*device).read(&mut buffer) {
                let packet = buffer[..length].to_vec();
                let has_delay = observe(&mut leaving.lock().unwrap(), &packet, false, start);
                match has_delay {
                    Some(true) => queue.send((Instant::now() + ONE_WAY, packet)).unwrap(),
                    Some(false) => deliver_at_once(packet),
                    None => {}
                }
            }
        });
        thread::spawn(move || {
            for (due, packet) in delayed {
                thread::sleep(due.saturating_duration_since(Instant::now()));
                deliver(packet);
            }
        });
        Self(taps)
    }

    pub fn wait_for_closes(&self) {
        let is_over =
            |tap: &Tap| !tap.open.values().any(|open| *open) && tap.last.elapsed() > 50 * ONE_WAY;
        assert!(wait_until(|| self.0.lock().unwrap().values().all(is_over)));
    }

    pub fn capture(&self, script: &Script) -> Vec<u8> {
        let header = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 65_535, RAW_IP];
        let header = header.map(u32::to_le_bytes).concat();
        [&header[..], &self.0.lock().unwrap()[&script.number].records].concat()
    }
}

/// Records a packet if it is passing its script's point of capture. Gives whether its link has a
/// delay, or None if it is of no script.
fn observe(
    taps: &mut BTreeMap<u16, Tap>,
    packet: &[u8],
    is_arriving: bool,
    start: Instant,
) -> Option<bool> {
    let transport = SlicedPacket::from_ip(packet)
        .ok()
        .and_then(|sliced| sliced.transport);
    let Some(TransportSlice::Tcp(tcp)) = transport else {
        return None;
    };
    let number = u16::from_be_bytes(*packet[..addresses(packet).end].last_chunk().unwrap());
    let tap = taps.get_mut(&number).unwrap();
    let is_from_server = tcp.source_port() == tap.server_port;
    if (is_from_server == tap.is_at_server) == is_arriving {
        return Some(tap.has_delay);
    }
    let client_port = tcp.source_port() ^ tcp.destination_port() ^ tap.server_port;
    *tap.open.entry(client_port).or_insert(true) &= !tcp.fin() && !tcp.rst();
    tap.last = Instant::now();
    let mut packet = packet.to_vec();
    if is_from_server {
        swap_addresses(&mut packet);
    }
    let (at, length) = (tap.last - start, packet.len() as u32);
    let header = [at.as_secs() as u32, at.subsec_micros(), length, length];
    tap.records.extend(header.map(u32::to_le_bytes).concat());
    tap.records.extend(packet);
    Some(tap.has_delay)
}

fn addresses(packet: &[u8]) -> std::ops::Range<usize> {
    if packet[0] >> 4 == 4 { 12..20 } else { 8..40 }
}

fn swap_addresses(packet: &mut [u8]) {
    let both = addresses(packet);
    let length = both.len() / 2;
    packet[both].rotate_left(length);
}

fn open_device() -> File {
    let file = File::options()
        .read(true)
        .write(true)
        .open("/dev/net/tun")
        .unwrap();
    // An ifreq: the name, and then the flags.
    let mut request = [0; size_of::<libc::ifreq>()];
    request[..DEVICE.len()].copy_from_slice(DEVICE.as_bytes());
    let flags = (libc::IFF_TUN | libc::IFF_NO_PI) as i16;
    request[libc::IFNAMSIZ..][..2].copy_from_slice(&flags.to_ne_bytes());
    // SAFETY: the kernel reads and writes one ifreq, which `request` has room for.
    let status = unsafe { libc::ioctl(file.as_raw_fd(), libc::TUNSETIFF, request.as_mut_ptr()) };
    assert_eq!(status, 0, "{}", std::io::Error::last_os_error());
    let commands = format!(
        "link set lo up
         link set {DEVICE} up txqueuelen 10000
         address add 10.7.255.254/16 dev {DEVICE}
         address add fd00::1:0/64 dev {DEVICE} nodad\n"
    );
    finish(program("ip").args(["-batch", "-"]), &commands).expect_success();
    file
}
