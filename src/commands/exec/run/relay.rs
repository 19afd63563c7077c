//! A relay on loopback between the program and the lab, which records what passes.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::{Arc, Weak};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tlscost_engine::net;
use tlscost_host::interrupt;
use tlscost_model::trace::Side;

use super::program::{Ended, Program};
use super::recording::Recording;

const BUFFER_BYTES: usize = 1 << 16;
/// Each takes two threads.
const MAX_OPEN: usize = 500;
/// How long connections may outlast the program, besides some round trips.
const CLOSE_LIMIT: Duration = Duration::from_millis(500);
const CLOSE_ROUND_TRIPS: u32 = 5;
const CLOSE_POLL: Duration = Duration::from_micros(100);
const CONNECT_LIMIT: Duration = Duration::from_secs(5);

pub struct Relay {
    pub port: u16,
    listener: TcpListener,
}

/// The two sockets of one relayed connection.
struct Pair {
    number: usize,
    program: TcpStream,
    lab: TcpStream,
}

/// The connections of one run. Dropping it cuts those that are left, which ends their threads.
#[derive(Default)]
struct Open(Vec<Weak<Pair>>);

impl Relay {
    pub fn bind() -> io::Result<Self> {
        let listener = net::bind((Ipv4Addr::LOCALHOST, 0).into())?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            port: listener.local_addr()?.port(),
            listener,
        })
    }

    /// Runs the program to its end. No byte passes for `connect_time` after a connection is made.
    pub fn run(
        &self,
        command: Command,
        limit: Duration,
        lab: SocketAddr,
        connect_time: Duration,
    ) -> Result<(Ended, Recording)> {
        let recording = Recording::new().context("cannot make a temporary file")?;
        // What an earlier run left in the queue is no part of this one.
        while self.listener.accept().is_ok() {}
        let ended = thread::scope(|scope| -> Result<Ended> {
            let mut open = Open::default();
            let mut program = Program::start(command, limit)?;
            let mut is_running = true;
            while is_running {
                is_running = program.wait(Some(self.listener.as_fd()), None)?;
                while let Some(socket) = self.accept()? {
                    let accepted = Instant::now();
                    program.end_startup();
                    open.check_room()?;
                    let lab = TcpStream::connect_timeout(&lab, CONNECT_LIMIT)
                        .context("cannot reach the lab")?;
                    let connected = Instant::now().max(accepted + connect_time);
                    let pair = Arc::new(Pair {
                        number: recording.begin(accepted, connected),
                        program: socket,
                        lab,
                    });
                    open.0.push(Arc::downgrade(&pair));
                    pair.start(scope, connected, &recording)?;
                }
            }
            let ended = program.finish()?;
            open.await_close(CLOSE_LIMIT + CLOSE_ROUND_TRIPS * connect_time)?;
            Ok(ended)
        })?;
        Ok((ended, recording))
    }

    fn accept(&self) -> io::Result<Option<TcpStream>> {
        use io::ErrorKind::{ConnectionAborted, WouldBlock};
        match self.listener.accept() {
            Ok((socket, _)) => socket.set_nonblocking(false).map(|()| Some(socket)),
            Err(error) if matches!(error.kind(), WouldBlock | ConnectionAborted) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

impl Pair {
    fn start<'scope>(
        self: Arc<Self>,
        scope: &'scope Scope<'scope, '_>,
        from: Instant,
        recording: &'scope Recording,
    ) -> io::Result<()> {
        self.program.set_nodelay(true)?;
        self.lab.set_nodelay(true)?;
        for sender in [Side::Client, Side::Server] {
            let pair = self.clone();
            thread::Builder::new().spawn_scoped(scope, move || {
                thread::sleep(from.saturating_duration_since(Instant::now()));
                pair.forward(sender, recording);
            })?;
        }
        Ok(())
    }

    fn forward(&self, sender: Side, recording: &Recording) {
        let (mut from, mut to) = match sender {
            Side::Client => (&self.program, &self.lab),
            Side::Server => (&self.lab, &self.program),
        };
        let mut buffer = vec![0; BUFFER_BYTES];
        loop {
            let count = match from.read(&mut buffer) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                read => read.unwrap_or(0),
            };
            let at = Instant::now();
            let is_passed = to.write_all(&buffer[..count]).is_ok();
            recording.add(self.number, sender, at, &buffer[..count]);
            if count == 0 || !is_passed {
                // This fails only if the other end is gone already.
                let _ = to.shutdown(Shutdown::Write);
                return;
            }
        }
    }
}

impl Open {
    fn check_room(&mut self) -> Result<()> {
        anyhow::ensure!(
            self.count() < MAX_OPEN,
            "the program opened more than the limit of {MAX_OPEN} connections at once"
        );
        Ok(())
    }

    fn await_close(&mut self, limit: Duration) -> Result<()> {
        let start = Instant::now();
        while self.count() > 0 && start.elapsed() < limit {
            interrupt::check()?;
            thread::sleep(CLOSE_POLL);
        }
        Ok(())
    }

    fn count(&mut self) -> usize {
        self.0.retain(|pair| pair.strong_count() > 0);
        self.0.len()
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        for pair in self.0.iter().filter_map(Weak::upgrade) {
            let _ = (
                pair.program.shutdown(Shutdown::Both),
                pair.lab.shutdown(Shutdown::Both),
            );
        }
    }
}
