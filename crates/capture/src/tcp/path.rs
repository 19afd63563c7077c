//! The time from the point of capture to one side and back.

use crate::moment::Nanos;
use crate::packet::Segment;

const MAX_SYNS: usize = 16;
/// SYNs this close are a link's repeats, and the last of them is the one that arrived.
const LINK_RETRY: u64 = 5_000_000;
/// Later round trips point to a SYN if they fit it this many times better than any other.
const CLEARLY_NEARER: u64 = 3;

#[derive(Default)]
pub struct Path {
    /// The SYNs or SYN-ACKs that went to this side before it answered.
    syns: Vec<Syn>,
    answer: Option<Answer>,
    /// Where the data sent to this side ends.
    next: Option<u32>,
    /// The end of a segment whose acknowledgement is being timed, and when it was first sent.
    timed: Option<(u32, Nanos)>,
    /// Of those times. Each is the path and some delay.
    shortest: Option<Nanos>,
    timings: u32,
}

#[derive(Clone, Copy)]
struct Syn {
    at: Nanos,
    sequence: u32,
    timestamp: Option<u32>,
}

#[derive(Clone, Copy)]
struct Answer {
    at: Nanos,
    acknowledged: u32,
    echo: Option<u32>,
}

impl Path {
    /// A segment on its way to this side.
    pub fn sent(&mut self, segment: &Segment, at: Nanos) {
        let sequence = segment.sequence;
        if segment.is_syn && (self.answer.is_none() || self.syns.is_empty()) {
            self.syns
                .pop_if(|last| last.sequence == sequence && at.abs_diff(last.at) <= LINK_RETRY);
            if self.syns.len() == MAX_SYNS {
                self.syns.pop();
            }
            self.syns.push(Syn {
                at,
                sequence,
                timestamp: segment.options.timestamp,
            });
        }
        // A single byte may be a probe, whose number was acknowledged long ago.
        let is_timed = !segment.is_syn && (segment.length > 1 || segment.is_fin);
        if is_timed && self.next.is_none_or(|next| has_reached(sequence, next)) {
            let end = (sequence.wrapping_add(segment.length)).wrapping_add(segment.is_fin.into());
            self.next = Some(end);
            self.timed.get_or_insert((end, at));
        }
    }

    /// A segment from this side. `answers_syn` if it is one that the TCP handshake waits for.
    pub fn received(&mut self, segment: &Segment, at: Nanos, answers_syn: bool) {
        let Some(acknowledged) = segment.acknowledged else {
            return;
        };
        if answers_syn {
            self.answer.get_or_insert(Answer {
                at,
                acknowledged,
                echo: segment.options.echo,
            });
        }
        if let Some((_, sent_at)) = (self.timed).take_if(|(end, _)| has_reached(acknowledged, *end))
            && sent_at <= at
        {
            let time = at - sent_at;
            self.shortest = Some(self.shortest.map_or(time, |shortest| shortest.min(time)));
            self.timings = self.timings.saturating_add(1);
        }
    }

    /// Whether a SYN with the number before this one went to this side.
    pub fn has_offered(&self, acknowledged: u32) -> bool {
        (self.syns.iter()).any(|syn| syn.sequence.wrapping_add(1) == acknowledged)
    }

    /// The shortest that any data waited for its acknowledgement.
    pub fn shortest(&self) -> Option<Nanos> {
        self.shortest
    }

    /// From the SYN to its answer. None where nothing shows which of several SYNs was answered.
    pub fn in_handshake(&self) -> Option<Nanos> {
        let answer = self.answer?;
        let is_numbered = self.has_offered(answer.acknowledged);
        let may_be_answered = |syn: &&Syn| {
            syn.at <= answer.at
                && (!is_numbered || syn.sequence.wrapping_add(1) == answer.acknowledged)
        };
        let syns: Vec<&Syn> = self.syns.iter().filter(may_be_answered).collect();
        let times: Vec<Nanos> = syns.iter().map(|syn| answer.at - syn.at).collect();
        let least = *times.iter().min()?;
        let mut echoed = (syns.iter().zip(&times))
            .filter(|(syn, _)| syn.timestamp.is_some() && syn.timestamp == answer.echo);
        let by_echo = match (echoed.next(), echoed.next()) {
            (Some((_, time)), None) => Some(*time),
            _ => None,
        };
        match (by_echo, self.like_later_ones(&times)) {
            _ if times.len() == 1 => Some(least),
            // Where an answer was lost, its repeat may still echo the first SYN.
            (Some(echoed), Some(like)) => Some(echoed.min(like)),
            // One slow acknowledgement may be the side's own delay.
            (None, Some(like)) => (like == least || self.timings > 1).then_some(like),
            (echoed, None) => echoed,
        }
    }

    fn like_later_ones(&self, times: &[Nanos]) -> Option<Nanos> {
        let later = self.shortest?;
        let mut times = times.to_vec();
        times.sort_by_key(|time| time.abs_diff(later));
        let &[nearest, second] = times.first_chunk()?;
        (nearest.abs_diff(later) <= second.abs_diff(later) / CLEARLY_NEARER).then_some(nearest)
    }
}

/// Sequence numbers wrap.
fn has_reached(number: u32, mark: u32) -> bool {
    number.wrapping_sub(mark) as i32 >= 0
}
