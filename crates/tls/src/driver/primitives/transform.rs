//! A driver's ciphers, hashes and MACs.

use std::ffi::{CString, c_char, c_int};

use anyhow::{Result, ensure};

use super::{Bytes, Function, Object};
use crate::driver::abi::input;
use crate::driver::joint::Driver;
use crate::primitives::{ADDITIONAL_DATA, IV, Transform, Way};

/// What `primitives.h` promises beyond the input's length.
const SPARE_BYTES: usize = 64;

/// An `enum transform_kind`.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub enum Kind {
    Cipher,
    Aead,
    Hash,
    Hmac,
}

/// A `struct transform_setup`.
#[repr(C)]
struct Setup {
    kind: c_int,
    name: *const c_char,
    decrypts: c_int,
    tag_bytes: usize,
    iv: *const u8,
    additional: Bytes,
}

struct Driven {
    object: Object,
    key: Function,
    update: Function,
    /// Only a hash or a MAC has it.
    finish: Option<Function>,
    block_bytes: usize,
}

pub fn new(
    driver: &'static Driver,
    kind: Kind,
    name: &str,
    way: Way,
    tag_bytes: usize,
) -> Result<Box<dyn Transform>> {
    let (find, text) = (|name| Function::find(driver, name), CString::new(name)?);
    let setup = Setup {
        kind: kind as c_int,
        name: text.as_ptr(),
        decrypts: (way == Way::Back).into(),
        tag_bytes,
        iv: IV.as_ptr(),
        additional: Bytes::of(&ADDITIONAL_DATA),
    };
    let make = find(c"driver_transform_new")?;
    // SAFETY: the name outlives the call, and the other pointers are to statics.
    let make = |place| unsafe { make.call([input(&setup), place]) };
    Ok(Box::new(Driven {
        object: Object::new(find(c"driver_transform_free")?, make)?,
        key: find(c"driver_transform_key")?,
        update: find(c"driver_transform_update")?,
        finish: Some(find(c"driver_transform_finish")?)
            .filter(|_| matches!(kind, Kind::Hash | Kind::Hmac)),
        block_bytes: match name.split('-').next() {
            _ if !name.ends_with("CBC") => 1,
            Some("AES" | "Camellia") => 16,
            _ => 8,
        },
    }))
}

impl Driven {
    fn pass(&mut self, function: Function, input: &[u8], output: &mut [u8]) -> Result<usize> {
        let needed = SPARE_BYTES + self.finish.map_or(input.len(), |_| 0);
        ensure!(output.len() >= needed, "there is no room for the output");
        let (from, to) = (input.as_ptr() as usize, output.as_mut_ptr() as usize);
        // SAFETY: the object is live, and the buffers are as long as promised.
        unsafe { function.call([self.object.address, from, input.len(), to]) }
    }
}

impl Transform for Driven {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        let arguments = [self.object.address, key.as_ptr() as usize, key.len()];
        // SAFETY: the object is live, and the key is as long as stated.
        unsafe { self.key.call(arguments) }.map(drop)
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        self.pass(self.finish.unwrap_or(self.update), input, output)
    }

    fn stream(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        self.pass(self.update, input, output)
    }

    fn finish(&mut self, output: &mut [u8]) -> Result<usize> {
        (self.finish).map_or(Ok(0), |finish| self.pass(finish, &[], output))
    }

    fn block_bytes(&self) -> usize {
        self.block_bytes
    }
}
