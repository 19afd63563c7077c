//! The algorithms of aws-lc-rs, which does all of rustls's cryptography.

mod exchange;
mod signing;
mod symmetric;

use std::rc::Rc;

use anyhow::Result;

use crate::openssl::OpenSsl;
use crate::primitives::{Key, KeyMaker, KeyPair, Primitives, Reference, Transform, Way, hybrid};

pub struct AwsLc;

impl Primitives for AwsLc {
    fn cipher(&self, name: &str, way: Way) -> Result<Box<dyn Transform>> {
        symmetric::cipher(name, way)
    }

    fn aead(&self, name: &str, _tag_bytes: usize, way: Way) -> Result<Box<dyn Transform>> {
        symmetric::aead(name, way)
    }

    fn hash(&self, name: &str) -> Result<Box<dyn Transform>> {
        symmetric::hash(name)
    }

    fn hmac(&self, hash: &str) -> Result<Box<dyn Transform>> {
        symmetric::hmac(hash)
    }

    fn are_equal(&self, one: &[u8], other: &[u8]) -> bool {
        aws_lc_rs::constant_time::verify_slices_are_equal(one, other).is_ok()
    }

    fn key_maker(&self, key: &Key) -> Result<KeyMaker> {
        (hybrid::key_maker(self, key))
            .or_else(|| exchange::key_maker(key).map(Ok))
            .unwrap_or_else(|| signing::key_maker(key))
    }

    fn import(&self, key: &Key, pair: &Reference) -> Result<Rc<dyn KeyPair>> {
        signing::import(key, &pair.export()?.0)
    }

    /// AWS-LC reads the same variables.
    fn restriction(&self) -> Option<(&'static str, &'static str)> {
        OpenSsl.restriction()
    }
}
