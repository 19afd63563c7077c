//! One TCP connection: counts its packets, and places their bytes in its streams.

mod finish;

use std::net::SocketAddr;

use tlscost_model::trace::{BySender, Side};

use crate::activity::Activity;
use crate::moment::{CLOCK_STEP, Counts, Moment, Nanos};
use crate::packet::duplicates::{PeerPackets, Sighting};
use crate::packet::layer::Place;
use crate::packet::{Ip, Segment};
use crate::results::capture_point::CapturePoint;
use crate::results::traffic::Frames;
use crate::tcp::delivery::Delivery;
use crate::tcp::offload::Offload;
use crate::tcp::opening::Opening;
use crate::tcp::probes::{Probe, Probes};
use crate::tls::keys::Keys;

pub struct Flow {
    /// In order of first packet.
    pub number: u64,
    client: SocketAddr,
    server: SocketAddr,
    start: Nanos,
    pub end: Nanos,
    pub capture_point: CapturePoint,
    /// When each side's latest packet passed.
    last: [Option<Nanos>; 2],
    counts: Counts,
    ip_bytes: BySender,
    opening: Opening,
    /// The client sent a SYN after it had connected, as a device does that has restarted.
    is_reopened: bool,
    probes: Probes,
    /// The byte that each side last offered to a closed window.
    offered: [Option<i64>; 2],
    offload: Offload,
    /// Where each side's packets were first seen.
    places: [Option<Place>; 2],
    has_duplicates_elsewhere: bool,
    has_fin: [bool; 2],
    is_reset: bool,
    is_snapped: bool,
    has_clock_step: bool,
    activity: Activity,
    delivery: Delivery,
}

impl Flow {
    pub fn new(number: u64, first: &Segment, at: Nanos) -> Self {
        let is_from_client = if first.is_syn {
            first.acknowledged.is_none()
        } else {
            // A guess, which a hello corrects.
            first.from.port() >= first.to.port()
        };
        let (client, server) = if is_from_client {
            (first.from, first.to)
        } else {
            (first.to, first.from)
        };
        Self {
            number,
            client,
            server,
            start: at,
            end: at,
            capture_point: CapturePoint::default(),
            last: [None; 2],
            counts: Counts::default(),
            ip_bytes: BySender::default(),
            opening: Opening::default(),
            is_reopened: false,
            probes: Probes::default(),
            offered: [None; 2],
            offload: Offload::default(),
            places: [None; 2],
            has_duplicates_elsewhere: false,
            has_fin: [false; 2],
            is_reset: false,
            is_snapped: false,
            has_clock_step: false,
            activity: Activity::default(),
            delivery: Delivery::new(first.is_syn),
        }
    }

    /// Whether the segment opens a new connection between the same ports.
    pub fn is_replaced_by(&self, segment: &Segment) -> bool {
        if !segment.is_syn {
            return false;
        }
        let has_payload = (self.delivery.directions.iter()).any(|one| one.unique_bytes > 0);
        let origin = self.delivery.directions[self.sender(segment) as usize].origin();
        let is_same = origin.map(|origin| origin == segment.sequence.wrapping_add(1));
        match (segment.acknowledged, is_same) {
            // Small devices may start every connection at the same number.
            (None, Some(true)) => has_payload && self.is_closed(),
            (None, Some(false)) => true,
            (Some(_), Some(true)) => false,
            // A server that keeps no state may answer each repeat of a SYN with another number.
            (Some(number), Some(false)) if self.answers_own_syn(number) => false,
            (Some(_), Some(false)) => has_payload || self.is_closed(),
            // What came before was the last of an older connection.
            (None, None) if !self.opening.has_begun() => true,
            (_, None) => self.is_closed() || (has_payload && !self.opening.has_begun()),
        }
    }

    /// Adds what the connection knows to a packet's `sighting`, and counts it if it is a duplicate.
    pub fn is_duplicate(&mut self, segment: &Segment, place: Place, sighting: Sighting) -> bool {
        let sender = self.sender(segment);
        let is_elsewhere = self.places[sender as usize].is_some_and(|first| first != place);
        let direction = &self.delivery.directions[sender as usize];
        let is_old = |offset: i64| direction.has_seen(offset..offset + i64::from(segment.length));
        // With offload, a router sends on the same bytes in packets of other sizes.
        let is_recut = is_elsewhere
            && self.has_duplicates_elsewhere
            && segment.length > 0
            && self.offload.is_evident(sender, segment)
            && direction.offset(segment.sequence).is_some_and(is_old);
        let is_duplicate = sighting == Sighting::Duplicate || is_recut;
        self.has_duplicates_elsewhere |= is_duplicate && is_elsewhere;
        self.capture_point.duplicates += u64::from(is_duplicate);
        is_duplicate
    }

