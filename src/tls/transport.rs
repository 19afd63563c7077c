//! Keeps the end of the TCP stream from the library.
//!
//! Many servers close without a close_notify. OpenSSL takes that for an attack and voids the
//! session's tickets, although HTTP's own framing already shows whether a reply was cut.

use std::io::{self, ErrorKind, Read, Write};

pub struct Transport<T> {
    pub inner: T,
    pub has_ended: bool,
}

impl<T> Transport<T> {
    pub fn new(inner: T) -> Self {
        Self {
            inner,
            has_ended: false,
        }
    }
}

impl<T: Read> Read for Transport<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.inner.read(buffer) {
            Ok(0) => {
                self.has_ended = true;
                Err(ErrorKind::WouldBlock.into())
            }
            result => result,
        }
    }
}

impl<T: Write> Write for Transport<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.inner.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}
