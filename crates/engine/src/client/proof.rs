//! The part of a handshake's validity that only its messages show, whichever library made them.

use tlscost_model::metric::CLOSE;
use tlscost_model::settings::{Auth, Offer, Settings, TlsSettings, Transport, Version};
use tlscost_model::trace::{Message, Negotiated, Side, Trace};
use tlscost_model::units::plural;
use tlscost_tls::wire::hello::{KEY_SHARE, MAX_FRAGMENT_LENGTH, SERVER_CERTIFICATE_TYPE};

/// Past this many, a recording may have stopped before the last ticket.
const MOST_TICKETS_COUNTED: u8 = 32;

/// A recorded handshake.
struct Messages<'a>(&'a [Message]);

impl Messages<'_> {
    fn from<'a>(&'a self, side: Side, name: &'a str) -> impl Iterator<Item = &'a Message> {
        (self.0.iter()).filter(move |message| message.from == side && message.name == name)
    }

    fn has(&self, side: Side, name: &str) -> bool {
        self.from(side, name).next().is_some()
    }

    /// Whether the server's hello, or its encrypted part, has the extension.
    fn server_took(&self, id: u16) -> bool {
        let answers = self.from(Side::Server, "ServerHello");
        let mut answers = answers.chain(self.from(Side::Server, "EncryptedExtensions"));
        answers.any(|message| message.extensions.iter().any(|it| it.id == id))
    }
}

/// How the handshake differs from the one asked for, if it does.
pub fn difference(settings: &Settings, negotiated: &Negotiated, trace: &Trace) -> Option<String> {
    let (tls, messages) = (settings.tls()?, Messages(&trace.messages));
    let is_recorded = !trace.messages.is_empty();
    let took_fragment = match messages.server_took(MAX_FRAGMENT_LENGTH) {
        true => Some(true),
        // A resumed session keeps its length, whether or not the server says so again.
        false if negotiated.resumed || !is_recorded => negotiated.took_max_fragment,
        false => Some(false),
    };
    if let Some(size) = tls.max_fragment
        && !took_fragment.unwrap_or(!is_recorded)
    {
        return Some(format!(
            "the server ignored the request for records of at most {size} bytes"
        ));
    }
    let exchanged_keys = negotiated.group.is_some() || messages.server_took(KEY_SHARE);
    if tls.auth == Some(Auth::PskOnly) && exchanged_keys {
        return Some(
            "the server made a key exchange, and did not go by the pre-shared key alone".to_owned(),
        );
    }
    // Only a recorded full handshake shows how the two sides proved themselves.
    if negotiated.resumed || !is_recorded {
        return None;
    }
    let of_proof = authentication(tls, &messages).map(str::to_owned);
    of_proof.or_else(|| tickets(settings, tls, trace))
}

fn authentication(tls: &TlsSettings, messages: &Messages) -> Option<&'static str> {
    let plain = messages.from(Side::Server, "Certificate").next();
    let is_compressed = messages.has(Side::Server, "CompressedCertificate");
    Some(match tls.auth {
        Some(Auth::Mutual) if !messages.has(Side::Client, "CertificateVerify") => {
            "the server did not ask for the client's certificate, or not for one of its kind"
        }
        _ if tls.uses_psk() && messages.has(Side::Server, "CertificateVerify") => {
            "the server did not take the pre-shared key, and sent a certificate"
        }
        Some(Auth::RawKey) if !messages.server_took(SERVER_CERTIFICATE_TYPE) => {
            "the server sent a certificate, and not a raw key"
        }
        _ if tls.compression().is_some() && !is_compressed => {
            "the server did not compress its certificates"
        }
        _ if tls.compression().is_none() && is_compressed && tls.offer == Offer::Pinned => {
            "the lab compressed its certificates, though that was not asked for"
        }
        _ if tls.key_type.is_some() && plain.is_none() && !is_compressed => {
            "the lab sent no certificate"
        }
        _ if plain
            .zip(tls.chain_size)
            .is_some_and(|(sent, size)| sent.bytes < size) =>
        {
            "the lab sent less than the chain that was asked for"
        }
        _ => return None,
    })
}

/// Where libraries are compared, each is held to the usual count too.
fn tickets(settings: &Settings, tls: &TlsSettings, trace: &Trace) -> Option<String> {
    let is_compared = tls.names_a_library() && tls.offer == Offer::Pinned;
    let asked = (tls.tickets.is_some() || is_compared).then(|| tls.tickets_to_send())?;
    let sent = Messages(&trace.messages)
        .from(Side::Server, "NewSessionTicket")
        .count();
    // TLS 1.3 sends them after the handshake, so all have come only once a reply has.
    // QUIC can lose them and still bring the reply.
    let is_whole = tls.version < Some(Version::Tls13)
        || (!settings.is_handshake_only()
            && settings.transport() == Transport::Tcp
            && trace.marks.iter().any(|mark| mark.phase == CLOSE));
    let is_short = sent < usize::from(asked.min(MOST_TICKETS_COUNTED)) && is_whole;
    match asked {
        0 if sent > 0 => {
            Some("the lab sent session tickets, though none were asked for".to_owned())
        }
        _ if tls.names_a_library() && (is_short || sent > usize::from(asked)) => Some(format!(
            "the lab sent {}, not {asked}; --tickets sets a number that all libraries can have",
            plural(sent, "session ticket")
        )),
        _ => None,
    }
}
