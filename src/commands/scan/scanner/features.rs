//! What only a whole handshake shows: the default choice, the chain, ALPN and the software.

use tlscost_model::trace::ChainCertificate;
use tlscost_tls::inspect::{self, Inspector, Offer};
use tlscost_tls::wire::versions::{self, SSL3, TLS13};
use tlscost_tls::{Error, Identity, Trust};

use super::catalogue::{self, BROWSER_GROUPS, BROWSER_SUITES, without_repeats};
use super::flight::Flight;
use super::hello::TLS12;
use super::peer::Peer;
use super::survey::Survey;
use super::visit::{Errand, Visit};
use crate::commands::scan::summary::{Chain, Choice, ClientCertificate, Profile, Status};

const HTTP1: &str = "http/1.1";
const HTTP2: &str = "h2";
const NO_APPLICATION_PROTOCOL: i32 = 120;
const NOT_TESTABLE: &str =
    "not testable: this build has no version and suite that the server takes";
/// The messages that a resumed handshake leaves out, whichever the version.
const AUTHENTICATION: [&str; 5] = [
    "Certificate",
    "CompressedCertificate",
    "CertificateStatus",
    "CertificateVerify",
    "ServerKeyExchange",
];

pub struct Visitor<'a> {
    pub peer: &'a Peer,
    /// The accepted versions, newest first. Never empty.
    pub surveys: Vec<&'a Survey>,
    pub identity: Option<&'a Identity>,
    pub trust: Option<(&'a Trust, &'a str)>,
    /// `HEAD /`, unless the user ruled HTTP out.
    pub request: Option<&'a [u8]>,
}

