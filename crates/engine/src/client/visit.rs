//! Fetching one page: its request and any redirects, from look-up to close.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cookie_store::CookieStore;
use tlscost_host::clock;
use tlscost_model::metric;
use tlscost_model::sample::{Cause, Fault};
use tlscost_model::settings::{self, TlsSettings};
use tlscost_tls::{self as tls, Ticket, Trust};

use super::Options;
use super::connection::{Connection, Dial, Ending};
use super::fault;
use super::idle::Exchange;
use super::redirect::{Ask, MAX_REDIRECTS};
use super::resolver::{Found, Resolver};
use super::route::{self, Route};
use super::transfer::Transfer;
use crate::http::{Reply, Request, target};
use crate::link::Links;
use crate::net::Io;

/// What one user holds on one route, from page to page and from sample to sample.
#[derive(Default)]
pub struct User {
    pub ticket: Option<Ticket>,
    /// Primings in a row that brought no ticket.
    pub ticket_misses: u32,
    pub held: Option<Connection>,
    pub last_exchange: Option<Exchange>,
    /// Only during a journey.
    pub cookies: Option<CookieStore>,
}

#[derive(Clone, Copy, Default)]
pub struct FetchOptions {
    /// Leaves the connection open, in the user.
    pub holds: bool,
    /// Keeps the connection open this long for a ticket.
    pub ticket_wait: Option<Duration>,
    pub decodes_chain: bool,
}

pub struct Fetcher {
    pub io: Io,
    pub options: Options,
    pub trust: Option<Trust>,
    pub timeout: Duration,
    pub resolver: Resolver,
    pub links: Option<Arc<Links>>,
    /// Clients for the hosts that redirects lead to.
    pub foreign_clients: RefCell<HashMap<(String, TlsSettings), Arc<tls::Client>>>,
}

impl Fetcher {
    /// `request` is `home` built ahead of time, or a raw transfer. The transfers are never empty.
    pub async fn fetch(
        &self,
        home: Option<&Ask>,
        request: Option<&Request>,
        route: &Route,
        user: &mut User,
        how: FetchOptions,
    ) -> Result<Vec<Transfer>, Fault> {
        let (mut transfers, mut ask, mut carried) = (Vec::new(), home.cloned(), None);
        let mut dropped: Option<Transfer> = None;
        loop {
            let is_first = transfers.is_empty();
            let is_rebuilt = !is_first || user.cookies.is_some();
            let rebuilt = ask
                .as_ref()
                .filter(|_| is_rebuilt)
                .map(|ask| ask.request(user.cookies.as_ref()));
            let request = rebuilt.as_ref().or(request);
            let away = ask.as_ref().filter(|ask| !is_same_origin(Some(ask), home));
            let is_home = away.is_none();
            let open = carried.take().or_else(|| user.held.take_if(|_| is_home));
            let (is_reused, started) = (open.is_some(), Instant::now());
            let (mut connection, cpu_before) = match (open, away) {
                (Some(connection), _) => self.reuse(connection),
                (None, Some(ask)) => self.open_away(ask, route).await?,
                (None, None) => self.open_home(route, user, is_first).await?,
            };
            let reply = match converse(&mut connection, request).await {
                // The server may close a connection between requests (RFC 9112 section 9.3.1).
                Err(_) if is_reused && connection.ending == Some(Ending::Dropped) => {
                    if is_first {
                        return Err(fault::of_dropped_connection());
                    }
                    dropped = Some(Transfer::unanswered(connection, started, cpu_before));
                    continue;
                }
                replied => replied?,
            };
            let next = self.follow(ask.as_ref(), &reply, transfers.len())?;
            let is_held = how.holds && is_home;
            if is_held && reply.excess_bytes > 0 {
                return Err(fault::of_excess(reply.excess_bytes));
            }
            let goes_on = reply.keeps_alive && is_same_origin(ask.as_ref(), next.as_ref());
            if !is_held && !goes_on {
                close(
                    &mut connection,
                    how.ticket_wait.filter(|_| is_home),
                    request,
                )
                .await?;
            }
            let mut transfer = Transfer::record(
                &mut connection,
                started,
                cpu_before,
                request,
                reply,
                how.decodes_chain && is_first,
            );
            if let Some(attempt) = dropped.take() {
                transfer.pay_for_attempt(attempt);
            }
            transfer.url = ask.map(|ask| ask.url);
            user.keep(
                &connection,
                &transfer,
                is_home && route.settings.workload.connection.resumes(),
            );
            if goes_on {
                carried = Some(connection);
            } else if !is_held {
                transfer.pay_for_dropping(connection);
            } else if transfer.reply.keeps_alive {
                user.held = Some(connection);
                user.last_exchange = Some(Exchange::of(&transfer));
            }
            transfers.push(transfer);
            if next.is_none() {
                return Ok(transfers);
            }
            ask = next;
        }
    }

    /// Also gives the CPU clock from just before the connect.
    pub async fn open_home(
        &self,
        route: &Route,
        user: &mut User,
        may_resume: bool,
    ) -> Result<(Connection, Duration), Fault> {
        let ticket = user.ticket.clone().filter(|_| may_resume);
        user.ticket
            .take_if(|ticket| may_resume && ticket.is_single_use());
        let sends_early = route.settings.workload.connection == settings::Connection::EarlyData;
        let open = async |client: Option<&tls::Client>| {
            let found = match route.via {
                Some(address) => Found {
                    addresses: vec![address],
                    lookup: None,
                },
                None => self.resolver.find(&route.host, route.port, self.timeout)?,
            };
            let dial = Dial {
                ticket: ticket.as_ref(),
                sends_early,
                ..self.dial(&found, client)
            };
            self.open(&route.host, &found, dial).await
        };
        route.offers.make(open).await
    }

