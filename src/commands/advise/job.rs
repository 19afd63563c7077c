//! The job that the user described, and what its schedule asks of each kind of connection.

use tlscost_energy::battery::IdleDraw;
use tlscost_energy::radio::RadioEnergy;
use tlscost_energy::{Models, transaction};
use tlscost_model::sample::{Burst, Sample};
use tlscost_model::settings::link::{HEADER_BYTES, LinkSettings};
use tlscost_model::settings::{Auth, Connection, Direction, Settings, Version};
use tlscost_model::warning::{Code, Warning};
use tlscost_model::{UsageError, metric};

use super::cycle::{Cycle, ticket_lifetime_s};
use super::summary::{Allowed, Brief, Objective, Probe, Role};
use super::{Today, naming};
use crate::plan::{self, Choices, TlsChoices};
use crate::policy::Policy;

pub struct Job {
    pub objective: Objective,
    pub policy: Policy,
    pub size: u64,
    pub direction: Direction,
    pub every_s: f64,
    pub link: Option<LinkSettings>,
    pub auths: Vec<Auth>,
    pub chain_size: Option<u64>,
    pub is_replay_safe: bool,
    pub ticket_lifetime_s: f64,
    pub connection_lifetime_s: f64,
    pub probe_every_s: f64,
    /// With the link's own radio filled in.
    pub models: Models,
    /// The sensors that measure energy, if any do.
    pub meter: Option<String>,
    pub has_remote_lab: bool,
    /// The real server, where a URL was given.
    pub today: Option<Today>,
}

impl Job {
    /// Every possible combination of `tls`, with the job's payload and chain, and with tickets.
    pub fn expand(&self, tls: TlsChoices) -> Result<Vec<Settings>, UsageError> {
        let choices = Choices {
            tls: TlsChoices {
                chain_sizes: Vec::from_iter(self.chain_size),
                ..tls
            },
            sizes: vec![self.size],
            directions: vec![self.direction],
            ..Choices::default()
        };
        let (cases, _) = plan::expand(&choices)?;
        let fit = |mut settings: Settings| {
            if let (Some(tls), Some(today)) = (settings.tls_mut(), &self.today) {
                tls.chain_size = tls.chain_size.or_else(|| today.chain_size(tls.key_type?));
            }
            self.with_tickets(&settings, true)
        };
        Ok(cases.into_iter().map(|case| fit(case.settings)).collect())
    }

    /// With as many tickets as the real server sends, or with none.
    pub(super) fn with_tickets(&self, settings: &Settings, has_tickets: bool) -> Settings {
        let mut settings = settings.clone();
        if let Some(tls) = settings.tls_mut() {
            let todays = self.today.as_ref().and_then(|today| today.tickets);
            tls.tickets = match has_tickets {
                true => todays.filter(|count| *count > 0 && tls.version == Some(Version::Tls13)),
                false => Some(0),
            };
        }
        settings
    }

    /// A held connection keeps its tickets if one would last until the next transaction, so that a
    /// client whose connection breaks can resume.
    pub(super) fn wants_tickets(&self, settings: &Settings) -> bool {
        match settings.workload.connection {
            Connection::Full => false,
            Connection::Resumed | Connection::EarlyData => true,
            Connection::KeptAlive => {
                ticket_lifetime_s(self.ticket_lifetime_s, settings) > self.every_s
                    && self.today.as_ref().is_none_or(Today::has_tickets)
            }
        }
    }

    /// What the real server agrees on today, with the job's payload.
    pub(super) fn todays_settings(&self) -> Option<Settings> {
        let today = self.today.as_ref()?;
        let is_mutual = today.asks_for_certificate && self.auths.contains(&Auth::Mutual);
        let tls = TlsChoices {
            auths: Vec::from_iter(is_mutual.then_some(Auth::Mutual)),
            ..today.tls.clone()
        };
        let settings = self.expand(tls).ok()?.pop()?;
        Some(self.with_tickets(&settings, today.has_tickets()))
    }

    /// What orders the screen, and what else has its best confirmed. A meter is too slow for every
    /// candidate, so what energy is spent on stands in for it.
    pub fn screens_by(&self) -> (Objective, &'static [Objective]) {
        match self.objective {
            Objective::Energy => (Objective::Time, &[Objective::ClientCpu, Objective::Bytes]),
            other => (other, &[]),
        }
    }

    /// Where the meter's joules are not those of the device in the field.
    pub fn warnings(&self) -> Vec<Warning> {
        let all = [
            (
                !self.has_remote_lab,
                Code::MeterSeesLab,
                "The meter also sees the lab server, which runs on this machine. To measure the \
                 client alone, run `tlscost serve` elsewhere and give --lab.",
            ),
            (
                self.link.is_some(),
                Code::MeterMissesRadio,
                "An emulated link has no radio for the meter to see. For the radio's energy, give \
                 --lab across the real link in place of the link flags, or leave out --meter.",
            ),
        ];
        (all.into_iter())
            .filter(|(holds, ..)| *holds && self.meter.is_some())
            .map(|(_, code, message)| Warning::new(code, message))
            .collect()
    }

    /// The kinds of connection to consider.
    pub(super) fn connections(&self) -> Vec<Connection> {
        let early = self.is_replay_safe.then_some(Connection::EarlyData);
        [Connection::Full, Connection::Resumed]
            .into_iter()
            .chain(early)
            .chain([Connection::KeptAlive])
            .collect()
    }

    /// False for a ticket or a held connection that ends before the next request.
    pub(super) fn suits(&self, settings: &Settings, batch: u32) -> bool {
        self.cycle(settings, batch)
            .is_none_or(|cycle| cycle.requests > 1.0)
    }

