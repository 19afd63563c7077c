//! Decoding a peer's certificate for people.

use std::cmp::Ordering;
use std::ffi::CStr;
use std::net::IpAddr;

use foreign_types::ForeignType;
use jiff::civil::DateTime;
use openssl::pkey::{PKey, Public};
use openssl::x509::{X509NameRef, X509Ref};
use tlscost_model::trace::Certificate;
use tlscost_model::trace::ChainCertificate;

use super::ffi;
use crate::wire::groups;

pub fn describe(certificate: &X509Ref) -> Certificate {
    let key = certificate.public_key().ok();
    Certificate {
        subject: distinguished_name(certificate.subject_name()),
        issuer: distinguished_name(certificate.issuer_name()),
        names: names(certificate),
        key: key
            .as_ref()
            .and_then(key_name)
            .unwrap_or_else(|| "unknown".to_owned()),
        key_bits: key.map_or(0, |key| key.bits()),
        signature: certificate.signature_algorithm().object().to_string(),
        not_before: certificate.not_before().to_string(),
        not_after: certificate.not_after().to_string(),
        bytes: certificate.to_der().map_or(0, |der| der.len() as u64),
    }
}

/// What a scan tells of each certificate in a chain.
pub fn link(certificate: &X509Ref) -> ChainCertificate {
    let described = describe(certificate);
    let curve = || {
        certificate
            .public_key()
            .ok()?
            .ec_key()
            .ok()?
            .group()
            .curve_name()
    };
    let curve = curve().and_then(|curve| curve.short_name().ok());
    let is_own_issuer = certificate
        .subject_name()
        .try_cmp(certificate.issuer_name());
    let verifies_itself = || certificate.verify(&*certificate.public_key()?);
    ChainCertificate {
        curve: curve.map(|name| {
            groups::by_name(name)
                .map_or(name, |known| known.name)
                .into()
        }),
        self_signed: is_own_issuer.is_ok_and(Ordering::is_eq) && verifies_itself().unwrap_or(false),
        expires_unix_s: expires_unix_s(&described),
        certificate: described,
    }
}

/// When the certificate's validity ends.
pub fn expires_unix_s(certificate: &Certificate) -> Option<f64> {
    let time = DateTime::strptime("%b %e %H:%M:%S %Y GMT", &certificate.not_after).ok()?;
    // A timestamp could not hold the year 9999, which marks no expiry (RFC 5280 section 4.1.2.5).
    let epoch = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
    Some(time.duration_since(epoch).as_secs_f64())
}

/// The host names and addresses that the certificate covers.
pub fn names(certificate: &X509Ref) -> Vec<String> {
    let address = |octets: &[u8]| {
        let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
        v4.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from))
            .ok()
    };
    let alternatives = certificate.subject_alt_names();
    (alternatives.iter().flatten())
        .filter_map(|name| match name.dnsname() {
            Some(host) => Some(host.to_owned()),
            None => Some(address(name.ipaddress()?)?.to_string()),
        })
        .collect()
}

fn distinguished_name(name: &X509NameRef) -> String {
    let parts = name.entries().map(|entry| {
        let key = entry.object().nid().short_name().unwrap_or("?");
        let value = entry.data().to_string();
        let value =
            value.unwrap_or_else(|_| String::from_utf8_lossy(entry.data().as_slice()).into());
        format!("{key}={value}")
    });
    parts.collect::<Vec<_>>().join(", ")
}

fn key_name(key: &PKey<Public>) -> Option<String> {
    // SAFETY: the name is null, or a C string that lives as long as the key. It is copied here.
    unsafe {
        let name = ffi::EVP_PKEY_get0_type_name(key.as_ptr());
        (!name.is_null()).then(|| CStr::from_ptr(name).to_string_lossy().into_owned())
    }
}
