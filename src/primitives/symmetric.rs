//! Ciphers, hashes and MACs, with their checks and their jobs.

use std::hint::black_box;

use anyhow::{Result, ensure};
use tlscost_tls::primitives::{Lacking, Primitives, Transform, Way};

use super::catalogue::{Algorithm, Symmetric};
use super::job::{Job, noise};
use super::record::{Kind, Operation, Row};
use super::snow3g;

/// How much longer an output can be than its input: a tag, a digest or a block.
pub const MAX_GROWTH: usize = 128;
/// A multiple of every cipher's block.
const CHECK_BYTES: usize = 96;

/// An algorithm that has passed its checks, with a key.
pub struct Checked {
    library: &'static dyn Primitives,
    recipe: Symmetric,
    pub key: Vec<u8>,
    pub row: Row,
}

impl Checked {
    pub fn new(
        library: &'static dyn Primitives,
        algorithm: &Algorithm,
        recipe: &Symmetric,
    ) -> Result<Self> {
        let mut checked = Self {
            library,
            recipe: *recipe,
            key: noise(recipe.key_bytes()),
            row: algorithm.row(),
        };
        let message = noise(CHECK_BYTES);
        let mut transform = checked.open(Way::Forward)?;
        let output = output_of(&mut *transform, &message)?;
        match *recipe {
            Symmetric::Hash(name, of_abc) => check_hash(library, name, of_abc)?,
            Symmetric::Hmac(name, _) => check_hmac(name, &checked.key, &message, &output)?,
            Symmetric::Snow(mode, form) => snow3g::check(mode, form)?,
            Symmetric::Cipher(..) | Symmetric::Aead(..) => {}
        }
        checked.check_against_reference(&message)?;
        if !checked.key.is_empty() {
            checked.row.key_bytes = Some(checked.key.len() as u64);
            checked.check_key_setup(&message, &output)?;
        }
        let digest_bytes = if checked.encrypts() {
            checked.check_round_trip(&message, &output)?;
            output.len() - message.len()
        } else {
            output.len()
        };
        checked.row.digest_bytes = Some(digest_bytes as u64).filter(|&bytes| bytes > 0);
        Ok(checked)
    }

    pub fn encrypts(&self) -> bool {
        matches!(self.row.kind, Kind::Cipher | Kind::Aead)
    }

    pub fn open(&self, way: Way) -> Result<Box<dyn Transform>> {
        self.open_in(self.library, way)
    }

    fn open_in(&self, library: &dyn Primitives, way: Way) -> Result<Box<dyn Transform>> {
        let mut transform = match self.recipe {
            Symmetric::Cipher(name, _) => library.cipher(name, way)?,
            Symmetric::Aead(name, _, tag_bytes) => library.aead(name, tag_bytes, way)?,
            Symmetric::Hash(name, _) => library.hash(name)?,
            Symmetric::Hmac(name, _) => library.hmac(name)?,
            Symmetric::Snow(mode, form) => snow3g::transform(mode, form),
        };
        transform.set_key(&self.key)?;
        Ok(transform)
    }

    /// Why the algorithm cannot work in pieces of this size.
    pub fn misfit(&self, size: usize) -> Result<Option<String>> {
        let block = self.open(Way::Forward)?.block_bytes();
        Ok((!size.is_multiple_of(block))
            .then(|| format!("the size is not a multiple of its {block} B block")))
    }

    /// One whole message, and then one in pieces, must come out as they do from OpenSSL.
    fn check_against_reference(&self, message: &[u8]) -> Result<()> {
        let outputs = |library| -> Result<Vec<u8>> {
            let mut transform = self.open_in(library, Way::Forward)?;
            let mut all = output_of(&mut *transform, message)?;
            let mut room = vec![0; message.len() + MAX_GROWTH];
            for piece in message.chunks(CHECK_BYTES / 2) {
                let length = transform.stream(piece, &mut room)?;
                all.extend(&room[..length]);
            }
            let length = transform.finish(&mut room)?;
            Ok([&all, &room[..length]].concat())
        };
        let found = outputs(self.library)?;
        match outputs(reference()) {
            // Then it is a hash, and has its known answer.
            Err(error) if error.is::<Lacking>() => {}
            expected => ensure!(found == expected?, "its output differs from OpenSSL's"),
        }
        Ok(())
    }

    fn check_key_setup(&self, message: &[u8], output: &[u8]) -> Result<()> {
        let mut transform = self.open(Way::Forward)?;
        let other_key: Vec<u8> = self.key.iter().map(|byte| !byte).collect();
        for (key, is_same) in [(&other_key, false), (&self.key, true)] {
            transform.set_key(key)?;
            let found = output_of(&mut *transform, message)?;
            ensure!((found == output) == is_same, "a new key did not take hold");
        }
        Ok(())
    }

