//! What every version of HTTP shares (RFC 9110): requests, redirects, cookies and the lab's routes.

mod fields;
mod header;
mod prepared;
mod request;
pub(crate) mod routes;
mod step;

pub use fields::{encode_fields, fields_of};
pub use header::{Header, HeaderError};
pub(crate) use prepared::prepare;
pub use request::{Request, basic};
pub use step::{Step, StepError};

/// Whether a reply of this status points elsewhere with its Location.
pub(crate) fn is_redirect(status: Option<u16>) -> bool {
    matches!(status, Some(301 | 302 | 303 | 307 | 308))
}
