//! Reading a reply, as real servers send it.

use std::mem::MaybeUninit;
use std::time::Instant;

use httparse::{ParserConfig, Status};
use tlscost_model::text;

use super::framing::Framing;
use super::head::{Fields, HeadBuffer, MAX_FIELDS, decimal};
use super::{Error, Expect};

const MAX_INTERIM_REPLIES: u32 = 32;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reply {
    /// None for a raw transfer.
    pub status: Option<u16>,
    /// Where a redirect points.
    pub location: Option<String>,
    /// The value of each Set-Cookie.
    pub cookies: Vec<String>,
    pub body_bytes: u64,
    /// What came after the reply's end, and is no part of it (RFC 9112 section 6.3).
    pub excess_bytes: u64,
    /// Whether the connection can carry another request.
    pub keeps_alive: bool,
    /// When the first byte of the final response came.
    pub began: Option<Instant>,
}

pub struct ReplyReader {
    expect: Expect,
    head: HeadBuffer,
    body: Option<Framing>,
    interim_replies: u32,
    /// The reply had no length, so only the end of the stream ended it.
    pub ended_with_stream: bool,
    pub reply: Reply,
}

/// A connection's last head. Under load the next is nearly always the same, and comparing it takes
/// a tenth of the time that parsing does.
#[derive(Default)]
pub struct LastHead {
    bytes: Vec<u8>,
    status: Option<u16>,
    body_bytes: u64,
}

impl ReplyReader {
    pub fn new(expect: Expect) -> Self {
        let body = match expect {
            Expect::RawBytes(size) => Some(Framing::Length(size)),
            _ => None,
        };
        let reply = Reply {
            keeps_alive: true,
            ..Reply::default()
        };
        Self {
            expect,
            head: HeadBuffer::default(),
            body,
            interim_replies: 0,
            ended_with_stream: false,
            reply,
        }
    }

    pub fn is_done(&self) -> bool {
        self.body.as_ref().is_some_and(Framing::is_done)
    }

    /// Whether any byte has come, be it of an interim reply.
    pub fn has_begun(&self) -> bool {
        self.reply.began.is_some() || self.interim_replies > 0
    }

    /// The bytes of the body that are known to be left.
    pub fn bytes_left(&self) -> u64 {
        match self.body {
            Some(Framing::Length(left)) => left,
            _ => 0,
        }
    }

    /// Empty `bytes` are the end of the stream.
    pub fn feed(&mut self, mut bytes: &[u8], now: Instant) -> Result<(), Error> {
        if bytes.is_empty() {
            return self.end();
        }
        while !bytes.is_empty() && !self.is_done() {
            self.reply.began.get_or_insert(now);
            match &mut self.body {
                Some(body) => self.reply.body_bytes += body.consume(&mut bytes)?,
                None => self.feed_head(&mut bytes)?,
            }
        }
        // Bytes past the end would be taken for the next reply.
        self.reply.keeps_alive &= bytes.is_empty();
        self.reply.excess_bytes += bytes.len() as u64;
        Ok(())
    }

    /// As [`Self::feed`], for a connection that carries one request after another.
    pub fn feed_again(
        &mut self,
        bytes: &[u8],
        now: Instant,
        last: &mut LastHead,
    ) -> Result<(), Error> {
        let is_first_part = self.body.is_none() && self.head.is_empty();
        if !is_first_part || self.expect != Expect::Http || self.interim_replies > 0 {
            return self.feed(bytes, now);
        }
        if let Some(rest) = bytes.strip_prefix(&last.bytes[..])
            && !last.bytes.is_empty()
        {
            (self.reply.status, self.reply.began) = (last.status, Some(now));
            self.body = Some(Framing::Length(last.body_bytes));
            return if rest.is_empty() {
                Ok(())
            } else {
                self.feed(rest, now)
            };
        }
        self.feed(bytes, now)?;
        let reply = &self.reply;
        if let Some(Framing::Length(left)) = self.body
            && reply.keeps_alive
            && (reply.cookies.is_empty() && reply.location.is_none() && self.interim_replies == 0)
        {
            *last = LastHead {
                bytes: bytes[..bytes.len() - reply.body_bytes as usize].to_vec(),
                status: reply.status,
                body_bytes: reply.body_bytes + left,
            };
        }
        Ok(())
    }

