//! Just enough of HTTP/2's framing (RFC 9113) to misbehave with.

use std::io::{self, Read, Write};
use std::net::TcpStream;

pub const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";

pub const DATA: u8 = 0;
pub const HEADERS: u8 = 1;
pub const RST_STREAM: u8 = 3;
pub const SETTINGS: u8 = 4;
pub const PING: u8 = 6;
pub const GOAWAY: u8 = 7;
pub const WINDOW_UPDATE: u8 = 8;
pub const CONTINUATION: u8 = 9;

pub const END_STREAM: u8 = 1;
pub const END_HEADERS: u8 = 4;

pub const MAX_CONCURRENT_STREAMS: u16 = 3;
pub const INITIAL_WINDOW_SIZE: u16 = 4;

pub const INTERNAL_ERROR: [u8; 4] = [0, 0, 0, 2];
pub const REFUSED_STREAM: [u8; 4] = [0, 0, 0, 7];
pub const CANCEL: [u8; 4] = [0, 0, 0, 8];

pub struct Frame {
    pub kind: u8,
    pub flags: u8,
    pub stream: u32,
    pub payload: Vec<u8>,
}

pub fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// Short fields as literals that enter no table (RFC 7541 section 6.2.2).
pub fn block(fields: &[(&str, &str)]) -> Vec<u8> {
    let text = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let field = |(name, value): &(&str, &str)| [vec![0], text(name), text(value)].concat();
    fields.iter().flat_map(field).collect()
}

pub fn head(stream: u32, flags: u8, fields: &[(&str, &str)]) -> Vec<u8> {
    frame(HEADERS, END_HEADERS | flags, stream, &block(fields))
}

pub fn settings(values: &[(u16, u32)]) -> Vec<u8> {
    let pair = |(id, value): &(u16, u32)| [&id.to_be_bytes()[..], &value.to_be_bytes()].concat();
    frame(
        SETTINGS,
        0,
        0,
        &Vec::from_iter(values.iter().flat_map(pair)),
    )
}

pub fn read(from: &mut impl Read) -> io::Result<Frame> {
    let mut head = [0; 9];
    from.read_exact(&mut head)?;
    let [a, b, c, kind, flags, stream @ ..] = head;
    let mut payload = vec![0; u32::from_be_bytes([0, a, b, c]) as usize];
    from.read_exact(&mut payload)?;
    Ok(Frame {
        kind,
        flags,
        stream: u32::from_be_bytes(stream),
        payload,
    })
}

/// The frames until the peer closes.
pub fn all(mut from: impl Read) -> impl Iterator<Item = Frame> {
    std::iter::from_fn(move || read(&mut from).ok())
}

/// Writes `bytes` over and over, until the peer is gone or has taken 2 GB.
pub fn flood(to: &mut TcpStream, bytes: &[u8]) {
    let many = bytes.repeat(65_536 / bytes.len() + 1);
    let _ = (0..2_000_000_000 / many.len()).try_for_each(|_| to.write_all(&many));
}

impl Frame {
    pub fn setting(&self, id: u16) -> Option<u32> {
        let mut pairs = self.payload.chunks(6).filter(|_| self.kind == SETTINGS);
        let pair = pairs.find(|pair| pair[..2] == id.to_be_bytes())?;
        Some(u32::from_be_bytes(pair[2..].try_into().unwrap()))
    }
}

/// What an end's first frames let its peer send, on a stream and on the connection.
pub fn first_windows(from: &mut impl Read) -> [u32; 2] {
    let settings = read(from).unwrap();
    let update = all(from).find(|frame| frame.kind != SETTINGS).unwrap();
    assert_eq!((update.kind, update.stream), (WINDOW_UPDATE, 0));
    let increment = u32::from_be_bytes(update.payload.try_into().unwrap());
    [
        settings.setting(INITIAL_WINDOW_SIZE).unwrap(),
        65_535 + increment,
    ]
}
