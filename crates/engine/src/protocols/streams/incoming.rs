//! A request on a stream as the lab reads it, and the answer to it.

use std::borrow::Cow;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::http::routes;
use crate::payload::{Body, Parts};
use crate::protocols::head::{MAX_FIELDS, MAX_HEAD_BYTES};
use crate::protocols::{Content, Error, grpc};

/// What all streams together hold of their requests: paths, and messages that are to be echoed.
static HELD_BYTES: AtomicUsize = AtomicUsize::new(0);

/// A share of [`HELD_BYTES`], which is given back when it is dropped.
#[derive(Default)]
pub struct Held(usize);

impl Held {
    /// False if that would pass the limit.
    fn grow(&mut self, bytes: usize) -> bool {
        let fits = |held: usize| Some(held + bytes).filter(|all| *all <= grpc::MAX_HELD_BYTES);
        let has_grown = HELD_BYTES.fetch_update(Ordering::Relaxed, Ordering::Relaxed, fits);
        self.0 += has_grown.map_or(0, |_| bytes);
        has_grown.is_ok()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        HELD_BYTES.fetch_sub(self.0, Ordering::Relaxed);
    }
}

/// A request, as far as it has come.
#[derive(Default)]
pub struct Incoming {
    method: String,
    target: String,
    is_call: bool,
    field_bytes: usize,
    fields: usize,
    body_bytes: u64,
    /// Only of a call.
    body: Vec<u8>,
    held: Held,
    is_too_large: bool,
}

/// What to send on the request's stream.
pub struct Answer {
    /// With `:status` first.
    pub fields: Vec<(&'static str, Cow<'static, str>)>,
    /// None where the head ends the stream.
    pub body: Option<Parts>,
    pub trailers: &'static [(&'static str, &'static str)],
    /// To be kept as long as the body is.
    pub held: Held,
}

impl Incoming {
    /// Takes a field of the head or of the trailers. Its name is in lower case.
    pub fn field(&mut self, name: &[u8], value: &[u8]) {
        self.field_bytes += name.len() + value.len();
        self.fields += 1;
        let kept = match name {
            _ if self.has_large_head() => return,
            b":method" => &mut self.method,
            b":path" => &mut self.target,
            b"content-type" => return self.is_call = grpc::is_content_type(value),
            _ => return,
        };
        if self.held.grow(value.len()) {
            *kept = String::from_utf8_lossy(value).into_owned();
        } else {
            self.is_too_large = true;
        }
    }

    /// Whether to answer as soon as its body begins. A call to a method that the lab lacks may be a
    /// streaming one, as reflection is, and then would never end.
    pub fn is_refused_at_once(&self) -> bool {
        self.is_call && self.body_bytes == 0 && !grpc::is_echo(&self.target)
    }

    /// Takes a part of the body.
    pub fn data(&mut self, bytes: &[u8]) {
        self.body_bytes += bytes.len() as u64;
        if !self.is_call || self.is_too_large {
            return;
        }
        if self.held.grow(bytes.len()) {
            self.body.extend_from_slice(bytes);
        } else {
            (self.body, self.held) = Default::default();
            self.is_too_large = true;
        }
    }

    /// For a request that has come whole.
    pub fn answer(self, content: &Content) -> Answer {
        let answer = if self.has_large_head() {
            routes::Answer::text(431, Body::line(Error::TooLarge))
        } else if self.is_call {
            let body = Some(self.body).filter(|_| !self.is_too_large);
            return grpc::answer(&self.target, body, self.held);
        } else if self.is_too_large {
            routes::Answer::text(503, Body::line("the lab holds too many requests"))
        } else {
            routes::answer(&self.method, &self.target, self.body_bytes, content)
        };
        let length = answer.body.length();
        let mut fields = Vec::with_capacity(5);
        fields.push((":status", answer.status.to_string().into()));
        fields.push(("content-type", answer.content_type.into()));
        fields.extend(answer.cookie.map(|cookie| ("set-cookie", cookie.into())));
        fields.push(("content-length", length.to_string().into()));
        fields.push(("cache-control", "no-store, no-transform".into()));
        Answer {
            fields,
            body: (length > 0 && self.method != "HEAD").then(|| Parts::new(&[], answer.body)),
            trailers: &[],
            held: Held::default(),
        }
    }

    fn has_large_head(&self) -> bool {
        self.field_bytes > MAX_HEAD_BYTES || self.fields > MAX_FIELDS
    }
}
