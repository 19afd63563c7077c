//! Counts of all that a capture holds, TCP or not.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Every packet of the file, whatever the filters.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Traffic {
    #[serde(flatten)]
    pub all: Volume,
    /// What is not TCP: `quic`, `dtls`, `udp`, `icmp`, `icmpv6`, `ip_fragment`, `unknown_link`,
    /// `without_time` or `other`.
    pub not_analysed: BTreeMap<Cow<'static, str>, Volume>,
    /// Connections that were ended while still open, because too many were.
    pub ended_early: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Volume {
    pub packets: u64,
    pub frame_bytes: u64,
}

impl Volume {
    pub(super) fn add(&mut self, frame_bytes: u32) {
        self.packets += 1;
        self.frame_bytes += u64::from(frame_bytes);
    }
}
