//! A server that proves itself with a bare public key, and no certificate (RFC 7250).

use anyhow::{Result, ensure};
use foreign_types::ForeignTypeRef;
use openssl::pkey::{PKey, PKeyRef, Public};
use openssl::ssl::{SslContextBuilder, SslVerifyMode};
use openssl::x509::X509VerifyResult;
use tlscost_model::text;

use super::credentials::parse_certificates;
use super::ffi;

const CERTIFICATE: u8 = 0;
const RAW_KEY: u8 = 2;

/// The SubjectPublicKeyInfo of a file's public key, or else of its first certificate.
pub fn read_public_key(file: &[u8]) -> Result<Vec<u8>> {
    const OPENING: &str = "-----BEGIN PUBLIC KEY-----";
    let pem = text::decode(file);
    let bare = match pem.find(OPENING) {
        Some(start) => PKey::public_key_from_pem(&pem.as_bytes()[start..]),
        None => PKey::public_key_from_der(file),
    };
    let of_certificate = || parse_certificates(file).ok()?[0].public_key().ok();
    match bare.ok().or_else(of_certificate) {
        Some(key) => Ok(key.public_key_to_der()?),
        None => anyhow::bail!("no public key or certificate was found"),
    }
}

/// A SubjectPublicKeyInfo as a file holds it.
pub fn public_key_pem(der: &[u8]) -> Result<String> {
    let pem = PKey::public_key_from_der(der)?.public_key_to_pem()?;
    Ok(String::from_utf8(pem)?)
}

/// Makes a client take a raw key and nothing else. With `pinned`, it must be that key.
pub fn expect(context: &mut SslContextBuilder, pinned: Option<&[u8]>) -> Result<()> {
    set_server_types(context, &[RAW_KEY])?;
    let Some(pinned) = pinned.map(PKey::public_key_from_der).transpose()? else {
        return Ok(());
    };
    context.set_verify_callback(SslVerifyMode::PEER, move |_, store| {
        // SAFETY: the store is live. Its key is null, or lives as long as it does.
        let sent = unsafe {
            let key = ffi::X509_STORE_CTX_get0_rpk(store.as_ptr());
            (!key.is_null()).then(|| PKeyRef::<Public>::from_ptr(key))
        };
        let is_pinned = sent.is_some_and(|key| key.public_eq(&pinned));
        if is_pinned {
            store.set_error(X509VerifyResult::OK);
        }
        is_pinned
    });
    Ok(())
}

/// Makes a server send its raw key to a client that takes one.
pub fn offer(context: &mut SslContextBuilder) -> Result<()> {
    set_server_types(context, &[RAW_KEY, CERTIFICATE])
}

fn set_server_types(context: &mut SslContextBuilder, types: &[u8]) -> Result<()> {
    // SAFETY: the context is live, and the library copies the list.
    let done = unsafe {
        ffi::SSL_CTX_set1_server_cert_type(context.as_ptr(), types.as_ptr(), types.len())
    };
    ensure!(done == 1, "the library refuses raw public keys");
    Ok(())
}
