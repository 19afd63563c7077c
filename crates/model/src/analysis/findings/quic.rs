//! What QUIC adds to a handshake, and what HTTP/3 is compared with.

use crate::metric::incident::{AMPLIFICATION_WAITS, RETRY_PACKETS};
use crate::metric::{PADDING_RECEIVED, PADDING_SENT, RECEIVED};
use crate::settings::{Switch, Transport};
use crate::summary::CaseSummary;
use crate::units::{format_bytes, plural};

/// For `run`, `exec` and `load` alike.
pub fn write<'a>(cases: impl IntoIterator<Item = &'a CaseSummary>) -> Vec<String> {
    let all = Vec::from_iter(cases);
    let is_quic = |case: &&CaseSummary| case.transport == Transport::Quic && case.samples.ok > 0;
    let quic = Vec::from_iter(all.iter().copied().filter(is_quic));
    let sentences = [
        baseline(&quic, &all),
        happened(&quic, AMPLIFICATION_WAITS).map(|cases| {
            format!(
                "In {cases}, the server's first flight is over QUIC's amplification limit, which is \
                 three times what the client has sent: one more round trip."
            )
        }),
        happened(&quic, RETRY_PACKETS).map(|cases| {
            format!(
                "In {cases}, the server sent a Retry to check the client's address: one more round \
                 trip."
            )
        }),
        padding(&quic),
        lack_of_gso(&quic),
    ];
    sentences.into_iter().flatten().collect()
}

fn baseline(quic: &[&CaseSummary], all: &[&CaseSummary]) -> Option<String> {
    let is_plain = |id| (all.iter()).any(|case| case.id == id && case.settings.tls().is_none());
    let mut compared = (quic.iter())
        .filter(|case| case.baseline.is_some_and(is_plain))
        .peekable();
    compared.peek()?;
    let streams = match compared.any(|case| case.settings.workload.streams_at_once() > 1) {
        true => ", which makes one request at a time",
        false => "",
    };
    Some(format!(
        "QUIC has no plaintext form, so the baseline of HTTP/3 is plaintext HTTP/1.1 over TCP{streams}."
    ))
}

/// Names the cases in most of whose samples the event came about. Others lack its metric.
fn happened(quic: &[&CaseSummary], event: &str) -> Option<String> {
    let samples = |case: &CaseSummary, name| case.metric(name).map_or(0, |it| it.n);
    let mut cases = (quic.iter()).filter(|case| 2 * samples(case, event) > samples(case, RECEIVED));
    let first = &cases.next()?.name;
    Some(match cases.count() {
        0 => first.clone(),
        others => format!("{first} and {}", plural(others, "other case")),
    })
}

fn padding(quic: &[&CaseSummary]) -> Option<String> {
    quic.iter().find_map(|case| {
        let bytes = case.median(PADDING_SENT)? + case.median(PADDING_RECEIVED)?;
        (bytes >= 100.0).then(|| {
            let (amount, name) = (format_bytes(bytes), &case.name);
            format!("In {name}, {amount} of the bytes are QUIC's padding.")
        })
    })
}

fn lack_of_gso(quic: &[&CaseSummary]) -> Option<String> {
    let is_wanted =
        |case: &CaseSummary| case.settings.tls().and_then(|tls| tls.gso) != Some(Switch::Off);
    let case = (quic.iter()).find(|case| case.detail.gso == Some(false) && is_wanted(case))?;
    Some(format!(
        "In {}, the kernel took no batches of datagrams (GSO), so the client sent them one by one.",
        case.name
    ))
}
