//! The TLS context that a case's connections use, which its first handshake settles.

use std::sync::{Arc, OnceLock};

use crate::model::sample::{Cause, Fault};
use crate::tls;

pub struct Offer {
    usual: Option<Arc<tls::Client>>,
    wider: Option<Arc<tls::Client>>,
    /// Unknown until the server has taken or refused a handshake.
    needs_wider: OnceLock<bool>,
}

impl Offer {
    pub fn new(usual: Option<Arc<tls::Client>>, wider: Option<Arc<tls::Client>>) -> Arc<Self> {
        Arc::new(Self {
            usual,
            wider,
            needs_wider: OnceLock::new(),
        })
    }

    /// Opens a connection with `dial`, and a second one if the server needs the wider offer.
    pub async fn make<T>(
        &self,
        mut dial: impl AsyncFnMut(Option<&tls::Client>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        loop {
            let is_wider = self.needs_wider.get() == Some(&true);
            let client = if is_wider { &self.wider } else { &self.usual };
            let outcome = dial(client.as_deref()).await;
            let is_refused = match &outcome {
                Ok(_) => false,
                Err(fault) if fault.cause == Cause::Alert && self.wider.is_some() => true,
                Err(_) => return outcome,
            };
            let needs_wider = *self.needs_wider.get_or_init(|| is_refused);
            if is_wider || !(is_refused && needs_wider) {
                return outcome;
            }
        }
    }
}
