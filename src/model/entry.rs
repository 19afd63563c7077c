//! The stream of facts that a run produces. Every output is built from this stream alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::sample::Sample;
use super::summary::{Environment, Warning};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Header {
    pub format: u32,
    pub plan: Plan,
    pub environment: Environment,
    /// The machine at the other end, where it is a lab.
    pub lab_environment: Option<Environment>,
    /// Keys, trust store and lab: the work done before the first sample.
    pub setup_s: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    /// The number of counted blocks, fixed before the first of them.
    Schedule {
        blocks: u32,
    },
    Sample(Sample),
    Warning(Warning),
    /// The run reached its end.
    End {
        elapsed_s: f64,
    },
}
