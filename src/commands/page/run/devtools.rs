//! The DevTools protocol over a pipe: JSON messages, each ended by a NUL.
//!
//! The client crates speak it over a WebSocket, which is a port that any local user could open.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tlscost_host::interrupt;

use super::failure::{BrowserError, LoadError};

const INTERRUPT_POLL: Duration = Duration::from_millis(100);
const MAX_MESSAGE_BYTES: u64 = 64 << 20;

pub struct DevTools {
    pipe: BufReader<UnixStream>,
    last_id: u64,
    /// Events that came while an answer was awaited.
    events: VecDeque<Value>,
}

impl DevTools {
    pub fn new(pipe: UnixStream) -> Result<Self> {
        pipe.set_read_timeout(Some(INTERRUPT_POLL))?;
        Ok(Self {
            pipe: BufReader::new(pipe),
            last_id: 0,
            events: VecDeque::new(),
        })
    }

    pub fn call(
        &mut self,
        session: Option<&str>,
        method: &str,
        parameters: Value,
        deadline: Instant,
    ) -> Result<Value> {
        let id = self.send(session, method, parameters)?;
        loop {
            let mut message = self.receive(deadline)?;
            if message["id"] != id {
                self.events.push_back(message);
            } else if let Some(reason) = message["error"]["message"].as_str() {
                let (method, reason) = (method.to_owned(), reason.to_owned());
                bail!(BrowserError::Refused { method, reason });
            } else {
                return Ok(message["result"].take());
            }
        }
    }

    pub fn send(&mut self, session: Option<&str>, method: &str, parameters: Value) -> Result<u64> {
        self.last_id += 1;
        let mut message = json!({ "id": self.last_id, "method": method, "params": parameters });
        if let Some(session) = session {
            message["sessionId"] = session.into();
        }
        let sent = self
            .pipe
            .get_mut()
            .write_all(format!("{message}\0").as_bytes());
        sent.ok().context(BrowserError::Ended)?;
        Ok(self.last_id)
    }

    pub fn next_event(&mut self, deadline: Instant) -> Result<Value> {
        self.events
            .pop_front()
            .map_or_else(|| self.receive(deadline), Ok)
    }

    pub fn forget_events(&mut self) {
        self.events.clear();
    }

    fn receive(&mut self, deadline: Instant) -> Result<Value> {
        let mut message = Vec::new();
        loop {
            interrupt::check()?;
            ensure!(Instant::now() < deadline, LoadError::TimedOut);
            let room = MAX_MESSAGE_BYTES - message.len() as u64;
            match (&mut self.pipe).take(room).read_until(0, &mut message) {
                Ok(_) if message.pop() == Some(0) => {
                    let parsed = serde_json::from_slice(&message)
                        .ok()
                        .filter(Value::is_object);
                    return parsed.context("the program does not speak the DevTools protocol");
                }
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                _ => bail!(BrowserError::Ended),
            }
        }
    }
}
