//! Key agreement and key encapsulation.

use std::ptr::{null, null_mut};

use anyhow::{Result, ensure};
use foreign_types::ForeignType;
use openssl::pkey::{PKey, Private};
use openssl::pkey_ctx::PkeyCtx;
use openssl_sys as sys;

use super::catalog::{Algorithm, Key};
use super::digest::succeeded;
use super::job::Job;
use super::keys::{self, Maker};
use super::record::Operation;

pub fn agreement_jobs(algorithm: &Algorithm, kind: &Key) -> Result<Vec<Job>> {
    let mut maker = Maker::new(kind)?;
    let (ours, theirs) = (maker.make()?, maker.make()?);
    let agree = |own: &PKey<Private>, peer: &PKey<Private>| -> Result<_> {
        let (mut context, mut secret) = (PkeyCtx::new(own)?, Vec::new());
        context.derive_init()?;
        context.derive_set_peer(peer)?;
        context.derive_to_vec(&mut secret)?;
        Ok((context, secret))
    };
    let (mut context, secret) = agree(&ours, &theirs)?;
    let is_shared = !secret.is_empty() && secret == agree(&theirs, &ours)?.1;
    ensure!(is_shared, "the two sides got different secrets");

    let row = keys::describe(algorithm, &ours);
    let mut room = vec![0; context.derive(None)?];
    let agreeing = Job::repeating(row.doing(Operation::Agree), move || {
        Ok(context.derive(Some(&mut room))?)
    });
    Ok(vec![maker.into_job(&row), agreeing])
}

pub fn encapsulation_jobs(algorithm: &Algorithm, kind: &Key) -> Result<Vec<Job>> {
    let mut maker = Maker::new(kind)?;
    let key = maker.make()?;
    let (mut sender, mut receiver) = (Kem::new(&key)?, Kem::new(&key)?);
    sender.encapsulate()?;
    receiver.ciphertext.clone_from(&sender.ciphertext);
    // SAFETY: the context is live, and null parameters are allowed.
    succeeded(unsafe { sys::EVP_PKEY_decapsulate_init(receiver.context.as_ptr(), null()) })?;
    receiver.decapsulate()?;
    let is_shared = sender.secret == receiver.secret && sender.secret.iter().any(|&byte| byte != 0);
    ensure!(is_shared, "the two sides got different secrets");

    let mut row = keys::describe(algorithm, &key);
    row.ciphertext_bytes = Some(sender.ciphertext.len() as u64);
    Ok(vec![
        maker.into_job(&row),
        Job::repeating(row.doing(Operation::Encapsulate), move || {
            sender.encapsulate()
        }),
        Job::repeating(row.doing(Operation::Decapsulate), move || {
            receiver.decapsulate()
        }),
    ])
}

/// One side of an encapsulation, with buffers of the sizes that the library asks for.
struct Kem {
    context: PkeyCtx<Private>,
    ciphertext: Vec<u8>,
    secret: Vec<u8>,
}

impl Kem {
    fn new(key: &PKey<Private>) -> Result<Self> {
        let context = PkeyCtx::new(key)?;
        let (mut ciphertext_bytes, mut secret_bytes) = (0, 0);
        // SAFETY: the context is live. With null buffers the call only gives their sizes.
        unsafe {
            succeeded(sys::EVP_PKEY_encapsulate_init(context.as_ptr(), null()))?;
            succeeded(sys::EVP_PKEY_encapsulate(
                context.as_ptr(),
                null_mut(),
                &mut ciphertext_bytes,
                null_mut(),
                &mut secret_bytes,
            ))?;
        }
        Ok(Self {
            context,
            ciphertext: vec![0; ciphertext_bytes],
            secret: vec![0; secret_bytes],
        })
    }

    fn encapsulate(&mut self) -> Result<()> {
        // SAFETY: the context is live, and each buffer is as long as stated.
        succeeded(unsafe {
            sys::EVP_PKEY_encapsulate(
                self.context.as_ptr(),
                self.ciphertext.as_mut_ptr(),
                &mut self.ciphertext.len(),
                self.secret.as_mut_ptr(),
                &mut self.secret.len(),
            )
        })
    }

    fn decapsulate(&mut self) -> Result<()> {
        // SAFETY: the context is live, and each buffer is as long as stated.
        succeeded(unsafe {
            sys::EVP_PKEY_decapsulate(
                self.context.as_ptr(),
                self.secret.as_mut_ptr(),
                &mut self.secret.len(),
                self.ciphertext.as_ptr(),
                self.ciphertext.len(),
            )
        })
    }
}
