//! Whether the server's own address takes HTTP/3. No other host is tried, whatever Alt-Svc names.

use std::io::ErrorKind;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::Result;
use tlscost_engine::client::{Options, Pin, Probe};
use tlscost_engine::schedule::Sampler;
use tlscost_engine::target;
use tlscost_model::Interrupted;
use tlscost_model::plan::Sampling;
use tlscost_model::sample::{Cause, Fault};
use tlscost_model::settings::Protocol;
use url::Url;

use super::peer::Peer;
use super::{Request, quic};
use crate::commands::scan::summary::{Answer, Http3};
use crate::plan::{self, Choices};

/// How long each datagram waits for its answer, beyond two round trips.
const LINGER: Duration = Duration::from_millis(250);

/// Where HTTP/3 is to be tried, as the scan over TCP found it.
pub struct Place {
    address: SocketAddr,
    /// An Alt-Svc header names this port.
    is_offered: bool,
    round_trip: Duration,
}

impl Place {
    pub fn new(peer: &Peer, offered_port: Option<u16>) -> Self {
        let port = offered_port.unwrap_or(peer.address.port());
        let mut address = peer.address;
        address.set_port(port);
        Self {
            address,
            is_offered: offered_port.is_some(),
            round_trip: peer.round_trip.get(),
        }
    }

    /// Only a port that shows some sign of QUIC gets a request, which could cost a whole time-out.
    pub fn probe(&self, url: &Url, scan: &Request) -> Result<Http3> {
        let port = self.address.port();
        let versions = quic::versions(self.address, scan.timeout.min(LINGER + 2 * self.round_trip));
        let answer = match versions.as_ref().map_err(|error| (error.kind(), error)) {
            Err((ErrorKind::ConnectionRefused, _)) => {
                Answer::refused(format!("nothing listens on UDP port {port}"))
            }
            Err((ErrorKind::TimedOut, _)) if !self.is_offered => {
                Answer::inconclusive(format!("QUIC got no answer from UDP port {port}"))
            }
            Ok(_) | Err((ErrorKind::TimedOut, _)) => match self.ask(url, scan) {
                Ok(None) => Answer::ACCEPTED,
                Ok(Some(fault)) if fault.cause == Cause::Mismatch => Answer::refused(fault.message),
                Ok(Some(fault)) => Answer::inconclusive(fault.message),
                Err(error) if error.is::<Interrupted>() => return Err(error),
                Err(error) => Answer::inconclusive(format!("not testable: {error:#}")),
            },
            Err((_, error)) => Answer::inconclusive(format!("UDP port {port}: {error}")),
        };
        Ok(Http3 {
            answer,
            port,
            quic_versions: versions.ok(),
        })
    }

    /// Sends `HEAD /` with the client of `run`. The certificate has been judged over TCP.
    fn ask(&self, url: &Url, scan: &Request) -> Result<Option<Fault>> {
        let pin = Pin::new(target::host(url), target::port(url), vec![self.address]);
        let options = Options {
            targets: vec![url.as_str().parse()?],
            method: Some("HEAD".to_owned()),
            accepts_any_status: true,
            skips_verification: true,
            identity: scan.options.identity.clone(),
            sni: scan.options.sni.clone(),
            pins: vec![pin],
            ..Options::default()
        };
        let mut choices = Choices {
            targets: options.targets.clone(),
            ..Choices::default()
        };
        choices.workload.protocols.push(Protocol::Http3);
        let sampling = Sampling {
            timeout_s: scan.timeout.as_secs_f64(),
            ..Sampling::default()
        };
        let plan = plan::make("run", &choices, sampling, &mut Vec::new())?;
        Ok(Probe::new(&plan, options)?.sample(0, false)?.fault)
    }
}
