//! Adds up what a candidate costs: how often each step comes, times its price.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tlscost_energy::board::Board;
use tlscost_energy::radio::Radio;
use tlscost_model::sample::Burst;
use tlscost_model::settings::{Connection, Settings};
use tlscost_predict::Level;
use tlscost_predict::calendar::{self, Rate, Reuse, Step, Timetable, Unfit};

use super::catalogue::{Figures, Route};
use super::latency::{self, Class};
use super::limits::Limit;
use super::measured::Basis;
use super::{Catalogue, MONTH_S, Scenario};
use crate::commands::advise::summary::Objective;

/// The share of the transactions that may take longer than the latency.
pub const SLOW_SHARE: f64 = 0.01;
/// Jobs' lengths are rounded to this part of the shortest period, so that candidates share calendars.
const GRAIN: f64 = 1.0 / 64.0;

/// The route that each job takes.
pub type Candidate = Vec<usize>;

/// What the battery and the data are spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Part {
    Sleep,
    /// The radio's way up before a job, and its tail after it.
    WakeUps,
    /// Opening and closing connections.
    Handshakes,
    /// In energy, the whole request and its reply.
    Payload,
    /// The bytes that packets, records and the protocol add to the payload.
    Headers,
    /// With their own wake-ups.
    KeepAlives,
}

impl Part {
    pub const ALL: [Self; 6] = [
        Self::Sleep,
        Self::WakeUps,
        Self::Handshakes,
        Self::Payload,
        Self::Headers,
        Self::KeepAlives,
    ];
}

/// What a candidate takes in each second of the long run.
#[derive(Clone, Debug, Default)]
pub struct Ledger {
    /// By [`Part`]. None without a model.
    pub watts: Option<[f64; 6]>,
    pub bytes_per_s: [f64; 6],
    /// The time that its transactions take.
    pub time_share: f64,
    pub client_cpu_share: f64,
    /// None unless each of its steps was measured.
    pub server_cpu_share: Option<f64>,
    pub rough_server_cpu_share: f64,
    pub transactions_per_s: f64,
    pub wake_ups_per_s: f64,
    /// Each kind of step, its price, and how often it comes.
    pub steps: Vec<(Step, usize, f64)>,
    pub latency_s: f64,
    pub ram_bytes: Option<f64>,
    pub battery_life_s: Option<f64>,
    pub cores: Option<f64>,
    /// For a service: the cores that `latency_s` is worked out for.
    pub queue_cores: Option<f64>,
    /// Within the limit on cores the queue would have no end, so `queue_cores` is more than that.
    pub is_overloaded: bool,
    /// The parts of its transactions' joules and of its server's CPU time that the user measured.
    /// None without such a measurement.
    pub metered_share: Option<f64>,
    pub watched_share: Option<f64>,
    pub is_confirmed: bool,
}

impl Ledger {
    pub fn bytes_per_month(&self) -> f64 {
        self.bytes_per_s.iter().sum::<f64>() * MONTH_S
    }

    /// For one transaction, on average. Sleep belongs to none.
    pub fn value(&self, objective: Objective) -> Option<f64> {
        let per_s = match objective {
            Objective::Memory => return self.ram_bytes,
            Objective::Time => self.time_share,
            Objective::Bytes => self.bytes_per_s.iter().sum(),
            Objective::Energy => return None,
            Objective::ModelledEnergy => self.watts?[1..].iter().sum(),
            Objective::ClientCpu => self.client_cpu_share,
            Objective::ServerCpu => self.server_cpu_share?,
        };
        Some(per_s / self.transactions_per_s)
    }

    pub fn energy_basis(&self) -> Option<Basis> {
        (self.watts).map(|_| Basis::of(self.metered_share, Basis::Modelled))
    }

    pub fn server_cpu_basis(&self) -> Option<Basis> {
        (self.server_cpu_share).map(|_| Basis::of(self.watched_share, Basis::Lab))
    }

    /// Whether the user measured this figure of it.
    pub fn is_measured(&self, objective: Objective) -> bool {
        match objective {
            Objective::ModelledEnergy => self.energy_basis() == Some(Basis::Measured),
            Objective::ServerCpu => self.server_cpu_basis() == Some(Basis::Measured),
            _ => false,
        }
    }

    pub fn per_s(&self, is_wanted: impl Fn(Step) -> bool) -> f64 {
        let wanted = self.steps.iter().filter(|(step, ..)| is_wanted(*step));
        wanted.fold(0.0, |sum, (.., per_s)| sum + per_s)
    }
}

type Calendar = Result<Rc<[Rate]>, Unfit>;

