//! Tells HTTP/2's control frames from requests and replies, by the sizes that RFC 9113 fixes.
//!
//! Compressed headers may be as short as a control frame, so a short record is data after all where
//! nothing else can have asked for a reply, or given one.

use tlscost_model::trace::Side;

use super::record::{Encrypted, Question, Verdict, data_around, open};
use super::{AT_ONCE, Facts};
use crate::stream::http2::{FRAME_HEADER_BYTES, PREFACE};
use crate::stream::timeline::Content;

/// The acknowledgement of SETTINGS.
pub const ACK_BYTES: usize = FRAME_HEADER_BYTES;
const SETTING_BYTES: usize = 6;
const MAX_SETTINGS: usize = 8;
/// RST_STREAM has the same size.
const WINDOW_UPDATE_BYTES: usize = FRAME_HEADER_BYTES + 4;
/// So has a GOAWAY without text.
const PING_BYTES: usize = FRAME_HEADER_BYTES + 8;
/// In one record.
const MAX_WINDOW_UPDATES: usize = 4;
const MAX_GOAWAY_BYTES: usize = 64;
/// No stack widens its window for less.
const WINDOW_STEP_BYTES: u64 = 4096;

/// For TLS 1.3, which hides the server's choice of protocol.
pub fn is_spoken(records: &[Encrypted], facts: &Facts) -> bool {
    let first = |side| records.iter().find(|record| record.is_open(side));
    let Some((client, server)) = first(Side::Client).zip(first(Side::Server)) else {
        return false;
    };
    let acknowledges = |side: Side, settings: &Encrypted| {
        (records.iter())
            .any(|one| one.is_open(side) && one.may_hold(ACK_BYTES) && one.follows(settings))
    };
    let signs = [
        is_client_preface(client),
        is_server_preface(server),
        acknowledges(Side::Client, server),
        acknowledges(Side::Server, client),
    ];
    facts.offers_http2 && signs.into_iter().filter(|&sign| sign).count() >= 2
}

fn is_settings(record: &Encrypted) -> bool {
    holds_settings(record, &[0, WINDOW_UPDATE_BYTES])
}

pub fn is_server_preface(record: &Encrypted) -> bool {
    let others = updates()
        .take(3)
        .flat_map(|bytes| [bytes, bytes + ACK_BYTES]);
    holds_settings(record, &Vec::from_iter(others))
}

pub fn label(records: &mut [Encrypted], facts: &Facts) {
    let mut short = Vec::new();
    for side in [Side::Client, Side::Server] {
        short.extend(label_by_size(records, side, facts));
    }
    short.sort_unstable();
    for at in short {
        let verdict = match records[at].sender {
            Side::Client => judge_client(records, at, facts),
            Side::Server => judge_server(records, at, facts),
        };
        let verdict = match verdict {
            _ if !is_ping(records, at) => verdict,
            // Nothing else asked for the data that follows, unless the server sends it unasked.
            Verdict::No if records[at].sender == Side::Client => Verdict::Unlikely,
            _ => Verdict::Yes,
        };
        records[at].decide(verdict, Content::Control, Question::Frame);
    }
}

