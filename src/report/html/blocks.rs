//! Text and tables. Each is empty when it has nothing to show, and a page leaves it out.

use maud::{Markup, html};

use crate::model::text::printable;

pub fn paragraph(text: &str) -> Markup {
    html! { @if !text.is_empty() { p { (printable(text)) } } }
}

/// The first cell of a row names it. What follows a line break in a cell is set small, below.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Markup {
    let rows: Vec<Vec<String>> = rows.into_iter().collect();
    html! {
        @if !rows.is_empty() {
            div.scroll tabindex="0" {
                table {
                    thead { tr { @for heading in headings { th scope="col" { (cell(heading)) } } } }
                    tbody {
                        @for row in &rows {
                            tr {
                                @for (column, text) in row.iter().enumerate() {
                                    @if column == 0 {
                                        th scope="row" { (cell(text)) }
                                    } @else {
                                        td class=[is_prose(text).then_some("prose")] { (cell(text)) }
                                    }
                                }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Names, each with its value.
pub fn facts(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Markup {
    let mut pairs = pairs.into_iter().peekable();
    html! {
        @if pairs.peek().is_some() {
            dl {
                @for (name, value) in pairs {
                    dt { (printable(name.as_ref())) }
                    dd { (printable(value.as_ref())) }
                }
            }
        }
    }
}

/// A block that the reader opens by its title.
pub fn folded(title: &str, block: Markup) -> Markup {
    html! { @if !block.0.is_empty() { details { summary { (printable(title)) } (block) } } }
}

fn cell(text: &str) -> Markup {
    let mut lines = text.split('\n').map(printable);
    html! {
        (lines.next().unwrap_or_default())
        @for line in lines { small { (line) } }
    }
}

/// Figures stay on one line; anything this long may wrap.
fn is_prose(text: &str) -> bool {
    text.lines().any(|line| line.chars().count() > 40)
}
