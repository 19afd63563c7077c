//! How one port of the lab behaves.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use tlscost_tls as tls;

use super::ConnectionView;
use crate::http::{Body, Syntax};

/// The payload where neither a flag nor the request names one.
pub const DEFAULT_SIZE: u64 = 10 * 1024;

pub type Observer = Arc<dyn Fn(ConnectionView) + Send + Sync>;

/// The content type and body at a path, if there is one.
pub type Pages = Arc<dyn Fn(&str) -> Option<(&'static str, Body)> + Send + Sync>;

#[derive(Clone)]
pub struct Service {
    pub tls: Option<tls::Server>,
    pub syntax: Syntax,
    /// Served in front of the usual routes.
    pub pages: Option<Pages>,
    /// The payload of a request that names none.
    pub size: u64,
    /// Sends `size` bytes unasked and closes, for a client that can only read.
    pub pushes: bool,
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
            syntax: Syntax::Any,
            pages: None,
            size: DEFAULT_SIZE,
            pushes: false,
            delay,
            idle_limit,
            observer: None,
            open: Arc::default(),
        }
    }
}
