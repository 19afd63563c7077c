//! What the library's callbacks and a connection tell each other.

use std::sync::{LazyLock, Mutex};

use openssl::ex_data::Index;
use openssl::ssl::{Ssl, SslRef};

use super::Ticket;

#[derive(Default)]
pub struct Notes {
    pub offers_ticket: bool,
    pub offers_tls13_ticket: bool,
    pub took_psk: Slot<bool>,
    pub ticket: Slot<Option<Ticket>>,
}

static NOTES: LazyLock<Index<Ssl, Notes>> =
    LazyLock::new(|| Ssl::new_ex_index().expect("an index needs only memory"));

impl Notes {
    pub fn attach(self, ssl: &mut SslRef) {
        ssl.set_ex_data(*NOTES, self);
    }

    pub fn of(ssl: &SslRef) -> Option<&Self> {
        ssl.ex_data(*NOTES)
    }
}

/// A `Cell` that is `Sync`, as data attached to a connection must be.
#[derive(Default)]
pub struct Slot<T>(Mutex<T>);

impl<T: Clone + Default> Slot<T> {
    pub fn set(&self, value: T) {
        if let Ok(mut held) = self.0.lock() {
            *held = value;
        }
    }

    pub fn get(&self) -> T {
        self.0.lock().map(|held| held.clone()).unwrap_or_default()
    }
}
