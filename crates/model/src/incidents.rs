//! What a server did besides answering, whose time or bytes would pass for the cost of TLS.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::metric::incident::{
    AMPLIFICATION_WAITS, EARLY_REPLIES, EXCESS, FLOW_CONTROL_WAIT, GOAWAYS, REFUSED_STREAMS,
    RENEGOTIATIONS, RETRIES, RETRY_PACKETS,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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
    /// Connections that the server ended with GOAWAY.
    pub goaways: u64,
    /// Requests that the server turned away unread, and that were sent again.
    pub refused_streams: u64,
    /// QUIC handshakes in which the server had the client prove its address first.
    pub retry_packets: u64,
    /// QUIC handshakes in which the server's flight waited for the amplification limit.
    pub amplification_waits: u64,
    /// How long uploads waited for the server's flow-control window.
    pub flow_control_wait_s: f64,
}

impl Incidents {
    /// Each kind that happened, with its metric's name.
    pub fn counts(self) -> impl Iterator<Item = (&'static str, f64)> {
        let all = [
            (EXCESS, self.excess_bytes),
            (RENEGOTIATIONS, self.renegotiations),
            (EARLY_REPLIES, self.early_replies),
            (RETRIES, self.retried_requests),
            (GOAWAYS, self.goaways),
            (REFUSED_STREAMS, self.refused_streams),
            (RETRY_PACKETS, self.retry_packets),
            (AMPLIFICATION_WAITS, self.amplification_waits),
        ];
        (all.into_iter().map(|(name, count)| (name, count as f64)))
            .chain([(FLOW_CONTROL_WAIT, self.flow_control_wait_s)])
            .filter(|(_, amount)| *amount > 0.0)
    }
}

impl std::ops::AddAssign for Incidents {
    fn add_assign(&mut self, other: Self) {
        self.excess_bytes = self.excess_bytes.saturating_add(other.excess_bytes);
        self.renegotiations = self.renegotiations.saturating_add(other.renegotiations);
        self.early_replies = self.early_replies.saturating_add(other.early_replies);
        self.retried_requests = self.retried_requests.saturating_add(other.retried_requests);
        self.goaways = self.goaways.saturating_add(other.goaways);
        self.refused_streams = self.refused_streams.saturating_add(other.refused_streams);
        self.retry_packets = self.retry_packets.saturating_add(other.retry_packets);
        self.amplification_waits = self
            .amplification_waits
            .saturating_add(other.amplification_waits);
        self.flow_control_wait_s += other.flow_control_wait_s;
    }
}
