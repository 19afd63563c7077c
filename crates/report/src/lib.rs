//! What a command shows, as one [`Document`], and its four renderers. Nothing here knows a command.
//!
//! This crate is internal to `tlscost`: any release may change it.

pub mod csv;
mod document;
pub mod html;
pub mod ladder;
pub mod layout;
pub mod markdown;
pub mod table;
pub mod terminal;
pub mod wording;

pub use self::csv::{Cell, Sheet};
pub use self::document::{Block, Document, Medium, Row, Table};
pub use self::html::chart::COLOURS;
pub use self::html::{Axis, Bar, Line, Plot, Span, Style, Unit};
pub use self::layout::evenly;
