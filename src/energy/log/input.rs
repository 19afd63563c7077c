//! A log's bytes, whether it was saved compressed or as UTF-16.

use std::io::{self, Cursor, Read};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use encoding_rs::{Decoder, Encoding, UTF_16BE, UTF_16LE};

use crate::host::interrupt::Input;

/// The header and the first rows must lie in this much of the file.
const HEAD_BYTES: u64 = 1 << 20;

/// The first whole lines, and the whole log from its start.
pub fn open(path: &Path) -> Result<(Vec<u8>, Box<dyn Read>)> {
    let (mut head, mut whole) = peek(Input::open(path)?)?;
    if head.starts_with(b"\x1f\x8b") {
        (head, whole) = peek(flate2::read::MultiGzDecoder::new(whole))?;
    }
    if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0") {
        bail!("it is a workbook or a meter's own archive: export it as CSV");
    }
    if let Some(encoding) = utf16(&head) {
        let decoder = encoding.new_decoder();
        (head, whole) = peek(Decoding {
            bytes: whole,
            decoder,
            text: Cursor::default(),
        })?;
    }
    ensure!(!head.trim_ascii().is_empty(), "it is empty");
    ensure!(
        !head.iter().take(512).any(|byte| *byte == 0),
        "it is not text: export it as CSV"
    );
    if head.len() as u64 == HEAD_BYTES {
        head.truncate(memchr::memrchr2(b'\n', b'\r', &head).unwrap_or(0));
    }
    Ok((head, whole))
}

fn peek(mut bytes: impl Read + 'static) -> io::Result<(Vec<u8>, Box<dyn Read>)> {
    let mut head = Vec::new();
    bytes.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(bytes))))
}

fn utf16(head: &[u8]) -> Option<&'static Encoding> {
    match head {
        [0xff, 0xfe, ..] | [1..=127, 0, _, 0, ..] => Some(UTF_16LE),
        [0xfe, 0xff, ..] | [0, 1..=127, 0, ..] => Some(UTF_16BE),
        _ => None,
    }
}

struct Decoding {
    bytes: Box<dyn Read>,
    decoder: Decoder,
    text: Cursor<String>,
}

impl Read for Decoding {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.text.position() as usize == self.text.get_ref().len() {
            let mut chunk = [0; 1 << 14];
            let count = self.bytes.read(&mut chunk)?;
            if count == 0 {
                return Ok(0);
            }
            let mut text = String::with_capacity(2 * chunk.len());
            let _ = self
                .decoder
                .decode_to_string(&chunk[..count], &mut text, false);
            self.text = Cursor::new(text);
        }
        self.text.read(into)
    }
}