impl<'a> Visitor<'a> {
    /// An offer of what the server was found to take. None if this build has nothing of it.
    pub fn fitted_offer(&self, survey: &Survey) -> Option<Offer<'a>> {
        let mut suites = survey.suites.clone();
        suites.retain(|id| catalogue::is_in_library(*id) && catalogue::sends_a_certificate(*id));
        let groups = survey.groups.iter().copied();
        (survey.version > SSL3 && !suites.is_empty()).then(|| Offer {
            versions: [survey.version; 2],
            suites,
            groups: without_repeats(groups.chain(BROWSER_GROUPS[1..].iter().copied())),
            key_shares: 1,
            sni: self.peer.sni.as_deref(),
            identity: self.identity,
            ..Offer::default()
        })
    }

    /// Gives up the request if the service turns out not to speak HTTP.
    pub async fn describe(&mut self, profile: &mut Profile) {
        let why_not = match self.first_visit(profile.large_hello.status).await {
            Ok((visit, inspector, as_browser)) => {
                self.note_handshake(&visit, &inspector, as_browser, profile);
                self.note_application(&visit, profile).await;
                self.request.take_if(|_| visit.is_other_protocol());
                return;
            }
            Err(reason) => reason,
        };
        for survey in &self.surveys {
            if let Some(flight) = survey.clear_flight(self.peer).await {
                note_clear_flight(&flight, profile);
                break;
            }
        }
        let absent = [
            ("default", true),
            ("software", true),
            ("alt_svc", true),
            ("alpn", true),
            ("certificate", profile.certificate.is_none()),
            ("certificate.trusted", profile.certificate.is_some()),
            ("ocsp_stapling", profile.ocsp_stapling.is_none()),
            ("client_certificate", profile.client_certificate.is_none()),
        ];
        let absent = absent.into_iter().filter(|(_, is_absent)| *is_absent);
        (profile.unavailable).extend(absent.map(|(name, _)| (name.into(), why_not.clone())));
    }

    /// As a browser if the server will have one, else with whatever it takes.
    async fn first_visit(&self, large_hello: Status) -> Result<(Visit, Inspector, bool), String> {
        let skipped = usize::from(large_hello == Status::Refused);
        let browser = Offer {
            versions: [TLS12, TLS13],
            suites: BROWSER_SUITES.to_vec(),
            groups: BROWSER_GROUPS[skipped..].to_vec(),
            key_shares: 2 - skipped,
            as_browser: true,
            sni: self.peer.sni.as_deref(),
            identity: self.identity,
            ..Offer::default()
        };
        let browser = Some(browser).filter(|_| self.surveys[0].version >= TLS12);
        let fitted = self.surveys.iter().filter_map(|s| self.fitted_offer(s));
        let errand = Errand {
            request: self.request,
            wants_reply: true,
            listens_first: true,
            wants_ticket: self.request.is_none(),
            ..Errand::default()
        };
        let mut why_not = NOT_TESTABLE.to_owned();
        for mut offer in browser.into_iter().chain(fitted) {
            let as_browser = offer.as_browser;
            offer.trust = self.trust;
            for protocol in [Some(HTTP1), None] {
                offer.protocol = protocol;
                let inspector = Inspector::new(&offer).map_err(|error| error.to_string())?;
                let visit = Visit::make(self.peer, &inspector, errand).await;
                // A server that insists on a client's certificate has shown everything by then.
                let got_far = visit.message_bytes("CertificateRequest").is_some()
                    && !visit.facts.chain.is_empty();
                match &visit.failure {
                    Some(Error::Alert {
                        number: NO_APPLICATION_PROTOCOL,
                        ..
                    }) => {}
                    Some(failure) if !got_far => {
                        if !as_browser {
                            why_not = format!("no whole handshake was made: {failure}");
                        }
                        break;
                    }
                    _ => return Ok((visit, inspector, as_browser)),
                }
            }
        }
        Err(why_not)
    }

    fn note_handshake(
        &self,
        visit: &Visit,
        inspector: &Inspector,
        as_browser: bool,
        profile: &mut Profile,
    ) {
        let facts = &visit.facts;
        let suite = facts.suite.unwrap_or_default();
        let cipher = catalogue::cipher(suite);
        let retry_bytes = (visit.message_bytes("HelloRetryRequest"))
            .zip(visit.message_bytes("ClientHello"))
            .map(|(retry, hello)| retry + hello);
        let authentication = AUTHENTICATION.map(|name| visit.message_bytes(name));
        profile.default = Some(Choice {
            version: versions::name(facts.version),
            group: (facts.group.filter(|_| cipher.forward_secrecy)).map(str::to_owned),
            cipher: cipher.name,
            cipher_id: cipher.id,
            as_browser,
            first_flight_bytes: visit.largest_flight_bytes,
            retry_bytes,
            authentication_bytes: authentication.into_iter().flatten().sum(),
        });
        profile.certificate = chain(facts.chain.clone()).map(|chain| Chain {
            trusted: self.trust.map(|_| inspector.distrust().is_none()),
            distrust: inspector.distrust().map(str::to_owned),
            ..chain
        });
        if self.trust.is_none() {
            (profile.unavailable).insert("certificate.trusted".into(), "-k was given".into());
        }
        profile.ocsp_stapling = Some(facts.is_stapled);
        let request = visit.message_bytes("CertificateRequest");
        profile.client_certificate = Some(match (request, &visit.failure) {
            (None, _) => ClientCertificate::NotRequested,
            (Some(_), Some(failure)) if !failure.is_timeout() => ClientCertificate::Required,
            (Some(_), _) => ClientCertificate::Requested,
        });
    }

    async fn note_application(&self, visit: &Visit, profile: &mut Profile) {
        let reply = self
            .request
            .ok_or("no HTTP was sent, as --no-http or tls:// asks");
        match reply.and_then(|_| visit.software()) {
            Ok(software) => profile.software = Some(software),
            Err(reason) => drop(profile.unavailable.insert("software".into(), reason.into())),
        }
        match reply.and_then(|_| visit.alternative_protocols()) {
            Ok(protocols) => profile.alt_svc = Some(protocols),
            Err(reason) => drop(profile.unavailable.insert("alt_svc".into(), reason.into())),
        }
        let has_http1 = visit.facts.protocol.is_some();
        match self.picks_http2().await {
            Ok(has_http2) => {
                let picked = [has_http2.then_some(HTTP2), has_http1.then_some(HTTP1)];
                profile.alpn = Some(picked.into_iter().flatten().map(str::to_owned).collect());
            }
            Err(reason) => drop(profile.unavailable.insert("alpn".into(), reason)),
        }
    }

    async fn picks_http2(&self) -> Result<bool, String> {
        let offer = self.surveys.iter().find_map(|s| self.fitted_offer(s));
        let offer = Offer {
            protocol: Some(HTTP2),
            ..offer.ok_or(NOT_TESTABLE)?
        };
        let inspector = Inspector::new(&offer).map_err(|error| error.to_string())?;
        let visit = Visit::make(self.peer, &inspector, Errand::default()).await;
        match visit.failure {
            None | Some(Error::Alert { .. }) => Ok(visit.facts.protocol.is_some()),
            Some(_) if !visit.facts.chain.is_empty() => Ok(visit.facts.protocol.is_some()),
            Some(failure) => Err(failure.to_string()),
        }
    }
}

fn note_clear_flight(flight: &Flight, profile: &mut Profile) {
    let links = flight.certificates().into_iter().map(inspect::describe_der);
    profile.certificate = links.collect::<Option<_>>().and_then(chain);
    profile.ocsp_stapling = Some(flight.message("CertificateStatus").is_some());
    profile.client_certificate = Some(match flight.message("CertificateRequest") {
        Some(_) => ClientCertificate::Requested,
        None => ClientCertificate::NotRequested,
    });
}

fn chain(links: Vec<ChainCertificate>) -> Option<Chain> {
    let leaf = &links.first()?.certificate;
    Some(Chain {
        chain_bytes: links.iter().map(|link| link.certificate.bytes).sum(),
        key: leaf.key.clone(),
        key_bits: leaf.key_bits,
        chain: links,
        ..Chain::default()
    })
}
