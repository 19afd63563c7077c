//! Opens captured records with logged secrets.

use openssl::cipher::Cipher;
use openssl::cipher_ctx::CipherCtx;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;

use crate::wire::hello::{ENCRYPT_THEN_MAC, ServerHello};
use crate::wire::messages::{self, MESSAGE_HEADER_BYTES};
use crate::wire::records::Header;
use crate::wire::{suites, versions};

const NONCE_BYTES: usize = 12;
const TLS12: u16 = 0x0303;

/// One direction's key in one stage of TLS 1.3 (RFC 8446 sections 5 and 7).
pub struct Traffic {
    suite: u16,
    secret: Vec<u8>,
    aead: Aead,
    sequence: u64,
}

impl Traffic {
    pub fn new(suite: u16, secret: &[u8], sequence: u64) -> Option<Self> {
        let parts = Parts::of(suite)?;
        let cipher = parts.cipher()?;
        let key = expand_label(parts.hash(), secret, "key", cipher.key_length())?;
        let iv = expand_label(parts.hash(), secret, "iv", NONCE_BYTES)?;
        let aead = Aead::new(&parts, cipher, key, iv);
        Some(Self {
            suite,
            secret: secret.to_vec(),
            aead,
            sequence,
        })
    }

    /// The true content type and the content. A record that does not open leaves the key as it was.
    pub fn open(&mut self, header: Header, body: &[u8]) -> Option<(u8, Vec<u8>)> {
        let mut inner =
            self.aead
                .open(&self.aead.nonce(self.sequence), &header.to_bytes(), body)?;
        self.skip();
        inner.truncate(inner.iter().rposition(|&byte| byte != 0)? + 1);
        Some((inner.pop()?, inner))
    }

    /// Passes over a record that was not captured whole.
    pub fn skip(&mut self) {
        self.sequence += 1;
    }

    pub fn updated(&self) -> Option<Self> {
        let hash = Parts::of(self.suite)?.hash();
        Self::new(
            self.suite,
            &expand_label(hash, &self.secret, "traffic upd", hash.size())?,
            0,
        )
    }
}

/// One direction's key in TLS 1.0 to 1.2, for the handshake records that follow ChangeCipherSpec.
pub struct Legacy {
    protection: Protection,
    sequence: u64,
}

enum Protection {
    Aead(Aead),
    Mac {
        context: CipherCtx,
        mac_bytes: usize,
        has_explicit_iv: bool,
        is_mac_outside: bool,
    },
}

impl Legacy {
    /// The client's and the server's (RFC 5246 section 6.3).
    pub fn pair(master: &[u8], client_random: &[u8], hello: &ServerHello) -> Option<[Self; 2]> {
        let parts = Parts::of(hello.suite).filter(|_| hello.version > versions::SSL3)?;
        let (key_bytes, iv_bytes) = parts
            .cipher()
            .map(|cipher| (cipher.key_length(), cipher.iv_length()))?;
        let (mac_bytes, iv_bytes) = match parts.tag_bytes() {
            None => (parts.mac_bytes(), iv_bytes),
            Some(_) if parts.has("CHACHA20") => (0, NONCE_BYTES),
            Some(_) => (0, 4),
        };
        let seed = [b"key expansion", &hello.random[..], client_random].concat();
        let length = 2 * (mac_bytes + key_bytes + iv_bytes);
        let block = if hello.version >= TLS12 {
            p_hash(parts.hash(), master, &seed, length)?
        } else {
            old_prf(master, &seed, length)?
        };
        let (keys, ivs) = block[2 * mac_bytes..].split_at(2 * key_bytes);
        let side = |index: usize| {
            let (key, iv) = (
                &keys[index * key_bytes..][..key_bytes],
                &ivs[index * iv_bytes..][..iv_bytes],
            );
            let cipher = parts.cipher()?;
            let protection = if parts.tag_bytes().is_some() {
                Protection::Aead(Aead::new(&parts, cipher, key.to_vec(), iv.to_vec()))
            } else {
                let mut context = CipherCtx::new().ok()?;
                context
                    .decrypt_init(Some(&cipher), Some(key), Some(iv))
                    .ok()?;
                context.set_padding(false);
                Protection::Mac {
                    context,
                    mac_bytes,
                    has_explicit_iv: hello.version > versions::TLS10,
                    is_mac_outside: hello.extensions.has(ENCRYPT_THEN_MAC),
                }
            };
            Some(Self {
                protection,
                sequence: 0,
            })
        };
        Some([side(0)?, side(1)?])
    }

