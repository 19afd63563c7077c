//! The library's ciphers.

use anyhow::{Context, Result, anyhow};
use openssl::aes::{self, AesKey};
use openssl::cipher::{Cipher, CipherRef};
use openssl::cipher_ctx::CipherCtx;
use openssl::symm::Mode;

use crate::primitives::{ADDITIONAL_DATA, IV, Lacking, NONCE_BYTES, Transform, Way};

const IGE_IV: [u8; 32] = [0x5c; 32];

pub fn continuous(name: &str, way: Way) -> Result<Box<dyn Transform>> {
    let mut engine = Engine::new(name, way)?;
    engine.context.set_padding(false);
    Ok(Box::new(engine))
}

pub fn aead(name: &str, tag_bytes: usize, way: Way) -> Result<Box<dyn Transform>> {
    let mut engine = Engine::new(name, way)?;
    engine.context.set_iv_length(NONCE_BYTES)?;
    let is_ccm = name.ends_with("CCM");
    if is_ccm {
        engine.context.set_tag_length(tag_bytes)?;
    }
    Ok(Box::new(Aead {
        engine,
        tag_bytes,
        is_ccm,
    }))
}

/// IGE exists only in the library's old interface, which uses no AES instructions.
pub fn aes_ige(way: Way) -> Box<dyn Transform> {
    Box::new(Ige {
        key: None,
        iv: IGE_IV,
        way,
    })
}

struct Engine {
    context: CipherCtx,
    way: Way,
}

impl Engine {
    fn new(name: &str, way: Way) -> Result<Self> {
        let cipher = Cipher::fetch(None, name, None).map_err(|_| Lacking)?;
        let context = CipherCtx::new()?;
        let mut engine = Self { context, way };
        engine.init(Some(&cipher), None, None)?;
        Ok(engine)
    }

    fn init(
        &mut self,
        cipher: Option<&CipherRef>,
        key: Option<&[u8]>,
        iv: Option<&[u8]>,
    ) -> Result<()> {
        Ok(match self.way {
            Way::Forward => self.context.encrypt_init(cipher, key, iv),
            Way::Back => self.context.decrypt_init(cipher, key, iv),
        }?)
    }
}

impl Transform for Engine {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        self.init(None, Some(key), Some(&IV))
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        Ok(self.context.cipher_update(input, Some(output))?)
    }

    fn block_bytes(&self) -> usize {
        self.context.block_size()
    }
}

struct Aead {
    engine: Engine,
    tag_bytes: usize,
    /// CCM must be told the length first, and checks the tag as it decrypts.
    is_ccm: bool,
}

impl Transform for Aead {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        self.engine.init(None, Some(key), None)
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        self.engine
            .init(None, None, Some(&IV[IV.len() - NONCE_BYTES..]))?;
        let Engine { context, way } = &mut self.engine;
        let mut text = input;
        if *way == Way::Back {
            let tag;
            (text, tag) = input.split_at(input.len() - self.tag_bytes);
            context.set_tag(tag)?;
        }
        if self.is_ccm {
            context.set_data_len(text.len())?;
        }
        context.cipher_update(&ADDITIONAL_DATA, None)?;
        let mut length = context.cipher_update(text, Some(output))?;
        if *way == Way::Forward || !self.is_ccm {
            length += context.cipher_final(&mut output[length..])?;
        }
        if *way == Way::Forward {
            context.tag(&mut output[length..][..self.tag_bytes])?;
            length += self.tag_bytes;
        }
        Ok(length)
    }
}

struct Ige {
    key: Option<AesKey>,
    iv: [u8; 32],
    way: Way,
}

impl Transform for Ige {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        let key = match self.way {
            Way::Forward => AesKey::new_encrypt(key),
            Way::Back => AesKey::new_decrypt(key),
        };
        self.key = Some(key.map_err(|_| anyhow!("the key has a wrong length"))?);
        self.iv = IGE_IV;
        Ok(())
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        let mode = match self.way {
            Way::Forward => Mode::Encrypt,
            Way::Back => Mode::Decrypt,
        };
        let key = self.key.as_ref().context("there is no key")?;
        aes::aes_ige(input, &mut output[..input.len()], key, &mut self.iv, mode);
        Ok(input.len())
    }

    fn block_bytes(&self) -> usize {
        16
    }
}
