//! A C library's algorithms one by one. This mirrors `c/primitives.h`.

mod keys;
mod transform;

use std::ffi::{CStr, c_int};
use std::rc::Rc;

use anyhow::{Result, bail};

use self::transform::Kind;
use super::abi::{self, output};
use super::joint::{Driver, Entry};
use super::library::DriverLibrary;
use crate::primitives::{
    Key, KeyMaker, KeyPair, Lacking, Primitives, Reference, Transform, Way, hybrid,
};

impl Primitives for DriverLibrary {
    fn cipher(&self, name: &str, way: Way) -> Result<Box<dyn Transform>> {
        transform::new(self.algorithms()?, Kind::Cipher, name, way, 0)
    }

    fn aead(&self, name: &str, tag_bytes: usize, way: Way) -> Result<Box<dyn Transform>> {
        transform::new(self.algorithms()?, Kind::Aead, name, way, tag_bytes)
    }

    fn hash(&self, name: &str) -> Result<Box<dyn Transform>> {
        transform::new(self.algorithms()?, Kind::Hash, name, Way::Forward, 0)
    }

    fn hmac(&self, hash: &str) -> Result<Box<dyn Transform>> {
        transform::new(self.algorithms()?, Kind::Hmac, hash, Way::Forward, 0)
    }

    fn key_maker(&self, key: &Key) -> Result<KeyMaker> {
        hybrid::key_maker(self, key).unwrap_or_else(|| keys::maker(self.algorithms()?, key))
    }

    fn import(&self, key: &Key, pair: &Reference) -> Result<Rc<dyn KeyPair>> {
        keys::import(self.algorithms()?, key, pair)
    }
}

/// A function of `primitives.h`, looked up before anything is timed.
#[derive(Clone, Copy)]
struct Function(&'static Driver, Entry);

impl Function {
    fn find(driver: &'static Driver, name: &CStr) -> Result<Self> {
        Ok(Self(driver, driver.entry(name)?))
    }

    /// The count that it returns.
    ///
    /// # Safety
    /// The arguments are those that its declaration asks for.
    unsafe fn call<const N: usize>(self, arguments: [usize; N]) -> Result<usize> {
        // SAFETY: the caller vouches for the arguments.
        match unsafe { self.0.call(self.1, arguments) }? {
            c_int::MIN => bail!(Lacking),
            code @ ..0 => {
                let failure = abi::Failure {
                    code,
                    ..Default::default()
                };
                bail!("error {code} {}", self.0.explain(&failure))
            }
            count => Ok(count as usize),
        }
    }
}

/// Something that the driver has allocated.
struct Object {
    address: usize,
    free: Function,
}

impl Object {
    /// `make` is given the place for the address, and may fill it even if it fails.
    fn new(free: Function, make: impl FnOnce(usize) -> Result<usize>) -> Result<Self> {
        let mut object = Self { address: 0, free };
        make(output(&mut object.address))?;
        Ok(object)
    }
}

impl Drop for Object {
    fn drop(&mut self) {
        if self.address != 0 {
            // SAFETY: the address is of the type that `free` takes, and is not used again.
            let _ = unsafe { self.free.call([self.address]) };
        }
    }
}

/// A `struct driver_bytes`.
#[repr(C)]
struct Bytes(*const u8, usize);

impl Bytes {
    fn of(bytes: &[u8]) -> Self {
        Self(bytes.as_ptr(), bytes.len())
    }
}
