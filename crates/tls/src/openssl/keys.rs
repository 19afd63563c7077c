//! New keys for the lab's certificates.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use foreign_types::ForeignType;
use openssl::dsa::Dsa;
use openssl::ec::{EcGroup, EcKey};
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::rsa::Rsa;
use tlscost_model::settings::KeyType;

use super::ffi;

pub fn generate(key_type: KeyType) -> Result<PKey<Private>> {
    let on_curve = |curve| PKey::from_ec_key(EcKey::generate(&*EcGroup::from_curve_name(curve)?)?);
    Ok(match key_type {
        KeyType::EcdsaP256 => on_curve(Nid::X9_62_PRIME256V1)?,
        KeyType::EcdsaP384 => on_curve(Nid::SECP384R1)?,
        KeyType::Ed25519 => PKey::generate_ed25519()?,
        KeyType::Dsa2048 => PKey::from_dsa(Dsa::generate(2048)?)?,
        KeyType::MlDsa44 => generate_by_name(c"ML-DSA-44")?,
        KeyType::MlDsa65 => generate_by_name(c"ML-DSA-65")?,
        KeyType::MlDsa87 => generate_by_name(c"ML-DSA-87")?,
        rsa => PKey::from_rsa(Rsa::generate(
            rsa.rsa_bits().context("not an RSA key type")?,
        )?)?,
    })
}

fn generate_by_name(algorithm: &CStr) -> Result<PKey<Private>> {
    // SAFETY: these algorithms take no further arguments.
    let key = unsafe { ffi::EVP_PKEY_Q_keygen(null_mut(), null(), algorithm.as_ptr()) };
    ensure!(
        !key.is_null(),
        "the library cannot make a {algorithm:?} key"
    );
    // SAFETY: the key is new, and ours alone.
    Ok(unsafe { PKey::from_ptr(key) })
}
