//! The catalogue of cipher suites. It is read from `suites.txt`, and asks no library.

use std::sync::LazyLock;

use serde::Deserialize;
use serde::de::value::{Error, StrDeserializer};
use tlscost_model::settings::{KeyType, Version};
use tlscost_model::text;

/// Chrome's suites, in its order.
pub const BROWSER: [u16; 15] = [
    0x1301, 0x1302, 0x1303, 0xc02b, 0xc02f, 0xc02c, 0xc030, 0xcca9, 0xcca8, 0xc013, 0xc014, 0x009c,
    0x009d, 0x002f, 0x0035,
];

static TABLE: LazyLock<Vec<Suite>> = LazyLock::new(|| {
    let lines = include_str!("suites.txt").lines();
    let rows = lines.filter(|line| !line.starts_with('#'));
    rows.map(|row| read_row(row).expect("the built-in table is sound"))
        .collect()
});

static BY_ID: LazyLock<Vec<&Suite>> = LazyLock::new(|| {
    let mut suites = Vec::from_iter(TABLE.iter());
    suites.sort_by_key(|suite| suite.id);
    suites
});

/// One registered suite.
#[derive(Debug, PartialEq, Eq)]
pub struct Suite {
    pub id: u16,
    /// The IANA name.
    pub name: &'static str,
    /// The shorter name that people type. The IANA name where there is none.
    pub openssl_name: &'static str,
    /// Whether a case can ask for it. The others are only named, in scans and captures.
    pub is_measurable: bool,
    pub oldest: Version,
    pub exchange: Exchange,
    pub signer: Signer,
    /// Needs a pre-shared key or a password.
    pub needs_secret: bool,
    pub cipher: Cipher,
    pub mode: Mode,
    /// Of the MAC, or with an AEAD of the key derivation.
    pub hash: Hash,
}

/// How the two ends come by their shared secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Exchange {
    /// TLS 1.3, where the suite leaves it to the group.
    AnyGroup,
    Ecdhe,
    Dhe,
    StaticEcdh,
    StaticDh,
    Rsa,
    Psk,
    Srp,
    Eccpwd,
    Kerberos,
    Gost,
}

/// The kind of certificate that the suite needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Signer {
    Any,
    Rsa,
    Ecdsa,
    Dsa,
    Gost,
    None,
}

/// What encrypts the records.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Cipher {
    Aes128,
    Aes256,
    Aria128,
    Aria256,
    Camellia128,
    Camellia256,
    ChaCha20,
    Aegis,
    Sm4,
    Gost,
    Seed,
    Idea,
    #[serde(rename = "3des")]
    TripleDes,
    Des,
    Rc4,
    /// DES, RC2 or RC4 with a key of 40 bits.
    Export,
    Null,
}

/// How the cipher protects a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mode {
    /// A stream cipher, or none, with a MAC.
    Stream,
    Cbc,
    Gcm,
    Ccm,
    Ccm8,
    Poly1305,
    /// An AEAD of the cipher's own.
    Other,
}

/// A suite's hash function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Hash {
    Md5,
    Sha1,
    Sha256,
    Sha384,
    Sha512,
    Sm3,
    Gost,
}

impl Hash {
    /// The length of a digest.
    pub fn bytes(self) -> usize {
        match self {
            Self::Md5 => 16,
            Self::Sha1 => 20,
            Self::Sha256 | Self::Sm3 | Self::Gost => 32,
            Self::Sha384 => 48,
            Self::Sha512 => 64,
        }
    }
}

impl Suite {
    /// TLS 1.3 shares no suite with the versions before it.
    pub fn is_tls13(&self) -> bool {
        self.oldest == Version::Tls13
    }

    /// Whether the suite exists in this version.
    pub fn works_in(&self, version: Version) -> bool {
        // RFC 5469 withdrew IDEA from TLS 1.2.
        let is_withdrawn = version == Version::Tls12 && self.cipher == Cipher::Idea;
        !is_withdrawn && self.oldest <= version && self.is_tls13() == (version == Version::Tls13)
    }

    /// Whether a certificate with this key can serve the suite.
    pub fn works_with(&self, key: KeyType) -> bool {
        match self.signer {
            Signer::Any | Signer::None => true,
            Signer::Rsa => key.rsa_bits().is_some(),
            Signer::Ecdsa => key.curve().is_some() || key == KeyType::Ed25519,
            Signer::Dsa => key == KeyType::Dsa2048,
            Signer::Gost => false,
        }
    }

    /// Whether recorded traffic stays secret when a long-term key is lost later.
    pub fn has_forward_secrecy(&self) -> bool {
        use Exchange::{AnyGroup, Dhe, Eccpwd, Ecdhe, Srp};
        matches!(self.exchange, AnyGroup | Ecdhe | Dhe | Srp | Eccpwd)
    }

    /// Whether its secret is a pre-shared key, and not a password.
    pub fn has_psk(&self) -> bool {
        use Exchange::{Dhe, Ecdhe, Psk, Rsa};
        self.needs_secret && matches!(self.exchange, Psk | Rsa | Dhe | Ecdhe)
    }

    /// The length of an AEAD's tag. None for a suite with a MAC.
    pub fn tag_bytes(&self) -> Option<usize> {
        match self.mode {
            Mode::Stream | Mode::Cbc => None,
            Mode::Ccm8 => Some(8),
            Mode::Gcm | Mode::Ccm | Mode::Poly1305 | Mode::Other => Some(16),
        }
    }
}

/// The suites that can be measured, the usual ones first.
pub fn all() -> &'static [Suite] {
    &TABLE[..TABLE.partition_point(|suite| suite.is_measurable)]
}

/// Every registered suite, in order of id.
pub fn registered() -> &'static [&'static Suite] {
    &BY_ID
}

/// Finds any registered suite by its number on the wire.
pub fn by_id(id: u16) -> Option<&'static Suite> {
    Some(BY_ID[BY_ID.binary_search_by_key(&id, |suite| suite.id).ok()?])
}

/// Finds a measurable suite by its IANA name, its OpenSSL name or its number, such as `0x1301`.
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

fn read_row(row: &'static str) -> Option<Suite> {
    fn value<T: Deserialize<'static>>(word: &str) -> Option<T> {
        T::deserialize(StrDeserializer::<Error>::new(word)).ok()
    }
    let mut words = row.split_ascii_whitespace();
    let (id, name, short_name) = (words.next()?, words.next()?, words.next()?);
    let is_measurable = short_name != "-";
    Some(Suite {
        id: u16::from_str_radix(id, 16).ok()?,
        name,
        openssl_name: if is_measurable { short_name } else { name },
        is_measurable,
        oldest: value(words.next()?)?,
        exchange: value(words.next()?)?,
        signer: value(words.next()?)?,
        needs_secret: words.next()? == "yes",
        cipher: value(words.next()?)?,
        mode: value(words.next()?)?,
        hash: value(words.next()?)?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_suite_is_found_by_its_id() {
        assert!(TABLE.iter().all(|suite| by_id(suite.id) == Some(suite)));
        assert_eq!(by_id(0x1301).unwrap().name, "TLS_AES_128_GCM_SHA256");
        assert_eq!(by_id(0x0a0a), None);
    }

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
