//! Keep-alive and zero-window probes, which ask for an acknowledgement and bring nothing new.

use std::collections::VecDeque;

use tlscost_model::trace::{BySender, Side};

use crate::moment::{Counts, Moment, Nanos};
use crate::packet::Segment;

/// Keep-alive timers count whole seconds, so what comes sooner is a retransmission.
const LEAST_IDLE: Nanos = 900_000_000;
const MAX_PAUSES: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Probe {
    /// It has the number of the last byte acknowledged, and that byte or none (RFC 9293 section 3.8.4).
    Old,
    /// It offers the stream's next byte to a closed window (section 3.8.6.1).
    NextByte,
}

#[derive(Default)]
pub struct Probes {
    pub sent: BySender,
    pub answers: BySender,
    ends: [End; 2],
    /// The first probe of each of the last pauses in the payload.
    pauses: VecDeque<Moment>,
    is_paused: bool,
}

#[derive(Default)]
struct End {
    acknowledged: Option<u32>,
    /// The number after its last segment, if that had several bytes.
    next: Option<u32>,
    is_window_closed: bool,
    owes_answer: bool,
    /// When it sent a lone byte or a FIN as its last, whose repeat looks like a probe.
    lone_number_at: Option<Nanos>,
}

impl Probes {
    pub fn note(&mut self, sender: Side, segment: &Segment, moment: Moment) -> Option<Probe> {
        let probe = self.recognise(sender, segment, moment.at);
        let own = &mut self.ends[sender as usize];
        own.acknowledged = segment.acknowledged.or(own.acknowledged);
        own.is_window_closed = segment.window == 0;
        if probe.is_some() {
            self.sent.add(sender, 1);
            self.ends[sender.other() as usize].owes_answer = true;
        } else if segment.is_bare() {
            let is_answer = std::mem::take(&mut own.owes_answer);
            self.answers.add(sender, is_answer.into());
        } else {
            own.owes_answer = false;
            own.next = (segment.length > 1).then(|| segment.sequence.wrapping_add(segment.length));
            own.lone_number_at = (segment.length == 1 || segment.is_fin).then_some(moment.at);
            self.is_paused = false;
        }
        if probe == Some(Probe::Old) && !std::mem::replace(&mut self.is_paused, true) {
            if self.pauses.len() == MAX_PAUSES {
                self.pauses.pop_front();
            }
            self.pauses.push_back(moment);
        }
        probe
    }

    /// What had passed when the first probe after that packet came.
    pub fn before_first_after(&self, packet: Moment) -> Option<Counts> {
        let first = (self.pauses.iter()).find(|probe| probe.number() > packet.number())?;
        Some(first.before)
    }

    fn recognise(&self, sender: Side, segment: &Segment, at: Nanos) -> Option<Probe> {
        if segment.length > 1 || segment.is_syn || segment.is_fin || segment.is_reset {
            return None;
        }
        let (own, peer) = (
            &self.ends[sender as usize],
            &self.ends[sender.other() as usize],
        );
        let may_be_repeat =
            (own.lone_number_at).is_some_and(|sent| at.saturating_sub(sent) < LEAST_IDLE);
        let is_last_byte = own.next == Some(segment.sequence.wrapping_add(1));
        match (peer.acknowledged).map(|number| number.wrapping_sub(segment.sequence)) {
            Some(1) if !may_be_repeat || peer.is_window_closed => Some(Probe::Old),
            Some(0) => (segment.length == 1 && peer.is_window_closed).then_some(Probe::NextByte),
            // The acknowledgement may be missing from the capture.
            _ if is_last_byte => Some(Probe::Old),
            _ => None,
        }
    }
}
