//! The emulated link that a case runs over.

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::LinkSettings;
use super::dimension::ValueError;
use super::{IpVersion, Transport};
use crate::units::{parse_duration, parse_quantity};

/// IPv4's and TCP's headers, with the timestamp option.
pub const HEADER_BYTES: u32 = 52;
/// IPv4's and UDP's headers.
pub const UDP_HEADER_BYTES: u32 = 28;
/// What IPv6's header has over IPv4's.
pub const IPV6_EXTRA_BYTES: u32 = 20;
/// RFC 8200 section 5.
pub const LEAST_IPV6_MTU: u32 = 1280;
pub const DEFAULT_MTU: u32 = 1500;
/// RFC 6928.
pub const DEFAULT_INITCWND: u32 = 10;
pub const DEFAULT_CONGESTION: &str = "cubic";
/// The default queue holds one round trip's worth of bytes, or this many full packets if more.
const LEAST_DEFAULT_QUEUE: u32 = 100;
/// Linux's retransmission time-out is the round trip and at least this much.
pub const LEAST_RETRANSMISSION_S: f64 = 0.2;
pub const MAX_DELAY_S: f64 = 60.0;

/// Below this round trip, a wait for the window cannot be told from a sender's own pauses.
pub const LEAST_TELLING_ROUND_TRIP_S: f64 = 0.005;
/// A window that keeps the bandwidth busy for more of the round trip than this hides the wait.
const BUSY_SHARE: f64 = 0.5;

const RATE_UNITS: [(&str, f64); 3] = [("kbit", 1e3), ("Mbit", 1e6), ("Gbit", 1e9)];

/// A link between the client and the main one, as from a watch to its phone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FirstHop {
    /// The preset's name.
    pub hop: String,
    pub hop_rtt_s: f64,
    pub hop_down_bits_per_s: Option<f64>,
    pub hop_up_bits_per_s: Option<f64>,
    pub hop_loss: f64,
    pub hop_jitter_s: f64,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum LinkMode {
    /// Real TCP, packet by packet, between network namespaces
    #[default]
    Packet,
    /// A relay that delays and paces the bytes; it needs no namespaces
    Stream,
}

impl LinkSettings {
    pub fn bandwidth(&self) -> Bandwidth {
        Bandwidth {
            down: self.down_bits_per_s,
            up: self.up_bits_per_s,
        }
    }

    pub fn set_bandwidth(&mut self, bandwidth: Bandwidth) {
        (self.down_bits_per_s, self.up_bits_per_s) = (bandwidth.down, bandwidth.up);
    }

    /// Over both hops.
    pub fn round_trip_s(&self) -> f64 {
        self.rtt_s + self.first_hop.as_ref().map_or(0.0, |hop| hop.hop_rtt_s)
    }

    /// The share of packets that cross both hops.
    pub fn delivery(&self) -> f64 {
        (1.0 - self.loss) * (1.0 - self.first_hop.as_ref().map_or(0.0, |hop| hop.hop_loss))
    }

    /// How long `bytes` occupy the narrower hop.
    pub fn transfer_s(&self, bytes: f64, is_upload: bool) -> f64 {
        let hop = self.first_hop.as_ref();
        let rates = if is_upload {
            [
                self.up_bits_per_s,
                hop.and_then(|hop| hop.hop_up_bits_per_s),
            ]
        } else {
            [
                self.down_bits_per_s,
                hop.and_then(|hop| hop.hop_down_bits_per_s),
            ]
        };
        8.0 * bytes / rates.into_iter().flatten().fold(f64::INFINITY, f64::min)
    }

    /// The longest wait in the queue of a hop that takes `packet_s` over a full packet.
    pub fn queue_s(&self, packet_s: f64) -> f64 {
        match self.queue {
            Some(packets) => f64::from(packets) * packet_s,
            None => (self.round_trip_s()).max(f64::from(LEAST_DEFAULT_QUEUE) * packet_s),
        }
    }

    pub fn is_ipv6(&self) -> bool {
        self.ip == Some(IpVersion::V6)
    }

    /// What IP and the transport add to each packet's payload.
    pub fn header_bytes(&self, transport: Transport) -> u32 {
        let over_ipv4 = match transport {
            Transport::Tcp => HEADER_BYTES,
            _ => UDP_HEADER_BYTES,
        };
        over_ipv4 + u32::from(self.is_ipv6()) * IPV6_EXTRA_BYTES
    }

    /// The payload of a full TCP packet.
    pub fn segment_bytes(&self) -> u32 {
        self.mtu
            .unwrap_or(DEFAULT_MTU)
            .saturating_sub(self.header_bytes(Transport::Tcp))
    }

    /// The payload that a new connection may send before it has to wait for an acknowledgement.
    /// Stream mode has no such limit, and gives that of a stock kernel.
    pub fn initial_window_bytes(&self) -> u32 {
        (self.initcwnd.unwrap_or(DEFAULT_INITCWND)).saturating_mul(self.segment_bytes())
    }

