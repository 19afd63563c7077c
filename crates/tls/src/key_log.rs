//! This process's TLS secrets in the format of SSLKEYLOGFILE, kept only where they are asked for.

use std::sync::{Mutex, MutexGuard, PoisonError};

use openssl::ssl::SslContextBuilder;

/// The lines that nobody has taken yet. None unless they are wanted.
static LINES: Mutex<Option<String>> = Mutex::new(None);

/// Makes every client and server that is created from now on keep its secrets for [`take`].
pub fn start() {
    lines().get_or_insert_default();
}

pub fn take() -> String {
    lines().as_mut().map(std::mem::take).unwrap_or_default()
}

pub(super) fn attach(context: &mut SslContextBuilder) {
    if lines().is_some() {
        context.set_keylog_callback(|_, line| lines().get_or_insert_default().extend([line, "\n"]));
    }
}

fn lines() -> MutexGuard<'static, Option<String>> {
    LINES.lock().unwrap_or_else(PoisonError::into_inner)
}
