//! Tells a packet that was captured twice from one that was sent twice.
//!
//! A packet that crosses a bridge or a router is seen once at each place, and one that is sent again
//! is seen again at the same place. So a packet was sent as often as it was seen at any one place.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::net::{IpAddr, SocketAddr};

use foldhash::HashMap;

use crate::moment::Nanos;
use crate::packet::layer::Place;
use crate::packet::{Ip, Segment};
use crate::results::traffic::Frames;

/// How long a router's queue may hold a packet.
const MAX_TRANSIT: u64 = 5_000_000_000;
/// How far apart a mirror port's copies may be. No sender repeats its first packet so soon.
const MAX_MIRROR_DELAY: u64 = 5_000_000;
/// TCP sends a segment again sooner than this only if the receiver asks for it.
const LEAST_TIMEOUT: u64 = 1_000_000;
const MAX_PLACES: usize = 6;
/// Between this many and twice as many packets are remembered.
const GENERATION: usize = 14_000;
const COMPARED_BYTES: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sighting {
    First,
    Duplicate,
}

/// How many packets a segment's receiver had sent by then, and in which connection.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct PeerPackets {
    pub packets: u32,
    pub connection: u32,
}

#[derive(Default)]
pub struct Duplicates {
    hashing: RandomState,
    packets: Recent<Packet>,
    senders: Recent<Sender>,
    /// When each SYN was first seen, with a hash of each end and its hop limit.
    syns: Recent<(Nanos, [u64; 2], u8)>,
}

#[derive(Default)]
struct Packet {
    last_at: Nanos,
    peer_packets: PeerPackets,
    sent: u16,
    first_place: Count,
    /// Most packets are seen at one place, and thousands are remembered.
    other_places: Option<Box<[Count; MAX_PLACES - 1]>>,
}

#[derive(Clone, Copy, Default)]
struct Count {
    place: Place,
    sent: u16,
    /// Of the last sending.
    sightings: u16,
}

/// One direction of a flow at one place. Where the headers do not tell two interfaces apart, as on
/// a mirror port, a packet that it cannot have sent twice shows how many times each one is captured.
struct Sender {
    /// The packet's fingerprint, until another follows it.
    first: Option<u64>,
    sightings: u16,
    /// The IP ID of its latest packet, and whether the packet before that had another.
    id: u16,
    changes_id: bool,
}

impl Duplicates {
    pub fn sight(
        &mut self,
        ip: &Ip,
        segment: Option<&Segment>,
        frames: Frames,
        peer_packets: PeerPackets,
    ) -> Sighting {
        let ends = self.hash_ends(segment.map_or_else(|| ip.ends(), |tcp| [tcp.from, tcp.to]));
        let (place, at) = (ip.payload.place, frames.at);
        let fingerprint = self.fingerprint(ends, ip, segment);
        let new = |first| Sender {
            first,
            sightings: 1,
            id: ip.id,
            changes_id: false,
        };
        // A packet from fragments says nothing of its sender, since their duplicates are gone already.
        let sender = match frames.count {
            1 => (self.senders).entry(ends ^ u64::from(place.0), || new(Some(fingerprint))),
            _ => &mut new(None),
        };
        // Resets that answer a burst are all alike.
        let is_reset = segment.is_some_and(|segment| segment.is_reset);
        sender.first = (sender.first).filter(|first| *first == fingerprint && !is_reset);

        // A SYN is remembered for as long as any other packet.
        if self.packets.is_full() {
            self.syns.age();
        }
        let packet = self.packets.entry(fingerprint, Packet::default);
        let pause = at.abs_diff(std::mem::replace(&mut packet.last_at, at));
        let is_prompted = std::mem::replace(&mut packet.peer_packets, peer_packets) != peer_packets;
        if pause > MAX_TRANSIT {
            (packet.sent, packet.first_place, packet.other_places) = Default::default();
        }
        let is_here = |count: &&mut Count| count.sent == 0 || count.place == place;
        let count = match Some(&mut packet.first_place).filter(is_here) {
            None => (packet.other_places.get_or_insert_default().iter_mut()).find(is_here),
            first => first,
        };
        let Some(count) = count else {
            return Sighting::Duplicate;
        };
        if count.sent == 0 {
            sender.changes_id = std::mem::replace(&mut sender.id, ip.id) != ip.id && ip.id != 0;
        } else if pause <= MAX_MIRROR_DELAY
            && !ip.payload.is_retry
            && (count.sightings < sender.sightings
                || (count.sent == 1
                    && sender.rules_out_repeat(
                        ip,
                        segment,
                        pause,
                        is_prompted,
                        peer_packets.packets > 0,
                    )))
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
        let key = self
            .hashing
            .hash_one((syn.sequence, ip.id, syn.options.timestamp));
        let ends = [syn.from, syn.to].map(|end| self.hashing.hash_one(end));
        let (first_at, first_ends, hop_limit) = *self.syns.entry(key, || (at, ends, ip.hop_limit));
        at.abs_diff(first_at) <= MAX_TRANSIT
            && ip.hop_limit.checked_add(1) == Some(hop_limit)
            && (ends[0] == first_ends[0]) != (ends[1] == first_ends[1])
    }

