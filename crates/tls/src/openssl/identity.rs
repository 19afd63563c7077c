//! Our own certificate and key, from files in the formats that curl reads.

use anyhow::Result;
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::ssl::SslContextBuilder;
use openssl::x509::{X509, X509VerifyResult};
use tlscost_model::text;

use super::credentials::parse_certificates;
use super::error::plain;
use super::ffi;
use crate::credentials::Unusable;
use crate::{Format, Identity, Reading};

/// An identity in the library's types.
pub struct Parsed {
    pub chain: Vec<X509>,
    pub key: PKey<Private>,
}

impl Parsed {
    pub fn of(identity: &Identity) -> Result<Self> {
        let chain = identity.chain.iter().map(|der| X509::from_der(der));
        Ok(Self {
            chain: chain.collect::<Result<_, _>>().map_err(plain)?,
            key: PKey::private_key_from_pkcs8(&identity.key).map_err(plain)?,
        })
    }

    pub fn to_identity(&self) -> Result<Identity> {
        let chain = self.chain.iter().map(|one| one.to_der());
        Ok(Identity {
            chain: chain.collect::<Result<_, _>>().map_err(plain)?,
            key: self.key.private_key_to_pkcs8().map_err(plain)?,
        })
    }
}

pub fn read(certificates: &[u8], key: &[u8], reading: Reading) -> Result<Identity> {
    let (chain, bundled_key) = match open_pkcs12(certificates, reading.passphrase)? {
        Some(bundle) => bundle,
        None => (parse_certificates(certificates)?, None),
    };
    if let Some(named) = reading.format
        && let found = format_of(certificates)
        && found != named
    {
        return Err(Unusable::OtherFormat { named, found }.into());
    }
    let key = match bundled_key.filter(|_| key == certificates) {
        Some(key) => key,
        None => parse_key(key, reading.passphrase)?,
    };
    let holds_key = |one: &X509| one.public_key().is_ok_and(|public| public.public_eq(&key));
    let leaf = chain.iter().position(holds_key);
    let chain = leaf_first(chain, leaf.ok_or(Unusable::OtherKey)?);
    Parsed { chain, key }.to_identity()
}

pub fn certificate_pem(der: &[u8]) -> Result<String> {
    Ok(String::from_utf8(X509::from_der(der)?.to_pem()?)?)
}

pub fn key_pem(identity: &Identity) -> Result<String> {
    let key = PKey::private_key_from_pkcs8(&identity.key)?;
    Ok(String::from_utf8(key.private_key_to_pem_pkcs8()?)?)
}

pub fn install(identity: &Identity, context: &mut SslContextBuilder) -> Result<()> {
    let parsed = Parsed::of(identity)?;
    context.set_certificate(&parsed.chain[0]).map_err(plain)?;
    context.set_private_key(&parsed.key).map_err(plain)?;
    for issuer in &parsed.chain[1..] {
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

/// For bytes that hold a certificate in one of the three formats.
fn format_of(bytes: &[u8]) -> Format {
    match Pkcs12::from_der(bytes) {
        Ok(_) => Format::P12,
        Err(_) if X509::from_der(bytes).is_ok() => Format::Der,
        Err(_) => Format::Pem,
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

pub fn public_key(identity: &Identity) -> Result<Vec<u8>> {
    let leaf = X509::from_der(&identity.chain[0])?;
    Ok(leaf.public_key()?.public_key_to_der()?)
}