/// Works out ledgers under one scenario, and remembers what candidates share.
pub struct Reckoner<'a> {
    pub scenario: &'a Scenario,
    pub catalogue: &'a Catalogue,
    /// Before anything is measured, the rough figures stand in for the server's CPU.
    pub is_screening: bool,
    /// By path, with the idle power.
    radios: Vec<(Option<Radio>, f64)>,
    /// By price and level.
    joules: Vec<[OnceCell<(f64, f64)>; 3]>,
    calendars: RefCell<HashMap<Timetable, Calendar>>,
}

impl<'a> Reckoner<'a> {
    pub fn new(scenario: &'a Scenario, catalogue: &'a Catalogue) -> Self {
        let with_idle = |radio: Option<Radio>| {
            let idle_w = scenario.idle(radio.as_ref()).power_w;
            (radio, idle_w)
        };
        let radios = scenario.paths.iter().map(|path| scenario.radio(path));
        Self {
            scenario,
            catalogue,
            is_screening: false,
            radios: radios.map(with_idle).collect(),
            joules: vec![Default::default(); catalogue.prices.len()],
            calendars: RefCell::default(),
        }
    }

    pub fn screening(self) -> Self {
        Self {
            is_screening: true,
            ..self
        }
    }

    /// The same candidates under other assumptions.
    pub fn under<'b>(&'b self, scenario: &'b Scenario) -> Reckoner<'b> {
        Reckoner {
            is_screening: self.is_screening,
            calendars: self.calendars.clone(),
            ..Reckoner::new(scenario, self.catalogue)
        }
    }

