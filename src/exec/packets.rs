//! A program's connections, from the packets that passed it on an emulated link.

use std::time::{Duration, Instant};

use super::figures::{Connection, Seen, nanos};
use crate::capture::{Analyser, Keys};
use crate::link::Packet;
use crate::link::tally::{self, Timeline};
use crate::model::metric;
use crate::model::settings::link::LinkSettings;

/// `packets` are in the order in which they were sent, and none is from before `started`.
pub fn read(packets: &[Packet], started: Instant, link: &LinkSettings, keys: Keys) -> Seen {
    let mut passed: Vec<&Packet> = packets
        .iter()
        .filter(|packet| packet.passed_the_client())
        .collect();
    passed.sort_by_key(|packet| packet.at);
    let mut analyser = Analyser::default();
    analyser.keys = keys;
    for packet in passed {
        analyser.add_packet(nanos(started, packet.at), &packet.bytes);
    }
    let connections: Vec<Connection> = (analyser.finish())
        .map(|finished| Connection {
            // The analyser's clock began at `started`.
            start: started + Duration::from_secs_f64(finished.connection.started_unix_s),
            protocol: finished.connection.protocol,
            trace: finished.trace,
        })
        .collect();
    // Several connections may be in different phases at once.
    let timelines = match &connections[..] {
        [only] => vec![timeline(only)],
        _ => Vec::new(),
    };
    let first_start = connections.first().map_or(started, |first| first.start);
    Seen {
        connections,
        wire: tally::metrics(packets, &timelines, link),
        activity: tally::activity(packets, first_start),
    }
}

fn timeline(Connection { start, trace, .. }: &Connection) -> Timeline {
    let after = |seconds| *start + Duration::from_secs_f64(seconds);
    let handshake = trace
        .marks
        .iter()
        .find(|mark| mark.phase == metric::HANDSHAKE);
    Timeline {
        start: *start,
        handshake_end: handshake.map(|mark| after(mark.at_s)),
        reply_end: after(trace.total_s()),
    }
}
