//! The advice as settings for nginx, Apache, OpenSSL and the client's own library.
//!
//! The servers' lines prefer the choice and accept the rest of the policy. The libraries' lines allow
//! the choice alone, as the measured client did.

mod apache;
mod client;
mod mbedtls;
mod mbedtls_config;
mod nginx;
mod offer;
mod openssl_conf;
mod rustls;
mod wolfssl;

use std::collections::BTreeMap;

use tlscost_model::settings::{Auth, Connection, Settings, TlsSettings};
use tlscost_model::summary::CaseSummary;

use self::offer::Offer;
use super::Inputs;

/// Enough for any other client that shares the server.
const LEAST_REQUESTS: u64 = 1_000_000;

pub fn of(
    choice: &CaseSummary,
    today: Option<&Settings>,
    inputs: &Inputs,
) -> BTreeMap<String, Vec<String>> {
    let settings = &choice.settings;
    let Some(tls) = settings.tls() else {
        return BTreeMap::new();
    };
    let today = today.and_then(|today| today.tls());
    let advised = Advised {
        tls,
        connection: settings.workload.connection,
        server: Offer::of_server(tls, today, &inputs.allowed),
        knows_policy: !inputs.allowed.versions.is_empty(),
        ticket_s: inputs.schedule.ticket_s(settings).ceil() as u64,
        ticket_count: (tls.tickets).filter(|count| *count > 0 && inputs.sets_tickets),
        held_s: inputs.schedule.connection_lifetime_s.ceil() as u64,
        held_requests: LEAST_REQUESTS.max(inputs.schedule.held().requests as u64),
    };
    let all = [
        ("nginx", nginx::lines(&advised)),
        ("apache", apache::lines(&advised)),
        ("openssl", openssl_conf::lines(&advised)),
    ];
    let library = choice.libraries.library.iter();
    let own = library.flat_map(|it| client::settings(tls, advised.connection, &it.version));
    let all = all.into_iter().chain(own);
    all.map(|(program, lines)| (program.to_owned(), lines))
        .collect()
}

/// Before TLS 1.3, a server takes a client's ECDSA certificate only if it lists that curve as a group.
pub fn client_curve(tls: &TlsSettings) -> Option<&'static str> {
    (tls.certificate_curve()).filter(|_| tls.auth == Some(Auth::Mutual))
}

struct Advised<'a> {
    tls: &'a TlsSettings,
    connection: Connection,
    server: Offer,
    /// Some result files lack its lists, and then the servers accept the choice alone.
    knows_policy: bool,
    ticket_s: u64,
    /// How many tickets to send, where there are some and the user chose how many.
    ticket_count: Option<u8>,
    held_s: u64,
    held_requests: u64,
}

impl Advised<'_> {
    fn is_mutual(&self) -> bool {
        self.tls.auth == Some(Auth::Mutual)
    }

    fn has_no_tickets(&self) -> bool {
        self.tls.tickets == Some(0)
    }

    fn key_note(&self) -> Option<String> {
        (self.tls.key_type).map(|key| format!("# The certificate's key: {key}"))
    }

    /// The comments that both servers need.
    fn server_notes(&self) -> Vec<String> {
        let chosen = self.tls.version.unwrap_or_default();
        let notes = [
            self.key_note(),
            (self.tls.auth == Some(Auth::RawKey)).then(|| {
                "# A raw key needs a server of your own: nginx and Apache send only certificates".to_owned()
            }),
            self.tls.compression().map(|method| {
                format!("# The server must compress its certificates with {method}, which these lines do not set")
            }),
            self.tls.uses_psk().then(|| {
                "# A pre-shared key needs a server of your own: nginx and Apache have none".to_owned()
            }),
            (self.server.versions.iter().any(|version| *version > chosen)).then(|| {
                format!("# Newer versions stay on: a client gets TLS {chosen} by offering nothing newer.")
            }),
            self.knows_policy.then(|| "# The choice is preferred, and the policy's other clients still connect.".to_owned()),
            Some("# Clients that lack these versions, suites, groups or that key are locked out.".to_owned()),
            self.is_mutual().then(|| {
                "# client-ca.pem holds the CA of your clients. Those without a certificate are locked out.".to_owned()
            }),
            self.has_no_tickets().then(|| {
                "# Tickets are off for all: leave them on if other clients of this server resume.".to_owned()
            }),
        ];
        (notes.into_iter().flatten())
            .chain(self.server.notes())
            .collect()
    }
}

fn owned<const N: usize>(lines: [&str; N]) -> [String; N] {
    lines.map(str::to_owned)
}
