//! What a command shows, as one [`Document`], and its four renderers. Nothing here knows a command.
//!
//! This crate is internal to `tlscost`: any release may change it.

pub mod csv;
mod document;
pub mod html;
pub mod markdown;
pub mod terminal;
mod unit;
pub mod wording;

pub use self::csv::{Cell, Sheet};
pub use self::document::plot::{Axis, COLOURS, Line, Plot, Span, Style};
pub use self::document::{Bar, Block, Document, Medium, Row, Table, evenly};
pub use self::unit::Unit;
