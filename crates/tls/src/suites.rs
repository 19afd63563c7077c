//! The cipher suites that the library has.

use std::sync::LazyLock;

use foreign_types::ForeignTypeRef;
use openssl::error::ErrorStack;
use openssl::ssl::{SslCipher, SslCipherRef, SslContext, SslMethod};
use openssl::stack::StackRef;
use tlscost_model::settings::{KeyType, Version};
use tlscost_model::text;

use super::{ffi, library};

const TLS13_SUITES: &str = "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:\
    TLS_CHACHA20_POLY1305_SHA256:TLS_AES_128_CCM_SHA256:TLS_AES_128_CCM_8_SHA256:\
    TLS_SHA256_SHA256:TLS_SHA384_SHA384:TLS_SM4_GCM_SM3:TLS_SM4_CCM_SM3";

#[derive(Debug, PartialEq, Eq)]
pub struct Suite {
    pub id: u16,
    /// The IANA name.
    pub name: &'static str,
    pub openssl_name: &'static str,
    pub oldest: Version,
    pub exchange: Exchange,
    pub signer: Signer,
    /// Needs a pre-shared key, or for SRP a password.
    pub needs_secret: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exchange {
    /// TLS 1.3, where the suite leaves it to the group.
    AnyGroup,
    Ecdhe,
    Dhe,
    Rsa,
    Psk,
    Srp,
}

/// The kind of certificate that the suite needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signer {
    Any,
    Rsa,
    Ecdsa,
    Dsa,
    None,
}

impl Suite {
    pub fn is_tls13(&self) -> bool {
        self.oldest == Version::Tls13
    }

    pub fn works_in(&self, version: Version) -> bool {
        // RFC 5469 withdrew IDEA from TLS 1.2.
        let is_withdrawn = version == Version::Tls12 && self.name.contains("_IDEA_");
        !is_withdrawn && self.oldest <= version && self.is_tls13() == (version == Version::Tls13)
    }

    pub fn works_with(&self, key: KeyType) -> bool {
        match self.signer {
            Signer::Any | Signer::None => true,
            Signer::Rsa => key.rsa_bits().is_some(),
            Signer::Ecdsa => key.curve().is_some() || key == KeyType::Ed25519,
            Signer::Dsa => key == KeyType::Dsa2048,
        }
    }
}

pub fn all() -> &'static [Suite] {
    static SUITES: LazyLock<Vec<Suite>> = LazyLock::new(|| list().unwrap_or_default());
    &SUITES
}

/// Finds a suite by its IANA name, its OpenSSL name or its number, such as `0x1301`.
pub fn by_name(name: &str) -> Option<&'static Suite> {
    let name = name.trim();
    let id = name
        .strip_prefix("0x")
        .and_then(|digits| u16::from_str_radix(digits, 16).ok());
    all().iter().find(|suite| {
        suite.name.eq_ignore_ascii_case(name)
            || suite.openssl_name.eq_ignore_ascii_case(name)
            || Some(suite.id) == id
    })
}

/// A name that is no suite's, with the nearest that are.
#[derive(Debug, thiserror::Error)]
#[error(
    "'{name}' is not a cipher suite of this build. Usual ones: TLS_AES_128_GCM_SHA256, \
     TLS_AES_256_GCM_SHA384, TLS_CHACHA20_POLY1305_SHA256. Nearest: {nearest}. \
     `tlscost list ciphers` shows them all"
)]
pub struct UnknownSuite {
    name: String,
    nearest: String,
}

/// As [`by_name`], for a name that a user typed.
pub fn parse(name: &str) -> Result<&'static Suite, UnknownSuite> {
    by_name(name).ok_or_else(|| {
        let known = all()
            .iter()
            .flat_map(|suite| [suite.name, suite.openssl_name]);
        let mut nearest = text::nearest(name, known, 4);
        nearest.dedup();
        UnknownSuite {
            name: name.to_owned(),
            nearest: nearest.join(", "),
        }
    })
}

fn list() -> Result<Vec<Suite>, ErrorStack> {
    library::init();
    let mut context = SslContext::builder(SslMethod::tls())?;
    context.set_ciphersuites(TLS13_SUITES)?;
    context.set_cipher_list("ALL:COMPLEMENTOFALL:@SECLEVEL=0")?;
    // SAFETY: the list belongs to the context, which outlives this borrow.
    let ciphers =
        unsafe { StackRef::<SslCipher>::from_ptr(ffi::SSL_CTX_get_ciphers(context.as_ptr())) };
    Ok(ciphers.iter().filter_map(describe).collect())
}

fn describe(cipher: &SslCipherRef) -> Option<Suite> {
    let description = cipher.description();
    let field = |key: &str| {
        description
            .split_whitespace()
            .find_map(|word| word.strip_prefix(key))
    };
    let exchange = field("Kx=")?;
    Some(Suite {
        id: u16::from_be_bytes(cipher.protocol_id()),
        name: cipher.standard_name()?,
        openssl_name: cipher.name(),
        oldest: match cipher.version() {
            "TLSv1.3" => Version::Tls13,
            "TLSv1.2" => Version::Tls12,
            _ => Version::Tls10,
        },
        exchange: match exchange {
            "any" => Exchange::AnyGroup,
            "ECDH" | "ECDHEPSK" => Exchange::Ecdhe,
            "DH" | "DHEPSK" => Exchange::Dhe,
            "RSA" | "RSAPSK" => Exchange::Rsa,
            "PSK" => Exchange::Psk,
            "SRP" => Exchange::Srp,
            _ => return None,
        },
        signer: match field("Au=")? {
            "any" => Signer::Any,
            "RSA" => Signer::Rsa,
            "ECDSA" => Signer::Ecdsa,
            "DSS" => Signer::Dsa,
            _ => Signer::None,
        },
        needs_secret: exchange.ends_with("PSK") || exchange == "SRP",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_names_and_the_number_find_a_suite() {
        for name in ["rc4-sha", "TLS_RSA_WITH_RC4_128_SHA", "0x0005"] {
            let suite = by_name(name).unwrap();
            assert_eq!(
                (suite.id, suite.exchange, suite.signer),
                (5, Exchange::Rsa, Signer::Rsa)
            );
        }
        assert!(
            parse("AES128-SHAA")
                .unwrap_err()
                .to_string()
                .contains("AES128-SHA,")
        );
    }
}
