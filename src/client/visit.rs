//! One visit: a case's request, with any redirects, from look-up to close.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use super::Options;
use super::connection::{Connection, Dial};
use super::redirect::{Ask, MAX_REDIRECTS};
use super::resolver::{Found, Resolver};
use super::route::{self, Job, Route};
use crate::host::clock;
use crate::http::{Reply, Request, target};
use crate::model::metric::{self, Metrics};
use crate::model::sample::{Cause, Fault};
use crate::model::settings::{self, TlsSettings};
use crate::model::trace::{Certificate, Trace};
use crate::net::Io;
use crate::tls::{self, Trust};

#[derive(Clone, Copy, Default)]
pub struct Manner {
    /// Holds the connection open this long for a ticket.
    pub ticket_wait: Option<Duration>,
    pub decodes_chain: bool,
}

/// One request of a visit.
pub struct Leg {
    pub ask: Option<Ask>,
    pub trace: Trace,
    pub reply: Reply,
    pub chain: Vec<Certificate>,
    uploaded: u64,
    cpu: Duration,
    handshake_cpu: Option<Duration>,
}

impl Leg {
    pub fn metrics(&self) -> Metrics {
        let mut metrics = self.trace.metrics();
        metrics.set(metric::CLIENT_CPU, self.cpu.as_secs_f64());
        if self.reply.began.is_some() {
            metrics.set(metric::UPLOADED, self.uploaded as f64);
            metrics.set(metric::DOWNLOADED, self.reply.body_bytes as f64);
        }
        if let (Some(cpu), Some(handshake_s)) = (self.handshake_cpu, metrics.get(metric::HANDSHAKE))
        {
            let work_s = cpu.as_secs_f64().min(handshake_s);
            metrics.set(metric::HANDSHAKE_CPU, work_s);
            metrics.set(metric::HANDSHAKE_WAIT, handshake_s - work_s);
        }
        metrics
    }
}

pub struct Visitor {
    pub io: Io,
    pub options: Options,
    pub trust: Option<Trust>,
    pub timeout: Duration,
    pub resolver: Resolver,
    /// Clients for the hosts that redirects lead to.
    pub foreign_clients: HashMap<(String, TlsSettings), Rc<tls::Client>>,
}

impl Visitor {
    /// Never empty.
    pub async fn visit(
        &mut self,
        job: &Job,
        route: &mut Route,
        manner: Manner,
    ) -> Result<Vec<Leg>, Fault> {
        let keeps = route.settings.connection == settings::Connection::KeptAlive;
        let (mut legs, mut ask, mut carried) = (Vec::new(), job.ask.clone(), None);
        loop {
            let is_first = legs.is_empty();
            let redirected_request = ask.as_ref().filter(|_| !is_first).map(Ask::request);
            let request = redirected_request.as_ref().or(job.request.as_ref());
            let away = ask
                .as_ref()
                .zip(job.ask.as_ref())
                .filter(|(ask, home)| !target::is_same_origin(&ask.url, &home.url));
            let away = away.map(|(ask, _)| ask);
            let open: Option<Connection> = carried
                .take()
                .or_else(|| route.held.take_if(|_| away.is_none()));
            let (mut connection, cpu_before) = match (open, away) {
                (Some(mut connection), _) => {
                    let cpu_before = clock::thread_cpu();
                    connection.reuse(self.timeout);
                    (connection, cpu_before)
                }
                (None, Some(ask)) => self.open_away(ask, route).await?,
                (None, None) => self.open_home(route, is_first).await?,
            };
            let reply = converse(&mut connection, request).await?;
            let next = match (&ask, reply.status, &reply.location) {
                (Some(ask), Some(status), Some(location)) if self.options.follows_redirects => {
                    Some(ask.redirected(status, location)?)
                }
                _ => None,
            };
            let is_home = away.is_none();
            let is_held = keeps && is_home;
            let goes_on = reply.keeps_alive
                && ask
                    .as_ref()
                    .zip(next.as_ref())
                    .is_some_and(|(ask, next)| target::is_same_origin(&ask.url, &next.url));
            if !is_held && !goes_on {
                if let Some(limit) = manner.ticket_wait.filter(|_| is_home) {
                    connection.await_ticket(limit).await;
                }
                // After a whole reply, an alert in the teardown spoils nothing.
                connection.close().await.or_else(|fault| {
                    if request.is_some() {
                        Ok(())
                    } else {
                        Err(fault)
                    }
                })?;
            }
            let mut leg = record(
                &mut connection,
                cpu_before,
                manner.decodes_chain && is_first,
            );
            if is_home && route.settings.connection.resumes() {
                route.ticket = connection
                    .tls()
                    .and_then(|session| session.ticket())
                    .or(route.ticket.take());
            }
            if goes_on {
                carried = Some(connection);
            } else if is_held && reply.keeps_alive {
                route.held = Some(connection);
            } else if !is_held {
                let cpu_before = clock::thread_cpu();
                drop(connection);
                leg.cpu += clock::thread_cpu() - cpu_before;
            }
            let uploaded = request.map_or(0, |request| request.body.length());
            legs.push(Leg {
                ask,
                reply,
                uploaded,
                ..leg
            });
            ask = match next {
                None => return Ok(legs),
                Some(_) if legs.len() > MAX_REDIRECTS => {
                    let message = format!("more redirects than the limit of {MAX_REDIRECTS}");
                    return Err(Fault::new(metric::RECEIVE, Cause::Redirect, message));
                }
                next => next,
            };
        }
    }

