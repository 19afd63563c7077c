//! Loopback servers of the tests' own, and a relay that counts bytes from outside.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::TIME_LIMIT;

/// Hands each connection on a loopback port to a thread of its own, until it is dropped.
pub struct Acceptor<T> {
    pub port: u16,
    stopped: Arc<AtomicBool>,
    workers: Arc<Mutex<Vec<JoinHandle<T>>>>,
    finished: Mutex<Vec<T>>,
}

impl<T: Clone + Send + 'static> Acceptor<T> {
    pub fn start(handle: impl Fn(TcpStream) -> T + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let acceptor = Self {
            port: listener.local_addr().unwrap().port(),
            stopped: Arc::default(),
            workers: Arc::default(),
            finished: Mutex::default(),
        };
        let (stopped, workers) = (acceptor.stopped.clone(), acceptor.workers.clone());
        let handle = Arc::new(handle);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if stopped.load(Ordering::SeqCst) {
                    break;
                }
                let _ = stream.set_nodelay(true);
                let _ = stream.set_read_timeout(Some(TIME_LIMIT));
                let _ = stream.set_write_timeout(Some(TIME_LIMIT));
                let handle = handle.clone();
                let mut workers = workers.lock().unwrap();
                workers.push(thread::spawn(move || handle(stream)));
            }
        });
        acceptor
    }

    /// Waits for the connections so far to end, and gives their results in order of arrival.
    pub fn results(&self) -> Vec<T> {
        let workers = std::mem::take(&mut *self.workers.lock().unwrap());
        let mut finished = self.finished.lock().unwrap();
        finished.extend(workers.into_iter().map(|worker| worker.join().unwrap()));
        finished.clone()
    }
}

impl<T> Drop for Acceptor<T> {
    fn drop(&mut self) {
        self.stopped.store(true, Ordering::SeqCst);
        // One last connection wakes the thread that is blocked in accept.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

/// A TCP relay to a loopback port that sees every byte and passes half-closes on.
pub struct CountingRelay {
    pub port: u16,
    acceptor: Acceptor<(Vec<u8>, Vec<u8>)>,
}

impl CountingRelay {
    pub fn start(upstream_port: u16) -> Self {
        Self::holding(upstream_port, Duration::ZERO)
    }

    /// Holds back for `delay` the second flight of each client.
    pub fn holding(upstream_port: u16, delay: Duration) -> Self {
        let acceptor = Acceptor::start(move |client| {
            let server = TcpStream::connect(("127.0.0.1", upstream_port)).unwrap();
            server.set_nodelay(true).unwrap();
            server.set_read_timeout(Some(TIME_LIMIT)).unwrap();
            thread::scope(|scope| {
                let sent = scope.spawn(|| pass_on(&client, &server, delay));
                let received = pass_on(&server, &client, Duration::ZERO);
                (sent.join().unwrap(), received)
            })
        });
        Self {
            port: acceptor.port,
            acceptor,
        }
    }

    /// The bytes that each client sent and received, in order of arrival. Waits for them to end.
    pub fn connections(&self) -> Vec<(u64, u64)> {
        let lengths =
            |(sent, received): (Vec<u8>, Vec<u8>)| (sent.len() as u64, received.len() as u64);
        self.transcripts().into_iter().map(lengths).collect()
    }

    /// As [`Self::connections`], with the bytes themselves.
    pub fn transcripts(&self) -> Vec<(Vec<u8>, Vec<u8>)> {
        self.acceptor.results()
    }
}

fn pass_on(mut from: &TcpStream, mut to: &TcpStream, mut delay: Duration) -> Vec<u8> {
    let mut seen = Vec::new();
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if !seen.is_empty() {
            thread::sleep(std::mem::take(&mut delay));
        }
        seen.extend_from_slice(&buffer[..count]);
        // What one side sends after the other has gone still counts as sent.
        let _ = to.write_all(&buffer[..count]);
    }
    let _ = to.shutdown(Shutdown::Write);
    seen
}
