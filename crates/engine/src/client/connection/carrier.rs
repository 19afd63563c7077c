//! What carries a connection, and what can be asked of TCP and QUIC alike.

use std::time::Instant;

use tlscost_model::trace::BySender;
use tlscost_tls::Session;

use super::quic::Quic;
use crate::net::Stream;

pub enum Carrier {
    Tcp(Stream),
    Quic(Box<Quic>),
}

impl Carrier {
    /// For a protocol that is known to run over TCP.
    #[inline]
    pub fn tcp(&mut self) -> &mut Stream {
        match self {
            Self::Tcp(stream) => stream,
            Self::Quic(_) => unreachable!("QUIC has no single stream"),
        }
    }

    pub fn quic(&mut self) -> Option<&mut Quic> {
        match self {
            Self::Tcp(_) => None,
            Self::Quic(quic) => Some(quic),
        }
    }

    pub fn tls(&self) -> Option<&dyn Session> {
        match self {
            Self::Tcp(stream) => stream.tls(),
            Self::Quic(quic) => Some(&quic.session),
        }
    }

    /// Any wait past this fails.
    pub fn deadline(&self) -> Instant {
        match self {
            Self::Tcp(stream) => stream.deadline,
            Self::Quic(quic) => quic.deadline,
        }
    }

    pub fn set_deadline(&mut self, deadline: Instant) {
        match self {
            Self::Tcp(stream) => stream.deadline = deadline,
            Self::Quic(quic) => quic.deadline = deadline,
        }
    }

    /// The transport's payload so far.
    pub fn bytes(&mut self) -> BySender {
        match self {
            Self::Tcp(stream) => BySender {
                client: stream.socket().sent,
                server: stream.socket().received,
            },
            Self::Quic(quic) => quic.bytes(),
        }
    }
}