/// Labels what has the size of control frames, and gives those of them that may yet be data.
fn label_by_size(records: &mut [Encrypted], side: Side, facts: &Facts) -> Vec<usize> {
    let own = open(records, side);
    let mut owes_ack = !facts.is_under_way;
    let is_lone_ack =
        |index| !is_rest(records, &own, index) && records[own[index]].may_hold(ACK_BYTES);
    let acks_alone = side == Side::Client && (0..own.len()).any(is_lone_ack);
    let mut short = Vec::new();
    for (index, &at) in own.iter().enumerate() {
        if is_rest(records, &own, index) {
            continue;
        }
        let record = &records[at];
        let is_opening = !facts.is_under_way
            && match (side, index) {
                (Side::Server, 0) => is_server_preface(record),
                (Side::Client, 0) => is_client_preface(record),
                (Side::Client, 1) => records[own[0]].may_hold(PREFACE.len()) && is_settings(record),
                _ => false,
            };
        let has_settings = (records[..at].iter()).any(|one| {
            let is_frame = one.is_data() || one.content == Some(Content::Control);
            one.sender != side && is_frame && record.follows(one)
        });
        let may_ack = owes_ack && (has_settings || facts.has_early_data) && !is_opening;
        let is_ack = may_ack && record.may_hold(ACK_BYTES);
        let has_ack = is_ack || (may_ack && !acks_alone && holds_control(record, ACK_BYTES));
        let is_closing = side == Side::Client
            && index + 1 == own.len()
            && *record.sizes.start() <= MAX_GOAWAY_BYTES
            && *record.sizes.end() >= PING_BYTES
            && facts.closes[side as usize].is_some();
        if is_opening || has_ack || is_closing || holds_control(record, 0) {
            owes_ack &= !has_ack;
            let is_sure = is_ack || (side == Side::Server && (is_opening || has_ack));
            short.extend((!is_sure).then_some(at));
            records[at].content = Some(Content::Control);
        } else if side == Side::Server {
            // The acknowledgement comes no later than the first reply.
            owes_ack = false;
        }
    }
    short
}

/// Whether one of a side's `own` records holds the rest of a frame that did not fit the one before.
fn is_rest(records: &[Encrypted], own: &[usize], index: usize) -> bool {
    index > 0 && records[own[index - 1]].is_full()
}

fn judge_client(records: &[Encrypted], at: usize, facts: &Facts) -> Verdict {
    let record = &records[at];
    let (before, after) = data_around(records, at);
    if !after.is_some_and(|reply| reply.sender == Side::Server && reply.follows(record)) {
        return Verdict::Yes;
    }
    let Some(before) = before else {
        let is_request = !facts.has_early_data && !is_one_update(record);
        return if is_request {
            Verdict::No
        } else {
            Verdict::Yes
        };
    };
    if before.sender == Side::Client {
        // The end of a request's body, or a frame beside it.
        return Verdict::Likely;
    }
    let may_widen = holds_updates(record) && turn_bytes(records, at) >= WINDOW_STEP_BYTES;
    if !may_widen {
        Verdict::No
    } else if !is_near(before, record, facts) {
        // The next request, unless the client was slow to read.
        Verdict::Unlikely
    } else if is_one_update(record) || before.is_full() {
        Verdict::Yes
    } else {
        Verdict::Likely
    }
}

fn judge_server(records: &[Encrypted], at: usize, facts: &Facts) -> Verdict {
    let record = &records[at];
    let (before, after) = data_around(records, at);
    let Some(before) = before else {
        return Verdict::Yes;
    };
    let is_closing = record.may_hold(PING_BYTES)
        && !(records[at + 1..].iter()).any(|one| one.sender == Side::Server && one.is_data())
        && facts.closes[Side::Server as usize].is_some();
    if before.sender == Side::Server {
        // The end of a body may have a GOAWAY's size.
        return if (is_closing && is_shutting_down(records, at, facts)) || after.is_some() {
            Verdict::Yes
        } else {
            Verdict::Likely
        };
    }
    let may_widen = holds_updates(record) && turn_bytes(records, at) >= WINDOW_STEP_BYTES;
    match after {
        _ if !record.follows(before) => Verdict::Yes,
        Some(after) if after.sender == Side::Client && (may_widen || !after.follows(record)) => {
            Verdict::Yes
        }
        Some(after) if after.sender == Side::Server => {
            if may_widen || is_one_update(record) {
                Verdict::Yes
            } else {
                Verdict::Likely
            }
        }
        // nginx widens a stream's window as soon as it knows that a body will come.
        Some(_) if record.may_hold(WINDOW_UPDATE_BYTES) => {
            let has_replied = facts.is_under_way
                || (records[..at].iter()).any(|one| one.sender == Side::Server && one.is_data());
            if has_replied || record.is_padded_to_block() {
                Verdict::Likely
            } else {
                Verdict::Yes
            }
        }
        None if is_closing || may_widen => Verdict::Likely,
        _ => Verdict::No,
    }
}

