//! Our own certificate and key, from files in the formats that curl reads.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::ssl::SslContextBuilder;
use openssl::x509::{X509, X509VerifyResult};
use tlscost_host::files;
use tlscost_model::text;

use super::credentials::{Unusable, parse_certificates};
use super::error::plain;
use super::ffi;

/// A private key and its certificates, leaf first.
#[derive(Clone)]
pub struct Identity {
    pub(super) chain: Vec<X509>,
    pub(super) key: PKey<Private>,
}

/// The format of a certificate's file.
#[derive(Clone, Copy, PartialEq, Eq, Debug, clap::ValueEnum)]
#[value(rename_all = "UPPER")]
pub enum Format {
    Pem,
    Der,
    P12,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

impl Format {
    /// For bytes that hold a certificate in one of the three.
    fn of(bytes: &[u8]) -> Self {
        match Pkcs12::from_der(bytes) {
            Ok(_) => Self::P12,
            Err(_) if X509::from_der(bytes).is_ok() => Self::Der,
            Err(_) => Self::Pem,
        }
    }
}

/// What there is to know about an identity's files, besides where they are.
#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    /// Without it, the file's content tells.
    pub format: Option<Format>,
    /// For an encrypted key or a PKCS#12 file.
    pub passphrase: Option<&'a str>,
}

impl Identity {
    /// Without `key` the key is in the certificate's file.
    pub fn load(certificate: &Path, key: Option<&Path>, reading: Reading) -> Result<Self> {
        let key = key.unwrap_or(certificate);
        let (certificates, key_bytes) = (files::read_small(certificate)?, files::read_small(key)?);
        Self::read(&certificates, &key_bytes, reading).with_context(|| {
            format!(
                "cannot use certificate {} with key {}",
                certificate.display(),
                key.display()
            )
        })
    }

    pub fn parse(certificates: &[u8], key: &[u8]) -> Result<Self> {
        Ok(Self::read(certificates, key, Reading::default())?)
    }

    fn read(certificates: &[u8], key: &[u8], reading: Reading) -> Result<Self, Unusable> {
        let (chain, bundled_key) = match open_pkcs12(certificates, reading.passphrase)? {
            Some(bundle) => bundle,
            None => (parse_certificates(certificates)?, None),
        };
        if let Some(named) = reading.format
            && let found = Format::of(certificates)
            && found != named
        {
            return Err(Unusable::OtherFormat { named, found });
        }
        let key = match bundled_key.filter(|_| key == certificates) {
            Some(key) => key,
            None => parse_key(key, reading.passphrase)?,
        };
        let holds_key = |one: &X509| one.public_key().is_ok_and(|public| public.public_eq(&key));
        let leaf = chain.iter().position(holds_key);
        let chain = leaf_first(chain, leaf.ok_or(Unusable::OtherKey)?);
        Ok(Self { chain, key })
    }

    /// The certificates, then the key.
    pub fn to_pem(&self) -> Result<String> {
        let mut pem = self.certificates_pem()?;
        pem.push_str(std::str::from_utf8(&self.key.private_key_to_pem_pkcs8()?)?);
        Ok(pem)
    }

    pub fn certificates_pem(&self) -> Result<String> {
        self.chain
            .iter()
            .map(|one| Ok(String::from_utf8(one.to_pem()?)?))
            .collect()
    }

    pub(super) fn install(&self, context: &mut SslContextBuilder) -> Result<()> {
        context.set_certificate(&self.chain[0]).map_err(plain)?;
        context.set_private_key(&self.key).map_err(plain)?;
        for issuer in &self.chain[1..] {
            context
                .add_extra_chain_cert(issuer.clone())
                .map_err(plain)?;
        }
        // A TLS 1.3 server may ask for the certificate after the request only if the client's
        // hello allows it (RFC 8446 section 4.2.6). A server's context ignores this.
        // SAFETY: the context is live.
        unsafe { ffi::SSL_CTX_set_post_handshake_auth(context.as_ptr(), 1) };
        Ok(())
    }
}

/// The sender's certificate comes first, and each issuer after what it signed (RFC 8446 section
/// 4.4.2). A chain that begins with its leaf is sent as the user wrote it.
fn leaf_first(mut rest: Vec<X509>, leaf: usize) -> Vec<X509> {
    if leaf == 0 {
        return rest;
    }
    let (mut chain, mut next) = (Vec::new(), Some(leaf));
    while let Some(index) = next {
        let last = rest.remove(index);
        next = (rest.iter()).position(|one| one.issued(&last) == X509VerifyResult::OK);
        chain.push(last);
    }
    [chain, rest].concat()
}

/// Certificates, of which there is at least one, and perhaps a key.
type Bundle = (Vec<X509>, Option<PKey<Private>>);

/// None if the bytes are not PKCS#12.
fn open_pkcs12(bytes: &[u8], passphrase: Option<&str>) -> Result<Option<Bundle>, Unusable> {
    let Ok(file) = Pkcs12::from_der(bytes) else {
        return Ok(None);
    };
    // The library takes a C string.
    let tried = Some(passphrase.unwrap_or_default()).filter(|text| !text.contains('\0'));
    let opened = tried.and_then(|text| file.parse2(text).ok());
    let opened = opened.ok_or(Unusable::locked("the PKCS#12 file", passphrase))?;
    let chain = Vec::from_iter(
        opened
            .cert
            .into_iter()
            .chain(opened.ca.into_iter().flatten()),
    );
    if chain.is_empty() {
        return Err(Unusable::NoCertificate);
    }
    Ok(Some((chain, opened.pkey)))
}

fn parse_key(bytes: &[u8], passphrase: Option<&str>) -> Result<PKey<Private>, Unusable> {
    if let Some((_, key)) = open_pkcs12(bytes, passphrase)? {
        return key.ok_or(Unusable::NoKey);
    }
    // The library asks only for an encrypted key, and without this would ask on the terminal.
    let mut is_encrypted = false;
    let mut answer = |buffer: &mut [u8]| {
        is_encrypted = true;
        let secret = passphrase.unwrap_or_default().as_bytes();
        let length = secret.len().min(buffer.len());
        buffer[..length].copy_from_slice(&secret[..length]);
        Ok(length)
    };
    let key = PKey::private_key_from_pem_callback(text::decode(bytes).as_bytes(), &mut answer)
        .or_else(|_| PKey::private_key_from_pkcs8_callback(bytes, &mut answer))
        .or_else(|_| PKey::private_key_from_der(bytes));
    key.map_err(|_| match is_encrypted {
        true => Unusable::locked("the key", passphrase),
        false => Unusable::NoKey,
    })
}
