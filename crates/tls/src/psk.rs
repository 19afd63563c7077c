//! Pre-shared keys.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::library;

/// A pre-shared key. SRP suites take the identity as the user and the key's hex as the password.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Psk {
    pub identity: String,
    pub key: Vec<u8>,
}

impl Psk {
    pub const DEFAULT_IDENTITY: &str = "tlscost";

    pub fn random(identity: &str) -> Result<Self> {
        let mut key = vec![0; 32];
        library::random_bytes(&mut key)?;
        Ok(Self {
            identity: identity.to_owned(),
            key,
        })
    }

    /// Fills a callback's buffer. A length of 0 tells the library that there is no key.
    pub(super) fn copy_key(&self, buffer: &mut [u8]) -> usize {
        let Some(space) = buffer.get_mut(..self.key.len()) else {
            return 0;
        };
        space.copy_from_slice(&self.key);
        self.key.len()
    }

    pub(super) fn offer(&self, identity: &mut [u8], key: &mut [u8]) -> usize {
        let name = [self.identity.as_bytes(), &[0]].concat();
        let Some(space) = identity.get_mut(..name.len()) else {
            return 0;
        };
        space.copy_from_slice(&name);
        self.copy_key(key)
    }
}
