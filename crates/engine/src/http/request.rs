//! A request, built once and sent many times.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use super::Body;

/// A header whose name holds one of these is taken for a credential.
const CREDENTIAL_WORDS: [&str; 8] = [
    "auth",
    "cookie",
    "token",
    "secret",
    "key",
    "password",
    "session",
    "credential",
];

#[derive(Clone, Debug)]
pub struct Request {
    pub head: Vec<u8>,
    pub body: Body,
    pub expect: Expect,
}

/// What answers a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    Http,
    /// The reply to HEAD, whose length describes a body that is not sent.
    HttpHead,
    RawBytes(u64),
    /// A line with this number, the bytes that the lab received.
    RawReceipt(u64),
}

impl Request {
    /// As in curl, a header replaces the default of its name, and one without a value removes it.
    pub fn http(method: &str, url: &Url, headers: &[Header], body: Body) -> Self {
        let mut defaults = vec![
            (
                "Host",
                url[Position::BeforeHost..Position::AfterPort].to_owned(),
            ),
            ("User-Agent", "tlscost".to_owned()),
            ("Accept", "*/*".to_owned()),
        ];
        defaults.extend(basic_credentials(url).map(|value| ("Authorization", value)));
        match body {
            Body::Empty => {}
            Body::Filler(_) => {
                defaults.push(("Content-Type", "application/octet-stream".to_owned()))
            }
            _ => defaults.push((
                "Content-Type",
                "application/x-www-form-urlencoded".to_owned(),
            )),
        }
        if !matches!(body, Body::Empty) || matches!(method, "POST" | "PUT" | "PATCH") {
            defaults.push(("Content-Length", body.length().to_string()));
        }
        let mut head = format!(
            "{method} {} HTTP/1.1\r\n",
            &url[Position::BeforePath..Position::AfterQuery]
        );
        let kept = defaults
            .iter()
            .filter(|(name, _)| !headers.iter().any(|header| header.is(name)));
        let given = headers.iter().filter(|header| !header.value.is_empty());
        let fields = kept.map(|(name, value)| (*name, value));
        for (name, value) in fields.chain(given.map(|header| (header.name.as_str(), &header.value)))
        {
            head.extend([name, ": ", value, "\r\n"]);
        }
        head.push_str("\r\n");
        let expect = if method == "HEAD" {
            Expect::HttpHead
        } else {
            Expect::Http
        };
        Self {
            head: head.into_bytes(),
            body,
            expect,
        }
    }

    pub fn raw_download(size: u64) -> Self {
        Self {
            head: format!("?{size}\n").into_bytes(),
            body: Body::Empty,
            expect: Expect::RawBytes(size),
        }
    }

    /// The payload marks its own end, so that exactly `size` bytes are sent.
    pub fn raw_upload(size: u64) -> Self {
        Self {
            head: Vec::new(),
            body: Body::FillerLine(size),
            expect: Expect::RawReceipt(size),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub name: String,
    pub value: String,
}

impl Header {
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    pub fn is_credential(&self) -> bool {
        let name = self.name.to_ascii_lowercase();
        !self.value.is_empty() && CREDENTIAL_WORDS.iter().any(|word| name.contains(word))
    }

    /// Whether `text` may stand as a method or a header's name (RFC 9110 section 5.6.2).
    pub fn is_token(text: &str) -> bool {
        !text.is_empty()
            && text
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&b))
    }
}

impl FromStr for Header {
    type Err = String;

    /// Errors name the header but never its value, which may be a secret.
    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text
            .split_once(':')
            .filter(|(name, _)| Self::is_token(name.trim()))
            .ok_or("a header is written 'Name: value'")?;
        let header = Self {
            name: name.trim().to_owned(),
            value: value.trim().to_owned(),
        };
        if header.value.chars().any(|c| c.is_control() && c != '\t') {
            return Err(format!(
                "the header {} holds a line break or control character",
                header.name
            ));
        }
        if header.is("content-length") || header.is("transfer-encoding") {
            return Err(format!(
                "{} cannot be set: it follows from the body",
                header.name
            ));
        }
        Ok(header)
    }
}

fn basic_credentials(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    let login: Vec<u8> = percent_decode_str(&login).collect();
    Some(format!("Basic {}", BASE64_STANDARD.encode(login)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_replace_and_remove_defaults() {
        let url = Url::parse("https://a:p%40@[::1]:8443/x?y=1#z").unwrap();
        let headers = [
            "user-agent: probe".parse().unwrap(),
            "Accept:".parse().unwrap(),
        ];
        assert_eq!(
            String::from_utf8(Request::http("GET", &url, &headers, Body::Empty).head).unwrap(),
            "GET /x?y=1 HTTP/1.1\r\nHost: [::1]:8443\r\nAuthorization: Basic YTpwQA==\r\nuser-agent: probe\r\n\r\n"
        );
    }

    #[test]
    fn a_header_cannot_smuggle_another() {
        assert!("A: b\r\nC: d".parse::<Header>().is_err());
        assert!("A B: c".parse::<Header>().is_err());
    }
}
