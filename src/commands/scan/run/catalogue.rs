//! Which suites and groups to offer in each version, and what a suite's name says of it.

use tlscost_tls as tls;
use tlscost_tls::wire::groups::{self, Family, GROUPS};
use tlscost_tls::wire::suites;
use tlscost_tls::wire::versions::TLS13;

use crate::commands::scan::summary::Cipher;

/// Chrome's suites, in its order.
pub const BROWSER_SUITES: [u16; 15] = [
    0x1301, 0x1302, 0x1303, 0xc02b, 0xc02f, 0xc02c, 0xc030, 0xcca9, 0xcca8, 0xc013, 0xc014, 0x009c,
    0x009d, 0x002f, 0x0035,
];
/// X25519MLKEM768 and X25519, which come with key shares, then P-256 and P-384.
pub const BROWSER_GROUPS: [u16; 4] = [4588, 29, 23, 24];
/// The registry's ranges that hold named groups today.
const GROUP_RANGES: [std::ops::RangeInclusive<u16>; 3] = [1..=41, 4585..=4590, 25497..=25498];

/// A browser's suites come first, for the servers that read no further than the first few dozen.
pub fn suites_of(version: u16) -> Vec<u16> {
    let registered = suites::ALL.iter().map(|suite| suite.id);
    let mut all = without_repeats(BROWSER_SUITES.into_iter().chain(registered));
    all.retain(|id| is_tls13(*id) == (version == TLS13));
    all
}

/// Before TLS 1.3, the curves and the finite fields.
pub fn groups_of(version: u16) -> Vec<u16> {
    let usual = GROUPS.iter().map(|group| group.id);
    let mut all = without_repeats(usual.chain(GROUP_RANGES.into_iter().flatten()));
    all.retain(|id| match family(*id) {
        None => false,
        Some(Family::Curve | Family::FiniteField) => true,
        Some(Family::OldCurve) => version != TLS13,
        Some(Family::Tls13Curve | Family::PostQuantum) => version == TLS13,
    });
    all
}

pub fn family(group: u16) -> Option<Family> {
    Some(groups::by_id(group)?.family)
}

pub fn group_name(id: u16) -> String {
    groups::by_id(id).map_or_else(|| format!("0x{id:04x}"), |group| group.name.to_owned())
}

pub fn cipher(id: u16) -> Cipher {
    let ephemeral = ["_DHE_", "_ECDHE_", "DH_anon_", "_SRP_", "_ECCPWD_"];
    Cipher {
        name: name(id).to_owned(),
        id: format!("0x{id:04x}"),
        forward_secrecy: is_tls13(id) || ephemeral.iter().any(|part| name(id).contains(part)),
        measurable: is_in_library(id),
    }
}

pub fn is_in_library(id: u16) -> bool {
    tls::suites::all().iter().any(|suite| suite.id == id)
}

/// Its ServerKeyExchange begins with a curve.
pub fn names_a_curve(id: u16) -> bool {
    let starts = ["TLS_ECDHE_RSA_", "TLS_ECDHE_ECDSA_", "TLS_ECDH_anon_"];
    starts.iter().any(|start| name(id).contains(start))
}

/// Its ServerKeyExchange begins with a prime.
pub fn names_a_prime(id: u16) -> bool {
    let starts = ["TLS_DHE_RSA_", "TLS_DHE_DSS_", "TLS_DH_anon_"];
    starts.iter().any(|start| name(id).contains(start))
}

pub fn sends_a_certificate(id: u16) -> bool {
    let parts = ["_anon_", "_PSK_", "_KRB5_", "_SRP_SHA_WITH", "_ECCPWD_"];
    !parts.iter().any(|part| name(id).contains(part))
}

pub fn without_repeats(numbers: impl IntoIterator<Item = u16>) -> Vec<u16> {
    let mut seen = std::collections::HashSet::new();
    numbers.into_iter().filter(|id| seen.insert(*id)).collect()
}

/// TLS 1.3's names have no key exchange part, which ends in `WITH`. GOST's for RFC 9367 do.
fn is_tls13(id: u16) -> bool {
    !name(id).contains("_WITH_") || name(id).contains("_MGM_")
}

fn name(id: u16) -> &'static str {
    suites::by_id(id).map_or("", |suite| suite.name)
}
