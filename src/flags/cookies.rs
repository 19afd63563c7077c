//! The Netscape file of cookies, as `curl -c` and browsers' extensions write it.

use std::cmp::Reverse;

use tlscost_engine::target;
use url::{Host, Url};

/// It marks a cookie, and no comment.
const HTTP_ONLY: &str = "#HttpOnly_";

pub struct CookieFile(Vec<Cookie>);

struct Cookie {
    /// In lower case, without a leading dot.
    domain: String,
    covers_subdomains: bool,
    path: String,
    is_secure: bool,
    /// 0 for a cookie that lasts as long as the browser runs.
    expires_unix_s: f64,
    name: String,
    value: String,
}

/// It repeats nothing of the line, which holds a secret.
#[derive(Debug, thiserror::Error)]
#[error(
    "line {0} is no cookie. A file of cookies has the form that curl -c writes: the domain, TRUE or \
     FALSE, the path, TRUE or FALSE, the expiry, the name and the value, with tabs between them"
)]
pub struct NoCookie(usize);

impl CookieFile {
    pub fn parse(text: &str) -> Result<Self, NoCookie> {
        let lines = text.lines().map(str::trim_start).zip(1..);
        let lines = lines.map(|(line, number)| (line.trim_start_matches(HTTP_ONLY), number));
        let cookies = lines
            .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'))
            .map(|(line, number)| Cookie::parse(line).ok_or(NoCookie(number)));
        let mut cookies: Vec<_> = cookies.collect::<Result<_, _>>()?;
        // curl's order. Of two cookies with one name, domain and path, the later one counts.
        cookies.reverse();
        let mut seen = std::collections::HashSet::new();
        cookies.retain(|it| seen.insert([&it.name, &it.domain, &it.path].map(String::clone)));
        cookies.sort_by_key(|it| Reverse([&it.path, &it.domain, &it.name].map(String::len)));
        Ok(Self(cookies))
    }

    /// The `name=value` of each cookie that a request for `url` carries.
    pub fn pairs_for(&self, url: &Url, now_unix_s: f64) -> Vec<String> {
        let is_fresh = |it: &&Cookie| it.expires_unix_s <= 0.0 || it.expires_unix_s > now_unix_s;
        let sent = self.0.iter().filter(is_fresh).filter(|it| it.is_for(url));
        sent.map(|it| format!("{}={}", it.name, it.value)).collect()
    }
}

impl Cookie {
    fn parse(line: &str) -> Option<Self> {
        let mut fields = line.split('\t').map(str::trim);
        let truth = |text: &str| text.to_ascii_lowercase().parse().ok();
        let cookie = Self {
            domain: fields.next()?.trim_start_matches('.').to_lowercase(),
            covers_subdomains: truth(fields.next()?)?,
            path: fields.next()?.to_owned(),
            is_secure: truth(fields.next()?)?,
            // Python leaves it empty where curl writes 0.
            expires_unix_s: match fields.next()? {
                "" => 0.0,
                number => number.parse().ok().filter(|it: &f64| it.is_finite())?,
            },
            name: fields.next()?.to_owned(),
            value: fields.next().unwrap_or_default().to_owned(),
        };
        fields.all(str::is_empty).then_some(cookie)
    }

    /// RFC 6265 section 5.4. As in curl and in browsers, this machine counts as secure.
    fn is_for(&self, url: &Url) -> bool {
        let host = target::host(url);
        let has_subdomains = self.covers_subdomains && matches!(url.host(), Some(Host::Domain(_)));
        let has_domain = (host.strip_suffix(&self.domain))
            .is_some_and(|rest| rest.is_empty() || (has_subdomains && rest.ends_with('.')));
        let has_path = (url.path().strip_prefix(self.path.trim_end_matches('/')))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        let is_secure = target::is_tls(url) || ["localhost", "127.0.0.1", "::1"].contains(&host);
        has_domain && has_path && (is_secure || !self.is_secure)
    }
}
