//! Opens captured records with logged secrets.

mod derive;
mod legacy;
mod suite;

use self::derive::expand_label;
pub use self::legacy::Legacy;
use self::suite::{Aead, NONCE_BYTES, Parts};
use crate::wire::records::Header;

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
