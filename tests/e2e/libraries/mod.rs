//! The TLS libraries, at either end of a connection.

mod rustls;
