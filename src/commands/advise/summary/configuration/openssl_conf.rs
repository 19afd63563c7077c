//! The advice as OpenSSL's `SSL_CONF` commands, as `openssl.cnf` takes them.

use super::offer::Offer;
use super::{Advised, owned};

pub fn lines(advised: &Advised) -> Vec<String> {
    let offer = Offer::of_client(advised.tls);
    let mut lines = vec![
        format!("# Needs OpenSSL {} or later.", offer.openssl),
        "# For the client: it offers the choice alone. On a server, all other clients are locked out.".to_owned(),
    ];
    lines.extend(advised.key_note());
    lines.extend(offer.notes());
    let settings = [
        ("MinProtocol", offer.protocols().next()),
        ("MaxProtocol", offer.protocols().next()),
        ("Ciphersuites", offer.tls13_suites()),
        ("CipherString", offer.cipher_string()),
        ("Groups", offer.groups()),
    ];
    lines.extend(
        (settings.into_iter()).filter_map(|(name, value)| Some(format!("{name} = {}", value?))),
    );
    if advised.has_no_tickets() {
        lines.extend(owned([
            "Options = -SessionTicket",
            "# Only a server obeys the next line.",
            "NumTickets = 0",
        ]));
    }
    if let Some(count) = advised.ticket_count {
        lines.extend([
            "# Only a server obeys the next line.".to_owned(),
            format!("NumTickets = {count}"),
        ]);
    }
    lines
}
