//! OpenSSL's algorithms, one by one.

mod cipher;
mod digest;
mod key_maker;
mod key_pair;

use std::ffi::c_int;
use std::rc::Rc;

use anyhow::{Result, ensure};
use openssl::error::ErrorStack;

pub(super) use self::key_maker::context_named;
pub use self::key_pair::Reference;
use super::OpenSsl;
use crate::primitives::{Key, KeyMaker, KeyPair, Primitives, Transform, Way};

impl Primitives for OpenSsl {
    fn cipher(&self, name: &str, way: Way) -> Result<Box<dyn Transform>> {
        match name {
            "AES-128-IGE" => Ok(cipher::aes_ige(way)),
            "3DES-CBC" => cipher::continuous("DES-EDE3-CBC", way),
            "Blowfish-CBC" => cipher::continuous("BF-CBC", way),
            same => cipher::continuous(same, way),
        }
    }

    fn aead(&self, name: &str, tag_bytes: usize, way: Way) -> Result<Box<dyn Transform>> {
        // CCM8 is CCM with a shorter tag.
        cipher::aead(name.trim_end_matches('8'), tag_bytes, way)
    }

    fn hash(&self, name: &str) -> Result<Box<dyn Transform>> {
        digest::hash(name)
    }

    fn hmac(&self, hash: &str) -> Result<Box<dyn Transform>> {
        digest::hmac(hash)
    }

    fn are_equal(&self, one: &[u8], other: &[u8]) -> bool {
        one.len() == other.len() && openssl::memcmp::eq(one, other)
    }

    fn key_maker(&self, key: &Key) -> Result<KeyMaker> {
        let mut make = key_maker::new(key)?;
        Ok(Box::new(move || Ok(Rc::new(make()?))))
    }

    fn import(&self, _: &Key, pair: &Reference) -> Result<Rc<dyn KeyPair>> {
        Ok(Rc::new(pair.clone()))
    }

    /// See OPENSSL_ia32cap(3). On ARM it leaves NEON at most.
    fn restriction(&self) -> Option<(&'static str, &'static str)> {
        if cfg!(any(target_arch = "x86_64", target_arch = "x86")) {
            let masks = "~0x200000200000000:~0x60020000000:~0x100000000:~0:~0";
            Some(("OPENSSL_ia32cap", masks))
        } else if cfg!(target_arch = "aarch64") {
            Some(("OPENSSL_armcap", "0x1"))
        } else if cfg!(target_arch = "arm") {
            Some(("OPENSSL_armcap", "0x0"))
        } else {
            None
        }
    }
}

/// Turns the status of a call into the library's error.
fn succeeded(status: c_int) -> Result<()> {
    ensure!(status > 0, ErrorStack::get());
    Ok(())
}
