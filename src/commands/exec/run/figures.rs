//! From one run of the program and its connections to a sample.

use std::time::Instant;

use tlscost_capture::Nanos;
use tlscost_capture::connection::Protocol;
use tlscost_model::metric::link::{NAGLE_WAITS, WINDOW_WAITS};
use tlscost_model::metric::{
    self, CONNECTIONS, Metrics, PROCESS_CPU, PROCESS_PEAK, PROCESS_TIME, STARTUP, STARTUP_CPU, page,
};
use tlscost_model::sample::{Burst, Cause, Detail, Fault, Sample};
use tlscost_model::settings::{Settings, TlsSettings};
use tlscost_model::trace::Trace;
use tlscost_model::warning::{Code, Warning};
use tlscost_tls::weakness;

use super::program::{self, Ended};

/// How the fault of a program that can speak only TLS begins.
pub const SPOKE_TLS: &str = "it spoke TLS to the plaintext port";
/// And that of one that speaks HTTP/2 only where TLS has agreed on it.
pub const LACKS_PREFACE: &str = "it did not speak HTTP/2 to the plaintext port";
const RETRY: &str = "In TLS 1.3 the program's first key share was not of the lab's group, so a \
    HelloRetryRequest added a round trip. To measure without it, give --group the program's first choice.";
const NAGLE: &str = "The program held a small write back until the one before it was acknowledged \
    (Nagle's algorithm). Each such wait is a round trip, and round_trips includes it. To avoid it, set \
    TCP_NODELAY, or write the request in one piece.";
const NO_PEAK: &str = "Peak memory is left out for runs in which the program took less than it \
    inherits from tlscost at its start (several MB), since the kernel reports only the larger.";

#[derive(Default)]
pub struct Observed {
    /// In order of their start.
    pub connections: Vec<Connection>,
    /// What only packets tell.
    pub wire: Metrics,
    pub activity: Vec<Burst>,
}

pub struct Connection {
    pub start: Instant,
    pub trace: Trace,
    pub protocol: Protocol,
    /// It began with HTTP/2's preface, in plaintext.
    pub has_preface: bool,
}

pub fn nanos(origin: Instant, at: Instant) -> Nanos {
    (at - origin).as_nanos().try_into().unwrap_or(Nanos::MAX)
}

/// `observed` is None where the traffic was too much to keep.
pub fn sample(
    settings: &Settings,
    ended: Ended,
    observed: Option<Observed>,
    with_detail: bool,
) -> Sample {
    let Some(mut observed) = observed else {
        let what = "its traffic passed the limit of what can be kept of one run";
        return ended
            .fault
            .unwrap_or(Fault::new(program::PHASE, Cause::LocalLimit, what))
            .into();
    };
    if let Some(fault) = find_fault(settings, &ended, &observed.connections) {
        return fault.into();
    }
    let metrics = add_up(&ended, &observed);
    let negotiated = observed
        .connections
        .iter()
        .position(|one| one.trace.negotiated.is_some());
    let first = observed
        .connections
        .swap_remove(negotiated.unwrap_or(0))
        .trace;
    Sample {
        metrics,
        activity: observed.activity,
        detail: with_detail.then(|| Box::new(describe(first))),
        ..Sample::default()
    }
}

/// What a good sample's figures cannot show by themselves.
pub fn remarks(sample: &Sample) -> impl Iterator<Item = Warning> {
    let mut messages = sample.detail.iter().flat_map(|detail| &detail.messages);
    let has_retry = messages.any(|message| message.name == "HelloRetryRequest");
    let lacks_a_peak = sample.metrics.get(PROCESS_PEAK).is_none();
    let remarks = [
        has_retry.then(|| Warning::new(Code::HelloRetry, RETRY)),
        (sample.metrics.get(NAGLE_WAITS) > Some(0.0)).then(|| Warning::new(Code::Nagle, NAGLE)),
        lacks_a_peak.then(|| Warning::new(Code::PeakMemory, NO_PEAK)),
    ];
    remarks.into_iter().flatten()
}

