//! Lines and points on two axes.

use maud::{Markup, html};

use tlscost_model::settings::dimension::distinct;

use super::labels::{self, Label};
use super::scale::Scale;
use super::{Drawing, Figure, colour, lowered, px, rows, segment, text_width};
use crate::document::plot::Spacing;
use crate::{Axis, Line, Plot, Style, Unit};

const TOP: f64 = 26.0;
const BOTTOM: f64 = 250.0;
/// Keeps the outermost points off the frame.
const INSET: f64 = 8.0;
/// A line with more points than this has no dot on each.
const MAX_DOTS: usize = 40;
const MAX_POINTS: usize = 2000;

impl Axis {
    fn scale(&self, values: impl Iterator<Item = f64>) -> Scale {
        match self.spacing {
            Spacing::FromZero => Scale::linear(self.unit, values),
            Spacing::Fitted => Scale::fitted(self.unit, values),
            Spacing::Log => Scale::log(self.unit, values),
        }
    }
}

impl Plot {
    /// With a short text beside some of the points.
    pub(crate) fn render(&self, labels: &[Label]) -> Markup {
        let points = || self.lines.iter().flat_map(|line| &line.points);
        let x = self.x.scale(points().map(|point| point.0));
        // A ratio is read against 1.
        let parity = (self.y.unit == Unit::Ratio).then_some(1.0);
        let y = self.y.scale(points().map(|point| point.1).chain(parity));
        let floor = if y.starts_at_zero() {
            BOTTOM
        } else {
            BOTTOM - INSET
        };
        let y = y.between(floor, TOP + INSET);
        let mut notes = Vec::new();
        if points().any(|point| !x.can_show(point.0) || !y.can_show(point.1)) {
            notes
                .push("Values that these axes cannot show, such as zero, are left out.".to_owned());
        }
        if [&x, &y].iter().any(|scale| scale.leaves_out_zero()) {
            notes.push("An axis here does not start at zero.".to_owned());
        }
        // A line without points keeps its colour, which it may have in the next plot, but not its entry.
        let colours = self.legend();
        let is_drawn = |name: &String| {
            (self.lines.iter()).any(|line| line.label == *name && !line.points.is_empty())
                || self.spans.iter().any(|span| span.label == *name)
        };
        let entry = |name: &String| {
            if is_drawn(name) {
                name.clone()
            } else {
                String::new()
            }
        };
        let figure = Figure {
            title: &self.title,
            legend: colours.iter().map(entry).collect(),
            notes,
        };
        figure.render(|width| self.draw(width, x, &y, &colours, labels))
    }

    fn legend(&self) -> Vec<String> {
        let lines = self.lines.iter().map(|line| &line.label);
        let spans = self.spans.iter().map(|span| &span.label);
        distinct(&Vec::from_iter(lines.chain(spans).cloned()))
    }

    fn draw(
        &self,
        width: f64,
        x: Scale,
        y: &Scale,
        legend: &[String],
        labels: &[Label],
    ) -> Drawing {
        let class = |label: &str| colour(legend.iter().position(|name| name == label).unwrap_or(0));
        let y_ticks = y.ticks(32.0);
        let left = y_ticks
            .iter()
            .map(|(_, label)| text_width(label))
            .fold(0.0, f64::max)
            + 8.0;
        let right = width - 6.0;
        let x = x.between(
            if x.starts_at_zero() {
                left
            } else {
                left + INSET
            },
            right - INSET,
        );
        let x_ticks = x.ticks(70.0);
        let shapes = html! {
            @if self.y.title != self.title { text.soft x="0" y="13" { (self.y.title) } }
            @for span in &self.spans {
                @let (from, to) = (x.position(span.from), x.position(span.to));
                rect class=(class(&span.label)) fill="currentColor" opacity="0.16" x=(px(from))
                    y=(TOP) width=(px((to - from).max(1.0))) height=(BOTTOM - TOP) {}
            }
            @for (at, label) in &y_ticks {
                (segment("grid", (left, *at), (right, *at)))
                text.soft x=(px(left - 6.0)) y=(px(at + 4.0)) text-anchor="end" { (label) }
            }
            @for (at, _) in &x_ticks { (segment("grid", (*at, TOP), (*at, BOTTOM))) }
            (segment("rule", (left, BOTTOM), (right, BOTTOM)))
            (lowered(BOTTOM + 3.0, &rows::axis(&x_ticks, width)))
            text.soft x=(px((left + right) / 2.0)) y=(BOTTOM + 34.0) text-anchor="middle" {
                (self.x.title)
            }
            // The first lies on top.
            @for line in self.lines.iter().rev() { g class=(class(&line.label)) { (self.line(line, &x, y)) } }
            (labels::draw(labels, &x, y, right))
        };
        Drawing {
            shapes,
            height: BOTTOM + 38.0,
        }
    }

    fn line(&self, line: &Line, x: &Scale, y: &Scale) -> Markup {
        let mut points = line.points.clone();
        points.retain(|point| x.can_show(point.0) && y.can_show(point.1));
        let points = extremes(points);
        let place = |point: &(f64, f64)| (px(x.position(point.0)), px(y.position(point.1)));
        let places = || points.iter().map(place);
        let is_sparse = points.len() <= MAX_DOTS;
        html! {
            @if line.style != Style::Points {
                polyline fill="none" stroke="currentColor" stroke-linejoin="round"
                    stroke-width=(if is_sparse { 2.0 } else { 1.3 })
                    stroke-dasharray=[(line.style == Style::Dashed).then_some("5 4")]
                    points={ @for (x, y) in places() { (x) "," (y) " " } } {}
            }
            @if is_sparse {
                @for point in &points {
                    circle fill="currentColor" cx=(place(point).0) cy=(place(point).1) r="3" {
                        title { (self.x.unit.format(point.0)) ": " (self.y.unit.format(point.1)) }
                    }
                }
            } @else if line.style == Style::Points {
                path stroke="currentColor" stroke-width="4" stroke-linecap="round" opacity="0.8"
                    d={ @for (x, y) in places() { "M" (x) " " (y) "h0" } } {}
            }
        }
    }
}

/// Thins a long line to the lowest and highest point of each stretch, so that no peak is lost.
fn extremes(points: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    if points.len() <= MAX_POINTS {
        return points;
    }
    let mut kept = Vec::with_capacity(MAX_POINTS);
    for stretch in points.chunks(points.len().div_ceil(MAX_POINTS / 2)) {
        let mut ends = [stretch[0]; 2];
        for &point in stretch {
            if point.1 < ends[0].1 {
                ends[0] = point;
            } else if point.1 > ends[1].1 {
                ends[1] = point;
            }
        }
        ends.sort_by(|a, b| a.0.total_cmp(&b.0));
        kept.extend(ends);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thinning_keeps_a_single_peak() {
        let mut points: Vec<_> = (0..100_000).map(|x| (f64::from(x), 1.0)).collect();
        points[54_321].1 = 9.0;
        let kept = extremes(points);
        assert!(kept.len() <= MAX_POINTS && kept.contains(&(54_321.0, 9.0)));
    }
}