    /// Also gives the CPU clock from just before the connect.
    pub async fn open_home(
        &mut self,
        route: &mut Route,
        may_resume: bool,
    ) -> Result<(Connection, Duration), Fault> {
        let ticket = route.ticket.clone().filter(|_| may_resume);
        route
            .ticket
            .take_if(|ticket| may_resume && ticket.is_single_use());
        let sends_early = route.settings.connection == settings::Connection::EarlyData;
        loop {
            let found = self.resolver.find(&route.host, route.port, self.timeout)?;
            let dial = Dial {
                ticket: ticket.as_ref(),
                sends_early,
                ..self.dial(&found, route.tls.as_deref())
            };
            match self.open(&route.host, &found, dial).await {
                Err(fault) if fault.cause == Cause::Alert && route.wider_tls.is_some() => {
                    route.tls = route.wider_tls.take()
                }
                Ok(opened) => {
                    route.wider_tls = None;
                    return Ok(opened);
                }
                Err(fault) => return Err(fault),
            }
        }
    }

    async fn open_away(
        &mut self,
        ask: &Ask,
        route: &Route,
    ) -> Result<(Connection, Duration), Fault> {
        let host = target::host(&ask.url);
        let client = target::is_tls(&ask.url)
            .then(|| self.foreign_client(host, route))
            .transpose()?;
        let found = self
            .resolver
            .find(host, target::port(&ask.url), self.timeout)?;
        self.open(host, &found, self.dial(&found, client.as_deref()))
            .await
    }

    /// An address that cannot be reached is passed over, and its time is in no sample.
    async fn open(
        &mut self,
        host: &str,
        found: &Found,
        mut dial: Dial<'_>,
    ) -> Result<(Connection, Duration), Fault> {
        let mut others = found.addresses[1..].iter();
        loop {
            let cpu_before = clock::thread_cpu();
            let opened = Connection::open(&self.io, dial).await;
            match (opened, others.next()) {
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

    fn foreign_client(&mut self, host: &str, route: &Route) -> Result<Rc<tls::Client>, Fault> {
        let key = (
            host.to_owned(),
            route.settings.tls.clone().unwrap_or_default(),
        );
        if let Some(client) = self.foreign_clients.get(&key) {
            return Ok(client.clone());
        }
        let client = tls::Client::new(route::public_setup(
            &key.1,
            host,
            self.trust.as_ref(),
            &self.options,
        ));
        let client = Rc::new(
            client.map_err(|error| Fault::new(metric::HANDSHAKE, Cause::Tls, error.to_string()))?,
        );
        self.foreign_clients.insert(key, client.clone());
        Ok(client)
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

/// Reads the CPU clock first, since describing the connection is no part of its cost.
fn record(connection: &mut Connection, cpu_before: Duration, decodes_chain: bool) -> Leg {
    let cpu = clock::thread_cpu() - cpu_before;
    let mut trace = connection.take_trace();
    trace.negotiated = connection.tls().and_then(|session| session.negotiated());
    let chain = connection
        .tls()
        .filter(|_| decodes_chain)
        .map(|session| session.peer_chain());
    Leg {
        ask: None,
        trace,
        reply: Reply::default(),
        chain: chain.unwrap_or_default(),
        uploaded: 0,
        cpu,
        handshake_cpu: connection.handshake_cpu,
    }
}
