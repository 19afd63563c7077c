//! Text and tables. Each is empty when it has nothing to show, and a page leaves it out.

use maud::{Markup, html};
use tlscost_model::text::printable;

pub fn paragraph(text: &str) -> Markup {
    html! { @if !text.is_empty() { p { (printable(text)) } } }
}

pub fn list(items: &[String]) -> Markup {
    html! { @if !items.is_empty() { ul { @for item in items { li { (printable(item)) } } } } }
}

/// Lines to copy, under a heading.
pub fn code(title: &str, lines: &[String]) -> Markup {
    html! {
        @if !lines.is_empty() {
            h3 { (printable(title)) }
            pre { code { @for line in lines { (printable(line)) "\n" } } }
        }
    }
}

/// The first cell of a row names it. What follows a line break in a cell is set small, below. A
/// row whose name begins with "· " is a part of the one above.
pub fn table(headings: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> Markup {
    let rows: Vec<Vec<String>> = rows.into_iter().collect();
    let prose: Vec<bool> = (0..headings.len())
        .map(|column| is_prose(&rows, column))
        .collect();
    let class = |column: usize| (prose.get(column) == Some(&true)).then_some("prose");
    html! {
        @if !rows.is_empty() {
            div.scroll tabindex="0" {
                table {
                    thead {
                        tr {
                            @for (column, heading) in headings.iter().enumerate() {
                                th scope="col" class=[class(column)] { (cell(heading)) }
                            }
                        }
                    }
                    tbody {
                        @for row in &rows {
                            @let is_part = row.first().is_some_and(|name| name.starts_with("· "));
                            tr class=[is_part.then_some("part")] {
                                @for (column, text) in row.iter().enumerate() {
                                    @if column == 0 {
                                        th scope="row" { (cell(text)) }
                                    } @else {
                                        td class=[class(column)] { (cell(text)) }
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

/// Figures stay on one line, to the right. A column with long text is set to the left, and wraps.
fn is_prose(rows: &[Vec<String>], column: usize) -> bool {
    let mut lines = rows
        .iter()
        .filter_map(|row| row.get(column))
        .flat_map(|text| text.lines());
    column > 0 && lines.any(|line| line.chars().count() > 40)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_long_cell_sets_its_whole_column_as_prose() {
        let rows = [["a", "yes", "1"], ["b", &"word ".repeat(10), "2"]];
        let page = table(
            &["", "text", "n"],
            rows.map(|row| row.map(String::from).to_vec()),
        )
        .0;
        assert_eq!(page.matches(r#"class="prose""#).count(), 3);
        assert!(page.contains(r#"<td class="prose">yes</td><td>1</td>"#));
    }
}
