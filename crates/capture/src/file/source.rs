//! What kind of file it is, by its first bytes.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::MultiGzDecoder;
use tlscost_model::text::excerpt;

use super::Error;

const BUFFER_BYTES: usize = 1 << 18;

/// Like [`peek`], but looks inside gzip.
pub fn unpack<'r>(source: impl Read + 'r) -> Result<(Vec<u8>, Box<dyn BufRead + 'r>), Error> {
    match peek(source)? {
        (start, packed) if start.starts_with(&[0x1f, 0x8b]) => peek(MultiGzDecoder::new(packed)),
        plain => Ok(plain),
    }
}

/// The first bytes of `source`, and all of it still to be read.
fn peek<'r>(mut source: impl Read + 'r) -> Result<(Vec<u8>, Box<dyn BufRead + 'r>), Error> {
    let mut start = Vec::new();
    source.by_ref().take(16).read_to_end(&mut start)?;
    let whole = io::Cursor::new(start.clone()).chain(source);
    Ok((
        start,
        Box::new(BufReader::with_capacity(BUFFER_BYTES, whole)),
    ))
}

pub fn name_other_format(start: &[u8]) -> Error {
    const UNPACK: &str = "unpack it first";
    const CONVERT: &str = "convert it with `editcap -F pcapng`";
    const KNOWN: [(&[u8], &str, &str); 8] = [
        (b"PK\x03\x04", "a zip archive", UNPACK),
        (b"\x28\xb5\x2f\xfd", "a zstd file", UNPACK),
        (b"\xfd7zXZ", "an xz file", UNPACK),
        (b"BZh", "a bzip2 file", UNPACK),
        (b"\x04\x22\x4d\x18", "an lz4 file", UNPACK),
        (b"snoop\0", "a snoop file", CONVERT),
        (b"GMBU", "a Network Monitor file", CONVERT),
        (
            b"\xff\xfe",
            "UTF-16 text",
            "PowerShell's > does that to a capture, so save it with -w FILE",
        ),
    ];
    match KNOWN.iter().find(|(magic, ..)| start.starts_with(magic)) {
        Some((_, name, advice)) => Error::OtherFormat(name, advice),
        None if start.is_empty() => Error::Empty,
        None => Error::NoCapture(excerpt(start, 12)),
    }
}