    /// Of what routers leave alone. They change hop limits and checksums, and may lower a SYN's MSS.
    fn fingerprint(&self, ends: u64, ip: &Ip, segment: Option<&Segment>) -> u64 {
        let Some(tcp) = segment else {
            // UDP's header ends with its checksum.
            let body = ip.payload.skip(8).unwrap_or(ip.payload);
            // QUIC's long header may be longer than that, and the same in several packets.
            let body = match body.byte(0) {
                Some(0x80..) => body,
                _ => body.limit(COMPARED_BYTES),
            };
            let compared = [ip.payload.limit(6).bytes, body.bytes];
            return (self.hashing).hash_one((
                ends,
                ip.id,
                ip.payload.length,
                ip.fragment,
                compared,
            ));
        };
        self.hash_words(&[
            (ends >> 32) as u32,
            ends as u32,
            u32::from(ip.id) << 16 | u32::from(tcp.window),
            ip.payload.length as u32,
            tcp.sequence,
            tcp.acknowledged.unwrap_or(0),
            u32::from_le_bytes([tcp.is_syn as u8, tcp.is_fin as u8, tcp.is_reset as u8, 0]),
            tcp.options.timestamp.unwrap_or(0),
            tcp.options.selectively_acknowledged.unwrap_or(0),
        ])
    }

    fn hash_ends(&self, [from, to]: [SocketAddr; 2]) -> u64 {
        let bits = |end: SocketAddr| match end.ip() {
            IpAddr::V4(address) => address.to_bits().into(),
            IpAddr::V6(address) => address.to_bits(),
        };
        let ports = u128::from(from.port()) << 16 | u128::from(to.port());
        self.hash_words(&[bits(from), bits(to), ports])
    }

    /// Every packet comes here, and one write is far quicker than one for each field.
    fn hash_words<Word: Hash>(&self, words: &[Word]) -> u64 {
        let mut hasher = self.hashing.build_hasher();
        Word::hash_slice(words, &mut hasher);
        hasher.finish()
    }
}

impl Sender {
    /// Whether it cannot have sent the packet again after this pause. `is_prompted` if the receiver
    /// sent something meanwhile, and `is_two_way` if the capture would show that.
    fn rules_out_repeat(
        &self,
        ip: &Ip,
        segment: Option<&Segment>,
        pause: u64,
        is_prompted: bool,
        is_two_way: bool,
    ) -> bool {
        // A repeat would have another ID, or would have waited for a timer.
        let is_unique = ip.fragment.is_some()
            || self.changes_id
            || (is_two_way && segment.is_some_and(|tcp| tcp.length > 0));
        match self.first {
            // A capture may begin among repeated acknowledgements.
            Some(_) => !(is_prompted && segment.is_some_and(Segment::is_bare)),
            None => is_unique && !is_prompted && pause < LEAST_TIMEOUT,
        }
    }
}

/// A map that forgets what has not been used for a generation or two.
struct Recent<V> {
    current: HashMap<u64, V>,
    previous: HashMap<u64, V>,
}

impl<V> Default for Recent<V> {
    fn default() -> Self {
        Self {
            current: HashMap::default(),
            previous: HashMap::default(),
        }
    }
}

impl<V> Recent<V> {
    fn is_full(&self) -> bool {
        self.current.len() >= GENERATION
    }

    fn age(&mut self) {
        std::mem::swap(&mut self.current, &mut self.previous);
        self.current.clear();
    }

    fn entry(&mut self, key: u64, new: impl FnOnce() -> V) -> &mut V {
        if self.is_full() {
            self.age();
        }
        (self.current.entry(key)).or_insert_with(|| self.previous.remove(&key).unwrap_or_else(new))
    }
}
