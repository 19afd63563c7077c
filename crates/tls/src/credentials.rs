//! What an end proves itself with, and whom it believes: as bytes, which any library can take.

use std::any::Any;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use tlscost_host::{files, lock};
use tlscost_model::trace::Certificate;

use crate::library;
use crate::openssl::{credentials, identity};

/// A private key and its certificates.
#[derive(Clone)]
pub struct Identity {
    /// In DER, leaf first. Never empty.
    pub(crate) chain: Vec<Vec<u8>>,
    /// PKCS#8 in DER, not encrypted.
    pub(crate) key: Vec<u8>,
}

/// The format of a certificate's file.
#[derive(Clone, Copy, PartialEq, Eq, Debug, clap::ValueEnum)]
#[value(rename_all = "UPPER")]
pub enum Format {
    Pem,
    Der,
    P12,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_uppercase())
    }
}

/// What there is to know about an identity's files, besides where they are.
#[derive(Clone, Copy, Default)]
pub struct Reading<'a> {
    /// Without it, the file's content tells.
    pub format: Option<Format>,
    /// For an encrypted key or a PKCS#12 file.
    pub passphrase: Option<&'a str>,
}

impl Identity {
    /// Without `key` the key is in the certificate's file.
    pub fn load(certificate: &Path, key: Option<&Path>, reading: Reading) -> Result<Self> {
        let key = key.unwrap_or(certificate);
        let (certificates, key_bytes) = (files::read_small(certificate)?, files::read_small(key)?);
        identity::read(&certificates, &key_bytes, reading).with_context(|| {
            format!(
                "cannot use certificate {} with key {}",
                certificate.display(),
                key.display()
            )
        })
    }

    /// From the contents of two files, which may be the same.
    pub fn parse(certificates: &[u8], key: &[u8]) -> Result<Self> {
        identity::read(certificates, key, Reading::default())
    }

    /// The SubjectPublicKeyInfo in DER, which raw-key authentication sends in place of the chain.
    pub fn public_key(&self) -> Result<Vec<u8>> {
        identity::public_key(self)
    }

    /// The certificates, then the key.
    pub fn to_pem(&self) -> Result<String> {
        Ok(self.certificates_pem()? + &identity::key_pem(self)?)
    }

    /// The certificates alone, leaf first.
    pub fn certificates_pem(&self) -> Result<String> {
        self.chain
            .iter()
            .map(|der| identity::certificate_pem(der))
            .collect()
    }
}

/// The certificates that a peer's chain must lead to. Loaded once, outside every timed span.
#[derive(Default)]
pub struct Trust {
    /// PEM or DER, as the file has them.
    pub(crate) certificates: Vec<u8>,
    /// Where there are more, each in a file named by the hash of its subject.
    pub(crate) folders: Vec<PathBuf>,
    /// The system's roots may be missing or damaged, and only the self-signed ones are anchors.
    pub(crate) is_system: bool,
    /// Each library's own form, which its contexts share.
    stores: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

impl Trust {
    /// The certificates of a PEM or DER file.
    pub fn load(path: &Path) -> Result<Self> {
        Self::parse(&files::read_small(path)?)
            .with_context(|| format!("cannot use {} as CA certificates", path.display()))
    }

    /// As [`Self::load`], from the file's contents.
    pub fn parse(certificates: &[u8]) -> Result<Self> {
        Self::checked(Self {
            certificates: certificates.to_vec(),
            ..Self::default()
        })
    }

    /// The system's roots, which a built-in library does not find by itself.
    pub fn system() -> Result<Self> {
        let found = openssl_probe::probe();
        let bundle = found
            .cert_file
            .and_then(|path| files::read_small(&path).ok());
        Self::checked(Self {
            certificates: bundle.unwrap_or_default(),
            folders: found.cert_dir,
            is_system: true,
            ..Self::default()
        })
    }

    /// A library's form of the certificates. `build` runs only the first time.
    pub(crate) fn store<T: Any + Send + Sync>(
        &self,
        build: fn(&Self) -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut stores = lock(&self.stores);
        if let Some(built) = stores.iter().find_map(|one| one.clone().downcast().ok()) {
            return Ok(built);
        }
        let built = Arc::new(build(self)?);
        stores.push(built.clone());
        Ok(built)
    }

    fn checked(self) -> Result<Self> {
        self.store(credentials::build_store)?;
        Ok(self)
    }
}

/// Keeps the path of the last certificate that a client was sent, whatever became of the
/// connection afterwards.
#[derive(Clone, Default)]
pub struct PathWatch(Arc<Mutex<Option<Describe>>>);

type Describe = Box<dyn Fn() -> Vec<Certificate> + Send>;

impl PathWatch {
    /// The server's certificate, then its issuers as far as they were found, whether the server
    /// sent them or they are trusted. Empty if no certificate came.
    pub fn path(&self) -> Vec<Certificate> {
        lock(&self.0)
            .as_ref()
            .map_or(Vec::new(), |describe| describe())
    }

    /// `describe` runs later, so that the timed handshake does not pay for it.
    pub(crate) fn note(&self, describe: impl Fn() -> Vec<Certificate> + Send + 'static) {
        *lock(&self.0) = Some(Box::new(describe));
    }
}

/// A pre-shared key. SRP suites take the identity as the user and the key's hex as the password.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Psk {
    pub identity: String,
    pub key: Vec<u8>,
}

impl Psk {
    /// The identity where the user names none.
    pub const DEFAULT_IDENTITY: &str = "tlscost";

    /// A new key of 128 bits, which is the most that small builds of Mbed TLS take.
    pub fn random(identity: &str) -> Result<Self> {
        let mut key = vec![0; 16];
        library::random_bytes(&mut key)?;
        Ok(Self {
            identity: identity.to_owned(),
            key,
        })
    }
}

/// Why a file of certificates or a key is of no use.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unusable {
    #[error("no PEM or DER certificate was found")]
    NoCertificate,
    #[error("no private key was found")]
    NoKey,
    #[error("the key does not belong to the certificate")]
    OtherKey,
    #[error("{0} is encrypted: give its passphrase with --pass")]
    NoPassphrase(&'static str),
    #[error("the passphrase of --pass does not open {0}")]
    WrongPassphrase(&'static str),
    #[error("the certificate's file is {found}, but --cert-type says {named}")]
    OtherFormat { named: Format, found: Format },
    #[error("it is PKCS#12: `openssl pkcs12 -in FILE -nokeys -out ca.pem` converts it")]
    Pkcs12,
}

impl Unusable {
    pub fn locked(what: &'static str, passphrase: Option<&str>) -> Self {
        passphrase.map_or(Self::NoPassphrase(what), |_| Self::WrongPassphrase(what))
    }
}
