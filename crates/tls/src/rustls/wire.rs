//! The caller's transport as rustls reads and writes it.

use std::io::{self, IoSlice, Read, Write};

use crate::Transport;
use crate::heap::uncounted;
use crate::tap::Tap;
use crate::wire::messages::RECORD_HEADER_BYTES;

/// Shows the bytes to the tap, and keeps our own buffers out of the library's heap.
pub struct Wire<'a> {
    pub transport: &'a mut dyn Transport,
    pub tap: &'a Tap,
    pub incoming: &'a mut Framing,
}

/// Follows the bounds of records, since rustls does not tell whether it holds part of one.
#[derive(Default)]
pub struct Framing {
    header_bytes: usize,
    /// The last two bytes of the header so far.
    length: u16,
    body_left: usize,
}

impl Framing {
    pub fn is_within_record(&self) -> bool {
        self.header_bytes + self.body_left > 0
    }

    /// The most that can be read without beginning the next record.
    pub fn rest_of_record(&self) -> usize {
        match self.body_left {
            0 => RECORD_HEADER_BYTES - self.header_bytes,
            left => left,
        }
    }

    fn pass(&mut self, mut bytes: &[u8]) {
        loop {
            let count = self.body_left.min(bytes.len());
            self.body_left -= count;
            let Some((byte, rest)) = bytes[count..].split_first() else {
                return;
            };
            bytes = rest;
            self.length = self.length << 8 | u16::from(*byte);
            self.header_bytes += 1;
            if self.header_bytes == RECORD_HEADER_BYTES {
                (self.header_bytes, self.body_left) = (0, self.length.into());
            }
        }
    }
}

impl Read for Wire<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        uncounted(|| {
            let count = self.transport.read(buffer)?;
            self.tap.received(&buffer[..count]);
            self.incoming.pass(&buffer[..count]);
            Ok(count)
        })
    }
}

impl Write for Wire<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_vectored(&[IoSlice::new(bytes)])
    }

    fn write_vectored(&mut self, records: &[IoSlice]) -> io::Result<usize> {
        uncounted(|| {
            records.iter().try_fold(0, |count, record| {
                self.transport.write_all(record)?;
                self.tap.sent(record);
                Ok(count + record.len())
            })
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
