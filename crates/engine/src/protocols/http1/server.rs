//! Reading a request at the lab, and writing the answer.

use std::mem::MaybeUninit;

use httparse::Status;

use super::fields::Fields;
use super::framing::Framing;
use crate::http::routes::{self, Answer};
use crate::payload::{Body, Message};
use crate::protocols::head::{HeadBuffer, MAX_FIELDS};
use crate::protocols::{Content, Error, Kind, Response, Server};

pub struct Http1Server {
    content: Content,
    head: HeadBuffer,
    /// Known once the head is in, maybe before the body.
    request: Option<Incoming>,
}

struct Incoming {
    method: String,
    target: String,
    keeps_alive: bool,
    /// The client waits to be told to send its body.
    expects_continue: bool,
    body: Framing,
    body_bytes: u64,
}

impl Server for Http1Server {
    fn feed(&mut self, bytes: &mut &[u8]) -> Option<Response> {
        self.read(bytes).unwrap_or_else(|error| Some(reject(error)))
    }

    fn is_mid_request(&self) -> bool {
        self.request.is_some() || !self.head.is_empty()
    }
}

impl Http1Server {
    pub fn new(content: &Content) -> Self {
        Self {
            content: content.clone(),
            head: HeadBuffer::default(),
            request: None,
        }
    }

    fn read(&mut self, bytes: &mut &[u8]) -> Result<Option<Response>, Error> {
        if self.request.is_none() && !bytes.is_empty() {
            self.request = self.head.feed(bytes, parse_head)?;
        }
        let Some(request) = &mut self.request else {
            return Ok(None);
        };
        request.body_bytes += request.body.consume(bytes)?;
        if !request.body.is_done() {
            return Ok(std::mem::take(&mut request.expects_continue).then(invite_body));
        }
        let keeps_alive = request.keeps_alive;
        let answer = routes::answer(
            &request.method,
            &request.target,
            request.body_bytes,
            &self.content,
        );
        let mut message = encode(answer, keeps_alive);
        if request.method == "HEAD" {
            message.body = Body::Empty;
        }
        self.request = None;
        let kind = Kind::Reply { keeps_alive };
        Ok(Some(Response { message, kind }))
    }
}

fn invite_body() -> Response {
    Response {
        message: Message {
            head: b"HTTP/1.1 100 Continue\r\n\r\n".to_vec(),
            body: Body::Empty,
        },
        kind: Kind::Interim,
    }
}

pub fn reject(error: Error) -> Response {
    let status = if error == Error::TooLarge { 431 } else { 400 };
    Response {
        message: encode(Answer::text(status, Body::line(&error)), false),
        kind: Kind::Rejection(error),
    }
}

fn encode(answer: Answer, keeps_alive: bool) -> Message {
    let Answer {
        status,
        content_type,
        cookie,
        body,
    } = answer;
    let reason = match status {
        200 => "OK",
        404 => "Not Found",
        431 => "Request Header Fields Too Large",
        501 => "Not Implemented",
        _ => "Bad Request",
    };
    let cookie = cookie.map_or(String::new(), |cookie| format!("Set-Cookie: {cookie}\r\n"));
    let head = format!(
        "HTTP/1.1 {status} {reason}\r\nContent-Type: {content_type}\r\n{cookie}Content-Length: {}\r\n\
         Cache-Control: no-store, no-transform\r\nConnection: {}\r\n\r\n",
        body.length(),
        if keeps_alive { "keep-alive" } else { "close" }
    );
    Message {
        head: head.into_bytes(),
        body,
    }
}

fn parse_head(bytes: &[u8]) -> Result<Option<(usize, Incoming)>, Error> {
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
    let incoming = Incoming {
        method: request.method.unwrap_or_default().to_owned(),
        target: origin_form(request.path.unwrap_or_default()),
        keeps_alive: fields.keeps_alive(request.version),
        expects_continue: fields.has_token("expect", "100-continue"),
        body,
        body_bytes: 0,
    };
    Ok(Some((length, incoming)))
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
