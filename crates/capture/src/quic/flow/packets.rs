//! Cuts a datagram into its packets, and opens them.

use tlscost_model::trace::Side;
use tlscost_tls::decrypt::quic::{Plain, Version};
use tlscost_tls::suites;

use super::{Flow, Seen};
use crate::moment::Moment;
use crate::packet::layer::{Layer, Place};
use crate::quic::finished::HiddenFinished;
use crate::quic::packet::{Kind, LEAST_SHORT_BYTES, LONG_HEADER, Long};
use crate::quic::secrets::{Opening, Sealed, Secrets, is_first_of_client};
use crate::quic::segments::{self, MAX_DATAGRAM_BYTES};
use crate::results::quic::version_id;
use crate::stream::timeline::Content;
use crate::tcp::offload::Oversized;
use crate::tls::keys::Keys;
use crate::udp::table::{Id, MAX_ID_BYTES};

/// More than a first flight.
const MAX_WAITING: usize = 24;
const MAX_VERSIONS: usize = 16;
/// What Ethernet's 1,500 B leave after IPv4 and UDP.
const USUAL_PAYLOAD_BYTES: usize = 1472;
/// No packet begins with this many zeros.
const LEAST_ZEROS: usize = 8;

/// The ends of datagrams that came before the hellos that lead to their keys.
#[derive(Default)]
pub struct Waiting {
    rests: Vec<(Vec<u8>, usize, Walk)>,
    pub held_bytes: usize,
    has_stopped: bool,
}

/// How far a datagram has been read.
#[derive(Clone, Copy)]
pub struct Walk {
    pub moment: Moment,
    /// It holds an Initial packet, for whose sake its other packets may be padded.
    pub has_initial: bool,
    offset: usize,
    last: Option<Kind>,
    destination: Id,
    one_rtt_packets: u64,
    is_coalesced: bool,
}

impl Flow {
    pub(super) fn read_datagram(
        &mut self,
        payload: Layer,
        moment: Moment,
        keys: &Keys,
        plain: &mut Plain,
    ) {
        let walk = Walk {
            moment,
            has_initial: false,
            offset: 0,
            last: None,
            destination: Id::default(),
            one_rtt_packets: 0,
            is_coalesced: false,
        };
        let mut stage = self.seen.stage();
        self.read_packets(payload, walk, keys, plain);
        while std::mem::replace(&mut stage, self.seen.stage()) < stage {
            self.read_waiting(keys, plain);
        }
        if self.seen.waiting.rests.len() > MAX_WAITING {
            self.stop_waiting(keys, plain);
        }
    }

    pub(super) fn stop_waiting(&mut self, keys: &Keys, plain: &mut Plain) {
        self.seen.waiting.has_stopped = true;
        self.read_waiting(keys, plain);
    }

    fn read_waiting(&mut self, keys: &Keys, plain: &mut Plain) {
        self.seen.waiting.held_bytes = 0;
        for (bytes, length, walk) in std::mem::take(&mut self.seen.waiting.rests) {
            let rest = Layer::new(&bytes, length, Place::default());
            self.read_packets(rest, walk, keys, plain);
        }
    }

    fn read_packets(&mut self, mut rest: Layer, mut walk: Walk, keys: &Keys, plain: &mut Plain) {
        let (sender, whole_bytes) = (walk.moment.sender(), walk.offset + rest.length);
        while rest.length > 0 {
            let long = Long::parse(rest).filter(|packet| {
                packet.version.is_known() || (walk.last.is_none() && !self.seen.is_answered())
            });
            let is_short = long.is_none() && walk.may_precede_short(rest);
            let kind = (long.map(|packet| packet.kind)).or(is_short.then_some(Kind::OneRtt));
            if kind.is_some_and(|kind| self.seen.must_wait(sender, kind)) {
                let waiting = &mut self.seen.waiting;
                waiting.held_bytes += rest.bytes.len();
                return (waiting.rests).push((rest.bytes.to_vec(), rest.length, walk));
            }
            let length = match long {
                Some(packet) => self.read_long(&packet, &mut walk, keys, plain),
                None if is_short => self.read_short(rest, &mut walk, keys, plain),
                None => self.seen.pass_over(rest, &walk),
            };
            if let Some(kind) = kind {
                self.seen.quic.packets.count(sender, kind);
                walk.is_coalesced |= walk.last.is_some_and(|last| last != kind);
                walk.last = Some(kind);
            }
            walk.offset += length;
            let bytes = rest.bytes.get(length..).unwrap_or_default();
            rest = Layer::new(bytes, rest.length - length, Place::default());
        }
        let seen = &mut self.seen;
        (seen.quic.coalesced_datagrams).add(sender, walk.is_coalesced.into());
        if walk.one_rtt_packets > 1 || whole_bytes > MAX_DATAGRAM_BYTES {
            let by_size = whole_bytes.div_ceil(USUAL_PAYLOAD_BYTES) as u64;
            seen.oversized += Oversized {
                packets: 1,
                wire_packets: by_size.max(walk.one_rtt_packets),
                is_presumed: walk.one_rtt_packets < 2,
            };
        }
    }

