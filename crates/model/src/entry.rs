//! The stream of facts that a run produces. Every output is built from this stream alone.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use super::sample::Sample;
use super::summary::Environment;
use crate::warning::Warning;

/// The flags that shaped a run, by name and without secrets. A switch has no values.
pub type Flags = BTreeMap<String, Vec<String>>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Header {
    pub format: u32,
    /// The user's name for the device or build.
    pub label: Option<String>,
    /// The command that repeats the run, quoted for a shell and without secrets.
    #[serde(default)]
    pub repeat: String,
    #[serde(default)]
    pub flags: Flags,
    /// The energy models, the meter and the sync pattern, where the run had any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub energy: Option<serde_json::Value>,
    pub plan: Plan,
    pub environment: Environment,
    /// The machine at the other end, where it is a lab.
    pub lab_environment: Option<Environment>,
    /// Keys, trust store and lab: the work done before the first sample.
    #[serde(default)]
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
    /// A fact of one command's own, such as a window of load or a captured connection. Code makes
    /// it with [`Entry::of`] and reads it with [`Entry::read`].
    Record {
        kind: String,
        value: serde_json::Value,
    },
    /// The run reached its end.
    End {
        elapsed_s: f64,
    },
}
