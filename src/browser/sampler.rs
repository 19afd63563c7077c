//! Samples a page: a new browser for each load, and the figures from its two accounts of it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufReader;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use url::Position;

use super::chromium::Chromium;
use super::devtools::TimedOut;
use super::load::{Load, Tab};
use super::netlog::{self, Socket};
use super::shape::{self, DOMAIN, Shape};
use super::site::Site;
use crate::client::Pin;
use crate::http::target::{self, Target};
use crate::lab::ConnectionView;
use crate::model::Interrupted;
use crate::model::metric::{self, Metrics, page};
use crate::model::plan::Plan;
use crate::model::sample::{Burst, Cause, Detail, Fault, Lane, Sample};
use crate::model::settings::Settings;
use crate::schedule::Sampler;
use crate::stats;

/// For starting and for closing the browser, neither of which is timed.
const BROWSER_LIMIT: Duration = Duration::from_secs(60);
/// Traffic closer together than this is one burst to a radio.
const BURST_GAP_S: f64 = 0.01;

pub struct Options {
    pub program: PathBuf,
    /// Empty for the lab.
    pub targets: Vec<Target>,
    /// A recorded page for the lab to serve, in place of an even one.
    pub recorded: Option<Shape>,
    pub measures_repeat_visit: bool,
    pub allows_http2: bool,
    /// Keys to trust besides the browser's own roots.
    pub key_pins: Vec<String>,
    pub pins: Vec<Pin>,
}

pub struct PageSampler {
    options: Options,
    timeout: Duration,
    /// One for each case.
    places: Vec<Place>,
}

struct Place {
    url: String,
    flags: Vec<String>,
    site: Option<Site>,
}

impl PageSampler {
    pub fn new(plan: &Plan, options: Options) -> Result<Self> {
        let mut keyring = Site::keyring()?;
        let places = plan.cases.iter().map(|case| match case.settings.target {
            Some(index) => {
                let url = options
                    .targets
                    .get(index)
                    .context("a case has no URL")?
                    .url(None);
                let rules: Vec<String> = options
                    .pins
                    .iter()
                    .map(|pin| format!("MAP {} {}", pin.place(), pin.first_address()))
                    .collect();
                Ok(Place {
                    url: url.into(),
                    flags: flags(&options, &rules, &options.key_pins),
                    site: None,
                })
            }
            None => {
                let site = Site::start(
                    shape_of(&case.settings, &options),
                    case.settings.tls.as_ref(),
                    &mut keyring,
                )?;
                // No other name resolves, so nothing but the lab can be reached.
                let rules = [
                    format!("MAP *.{DOMAIN} {}", site.address),
                    "MAP * ~NOTFOUND".to_owned(),
                ];
                let scheme = if case.settings.tls.is_some() {
                    "https"
                } else {
                    "http"
                };
                let flags = flags(&options, &rules, site.key_pin.as_slice());
                Ok(Place {
                    url: format!("{scheme}://{}/", shape::host(0)),
                    flags,
                    site: Some(site),
                })
            }
        });
        let places = places.collect::<Result<_>>()?;
        Ok(Self {
            options,
            timeout: Duration::from_secs_f64(plan.sampling.timeout_s),
            places,
        })
    }

    fn visit(&self, place: &Place, browser: &mut Chromium) -> Result<(Load, Vec<Socket>)> {
        let opened = Tab::open(&mut browser.devtools, Instant::now() + BROWSER_LIMIT);
        // A slow start is no slow page, so it must not count as a time-out.
        let mut tab = opened.map_err(|error| {
            if error.is::<TimedOut>() {
                anyhow::anyhow!("the browser did not start")
            } else {
                error
            }
        })?;
        let mut load = tab.load(&place.url, Instant::now() + self.timeout)?;
        if self.options.measures_repeat_visit {
            tab.leave(Instant::now() + BROWSER_LIMIT)?;
            place.site.as_ref().map(Site::settle);
            load = tab.load(&place.url, Instant::now() + self.timeout)?;
        }
        let log = browser.close(Instant::now() + BROWSER_LIMIT)?;
        let sockets = of_the_page(
            netlog::read(BufReader::new(log), load.started_unix_s)?,
            &load,
        );
        Ok((load, sockets))
    }
}

