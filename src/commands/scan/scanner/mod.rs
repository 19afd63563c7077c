//! Profiles a TLS server with ordinary handshakes: what it offers, and what of that is expensive.

mod catalogue;
mod features;
mod findings;
mod flight;
mod hello;
mod mozilla;
mod peer;
mod resumption;
mod survey;
mod visit;

use std::net::IpAddr;
use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::future::join_all;
use tlscost_engine::client::{Options, Resolver, fault};
use tlscost_engine::http::{Body, Header, Request, target};
use tlscost_engine::net::{EventLoop, Io};
use tlscost_model::metric;
use tlscost_tls::Trust;
use tlscost_tls::wire::groups::Family;
use tlscost_tls::wire::versions::{self, SSL3, TLS13};
use url::Url;

use self::features::Visitor;
use self::peer::{Miss, Peer};
use self::survey::Survey;
use super::summary::{Answer, Profile, Share, Status, VERSIONS, VersionOffer};

pub struct Scanner {
    options: Options,
    trust: Option<Trust>,
    manner: Manner,
}

#[derive(Clone, Copy)]
pub struct Manner {
    /// For one connection.
    pub timeout: Duration,
    /// The server's initial congestion window, in packets.
    pub initial_window: u64,
    pub speaks_http: bool,
}

impl Scanner {
    pub fn new(options: Options, manner: Manner) -> Result<Self> {
        let load = || (options.ca_file.as_deref()).map_or_else(Trust::system, Trust::load);
        Ok(Self {
            trust: (!options.skips_verification).then(load).transpose()?,
            options,
            manner,
        })
    }

    /// Whatever the server does is in the profile. Only this machine or Ctrl-C makes it fail.
    pub fn scan(&self, url: &Url) -> Result<Profile> {
        let start = Instant::now();
        let name = self.options.sni.as_deref().unwrap_or(target::host(url));
        let name = name.trim_end_matches('.');
        let is_name = !name.is_empty() && name.parse::<IpAddr>().is_err();
        let mut profile = Profile {
            host: target::host(url).to_owned(),
            port: target::port(url),
            sni: is_name.then(|| name.to_owned()),
            versions: (VERSIONS.map(|key| (key.to_owned(), VersionOffer::default()))).into(),
            ..Profile::default()
        };
        let mut event_loop = EventLoop::new()?;
        let io = event_loop.io();
        let outcome = event_loop.block_on(async {
            let peer = self.reach(io, &profile).await?;
            profile.address = Some(peer.address.ip().to_string());
            let outcome = self.examine(&peer, url, &mut profile).await;
            profile.connections = peer.connections.get();
            outcome
        })?;
        profile.error = outcome.err();
        profile.elapsed_s = start.elapsed().as_secs_f64();
        Ok(profile)
    }

    /// The first of the host's addresses that takes a connection.
    async fn reach(&self, io: Io, profile: &Profile) -> Result<Peer, String> {
        let timeout = self.manner.timeout;
        let resolver = Resolver::new(self.options.pins.clone());
        let found = resolver.find(&profile.host, profile.port, timeout);
        let addresses = found.map_err(|fault| fault.message)?.addresses;
        let mut reason = String::new();
        for address in &addresses {
            let peer = Peer::new(io.clone(), *address, profile.sni.clone(), timeout);
            let deadline = Instant::now() + timeout / addresses.len() as u32;
            match peer.connect(deadline).await {
                Ok(_) => return Ok(peer),
                Err(error) => reason = fault::of_io(metric::CONNECT, &error).message,
            }
        }
        Err(format!("the port is closed or filtered: {reason}"))
    }

