//! Carrying a protocol that reads while it writes, as one with streams must.

use std::cell::RefCell;
use std::io::{ErrorKind, Write};
use std::time::Instant;

use tlscost_tls::Session;

use super::{Error, FLUSH_BYTES, Stream};

/// Reads in a row before what they have made due is sent.
const READS_PER_TURN: usize = 16;

thread_local! {
    /// Shared by a loop's connections. Never held over a wait.
    static PRODUCED: RefCell<Vec<u8>> = RefCell::default();
}

/// One end of a protocol, as bytes in and bytes out.
pub trait Duplex {
    type Error;

    /// Appends what is due, up to about `most` bytes. True if more may be due.
    fn produce(&mut self, out: &mut Vec<u8>, most: usize) -> Result<bool, Self::Error>;

    /// The kernel has all that was produced.
    fn note_flush(&mut self) {}

    /// Empty `bytes` are the end of the stream.
    fn feed(&mut self, bytes: &[u8]) -> Result<(), Self::Error>;

    /// Whether any more input is of use.
    fn awaits_peer(&self) -> bool {
        true
    }
}

/// Why a turn failed: the connection's fault, or the protocol's.
pub enum Broken<E> {
    Stream(Error),
    Protocol(E),
}

impl<E, F: Into<Error>> From<F> for Broken<E> {
    fn from(error: F) -> Self {
        Self::Stream(error.into())
    }
}

impl Stream {
    /// Sends what is due, and feeds what comes. It returns once something has been fed, a buffer's
    /// worth has been sent, or it is `until`. With `drains` it feeds all records that have come.
    pub async fn turn<D: Duplex>(
        &mut self,
        end: &mut D,
        until: Instant,
        drains: bool,
    ) -> Result<(), Broken<D::Error>> {
        if self.is_time_to_yield() {
            self.socket.io().yield_now().await;
        }
        self.record_began = None;
        loop {
            let has_more = match self.speak(end) {
                Err(Broken::Stream(error)) => {
                    // A peer that has gone may have said why.
                    self.socket.assume_readable();
                    self.listen(end, true)?;
                    return Err(Broken::Stream(error));
                }
                has_more => has_more?,
            };
            let (to_read, is_flushed) = (end.awaits_peer(), self.socket.unsent() == 0);
            if (to_read && self.listen(end, drains)?) || (is_flushed && (has_more || !to_read)) {
                return Ok(());
            }
            match self.socket.wait(to_read, until).await {
                Err(error) if error.kind() == ErrorKind::TimedOut => return Ok(()),
                waited => waited?,
            }
            // After a wait with nothing to send, only input can have made anything due.
            if is_flushed && self.listen(end, drains)? {
                return Ok(());
            }
        }
    }

    /// Hands the kernel as much as it takes of what is due. True if more may be due.
    pub fn speak<D: Duplex>(&mut self, end: &mut D) -> Result<bool, Broken<D::Error>> {
        let has_more = self.queue(end)?;
        self.socket.push()?;
        if self.socket.unsent() == 0 {
            end.note_flush();
            if !has_more {
                self.socket.rest();
            }
        }
        Ok(has_more)
    }

    /// Gathers what is due, to leave with whatever is written next. True if more may be due.
    pub fn queue<D: Duplex>(&mut self, end: &mut D) -> Result<bool, Broken<D::Error>> {
        if self.socket.unsent() >= FLUSH_BYTES {
            return Ok(true);
        }
        PRODUCED.with_borrow_mut(|produced| {
            produced.clear();
            let has_more = end.produce(produced, FLUSH_BYTES);
            let mut rest = &produced[..];
            while !rest.is_empty() {
                rest = &rest[match &mut self.session {
                    Some(session) => session.write(&mut self.socket, rest)?,
                    None => self.socket.write(rest)?,
                }..];
            }
            has_more.map_err(Broken::Protocol)
        })
    }

    /// Feeds what has come, without waiting. True if there was anything.
    pub fn listen<D: Duplex>(
        &mut self,
        end: &mut D,
        drains: bool,
    ) -> Result<bool, Broken<D::Error>> {
        let (most, mut reads) = (if drains { READS_PER_TURN } else { 1 }, 0);
        while reads < most && (self.socket.has_input() || self.holds_part()) {
            match self.try_read(|bytes| end.feed(bytes).map(|()| bytes.is_empty())) {
                Ok(fed) if fed.as_ref().is_ok_and(|has_ended| !has_ended) => reads += 1,
                Ok(fed) => return fed.map_err(Broken::Protocol),
                Err(Error::WouldBlock) => {
                    if reads == 0 && self.holds_part() {
                        self.record_began.get_or_insert_with(Instant::now);
                    }
                    break;
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(reads > 0)
    }

    fn holds_part(&self) -> bool {
        self.tls().is_some_and(Session::has_pending)
    }
}
