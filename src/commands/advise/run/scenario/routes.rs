//! Every route that the policy allows and the libraries can make, and those to compare them with.

use std::collections::HashMap;

use tlscost_model::UsageError;
use tlscost_model::settings::dimension::{distinct, or_default};
use tlscost_model::settings::{
    Auth, Connection, DEFAULT_COAP_TIMER_S, DEFAULT_QOS, Direction, DtlsTimer, KeyType, Protocol,
    ResumeBy, Settings, Switch, TlsChoices, TlsSettings, Transport, Version, WorkloadChoices,
};
use tlscost_model::trace::Side;
use tlscost_model::warning::{Code, Warning};
use tlscost_tls::suites::{self, Suite};

use crate::commands::advise::scenario::Scenario;
use crate::commands::advise::scenario::catalogue::Route;
use crate::commands::advise::summary::Purpose;
use crate::commands::advise::summary::configuration::keep_to_groups;
use crate::plan::{self, Choices};
use crate::policy::Policy;

/// RFC 7925, section 11. A shorter one repeats flights on a slow link, or while a small device computes.
const DTLS_TIMER_S: f64 = 9.0;
/// Enough for a server to tell four billion sessions apart.
const CONNECTION_ID_BYTES: u8 = 4;
/// A block of CoAP with its headers.
const DATAGRAM_BYTES: f64 = 1200.0;
/// The built-in policy that has suites for pre-shared keys.
const CONSTRAINED: &str = "constrained";
const POST_QUANTUM_GROUP: &str = "X25519MLKEM768";

/// What there is to choose from, besides each job's protocols and the links.
pub struct Space {
    pub policy: Policy,
    pub auths: Vec<Auth>,
    /// Each value of these is a candidate.
    pub given: TlsChoices,
    /// MQTT's and CoAP's settings, where the user gave any.
    pub workload: WorkloadChoices,
    pub is_replay_safe: bool,
}

impl Space {
    /// Without their prices.
    pub fn routes(
        &self,
        scenario: &Scenario,
        notes: &mut Vec<Warning>,
    ) -> Result<Vec<Route>, UsageError> {
        let protocols = scenario.jobs.iter().flat_map(|job| job.protocols.clone());
        let (mut all, mut refusals) = (Vec::new(), Vec::new());
        for protocol in distinct(&Vec::from_iter(protocols)) {
            let wish = Wish {
                space: self,
                scenario,
                protocol,
            };
            match wish.routes(notes) {
                Ok(routes) => all.extend(routes),
                Err(UsageError(reason)) => refusals.push((protocol, reason)),
            }
        }
        let is_refused = |protocol: &Protocol| refusals.iter().any(|it| it.0 == *protocol);
        let reasons = by_reason(&refusals);
        if let Some(job) = (scenario.jobs.iter()).find(|job| job.protocols.iter().all(is_refused)) {
            if self.wants_constrained(scenario, &job.protocols) {
                return Err(UsageError(format!(
                    "the policy {} has no suite for a pre-shared key that this library can use for the job '{}'. Write policy = \"{CONSTRAINED}\", which has such suites for TLS 1.2",
                    self.policy.name, job.name
                )));
            }
            return Err(UsageError(format!(
                "the job '{}' has no candidate. {}",
                job.name,
                reasons.join("; ")
            )));
        }
        let skipped = |reason| Warning::new(Code::Skipped, format!("skipped {reason}"));
        notes.extend(reasons.iter().map(skipped));
        notes.extend(self.lacking(&all));

        let mut families = HashMap::new();
        for route in &mut all {
            let fresh = families.len();
            route.family = *families
                .entry((route.purpose.is_some(), family(route)))
                .or_insert(fresh);
        }
        Ok(scenario.on_each_path(&all))
    }

