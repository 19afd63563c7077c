//! A request's head as the list of fields that HTTP/2 and HTTP/3 send (RFC 9113 section 8.3).

use url::Position;

use super::{Header, Request};

/// These describe a connection of HTTP/1.1, and make a later version's request malformed.
const OF_CONNECTION: [&str; 4] = ["connection", "keep-alive", "proxy-connection", "upgrade"];

/// Each name and each value, after its length. [`fields_of`] reads them back.
pub fn encode_fields(request: &Request) -> Vec<u8> {
    let (url, headers) = (&request.url, request.fields());
    let mut head = Vec::new();
    let mut add = |name: &str, value: &str| {
        for text in [name, value] {
            head.extend((text.len() as u32).to_ne_bytes());
            head.extend(text.as_bytes());
        }
    };
    add(":method", &request.method);
    add(":scheme", url.scheme());
    if let Some(host) = headers.iter().find(|header| header.is("host")) {
        add(":authority", &host.value);
    }
    add(":path", &url[Position::BeforePath..Position::AfterQuery]);
    let is_sent = |header: &&Header| {
        !header.is("host")
            && !OF_CONNECTION.iter().any(|name| header.is(name))
            && (!header.is("te") || header.value.eq_ignore_ascii_case("trailers"))
    };
    for header in headers.iter().filter(is_sent) {
        add(&header.name.to_ascii_lowercase(), &header.value);
    }
    head
}

/// The names and values in a head that [`encode_fields`] made.
pub fn fields_of(mut head: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut next = move || {
        let (length, rest) = head.split_first_chunk()?;
        let text;
        (text, head) = rest.split_at(u32::from_ne_bytes(*length) as usize);
        Some(text)
    };
    std::iter::from_fn(move || Some((next()?, next()?)))
}
