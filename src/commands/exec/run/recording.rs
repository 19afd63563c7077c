//! The bytes of a run's connections. They wait in a file, since their keys come only afterwards.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result};
use tlscost_capture::{Keys, Streams};
use tlscost_engine::protocols::http2::PREFACE_START;
use tlscost_model::trace::Side;

use super::figures::{Connection, Observed, nanos};

pub const MAX_BYTES: u64 = 1 << 30;
const MAX_READS: usize = 2_000_000;

pub struct Recording(Mutex<Contents>);

struct Contents {
    file: File,
    length: u64,
    /// When each connection was accepted, and when it reached the lab.
    connections: Vec<(Instant, Instant)>,
    reads: Vec<Piece>,
    is_full: bool,
    failure: Option<io::Error>,
}

struct Piece {
    connection: usize,
    sender: Side,
    at: Instant,
    offset: u64,
    /// 0 for the end of the stream.
    length: usize,
}

impl Recording {
    pub fn new() -> io::Result<Self> {
        Ok(Self(Mutex::new(Contents {
            file: tempfile::tempfile()?,
            length: 0,
            connections: Vec::new(),
            reads: Vec::new(),
            is_full: false,
            failure: None,
        })))
    }

    /// Gives the connection's number.
    pub fn begin(&self, accepted: Instant, connected: Instant) -> usize {
        let connections = &mut self.lock().connections;
        connections.push((accepted, connected));
        connections.len() - 1
    }

    /// No bytes mean that the sender has closed.
    pub fn add(&self, connection: usize, sender: Side, at: Instant, bytes: &[u8]) {
        let mut contents = self.lock();
        contents.is_full |= contents.length > MAX_BYTES || contents.reads.len() > MAX_READS;
        if contents.is_full || contents.failure.is_some() {
            return;
        }
        contents.failure = contents.file.write_all(bytes).err();
        let (offset, length) = (contents.length, bytes.len());
        contents.reads.push(Piece {
            connection,
            sender,
            at,
            offset,
            length,
        });
        contents.length += length as u64;
    }

    /// None if there was too much to keep.
    pub fn read(self, keys: &Keys) -> Result<Option<Observed>> {
        let mut contents = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        if let Some(error) = contents.failure {
            return Err(error).context("cannot keep the program's traffic in a temporary file");
        }
        if contents.is_full {
            return Ok(None);
        }
        contents
            .reads
            .sort_by_key(|piece| (piece.connection, piece.at));
        let mut pieces = contents.reads.iter().peekable();
        let (mut observed, mut buffer) = (Observed::default(), Vec::new());
        for (number, &(start, connected)) in contents.connections.iter().enumerate() {
            let mut streams = Streams::new(0, Some(nanos(start, connected)));
            let mut opening = Vec::<u8>::new();
            while let Some(piece) = pieces.next_if(|piece| piece.connection == number) {
                buffer.resize(piece.length, 0);
                contents.file.read_exact_at(&mut buffer, piece.offset)?;
                if piece.sender == Side::Client {
                    opening.extend(buffer.iter().take(PREFACE_START.len() - opening.len()));
                }
                match piece.length {
                    0 => streams.close(piece.sender, nanos(start, piece.at)),
                    _ => streams.add(piece.sender, nanos(start, piece.at), &buffer, keys),
                }
            }
            let transcript = streams.finish();
            observed.connections.push(Connection {
                start,
                trace: transcript.trace,
                protocol: transcript.protocol,
                has_preface: opening == PREFACE_START,
            });
        }
        Ok(Some(observed))
    }

    fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
