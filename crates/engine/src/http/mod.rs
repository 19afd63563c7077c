//! What every version of HTTP shares (RFC 9110): requests, redirects, cookies and the lab's routes.

mod header;
mod prepared;
mod request;
pub(crate) mod routes;
mod step;

pub use header::{Header, HeaderError};
pub(crate) use prepared::prepare;
pub use request::{Request, basic};
pub use step::{Step, StepError};
