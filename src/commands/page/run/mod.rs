//! Whole pages, loaded in the user's own Chromium: a new browser for each load.

mod chromium;
mod devtools;
mod failure;
mod figures;
pub mod har;
mod netlog;
pub mod plan;
mod shape;
mod site;
mod tab;

use std::io::BufReader;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use tlscost_engine::client::Pin;
use tlscost_engine::lab::Keyring;
use tlscost_engine::link::{Capture, Links, Watch};
use tlscost_engine::schedule::Sampler;
use tlscost_engine::target::Target;
use tlscost_host::files;
use tlscost_model::Interrupted;
use tlscost_model::plan::Plan;
use tlscost_model::sample::Sample;
use tlscost_model::settings::link::LinkSettings;
use tlscost_model::settings::{Settings, Transport};
use tlscost_model::warning::Warning;

use self::chromium::Chromium;
use self::failure::{BrowserError, LoadError};
use self::netlog::Socket;
use self::shape::{DOMAIN, Shape};
pub use self::shape::{MAX_DOCUMENT_BYTES, MAX_OBJECTS};
use self::site::Site;
use self::tab::{PageLoad, Tab};

/// For starting and for closing the browser, neither of which is timed.
const BROWSER_LIMIT: Duration = Duration::from_secs(60);

/// What a plan does not hold.
pub struct Options {
    /// None for the one on PATH.
    pub browser: Option<PathBuf>,
    /// Empty for the lab.
    pub targets: Vec<Target>,
    /// A recorded page for the lab to serve, in place of an even one.
    pub recorded: Option<Shape>,
    pub measures_repeat_visit: bool,
    pub allows_http2: bool,
    /// A certificate whose key to trust, besides the browser's own roots.
    pub trusted_key: Option<PathBuf>,
    pub pins: Vec<Pin>,
    pub capture: Option<Capture>,
}

pub struct PageSampler {
    options: Options,
    program: PathBuf,
    timeout: Duration,
    links: Option<Links>,
    /// One for each case.
    pages: Vec<Page>,
}

/// Where one case's page is, and how the browser reaches it.
struct Page {
    url: String,
    flags: Vec<String>,
    site: Option<Site>,
    link: Option<LinkSettings>,
}

impl Page {
    fn on_the_web(target: usize, options: &Options, key_pin: &[String]) -> Result<Self> {
        let url = options
            .targets
            .get(target)
            .context("a case has no URL")?
            .url(None);
        let rule = |pin: &Pin| format!("MAP {} {}", pin.place(), pin.first_address());
        let rules: Vec<String> = Pin::by_precedence(&options.pins).map(rule).collect();
        Ok(Self {
            url: url.into(),
            flags: flags(options, &rules, key_pin),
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
            Some((links, link)) => links.way_to(link, Transport::Tcp, vec![site.address])?,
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
        let program = chromium::find(options.browser.as_deref())?;
        let key_pin = options.trusted_key.as_deref().map(key_pin).transpose()?;
        let mut keyring = Site::keyring()?;
        let mut links = Links::start(plan, options.capture.as_ref())?;
        let pages = plan
            .cases
            .iter()
            .map(|case| match case.settings.workload.target {
                Some(index) => Page::on_the_web(index, &options, key_pin.as_slice()),
                None => Page::in_the_lab(&case.settings, &options, &mut keyring, links.as_mut()),
            });
        let pages = pages.collect::<Result<_>>()?;
        Ok(Self {
            options,
            program,
            timeout: Duration::from_secs_f64(plan.sampling.timeout_s),
            links,
            pages,
        })
    }

    fn load(&self, page: &Page, browser: &mut Chromium) -> Result<(PageLoad, Vec<Socket>)> {
        let opened = Tab::open(&mut browser.devtools, Instant::now() + BROWSER_LIMIT);
        // A slow start is no slow page, so it must not count as a time-out.
        let mut tab = opened.map_err(|error| match error.downcast_ref() {
            Some(LoadError::TimedOut) => BrowserError::NotStarted.into(),
            _ => error,
        })?;
        let mut load = tab.load(&page.url, Instant::now() + self.timeout)?;
        if self.options.measures_repeat_visit {
            tab.leave(Instant::now() + BROWSER_LIMIT)?;
            page.site.as_ref().map(Site::settle);
            load = tab.load(&page.url, Instant::now() + self.timeout)?;
        }
        let log = browser.close(Instant::now() + BROWSER_LIMIT)?;
        if let Some(status @ 400..) = load.status {
            bail!(LoadError::Status(status));
        }
        ensure!(
            load.failed_objects == 0 || page.site.is_none(),
            LoadError::MissingObjects
        );
        let used_sockets = Vec::from_iter(load.responses.iter().map(|response| response.socket));
        let sockets = figures::of_the_page(
            netlog::read(BufReader::new(log), load.started_unix_s, &used_sockets)?,
            &load,
        );
        Ok((load, sockets))
    }
}

impl Sampler for PageSampler {
    fn sample(&mut self, case: usize, with_detail: bool) -> Result<Sample> {
        let page = &self.pages[case];
        let link = self.links.as_ref().zip(page.link.as_ref());
        link.map(|(links, _)| links.begin(Watch::Headers))
            .transpose()?;
        let mut browser = Chromium::start(&self.program, &page.flags, |command| {
            link.map_or(Ok(()), |(links, link)| links.put_behind(link, command))
        })?;
        let loaded = match self.load(page, &mut browser) {
            Err(error) if error.is::<Interrupted>() => return Err(error),
            loaded => loaded.map_err(|error| failure::fault(&error, || browser.last_error())),
        };
        drop(browser);
        link.map(|(links, link)| links.finish(link, true))
            .transpose()?;
        let views = page.site.as_ref().map(Site::settle);
        let (load, sockets) = match loaded {
            Ok(loaded) => loaded,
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

fn key_pin(path: &Path) -> Result<String> {
    tlscost_tls::key_pin(&files::read_small(path)?)
        .with_context(|| format!("cannot use {}", path.display()))
}

/// Browsers and their tools write some numbers as strings.
fn number(value: &serde_json::Value) -> Option<f64> {
    (value.as_f64()).or_else(|| value.as_str()?.trim().parse().ok())
}
