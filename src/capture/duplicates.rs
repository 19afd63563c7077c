//! Tells a packet that was captured twice from one that was sent twice.
//!
//! A packet that crosses a bridge or a router is seen once at each place, and one that is sent again
//! is seen again at the same place. So a packet was sent as often as it was seen at any one place.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::SocketAddr;

use super::layer::Place;
use super::moment::Nanos;
use super::packet::{Ip, Segment};
use super::traffic::Frames;

/// How long a router's queue may hold a packet.
const MAX_TRANSIT: u64 = 5_000_000_000;
/// How far apart a mirror port's copies may be. No sender repeats its first packet so soon.
const MAX_MIRROR_DELAY: u64 = 5_000_000;
const MAX_PLACES: usize = 6;
/// Between this many and twice as many packets are remembered.
const GENERATION: usize = 14_000;
const COMPARED_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    First,
    Duplicate,
}

#[derive(Default)]
pub struct Duplicates {
    packets: Recent<Packet>,
    senders: Recent<Sender>,
    openings: Recent<(Nanos, [SocketAddr; 2], u8)>,
}

#[derive(Default)]
struct Packet {
    last_at: Nanos,
    sent: u16,
    places: [Count; MAX_PLACES],
}

#[derive(Clone, Copy, Default)]
struct Count {
    place: Place,
    sent: u16,
    /// Of the last sending.
    sightings: u16,
}

/// One direction of a flow at one place. Where the headers do not tell two interfaces apart, as on
/// a mirror port, its first packet shows how many times each one is captured.
struct Sender {
    /// The packet's fingerprint, until another follows it.
    first: Option<u64>,
    sightings: u16,
}

impl Duplicates {
    pub fn sight(&mut self, ip: &Ip, segment: Option<&Segment>, frames: Frames) -> Sighting {
        let (ends, place, at) = (hash(ip.ends()), ip.payload.place, frames.at);
        let fingerprint = fingerprint(ends, ip, segment);
        let new = || Sender {
            first: Some(fingerprint),
            sightings: 1,
        };
        // A packet from fragments says nothing of its sender, since their duplicates are gone already.
        let sender = match frames.count {
            1 => self.senders.entry(ends ^ u64::from(place.0), new),
            _ => &mut Sender {
                first: None,
                sightings: 1,
            },
        };
        // Resets that answer a burst are all alike.
        let is_reset = segment.is_some_and(|segment| segment.is_reset);
        sender.first = (sender.first).filter(|first| *first == fingerprint && !is_reset);

        let packet = self.packets.entry(fingerprint, Packet::default);
        let pause = at.abs_diff(std::mem::replace(&mut packet.last_at, at));
        if pause > MAX_TRANSIT {
            (packet.sent, packet.places) = Default::default();
        }
        let is_here = |count: &&mut Count| count.sent == 0 || count.place == place;
        let Some(count) = packet.places.iter_mut().find(is_here) else {
            return Sighting::Duplicate;
        };
        if count.sent > 0
            && pause <= MAX_MIRROR_DELAY
            && !ip.payload.is_retry
            && (count.sightings < sender.sightings || (sender.first.is_some() && count.sent == 1))
        {
            count.sightings = count.sightings.saturating_add(1);
            sender.sightings = sender.sightings.max(count.sightings);
            return Sighting::Duplicate;
        }
        *count = Count {
            place,
            sent: count.sent.saturating_add(1),
            sightings: 1,
        };
        if count.sent <= packet.sent && count.sent < u16::MAX {
            return Sighting::Duplicate;
        }
        packet.sent = count.sent;
        Sighting::First
    }

    /// Whether a SYN was seen a hop earlier, before a router changed the address of one end.
    pub fn is_translated(&mut self, ip: &Ip, syn: &Segment, at: Nanos) -> bool {
        let key = hash((syn.sequence, ip.id, syn.options.timestamp));
        let ends = [syn.from, syn.to];
        let (first_at, first_ends, hop_limit) =
            *self.openings.entry(key, || (at, ends, ip.hop_limit));
        at.abs_diff(first_at) <= MAX_TRANSIT
            && ip.hop_limit.checked_add(1) == Some(hop_limit)
            && (ends[0] == first_ends[0]) != (ends[1] == first_ends[1])
    }
}

/// Of what routers leave alone. They change hop limits and checksums, and may lower a SYN's MSS.
fn fingerprint(ends: u64, ip: &Ip, segment: Option<&Segment>) -> u64 {
    let outline = (ends, ip.id, ip.payload.length, ip.fragment);
    match segment {
        Some(tcp) => hash((
            outline,
            (tcp.sequence, tcp.acknowledged, tcp.window),
            [tcp.is_syn, tcp.is_fin, tcp.is_reset],
            tcp.options.timestamp,
        )),
        None => {
            // UDP's header ends with its checksum.
            let body = ip.payload.skip(8).unwrap_or(ip.payload);
            let header = ip.payload.limit(6).bytes;
            hash((outline, header, body.limit(COMPARED_BYTES).bytes))
        }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// A map that forgets what has not been used for a generation or two.
struct Recent<V> {
    young: HashMap<u64, V>,
    old: HashMap<u64, V>,
}

impl<V> Default for Recent<V> {
    fn default() -> Self {
        Self {
            young: HashMap::new(),
            old: HashMap::new(),
        }
    }
}

impl<V> Recent<V> {
    fn entry(&mut self, key: u64, new: impl FnOnce() -> V) -> &mut V {
        if self.young.len() >= GENERATION {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
        }
        (self.young.entry(key)).or_insert_with(|| self.old.remove(&key).unwrap_or_else(new))
    }
}
