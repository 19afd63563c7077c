//! Making key pairs of any type that the library knows by name.

use std::ffi::{CString, c_char, c_int};
use std::ptr::{null, null_mut};

use anyhow::Result;
use foreign_types::ForeignType;
use openssl::error::ErrorStack;
use openssl::pkey_ctx::PkeyCtx;
use openssl_sys as sys;

use super::{Reference, succeeded};
use crate::primitives::{Key, Lacking};

unsafe extern "C" {
    fn EVP_PKEY_CTX_ctrl_str(
        context: *mut sys::EVP_PKEY_CTX,
        name: *const c_char,
        value: *const c_char,
    ) -> c_int;
}

pub fn new(key: &Key) -> Result<impl FnMut() -> Result<Reference> + use<>> {
    let mut context = match key {
        Key::Named(name) => context_named(name)?,
        Key::Curve(_) => context_named("EC")?,
        Key::Dh(_) => context_named("DH")?,
        Key::Rsa(_) => context_named("RSA")?,
        Key::Dsa(bits) => dsa_context(*bits)?,
    };
    context.keygen_init()?;
    match key {
        Key::Curve(group) | Key::Dh(group) => set(&context, "group", group)?,
        Key::Rsa(bits) => set(&context, "bits", &bits.to_string())?,
        Key::Named(_) | Key::Dsa(_) => {}
    }
    // An unknown curve, or a size that the library refuses, shows only when a key is made.
    if matches!(key, Key::Curve(_) | Key::Dsa(_)) {
        context.keygen().map_err(|_| Lacking)?;
    }
    Ok(move || Ok(Reference(context.keygen()?)))
}

fn dsa_context(bits: u32) -> Result<PkeyCtx<()>> {
    let mut context = context_named("DSA")?;
    context.paramgen_init()?;
    set(&context, "pbits", &bits.to_string())?;
    set(&context, "qbits", if bits < 2048 { "160" } else { "256" })?;
    let parameters = context.paramgen().map_err(|_| Lacking)?;
    // SAFETY: the key is live, and the new context takes its own reference to it.
    unsafe { own(sys::EVP_PKEY_CTX_new(parameters.as_ptr(), null_mut())) }
}

pub fn context_named(name: &str) -> Result<PkeyCtx<()>> {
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
