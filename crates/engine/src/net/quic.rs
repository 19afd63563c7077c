//! What both ends of QUIC share: their configuration, and the way between quinn and a socket.
//!
//! Calls into quinn count as the TLS library's heap, since QUIC's state is of no use without it.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use quinn_proto::congestion::CubicConfig;
use quinn_proto::{Connection, ConnectionHandle, Endpoint, EndpointConfig, TransportConfig};
use tlscost_tls::{heap, quic};

use super::{Batch, MAX_BATCH_BYTES, Path, UdpSocket};

/// The size of our datagrams, which every path of QUIC must carry (RFC 9000 section 14). Probes for
/// a larger one would add some kilobytes to every connection, and more to some than to others.
pub const DATAGRAM_BYTES: usize = 1200;
/// Our flow-control window, for a stream and for a connection: 1 Gbit/s over 250 ms. What comes
/// behind a lost packet must be held, so this is also the limit of a connection's memory.
pub const WINDOW_BYTES: u32 = 32 << 20;
/// The largest of RFC 9002 section 7.2, and close to TCP's ten segments.
const INITIAL_WINDOW_BYTES: u64 = 14_720;
/// What is written and not yet acknowledged is limited to this many congestion windows.
const BUFFERED_WINDOWS: u64 = 4;
const LEAST_BUFFER_BYTES: u64 = 128 * 1024;
/// HTTP/3 needs three, and peers open a few more to keep extensions possible.
const ONE_WAY_STREAMS: u8 = 16;
/// Room for the largest chain that rustls takes, should its first packet be lost.
const HANDSHAKE_BUFFER_BYTES: usize = 128 * 1024;
/// Sent in a row before input and other connections get a look in.
const BATCHES_PER_TURN: usize = 8;

thread_local! {
    /// Shared by a loop's connections. Never held over a wait.
    static OUTGOING: RefCell<Vec<u8>> = RefCell::new(Vec::with_capacity(2 * MAX_BATCH_BYTES));
}

pub fn endpoint_config() -> EndpointConfig {
    let mut config = EndpointConfig::default();
    // A packet whose fixed bit is greased is not known for QUIC by every tool that reads captures.
    (config.supported_versions(vec![quic::VERSION])).grease_quic_bit(false);
    config
}

/// For an end that takes `requests` at once, and gives up after a silence of `idle_limit`.
pub fn transport_config(requests: u32, idle_limit: Option<Duration>) -> Arc<TransportConfig> {
    let (mut config, mut cubic) = (TransportConfig::default(), CubicConfig::default());
    cubic.initial_window(INITIAL_WINDOW_BYTES);
    config
        .congestion_controller_factory(Arc::new(cubic))
        .max_concurrent_bidi_streams(requests.into())
        .max_concurrent_uni_streams(ONE_WAY_STREAMS.into())
        .max_idle_timeout(idle_limit.and_then(|limit| limit.try_into().ok()))
        .stream_receive_window(WINDOW_BYTES.into())
        .receive_window(WINDOW_BYTES.into())
        .send_window(LEAST_BUFFER_BYTES)
        .crypto_buffer_size(HANDSHAKE_BUFFER_BYTES)
        .datagram_receive_buffer_size(None)
        .mtu_discovery_config(None);
    Arc::new(config)
}

/// The datagrams of a batch, in one allocation that quinn decrypts in place.
pub fn datagrams(batch: &Batch) -> impl Iterator<Item = BytesMut> + use<> {
    let (mut rest, size) = (BytesMut::from(batch.bytes), batch.datagram_bytes);
    std::iter::from_fn(move || (!rest.is_empty()).then(|| rest.split_to(size.min(rest.len()))))
}

/// Fires the connection's timers, and passes on what it and its endpoint have for each other.
pub fn tend(
    endpoint: &mut Endpoint,
    handle: ConnectionHandle,
    quic: &mut Connection,
    now: Instant,
) {
    heap::counted(|| {
        if quic.poll_timeout().is_some_and(|due| due <= now) {
            quic.handle_timeout(now);
        }
        // The endpoint forgets a connection when its owner says so, and no sooner.
        while let Some(event) = quic.poll_endpoint_events() {
            if !event.is_drained()
                && let Some(answer) = endpoint.handle_event(handle, event)
            {
                quic.handle_event(answer);
            }
        }
        let buffer = BUFFERED_WINDOWS.saturating_mul(quic.congestion_state().window());
        quic.set_send_window(buffer.clamp(LEAST_BUFFER_BYTES, WINDOW_BYTES.into()));
    });
}

/// Sends what is due, and shows `sent` each batch. True if more may be due.
pub fn transmit(
    socket: &UdpSocket,
    quic: &mut Connection,
    mut sent: impl FnMut(&[u8]),
) -> io::Result<bool> {
    socket.push()?;
    OUTGOING.with_borrow_mut(|bytes| {
        for _ in 0..BATCHES_PER_TURN {
            let most = (socket.most_per_batch()).min(MAX_BATCH_BYTES / DATAGRAM_BYTES);
            bytes.clear();
            let next = || heap::counted(|| quic.poll_transmit(Instant::now(), most, bytes));
            let Some(batch) = (!socket.is_full()).then(next).flatten() else {
                return Ok(false);
            };
            let path = Path {
                peer: batch.destination,
                own: batch.src_ip,
            };
            socket.send(path, bytes, batch.segment_size.unwrap_or(batch.size))?;
            sent(bytes);
        }
        Ok(true)
    })
}
