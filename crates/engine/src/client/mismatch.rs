//! Whether a connection was the one that its case asked for.

use tlscost_model::settings::{Auth, Connection, ResumeBy, Settings};
use tlscost_model::trace::{Negotiated, Side, Trace};
use tlscost_tls::Ticket;

/// Says how it differed, if it did.
pub fn find(settings: &Settings, negotiated: &Negotiated, trace: &Trace) -> Option<String> {
    let tls = settings.tls()?;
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
    if settings.workload.connection.resumes() && !negotiated.resumed {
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
        || settings.workload.connection == Connection::KeptAlive
    {
        return None;
    }
    let sent = |side, name: &str| {
        trace
            .messages
            .iter()
            .any(|message| message.from == side && message.name == name)
    };
    if tls.tickets == Some(0) && sent(Side::Server, "NewSessionTicket") {
        return Some("the lab sent session tickets, though none were asked for".to_owned());
    }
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

/// What a user lacks for the kind of connection that it is to make.
pub fn unreadiness(
    settings: &Settings,
    ticket: Option<&Ticket>,
    is_held: bool,
) -> Option<&'static str> {
    let resume_by = settings.tls().and_then(|tls| tls.resume_by);
    match (settings.workload.connection, ticket) {
        (Connection::Full, _) => None,
        (Connection::KeptAlive, _) => (!is_held).then_some(
            "the server closes the connection after each reply, so it cannot be kept alive",
        ),
        (_, None) => {
            Some("the server gave no ticket or session ID, so there is nothing to resume with")
        }
        (_, Some(ticket)) if resume_by == Some(ResumeBy::Ticket) && ticket.is_session_id() => {
            Some("the server gave no ticket, only a session ID: try --resume-by id")
        }
        (Connection::EarlyData, Some(ticket)) if ticket.early_data_bytes() == 0 => {
            Some("the server's tickets allow no 0-RTT early data")
        }
        _ => None,
    }
}
