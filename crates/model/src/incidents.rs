//! What a server did besides answering, whose time or bytes would pass for the cost of TLS.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::metric::incident::{EARLY_REPLIES, EXCESS, RENEGOTIATIONS, RETRIES};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Incidents {
    /// Payload that came after the end of a reply.
    pub excess_bytes: u64,
    /// Handshakes that the server asked for after a connection's first.
    pub renegotiations: u64,
    /// Replies that were whole before the server had the whole upload.
    pub early_replies: u64,
    /// Requests that were sent again, since the server had closed a reused connection.
    pub retried_requests: u64,
}

impl Incidents {
    /// Each kind that happened, with its metric's name.
    pub fn counts(self) -> impl Iterator<Item = (&'static str, f64)> {
        let all = [
            (EXCESS, self.excess_bytes),
            (RENEGOTIATIONS, self.renegotiations),
            (EARLY_REPLIES, self.early_replies),
            (RETRIES, self.retried_requests),
        ];
        let happened = all.into_iter().filter(|(_, count)| *count > 0);
        happened.map(|(name, count)| (name, count as f64))
    }
}

impl std::ops::AddAssign for Incidents {
    fn add_assign(&mut self, other: Self) {
        self.excess_bytes = self.excess_bytes.saturating_add(other.excess_bytes);
        self.renegotiations = self.renegotiations.saturating_add(other.renegotiations);
        self.early_replies = self.early_replies.saturating_add(other.early_replies);
        self.retried_requests = self.retried_requests.saturating_add(other.retried_requests);
    }
}
