//! The flags of `page`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::value_parser;
use tlscost_engine::client::Pin;
use tlscost_engine::target::Target;
use tlscost_model::settings::Version;
use tlscost_model::{UsageError, units};

use super::run::plan::{self, Layouts};
use super::run::{MAX_DOCUMENT_BYTES, MAX_OBJECTS, Options, Request, har};
use crate::cli::require;
use crate::flags::link::LinkFlags;
use crate::flags::{SamplingFlags, parse_chain_size};
use crate::measurement::conduct::ResultFlags;
use crate::plan::{Choices, TlsChoices};

const DEFAULT_BYTES: u64 = 500_000;
const DEFAULT_ORIGINS: u32 = 4;

/// Measure what HTTPS costs for a whole page, in your Chromium or Chrome
///
/// Each load starts a new headless browser, with no cache, connections or tickets. Without a URL
/// the lab serves a page of the chosen shape, or of the shape that a HAR file recorded.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, next_help_heading = "Page")]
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
    link: LinkFlags,

    #[command(flatten)]
    sampling: SamplingFlags,

    #[command(flatten)]
    pub results: ResultFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Lab")]
struct LabPage {
    /// The bytes of all objects together [default: 500KB]
    #[arg(long, value_delimiter = ',', value_parser = parse_page_size)]
    size: Vec<u64>,

    /// How many objects, the document among them [default: one an origin]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=MAX_OBJECTS as i64))]
    objects: Vec<u32>,

    /// How many origins they come from [default: 4]
    #[arg(long, value_name = "N", value_delimiter = ',', value_parser = value_parser!(u32).range(1..=MAX_OBJECTS as i64))]
    origins: Vec<u32>,

    /// Protocol versions: 1.2 or 1.3 [default: 1.3]
    #[arg(
        long,
        value_name = "VERSION",
        value_delimiter = ',',
        hide_possible_values = true
    )]
    tls: Vec<Version>,

    /// The certificates sent, in DER, padded to this size
    #[arg(long, value_name = "SIZE", value_delimiter = ',', value_parser = parse_chain_size)]
    chain_size: Vec<u64>,
}

const EXAMPLES: &str = "\
Examples:
  tlscost page
  tlscost page --size 100KB,1MB --origins 4,12 --html pages.html
  tlscost page site.har --link lte
  tlscost page https://example.com/ http://example.com/";

impl Args {
    pub fn request(&self) -> Result<Request> {
        let (targets, har_file) = self.targets()?;
        let (recorded, mut notes) = match har_file.map(har::read).transpose()? {
            Some((shape, note)) => (Some(shape), Vec::from_iter(note)),
            None => (None, Vec::new()),
        };
        let mut choices = self.choices(&targets);
        choices.links = self.link.links(&mut notes)?;
        require(
            choices.links.is_empty() || targets.is_empty(),
            "a real page cannot be loaded over an emulated link: record it as a HAR file, and give that",
        )?;
        if let Some(shape) = &recorded {
            choices.sizes = vec![shape.bytes()];
        }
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
            capture: self.link.capture(),
            pins: self.resolve.clone(),
        };
        Ok(Request {
            plan,
            notes,
            options,
        })
    }

    /// Real pages, or a recorded one, or neither.
    fn targets(&self) -> Result<(Vec<Target>, Option<&Path>), UsageError> {
        let lab = &self.lab;
        let shapes_page =
            !(lab.size.is_empty() && lab.objects.is_empty() && lab.origins.is_empty());
        let (urls, files): (Vec<&String>, Vec<&String>) =
            self.pages.iter().partition(|page| page.contains("://"));
        require(
            files.is_empty() || self.pages.len() == 1,
            "give URLs that begin with https:// or http://, or one HAR file",
        )?;
        require(
            self.pages.is_empty() || !shapes_page,
            "--size, --objects and --origins make up a page, so they cannot go with a URL or a HAR file",
        )?;
        require(
            urls.is_empty() || (lab.tls.is_empty() && lab.chain_size.is_empty()),
            "--tls and --chain-size set up the lab, so they cannot go with a URL",
        )?;
        require(
            !urls.is_empty()
                || !(self.http2 || self.trust_key.is_some() || !self.resolve.is_empty()),
            "--http2, --trust-key and --resolve need a URL",
        )?;
        require(
            lab.tls.iter().all(|version| *version >= Version::Tls12),
            "browsers speak only TLS 1.2 and 1.3",
        )?;
        let targets: Vec<Target> = urls
            .iter()
            .map(|url| url.parse().map_err(UsageError))
            .collect::<Result<_, _>>()?;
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

    fn choices(&self, targets: &[Target]) -> Choices {
        if !targets.is_empty() {
            return Choices {
                targets: targets.to_vec(),
                ..Choices::default()
            };
        }
        let lab = &self.lab;
        let versions = if lab.tls.is_empty() {
            vec![Version::Tls13]
        } else {
            lab.tls.clone()
        };
        Choices {
            tls: TlsChoices {
                versions,
                chain_sizes: lab.chain_size.clone(),
                ..TlsChoices::default()
            },
            sizes: if lab.size.is_empty() {
                vec![DEFAULT_BYTES]
            } else {
                lab.size.clone()
            },
            ..Choices::default()
        }
    }
}

fn default_origins(objects: &[u32]) -> u32 {
    objects.iter().copied().fold(DEFAULT_ORIGINS, u32::min)
}

fn parse_page_size(text: &str) -> Result<u64, UsageError> {
    let size = units::parse_size(text).map_err(|error| UsageError(error.to_string()))?;
    require(size <= MAX_DOCUMENT_BYTES, "the limit for a page is 100MB").map(|()| size)
}
