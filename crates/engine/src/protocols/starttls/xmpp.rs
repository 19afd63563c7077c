//! XMPP between a client and its server (RFC 6120 section 5).

use crate::protocols::dialogue::{Error, Turn, quote};

const START: &str = "<starttls xmlns='urn:ietf:params:xml:ns:xmpp-tls'/>";

pub fn turns(domain: &str, upgrades: bool) -> Vec<Turn> {
    let domain = (domain.replace('&', "&amp;").replace('<', "&lt;")).replace('\'', "&apos;");
    let header = format!(
        "<?xml version='1.0'?><stream:stream to='{domain}' version='1.0' xmlns='jabber:client' \
         xmlns:stream='http://etherx.jabber.org/streams'>"
    );
    if !upgrades {
        return vec![Turn::asking(header, features)];
    }
    let offer = Turn::asking(header, |bytes| match features(bytes)? {
        Some(end) if !tags(&bytes[..end]).any(|tag| tag.name == b"starttls") => {
            Err(Error::NotOffered)
        }
        length => Ok(length),
    });
    let start = Turn::asking(START, |bytes| {
        end_of(bytes, b"proceed", b"failure", Error::Refused)
    });
    vec![offer, start]
}

/// The server's own header and its features. White space may follow them, as it may any stanza.
fn features(bytes: &[u8]) -> Result<Option<usize>, Error> {
    let end = end_of(bytes, b"features", b"error", Error::Unwelcome)?;
    Ok(end.map(|end| bytes.len() - bytes[end..].trim_ascii_start().len()))
}

/// Where the element `wanted` ends, unless the element `unwanted` or the stream ends first.
fn end_of(
    bytes: &[u8],
    wanted: &[u8],
    unwanted: &[u8],
    failure: fn(String) -> Error,
) -> Result<Option<usize>, Error> {
    if !matches!(bytes.trim_ascii_start(), [] | [b'<', ..]) {
        return Err(Error::not("XMPP", bytes));
    }
    let last =
        tags(bytes).find(|tag| tag.closes && [wanted, unwanted, b"stream"].contains(&tag.name));
    match last {
        Some(tag) if tag.name == wanted => Ok(Some(tag.end)),
        Some(last) => {
            let first = tags(bytes).find(|tag| tag.name == unwanted && tag.start <= last.start);
            let start = first.map_or(last.start, |tag| tag.start);
            Err(failure(quote(&bytes[start..last.end])))
        }
        None => Ok(None),
    }
}

struct Tag<'a> {
    /// Without the prefix of its namespace.
    name: &'a [u8],
    /// It is an end tag, or an element with no content.
    closes: bool,
    start: usize,
    end: usize,
}

/// XMPP has no comments (RFC 6120 section 11.1), so every `<` begins a tag.
fn tags(bytes: &[u8]) -> impl Iterator<Item = Tag<'_>> {
    let find = |from: usize, wanted: u8| {
        Some(from + bytes[from..].iter().position(|byte| *byte == wanted)?)
    };
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = find(end, b'<')?;
        end = find(start, b'>')? + 1;
        let inner = &bytes[start + 1..end - 1];
        let mut words = inner.split(|byte| byte.is_ascii_whitespace() || *byte == b'/');
        let word = words.find(|word| !word.is_empty()).unwrap_or_default();
        Some(Tag {
            name: word.rsplit(|byte| *byte == b':').next().unwrap_or_default(),
            closes: inner.starts_with(b"/") || inner.ends_with(b"/"),
            start,
            end,
        })
    })
}
