//! Samples a page: a new browser for each load.

use std::io::BufReader;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tlscost_engine::client::Pin;
use tlscost_engine::lab::Keyring;
use tlscost_engine::link::{Capture, Links, Watch};
use tlscost_engine::schedule::Sampler;
use tlscost_engine::target::Target;
use tlscost_model::Interrupted;
use tlscost_model::plan::Plan;
use tlscost_model::sample::{Cause, Fault, Sample};
use tlscost_model::settings::Settings;
use tlscost_model::settings::link::LinkSettings;
use tlscost_model::warning::Warning;

use super::chromium::Chromium;
use super::devtools::TimedOut;
use super::figures;
use super::load::{Load, Tab};
use super::netlog::{self, Socket};
use super::shape::{self, DOMAIN, Shape};
use super::site::Site;

/// For starting and for closing the browser, neither of which is timed.
const BROWSER_LIMIT: Duration = Duration::from_secs(60);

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
    pub capture: Option<Capture>,
}

pub struct PageSampler {
    options: Options,
    timeout: Duration,
    links: Option<Links>,
    /// One for each case.
    places: Vec<Place>,
}

struct Place {
    url: String,
    flags: Vec<String>,
    site: Option<Site>,
    link: Option<LinkSettings>,
}

impl Place {
    fn on_the_web(target: usize, options: &Options) -> Result<Self> {
        let url = options
            .targets
            .get(target)
            .context("a case has no URL")?
            .url(None);
        let rule = |pin: &Pin| format!("MAP {} {}", pin.place(), pin.first_address());
        let rules: Vec<String> = Pin::by_precedence(&options.pins).map(rule).collect();
        Ok(Self {
            url: url.into(),
            flags: flags(options, &rules, &options.key_pins),
            site: None,
            link: None,
        })
    }

    fn in_the_lab(
        settings: &Settings,
        options: &Options,
        keyring: &mut Keyring,
        links: Option<&mut Links>,
    ) -> Result<Self> {
        let site = Site::start(shape_of(settings, options), settings.tls(), keyring)?;
        let address = match links.zip(settings.link.as_ref()) {
            Some((links, link)) => links.way_to(link, vec![site.address])?,
            None => site.address,
        };
        // No other name resolves, so nothing but the lab can be reached.
        let rules = [
            format!("MAP *.{DOMAIN} {address}"),
            "MAP * ~NOTFOUND".to_owned(),
        ];
        let scheme = settings.scheme();
        Ok(Self {
            url: format!("{scheme}://{}/", shape::host(0)),
            flags: flags(options, &rules, site.key_pin.as_slice()),
            site: Some(site),
            link: settings.link.clone(),
        })
    }
}

impl PageSampler {
    pub fn new(plan: &Plan, options: Options) -> Result<Self> {
        let mut keyring = Site::keyring()?;
        let mut links = Links::start(plan, options.capture.as_ref())?;
        let places = plan
            .cases
            .iter()
            .map(|case| match case.settings.workload.target {
                Some(index) => Place::on_the_web(index, &options),
                None => Place::in_the_lab(&case.settings, &options, &mut keyring, links.as_mut()),
            });
        let places = places.collect::<Result<_>>()?;
        Ok(Self {
            options,
            timeout: Duration::from_secs_f64(plan.sampling.timeout_s),
            links,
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
        let carriers = Vec::from_iter(load.responses.iter().map(|response| response.socket));
        let sockets = figures::of_the_page(
            netlog::read(BufReader::new(log), load.started_unix_s, &carriers)?,
            &load,
        );
        Ok((load, sockets))
    }
}

impl Sampler for PageSampler {
    fn sample(&mut self, case: usize, with_detail: bool) -> Result<Sample> {
        let place = &self.places[case];
        let link = self.links.as_ref().zip(place.link.as_ref());
        link.map(|(links, _)| links.begin(Watch::Headers))
            .transpose()?;
        let mut browser = Chromium::start(&self.options.program, &place.flags, |command| {
            link.map_or(Ok(()), |(links, link)| links.put_behind(link, command))
        })?;
        let visited = match self.visit(place, &mut browser) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            visited => visited.map_err(|error| fault(&error, &browser)),
        };
        drop(browser);
        link.map(|(links, link)| links.finish(link, true))
            .transpose()?;
        let views = place.site.as_ref().map(Site::settle);
        let (load, sockets) = match visited.and_then(|visited| judge(visited, views.is_some())) {
            Ok(visited) => visited,
            Err(fault) => return Ok(fault.into()),
        };
        Ok(Sample {
            started_unix_s: load.started_unix_s,
            metrics: figures::metrics(&load, &sockets, views.as_deref()),
            activity: figures::activity(&sockets),
            detail: with_detail.then(|| Box::new(figures::detail(&load, sockets))),
            ..Sample::default()
        })
    }

    fn warnings(&mut self) -> Vec<Warning> {
        self.links.iter().flat_map(Links::warnings).collect()
    }
}

fn shape_of(settings: &Settings, options: &Options) -> Shape {
    let even = || {
        Shape::even(
            settings.workload.size.unwrap_or(0),
            settings.workload.objects.unwrap_or(1),
            settings.workload.origins.unwrap_or(1),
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
