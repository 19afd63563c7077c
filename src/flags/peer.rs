//! The flags by which `scan` and `check` reach a server.

use std::path::PathBuf;

use anyhow::Result;
use tlscost_engine::client::{Options, Pin};

use super::IdentityFlags;

const MAX_NAME_BYTES: usize = 253;

/// How `scan` and `check` find a server and judge its certificate.
#[derive(clap::Args)]
#[command(next_help_heading = "Connection, as in curl")]
pub struct PeerFlags {
    /// Connect to this address for that host and port. May be repeated
    #[arg(long, value_name = "HOST:PORT:ADDRESS")]
    resolve: Vec<Pin>,

    /// The server name to send, and to verify the certificate against
    #[arg(long, value_name = "NAME", value_parser = parse_server_name)]
    sni: Option<String>,

    /// Do not verify the server's certificate
    #[arg(short = 'k', long, overrides_with = "insecure")]
    insecure: bool,

    /// Trust these CA certificates, and no others (PEM or DER)
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,

    #[command(flatten)]
    identity: IdentityFlags,
}

impl PeerFlags {
    pub fn options(&self) -> Result<Options> {
        Ok(Options {
            pins: self.resolve.clone(),
            sni: self.sni.clone(),
            skips_verification: self.insecure,
            ca_file: self.cacert.clone(),
            identity: self.identity.load()?,
            ..Options::default()
        })
    }
}

/// Takes a name that fits into a ClientHello.
pub fn parse_server_name(text: &str) -> Result<String, &'static str> {
    let is_name = text.len() <= MAX_NAME_BYTES && text.bytes().all(|b| b.is_ascii_graphic());
    let name = is_name.then(|| text.to_owned());
    name.ok_or("a server name has up to 253 ASCII characters, and no spaces")
}
