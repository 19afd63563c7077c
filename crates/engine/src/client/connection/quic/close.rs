//! Ends a QUIC connection, and counts what the server still sends.

use std::time::{Duration, Instant};

use bytes::Bytes;
use tlscost_model::metric::{CLOSE, HANDSHAKE};
use tlscost_model::sample::Fault;

use super::{ACK_DELAY, Quic, is_confirmed};
use crate::net::{Path, quic};
use crate::protocols::http3::{self, Http3Client};

/// QUIC never sends a close again, but the lab must hear of it to tell what it has spent.
const CLOSES_TO_LAB: u32 = 4;
/// The lab always answers a close, so only a loss makes us wait this long.
const LEAST_LAB_WAIT: Duration = Duration::from_millis(250);

impl Quic {
    /// Gives the time of the last datagram, and how the server refused our Finished, if it did.
    pub async fn close(&mut self, http: &mut Http3Client) -> (Instant, Result<(), Fault>) {
        let settled = self.await_tickets(http).await;
        let close = self.send_close();
        let (sent, round_trip) = (Instant::now(), self.round_trip());
        // Most servers do not answer, so what they had on its way is waited for and no more.
        let (closes, silence) = match self.is_with_lab {
            true => (CLOSES_TO_LAB, LEAST_LAB_WAIT.max(3 * round_trip)),
            false if self.socket.io().favours_throughput() => (1, 2 * round_trip),
            false => (1, 2 * round_trip + ACK_DELAY),
        };
        for left in (0..closes).rev().filter(|_| settled.is_ok()) {
            if self.await_answer(silence).await || left == 0 || close.is_empty() {
                break;
            }
            let (peer, own) = (self.connection.remote_address(), None);
            let _ = self.socket.send(Path { peer, own }, &close, close.len());
        }
        (sent.max(self.last_heard), settled)
    }

    /// After 0-RTT, the reply can come a round trip before the end of the handshake and its tickets.
    async fn await_tickets(&mut self, http: &mut Http3Client) -> Result<(), Fault> {
        while !is_confirmed(&self.connection) && self.is_open_until(self.deadline) {
            self.turn(http, self.deadline)
                .await
                .map_err(|fault| Fault::new(HANDSHAKE, fault.cause, fault.message))?;
        }
        let until = (Instant::now() + 2 * self.round_trip() + ACK_DELAY).min(self.deadline);
        while self.lacks_ticket() && self.is_open_until(until) {
            let has_more = self.speak(http, CLOSE)?;
            self.wait(has_more, until).await;
            self.listen(http, CLOSE)?;
        }
        Ok(())
    }

    fn is_open_until(&self, end: Instant) -> bool {
        !self.connection.is_closed() && Instant::now() < end
    }

    /// Gives the datagram that was sent.
    fn send_close(&mut self) -> Vec<u8> {
        let mut close = Vec::new();
        self.has_sent_close = true;
        (self.connection).close(Instant::now(), http3::NO_ERROR, Bytes::new());
        // A server that has gone needs no close.
        let _ = quic::transmit(&self.socket, &mut self.connection, |sent| {
            close = sent.to_vec()
        });
        close
    }

    /// True once the server has closed too, and false after a silence.
    async fn await_answer(&mut self, silence: Duration) -> bool {
        let start = Instant::now();
        loop {
            let has_closed = self.connection.stats().frame_rx.connection_close > 0;
            if has_closed || self.connection.is_drained() {
                return true;
            }
            let until = self.last_heard.clamp(start, self.deadline.max(start)) + silence;
            if Instant::now() >= until {
                return false;
            }
            self.socket.wait(Some(until)).await;
            if self.receive(|_| ()).is_err() {
                return true;
            }
            self.socket.io().yield_now().await;
        }
    }
}

/// Unlike TCP's, this end is not closed by the kernel. It also tells a server of an alert.
impl Drop for Quic {
    fn drop(&mut self) {
        if self.connection.stats().frame_rx.connection_close == 0 && !self.has_sent_close {
            self.send_close();
        }
    }
}
