//! How one port of the lab behaves.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use tlscost_model::settings::Protocol;
use tlscost_tls as tls;

use super::ConnectionView;
use crate::protocols::Content;

pub type Observer = Arc<dyn Fn(ConnectionView) + Send + Sync>;

#[derive(Clone)]
pub struct Service {
    pub tls: Option<tls::Server>,
    /// None for a port that tells the protocol from each request.
    pub protocol: Option<Protocol>,
    pub content: Content,
    /// Waited before each reply.
    pub delay: Duration,
    /// How long a client may make no progress.
    pub idle_limit: Duration,
    /// Told of each connection when it ends.
    pub observer: Option<Observer>,
    /// The connections open now.
    pub open: Arc<AtomicUsize>,
}

impl Service {
    pub fn new(tls: Option<tls::Server>, delay: Duration, idle_limit: Duration) -> Self {
        Self {
            tls,
            protocol: None,
            content: Content::default(),
            delay,
            idle_limit,
            observer: None,
            open: Arc::default(),
        }
    }
}
