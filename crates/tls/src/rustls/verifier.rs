//! Whether a client believes the server. The handshake's own signature is checked in any case.

use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tlscost_model::settings::Auth;

use crate::openssl::anchors;
use crate::{ClientSetup, PathWatch, Trust};

/// Chrome's signature schemes, in its order.
const BROWSER_SCHEMES: [SignatureScheme; 8] = [
    SignatureScheme::ECDSA_NISTP256_SHA256,
    SignatureScheme::RSA_PSS_SHA256,
    SignatureScheme::RSA_PKCS1_SHA256,
    SignatureScheme::ECDSA_NISTP384_SHA384,
    SignatureScheme::RSA_PSS_SHA384,
    SignatureScheme::RSA_PKCS1_SHA384,
    SignatureScheme::RSA_PSS_SHA512,
    SignatureScheme::RSA_PKCS1_SHA512,
];

pub struct Verifier {
    proof: Proof,
    algorithms: WebPkiSupportedAlgorithms,
    schemes: Vec<SignatureScheme>,
    watch: Option<(PathWatch, Arc<Roots>)>,
}

/// What the server must show.
enum Proof {
    AnyChain,
    Chain(Arc<Roots>, ServerName<'static>),
    /// A raw key, which must be this one if one is given.
    Key(Option<Vec<u8>>),
}

/// A [`Trust`] in rustls's form.
pub struct Roots {
    pub store: Arc<RootCertStore>,
    certificates: Vec<Vec<u8>>,
}

impl Roots {
    pub fn of(trust: &Trust) -> Result<Arc<Self>> {
        trust.store(|trust| Ok(Self::new(anchors::of(trust))))
    }

    fn new(certificates: Vec<Vec<u8>>) -> Self {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(certificates.iter().map(|der| der[..].into()));
        Self {
            store: Arc::new(store),
            certificates,
        }
    }
}

impl Verifier {
    pub fn new(setup: &ClientSetup, algorithms: WebPkiSupportedAlgorithms) -> Result<Self> {
        let mut verifier = Self::credulous(setup.settings.auth, algorithms);
        if !setup.offers_any_signature {
            verifier.schemes.truncate(BROWSER_SCHEMES.len());
        }
        let roots = setup.trust.map(Roots::of).transpose()?;
        match (&mut verifier.proof, &roots) {
            (Proof::Key(key), _) => *key = setup.peer_key.map(<[u8]>::to_vec),
            (proof, Some(roots)) => {
                *proof = Proof::Chain(roots.clone(), name(setup.verified_name)?)
            }
            (_, None) => {}
        }
        let roots = roots.unwrap_or_else(|| Arc::new(Roots::new(Vec::new())));
        verifier.watch = setup.path_watch.map(|watch| (watch.clone(), roots));
        Ok(verifier)
    }

    /// Takes any chain, or for raw-key authentication any key.
    pub fn credulous(auth: Option<Auth>, algorithms: WebPkiSupportedAlgorithms) -> Self {
        let others = algorithms.supported_schemes().into_iter();
        let others = others.filter(|scheme| !BROWSER_SCHEMES.contains(scheme));
        Self {
            proof: match auth {
                Some(Auth::RawKey) => Proof::Key(None),
                _ => Proof::AnyChain,
            },
            algorithms,
            schemes: BROWSER_SCHEMES.into_iter().chain(others).collect(),
            watch: None,
        }
    }
}

/// A host's name or address in rustls's form.
pub fn name(text: &str) -> Result<ServerName<'static>> {
    let name = ServerName::try_from(text.trim_end_matches('.').to_owned());
    name.ok()
        .with_context(|| format!("rustls does not take '{text}' as a server's name"))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        issuers: &[CertificateDer],
        _sent_name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some((watch, roots)) = &self.watch {
            let sent = std::iter::once(leaf).chain(issuers);
            let (sent, roots) = (Vec::from_iter(sent.map(|der| der.to_vec())), roots.clone());
            watch.note(move || anchors::describe_path(&sent, &roots.certificates));
        }
        match &self.proof {
            Proof::Chain(roots, name) => {
                let (leaf, all) = (ParsedCertificate::try_from(leaf)?, self.algorithms.all);
                verify_server_cert_signed_by_trust_anchor(&leaf, &roots.store, issuers, now, all)?;
                verify_server_name(&leaf, name)?;
            }
            Proof::Key(Some(key)) if key[..] != leaf[..] => {
                return Err(CertificateError::ApplicationVerificationFailure.into());
            }
            Proof::Key(_) | Proof::AnyChain => {}
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, leaf, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if !self.requires_raw_public_keys() {
            return crypto::verify_tls13_signature(message, leaf, signature, &self.algorithms);
        }
        let key = SubjectPublicKeyInfoDer::from(&leaf[..]);
        crypto::verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.schemes.clone()
    }

    fn requires_raw_public_keys(&self) -> bool {
        matches!(self.proof, Proof::Key(_))
    }
}

impl std::fmt::Debug for Verifier {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("Verifier")
    }
}
