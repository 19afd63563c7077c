//! Making key pairs of any type that the library knows by name.

use std::collections::HashMap;
use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};

use anyhow::Result;
use foreign_types::ForeignType;
use openssl::error::ErrorStack;
use openssl::pkey::{Id, PKey, Private};
use openssl::pkey_ctx::PkeyCtx;
use openssl_sys as sys;

use super::catalog::{Algorithm, Key};
use super::digest::succeeded;
use super::job::{Job, Lacking};
use super::record::{Operation, Row};

/// Below this level a key is too small for today's use (NIST SP 800-57).
const MIN_SECURITY_BITS: u32 = 112;

unsafe extern "C" {
    fn EVP_PKEY_CTX_ctrl_str(
        context: *mut sys::EVP_PKEY_CTX,
        name: *const c_char,
        value: *const c_char,
    ) -> c_int;
    fn EVP_PKEY_get1_encoded_public_key(key: *mut sys::EVP_PKEY, encoded: *mut *mut u8) -> usize;
}

/// Keeps keys, so that the schemes that share a type of key wait for only one.
#[derive(Default)]
pub struct Keyring(HashMap<Key, PKey<Private>>);

impl Keyring {
    pub(super) fn get(&mut self, key: &Key, maker: &mut Maker) -> Result<PKey<Private>> {
        if !self.0.contains_key(key) {
            self.0.insert(key.clone(), maker.make()?);
        }
        Ok(self.0[key].clone())
    }
}

pub struct Maker(PkeyCtx<()>);

impl Maker {
    pub fn new(key: &Key) -> Result<Self> {
        let (name, option) = match key {
            Key::Named(name) => (name.as_str(), None),
            Key::Curve(curve) => ("EC", Some(("group", curve.to_string()))),
            Key::Dh(group) => ("DH", Some(("group", group.to_string()))),
            Key::Rsa(bits) => ("RSA", Some(("bits", bits.to_string()))),
            Key::Dsa(bits) => return Self::for_dsa(*bits),
        };
        let mut context = context_named(name)?;
        context.keygen_init()?;
        if let Some((name, value)) = option {
            set(&context, name, &value)?;
        }
        match key {
            Key::Curve(_) => Self(context).tried(),
            _ => Ok(Self(context)),
        }
    }

    /// An unknown curve, or a size that the library refuses, shows only when a key is made.
    fn tried(mut self) -> Result<Self> {
        self.make().map_err(|_| Lacking)?;
        Ok(self)
    }

    /// The domain parameters are made once, and are not part of key generation.
    fn for_dsa(bits: u32) -> Result<Self> {
        let mut context = context_named("DSA")?;
        context.paramgen_init()?;
        set(&context, "pbits", &bits.to_string())?;
        set(&context, "qbits", if bits < 2048 { "160" } else { "256" })?;
        let parameters = context.paramgen().map_err(|_| Lacking)?;
        // SAFETY: the key is live, and the new context takes its own reference to it.
        let mut context = unsafe { own(sys::EVP_PKEY_CTX_new(parameters.as_ptr(), null_mut())) }?;
        context.keygen_init()?;
        Self(context).tried()
    }

    pub fn make(&mut self) -> Result<PKey<Private>> {
        Ok(self.0.keygen()?)
    }

    /// Call this once a key of this maker's kind has passed a round trip.
    pub fn into_job(mut self, row: &Row) -> Job {
        Job::repeating(row.doing(Operation::Keygen), move || self.make())
    }
}

/// The algorithm's row, with the level and size of this key.
pub fn describe(algorithm: &Algorithm, key: &PKey<Private>) -> Row {
    Row {
        security_bits: Some(key.security_bits()).filter(|&bits| bits > 0),
        weak: key.security_bits() < MIN_SECURITY_BITS,
        key_bytes: public_bytes(key).map(|bytes| bytes as u64),
        ..algorithm.row()
    }
}

/// As TLS sends it. For RSA and DSA, the one number that belongs to the key.
fn public_bytes(key: &PKey<Private>) -> Option<usize> {
    if [Id::RSA, Id::DSA].contains(&key.id()) {
        return Some(key.bits().div_ceil(8) as usize);
    }
    let mut encoded = null_mut();
    // SAFETY: the key is live, and the buffer that the library allocates is freed at once.
    let length = unsafe {
        let length = EVP_PKEY_get1_encoded_public_key(key.as_ptr(), &mut encoded);
        sys::OPENSSL_free(encoded.cast());
        length
    };
    match length {
        0 => key.raw_public_key().ok().map(|raw| raw.len()),
        _ => Some(length),
    }
}

fn context_named(name: &str) -> Result<PkeyCtx<()>> {
    let name = CString::new(name)?;
    // SAFETY: the name outlives the call, and the context is new.
    unsafe {
        own(sys::EVP_PKEY_CTX_new_from_name(
            null_mut(),
            name.as_ptr(),
            null(),
        ))
    }
}

/// # Safety
/// `context` must be null, or have no other owner.
unsafe fn own(context: *mut sys::EVP_PKEY_CTX) -> Result<PkeyCtx<()>> {
    if context.is_null() {
        return Err(anyhow::Error::new(ErrorStack::get()).context(Lacking));
    }
    // SAFETY: the caller hands the context over.
    Ok(unsafe { PkeyCtx::from_ptr(context) })
}

fn set(context: &PkeyCtx<()>, name: &str, value: &str) -> Result<()> {
    let (name, value) = (CString::new(name)?, CString::new(value)?);
    // SAFETY: the context is live, and the strings outlive the call.
    succeeded(unsafe { EVP_PKEY_CTX_ctrl_str(context.as_ptr(), name.as_ptr(), value.as_ptr()) })
        .map_err(|error| error.context(Lacking))
}
