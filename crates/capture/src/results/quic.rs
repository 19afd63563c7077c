//! What a QUIC connection has beyond a TCP one. Doc comments here become its schema.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tlscost_model::trace::{BySender, Side};
use tlscost_tls::decrypt::quic::Version;

use crate::quic::packet::Kind;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Quic {
    /// As on the wire, such as `0x00000001`. Null if no long header was captured.
    pub version: Option<String>,
    /// What the server listed, if it refused the client's first version.
    pub versions_offered: Vec<String>,
    /// The server made the client prove its address first, which costs a round trip.
    pub retry: bool,
    /// The server's flight waited a round trip, since it was more than three times what the client
    /// had sent. Null where that cannot be told.
    pub amplification_limited: Option<bool>,
    /// Null where the server's answer could not be read.
    pub early_data_accepted: Option<bool>,
    /// QUIC's own packets, of which a datagram may hold several.
    pub packets: Packets,
    /// Those whose frames could not all be read, for want of keys or because they are damaged.
    pub unopened_packets: BySender,
    /// Datagrams that hold packets of more than one type.
    pub coalesced_datagrams: BySender,
    /// The pairs of addresses and ports on which it was seen. More than 1 after a migration.
    pub paths: u64,
    /// In Initial packets, and after a datagram's last packet.
    pub initial_padding_bytes: BySender,
    /// In all packets. Null unless all were opened.
    pub padding_bytes: Option<BySender>,
    /// The application's own bytes in streams and datagrams, with repeats counted once. Null without keys.
    pub application_bytes: Option<BySender>,
    /// Null without keys.
    pub key_updates: Option<u64>,
    /// The first CONNECTION_CLOSE that could be read.
    pub close: Option<Close>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(rename = "QuicPackets")]
pub struct Packets {
    pub initial: BySender,
    pub zero_rtt: BySender,
    pub handshake: BySender,
    pub one_rtt: BySender,
    pub retry: u64,
    pub version_negotiation: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "QuicClose")]
pub struct Close {
    pub by: Side,
    pub code: u64,
    /// The code is the application's, and not QUIC's.
    pub of_application: bool,
}

impl Quic {
    /// Such as "QUIC 1".
    pub fn name(&self) -> String {
        match self.version.as_deref() {
            Some("0x00000001") => "QUIC 1".to_owned(),
            Some("0x6b3343cf") => "QUIC 2".to_owned(),
            Some(other) => format!("QUIC {other}"),
            None => "QUIC".to_owned(),
        }
    }
}

impl Packets {
    pub(crate) fn count(&mut self, sender: Side, kind: Kind) {
        match kind {
            Kind::Initial => self.initial.add(sender, 1),
            Kind::ZeroRtt => self.zero_rtt.add(sender, 1),
            Kind::Handshake => self.handshake.add(sender, 1),
            Kind::OneRtt => self.one_rtt.add(sender, 1),
            Kind::Retry => self.retry += 1,
            Kind::VersionNegotiation => self.version_negotiation += 1,
            Kind::Unknown => {}
        }
    }
}

pub(crate) fn version_id(version: Version) -> String {
    format!("0x{:08x}", version.0)
}
