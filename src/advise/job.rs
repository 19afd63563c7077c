//! The job that the user described, and what its schedule asks of each kind of connection.

use crate::energy::radio::Radio;
use crate::energy::{Models, transaction};
use crate::model::advise::{Brief, Objective, Probe, Role};
use crate::model::sample::{Burst, Sample};
use crate::model::settings::link::{HEADER_BYTES, LinkSettings};
use crate::model::settings::{Auth, Connection, Direction, Settings};
use crate::model::summary::Warning;
use crate::model::{UsageError, metric};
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
}

impl Job {
    /// Every possible combination of `tls`, with the job's payload.
    pub fn expand(&self, tls: TlsChoices) -> Result<Vec<Settings>, UsageError> {
        let choices = Choices {
            tls,
            sizes: vec![self.size],
            directions: vec![self.direction],
            ..Choices::default()
        };
        let (cases, _) = plan::expand(&choices)?;
        Ok(cases.into_iter().map(|case| case.settings).collect())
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
                "meter_sees_lab",
                "The meter also sees the lab server, which runs on this machine. To measure the \
                 client alone, run `tlscost serve` elsewhere and give --lab.",
            ),
            (
                self.link.is_some(),
                "meter_misses_radio",
                "An emulated link has no radio for the meter to see. For the radio's energy, give \
                 --lab across the real link in place of the link flags, or leave out --meter.",
            ),
        ];
        (all.into_iter())
            .filter(|(holds, ..)| *holds && self.meter.is_some())
            .map(|(_, code, message)| Warning::new(code, message))
            .collect()
    }

    /// The kinds that the schedule leaves some use for.
    pub fn connections(&self) -> Vec<Connection> {
        let all = [
            Connection::Full,
            Connection::Resumed,
            Connection::EarlyData,
            Connection::KeptAlive,
        ];
        let is_useful = |kind: &Connection| match kind {
            Connection::Full => true,
            Connection::EarlyData if !self.is_replay_safe => false,
            _ => self.role(*kind, 1).fresh_share < 1.0,
        };
        all.into_iter().filter(is_useful).collect()
    }

    /// The schedule's part in a role, where one request carries `batch` transactions.
    pub fn role(&self, connection: Connection, batch: u32) -> Role {
        let apart_s = self.every_s * f64::from(batch);
        let (lifetime_s, probes) = match connection {
            Connection::Full => (f64::INFINITY, 0.0),
            Connection::Resumed | Connection::EarlyData => (self.ticket_lifetime_s, 0.0),
            Connection::KeptAlive => (
                self.connection_lifetime_s,
                (apart_s / self.probe_every_s).ceil() - 1.0,
            ),
        };
        Role {
            fresh_share: (apart_s / lifetime_s).min(1.0),
            probes,
            batch: batch.into(),
            ..Role::default()
        }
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
        let probe = Burst {
            start_s: 0.0,
            end_s: self.link.as_ref().map_or(0.0, LinkSettings::round_trip_s),
            sent_bytes: HEADER_BYTES.into(),
            received_bytes: HEADER_BYTES.into(),
        };
        let energy = |radio: &Radio| radio.energy(&[probe], Some(self.probe_every_s)).total_j;
        Brief {
            objective: self.objective,
            screened_by: self.screens_by().0,
            policy: self.policy.name.clone(),
            every_s: self.every_s,
            ticket_lifetime_s: self.ticket_lifetime_s,
            connection_lifetime_s: self.connection_lifetime_s,
            battery_j: self.models.battery.map(|battery| battery.capacity_j),
            probe: Probe {
                bytes: 2.0 * f64::from(HEADER_BYTES),
                modelled_energy_j: self.models.radio.as_ref().map_or(0.0, energy),
            },
            assumptions: self.assumptions(),
            ..Brief::default()
        }
    }

    fn assumptions(&self) -> Vec<String> {
        let mut all = vec![
            format!(
                "Policy: {}.",
                self.policy.source.as_ref().unwrap_or(&self.policy.name)
            ),
            format!(
                "A transaction comes every {} (--every).",
                span(self.every_s)
            ),
            format!(
                "A ticket lasts {} (--ticket-lifetime), and then a full handshake is needed.",
                span(self.ticket_lifetime_s)
            ),
            format!(
                "A held connection lasts {} (--connection-lifetime), with a TCP keep-alive probe after each {} of silence (--keepalive).",
                span(self.connection_lifetime_s),
                span(self.probe_every_s)
            ),
            match self.models.cpu_scale {
                Some(scale) => format!(
                    "The client's CPU is modelled as {scale} times slower than this machine's (--cpu-scale)."
                ),
                None => "The client's CPU is this machine's (--cpu-scale).".to_owned(),
            },
        ];
        all.extend(
            self.chain_size.is_none().then(|| {
                "The server sends one certificate, with no chain (--chain-size).".to_owned()
            }),
        );
        all.extend((!self.is_replay_safe).then(|| {
            "The request may not be replayed, so 0-RTT is left out (--replay-safe).".to_owned()
        }));
        all.extend(self.link.is_none().then(|| {
            let path = if self.has_remote_lab {
                "the way to the lab"
            } else {
                "loopback"
            };
            format!("No link is emulated: figures are for {path}, without packet headers, but for those that open, close and probe a connection (--link).")
        }));
        all.extend(self.meter.as_ref().map(|meter| {
            format!(
                "Measured energy is from {meter}, less idle, over transactions that follow each \
                 other at once. It holds no radio tail and no keep-alive probes."
            )
        }));
        all.extend(self.models.radio.as_ref().map(Radio::describe));
        let lacks_board = self.models.radio.is_some() && self.models.board.is_none();
        all.extend(lacks_board.then(|| {
            "Modelled energy is the radio's alone, without the CPU's (--device).".to_owned()
        }));
        all
    }
}

/// In the largest unit that states it exactly, as a flag would take it.
fn span(seconds: f64) -> String {
    let units = [(86_400.0, "d"), (3600.0, "h"), (60.0, "min")];
    let (scale, unit) = units
        .into_iter()
        .find(|(scale, _)| seconds % scale == 0.0)
        .unwrap_or((1.0, "s"));
    format!("{}{unit}", seconds / scale)
}
