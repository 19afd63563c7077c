//! A UDP relay that counts what passes, apart from tlscost's own count.

use std::collections::HashMap;
use std::net::{Ipv4Addr, UdpSocket};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(50);

/// One connection: the sizes of the client's datagrams, and of the server's.
pub type Flow = [Vec<usize>; 2];

pub struct Relay {
    pub port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    flows: Mutex<Vec<Flow>>,
    has_ended: AtomicBool,
}

impl Relay {
    pub fn to(server_port: u16) -> Self {
        let (front, shared) = (Arc::new(socket()), Arc::<Shared>::default());
        let relay = Self {
            port: front.local_addr().unwrap().port(),
            shared: shared.clone(),
        };
        thread::spawn(move || {
            let mut backs = HashMap::new();
            shared.each_datagram(&front, |bytes, client| {
                let (number, back) = backs.entry(client).or_insert_with(|| {
                    let (back, mut flows) = (Arc::new(socket()), shared.flows.lock().unwrap());
                    back.connect((Ipv4Addr::LOCALHOST, server_port)).unwrap();
                    let number = flows.len();
                    flows.push(Flow::default());
                    let (shared, front, own) = (shared.clone(), front.clone(), back.clone());
                    thread::spawn(move || {
                        shared.each_datagram(&own, |bytes, _| {
                            shared.flows.lock().unwrap()[number][1].push(bytes.len());
                            front.send_to(bytes, client).unwrap();
                        });
                    });
                    (number, back)
                });
                shared.flows.lock().unwrap()[*number][0].push(bytes.len());
                let _ = back.send(bytes);
            });
        });
        relay
    }

    /// In the order in which they began.
    pub fn flows(&self) -> Vec<Flow> {
        self.shared.flows.lock().unwrap().clone()
    }
}

impl Shared {
    fn each_datagram(&self, socket: &UdpSocket, mut take: impl FnMut(&[u8], std::net::SocketAddr)) {
        let mut buffer = vec![0; 65_536];
        while !self.has_ended.load(Ordering::Relaxed) {
            if let Ok((count, from)) = socket.recv_from(&mut buffer) {
                take(&buffer[..count], from);
            }
        }
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.shared.has_ended.store(true, Ordering::Relaxed);
    }
}

fn socket() -> UdpSocket {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    socket.set_read_timeout(Some(POLL)).unwrap();
    socket
}
