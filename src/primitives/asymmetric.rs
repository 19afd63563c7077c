//! Signatures, key agreement and key encapsulation, with their checks and their jobs.
//!
//! The other party of each check is OpenSSL, so a library cannot pass by being wrong at both ends.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use tlscost_tls::primitives::{Key, KeyPair, Lacking, Primitives, Reference, Scheme, Step};

use super::catalogue::Algorithm;
use super::job::{Job, noise};
use super::record::{Operation, Row};
use super::symmetric::MAX_GROWTH;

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

/// Keeps keys, so that all libraries sign with the same one, and it is waited for only once.
pub type Keyring = HashMap<Key, Reference>;

pub fn signature_jobs(
    library: &dyn Primitives,
    algorithm: &Algorithm,
    kind: &Key,
    scheme: Scheme,
    keyring: &mut Keyring,
) -> Result<Vec<Job>> {
    if !keyring.contains_key(kind) {
        keyring.insert(kind.clone(), Reference::new(kind)?);
    }
    let (reference, message) = (&keyring[kind], noise(MESSAGE_BYTES));
    let key = library.import(kind, reference)?;
    let mut row = describe(algorithm, reference);
    row.signature_bytes = Some(reference.output_bytes() as u64);

    let mut jobs = Vec::new();
    // PSS uses the same keys as plain RSA, whose rows have their generation.
    if scheme != Scheme::Pss {
        jobs.push(unless_lacking(row.doing(Operation::Keygen), |row| {
            Ok(Job::repeating(row, library.key_maker(kind)?))
        })?);
    }
    jobs.push(unless_lacking(row.doing(Operation::Sign), |row| {
        let mut sign = key.signer(scheme)?;
        let signature = output_of(&mut sign, &message, reference)?;
        let is_good = reference.verifier(scheme)?(&message, &signature)?;
        ensure!(is_good, "OpenSSL refused its signature");
        let (message, mut room) = (message.clone(), room_for(reference));
        let mut job = Job::repeating(row, move || sign(&message, &mut room));
        if scheme == Scheme::RetryingMessage {
            job.min_repetitions = RETRYING_REPETITIONS;
        }
        Ok(job)
    })?);
    jobs.push(unless_lacking(row.doing(Operation::Verify), |row| {
        let (mut verify, message) = (key.verifier(scheme)?, message.clone());
        let signature = output_of(&mut reference.signer(scheme)?, &message, reference)?;
        let is_forgeable = verify(&noise(MESSAGE_BYTES), &signature).unwrap_or(false);
        ensure!(!is_forgeable, "a signature fitted another message");
        let mut once = move || {
            ensure!(verify(&message, &signature)?, "it refused a good signature");
            Ok(())
        };
        once()?;
        Ok(Job::repeating(row, once))
    })?);
    if matches!((kind, scheme), (Key::Rsa(_), Scheme::Digest)) {
        jobs.extend(transport_jobs(algorithm, &*key, reference)?);
    }
    Ok(jobs)
}

pub fn agreement_jobs(
    library: &dyn Primitives,
    algorithm: &Algorithm,
    kind: &Key,
) -> Result<Vec<Job>> {
    let mut make = library.key_maker(kind)?;
    let (ours, theirs) = (make()?, Reference::new(kind)?);
    let mut agree = ours.agreement(&theirs.share()?)?;
    let (mut secret, mut expected) = (vec![0; ROOM_BYTES], vec![0; ROOM_BYTES]);
    let expected_bytes = theirs.agreement(&ours.share()?)?(&mut expected)?;
    // The second time shows that the key can be used again, as it is while it is timed.
    for _ in 0..2 {
        let length = agree(&mut secret)?;
        ensure_shared(&secret[..length], &expected[..expected_bytes])?;
    }

    let row = describe(algorithm, &theirs);
    Ok(vec![
        Job::repeating(row.doing(Operation::Keygen), make),
        Job::repeating(row.doing(Operation::Agree), move || agree(&mut secret)),
    ])
}

