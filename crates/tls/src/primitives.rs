//! A library's algorithms one by one, as `crypto` times them.
//!
//! Whatever can be prepared is done when an operation is made, so that calling it is the work alone.

use std::any::Any;
use std::rc::Rc;

use anyhow::Result;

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
    fn are_equal(&self, one: &[u8], other: &[u8]) -> bool;

    /// Domain parameters are made here, and are not part of making a key.
    fn key_maker(&self, key: &Key) -> Result<KeyMaker>;

    /// The variable that the library reads as it is loaded, and the value that hides the CPU's AES,
    /// SHA and carry-less multiplication from it. None where that cannot be done.
    fn restriction(&self) -> Option<(&'static str, &'static str)>;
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

/// Writes a ciphertext and its secret, and gives the length of the ciphertext.
pub type Encapsulate = Box<dyn FnMut(&mut [u8], &mut [u8]) -> Result<usize>>;

/// A key pair, and the operations that can be made with it.
pub trait KeyPair: Any {
    /// The level against classical attack. 0 where the library gives none.
    fn security_bits(&self) -> u32;

    /// The public key as TLS sends it. For RSA and DSA, the one number that belongs to the key.
    fn public_bytes(&self) -> Option<usize>;

    /// The most that a signature, or an RSA ciphertext, takes.
    fn output_bytes(&self) -> usize;

    /// Signing, and verifying.
    fn signature(&self, scheme: Scheme) -> Result<(Step, Verify)>;

    /// RSA's encrypting, and decrypting.
    fn transport(&self) -> Result<(Step, Step)>;

    /// Agreeing with a key from the same maker.
    fn agreement(&self, peer: &dyn KeyPair) -> Result<Agree>;

    /// Encapsulating, and decapsulating.
    fn encapsulation(&self) -> Result<(Encapsulate, Step)>;
}
