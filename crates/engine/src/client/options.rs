//! What the client needs beyond a plan. Secrets live here, and are never stored.

use std::net::IpAddr;
use std::path::PathBuf;

use tlscost_model::UsageError;
use tlscost_tls::{ConfOption, Identity, PathWatch, Psk};

use super::Pin;
use crate::http::{Header, Step};
use crate::link::Capture;
use crate::payload::Body;
use crate::target::{self, Target};

#[derive(Default)]
pub struct Options {
    /// Empty for the lab.
    pub targets: Vec<Target>,
    pub lab: LabChoice,
    pub method: Option<String>,
    pub headers: Vec<Header>,
    pub body: Option<Body>,
    /// The pages of a journey. Empty for a single request.
    pub steps: Vec<Step>,
    pub follows_redirects: bool,
    /// An HTTP error status is a good sample, for a caller that judges the status itself.
    pub accepts_any_status: bool,
    pub skips_verification: bool,
    pub ca_file: Option<PathBuf>,
    /// Is shown the certificates of the targets, but not of hosts that they redirect to.
    pub path_watch: Option<PathWatch>,
    pub identity: Option<Identity>,
    pub psk: Option<Psk>,
    pub sni: Option<String>,
    pub pins: Vec<Pin>,
    /// Where to write the packets of an emulated link.
    pub capture: Option<Capture>,
    pub openssl_options: Vec<ConfOption>,
    pub allows_plaintext_credentials: bool,
}

#[derive(Clone, Default)]
pub enum LabChoice {
    #[default]
    Local,
    Remote {
        place: String,
        token: String,
    },
}

impl Options {
    /// Refuses, before any connection, to send credentials in clear off this machine.
    pub fn guard_credentials(&self) -> Result<(), UsageError> {
        let has_secret = self.sends_credentials();
        let plaintext = self
            .targets
            .iter()
            .filter(|target| target.is_http() && !target.is_tls());
        let mut exposed = plaintext.map(|target| target.url(None)).filter_map(|url| {
            let has_login = !url.username().is_empty() || url.password().is_some();
            let host = target::host(&url);
            ((has_secret || has_login) && !self.is_this_machine(host, target::port(&url)))
                .then(|| host.to_owned())
        });
        let lab_host = match &self.lab {
            LabChoice::Remote { place, .. } if has_secret => place
                .rsplit_once(':')
                .map(|(host, _)| host.trim_matches(['[', ']'])),
            _ => None,
        };
        let lab_host = lab_host
            .filter(|host| !is_loopback(host))
            .map(str::to_owned);
        match exposed.next().or(lab_host) {
            Some(host) if !self.allows_plaintext_credentials => Err(UsageError(format!(
                "this would send credentials in plaintext to {host}, where anyone on the path can \
                 read them. Leave them out, or pass --allow-plaintext-credentials"
            ))),
            _ => Ok(()),
        }
    }

    fn sends_credentials(&self) -> bool {
        let step_headers = self.steps.iter().flat_map(|step| &step.headers);
        let mut step_bodies = self.steps.iter().filter_map(|step| step.body.as_ref());
        self.headers
            .iter()
            .chain(step_headers)
            .any(Header::is_credential)
            || step_bodies.any(|body| body.to_lowercase().contains("passw"))
    }

    fn is_this_machine(&self, host: &str, port: u16) -> bool {
        match Pin::find(&self.pins, host, port) {
            Some(pin) => pin
                .addresses
                .iter()
                .all(|address| address.ip().to_canonical().is_loopback()),
            None => is_loopback(host),
        }
    }
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host
            .parse::<IpAddr>()
            .is_ok_and(|address| address.to_canonical().is_loopback())
}
