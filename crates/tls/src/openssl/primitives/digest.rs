//! The library's hashes, and HMAC over them.

use std::ffi::{CString, c_char};
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use openssl::error::ErrorStack;
use openssl::md::Md;
use openssl::md_ctx::MdCtx;
use openssl_sys as sys;

use super::succeeded;
use crate::primitives::{Lacking, Transform};

unsafe extern "C" {
    fn OSSL_PARAM_construct_utf8_string(
        key: *const c_char,
        text: *mut c_char,
        length: usize,
    ) -> sys::OSSL_PARAM;
}

pub fn hash(name: &str) -> Result<Box<dyn Transform>> {
    let (digest, mut context) = (fetch(name)?, MdCtx::new()?);
    context.digest_init(&digest)?;
    Ok(Box::new(Hash { digest, context }))
}

pub fn hmac(name: &str) -> Result<Box<dyn Transform>> {
    fetch(name)?;
    let name = CString::new(name)?;
    // SAFETY: the strings outlive the calls, the list of parameters is ended, and the context
    // holds its own reference to the MAC.
    unsafe {
        let mac = sys::EVP_MAC_fetch(null_mut(), c"HMAC".as_ptr(), null());
        ensure!(!mac.is_null(), Lacking);
        let hmac = Hmac(sys::EVP_MAC_CTX_new(mac));
        sys::EVP_MAC_free(mac);
        ensure!(!hmac.0.is_null(), ErrorStack::get());
        let parameters = [
            OSSL_PARAM_construct_utf8_string(c"digest".as_ptr(), name.as_ptr().cast_mut(), 0),
            sys::OSSL_PARAM_construct_end(),
        ];
        succeeded(sys::EVP_MAC_CTX_set_params(hmac.0, parameters.as_ptr()))?;
        Ok(Box::new(hmac))
    }
}

fn fetch(name: &str) -> Result<Md> {
    Ok(Md::fetch(None, name, None).map_err(|_| Lacking)?)
}

struct Hash {
    digest: Md,
    context: MdCtx,
}

impl Transform for Hash {
    fn set_key(&mut self, _key: &[u8]) -> Result<()> {
        Ok(())
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        self.stream(input, output)?;
        self.finish(output)
    }

    fn stream(&mut self, input: &[u8], _output: &mut [u8]) -> Result<usize> {
        self.context.digest_update(input)?;
        Ok(0)
    }

    fn finish(&mut self, output: &mut [u8]) -> Result<usize> {
        let length = self.context.digest_final(output)?;
        self.context.digest_init(&self.digest)?;
        Ok(length)
    }
}

struct Hmac(*mut sys::EVP_MAC_CTX);

impl Transform for Hmac {
    fn set_key(&mut self, key: &[u8]) -> Result<()> {
        // SAFETY: the context is live, and the key is as long as stated.
        succeeded(unsafe { sys::EVP_MAC_init(self.0, key.as_ptr(), key.len(), null()) })
    }

    fn apply(&mut self, input: &[u8], output: &mut [u8]) -> Result<usize> {
        self.stream(input, output)?;
        self.finish(output)
    }

    fn stream(&mut self, input: &[u8], _output: &mut [u8]) -> Result<usize> {
        // SAFETY: the context is live, and the input is as long as stated.
        succeeded(unsafe { sys::EVP_MAC_update(self.0, input.as_ptr(), input.len()) })?;
        Ok(0)
    }

    fn finish(&mut self, output: &mut [u8]) -> Result<usize> {
        let (mut length, room) = (0, output.len());
        // SAFETY: the output has the room stated. A null key starts again with the last one.
        unsafe {
            succeeded(sys::EVP_MAC_final(
                self.0,
                output.as_mut_ptr(),
                &mut length,
                room,
            ))?;
            succeeded(sys::EVP_MAC_init(self.0, null(), 0, null()))?;
        }
        Ok(length)
    }
}

impl Drop for Hmac {
    fn drop(&mut self) {
        // SAFETY: the context is ours, or null.
        unsafe { sys::EVP_MAC_CTX_free(self.0) }
    }
}
