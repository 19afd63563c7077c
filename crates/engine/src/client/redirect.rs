//! What to ask for, and what to ask for next when the answer is a redirect.

use cookie_store::CookieStore;
use tlscost_model::metric;
use tlscost_model::sample::{Cause, Fault};
use url::Url;

use crate::http::{Body, Header, Request, target};

pub const MAX_REDIRECTS: usize = 10;

#[derive(Clone)]
pub struct Ask {
    pub url: Url,
    pub method: String,
    pub headers: Vec<Header>,
    pub body: Body,
}

impl Ask {
    /// The jar's cookies for this URL join any that the user gave.
    pub fn request(&self, jar: Option<&CookieStore>) -> Request {
        let mut headers = self.headers.clone();
        for (name, value) in jar.iter().flat_map(|jar| jar.get_request_values(&self.url)) {
            let pair = format!("{name}={value}");
            match headers
                .iter_mut()
                .find(|header| header.is("cookie") && !header.value.is_empty())
            {
                Some(header) => header.value.extend(["; ", &pair]),
                None => headers.push(Header {
                    name: "Cookie".to_owned(),
                    value: pair,
                }),
            }
        }
        Request::http(&self.method, &self.url, &headers, self.body.clone())
    }

    pub fn redirected(&self, status: u16, location: &str) -> Result<Self, Fault> {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn head_after(status: u16, location: &str) -> String {
        let ask = Ask {
            url: Url::parse("https://me:pw@a.test/x").unwrap(),
            method: "POST".to_owned(),
            headers: vec![
                "X-Api-Key: k".parse().unwrap(),
                "Accept-Language: fi".parse().unwrap(),
            ],
            body: Body::Filler(3),
        };
        String::from_utf8(ask.redirected(status, location).unwrap().request(None).head).unwrap()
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
