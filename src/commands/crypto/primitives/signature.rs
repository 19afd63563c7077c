//! Signing and verifying, and RSA's key transport.

use anyhow::{Result, ensure};
use openssl::md::Md;
use openssl::md_ctx::MdCtx;
use openssl::pkey::{PKey, Private};
use openssl::pkey_ctx::PkeyCtx;
use openssl::rsa::Padding;
use openssl::sign::RsaPssSaltlen;

use super::catalog::{Algorithm, Key, Scheme};
use super::job::{Job, noise};
use super::keys::{self, Keyring, Maker};
use super::record::{Operation, Row};

/// What is signed is as long as a SHA-256 digest.
const MESSAGE_BYTES: usize = 32;
/// TLS's premaster secret.
const TRANSPORTED_BYTES: usize = 48;
/// ML-DSA tries until a signature fits, some four or five times on average.
const RETRYING_REPETITIONS: u64 = 32;

type Sign = Box<dyn FnMut(&[u8], &mut [u8]) -> Result<usize>>;
type Verify = Box<dyn FnMut(&[u8], &[u8]) -> Result<bool>>;

pub fn jobs(
    algorithm: &Algorithm,
    kind: &Key,
    scheme: Scheme,
    keyring: &mut Keyring,
) -> Result<Vec<Job>> {
    let mut maker = Maker::new(kind)?;
    let key = keyring.get(kind, &mut maker)?;
    let (mut sign, mut verify) = match scheme {
        Scheme::Message | Scheme::RetryingMessage => over_messages(&key),
        Scheme::Digest | Scheme::Pss => over_digests(&key, scheme)?,
    };

    let (message, mut room) = (noise(MESSAGE_BYTES), vec![0; key.size()]);
    let length = sign(&message, &mut room)?;
    let signature = room[..length].to_vec();
    ensure!(verify(&message, &signature)?, "its signature was refused");
    let is_forgeable = verify(&noise(MESSAGE_BYTES), &signature).unwrap_or(false);
    ensure!(!is_forgeable, "its signature fitted another message");

    let mut row = keys::describe(algorithm, &key);
    row.signature_bytes = Some(key.size() as u64);
    let signed = message.clone();
    let mut signing = Job::repeating(row.doing(Operation::Sign), move || sign(&signed, &mut room));
    if scheme == Scheme::RetryingMessage {
        signing.min_repetitions = RETRYING_REPETITIONS;
    }
    let verifying = Job::repeating(row.doing(Operation::Verify), move || {
        ensure!(verify(&message, &signature)?, "its signature was refused");
        Ok(())
    });

    let mut jobs = vec![signing, verifying];
    // PSS uses the same keys as plain RSA, whose rows have their generation.
    if scheme != Scheme::Pss {
        jobs.insert(0, maker.into_job(&row));
    }
    if matches!((kind, scheme), (Key::Rsa(_), Scheme::Digest)) {
        jobs.extend(transport_jobs(&key, keys::describe(algorithm, &key))?);
    }
    Ok(jobs)
}

fn over_messages(key: &PKey<Private>) -> (Sign, Verify) {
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

fn over_digests(key: &PKey<Private>, scheme: Scheme) -> Result<(Sign, Verify)> {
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

fn transport_jobs(key: &PKey<Private>, mut row: Row) -> Result<[Job; 2]> {
    let (mut sender, mut receiver) = (PkeyCtx::new(key)?, PkeyCtx::new(key)?);
    sender.encrypt_init()?;
    receiver.decrypt_init()?;
    let secret = noise(TRANSPORTED_BYTES);
    let (mut sealed, mut opened) = (vec![0; key.size()], vec![0; key.size()]);
    sender.encrypt(&secret, Some(&mut sealed))?;
    let length = receiver.decrypt(&sealed, Some(&mut opened))?;
    ensure!(opened[..length] == secret, "decrypting gave another secret");

    row.ciphertext_bytes = Some(sealed.len() as u64);
    let mut room = sealed.clone();
    Ok([
        Job::repeating(row.doing(Operation::Encrypt), move || {
            Ok(sender.encrypt(&secret, Some(&mut room))?)
        }),
        Job::repeating(row.doing(Operation::Decrypt), move || {
            Ok(receiver.decrypt(&sealed, Some(&mut opened))?)
        }),
    ])
}
