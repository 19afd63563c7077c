//! The bytes by which a real server differs from the lab with the same settings: its HTTP headers,
//! the size of its tickets, and what the lab's certificate leaves over.

use tlscost_model::metric;
use tlscost_model::settings::{Connection, Settings, Version};
use tlscost_model::summary::CaseSummary;

/// A ticket's message with a session's secret in it is longer than this.
const SHORT_TICKET_BYTES: f64 = 100.0;

/// The server's bytes less the lab's. Any may be negative.
#[derive(Clone, Copy, Default)]
pub struct ByteDifference {
    request: f64,
    /// For a connection, without its request and tickets.
    full: f64,
    resumed: f64,
    ticket: f64,
    /// The server's tickets only point into its cache. The advised ones hold the whole session.
    has_short_tickets: bool,
}

impl ByteDifference {
    /// From the same cases at both. What one of them could not measure counts as no difference.
    pub fn of(real: &[CaseSummary], lab: &[CaseSummary]) -> Self {
        let difference = |connection, figure: &dyn Fn(&CaseSummary) -> Option<f64>| {
            Some(figure(find(real, connection)?)? - figure(find(lab, connection)?)?)
        };
        let ticket = difference(Connection::Full, &|case| tickets(case).next()).unwrap_or(0.0);
        let has_reply = |case: &CaseSummary| case.mean(metric::DOWNLOADED).is_some();
        let is_http = find(real, Connection::Full).is_some_and(has_reply);
        let request = difference(Connection::KeptAlive, &overhead)
            .or_else(|| {
                difference(Connection::Full, &|case| {
                    Some(overhead(case)? - handshake(case)?)
                })
            })
            .unwrap_or(0.0);
        let [full, resumed] = [Connection::Full, Connection::Resumed].map(|connection| {
            let all = match is_http {
                true => difference(connection, &overhead).map(|all| all - request),
                false => difference(connection, &handshake),
            };
            let both = all.zip(find(lab, connection));
            both.map_or(0.0, |(all, case)| {
                all - ticket * tickets_in(&case.settings, connection)
            })
        });
        Self {
            request,
            full,
            resumed,
            ticket,
            has_short_tickets: (find(real, Connection::Full).into_iter().flat_map(tickets))
                .any(|bytes| bytes < SHORT_TICKET_BYTES),
        }
    }

    /// For a request other than the one that was measured.
    pub fn of_handshakes(self) -> Self {
        Self {
            request: 0.0,
            ..self
        }
    }

    /// For one request with these settings, over that kind of connection.
    pub fn bytes(&self, settings: &Settings, connection: Connection) -> f64 {
        let handshake = match connection {
            _ if settings.tls().is_none() => 0.0,
            Connection::KeptAlive => 0.0,
            Connection::Full => self.full,
            Connection::Resumed | Connection::EarlyData => self.resumed,
        };
        let ticket = match self.has_short_tickets && settings.workload.connection.resumes() {
            true => 0.0,
            false => self.ticket,
        };
        self.request + handshake + ticket * tickets_in(settings, connection)
    }
}

/// The size of each ticket that the server sent.
pub fn tickets(case: &CaseSummary) -> impl Iterator<Item = f64> {
    (case.detail.messages.iter())
        .filter(|message| message.name == "NewSessionTicket")
        .map(|message| message.bytes as f64)
}

/// How many tickets cross in one handshake of the lab, either way.
fn tickets_in(settings: &Settings, connection: Connection) -> f64 {
    let Some(tls) = settings.tls() else {
        return 0.0;
    };
    f64::from(match connection {
        Connection::KeptAlive => 0,
        Connection::Full => tls.tickets_to_send(),
        // TLS 1.3 replaces the ticket that it takes.
        _ => 1 + u8::from(tls.version == Some(Version::Tls13)),
    })
}

fn find(cases: &[CaseSummary], connection: Connection) -> Option<&CaseSummary> {
    cases.iter().find(|case| {
        case.settings.tls().is_some()
            && case.settings.workload.connection == connection
            && case.samples.ok > 0
    })
}

fn overhead(case: &CaseSummary) -> Option<f64> {
    Some(case.mean(metric::BOTH_WAYS)? - case.mean(metric::DOWNLOADED)?)
}

fn handshake(case: &CaseSummary) -> Option<f64> {
    Some(case.mean(metric::HANDSHAKE_SENT)? + case.mean(metric::HANDSHAKE_RECEIVED)?)
}
