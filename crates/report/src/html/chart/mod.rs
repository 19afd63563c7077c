//! Charts as inline SVG, coloured by CSS so that they follow light and dark.
//!
//! Each is drawn twice, for a desk and for a phone, since text in a shrunken chart cannot be read.

pub mod bars;
pub mod distributions;
mod labels;
pub mod ladder;
mod plot;
mod rows;
mod scale;
pub mod stacks;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, PreEscaped, html};
use tlscost_model::text::printable;

use crate::COLOURS;

pub const STYLE: &str = include_str!("chart.css");

const WIDE: f64 = 880.0;
const NARROW: f64 = 360.0;
const LINE_HEIGHT: f64 = 15.0;
/// Generous, since the reader's font is not known.
const CHARACTER_WIDTH: f64 = 6.9;
const MAX_LABEL_CHARACTERS: usize = 200;

/// What stands around a drawing.
struct Figure<'a> {
    title: &'a str,
    /// The names of the colours, in order. An empty name has no entry.
    legend: Vec<String>,
    notes: Vec<String>,
}

/// Shapes from y = 0 down to `height`.
struct Drawing {
    shapes: Markup,
    height: f64,
}

impl Figure<'_> {
    /// `draw` is given the width.
    fn render(&self, draw: impl Fn(f64) -> Drawing) -> Markup {
        let (wide, narrow) = (self.framed(WIDE, &draw), self.framed(NARROW, &draw));
        let saved = Drawing {
            shapes: html! {
                style { (PreEscaped(STYLE)) }
                rect.paper width="100%" height="100%" {}
                (wide.shapes)
            },
            height: wide.height,
        };
        let file = BASE64_STANDARD.encode(self.svg("saved", WIDE, &saved).0);
        html! {
            figure {
                (self.svg("wide", WIDE, &wide))
                (self.svg("narrow", NARROW, &narrow))
                figcaption {
                    @for note in &self.notes { (note) " " }
                    a download=(self.file_name()) href={ "data:image/svg+xml;base64," (file) } {
                        "Save as SVG"
                    }
                }
            }
        }
    }

    fn svg(&self, class: &str, width: f64, drawing: &Drawing) -> Markup {
        let height = drawing.height.ceil();
        // Only a file needs the namespace.
        let namespace = (class == "saved").then_some("http://www.w3.org/2000/svg");
        html! {
            svg xmlns=[namespace] class={ "chart " (class) } role="img"
                aria-label=(printable(self.title)) width=(width) height=(height)
                viewBox={ "0 0 " (width) " " (height) } { (drawing.shapes) }
        }
    }

    fn framed(&self, width: f64, draw: impl Fn(f64) -> Drawing) -> Drawing {
        let title = wrap(self.title, width * 0.8);
        let title_height = title.len() as f64 * 18.0 + 6.0;
        let legend = self.legend(width);
        let body = draw(width);
        Drawing {
            height: title_height + legend.height + body.height + 4.0,
            shapes: html! {
                @for (index, line) in title.iter().enumerate() {
                    text.title x="0" y=(14 + 18 * index) { (line) }
                }
                (lowered(title_height, &legend.shapes))
                (lowered(title_height + legend.height, &body.shapes))
            },
        }
    }

    fn legend(&self, width: f64) -> Drawing {
        let (mut x, mut y, mut height) = (0.0, 0.0, 0.0);
        let mut entries = Vec::new();
        for (index, name) in self.legend.iter().enumerate() {
            if name.is_empty() {
                continue;
            }
            let lines = wrap(name, width - 16.0);
            let entry_width = 28.0 + text_width(&printable(name));
            if x + entry_width > width {
                (x, y) = (0.0, height);
            }
            entries.push(html! {
                rect class=(colour(index)) fill="currentColor" x=(px(x)) y=(px(y + 2.0))
                    width="10" height="10" rx="2" {}
                (text_lines(&lines, x + 15.0, y + 11.0))
            });
            x += entry_width;
            height = y + lines.len() as f64 * LINE_HEIGHT + 3.0;
        }
        Drawing {
            shapes: html! { @for entry in entries { (entry) } },
            height,
        }
    }

    fn file_name(&self) -> String {
        let words = self.title.split(|c: char| !c.is_ascii_alphanumeric());
        let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(10).collect();
        format!("tlscost-{}.svg", words.join("-").to_lowercase())
    }
}

fn colour(index: usize) -> String {
    format!("c{}", index % COLOURS)
}

/// A coordinate without needless digits.
fn px(value: f64) -> f64 {
    (value * 10.0).round() / 10.0
}

fn lowered(by: f64, shapes: &Markup) -> Markup {
    html! { g transform={ "translate(0 " (px(by)) ")" } { (shapes) } }
}

fn segment(class: &str, (x1, y1): (f64, f64), (x2, y2): (f64, f64)) -> Markup {
    html! { line class=(class) x1=(px(x1)) y1=(px(y1)) x2=(px(x2)) y2=(px(y2)) {} }
}

fn text_width(text: &str) -> f64 {
    textwrap::core::display_width(text) as f64 * CHARACTER_WIDTH
}

/// Untrusted text as printable lines that fit `width`.
fn wrap(text: &str, width: f64) -> Vec<String> {
    let mut text = printable(text);
    if let Some((end, _)) = text.char_indices().nth(MAX_LABEL_CHARACTERS) {
        text.replace_range(end.., "…");
    }
    let columns = ((width / CHARACTER_WIDTH).round() as usize).max(8);
    // A name such as AES-128-GCM stays whole.
    let options = textwrap::Options::new(columns)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .word_splitter(textwrap::WordSplitter::NoHyphenation)
        .wrap_algorithm(textwrap::WrapAlgorithm::FirstFit);
    (textwrap::wrap(&text, options).into_iter())
        .map(String::from)
        .collect()
}

/// `y` is the first line's baseline.
fn text_lines(lines: &[String], x: f64, y: f64) -> Markup {
    html! {
        @for (index, line) in lines.iter().enumerate() {
            text x=(px(x)) y=(px(y + index as f64 * LINE_HEIGHT)) { (line) }
        }
    }
}
