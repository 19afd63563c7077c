//! Which settings are unsafe to deploy, and why.

use tlscost_model::settings::{TlsSettings, Version};
use tlscost_model::trace::{Certificate, Negotiated};

use super::suites::{self, Exchange, Signer, Suite};

const SAFE_MODULUS_BITS: u32 = 2048;
const OLD_VERSION: &str = "TLS before 1.2 is deprecated (RFC 8996)";
const SHORT_KEY: &str = "the certificate's key is under 2,048 bits";

const WEAK_PARTS: [(&str, &str); 10] = [
    ("_RC4_", "RC4 is broken (RFC 7465)"),
    ("_3DES_", "3DES has a 64-bit block"),
    ("_IDEA_", "IDEA has a 64-bit block"),
    ("_SEED_", "SEED is obsolete"),
    ("_NULL_", "the suite does not encrypt"),
    ("TLS_SHA256_SHA256", "the suite does not encrypt"),
    ("TLS_SHA384_SHA384", "the suite does not encrypt"),
    ("_MD5", "MD5 is broken"),
    ("_CCM_8", "CCM8 has a 64-bit tag"),
    ("_SRP_", "SRP in TLS rests on SHA-1"),
];

pub fn of_settings(settings: &TlsSettings) -> Vec<String> {
    let mut reasons = Vec::new();
    if settings
        .version
        .is_some_and(|version| version < Version::Tls12)
    {
        reasons.push(OLD_VERSION);
    }
    for suite in settings.ciphers().filter_map(suites::by_name) {
        reasons.extend(of_suite(suite));
    }
    let rsa_bits = settings.key_type.and_then(|key| key.rsa_bits());
    if rsa_bits.is_some_and(|bits| bits < SAFE_MODULUS_BITS) {
        reasons.push(SHORT_KEY);
    }
    if settings
        .dh_bits
        .is_some_and(|bits| bits < SAFE_MODULUS_BITS)
    {
        reasons.push("the DH group is under 2,048 bits");
    }
    owned(reasons)
}

pub fn of_connection(negotiated: &Negotiated, chain: &[Certificate]) -> Vec<String> {
    let mut reasons = Vec::new();
    if matches!(negotiated.version.as_str(), "1.0" | "1.1") {
        reasons.push(OLD_VERSION);
    }
    reasons.extend(
        suites::by_name(&negotiated.cipher)
            .into_iter()
            .flat_map(of_suite),
    );
    let is_short = |leaf: &Certificate| {
        matches!(leaf.key.as_str(), "RSA" | "DSA") && leaf.key_bits < SAFE_MODULUS_BITS
    };
    if chain.first().is_some_and(is_short) {
        reasons.push(SHORT_KEY);
    }
    owned(reasons)
}

pub fn of_suite(suite: &Suite) -> Vec<&'static str> {
    let parts = WEAK_PARTS
        .iter()
        .filter(|(part, _)| suite.name.contains(part));
    let mut reasons: Vec<&str> = parts.map(|(_, reason)| *reason).collect();
    if matches!(suite.exchange, Exchange::Rsa | Exchange::Psk) {
        reasons.push("the key exchange has no forward secrecy");
    }
    if suite.signer == Signer::None && !suite.needs_secret {
        reasons.push("the server is not authenticated");
    }
    if suite.signer == Signer::Dsa {
        reasons.push("DSA is obsolete");
    }
    reasons
}

fn owned(mut reasons: Vec<&str>) -> Vec<String> {
    reasons.sort_unstable();
    reasons.dedup();
    reasons.into_iter().map(str::to_owned).collect()
}