    /// The record's handshake messages.
    pub fn open(&mut self, header: Header, body: &[u8]) -> Option<Vec<u8>> {
        let sequence = self.sequence;
        self.sequence += 1;
        match &mut self.protection {
            Protection::Aead(aead) => {
                let (explicit, sealed) = body.split_at_checked(NONCE_BYTES - aead.iv.len())?;
                let nonce = if explicit.is_empty() {
                    aead.nonce(sequence)
                } else {
                    [&aead.iv, explicit].concat()
                };
                let length = sealed.len().checked_sub(aead.tag_bytes)?;
                let covered = [
                    &sequence.to_be_bytes()[..],
                    &Header { length, ..header }.to_bytes(),
                ]
                .concat();
                aead.open(&nonce, &covered, sealed)
            }
            Protection::Mac {
                context,
                mac_bytes,
                has_explicit_iv,
                is_mac_outside,
            } => {
                let block_bytes = Some(context.block_size()).filter(|&size| size > 1);
                let outer_mac = if *is_mac_outside && block_bytes.is_some() {
                    *mac_bytes
                } else {
                    0
                };
                let mut plain = Vec::new();
                context
                    .cipher_update_vec(&body[..body.len().checked_sub(outer_mac)?], &mut plain)
                    .ok()?;
                let padding = block_bytes
                    .and(plain.last())
                    .map_or(0, |&count| usize::from(count) + 1);
                let end = plain.len().checked_sub(padding + *mac_bytes - outer_mac)?;
                let start = block_bytes.filter(|_| *has_explicit_iv).unwrap_or(0);
                plain
                    .get(start..end)
                    .filter(|plain| is_last_flight(plain))
                    .map(<[u8]>::to_vec)
            }
        }
    }
}

/// A wrong key gives noise, which does not start with the header of a short, known message.
fn is_last_flight(plain: &[u8]) -> bool {
    matches!(messages::name(plain), "Finished" | "NextProtocol")
        && matches!(*plain, [_, 0, 0, length, ..] if MESSAGE_HEADER_BYTES + usize::from(length) <= plain.len())
}

struct Aead {
    cipher: Cipher,
    key: Vec<u8>,
    iv: Vec<u8>,
    tag_bytes: usize,
    is_ccm: bool,
}

impl Aead {
    fn new(parts: &Parts, cipher: Cipher, key: Vec<u8>, iv: Vec<u8>) -> Self {
        Self {
            cipher,
            key,
            iv,
            tag_bytes: parts.tag_bytes().unwrap_or(0),
            is_ccm: parts.has("_CCM"),
        }
    }

    fn nonce(&self, sequence: u64) -> Vec<u8> {
        let padded = u128::from(sequence).to_be_bytes();
        self.iv
            .iter()
            .zip(&padded[padded.len() - NONCE_BYTES..])
            .map(|(a, b)| a ^ b)
            .collect()
    }

    fn open(&self, nonce: &[u8], covered: &[u8], sealed: &[u8]) -> Option<Vec<u8>> {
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
struct Parts(&'static str);

impl Parts {
    fn of(suite: u16) -> Option<Self> {
        let name = suites::by_id(suite)?.name;
        Some(Self(name.split_once("_WITH_").or(name.split_once('_'))?.1))
    }

    fn has(&self, part: &str) -> bool {
        self.0.contains(part)
    }

    fn cipher(&self) -> Option<Cipher> {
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
    fn tag_bytes(&self) -> Option<usize> {
        let is_aead = ["_GCM", "_CCM", "POLY1305"]
            .iter()
            .any(|mode| self.has(mode));
        is_aead.then(|| if self.has("_CCM_8") { 8 } else { 16 })
    }

    fn mac_bytes(&self) -> usize {
        match self.0.rsplit('_').next() {
            Some("MD5") => 16,
            Some("SHA") => 20,
            _ => self.hash().size(),
        }
    }

    fn hash(&self) -> MessageDigest {
        match self.0.rsplit('_').next() {
            Some("SHA384") => MessageDigest::sha384(),
            Some("SM3") => MessageDigest::sm3(),
            _ => MessageDigest::sha256(),
        }
    }
}

/// No output here is longer than the hash, so HKDF-Expand is one HMAC.
fn expand_label(hash: MessageDigest, secret: &[u8], label: &str, length: usize) -> Option<Vec<u8>> {
    let label = format!("tls13 {label}");
    let info = [
        &[0, length as u8, label.len() as u8],
        label.as_bytes(),
        &[0, 1],
    ]
    .concat();
    Some(hmac(hash, secret, &info)?.get(..length)?.to_vec())
}

/// RFC 2246 section 5.
fn old_prf(secret: &[u8], seed: &[u8], length: usize) -> Option<Vec<u8>> {
    let half = secret.len().div_ceil(2);
    let md5 = p_hash(MessageDigest::md5(), &secret[..half], seed, length)?;
    let sha1 = p_hash(
        MessageDigest::sha1(),
        &secret[secret.len() - half..],
        seed,
        length,
    )?;
    Some(md5.iter().zip(sha1).map(|(a, b)| a ^ b).collect())
}

fn p_hash(hash: MessageDigest, secret: &[u8], seed: &[u8], length: usize) -> Option<Vec<u8>> {
    let (mut chain, mut output) = (seed.to_vec(), Vec::new());
    while output.len() < length {
        chain = hmac(hash, secret, &chain)?;
        output.extend(hmac(hash, secret, &[&chain, seed].concat())?);
    }
    output.truncate(length);
    Some(output)
}

fn hmac(hash: MessageDigest, key: &[u8], message: &[u8]) -> Option<Vec<u8>> {
    let key = PKey::hmac(key).ok()?;
    Signer::new(hash, &key)
        .ok()?
        .sign_oneshot_to_vec(message)
        .ok()
}
