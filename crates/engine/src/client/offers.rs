//! The TLS contexts that a route may use. The server's first answers settle which one.

use std::sync::{Arc, OnceLock};

use tlscost_model::sample::{Cause, Fault};
use tlscost_tls as tls;

/// Empty for plaintext.
pub struct Offers {
    /// From the one that was asked for to the widest.
    clients: Vec<tls::Client>,
    /// The first that the server took, or the last if it refused them all.
    settled: OnceLock<usize>,
}

impl Offers {
    pub fn new(clients: impl IntoIterator<Item = tls::Client>) -> Arc<Self> {
        Arc::new(Self {
            clients: clients.into_iter().collect(),
            settled: OnceLock::new(),
        })
    }

    /// Opens a connection with `dial`. Until an offer is settled, a refusal leads to the next one.
    pub async fn make<T>(
        &self,
        mut dial: impl AsyncFnMut(Option<&tls::Client>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut index = self.settled.get().copied().unwrap_or(0);
        loop {
            let outcome = dial(self.clients.get(index)).await;
            let last =
                (self.settled.get().copied()).unwrap_or(self.clients.len().saturating_sub(1));
            match &outcome {
                Err(fault) if fault.cause != Cause::Alert => return outcome,
                Err(_) if index < last => index += 1,
                _ => {
                    self.settled.get_or_init(|| index);
                    return outcome;
                }
            }
        }
    }
}
