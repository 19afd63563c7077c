//! The keys of packets. They see each packet in the clear, so they count its padding too.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use aws_lc_rs::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use bytes::BytesMut;
use quinn_proto::ConnectionId;
use quinn_proto::crypto::{CryptoError, KeyPair, Keys, PacketKey};
use rustls::crypto::aws_lc_rs::cipher_suite::TLS13_AES_128_GCM_SHA256;
use rustls::quic::{self, Space, Version};

use crate::wire::quic::Contents;

/// RFC 9001 section 5.8.
const RETRY_KEY: u128 = 0xbe0c690b9f66575a1d766b54e368c84e;
const RETRY_NONCE: u128 = 0x461599d35d632bf2239825bb;

/// What one direction's packets have held.
#[derive(Clone, Copy, Default)]
pub struct Counts {
    /// Initial, Retry and Handshake packets, the padding that fills their datagrams, and tickets.
    pub handshake_bytes: u64,
    /// All PADDING frames.
    pub padding_bytes: u64,
}

/// Shared by a connection's keys.
#[derive(Default)]
pub struct Tally {
    pub is_on: AtomicBool,
    pub sent: Direction,
    pub received: Direction,
}

#[derive(Default)]
pub struct Direction {
    handshake_bytes: AtomicU64,
    padding_bytes: AtomicU64,
    /// A datagram with an Initial packet is padded in its last packet, whatever that is.
    follows_initial: AtomicBool,
}

impl Direction {
    pub fn counts(&self) -> Counts {
        Counts {
            handshake_bytes: self.handshake_bytes.load(Relaxed),
            padding_bytes: self.padding_bytes.load(Relaxed),
        }
    }

    pub fn add_retry(&self, packet_bytes: usize) {
        self.handshake_bytes.fetch_add(packet_bytes as u64, Relaxed);
    }

    fn add(&self, space: Space, packet_bytes: usize, frames: &[u8]) {
        let Contents { padding, crypto } = Contents::of(frames);
        let follows_initial = self.follows_initial.load(Relaxed);
        let (of_handshake, leads_on) = match space {
            Space::Initial => (packet_bytes, true),
            Space::Handshake => (packet_bytes, follows_initial),
            _ if follows_initial => (crypto + padding, false),
            _ => (crypto, false),
        };
        self.follows_initial.store(leads_on, Relaxed);
        if of_handshake + padding > 0 {
            self.handshake_bytes.fetch_add(of_handshake as u64, Relaxed);
            self.padding_bytes.fetch_add(padding as u64, Relaxed);
        }
    }
}

struct CountingKey {
    key: Box<dyn quic::PacketKey>,
    space: Space,
    tally: Arc<Tally>,
}

impl PacketKey for CountingKey {
    fn encrypt(&self, number: u64, packet: &mut [u8], header_bytes: usize) {
        if self.tally.is_on.load(Relaxed) {
            let frames = &packet[header_bytes..packet.len() - self.tag_len()];
            self.tally.sent.add(self.space, packet.len(), frames);
        }
        self.key.encrypt(number, packet, header_bytes);
    }

    fn decrypt(&self, number: u64, header: &[u8], body: &mut BytesMut) -> Result<(), CryptoError> {
        let packet_bytes = header.len() + body.len();
        self.key.decrypt(number, header, body)?;
        if self.tally.is_on.load(Relaxed) {
            self.tally.received.add(self.space, packet_bytes, body);
        }
        Ok(())
    }

    fn tag_len(&self) -> usize {
        PacketKey::tag_len(&self.key)
    }

    fn confidentiality_limit(&self) -> u64 {
        PacketKey::confidentiality_limit(&self.key)
    }

    fn integrity_limit(&self) -> u64 {
        PacketKey::integrity_limit(&self.key)
    }
}

pub fn counting(
    key: Box<dyn quic::PacketKey>,
    space: Space,
    tally: &Arc<Tally>,
) -> Box<dyn PacketKey> {
    let tally = tally.clone();
    Box::new(CountingKey { key, space, tally })
}

pub fn of_space(keys: quic::Keys, space: Space, tally: &Arc<Tally>) -> Keys {
    let quic::Keys { local, remote } = keys;
    Keys {
        packet: KeyPair {
            local: counting(local.packet, space, tally),
            remote: counting(remote.packet, space, tally),
        },
        header: KeyPair {
            local: Box::new(local.header),
            remote: Box::new(remote.header),
        },
    }
}

/// `id` is the one that the client's first packet goes to.
pub fn initial(id: &ConnectionId, side: rustls::Side, tally: &Arc<Tally>) -> Keys {
    let suite = (TLS13_AES_128_GCM_SHA256.tls13()).and_then(|suite| suite.quic_suite());
    let keys = (suite.expect("rustls has it for QUIC")).keys(id, side, Version::V1);
    of_space(keys, Space::Initial, tally)
}

/// The tag of a Retry packet that consists of `parts`.
pub fn retry_tag(original_id: &ConnectionId, parts: &[&[u8]]) -> [u8; 16] {
    let covered = [
        &[original_id.len() as u8],
        &original_id[..],
        &parts.concat(),
    ]
    .concat();
    let seal = || {
        let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &RETRY_KEY.to_be_bytes()).ok()?);
        let nonce = Nonce::try_assume_unique_for_key(&RETRY_NONCE.to_be_bytes()[4..]).ok()?;
        let tag = key.seal_in_place_separate_tag(nonce, Aad::from(&covered), &mut []);
        tag.ok()?.as_ref().try_into().ok()
    };
    seal().expect("the key and the nonce are of the right size")
}
