//! Takes samples one connection at a time: primes what a case needs, visits, and judges the result.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;

use super::resolver::Resolver;
use super::route::{self, Job, Route};
use super::visit::{self, Leg, Manner, Visitor};
use super::{LabChoice, Options, mismatch};
use crate::host::clock;
use crate::http::{self, target};
use crate::lab::{Lab, Spent};
use crate::model::metric::{self, Metrics};
use crate::model::plan::Plan;
use crate::model::sample::{Cause, Detail, Fault, Hop, Sample};
use crate::model::settings::{Connection, Direction, ResumeBy, Settings};
use crate::model::summary::Environment;
use crate::net::EventLoop;
use crate::schedule::Sampler;
use crate::tls::{Trust, heap, weakness};

const TICKET_WAIT: Duration = Duration::from_secs(1);
/// After this many primings in a row without a ticket, the next ones do not wait for one.
const PATIENT_PRIMINGS: u32 = 2;

pub struct Probe {
    event_loop: EventLoop,
    visitor: Visitor,
    routes: Vec<Route>,
    jobs: Vec<Job>,
    lab: Option<Lab>,
    /// By route: a handshake's heap does not depend on the payload.
    heaps: HashMap<usize, Option<Metrics>>,
    pub lab_environment: Option<Environment>,
}

impl Probe {
    /// Does all the set-up, the lab's included, so that no sample has to.
    pub fn new(plan: &Plan, options: Options) -> Result<Self> {
        let (route_of_case, route_settings) = route::share_routes(plan)?;
        let jobs = plan
            .cases
            .iter()
            .zip(route_of_case)
            .map(|(case, route)| Job::new(&case.settings, route, &options));
        let jobs = jobs.collect::<Result<_>>()?;
        if plan
            .cases
            .iter()
            .any(|case| case.settings.direction == Direction::Up)
        {
            http::prepare_filler();
        }
        let trust = load_trust(&options)?;
        let mut lab = match &options.lab {
            _ if !options.targets.is_empty() => None,
            LabChoice::Local => Some(Lab::start(&options.openssl_options)?),
            LabChoice::Remote { place, token } => Some(Lab::connect(place, token)?),
        };
        let (lab_environment, routes) = match &mut lab {
            Some(lab) => route::to_lab(lab, &route_settings, plan, &options)
                .map(|(machine, routes)| (Some(machine), routes))?,
            None => {
                let routes = route_settings
                    .iter()
                    .map(|settings| route::to_server(settings, trust.as_ref(), &options));
                (None, routes.collect::<Result<_>>()?)
            }
        };
        let event_loop = EventLoop::new()?;
        let visitor = Visitor {
            io: event_loop.io(),
            resolver: Resolver::new(options.pins.clone()),
            options,
            trust,
            timeout: Duration::from_secs_f64(plan.sampling.timeout_s),
            foreign_clients: HashMap::new(),
        };
        Ok(Self {
            event_loop,
            visitor,
            routes,
            jobs,
            lab,
            heaps: HashMap::new(),
            lab_environment,
        })
    }

    /// Gets the ticket or the open connection that the case needs, with an untimed visit.
    fn prime(&mut self, case: usize) -> Result<Result<(), Fault>> {
        let route = &mut self.routes[self.jobs[case].route];
        route.ticket.take_if(|ticket| !ticket.is_usable());
        route
            .held
            .take_if(|connection| !connection.is_idle_and_open());
        if unreadiness(route).is_none() {
            return Ok(Ok(()));
        }
        route.ticket = None;
        let waits = route.settings.connection.resumes() && route.ticket_misses < PATIENT_PRIMINGS;
        let ticket_wait = waits.then_some(TICKET_WAIT.min(self.visitor.timeout));
        let (visited, _) = self.visit(
            case,
            Manner {
                ticket_wait,
                ..Manner::default()
            },
        )?;
        let route = &mut self.routes[self.jobs[case].route];
        route.ticket.take_if(|ticket| !ticket.is_usable());
        route.ticket_misses = if route.ticket.is_some() {
            0
        } else {
            route.ticket_misses + 1
        };
        Ok(match (visited, unreadiness(route)) {
            // This was no timed sample, so it must not enter the tail as one.
            (Err(fault), _) if fault.cause == Cause::Timeout => Err(Fault {
                cause: Cause::Other,
                ..fault
            }),
            (Err(fault), _) => Err(fault),
            (Ok(_), Some(reason)) => Err(Fault::new(metric::HANDSHAKE, Cause::Mismatch, reason)),
            (Ok(_), None) => Ok(()),
        })
    }

