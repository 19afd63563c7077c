//! What each service wants said before a TLS handshake may begin.

mod binary;
mod text;
mod xmpp;

use tlscost_model::settings::Starttls;

use super::dialogue::Turn;

/// The talk that ends with the server's consent to a handshake. `domain` is the server's name.
pub fn upgrade(service: Starttls, domain: &str) -> Vec<Turn> {
    match service {
        Starttls::Smtp => text::smtp(true),
        Starttls::Imap => text::imap(true),
        Starttls::Pop3 => text::pop3(true),
        Starttls::Ftp => text::ftp(true),
        Starttls::Xmpp => xmpp::turns(domain, true),
        Starttls::Ldap => binary::ldap(),
        Starttls::Postgres => binary::postgres(),
        Starttls::Mysql => binary::mysql(true),
    }
}

/// The part of that talk that a client without TLS has too: the greeting and the list of features.
pub fn without_tls(service: Starttls, domain: &str) -> Vec<Turn> {
    match service {
        Starttls::Smtp => text::smtp(false),
        Starttls::Imap => text::imap(false),
        Starttls::Pop3 => text::pop3(false),
        Starttls::Ftp => text::ftp(false),
        Starttls::Xmpp => xmpp::turns(domain, false),
        Starttls::Ldap | Starttls::Postgres => Vec::new(),
        Starttls::Mysql => binary::mysql(false),
    }
}
