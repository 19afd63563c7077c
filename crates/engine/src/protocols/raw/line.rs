//! A request of any line protocol: a text to send, and the text that a good reply holds.

use std::borrow::Cow;
use std::str::FromStr;
use std::time::Instant;

use tlscost_model::text::excerpt;

use crate::payload::Message;
use crate::protocols::{Error, Reply, Request};

/// The most bytes of a text. It is searched for in every read.
const MAX_TEXT_BYTES: usize = 64 * 1024;
const QUOTED_BYTES: usize = 200;
/// A shorter word of a request is no password, and hiding it would garble a quoted reply.
const LEAST_SECRET_BYTES: usize = 3;

/// A text as the user types it, with the escapes of `printf`.
#[derive(Clone, Debug, Default)]
pub struct Text {
    bytes: Vec<u8>,
    /// It ended in `\c`: it is no line, so it gets no line ending and waits for none.
    is_bare: bool,
}

/// It repeats nothing of the text, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum TextError {
    #[error(r"a backslash must begin \r, \n, \t, \0, \xHH or \\, or stand in a final \c")]
    Escape,
    #[error("the text must have from 1 byte to 64 KiB")]
    Length,
}

impl FromStr for Text {
    type Err = TextError;

    fn from_str(typed: &str) -> Result<Self, TextError> {
        let (mut text, mut rest) = (Self::default(), typed.as_bytes());
        loop {
            let (byte, length) = match rest {
                [] | [b'\\', b'c'] => break,
                [b'\\', b'r', ..] => (b'\r', 2),
                [b'\\', b'n', ..] => (b'\n', 2),
                [b'\\', b't', ..] => (b'\t', 2),
                [b'\\', b'0', ..] => (0, 2),
                [b'\\', b'\\', ..] => (b'\\', 2),
                [b'\\', b'x', high, low, ..] => (
                    hex::decode([*high, *low]).map_err(|_| TextError::Escape)?[0],
                    4,
                ),
                [b'\\', ..] => return Err(TextError::Escape),
                [byte, ..] => (*byte, 1),
            };
            text.bytes.push(byte);
            rest = &rest[length..];
        }
        text.is_bare = !rest.is_empty();
        let fits = (1..=MAX_TEXT_BYTES).contains(&text.bytes.len());
        fits.then_some(text).ok_or(TextError::Length)
    }
}

/// What `--send`, `--expect` and `--greeting` ask for.
#[derive(Clone, Debug, Default)]
pub struct Script {
    /// Empty to hear what the server says unasked.
    request: Vec<u8>,
    /// Empty where any line will do.
    expected: Text,
    /// What a new connection must hear before the request leaves.
    greeting: Option<Text>,
}

impl Script {
    /// A request that is not a whole line gets CRLF, without which a server would only wait.
    pub fn new(request: Option<Text>, expected: Option<Text>, greeting: Option<Text>) -> Self {
        let request = request.map(|text| match text.is_bare || text.bytes.ends_with(b"\n") {
            true => text.bytes,
            false => [&text.bytes[..], b"\r\n"].concat(),
        });
        Self {
            request: request.unwrap_or_default(),
            expected: expected.unwrap_or_default(),
            greeting,
        }
    }

    pub fn request(&self) -> &[u8] {
        &self.request
    }

    pub fn awaits_greeting(&self) -> bool {
        self.greeting.is_some()
    }

    pub fn takes_any_line(&self) -> bool {
        self.expected.bytes.is_empty()
    }

    /// Whether the request has a command by which common protocols log in.
    pub fn logs_in(&self) -> bool {
        let logins = ["AUTH", "AUTHENTICATE", "LOGIN", "PASS"].map(str::as_bytes);
        (self.request.split(u8::is_ascii_whitespace))
            .any(|word| logins.iter().any(|login| word.eq_ignore_ascii_case(login)))
    }

    fn message(&self) -> Message {
        Message {
            head: self.request.clone(),
            ..Message::default()
        }
    }

    /// A server may repeat what it was sent, so every word of the request is hidden, but for a
    /// first one in capitals, which is a command.
    fn quote(&self, bytes: &[u8]) -> String {
        let words = self
            .request
            .split(|byte| *byte <= b' ' || b"\"'".contains(byte));
        let mut is_hidden = vec![false; bytes.len()];
        for (place, word) in words.enumerate() {
            let is_command = place == 0 && word.iter().all(u8::is_ascii_uppercase);
            if word.len() < LEAST_SECRET_BYTES || is_command {
                continue;
            }
            for start in 0..bytes.len() {
                let same = (bytes[start..].iter().zip(word))
                    .take_while(|(a, b)| a == b)
                    .count();
                // The quote, or the server's own, may cut a word short.
                if same == word.len()
                    || same >= 2 * LEAST_SECRET_BYTES
                    || start + same == QUOTED_BYTES
                {
                    is_hidden[start..start + same].fill(true);
                }
            }
        }
        let marked = Vec::from_iter(bytes.iter().copied().zip(is_hidden));
        let shown = marked
            .chunk_by(|a, b| a.1 && b.1)
            .flat_map(|run| match run[0] {
                (_, true) => b"***".to_vec(),
                (byte, false) => vec![byte],
            });
        format!("\"{}\"", excerpt(&Vec::from_iter(shown), usize::MAX))
    }
}

