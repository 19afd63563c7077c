//! Reads pcap and pcapng, plain or in gzip, one frame at a time.

mod interface;
mod source;

use std::io::{self, BufRead, ErrorKind, Read};

use pcap_parser::{Block, SecretsType};

use self::interface::{Interface, NANOS_PER_SECOND};
use crate::moment::Nanos;

/// Far above any frame, and enough for a block of keys.
const MAX_BLOCK_BYTES: usize = 16 << 20;
const MAX_INTERFACES: usize = 65_536;
const SECTION_MAGIC: [u8; 4] = [0x0a, 0x0d, 0x0d, 0x0a];
const PCAP_HEADER_BYTES: usize = 24;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it is empty")]
    Empty,
    #[error("it is not a pcap or pcapng capture: it starts with \"{0}\"")]
    NoCapture(String),
    #[error("it is {0}, not a pcap or pcapng capture; {1}")]
    OtherFormat(&'static str, &'static str),
    #[error("it is cut short")]
    CutShort,
    #[error("it is damaged: {0}")]
    Damaged(String),
    #[error(transparent)]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::UnexpectedEof => Self::CutShort,
            ErrorKind::InvalidInput | ErrorKind::InvalidData => Self::Damaged(error.to_string()),
            _ => Self::Io(error),
        }
    }
}

pub enum Item<'a> {
    Frame(Frame<'a>),
    /// The text of a TLS key log.
    Keys(&'a [u8]),
    Other,
}

pub struct Frame<'a> {
    /// A simple packet block has none.
    pub at: Option<Nanos>,
    /// Its number in a pcapng file.
    pub interface: u32,
    pub link_type: u16,
    /// On the wire. The snap length may have left fewer in `bytes`.
    pub length: u32,
    pub bytes: &'a [u8],
}

pub struct Reader<'r> {
    source: Box<dyn BufRead + 'r>,
    /// A pcap file's size of record header. None for pcapng.
    record_header_bytes: Option<usize>,
    is_big_endian: bool,
    interfaces: Vec<Interface>,
    block: Vec<u8>,
}

impl<'r> Reader<'r> {
    pub fn open(source: impl Read + 'r) -> Result<Self, Error> {
        let (start, source) = source::unpack(source)?;
        let mut reader = Self {
            source,
            record_header_bytes: None,
            is_big_endian: false,
            interfaces: Vec::new(),
            block: Vec::new(),
        };
        if !start.starts_with(&SECTION_MAGIC) {
            reader.read_pcap_header(&start)?;
        }
        Ok(reader)
    }

    pub fn may_hold_keys(&self) -> bool {
        self.record_header_bytes.is_none()
    }

