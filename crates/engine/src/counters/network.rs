//! The bytes that a process's network carries. A bridge, bond, VLAN or tunnel lists again the bytes
//! of the interfaces under it, so only the lowest ones count.

use std::collections::HashSet;
use std::fs;

use super::text::{interface_bytes, ip_bytes};

const LOOPBACK: &str = "lo";

pub enum Network {
    /// Every interface but those named.
    Interfaces(HashSet<String>),
    /// The IP layer, which sees a packet once however interfaces are stacked, but without its frame.
    Packets,
}

impl Network {
    /// The process may have a network namespace of its own.
    pub fn of(pid: u32) -> Self {
        let dev = read(pid, "dev").unwrap_or_default();
        let used = interface_bytes(&dev)
            .filter(|(name, received, sent)| *name != LOOPBACK && received + sent > 0);
        let used: Vec<&str> = used.map(|(name, ..)| name).collect();
        match stacked_interfaces(pid) {
            // A container may hold a tunnel alone, whose packets leave by another namespace.
            Some(stacked) if matches!(used[..], [only] if stacked.contains(only)) => Self::Packets,
            Some(stacked) => Self::Interfaces(stacked),
            None if used.len() > 1 => Self::Packets,
            None => Self::Interfaces(HashSet::new()),
        }
    }

    /// Both ways, since boot. Loopback shows each byte twice, so it counts one way.
    pub fn bytes(&self, pid: u32) -> Option<u64> {
        let dev = read(pid, "dev")?;
        let looped = interface_bytes(&dev).find(|(name, ..)| *name == LOOPBACK);
        let both_ways = match self {
            Self::Interfaces(stacked) => interface_bytes(&dev)
                .filter(|(name, ..)| !stacked.contains(*name))
                .map(|(_, received, sent)| received + sent)
                .sum(),
            Self::Packets => ip_bytes(
                &read(pid, "netstat")?,
                &read(pid, "snmp6").unwrap_or_default(),
            )?,
        };
        both_ways.checked_sub(looped.map_or(0, |(_, _, sent)| sent))
    }
}

fn read(pid: u32, name: &str) -> Option<String> {
    fs::read_to_string(format!("/proc/{pid}/net/{name}")).ok()
}

#[cfg(target_os = "linux")]
use super::interfaces::stacked as stacked_interfaces;

#[cfg(not(target_os = "linux"))]
fn stacked_interfaces(_: u32) -> Option<HashSet<String>> {
    None
}
