//! The key agreement and key encapsulation of aws-lc-rs.

use std::rc::Rc;

use anyhow::Result;
use aws_lc_rs::agreement::{self, ParsedPublicKey, PrivateKey, PublicKey, UnparsedPublicKey};
use aws_lc_rs::error::Unspecified;
use aws_lc_rs::kem::{self, DecapsulationKey, EncapsulationKey};

use crate::primitives::{Agree, Encapsulate, Key, KeyMaker, KeyPair, Step, put};

/// A key comes with its public part, as rustls makes it. None for other types of key.
pub fn key_maker(key: &Key) -> Option<KeyMaker> {
    let name = match key {
        Key::Named(name) => name.as_str(),
        Key::Curve(name) => name,
        _ => return None,
    };
    Some(match name {
        "X25519" => on_curve(&agreement::X25519),
        "P-256" => on_curve(&agreement::ECDH_P256),
        "P-384" => on_curve(&agreement::ECDH_P384),
        "P-521" => on_curve(&agreement::ECDH_P521),
        "ML-KEM-512" => of_kem(&kem::ML_KEM_512),
        "ML-KEM-768" => of_kem(&kem::ML_KEM_768),
        "ML-KEM-1024" => of_kem(&kem::ML_KEM_1024),
        _ => return None,
    })
}

fn on_curve(algorithm: &'static agreement::Algorithm) -> KeyMaker {
    Box::new(move || {
        let private = PrivateKey::generate(algorithm)?;
        let public = private.compute_public_key()?;
        Ok(Rc::new(Point(Rc::new(private), public)))
    })
}

fn of_kem(algorithm: &'static kem::Algorithm) -> KeyMaker {
    Box::new(move || {
        let private = DecapsulationKey::generate(algorithm)?;
        let public = private.encapsulation_key()?.key_bytes()?.as_ref().to_vec();
        Ok(Rc::new(Kem(Rc::new(private), public)))
    })
}

struct Point(Rc<PrivateKey>, PublicKey);

impl KeyPair for Point {
    fn share(&self) -> Result<Vec<u8>> {
        Ok(self.1.as_ref().to_vec())
    }

    fn agreement(&self, peer: &[u8]) -> Result<Agree> {
        let own = self.0.clone();
        let peer = ParsedPublicKey::try_from(UnparsedPublicKey::new(own.algorithm(), peer))?;
        Ok(Box::new(move |room| {
            let take = |secret: &[u8]| Ok(put(secret, room));
            Ok(agreement::agree(&own, peer.clone(), Unspecified, take)?)
        }))
    }
}

struct Kem(Rc<DecapsulationKey>, Vec<u8>);

impl KeyPair for Kem {
    fn share(&self) -> Result<Vec<u8>> {
        Ok(self.1.clone())
    }

    fn encapsulator(&self, peer: &[u8]) -> Result<Encapsulate> {
        let peer = EncapsulationKey::new(self.0.algorithm(), peer)?;
        Ok(Box::new(move |sealed, room| {
            let (ciphertext, secret) = peer.encapsulate()?;
            Ok((put(ciphertext.as_ref(), sealed), put(secret.as_ref(), room)))
        }))
    }

    fn decapsulator(&self) -> Result<Step> {
        let own = self.0.clone();
        Ok(Box::new(move |sealed, room| {
            Ok(put(own.decapsulate(sealed.into())?.as_ref(), room))
        }))
    }
}