    /// Gives the packet's length.
    fn read_long(
        &mut self,
        packet: &Long,
        walk: &mut Walk,
        keys: &Keys,
        plain: &mut Plain,
    ) -> usize {
        let (Long { kind, whole, .. }, moment) = (*packet, walk.moment);
        let (sender, seen) = (moment.sender(), &mut self.seen);
        walk.destination = packet.destination;
        walk.has_initial |= kind == Kind::Initial;
        if seen.timeline.handshake_start.is_none() && seen.timeline.last_data.is_none() {
            seen.timeline.begin_handshake(moment);
        }
        if kind != Kind::ZeroRtt {
            seen.handshake_bytes.add(sender, whole.length as u64);
        }
        if sender == Side::Client && seen.is_refused(packet.version) {
            return whole.length;
        }
        let is_cut = whole.bytes.len() < whole.length;
        seen.is_snapped |= is_cut && kind != Kind::ZeroRtt;
        if sender == Side::Client && seen.secrets.original.is_none() {
            if is_first_of_client(packet, plain) {
                seen.secrets.original = Some(packet.destination);
                self.first_number.get_or_insert(plain.number);
                seen.has_start = true;
            }
            seen.has_start |= kind == Kind::Unknown || (kind == Kind::Initial && is_cut);
        }
        // The server has the last word on the version (RFC 9368).
        if kind != Kind::VersionNegotiation && seen.timeline.handshake_end.is_none() {
            if sender == Side::Server || !seen.is_answered() {
                seen.version = Some(packet.version);
            }
            self.learn_id(packet.source, sender);
            self.new_ids.push((packet.destination, sender.other()));
        }
        let seen = &mut self.seen;
        match kind {
            Kind::Retry | Kind::VersionNegotiation => seen.start_again(packet, moment),
            Kind::Unknown => (seen.timeline).note(sender, Content::Handshake, moment.into(), 0),
            _ => {
                if kind == Kind::ZeroRtt {
                    seen.first_zero_rtt_at.get_or_insert(moment.at);
                }
                let sealed = Sealed {
                    sender,
                    kind,
                    version: packet.version,
                    bytes: whole.bytes,
                    number_at: packet.number_at,
                };
                match seen.secrets.open(sealed, &seen.negotiation, keys, plain) {
                    Opening::Opened => self.read_frames(kind, walk, plain),
                    opening => {
                        seen.has_failed |=
                            opening == Opening::Failed && kind == Kind::Handshake && !is_cut;
                        seen.note_unopened_long(packet, walk);
                    }
                }
            }
        }
        whole.length
    }

    /// Gives the packet's length.
    fn read_short(
        &mut self,
        rest: Layer,
        walk: &mut Walk,
        keys: &Keys,
        plain: &mut Plain,
    ) -> usize {
        let sender = walk.moment.sender();
        walk.one_rtt_packets += 1;
        let opened = self.seen.open_short(rest, walk, keys, plain);
        let id_bytes = self.seen.peers[sender.other() as usize].id.len();
        let length = opened.unwrap_or_else(|| {
            let is_batch = rest.length > MAX_DATAGRAM_BYTES;
            let by_id = is_batch.then(|| segments::length_by_id(rest.bytes, id_bytes));
            by_id.flatten().unwrap_or(rest.length)
        });
        if sender == Side::Client {
            self.seen.hidden_finished.client_one_rtt_packet();
            self.seen.end_hidden_handshake();
        }
        if opened.is_some() {
            self.read_frames(Kind::OneRtt, walk, plain);
            return length;
        }
        // Without keys, a new connection ID shows only when it is used.
        let receiver = &mut self.seen.peers[sender.other() as usize];
        if let Some(id) = rest.bytes.get(1..1 + id_bytes).and_then(Id::new)
            && std::mem::replace(&mut receiver.id, id) != id
        {
            self.new_ids.push((id, sender.other()));
        }
        if !self.is_closed() {
            self.seen.note_unopened_short(rest.limit(length), walk);
        }
        length
    }

