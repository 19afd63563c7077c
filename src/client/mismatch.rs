//! Whether a connection was the one that its case asked for.

use crate::model::settings::{Auth, Connection, Settings};
use crate::model::trace::{Negotiated, Side, Trace};

/// Says how it differed, if it did.
pub fn find(settings: &Settings, negotiated: &Negotiated, trace: &Trace) -> Option<String> {
    let tls = settings.tls.as_ref()?;
    let differs = |what: &str, got: &str, asked: &str| {
        Some(format!("the server chose {what} {got}, not {asked}"))
    };
    if let Some(version) = tls.version.map(|version| version.to_string())
        && version != negotiated.version
    {
        return differs("TLS", &negotiated.version, &version);
    }
    if let Some(asked) = &tls.cipher
        && !tls.ciphers().any(|name| name == negotiated.cipher)
    {
        return differs("suite", &negotiated.cipher, asked);
    }
    if settings.connection.resumes() && !negotiated.resumed {
        return Some("the server did not resume the session, and made a full handshake".to_owned());
    }
    if let Some(asked) = &tls.group {
        match &negotiated.group {
            Some(group) if !tls.groups().any(|name| name == group) => {
                return differs("group", group, asked);
            }
            None if !negotiated.resumed => {
                return differs("a key exchange", "without a named group", asked);
            }
            _ => {}
        }
    }
    // Only a recorded full handshake shows how the two sides proved themselves.
    if negotiated.resumed
        || trace.messages.is_empty()
        || settings.connection == Connection::KeptAlive
    {
        return None;
    }
    let sent = |side, name: &str| {
        trace
            .messages
            .iter()
            .any(|message| message.from == side && message.name == name)
    };
    match tls.auth {
        Some(Auth::Mutual) if !sent(Side::Client, "CertificateVerify") => Some(
            "the server did not ask for the client's certificate, or not for one of its kind"
                .to_owned(),
        ),
        Some(Auth::Psk) if sent(Side::Server, "CertificateVerify") => {
            Some("the server did not take the pre-shared key, and sent a certificate".to_owned())
        }
        _ => None,
    }
}