    fn reuse(&self, mut connection: Connection) -> (Connection, Duration) {
        let cpu_before = clock::thread_cpu();
        connection.reuse(Instant::now(), self.timeout);
        (connection, cpu_before)
    }

    /// What to ask for next, if the reply is a redirect to follow.
    fn follow(
        &self,
        ask: Option<&Ask>,
        reply: &Reply,
        redirects: usize,
    ) -> Result<Option<Ask>, Fault> {
        match (
            ask.filter(|_| self.options.follows_redirects),
            reply.status,
            &reply.location,
        ) {
            (Some(_), _, Some(_)) if redirects == MAX_REDIRECTS => {
                let message = format!("more redirects than the limit of {MAX_REDIRECTS}");
                Err(Fault::new(metric::RECEIVE, Cause::Redirect, message))
            }
            (Some(ask), Some(status), Some(location)) => ask.redirected(status, location).map(Some),
            _ => Ok(None),
        }
    }

    async fn open_away(&self, ask: &Ask, route: &Route) -> Result<(Connection, Duration), Fault> {
        let host = target::host(&ask.url);
        let client = target::is_tls(&ask.url)
            .then(|| self.foreign_client(host, route))
            .transpose()?;
        let mut found = self
            .resolver
            .find(host, target::port(&ask.url), self.timeout)?;
        if let Some((links, link)) = self.links.as_ref().zip(route.settings.link.as_ref()) {
            let via = links.way_to(link, found.addresses);
            let via = via.map_err(|error| {
                Fault::new(metric::CONNECT, Cause::LocalLimit, format!("{error:#}"))
            })?;
            found = Found {
                addresses: vec![via],
                lookup: None,
            };
        }
        self.open(host, &found, self.dial(&found, client.as_deref()))
            .await
    }

    /// An address that cannot be reached is passed over, and its time is in no sample.
    async fn open(
        &self,
        host: &str,
        found: &Found,
        mut dial: Dial<'_>,
    ) -> Result<(Connection, Duration), Fault> {
        let mut others = found.addresses[1..].iter();
        loop {
            let cpu_before = clock::thread_cpu();
            match (Connection::open(&self.io, dial).await, others.next()) {
                (Err(fault), Some(other)) if metric::CONNECT.starts_with(&fault.phase) => {
                    dial.address = *other
                }
                (opened, _) => {
                    if found.addresses.len() > 1 && opened.is_ok() {
                        self.resolver.remember(host, dial.address);
                    }
                    return Ok((opened?, cpu_before));
                }
            }
        }
    }

    fn dial<'a>(&self, found: &Found, tls: Option<&'a tls::Client>) -> Dial<'a> {
        Dial {
            address: found.addresses[0],
            lookup: found.lookup,
            tls,
            ticket: None,
            sends_early: false,
            timeout: self.timeout,
        }
    }

    fn foreign_client(&self, host: &str, route: &Route) -> Result<Arc<tls::Client>, Fault> {
        let key = (
            host.to_owned(),
            route.settings.tls().cloned().unwrap_or_default(),
        );
        if let Some(client) = self.foreign_clients.borrow().get(&key) {
            return Ok(client.clone());
        }
        let client = tls::Client::new(route::public_setup(
            &key.1,
            host,
            self.trust.as_ref(),
            &self.options,
        ));
        let client = Arc::new(
            client.map_err(|error| Fault::new(metric::HANDSHAKE, Cause::Tls, error.to_string()))?,
        );
        self.foreign_clients
            .borrow_mut()
            .insert(key, client.clone());
        Ok(client)
    }
}

impl User {
    fn keep(&mut self, connection: &Connection, transfer: &Transfer, keeps_ticket: bool) {
        if keeps_ticket {
            self.ticket = connection
                .tls()
                .and_then(|session| session.ticket())
                .or(self.ticket.take());
        }
        if let (Some(jar), Some(url)) = (&mut self.cookies, &transfer.url) {
            for cookie in &transfer.reply.cookies {
                // A browser drops a bad cookie too.
                let _ = jar.parse(cookie, url);
            }
        }
    }
}

pub async fn converse(
    connection: &mut Connection,
    request: Option<&Request>,
) -> Result<Reply, Fault> {
    match request {
        Some(request) => connection.exchange(request).await,
        None => connection.end_handshake().await.map(|()| Reply::default()),
    }
}

async fn close(
    connection: &mut Connection,
    ticket_wait: Option<Duration>,
    request: Option<&Request>,
) -> Result<(), Fault> {
    if let Some(limit) = ticket_wait {
        connection.await_ticket(limit).await;
    }
    let closed = connection.close().await;
    // After a whole reply, an alert in the teardown spoils nothing.
    if request.is_some() { Ok(()) } else { closed }
}

fn is_same_origin(a: Option<&Ask>, b: Option<&Ask>) -> bool {
    a.zip(b)
        .is_some_and(|(a, b)| target::is_same_origin(&a.url, &b.url))
}
