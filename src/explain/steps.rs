//! The public-key operations that a handshake's messages show each side to have done.

use tlscost_model::sample::Detail;
use tlscost_model::settings::{Auth, Settings};
use tlscost_model::trace::{Certificate, Side};
use tlscost_tls::suites::{self, Exchange, Suite};

use crate::primitives::record::Operation;

/// An algorithm's name and an operation. A name that is no algorithm's says what is unknown.
pub type Step = (String, Operation);

/// A side's steps of key exchange, signing and verifying.
#[derive(Default)]
pub struct Steps {
    pub exchange: Vec<Step>,
    pub signing: Vec<Step>,
    pub verifying: Vec<Step>,
}

/// The client's steps, and the server's.
pub fn steps(settings: &Settings, detail: &Detail, checks_chain: bool) -> [Steps; 2] {
    let (mut client, mut server) = (Steps::default(), Steps::default());
    let sent = |side, name| (detail.messages.iter()).any(|m| m.from == side && m.name == name);
    let mut keys: Vec<String> = detail.certificates.iter().map(signature_scheme).collect();
    // A raw key comes in no certificate.
    if let Some(tls) = settings.tls().filter(|tls| tls.auth == Some(Auth::RawKey)) {
        keys.push((tls.key_type).map_or("the server's key".to_owned(), |key| key.to_string()));
    }
    // All of the lab's keys are of one type. Elsewhere only those of the chain are seen.
    let unseen = |whose: &str| match keys.first() {
        Some(key) if settings.workload.url.is_none() => key.clone(),
        _ => format!("{whose} key"),
    };

    [client.exchange, server.exchange] = exchange(settings, detail, keys.first());
    let has_key = sent(Side::Server, "Certificate") || sent(Side::Server, "CompressedCertificate");
    if let Some(leaf) = keys.first().filter(|_| has_key) {
        if sent(Side::Server, "CertificateVerify") || has_signed_parameters(detail) {
            server.signing.push((leaf.clone(), Operation::Sign));
            client.verifying.push((leaf.clone(), Operation::Verify));
        }
        for (index, certificate) in detail.certificates.iter().enumerate() {
            if checks_chain && certificate.issuer != certificate.subject {
                let issuer = keys
                    .get(index + 1)
                    .cloned()
                    .unwrap_or_else(|| unseen("the root's"));
                client.verifying.push((issuer, Operation::Verify));
            }
        }
    }
    if sent(Side::Client, "CertificateVerify") {
        let key = unseen("the client's");
        client.signing.push((key.clone(), Operation::Sign));
        // The client's signature, and the one on its certificate.
        server.verifying = vec![(key, Operation::Verify); 2];
    }
    [client, server]
}

fn suite(detail: &Detail) -> Option<&'static Suite> {
    suites::by_name(&detail.negotiated.as_ref()?.cipher)
}

fn has_signed_parameters(detail: &Detail) -> bool {
    let is_psk = suite(detail).is_some_and(Suite::has_psk);
    !is_psk
        && detail
            .messages
            .iter()
            .any(|m| m.name == "ServerKeyExchange")
}

fn exchange(settings: &Settings, detail: &Detail, leaf: Option<&String>) -> [Vec<Step>; 2] {
    use Operation::{Agree, Decapsulate, Decrypt, Encapsulate, Encrypt, Keygen};
    let Some(agreed) = &detail.negotiated else {
        return Default::default();
    };
    let exchange = suite(detail).map(|suite| suite.exchange);
    let dh_bits = settings.tls().and_then(|tls| tls.dh_bits);
    let (name, client, server): (String, &[_], &[_]) = match (&agreed.group, leaf) {
        _ if agreed.resumed && agreed.version != "1.3" => return Default::default(),
        (Some(group), _) if group.contains("MLKEM") => {
            (group.clone(), &[Keygen, Decapsulate], &[Encapsulate])
        }
        (Some(group), _) => (
            group.replace("tls13", ""),
            &[Keygen, Agree],
            &[Keygen, Agree],
        ),
        (None, Some(key)) if exchange == Some(Exchange::Rsa) => {
            (key.clone(), &[Encrypt], &[Decrypt])
        }
        // Only the named finite-field groups are known to be what the server used.
        (None, _) if matches!(exchange, Some(Exchange::Dhe | Exchange::Ecdhe)) => {
            let name = match dh_bits {
                Some(bits @ 2048..) => format!("ffdhe{bits}"),
                _ => "the server's own group".to_owned(),
            };
            (name, &[Keygen, Agree], &[Keygen, Agree])
        }
        (None, _) => return Default::default(),
    };
    // A curve's bare name would find its signatures too.
    let is_curve = name.starts_with("P-") || name.starts_with("brainpool");
    let name = if is_curve {
        format!("ECDH-{name}")
    } else {
        name
    };
    [client, server].map(|side| side.iter().map(|&doing| (name.clone(), doing)).collect())
}

/// PSS costs what plain RSA does, within a few percent.
fn signature_scheme(certificate: &Certificate) -> String {
    let bits = certificate.key_bits;
    match certificate.key.as_str() {
        "RSA" | "RSA-PSS" => format!("RSA-{bits}"),
        "DSA" => format!("DSA-{bits}"),
        "EC" => format!("ECDSA-P-{bits}"),
        other => other.to_owned(),
    }
}
