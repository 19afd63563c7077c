//! What rustls's callbacks and a session tell each other, and the tickets that pass that way.
//!
//! A callback belongs to the configuration and is not told its connection. It runs within a call
//! on that connection, though, so the two meet in a variable of the thread.

use std::cell::RefCell;
use std::io::Write;
use std::sync::{Arc, Mutex};

use rustls::client::{ClientSessionStore, Tls12ClientSessionValue, Tls13ClientSessionValue};
use rustls::pki_types::ServerName;
use rustls::{ClientConfig, KeyLog, NamedGroup};
use tlscost_host::lock;

use crate::heap::uncounted;
use crate::session::SavedSession;
use crate::tap::Tap;
use crate::{Ticket, key_log};

thread_local! {
    static NOTES: RefCell<Notes> = RefCell::default();
}

/// One session's side of the exchange.
#[derive(Default)]
pub struct Notes {
    pub tap: Option<Tap>,
    /// The ticket for the hello.
    pub offered: Option<Ticket>,
    /// The newest that the server gave.
    pub received: Option<Value>,
}

impl Notes {
    /// Runs a call into rustls, during which its callbacks use these notes.
    pub fn during<T>(&mut self, call: impl FnOnce() -> T) -> T {
        NOTES.with(|notes| {
            std::mem::swap(self, &mut notes.borrow_mut());
            let outcome = crate::heap::counted(call);
            std::mem::swap(self, &mut notes.borrow_mut());
            outcome
        })
    }
}

/// A session in rustls's form.
pub enum Value {
    Tls12(Box<Tls12ClientSessionValue>),
    /// rustls takes it away when it offers it.
    Tls13(Mutex<Option<Box<Tls13ClientSessionValue>>>),
}

/// A session to resume, with the client that it came from.
pub struct Saved {
    pub value: Value,
    pub client: Arc<ClientConfig>,
}

#[derive(Debug)]
pub struct Callbacks;

impl KeyLog for Callbacks {
    fn log(&self, label: &str, client_random: &[u8], secret: &[u8]) {
        uncounted(|| {
            NOTES.with_borrow(|notes| match &notes.tap {
                Some(tap) => tap.secret(label, client_random, secret),
                None => key_log::add(label, client_random, secret),
            });
        });
    }
}

/// It keeps no hint of the server's group. With one, a second connection would make another offer
/// than the first, and would skip a HelloRetryRequest that every new client pays for.
impl ClientSessionStore for Callbacks {
    fn set_kx_hint(&self, _: ServerName<'static>, _: NamedGroup) {}

    fn kx_hint(&self, _: &ServerName) -> Option<NamedGroup> {
        None
    }

    fn set_tls12_session(&self, _: ServerName<'static>, value: Tls12ClientSessionValue) {
        receive(Value::Tls12(Box::new(value)));
    }

    fn tls12_session(&self, _: &ServerName) -> Option<Tls12ClientSessionValue> {
        with_offered(|value| match value {
            Value::Tls12(value) => Some((**value).clone()),
            Value::Tls13(_) => None,
        })
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {}

    fn insert_tls13_ticket(&self, _: ServerName<'static>, value: Tls13ClientSessionValue) {
        receive(Value::Tls13(Mutex::new(Some(Box::new(value)))));
    }

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        with_offered(|value| match value {
            Value::Tls12(_) => None,
            Value::Tls13(value) => lock(value).take().map(|value| *value),
        })
    }
}

fn receive(value: Value) {
    NOTES.with_borrow_mut(|notes| notes.received = Some(value));
}

fn with_offered<T>(read: impl FnOnce(&Value) -> Option<T>) -> Option<T> {
    NOTES.with_borrow(|notes| read(&notes.offered.as_ref()?.saved::<Saved>()?.value))
}

impl Saved {
    /// rustls shows a ticket and its lifetime only in its debugging text, of which this fills
    /// `space` with the start: `ClientSessionCommon { ticket: 0a1b, epoch: 1, lifetime_secs: 2, ..`.
    fn write_text(&self, mut space: impl Write) {
        // The rest of the text is not needed.
        let _ = match &self.value {
            Value::Tls12(value) => write!(space, "{:?}", ***value),
            Value::Tls13(value) => match &*lock(value) {
                Some(value) => write!(space, "{:?}", ***value),
                None => Ok(()),
            },
        };
    }
}

impl SavedSession for Saved {
    fn is_single_use(&self) -> bool {
        matches!(self.value, Value::Tls13(_))
    }

    fn is_usable(&self) -> bool {
        !matches!(&self.value, Value::Tls13(value) if lock(value).is_none())
    }

    fn is_session_id(&self) -> bool {
        const NO_TICKET: &[u8] = b"ClientSessionCommon { ticket: ,";
        let mut start = [0; NO_TICKET.len()];
        if !self.is_single_use() {
            self.write_text(&mut start[..]);
        }
        start == NO_TICKET
    }

    fn lifetime_s(&self) -> Option<u64> {
        let mut text = Vec::new();
        self.write_text(&mut text);
        let (_, rest) = str::from_utf8(&text).ok()?.split_once("lifetime_secs: ")?;
        rest.split_once(',')?.0.parse().ok().filter(|s| *s > 0)
    }

    fn early_data_bytes(&self) -> u64 {
        match &self.value {
            Value::Tls12(_) => 0,
            Value::Tls13(value) => {
                (lock(value).as_ref()).map_or(0, |value| value.max_early_data_size().into())
            }
        }
    }
}
