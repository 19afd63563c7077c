//! `tlscost scan`: profile each host in turn, and summarise the entries that come of it.

use std::time::Instant;

use anyhow::{Context, Result};
use tlscost_engine::schedule::Sink;
use tlscost_model::FORMAT;
use tlscost_model::entry::{Entry, Header};
use tlscost_model::summary::Summary;
use tlscost_model::warning::{Code, Warning};
use url::Url;

use super::scanner::Scanner;
use super::summary::{Profile, Scan, Status, version_title};

const RECORD_KIND: &str = "profile";

/// One host at a time, since several names may be one server.
pub fn scan(scanner: &Scanner, hosts: &[Url], sink: Sink) -> Result<()> {
    let start = Instant::now();
    for host in hosts {
        sink(&Entry::record(RECORD_KIND, &scanner.scan(host)?)?)?;
    }
    sink(&Entry::End {
        elapsed_s: start.elapsed().as_secs_f64(),
    })
}

/// The profiles of one scan or of several saved ones.
#[derive(Default)]
pub struct Collection {
    profiles: Vec<Profile>,
    warnings: Vec<Warning>,
    /// Scans that reached their end.
    pub ended: usize,
}

impl Collection {
    pub fn add(&mut self, header: &Header, entry: &Entry) -> Result<()> {
        match entry {
            Entry::Record { kind, value } if kind == RECORD_KIND => {
                let profile = serde_json::from_value(value.clone());
                let profile = Profile {
                    label: header.label.clone(),
                    ..profile.context("a saved profile is damaged")?
                };
                self.warnings.extend(warnings(&profile));
                self.profiles.push(profile);
            }
            Entry::Warning(warning) => self.warnings.push(warning.clone()),
            Entry::End { .. } => self.ended += 1,
            _ => {}
        }
        Ok(())
    }

    pub fn summarise(self, header: &Header) -> Summary<Scan> {
        Summary {
            format: FORMAT,
            command: header.plan.command.clone(),
            environment: header.environment.clone(),
            warnings: self.warnings,
            body: Scan::of(self.profiles),
        }
    }
}

fn warnings(profile: &Profile) -> Vec<Warning> {
    let name = profile.name();
    let offers = profile.versions.iter().filter(|_| profile.error.is_none());
    let doubts = offers.filter_map(|(version, offer)| {
        let (reason, what) = match offer.answer.status {
            Status::Inconclusive => (offer.answer.reason.as_ref()?, "is inconclusive"),
            _ => (offer.incomplete.as_ref()?, "may have more suites or groups"),
        };
        let message = format!("{name}: {} {what}: {reason}.", version_title(version));
        Some(Warning::new(Code::Inconclusive, message))
    });
    let distrust = profile.certificate.iter().filter_map(|chain| {
        let reason = chain.distrust.as_ref()?;
        let message = format!("{name}: the certificate is not trusted: {reason}.");
        Some(Warning::new(Code::Untrusted, message))
    });
    let is_http3 = |protocol: &String| protocol == "h3" || protocol.starts_with("h3-");
    let http3 = profile.alt_svc.iter().flatten().any(is_http3).then(|| {
        let message = format!(
            "{name} offers HTTP/3 in its Alt-Svc header. Browsers may use that on later \
             connections, and it is not measured here."
        );
        Warning::new(Code::Http3Offered, message)
    });
    doubts.chain(distrust).chain(http3).collect()
}
