//! Runs the `tlscost` binary as a user would, and counts its bytes from outside.

// Several test binaries share this module, and each uses only a part of it.
#![allow(dead_code)]

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

/// The longest that a test waits for anything. It only turns a hang into a failure.
pub const TIME_LIMIT: Duration = Duration::from_secs(90);

/// The binary, without the variables that would change what it trusts.
pub fn tlscost() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tlscost"));
    for name in ["TLSCOST_TOKEN", "SSL_CERT_FILE", "SSL_CERT_DIR"] {
        command.env_remove(name);
    }
    command.stdin(Stdio::null());
    command
}

/// Runs `tlscost ARGS` to its end.
pub fn run(args: &[&str]) -> Outcome {
    Running::start(tlscost().args(args)).finish()
}

/// The summary of `tlscost run ARGS --json`, which must succeed.
#[track_caller]
pub fn measure(args: &[&str]) -> Value {
    let outcome = run(&[&["run"], args, &["--json"]].concat());
    assert_eq!(outcome.status, 0, "run {args:?}\n{}", outcome.stderr);
    outcome.json()
}

/// A loopback port on which nothing listened a moment ago.
pub fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

/// Polls until `condition` holds, and says whether it did within the limit.
pub fn eventually(limit: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + limit;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        thread::sleep(Duration::from_millis(3));
    }
    true
}

#[derive(Debug)]
pub struct Outcome {
    /// The exit status, or -1 if a signal ended the process.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(value) => value,
            Err(error) => panic!("stdout is not JSON ({error}): {self:?}"),
        }
    }
}

/// A process whose output is being collected. It is killed on drop.
pub struct Running {
    child: KillOnDrop,
    description: String,
    stdout: Receiver<String>,
    stderr: Receiver<String>,
}

impl Running {
    pub fn start(command: &mut Command) -> Self {
        let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self {
            description: format!("{:?}", command.get_args().collect::<Vec<_>>()),
            stdout: collect(child.stdout.take().unwrap()),
            stderr: collect(child.stderr.take().unwrap()),
            child: KillOnDrop(child),
        }
    }

    pub fn id(&self) -> u32 {
        self.child.0.id()
    }

    pub fn finish(mut self) -> Outcome {
        let child = &mut self.child.0;
        let ended = eventually(TIME_LIMIT, || child.try_wait().unwrap().is_some());
        assert!(ended, "{} did not end", self.description);
        let held_open = "a child process still holds the output open";
        Outcome {
            status: child.wait().unwrap().code().unwrap_or(-1),
            stdout: self.stdout.recv_timeout(TIME_LIMIT).expect(held_open),
            stderr: self.stderr.recv_timeout(TIME_LIMIT).expect(held_open),
        }
    }
}

fn collect(mut pipe: impl Read + Send + 'static) -> Receiver<String> {
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        pipe.read_to_end(&mut bytes).unwrap();
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    });
    receiver
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// `tlscost serve` on free loopback ports. It is killed on drop.
pub struct Serve {
    pub address: String,
    pub http_port: u16,
    pub https_port: u16,
    pub control_port: u16,
    pub token: String,
    /// The CA file. It is not written if the arguments bring their own `--cert`.
    pub ca: PathBuf,
    events: Receiver<String>,
    _child: KillOnDrop,
    _directory: TempDir,
}

impl Serve {
    pub fn start(args: &[&str]) -> Self {
        let directory = TempDir::new().unwrap();
        let ca = directory.path().join("ca.pem");
        let mut command = tlscost();
        command.args(["serve", "--json"]).args(args);
        for flag in ["--http-port", "--https-port", "--control-port"] {
            if !args.contains(&flag) {
                command.args([flag, "0"]);
            }
        }
        if !args.contains(&"--cert") {
            command.arg("--ca-out").arg(&ca);
        }
        let mut child = KillOnDrop(command.stdout(Stdio::piped()).spawn().unwrap());
        let stdout = BufReader::new(child.0.stdout.take().unwrap());
        let (sender, events) = mpsc::channel();
        thread::spawn(move || {
            let mut lines = stdout.lines().map_while(Result::ok);
            lines.try_for_each(|line| sender.send(line))
        });
        let ready = next_event(&events, "ready");
        let port = |name: &str| u16::try_from(ready[name].as_u64().unwrap()).unwrap();
        Self {
            address: ready["address"].as_str().unwrap().to_owned(),
            http_port: port("http_port"),
            https_port: port("https_port"),
            control_port: port("control_port"),
            token: ready["token"].as_str().unwrap().to_owned(),
            ca,
            events,
            _child: child,
            _directory: directory,
        }
    }

    /// The server's own account of the next connection to end.
    pub fn next_connection(&self) -> Value {
        next_event(&self.events, "connection")
    }
}

fn next_event(events: &Receiver<String>, kind: &str) -> Value {
    loop {
        let line = events
            .recv_timeout(TIME_LIMIT)
            .unwrap_or_else(|error| panic!("serve printed no {kind} event: {error}"));
        let event: Value = serde_json::from_str(&line).unwrap();
        if event["event"] == kind {
            return event;
        }
    }
}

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
        let acceptor = Acceptor::start(move |client| {
            let server = TcpStream::connect(("127.0.0.1", upstream_port)).unwrap();
            server.set_nodelay(true).unwrap();
            server.set_read_timeout(Some(TIME_LIMIT)).unwrap();
            thread::scope(|scope| {
                let sent = scope.spawn(|| pass_on(&client, &server));
                let received = pass_on(&server, &client);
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

fn pass_on(mut from: &TcpStream, mut to: &TcpStream) -> Vec<u8> {
    let mut seen = Vec::new();
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        seen.extend_from_slice(&buffer[..count]);
        // What one side sends after the other has gone still counts as sent.
        let _ = to.write_all(&buffer[..count]);
    }
    let _ = to.shutdown(Shutdown::Write);
    seen
}
