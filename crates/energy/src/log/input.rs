//! A log's lines, in bounded memory and with room to look ahead.

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytes;
use tlscost_host::interrupt;

/// The longest line, and the least that can be seen beyond any line.
const LOOKAHEAD_BYTES: usize = 1 << 20;

pub struct Input {
    bytes: Box<dyn Read>,
    buffer: Vec<u8>,
}

/// A clone looks ahead without moving the original.
#[derive(Clone)]
pub struct Lines<'a> {
    rest: &'a [u8],
    /// The number of the line that was last taken.
    pub number: u64,
    /// Whether these lines reach the end of the log.
    pub are_last: bool,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = BufReader::new(interrupt::Input::open(path)?);
        let bytes: Box<dyn Read> = match file.fill_buf()? {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(file)),
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => {
                bail!("it is a workbook or a meter's own archive: export it as CSV")
            }
            _ => Box::new(file),
        };
        let mut input = Self {
            bytes: Box::new(DecodeReaderBytes::new(bytes)),
            buffer: Vec::new(),
        };
        (input.bytes.by_ref().take(512)).read_to_end(&mut input.buffer)?;
        ensure!(
            !input.buffer.contains(&0),
            "it is not text, or is UTF-16 without a byte order mark: export it as CSV in UTF-8"
        );
        ensure!(!input.lines(0)?.rest.trim_ascii().is_empty(), "it is empty");
        Ok(input)
    }

    /// Hands `take` one stretch of lines after another. It takes them while [`Lines::has_next`].
    pub fn for_each(mut self, mut take: impl FnMut(&mut Lines) -> Result<()>) -> Result<()> {
        let mut number = 0;
        loop {
            let mut lines = self.lines(number)?;
            let length = lines.rest.len();
            take(&mut lines)?;
            if lines.are_last {
                return Ok(());
            }
            let taken = length - lines.rest.len();
            number = lines.number;
            self.buffer.drain(..taken);
        }
    }

    /// The whole lines that are at hand, counted on from `number`.
    pub fn lines(&mut self, number: u64) -> Result<Lines<'_>> {
        let wanted = 3 * LOOKAHEAD_BYTES - self.buffer.len();
        let mut next = self.bytes.by_ref().take(wanted as u64);
        let are_last = next.read_to_end(&mut self.buffer)? < wanted;
        let mut rest = &self.buffer[..];
        if !are_last {
            // A carriage return at the very end may be half of a line break.
            let end = memchr::memrchr2(b'\n', b'\r', rest.strip_suffix(b"\r").unwrap_or(rest));
            rest = &rest[..end.map_or(0, |end| end + 1)];
            ensure!(
                self.buffer.len() - rest.len() <= LOOKAHEAD_BYTES,
                "line {} is longer than the limit of 1 MiB",
                number + 1 + memchr::memchr_iter(b'\n', rest).count() as u64
            );
        }
        Ok(Lines {
            rest,
            number,
            are_last,
        })
    }
}

impl Lines<'_> {
    /// Whether there is a next line, with enough in sight beyond it.
    pub fn has_next(&self) -> bool {
        self.rest.len() > if self.are_last { 0 } else { LOOKAHEAD_BYTES }
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = &'a [u8];

    fn next(&mut self) -> Option<&'a [u8]> {
        self.rest.first()?;
        let end = memchr::memchr2(b'\n', b'\r', self.rest).unwrap_or(self.rest.len());
        let (line, rest) = self.rest.split_at(end);
        self.rest = (rest.strip_prefix(b"\r\n").or(rest.get(1..))).unwrap_or_default();
        self.number += 1;
        Some(line)
    }
}
