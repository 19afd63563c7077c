//! A document's blocks as markup.

use maud::{Markup, html};
use tlscost_model::text::printable;

use super::chart::{bars, distributions, ladder, stacks};
use crate::document::{Block, Chart, Content, Medium, Reader, Row, Table};

const READER: Reader = Reader {
    medium: Medium::Page,
    is_verbose: true,
};

pub fn blocks(blocks: &[Block]) -> Markup {
    html! { @for seen in READER.sees(blocks) { (content(seen)) } }
}

fn content(content: &Content) -> Markup {
    html! {
        @match content {
            Content::Paragraph(text) | Content::Note(text) => p { (printable(text)) },
            Content::List(items) => ul { @for item in items { li { (printable(item)) } } },
            Content::Facts(pairs) => dl {
                @for (name, value) in pairs { dt { (printable(name)) } dd { (printable(value)) } }
            },
            Content::Code(lines) => pre { code { @for line in lines { (printable(line)) "\n" } } },
            Content::Table(rows) => (table(rows)),
            Content::Chart(data) => (chart(data)),
            Content::Group(inner) => (blocks(inner)),
            Content::Titled(title, inner) => { h3 { (printable(title)) } (blocks(inner)) },
            Content::Folded(title, inner) => details { summary { (printable(title)) } (blocks(inner)) },
        }
    }
}

fn chart(chart: &Chart) -> Markup {
    match chart {
        Chart::Bars(title, unit, all) => bars::bars(title, *unit, all),
        Chart::Stacks(title, unit, parts, all) => stacks::stacks(title, *unit, parts, all),
        Chart::Distributions(title, unit, sets) => distributions::distributions(title, *unit, sets),
        Chart::Plot(plot, labels) => plot.render(labels),
        Chart::Ladder(title, messages) => ladder::ladder(title, messages),
        Chart::LogBars(..) => Markup::default(),
    }
}

fn table(table: &Table) -> Markup {
    let (rows, more) = table.rows(READER);
    let is_text = table.text_columns();
    let class = |column: usize| (column > 0 && is_text[column]).then_some("prose");
    let name = |row: &Row| {
        html! { (printable(&row.name)) @if let Some(note) = &row.note { small { (printable(note)) } } }
    };
    html! {
        div.scroll tabindex="0" {
            table {
                thead {
                    tr {
                        @for (column, heading) in table.headings.iter().enumerate() {
                            th scope="col" class=[class(column)] { (cell(heading.split('\n').map(printable))) }
                        }
                    }
                }
                tbody {
                    @for row in rows {
                        tr class=[row.is_part.then_some("part")] {
                            @if row.cells.is_empty() {
                                th scope="row" colspan=(is_text.len()) { (name(row)) }
                            } @else {
                                th scope="row" { (name(row)) }
                                @for (column, is_text) in is_text.iter().enumerate().skip(1) {
                                    td class=[class(column)] { (cell(row.lines(column, *is_text).into_iter())) }
                                }
                            }
                        }
                    }
                }
            }
        }
        @if let Some(more) = more { p { (more) } }
    }
}

/// The lines after the first are set small.
fn cell(mut lines: impl Iterator<Item = String>) -> Markup {
    html! { (lines.next().unwrap_or_default()) @for line in lines { small { (line) } } }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_long_cell_sets_its_whole_column_as_prose() {
        let rows = [["a", "yes", "1"], ["b", &"word ".repeat(10), "2"]];
        let page = table(&Table::new(
            "|text|n",
            rows.map(|row| row.map(String::from).to_vec()),
        ))
        .0;
        assert_eq!(page.matches(r#"class="prose""#).count(), 3);
        assert!(page.contains(r#"<td class="prose">yes</td><td>1</td>"#));
    }
}
