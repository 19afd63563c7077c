//! Tells TLS 1.3's KeyUpdate messages from data of the same size.

use super::record::{Question, Sealed, Verdict, data_around};
use super::{AT_ONCE, Facts};
use crate::capture::timeline::Content;
use crate::model::trace::Side;

const KEY_UPDATE_BYTES: usize = 5;

pub fn label(records: &mut [Sealed], facts: &Facts) {
    // Where padding hides the size, a short message is far the likelier.
    let is_update = |record: &Sealed| {
        record.content.is_none() && record.sizes == (KEY_UPDATE_BYTES..=KEY_UPDATE_BYTES)
    };
    let verdicts: Vec<(usize, Verdict)> = (0..records.len())
        .filter(|&at| is_update(&records[at]))
        .map(|at| (at, judge(records, at, facts, is_update)))
        .collect();
    for (at, verdict) in verdicts {
        records[at].decide(verdict, Content::Ticket, Question::KeyUpdate);
    }
}

fn judge(records: &[Sealed], at: usize, facts: &Facts, is_update: fn(&Sealed) -> bool) -> Verdict {
    let record = &records[at];
    let (before, after) = data_around(records, at);
    let is_own = |other: &&Sealed| other.sender == record.sender;
    let other_data = |side: Side| {
        (records.iter()).any(|one| one.sender == side && one.is_data() && !is_update(one))
    };
    let is_near = |other: &Sealed| record.place.at.saturating_sub(other.place.at) < AT_ONCE;
    match (before.filter(is_own), after.filter(is_own)) {
        // No frame is so short.
        _ if facts.is_http2 => Verdict::Yes,
        _ if !other_data(record.sender) => Verdict::No,
        // The last chunk of an HTTP/1.1 body has this size.
        (Some(before), None) if is_near(before) && !is_update(before) => Verdict::No,
        (_, Some(_)) => Verdict::Likely,
        (None, None)
            if after.is_some_and(|answer| !is_update(answer) && answer.follows(record)) =>
        {
            Verdict::Unlikely
        }
        _ if before.or(after).is_some_and(is_update) || after.is_some_and(is_update) => {
            Verdict::Likely
        }
        _ => Verdict::Unlikely,
    }
}
