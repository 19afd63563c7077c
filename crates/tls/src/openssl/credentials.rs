//! Reading certificates from files, and whom each side believes.

use std::ffi::c_int;
use std::ptr::{NonNull, null_mut};

use anyhow::Result;
use foreign_types::ForeignType;
use openssl::error::ErrorStack;
use openssl::pkcs12::Pkcs12;
use openssl::ssl::{SslContextBuilder, SslFiletype};
use openssl::x509::X509;
use openssl::x509::store::{X509Lookup, X509Store, X509StoreBuilder};
use openssl::x509::verify::X509VerifyFlags;
use tlscost_model::text;

use super::error::plain;
use super::ffi;
use crate::credentials::Unusable;
use crate::{Psk, Trust};

pub fn build_store(trust: &Trust) -> Result<X509Store> {
    let mut store = X509StoreBuilder::new()?;
    let certificates = match parse_certificates(&trust.certificates) {
        Err(_) if trust.is_system => Vec::new(),
        parsed => parsed?,
    };
    for certificate in certificates {
        store.add_cert(certificate).map_err(plain)?;
    }
    for folder in trust.folders.iter().filter_map(|folder| folder.to_str()) {
        let lookup = store.add_lookup(X509Lookup::hash_dir())?;
        lookup.add_dir(folder, SslFiletype::PEM).map_err(plain)?;
    }
    if !trust.is_system {
        // As in curl, a named certificate is an anchor even if it is not self-signed.
        store.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
    }
    Ok(store.build())
}

pub fn install_trust(trust: &Trust, context: &mut SslContextBuilder) -> Result<()> {
    let store = trust.store(build_store)?;
    // SAFETY: the added reference is the one that the context takes over.
    context.set_cert_store(unsafe {
        ffi::X509_STORE_up_ref(store.as_ptr());
        X509Store::from_ptr(store.as_ptr())
    });
    Ok(())
}

/// Fills a callback's buffer, and gives the length. 0 tells the library that there is no key.
pub fn fill(buffer: &mut [u8], bytes: &[u8]) -> usize {
    let Some(space) = buffer.get_mut(..bytes.len()) else {
        return 0;
    };
    space.copy_from_slice(bytes);
    bytes.len()
}

/// Answers a client's PSK callback.
pub fn offer_psk(psk: &Psk, identity: &mut [u8], key: &mut [u8]) -> usize {
    match fill(identity, &[psk.identity.as_bytes(), &[0]].concat()) {
        0 => 0,
        _ => fill(key, &psk.key),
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
