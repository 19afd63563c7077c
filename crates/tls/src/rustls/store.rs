//! The sessions that a server keeps.

use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

use rustls::server::StoresServerSessions;
use tlscost_host::lock;

use crate::heap::uncounted;

/// As many as OpenSSL keeps.
const CAPACITY: usize = 20_480;

/// rustls's own cache searches all its entries to take one out, so at the size that a load test
/// needs, that search would be a large part of a resumed handshake.
#[derive(Debug, Default)]
pub struct Sessions(Mutex<Entries>);

#[derive(Debug, Default)]
struct Entries {
    values: HashMap<Vec<u8>, Vec<u8>>,
    /// The oldest first. A key may have been taken since.
    keys: VecDeque<Vec<u8>>,
}

impl StoresServerSessions for Sessions {
    fn put(&self, key: Vec<u8>, value: Vec<u8>) -> bool {
        let Entries { values, keys } = &mut *lock(&self.0);
        if keys.len() == CAPACITY
            && let Some(oldest) = keys.pop_front()
        {
            values.remove(&oldest);
        }
        // The tables' growth belongs to no one connection.
        uncounted(|| {
            keys.push_back(key.clone());
            values.insert(key, value);
        });
        true
    }

    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        lock(&self.0).values.get(key).cloned()
    }

    fn take(&self, key: &[u8]) -> Option<Vec<u8>> {
        lock(&self.0).values.remove(key)
    }

    fn can_cache(&self) -> bool {
        true
    }
}
