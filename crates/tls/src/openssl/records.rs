//! The ciphers and MACs that open captured records.

use openssl::cipher_ctx::CipherCtx;
use openssl::hash::MessageDigest;
use openssl::pkey::PKey;
use openssl::sign::Signer;

use crate::suites::{Cipher, Hash, Mode, Suite};

pub struct RecordCipher {
    pub(super) cipher: openssl::cipher::Cipher,
    is_ccm: bool,
}

impl RecordCipher {
    /// None if the library lacks the suite's cipher.
    pub fn of(suite: &Suite) -> Option<Self> {
        let mode = match suite.mode {
            Mode::Stream => "",
            Mode::Cbc => "-CBC",
            Mode::Gcm => "-GCM",
            Mode::Ccm | Mode::Ccm8 => "-CCM",
            Mode::Poly1305 => "-Poly1305",
            Mode::Other => return None,
        };
        let cipher = match suite.cipher {
            Cipher::Aes128 => "AES-128",
            Cipher::Aes256 => "AES-256",
            Cipher::Aria128 => "ARIA-128",
            Cipher::Aria256 => "ARIA-256",
            Cipher::Camellia128 => "CAMELLIA-128",
            Cipher::Camellia256 => "CAMELLIA-256",
            Cipher::ChaCha20 => "ChaCha20",
            Cipher::Sm4 => "SM4",
            Cipher::Seed => "SEED",
            Cipher::Idea => "IDEA",
            Cipher::TripleDes => "DES-EDE3",
            Cipher::Des => "DES",
            Cipher::Rc4 => "RC4",
            Cipher::Null => "NULL",
            Cipher::Aegis | Cipher::Gost | Cipher::Export => return None,
        };
        Some(Self {
            cipher: openssl::cipher::Cipher::fetch(None, &[cipher, mode].concat(), None).ok()?,
            is_ccm: matches!(suite.mode, Mode::Ccm | Mode::Ccm8),
        })
    }

    pub fn key_bytes(&self) -> usize {
        self.cipher.key_length()
    }

    pub fn iv_bytes(&self) -> usize {
        self.cipher.iv_length()
    }

    /// For an AEAD. None if the tag is wrong.
    pub fn open(
        &self,
        key: &[u8],
        nonce: &[u8],
        covered: &[u8],
        text: &[u8],
        tag: &[u8],
    ) -> Option<Vec<u8>> {
        let mut context = CipherCtx::new().ok()?;
        context.decrypt_init(Some(&self.cipher), None, None).ok()?;
        context.set_iv_length(nonce.len()).ok()?;
        context.set_tag(tag).ok()?;
        context.decrypt_init(None, Some(key), Some(nonce)).ok()?;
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

    /// For a cipher that goes on from one record to the next.
    pub fn decryptor(&self, key: &[u8], iv: &[u8]) -> Option<Decryptor> {
        let mut context = CipherCtx::new().ok()?;
        context
            .decrypt_init(Some(&self.cipher), Some(key), Some(iv))
            .ok()?;
        context.set_padding(false);
        Some(Decryptor(context))
    }
}

pub struct Decryptor(CipherCtx);

impl Decryptor {
    /// None for a stream cipher.
    pub fn block_bytes(&self) -> Option<usize> {
        Some(self.0.block_size()).filter(|&size| size > 1)
    }

    pub fn decrypt(&mut self, text: &[u8]) -> Option<Vec<u8>> {
        let mut plain = Vec::new();
        self.0.cipher_update_vec(text, &mut plain).ok()?;
        Some(plain)
    }
}

pub fn hmac(hash: Hash, key: &[u8], message: &[u8]) -> Option<Vec<u8>> {
    let hash = match hash {
        Hash::Md5 => MessageDigest::md5(),
        Hash::Sha1 => MessageDigest::sha1(),
        Hash::Sha256 => MessageDigest::sha256(),
        Hash::Sha384 => MessageDigest::sha384(),
        Hash::Sha512 => MessageDigest::sha512(),
        Hash::Sm3 => MessageDigest::sm3(),
        Hash::Gost => return None,
    };
    let key = PKey::hmac(key).ok()?;
    Signer::new(hash, &key)
        .ok()?
        .sign_oneshot_to_vec(message)
        .ok()
}
