//! What every version of HTTP shares (RFC 9110): requests, redirects, cookies and the lab's routes.

mod header;
mod prepared;
mod request;
pub(crate) mod routes;
mod step;

pub use crate::payload::{Body, Outgoing, prepare_filler};
pub use crate::protocols::MAX_HEAD_BYTES;
pub use crate::target;
pub use header::Header;
pub(crate) use prepared::prepare;
pub use request::Request;
pub use step::Step;
