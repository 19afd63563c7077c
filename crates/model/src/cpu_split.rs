//! Where a case's CPU time goes, as `run --explain` estimates it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::metric::{CLIENT_CPU, SERVER_CPU};
use super::summary::{CaseSummary, Source};

/// An estimate: one handshake's public-key operations, each timed alone, against the mean CPU.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CpuSplit {
    pub case: usize,
    pub source: Source,
    pub client: Shares,
    /// Null where the server's CPU was not measured, or is of another kind than this machine's.
    pub server: Option<Shares>,
    /// Work that could not be timed, and so is part of the rest.
    #[serde(default)]
    pub untimed: Vec<String>,
}

/// A part is 0 where the side does no such work, and null where it could not be timed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Shares {
    pub key_exchange_s: Option<f64>,
    pub signing_s: Option<f64>,
    pub verifying_s: Option<f64>,
    /// The side's mean CPU time, less the parts. Noise can make it negative.
    pub rest_s: Option<f64>,
}

impl CpuSplit {
    /// Works out each side's rest from what the case measured.
    pub fn against(self, case: &CaseSummary) -> Self {
        let server = self.server.zip(case.mean(SERVER_CPU));
        Self {
            client: self.client.of(case.mean(CLIENT_CPU)),
            server: server.map(|(shares, total_s)| shares.of(Some(total_s))),
            ..self
        }
    }
}

impl Shares {
    pub fn parts(&self) -> [Option<f64>; 3] {
        [self.key_exchange_s, self.signing_s, self.verifying_s]
    }

    fn of(self, total_s: Option<f64>) -> Self {
        let explained_s: f64 = self.parts().into_iter().flatten().sum();
        Self {
            rest_s: total_s.map(|total_s| total_s - explained_s),
            ..self
        }
    }
}