    async fn examine(&self, peer: &Peer, url: &Url, profile: &mut Profile) -> Result<(), String> {
        let surveys = survey_versions(peer).await;
        for survey in &surveys {
            (profile.versions).insert(versions::name(survey.version), survey.offer());
        }
        let accepted = Vec::from_iter(surveys.iter().filter(|survey| survey.miss.is_none()));
        let newest = accepted.first().ok_or_else(|| why_nothing(&surveys))?;
        profile.large_hello = newest.try_large_hello(peer).await;
        note_key_exchange(&surveys[0], profile);

        let name = (profile.sni.clone()).unwrap_or_else(|| match &self.options.sni {
            Some(address) if !address.is_empty() => address.clone(),
            _ => profile.host.clone(),
        });
        let request = head_request(url, profile.sni.as_deref());
        let mut visitor = Visitor {
            peer,
            surveys: accepted,
            identity: self.options.identity.as_ref(),
            trust: self.trust.as_ref().map(|trust| (trust, name.as_str())),
            request: (self.manner.speaks_http && url.scheme() == "https").then_some(&request),
        };
        visitor.describe(profile).await;
        (profile.resumption, profile.early_data) = resumption::try_all(&visitor).await;
        if profile.status("1.3") == Status::Inconclusive {
            profile.early_data = Answer::inconclusive("TLS 1.3 was inconclusive");
        }
        if profile.resumption.ticket_lifetime_s.is_none() {
            let reason = "no ticket came, or it states none".to_owned();
            (profile.unavailable).insert("resumption.ticket_lifetime_s".into(), reason);
        }
        profile.findings = findings::find(profile, self.manner.initial_window);
        let tls12 = surveys.iter().find(|survey| survey.version == hello::TLS12);
        let other_leaves = match tls12.zip(profile.certificate.as_ref()) {
            Some((survey, chain)) => survey.other_leaves(peer, &chain.key).await,
            None => Vec::new(),
        };
        profile.mozilla = Some(mozilla::judge(profile, &other_leaves));
        Ok(())
    }
}

/// Newest first.
async fn survey_versions(peer: &Peer) -> Vec<Survey> {
    let take = |version| Survey::take(peer, version);
    let mut surveys = join_all((SSL3..=TLS13).rev().map(take)).await;
    // A hang-up counts as a refusal only once another hello has been answered.
    if surveys.iter().any(|survey| survey.miss.is_none()) {
        for survey in &mut surveys {
            if survey.miss.as_ref().is_some_and(Miss::may_pass) {
                *survey = take(survey.version).await;
            }
        }
    }
    surveys
}

fn why_nothing(surveys: &[Survey]) -> String {
    let misses = Vec::from_iter(surveys.iter().filter_map(|survey| survey.miss.as_ref()));
    if let Some(Miss::NotTls(start)) = misses.iter().find(|miss| matches!(miss, Miss::NotTls(_))) {
        return format!("the port does not speak TLS: it answered \"{start}\"");
    }
    let answers = Vec::from_iter(misses.iter().map(|miss| miss.answer()));
    let doubt = answers.iter().find(|a| a.status == Status::Inconclusive);
    let reason = doubt.or(answers.first()).and_then(|a| a.reason.as_deref());
    let reason = reason.unwrap_or_default();
    match doubt {
        Some(_) => format!("no hello was accepted: {reason}"),
        None => format!(
            "the server refused every version and suite ({reason}). It may want another name: \
             see --sni"
        ),
    }
}

fn note_key_exchange(tls13: &Survey, profile: &mut Profile) {
    let has = |wanted: bool| {
        let mut ciphers = profile.accepted().flat_map(|(_, offer)| &offer.ciphers);
        ciphers.any(|cipher| cipher.forward_secrecy == wanted)
    };
    profile.forward_secrecy = Some(match (has(true), has(false)) {
        (true, false) => Share::All,
        (true, true) => Share::Some,
        (false, _) => Share::None,
    });
    let groups = tls13.groups.iter().copied();
    let groups = groups.filter(|group| catalogue::family(*group) == Some(Family::PostQuantum));
    let names = Vec::from_iter(groups.map(catalogue::group_name));
    let offer = tls13.offer();
    let doubt = match offer.answer.status {
        Status::Inconclusive => offer.answer.reason,
        _ => offer.incomplete.filter(|_| names.is_empty()),
    };
    match doubt {
        Some(reason) => drop((profile.unavailable).insert("post_quantum_groups".into(), reason)),
        None => profile.post_quantum_groups = Some(names),
    }
}

/// `url` holds no credentials and no path.
fn head_request(url: &Url, sni: Option<&str>) -> Vec<u8> {
    let mut url = url.clone();
    if sni.is_some() {
        // A name that no URL can hold leaves the host as it was.
        let _ = url.set_host(sni);
    }
    let headers = Vec::from_iter("Connection: close".parse::<Header>());
    Request::http("HEAD", &url, &headers, Body::Empty).head
}