    fn check_round_trip(&self, message: &[u8], sealed: &[u8]) -> Result<()> {
        let opened = output_of(&mut *self.open(Way::Back)?, sealed)?;
        ensure!(opened == message, "decrypting did not undo encrypting");
        if self.row.kind == Kind::Aead {
            let mut forged = sealed.to_vec();
            forged[0] ^= 1;
            let is_refused = output_of(&mut *self.open(Way::Back)?, &forged).is_err();
            ensure!(is_refused, "a changed message was accepted");
        }
        Ok(())
    }

    fn job(&self, operation: Operation, size: usize) -> Result<Job> {
        let mut row = self.row.doing(operation);
        row.block_bytes = Some(size as u64);
        if let Some(reason) = self.misfit(size)? {
            return Ok(Job::skipped(row, reason));
        }
        let (mut input, mut output) = (noise(size), vec![0; size + 2 * MAX_GROWTH]);
        let mut transform = self.open(Way::Forward)?;
        let answer = output_of(&mut *transform, &input)?;
        if self.encrypts() {
            self.check_round_trip(&input, &answer)?;
            row.ciphertext_bytes = Some(answer.len() as u64);
        }
        if operation == Operation::Verify {
            let library = self.library;
            return Ok(Job::repeating(row, move || {
                let length = transform.apply(black_box(&input), &mut output)?;
                let is_right = library.are_equal(&output[..length], &answer);
                ensure!(is_right, "a right tag was refused");
                Ok(())
            }));
        }
        if operation == Operation::Decrypt {
            (input, transform) = (answer, self.open(Way::Back)?);
        }
        Ok(Job::repeating(row, move || {
            transform.apply(black_box(&input), black_box(&mut output))
        }))
    }
}

pub fn jobs(
    library: &'static dyn Primitives,
    algorithm: &Algorithm,
    recipe: &Symmetric,
    sizes: &[usize],
) -> Result<Vec<Job>> {
    let checked = Checked::new(library, algorithm, recipe)?;
    let operations: &[Operation] = match algorithm.kind() {
        Kind::Hash => &[Operation::Hash],
        Kind::Mac => &[Operation::Make, Operation::Verify],
        _ => &[Operation::Encrypt, Operation::Decrypt],
    };
    let mut jobs = Vec::new();
    for &operation in operations {
        for &size in sizes {
            jobs.push(checked.job(operation, size)?);
        }
    }
    if recipe.has_key_setup() {
        let (mut transform, key) = (checked.open(Way::Forward)?, checked.key);
        let row = checked.row.doing(Operation::KeySetup);
        jobs.push(Job::repeating(row, move || {
            transform.set_key(black_box(&key))
        }));
    }
    Ok(jobs)
}

fn reference() -> &'static dyn Primitives {
    tlscost_tls::library::default().primitives()
}

/// `of_abc` is the start of the digest of "abc", in hex.
fn check_hash(library: &dyn Primitives, name: &str, of_abc: &str) -> Result<()> {
    let mut hash = library.hash(name)?;
    // The second time shows that a message leaves nothing behind.
    for _ in 0..2 {
        let found = hex::encode(output_of(&mut *hash, b"abc")?);
        ensure!(found.starts_with(of_abc), "it fails a known vector");
    }
    Ok(())
}

/// Builds the tag from the hash alone, as RFC 2104 defines it.
fn check_hmac(name: &str, key: &[u8], message: &[u8], tag: &[u8]) -> Result<()> {
    // SHA-384 and SHA-512 work on blocks twice as long as the shorter hashes do.
    let block_bytes = if tag.len() > 32 { 128 } else { 64 };
    let keyed = |pad: u8, text: &[u8]| {
        let mut input = vec![pad; block_bytes];
        input.iter_mut().zip(key).for_each(|(byte, k)| *byte ^= k);
        input.extend(text);
        output_of(&mut *reference().hash(name)?, &input)
    };
    let expected = keyed(0x5c, &keyed(0x36, message)?)?;
    ensure!(expected == tag, "it differs from RFC 2104");
    Ok(())
}

fn output_of(transform: &mut dyn Transform, input: &[u8]) -> Result<Vec<u8>> {
    let mut output = vec![0; input.len() + MAX_GROWTH];
    let length = transform.apply(input, &mut output)?;
    output.truncate(length);
    Ok(output)
}
