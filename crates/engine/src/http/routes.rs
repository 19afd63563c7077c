//! What the lab answers to an HTTP request.

use tlscost_model::settings::MAX_PAYLOAD_BYTES;

use crate::payload::Body;
use crate::protocols::{Content, DEFAULT_SIZE};

/// It guards nothing: it is there so that a journey's later requests have a cookie's weight.
const LOGIN_COOKIE: &str = "session=0123456789abcdefghijklmnopqrstuv; Path=/";

pub struct Answer {
    pub status: u16,
    pub content_type: &'static str,
    pub cookie: Option<&'static str>,
    pub body: Body,
}

impl Answer {
    pub fn text(status: u16, body: Body) -> Self {
        Self {
            status,
            content_type: "text/plain",
            cookie: None,
            body,
        }
    }
}

/// `target` is the path and the query.
pub fn answer(method: &str, target: &str, uploaded: u64, content: &Content) -> Answer {
    if let Some((content_type, body)) = content.pages.as_ref().and_then(|pages| pages(target)) {
        return Answer {
            content_type,
            ..Answer::text(200, body)
        };
    }
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let answer = match (method, path) {
        ("GET" | "HEAD", "/" | "/get_response" | "/login" | "/display" | "/dashboard") => {
            download(query, content.size.unwrap_or(DEFAULT_SIZE))
        }
        ("GET" | "HEAD", _) => Answer::text(404, Body::line("try /get_response?size=N")),
        ("POST" | "PUT", _) => Answer::text(200, Body::line(uploaded)),
        _ => Answer::text(501, Body::line("the lab takes GET, HEAD, POST and PUT")),
    };
    Answer {
        cookie: (path == "/login").then_some(LOGIN_COOKIE),
        ..answer
    }
}

fn download(query: &str, default_size: u64) -> Answer {
    let size = query.split('&').find_map(|pair| pair.strip_prefix("size="));
    match size.map_or(Ok(default_size), str::parse) {
        Ok(size @ ..=MAX_PAYLOAD_BYTES) => Answer::text(200, Body::Filler(size)),
        _ => {
            let reason = format!("size must be a whole number up to {MAX_PAYLOAD_BYTES}");
            Answer::text(400, Body::line(reason))
        }
    }
}
