//! The phases of a connection that runs over QUIC. It has no connect apart from its handshake.

use std::time::Instant;

use tlscost_host::clock;
use tlscost_model::metric::{CLOSE, DNS, HANDSHAKE, SEND};
use tlscost_model::sample::{Cause, Fault};
use tlscost_model::trace::Trace;

use super::quic::Quic;
use super::{Carrier, Connection, Dial};
use crate::net::Io;
use crate::protocols::Speaker;
use crate::protocols::http3::Http3Client;

impl Connection {
    /// Over QUIC, whether the kernel takes our datagrams in batches.
    pub fn uses_gso(&mut self) -> Option<bool> {
        self.carrier.quic().map(|quic| quic.uses_gso())
    }

    pub(super) fn over_quic(&mut self) -> Option<(&mut Quic, &mut Http3Client)> {
        match (&mut self.carrier, &mut self.client) {
            (Carrier::Quic(quic), Speaker::Http3(http)) => Some((quic, http)),
            _ => None,
        }
    }

    pub(super) async fn open_quic(io: &Io, dial: Dial<'_>) -> Result<Self, Fault> {
        let mut trace = Trace::default();
        (dial.lookup).inspect(|took| trace.mark(DNS, took.as_secs_f64()));
        let start = Instant::now() - dial.lookup.unwrap_or_default();
        let cpu_before = clock::thread_cpu();
        let quic = Box::new(Quic::open(io, &dial, start)?);
        // With 0-RTT the handshake is left to the first requests, which go with the hello.
        let sends_early = quic.sends_early;
        let mut connection = Self::new(Carrier::Quic(quic), dial.settings.protocol, start, trace);
        if !sends_early {
            connection.shake_hands_quic().await?;
            connection.handshake_cpu = Some(clock::thread_cpu() - cpu_before);
            connection.mark(HANDSHAKE, Instant::now());
        }
        Ok(connection)
    }

    pub(super) async fn turn_quic(&mut self, until: Instant) -> Result<(), Fault> {
        if self.own_quic().0.sends_early {
            self.mark(HANDSHAKE, Instant::now());
            let (quic, http) = self.own_quic();
            if let Some(sent) = quic.send_early(http)? {
                self.mark(SEND, sent);
            }
            self.shake_hands_quic().await?;
        }
        let (quic, http) = self.own_quic();
        quic.turn(http, until).await
    }

    pub(super) async fn close_quic(&mut self) -> Result<(), Fault> {
        let (quic, http) = self.own_quic();
        let (end, settled) = quic.close(http).await;
        self.mark(CLOSE, end);
        match settled {
            Err(fault) if fault.cause == Cause::Alert && self.ending.is_none() => Err(fault),
            _ => Ok(()),
        }
    }

    async fn shake_hands_quic(&mut self) -> Result<(), Fault> {
        if let (Carrier::Quic(quic), Speaker::Http3(http)) = (&mut self.carrier, &mut self.client) {
            quic.handshake(http, &mut self.trace).await?;
            self.round_trip = quic.round_trip();
        }
        Ok(())
    }

    fn own_quic(&mut self) -> (&mut Quic, &mut Http3Client) {
        self.over_quic().expect("it runs over QUIC")
    }
}
