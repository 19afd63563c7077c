//! One TCP connection: counts its packets, and describes it when it has ended.

use std::net::SocketAddr;

use super::activity::Activity;
use super::analyser::Finished;
use super::connection::{Connection, Flaw};
use super::delivery::Delivery;
use super::keys::Keys;
use super::moment::{Counts, Moment, Nanos, seconds_between};
use super::packet::Segment;
use super::phases::{self, Opening};
use super::reassembly::Direction;
use crate::model::metric;
use crate::model::trace::{BySender, Side};

/// Packets from several queues may be a little out of order in time, but not by this much.
const CLOCK_STEP: Nanos = 1_000_000_000;

pub struct Flow {
    /// In order of first packet.
    pub number: u64,
    client: SocketAddr,
    server: SocketAddr,
    start: Nanos,
    pub end: Nanos,
    counts: Counts,
    ip_bytes: BySender,
    opening: Opening,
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
            counts: Counts::default(),
            ip_bytes: BySender::default(),
            opening: Opening::default(),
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
        let has_payload = self
            .delivery
            .directions
            .iter()
            .any(|direction| direction.unique_bytes > 0);
        let origin = self.delivery.directions[self.sender(segment) as usize].origin();
        let is_same = origin.map(|origin| origin == segment.sequence.wrapping_add(1));
        match (segment.acknowledged, is_same) {
            // Small devices may start every connection at the same number.
            (None, Some(true)) => has_payload && self.is_closed(),
            (None, Some(false)) => true,
            (Some(_), Some(true)) => false,
            (Some(_), Some(false)) => has_payload || self.is_closed(),
            // What came before was the last of an older connection.
            (None, None) if !self.opening.has_begun() => true,
            (_, None) => self.is_closed() || (has_payload && !self.opening.has_begun()),
        }
    }

    pub fn add(&mut self, segment: &Segment, frame_bytes: u32, at: Nanos, keys: &Keys) {
        let sender = self.sender(segment);
        let moment = self.counts.pass(sender, frame_bytes.into(), at);
        self.has_clock_step |= self.end.saturating_sub(at) > CLOCK_STEP;
        (self.start, self.end) = (self.start.min(at), self.end.max(at));
        let bytes = BySender::only(sender, segment.ip_bytes.into());
        self.ip_bytes += bytes;
        self.activity.add(at, bytes);
        self.opening.note(sender, segment, moment);

        let answers = self.note_acknowledgement(sender, segment);
        let direction = &mut self.delivery.directions[sender as usize];
        let sequence = segment.sequence.wrapping_add(segment.is_syn.into());
        if segment.is_syn || (direction.origin().is_none() && segment.length > 0) {
            direction.start_at(sequence);
        }
        if let Some(offset) = direction.offset(sequence) {
            let end = offset + i64::from(segment.length);
            if segment.is_fin {
                direction.fin_at.get_or_insert(end);
            }
            if segment.length > 0 {
                direction.count(offset..end);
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
            self.delivery.conversation.close(moment);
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

    pub fn finish(mut self, keys: &Keys) -> Finished {
        self.give_up_waiting(keys);
        let is_reversed = self.delivery.conversation.is_reversed();
        let orient = |counts: BySender| {
            if is_reversed {
                counts.swapped()
            } else {
                counts
            }
        };
        let by_sender = |count: fn(&Direction) -> u64| {
            let [client, server] = self.delivery.directions.each_ref().map(count);
            orient(BySender { client, server })
        };
        let missing_bytes = by_sender(Direction::missing_bytes);
        let (mut transcript, timeline) =
            self.delivery
                .conversation
                .finish(self.start, self.opening.connected_at(), self.end);
        let mut trace = std::mem::take(&mut transcript.trace);
        trace.bytes = by_sender(|direction| direction.unique_bytes);
        let mut metrics = trace.metrics();
        metrics.set(metric::WIRE_SENT, orient(self.ip_bytes).client as f64);
        metrics.set(metric::WIRE_RECEIVED, orient(self.ip_bytes).server as f64);
        metrics.set(metric::PACKETS, self.counts.packets.total() as f64);

        let has_begun = self.opening.syn.is_some();
        // In TLS 1.3 the server judges a client's certificate only after the last Finished.
        let alert = transcript.tls.as_ref().and_then(|tls| tls.alert);
        let is_rejected = alert.is_some() && !timeline.has_data_from_server();
        let is_unfinished =
            timeline.handshake_start.is_some() && (timeline.handshake_end.is_none() || is_rejected);
        let flaws = [
            (Flaw::NoStart, !has_begun),
            (
                Flaw::NotConnected,
                has_begun && self.opening.connected_at().is_none(),
            ),
            (Flaw::Gap, missing_bytes.total() > 0),
            (Flaw::Snapped, self.is_snapped && transcript.is_damaged),
            (
                Flaw::Unreadable,
                transcript.is_damaged && !self.is_snapped && missing_bytes.total() == 0,
            ),
            (Flaw::UnfinishedHandshake, is_unfinished),
            (Flaw::NoEnd, !self.is_reset && self.has_fin == [false; 2]),
            (Flaw::ClockStep, self.has_clock_step),
        ];
        let incomplete: Vec<Flaw> = flaws
            .into_iter()
            .filter_map(|(flaw, holds)| holds.then_some(flaw))
            .collect();
        let (client, server) = if is_reversed {
            (self.server, self.client)
        } else {
            (self.client, self.server)
        };
        let whole = Moment {
            at: self.end,
            before: self.counts,
            after: self.counts,
        };
        let mut phases = phases::split(self.start, &self.opening, &timeline, whole, orient);
        if transcript.tls.is_none() && incomplete.contains(&Flaw::Snapped) {
            phases.unsplit = phases.data.take();
        }
        let connection = Connection {
            id: self.number,
            case: None,
            client,
            server,
            protocol: transcript.protocol,
            complete: incomplete.is_empty(),
            incomplete,
            reset: self.is_reset,
            started_unix_s: seconds_between(0, self.start),
            duration_s: seconds_between(self.start, self.end),
            rtt_s: self.opening.round_trip_s(),
            packets: orient(self.counts.packets),
            frame_bytes: orient(self.counts.frame_bytes),
            payload_bytes: trace.bytes,
            repeated_bytes: by_sender(|direction| direction.repeated_bytes),
            missing_bytes,
            handshake_bytes: trace.handshake_bytes,
            negotiated: trace.negotiated.clone(),
            tls: transcript.tls,
            messages: trace.messages.clone(),
            phases,
            gaps: phases::gaps(self.start, &self.opening, &timeline, is_reversed),
        };
        Finished {
            connection,
            metrics,
            activity: self.activity.bursts(self.start, orient),
            trace,
        }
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
        // The first acknowledgement stands in for a SYN that is late or lost.
        if other.origin().is_none() && self.opening.has_begun() {
            other.start_at(number);
        }
        let offset = other.offset(number)?;
        other.acknowledged = other.acknowledged.max(offset);
        Some(offset)
    }
}
