//! What `advise` was asked, and what it answers.

use std::collections::BTreeMap;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tlscost_model::settings::{Settings, Version};
use tlscost_model::summary::{Comparison, Source};
use tlscost_model::units::format_amount;

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
#[serde(rename_all = "kebab-case")]
pub enum Objective {
    #[default]
    Time,
    Bytes,
    // From a meter.
    Energy,
    // What `--minimise energy` means without a meter.
    #[value(skip)]
    ModelledEnergy,
    ClientCpu,
    ServerCpu,
    Memory,
}

impl Objective {
    pub const ALL: [Self; 7] = [
        Self::Time,
        Self::Bytes,
        Self::Energy,
        Self::ModelledEnergy,
        Self::ClientCpu,
        Self::ServerCpu,
        Self::Memory,
    ];

    /// Its key in [`Ranked::per_transaction`].
    pub fn key(self) -> &'static str {
        match self {
            Self::Time => "time_s",
            Self::Bytes => "data_bytes",
            Self::Energy => "energy_j",
            Self::ModelledEnergy => "modelled_energy_j",
            Self::ClientCpu => "client_cpu_s",
            Self::ServerCpu => "server_cpu_s",
            Self::Memory => "heap_peak_bytes",
        }
    }

    pub fn noun(self) -> &'static str {
        match self {
            Self::Time => "time",
            Self::Bytes => "data",
            Self::Energy => "measured energy",
            Self::ModelledEnergy => "modelled energy",
            Self::ClientCpu => "client CPU",
            Self::ServerCpu => "server CPU",
            Self::Memory => "memory",
        }
    }

    pub fn format(self, value: f64) -> String {
        format_amount(self.key(), value)
    }
}

/// All that turns the confirming samples into advice. It is saved with them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Brief {
    pub objective: Objective,
    pub screened_by: Objective,
    pub policy: String,
    pub every_s: f64,
    pub ticket_lifetime_s: f64,
    pub connection_lifetime_s: f64,
    pub battery_j: Option<f64>,
    /// What the modelled radio and device draw between transactions. Some result files lack it.
    pub modelled_idle_w: Option<f64>,
    pub probe: Probe,
    /// Both ends are on this machine, with no link between them.
    pub is_local: bool,
    pub assumptions: Vec<String>,
    /// What the answer must say about the real server.
    pub remarks: Vec<String>,
    pub allowed: Allowed,
    /// The real server asks for a client's certificate, or the user named that as a kind to consider.
    pub expects_client_auth: bool,
    /// One for each case of the plan.
    pub roles: Vec<Role>,
    pub screened: Vec<Screened>,
}

/// What the policy lets a server accept from its other clients.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Allowed {
    pub versions: Vec<Version>,
    pub ciphers: Vec<String>,
    pub groups: Vec<String>,
}

/// One TCP keep-alive probe and its answer.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Probe {
    pub bytes: f64,
    pub modelled_energy_j: f64,
    pub modelled_above_idle_j: f64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    /// The policy allows it, and it suits the schedule.
    pub is_candidate: bool,
    /// A candidate's place in the order of the policy's lists.
    pub place_in_policy: usize,
    /// How many of the real server's version, suite, group and key it changes.
    pub changes: usize,
    pub purposes: Vec<Purpose>,
    /// The case with a full handshake, and the one with reuse, whose difference a fresh start costs.
    pub fresh_start: Option<(usize, usize)>,
    /// The share of its requests that start afresh.
    pub fresh_share: f64,
    /// Keep-alive probes for each of its requests, on average.
    pub probes: f64,
    /// What the real server adds to the lab's bytes for each of its requests, on average.
    pub extra_bytes: f64,
    /// What a request is modelled with of its tail and promotion, but is spared by the probes.
    pub spared_j: f64,
    /// How many transactions one request carries.
    pub batch: f64,
}

/// Why a case was measured, other than to win.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Plaintext,
    CommonDefault,
    /// What the user's server does today, rebuilt in the lab.
    Today,
    PostQuantum,
    Batched,
    /// Today's settings with one of them changed.
    SingleChange,
}

/// What a cheaper configuration may give up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Protection {
    PostQuantum,
    ForwardSecrecy,
    /// 0-RTT data can be replayed.
    Replay,
    ClientAuthentication,
    Tls13,
}

/// What the schedule comes to in a day, on average.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub struct Counts {
    /// Fewer than the transactions where those are batched.
    pub requests: f64,
    /// TCP connections opened.
    pub connections: f64,
    pub full_handshakes: f64,
    pub resumptions: f64,
    /// TCP keep-alive probes.
    pub probes: f64,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Screened {
    pub name: String,
    /// In the unit of `screened_by`: measured on loopback, then modelled for the link and the schedule.
    pub estimate: f64,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Advised {
    /// Its cases are the plaintext baselines, then the confirmed candidates, best first.
    #[serde(flatten)]
    pub comparison: Comparison,
    pub advice: Advice,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Advice {
    pub minimise: Objective,
    pub policy: String,
    pub every_s: f64,
    pub assumptions: Vec<String>,
    /// The confirmed candidates. The first is the advice.
    pub ranking: Vec<Ranked>,
    /// What was measured only to compare with.
    pub references: Vec<Ranked>,
    /// Lines for `nginx`, `apache` and `openssl` that set up the advice.
    pub configuration: BTreeMap<String, Vec<String>>,
    /// What is minimised, unless that needs a meter.
    pub screened_by: Objective,
    /// Every candidate, best first.
    pub screened: Vec<Screened>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Ranked {
    /// Its id in `cases`, if it is there.
    pub case: Option<usize>,
    pub name: String,
    pub settings: Settings,
    pub purposes: Vec<Purpose>,
    /// With its share of fresh handshakes and keep-alive probes. `energy_j` rests on a meter alone,
    /// and `modelled_energy_j` on models alone.
    pub per_transaction: BTreeMap<String, f64>,
    pub per_day: BTreeMap<String, f64>,
    pub counts_per_day: Counts,
    /// What it lacks of the protection of today's settings, or else of the common default.
    pub gives_up: Vec<Protection>,
    pub bytes_per_month: Option<f64>,
    /// By the meter's joules, with the idle power that it saw.
    pub battery_life_s: Option<f64>,
    /// By the models' joules, with what the radio and the device draw while idle.
    pub modelled_battery_life_s: Option<f64>,
    /// It cannot be told apart from the cheapest.
    pub tied: bool,
    /// No other candidate is at least as good on every count.
    pub unbeaten: bool,
    /// Always modelled: the schedule is worked out from measured transactions, not lived through.
    pub source: Source,
}

impl Ranked {
    pub fn value(&self, objective: Objective) -> Option<f64> {
        self.per_transaction.get(objective.key()).copied()
    }

    /// For sorting: one that lacks the figure comes last.
    pub fn cost(&self, objective: Objective) -> f64 {
        self.value(objective).unwrap_or(f64::INFINITY)
    }

    /// The battery's life by each kind of joules that there is, with the word for that kind.
    pub fn battery_lives(&self) -> impl Iterator<Item = (&'static str, f64)> {
        [
            ("measured", self.battery_life_s),
            ("modelled", self.modelled_battery_life_s),
        ]
        .into_iter()
        .filter_map(|(kind, life_s)| Some((kind, life_s?)))
    }
}