impl Sampler for PageSampler {
    fn sample(&mut self, case: usize, with_detail: bool) -> Result<Sample> {
        let place = &self.places[case];
        let mut browser = Chromium::start(&self.options.program, &place.flags)?;
        let visited = match self.visit(place, &mut browser) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            visited => visited.map_err(|error| fault(&error, &browser)),
        };
        drop(browser);
        let views = place.site.as_ref().map(Site::settle);
        let (load, sockets) = match visited.and_then(|visited| judge(visited, views.is_some())) {
            Ok(visited) => visited,
            Err(fault) => return Ok(fault.into()),
        };
        Ok(Sample {
            started_unix_s: load.started_unix_s,
            metrics: metrics(&load, &sockets, views.as_deref()),
            activity: activity(&sockets),
            detail: with_detail.then(|| Box::new(detail(&load, sockets))),
            ..Sample::default()
        })
    }

    fn count_heap(&mut self, _case: usize) -> Result<Option<Metrics>> {
        Ok(None)
    }
}

fn shape_of(settings: &Settings, options: &Options) -> Shape {
    let even = || {
        Shape::even(
            settings.size.unwrap_or(0),
            settings.objects.unwrap_or(1),
            settings.origins.unwrap_or(1),
        )
    };
    options.recorded.clone().unwrap_or_else(even)
}

fn flags(options: &Options, host_rules: &[String], key_pins: &[String]) -> Vec<String> {
    let list = |flag: &str, values: &[String]| {
        (!values.is_empty()).then(|| format!("--{flag}={}", values.join(",")))
    };
    let flags = [
        list("host-resolver-rules", host_rules),
        list("ignore-certificate-errors-spki-list", key_pins),
        (!options.allows_http2).then(|| "--disable-http2".to_owned()),
    ];
    flags.into_iter().flatten().collect()
}

/// The sockets that carried the page, and any others that the browser opened to the same servers.
fn of_the_page(mut sockets: BTreeMap<u64, Socket>, load: &Load) -> Vec<Socket> {
    let mut addresses = BTreeSet::new();
    for response in &load.responses {
        if let Some(socket) = sockets.get_mut(&response.socket) {
            socket.lane.requests += 1;
            socket.lane.origin = Some(format!(
                "{}://{}",
                response.url.scheme(),
                &response.url[Position::BeforeHost..Position::AfterPort]
            ));
            addresses.extend(socket.address.clone());
        }
    }
    sockets
        .into_values()
        .filter(|socket| {
            socket
                .address
                .as_ref()
                .is_some_and(|address| addresses.contains(address))
        })
        .collect()
}

fn fault(error: &anyhow::Error, browser: &Chromium) -> Fault {
    let message = format!("{error:#}");
    let cause = match () {
        () if error.is::<TimedOut>() => Cause::Timeout,
        () if message.contains("ERR_CERT") => Cause::Certificate,
        () => Cause::Other,
    };
    let last_words = browser
        .last_words()
        .filter(|_| message.starts_with("the browser"));
    Fault::new(
        "load",
        cause,
        last_words.map_or(message.clone(), |words| format!("{message}: {words}")),
    )
}

fn judge(visited: (Load, Vec<Socket>), is_lab: bool) -> Result<(Load, Vec<Socket>), Fault> {
    match &visited.0 {
        Load {
            status: Some(status @ 400..),
            ..
        } => Err(Fault::new(
            "load",
            Cause::Status,
            format!("the server answered with HTTP status {status}"),
        )),
        Load {
            failed_objects: 1..,
            ..
        } if is_lab => Err(Fault::new(
            "load",
            Cause::Mismatch,
            "the browser did not get every object of the page",
        )),
        _ => Ok(visited),
    }
}

