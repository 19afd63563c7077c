//! What to ask for, and what to ask for next when the answer is a redirect.

use base64::prelude::{BASE64_STANDARD, Engine};
use cookie_store::CookieStore;
use percent_encoding::percent_decode_str;
use tlscost_model::metric;
use tlscost_model::sample::{Cause, Fault};
use url::{Position, Url};

use super::header::{Header, Role};
use crate::payload::Body;
use crate::target;

/// A request before any version of HTTP has encoded it.
#[derive(Clone)]
pub struct Request {
    pub url: Url,
    pub method: String,
    /// The user's own.
    pub headers: Vec<Header>,
    pub body: Body,
}

impl Request {
    /// One without a body.
    pub fn new(method: &str, url: Url, headers: Vec<Header>) -> Self {
        Self {
            url,
            method: method.to_owned(),
            headers,
            body: Body::Empty,
        }
    }

    /// Every header to send, in curl's order. One that the user gave replaces the usual one of its
    /// name, and one without a value removes it.
    pub(crate) fn fields(&self) -> Vec<Header> {
        let content_type = match self.body {
            Body::Empty => None,
            Body::Filler(_) => Some("application/octet-stream".to_owned()),
            _ => Some("application/x-www-form-urlencoded".to_owned()),
        };
        let has_length =
            content_type.is_some() || matches!(&*self.method, "POST" | "PUT" | "PATCH");
        let length = self.body.length().to_string();
        let usual = |(name, default): (&str, Option<String>)| {
            let named = || self.headers.iter().filter(|header| header.is(name));
            let is_replaced = named().any(|header| header.role != Role::Usual);
            let default = default.map(|value| Header::new(name, value));
            named().next().cloned().or(default).filter(|_| !is_replaced)
        };
        let host = &self.url[Position::BeforeHost..Position::AfterPort];
        let first = [
            ("Host", Some(host.to_owned())),
            ("Authorization", basic_credentials(&self.url)),
            ("User-Agent", Some("tlscost".to_owned())),
            ("Accept", Some("*/*".to_owned())),
            ("Accept-Encoding", None),
            ("Referer", None),
            ("Cookie", None),
        ];
        let last = [
            ("Content-Length", has_length.then(|| length.clone())),
            ("Content-Type", content_type),
        ];
        let given = self
            .headers
            .iter()
            .filter(|header| header.role == Role::Given);
        let mut fields = Vec::from_iter(first.into_iter().filter_map(usual).chain(given.cloned()));
        fields.extend(last.into_iter().filter_map(usual));
        fields.sort_by_key(|field| !field.is("host"));
        // A step of a journey may have another body than the one that the user's header was for.
        for field in fields.iter_mut().filter(|field| field.is("content-length")) {
            field.value.clone_from(&length);
        }
        fields
    }

    /// The jar's cookies for this URL join any that the user gave.
    pub(super) fn with_cookies(mut self, jar: &CookieStore) -> Self {
        for (name, value) in jar.get_request_values(&self.url) {
            let pair = format!("{name}={value}");
            let is_cookie = |header: &&mut Header| header.is("cookie") && !header.value.is_empty();
            match self.headers.iter_mut().rfind(is_cookie) {
                Some(header) => header.value.extend(["; ", &pair]),
                None => self.headers.push(Header {
                    role: Role::Given,
                    ..Header::new("Cookie", pair)
                }),
            }
        }
        self
    }

    pub(super) fn redirected(&self, status: u16, location: &str) -> Result<Self, Fault> {
        let url = self
            .url
            .join(location)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| {
            Fault::new(
                metric::RECEIVE,
                Cause::Redirect,
                "the redirect leads to no HTTP URL",
            )
        })?;
        let mut next = Self {
            url,
            ..self.clone()
        };
        let stays = target::is_same_origin(&self.url, &next.url);
        if !stays {
            next.headers
                .retain(|header| !header.is_credential() && !header.is("host"));
        }
        // Credentials in a URL are the user's or none. These calls cannot fail on an HTTP URL.
        let _ = next
            .url
            .set_username(if stays { self.url.username() } else { "" });
        let _ = next.url.set_password(self.url.password().filter(|_| stays));
        // RFC 9110 section 15.4, as browsers and curl read it.
        if (status == 303 && self.method != "HEAD")
            || (matches!(status, 301 | 302) && self.method == "POST")
        {
            next.method = "GET".to_owned();
            next.body = Body::Empty;
            next.headers
                .retain(|header| !header.is("content-type") && !header.is("content-length"));
        }
        Ok(next)
    }
}

fn basic_credentials(url: &Url) -> Option<String> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    Some(basic(&Vec::from_iter(percent_decode_str(&login))))
}

/// The value of an Authorization header, for `user:password` (RFC 7617).
pub fn basic(login: &[u8]) -> String {
    format!("Basic {}", BASE64_STANDARD.encode(login))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocols::http1::encode;

    fn head_after(status: u16, location: &str) -> String {
        let request = Request {
            url: Url::parse("https://me:pw@a.test/x").unwrap(),
            method: "POST".to_owned(),
            headers: vec![
                "X-Api-Key: k".parse().unwrap(),
                "Accept-Language: fi".parse().unwrap(),
            ],
            body: Body::Filler(3),
        };
        String::from_utf8(encode(&request.redirected(status, location).unwrap())).unwrap()
    }

    #[test]
    fn credentials_stay_with_their_origin() {
        let home = head_after(307, "https://a.test/y");
        assert!(
            home.starts_with("POST /y") && home.contains("X-Api-Key") && home.contains("Basic")
        );
        for elsewhere in [
            "http://a.test/y",
            "https://a.test:444/y",
            "https://u:p@b.test/y",
        ] {
            let head = head_after(302, elsewhere);
            assert!(
                head.starts_with("GET /y") && head.contains("Accept-Language"),
                "{head}"
            );
            assert!(
                !head.contains("X-Api-Key") && !head.contains("Basic"),
                "{head}"
            );
        }
    }
}
