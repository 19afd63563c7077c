//! TLS as it appears on the wire: its numbers and their names.

pub mod groups;
pub mod messages;
