//! Sorts packets into connections, and gives each one out when no more of it is expected.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, VecDeque};
use std::net::SocketAddr;

use serde::{Deserialize, Serialize};

use super::connection::Connection;
use super::file::Frame;
use super::flow::Flow;
use super::keys::Keys;
use super::link::{self, UnknownLink};
use super::moment::Nanos;
use super::others::Datagrams;
use super::packet::{self, Packet, Segment};
use super::traffic::Traffic;
use crate::model::metric::Metrics;
use crate::model::sample::Burst;
use crate::model::trace::Trace;

/// Past this, the quarter that has been silent longest is given out as it stands.
pub const MAX_OPEN: usize = 100_000;
/// Closed connections stay a while, for their last acknowledgements and repeats.
const MAX_LINGERING: usize = 2048;
/// All connections together, in segments that wait for missing ones.
const MAX_HELD_BYTES: usize = 32 << 20;

type Ends = [SocketAddr; 2];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub connection: Connection,
    /// The trace's figures, and those that only packets give.
    #[serde(default)]
    pub metrics: Metrics,
    #[serde(default)]
    pub activity: Vec<Burst>,
    #[serde(skip)]
    pub trace: Trace,
}

#[derive(Default)]
pub struct Analyser {
    /// A connection's secrets must be here before its ServerHello.
    pub keys: Keys,
    pub traffic: Traffic,
    flows: HashMap<Ends, Box<Flow>>,
    lingering: VecDeque<(Ends, u64)>,
    finished: Vec<Finished>,
    datagrams: Datagrams,
    begun: u64,
    held_bytes: usize,
}

impl Analyser {
    /// A whole IPv4 or IPv6 packet, without a link header.
    pub fn add_packet(&mut self, at: Nanos, bytes: &[u8]) {
        self.add(at, packet::decode(bytes, 0), bytes.len() as u32);
    }

    pub fn add_frame(&mut self, frame: &Frame) -> Result<(), UnknownLink> {
        let uncaptured = (frame.length as usize).saturating_sub(frame.bytes.len());
        let found = link::ip_packet(frame.link_type, frame.bytes);
        let packet = match (found, frame.at) {
            (Err(_), _) => Packet::Other("unknown_link"),
            (_, None) => Packet::Other("without_time"),
            (Ok(None), _) => Packet::Other("other"),
            (Ok(Some(bytes)), _) => packet::decode(bytes, uncaptured),
        };
        self.add(frame.at.unwrap_or(0), packet, frame.length);
        found.map(drop)
    }

    /// The connections given out since the last call, in no set order.
    pub fn take_finished(&mut self) -> Vec<Finished> {
        std::mem::take(&mut self.finished)
    }

    /// Ends every connection. Gives them in order of first packet, with those not yet taken.
    pub fn finish(&mut self) -> impl Iterator<Item = Finished> {
        let mut flows: Vec<_> = self.flows.drain().map(|(_, flow)| flow).collect();
        flows.sort_by_key(|flow| flow.number);
        self.lingering.clear();
        self.held_bytes = 0;
        let mut ended = self.take_finished();
        ended.sort_by_key(|finished| finished.connection.id);
        let (mut ended, mut flows) = (ended.into_iter().peekable(), flows.into_iter().peekable());
        std::iter::from_fn(move || {
            let next = flows.peek().map_or(u64::MAX, |flow| flow.number);
            let earlier = ended.next_if(|finished| finished.connection.id < next);
            earlier.or_else(|| Some(flows.next()?.finish(&self.keys)))
        })
    }

    fn add(&mut self, at: Nanos, packet: Packet, frame_bytes: u32) {
        self.traffic.all.add(frame_bytes);
        let name = match packet {
            Packet::Tcp(segment) => return self.add_segment(at, &segment, frame_bytes),
            Packet::Udp { from, to, payload } => self.datagrams.name(from, to, payload),
            Packet::Other(name) => name,
        };
        self.traffic
            .not_analysed
            .entry(name.into())
            .or_default()
            .add(frame_bytes);
    }

    fn add_segment(&mut self, at: Nanos, segment: &Segment, frame_bytes: u32) {
        let ends = [segment.from.min(segment.to), segment.from.max(segment.to)];
        if segment.is_syn
            && self
                .flows
                .get(&ends)
                .is_some_and(|flow| flow.is_replaced_by(segment))
        {
            self.end(&ends);
        }
        let flow = match self.flows.entry(ends) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                self.begun += 1;
                entry.insert(Box::new(Flow::new(self.begun - 1, segment, at)))
            }
        };
        let was_closed = flow.is_closed();
        self.held_bytes -= flow.held_bytes();
        flow.add(segment, frame_bytes, at, &self.keys);
        self.held_bytes += flow.held_bytes();
        if flow.is_closed() && !was_closed {
            self.lingering.push_back((ends, flow.number));
        }
        self.keep_within_limits();
    }

    fn keep_within_limits(&mut self) {
        if self.lingering.len() > MAX_LINGERING
            && let Some((ends, number)) = self.lingering.pop_front()
            && self
                .flows
                .get(&ends)
                .is_some_and(|flow| flow.number == number)
        {
            self.end(&ends);
        }
        if self.held_bytes > MAX_HELD_BYTES {
            self.flows
                .values_mut()
                .for_each(|flow| flow.give_up_waiting(&self.keys));
            self.held_bytes = 0;
        }
        if self.flows.len() > MAX_OPEN {
            let ages = self
                .flows
                .iter()
                .map(|(ends, flow)| (flow.end, flow.number, *ends));
            let mut by_age: Vec<_> = ages.collect();
            by_age.sort_unstable();
            for (_, _, ends) in &by_age[..MAX_OPEN / 4] {
                self.traffic.ended_early += 1;
                self.end(ends);
            }
        }
    }

    fn end(&mut self, ends: &Ends) {
        if let Some(flow) = self.flows.remove(ends) {
            self.held_bytes -= flow.held_bytes();
            self.finished.push(flow.finish(&self.keys));
        }
    }
}
