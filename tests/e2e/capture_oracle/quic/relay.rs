//! A path on loopback that delays and loses datagrams, and captures them at one of its ends.

use std::collections::{HashMap, VecDeque};
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::thread;
use std::time::{Duration, Instant};

use crate::capture::packets::{CLIENT, Packet, SERVER};
use crate::capture::quic::udp;

const ONE_WAY: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, Debug)]
pub struct Path {
    pub captured_at: usize,
    /// The number of the one datagram that is lost, counting both directions from 0.
    pub lost: Option<usize>,
}

impl Path {
    /// Runs `client`, which is given the port at which it reaches the server.
    pub fn capture(self, server_port: u16, client: impl FnOnce(u16) + Send) -> Vec<Packet> {
        let front = socket();
        let port = front.local_addr().unwrap().port();
        thread::scope(|scope| {
            let client = scope.spawn(move || client(port));
            self.relay(&front, server_port, || client.is_finished())
        })
    }

    fn relay(self, front: &UdpSocket, server_port: u16, is_over: impl Fn() -> bool) -> Vec<Packet> {
        let (start, mut packets) = (Instant::now(), Vec::new());
        let mut pass = |end, sender, client: SocketAddr, bytes: &[u8]| {
            let at_us = start.elapsed().as_micros() as u64;
            packets.extend(
                (end == self.captured_at).then(|| udp(at_us, client.port(), sender, bytes)),
            );
        };
        // One for each address of the client's, so that the server sees it move.
        let mut backs = HashMap::<SocketAddr, UdpSocket>::new();
        let (mut on_the_way, mut count, mut buffer) = (VecDeque::new(), 0, [0; 65_536]);
        loop {
            let was_over = is_over();
            let mut arrivals = Vec::new();
            while let Ok((length, client)) = front.recv_from(&mut buffer) {
                arrivals.push((CLIENT, client, buffer[..length].to_vec()));
            }
            for (client, back) in &backs {
                while let Ok(length) = back.recv(&mut buffer) {
                    arrivals.push((SERVER, *client, buffer[..length].to_vec()));
                }
            }
            for (sender, client, bytes) in arrivals {
                pass(sender, sender, client, &bytes);
                if self.lost != Some(count) {
                    on_the_way.push_back((Instant::now() + ONE_WAY, sender, client, bytes));
                }
                count += 1;
            }
            while let Some((_, sender, client, bytes)) =
                on_the_way.pop_front_if(|it| it.0 <= Instant::now())
            {
                pass(1 - sender, sender, client, &bytes);
                let _ = match sender {
                    CLIENT => (backs.entry(client).or_insert_with(socket))
                        .send_to(&bytes, (Ipv4Addr::LOCALHOST, server_port)),
                    _ => front.send_to(&bytes, client),
                };
            }
            if was_over && on_the_way.is_empty() {
                return packets;
            }
            thread::sleep(Duration::from_micros(500));
        }
    }
}

fn socket() -> UdpSocket {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    socket.set_nonblocking(true).unwrap();
    socket
}