fn metrics(load: &Load, sockets: &[Socket], views: Option<&[ConnectionView]>) -> Metrics {
    let sum = |of: fn(&Socket) -> u64| sockets.iter().map(of).sum::<u64>() as f64;
    let count =
        |is: fn(&Lane) -> bool| sockets.iter().filter(|socket| is(&socket.lane)).count() as f64;
    let responses = |is: &dyn Fn(&super::load::Response) -> bool| {
        load.responses
            .iter()
            .filter(|response| is(response))
            .count() as f64
    };
    let origins: BTreeSet<_> = sockets
        .iter()
        .filter_map(|socket| socket.lane.origin.as_ref())
        .collect();
    let mut figures = vec![
        (metric::TOTAL, load.total_s),
        (metric::SENT, sum(|socket| socket.lane.sent_bytes)),
        (metric::RECEIVED, sum(|socket| socket.lane.received_bytes)),
        (
            metric::BOTH_WAYS,
            sum(|socket| socket.lane.sent_bytes + socket.lane.received_bytes),
        ),
        (page::OBJECTS, load.responses.len() as f64),
        (page::FAILED_OBJECTS, f64::from(load.failed_objects)),
        (
            page::PLAINTEXT_OBJECTS,
            responses(&|response| !target::is_tls(&response.url)),
        ),
        (
            page::HTTP2_OBJECTS,
            responses(&|response| response.protocol == "h2"),
        ),
        (page::SERVERS, origins.len() as f64),
        (page::CONNECTIONS, sockets.len() as f64),
        (
            page::FULL_HANDSHAKES,
            count(|lane| lane.handshake_end_s.is_some() && !lane.resumed),
        ),
        (page::RESUMED_HANDSHAKES, count(|lane| lane.resumed)),
        (page::TLS_SETUP, sum(|socket| socket.setup_bytes)),
        (
            page::CERTIFICATES,
            sum(|socket| {
                if socket.lane.resumed {
                    0
                } else {
                    socket.certificate_bytes
                }
            }),
        ),
    ];
    let connects: Vec<f64> = load
        .responses
        .iter()
        .filter_map(|response| response.connect_s)
        .collect();
    figures.extend((!connects.is_empty()).then(|| (page::RTT, stats::median(&connects))));
    if let Some(views) = views {
        figures.extend([
            (page::LAB_CONNECTIONS, views.len() as f64),
            (
                page::LAB_SENT,
                views.iter().map(|view| view.sent_bytes as f64).sum(),
            ),
            (
                page::LAB_RECEIVED,
                views.iter().map(|view| view.received_bytes as f64).sum(),
            ),
        ]);
    }
    let mut metrics = Metrics::default();
    figures
        .into_iter()
        .for_each(|(name, value)| metrics.set(name, value));
    metrics
}

fn activity(sockets: &[Socket]) -> Vec<Burst> {
    let connects = sockets.iter().map(|socket| Burst {
        start_s: socket.lane.start_s,
        end_s: socket.lane.start_s,
        ..Burst::default()
    });
    let mut all: Vec<Burst> = sockets
        .iter()
        .flat_map(|socket| socket.activity.iter().copied())
        .chain(connects)
        .collect();
    all.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
    all.dedup_by(|next, burst| {
        let joins = next.start_s - burst.end_s < BURST_GAP_S;
        if joins {
            burst.end_s = next.end_s;
            burst.sent_bytes += next.sent_bytes;
            burst.received_bytes += next.received_bytes;
        }
        joins
    });
    all
}

fn detail(load: &Load, sockets: Vec<Socket>) -> Detail {
    let began_in_tls = load
        .responses
        .first()
        .is_some_and(|response| target::is_tls(&response.url));
    let was_upgraded = load.redirect.as_ref().is_some_and(target::is_tls) && !began_in_tls;
    Detail {
        negotiated: sockets
            .iter()
            .find_map(|socket| socket.negotiated.clone())
            .filter(|_| began_in_tls),
        status: load.status,
        // Only a redirect from plaintext to TLS spoils a comparison.
        redirect: load
            .redirect
            .as_ref()
            .filter(|_| was_upgraded)
            .map(target::redact),
        waterfall: sockets.into_iter().map(|socket| socket.lane).collect(),
        ..Detail::default()
    }
}
