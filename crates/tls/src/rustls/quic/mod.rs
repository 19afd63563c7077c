//! rustls as the TLS of QUIC (RFC 9001), for quinn's connections.
//!
//! quinn's own adapter hides what was agreed, the messages and the reason for a refused
//! certificate. This one shows them through [`Session`], as every other library does.

mod keys;
mod session;

use std::sync::{Arc, Mutex};
use std::time::Instant;

use bytes::Bytes;
use quinn_proto::crypto::{self, Keys, UnsupportedVersion};
use quinn_proto::transport_parameters::TransportParameters;
use quinn_proto::{ConnectError, ConnectionId, TokenStore};
use rustls::quic::{ClientConnection, ServerConnection, Version};
use tlscost_host::lock;

pub use self::keys::Counts;
pub use self::session::QuicSession;
use super::callbacks::Notes;
use super::context::{Role, Shared};
use crate::Ticket;
use crate::session::SavedSession;

/// The only version of QUIC that is spoken.
pub const VERSION: u32 = 1;

/// Whether an end with these application protocols runs over QUIC.
pub(super) fn is_meant_by(alpn: &[&str]) -> bool {
    alpn == ["h3"]
}

/// One end's TLS, from which quinn's configurations are made.
#[derive(Clone)]
pub struct End {
    pub(super) shared: Arc<Shared>,
    pub(super) records: bool,
}

impl End {
    /// For one connection, whose messages are timed from `start`.
    pub fn client_config(
        &self,
        ticket: Option<&Ticket>,
        sends_early: bool,
        start: Instant,
    ) -> quinn_proto::ClientConfig {
        let saved = ticket.and_then(Ticket::saved::<Resumption>);
        let token = saved.and_then(|saved| lock(&saved.token.0).take());
        let opening = Arc::new(Opening {
            end: self.shared.clone(),
            ticket: saved.map(|saved| saved.ticket.clone()),
            token: Arc::new(Token(Mutex::new(token))),
            sends_early,
            start: self.records.then_some(start),
        });
        let mut config = quinn_proto::ClientConfig::new(opening.clone());
        config.token_store(opening.token.clone());
        config
    }

    /// For many connections, each of whose messages are timed from its first packet.
    pub fn server_config(self) -> quinn_proto::ServerConfig {
        quinn_proto::ServerConfig::with_crypto(Arc::new(self))
    }
}

/// What a client's connection begins with.
struct Opening {
    end: Arc<Shared>,
    ticket: Option<Ticket>,
    token: Arc<Token>,
    sends_early: bool,
    start: Option<Instant>,
}

impl crypto::ClientConfig for Opening {
    fn start_session(
        self: Arc<Self>,
        _: u32,
        _: &str,
        parameters: &TransportParameters,
    ) -> Result<Box<dyn crypto::Session>, ConnectError> {
        let Role::Client {
            config,
            early_config,
            name,
        } = &self.end.role
        else {
            unreachable!("a server dials nobody");
        };
        let config = if self.sends_early {
            early_config
        } else {
            config
        };
        let mut notes = Notes {
            offered: self.ticket.clone(),
            ..Notes::default()
        };
        let begin = || {
            ClientConnection::new(
                config.clone(),
                Version::V1,
                name.clone(),
                encode(parameters),
            )
        };
        let connection = (notes.during(begin)).map_err(|_| ConnectError::UnsupportedVersion)?;
        let (end, token) = (self.end.clone(), self.token.clone());
        let session = QuicSession::new(end, connection.into(), token, self.start);
        Ok(Box::new(session))
    }
}

impl crypto::ServerConfig for End {
    fn initial_keys(&self, version: u32, id: &ConnectionId) -> Result<Keys, UnsupportedVersion> {
        match version {
            // These open a connection's first packet alone, and no session counts with them yet.
            VERSION => Ok(keys::initial(id, rustls::Side::Server, &Arc::default())),
            _ => Err(UnsupportedVersion),
        }
    }

    fn retry_tag(&self, _: u32, original_id: &ConnectionId, packet: &[u8]) -> [u8; 16] {
        keys::retry_tag(original_id, &[packet])
    }

    fn start_session(
        self: Arc<Self>,
        _: u32,
        parameters: &TransportParameters,
    ) -> Box<dyn crypto::Session> {
        let Role::Server(config) = &self.shared.role else {
            unreachable!("a client accepts nobody");
        };
        let connection = ServerConnection::new(config.clone(), Version::V1, encode(parameters));
        let connection = connection.expect("the configuration was made for QUIC");
        let (end, start) = (self.shared.clone(), self.records.then(Instant::now));
        Box::new(QuicSession::new(
            end,
            connection.into(),
            Arc::default(),
            start,
        ))
    }
}

fn encode(parameters: &TransportParameters) -> Vec<u8> {
    let mut bytes = Vec::new();
    parameters.write(&mut bytes);
    bytes
}

/// A server's proof that it has seen our address (RFC 9000 section 8.1.3). It goes with the ticket,
/// so a full handshake is a first visit in both respects.
#[derive(Default)]
struct Token(Mutex<Option<Bytes>>);

impl TokenStore for Token {
    fn insert(&self, _: &str, token: Bytes) {
        *lock(&self.0) = Some(token);
    }

    fn take(&self, _: &str) -> Option<Bytes> {
        lock(&self.0).take()
    }
}

/// What a client keeps for its next connection.
struct Resumption {
    ticket: Ticket,
    token: Arc<Token>,
}

impl SavedSession for Resumption {
    fn is_single_use(&self) -> bool {
        true
    }

    fn is_usable(&self) -> bool {
        self.ticket.is_usable()
    }

    fn is_session_id(&self) -> bool {
        false
    }

    fn lifetime_s(&self) -> Option<u64> {
        self.ticket.lifetime_s()
    }

    fn early_data_bytes(&self) -> u64 {
        self.ticket.early_data_bytes()
    }
}
