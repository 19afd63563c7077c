//! `tlscost scan`.

use std::net::Ipv6Addr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::value_parser;
use tlscost_engine::client::{Options, Pin};
use tlscost_engine::target::{self, Target};
use tlscost_host::interrupt;
use tlscost_host::store::{Reader, Writer};
use tlscost_model::UsageError;
use tlscost_model::entry::Header;
use tlscost_model::plan::Plan;
use tlscost_model::summary::Summary;
use url::Url;

use super::run::{self as scan, Collection};
use super::scanner::{Manner, Scanner};
use super::summary::Scan;
use super::view as report;
use crate::cli::{Status, explain, output};
use crate::flags::{FileFlags, IdentityFlags, OutputFlags, parse_positive_duration};

const MAX_NAME_BYTES: usize = 253;

/// Show what a server offers, and what of that is expensive
///
/// It makes ordinary handshakes, at most four at a time, and probes for no vulnerability.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, next_help_heading = "Scan")]
pub struct Args {
    /// The servers, shown side by side [default port: 443]
    #[arg(value_name = "HOST[:PORT]", required = true, num_args = 1..=256, help_heading = None::<&str>)]
    hosts: Vec<String>,

    /// The limit for one connection
    #[arg(long, value_name = "DURATION", default_value = "5s", value_parser = parse_positive_duration)]
    timeout: Duration,

    /// The server's initial congestion window, for pricing its first flight
    #[arg(long, value_name = "PACKETS", default_value = "10", value_parser = value_parser!(u64).range(1..=1000))]
    initcwnd: u64,

    /// Do not send HEAD /, which learns the server's software
    #[arg(long)]
    no_http: bool,

    #[command(flatten)]
    peer: PeerFlags,

    #[command(flatten)]
    output: OutputFlags,

    #[command(flatten)]
    files: FileFlags,
}

const EXAMPLES: &str = "\
Examples:
  tlscost scan example.com
  tlscost scan www.example.com api.example.com:8443 --html servers.html
  tlscost scan mail.example.com:993 --no-http
  tlscost scan example.com --resolve example.com:443:192.0.2.10 --json";

/// How `scan` and `check` find a server and judge its certificate.
#[derive(clap::Args)]
#[command(next_help_heading = "Connection, as in curl")]
pub struct PeerFlags {
    /// Connect to this address for that host and port. May be repeated
    #[arg(long, value_name = "HOST:PORT:ADDRESS")]
    resolve: Vec<Pin>,

    /// The server name to send, and to verify the certificate against
    #[arg(long, value_name = "NAME", value_parser = parse_name)]
    sni: Option<String>,

    /// Do not verify the server's certificate
    #[arg(short = 'k', long)]
    insecure: bool,

    /// Trust these CA certificates, and no others (PEM or DER)
    #[arg(long, value_name = "FILE")]
    cacert: Option<PathBuf>,

    #[command(flatten)]
    identity: IdentityFlags,
}

impl PeerFlags {
    pub fn options(&self) -> Result<Options> {
        Ok(Options {
            pins: self.resolve.clone(),
            sni: self.sni.clone(),
            skips_verification: self.insecure,
            ca_file: self.cacert.clone(),
            identity: self.identity.load()?,
            ..Options::default()
        })
    }
}

pub fn execute(args: Args) -> Result<Status> {
    let hosts = args.hosts.iter().map(|host| parse_host(host));
    let hosts = hosts.collect::<Result<Vec<_>, _>>().map_err(UsageError)?;
    args.files.check()?;
    let manner = Manner {
        timeout: args.timeout,
        initial_window: args.initcwnd,
        speaks_http: !args.no_http,
    };
    let scanner = Scanner::new(args.peer.options()?, manner)?;
    let header = args.files.header(Plan {
        command: "scan".to_owned(),
        ..Plan::default()
    });
    let path = args.files.output.as_deref();
    let writer = path.map(|path| Writer::create(path, args.files.force, &header));
    let mut writer = writer.transpose()?;
    interrupt::catch()?;
    let mut collection = Collection::default();
    let ended = scan::scan(&scanner, &hosts, &mut |entry| {
        collection.add(&header, entry)?;
        writer.iter_mut().try_for_each(|file| file.append(entry))
    });
    let summary = collection.summarise(&header);
    let status = present(&summary, &header, &args.output, &args.files)?;
    Ok(ended.map_or_else(|error| explain(&error), |()| status))
}

/// Gives the output again from saved results. Several files are set side by side.
pub fn replay(readers: Vec<Reader>, output: &OutputFlags, files: &FileFlags) -> Result<Status> {
    let first = readers.first().context("no file was given")?.header.clone();
    let (count, mut collection) = (readers.len(), Collection::default());
    for reader in readers {
        let header = reader.header.clone();
        for entry in reader {
            collection.add(&header, &entry?)?;
        }
    }
    let is_whole = collection.ended >= count;
    let status = present(&collection.summarise(&first), &first, output, files)?;
    anyhow::ensure!(is_whole, "the scan was cut short, so hosts are missing");
    Ok(status)
}

pub fn schema(generator: schemars::SchemaGenerator) -> schemars::Schema {
    generator.into_root_schema_for::<Summary<Scan>>()
}

fn present(
    summary: &Summary<Scan>,
    header: &Header,
    flags: &OutputFlags,
    files: &FileFlags,
) -> Result<Status> {
    let hosts = summary.body.hosts();
    let printed = if flags.json {
        output::print_json(summary)
    } else {
        output::print(&report::terminal(hosts, flags.verbose))
    };
    if !flags.quiet {
        output::warn(&summary.warnings);
    }
    let page = || Ok(report::html(summary, Some(&header.repeat)));
    printed.and(files.write_reports(|| report::csv(hosts), page))?;
    let mut status = Status::Done;
    for host in hosts {
        if let Some(error) = &host.error {
            output::tell("error", &format!("{}: {error}", host.name()));
            status = Status::NotMeasured;
        }
    }
    Ok(status)
}

/// Also takes a URL, of which it keeps the scheme, the host and the port.
fn parse_host(text: &str) -> Result<Url, String> {
    let text = text.trim();
    let url = match text.parse::<Ipv6Addr>() {
        Ok(address) => format!("https://[{address}]"),
        Err(_) if text.contains("://") => text.to_owned(),
        Err(_) => format!("https://{text}"),
    };
    let url = url.parse::<Target>()?.url(None);
    if !target::is_tls(&url) {
        return Err(format!("{}:// has no TLS to scan", url.scheme()));
    }
    if !text.contains("://") && url.path() != "/" {
        return Err("write HOST or HOST:PORT: a scan takes no path and no address range".into());
    }
    parse_name(target::host(&url))?;
    let host = url.host_str().unwrap_or_default();
    Url::parse(&format!(
        "{}://{host}:{}/",
        url.scheme(),
        target::port(&url)
    ))
    .map_err(|e| e.to_string())
}

fn parse_name(text: &str) -> Result<String, String> {
    let is_name = text.len() <= MAX_NAME_BYTES && text.bytes().all(|b| b.is_ascii_graphic());
    is_name
        .then(|| text.to_owned())
        .ok_or_else(|| "a server name has up to 253 ASCII characters, and no spaces".to_owned())
}