/// Whether the client had begun to close before the server's record, or the server closes with it.
fn is_shutting_down(records: &[Encrypted], at: usize, facts: &Facts) -> bool {
    let (record, [client_close, server_close]) = (&records[at], facts.closes);
    let is_alert =
        |one: &Encrypted| one.sender == Side::Client && one.content == Some(Content::Alert);
    let (before, _) = data_around(records, at);
    let closes_first =
        server_close.is_some_and(|own| client_close.is_none_or(|peer| !own.follows(peer)));
    client_close.is_some_and(|close| record.position.follows(close))
        || records
            .iter()
            .any(|one| is_alert(one) && record.follows(one))
        || (closes_first && before.is_some_and(|before| !is_near(before, record, facts)))
}

/// Whether it has a PING's size, and so has the other side's short record next to it.
fn is_ping(records: &[Encrypted], at: usize) -> bool {
    let record = &records[at];
    let is_peers = |one: &&Encrypted| one.sender != record.sender && one.inner > ACK_BYTES;
    let has_ping = |one: &Encrypted| {
        one.may_hold(PING_BYTES) || one.may_hold(PING_BYTES + WINDOW_UPDATE_BYTES)
    };
    let is_pair = |one: &Encrypted| one.content == Some(Content::Control) && has_ping(one);
    has_ping(record)
        && (records[at..].iter().find(is_peers).is_some_and(is_pair)
            || records[..at].iter().rfind(is_peers).is_some_and(is_pair))
}

/// The data that the last side to send any before `at` has sent in its turn.
fn turn_bytes(records: &[Encrypted], at: usize) -> u64 {
    let mut data = records[..at]
        .iter()
        .rev()
        .filter(|one| one.is_data())
        .peekable();
    let sender = data.peek().map(|last| last.sender);
    let turn = data.take_while(|one| Some(one.sender) == sender);
    turn.map(|one| one.bytes).sum()
}

fn is_near(earlier: &Encrypted, later: &Encrypted, facts: &Facts) -> bool {
    let pause = later.position.at.saturating_sub(earlier.span.last.at);
    pause < AT_ONCE.saturating_add(facts.answer_delay)
}

fn is_client_preface(record: &Encrypted) -> bool {
    let preface = PREFACE.len();
    record.may_hold(preface) || holds_settings(record, &[preface, preface + WINDOW_UPDATE_BYTES])
}

/// A SETTINGS frame, with one of `others` bytes beside it.
fn holds_settings(record: &Encrypted, others: &[usize]) -> bool {
    (0..=MAX_SETTINGS).any(|count| {
        let bytes = FRAME_HEADER_BYTES + count * SETTING_BYTES;
        others.iter().any(|other| record.may_hold(bytes + other))
    })
}

/// The sizes of none or more window updates.
fn updates() -> impl Iterator<Item = usize> {
    (0..=MAX_WINDOW_UPDATES).map(|count| count * WINDOW_UPDATE_BYTES)
}

fn is_one_update(record: &Encrypted) -> bool {
    record.sizes == (WINDOW_UPDATE_BYTES..=WINDOW_UPDATE_BYTES)
}

fn holds_updates(record: &Encrypted) -> bool {
    updates().skip(1).any(|bytes| record.may_hold(bytes))
}

/// Window updates, and with few of them a PING, after `first` bytes.
fn holds_control(record: &Encrypted, first: usize) -> bool {
    let with_ping = updates().take(3).map(|bytes| bytes + PING_BYTES);
    updates()
        .chain(with_ping)
        .any(|bytes| record.may_hold(first + bytes))
}
