//! What a result file holds of a `crypto` run. Doc comments here become part of the schema.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tlscost_model::record::Record;

/// The records of a result file.
#[derive(Serialize, Deserialize)]
pub enum Saved {
    #[serde(rename = "crypto_cpu")]
    Cpu(Instructions),
    /// The sensors' description.
    #[serde(rename = "crypto_meter")]
    Meter(Option<String>),
    #[serde(rename = "crypto_model")]
    Model(Option<Model>),
    #[serde(rename = "crypto_library")]
    Library(LibraryBuild),
    #[serde(rename = "crypto_row")]
    Row(Row),
    #[serde(rename = "crypto_timing")]
    Timing(Timing),
    #[serde(rename = "crypto_batch")]
    Batch(Batch),
}

impl Record for Saved {}

/// The `library` of the algorithms that no library has.
pub const OWN_CODE: &str = "tlscost";

/// A library whose algorithms were timed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct LibraryBuild {
    /// As its rows have it.
    pub library: String,
    pub library_config: Option<String>,
    pub name: String,
    pub version: String,
    /// The build's options that bear on results.
    pub build: String,
}

impl LibraryBuild {
    /// Without a date or a backend.
    pub fn short_version(&self) -> &str {
        self.version.split([' ', ',']).next().unwrap_or_default()
    }
}

/// The CPU's instructions for cryptography. Null where this architecture cannot be asked.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Instructions {
    pub aes: Option<bool>,
    pub sha: Option<bool>,
    pub carryless_multiply: Option<bool>,
    /// The run did without them, present or not.
    pub turned_off: bool,
}

/// One operation of one algorithm, at one size.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Row {
    /// `none` for file I/O without cryptography.
    pub algorithm: String,
    /// Whose code it is: a value of `--library`, or `tlscost`. Null without cryptography.
    pub library: Option<String>,
    /// The header that the library was built with.
    pub library_config: Option<String>,
    pub kind: Kind,
    pub operation: Operation,
    /// The message, or with files the buffer. Null for an operation without a size.
    pub block_bytes: Option<u64>,
    /// The level that it was designed for, against classical attack. For a hash, collisions.
    pub security_bits: Option<u32>,
    /// Broken, or too small for today's use.
    pub weak: bool,
    /// The secret key of a cipher or MAC, else the public key.
    pub key_bytes: Option<u64>,
    /// For ECDSA and DSA, the most that one can take.
    pub signature_bytes: Option<u64>,
    pub ciphertext_bytes: Option<u64>,
    /// A digest, or an authentication tag.
    pub digest_bytes: Option<u64>,
    pub files: Option<FileSet>,
    /// Why it was not measured.
    pub skipped: Option<String>,
}

impl Row {
    pub fn name(&self) -> String {
        match self.kind {
            Kind::Io => self.operation.to_string(),
            Kind::Hash if self.files.is_none() => self.algorithm.clone(),
            _ => format!("{} {}", self.algorithm, self.operation),
        }
    }

    /// Its library and that library's header.
    pub fn build(&self) -> (Option<&str>, Option<&str>) {
        (self.library.as_deref(), self.library_config.as_deref())
    }

    /// Whether the two differ in their library at most.
    pub fn is_same_work(&self, other: &Self) -> bool {
        (
            &self.algorithm,
            self.operation,
            self.block_bytes,
            self.files,
        ) == (
            &other.algorithm,
            other.operation,
            other.block_bytes,
            other.files,
        )
    }

    /// The bytes that one operation works through.
    pub fn bytes(&self) -> Option<f64> {
        let in_files = |files: FileSet| files.count as f64 * files.file_bytes as f64;
        (self.files.map(in_files)).or(self.block_bytes.map(|bytes| bytes as f64))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FileSet {
    pub count: u64,
    pub file_bytes: u64,
    /// Each file had a key of its own.
    pub key_per_file: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    #[default]
    Io,
    Cipher,
    Aead,
    Hash,
    Mac,
    Signature,
    KeyAgreement,
    Kem,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Operation {
    #[default]
    Encrypt,
    Decrypt,
    Hash,
    Make,
    Verify,
    KeySetup,
    Keygen,
    Sign,
    Agree,
    Encapsulate,
    Decapsulate,
    Read,
    ReadWrite,
    ReadEncryptWrite,
    ReadHashWrite,
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

/// One row's turn in one block. Every figure is the total over the repetitions.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Timing {
    /// The row's place among the rows, from 0.
    pub row: usize,
    pub block: u32,
    pub repetitions: u64,
    pub cpu_s: f64,
    pub wall_s: f64,
    /// With files: the CPU time of the same cryptography without the I/O.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crypto_s: Option<f64>,
    /// With files: whether the reads came from the device. Absent where the kernel does not say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from_device: Option<bool>,
}

impl Timing {
    /// The time that counts. Waiting for a disk is a cost; waiting for a busy CPU is not.
    pub fn counted_s(&self, row: &Row) -> f64 {
        match row.files {
            Some(_) => self.wall_s,
            None => self.cpu_s,
        }
    }
}

/// A device model, as it applies to work that only computes.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Model {
    pub device: String,
    /// How many times slower than this machine the device is taken to be.
    pub cpu_scale: f64,
    /// The power above idle while one thread computes.
    pub busy_w: f64,
}

/// One row's work under the meter.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Batch {
    pub row: usize,
    pub repetitions: u64,
    /// Less idle.
    pub energy_j: f64,
}
