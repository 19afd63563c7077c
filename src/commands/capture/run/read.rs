//! From a capture file to its connections.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::net::IpAddr;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tlscost_capture::connection::Connection;
use tlscost_capture::file::{self, Item, Reader};
use tlscost_capture::others::MAX_PAIRS;
use tlscost_capture::{Analyser, Finished, KNOWN_LINKS, Keys, UnknownLink};
use tlscost_host::interrupt::{self, Input};
use tlscost_model::text;
use tlscost_model::units::{format_count, plural};
use tlscost_model::warning::{Code, Warning};

use super::Recording;
use super::device::Device;

pub const STANDARD_INPUT: &str = "-";
const MAX_KEY_LOG_BYTES: u64 = 256 << 20;

/// An empty list lets everything pass.
pub struct Filter {
    pub hosts: Vec<String>,
    pub ports: Vec<u16>,
}

pub fn keys(paths: &[PathBuf]) -> Result<Keys> {
    let mut keys = Keys::default();
    for path in paths {
        let mut add = || {
            let mut bytes = Vec::new();
            File::open(path)?
                .take(MAX_KEY_LOG_BYTES + 1)
                .read_to_end(&mut bytes)?;
            ensure!(
                bytes.len() as u64 <= MAX_KEY_LOG_BYTES,
                "it is larger than the limit of 256 MiB"
            );
            let count = keys.add(&text::decode(&bytes));
            ensure!(!keys.is_full(), "it passes the limit of a million secrets");
            ensure!(
                count > 0,
                "it holds no TLS secrets. A key log is what a client writes to SSLKEYLOGFILE, not a private key"
            );
            Ok(())
        };
        add().with_context(|| format!("cannot use the key log {}", path.display()))?;
    }
    Ok(keys)
}

pub fn capture(path: &Path, keys: Keys, filter: &Filter) -> Result<Recording> {
    let name = if path == STANDARD_INPUT {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    };
    let mut recording = Recording::default();
    recording.overview.file.clone_from(&name);
    let outcome = read(path, keys, filter, &mut recording);
    if outcome.is_err() {
        interrupt::check()?;
    }
    outcome.with_context(|| format!("cannot read {name}"))?;
    Ok(recording)
}

fn read(path: &Path, keys: Keys, filter: &Filter, recording: &mut Recording) -> Result<()> {
    let mut reader = open(path)?;
    let mut analyser = Analyser::default();
    analyser.keys = keys;
    analyser.others.ports.clone_from(&filter.ports);
    let mut device = Device::default();
    // A block of keys may follow the packets that need it.
    if reader.may_hold_keys() && path != STANDARD_INPUT && path.is_file() {
        let mut ahead = open(path)?;
        while let Ok(Some(item)) = ahead.read() {
            if let Item::Keys(log) = item {
                analyser.keys.add(&text::decode(log));
            }
        }
    }
    let has_one_link = !reader.may_hold_keys();
    let mut unknown_links = BTreeSet::new();
    let fault = loop {
        match reader.read() {
            Ok(Some(Item::Frame(frame))) => match analyser.add_frame(&frame) {
                Err(unknown) if has_one_link && unknown.0 == frame.link_type => {
                    return Err(refuse(unknown));
                }
                Err(UnknownLink(number)) => drop(unknown_links.insert(number)),
                Ok(()) => recording.keep(analyser.take_finished(), filter, &mut device)?,
            },
            Ok(Some(Item::Keys(log))) => drop(analyser.keys.add(&text::decode(log))),
            Ok(Some(Item::Other)) => {}
            Ok(None) => break None,
            Err(file::Error::Io(error)) => return Err(error.into()),
            Err(fault) => break Some(fault),
        }
    };
    recording.keep(analyser.finish(), filter, &mut device)?;
    if analyser.others.left_out > 0 {
        let message = format!(
            "More than {} pairs of addresses exchanged packets outside TCP, so a radio model leaves out {}.",
            format_count(MAX_PAIRS as f64),
            plural(analyser.others.left_out as usize, "packet")
        );
        recording
            .warnings
            .push(Warning::new(Code::TooManyPairs, message));
    }
    recording.others = device.select(analyser.others.into_exchanges(), filter);

    let traffic = analyser.traffic;
    if let Some(&number) = unknown_links.first() {
        if traffic
            .not_analysed
            .get("unknown_link")
            .is_some_and(|volume| volume.packets == traffic.all.packets)
        {
            return Err(refuse(UnknownLink(number)));
        }
        let message = format!("Packets of {} were left out.", UnknownLink(number));
        recording
            .warnings
            .push(Warning::new(Code::UnknownLink, message));
    }
    recording.overview.read_to_end = fault.is_none() && !interrupt::is_raised();
    let extent = format!(
        "The figures cover the {} before that.",
        plural(traffic.all.packets as usize, "packet")
    );
    recording.warnings.extend(match fault {
        _ if interrupt::is_raised() => Some(Warning::new(
            Code::Interrupted,
            format!("Reading was interrupted. {extent}"),
        )),
        Some(file::Error::CutShort) => Some(Warning::new(
            Code::CutShort,
            format!("The file is cut short. {extent}"),
        )),
        Some(fault @ file::Error::Damaged(_)) if traffic.all.packets == 0 => {
            return Err(fault.into());
        }
        Some(fault) => Some(Warning::new(
            Code::Damaged,
            format!("Reading the file stopped, since {fault}. {extent}"),
        )),
        None => None,
    });
    recording.overview.traffic = traffic;
    recording.overview.has_keys = !analyser.keys.is_empty();
    Ok(())
}

impl Recording {
    fn keep(
        &mut self,
        connections: impl IntoIterator<Item = Finished>,
        filter: &Filter,
        device: &mut Device,
    ) -> io::Result<()> {
        for finished in connections {
            if filter.passes(&finished.connection) {
                device.add(&finished.connection);
                self.connections.push(&finished)?;
            } else {
                self.overview.filtered_out += 1;
            }
        }
        Ok(())
    }
}

impl Filter {
    /// Plaintext has its own port and no SNI, so only addresses carry over.
    pub fn for_baseline(&self) -> Self {
        let has_names = self.hosts.iter().any(|host| address(host).is_none());
        Self {
            hosts: if has_names {
                Vec::new()
            } else {
                self.hosts.clone()
            },
            ports: Vec::new(),
        }
    }

    pub fn lists(&self, ip: IpAddr) -> bool {
        self.hosts.iter().any(|host| address(host) == Some(ip))
    }

    fn passes(&self, connection: &Connection) -> bool {
        let ends = [connection.client, connection.server];
        let sni = connection.tls.as_ref().and_then(|tls| tls.sni.as_deref());
        let is_named = |host: &String| {
            sni.is_some_and(|name| name.eq_ignore_ascii_case(host.trim_end_matches('.')))
        };
        let is_host =
            self.hosts.iter().any(is_named) || ends.iter().any(|end| self.lists(end.ip()));
        (self.hosts.is_empty() || is_host)
            && (self.ports.is_empty() || ends.iter().any(|end| self.ports.contains(&end.port())))
    }
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

fn open(path: &Path) -> Result<Reader<'static>> {
    Ok(Reader::open(if path == STANDARD_INPUT {
        Input(io::stdin().as_fd().try_clone_to_owned()?.into())
    } else {
        Input::open(path)?
    })?)
}

fn refuse(link: UnknownLink) -> anyhow::Error {
    anyhow!("it has the unknown {link}. Known are {KNOWN_LINKS}")
}