/// A run counts only if the program succeeded, and used the lab in the way that the case asks for.
fn find_fault(settings: &Settings, ended: &Ended, connections: &[Connection]) -> Option<Fault> {
    let mismatch = |what: &str| Some(Fault::new(program::PHASE, Cause::Mismatch, what));
    let used = || {
        connections
            .iter()
            .filter(|one| one.protocol != Protocol::None)
    };
    let is_tls = |one: &Connection| one.protocol == Protocol::Tls;
    let has_handshake =
        |one: &Connection| one.trace.negotiated.is_some() && one.trace.handshake_bytes.is_some();
    match settings.tls() {
        None if used().any(is_tls) => mismatch(SPOKE_TLS),
        // The lab turns another protocol away, so this would be why the program failed.
        _ if let Some(what) = used().find_map(|one| other_protocol(settings, one)) => {
            mismatch(&what)
        }
        _ if ended.fault.is_some() => ended.fault.clone(),
        _ if connections.is_empty() => Some(Fault::new(
            program::PHASE,
            Cause::Other,
            "it made no connection to the lab",
        )),
        Some(_) if !used().all(is_tls) => mismatch("it spoke plaintext to the TLS port"),
        Some(_) if used().next().is_none() || !used().all(has_handshake) => {
            mismatch("it left a TLS handshake unfinished")
        }
        Some(tls) => mismatch(&used().find_map(|one| other_group(tls, &one.trace))?),
        None => None,
    }
}

fn other_protocol(settings: &Settings, connection: &Connection) -> Option<String> {
    let asked = settings.protocol.alpn().first();
    if settings.tls().is_some() {
        let agreed = connection.trace.negotiated.as_ref()?.alpn.as_deref();
        let asked = asked.filter(|name| agreed != Some(name))?;
        // Without the whole handshake, it is not known what was agreed.
        let is_known = connection.trace.handshake_bytes.is_some();
        return is_known.then(|| format!("it did not offer {asked} by ALPN"));
    }
    match (asked.is_some(), connection.has_preface) {
        (true, false) => Some(LACKS_PREFACE.to_owned()),
        (false, true) => Some("it spoke HTTP/2: add --protocol http2".to_owned()),
        _ => None,
    }
}

/// The lab insists on every other setting, but may have to accept its certificate's curve.
fn other_group(tls: &TlsSettings, trace: &Trace) -> Option<String> {
    let (asked, agreed) = (
        tls.group.as_ref()?,
        trace.negotiated.as_ref()?.group.as_ref()?,
    );
    (!tls.groups().any(|name| name == agreed))
        .then(|| format!("it agreed on {agreed}, not {asked}"))
}

fn add_up(ended: &Ended, observed: &Observed) -> Metrics {
    let mut metrics = Metrics::default();
    for connection in &observed.connections {
        metrics.add_all(&connection.trace.metrics());
    }
    // A link has counted the same datagrams as a trace of QUIC.
    for (name, value) in observed.wire.clone().into_pairs() {
        metrics.set(name, value);
    }
    for waits in [WINDOW_WAITS, NAGLE_WAITS] {
        metrics.add(metric::ROUND_TRIPS, observed.wire.get(waits).unwrap_or(0.0));
    }
    for tls in observed
        .connections
        .iter()
        .filter_map(|one| one.trace.negotiated.as_ref())
    {
        metrics.add(page::FULL_HANDSHAKES, f64::from(!tls.resumed));
        metrics.add(page::RESUMED_HANDSHAKES, f64::from(tls.resumed));
    }
    let startup = observed
        .connections
        .first()
        .map(|first| first.start - ended.started);
    // A descendant that nobody waited for is in the first reading, but not in the total.
    let startup_cpu_s = ended.startup_cpu_s.filter(|cpu_s| *cpu_s <= ended.cpu_s);
    let values = [
        (CONNECTIONS, Some(observed.connections.len() as f64)),
        (STARTUP, startup.map(|startup| startup.as_secs_f64())),
        (PROCESS_TIME, Some(ended.wall_s)),
        (PROCESS_CPU, Some(ended.cpu_s)),
        (PROCESS_PEAK, ended.peak_bytes.map(|bytes| bytes as f64)),
        (STARTUP_CPU, startup_cpu_s),
        (
            metric::CLIENT_CPU,
            startup_cpu_s.map(|cpu_s| ended.cpu_s - cpu_s),
        ),
    ];
    metrics.set_known(values);
    metrics
}

fn describe(trace: Trace) -> Detail {
    let weaknesses = trace
        .negotiated
        .as_ref()
        .map(|tls| weakness::of_connection(tls, &[]));
    Detail {
        negotiated: trace.negotiated,
        messages: trace.messages,
        insecure: weaknesses.unwrap_or_default(),
        ..Detail::default()
    }
}
