//! Follows one direction's TLS records through a stream that may have holes.

use tlscost_tls::wire::messages::{APPLICATION_DATA, RECORD_HEADER_BYTES};
use tlscost_tls::wire::records::Header;

use crate::moment::{Moment, Span};
use crate::tcp::reassembly::Chunk;

pub enum Framed {
    Record(Box<Record>),
    /// Bytes whose record's header was not captured, or that are no TLS.
    Lost,
}

#[derive(Clone)]
pub struct Record {
    pub header: Header,
    /// Up to the first hole. Empty for data that was not asked for.
    pub body: Vec<u8>,
    pub span: Span,
    pub has_hole: bool,
    left: u64,
}

#[derive(Default)]
pub struct Framer {
    head: Vec<u8>,
    first: Moment,
    open: Option<Box<Record>>,
    is_lost: bool,
}

impl Framer {
    /// Takes from `chunk` up to the end of a record. None when `chunk` is used up.
    pub fn next(&mut self, chunk: &mut Chunk, moment: Moment, keeps_data: bool) -> Option<Framed> {
        if chunk.len() == 0 {
            return None;
        }
        if self.open.is_none() && !self.read_header(chunk, moment) {
            self.is_lost = true;
            self.head.clear();
            *chunk = Chunk::default();
            return Some(Framed::Lost);
        }
        let record = self.open.as_mut()?;
        let count = record.left.min(chunk.len());
        let present = &chunk.bytes[..chunk.bytes.len().min(count as usize)];
        if !record.has_hole && (keeps_data || record.header.kind != APPLICATION_DATA) {
            record.body.extend_from_slice(present);
        }
        record.has_hole |= (present.len() as u64) < count;
        record.left -= count;
        record.span.last = moment;
        chunk.skip(count);
        self.open
            .take_if(|record| record.left == 0)
            .map(Framed::Record)
    }

    pub fn is_in_record(&self) -> bool {
        self.open.is_some()
    }

    /// The record that the stream ended in.
    pub fn take_unfinished(&mut self) -> Option<Box<Record>> {
        self.open.take()
    }

    /// False if there is none to read. After a loss, one is looked for at the start of each segment.
    fn read_header(&mut self, chunk: &mut Chunk, moment: Moment) -> bool {
        if self.head.is_empty() {
            self.first = moment;
        }
        let count = chunk.bytes.len().min(RECORD_HEADER_BYTES - self.head.len());
        self.head.extend_from_slice(&chunk.bytes[..count]);
        chunk.skip(count as u64);
        match Header::parse(&self.head) {
            Ok(Some(header)) => {
                self.head.clear();
                self.is_lost = false;
                self.open = Some(Box::new(Record {
                    header,
                    body: Vec::new(),
                    span: self.first.into(),
                    has_hole: false,
                    left: header.length as u64,
                }));
                true
            }
            Ok(None) => chunk.missing == 0 && !self.is_lost,
            Err(_) => false,
        }
    }
}
