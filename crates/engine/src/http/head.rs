//! Collecting a message's head from parts, and reading its framing fields.

use super::framing::Framing;
use super::{Error, MAX_HEAD_BYTES};

pub const MAX_FIELDS: usize = 256;

/// Holds the start of a head until the rest comes. A head that comes whole is never copied.
#[derive(Default)]
pub struct HeadBuffer(Vec<u8>);

impl HeadBuffer {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `parse` gives the head's length and value once it is whole. The head leaves `bytes`.
    pub fn feed<T>(
        &mut self,
        bytes: &mut &[u8],
        parse: impl Fn(&[u8]) -> Result<Option<(usize, T)>, Error>,
    ) -> Result<Option<T>, Error> {
        let held = self.0.len();
        let part = &bytes[..bytes.len().min(MAX_HEAD_BYTES - held)];
        let parsed = if held == 0 {
            parse(part)?
        } else {
            self.0.extend_from_slice(part);
            // A head ends with a line, so parsing again without one would be wasted.
            if part.contains(&b'\n') {
                parse(&self.0)?
            } else {
                None
            }
        };
        if let Some((length, value)) = parsed {
            *bytes = &bytes[length - held..];
            self.0 = Vec::new();
            return Ok(Some(value));
        }
        if held == 0 {
            self.0.extend_from_slice(part);
        }
        *bytes = &[];
        if self.0.len() == MAX_HEAD_BYTES {
            Err(Error::TooLarge)
        } else {
            Ok(None)
        }
    }
}

pub struct Fields<'a>(pub &'a [httparse::Header<'a>]);

impl<'a> Fields<'a> {
    pub fn values(&self, name: &'static str) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let named = self
            .0
            .iter()
            .filter(move |field| field.name.eq_ignore_ascii_case(name));
        named.map(|field| field.value.trim_ascii())
    }

    pub fn has_token(&self, name: &'static str, token: &str) -> bool {
        self.tokens(name)
            .any(|found| found.eq_ignore_ascii_case(token.as_bytes()))
    }

    pub fn keeps_alive(&self, minor_version: Option<u8>) -> bool {
        match minor_version {
            Some(0) => self.has_token("connection", "keep-alive"),
            _ => !self.has_token("connection", "close"),
        }
    }

    /// None where the fields do not say how the body ends (RFC 9112 section 6.3).
    pub fn framing(&self) -> Result<Option<Framing>, Error> {
        if let Some(coding) = self.tokens("transfer-encoding").last() {
            let is_chunked = coding.eq_ignore_ascii_case(b"chunked");
            return Ok(Some(if is_chunked {
                Framing::chunked()
            } else {
                Framing::UntilClose
            }));
        }
        let mut lengths = self.tokens("content-length").map(decimal);
        match lengths.next() {
            None => Ok(None),
            Some(Some(length)) if lengths.all(|other| other == Some(length)) => {
                Ok(Some(Framing::Length(length)))
            }
            Some(_) => Err(Error::Malformed(
                "Content-Length is not one whole number".to_owned(),
            )),
        }
    }

    fn tokens(&self, name: &'static str) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        self.values(name)
            .flat_map(|value| value.split(|byte| *byte == b','))
            .map(<[u8]>::trim_ascii)
    }
}

/// Digits alone: no sign, no space.
pub fn decimal(digits: &[u8]) -> Option<u64> {
    let text = std::str::from_utf8(digits).ok()?;
    text.parse().ok().filter(|_| !text.starts_with('+'))
}
