//! A relay on loopback between the program and the lab's HTTP/3 port, which records what passes.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use socket2::SockRef;
use tlscost_engine::net::MAX_BATCH_BYTES;
use tlscost_model::trace::Side;

use super::program::{Ended, Program};
use super::recording::Recording;

/// Each takes a thread.
const MAX_PORTS: usize = 500;
/// Room for a burst, since what the relay drops would pass for the program's cost.
const BUFFER_BYTES: usize = 8 << 20;
/// How long the lab's last datagrams are waited for, besides a round trip.
const LAST_WAIT: Duration = Duration::from_millis(10);

pub struct UdpRelay {
    pub port: u16,
    entrance: UdpSocket,
}

impl UdpRelay {
    pub fn bind() -> io::Result<Self> {
        let entrance = socket()?;
        entrance.set_nonblocking(true)?;
        Ok(Self {
            port: entrance.local_addr()?.port(),
            entrance,
        })
    }

    /// Runs the program to its end. Each of its ports reaches the lab from a port of its own.
    pub fn run(
        &self,
        command: Command,
        limit: Duration,
        lab: SocketAddr,
        round_trip: Duration,
    ) -> Result<(Ended, Recording)> {
        let recording = Recording::new().context("cannot make a temporary file")?;
        let mut buffer = vec![0; MAX_BATCH_BYTES];
        // What an earlier run left in the queue is no part of this one.
        while self.entrance.recv(&mut buffer).is_ok() {}
        let ended = thread::scope(|scope| -> Result<Ended> {
            let mut flows = HashMap::new();
            let mut program = Program::start(command, limit)?;
            let mut is_running = true;
            while is_running {
                is_running = program.wait(Some(self.entrance.as_fd()), None)?;
                while let Ok((count, from)) = self.entrance.recv_from(&mut buffer) {
                    let (at, has_room) = (Instant::now(), flows.len() < MAX_PORTS);
                    program.end_startup();
                    let (number, exit) = match flows.entry(from) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(place) => {
                            ensure!(
                                has_room,
                                "the program used more than the limit of {MAX_PORTS} ports"
                            );
                            let (number, exit) = (recording.begin(at, at), Arc::new(socket()?));
                            exit.connect(lab).context("cannot reach the lab")?;
                            exit.set_read_timeout(Some(LAST_WAIT))?;
                            let (own, recording) = (exit.clone(), &recording);
                            let answer = move || self.answer(own, from, number, recording);
                            thread::Builder::new().spawn_scoped(scope, answer)?;
                            place.insert((number, exit))
                        }
                    };
                    // One that cannot be sent is lost like any other.
                    let _ = exit.send(&buffer[..count]);
                    recording.add(*number, Side::Client, at, &buffer[..count]);
                }
            }
            let ended = program.finish()?;
            thread::sleep(round_trip + LAST_WAIT);
            Ok(ended)
        })?;
        Ok((ended, recording))
    }

    /// Passes the lab's datagrams on, until nobody else holds `exit`.
    fn answer(
        &self,
        exit: Arc<UdpSocket>,
        program: SocketAddr,
        number: usize,
        recording: &Recording,
    ) {
        let mut buffer = vec![0; MAX_BATCH_BYTES];
        while Arc::strong_count(&exit) > 1 {
            if let Ok(count) = exit.recv(&mut buffer) {
                let at = Instant::now();
                let _ = self.entrance.send_to(&buffer[..count], program);
                recording.add(number, Side::Server, at, &buffer[..count]);
            }
        }
    }
}

fn socket() -> io::Result<UdpSocket> {
    let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
    // The kernel gives as much as `net.core.rmem_max` allows.
    let _ = SockRef::from(&socket).set_recv_buffer_size(BUFFER_BYTES);
    Ok(socket)
}