pub struct LineRequest {
    message: Message,
    script: Script,
}

impl LineRequest {
    pub fn new(script: &Script) -> Self {
        Self {
            message: script.message(),
            script: script.clone(),
        }
    }
}

impl Request for LineRequest {
    fn message(&self) -> &Message {
        &self.message
    }

    fn reply_bytes(&self) -> Option<u64> {
        None
    }

    fn script(&self) -> Option<&Script> {
        Some(&self.script)
    }
}

/// The client's side of one connection that follows a script.
pub struct LineClient {
    script: Script,
    awaits_greeting: bool,
    owes_request: bool,
    search: Search,
}

impl LineClient {
    pub fn new(script: &Script) -> Self {
        Self {
            script: script.clone(),
            awaits_greeting: script.awaits_greeting(),
            owes_request: false,
            search: Search::default(),
        }
    }

    pub fn begin<'a>(&mut self, request: &'a dyn Request) -> Cow<'a, Message> {
        self.search.restart();
        match self.awaits_greeting {
            true => Cow::default(),
            false => Cow::Borrowed(request.message()),
        }
    }

    /// All that comes with the reply's last line belongs to the reply.
    pub fn feed(&mut self, bytes: &[u8], now: Instant, reply: &mut Reply) -> Result<(), Error> {
        let is_cut = self.awaits_greeting || !self.search.is_found;
        if bytes.is_empty() && !reply.is_complete && is_cut {
            let state = self.shortfall().map(|state| format!("and {state}"));
            return Err(Error::Truncated(
                state.unwrap_or("before its first byte".to_owned()),
            ));
        }
        if let Some(greeting) = self
            .script
            .greeting
            .as_ref()
            .filter(|_| self.awaits_greeting)
        {
            if self.search.feed(bytes, greeting) {
                (self.awaits_greeting, self.owes_request) = (false, true);
                self.search.restart();
            }
            return Ok(());
        }
        reply.began.get_or_insert(now);
        reply.body_bytes += bytes.len() as u64;
        reply.is_complete |= bytes.is_empty() || self.search.feed(bytes, &self.script.expected);
        Ok(())
    }

    pub fn next_message(&mut self) -> Option<Message> {
        std::mem::take(&mut self.owes_request).then(|| self.script.message())
    }

    /// What has come in place of a good reply. None if nothing has.
    pub fn shortfall(&self) -> Option<String> {
        let came = self.script.quote(&self.search.start);
        let (what, wanted) = match &self.script.greeting {
            Some(greeting) if self.awaits_greeting => ("greeting", greeting),
            _ => ("reply", &self.script.expected),
        };
        let wanted = self
            .script
            .quote(&wanted.bytes[..wanted.bytes.len().min(QUOTED_BYTES)]);
        (!self.search.start.is_empty()).then(|| match self.search.is_found {
            true => {
                format!(r"the {what} {came} ends within a line (if it always does, end the text to wait for with \c)")
            }
            false => format!("the {what} {came} does not hold {wanted}"),
        })
    }
}

/// Looks for a text and the end of its line, in bounded memory however much comes.
#[derive(Default)]
struct Search {
    /// The first bytes, for a message.
    start: Vec<u8>,
    /// The last bytes, which may be the beginning of the text.
    window: Vec<u8>,
    is_found: bool,
}

impl Search {
    fn restart(&mut self) {
        self.start.clear();
        self.window.clear();
        self.is_found = false;
    }

    /// True once `wanted` has come, and no line is left unfinished. The rest of such a line would
    /// be taken for the next reply.
    fn feed(&mut self, bytes: &[u8], wanted: &Text) -> bool {
        let room = QUOTED_BYTES - self.start.len();
        self.start
            .extend_from_slice(&bytes[..bytes.len().min(room)]);
        if !self.is_found {
            self.window.extend_from_slice(bytes);
            self.is_found = memchr::memmem::find(&self.window, &wanted.bytes).is_some();
            let spent = self.window.len().saturating_sub(wanted.bytes.len());
            self.window.drain(..spent);
        }
        self.is_found && (wanted.is_bare || bytes.ends_with(b"\n"))
    }
}
