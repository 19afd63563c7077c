//! Certificates with any names, lifetimes and issuers, and a small server that shows them.

use std::io::{Read, Write};
use std::time::UNIX_EPOCH;

use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{Ssl, SslContext, SslContextBuilder, SslMethod};
use openssl::x509::{X509, X509Extension, X509Name};

use super::site::Key;
use crate::support::{Acceptor, file_holding};

pub const YEAR_H: i64 = 365 * 24;
pub const AUTHORITY: (&str, &str) = ("basicConstraints", "critical,CA:TRUE");

pub struct Signed {
    pub certificate: X509,
    pub key: PKey<Private>,
}

impl Signed {
    /// `extensions` are as in `openssl.cnf`. Without an issuer it signs itself.
    pub fn new(
        common_names: &[&str],
        extensions: &[(&str, &str)],
        hours_left: i64,
        issuer: Option<&Self>,
    ) -> Self {
        let key = Key::EcdsaP256.generate();
        let mut name = X509Name::builder().unwrap();
        for common in common_names {
            name.append_entry_by_nid(Nid::COMMONNAME, common).unwrap();
        }
        let name = name.build();
        let now = UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
        let in_hours = |hours: i64| Asn1Time::from_unix((now + hours * 3600) as _).unwrap();
        let serial = BigNum::from_u32(fastrand::u32(1..)).unwrap();
        let mut builder = X509::builder().unwrap();
        builder.set_version(2).unwrap();
        builder
            .set_serial_number(&serial.to_asn1_integer().unwrap())
            .unwrap();
        builder.set_subject_name(&name).unwrap();
        let issuer_name = issuer.map_or(&*name, |issuer| issuer.certificate.subject_name());
        builder.set_issuer_name(issuer_name).unwrap();
        builder.set_not_before(&in_hours(-YEAR_H)).unwrap();
        builder.set_not_after(&in_hours(hours_left)).unwrap();
        builder.set_pubkey(&key).unwrap();
        for (name, value) in extensions {
            // The typed builders lack name constraints.
            #[allow(deprecated)]
            let extension =
                X509Extension::new(None, Some(&builder.x509v3_context(None, None)), name, value);
            builder.append_extension(extension.unwrap()).unwrap();
        }
        let signer = issuer.map_or(&key, |issuer| &issuer.key);
        builder.sign(signer, MessageDigest::sha256()).unwrap();
        Self {
            certificate: builder.build(),
            key,
        }
    }

    pub fn authority(name: &str, hours_left: i64, issuer: Option<&Self>) -> Self {
        Self::new(&[name], &[AUTHORITY], hours_left, issuer)
    }

    /// For 127.0.0.1.
    pub fn server(hours_left: i64, issuer: &Self) -> Self {
        let names = [("subjectAltName", "IP:127.0.0.1")];
        Self::new(&["server"], &names, hours_left, Some(issuer))
    }

    pub fn pem(&self) -> String {
        String::from_utf8(self.certificate.to_pem().unwrap()).unwrap()
    }

    pub fn server_context(&self) -> SslContextBuilder {
        let mut context = SslContext::builder(SslMethod::tls_server()).unwrap();
        context.set_certificate(&self.certificate).unwrap();
        context.set_private_key(&self.key).unwrap();
        context
    }

    pub fn certificate_file(&self) -> tempfile::TempPath {
        file_holding(self.certificate.to_pem().unwrap())
    }

    pub fn key_file(&self) -> tempfile::TempPath {
        file_holding(self.key.private_key_to_pem_pkcs8().unwrap())
    }

    /// Answers 200, with this certificate and then `others`.
    pub fn serve(
        &self,
        others: &[&Self],
        configure: impl FnOnce(&mut SslContextBuilder),
    ) -> Acceptor<()> {
        let mut context = self.server_context();
        for other in others {
            context
                .add_extra_chain_cert(other.certificate.clone())
                .unwrap();
        }
        configure(&mut context);
        let context = context.build();
        Acceptor::start(move |socket| {
            if let Ok(mut stream) = Ssl::new(&context).unwrap().accept(&socket) {
                let _ = stream.read(&mut [0; 4096]);
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n");
                let _ = stream.shutdown();
            }
            // Closing with bytes unread would reset the connection, and might lose an alert.
            let _ = std::io::copy(&mut &socket, &mut std::io::sink());
        })
    }
}
