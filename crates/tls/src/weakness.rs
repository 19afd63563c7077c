//! Which settings are unsafe to deploy, and why.

use tlscost_model::settings::{Auth, TlsSettings, Version};
use tlscost_model::trace::{Certificate, Negotiated};

use crate::suites::{self, Cipher, Exchange, Hash, Mode, Signer, Suite};

const SAFE_MODULUS_BITS: u32 = 2048;
const OLD_VERSION: &str = "TLS before 1.2 is deprecated (RFC 8996)";
const NO_FORWARD_SECRECY: &str = "the key exchange has no forward secrecy";
const SHORT_KEY: &str = "the certificate's key is under 2,048 bits";

/// Why a case with these settings is unsafe. Empty if it is not.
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
    if settings.auth == Some(Auth::PskOnly) {
        reasons.push(NO_FORWARD_SECRECY);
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

/// Why what a peer agreed to is unsafe. Empty if it is not.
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

/// Why the suite is unsafe. Empty if it is not.
pub fn of_suite(suite: &Suite) -> Vec<&'static str> {
    let is_anonymous = suite.signer == Signer::None && !suite.needs_secret;
    let flaws = [
        (suite.cipher == Cipher::Rc4, "RC4 is broken (RFC 7465)"),
        (suite.cipher == Cipher::TripleDes, "3DES has a 64-bit block"),
        (suite.cipher == Cipher::Idea, "IDEA has a 64-bit block"),
        (suite.cipher == Cipher::Seed, "SEED is obsolete"),
        (suite.cipher == Cipher::Null, "the suite does not encrypt"),
        (suite.hash == Hash::Md5, "MD5 is broken"),
        (suite.mode == Mode::Ccm8, "CCM8 has a 64-bit tag"),
        (suite.exchange == Exchange::Srp, "SRP in TLS rests on SHA-1"),
        (!suite.has_forward_secrecy(), NO_FORWARD_SECRECY),
        (is_anonymous, "the server is not authenticated"),
        (suite.signer == Signer::Dsa, "DSA is obsolete"),
    ];
    Vec::from_iter(
        flaws
            .into_iter()
            .filter_map(|(has, reason)| has.then_some(reason)),
    )
}

fn owned(mut reasons: Vec<&str>) -> Vec<String> {
    reasons.sort_unstable();
    reasons.dedup();
    reasons.into_iter().map(str::to_owned).collect()
}
