//! Trusted certificates in DER, for a library that does not read the system's files itself.

use std::collections::BTreeSet;
use std::path::Path;

use openssl::x509::{X509, X509VerifyResult};
use tlscost_host::files;
use tlscost_model::trace::Certificate;

use super::certificate;
use super::credentials::parse_certificates;
use crate::Trust;

/// Every certificate that is trusted, once each. Files that cannot be read are passed over.
pub fn of(trust: &Trust) -> Vec<Vec<u8>> {
    let entries = trust.folders.iter().flat_map(std::fs::read_dir).flatten();
    let paths = entries.flatten().map(|entry| entry.path());
    let files = (paths.filter(|path| is_named_by_hash(path)))
        .flat_map(|path| files::read_small(&path))
        .chain([trust.certificates.clone()]);
    let certificates = files.flat_map(|file| parse_certificates(&file)).flatten();
    Vec::from_iter(BTreeSet::from_iter(
        certificates.flat_map(|one| one.to_der()),
    ))
}

/// The first certificate of `sent`, then its issuers as far as they are trusted or were sent.
pub fn describe_path(sent: &[Vec<u8>], trusted: &[Vec<u8>]) -> Vec<Certificate> {
    let parse = |all: &[Vec<u8>]| Vec::from_iter(all.iter().flat_map(|der| X509::from_der(der)));
    let (leaf, issuers) = sent.split_at(sent.len().min(1));
    let mut candidates = [parse(trusted), parse(issuers)].concat();
    let has_issued = |issuer: &X509, one: &X509| issuer.issued(one) == X509VerifyResult::OK;
    let path = std::iter::successors(parse(leaf).pop(), |last| {
        let issuer = candidates.iter().position(|one| has_issued(one, last));
        Some(candidates.remove(issuer.filter(|_| !has_issued(last, last))?))
    });
    path.map(|one| certificate::describe(&one)).collect()
}

/// As in `5ed36f99.0`. OpenSSL reads no other file of a folder.
fn is_named_by_hash(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.split_once('.').is_some_and(|(hash, number)| {
        hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && number.parse::<u32>().is_ok()
    })
}
