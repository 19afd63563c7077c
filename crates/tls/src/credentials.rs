//! Reading certificates from files, and whom each side believes.

use std::ffi::c_int;
use std::path::Path;
use std::ptr::{NonNull, null_mut};

use anyhow::{Context, Result};
use foreign_types::ForeignType;
use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::ssl::{SslContextBuilder, SslFiletype};
use openssl::x509::X509;
use openssl::x509::store::{X509Lookup, X509Store, X509StoreBuilder};
use openssl::x509::verify::X509VerifyFlags;
use tlscost_host::files;
use tlscost_model::text;

use super::error::plain;
use super::{Format, ffi};

/// Why a file of certificates or a key is of no use.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("no PEM or DER certificate was found")]
    NoCertificate,
    #[error("no private key was found")]
    NoKey,
    #[error("the key does not belong to the certificate")]
    OtherKey,
    #[error("{0} is encrypted: give its passphrase with --pass")]
    NoPassphrase(&'static str),
    #[error("the passphrase of --pass does not open {0}")]
    WrongPassphrase(&'static str),
    #[error("the certificate's file is {found}, but --cert-type says {named}")]
    OtherFormat { named: Format, found: Format },
    #[error("it is PKCS#12: `openssl pkcs12 -in FILE -nokeys -out ca.pem` converts it")]
    Pkcs12,
}

impl Unusable {
    pub fn locked(what: &'static str, passphrase: Option<&str>) -> Self {
        passphrase.map_or(Self::NoPassphrase(what), |_| Self::WrongPassphrase(what))
    }
}

/// The certificates that a peer's chain must lead to. Loaded once, outside every timed span.
pub struct Trust(X509Store);

impl Trust {
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&files::read_small(path)?)
            .with_context(|| format!("cannot use {} as CA certificates", path.display()))
    }

    pub fn parse(certificates: &[u8]) -> Result<Self> {
        let mut store = X509StoreBuilder::new()?;
        for certificate in parse_certificates(certificates)? {
            store.add_cert(certificate).map_err(plain)?;
        }
        // As in curl, a named certificate is an anchor even if it is not self-signed.
        store.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        Ok(Self(store.build()))
    }

    /// The system's roots, which a built-in OpenSSL does not find by itself.
    pub fn system() -> Result<Self> {
        let found = openssl_probe::probe();
        let mut store = X509StoreBuilder::new()?;
        let bundle = found
            .cert_file
            .and_then(|path| files::read_small(&path).ok());
        for root in bundle
            .and_then(|pem| parse_certificates(&pem).ok())
            .unwrap_or_default()
        {
            store.add_cert(root).map_err(plain)?;
        }
        for folder in found.cert_dir.iter().filter_map(|folder| folder.to_str()) {
            let lookup = store.add_lookup(X509Lookup::hash_dir())?;
            lookup.add_dir(folder, SslFiletype::PEM).map_err(plain)?;
        }
        Ok(Self(store.build()))
    }

    pub(super) fn install(&self, context: &mut SslContextBuilder) {
        // SAFETY: the added reference is the one that the context takes over.
        let shared = unsafe {
            ffi::X509_STORE_up_ref(self.0.as_ptr());
            X509Store::from_ptr(self.0.as_ptr())
        };
        context.set_cert_store(shared);
    }
}

/// The first certificate's public key as browsers pin it: SHA-256 of its DER, in base 64.
pub fn key_pin(certificates: &[u8]) -> Result<String> {
    let key = parse_certificates(certificates)?[0]
        .public_key()?
        .public_key_to_der()?;
    Ok(openssl::base64::encode_block(&openssl::sha::sha256(&key)))
}

/// Reads PEM or DER. Never empty.
pub(super) fn parse_certificates(bytes: &[u8]) -> Result<Vec<X509>, Unusable> {
    match parse_pem(text::decode(bytes).as_bytes()) {
        Some(certificates) if !certificates.is_empty() => Ok(certificates),
        _ if Pkcs12::from_der(bytes).is_ok() => Err(Unusable::Pkcs12),
        _ => Ok(vec![
            X509::from_der(bytes).or(Err(Unusable::NoCertificate))?,
        ]),
    }
}

/// Also reads `TRUSTED CERTIFICATE` blocks, with the uses that each is trusted or rejected for.
/// None if a certificate is damaged.
fn parse_pem(pem: &[u8]) -> Option<Vec<X509>> {
    let length = c_int::try_from(pem.len()).ok()?;
    let mut certificates = Vec::new();
    // An empty passphrase keeps the library from prompting on the terminal.
    let passphrase = c"".as_ptr().cast_mut().cast();
    // SAFETY: the reader is checked, and freed before `pem` is. Each certificate is ours to own.
    unsafe {
        let reader = openssl_sys::BIO_new_mem_buf(pem.as_ptr().cast(), length);
        let reader = NonNull::new(reader)?.as_ptr();
        let next = || ffi::PEM_read_bio_X509_AUX(reader, null_mut(), None, passphrase);
        while let Some(one) = NonNull::new(next()) {
            certificates.push(X509::from_ptr(one.as_ptr()));
        }
        openssl_sys::BIO_free_all(reader);
    }
    let reason = ErrorStack::get().errors().last()?.reason_code();
    (reason == openssl_sys::PEM_R_NO_START_LINE).then_some(certificates)
}