    fn visit(&mut self, case: usize, manner: Manner) -> Result<(Result<Vec<Leg>, Fault>, Spent)> {
        let job = &self.jobs[case];
        let visited = self.event_loop.block_on(self.visitor.visit(
            job,
            &mut self.routes[job.route],
            manner,
        ))?;
        Ok((visited, self.settle(job.route)?))
    }

    fn settle(&mut self, route: usize) -> Result<Spent> {
        let open = usize::from(self.routes[route].held.is_some());
        self.lab
            .as_mut()
            .map_or(Ok(Spent::default()), |lab| lab.settle(route, open))
    }

    /// A handshake with no request, unless the request is part of it, as in 0-RTT.
    fn count_handshake_heap(&mut self, case: usize) -> Result<Option<Metrics>> {
        if self.prime(case)?.is_err() {
            return Ok(None);
        }
        self.lab.as_mut().map(Lab::count_heap).transpose()?;
        let number = self.jobs[case].route;
        let route = &mut self.routes[number];
        let request = self.jobs[case]
            .request
            .as_ref()
            .filter(|_| route.settings.connection == Connection::EarlyData);
        let counted = self.event_loop.block_on(async {
            let counter = heap::Counter::start();
            let (mut connection, _) = self.visitor.open_home(route, true).await.ok()?;
            visit::converse(&mut connection, request).await.ok()?;
            let usage = counter.usage();
            connection.close().await.ok()?;
            (connection.tls()?.is_resumed() == route.settings.connection.resumes()).then_some(usage)
        })?;
        let spent = self.settle(number)?;
        Ok(counted.map(|usage| {
            let mut metrics = Metrics::default();
            metrics.set(metric::HEAP_PEAK, usage.peak as f64);
            metrics.set(metric::HEAP_SETTLED, usage.current as f64);
            metrics.set(metric::HEAP_LARGEST, usage.largest as f64);
            spent
                .heap_peak_bytes
                .inspect(|peak| metrics.set(metric::SERVER_HEAP_PEAK, *peak as f64));
            metrics
        }))
    }
}

impl Sampler for Probe {
    fn sample(&mut self, case: usize, with_detail: bool) -> Result<Sample> {
        let primed = self.prime(case)?;
        let started_unix_s = clock::unix_s();
        if let Err(fault) = primed {
            return Ok(Sample {
                started_unix_s,
                ..fault.into()
            });
        }
        let (visited, spent) = self.visit(
            case,
            Manner {
                decodes_chain: with_detail,
                ..Manner::default()
            },
        )?;
        let job = &self.jobs[case];
        let legs = match visited.and_then(|legs| judge(job, &self.routes[job.route].settings, legs))
        {
            Ok(legs) => legs,
            Err(fault) => {
                return Ok(Sample {
                    started_unix_s,
                    ..fault.into()
                });
            }
        };
        let mut metrics = add_up(&legs);
        spent
            .cpu_s
            .inspect(|cpu_s| metrics.set(metric::SERVER_CPU, *cpu_s));
        let detail = with_detail.then(|| Box::new(describe(legs)));
        Ok(Sample {
            started_unix_s,
            metrics,
            detail,
            ..Sample::default()
        })
    }