pub fn encapsulation_jobs(
    library: &dyn Primitives,
    algorithm: &Algorithm,
    kind: &Key,
) -> Result<Vec<Job>> {
    let mut make = library.key_maker(kind)?;
    let (ours, theirs) = (make()?, Reference::new(kind)?);
    let [mut sealed, mut sent, mut received] = [(); 3].map(|()| vec![0; ROOM_BYTES]);
    let (sealed_bytes, sent_bytes) = theirs.encapsulator(&ours.share()?)?(&mut sealed, &mut sent)?;
    sealed.truncate(sealed_bytes);
    let mut row = describe(algorithm, &theirs);
    row.ciphertext_bytes = Some(sealed_bytes as u64);

    let encapsulating = unless_lacking(row.doing(Operation::Encapsulate), |row| {
        let mut encapsulate = ours.encapsulator(&theirs.share()?)?;
        let [mut sealed, mut sent, mut received] = [(); 3].map(|()| vec![0; ROOM_BYTES]);
        let (sealed_bytes, sent_bytes) = encapsulate(&mut sealed, &mut sent)?;
        let length = theirs.decapsulator()?(&sealed[..sealed_bytes], &mut received)?;
        ensure_shared(&sent[..sent_bytes], &received[..length])?;
        Ok(Job::repeating(row, move || {
            encapsulate(&mut sealed, &mut sent)
        }))
    })?;
    let decapsulating = unless_lacking(row.doing(Operation::Decapsulate), |row| {
        let mut decapsulate = ours.decapsulator()?;
        let length = decapsulate(&sealed, &mut received)?;
        ensure_shared(&sent[..sent_bytes], &received[..length])?;
        Ok(Job::repeating(row, move || {
            decapsulate(&sealed, &mut received)
        }))
    })?;
    let making = Job::repeating(row.doing(Operation::Keygen), make);
    Ok(vec![making, encapsulating, decapsulating])
}

fn transport_jobs(
    algorithm: &Algorithm,
    key: &dyn KeyPair,
    reference: &Reference,
) -> Result<[Job; 2]> {
    let secret = noise(TRANSPORTED_BYTES);
    let (mut their_encrypt, mut their_decrypt) = reference.transport()?;
    let mut row = describe(algorithm, reference);
    row.ciphertext_bytes = Some(reference.output_bytes() as u64);

    let encrypting = unless_lacking(row.doing(Operation::Encrypt), |row| {
        let (mut encrypt, secret) = (key.transport()?.0, secret.clone());
        let sealed = output_of(&mut encrypt, &secret, reference)?;
        ensure_shared(&secret, &output_of(&mut their_decrypt, &sealed, reference)?)?;
        let mut room = room_for(reference);
        Ok(Job::repeating(row, move || encrypt(&secret, &mut room)))
    })?;
    let decrypting = unless_lacking(row.doing(Operation::Decrypt), |row| {
        let mut decrypt = key.transport()?.1;
        let sealed = output_of(&mut their_encrypt, &secret, reference)?;
        ensure_shared(&secret, &output_of(&mut decrypt, &sealed, reference)?)?;
        let mut room = room_for(reference);
        Ok(Job::repeating(row, move || decrypt(&sealed, &mut room)))
    })?;
    Ok([encrypting, decrypting])
}

/// A small build may have some operations of an algorithm and not others.
fn unless_lacking(row: Row, job: impl FnOnce(Row) -> Result<Job>) -> Result<Job> {
    match job(row.clone()) {
        Err(error) if error.is::<Lacking>() => Ok(Job::skipped(row, Lacking.to_string())),
        other => other,
    }
}

/// Mbed TLS may write a signature in a longer form first.
fn room_for(key: &Reference) -> Vec<u8> {
    vec![0; key.output_bytes() + MAX_GROWTH]
}

fn output_of(step: &mut Step, input: &[u8], key: &Reference) -> Result<Vec<u8>> {
    let mut room = room_for(key);
    let length = step(input, &mut room)?;
    room.truncate(length);
    Ok(room)
}

/// Some libraries leave out the leading zeros of a finite-field secret.
fn ensure_shared(ours: &[u8], theirs: &[u8]) -> Result<()> {
    let [ours, theirs] =
        [ours, theirs].map(|secret| Vec::from_iter(secret.iter().skip_while(|byte| **byte == 0)));
    let is_shared = ours == theirs && !ours.is_empty();
    ensure!(is_shared, "it and OpenSSL got different secrets");
    Ok(())
}

/// The algorithm's row, with the level and size of this key.
fn describe(algorithm: &Algorithm, key: &Reference) -> Row {
    Row {
        security_bits: Some(key.security_bits()).filter(|&bits| bits > 0),
        weak: key.security_bits() < MIN_SECURITY_BITS,
        key_bytes: key.public_bytes().map(|bytes| bytes as u64),
        ..algorithm.row()
    }
}
