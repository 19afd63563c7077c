//! A server's folder: certificates made without tlscost's own code, and a page to serve.

use std::fs::{self, Permissions};
use std::ops::Deref;
use std::os::unix::fs::PermissionsExt;
use std::time::UNIX_EPOCH;

use openssl::asn1::Asn1Time;
use openssl::bn::{BigNum, MsbOption};
use openssl::ec::{EcGroup, EcKey};
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use openssl::x509::extension::{BasicConstraints, SubjectAlternativeName};
use openssl::x509::{X509, X509Name};

use crate::support::Folder;

/// The length of `/page`: more than two full records.
pub const PAGE_BYTES: usize = 40_000;

#[derive(Clone, Copy, Debug)]
pub enum Key {
    Rsa(u32),
    EcdsaP256,
    EcdsaP384,
    Ed25519,
}

impl Key {
    pub fn generate(self) -> PKey<Private> {
        let on_curve = |curve| {
            PKey::from_ec_key(EcKey::generate(&EcGroup::from_curve_name(curve).unwrap()).unwrap())
        };
        let key = match self {
            Self::Rsa(bits) => PKey::from_rsa(Rsa::generate(bits).unwrap()),
            Self::EcdsaP256 => on_curve(Nid::X9_62_PRIME256V1),
            Self::EcdsaP384 => on_curve(Nid::SECP384R1),
            Self::Ed25519 => PKey::generate_ed25519(),
        };
        key.unwrap()
    }
}

/// Holds `ca.pem`, `server.pem`, `server.key`, `client.pem`, `client.key` and `www/page`.
pub struct Site {
    folder: Folder,
    /// The length of the server's certificate in DER.
    pub certificate_bytes: usize,
}

/// What a certificate says.
#[derive(Clone, Copy)]
pub struct Claims<'a> {
    pub common_name: &'a str,
    /// The name that it covers. `localhost` comes with 127.0.0.1.
    pub host: &'a str,
    /// Negative for one that has expired.
    pub days_left: i64,
}

impl Default for Claims<'_> {
    fn default() -> Self {
        Self {
            common_name: "localhost",
            host: "localhost",
            days_left: 90,
        }
    }
}

impl Deref for Site {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

impl Site {
    pub fn new(key: Key) -> Self {
        Self::claiming(key, Claims::default())
    }

    pub fn claiming(key: Key, claims: Claims) -> Self {
        let mut site = Self {
            folder: Folder::new(),
            certificate_bytes: 0,
        };
        let authority = Identity::new("Test CA", Key::EcdsaP256, None);
        let server = Identity::sign(claims, key.generate(), Some(&authority)).unwrap();
        let client = Identity::new("Test client", Key::EcdsaP256, Some(&authority));
        site.certificate_bytes = server.certificate.to_der().unwrap().len();
        site.write("ca.pem", authority.certificate.to_pem().unwrap());
        for (name, identity) in [("server", server), ("client", client)] {
            site.write(
                &format!("{name}.pem"),
                identity.certificate.to_pem().unwrap(),
            );
            site.write(
                &format!("{name}.key"),
                identity.key.private_key_to_pem_pkcs8().unwrap(),
            );
        }
        site.write("www/page", "x".repeat(PAGE_BYTES));
        // Started by root, Apache's workers run as another user.
        for name in ["", "www", "www/page"] {
            fs::set_permissions(site.path(name), Permissions::from_mode(0o755)).unwrap();
        }
        site
    }

    /// Writes the 2048-bit group of RFC 3526, and returns the file's path.
    pub fn dh_parameters(&self) -> String {
        let prime = BigNum::get_rfc3526_prime_2048().unwrap();
        let group = openssl::dh::Dh::from_pqg(prime, None, BigNum::from_u32(2).unwrap());
        self.write("dh.pem", group.unwrap().params_to_pem().unwrap())
    }
}

struct Identity {
    certificate: X509,
    key: PKey<Private>,
}

impl Identity {
    /// Without an issuer, a certificate authority.
    fn new(common_name: &str, key: Key, issuer: Option<&Self>) -> Self {
        let claims = Claims {
            common_name,
            ..Claims::default()
        };
        Self::sign(claims, key.generate(), issuer).unwrap()
    }

    fn sign(
        claims: Claims,
        key: PKey<Private>,
        issuer: Option<&Self>,
    ) -> Result<Self, openssl::error::ErrorStack> {
        let mut name = X509Name::builder()?;
        name.append_entry_by_nid(Nid::COMMONNAME, claims.common_name)?;
        let name = name.build();
        let mut serial = BigNum::new()?;
        serial.rand(63, MsbOption::ONE, false)?;

        let mut builder = X509::builder()?;
        builder.set_version(2)?;
        builder.set_serial_number(&*serial.to_asn1_integer()?)?;
        builder.set_subject_name(&name)?;
        builder
            .set_issuer_name(issuer.map_or(&name, |issuer| issuer.certificate.subject_name()))?;
        builder.set_not_before(&*Asn1Time::from_str("20200101000000Z")?)?;
        let now = UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
        builder.set_not_after(&*Asn1Time::from_unix(now + claims.days_left * 86_400)?)?;
        builder.set_pubkey(&key)?;
        let extension = match issuer {
            None => BasicConstraints::new().critical().ca().build()?,
            Some(_) => {
                let mut names = SubjectAlternativeName::new();
                names.dns(claims.host);
                if claims.host == "localhost" {
                    names.ip("127.0.0.1");
                }
                names.build(&builder.x509v3_context(None, None))?
            }
        };
        builder.append_extension(extension)?;
        builder.sign(
            issuer.map_or(&key, |issuer| &issuer.key),
            MessageDigest::sha256(),
        )?;
        Ok(Self {
            certificate: builder.build(),
            key,
        })
    }
}
