//! Keeps the end of the TCP stream from the library.
//!
//! Many servers close without a close_notify. OpenSSL takes that for an attack and voids the
//! session's tickets, although a reply's length already shows whether it was cut. Whoever reads a
//! reply without one must ask for the close_notify.

use std::io::{self, ErrorKind, Read, Write};

use openssl::ssl::{self, SslStream};

use super::Error;

pub struct Transport<T> {
    pub inner: T,
    has_ended: bool,
}

impl<T> Transport<T> {
    pub fn new(inner: T) -> Self {
        Self {
            inner,
            has_ended: false,
        }
    }
}

/// Runs one of the library's operations, and tells the end of the stream from a pause.
pub fn call<T, R>(
    stream: &mut SslStream<Transport<T>>,
    operation: impl FnOnce(&mut SslStream<Transport<T>>) -> Result<R, ssl::Error>,
) -> Result<R, Error> {
    operation(stream).map_err(|error| match Error::of(error, stream.ssl()) {
        Error::WouldBlock if stream.get_ref().has_ended => Error::Closed,
        error => error,
    })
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
