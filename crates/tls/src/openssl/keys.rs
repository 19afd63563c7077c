//! New keys for the lab's certificates.

use anyhow::{Context, Result};
use openssl::dsa::Dsa;
use openssl::ec::{EcGroup, EcKey};
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use tlscost_model::settings::KeyType;

use super::primitives::context_named;

pub fn generate(key_type: KeyType) -> Result<PKey<Private>> {
    let on_curve = |curve| PKey::from_ec_key(EcKey::generate(&*EcGroup::from_curve_name(curve)?)?);
    Ok(match key_type {
        KeyType::EcdsaP256 => on_curve(Nid::X9_62_PRIME256V1)?,
        KeyType::EcdsaP384 => on_curve(Nid::SECP384R1)?,
        KeyType::Ed25519 => PKey::generate_ed25519()?,
        KeyType::Dsa2048 => PKey::from_dsa(Dsa::generate(2048)?)?,
        KeyType::MlDsa44 => generate_by_name("ML-DSA-44")?,
        KeyType::MlDsa65 => generate_by_name("ML-DSA-65")?,
        KeyType::MlDsa87 => generate_by_name("ML-DSA-87")?,
        rsa => PKey::from_rsa(Rsa::generate(
            rsa.rsa_bits().context("not an RSA key type")?,
        )?)?,
    })
}

fn generate_by_name(algorithm: &str) -> Result<PKey<Private>> {
    let mut context = context_named(algorithm)?;
    context.keygen_init()?;
    (context.keygen()).with_context(|| format!("the library cannot make a {algorithm:?} key"))
}
