//! OpenSSL's errors in our terms.

use openssl::error::ErrorStack;
use openssl::ssl::{self, ErrorCode, SslRef};
use openssl::x509::X509VerifyResult;

use crate::Error;

/// OpenSSL reports a received alert as this number plus the alert's own.
const ALERT_REASON_OFFSET: i32 = 1000;
const NOT_TLS_REASONS: [&str; 5] = [
    "wrong version number",
    "packet length too long",
    "http request",
    "https proxy request",
    "unknown protocol",
];

impl Error {
    pub(super) fn of(error: ssl::Error, ssl: &SslRef) -> Self {
        match error.code() {
            ErrorCode::WANT_READ | ErrorCode::WANT_WRITE => return Self::WouldBlock,
            ErrorCode::ZERO_RETURN => return Self::Closed,
            _ => {}
        }
        let stack = match error.into_io_error() {
            Ok(error) => return error.into(),
            Err(error) => error.ssl_error().cloned(),
        };
        let Some(stack) = stack else {
            return Self::Closed;
        };
        let failed_to_verify =
            |e: &openssl::error::Error| e.reason() == Some("certificate verify failed");
        if ssl.verify_result() != X509VerifyResult::OK
            && stack.errors().iter().any(failed_to_verify)
        {
            let reason = ssl.verify_result().error_string();
            return match ssl.verify_result().as_raw() {
                openssl_sys::X509_V_ERR_CERT_HAS_EXPIRED
                | openssl_sys::X509_V_ERR_CERT_NOT_YET_VALID => Self::CertificateDates(reason),
                _ => Self::Certificate(reason),
            };
        }
        stack.into()
    }
}

impl From<ErrorStack> for Error {
    fn from(stack: ErrorStack) -> Self {
        for error in stack.errors() {
            let reason = error.reason().unwrap_or_default();
            if let Some((_, name)) = reason.split_once(" alert ")
                && error.reason_code() >= ALERT_REASON_OFFSET
            {
                return Self::Alert {
                    number: error.reason_code() - ALERT_REASON_OFFSET,
                    name,
                };
            }
            if reason == "unsafe legacy renegotiation disabled" {
                return Self::LegacyRenegotiation;
            }
            if NOT_TLS_REASONS.contains(&reason) {
                return Self::NotTls;
            }
        }
        Self::Protocol(reason(&stack))
    }
}

/// The library's reason alone, without the source paths that its full text holds.
pub(super) fn reason(stack: &ErrorStack) -> String {
    let first = stack.errors().iter().find_map(|error| error.reason());
    first.unwrap_or("the library gave no reason").to_owned()
}

/// For set-up calls, whose errors reach the user through `anyhow`.
pub(super) fn plain(stack: ErrorStack) -> anyhow::Error {
    anyhow::anyhow!(reason(&stack))
}
