//! The ciphers, hashes and MACs of aws-lc-rs.

use anyhow::{Context, Result, bail};
use aws_lc_rs::aead::{self, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::cipher::{
    self, DecryptingKey, DecryptionContext, EncryptingKey, EncryptionContext,
    StreamingEncryptingKey, UnboundCipherKey,
};
use aws_lc_rs::{digest, hmac};

use crate::primitives::{ADDITIONAL_DATA, IV, Lacking, NONCE_BYTES, Transform, Way, put};

const NO_KEY: &str = "there is no key";
const BLOCK_BYTES: usize = 16;

pub fn cipher(name: &str, way: Way) -> Result<Box<dyn Transform>> {
    let (algorithm, mode) = match name.rsplit_once('-') {
        Some(("AES-128", mode)) => (&cipher::AES_128, mode),
        Some(("AES-192", mode)) => (&cipher::AES_192, mode),
        Some(("AES-256", mode)) => (&cipher::AES_256, mode),
        _ => bail!(Lacking),
    };
    Ok(match mode {
        "CTR" => Box::new(Counter(algorithm, None)),
        "CBC" => Box::new(Chained {
            algorithm,
            way,
            forward: None,
            back: None,
            iv: IV,
        }),
        _ => bail!(Lacking),
    })
}

pub fn aead(name: &str, way: Way) -> Result<Box<dyn Transform>> {
    let algorithm = match name {
        "AES-128-GCM" => &aead::AES_128_GCM,
        "AES-192-GCM" => &aead::AES_192_GCM,
        "AES-256-GCM" => &aead::AES_256_GCM,
        "ChaCha20-Poly1305" => &aead::CHACHA20_POLY1305,
        _ => bail!(Lacking),
    };
    Ok(Box::new(Aead {
        algorithm,
        way,
        key: None,
    }))
}

pub fn hash(name: &str) -> Result<Box<dyn Transform>> {
    let algorithm = match name {
        "SHA-1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
        "SHA-224" => &digest::SHA224,
        "SHA-256" => &digest::SHA256,
        "SHA-384" => &digest::SHA384,
        "SHA-512" => &digest::SHA512,
        "SHA3-256" => &digest::SHA3_256,
        "SHA3-384" => &digest::SHA3_384,
        "SHA3-512" => &digest::SHA3_512,
        _ => bail!(Lacking),
    };
    Ok(Box::new(Hash(algorithm, None)))
}

pub fn hmac(hash: &str) -> Result<Box<dyn Transform>> {
    let algorithm = match hash {
        "SHA-1" => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        "SHA-256" => hmac::HMAC_SHA256,
        "SHA-384" => hmac::HMAC_SHA384,
        "SHA-512" => hmac::HMAC_SHA512,
        _ => bail!(Lacking),
    };
    Ok(Box::new(Hmac {
        key: hmac::Key::new(algorithm, &[]),
        begun: None,
    }))
}

/// Counter mode is its own inverse.
struct Counter(&'static cipher::Algorithm, Option<StreamingEncryptingKey>);

impl Transform for Counter {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        let (key, iv) = (UnboundCipherKey::new(self.0, key)?, IV.into());
        let stream = StreamingEncryptingKey::less_safe_ctr(key, EncryptionContext::Iv128(iv))?;
        self.1 = Some(stream);
        Ok(())
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        let stream = self.1.as_mut().context(NO_KEY)?;
        Ok(stream.update(input, output)?.written().len())
    }
}

/// CBC without padding works only in place, so each piece is copied first.
struct Chained {
    algorithm: &'static cipher::Algorithm,
    way: Way,
    forward: Option<EncryptingKey>,
    back: Option<DecryptingKey>,
    iv: [u8; BLOCK_BYTES],
}

impl Transform for Chained {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        let key = UnboundCipherKey::new(self.algorithm, key)?;
        match self.way {
            Way::Forward => self.forward = Some(EncryptingKey::cbc(key)?),
            Way::Back => self.back = Some(DecryptingKey::cbc(key)?),
        }
        self.iv = IV;
        Ok(())
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        let (length, iv) = (put(input, output), self.iv.into());
        let text = &mut output[..length];
        let sealed = match (&self.forward, &self.back) {
            (Some(key), _) => {
                key.less_safe_encrypt(text, EncryptionContext::Iv128(iv))?;
                &*text
            }
            (_, key) => {
                (key.as_ref().context(NO_KEY)?).decrypt(text, DecryptionContext::Iv128(iv))?;
                input
            }
        };
        self.iv = sealed.last_chunk().copied().unwrap_or(self.iv);
        Ok(length)
    }

    fn block_bytes(&self) -> usize {
        BLOCK_BYTES
    }
}

struct Aead {
    algorithm: &'static aead::Algorithm,
    way: Way,
    key: Option<LessSafeKey>,
}

impl Transform for Aead {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        self.key = Some(LessSafeKey::new(UnboundKey::new(self.algorithm, key)?));
        Ok(())
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        let (key, tag_bytes) = (self.key.as_ref().context(NO_KEY)?, self.algorithm.tag_len());
        let nonce = Nonce::try_assume_unique_for_key(&IV[IV.len() - NONCE_BYTES..])?;
        let additional = Aad::from(&ADDITIONAL_DATA);
        if self.way == Way::Back {
            let (text, tag) = input.split_at(input.len() - tag_bytes);
            key.open_separate_gather(nonce, additional, text, tag, &mut output[..text.len()])?;
            return Ok(text.len());
        }
        let (text, tag) = output[..input.len() + tag_bytes].split_at_mut(input.len());
        key.seal_out_of_place_scatter(nonce, additional, input, text, &[], tag)?;
        Ok(input.len() + tag_bytes)
    }
}

/// It has a context while a message is under way.
struct Hash(&'static digest::Algorithm, Option<digest::Context>);

impl Transform for Hash {
    fn set_key(&mut self, _key: &[u8]) -> Result<()> {
        Ok(())
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        Ok(put(digest::digest(self.0, input).as_ref(), output))
    }

    fn stream(&mut self, input: &[u8], _output: &mut [u8]) -> Result<usize> {
        let begin = || digest::Context::new(self.0);
        self.1.get_or_insert_with(begin).update(input);
        Ok(0)
    }

    fn finish(&mut self, output: &mut [u8]) -> Result<usize> {
        match self.1.take() {
            Some(context) => Ok(put(context.finish().as_ref(), output)),
            None => self.apply(&[], output),
        }
    }
}

struct Hmac {
    key: hmac::Key,
    begun: Option<hmac::Context>,
}

impl Transform for Hmac {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        self.key = hmac::Key::new(self.key.algorithm(), key);
        Ok(())
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        Ok(put(hmac::sign(&self.key, input).as_ref(), output))
    }

    fn stream(&mut self, input: &[u8], _output: &mut [u8]) -> Result<usize> {
        let begin = || hmac::Context::with_key(&self.key);
        self.begun.get_or_insert_with(begin).update(input);
        Ok(0)
    }

    fn finish(&mut self, output: &mut [u8]) -> Result<usize> {
        match self.begun.take() {
            Some(context) => Ok(put(context.sign().as_ref(), output)),
            None => self.apply(&[], output),
        }
    }
}
