//! The operations of a key pair.

use std::any::Any;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result};
use foreign_types::ForeignType;
use openssl::md::Md;
use openssl::md_ctx::MdCtx;
use openssl::pkey::{Id, PKey, PKeyRef, Private};
use openssl::pkey_ctx::PkeyCtx;
use openssl::rsa::Padding;
use openssl::sign::RsaPssSaltlen;
use openssl_sys as sys;

use super::succeeded;
use crate::primitives::{Agree, Encapsulate, KeyPair, Scheme, Step, Verify};

unsafe extern "C" {
    fn EVP_PKEY_get1_encoded_public_key(key: *mut sys::EVP_PKEY, encoded: *mut *mut u8) -> usize;
}

impl KeyPair for PKey<Private> {
    fn security_bits(&self) -> u32 {
        PKeyRef::security_bits(self)
    }

    fn public_bytes(&self) -> Option<usize> {
        if [Id::RSA, Id::DSA].contains(&self.id()) {
            return Some(self.bits().div_ceil(8) as usize);
        }
        let mut encoded = null_mut();
        // SAFETY: the key is live, and the buffer that the library allocates is freed at once.
        let length = unsafe {
            let length = EVP_PKEY_get1_encoded_public_key(self.as_ptr(), &mut encoded);
            sys::OPENSSL_free(encoded.cast());
            length
        };
        match length {
            0 => self.raw_public_key().ok().map(|raw| raw.len()),
            _ => Some(length),
        }
    }

    fn output_bytes(&self) -> usize {
        self.size()
    }

    fn signature(&self, scheme: Scheme) -> Result<(Step, Verify)> {
        match scheme {
            Scheme::Message | Scheme::RetryingMessage => Ok(over_messages(self)),
            Scheme::Digest | Scheme::Pss => over_digests(self, scheme),
        }
    }

    fn transport(&self) -> Result<(Step, Step)> {
        let (mut sender, mut receiver) = (PkeyCtx::new(self)?, PkeyCtx::new(self)?);
        sender.encrypt_init()?;
        receiver.decrypt_init()?;
        Ok((
            Box::new(move |secret, room| Ok(sender.encrypt(secret, Some(room))?)),
            Box::new(move |sealed, room| Ok(receiver.decrypt(sealed, Some(room))?)),
        ))
    }

    fn agreement(&self, peer: &dyn KeyPair) -> Result<Agree> {
        let peer = (peer as &dyn Any).downcast_ref::<Self>();
        let mut context = PkeyCtx::new(self)?;
        context.derive_init()?;
        context.derive_set_peer(peer.context("the peer's key is another library's")?)?;
        Ok(Box::new(move |room| Ok(context.derive(Some(room))?)))
    }

    fn encapsulation(&self) -> Result<(Encapsulate, Step)> {
        let (sender, receiver) = (PkeyCtx::new(self)?, PkeyCtx::new(self)?);
        // SAFETY: the contexts are live, and null parameters are allowed.
        unsafe {
            succeeded(sys::EVP_PKEY_encapsulate_init(sender.as_ptr(), null()))?;
            succeeded(sys::EVP_PKEY_decapsulate_init(receiver.as_ptr(), null()))?;
        }
        let encapsulate = move |sealed: &mut [u8], secret: &mut [u8]| {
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
            Ok(lengths.0)
        };
        let decapsulate = move |sealed: &[u8], secret: &mut [u8]| {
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
        };
        Ok((Box::new(encapsulate), Box::new(decapsulate)))
    }
}

fn over_messages(key: &PKey<Private>) -> (Step, Verify) {
    let (signer, verifier) = (key.clone(), key.clone());
    let sign = move |message: &[u8], room: &mut [u8]| {
        let mut context = MdCtx::new()?;
        context.digest_sign_init(None, &signer)?;
        Ok(context.digest_sign(message, Some(room))?)
    };
    let verify = move |message: &[u8], signature: &[u8]| {
        let mut context = MdCtx::new()?;
        context.digest_verify_init(None, &verifier)?;
        Ok(context.digest_verify(message, signature)?)
    };
    (Box::new(sign), Box::new(verify))
}

fn over_digests(key: &PKey<Private>, scheme: Scheme) -> Result<(Step, Verify)> {
    let (mut signer, mut verifier) = (PkeyCtx::new(key)?, PkeyCtx::new(key)?);
    signer.sign_init()?;
    verifier.verify_init()?;
    for context in [&mut signer, &mut verifier] {
        context.set_signature_md(Md::sha256())?;
        if scheme == Scheme::Pss {
            context.set_rsa_padding(Padding::PKCS1_PSS)?;
            context.set_rsa_pss_saltlen(RsaPssSaltlen::DIGEST_LENGTH)?;
        }
    }
    Ok((
        Box::new(move |digest, room| Ok(signer.sign(digest, Some(room))?)),
        Box::new(move |digest, signature| Ok(verifier.verify(digest, signature)?)),
    ))
}
