//! The signatures of aws-lc-rs. rustls has no RSA key exchange.

use std::rc::Rc;

use anyhow::{Result, bail};
use aws_lc_rs::digest::{self, Digest};
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{
    self, EcdsaKeyPair, Ed25519KeyPair, KeyPair as _, ParsedPublicKey, PqdsaKeyPair,
    PqdsaSigningAlgorithm, RsaKeyPair, VerificationAlgorithm,
};

use crate::primitives::{Key, KeyMaker, KeyPair, Lacking, Scheme, Step, Verify, put};

type Verification = &'static dyn VerificationAlgorithm;

enum Signer {
    Rsa(RsaKeyPair),
    Ecdsa(EcdsaKeyPair, Verification, &'static digest::Algorithm),
    Ed25519(Ed25519KeyPair),
    MlDsa(PqdsaKeyPair, Verification),
}

/// Keys on a curve are made as they are for key agreement.
pub fn key_maker(key: &Key) -> Result<KeyMaker> {
    fn maker(make: impl Fn() -> Result<Signer> + 'static) -> KeyMaker {
        Box::new(move || Ok(Rc::new(Rc::new(make()?))))
    }
    Ok(match key {
        Key::Rsa(bits) => {
            let size = rsa_size(*bits)?;
            maker(move || Ok(Signer::Rsa(RsaKeyPair::generate(size)?)))
        }
        Key::Named(name) if name == "Ed25519" => {
            maker(|| Ok(Signer::Ed25519(Ed25519KeyPair::generate()?)))
        }
        Key::Named(name) => {
            let (signing, verifying) = ml_dsa(name)?;
            maker(move || Ok(Signer::MlDsa(PqdsaKeyPair::generate(signing)?, verifying)))
        }
        _ => bail!(Lacking),
    })
}

pub fn import(key: &Key, private: &[u8]) -> Result<Rc<dyn KeyPair>> {
    let ecdsa = |signing, verifying: Verification, hash| -> Result<Signer> {
        let pair = EcdsaKeyPair::from_private_key_der(signing, private)?;
        Ok(Signer::Ecdsa(pair, verifying, hash))
    };
    Ok(Rc::new(Rc::new(match key {
        Key::Rsa(bits) => {
            rsa_size(*bits)?;
            Signer::Rsa(RsaKeyPair::from_der(private)?)
        }
        Key::Curve("P-256") => ecdsa(
            &signature::ECDSA_P256_SHA256_ASN1_SIGNING,
            &signature::ECDSA_P256_SHA256_ASN1,
            &digest::SHA256,
        )?,
        Key::Curve("P-384") => ecdsa(
            &signature::ECDSA_P384_SHA384_ASN1_SIGNING,
            &signature::ECDSA_P384_SHA384_ASN1,
            &digest::SHA384,
        )?,
        Key::Curve("P-521") => ecdsa(
            &signature::ECDSA_P521_SHA256_ASN1_SIGNING,
            &signature::ECDSA_P521_SHA256_ASN1,
            &digest::SHA256,
        )?,
        Key::Named(name) if name == "Ed25519" => {
            Signer::Ed25519(Ed25519KeyPair::from_seed_unchecked(private)?)
        }
        Key::Named(name) => {
            let (signing, verifying) = ml_dsa(name)?;
            let pair = PqdsaKeyPair::from_raw_private_key(signing, private)?;
            Signer::MlDsa(pair, verifying)
        }
        _ => bail!(Lacking),
    })))
}

fn rsa_size(bits: u32) -> Result<KeySize> {
    Ok(match bits {
        2048 => KeySize::Rsa2048,
        3072 => KeySize::Rsa3072,
        4096 => KeySize::Rsa4096,
        _ => bail!(Lacking),
    })
}

fn ml_dsa(name: &str) -> Result<(&'static PqdsaSigningAlgorithm, Verification)> {
    Ok(match name {
        "ML-DSA-44" => (&signature::ML_DSA_44_SIGNING, &signature::ML_DSA_44),
        "ML-DSA-65" => (&signature::ML_DSA_65_SIGNING, &signature::ML_DSA_65),
        "ML-DSA-87" => (&signature::ML_DSA_87_SIGNING, &signature::ML_DSA_87),
        _ => bail!(Lacking),
    })
}

/// P-384 signs only digests of SHA-384. With zeros before it, a shorter one is the same number.
fn as_digest(bytes: &[u8], hash: &'static digest::Algorithm) -> Result<Digest> {
    let mut padded = [0; digest::MAX_OUTPUT_LEN];
    put(bytes, &mut padded[hash.output_len() - bytes.len()..]);
    Ok(Digest::import_less_safe(
        &padded[..hash.output_len()],
        hash,
    )?)
}

impl KeyPair for Rc<Signer> {
    fn signer(&self, scheme: Scheme) -> Result<Step> {
        let signer = self.clone();
        Ok(Box::new(move |input, room| {
            Ok(match &*signer {
                Signer::Rsa(key) => {
                    let padding = match scheme {
                        Scheme::Pss => &signature::RSA_PSS_SHA256,
                        _ => &signature::RSA_PKCS1_SHA256,
                    };
                    let room = &mut room[..key.public_modulus_len()];
                    key.sign_digest(padding, &as_digest(input, &digest::SHA256)?, room)?;
                    room.len()
                }
                Signer::Ecdsa(key, _, hash) => {
                    put(key.sign_digest(&as_digest(input, hash)?)?.as_ref(), room)
                }
                Signer::Ed25519(key) => put(key.try_sign(input)?.as_ref(), room),
                Signer::MlDsa(key, _) => key.sign(input, room)?,
            })
        }))
    }

    fn verifier(&self, scheme: Scheme) -> Result<Verify> {
        let (algorithm, public, hash): (Verification, &[u8], _) = match &**self {
            Signer::Rsa(key) => {
                let algorithm = match scheme {
                    Scheme::Pss => &signature::RSA_PSS_2048_8192_SHA256,
                    _ => &signature::RSA_PKCS1_2048_8192_SHA256,
                };
                (algorithm, key.public_key().as_ref(), Some(&digest::SHA256))
            }
            Signer::Ecdsa(key, algorithm, hash) => {
                (*algorithm, key.public_key().as_ref(), Some(*hash))
            }
            Signer::Ed25519(key) => (&signature::ED25519, key.public_key().as_ref(), None),
            Signer::MlDsa(key, algorithm) => (*algorithm, key.public_key().as_ref(), None),
        };
        let key = ParsedPublicKey::new(algorithm, public)?;
        Ok(Box::new(move |input, signature| {
            Ok(match hash {
                Some(hash) => key.verify_digest_sig(&as_digest(input, hash)?, signature),
                None => key.verify_sig(input, signature),
            }
            .is_ok())
        }))
    }
}
