//! Writing a request, and reading a reply as real servers send it.

use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::time::Instant;

use httparse::{ParserConfig, Status};
use tlscost_model::text;
use url::Position;

use super::fields::Fields;
use super::framing::Framing;
use crate::http;
use crate::payload::Message;
use crate::protocols::head::{HeadBuffer, MAX_FIELDS};
use crate::protocols::{Client, Error, Reply, Request};

const MAX_INTERIM_REPLIES: u32 = 32;

/// The request line and the headers.
pub fn encode(request: &http::Request) -> Vec<u8> {
    let target = &request.url[Position::BeforePath..Position::AfterQuery];
    let mut head = format!("{} {target} HTTP/1.1\r\n", request.method);
    for field in request.fields() {
        let colon = if field.value.is_empty() { ":" } else { ": " };
        head.extend([&field.name, colon, &field.value, "\r\n"]);
    }
    (head + "\r\n").into_bytes()
}

#[derive(Default)]
pub struct Http1Client {
    reader: ReplyReader,
    last_head: LastHead,
}

/// A connection's last head. Under load the next is nearly always the same, and comparing it takes
/// a tenth of the time that parsing does.
#[derive(Default)]
struct LastHead {
    bytes: Vec<u8>,
    status: Option<u16>,
    body_bytes: u64,
}

impl Client for Http1Client {
    fn begin<'a>(&mut self, request: &'a dyn Request) -> Cow<'a, Message> {
        let message = request.message();
        self.reader = ReplyReader {
            answers_head: message.head.starts_with(b"HEAD "),
            ..ReplyReader::default()
        };
        Cow::Borrowed(message)
    }

    fn feed(&mut self, bytes: &[u8], now: Instant, reply: &mut Reply) -> Result<(), Error> {
        let reader = &self.reader;
        let is_first_part = reader.body.is_none() && reader.head.is_empty();
        if is_first_part && !reader.answers_head && reader.interim_replies == 0 {
            self.feed_first_part(bytes, now, reply)?;
        } else {
            self.reader.feed(bytes, now, reply)?;
        }
        reply.is_complete = self.reader.is_done();
        reply.declines_upload = reply.is_complete && reply.status >= Some(300);
        reply.bytes_left = match self.reader.body {
            Some(Framing::Length(left)) => left,
            _ => 0,
        };
        Ok(())
    }
}

impl Http1Client {
    fn feed_first_part(
        &mut self,
        bytes: &[u8],
        now: Instant,
        reply: &mut Reply,
    ) -> Result<(), Error> {
        let Self { reader, last_head } = self;
        if let Some(rest) = bytes.strip_prefix(&last_head.bytes[..])
            && !last_head.bytes.is_empty()
        {
            (reply.status, reply.began) = (last_head.status, Some(now));
            reader.body = Some(Framing::Length(last_head.body_bytes));
            return if rest.is_empty() {
                Ok(())
            } else {
                reader.feed(rest, now, reply)
            };
        }
        reader.feed(bytes, now, reply)?;
        if let Some(Framing::Length(left)) = reader.body
            && reply.keeps_alive
            && (reply.cookies.is_empty() && reply.location.is_none() && reader.interim_replies == 0)
        {
            *last_head = LastHead {
                bytes: bytes[..bytes.len() - reply.body_bytes as usize].to_vec(),
                status: reply.status,
                body_bytes: reply.body_bytes + left,
            };
        }
        Ok(())
    }
}

#[derive(Default)]
struct ReplyReader {
    /// The length in a reply to HEAD describes a body that is not sent.
    answers_head: bool,
    head: HeadBuffer,
    body: Option<Framing>,
    interim_replies: u32,
}

impl ReplyReader {
    fn is_done(&self) -> bool {
        self.body.as_ref().is_some_and(Framing::is_done)
    }

    fn feed(&mut self, mut bytes: &[u8], now: Instant, reply: &mut Reply) -> Result<(), Error> {
        if bytes.is_empty() {
            return self.end(reply);
        }
        while !bytes.is_empty() && !self.is_done() {
            reply.began.get_or_insert(now);
            match &mut self.body {
                Some(body) => reply.body_bytes += body.consume(&mut bytes)?,
                None => self.feed_head(&mut bytes, reply)?,
            }
        }
        reply.note_excess(bytes);
        Ok(())
    }

