//! The certificates that each side proves itself with, and whom it believes.

use std::net::IpAddr;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use foreign_types::ForeignType;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{SslContextBuilder, SslFiletype};
use openssl::x509::store::{X509Lookup, X509Store, X509StoreBuilder};
use openssl::x509::verify::{X509CheckFlags, X509VerifyFlags};
use openssl::x509::{X509, X509Ref, X509StoreContextRef, X509VerifyResult};

use super::error::plain;
use super::ffi;
use crate::host::files;
use crate::model::text;

/// A private key and its certificates, leaf first.
#[derive(Clone)]
pub struct Identity {
    pub(super) chain: Vec<X509>,
    pub(super) key: PKey<Private>,
}

impl Identity {
    /// Reads PEM or DER. Without `key` the key is in the certificate's file.
    pub fn load(certificate: &Path, key: Option<&Path>) -> Result<Self> {
        let key = key.unwrap_or(certificate);
        Self::parse(&files::read_small(certificate)?, &files::read_small(key)?).with_context(|| {
            format!(
                "cannot use certificate {} with key {}",
                certificate.display(),
                key.display()
            )
        })
    }

    pub fn parse(certificates: &[u8], key: &[u8]) -> Result<Self> {
        let chain = parse_certificates(certificates)?;
        // An empty passphrase keeps the library from prompting on the terminal.
        let key = PKey::private_key_from_pem_passphrase(text::decode(key).as_bytes(), b"")
            .or_else(|_| PKey::private_key_from_der(key))
            .ok()
            .context("no unencrypted private key was found")?;
        let public = chain[0].public_key().map_err(plain)?;
        ensure!(
            public.public_eq(&key),
            "the key does not belong to the certificate"
        );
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
        Ok(())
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

/// Demands that the server's certificate covers `name`. Verify through [`is_acceptable`].
pub(super) fn expect_name(context: &mut SslContextBuilder, name: &str) -> Result<()> {
    let checks = context.verify_param_mut();
    checks.set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
    match name.parse::<IpAddr>() {
        Ok(address) => checks.set_ip(address),
        Err(_) => checks.set_host(name.trim_end_matches('.')),
    }
    .map_err(plain)
}

/// The library's verdict, except that a certificate with no alternative names may have `name` as
/// its common name, as in curl. Devices' home-made certificates often do.
pub(super) fn is_acceptable(is_good: bool, store: &mut X509StoreContextRef, name: &str) -> bool {
    let has_it_as_common_name = |leaf: &X509Ref| {
        let mut common = leaf.subject_name().entries_by_nid(Nid::COMMONNAME);
        leaf.subject_alt_names().is_none()
            && common.any(|entry| {
                entry
                    .data()
                    .as_slice()
                    .eq_ignore_ascii_case(name.as_bytes())
            })
    };
    let misnamed = [
        openssl_sys::X509_V_ERR_HOSTNAME_MISMATCH,
        openssl_sys::X509_V_ERR_IP_ADDRESS_MISMATCH,
    ];
    let is_excused = !is_good
        && misnamed.contains(&store.error().as_raw())
        && store.current_cert().is_some_and(has_it_as_common_name);
    if is_excused {
        store.set_error(X509VerifyResult::OK);
    }
    is_good || is_excused
}

/// The first certificate's public key as browsers pin it: SHA-256 of its DER, in base 64.
pub fn key_pin(certificates: &[u8]) -> Result<String> {
    let key = parse_certificates(certificates)?[0]
        .public_key()?
        .public_key_to_der()?;
    Ok(openssl::base64::encode_block(&openssl::sha::sha256(&key)))
}

/// Never empty.
fn parse_certificates(bytes: &[u8]) -> Result<Vec<X509>> {
    match X509::stack_from_pem(text::decode(bytes).as_bytes()) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Ok(vec![
            X509::from_der(bytes)
                .ok()
                .context("no PEM or DER certificate was found")?,
        ]),
    }
}
