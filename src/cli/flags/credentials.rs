//! The flags for certificates and keys, at either end.

use std::path::PathBuf;

use anyhow::Result;

use crate::model::UsageError;
use crate::tls::{Identity, Psk};

const MAX_PSK_BYTES: usize = 256;
const MAX_IDENTITY_BYTES: usize = 128;

#[derive(clap::Args)]
#[command(next_help_heading = "Certificates and keys")]
pub struct CredentialFlags {
    /// Trust these CA certificates, and no others, for the peer (PEM or DER)
    #[arg(long, value_name = "FILE")]
    pub cacert: Option<PathBuf>,

    /// Our own certificate, followed by its chain (PEM or DER)
    #[arg(long, value_name = "FILE")]
    pub cert: Option<PathBuf>,

    /// Its private key, if that is in another file
    #[arg(long, value_name = "FILE", requires = "cert")]
    key: Option<PathBuf>,

    /// A pre-shared key, in hex
    #[arg(long, value_name = "HEX")]
    pub psk: Option<String>,

    /// The name of the pre-shared key [default: tlscost]
    #[arg(long, value_name = "NAME")]
    psk_identity: Option<String>,
}

impl CredentialFlags {
    pub fn identity(&self) -> Result<Option<Identity>> {
        self.cert
            .as_deref()
            .map(|cert| Identity::load(cert, self.key.as_deref()))
            .transpose()
    }

    /// Checked here and not by the flag's parser, whose error would repeat the key.
    pub fn psk(&self) -> Result<Option<Psk>, UsageError> {
        let identity = self
            .psk_identity
            .as_deref()
            .unwrap_or(Psk::DEFAULT_IDENTITY)
            .to_owned();
        if !(1..=MAX_IDENTITY_BYTES).contains(&identity.len()) {
            return Err(UsageError(format!(
                "--psk-identity must have from 1 to {MAX_IDENTITY_BYTES} bytes"
            )));
        }
        let Some(digits) = &self.psk else {
            return Ok(None);
        };
        match hex::decode(digits.trim().trim_start_matches("0x")) {
            Ok(key) if (1..=MAX_PSK_BYTES).contains(&key.len()) => Ok(Some(Psk { identity, key })),
            _ => Err(UsageError(format!(
                "--psk must be from 1 to {MAX_PSK_BYTES} bytes, each as two hex digits"
            ))),
        }
    }
}