    /// Whether a pre-shared key was asked for, and that policy has a route with one.
    fn wants_constrained(&self, scenario: &Scenario, protocols: &[Protocol]) -> bool {
        let with = |policy| Self {
            policy,
            auths: vec![Auth::Psk],
            given: self.given.clone(),
            workload: self.workload.clone(),
            is_replay_safe: self.is_replay_safe,
        };
        let has_route = |space: Self| {
            protocols.iter().any(|&protocol| {
                let wish = Wish {
                    space: &space,
                    scenario,
                    protocol,
                };
                wish.routes(&mut Vec::new()).is_ok()
            })
        };
        self.auths.contains(&Auth::Psk) && Policy::load(CONSTRAINED).map(with).is_ok_and(has_route)
    }

    /// Says what was asked for and is in no route, and what would have spared a held session its probes.
    fn lacking(&self, routes: &[Route]) -> Vec<Warning> {
        let candidates = routes.iter().filter(|route| route.purpose.is_none());
        let all = Vec::from_iter(candidates.filter_map(|route| route.settings.tls()));
        let auths = self
            .auths
            .iter()
            .filter(|auth| all.iter().all(|tls| tls.auth != Some(**auth)));
        let mut notes = Vec::from_iter(auths.map(|auth| {
            format!(
                "skipped: auth {auth}, which no library here can make with a suite of the policy {}. For a pre-shared key, write policy = \"{CONSTRAINED}\".",
                self.policy.name
            )
        }));
        let libraries = self.given.libraries.iter();
        let unused =
            libraries.filter(|it| all.iter().all(|tls| tls.library_at(Side::Client) != **it));
        notes.extend(
            unused.map(|it| format!("skipped: the library {it}, which can make no candidate.")),
        );
        let lacks_ids = all.iter().any(|tls| tls.dtls)
            && all.iter().all(|tls| tls.connection_id_bytes().is_none())
            && self.given.connection_ids.is_empty();
        notes.extend(lacks_ids.then(|| {
            "skipped: DTLS connection IDs, with which a held session needs no keep-alives. They need Mbed TLS 3.3 or later, or a wolfSSL that is built with them (library = \"mbedtls=DIR\").".to_owned()
        }));
        notes
            .into_iter()
            .map(|note| Warning::new(Code::Skipped, note))
            .collect()
    }
}

/// Each reason once, after the protocols that it holds for.
fn by_reason(refusals: &[(Protocol, String)]) -> Vec<String> {
    let reasons = distinct(&Vec::from_iter(refusals.iter().map(|(_, reason)| reason)));
    let with_protocols = |reason: &String| {
        let alike = refusals.iter().filter(|(_, other)| other == reason);
        let protocols = Vec::from_iter(alike.map(|(protocol, _)| protocol.to_string()));
        format!("{}: {reason}", protocols.join(", "))
    };
    reasons.into_iter().map(with_protocols).collect()
}

/// The settings that a device has once, whichever protocols it speaks.
fn family(route: &Route) -> Option<TlsSettings> {
    let tls = route.settings.tls()?;
    Some(TlsSettings {
        library: Some(tls.library_at(Side::Client)),
        server_library: None,
        dtls: false,
        dtls_timer: None,
        cookie: None,
        connection_id: None,
        tickets: None,
        resume_by: None,
        ..tls.clone()
    })
}

/// The routes over one protocol.
struct Wish<'a> {
    space: &'a Space,
    scenario: &'a Scenario,
    protocol: Protocol,
}

