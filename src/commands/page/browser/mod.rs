//! Whole pages, loaded in the user's own Chromium.

mod chromium;
mod devtools;
mod figures;
pub mod har;
mod load;
mod netlog;
mod sampler;
mod shape;
mod site;

pub use chromium::find;
pub use sampler::{Options, PageSampler};
pub use shape::{MAX_DOCUMENT_BYTES, MAX_OBJECTS, Shape};

/// Browsers and their tools write some numbers as strings.
fn number(value: &serde_json::Value) -> Option<f64> {
    value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok())
}
