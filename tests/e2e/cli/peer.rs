//! Scripted loopback servers, for replies that the lab would never give.

use std::io::{self, Read, Write};
use std::net::TcpStream;

use openssl::ssl::{Ssl, SslContext};

use crate::peers::chain::Signed;
use crate::support::Acceptor;

pub const HELLO: &str = "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello";

/// Its result for each connection is the request that came in.
pub struct Peer {
    /// With no slash at the end.
    pub url: String,
    pub port: u16,
    acceptor: Acceptor<String>,
}

impl Peer {
    pub fn start(
        scheme: &str,
        handle: impl Fn(TcpStream) -> String + Send + Sync + 'static,
    ) -> Self {
        let acceptor = Acceptor::start(handle);
        let port = acceptor.port;
        Self {
            url: format!("{scheme}://127.0.0.1:{port}"),
            port,
            acceptor,
        }
    }

    /// Answers each connection's first request with `reply`, and closes.
    pub fn replying(reply: impl Into<String>) -> Self {
        let reply = reply.into();
        Self::start("http", move |mut stream| answer(&mut stream, &reply))
    }

    /// Leaves the closing to the client, so only the reply's own framing can end it.
    pub fn replying_and_waiting(reply: impl Into<String>) -> Self {
        let reply = reply.into();
        Self::start("http", move |mut stream| {
            let request = answer(&mut stream, &reply);
            drain(&mut stream);
            request
        })
    }

    pub fn https(reply: impl Into<String>) -> Self {
        let (reply, context) = (
            reply.into(),
            self_signed("peer", 1).server_context().build(),
        );
        Self::start("https", move |stream| {
            answer_in_tls(&context, stream, &reply)
        })
    }

    pub fn requests(&self) -> Vec<String> {
        self.acceptor
            .results()
            .into_iter()
            .filter(|request| !request.is_empty())
            .collect()
    }
}

pub fn redirect_to(location: &str) -> String {
    format!(
        "HTTP/1.1 302 Found\r\nLocation: {location}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
    )
}

pub fn reply_with_body(bytes: usize) -> String {
    format!(
        "HTTP/1.1 200 OK\r\nContent-Length: {bytes}\r\n\r\n{}",
        "x".repeat(bytes)
    )
}

/// A request with its body, or nothing if the client sends none.
pub fn read_request(stream: &mut impl Read) -> String {
    let (mut request, mut byte) = (String::new(), [0]);
    while !request.ends_with("\r\n\r\n") {
        if stream.read_exact(&mut byte).is_err() {
            return String::new();
        }
        request.push(byte[0].into());
    }
    let length = header(&request, "content-length").map_or(0, |value| value.parse().unwrap());
    let _ = stream.take(length).read_to_string(&mut request);
    request
}

pub fn header<'a>(head: &'a str, name: &str) -> Option<&'a str> {
    let mut fields = head.lines().filter_map(|line| line.split_once(':'));
    fields
        .find(|(key, _)| key.eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim())
}

pub fn answer(stream: &mut (impl Read + Write), reply: &str) -> String {
    let request = read_request(stream);
    if !request.is_empty() {
        let _ = stream.write_all(reply.as_bytes());
    }
    request
}

pub fn answer_in_tls(context: &SslContext, stream: impl Read + Write, reply: &str) -> String {
    let Ok(mut stream) = Ssl::new(context).unwrap().accept(stream) else {
        return String::new();
    };
    let request = answer(&mut stream, reply);
    let _ = stream.shutdown();
    drain(&mut stream);
    request
}

/// Reads until the other side closes.
pub fn drain(stream: &mut impl Read) {
    let _ = io::copy(stream, &mut io::sink());
}

/// A certificate for `localhost` and 127.0.0.1 that the product had no part in making.
/// With negative `days_left` it has expired.
pub fn self_signed(common_name: &str, days_left: i64) -> Signed {
    // Named for its host, it is as `openssl req` makes it: without alternative names.
    let names = (!common_name.ends_with(".test"))
        .then_some(("subjectAltName", "DNS:localhost,IP:127.0.0.1"));
    Signed::new(&[common_name], names.as_slice(), 24 * days_left, None)
}
