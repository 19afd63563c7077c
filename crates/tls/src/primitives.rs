//! A library's algorithms one by one, as `crypto` times them.
//!
//! Whatever can be prepared is done when an operation is made, so that calling it is the work alone.

pub(crate) mod hybrid;

use std::rc::Rc;

use anyhow::{Result, bail};

pub use crate::openssl::Reference;

/// Every library works with the same values, so that their outputs can be compared. The nonce is
/// the last 12 bytes, and the first 4 are ChaCha20's counter.
pub(crate) static IV: [u8; 16] = *b"\0\0\0\0tlscost's IV";
pub(crate) const NONCE_BYTES: usize = 12;
/// As long as the additional data of a TLS 1.2 record.
pub(crate) static ADDITIONAL_DATA: [u8; 13] = [0x17; 13];

/// Algorithms go by the names of `crypto --list`. One that the library lacks gives [`Lacking`].
pub trait Primitives {
    /// A cipher that goes on from one piece to the next, without padding.
    fn cipher(&self, name: &str, way: Way) -> Result<Box<dyn Transform>>;

    /// A cipher that takes whole messages: nonce, additional data, text and tag.
    fn aead(&self, name: &str, tag_bytes: usize, way: Way) -> Result<Box<dyn Transform>>;

    /// A hash function.
    fn hash(&self, name: &str) -> Result<Box<dyn Transform>>;

    /// HMAC over the named hash.
    fn hmac(&self, hash: &str) -> Result<Box<dyn Transform>>;

    /// Compares two tags in constant time.
    fn are_equal(&self, one: &[u8], other: &[u8]) -> bool {
        let differences = one.iter().zip(other).fold(0, |all, (a, b)| all | (a ^ b));
        one.len() == other.len() && differences == 0
    }

    /// Domain parameters are made here, and are not part of making a key.
    fn key_maker(&self, key: &Key) -> Result<KeyMaker>;

    /// The library's own form of a key for signing.
    fn import(&self, key: &Key, pair: &Reference) -> Result<Rc<dyn KeyPair>>;

    /// The variable that the library reads as it is loaded, and the value that hides the CPU's AES,
    /// SHA and carry-less multiplication from it. None where that cannot be done.
    fn restriction(&self) -> Option<(&'static str, &'static str)> {
        None
    }
}

/// The library does not have the algorithm.
#[derive(Debug, thiserror::Error)]
#[error("this build of the library lacks it")]
pub struct Lacking;

/// A cipher, a hash or a MAC.
pub trait Transform {
    /// A hash ignores it.
    fn set_key(&mut self, key: &[u8]) -> Result<()>;

    /// Works through one message, and returns the length of its output.
    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize>;

    /// Works through one piece of a longer message.
    fn stream(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        self.apply(input, output)
    }

    /// Ends the message that `stream` was given.
    fn finish(&mut self, _output: &mut [u8]) -> Result<usize> {
        Ok(0)
    }

    /// The input's length must be a multiple of this.
    fn block_bytes(&self) -> usize {
        1
    }
}

/// Encrypting, or decrypting.
#[derive(Clone, Copy, PartialEq)]
pub enum Way {
    Forward,
    Back,
}

/// A type of key pair.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Key {
    Named(String),
    Curve(&'static str),
    Dh(&'static str),
    Rsa(u32),
    Dsa(u32),
}

/// What a signature is made over, and how.
#[derive(Clone, Copy, PartialEq)]
pub enum Scheme {
    Digest,
    Pss,
    Message,
    RetryingMessage,
}

/// Makes a new key pair with each call.
pub type KeyMaker = Box<dyn FnMut() -> Result<Rc<dyn KeyPair>>>;

/// Writes the output for an input, and gives its length.
pub type Step = Box<dyn FnMut(&[u8], &mut [u8]) -> Result<usize>>;

/// Whether a signature, the second argument, is of the message.
pub type Verify = Box<dyn FnMut(&[u8], &[u8]) -> Result<bool>>;

/// Writes the shared secret, and gives its length.
pub type Agree = Box<dyn FnMut(&mut [u8]) -> Result<usize>>;

/// Writes a ciphertext and its secret, and gives their lengths.
pub type Encapsulate = Box<dyn FnMut(&mut [u8], &mut [u8]) -> Result<(usize, usize)>>;

/// A key pair, and the operations that can be made with it. Each may give [`Lacking`], when it is
/// made or when it is first called.
pub trait KeyPair {
    /// The public key as a TLS 1.3 key share.
    fn share(&self) -> Result<Vec<u8>> {
        bail!(Lacking)
    }

    /// Signing.
    fn signer(&self, _scheme: Scheme) -> Result<Step> {
        bail!(Lacking)
    }

    /// Verifying this key's signatures.
    fn verifier(&self, _scheme: Scheme) -> Result<Verify> {
        bail!(Lacking)
    }

    /// RSA's encrypting, and decrypting.
    fn transport(&self) -> Result<(Step, Step)> {
        bail!(Lacking)
    }

    /// Agreeing with the share of a key of this type.
    fn agreement(&self, _peer: &[u8]) -> Result<Agree> {
        bail!(Lacking)
    }

    /// Encapsulating for the share of a key of this type.
    fn encapsulator(&self, _peer: &[u8]) -> Result<Encapsulate> {
        bail!(Lacking)
    }

    /// Decapsulating.
    fn decapsulator(&self) -> Result<Step> {
        bail!(Lacking)
    }
}

/// Puts `bytes` at the start of `room`, and gives their length.
pub(crate) fn put(bytes: &[u8], room: &mut [u8]) -> usize {
    room[..bytes.len()].copy_from_slice(bytes);
    bytes.len()
}
