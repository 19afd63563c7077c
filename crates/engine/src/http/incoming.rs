//! Reading a request at the lab: HTTP, or one of the raw transfers.

use std::mem::MaybeUninit;

use httparse::Status;

use super::Error;
use super::framing::Framing;
use super::head::{Fields, HeadBuffer, MAX_FIELDS, decimal};

/// What a port takes its first bytes for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax {
    /// A method is in capitals, so `?`, a digit, `a` to `f` or a newline begins a raw transfer.
    Any,
    Http,
    Raw,
    /// A raw upload of this many bytes, whatever they are.
    RawUpload(u64),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Incoming {
    Http {
        method: String,
        target: String,
        keeps_alive: bool,
        expects_continue: bool,
    },
    RawDownload(u64),
    RawUpload,
}

pub struct RequestReader {
    syntax: Syntax,
    head: HeadBuffer,
    parsed: Option<(Incoming, Framing)>,
    pub body_bytes: u64,
}

impl RequestReader {
    pub fn new(syntax: Syntax) -> Self {
        Self {
            syntax,
            head: HeadBuffer::default(),
            parsed: None,
            body_bytes: 0,
        }
    }

    /// Known once the head is in, maybe before the body.
    pub fn request(&self) -> Option<&Incoming> {
        self.parsed.as_ref().map(|(request, _)| request)
    }

    pub fn has_begun(&self) -> bool {
        self.parsed.is_some() || !self.head.is_empty()
    }

    pub fn is_done(&self) -> bool {
        self.parsed.as_ref().is_some_and(|(_, body)| body.is_done())
    }

    /// Takes this request's share off the front of `bytes`.
    pub fn feed(&mut self, bytes: &mut &[u8]) -> Result<(), Error> {
        if self.parsed.is_none() && !bytes.is_empty() {
            let syntax = self.syntax;
            self.parsed = self.head.feed(bytes, |head| parse(head, syntax))?;
        }
        if let Some((_, body)) = &mut self.parsed {
            self.body_bytes += body.consume(bytes)?;
        }
        Ok(())
    }
}

type Parsed = Option<(usize, (Incoming, Framing))>;

fn parse(bytes: &[u8], syntax: Syntax) -> Result<Parsed, Error> {
    let upload = |framing| Ok(Some((0, (Incoming::RawUpload, framing))));
    match (syntax, bytes) {
        (Syntax::RawUpload(size), _) => upload(Framing::Length(size)),
        (Syntax::Any | Syntax::Raw, [b'?', ..]) => parse_raw_download(bytes),
        (Syntax::Raw, _) | (Syntax::Any, [b'0'..=b'9' | b'a'..=b'f' | b'\n', ..]) => {
            upload(Framing::Line { has_ended: false })
        }
        _ => parse_http(bytes),
    }
}

fn parse_raw_download(bytes: &[u8]) -> Result<Parsed, Error> {
    let Some(end) = bytes.iter().position(|byte| *byte == b'\n') else {
        return Ok(None);
    };
    let size = decimal(bytes[1..end].trim_ascii()).ok_or_else(|| {
        Error::Malformed("a raw download is asked for with ?SIZE and a newline".to_owned())
    })?;
    Ok(Some((
        end + 1,
        (Incoming::RawDownload(size), Framing::Length(0)),
    )))
}

fn parse_http(bytes: &[u8]) -> Result<Parsed, Error> {
    let mut fields = [const { MaybeUninit::uninit() }; MAX_FIELDS];
    let mut request = httparse::Request::new(&mut []);
    let length = match request.parse_with_uninit_headers(bytes, &mut fields) {
        Ok(Status::Complete(length)) => length,
        Ok(Status::Partial) => return Ok(None),
        Err(httparse::Error::TooManyHeaders) => return Err(Error::TooLarge),
        Err(error) => {
            return Err(Error::Malformed(format!(
                "the request is malformed HTTP ({error})"
            )));
        }
    };
    let fields = Fields(request.headers);
    let body = match fields.framing()? {
        Some(Framing::UntilClose) => {
            return Err(Error::Malformed("the request's body has no end".to_owned()));
        }
        framing => framing.unwrap_or(Framing::Length(0)),
    };
    let incoming = Incoming::Http {
        method: request.method.unwrap_or_default().to_owned(),
        target: origin_form(request.path.unwrap_or_default()),
        keeps_alive: fields.keeps_alive(request.version),
        expects_continue: fields.has_token("expect", "100-continue"),
    };
    Ok(Some((length, (incoming, body))))
}

/// The path and query of a target that may be a whole URL (RFC 9112 section 3.2.2).
fn origin_form(target: &str) -> String {
    let after = |scheme: &str| {
        let (start, rest) = target.split_at_checked(scheme.len())?;
        start.eq_ignore_ascii_case(scheme).then_some(rest)
    };
    let Some(rest) = after("http://").or_else(|| after("https://")) else {
        return target.to_owned();
    };
    let path = rest.find(['/', '?']).map_or("", |start| &rest[start..]);
    format!("/{}", path.strip_prefix('/').unwrap_or(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(mut wire: &[u8]) -> (RequestReader, &[u8]) {
        let mut reader = RequestReader::new(Syntax::Any);
        reader.feed(&mut wire).unwrap();
        assert!(reader.is_done());
        (reader, wire)
    }

    #[test]
    fn a_pipelined_request_is_left_for_the_next_reader() {
        let (reader, rest) = read(b"POST / HTTP/1.1\r\nContent-Length: 3\r\n\r\nabcGET");
        assert_eq!((reader.body_bytes, rest), (3, &b"GET"[..]));
    }

    #[test]
    fn raw_transfers_are_told_from_http() {
        assert_eq!(
            read(b"?1024\n").0.request(),
            Some(&Incoming::RawDownload(1024))
        );
        let (upload, _) = read(b"0f\n");
        assert_eq!(
            (upload.request(), upload.body_bytes),
            (Some(&Incoming::RawUpload), 3)
        );
    }
}
