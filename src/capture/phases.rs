//! Cuts a connection into phases that add up to the whole, in time, packets and bytes.

use super::connection::{Gap, Phase, Phases};
use super::moment::{Counts, Moment, Nanos, seconds_between};
use super::packet::Segment;
use super::timeline::Timeline;
use crate::model::trace::{BySender, Side};

/// A doubtful part of a round trip is let stand if it is no more than this share of the rest.
const SLIGHT_SHARE: f64 = 0.05;

/// The TCP handshake.
#[derive(Default)]
pub struct Opening {
    /// The last one before the answer, which is the likeliest to have caused it.
    pub syn: Option<Nanos>,
    answer: Option<Moment>,
    /// The client's first acknowledgement, and whether it carried nothing else.
    acknowledgement: Option<(Moment, bool)>,
}

impl Opening {
    pub fn note(&mut self, sender: Side, segment: &Segment, moment: Moment) {
        match (segment.is_syn, segment.acknowledged.is_some(), sender) {
            _ if segment.is_reset => {}
            (true, false, _) if self.syn.is_none() || self.answer.is_none() => {
                self.syn = Some(moment.at)
            }
            (true, true, _) if self.answer.is_none() => self.answer = Some(moment),
            (false, true, Side::Client) if self.has_begun() => {
                let is_bare = segment.length == 0 && !segment.is_fin;
                self.acknowledgement.get_or_insert((moment, is_bare));
            }
            _ => {}
        }
    }

    pub fn has_begun(&self) -> bool {
        self.syn.is_some() || self.answer.is_some()
    }

    pub fn connected_at(&self) -> Option<Nanos> {
        self.end().map(|end| end.at)
    }

    /// From the SYN to the acknowledgement of its answer: one round trip wherever the capture was taken.
    pub fn round_trip_s(&self) -> Option<f64> {
        Some(self.path_s(Side::Server)? + self.path_s(Side::Client)?)
    }

    fn end(&self) -> Option<Moment> {
        self.syn?;
        match (self.acknowledgement, self.answer) {
            (Some((bare, true)), answer) => Some(answer.map_or(bare, |answer| answer.later(bare))),
            (Some((first, false)), None) => Some(Moment {
                after: first.before,
                ..first
            }),
            (_, answer) => answer,
        }
    }

    /// From the point of capture to one side and back.
    fn path_s(&self, side: Side) -> Option<f64> {
        let answer = self.answer?.at;
        let (asked, answered) = match side {
            Side::Server => (self.syn?, answer),
            Side::Client => (answer, self.acknowledgement?.0.at),
        };
        let path_s = (asked <= answered).then(|| seconds_between(asked, answered))?;
        // An acknowledgement that rides on data has waited for the client's work on that data.
        let is_prompt = side == Side::Server
            || self.acknowledgement.is_some_and(|(_, is_bare)| is_bare)
            || self
                .path_s(Side::Server)
                .is_some_and(|other_s| path_s <= SLIGHT_SHARE * other_s);
        is_prompt.then_some(path_s)
    }
}

/// `whole` is the connection's end. `orient` turns counts by first guess into counts by true sender.
pub fn split(
    start: Nanos,
    opening: &Opening,
    timeline: &Timeline,
    whole: Moment,
    orient: impl Fn(BySender) -> BySender,
) -> Phases {
    let before_close = timeline
        .before_close()
        .filter(|counts| *counts != whole.after);
    // The pause before teardown belongs to it, so that the other phases hold only work.
    let rest = match (before_close, timeline.last_content) {
        (Some(counts), Some(last)) => (last.at, counts),
        (Some(counts), None) => (whole.at, counts),
        (None, _) => (whole.at, whole.after),
    };
    let mut reached = (start, Counts::default());
    let mut extend = |phase: &mut Option<Phase>, (at, counts): (Nanos, Counts)| {
        let (from, before) = reached;
        reached = (at.max(from), counts.later(before));
        let phase = phase.get_or_insert_default();
        phase.duration_s += seconds_between(from, reached.0);
        phase.packets += orient(reached.1.packets.minus(before.packets));
        phase.frame_bytes += orient(reached.1.frame_bytes.minus(before.frame_bytes));
    };

    let mut phases = Phases::default();
    let mut last_cut = Counts::default();
    if opening.syn.is_some() {
        let silent = timeline.last_content.is_none().then_some(rest);
        if let Some(end) = opening.end().map(|end| (end.at, end.after)).or(silent) {
            extend(&mut phases.connect, end);
            last_cut = end.1;
        }
    }
    if let Some(first) = timeline.handshake_start {
        if timeline.has_preamble {
            extend(&mut phases.data, (timeline.preamble_end, first.before));
        }
        let is_unclear = timeline.has_unknown || timeline.last_data.is_some();
        let (phase, end) = match timeline.handshake_end {
            Some(last) => (&mut phases.handshake, (last.at, last.after)),
            None if is_unclear => (&mut phases.unsplit, rest),
            None => (&mut phases.handshake, rest),
        };
        extend(phase, end);
        last_cut = end.1;
    }
    let has_leftover = before_close.is_none() && last_cut != whole.after;
    if phases.unsplit.is_none() && (timeline.last_data.is_some() || has_leftover) {
        extend(&mut phases.data, rest);
    }
    if before_close.is_some() {
        extend(&mut phases.close, (whole.at, whole.after));
    }
    phases
}

/// The pause before each flight of the handshake.
pub fn gaps(start: Nanos, opening: &Opening, timeline: &Timeline, is_reversed: bool) -> Vec<Gap> {
    let mut previous = timeline
        .has_preamble
        .then_some(timeline.preamble_end)
        .or(opening.connected_at());
    let mut gaps = Vec::new();
    for (index, flight) in timeline.flights.iter().enumerate() {
        if let Some(from) = previous {
            let duration_s = seconds_between(from, flight.first);
            let path_s = opening.path_s(if is_reversed {
                flight.sender.other()
            } else {
                flight.sender
            });
            // The first flight follows its sender's own acknowledgement, so nothing had to travel.
            let is_own = index == 0 && !timeline.has_preamble;
            gaps.push(Gap {
                side: flight.sender,
                at_s: seconds_between(start, from),
                duration_s,
                network_s: if is_own {
                    Some(0.0)
                } else {
                    path_s.map(|path_s| path_s.min(duration_s))
                },
                flight_s: seconds_between(flight.first, flight.last),
            });
        }
        previous = Some(flight.last);
    }
    gaps
}
