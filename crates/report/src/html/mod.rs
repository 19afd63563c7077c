//! The HTML report: one file with no script and no outside resource.
//!
//! A command fills a [`Page`] with sections, and a section is a list of blocks: paragraphs, tables
//! and charts. Blocks take plain text and numbers in base units, and escape the text themselves.

mod blocks;
pub mod chart;
mod content;
pub mod page;
mod unit;

pub use blocks::{code, facts, folded, list, paragraph, table};
pub use chart::bars::{Bar, bars};
pub use chart::distributions::distributions;
pub use chart::plot::{Axis, Line, Plot, Span, Style};
pub use chart::stacks::stacks;
pub use maud::Markup;
pub use page::Page;
pub use unit::Unit;

use super::layout::evenly;

/// The document as one file.
pub fn render(document: &crate::Document) -> String {
    Page::of(document).render()
}
