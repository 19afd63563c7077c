//! The operations of a key pair.

use std::ffi::c_int;
use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use foreign_types::ForeignType;
use openssl::error::ErrorStack;
use openssl::md::Md;
use openssl::md_ctx::MdCtx;
use openssl::pkey::{Id, PKey, Private, Public};
use openssl::pkey_ctx::PkeyCtx;
use openssl::rsa::Padding;
use openssl::sign::RsaPssSaltlen;
use openssl_sys as sys;

use super::{key_maker, succeeded};
use crate::primitives::{Agree, Encapsulate, Key, KeyPair, Scheme, Step, Verify};

unsafe extern "C" {
    fn EVP_PKEY_get1_encoded_public_key(key: *mut sys::EVP_PKEY, encoded: *mut *mut u8) -> usize;
    fn EVP_PKEY_set1_encoded_public_key(
        key: *mut sys::EVP_PKEY,
        encoded: *const u8,
        length: usize,
    ) -> c_int;
    fn EVP_PKEY_copy_parameters(to: *mut sys::EVP_PKEY, from: *const sys::EVP_PKEY) -> c_int;
}

/// A key pair of the built-in OpenSSL. Every library's answers are checked against one.
#[derive(Clone)]
pub struct Reference(pub(super) PKey<Private>);

impl Reference {
    /// A new key pair of this type.
    pub fn new(key: &Key) -> Result<Self> {
        key_maker::new(key)?()
    }

    /// The level against classical attack. 0 where the library gives none.
    pub fn security_bits(&self) -> u32 {
        self.0.security_bits()
    }

    /// The public key as TLS sends it. For RSA and DSA, the one number that belongs to the key.
    pub fn public_bytes(&self) -> Option<usize> {
        if [Id::RSA, Id::DSA].contains(&self.0.id()) {
            return Some(self.0.bits().div_ceil(8) as usize);
        }
        self.share().ok().map(|share| share.len())
    }

    /// The most that a signature, or an RSA ciphertext, takes.
    pub fn output_bytes(&self) -> usize {
        self.0.size()
    }

    /// The private key and the public one. Those of RSA, DSA and curves are in DER: the algorithm's
    /// own structure, and SubjectPublicKeyInfo. The others are raw.
    pub(crate) fn export(&self) -> Result<(Vec<u8>, Vec<u8>)> {
        let key = &self.0;
        Ok(match key.id() {
            Id::RSA | Id::DSA | Id::EC => (key.private_key_to_der()?, key.public_key_to_der()?),
            _ => (key.raw_private_key()?, key.raw_public_key()?),
        })
    }

    /// The key of this type that a share stands for.
    fn peer(&self, share: &[u8]) -> Result<PKey<Public>> {
        // SAFETY: the new key has one owner, ours is live, and the share is as long as stated.
        unsafe {
            let key = sys::EVP_PKEY_new();
            ensure!(!key.is_null(), ErrorStack::get());
            let peer = PKey::from_ptr(key);
            succeeded(EVP_PKEY_copy_parameters(key, self.0.as_ptr()))?;
            let (bytes, length) = (share.as_ptr(), share.len());
            succeeded(EVP_PKEY_set1_encoded_public_key(key, bytes, length))?;
            Ok(peer)
        }
    }
}

impl KeyPair for Reference {
    fn share(&self) -> Result<Vec<u8>> {
        let mut encoded = null_mut();
        // SAFETY: the key is live, and the buffer that the library allocates is copied and freed.
        unsafe {
            let share = match EVP_PKEY_get1_encoded_public_key(self.0.as_ptr(), &mut encoded) {
                0 => self.0.raw_public_key(),
                length => Ok(std::slice::from_raw_parts(encoded, length).to_vec()),
            };
            sys::OPENSSL_free(encoded.cast());
            Ok(share?)
        }
    }

