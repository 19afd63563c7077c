//! A load's figures, from the browser's two accounts of it: the page's and the sockets'.

use std::collections::{BTreeMap, BTreeSet};

use tlscost_engine::lab::ConnectionView;
use tlscost_engine::target;
use tlscost_model::metric::{self, Metrics, page};
use tlscost_model::sample::{Burst, Detail, Lane};
use tlscost_model::stats;
use url::Position;

use super::netlog::Socket;
use super::tab::{PageLoad, Response};

/// Traffic closer together than this is one burst to a radio.
const BURST_GAP_S: f64 = 0.01;

/// The sockets that carried the page, and any others that the browser opened to the same servers.
pub fn of_the_page(mut sockets: BTreeMap<u64, Socket>, load: &PageLoad) -> Vec<Socket> {
    let mut addresses = BTreeSet::new();
    for response in &load.responses {
        if let Some(socket) = sockets.get_mut(&response.socket) {
            socket.lane.requests += 1;
            socket.lane.origin = Some(format!(
                "{}://{}",
                response.url.scheme(),
                &response.url[Position::BeforeHost..Position::AfterPort]
            ));
            addresses.extend(socket.address.clone());
        }
    }
    sockets
        .into_values()
        .filter(|socket| {
            socket
                .address
                .as_ref()
                .is_some_and(|address| addresses.contains(address))
        })
        .collect()
}

pub fn metrics(load: &PageLoad, sockets: &[Socket], views: Option<&[ConnectionView]>) -> Metrics {
    let sum = |of: fn(&Socket) -> u64| sockets.iter().map(of).sum::<u64>() as f64;
    let count =
        |is: fn(&Lane) -> bool| sockets.iter().filter(|socket| is(&socket.lane)).count() as f64;
    let responses = |is: &dyn Fn(&Response) -> bool| {
        load.responses
            .iter()
            .filter(|response| is(response))
            .count() as f64
    };
    let origins: BTreeSet<_> = sockets
        .iter()
        .filter_map(|socket| socket.lane.origin.as_ref())
        .collect();
    let mut metrics = Metrics::from_iter([
        (metric::TOTAL, load.total_s),
        (metric::SENT, sum(|socket| socket.lane.sent_bytes)),
        (metric::RECEIVED, sum(|socket| socket.lane.received_bytes)),
        (
            metric::BOTH_WAYS,
            sum(|socket| socket.lane.sent_bytes + socket.lane.received_bytes),
        ),
        (page::OBJECTS, load.responses.len() as f64),
        (page::FAILED_OBJECTS, f64::from(load.failed_objects)),
        (
            page::PLAINTEXT_OBJECTS,
            responses(&|response| !target::is_tls(&response.url)),
        ),
        (
            page::HTTP2_OBJECTS,
            responses(&|response| response.protocol == "h2"),
        ),
        (page::SERVERS, origins.len() as f64),
        (page::CONNECTIONS, sockets.len() as f64),
        (
            page::FULL_HANDSHAKES,
            count(|lane| lane.handshake_end_s.is_some() && !lane.resumed),
        ),
        (page::RESUMED_HANDSHAKES, count(|lane| lane.resumed)),
        (page::TLS_SETUP, sum(|socket| socket.setup_bytes)),
        (
            page::CERTIFICATES,
            sum(|socket| socket.certificate_bytes * u64::from(!socket.lane.resumed)),
        ),
    ]);
    let in_the_lab =
        |of: fn(&ConnectionView) -> u64| Some(views?.iter().map(of).sum::<u64>() as f64);
    metrics.set_known([
        (page::RTT, round_trip_s(sockets)),
        (page::LAB_CONNECTIONS, in_the_lab(|_| 1)),
        (page::LAB_SENT, in_the_lab(|view| view.sent_bytes)),
        (page::LAB_RECEIVED, in_the_lab(|view| view.received_bytes)),
    ]);
    metrics
}

/// From the sockets, since a request may find its connect begun or done already.
fn round_trip_s(sockets: &[Socket]) -> Option<f64> {
    let connects = Vec::from_iter(sockets.iter().filter_map(|socket| socket.connect_s));
    // The log counts whole milliseconds, so on loopback most connects may read as 0.
    [stats::median(&connects), stats::mean(&connects)]
        .into_iter()
        .find(|seconds| *seconds > 0.0)
}

pub fn activity(sockets: &[Socket]) -> Vec<Burst> {
    let connects = sockets.iter().map(|socket| Burst {
        start_s: socket.lane.start_s,
        end_s: socket.lane.start_s,
        ..Burst::default()
    });
    let mut all: Vec<Burst> = sockets
        .iter()
        .flat_map(|socket| socket.activity.iter().copied())
        .chain(connects)
        .collect();
    all.sort_by(|a, b| a.start_s.total_cmp(&b.start_s));
    all.dedup_by(|next, burst| {
        let joins = next.start_s - burst.end_s < BURST_GAP_S;
        if joins {
            burst.end_s = next.end_s;
            burst.sent_bytes += next.sent_bytes;
            burst.received_bytes += next.received_bytes;
        }
        joins
    });
    all
}

pub fn detail(load: &PageLoad, sockets: Vec<Socket>) -> Detail {
    let began_in_tls = load
        .responses
        .first()
        .is_some_and(|response| target::is_tls(&response.url));
    let was_upgraded = load.redirect.as_ref().is_some_and(target::is_tls) && !began_in_tls;
    Detail {
        negotiated: sockets
            .iter()
            .find_map(|socket| socket.negotiated.clone())
            .filter(|_| began_in_tls),
        status: load.status,
        // Only a redirect from plaintext to TLS spoils a comparison.
        redirect: load
            .redirect
            .as_ref()
            .filter(|_| was_upgraded)
            .map(target::redact),
        waterfall: sockets.into_iter().map(|socket| socket.lane).collect(),
        ..Detail::default()
    }
}