    fn count_heap(&mut self, case: usize) -> Result<Option<Metrics>> {
        let number = self.jobs[case].route;
        let route = &self.routes[number];
        // A real server gets no request that the user did not count.
        let needs_request =
            route.settings.connection == Connection::EarlyData && self.lab.is_none();
        if route.tls.is_none()
            || route.settings.connection == Connection::KeptAlive
            || needs_request
        {
            return Ok(None);
        }
        if !self.heaps.contains_key(&number) {
            let counted = self.count_handshake_heap(case)?;
            self.heaps.insert(number, counted);
        }
        Ok(self.heaps[&number].clone())
    }
}

fn load_trust(options: &Options) -> Result<Option<Trust>> {
    let meets_tls = options.follows_redirects || options.targets.iter().any(target::Target::is_tls);
    if options.skips_verification || options.targets.is_empty() || !meets_tls {
        return Ok(None);
    }
    options
        .ca_file
        .as_deref()
        .map_or_else(Trust::system, Trust::load)
        .map(Some)
}

/// What the route lacks for the kind of connection that it is to make.
fn unreadiness(route: &Route) -> Option<&'static str> {
    let resume_by = route.settings.tls.as_ref().and_then(|tls| tls.resume_by);
    match (route.settings.connection, &route.ticket) {
        (Connection::Full, _) => None,
        (Connection::KeptAlive, _) => route.held.is_none().then_some(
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

/// A visit counts only if it was the one asked for.
fn judge(job: &Job, settings: &Settings, legs: Vec<Leg>) -> Result<Vec<Leg>, Fault> {
    let (first, last) = (&legs[0].trace, &legs[legs.len() - 1].reply);
    if let Some(status @ 400..) = last.status {
        return Err(Fault::new(
            metric::RECEIVE,
            Cause::Status,
            format!("the server answered with HTTP status {status}"),
        ));
    }
    if let Some(reason) = first
        .negotiated
        .as_ref()
        .and_then(|negotiated| mismatch::find(settings, negotiated, first))
    {
        return Err(Fault::new(metric::HANDSHAKE, Cause::Mismatch, reason));
    }
    if let Some(expected) = job
        .reply_bytes
        .filter(|expected| *expected != last.body_bytes)
    {
        let reason = format!("the body has {} bytes, not {expected}", last.body_bytes);
        return Err(Fault::new(metric::RECEIVE, Cause::Mismatch, reason));
    }
    Ok(legs)
}

fn add_up(legs: &[Leg]) -> Metrics {
    let mut metrics = Metrics::default();
    for leg in legs {
        metrics.add_all(&leg.metrics());
    }
    if let Some(total_s) = metrics.get(metric::TOTAL).filter(|total_s| *total_s > 0.0) {
        metrics.set(metric::REQUEST_RATE, 1.0 / total_s);
        if let (Some(up), Some(down)) = (
            metrics.get(metric::UPLOADED),
            metrics.get(metric::DOWNLOADED),
        ) {
            // An upload's receipt is not payload.
            metrics.set(metric::THROUGHPUT, up.max(down) / total_s);
        }
    }
    metrics
}

fn describe(mut legs: Vec<Leg>) -> Detail {
    let hop = |leg: &Leg| Hop {
        url: leg
            .ask
            .as_ref()
            .map(|ask| target::redact(&ask.url))
            .unwrap_or_default(),
        status: leg.reply.status,
        negotiated: leg.trace.negotiated.clone(),
        metrics: leg.metrics(),
    };
    let hops = if legs.len() > 1 {
        legs.iter().map(hop).collect()
    } else {
        Vec::new()
    };
    let status = legs.last().and_then(|leg| leg.reply.status);
    let first = legs.swap_remove(0);
    let redirect = first.ask.zip(first.reply.location).map(|(ask, location)| {
        ask.url
            .join(&location)
            .map_or_else(|_| "an invalid URL".to_owned(), |url| target::redact(&url))
    });
    let weaknesses = first
        .trace
        .negotiated
        .as_ref()
        .map(|negotiated| weakness::of_connection(negotiated, &first.chain));
    Detail {
        negotiated: first.trace.negotiated,
        messages: first.trace.messages,
        certificates: first.chain,
        status,
        redirect,
        hops,
        insecure: weaknesses.unwrap_or_default(),
    }
}