impl Wish<'_> {
    fn routes(&self, notes: &mut Vec<Warning>) -> Result<Vec<Route>, UsageError> {
        let (policy, given) = (&self.space.policy, &self.space.given);
        let allowed = TlsChoices {
            versions: policy.allows.versions.clone(),
            ciphers: policy.allows.ciphers.clone(),
            groups: policy.allows.groups.clone(),
            key_types: policy.allows.key_types.clone(),
            auths: self.space.auths.clone(),
            ..given.clone()
        };
        let mut secure = self.expand(allowed)?;
        secure.retain(|settings| policy.allows_dh(settings));
        keep_to_groups(&mut secure, &policy.allows.groups);
        if secure.is_empty() {
            return Err(UsageError(format!(
                "the policy {} leaves nothing",
                policy.name
            )));
        }
        let route = |purpose, is_stand_in| {
            move |settings| Route {
                settings,
                purpose,
                is_stand_in,
                ..Route::default()
            }
        };
        let plain = distinct(&Vec::from_iter(secure.iter().map(Settings::in_plaintext)));
        let mut all = Vec::from_iter(secure.into_iter().map(route(None, false)));
        all.extend(
            plain
                .into_iter()
                .map(route(Some(Purpose::Plaintext), false)),
        );
        for key in [KeyType::EcdsaP256, KeyType::MlDsa44] {
            let wanted = self.post_quantum(key);
            let with_openssl = TlsChoices {
                libraries: Vec::new(),
                library_configs: Vec::new(),
                server_libraries: Vec::new(),
                ..wanted.clone()
            };
            let (found, is_stand_in) = match self.expand(wanted) {
                Ok(own) if !own.is_empty() => (Ok(own), false),
                _ => (self.expand(with_openssl), true),
            };
            match found {
                Ok(found) => all.extend(
                    found
                        .into_iter()
                        .map(route(Some(Purpose::PostQuantum), is_stand_in)),
                ),
                Err(error) => notes.push(Warning::new(
                    Code::Skipped,
                    format!("skipped post-quantum {}: {error}", self.protocol),
                )),
            }
        }
        let mut seen = std::collections::HashSet::new();
        all.retain(|it| {
            seen.insert((
                it.purpose.is_some(),
                it.settings.security.clone(),
                it.connection(),
            ))
        });
        Ok(all)
    }

    fn post_quantum(&self, key: KeyType) -> TlsChoices {
        let exchanges = |auth: &Auth| {
            if *auth == Auth::PskOnly {
                Auth::Psk
            } else {
                *auth
            }
        };
        let mut auths = distinct(&Vec::from_iter(self.space.auths.iter().map(exchanges)));
        if key.is_post_quantum() && auths != [Auth::Psk] {
            auths.retain(|auth| *auth != Auth::Psk);
        }
        TlsChoices {
            versions: vec![Version::Tls13],
            groups: vec![POST_QUANTUM_GROUP.to_owned()],
            key_types: vec![key],
            auths,
            // The chain's size is that of classical keys.
            chain_sizes: Vec::from_iter(
                self.space
                    .given
                    .chain_sizes
                    .iter()
                    .copied()
                    .filter(|_| !key.is_post_quantum()),
            ),
            ..self.space.given.clone()
        }
    }

    /// Each possible combination, with each kind of connection and the tickets that it has a use for.
    fn expand(&self, mut tls: TlsChoices) -> Result<Vec<Settings>, UsageError> {
        let counts = std::mem::take(&mut tls.tickets);
        let may_resume = counts != [0];
        let kinds = [
            (Connection::Full, true),
            (Connection::Resumed, may_resume),
            (
                Connection::EarlyData,
                may_resume && self.space.is_replay_safe,
            ),
            (Connection::KeptAlive, !self.scenario.is_service()),
        ];
        tls.connections = Vec::from_iter(kinds.iter().filter(|it| it.1).map(|it| it.0));
        tls.resume_by = vec![ResumeBy::Ticket];
        // An ID is far smaller than a ticket, but a service's many servers would have to share its cache.
        if counts.is_empty() && !self.scenario.is_service() {
            tls.resume_by.push(ResumeBy::Id);
        }
        let is_slow = self.scenario.models.profile().is_some()
            || self.scenario.paths.iter().any(|path| path.link.is_some());
        if tls.dtls_timers.is_empty() && is_slow && self.protocol.transport() == Transport::Udp {
            tls.dtls_timers.extend(DtlsTimer::try_from(DTLS_TIMER_S));
        }
        let mut all = self.combine(tls.clone())?;
        if tls.connection_ids.is_empty() && self.protocol.transport() == Transport::Udp {
            all.extend(self.with_ids(&tls));
        }
        let is_by_id = |it: &Settings| {
            it.tls()
                .is_some_and(|tls| tls.resume_by == Some(ResumeBy::Id))
        };
        all.retain(|it| it.workload.connection.resumes() || !is_by_id(it));
        let with_tickets = |settings: Settings| {
            let resumes = settings.workload.connection.resumes();
            let tls = settings.tls().cloned().unwrap_or_default();
            let takes_count = tls.version == Some(Version::Tls13) && !tls.uses_psk();
            let mut counts =
                Vec::from_iter(counts.iter().filter(|it| **it > 0).map(|it| Some(*it)));
            match (resumes && !is_by_id(&settings), takes_count) {
                (false, _) => counts = vec![Some(0)],
                (true, false) => counts = vec![None],
                // Each resumption brings a new ticket, so one is enough.
                (true, true) => or_default(&mut counts, Some(1)),
            }
            counts.into_iter().map(move |tickets| Settings {
                security: Some(TlsSettings {
                    tickets,
                    ..tls.clone()
                })
                .into(),
                ..settings.clone()
            })
        };
        Ok(all.into_iter().flat_map(with_tickets).collect())
    }

    /// Held sessions that outlive the NAT. OpenSSL has no connection IDs, so the lab gets the client's library.
    fn with_ids(&self, tls: &TlsChoices) -> Vec<Settings> {
        let held = tls
            .connections
            .iter()
            .filter(|it| **it == Connection::KeptAlive);
        let of_library = |(library, connection): (_, &Connection)| {
            let mut own = TlsChoices {
                connections: vec![*connection],
                connection_ids: vec![CONNECTION_ID_BYTES],
                libraries: vec![Clone::clone(library)],
                ..tls.clone()
            };
            if own.server_libraries.is_empty() {
                own.server_libraries = own.libraries.clone();
            }
            self.combine(own).unwrap_or_default()
        };
        let pairs =
            held.flat_map(|connection| tls.libraries.iter().map(move |it| (it, connection)));
        pairs.flat_map(of_library).collect()
    }

    fn combine(&self, tls: TlsChoices) -> Result<Vec<Settings>, UsageError> {
        let choices = Choices {
            tls,
            workload: self.workload(),
            ..Choices::default()
        };
        let cases = plan::expand(&choices)?
            .0
            .into_iter()
            .map(|case| case.settings);
        // A suite without a key exchange is `psk-only`, which a policy must allow by that name.
        let is_as_named = |settings: &Settings| {
            settings.tls().is_some_and(|tls| {
                let mut suites = tls.ciphers().filter_map(suites::by_name);
                tls.auth != Some(Auth::Psk) || suites.all(Suite::has_forward_secrecy)
            })
        };
        let without_payload = |mut settings: Settings| {
            (settings.workload.size, settings.workload.direction) = Default::default();
            settings
        };
        Ok(cases.filter(is_as_named).map(without_payload).collect())
    }

    fn workload(&self) -> WorkloadChoices {
        let mut workload = WorkloadChoices {
            protocols: vec![self.protocol],
            sizes: vec![1],
            directions: vec![Direction::Up],
            ..self.space.workload.clone()
        };
        // CoAP must not repeat a block that is still on its way.
        let links = self
            .scenario
            .paths
            .iter()
            .filter_map(|path| path.link.as_ref());
        let block_s = links.map(|link| {
            let [up_s, down_s] = [true, false].map(|is_up| link.transfer_s(DATAGRAM_BYTES, is_up));
            (1.5 * (link.round_trip_s() + up_s.max(down_s))).ceil()
        });
        or_default(
            &mut workload.coap_timers_s,
            block_s.fold(DEFAULT_COAP_TIMER_S, f64::max),
        );
        or_default(&mut workload.confirmables, Switch::On);
        or_default(&mut workload.operations, Default::default());
        or_default(&mut workload.mqtt_versions, Default::default());
        or_default(&mut workload.qos_levels, DEFAULT_QOS);
        workload
    }
}