    fn signer(&self, scheme: Scheme) -> Result<Step> {
        let key = self.0.clone();
        if matches!(scheme, Scheme::Message | Scheme::RetryingMessage) {
            return Ok(Box::new(move |message, room| {
                let mut context = MdCtx::new()?;
                context.digest_sign_init(None, &key)?;
                Ok(context.digest_sign(message, Some(room))?)
            }));
        }
        let mut context = over_digests(&key, scheme, |it| it.sign_init())?;
        Ok(Box::new(move |digest, room| {
            Ok(context.sign(digest, Some(room))?)
        }))
    }

    fn verifier(&self, scheme: Scheme) -> Result<Verify> {
        let key = self.0.clone();
        if matches!(scheme, Scheme::Message | Scheme::RetryingMessage) {
            return Ok(Box::new(move |message, signature| {
                let mut context = MdCtx::new()?;
                context.digest_verify_init(None, &key)?;
                Ok(context.digest_verify(message, signature)?)
            }));
        }
        let mut context = over_digests(&key, scheme, |it| it.verify_init())?;
        Ok(Box::new(move |digest, signature| {
            Ok(context.verify(digest, signature)?)
        }))
    }

    fn transport(&self) -> Result<(Step, Step)> {
        let (mut sender, mut receiver) = (PkeyCtx::new(&self.0)?, PkeyCtx::new(&self.0)?);
        sender.encrypt_init()?;
        receiver.decrypt_init()?;
        Ok((
            Box::new(move |secret, room| Ok(sender.encrypt(secret, Some(room))?)),
            Box::new(move |sealed, room| Ok(receiver.decrypt(sealed, Some(room))?)),
        ))
    }

    fn agreement(&self, peer: &[u8]) -> Result<Agree> {
        let (mut context, peer) = (PkeyCtx::new(&self.0)?, self.peer(peer)?);
        context.derive_init()?;
        context.derive_set_peer(&peer)?;
        Ok(Box::new(move |room| Ok(context.derive(Some(room))?)))
    }

    fn encapsulator(&self, peer: &[u8]) -> Result<Encapsulate> {
        let sender = PkeyCtx::new(&*self.peer(peer)?)?;
        // SAFETY: the context is live, and null parameters are allowed.
        succeeded(unsafe { sys::EVP_PKEY_encapsulate_init(sender.as_ptr(), null()) })?;
        Ok(Box::new(move |sealed, secret| {
            let mut lengths = (sealed.len(), secret.len());
            // SAFETY: the closure owns the context, and each buffer is as long as stated.
            succeeded(unsafe {
                sys::EVP_PKEY_encapsulate(
                    sender.as_ptr(),
                    sealed.as_mut_ptr(),
                    &mut lengths.0,
                    secret.as_mut_ptr(),
                    &mut lengths.1,
                )
            })?;
            Ok(lengths)
        }))
    }

    fn decapsulator(&self) -> Result<Step> {
        let receiver = PkeyCtx::new(&self.0)?;
        // SAFETY: the context is live, and null parameters are allowed.
        succeeded(unsafe { sys::EVP_PKEY_decapsulate_init(receiver.as_ptr(), null()) })?;
        Ok(Box::new(move |sealed, secret| {
            let mut length = secret.len();
            // SAFETY: the closure owns the context, and each buffer is as long as stated.
            succeeded(unsafe {
                sys::EVP_PKEY_decapsulate(
                    receiver.as_ptr(),
                    secret.as_mut_ptr(),
                    &mut length,
                    sealed.as_ptr(),
                    sealed.len(),
                )
            })?;
            Ok(length)
        }))
    }
}

fn over_digests(
    key: &PKey<Private>,
    scheme: Scheme,
    begin: fn(&mut PkeyCtx<Private>) -> Result<(), ErrorStack>,
) -> Result<PkeyCtx<Private>> {
    let mut context = PkeyCtx::new(key)?;
    begin(&mut context)?;
    context.set_signature_md(Md::sha256())?;
    if scheme == Scheme::Pss {
        context.set_rsa_padding(Padding::PKCS1_PSS)?;
        context.set_rsa_pss_saltlen(RsaPssSaltlen::DIGEST_LENGTH)?;
    }
    Ok(context)
}
