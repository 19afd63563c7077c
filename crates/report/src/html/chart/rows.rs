//! The layout of charts with a row for each thing: its label, its shapes and its figure.

use maud::{Markup, html};
use tlscost_model::text::printable;
use tlscost_model::units::format_count;

use super::scale::Scale;
use super::{Drawing, LINE_HEIGHT, NARROW, lowered, px, segment, text_lines, text_width, wrap};
use crate::evenly;

/// Shapes are drawn from y = 0 down to this.
pub const SHAPE_HEIGHT: f64 = 14.0;
const MAX_ROWS: usize = 120;
/// A long chart repeats its axis, so that one is always in view.
const ROWS_PER_AXIS: usize = 20;
const AXIS_HEIGHT: f64 = 20.0;
const GAP: f64 = 12.0;

pub struct Row<'a> {
    pub label: &'a str,
    pub figure: String,
}

/// As many as stay legible, and notes that say so if any were left out.
pub fn select<T>(items: &[T]) -> (Vec<&T>, Vec<String>) {
    let shown = evenly(items, MAX_ROWS);
    let note = (shown.len() < items.len()).then(|| {
        let all = format_count(items.len() as f64);
        format!("Showing {} of {all}, evenly spaced.", shown.len())
    });
    (shown, note.into_iter().collect())
}

/// `shapes` draws the row of that index on the scale.
pub fn draw(
    width: f64,
    rows: &[Row],
    scale: Scale,
    shapes: impl Fn(usize, &Scale) -> Markup,
) -> Drawing {
    let columns = Columns::new(width, rows);
    let scale = scale.between(columns.start, columns.end);
    let ticks = scale.ticks(70.0);
    let mut parts = Vec::new();
    let mut y = 0.0;
    for (index, row) in rows.iter().enumerate() {
        let is_near_the_end = index > 0 && rows.len() - index < ROWS_PER_AXIS / 2;
        if index % ROWS_PER_AXIS == 0 && !is_near_the_end {
            parts.push(lowered(y, &axis(&ticks, width)));
            y += AXIS_HEIGHT;
        }
        let drawn = columns.row(row, &ticks, &shapes(index, &scale));
        parts.push(lowered(y, &drawn.shapes));
        y += drawn.height;
    }
    Drawing {
        shapes: html! { @for part in parts { (part) } },
        height: y,
    }
}

/// Tick labels, kept inside the drawing.
pub fn axis(ticks: &[(f64, String)], width: f64) -> Markup {
    html! {
        @for (x, label) in ticks {
            @let half = text_width(label) / 2.0;
            text.soft x=(px(x.min(width - half).max(half))) y="14" text-anchor="middle" { (label) }
        }
    }
}

struct Columns {
    width: f64,
    label_width: f64,
    start: f64,
    end: f64,
}

impl Columns {
    fn new(width: f64, rows: &[Row]) -> Self {
        let widest = |text: fn(&Row) -> f64| rows.iter().map(text).fold(0.0, f64::max);
        let figure_width = widest(|row| text_width(&row.figure)).min(width * 0.5) + GAP;
        let label_width = widest(|row| text_width(row.label)).min(width * 0.4);
        let (label_width, start, end) = if width > NARROW {
            (label_width, label_width + GAP, width - figure_width)
        } else {
            (width - figure_width, 1.0, width - 1.0)
        };
        Self {
            width,
            label_width,
            start,
            end,
        }
    }

    /// The shapes stand beside the label, or below it on a phone.
    fn row(&self, row: &Row, ticks: &[(f64, String)], shapes: &Markup) -> Drawing {
        let lines = wrap(row.label, self.label_width);
        let text_height = lines.len() as f64 * LINE_HEIGHT;
        let (grid_top, top, height) = if self.width > NARROW {
            (
                0.0,
                (text_height - SHAPE_HEIGHT) / 2.0 + 4.0,
                text_height + 8.0,
            )
        } else {
            (
                text_height + 4.0,
                text_height + 6.0,
                text_height + SHAPE_HEIGHT + 13.0,
            )
        };
        let figure_y = if self.width > NARROW {
            top + 11.0
        } else {
            text_height
        };
        let shapes = html! {
            @for (x, _) in ticks { (segment("grid", (*x, grid_top), (*x, height))) }
            (text_lines(&lines, 0.0, LINE_HEIGHT))
            (lowered(top, shapes))
            text x=(self.width) y=(px(figure_y)) text-anchor="end" { (printable(&row.figure)) }
        };
        Drawing { shapes, height }
    }
}
