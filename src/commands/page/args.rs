//! The flags of `page`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::value_parser;
use tlscost_engine::client::Pin;
use tlscost_engine::target::Target;
use tlscost_model::UsageError;
use tlscost_model::settings::Version;
use tlscost_model::settings::dimension::offered;

use super::run::plan::{self, Layouts};
use super::run::{MAX_DOCUMENT_BYTES, MAX_OBJECTS, Options, har};
use crate::cli::require;
use crate::flags::{CaseFlags, ResultFlags, SamplingFlags, parse_urls};
use crate::measurement::run::Request;
use crate::plan::Choices;
use crate::study::Invocation;

const DEFAULT_BYTES: u64 = 500_000;
const DEFAULT_ORIGINS: u32 = 4;

/// Measure what HTTPS costs for a whole page, in your Chromium or Chrome
///
/// Each load starts a new headless browser, with no cache, connections or tickets. Without a URL
/// the lab serves a page of the chosen shape, or of the shape that a HAR file recorded.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, next_help_heading = "Page")]
#[command(mut_arg("size", |arg| arg.help("The bytes of all objects together [default: 500KB]")))]
#[command(mut_arg("tls", |arg| arg.help("Protocol versions: 1.2 or 1.3 [default: 1.3]").hide_possible_values(true)))]
pub struct Args {
    /// The https:// and http:// URLs of one page, or a HAR file [default: a page in the lab]
    #[arg(value_name = "URL|FILE.har")]
    pages: Vec<String>,

    /// The browser [default: Chromium or Chrome on PATH]
    #[arg(long, value_name = "FILE")]
    browser: Option<PathBuf>,

    /// Measure a second visit, which has the first one's cache and tickets
    #[arg(long)]
    repeat_visit: bool,

    /// Let the browser negotiate HTTP/2 with a real server; plaintext never has it
    #[arg(long)]
    http2: bool,

    /// Also trust the key of this certificate, which a real server must send
    #[arg(long, value_name = "FILE")]
    trust_key: Option<PathBuf>,

    /// Connect to this address for that host and port. May be repeated
    #[arg(long, value_name = "HOST:PORT:ADDRESS")]
    resolve: Vec<Pin>,

    #[command(flatten)]
    lab: LabPage,

    #[command(flatten)]
    cases: CaseFlags<{ offered::PAGE }>,

    #[command(flatten)]
    sampling: SamplingFlags,

    #[command(flatten)]
    pub results: ResultFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Lab and payload")]
struct LabPage {
    /// How many objects, the document among them [default: one an origin]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=MAX_OBJECTS as i64))]
    objects: Vec<u32>,

    /// How many origins they come from [default: 4]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=MAX_OBJECTS as i64))]
    origins: Vec<u32>,
}

const EXAMPLES: &str = "\
Examples:
  tlscost page
  tlscost page --size 100KB,1MB --origins 4,12 --html pages.html
  tlscost page site.har --link lte
  tlscost page https://example.com/ http://example.com/";

impl Args {
    /// The run, and how to load its pages.
    pub fn request(&self, invocation: &Invocation) -> Result<(Request<'_>, Options)> {
        let (targets, har_file) = self.targets()?;
        let (recorded, mut notes) = match har_file.map(har::read).transpose()? {
            Some((shape, note)) => (Some(shape), Vec::from_iter(note)),
            None => (None, Vec::new()),
        };
        let recorded_bytes = recorded.as_ref().map(|shape| shape.bytes());
        let fit = |choices: &mut Choices| self.fit(choices, !targets.is_empty(), recorded_bytes);
        let mut choices = self.cases.choices(&mut notes, fit)?;
        choices.targets.clone_from(&targets);
        let origins = if self.lab.origins.is_empty() {
            vec![default_origins(&self.lab.objects)]
        } else {
            self.lab.origins.clone()
        };
        let layouts = Layouts {
            objects: self.lab.objects.clone(),
            origins,
        };
        let sampling = self.sampling.sampling(choices.heaviest_payload());
        let (plan, skipped) = plan::plan(choices, &layouts, recorded.as_ref(), sampling)?;
        notes.extend(skipped);
        let options = Options {
            browser: self.browser.clone(),
            targets,
            recorded,
            measures_repeat_visit: self.repeat_visit,
            allows_http2: self.http2,
            trusted_key: self.trust_key.clone(),
            capture: self.cases.capture(),
            pins: self.resolve.clone(),
        };
        Ok((self.results.request(plan, notes, invocation)?, options))
    }

    /// Real pages, or a recorded one, or neither.
    fn targets(&self) -> Result<(Vec<Target>, Option<&Path>), UsageError> {
        let (urls, files): (Vec<&String>, Vec<&String>) =
            self.pages.iter().partition(|page| page.contains("://"));
        require(
            files.is_empty() || self.pages.len() == 1,
            "give URLs that begin with https:// or http://, or one HAR file",
        )?;
        require(
            !urls.is_empty()
                || !(self.http2 || self.trust_key.is_some() || !self.resolve.is_empty()),
            "--http2, --trust-key and --resolve need a URL",
        )?;
        let targets = parse_urls(&urls)?;
        for target in &targets {
            let url = target.url(None);
            require(
                target.is_http() && !target.takes_size(),
                "a page's URL begins with https:// or http://, and has no {size}",
            )?;
            require(
                url.username().is_empty() && url.password().is_none(),
                "a page's URL cannot hold credentials",
            )?;
        }
        Ok((targets, files.first().map(|file| Path::new(file.as_str()))))
    }

    /// Checks the cases against the page, and fills in the defaults.
    fn fit(
        &self,
        choices: &mut Choices,
        is_real: bool,
        recorded_bytes: Option<u64>,
    ) -> Result<(), UsageError> {
        let has_layout = !(self.lab.objects.is_empty() && self.lab.origins.is_empty());
        require(
            self.pages.is_empty() || (choices.workload.sizes.is_empty() && !has_layout),
            "--size, --objects and --origins make up a page, so they cannot go with a URL or a HAR file",
        )?;
        if is_real {
            if let Some(flag) = choices.given().first().map(|dimension| dimension.flag()) {
                return Err(UsageError(format!(
                    "--{flag} sets up the lab, so it cannot go with a URL"
                )));
            }
            return require(
                choices.links.is_empty(),
                "a real page cannot be loaded over an emulated link: record it as a HAR file, and give that",
            );
        }
        let (versions, sizes) = (&mut choices.tls.versions, &mut choices.workload.sizes);
        require(
            versions.iter().all(|version| *version >= Version::Tls12),
            "browsers speak only TLS 1.2 and 1.3",
        )?;
        require(
            sizes.iter().all(|size| *size <= MAX_DOCUMENT_BYTES),
            "the limit for a page is 100MB",
        )?;
        if versions.is_empty() {
            versions.push(Version::Tls13);
        }
        if sizes.is_empty() {
            sizes.push(recorded_bytes.unwrap_or(DEFAULT_BYTES));
        }
        Ok(())
    }
}

fn default_origins(objects: &[u32]) -> u32 {
    objects.iter().copied().fold(DEFAULT_ORIGINS, u32::min)
}
