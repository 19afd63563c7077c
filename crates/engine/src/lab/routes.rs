//! What the lab answers to a request.

use tlscost_model::settings::MAX_PAYLOAD_BYTES;

use super::Service;
use crate::http::{Body, Error, Incoming};

const TEXT_FIELDS: &str = "Content-Type: text/plain\r\n";
/// The cookie guards nothing: it is there so that a journey's later requests have a cookie's weight.
const LOGIN_FIELDS: &str =
    "Content-Type: text/plain\r\nSet-Cookie: session=0123456789abcdefghijklmnopqrstuv; Path=/\r\n";

pub struct Response {
    pub head: Vec<u8>,
    pub body: Body,
    pub keeps_alive: bool,
}

impl Response {
    pub fn raw(body: Body) -> Self {
        Self {
            head: Vec::new(),
            body,
            keeps_alive: true,
        }
    }

    /// `more_fields` are whole lines, the content type among them.
    fn http(status: &str, more_fields: &str, body: Body, keeps_alive: bool) -> Self {
        let head = format!(
            "HTTP/1.1 {status}\r\n{more_fields}Content-Length: {}\r\n\
             Cache-Control: no-store, no-transform\r\nConnection: {}\r\n\r\n",
            body.length(),
            if keeps_alive { "keep-alive" } else { "close" }
        );
        Self {
            head: head.into_bytes(),
            body,
            keeps_alive,
        }
    }
}

pub fn answer(request: &Incoming, uploaded: u64, service: &Service) -> Response {
    if let Some(response) = page(request, service) {
        return response;
    }
    match request {
        Incoming::RawUpload => Response::raw(line(uploaded)),
        Incoming::RawDownload(size @ ..=MAX_PAYLOAD_BYTES) => Response::raw(Body::Filler(*size)),
        Incoming::RawDownload(_) => Response {
            keeps_alive: false,
            ..Response::raw(Body::Empty)
        },
        Incoming::Http {
            method,
            target,
            keeps_alive,
            ..
        } => {
            let (status, body) = match method.as_str() {
                "GET" | "HEAD" => download(target, service.size),
                "POST" | "PUT" => ("200 OK", line(uploaded)),
                _ => (
                    "501 Not Implemented",
                    line("the lab takes GET, HEAD, POST and PUT"),
                ),
            };
            let logs_in = target.split('?').next() == Some("/login");
            let response = Response::http(
                status,
                if logs_in { LOGIN_FIELDS } else { TEXT_FIELDS },
                body,
                *keeps_alive,
            );
            if method == "HEAD" {
                Response {
                    body: Body::Empty,
                    ..response
                }
            } else {
                response
            }
        }
    }
}

pub fn refuse(error: &Error) -> Response {
    let status = match error {
        Error::TooLarge => "431 Request Header Fields Too Large",
        _ => "400 Bad Request",
    };
    Response::http(status, TEXT_FIELDS, line(error), false)
}

fn page(request: &Incoming, service: &Service) -> Option<Response> {
    let Incoming::Http {
        target,
        keeps_alive,
        ..
    } = request
    else {
        return None;
    };
    let (content_type, body) = service.pages.as_ref()?(target)?;
    Some(Response::http(
        "200 OK",
        &format!("Content-Type: {content_type}\r\n"),
        body,
        *keeps_alive,
    ))
}

fn download(target: &str, default_size: u64) -> (&'static str, Body) {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    if !matches!(
        path,
        "/" | "/get_response" | "/login" | "/display" | "/dashboard"
    ) {
        return ("404 Not Found", line("try /get_response?size=N"));
    }
    let size = query.split('&').find_map(|pair| pair.strip_prefix("size="));
    match size.map_or(Ok(default_size), str::parse) {
        Ok(size @ ..=MAX_PAYLOAD_BYTES) => ("200 OK", Body::Filler(size)),
        _ => (
            "400 Bad Request",
            line(format!(
                "size must be a whole number up to {MAX_PAYLOAD_BYTES}"
            )),
        ),
    }
}

fn line(text: impl std::fmt::Display) -> Body {
    Body::Bytes(format!("{text}\n").into_bytes().into())
}
