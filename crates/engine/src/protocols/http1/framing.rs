//! Finding the end of a body and counting its payload, without keeping any of it.

use crate::protocols::Error;
use crate::protocols::head::{MAX_HEAD_BYTES, skip};

#[derive(Debug)]
pub enum Framing {
    /// This many bytes are left.
    Length(u64),
    Chunked(Chunks),
    UntilClose,
}

impl Framing {
    pub fn chunked() -> Self {
        Self::Chunked(Chunks {
            part: Part::Size,
            line: Vec::new(),
        })
    }

    pub fn is_done(&self) -> bool {
        match self {
            Self::Length(left) => *left == 0,
            Self::Chunked(chunks) => matches!(chunks.part, Part::Done),
            Self::UntilClose => false,
        }
    }

    /// Takes the body's share off the front of `bytes`, and returns how much of it was payload.
    pub fn consume(&mut self, bytes: &mut &[u8]) -> Result<u64, Error> {
        match self {
            Self::Length(left) => Ok(skip(bytes, left)),
            Self::Chunked(chunks) => chunks.consume(bytes),
            Self::UntilClose => Ok(std::mem::take(bytes).len() as u64),
        }
    }
}

#[derive(Debug)]
pub struct Chunks {
    part: Part,
    line: Vec<u8>,
}

#[derive(Debug)]
enum Part {
    Size,
    Data { left: u64 },
    DataEnd,
    Trailers { bytes: usize },
    Done,
}

impl Chunks {
    fn consume(&mut self, bytes: &mut &[u8]) -> Result<u64, Error> {
        let mut payload = 0;
        while !bytes.is_empty() {
            match &mut self.part {
                Part::Done => break,
                Part::Data { left } => {
                    payload += skip(bytes, left);
                    if *left == 0 {
                        self.part = Part::DataEnd;
                    }
                }
                _ => self.consume_line(bytes)?,
            }
        }
        Ok(payload)
    }

    fn consume_line(&mut self, bytes: &mut &[u8]) -> Result<(), Error> {
        let end = bytes.iter().position(|byte| *byte == b'\n');
        let (part, rest) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
        *bytes = rest;
        self.line.extend_from_slice(part);
        let earlier = if let Part::Trailers { bytes } = self.part {
            bytes
        } else {
            0
        };
        if earlier + self.line.len() > MAX_HEAD_BYTES {
            return Err(Error::TooLarge);
        }
        if end.is_none() {
            return Ok(());
        }
        let line = self.line.trim_ascii();
        self.part = match self.part {
            Part::Size => match chunk_size(line)? {
                0 => Part::Trailers { bytes: 0 },
                left => Part::Data { left },
            },
            Part::DataEnd if line.is_empty() => Part::Size,
            Part::DataEnd => {
                return Err(Error::Malformed(
                    "a chunk is longer than its size".to_owned(),
                ));
            }
            _ if line.is_empty() => Part::Done,
            _ => Part::Trailers {
                bytes: earlier + self.line.len(),
            },
        };
        self.line.clear();
        Ok(())
    }
}

fn chunk_size(line: &[u8]) -> Result<u64, Error> {
    let digits = line
        .split(|byte| *byte == b';')
        .next()
        .unwrap_or_default()
        .trim_ascii();
    let text = std::str::from_utf8(digits)
        .ok()
        .filter(|text| !text.starts_with('+'));
    text.and_then(|text| u64::from_str_radix(text, 16).ok())
        .ok_or_else(|| Error::Malformed("a chunk's size is not a hex number".to_owned()))
}
