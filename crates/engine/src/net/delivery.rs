//! How much of a connection's stream a relay in this process has passed on.
//!
//! In stream mode the kernel acknowledges a client's bytes long before they have crossed the link,
//! so only the relay knows whether the server has them.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tlscost_host::lock;

/// The client's address, and the relay's.
type Ends = (SocketAddr, SocketAddr);

static DELIVERIES: Mutex<BTreeMap<Ends, Weak<Delivery>>> = Mutex::new(BTreeMap::new());

/// Shared by the client's socket and the relay.
pub struct Delivery {
    ends: Ends,
    bytes: AtomicU64,
    has_ended: AtomicBool,
}

impl Delivery {
    /// Whichever end asks first makes it.
    pub(super) fn between(client: SocketAddr, relay: SocketAddr) -> Arc<Self> {
        let mut all = lock(&DELIVERIES);
        let ends = (client, relay);
        all.get(&ends).and_then(Weak::upgrade).unwrap_or_else(|| {
            let delivery = Arc::new(Self {
                ends,
                bytes: AtomicU64::new(0),
                has_ended: AtomicBool::new(false),
            });
            all.insert(ends, Arc::downgrade(&delivery));
            delivery
        })
    }

    /// The relay has passed on `bytes` so far and, if `has_ended`, will pass on no more.
    pub fn note(&self, bytes: u64, has_ended: bool) {
        self.bytes.store(bytes, Ordering::SeqCst);
        self.has_ended.store(has_ended, Ordering::SeqCst);
    }

    pub(super) fn bytes(&self) -> u64 {
        self.bytes.load(Ordering::SeqCst)
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended.load(Ordering::SeqCst)
    }
}

impl Drop for Delivery {
    fn drop(&mut self) {
        let mut all = lock(&DELIVERIES);
        // A new connection may have taken the same ends already.
        if all
            .get(&self.ends)
            .is_some_and(|held| held.strong_count() == 0)
        {
            all.remove(&self.ends);
        }
    }
}
