//! Finding algorithms by the names that people type.

use tlscost_model::{UsageError, text};

use super::catalogue::{ALGORITHMS, Algorithm};

/// Other spellings of a part of a name. Both sides are as `squeeze` leaves them.
const SPELLINGS: &[(&str, &str)] = &[
    ("secp192r1", "p192"),
    ("secp224r1", "p224"),
    ("secp256r1", "p256"),
    ("secp384r1", "p384"),
    ("secp521r1", "p521"),
    ("prime192v1", "p192"),
    ("prime256v1", "p256"),
    ("nist", ""),
    ("p160", "secp160r1"),
    ("ecdhe", "ecdh"),
    ("ecdhx", "x"),
    ("curve25519", "x25519"),
    ("desede3", "3des"),
    ("des3", "3des"),
    ("tripledes", "3des"),
    ("bf", "blowfish"),
    ("cast", "cast5"),
    ("rmd160", "ripemd160"),
    ("sha2", "sha"),
    ("dhe", "ffdhe"),
    ("dh", "ffdhe"),
    ("ffdh", "ffdhe"),
];

const FAMILIES: &[(&str, &[&str])] = &[
    ("sha2", &["SHA-224", "SHA-256", "SHA-384", "SHA-512"]),
    ("dh", &["DH", "ffdhe"]),
    ("ffdhe", &["ffdhe"]),
];

/// The algorithms of these names, in the order asked for, each once.
///
/// A name may be a part of several, as `aes`, `ml-kem` and `p-256` are.
pub fn select(names: &[impl AsRef<str>]) -> Result<Vec<&'static Algorithm>, UsageError> {
    let mut chosen: Vec<&Algorithm> = Vec::new();
    for name in names {
        for algorithm in find(name.as_ref())? {
            if !chosen.iter().any(|known| known.name == algorithm.name) {
                chosen.push(algorithm);
            }
        }
    }
    Ok(chosen)
}

fn find(name: &str) -> Result<Vec<&'static Algorithm>, UsageError> {
    let typed = squeeze(name);
    if let Some((_, starts)) = FAMILIES.iter().find(|(family, _)| *family == typed) {
        let is_member = |name: &str| starts.iter().any(|start| name.starts_with(start));
        return Ok(ALGORITHMS.iter().filter(|a| is_member(&a.name)).collect());
    }
    let respelt = SPELLINGS
        .iter()
        .map(|(from, to)| typed.replacen(from, to, 1));
    let mut spellings = [typed.clone()].into_iter().chain(respelt);
    let found = spellings.find_map(|spelling| {
        let closest = ALGORITHMS.iter().filter_map(|a| fit(a, &spelling)).min()?;
        let is_closest = |a: &&Algorithm| fit(a, &spelling) == Some(closest);
        Some(ALGORITHMS.iter().filter(is_closest).collect())
    });
    found.ok_or_else(|| {
        let known = ALGORITHMS.iter().map(|algorithm| algorithm.name.as_str());
        UsageError(format!(
            "unknown algorithm '{}': the nearest are {}; --list shows them all",
            text::excerpt(name.as_bytes(), 60),
            text::nearest(name, known, 3).join(", ")
        ))
    })
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Whole,
    Start,
    Inside,
}

/// A name is cut only at its hyphens.
fn fit(algorithm: &Algorithm, typed: &str) -> Option<Fit> {
    let parts: Vec<String> = algorithm.name.split('-').map(squeeze).collect();
    let fits_from = |first| (first..parts.len()).any(|last| parts[first..=last].concat() == typed);
    if parts.concat() == typed {
        Some(Fit::Whole)
    } else if fits_from(0) {
        Some(Fit::Start)
    } else {
        (1..parts.len()).any(fits_from).then_some(Fit::Inside)
    }
}

fn squeeze(name: &str) -> String {
    name.to_lowercase().replace(['-', '_', ' ', '(', ')'], "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_spellings_find_the_algorithm() {
        for (typed, expected) in [
            ("aes128gcm", "AES-128-GCM"),
            ("sha256", "SHA-256"),
            ("SHA2-256", "SHA-256"),
            ("hmac(md5)", "HMAC-MD5"),
            ("rsa2048", "RSA-2048"),
            ("x25519", "X25519"),
            ("MLKEM768", "ML-KEM-768"),
            ("prime256v1", "ECDH-P-256 ECDSA-P-256"),
            ("ecdsap160", "ECDSA-secp160r1"),
            ("des-ede3", "3DES-CBC"),
            ("bf-cbc", "Blowfish-CBC"),
            ("cast", "CAST5-CBC"),
            ("dh-2048", "ffdhe2048"),
            ("dsa", "DSA-512 DSA-1024 DSA-2048"),
            ("uea2", "UEA2-plain UEA2-fast"),
        ] {
            let found = select(&[typed, typed]).unwrap();
            let names: Vec<&str> = found.iter().map(|a| a.name.as_str()).collect();
            assert_eq!(names.join(" "), expected);
        }
    }

    #[test]
    fn every_name_finds_itself_alone() {
        for algorithm in ALGORITHMS.iter() {
            let found = select(&[&algorithm.name]).unwrap();
            assert_eq!((found.len(), &found[0].name), (1, &algorithm.name));
        }
        assert!(select(&[""]).is_err());
    }
}
