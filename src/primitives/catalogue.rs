//! Every algorithm that can be measured.

use std::sync::LazyLock;

use tlscost_tls::primitives::{Key, Scheme};

use super::record::{Kind, Row};
use super::snow3g::{Form, Mode};
use Standing::{Current, Other, Weak};

pub static ALGORITHMS: LazyLock<Vec<Algorithm>> =
    LazyLock::new(|| [ciphers(), digests(), snow3g(), exchanges(), signatures()].concat());

#[derive(Clone)]
pub struct Algorithm {
    pub name: String,
    pub standing: Standing,
    /// Absent where the library gives the level, from a key.
    security_bits: Option<u32>,
    pub recipe: Recipe,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    /// Today's TLS uses it, so it is measured by default.
    Current,
    Other,
    Weak,
}

#[derive(Clone)]
pub enum Recipe {
    Symmetric(Symmetric),
    Signature(Key, Scheme),
    Agreement(Key),
    Encapsulation(Key),
}

#[derive(Clone, Copy)]
pub enum Symmetric {
    /// The name, and the key's bytes.
    Cipher(&'static str, usize),
    /// The same, and the tag's bytes.
    Aead(&'static str, usize, usize),
    /// The name, and the start of the digest of "abc".
    Hash(&'static str, &'static str),
    /// The hash's name, and the key's bytes.
    Hmac(&'static str, usize),
    Snow(Mode, Form),
}

impl Algorithm {
    pub fn kind(&self) -> Kind {
        match self.recipe {
            Recipe::Symmetric(Symmetric::Aead(..)) => Kind::Aead,
            Recipe::Symmetric(Symmetric::Hash(..)) => Kind::Hash,
            Recipe::Symmetric(Symmetric::Hmac(..) | Symmetric::Snow(Mode::Uia2, _)) => Kind::Mac,
            Recipe::Symmetric(_) => Kind::Cipher,
            Recipe::Signature(..) => Kind::Signature,
            Recipe::Agreement(_) => Kind::KeyAgreement,
            Recipe::Encapsulation(_) => Kind::Kem,
        }
    }

    pub fn is_symmetric(&self) -> bool {
        matches!(self.recipe, Recipe::Symmetric(_))
    }

    /// tlscost has it, and none of the libraries.
    pub fn is_own(&self) -> bool {
        matches!(self.recipe, Recipe::Symmetric(Symmetric::Snow(..)))
    }

    /// Making one of its keys takes up to seconds.
    pub fn has_slow_keygen(&self) -> bool {
        matches!(self.recipe, Recipe::Signature(Key::Rsa(_), _))
    }

    pub fn row(&self) -> Row {
        Row {
            algorithm: self.name.clone(),
            kind: self.kind(),
            security_bits: self.security_bits,
            weak: self.standing == Weak,
            ..Row::default()
        }
    }

    fn symmetric(name: &str, bits: u32, standing: Standing, recipe: Symmetric) -> Self {
        Self {
            name: name.to_owned(),
            standing,
            security_bits: Some(bits),
            recipe: Recipe::Symmetric(recipe),
        }
    }

    fn asymmetric(name: String, recipe: Recipe) -> Self {
        let is_current = CURRENT_ASYMMETRIC.split(' ').any(|known| known == name);
        Self {
            name,
            standing: if is_current { Current } else { Other },
            security_bits: None,
            recipe,
        }
    }
}

impl Symmetric {
    pub fn key_bytes(self) -> usize {
        match self {
            Self::Cipher(_, bytes) | Self::Aead(_, bytes, _) | Self::Hmac(_, bytes) => bytes,
            Self::Snow(..) => 16,
            Self::Hash(..) => 0,
        }
    }

    /// UEA2 and UIA2 have none apart: each message starts from the bare key.
    pub fn has_key_setup(self) -> bool {
        !matches!(
            self,
            Self::Hash(..) | Self::Snow(Mode::Uea2 | Mode::Uia2, _)
        )
    }
}

/// Name, security bits, the start of the digest of "abc", standing.
const HASHES: &[(&str, u32, &str, Standing)] = &[
    ("MD2", 64, "da853b0d3f88d99b", Weak),
    ("MDC2", 64, "3ff42120ee863f5d", Weak),
    ("MD4", 64, "a448017aaf21d852", Weak),
    ("MD5", 64, "900150983cd24fb0", Weak),
    ("SHA-1", 80, "a9993e364706816a", Weak),
    ("RIPEMD-160", 80, "8eb208f7e05d987a", Weak),
    ("Whirlpool", 256, "4e2448a4c6f486bb", Other),
    ("SHA-224", 112, "23097d223405d822", Other),
    ("SHA-256", 128, "ba7816bf8f01cfea", Current),
    ("SHA-384", 192, "cb00753f45a35e8b", Current),
    ("SHA-512", 256, "ddaf35a193617aba", Current),
    ("SHA3-224", 112, "e642824c3f8cf24a", Other),
    ("SHA3-256", 128, "3a985da74fe225b2", Current),
    ("SHA3-384", 192, "ec01498288516fc9", Other),
    ("SHA3-512", 256, "b751850b1a57168a", Other),
];

/// Name, key bytes, tag bytes, standing.
const AEADS: &[(&str, usize, usize, Standing)] = &[
    ("AES-128-GCM", 16, 16, Current),
    ("AES-192-GCM", 24, 16, Other),
    ("AES-256-GCM", 32, 16, Current),
    ("AES-128-CCM", 16, 16, Current),
    ("AES-128-CCM8", 16, 8, Other),
    ("AES-256-CCM", 32, 16, Other),
    ("ChaCha20-Poly1305", 32, 16, Current),
];

/// Name, key bytes, security bits, standing. A 64-bit block counts as weak.
const CIPHERS: &[(&str, usize, u32, Standing)] = &[
    ("AES-128-CTR", 16, 128, Current),
    ("AES-192-CTR", 24, 192, Other),
    ("AES-256-CTR", 32, 256, Other),
    ("AES-128-CBC", 16, 128, Other),
    ("AES-192-CBC", 24, 192, Other),
    ("AES-256-CBC", 32, 256, Other),
    ("Camellia-128-CBC", 16, 128, Other),
    ("Camellia-192-CBC", 24, 192, Other),
    ("Camellia-256-CBC", 32, 256, Other),
    ("ChaCha20", 32, 256, Other),
    ("SEED-CBC", 16, 128, Other),
    ("RC4", 16, 128, Weak),
    ("DES-CBC", 8, 56, Weak),
    ("3DES-CBC", 24, 112, Weak),
    ("IDEA-CBC", 16, 128, Weak),
    ("RC2-CBC", 16, 128, Weak),
    ("RC5-CBC", 16, 128, Weak),
    ("Blowfish-CBC", 16, 128, Weak),
    ("CAST5-CBC", 16, 128, Weak),
    ("AES-128-IGE", 16, 128, Other),
];

const CURVES: &str = "secp160r1 P-192 P-224 P-256 P-384 P-521 K-163 K-233 K-283 K-409 K-571 \
    B-163 B-233 B-283 B-409 B-571 brainpoolP256r1 brainpoolP384r1 brainpoolP512r1";
const FINITE_FIELDS: &str = "ffdhe2048 ffdhe3072 ffdhe4096 ffdhe6144 ffdhe8192";
const KEMS: &str =
    "ML-KEM-512 ML-KEM-768 ML-KEM-1024 X25519MLKEM768 SecP256r1MLKEM768 SecP384r1MLKEM1024";
const CURRENT_ASYMMETRIC: &str = "X25519 ECDH-P-256 ECDH-P-384 ffdhe2048 ML-KEM-768 ML-KEM-1024 \
    X25519MLKEM768 RSA-2048 RSA-PSS-2048 RSA-PSS-3072 ECDSA-P-256 ECDSA-P-384 Ed25519 ML-DSA-44 \
    ML-DSA-65 ML-DSA-87";

fn ciphers() -> Vec<Algorithm> {
    let aeads = AEADS.iter().map(|&(name, key, tag, standing)| {
        let recipe = Symmetric::Aead(name, key, tag);
        Algorithm::symmetric(name, 8 * key as u32, standing, recipe)
    });
    let others = CIPHERS.iter().map(|&(name, key, bits, standing)| {
        Algorithm::symmetric(name, bits, standing, Symmetric::Cipher(name, key))
    });
    aeads.chain(others).collect()
}

fn digests() -> Vec<Algorithm> {
    let hashes = HASHES.iter().map(|&(name, bits, of_abc, standing)| {
        Algorithm::symmetric(name, bits, standing, Symmetric::Hash(name, of_abc))
    });
    let macs = [
        ("MD5", 16, Weak),
        ("SHA-1", 20, Other),
        ("SHA-256", 32, Current),
        ("SHA-384", 48, Current),
        ("SHA-512", 64, Other),
    ]
    .map(|(hash, key, standing)| {
        let name = format!("HMAC-{}", hash.replace('-', ""));
        let bits = (8 * key as u32).min(256);
        Algorithm::symmetric(&name, bits, standing, Symmetric::Hmac(hash, key))
    });
    hashes.chain(macs).collect()
}

fn snow3g() -> Vec<Algorithm> {
    [
        ("SNOW3G-plain", Mode::Keystream, Form::Plain),
        ("SNOW3G-fast", Mode::Keystream, Form::Fast),
        ("UEA2-plain", Mode::Uea2, Form::Plain),
        ("UEA2-fast", Mode::Uea2, Form::Fast),
        ("UIA2-plain", Mode::Uia2, Form::Plain),
        ("UIA2-portable", Mode::Uia2, Form::Portable),
        ("UIA2-fast", Mode::Uia2, Form::Fast),
    ]
    .map(|(name, mode, form)| Algorithm::symmetric(name, 128, Other, Symmetric::Snow(mode, form)))
    .into()
}

fn exchanges() -> Vec<Algorithm> {
    let mut all = Vec::new();
    let mut agree = |name, key| all.push(Algorithm::asymmetric(name, Recipe::Agreement(key)));
    for name in ["X25519", "X448"] {
        agree(name.into(), Key::Named(name.into()));
    }
    for curve in CURVES.split(' ') {
        agree(format!("ECDH-{curve}"), Key::Curve(curve));
    }
    agree("DH-1024".into(), Key::Dh("dh_1024_160"));
    for group in FINITE_FIELDS.split(' ') {
        agree(group.into(), Key::Dh(group));
    }
    all.extend(KEMS.split(' ').map(|name| {
        Algorithm::asymmetric(name.into(), Recipe::Encapsulation(Key::Named(name.into())))
    }));
    all
}

fn signatures() -> Vec<Algorithm> {
    let mut all = Vec::new();
    let mut add = |name, key, scheme| {
        all.push(Algorithm::asymmetric(name, Recipe::Signature(key, scheme)));
    };
    for bits in [512, 1024, 2048, 3072, 4096] {
        add(format!("RSA-{bits}"), Key::Rsa(bits), Scheme::Digest);
    }
    for bits in [1024, 2048, 3072, 4096] {
        add(format!("RSA-PSS-{bits}"), Key::Rsa(bits), Scheme::Pss);
    }
    for bits in [512, 1024, 2048] {
        add(format!("DSA-{bits}"), Key::Dsa(bits), Scheme::Digest);
    }
    for curve in CURVES.split(' ') {
        add(format!("ECDSA-{curve}"), Key::Curve(curve), Scheme::Digest);
    }
    let mut named = |name: String, scheme| add(name.clone(), Key::Named(name), scheme);
    for name in ["Ed25519", "Ed448"] {
        named(name.into(), Scheme::Message);
    }
    for set in [44, 65, 87] {
        named(format!("ML-DSA-{set}"), Scheme::RetryingMessage);
    }
    for hash in ["SHA2", "SHAKE"] {
        for set in ["128s", "128f", "192s", "192f", "256s", "256f"] {
            named(format!("SLH-DSA-{hash}-{set}"), Scheme::Message);
        }
    }
    all
}