    fn feed_head(&mut self, bytes: &mut &[u8]) -> Result<(), Error> {
        if let Expect::RawReceipt(size) = self.expect {
            if self
                .head
                .feed(bytes, |line| parse_receipt(line, size))?
                .is_some()
            {
                self.body = Some(Framing::Length(0));
            }
            return Ok(());
        }
        let Some((reply, framing)) = self.head.feed(bytes, parse_head)? else {
            return Ok(());
        };
        match reply.status {
            Some(101) => return Err(Error::Malformed("the server switched protocols".to_owned())),
            Some(100..200) if self.interim_replies == MAX_INTERIM_REPLIES => {
                return Err(Error::Malformed(format!(
                    "more than {MAX_INTERIM_REPLIES} interim replies"
                )));
            }
            Some(100..200) => {
                self.interim_replies += 1;
                self.reply.began = None;
                return Ok(());
            }
            Some(204 | 304) => self.body = Some(Framing::Length(0)),
            _ if self.expect == Expect::HttpHead => self.body = Some(Framing::Length(0)),
            _ => self.body = Some(framing.unwrap_or(Framing::UntilClose)),
        }
        self.reply = Reply {
            began: self.reply.began,
            ..reply
        };
        Ok(())
    }

    fn end(&mut self) -> Result<(), Error> {
        self.reply.keeps_alive = false;
        let received = self.reply.body_bytes;
        let cut = match &self.body {
            _ if self.is_done() => return Ok(()),
            Some(Framing::UntilClose) => {
                self.body = Some(Framing::Length(0));
                self.ended_with_stream = true;
                return Ok(());
            }
            Some(Framing::Length(left)) => format!("after {received} of {} bytes", received + left),
            Some(_) => format!("after {received} bytes, before the last chunk"),
            None if self.head.is_empty() => "before its first byte".to_owned(),
            None => "within its headers".to_owned(),
        };
        Err(Error::Truncated(format!(
            "the reply was truncated: the server closed {cut}"
        )))
    }
}

type Head = (Reply, Option<Framing>);

fn parse_head(bytes: &[u8]) -> Result<Option<(usize, Head)>, Error> {
    let mut fields = [const { MaybeUninit::uninit() }; MAX_FIELDS];
    let mut response = httparse::Response::new(&mut []);
    let parsed = ParserConfig::default()
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .allow_multiple_spaces_in_response_status_delimiters(true)
        .parse_response_with_uninit_headers(&mut response, bytes, &mut fields);
    let length = match parsed {
        Ok(Status::Complete(length)) => length,
        Ok(Status::Partial) => return Ok(None),
        Err(httparse::Error::TooManyHeaders) => return Err(Error::TooLarge),
        Err(_) if matches!(bytes, [21 | 22, 3, ..]) => {
            return Err(Error::Malformed(
                "the reply is TLS, not HTTP: use https://".to_owned(),
            ));
        }
        Err(error) => {
            // The peer may be quoting the request, whose query and headers are secret.
            let mut parts = bytes
                .trim_ascii_start()
                .split(|byte| b"?\r\n".contains(byte));
            let start = text::excerpt(parts.next().unwrap_or_default(), 40);
            return Err(Error::Malformed(format!(
                "the reply is malformed HTTP ({error}): it begins \"{start}\""
            )));
        }
    };
    if !matches!(response.code, Some(100..)) {
        return Err(Error::Malformed(
            "the reply's status is under 100".to_owned(),
        ));
    }
    let fields = Fields(response.headers);
    let redirects = matches!(response.code, Some(301 | 302 | 303 | 307 | 308));
    let location = fields.values("location").next().filter(|_| redirects);
    let reply = Reply {
        status: response.code,
        location: location.map(|value| String::from_utf8_lossy(value).into_owned()),
        cookies: fields
            .values("set-cookie")
            .map(|value| String::from_utf8_lossy(value).into_owned())
            .collect(),
        keeps_alive: fields.keeps_alive(response.version),
        ..Reply::default()
    };
    Ok(Some((length, (reply, fields.framing()?))))
}