    /// None at the end of the file.
    pub fn read(&mut self) -> Result<Option<Item<'_>>, Error> {
        if self.source.fill_buf()?.is_empty() {
            return Ok(None);
        }
        self.block.clear();
        match self.record_header_bytes {
            Some(header_bytes) => self.read_record(header_bytes),
            None => self.read_block(),
        }
        .map(Some)
    }

    fn read_pcap_header(&mut self, start: &[u8]) -> Result<(), Error> {
        let magic = start.first_chunk().copied().unwrap_or_default();
        self.is_big_endian = magic[0] == 0xa1;
        let (ticks_per_second, record_header_bytes) = match self.number(magic) {
            0xa1b2_c3d4 => (1_000_000, 16),
            0xa1b2_3c4d => (NANOS_PER_SECOND, 16),
            // The patched libpcap of some routers.
            0xa1b2_cd34 => (1_000_000, 24),
            _ => return Err(source::name_other_format(start)),
        };
        self.fill_to(PCAP_HEADER_BYTES)?;
        self.record_header_bytes = Some(record_header_bytes);
        self.interfaces.push(Interface {
            // The upper half says whether frames end in a checksum.
            link_type: self.field(20) as u16,
            ticks_per_second,
            offset_s: 0,
        });
        Ok(())
    }

    fn read_record(&mut self, header_bytes: usize) -> Result<Item<'_>, Error> {
        self.fill_to(header_bytes)?;
        let [seconds, fraction, captured, length] = [0, 4, 8, 12].map(|at| self.field(at));
        self.fill_to(header_bytes.saturating_add(captured as usize))?;
        let interface = &self.interfaces[0];
        let fraction = Nanos::from(fraction) * (1_000_000_000 / interface.ticks_per_second as i64);
        Ok(Item::Frame(Frame {
            at: Some(Nanos::from(seconds) * 1_000_000_000 + fraction),
            interface: 0,
            link_type: interface.link_type,
            length,
            bytes: &self.block[header_bytes..],
        }))
    }

    fn read_block(&mut self) -> Result<Item<'_>, Error> {
        const SMALLEST_BLOCK_BYTES: usize = 12;
        const SIMPLE_PACKET: u32 = 3;
        self.fill_to(SMALLEST_BLOCK_BYTES)?;
        if self.block.starts_with(&SECTION_MAGIC) {
            self.is_big_endian = self.block[8] == 0x1a;
            self.interfaces.clear();
        }
        let (kind, length) = (self.field(0), self.field(4) as usize);
        if length < SMALLEST_BLOCK_BYTES {
            return Err(damaged("a block is shorter than its header"));
        }
        self.fill_to(length)?;
        if self.field(length - 4) as usize != length {
            return Err(damaged("a block's two lengths differ"));
        }
        // Interface, simple packet, enhanced packet, secrets. A fault in any other does not matter.
        if !matches!(kind, 1 | SIMPLE_PACKET | 6 | 10) {
            return Ok(Item::Other);
        }
        let parsed = if self.is_big_endian {
            pcap_parser::parse_block_be(&self.block)
        } else {
            pcap_parser::parse_block_le(&self.block)
        };
        let (_, block) = parsed.map_err(|_| damaged("a block's contents do not fit it"))?;
        let (id, ticks, captured, length, data) = match block {
            Block::EnhancedPacket(packet) => {
                let ticks = u64::from(packet.ts_high) << 32 | u64::from(packet.ts_low);
                let (captured, length) = (packet.caplen, packet.origlen);
                (packet.if_id, Some(ticks), captured, length, packet.data)
            }
            Block::SimplePacket(packet) => (0, None, packet.origlen, packet.origlen, packet.data),
            Block::InterfaceDescription(block) if self.interfaces.len() < MAX_INTERFACES => {
                self.interfaces
                    .push(Interface::new(&block, self.is_big_endian));
                return Ok(Item::Other);
            }
            Block::DecryptionSecrets(block) if block.secrets_type == SecretsType::TlsKeyLog => {
                return Ok(Item::Keys(first(block.data, block.secrets_len)));
            }
            _ => return Ok(Item::Other),
        };
        let interface = (self.interfaces.get(id as usize))
            .ok_or_else(|| damaged("a packet names an interface that was not described"))?;
        Ok(Item::Frame(Frame {
            at: ticks.map(|ticks| interface.time(ticks)),
            interface: id,
            link_type: interface.link_type,
            length,
            bytes: first(data, captured),
        }))
    }

    fn fill_to(&mut self, length: usize) -> Result<(), Error> {
        if length > MAX_BLOCK_BYTES {
            return Err(damaged(
                "a packet or block is larger than the limit of 16 MiB",
            ));
        }
        while self.block.len() < length {
            let ready = self.source.fill_buf()?;
            let count = ready.len().min(length - self.block.len());
            if count == 0 {
                return Err(Error::CutShort);
            }
            self.block.extend_from_slice(&ready[..count]);
            self.source.consume(count);
        }
        Ok(())
    }

    fn field(&self, at: usize) -> u32 {
        self.number(self.block[at..].first_chunk().copied().unwrap_or_default())
    }

    fn number(&self, bytes: [u8; 4]) -> u32 {
        if self.is_big_endian {
            u32::from_be_bytes(bytes)
        } else {
            u32::from_le_bytes(bytes)
        }
    }
}

/// Blocks pad their data.
fn first(data: &[u8], count: u32) -> &[u8] {
    data.get(..count as usize).unwrap_or(data)
}

fn damaged(how: &str) -> Error {
    Error::Damaged(how.to_owned())
}