    /// Of the job that comes most often.
    pub fn main_route(&self, candidate: &[usize]) -> &'a Route {
        &self.catalogue.routes[candidate[self.scenario.main_job()]]
    }

    pub fn radio(&self, candidate: &[usize]) -> Option<&Radio> {
        self.radios[self.path(candidate)].0.as_ref()
    }

    pub fn radio_of(&self, settings: &Settings) -> Option<&Radio> {
        self.radios[self.scenario.path_of(settings)?].0.as_ref()
    }

    fn path(&self, candidate: &[usize]) -> usize {
        (self.scenario.path_of(&self.main_route(candidate).settings)).unwrap_or_default()
    }

    pub fn ledger(&self, candidate: &[usize], level: Level) -> Result<Ledger, Unfit> {
        let (scenario, catalogue) = (self.scenario, self.catalogue);
        let (radio, idle_w) = &self.radios[self.path(candidate)];
        let radio = radio.as_ref();
        let (mut ledger, mut watts) = (Ledger::default(), [0.0; 6]);
        watts[Part::Sleep as usize] = *idle_w;
        let mut metered_w = 0.0;
        for rate in self.rates(candidate)?.iter() {
            // A channel has the number of its first job.
            let (Step::Job(job, _) | Step::Probe(job)) = rate.step;
            let route = &catalogue.routes[candidate[job]];
            let Some(price) = route.price_of(rate.step) else {
                continue;
            };
            let figures = |price: usize| catalogue.prices[price].at(level);
            let with_metered = |price: usize| {
                *self.joules[price][level as usize]
                    .get_or_init(|| self.traffic_joules(&catalogue.prices[price], level, radio))
            };
            let joules = |price: usize| with_metered(price).0;
            let rest_s = rate.until_next_s.map(|it| it - figures(price).length_s());
            let rest = (radio.zip(rest_s))
                .map(|(radio, rest_s)| radio.energy(&[Burst::default()], Some(rest_s.max(0.0))));
            let rest_j = rest.map_or(0.0, |rest| rest.above_idle_j);
            let (rest_j, metered_j) = self.wake_up_joules(&catalogue.prices[price], radio, rest_j);
            metered_w += rate.per_s * (metered_j + with_metered(price).1);
            if rest.is_some_and(|rest| rest.promotion_j > 0.0) {
                ledger.wake_ups_per_s += rate.per_s;
            }
            let mut add = |part: Part, joules: f64, bytes: f64| {
                watts[part as usize] += rate.per_s * joules;
                ledger.bytes_per_s[part as usize] += rate.per_s * bytes;
            };
            let bytes = figures(price).bytes();
            let request = route.price_of(Step::Job(job, Connection::KeptAlive));
            match (rate.step, request) {
                (Step::Job(..), Some(request)) => {
                    let (all, payload) = (figures(request).bytes(), scenario.jobs[job].size_bytes);
                    add(Part::WakeUps, rest_j, 0.0);
                    let request_j = joules(request).min(joules(price));
                    add(Part::Handshakes, joules(price) - request_j, bytes - all);
                    add(Part::Payload, request_j, payload as f64);
                    add(Part::Headers, 0.0, all - payload as f64);
                }
                _ => add(Part::KeepAlives, joules(price) + rest_j, bytes),
            }
            match ledger.steps.iter_mut().find(|it| it.0 == rate.step) {
                Some((.., per_s)) => *per_s += rate.per_s,
                None => ledger.steps.push((rate.step, price, rate.per_s)),
            }
        }
        let has_cpu = scenario.models.board.as_ref().and_then(Board::thread_w);
        let is_metered = catalogue.calibration.has_energy();
        ledger.watts = (radio.is_some() || has_cpu.is_some() || is_metered).then_some(watts);
        ledger.metered_share = is_metered.then(|| metered_w / watts[1..].iter().sum::<f64>());
        let battery = scenario.models.battery.filter(|_| !scenario.is_service());
        ledger.battery_life_s =
            (battery.zip(ledger.watts)).and_then(|(it, watts)| it.times(watts.iter().sum()));
        ledger.ram_bytes = self.ram_bytes(candidate);
        self.add_times(&mut ledger, radio, level);
        Ok(ledger)
    }

    fn add_times(&self, ledger: &mut Ledger, radio: Option<&Radio>, level: Level) {
        let (mut server_cpu, mut times) = (Some(0.0), Vec::new());
        let (calibration, mut watched, mut classes) =
            (&self.catalogue.calibration, 0.0, Vec::new());
        let mut screened = 0.0;
        ledger.transactions_per_s = ledger.per_s(|step| matches!(step, Step::Job(..)));
        ledger.is_confirmed = true;
        let asleep = ledger.wake_ups_per_s / ledger.per_s(|_| true);
        let wake_s = radio.map_or(0.0, Radio::wake_s);
        for &(step, price, per_s) in &ledger.steps {
            let price = &self.catalogue.prices[price];
            let (figures, lab_s) = (price.at(level), price.server_cpu_s.map(|it| it.at(level)));
            let measured = calibration.server_cpu_s(price, lab_s);
            let rough_s = calibration.server_cpu_s(price, Some(price.rough_server_cpu_s));
            screened += per_s * rough_s.unwrap_or_default();
            watched += per_s * price.watched_cpu_s.unwrap_or_default();
            ledger.client_cpu_share += per_s * figures.client_cpu_s;
            ledger.rough_server_cpu_share += per_s * price.rough_server_cpu_s;
            server_cpu = (server_cpu.zip(measured)).map(|(sum, it)| sum + per_s * it);
            if let Step::Job(..) = step {
                ledger.is_confirmed &= price.case.is_some();
                ledger.time_share += per_s * (figures.time_s + asleep * wake_s);
                times.push((figures.time_s, per_s / ledger.transactions_per_s));
                classes.push(Class::new(
                    price,
                    per_s,
                    measured.or(rough_s).unwrap_or_default(),
                ));
            }
        }
        ledger.server_cpu_share = match self.is_screening {
            true => Some(screened),
            false => server_cpu,
        };
        ledger.cores = (ledger.server_cpu_share.zip(self.scenario.fleet())).map(|(a, b)| a * b);
        ledger.watched_share =
            (calibration.application_cpu_s.and(ledger.server_cpu_share)).map(|all| watched / all);
        let limit = self.scenario.limits.get(&Limit::Cores).copied();
        ledger.queue_cores = (self.scenario.is_service()).then(|| latency::cores(&classes, limit));
        ledger.is_overloaded = limit.zip(ledger.queue_cores).is_some_and(|(a, b)| a != b);
        ledger.latency_s = match ledger.queue_cores {
            Some(cores) => latency::percentile_s(&classes, cores),
            None => slow_s(times) + wake_s * f64::from(asleep > SLOW_SHARE),
        };
    }

    /// Of the radio and of the device: above idle, from its first packet to its last.
    pub fn modelled_joules(&self, figures: &Figures, radio: Option<&Radio>) -> (f64, f64) {
        let of_radio = radio.map_or(0.0, |radio| {
            let lasting = |start_s, end_s| Burst {
                start_s,
                end_s,
                ..Burst::default()
            };
            let busy = Burst {
                sent_bytes: figures.sent_bytes as u64,
                received_bytes: figures.received_bytes as u64,
                ..lasting(0.0, figures.busy_s)
            };
            let mut energy = radio.energy(&[busy], Some(0.0));
            for &(pause_s, count) in &figures.pauses {
                let pause =
                    radio.energy(&[lasting(0.0, 0.0), lasting(pause_s, pause_s)], Some(0.0));
                energy.above_idle_j += count * pause.above_idle_j;
            }
            energy.traffic_s = figures.length_s();
            (radio.while_computing(energy, figures.handshake_cpu_s)).above_idle_j
        });
        let of_board = self.scenario.models.board.as_ref().map_or(0.0, |board| {
            board.thread_w().unwrap_or(0.0) * figures.client_cpu_s
                + board.awake_j(figures.length_s())
        });
        (of_radio, of_board)
    }

    /// The handshake of one connection, beside the others that are held.
    fn ram_bytes(&self, candidate: &[usize]) -> Option<f64> {
        let (mut held, mut most) = (0.0, 0.0_f64);
        for job in (0..candidate.len()).filter(|job| channel(candidate, *job) == *job) {
            let route = &self.catalogue.routes[candidate[job]];
            let (memory, is_held) = (route.memory?, route.connection() == Connection::KeptAlive);
            let settled = memory.settled_bytes * f64::from(is_held);
            (held, most) = (held + settled, most.max(memory.peak_bytes - settled));
        }
        let board = self.scenario.models.board.as_ref();
        Some(held + most + board.and_then(|it| it.library_static_bytes).unwrap_or(0) as f64)
    }

    fn rates(&self, candidate: &[usize]) -> Calendar {
        if self.scenario.is_service() {
            return Ok(self.service_rates(candidate));
        }
        let timetable = self.timetable(candidate);
        let mut calendars = self.calendars.borrow_mut();
        let entry = calendars.entry(timetable);
        (entry.or_insert_with_key(|it| it.rates().map(Rc::from))).clone()
    }

    fn timetable(&self, candidate: &[usize]) -> Timetable {
        let (scenario, time) = (self.scenario, Duration::from_secs_f64);
        let periods = scenario.jobs.iter().map(|job| job.every_s.unwrap_or(1.0));
        let grain_s = GRAIN * periods.clone().fold(scenario.probe_every_s(), f64::min);
        let (mut jobs, mut channels) = (Vec::new(), Vec::new());
        for (job, every_s) in periods.enumerate() {
            let route = &self.catalogue.routes[candidate[job]];
            let request = route.price_of(Step::Job(job, Connection::KeptAlive));
            let busy_s = request.map_or(0.0, |it| self.catalogue.prices[it].median.length_s());
            jobs.push(calendar::Job {
                every: time(every_s),
                channel: channel(candidate, job),
                busy: time((busy_s / grain_s).floor() * grain_s),
            });
            channels.push(match route.connection() {
                _ if channel(candidate, job) != job => Reuse::Nothing,
                Connection::Full => Reuse::Nothing,
                Connection::KeptAlive => Reuse::Connection {
                    lifetime: time(scenario.connection_lifetime_s),
                    probe_every: route.probe.map(|_| time(scenario.probe_every_s())),
                },
                Connection::Resumed | Connection::EarlyData => Reuse::Ticket {
                    lifetime: time(scenario.schedule(job).ticket_s(&route.settings)),
                },
            });
        }
        Timetable { jobs, channels }
    }

    /// The first request of a connection pays for it.
    fn service_rates(&self, candidate: &[usize]) -> Rc<[Rate]> {
        let first = 1.0 / self.scenario.requests_per_connection();
        let rates = self.scenario.rates().into_iter().enumerate();
        let rates = rates.flat_map(|(job, per_s)| {
            let resumes = self.catalogue.routes[candidate[job]].connection().resumes();
            let resumed = self.scenario.traffic.resumed_share.filter(|_| resumes);
            let resumed = first * resumed.unwrap_or(0.0);
            let shares = [
                (Connection::Full, first - resumed),
                (Connection::Resumed, resumed),
                (Connection::KeptAlive, 1.0 - first),
            ];
            shares.map(|(connection, share)| Rate {
                step: Step::Job(job, connection),
                until_next_s: None,
                per_s: share * per_s,
            })
        });
        rates.filter(|rate| rate.per_s > 0.0).collect()
    }
}

/// Jobs on one route share a channel, which has the number of the first of them.
pub fn channel(candidate: &[usize], job: usize) -> usize {
    (candidate.iter().position(|route| *route == candidate[job])).unwrap_or(job)
}

/// Of times with their shares: the one that all but the slowest end within.
fn slow_s(mut times: Vec<(f64, f64)>) -> f64 {
    times.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut slower = 0.0;
    let found = times.into_iter().find(|(_, share)| {
        slower += share;
        slower > SLOW_SHARE * (1.0 + 1e-9)
    });
    found.map_or(0.0, |(time_s, _)| time_s)
}
