//! Warnings of what a server did besides answering, for `run` and `load` alike.

use super::warnings::{across_cases, notes};
use crate::metric::RECEIVED;
use crate::metric::incident::{
    EARLY_REPLIES, EXCESS, GOAWAYS, REFUSED_STREAMS, RENEGOTIATIONS, RETRIES,
};
use crate::summary::CaseSummary;
use crate::units::{format_bytes, format_number};
use crate::warning::{Code, Warning};

/// Each kind's metric, warning code, problem and consequence.
const KINDS: [(&str, Code, &str, &str); 6] = [
    (
        EXCESS,
        Code::ExcessBytes,
        "The server sent bytes past the end of its reply",
        "These excess bytes are in received_bytes, but they are no overhead of TLS. Check the server's Content-Length, or that --expect is in the reply's last line. A service's goodbye counts too.",
    ),
    (
        RENEGOTIATIONS,
        Code::Renegotiation,
        "The server renegotiated",
        "The second handshake is in the total time, the round trips and the bytes, but not in handshake_s.",
    ),
    (
        EARLY_REPLIES,
        Code::EarlyReply,
        "The reply came before the server had the whole upload",
        "An upload is then timed until its last byte is acknowledged. One that is redirected is given up, and has no throughput.",
    ),
    (
        RETRIES,
        Code::RetriedRequests,
        "The server closed a reused connection without answering",
        "The request was sent again on a new one, and the figures include both attempts.",
    ),
    (
        GOAWAYS,
        Code::Goaway,
        "The server ended connections with GOAWAY",
        "Any requests that were left went on a new connection, and the figures include its handshake.",
    ),
    (
        REFUSED_STREAMS,
        Code::RefusedStreams,
        "The server refused streams",
        "They were sent again, and their time counts from the first attempt.",
    ),
];

pub fn warnings<'a>(cases: impl Iterator<Item = &'a CaseSummary> + Clone) -> Vec<Warning> {
    let warning = |(metric, code, problem, consequence)| {
        let notes = notes(cases.clone(), &|case| amount(case, metric));
        across_cases(code, problem, &notes, consequence)
    };
    KINDS.into_iter().filter_map(warning).collect()
}

/// A sample of `run` has the metric only if the incident happened in it. Every good sample has
/// received bytes, and so has every window of `load` in which a request ended.
fn amount(case: &CaseSummary, metric: &str) -> Option<String> {
    let affected = case.metric(metric)?;
    let all = (case.metric(RECEIVED)).map_or(affected.n, |bytes| bytes.n.max(affected.n));
    let mean = affected.mean * affected.n as f64 / all as f64;
    let amount = match metric {
        EXCESS => format_bytes(mean.ceil()),
        _ if mean < 1.0 => return Some(format!("in {}% of samples", format_number(100.0 * mean))),
        _ if mean == 1.0 => "once".to_owned(),
        _ => format!("{} times", format_number(mean)),
    };
    Some(format!("{amount} a sample"))
}