    fn cycle(&self, settings: &Settings, batch: u32) -> Option<Cycle> {
        let apart_s = self.every_s * f64::from(batch);
        match settings.workload.connection {
            Connection::Full => None,
            Connection::Resumed | Connection::EarlyData => Some(Cycle::of_ticket(
                apart_s,
                ticket_lifetime_s(self.ticket_lifetime_s, settings),
            )),
            Connection::KeptAlive => Some(Cycle::of_connection(
                apart_s,
                self.connection_lifetime_s,
                self.probe_every_s,
            )),
        }
    }

    /// The schedule's part in a role, where one request carries `batch` transactions.
    pub(super) fn role(&self, settings: &Settings, batch: u32) -> Role {
        let (fresh_share, probes) = self.cycle(settings, batch).map_or((0.0, 0.0), |cycle| {
            (1.0 / cycle.requests, cycle.probes / cycle.requests)
        });
        let extra_bytes = |connection| {
            let today = self.today.as_ref();
            today.map_or(0.0, |today| today.extra.bytes(settings, connection))
        };
        Role {
            fresh_share,
            probes,
            extra_bytes: fresh_share * extra_bytes(Connection::Full)
                + (1.0 - fresh_share) * extra_bytes(settings.workload.connection),
            spared_j: if probes > 0.0 {
                self.spared_j(batch)
            } else {
                0.0
            },
            batch: batch.into(),
            changes: (self.todays_settings()).map_or(0, |today| naming::changes(&today, settings)),
            ..Role::default()
        }
    }

    /// One keep-alive probe, with the silence that follows it.
    fn probe_energy(&self, until_next_s: f64) -> Option<RadioEnergy> {
        let probe = Burst {
            start_s: 0.0,
            end_s: self.link.as_ref().map_or(0.0, LinkSettings::round_trip_s),
            sent_bytes: HEADER_BYTES.into(),
            received_bytes: HEADER_BYTES.into(),
        };
        Some((self.models.radio.as_ref()?).energy(&[probe], Some(until_next_s)))
    }

    /// A request is modelled with the whole silence up to the next. Each probe pays for its own
    /// stretch of that silence, which leaves the request only the rest.
    fn spared_j(&self, batch: u32) -> f64 {
        let apart_s = self.every_s * f64::from(batch);
        let probes = ((apart_s / self.probe_every_s - 1e-9).ceil() - 1.0).max(0.0);
        let total_j = |until_next_s| self.probe_energy(until_next_s).map_or(0.0, |it| it.total_j);
        total_j(apart_s) - total_j(apart_s - probes * self.probe_every_s)
    }

    /// Adds the modelled energy and the slower client's times.
    pub fn model(&self, sample: &mut Sample, batch: f64) {
        if sample.fault.is_none() && sample.metrics.get(metric::TOTAL).is_some() {
            let models = Models {
                interval_s: Some(self.every_s * batch),
                ..self.models.clone()
            };
            transaction::model(sample, models.radio.as_ref(), &models);
        }
    }

    /// Turns a loopback sample into a guess at the link: good enough to pick leaders, not to rank them.
    pub fn project(&self, sample: &mut Sample) {
        if let (Some(link), Some(round_trips)) =
            (&self.link, sample.metrics.get(metric::ROUND_TRIPS))
        {
            let metrics = &mut sample.metrics;
            let transfer_s =
                |name, is_upload| link.transfer_s(metrics.get(name).unwrap_or(0.0), is_upload);
            let longer_s = round_trips * link.round_trip_s()
                + transfer_s(metric::SENT, true)
                + transfer_s(metric::RECEIVED, false);
            metrics.add(metric::TOTAL, longer_s);
            if metrics.get(metric::CONNECT).is_some() {
                metrics.add(metric::CLOSE, link.round_trip_s());
            }
        }
        self.model(sample, 1.0);
    }

    /// Without roles or screening.
    pub fn brief(&self) -> Brief {
        let energy = self.probe_energy(self.probe_every_s);
        let today = self.today.as_ref();
        Brief {
            objective: self.objective,
            screened_by: self.screens_by().0,
            policy: self.policy.name.clone(),
            every_s: self.every_s,
            ticket_lifetime_s: self.ticket_lifetime_s,
            connection_lifetime_s: self.connection_lifetime_s,
            battery_j: self.models.battery.map(|battery| battery.capacity_j),
            modelled_idle_w: Some(self.idle().power_w),
            probe: Probe {
                bytes: 2.0 * f64::from(HEADER_BYTES),
                modelled_energy_j: energy.map_or(0.0, |energy| energy.total_j),
                modelled_above_idle_j: energy.map_or(0.0, |energy| energy.above_idle_j),
            },
            is_local: self.link.is_none() && !self.has_remote_lab,
            assumptions: self.assumptions(),
            remarks: Vec::from_iter(
                today.and_then(|today| today.on_resumption(self.every_s, self.ticket_lifetime_s)),
            ),
            allowed: Allowed {
                versions: self.policy.allows.versions.clone(),
                ciphers: self.policy.allows.ciphers.clone(),
                groups: self.policy.allows.groups.clone(),
            },
            expects_client_auth: self.auths.contains(&Auth::Mutual)
                || today.is_some_and(|today| today.asks_for_certificate),
            ..Brief::default()
        }
    }

    pub(super) fn idle(&self) -> IdleDraw {
        IdleDraw::modelled(self.models.radio.as_ref(), self.models.board.as_ref())
    }
}
