//! This process's TLS secrets in the format of SSLKEYLOGFILE, kept only where they are asked for.

use std::sync::Mutex;

use tlscost_host::lock;

/// The lines that nobody has taken yet. None unless they are wanted.
static LINES: Mutex<Option<String>> = Mutex::new(None);

/// Makes every client and server that is created from now on keep its secrets for [`take`].
pub fn start() {
    lock(&LINES).get_or_insert_default();
}

/// The lines since the last call.
pub fn take() -> String {
    lock(&LINES)
        .as_mut()
        .map(std::mem::take)
        .unwrap_or_default()
}

/// What a new context should hand its lines to, if they are wanted.
pub(crate) fn sink() -> Option<fn(&str)> {
    let add = |line: &str| lock(&LINES).get_or_insert_default().extend([line, "\n"]);
    lock(&LINES).is_some().then_some(add)
}

/// Adds one secret, if they are wanted.
pub(crate) fn add(label: &str, client_random: &[u8], secret: &[u8]) {
    if let Some(lines) = &mut *lock(&LINES) {
        let [random, secret] = [client_random, secret].map(hex::encode);
        lines.extend([label, " ", &random, " ", &secret, "\n"]);
    }
}
