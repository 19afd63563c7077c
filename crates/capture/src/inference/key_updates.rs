//! Tells TLS 1.3's KeyUpdate messages from data of the same size.
//!
//! A side updates its keys as it is about to write, and its peer does so before it answers.

use tlscost_model::trace::Side;

use super::record::{Encrypted, Question, Verdict, data_around};
use super::{AT_ONCE, Facts};
use crate::stream::timeline::Content;

pub const KEY_UPDATE_BYTES: usize = 5;

pub fn label(records: &mut [Encrypted], facts: &Facts) {
    let verdicts: Vec<(usize, Verdict)> = (0..records.len())
        .filter_map(|at| match at {
            _ if may_be_update(records, at) => Some((at, judge(records, at, facts))),
            _ if !facts.is_http2 && may_hide_update(records, at) => Some((at, Verdict::Unlikely)),
            _ => None,
        })
        .collect();
    for (at, verdict) in verdicts {
        records[at].decide(verdict, Content::Ticket, Question::KeyUpdate);
    }
}

pub fn has_its_size(record: &Encrypted) -> bool {
    record.content.is_none() && record.sizes == (KEY_UPDATE_BYTES..=KEY_UPDATE_BYTES)
}

/// Where padding hides the size, only the answer to the peer's update is taken for one.
fn may_be_update(records: &[Encrypted], at: usize) -> bool {
    let record = &records[at];
    let earlier = records[..at].iter().rev().filter(|one| one.is_data());
    let mut peers_turn = earlier.take_while(|one| one.sender != record.sender);
    has_its_size(record)
        || (record.content.is_none()
            && record.may_hold(KEY_UPDATE_BYTES)
            && peers_turn.any(has_its_size))
}

/// A padded record with room for one, which its sender's next data follows.
fn may_hide_update(records: &[Encrypted], at: usize) -> bool {
    let record = &records[at];
    let next = (records[at + 1..].iter()).find(|one| one.is_data() && !has_its_size(one));
    record.content.is_none()
        && record.may_hold(KEY_UPDATE_BYTES)
        && next.is_some_and(|next| next.sender == record.sender)
}

fn judge(records: &[Encrypted], at: usize, facts: &Facts) -> Verdict {
    let record = &records[at];
    let (before, after) = data_around(records, at);
    let is_own = |other: &&Encrypted| other.sender == record.sender;
    let has_other_data =
        (records.iter()).any(|one| is_own(&one) && one.is_data() && !has_its_size(one));
    let is_near =
        |other: &Encrypted| record.position.at.saturating_sub(other.position.at) < AT_ONCE;
    let is_answer = before.is_some_and(|one| !has_its_size(one) && record.follows(one));
    let is_answered = after.is_some_and(|one| !has_its_size(one) && one.follows(record));
    match (before.filter(is_own), after.filter(is_own)) {
        // No frame is so short.
        _ if facts.is_http2 && has_its_size(record) => Verdict::Yes,
        _ if !has_other_data => Verdict::No,
        (_, Some(_)) => Verdict::Likely,
        // The last chunk of an HTTP/1.1 body has this size.
        (Some(before), None) if is_near(before) => Verdict::No,
        (None, None) if record.sender == Side::Server && is_answer => Verdict::No,
        (None, None) if record.sender == Side::Client && is_answered => Verdict::No,
        _ => Verdict::Unlikely,
    }
}
