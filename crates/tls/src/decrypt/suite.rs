//! A suite's algorithms, and its AEAD.

use openssl::cipher::Cipher;
use openssl::cipher_ctx::CipherCtx;
use openssl::hash::MessageDigest;

use crate::wire::suites;

pub const NONCE_BYTES: usize = 12;

pub struct Aead {
    cipher: Cipher,
    key: Vec<u8>,
    pub iv: Vec<u8>,
    pub tag_bytes: usize,
    is_ccm: bool,
}

impl Aead {
    pub fn new(parts: &Parts, cipher: Cipher, key: Vec<u8>, iv: Vec<u8>) -> Self {
        Self {
            cipher,
            key,
            iv,
            tag_bytes: parts.tag_bytes().unwrap_or(0),
            is_ccm: parts.has("_CCM"),
        }
    }

    pub fn nonce(&self, sequence: u64) -> Vec<u8> {
        let padded = u128::from(sequence).to_be_bytes();
        self.iv
            .iter()
            .zip(&padded[padded.len() - NONCE_BYTES..])
            .map(|(a, b)| a ^ b)
            .collect()
    }

    pub fn open(&self, nonce: &[u8], covered: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
        let (text, tag) = sealed.split_at(sealed.len().checked_sub(self.tag_bytes)?);
        let mut context = CipherCtx::new().ok()?;
        context.decrypt_init(Some(&self.cipher), None, None).ok()?;
        context.set_iv_length(nonce.len()).ok()?;
        context.set_tag(tag).ok()?;
        context
            .decrypt_init(None, Some(&self.key), Some(nonce))
            .ok()?;
        if self.is_ccm {
            context.set_data_len(text.len()).ok()?;
        }
        context.cipher_update(covered, None).ok()?;
        let mut plain = Vec::new();
        context.cipher_update_vec(text, &mut plain).ok()?;
        // CCM has checked its tag by now.
        if !self.is_ccm {
            context.cipher_final_vec(&mut plain).ok()?;
        }
        Some(plain)
    }
}

/// A suite's algorithms, read from its registered name.
pub struct Parts(&'static str);

impl Parts {
    pub fn of(suite: u16) -> Option<Self> {
        let name = suites::by_id(suite)?.name;
        Some(Self(name.split_once("_WITH_").or(name.split_once('_'))?.1))
    }

    pub fn has(&self, part: &str) -> bool {
        self.0.contains(part)
    }

    pub fn cipher(&self) -> Option<Cipher> {
        let words: Vec<&str> = self.0.split('_').collect();
        let name = match words[..] {
            ["CHACHA20", ..] => "ChaCha20-Poly1305".to_owned(),
            ["3DES", ..] => "DES-EDE3-CBC".to_owned(),
            ["RC4", "128", ..] => "RC4".to_owned(),
            ["NULL", ..] => "NULL".to_owned(),
            [name, "128" | "256", mode, ..] => format!("{name}-{}-{mode}", words[1]),
            [name, mode, ..] => format!("{name}-{mode}"),
            _ => return None,
        };
        Cipher::fetch(None, &name, None).ok()
    }

    /// None for a suite with a MAC of its own.
    pub fn tag_bytes(&self) -> Option<usize> {
        let is_aead = ["_GCM", "_CCM", "POLY1305"]
            .iter()
            .any(|mode| self.has(mode));
        is_aead.then(|| if self.has("_CCM_8") { 8 } else { 16 })
    }

    pub fn mac_bytes(&self) -> usize {
        match self.0.rsplit('_').next() {
            Some("MD5") => 16,
            Some("SHA") => 20,
            _ => self.hash().size(),
        }
    }

    pub fn hash(&self) -> MessageDigest {
        match self.0.rsplit('_').next() {
            Some("SHA384") => MessageDigest::sha384(),
            Some("SM3") => MessageDigest::sm3(),
            _ => MessageDigest::sha256(),
        }
    }
}
