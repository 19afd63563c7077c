//! Puts IP fragments together, in any order and in bounded memory.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;

use etherparse::IpNumber;

use crate::moment::Nanos;
use crate::packet::layer::Layer;
use crate::packet::{Fragment, Ip};
use crate::results::traffic::Frames;

/// A receiver waits no longer (RFC 8200 section 4.5), and the sender may then use the ID again.
const MAX_WAIT: Nanos = 60_000_000_000;
const MAX_HELD_BYTES: usize = 8 << 20;
const MAX_PIECES: usize = 1024;
/// What a held fragment takes besides its bytes.
const PIECE_OVERHEAD_BYTES: usize = 512;

/// The addresses, the ID and, in IPv4, the protocol.
type Key = (IpAddr, IpAddr, u32, Option<IpNumber>);

#[derive(Default)]
pub struct Fragments {
    /// By their numbers, so the oldest is first.
    waiting: BTreeMap<u64, Datagram>,
    numbers: HashMap<Key, u64>,
    begun: u64,
    held_bytes: usize,
    abandoned: Vec<Datagram>,
}

/// The fragments of one packet.
pub struct Datagram {
    key: Key,
    /// That of the first fragment, once it has come.
    pub header: Ip<'static>,
    /// When the first of them was captured.
    since: Nanos,
    pub frames: Frames,
    pub ip_bytes: u64,
    /// By offset: the length on the wire, and what was captured.
    pieces: BTreeMap<usize, (usize, Vec<u8>)>,
    length: Option<usize>,
    held_bytes: usize,
}

impl Fragments {
    /// Gives the datagram that this fragment completes.
    pub fn add(&mut self, ip: &Ip, fragment: Fragment, frames: Frames) -> Option<Datagram> {
        let protocol = ip.from.is_ipv4().then_some(ip.protocol);
        let key = (ip.from, ip.to, fragment.id, protocol);
        if let Some(&number) = self.numbers.get(&key)
            && !self.waiting[&number].accepts(ip, fragment, frames.at)
        {
            self.abandon(number);
        }
        self.begun += 1;
        let number = *self.numbers.entry(key).or_insert(self.begun);
        let datagram = (self.waiting.entry(number)).or_insert_with(|| Datagram {
            key,
            header: header(ip),
            since: frames.at,
            frames: Frames::none(frames.at),
            ip_bytes: 0,
            pieces: BTreeMap::new(),
            length: None,
            held_bytes: 0,
        });
        self.held_bytes -= datagram.held_bytes;
        datagram.add(ip, fragment, frames);
        self.held_bytes += datagram.held_bytes;
        if datagram.is_whole() {
            return self.remove(number);
        }
        while self.held_bytes > MAX_HELD_BYTES {
            self.abandon(*self.waiting.first_key_value()?.0);
        }
        None
    }

    /// Those given up since the last call.
    pub fn take_abandoned(&mut self) -> Vec<Datagram> {
        std::mem::take(&mut self.abandoned)
    }

    pub fn abandon_all(&mut self) {
        while let Some((&number, _)) = self.waiting.first_key_value() {
            self.abandon(number);
        }
    }

    fn abandon(&mut self, number: u64) {
        let datagram = self.remove(number);
        self.abandoned.extend(datagram);
    }

    fn remove(&mut self, number: u64) -> Option<Datagram> {
        let datagram = self.waiting.remove(&number)?;
        self.numbers.remove(&datagram.key);
        self.held_bytes -= datagram.held_bytes;
        Some(datagram)
    }
}

impl Datagram {
    /// The payload, up to the first byte that the snap length cut off.
    pub fn captured(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (offset, (_, piece)) in &self.pieces {
            if let Some(overlap) = bytes.len().checked_sub(*offset) {
                bytes.extend(piece.get(overlap..).unwrap_or_default());
            }
        }
        bytes
    }

    /// The whole packet, whose header stands for those of all its fragments.
    pub fn packet<'a>(&self, captured: &'a [u8]) -> Option<Ip<'a>> {
        let length = self.length?;
        let whole = Ip {
            fragment: None,
            header_bytes: (self.ip_bytes as usize).saturating_sub(length),
            payload: Layer::new(captured, length, self.header.payload.place).limit(length),
            ..self.header
        };
        whole.after_extensions()
    }

    /// False if the fragment is of a later packet with the same ID.
    fn accepts(&self, ip: &Ip, fragment: Fragment, at: Nanos) -> bool {
        let agrees = |(_, old): &(usize, Vec<u8>)| {
            (old.iter().zip(ip.payload.bytes)).all(|(old, new)| old == new)
        };
        at.saturating_sub(self.since) <= MAX_WAIT
            && self.pieces.len() < MAX_PIECES
            && self.pieces.get(&fragment.offset).is_none_or(agrees)
    }

    fn add(&mut self, ip: &Ip, fragment: Fragment, frames: Frames) {
        self.frames.join(frames);
        self.ip_bytes += ip.total_bytes();
        if fragment.offset == 0 {
            self.header = header(ip);
        }
        if fragment.is_last {
            self.length = Some(fragment.offset + ip.payload.length);
        }
        let piece = self.pieces.entry(fragment.offset).or_default();
        if ip.payload.length >= piece.0 {
            *piece = (ip.payload.length, ip.payload.bytes.to_vec());
            self.held_bytes += piece.1.len() + PIECE_OVERHEAD_BYTES;
        }
    }

    fn is_whole(&self) -> bool {
        let reach = |reached: usize, (offset, (length, _)): (&usize, &(usize, _))| {
            (*offset <= reached).then(|| reached.max(offset + length))
        };
        self.length.is_some() && self.pieces.iter().try_fold(0, reach) >= self.length
    }
}

fn header(ip: &Ip) -> Ip<'static> {
    Ip {
        from: ip.from,
        to: ip.to,
        protocol: ip.protocol,
        id: ip.id,
        hop_limit: ip.hop_limit,
        fragment: ip.fragment,
        header_bytes: ip.header_bytes,
        payload: Layer::new(&[], 0, ip.payload.place),
    }
}
