//! Opens one connection's encrypted records with the secrets of a key log.

use tlscost_model::trace::Side;
use tlscost_tls::decrypt::{Legacy, Traffic};
use tlscost_tls::wire::hello::ServerHello;
use tlscost_tls::wire::versions;

use crate::tls::framing::Record;
use crate::tls::keys::{Keys, Label};

pub enum Secrets {
    /// For each side, the keys that it has yet to use, the present one first.
    Tls13([Vec<Traffic>; 2]),
    Older([Legacy; 2]),
}

impl Secrets {
    /// `early_records` were sent before the ServerHello, when their suite was not yet known.
    pub fn find(
        keys: &Keys,
        random: &[u8; 32],
        hello: &ServerHello,
        early_records: u64,
    ) -> Option<Self> {
        if !versions::is_tls13(hello.version) {
            return Legacy::pair(keys.get(random, Label::Master)?, random, hello).map(Self::Older);
        }
        let key = |label, sequence| Traffic::new(hello.suite, keys.get(random, label)?, sequence);
        let client = [
            key(Label::ClientEarly, early_records),
            Some(key(Label::ClientHandshake, 0)?),
            key(Label::ClientTraffic, 0),
        ];
        let server = [
            Some(key(Label::ServerHandshake, 0)?),
            key(Label::ServerTraffic, 0),
        ];
        Some(Self::Tls13([
            client.into_iter().flatten().collect(),
            server.into_iter().flatten().collect(),
        ]))
    }

    /// The record's true type and its contents.
    pub fn open(&mut self, sender: Side, record: &Record) -> Option<(u8, Vec<u8>)> {
        match self {
            Self::Older(keys) => Some((
                record.header.kind,
                keys[sender as usize].open(record.header, &record.body)?,
            )),
            Self::Tls13(keys) => {
                let keys = &mut keys[sender as usize];
                let open = |(index, key): (usize, &mut Traffic)| {
                    Some((index, key.open(record.header, &record.body)?))
                };
                let Some((index, opened)) = keys.iter_mut().enumerate().find_map(open) else {
                    keys.first_mut()?.skip();
                    return None;
                };
                keys.drain(..index);
                Some(opened)
            }
        }
    }

    /// After a KeyUpdate.
    pub fn update(&mut self, sender: Side) {
        if let Self::Tls13(keys) = self {
            let keys = &mut keys[sender as usize];
            *keys = keys
                .first()
                .and_then(Traffic::updated)
                .into_iter()
                .collect();
        }
    }
}
