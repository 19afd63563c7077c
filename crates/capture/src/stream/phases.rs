//! Cuts a connection into phases that add up to the whole, in time, packets and bytes.

use std::cmp::min_by_key;

use tlscost_model::trace::{BySender, Side};

use crate::moment::{Counts, Moment, Nanos, seconds_between};
use crate::results::connection::{Gap, Phase, Phases};
use crate::stream::timeline::Timeline;

/// A connection's times as seen from one place on its path.
#[derive(Clone, Copy)]
pub struct Clock {
    /// That place lies this long a way from the point of capture, towards this side.
    towards: Side,
    delay: Nanos,
    pub start: Nanos,
    end: Nanos,
}

impl Clock {
    /// `last` has the time of each side's last packet, if it sent any.
    pub fn new(start: Nanos, last: [Option<Nanos>; 2], towards: Side, delay: Nanos) -> Self {
        let mut clock = Self {
            towards,
            delay,
            start,
            end: start,
        };
        clock.start = clock.time(Side::Client, start);
        let ends =
            [Side::Client, Side::Server].map(|side| Some(clock.time(side, last[side as usize]?)));
        clock.end = ends.into_iter().flatten().fold(clock.start, Nanos::max);
        clock
    }

    fn time(self, sender: Side, at: Nanos) -> Nanos {
        if sender == self.towards {
            at.saturating_sub(self.delay)
        } else {
            at.saturating_add(self.delay)
        }
    }

    fn of(self, packet: Moment) -> Nanos {
        match packet.after.packets.server > packet.before.packets.server {
            true => self.time(Side::Server, packet.at),
            false => self.time(Side::Client, packet.at),
        }
    }
}

/// The cuts that a transport makes by itself. QUIC makes none.
#[derive(Clone, Copy, Default)]
pub struct Transported {
    pub has_connect: bool,
    pub connect_end: Option<Moment>,
    /// What had passed before the first probe after the last content.
    pub before_probes: Option<Counts>,
}

/// `whole` is the connection's total. `orient` turns counts by first guess into counts by true sender.
pub fn split(
    clock: Clock,
    transported: Transported,
    timeline: &Timeline,
    whole: Counts,
    orient: impl Fn(BySender) -> BySender,
) -> Phases {
    // The pause before teardown belongs to it, with its probes, so that the other phases hold only work.
    let before_probes = transported.before_probes;
    let earlier = |counts| {
        min_by_key(counts, before_probes.unwrap_or(counts), |counts| {
            counts.packets.total()
        })
    };
    let before_close = (timeline.before_close().map(earlier)).filter(|counts| *counts != whole);
    let rest = match (before_close, timeline.last_content) {
        (Some(counts), Some(last)) => (clock.of(last), counts),
        (Some(counts), None) => (clock.end, counts),
        (None, _) => (clock.end, whole),
    };
    let mut reached = (clock.start, Counts::default());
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
    if transported.has_connect {
        let silent = timeline.last_content.is_none().then_some(rest);
        if let Some(end) = transported
            .connect_end
            .map(|end| (clock.of(end), end.after))
            .or(silent)
        {
            extend(&mut phases.connect, end);
            last_cut = end.1;
        }
    }
    if let Some(first) = timeline.handshake_start {
        if timeline.has_preamble {
            // A preamble ends with the server's consent.
            let end = clock.time(clock.towards.other(), timeline.preamble_end);
            extend(&mut phases.data, (end, first.before));
        }
        let is_unclear = timeline.has_unknown || timeline.last_data.is_some();
        let (phase, end) = match timeline.handshake_end {
            Some(last) => (&mut phases.handshake, (clock.of(last), last.after)),
            None if is_unclear => (&mut phases.unsplit, rest),
            None => (&mut phases.handshake, rest),
        };
        extend(phase, end);
        last_cut = end.1;
    }
    let has_leftover = before_close.is_none() && last_cut != whole;
    if phases.unsplit.is_none() && (timeline.last_data.is_some() || has_leftover) {
        extend(&mut phases.data, rest);
    }
    if before_close.is_some() {
        extend(&mut phases.close, (clock.end, whole));
    }
    phases
}

/// The pause before each flight of the handshake. `path_s` is the way to a side and back.
pub fn gaps(
    start: Nanos,
    connected: Option<Nanos>,
    timeline: &Timeline,
    path_s: impl Fn(Side) -> Option<f64>,
) -> Vec<Gap> {
    let mut previous = timeline
        .has_preamble
        .then_some(timeline.preamble_end)
        .or(connected);
    let mut gaps = Vec::new();
    for (index, flight) in timeline.flights.iter().enumerate() {
        if let Some(from) = previous {
            let duration_s = seconds_between(from, flight.first);
            let path_s = path_s(flight.sender);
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
