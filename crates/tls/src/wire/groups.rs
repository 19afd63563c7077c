//! Key exchange groups, from the IANA registry of TLS Supported Groups.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    Curve,
    /// A curve under a code point that only TLS 1.3 knows.
    Tls13Curve,
    /// A curve that TLS 1.3 dropped.
    OldCurve,
    FiniteField,
    /// ML-KEM, alone or in a hybrid. TLS 1.3 only.
    PostQuantum,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Group {
    pub id: u16,
    pub name: &'static str,
    pub aliases: &'static [&'static str],
    pub family: Family,
}

const fn group(
    id: u16,
    name: &'static str,
    aliases: &'static [&'static str],
    family: Family,
) -> Group {
    Group {
        id,
        name,
        aliases,
        family,
    }
}

pub const GROUPS: &[Group] = &[
    group(29, "X25519", &["curve25519"], Family::Curve),
    group(30, "X448", &[], Family::Curve),
    group(23, "P-256", &["secp256r1", "prime256v1"], Family::Curve),
    group(24, "P-384", &["secp384r1"], Family::Curve),
    group(25, "P-521", &["secp521r1"], Family::Curve),
    group(26, "brainpoolP256r1", &[], Family::OldCurve),
    group(27, "brainpoolP384r1", &[], Family::OldCurve),
    group(28, "brainpoolP512r1", &[], Family::OldCurve),
    group(31, "brainpoolP256r1tls13", &[], Family::Tls13Curve),
    group(32, "brainpoolP384r1tls13", &[], Family::Tls13Curve),
    group(33, "brainpoolP512r1tls13", &[], Family::Tls13Curve),
    group(256, "ffdhe2048", &[], Family::FiniteField),
    group(257, "ffdhe3072", &[], Family::FiniteField),
    group(258, "ffdhe4096", &[], Family::FiniteField),
    group(259, "ffdhe6144", &[], Family::FiniteField),
    group(260, "ffdhe8192", &[], Family::FiniteField),
    group(512, "MLKEM512", &[], Family::PostQuantum),
    group(513, "MLKEM768", &[], Family::PostQuantum),
    group(514, "MLKEM1024", &[], Family::PostQuantum),
    group(4587, "SecP256r1MLKEM768", &[], Family::PostQuantum),
    group(4588, "X25519MLKEM768", &[], Family::PostQuantum),
    group(4589, "SecP384r1MLKEM1024", &[], Family::PostQuantum),
];

/// Groups that other TLS libraries use, and that can be named but not measured.
const OTHER_GROUPS: &[Group] = &[
    group(1, "sect163k1", &[], Family::OldCurve),
    group(2, "sect163r1", &[], Family::OldCurve),
    group(3, "sect163r2", &[], Family::OldCurve),
    group(4, "sect193r1", &[], Family::OldCurve),
    group(5, "sect193r2", &[], Family::OldCurve),
    group(6, "sect233k1", &[], Family::OldCurve),
    group(7, "sect233r1", &[], Family::OldCurve),
    group(8, "sect239k1", &[], Family::OldCurve),
    group(9, "sect283k1", &[], Family::OldCurve),
    group(10, "sect283r1", &[], Family::OldCurve),
    group(11, "sect409k1", &[], Family::OldCurve),
    group(12, "sect409r1", &[], Family::OldCurve),
    group(13, "sect571k1", &[], Family::OldCurve),
    group(14, "sect571r1", &[], Family::OldCurve),
    group(15, "secp160k1", &[], Family::OldCurve),
    group(16, "secp160r1", &[], Family::OldCurve),
    group(17, "secp160r2", &[], Family::OldCurve),
    group(18, "secp192k1", &[], Family::OldCurve),
    group(19, "P-192", &[], Family::OldCurve),
    group(20, "secp224k1", &[], Family::OldCurve),
    group(21, "P-224", &[], Family::OldCurve),
    group(22, "secp256k1", &[], Family::OldCurve),
    group(34, "GC256A", &[], Family::OldCurve),
    group(35, "GC256B", &[], Family::OldCurve),
    group(36, "GC256C", &[], Family::OldCurve),
    group(37, "GC256D", &[], Family::OldCurve),
    group(38, "GC512A", &[], Family::OldCurve),
    group(39, "GC512B", &[], Family::OldCurve),
    group(40, "GC512C", &[], Family::OldCurve),
    group(41, "curveSM2", &[], Family::Tls13Curve),
    group(4590, "curveSM2MLKEM768", &[], Family::PostQuantum),
    group(25497, "X25519Kyber768Draft00", &[], Family::PostQuantum),
    group(25498, "SecP256r1Kyber768Draft00", &[], Family::PostQuantum),
];

pub fn by_id(id: u16) -> Option<&'static Group> {
    GROUPS
        .iter()
        .chain(OTHER_GROUPS)
        .find(|group| group.id == id)
}

/// The group of RFC 7919 that has this prime. They share their first bits, taken from e.
pub fn by_prime(prime: &[u8]) -> Option<&'static Group> {
    const START: [u8; 16] = *b"\xff\xff\xff\xff\xff\xff\xff\xff\xad\xf8\x54\x58\xa2\xbb\x4a\x9a";
    prime
        .starts_with(&START)
        .then(|| by_name(&format!("ffdhe{}", prime.len() * 8)))?
}

/// Finds a group by any of its names, whatever the case and the hyphens.
pub fn by_name(name: &str) -> Option<&'static Group> {
    fn letters(name: &str) -> impl Iterator<Item = u8> {
        name.trim()
            .bytes()
            .filter(|b| *b != b'-')
            .map(|b| b.to_ascii_lowercase())
    }
    let is_match = |known: &&str| letters(known).eq(letters(name));
    GROUPS
        .iter()
        .find(|group| is_match(&group.name) || group.aliases.iter().any(is_match))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_finds_the_same_group() {
        for name in ["P-256", "p256", "secp256r1", " PRIME256V1"] {
            assert_eq!(by_name(name).map(|group| group.id), Some(23), "{name}");
        }
        assert_eq!(
            by_name("ML-KEM-768").map(|group| group.name),
            Some("MLKEM768")
        );
        assert_eq!(by_name("P-255"), None);
    }
}