    fn feed_head(&mut self, bytes: &mut &[u8], reply: &mut Reply) -> Result<(), Error> {
        let Some((head, framing)) = self.head.feed(bytes, parse_head)? else {
            return Ok(());
        };
        match head.status {
            Some(101) => return Err(Error::Malformed("the server switched protocols".to_owned())),
            Some(100..200) if self.interim_replies == MAX_INTERIM_REPLIES => {
                return Err(Error::Malformed(format!(
                    "more than {MAX_INTERIM_REPLIES} interim replies"
                )));
            }
            Some(100..200) => {
                self.interim_replies += 1;
                reply.began = None;
                return Ok(());
            }
            Some(204 | 304) => self.body = Some(Framing::Length(0)),
            _ if self.answers_head => self.body = Some(Framing::Length(0)),
            _ => self.body = Some(framing.unwrap_or(Framing::UntilClose)),
        }
        *reply = Reply {
            began: reply.began,
            ..head
        };
        Ok(())
    }

    fn end(&mut self, reply: &mut Reply) -> Result<(), Error> {
        reply.keeps_alive = false;
        let received = reply.body_bytes;
        Err(Error::Truncated(match &self.body {
            _ if self.is_done() => return Ok(()),
            Some(Framing::UntilClose) => {
                self.body = Some(Framing::Length(0));
                reply.ended_with_stream = true;
                return Ok(());
            }
            Some(Framing::Length(left)) => format!("after {received} of {} bytes", received + left),
            Some(_) => format!("after {received} bytes, before the last chunk"),
            None if self.head.is_empty() => "before its first byte".to_owned(),
            None => "within its headers".to_owned(),
        }))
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
        // A SETTINGS frame.
        Err(_) if matches!(bytes, [0, 0, _, 4, 0, 0, 0, 0, 0, ..]) => {
            return Err(Error::OtherProtocol(
                "the server answered in HTTP/2, not in HTTP/1: use --http2".to_owned(),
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
    let location = fields
        .values("location")
        .next()
        .filter(|_| http::is_redirect(response.code));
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

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn read(wire: &[u8], part: usize) -> Result<Reply, Error> {
        let (mut client, mut reply) = (Http1Client::default(), Reply::awaited());
        for bytes in wire.chunks(part).chain([&[][..]]) {
            client.feed(bytes, Instant::now(), &mut reply)?;
        }
        Ok(reply)
    }

    const CHUNKED: &[u8] =
        b"HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n\
        3;x=y\r\nabc\r\nA\r\n0123456789\r\n0\r\nTrailer: 1\r\n\r\n";

    #[test]
    fn headers_replace_and_remove_defaults() {
        let url = url::Url::parse("https://a:p%40@[::1]:8443/x?y=1#z").unwrap();
        let headers = [
            "user-agent: probe".parse().unwrap(),
            "Accept:".parse().unwrap(),
        ];
        assert_eq!(
            String::from_utf8(encode(&http::Request::new("GET", url, headers.to_vec()))).unwrap(),
            "GET /x?y=1 HTTP/1.1\r\nHost: [::1]:8443\r\nAuthorization: Basic YTpwQA==\r\nuser-agent: probe\r\n\r\n"
        );
    }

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
        let (mut used, now) = (Http1Client::default(), Instant::now());
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (mut fresh, mut plain, mut again) =
                (Http1Client::default(), Reply::awaited(), Reply::awaited());
            used.reader = ReplyReader::default();
            for bytes in rng.choice(wires).unwrap().chunks(rng.usize(20..70)) {
                fresh.feed(bytes, now, &mut plain).unwrap();
                used.feed(bytes, now, &mut again).unwrap();
            }
            assert!(again.is_complete);
            assert_eq!(again, plain);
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
        let (mut client, mut reply, start) =
            (Http1Client::default(), Reply::awaited(), Instant::now());
        let later = start + Duration::from_secs(1);
        client
            .feed(b"HTTP/1.1 100 Continue\r\n\r\n", start, &mut reply)
            .unwrap();
        client
            .feed(b"HTTP/1.1 204 No Content\r\n\r\n", later, &mut reply)
            .unwrap();
        assert_eq!((reply.is_complete, reply.began), (true, Some(later)));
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
