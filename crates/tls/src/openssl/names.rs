//! Whether a server's certificate covers the name that was asked for, by curl's rules.

use std::net::IpAddr;
use std::ptr::null_mut;

use anyhow::Result;
use foreign_types::ForeignTypeRef;
use openssl::nid::Nid;
use openssl::ssl::SslContextBuilder;
use openssl::x509::verify::X509CheckFlags;
use openssl::x509::{GeneralNameRef, X509, X509Ref, X509StoreContextRef, X509VerifyResult};
use openssl_sys::{GEN_DNS, GEN_IPADD};

use super::error::plain;
use super::ffi;

/// Demands that the server's certificate covers `name`. Verify through [`is_acceptable`].
pub(super) fn expect(context: &mut SslContextBuilder, name: &str) -> Result<()> {
    let checks = context.verify_param_mut();
    checks.set_hostflags(X509CheckFlags::NO_PARTIAL_WILDCARDS);
    match name.parse::<IpAddr>() {
        Ok(address) => checks.set_ip(address),
        Err(_) => checks.set_host(name.trim_end_matches('.')),
    }
    .map_err(plain)
}

/// The library's verdict, except that a name which curl accepts is accepted. The library never
/// reads the common name, and devices' home-made certificates often have no other.
pub(super) fn is_acceptable(is_good: bool, store: &mut X509StoreContextRef, name: &str) -> bool {
    let misnamed = [
        openssl_sys::X509_V_ERR_HOSTNAME_MISMATCH,
        openssl_sys::X509_V_ERR_IP_ADDRESS_MISMATCH,
    ];
    let path = store.chain().into_iter().flatten();
    let is_excused = !is_good && misnamed.contains(&store.error().as_raw()) && covers(path, name);
    if is_excused {
        store.set_error(X509VerifyResult::OK);
    }
    is_good || is_excused
}

/// The same rules for a certificate in DER, where another library verifies its path.
pub fn is_for_name(certificate: &[u8], name: &str) -> bool {
    let octets = name.parse().ok().map(|address| match address {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    });
    let is_address =
        |listed: &GeneralNameRef| octets.is_some() && listed.ipaddress() == octets.as_deref();
    X509::from_der(certificate).is_ok_and(|leaf| {
        leaf.subject_alt_names().iter().flatten().any(is_address)
            || covers([&*leaf].into_iter(), name)
    })
}

/// The last common name counts, and only where no alternative name is a host or an address.
fn covers<'a>(mut path: impl Iterator<Item = &'a X509Ref>, name: &str) -> bool {
    let Some(leaf) = path.next() else {
        return false;
    };
    let alternatives = leaf.subject_alt_names();
    let alternatives = || alternatives.iter().flatten();
    if alternatives().any(is_host_or_address) {
        let mut hosts = alternatives().filter_map(GeneralNameRef::dnsname);
        return name.parse::<IpAddr>().is_err() && hosts.any(|host| matches(host, name));
    }
    let common = leaf.subject_name().entries_by_nid(Nid::COMMONNAME).last();
    let common = common.and_then(|entry| entry.data().to_string().ok());
    common.is_some_and(|common| matches(&common, name))
        && path.all(|issuer| permits_common_name(issuer, leaf))
}

/// By its type, so that a name which cannot be decoded still rules the common name out.
fn is_host_or_address(name: &GeneralNameRef) -> bool {
    // SAFETY: the name is live.
    matches!(unsafe { (*name.as_ptr()).type_ }, GEN_DNS | GEN_IPADD)
}

/// A star stands for the whole first label of a host's name, before at least two more.
fn matches(pattern: &str, name: &str) -> bool {
    let [pattern, name] = [pattern, name].map(|text| text.strip_suffix('.').unwrap_or(text));
    match (pattern.strip_prefix("*."), name.split_once('.')) {
        (Some(domain), Some((label, rest))) if domain.contains('.') => {
            !label.is_empty()
                && rest.eq_ignore_ascii_case(domain)
                && name.parse::<IpAddr>().is_err()
        }
        _ => pattern.eq_ignore_ascii_case(name),
    }
}

/// The library holds only the alternative names against an issuer's name constraints.
fn permits_common_name(issuer: &X509Ref, leaf: &X509Ref) -> bool {
    let kind = Nid::NAME_CONSTRAINTS.as_raw();
    // SAFETY: both certificates are live, and the decoded constraints are ours to free.
    unsafe {
        let limits = openssl_sys::X509_get_ext_d2i(issuer.as_ptr(), kind, null_mut(), null_mut());
        let permits = limits.is_null()
            || ffi::NAME_CONSTRAINTS_check_CN(leaf.as_ptr(), limits) == openssl_sys::X509_V_OK;
        ffi::NAME_CONSTRAINTS_free(limits);
        permits
    }
}
