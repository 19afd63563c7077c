//! What both ends do with QUIC's streams: write a message, read frames, and keep the control streams.

use std::io;

use bytes::Bytes;
use foldhash::HashMap;
use quinn_proto::{Connection, Dir, ReadError, StreamId, VarInt, WriteError};
use tlscost_tls::wire::quic::take_number;

use super::broken;
use super::frames::{self, Frame, Reader};
use crate::payload::Parts;
use crate::protocols::Error;

const PART_BYTES: u64 = 16 * 1024;

/// A head and its body, on their way into a stream.
pub struct Writer {
    /// What QUIC has not yet taken of the part at hand.
    part: Bytes,
    body: Option<Parts>,
}

/// How far a [`Writer`] has got.
#[derive(PartialEq, Eq)]
pub enum Written {
    All,
    /// QUIC tells when the stream takes more.
    Some,
    /// The peer has asked for no more.
    Stopped,
}

impl Writer {
    /// `head` is a HEADERS frame.
    pub fn new(mut head: Vec<u8>, body: Option<Parts>) -> Self {
        if let Some(body) = &body {
            frames::put_data_start(&mut head, body.remaining());
        }
        let part = head.into();
        Self { part, body }
    }

    /// Writes as much as the stream takes, and ends it after the last part.
    pub fn write(&mut self, quic: &mut Connection, id: StreamId) -> io::Result<Written> {
        let mut stream = quic.send_stream(id);
        loop {
            while !self.part.is_empty() {
                match stream.write_chunks(std::slice::from_mut(&mut self.part)) {
                    Ok(_) => {}
                    Err(WriteError::Blocked) => return Ok(Written::Some),
                    Err(_) => return Ok(Written::Stopped),
                }
            }
            let Some(body) = self.body.as_mut().filter(|body| !body.is_done()) else {
                return Ok(stream.finish().map_or(Written::Stopped, |()| Written::All));
            };
            let mut part = vec![0; body.remaining().min(PART_BYTES) as usize];
            let count = body.fill(&mut part)?;
            part.truncate(count);
            self.part = part.into();
        }
    }
}

/// Where reading a stream has got to.
pub enum Read {
    Open,
    Ended,
    Reset(VarInt),
}

/// Hands `take` the bytes that have come, in order.
pub fn read(
    quic: &mut Connection,
    id: StreamId,
    mut take: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<Read, Error> {
    let mut stream = quic.recv_stream(id);
    let Ok(mut chunks) = stream.read(true) else {
        return Ok(Read::Open);
    };
    loop {
        match chunks.next(usize::MAX) {
            Ok(Some(chunk)) => take(&chunk.bytes)?,
            Ok(None) => return Ok(Read::Ended),
            Err(ReadError::Blocked) => return Ok(Read::Open),
            Err(ReadError::Reset(code)) => return Ok(Read::Reset(code)),
        }
    }
}

/// Gives up both directions of a request's stream. One that has ended needs nothing.
pub fn abandon(quic: &mut Connection, id: StreamId, code: VarInt) {
    let _ = quic.send_stream(id).reset(code);
    let _ = quic.recv_stream(id).stop(code);
}

/// Our control stream, and the streams on which only the peer sends. QUIC limits their number.
#[derive(Default)]
pub struct Control {
    /// With what is still to be written.
    own: Option<(StreamId, Vec<u8>)>,
    peers: HashMap<StreamId, OneWay>,
    has_settings: bool,
    /// The first stream that the peer has not acted on, once it has sent GOAWAY.
    pub goaway: Option<u64>,
}

enum OneWay {
    /// With the start of its type.
    Unknown(Vec<u8>),
    Control(Reader),
    /// QPACK's two, which have nothing to say without a table, and those of extensions.
    Other,
}

impl Control {
    /// Sends our SETTINGS, as soon as the peer allows it.
    pub fn write(&mut self, quic: &mut Connection) {
        if self.own.is_none() {
            self.own = (quic.streams().open(Dir::Uni)).map(|id| (id, frames::control_stream()));
        }
        if let Some((id, unwritten)) = self.own.as_mut().filter(|(_, rest)| !rest.is_empty()) {
            unwritten.drain(..quic.send_stream(*id).write(unwritten).unwrap_or(0));
        }
    }

    /// Takes on the streams that the peer has opened.
    pub fn accept(&mut self, quic: &mut Connection) -> Result<(), Error> {
        while let Some(id) = quic.streams().accept(Dir::Uni) {
            self.peers.insert(id, OneWay::Unknown(Vec::new()));
            self.read(quic, id)?;
        }
        Ok(())
    }

    pub fn read(&mut self, quic: &mut Connection, id: StreamId) -> Result<(), Error> {
        let Some(mut stream) = self.peers.remove(&id) else {
            return Ok(());
        };
        match (
            read(quic, id, |bytes| self.feed(&mut stream, bytes))?,
            &stream,
        ) {
            (Read::Open, _) => drop(self.peers.insert(id, stream)),
            (_, OneWay::Control(_)) => return Err(broken("it closed its control stream")),
            _ => {}
        }
        Ok(())
    }

    fn feed(&mut self, stream: &mut OneWay, mut bytes: &[u8]) -> Result<(), Error> {
        while let OneWay::Unknown(start) = stream
            && let Some(byte) = bytes.split_off_first()
        {
            start.push(*byte);
            match take_number(&mut &start[..]) {
                Some(frames::CONTROL) => *stream = OneWay::Control(Reader::default()),
                Some(_) => *stream = OneWay::Other,
                None => {}
            }
        }
        let OneWay::Control(reader) = stream else {
            return Ok(());
        };
        reader.feed(bytes, |frame| {
            match (frame, self.has_settings) {
                (Frame::Settings, false) => self.has_settings = true,
                (Frame::GoAway(first), true) => self.goaway = Some(first),
                _ => return Err(broken("a frame is out of place on its control stream")),
            }
            Ok(())
        })
    }
}