fn parse_receipt(bytes: &[u8], size: u64) -> Result<Option<(usize, ())>, Error> {
    let Some(end) = bytes.iter().position(|byte| *byte == b'\n') else {
        return Ok(None);
    };
    if decimal(&bytes[..end]) != Some(size) {
        let answer = text::excerpt(&bytes[..end], 40);
        return Err(Error::Malformed(format!(
            "the lab answered \"{answer}\" to an upload of {size} bytes"
        )));
    }
    Ok(Some((end + 1, ())))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn read(wire: &[u8], part: usize) -> Result<Reply, Error> {
        let (mut reader, now) = (ReplyReader::new(Expect::Http), Instant::now());
        for bytes in wire.chunks(part).chain([&[][..]]) {
            reader.feed(bytes, now)?;
        }
        Ok(reader.reply)
    }

    const CHUNKED: &[u8] =
        b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n\
        3;x=y\r\nabc\r\nA\r\n0123456789\r\n0\r\nTrailer: 1\r\n\r\n";

    #[test]
    fn a_reply_reads_the_same_however_it_is_split() {
        for part in 1..=CHUNKED.len() {
            let reply = read(CHUNKED, part).unwrap();
            assert_eq!((reply.status, reply.body_bytes), (Some(200), 13), "{part}");
        }
    }

    #[test]
    fn a_remembered_head_changes_no_reply() {
        let wires: [&[u8]; 7] = [
            b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nab",
            b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nabEXTRA",
            b"HTTP/1.1 200 OK\r\nContent-Length: 21\r\n\r\n012345678901234567890",
            b"HTTP/1.1 204 No Content\r\n\r\n",
            b"HTTP/1.1 200 OK\r\nSet-Cookie: a=1\r\nContent-Length: 0\r\n\r\n",
            b"HTTP/1.1 500 Oh\r\nConnection: close\r\nContent-Length: 1\r\n\r\na",
            CHUNKED,
        ];
        let (mut last, now) = (LastHead::default(), Instant::now());
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let [mut plain, mut again] = [Expect::Http; 2].map(ReplyReader::new);
            for bytes in rng.choice(wires).unwrap().chunks(rng.usize(20..70)) {
                plain.feed(bytes, now).unwrap();
                again.feed_again(bytes, now, &mut last).unwrap();
            }
            assert!(again.is_done());
            assert_eq!(again.reply, plain.reply);
        }
    }

    #[test]
    fn every_cut_is_seen_as_one() {
        for length in 0..CHUNKED.len() {
            assert!(
                matches!(read(&CHUNKED[..length], 7), Err(Error::Truncated(_))),
                "{length}"
            );
        }
    }

    #[test]
    fn waiting_ends_at_the_final_response() {
        let (mut reader, start) = (ReplyReader::new(Expect::Http), Instant::now());
        let later = start + Duration::from_secs(1);
        reader
            .feed(b"HTTP/1.1 100 Continue\r\n\r\n", start)
            .unwrap();
        reader
            .feed(b"HTTP/1.1 204 No Content\r\n\r\n", later)
            .unwrap();
        assert_eq!((reader.is_done(), reader.reply.began), (true, Some(later)));
    }

    #[test]
    fn lengths_that_disagree_are_refused() {
        let wire = b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nab";
        assert!(matches!(read(wire, 100), Err(Error::Malformed(_))));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_damaged_reply_never_yields_more_than_was_sent(at in 0..CHUNKED.len(), byte: u8, part in 1..40_usize) {
            let mut wire = CHUNKED.to_vec();
            wire[at] = byte;
            if let Ok(reply) = read(&wire, part) {
                prop_assert!(reply.body_bytes < wire.len() as u64);
            }
        }
    }
}