    pub fn add(&mut self, ip: &Ip, segment: &Segment, frames: Frames, keys: &Keys) {
        let sender = self.sender(segment);
        let moment = self.count(sender, ip, frames);
        self.offload.note(sender, segment);
        let answers = self.note_acknowledgement(sender, segment);
        if let Some(bytes) = answers {
            let conversation = &mut self.delivery.conversation;
            conversation.acknowledge(sender, bytes, segment.is_syn);
        }
        let is_answer = segment.is_syn && segment.acknowledged.is_some();
        let is_further_answer = is_answer && self.opening.is_answered();
        self.is_reopened |=
            segment.is_syn && !is_answer && (self.opening.is_acknowledged() || self.is_closed());
        self.opening.note(sender, segment, moment);
        let probe = self.probes.note(sender, segment, moment);

        let direction = &mut self.delivery.directions[sender as usize];
        let sequence = segment.sequence.wrapping_add(segment.is_syn.into());
        if probe == Some(Probe::Old) || (is_further_answer && direction.origin() != Some(sequence))
        {
            return;
        }
        if segment.is_syn || (direction.origin().is_none() && segment.length > 0) {
            direction.start_at(sequence);
        }
        if let Some(offset) = direction.offset(sequence) {
            let end = offset + i64::from(segment.length);
            if segment.is_fin {
                direction.fin_at.get_or_insert(end);
            }
            // A byte that a closed window refused was not lost.
            let offered = &mut self.offered[sender as usize];
            let first_counted = offset + i64::from(*offered == Some(offset));
            if end > first_counted {
                direction.count(first_counted..end);
            }
            if probe == Some(Probe::NextByte) {
                *offered = Some(offset);
            } else if segment.length > 0 {
                *offered = None;
            }
            // A reset's payload is a note for people, and no part of the stream.
            if end > direction.delivered && segment.length > 0 && !segment.is_reset {
                self.is_snapped |= segment.payload.len() < segment.length as usize;
                self.delivery
                    .take_payload(sender, offset, segment, answers, moment, keys);
            }
        }
        self.has_fin[sender as usize] |= segment.is_fin;
        self.is_reset |= segment.is_reset;
        if segment.is_fin || segment.is_reset {
            self.delivery.close(moment);
        }
    }

    pub fn peer_packets(&self, segment: &Segment) -> PeerPackets {
        let packets = match self.sender(segment) {
            Side::Client => self.counts.packets.server,
            Side::Server => self.counts.packets.client,
        };
        match packets {
            0 => PeerPackets::default(),
            _ => PeerPackets {
                packets: packets as u32,
                connection: self.number as u32,
            },
        }
    }

    pub fn is_closed(&self) -> bool {
        self.is_reset || self.has_fin == [true; 2]
    }

    pub fn held_bytes(&self) -> usize {
        self.delivery.held_bytes()
    }

    pub fn give_up_waiting(&mut self, keys: &Keys) {
        self.delivery.give_up_waiting(keys);
    }

    /// Adds a packet's frames to the totals, and gives its place among them.
    fn count(&mut self, sender: Side, ip: &Ip, frames: Frames) -> Moment {
        let at = frames.at;
        self.has_clock_step |= self.end.saturating_sub(at) > CLOCK_STEP;
        (self.start, self.end) = (self.start.min(at), self.end.max(at));
        self.last[sender as usize] = self.last[sender as usize].max(Some(at));
        self.places[sender as usize].get_or_insert(ip.payload.place);
        let bytes = BySender::only(sender, ip.total_bytes());
        self.ip_bytes += bytes;
        self.activity.add(at, bytes);
        self.counts.pass(sender, frames)
    }

    fn answers_own_syn(&self, acknowledged: u32) -> bool {
        let sent = &self.delivery.directions[Side::Client as usize];
        let is_sent = |offset| (0..=sent.end()).contains(&offset);
        !self.is_reopened && sent.offset(acknowledged).is_some_and(is_sent)
    }

    fn sender(&self, segment: &Segment) -> Side {
        if segment.from == self.client {
            Side::Client
        } else {
            Side::Server
        }
    }

    /// How much of the other direction the sender has received.
    fn note_acknowledgement(&mut self, sender: Side, segment: &Segment) -> Option<i64> {
        let number = segment.acknowledged.filter(|_| !segment.is_reset)?;
        let other = &mut self.delivery.directions[sender.other() as usize];
        // The first acknowledgement stands in for a SYN that is late or lost, and chooses among several.
        let has_no_origin =
            other.origin().is_none() && (self.opening.has_begun() || segment.is_syn);
        if has_no_origin || self.opening.accepts_answer(sender, number) {
            other.start_at(number);
        }
        let offset = other.offset(number)?;
        other.acknowledged = other.acknowledged.max(offset);
        Some(offset)
    }
}
