//! A document as text of a given width, without colour.

mod charts;
mod table;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::slice;

use textwrap::core::display_width;
use tlscost_model::text::printable;
use tlscost_model::trace::Message;

use crate::document::{Block, Content, Document, Medium, Reader};

const NARROWEST: usize = 80;
const WIDEST: usize = 120;
/// Longer lines of prose are hard to read.
const WIDEST_PARAGRAPH: usize = 100;
/// Between columns, and for each level of indentation.
const GAP: usize = 2;

/// Writes the document for a terminal with this many columns, taken as 80 to 120.
pub fn write(
    document: &mut Document,
    columns: usize,
    is_verbose: bool,
    out: &mut impl Write,
) -> io::Result<()> {
    let area = Area::new(columns, is_verbose);
    let mut separator = "";
    let mut put = |block: &Block| match area.blocks(slice::from_ref(block)) {
        text if text.is_empty() => Ok(()),
        text => write!(out, "{}{text}", std::mem::replace(&mut separator, "\n")),
    };
    let findings = Block::list(document.findings_in(Medium::Terminal));
    let mut blocks = Vec::from_iter(document.sections.iter().map(|(_, block)| block));
    let place = if document.opens_with_findings {
        0
    } else {
        blocks.len()
    };
    blocks.insert(place, &findings);
    blocks.into_iter().try_for_each(&mut put)?;
    (document.appendix.take().into_iter().flatten()).try_for_each(|block| put(&block?))
}

/// The document as [`write`] gives it at 80 columns.
pub fn text(mut document: Document, is_verbose: bool) -> io::Result<String> {
    let mut bytes = Vec::new();
    write(&mut document, NARROWEST, is_verbose, &mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

/// One message, broken into lines for a terminal with this many columns.
pub fn paragraph(text: &str, columns: usize) -> String {
    Area::new(columns, false).paragraph(text)
}

/// A handshake's ladder alone, indented, for a log.
pub fn ladder(messages: &[Message]) -> String {
    Area::new(NARROWEST, true)
        .indented()
        .blocks(&[Block::ladder("", messages)])
}

/// The columns from `indent` to `width`.
#[derive(Clone, Copy)]
struct Area {
    reader: Reader,
    width: usize,
    indent: usize,
}

impl Area {
    fn new(columns: usize, is_verbose: bool) -> Self {
        let medium = Medium::Terminal;
        Self {
            reader: Reader { medium, is_verbose },
            width: columns.clamp(NARROWEST, WIDEST),
            indent: 0,
        }
    }

    fn indented(self) -> Self {
        let indent = self.indent + GAP;
        Self { indent, ..self }
    }

    fn blocks(self, blocks: &[Block]) -> String {
        let mut text = String::new();
        for content in self.reader.sees(blocks) {
            if !text.is_empty() && !matches!(content, Content::Note(_)) {
                text.push('\n');
            }
            text += &self.content(content);
        }
        text
    }

    fn content(self, content: &Content) -> String {
        match content {
            Content::Paragraph(text) | Content::Note(text) => self.paragraph(text),
            Content::List(items) => items.iter().map(|item| self.paragraph(item)).collect(),
            Content::Facts(pairs) => self.facts(pairs),
            Content::Code(lines) => lines.iter().map(|it| self.line(&printable(it))).collect(),
            Content::Table(table) => table::render(table, self),
            Content::Chart(chart) => charts::render(chart, self),
            Content::Group(blocks) => self.blocks(blocks),
            Content::Titled(title, blocks) | Content::Folded(title, blocks) => {
                self.paragraph(title) + &self.indented().blocks(blocks)
            }
        }
    }

    fn paragraph(self, text: &str) -> String {
        let room = self.width.min(WIDEST_PARAGRAPH) - self.indent;
        let lines = wrap(&printable(text), room, GAP);
        lines.iter().map(|line| self.line(line)).collect()
    }

    fn facts(self, pairs: &[(String, String)]) -> String {
        let room = self.width.min(WIDEST_PARAGRAPH) - self.indent;
        let widths = pairs
            .iter()
            .map(|(name, _)| display_width(&printable(name)));
        let names = widths.max().unwrap_or(0).min(room / 2);
        let values = room - names - GAP;
        let pair = |(name, value): &(String, String)| {
            self.abreast(&[
                (wrap(&printable(name), names, GAP), names, Align::Left),
                (wrap(&printable(value), values, 0), values, Align::Left),
            ])
        };
        pairs.iter().map(pair).collect()
    }

    /// Sets cells side by side. Each is its lines, its width and its alignment.
    fn abreast(self, cells: &[(Vec<String>, usize, Align)]) -> String {
        let line = |index: usize| {
            let parts = cells.iter().map(|(lines, width, align)| {
                let text = lines.get(index).map_or("", String::as_str);
                let padding = " ".repeat(width.saturating_sub(display_width(text)));
                match align {
                    Align::Left => format!("{text}{padding}"),
                    Align::Right => format!("{padding}{text}"),
                }
            });
            self.line(&Vec::from_iter(parts).join(&" ".repeat(GAP)))
        };
        let height = cells.iter().map(|(lines, ..)| lines.len()).max();
        (0..height.unwrap_or(0)).map(line).collect()
    }

    fn line(self, text: &str) -> String {
        let line = " ".repeat(self.indent) + text;
        format!("{}\n", line.trim_end())
    }
}

#[derive(Clone, Copy)]
enum Align {
    Left,
    Right,
}

/// Breaks printable text at spaces, with the later lines indented by `hanging`. A name such as
/// AES-128-GCM stays whole, and so does a figure with its unit. A word that is wider than a line is
/// broken after an underscore, if it has one.
fn wrap(text: &str, width: usize, hanging: usize) -> Vec<String> {
    // A character for private use: one column wide, and no place for a break.
    const TIE: &str = "\u{e000}";
    if display_width(text) <= width {
        return vec![text.to_owned()];
    }
    let mut tied = String::with_capacity(text.len());
    for word in text.split(' ') {
        let unit = word.trim_end_matches(|c: char| c.is_ascii_punctuation());
        let is_tied = tied.ends_with(|c: char| c.is_ascii_digit()) && is_unit(unit);
        tied.push_str(if is_tied { TIE } else { " " });
        tied.push_str(&broken(word, width.saturating_sub(hanging)));
    }
    let later = " ".repeat(hanging);
    let options = textwrap::Options::new(width)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit)
        .subsequent_indent(&later);
    let lines = textwrap::wrap(&tied[1..], options);
    lines.iter().map(|line| line.replace(TIE, " ")).collect()
}

/// The word with a space wherever it must be broken, after an underscore, to fit the width.
fn broken(word: &str, width: usize) -> String {
    let (mut text, mut used) = (String::new(), 0);
    for piece in word.split_inclusive('_') {
        if used > 0 && used + display_width(piece) > width {
            text.push(' ');
            used = 0;
        }
        text += piece;
        used += display_width(piece);
    }
    text
}

/// Seconds, bytes, joules or watts, with any prefix.
fn is_unit(word: &str) -> bool {
    let prefix = word.strip_suffix(['s', 'B', 'J', 'W']);
    prefix.is_some_and(|prefix| {
        ["", "n", "µ", "m", "k", "K", "M", "G", "Ki", "Mi", "Gi"].contains(&prefix)
    })
}
