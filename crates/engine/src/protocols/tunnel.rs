//! An HTTP proxy, and the CONNECT that opens a tunnel through it (RFC 9110 section 9.3.6).

use std::str::FromStr;

use percent_encoding::percent_decode_str;
use url::Url;

use super::dialogue::{Error, Turn, lines, may_begin, quote};
use super::head::decimal;
use crate::{http, target};

/// As in curl.
const DEFAULT_PORT: u16 = 1080;

/// A proxy that the user named.
#[derive(Clone)]
pub struct Proxy {
    /// As sockets know it, without brackets.
    pub host: String,
    pub port: u16,
    /// `user:password`.
    pub login: Option<Vec<u8>>,
}

/// It repeats nothing of the text, which may hold a password.
#[derive(Debug, thiserror::Error)]
pub enum ProxyError {
    #[error("write [http://][USER:PASSWORD@]HOST[:PORT]")]
    Syntax,
    #[error("only an http:// proxy is supported, and no https:// or SOCKS one")]
    Scheme,
}

impl FromStr for Proxy {
    type Err = ProxyError;

    fn from_str(text: &str) -> Result<Self, ProxyError> {
        let (scheme, rest) = text
            .trim()
            .split_once("://")
            .unwrap_or(("http", text.trim()));
        if !scheme.eq_ignore_ascii_case("http") {
            return Err(ProxyError::Scheme);
        }
        // Under its own scheme the parser would drop port 80.
        let url = Url::parse(&format!("proxy://{rest}")).ok();
        let url = url.filter(|url| url.has_host() && matches!(url.path(), "" | "/"));
        let url = url.ok_or(ProxyError::Syntax)?;
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        Ok(Self {
            host: target::host(&url).to_owned(),
            port: url.port().unwrap_or(DEFAULT_PORT),
            login: (login != ":").then(|| percent_decode_str(&login).collect()),
        })
    }
}

impl Proxy {
    /// Without its login.
    pub fn shown(&self) -> String {
        format!("http://{}", place(&self.host, self.port))
    }

    /// Asks for a tunnel to the server of `url`, with the headers that curl sends.
    pub fn tunnel_to(&self, url: &Url) -> Turn {
        let place = place(target::host(url), target::port(url));
        let mut head = format!("CONNECT {place} HTTP/1.1\r\nHost: {place}\r\n");
        if let Some(login) = &self.login {
            head += &format!("Proxy-Authorization: {}\r\n", http::basic(login));
        }
        head += "User-Agent: tlscost\r\nProxy-Connection: Keep-Alive\r\n\r\n";
        Turn::asking(head, read_reply)
    }
}

fn place(host: &str, port: u16) -> String {
    match host.contains(':') {
        true => format!("[{host}]:{port}"),
        false => format!("{host}:{port}"),
    }
}

/// A reply that opens the tunnel has no body, whatever its headers say.
fn read_reply(bytes: &[u8]) -> Result<Option<usize>, Error> {
    let mut start = 0;
    for (_, end) in lines(bytes).filter(|(line, _)| line.is_empty()) {
        let first = lines(&bytes[start..]).next().unwrap_or_default().0;
        let status = first.split(|byte| *byte == b' ').nth(1).and_then(decimal);
        let advice = match status.filter(|_| first.starts_with(b"HTTP/1.")) {
            None => return Err(Error::not("HTTP", &bytes[start..])),
            Some(100..200) => {
                start = end;
                continue;
            }
            Some(200..300) => return Ok(Some(end)),
            Some(407) => ". It wants another login: see --proxy-user",
            Some(403 | 405) => ". It must allow CONNECT to this port",
            Some(_) => "",
        };
        let reason = format!("the proxy opened no tunnel: {}{advice}", quote(first));
        return Err(Error::NoTunnel(reason));
    }
    match may_begin(&bytes[start..], b"HTTP/1.") {
        true => Ok(None),
        false => Err(Error::not("HTTP", &bytes[start..])),
    }
}