    pub(super) fn learn_id(&mut self, id: Id, receiver: Side) {
        let peer = &mut self.seen.peers[receiver as usize];
        peer.id_lengths |= 1 << id.len();
        peer.id = id;
        self.new_ids.push((id, receiver));
    }
}

impl Seen {
    /// It rises whenever more keys can be derived.
    fn stage(&self) -> [bool; 2] {
        [
            self.negotiation.answer.is_some(),
            self.negotiation.offer.is_some(),
        ]
    }

    pub(super) fn has_long_header(&self) -> bool {
        self.version.is_some() || !self.waiting.rests.is_empty()
    }

    /// The client may have sent more in its first version before the server's list reached it.
    fn is_refused(&self, version: Version) -> bool {
        let offered = &self.quic.versions_offered;
        !offered.is_empty() && !offered.contains(&version_id(version))
    }

    fn is_answered(&self) -> bool {
        self.quic.packets.initial.server + self.quic.packets.handshake.server > 0
    }

    fn must_wait(&self, sender: Side, kind: Kind) -> bool {
        // Where no long header has passed, the capture began after the hellos.
        !self.waiting.has_stopped
            && (self.has_long_header() || kind != Kind::OneRtt)
            && Secrets::must_wait(sender, kind, &self.negotiation)
    }

    /// Gives the length of the first packet, if it opens.
    fn open_short(
        &mut self,
        rest: Layer,
        walk: &Walk,
        keys: &Keys,
        plain: &mut Plain,
    ) -> Option<usize> {
        let (sender, version) = (walk.moment.sender(), self.version?);
        let mut open = |secrets: &mut Secrets, bytes, id_bytes: usize| {
            let sealed = Sealed {
                sender,
                kind: Kind::OneRtt,
                version,
                bytes,
                number_at: 1 + id_bytes,
            };
            secrets.open(sealed, &self.negotiation, keys, plain)
        };
        // Nothing opens an empty packet, but the try derives the keys if there are any.
        if !self.secrets.has_one_rtt_keys(sender)
            && (keys.is_empty() || open(&mut self.secrets, &[], 0) == Opening::NoKey)
        {
            return None;
        }
        let receiver = &mut self.peers[sender.other() as usize];
        let lengths = receiver.id_lengths;
        let mut id_lengths = (0..=MAX_ID_BYTES).filter(|length| lengths >> length & 1 == 1);
        let length = id_lengths.find_map(|id_bytes| {
            (receiver.segments).find(rest.bytes, walk.offset, id_bytes, |length| {
                open(&mut self.secrets, &rest.bytes[..length], id_bytes) == Opening::Opened
            })
        });
        self.has_failed |= length.is_none() && rest.bytes.len() == rest.length;
        length
    }

    /// After a Retry or a Version Negotiation the client sends its hello anew, under other keys.
    fn start_again(&mut self, packet: &Long, moment: Moment) {
        let is_retry = packet.kind == Kind::Retry;
        // A client heeds only the first, and only before any other answer.
        let is_heeded = moment.sender() == Side::Server
            && !self.is_answered()
            && !self.quic.retry
            && (is_retry
                || (self.quic.versions_offered.is_empty()
                    && !packet.versions().any(|it| Some(it) == self.version)));
        if !is_heeded {
            return;
        }
        if is_retry {
            (self.quic.retry, self.amplification.is_lifted) = (true, true);
            self.secrets.retry(packet.source);
        } else {
            let versions = packet.versions().take(MAX_VERSIONS);
            self.quic.versions_offered = versions.map(version_id).collect();
            self.amplification = Default::default();
            self.secrets = Secrets::default();
        }
        self.crypto = Default::default();
        self.void_early_data();
        (self.timeline).note(Side::Server, Content::Handshake, moment.into(), 0);
    }

