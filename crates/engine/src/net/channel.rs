//! The one seam between plaintext and TLS. Everything above it is the same code for both.

use std::io::{Read, Write};

use tlscost_tls::wire::messages::MAX_RECORD_BYTES;
use tlscost_tls::{Error, Session};

use super::socket::Socket;

/// No call blocks: each gives `Error::WouldBlock` instead.
pub trait Channel {
    fn handshake(&mut self) -> Result<(), Error>;
    /// Returns 0 at the end of the stream.
    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error>;
    fn write(&mut self, bytes: &[u8]) -> Result<usize, Error>;
    /// Writes without waiting for the handshake.
    fn write_early(&mut self, bytes: &[u8]) -> Result<usize, Error>;
    fn shut_down(&mut self);
    /// The length of write that leaves no record part empty.
    fn write_unit(&self) -> usize;
    fn socket(&mut self) -> &mut Socket;
    fn tls(&self) -> Option<&Session<Socket>>;
}

impl Channel for Socket {
    fn handshake(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        Ok(Read::read(self, buffer)?)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        Ok(Write::write(self, bytes)?)
    }

    fn write_early(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        Channel::write(self, bytes)
    }

    fn shut_down(&mut self) {}

    fn write_unit(&self) -> usize {
        MAX_RECORD_BYTES
    }

    fn socket(&mut self) -> &mut Socket {
        self
    }

    fn tls(&self) -> Option<&Session<Socket>> {
        None
    }
}

impl Channel for Session<Socket> {
    fn handshake(&mut self) -> Result<(), Error> {
        Session::handshake(self)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize, Error> {
        Session::read(self, buffer)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        Session::write(self, bytes)
    }

    fn write_early(&mut self, bytes: &[u8]) -> Result<usize, Error> {
        Session::write_early(self, bytes)
    }

    fn shut_down(&mut self) {
        Session::shut_down(self);
    }

    fn write_unit(&self) -> usize {
        MAX_RECORD_BYTES - MAX_RECORD_BYTES % self.record_size()
    }

    fn socket(&mut self) -> &mut Socket {
        self.transport()
    }

    fn tls(&self) -> Option<&Session<Socket>> {
        Some(self)
    }
}
