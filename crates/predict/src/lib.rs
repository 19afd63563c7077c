//! What a case would cost, worked out and not run.
//!
//! This crate is internal to `tlscost`: any release may change it.