    /// Whether a sender that has filled a window of `bytes` stands idle for most of a round trip.
    pub fn waits_after(&self, bytes: f64, is_upload: bool) -> bool {
        let round_trip_s = self.round_trip_s();
        round_trip_s >= LEAST_TELLING_ROUND_TRIP_S
            && self.transfer_s(bytes, is_upload) < BUSY_SHARE * round_trip_s
    }

    /// The round trips that a flight of `bytes` waits while slow start doubles the window.
    pub fn slow_start_waits(&self, bytes: f64, is_upload: bool) -> u32 {
        let mut window = f64::from(self.initial_window_bytes().max(1));
        let (mut left, mut waits) = (bytes, 0);
        while left > window && self.waits_after(window, is_upload) {
            (left, window, waits) = (left - window, 2.0 * window, waits + 1);
        }
        waits
    }
}

/// In bits a second. None is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bandwidth {
    pub down: Option<f64>,
    pub up: Option<f64>,
}

impl std::fmt::Display for Bandwidth {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let mut rates = vec![format_rate(self.down), format_rate(self.up)];
        rates.dedup();
        f.pad(&rates.join("/"))
    }
}

/// Reads `DOWN[/UP]`.
pub fn parse_bandwidth(text: &str) -> Result<Bandwidth, ValueError> {
    let rate = |part: &str| match parse_quantity(part, &RATE_UNITS) {
        _ if part.trim() == "unlimited" => Ok(None),
        Some(rate @ 1e3..) => Ok(Some(rate)),
        Some(_) => Err(ValueError::Breaks("a bandwidth must be at least 1kbit")),
        None => Err(ValueError::NotA {
            text: part.to_owned(),
            what: "a bandwidth",
            form: "DOWN[/UP] with kbit, Mbit or Gbit, as in 5Mbit/1Mbit",
        }),
    };
    let mut parts = text.split('/').filter(|part| part.trim() != "s");
    match (parts.next(), parts.next(), parts.next()) {
        (Some(down), up, None) => Ok(Bandwidth {
            down: rate(down)?,
            up: rate(up.unwrap_or(down))?,
        }),
        _ => Err(ValueError::Breaks("write DOWN[/UP], as in 5Mbit/1Mbit")),
    }
}

/// A bare 3 could mean 3% or 300%, so only 0 may leave the sign out.
pub fn parse_loss(text: &str) -> Result<f64, ValueError> {
    let percent = parse_quantity(text, &[("%", 1.0)]).or((text.trim() == "0").then_some(0.0));
    match percent {
        Some(percent @ ..=100.0) => Ok((percent * 1e9).round() / 1e11),
        _ => Err(ValueError::NotA {
            text: text.to_owned(),
            what: "a loss",
            form: "a percentage from 0% to 100%",
        }),
    }
}

pub fn parse_delay(text: &str) -> Result<f64, ValueError> {
    if text.trim() == "0" {
        return Ok(0.0);
    }
    match parse_duration(text)?.as_secs_f64() {
        seconds @ ..=MAX_DELAY_S => Ok(seconds),
        _ => Err(ValueError::Breaks(
            "a delay cannot be longer than the limit of 60s",
        )),
    }
}

/// As a user would type it, without trailing zeros.
pub fn format_rate(bits_per_s: Option<f64>) -> String {
    let Some(rate) = bits_per_s else {
        return "unlimited".to_owned();
    };
    let unit = RATE_UNITS.iter().rfind(|(_, scale)| rate >= *scale);
    let (name, scale) = unit.unwrap_or(&RATE_UNITS[0]);
    format!("{}{name}", tidy(rate / scale))
}

pub fn format_delay(seconds: f64) -> String {
    format!("{}ms", tidy(seconds * 1e3))
}

pub fn format_loss(share: f64) -> String {
    format!("{}%", tidy(share * 100.0))
}

fn tidy(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bandwidth_is_the_same_both_ways_unless_both_are_given() {
        let read = |text| parse_bandwidth(text).map(|rates| (rates.down, rates.up));
        assert_eq!(read("1.6Mbit"), Ok((Some(1.6e6), Some(1.6e6))));
        assert_eq!(read("5Mbit/s/768kbit/s"), Ok((Some(5e6), Some(768e3))));
        for wrong in [
            "5",
            "5MB",
            "0kbit",
            "-1Mbit",
            "1Mbit/",
            "1Mbit/1Mbit/1Mbit",
            "",
        ] {
            assert!(read(wrong).is_err(), "{wrong}");
        }
    }

    #[test]
    fn loss_is_a_percentage() {
        assert_eq!(parse_loss("3%"), Ok(0.03));
        assert_eq!(parse_loss("100%"), Ok(1.0));
        for wrong in ["3", "0.03", "101%", "-1%"] {
            assert!(parse_loss(wrong).is_err(), "{wrong}");
        }
    }
}
