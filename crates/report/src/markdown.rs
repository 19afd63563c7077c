//! A document for a pull request, without its charts. Text stays text: it makes no markup, link
//! or mention.

use std::slice;

use tlscost_model::text::printable;

use crate::document::{Block, Content, Document, Medium, Reader, Row, Table};

/// The findings, the sections and the warnings.
pub fn render(document: &Document, is_verbose: bool) -> String {
    let medium = Medium::Markdown;
    let reader = Reader { medium, is_verbose };
    let warnings = document.warnings.iter().map(|it| format!("Warning: {it}"));
    let (findings, warnings) = (
        Block::list(document.findings_in(medium)),
        Block::list(warnings),
    );
    let sections = document.sections.iter().map(|(_, block)| block);
    let all = [&findings].into_iter().chain(sections).chain([&warnings]);
    let seen = all.flat_map(|block| reader.sees(slice::from_ref(block)));
    Vec::from_iter(seen.map(|seen| content(seen, reader))).join("\n")
}

fn blocks(blocks: &[Block], reader: Reader) -> String {
    let seen = reader.sees(blocks).into_iter();
    Vec::from_iter(seen.map(|seen| content(seen, reader))).join("\n")
}

fn content(content: &Content, reader: Reader) -> String {
    let item = |text: &str| format!("- {}", line(text));
    match content {
        Content::Paragraph(text) | Content::Note(text) => line(text),
        Content::List(items) => items.iter().map(|text| item(text)).collect(),
        Content::Facts(pairs) => (pairs.iter())
            .map(|(name, value)| item(&format!("{name}: {value}")))
            .collect(),
        Content::Code(lines) => code(lines),
        Content::Table(rows) => table(rows, reader),
        Content::Chart(_) => String::new(),
        Content::Group(inner) => blocks(inner, reader),
        Content::Titled(title, inner) | Content::Folded(title, inner) => {
            format!("#### {}\n\n{}", escape(title), blocks(inner, reader))
        }
    }
}

/// Text at the start of a line, where a dash or a plus would begin a list.
fn line(text: &str) -> String {
    let text = escape(text.trim_start());
    let guard = if text.starts_with(['-', '+']) {
        "\\"
    } else {
        ""
    };
    format!("{guard}{text}\n")
}

/// The fence is longer than any run of backticks inside it.
fn code(lines: &[String]) -> String {
    let text = String::from_iter(lines.iter().map(|line| printable(line) + "\n"));
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{text}{fence}\n")
}

fn table(table: &Table, reader: Reader) -> String {
    let (rows, more) = table.rows(reader);
    let is_text = table.text_columns();
    let framed = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let row = |row: &Row| {
        let cell = |(column, is_text): (usize, &bool)| {
            escape_printable(&row.lines(column, *is_text).join(", "))
        };
        let mut cells = Vec::from_iter(is_text.iter().enumerate().map(cell));
        cells[0].extend(row.note.iter().map(|note| format!(" ({})", escape(note))));
        cells[0].insert_str(0, if row.is_part { "· " } else { "" });
        framed(cells)
    };
    let headings = table.headings.iter();
    let mut text = framed(headings.map(|it| escape(&it.replace('\n', " "))).collect());
    text.extend(
        is_text
            .iter()
            .map(|&is_text| if is_text { "|---" } else { "|--:" }),
    );
    text += "|\n";
    text.extend(rows.iter().map(row));
    text.extend(more.map(|more| format!("\n{more}\n")));
    text
}

fn escape(text: &str) -> String {
    escape_printable(&printable(text))
}

fn escape_printable(text: &str) -> String {
    let chars: Vec<char> = text.chars().collect();
    let mut escaped = String::with_capacity(text.len());
    for (index, &c) in chars.iter().enumerate() {
        let (before, after) = (&chars[..index], chars.get(index + 1));
        let is_in_a_word = before.last().is_some_and(|c| c.is_alphanumeric())
            && after.is_some_and(|c| c.is_alphanumeric());
        match c {
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '&' => escaped += "&amp;",
            // Forges find mentions after escapes are undone, so these take a word joiner instead.
            '@' => escaped += "@&#8288;",
            '#' => escaped += "\\#&#8288;",
            '_' if is_in_a_word => escaped.push(c),
            ':' if after == Some(&'/') => escaped += "\\:",
            '.' if before.ends_with(&['w'; 3]) => escaped += "\\.",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_cannot_close_its_fence() {
        assert_eq!(code(&["```".to_owned()]), "````\n```\n````\n");
    }

    #[test]
    fn text_makes_no_markup() {
        assert_eq!(
            escape("<b>|![a](http://b)\n _total_s_"),
            r"&lt;b&gt;\|!\[a\](http\://b)\\n \_total_s\_"
        );
    }
}
