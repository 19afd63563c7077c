//! Reading the fields of a head that say how its message and its connection end.

use super::framing::Framing;
use crate::protocols::Error;
use crate::protocols::head::decimal;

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
