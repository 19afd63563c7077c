//! A fixed talk in plaintext that comes before anything else on a connection: a proxy's CONNECT, or
//! what a service wants before STARTTLS.

use tlscost_model::text::excerpt;

/// The longest reply. Each part of a reply has it read again from its start, so this bounds the time too.
pub const MAX_REPLY_BYTES: usize = 16 * 1024;
const QUOTED_BYTES: usize = 120;

/// Judges a reply from its first byte. It gives the reply's length once that is whole and good.
pub type ReadReply = fn(&[u8]) -> Result<Option<usize>, Error>;

/// What the client says, and how the answer is read.
#[derive(Clone)]
pub struct Turn {
    /// Empty where the server speaks first.
    pub says: Vec<u8>,
    /// None where the client goes on without an answer.
    pub reply: Option<ReadReply>,
}

impl Turn {
    pub fn greeting(reply: ReadReply) -> Self {
        Self::asking(Vec::new(), reply)
    }

    pub fn asking(says: impl Into<Vec<u8>>, reply: ReadReply) -> Self {
        Self {
            says: says.into(),
            reply: Some(reply),
        }
    }
}

/// Collects one reply from the parts in which it comes.
pub struct Listener {
    read: ReadReply,
    held: Vec<u8>,
}

/// A reply that is whole and good.
#[derive(Debug, PartialEq, Eq)]
pub struct Heard {
    pub length: usize,
    /// What came with it, past its end.
    pub excess: Vec<u8>,
}

impl Listener {
    pub fn new(read: ReadReply) -> Self {
        Self {
            read,
            held: Vec::new(),
        }
    }

    /// None until the reply is whole.
    pub fn feed(&mut self, bytes: &[u8]) -> Result<Option<Heard>, Error> {
        self.held.extend_from_slice(bytes);
        match (self.read)(&self.held[..self.held.len().min(MAX_REPLY_BYTES)])? {
            Some(length) => Ok(Some(Heard {
                length,
                excess: self.held.split_off(length),
            })),
            None if self.held.len() >= MAX_REPLY_BYTES => Err(Error::TooLong),
            None => Ok(None),
        }
    }

    /// What has come of the reply, fit for a message. None if nothing has.
    pub fn so_far(&self) -> Option<String> {
        (!self.held.is_empty()).then(|| quote(&self.held))
    }
}

/// Why a talk cannot go on. The texts are the peer's, made safe by [`quote`].
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the server does not offer STARTTLS")]
    NotOffered,
    #[error("the server refused STARTTLS: {0}")]
    Refused(String),
    #[error("the server turned the connection down: {0}")]
    Unwelcome(String),
    #[error("{0}")]
    NoTunnel(String),
    #[error("the peer does not speak {protocol}: it sent {text}")]
    OtherProtocol {
        protocol: &'static str,
        text: String,
    },
    #[error(
        "the server sent plaintext past the end of its reply, as someone on the path could: {0}"
    )]
    Excess(String),
    #[error("a reply is longer than the limit of 16 KiB")]
    TooLong,
}

impl Error {
    pub(super) fn not(protocol: &'static str, bytes: &[u8]) -> Self {
        let text = quote(bytes);
        Self::OtherProtocol { protocol, text }
    }
}

/// The start of a peer's bytes, in quotes.
pub fn quote(bytes: &[u8]) -> String {
    format!("\"{}\"", excerpt(bytes.trim_ascii_end(), QUOTED_BYTES))
}

/// Each whole line without its ending, and the length of `bytes` up to the end of that line.
pub(super) fn lines(bytes: &[u8]) -> impl Iterator<Item = (&[u8], usize)> {
    let whole = (bytes.split_inclusive(|byte| *byte == b'\n')).filter(|line| line.ends_with(b"\n"));
    whole.scan(0, |end, line| {
        *end += line.len();
        Some((line.trim_ascii_end(), *end))
    })
}

/// Whether `bytes` can still turn out to begin with `start`.
pub(super) fn may_begin(bytes: &[u8], start: &[u8]) -> bool {
    bytes
        .iter()
        .zip(start)
        .all(|(a, b)| a.eq_ignore_ascii_case(b))
}
