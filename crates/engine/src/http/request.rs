//! What to ask for, and what to ask for next when the answer is a redirect.

use base64::prelude::{BASE64_STANDARD, Engine};
use cookie_store::CookieStore;
use percent_encoding::percent_decode_str;
use tlscost_model::metric;
use tlscost_model::sample::{Cause, Fault};
use url::{Position, Url};

use super::Header;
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

    /// Every header to send. As in curl, one of the user's replaces the default of its name, and
    /// one without a value removes it.
    pub(crate) fn fields(&self) -> Vec<Header> {
        let mut fields = vec![
            Header::new("Host", &self.url[Position::BeforeHost..Position::AfterPort]),
            Header::new("User-Agent", "tlscost"),
            Header::new("Accept", "*/*"),
        ];
        fields
            .extend(basic_credentials(&self.url).map(|value| Header::new("Authorization", value)));
        let content_type = match self.body {
            Body::Empty => None,
            Body::Filler(_) => Some("application/octet-stream"),
            _ => Some("application/x-www-form-urlencoded"),
        };
        fields.extend(content_type.map(|value| Header::new("Content-Type", value)));
        if content_type.is_some() || matches!(&*self.method, "POST" | "PUT" | "PATCH") {
            fields.push(Header::new(
                "Content-Length",
                self.body.length().to_string(),
            ));
        }
        fields.retain(|field| !self.headers.iter().any(|header| header.is(&field.name)));
        let given = self
            .headers
            .iter()
            .filter(|header| !header.value.is_empty());
        fields.extend(given.cloned());
        fields
    }

    /// The jar's cookies for this URL join any that the user gave.
    pub(super) fn with_cookies(mut self, jar: &CookieStore) -> Self {
        for (name, value) in jar.get_request_values(&self.url) {
            let pair = format!("{name}={value}");
            let is_cookie = |header: &&mut Header| header.is("cookie") && !header.value.is_empty();
            match self.headers.iter_mut().find(is_cookie) {
                Some(header) => header.value.extend(["; ", &pair]),
                None => self.headers.push(Header::new("Cookie", pair)),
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
            next.headers.retain(|header| !header.is("content-type"));
        }
        Ok(next)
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
