//! Signatures, key agreement and key encapsulation, with their checks and their jobs.

use std::collections::HashMap;
use std::rc::Rc;

use anyhow::{Result, ensure};
use tlscost_tls::primitives::{Key, KeyMaker, KeyPair, Scheme};

use super::catalogue::Algorithm;
use super::job::{Job, noise};
use super::library;
use super::record::{Operation, Row};

/// Below this level a key is too small for today's use (NIST SP 800-57).
const MIN_SECURITY_BITS: u32 = 112;
/// What is signed is as long as a SHA-256 digest.
const MESSAGE_BYTES: usize = 32;
/// TLS's premaster secret.
const TRANSPORTED_BYTES: usize = 48;
/// ML-DSA tries until a signature fits, some four or five times on average.
const RETRYING_REPETITIONS: u64 = 32;
/// More than any shared secret or encapsulation takes.
const ROOM_BYTES: usize = 4096;

/// Keeps keys, so that the schemes that share a type of key wait for only one.
pub type Keyring = HashMap<Key, Rc<dyn KeyPair>>;

pub fn signature_jobs(
    algorithm: &Algorithm,
    kind: &Key,
    scheme: Scheme,
    keyring: &mut Keyring,
) -> Result<Vec<Job>> {
    let mut make = library().key_maker(kind)?;
    if !keyring.contains_key(kind) {
        keyring.insert(kind.clone(), make()?);
    }
    let key = &*keyring[kind];
    let (mut sign, mut verify) = key.signature(scheme)?;

    let (message, mut room) = (noise(MESSAGE_BYTES), vec![0; key.output_bytes()]);
    let length = sign(&message, &mut room)?;
    let signature = room[..length].to_vec();
    ensure!(verify(&message, &signature)?, "its signature was refused");
    let is_forgeable = verify(&noise(MESSAGE_BYTES), &signature).unwrap_or(false);
    ensure!(!is_forgeable, "its signature fitted another message");

    let mut row = describe(algorithm, key);
    row.signature_bytes = Some(key.output_bytes() as u64);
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
        jobs.insert(0, keygen_job(&row, make));
    }
    if matches!((kind, scheme), (Key::Rsa(_), Scheme::Digest)) {
        jobs.extend(transport_jobs(algorithm, key)?);
    }
    Ok(jobs)
}

pub fn agreement_jobs(algorithm: &Algorithm, kind: &Key) -> Result<Vec<Job>> {
    let mut make = library().key_maker(kind)?;
    let (ours, theirs) = (make()?, make()?);
    let mut agree = ours.agreement(&*theirs)?;
    let (mut secret, mut their_secret) = (vec![0; ROOM_BYTES], vec![0; ROOM_BYTES]);
    agree(&mut secret)?;
    theirs.agreement(&*ours)?(&mut their_secret)?;
    ensure_shared(&secret, &their_secret)?;

    let row = describe(algorithm, &*ours);
    let agreeing = Job::repeating(row.doing(Operation::Agree), move || agree(&mut secret));
    Ok(vec![keygen_job(&row, make), agreeing])
}

pub fn encapsulation_jobs(algorithm: &Algorithm, kind: &Key) -> Result<Vec<Job>> {
    let mut make = library().key_maker(kind)?;
    let key = make()?;
    let (mut encapsulate, mut decapsulate) = key.encapsulation()?;
    let [mut room, mut sent, mut received] = [(); 3].map(|()| vec![0; ROOM_BYTES]);
    let length = encapsulate(&mut room, &mut sent)?;
    let sealed = room[..length].to_vec();
    decapsulate(&sealed, &mut received)?;
    ensure_shared(&sent, &received)?;

    let mut row = describe(algorithm, &*key);
    row.ciphertext_bytes = Some(sealed.len() as u64);
    Ok(vec![
        keygen_job(&row, make),
        Job::repeating(row.doing(Operation::Encapsulate), move || {
            encapsulate(&mut room, &mut sent)
        }),
        Job::repeating(row.doing(Operation::Decapsulate), move || {
            decapsulate(&sealed, &mut received)
        }),
    ])
}

fn transport_jobs(algorithm: &Algorithm, key: &dyn KeyPair) -> Result<[Job; 2]> {
    let (mut encrypt, mut decrypt) = key.transport()?;
    let secret = noise(TRANSPORTED_BYTES);
    let [mut sealed, mut opened] = [(); 2].map(|()| vec![0; key.output_bytes()]);
    encrypt(&secret, &mut sealed)?;
    let length = decrypt(&sealed, &mut opened)?;
    ensure!(opened[..length] == secret, "decrypting gave another secret");

    let mut row = describe(algorithm, key);
    row.ciphertext_bytes = Some(sealed.len() as u64);
    let mut room = sealed.clone();
    Ok([
        Job::repeating(row.doing(Operation::Encrypt), move || {
            encrypt(&secret, &mut room)
        }),
        Job::repeating(row.doing(Operation::Decrypt), move || {
            decrypt(&sealed, &mut opened)
        }),
    ])
}

/// Call this once a key of this maker's has passed a round trip.
fn keygen_job(row: &Row, make: KeyMaker) -> Job {
    Job::repeating(row.doing(Operation::Keygen), make)
}

fn ensure_shared(ours: &[u8], theirs: &[u8]) -> Result<()> {
    let is_shared = ours == theirs && ours.iter().any(|&byte| byte != 0);
    ensure!(is_shared, "the two sides got different secrets");
    Ok(())
}

/// The algorithm's row, with the level and size of this key.
fn describe(algorithm: &Algorithm, key: &dyn KeyPair) -> Row {
    Row {
        security_bits: Some(key.security_bits()).filter(|&bits| bits > 0),
        weak: key.security_bits() < MIN_SECURITY_BITS,
        key_bytes: key.public_bytes().map(|bytes| bytes as u64),
        ..algorithm.row()
    }
}
