//! Bytes that a socket has taken from the kernel before they were asked for.

use std::cell::Cell;
use std::io;

/// Four full records.
pub const READ_AHEAD_BYTES: usize = 64 * 1024;

thread_local! {
    /// Passed from socket to socket, so that an idle one holds no buffer.
    static SPARE: Cell<Vec<u8>> = const { Cell::new(Vec::new()) };
}

#[derive(Default)]
pub struct ReadAhead {
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl ReadAhead {
    pub fn is_empty(&self) -> bool {
        self.start == self.end
    }

    /// Holds what one call of `read` gives.
    pub fn fill(read: impl FnOnce(&mut [u8]) -> io::Result<usize>) -> io::Result<Self> {
        let mut buffer = SPARE.take();
        buffer.resize(READ_AHEAD_BYTES, 0);
        let outcome = read(&mut buffer);
        let Ok(end @ 1..) = outcome else {
            SPARE.set(buffer);
            return outcome.map(|_| Self::default());
        };
        Ok(Self {
            buffer,
            start: 0,
            end,
        })
    }

    /// Moves as much into `space` as fits, and says how much that was.
    pub fn take(&mut self, space: &mut [u8]) -> usize {
        let count = space.len().min(self.end - self.start);
        space[..count].copy_from_slice(&self.buffer[self.start..][..count]);
        self.start += count;
        if count > 0 && self.is_empty() {
            SPARE.set(std::mem::take(self).buffer);
        }
        count
    }

    /// Puts `bytes` before those that it holds.
    pub fn put_back(&mut self, mut bytes: Vec<u8>) {
        bytes.extend_from_slice(&self.buffer[self.start..self.end]);
        (self.start, self.end, self.buffer) = (0, bytes.len(), bytes);
    }
}
