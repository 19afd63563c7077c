//! The request flags, which mean what they mean in curl.

use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use tlscost_engine::client::Pin;
use tlscost_engine::http::Header;
use tlscost_engine::payload::Body;
use tlscost_model::UsageError;
use tlscost_model::settings::MAX_PAYLOAD_BYTES;

use super::peer::parse_server_name;

/// A pipe is copied to a temporary file, since every sample sends it again.
const MAX_PIPED_BYTES: u64 = 1 << 30;

#[derive(clap::Args)]
#[command(next_help_heading = "Request, as in curl")]
pub struct RequestFlags {
    /// The HTTP method
    #[arg(short = 'X', long, value_name = "METHOD", value_parser = parse_method)]
    pub request: Option<String>,

    /// A header, as 'Name: value'. May be repeated
    #[arg(short = 'H', long)]
    pub header: Vec<String>,

    /// The request's body: the text itself, @FILE, or @- for standard input
    #[arg(long, value_name = "DATA", allow_hyphen_values = true)]
    data_binary: Option<String>,

    /// Follow up to 10 redirects. Credentials do not go to another origin
    #[arg(short = 'L', long)]
    pub location: bool,

    /// Do not verify the server's certificate
    #[arg(short = 'k', long)]
    pub insecure: bool,

    /// Connect to this address for that host and port. May be repeated
    #[arg(long, value_name = "HOST:PORT:ADDRESS")]
    pub resolve: Vec<Pin>,

    /// The server name to send, and to verify the certificate against
    #[arg(long, value_name = "NAME", value_parser = parse_server_name)]
    pub sni: Option<String>,

    /// Allow credentials to go in plaintext to another machine
    #[arg(long)]
    pub allow_plaintext_credentials: bool,
}

impl RequestFlags {
    pub fn body(&self) -> Result<Option<Body>> {
        let body = self
            .data_binary
            .as_deref()
            .map(|data| match data.strip_prefix('@') {
                None => Ok(Body::Bytes(data.as_bytes().into())),
                Some("-") => spool(io::stdin()).context("cannot read the body from standard input"),
                Some(path) => open(path).with_context(|| format!("cannot read {path}")),
            });
        body.transpose()
    }
}

/// Checked here and not by the flag's parser, whose error would repeat the value.
pub fn parse_headers(flag: &str, texts: &[String]) -> Result<Vec<Header>, UsageError> {
    let headers: Result<_, _> = texts.iter().map(|text| text.parse::<Header>()).collect();
    headers.map_err(|reason| UsageError(format!("{flag}: {reason}")))
}

fn open(path: &str) -> Result<Body> {
    let file = File::open(path)?;
    let found = file.metadata()?;
    if !found.is_file() {
        return spool(file);
    }
    ensure!(
        found.len() <= MAX_PAYLOAD_BYTES,
        "the limit for a payload is 1TiB"
    );
    Ok(Body::File {
        file: Arc::new(file),
        length: found.len(),
    })
}

fn spool(source: impl Read) -> Result<Body> {
    let mut file = tempfile::tempfile()?;
    let length = io::copy(&mut source.take(MAX_PIPED_BYTES + 1), &mut file)?;
    ensure!(
        length <= MAX_PIPED_BYTES,
        "the limit for a piped body is 1GiB: put it in a file"
    );
    Ok(Body::File {
        file: Arc::new(file),
        length,
    })
}

fn parse_method(text: &str) -> Result<String, &'static str> {
    let method = Header::is_token(text).then(|| text.to_owned());
    method.ok_or("a method is one word, such as GET, HEAD, POST or PUT")
}