    /// Bytes that are no packet. Gives their length.
    fn pass_over(&mut self, rest: Layer, walk: &Walk) -> usize {
        let sender = walk.moment.sender();
        let is_cut = rest.bytes.len() < rest.length;
        if walk.last.is_none() || is_cut {
            self.is_snapped |= is_cut && self.timeline.handshake_end.is_none();
            self.quic.unopened_packets.add(sender, 1);
            return rest.length;
        }
        // In a batch, the next datagram follows the zeros that pad this one.
        let zeros = rest.bytes.iter().take_while(|byte| **byte == 0).count();
        let length = if zeros < LEAST_ZEROS {
            rest.length
        } else {
            zeros
        };
        self.note_padding(sender, Kind::Initial, length as u64);
        self.handshake_bytes.add(sender, length as u64);
        length
    }

    fn note_unopened_long(&mut self, packet: &Long, walk: &Walk) {
        let (moment, sender) = (walk.moment, walk.moment.sender());
        self.note_unread(packet.kind, packet.whole.length, walk);
        let answer = self.negotiation.answer.as_ref();
        let suite = answer.and_then(|answer| suites::by_id(answer.suite));
        let (Kind::Handshake, Some(suite)) = (packet.kind, suite) else {
            if suite.is_none() && packet.kind != Kind::ZeroRtt {
                (self.timeline).note(sender, Content::Unknown, moment.into(), 0);
            }
            return;
        };
        let fits = HiddenFinished::fits(packet.room(), suite.hash.bytes());
        match sender {
            Side::Client => {
                (self.hidden_finished).client_packet(moment, packet.room(), fits, walk.has_initial)
            }
            Side::Server if fits => {
                self.flight_bytes += packet.room() as u64;
                self.hidden_finished.server_packet();
            }
            Side::Server => {}
        }
        // A packet that may be padding starts no flight, until it turns out to end the handshake.
        let is_flight = fits && (sender == Side::Server || !walk.has_initial);
        if is_flight && self.timeline.handshake_end.is_none() {
            (self.timeline).note(sender, Content::Handshake, moment.into(), 0);
        }
        self.end_hidden_handshake();
    }

    fn end_hidden_handshake(&mut self) {
        if let (Some(end), None) = (self.hidden_finished.end(), self.timeline.handshake_end) {
            (self.timeline).note(Side::Client, Content::Handshake, end.into(), 0);
            self.timeline.end_handshake(end);
        }
    }

    fn note_unopened_short(&mut self, packet: Layer, walk: &Walk) {
        let (moment, sender) = (walk.moment, walk.moment.sender());
        let tokens = &self.peers[sender as usize].reset_tokens;
        if (packet.bytes.last_chunk()).is_some_and(|last| tokens.contains(last)) {
            self.is_reset = true;
            return self.timeline.close(moment);
        }
        self.note_unread(Kind::OneRtt, packet.length, walk);
        let timeline = &mut self.timeline;
        if timeline.handshake_end.is_some() || timeline.handshake_start.is_none() {
            timeline.note(sender, Content::Data, moment.into(), 0);
        }
    }

    pub(super) fn note_unread(&mut self, kind: Kind, bytes: usize, walk: &Walk) {
        let sender = walk.moment.sender();
        self.quic.unopened_packets.add(sender, 1);
        self.has_unread[kind as usize] = true;
        // It may hold padding, or a ticket.
        if kind.space() == Kind::OneRtt.space() && (walk.has_initial || sender == Side::Server) {
            self.unsure_handshake_bytes.add(sender, bytes as u64);
        }
    }
}

impl Walk {
    /// Some stacks pad a datagram after its last packet, where a packet must have the same
    /// connection ID as those before it (RFC 9000 section 12.2).
    fn may_precede_short(&self, rest: Layer) -> bool {
        let Some((first, after)) = rest.bytes.split_first() else {
            return self.last.is_none();
        };
        let is_short = first & LONG_HEADER == 0;
        match self.last {
            None | Some(Kind::OneRtt) => is_short,
            Some(last) => {
                is_short
                    && rest.length >= LEAST_SHORT_BYTES
                    && after.starts_with(&self.destination)
                    && !rest.bytes.starts_with(&[0; LEAST_ZEROS])
                    && (last == Kind::Handshake || !self.destination.is_empty())
            }
        }
    }
}
