//! Short texts beside a plot's points.

use maud::{Markup, html};

use super::scale::Scale;
use super::{px, text_width};
use crate::model::text::printable;

/// A point, in the axes' units, and its text.
pub type Label = ((f64, f64), String);

/// From a point to its text.
const GAP: f64 = 6.0;
const HEIGHT: f64 = 12.0;
/// The share of the plot's width that a text may take.
const WIDEST: f64 = 0.4;

/// A text goes right of its point, or left where it would pass `right`. If any would take too
/// much of the width, as names do on a phone, there are none.
pub fn draw(labels: &[Label], x: &Scale, y: &Scale, right: f64) -> Markup {
    let placed = (labels.iter())
        .filter(|(point, _)| x.can_show(point.0) && y.can_show(point.1))
        .map(|(point, text)| ((x.position(point.0), y.position(point.1)), printable(text)));
    let mut groups = gather(placed.collect());
    if groups
        .iter()
        .any(|group| text_width(&group.text) > right * WIDEST)
    {
        groups.clear();
    }
    html! {
        @for Group { from, to, y, text } in groups {
            @if to + GAP + text_width(&text) <= right {
                text x=(px(to + GAP)) y=(px(y + 4.0)) { (text) }
            } @else {
                text x=(px(from - GAP)) y=(px(y + 4.0)) text-anchor="end" { (text) }
            }
        }
    }
}

struct Group {
    from: f64,
    to: f64,
    y: f64,
    text: String,
}

/// Points too close for a text each share one, which names them from left to right.
fn gather(mut placed: Vec<Label>) -> Vec<Group> {
    placed.sort_by(|a, b| a.0.0.total_cmp(&b.0.0));
    let mut groups: Vec<Group> = Vec::new();
    for ((x, y), text) in placed {
        let covers = |group: &&mut Group| {
            (y - group.y).abs() < HEIGHT && x < group.to + 2.0 * GAP + text_width(&group.text)
        };
        match groups.iter_mut().find(covers) {
            Some(group) => (group.to, group.text) = (x, format!("{}, {text}", group.text)),
            None => groups.push(Group {
                from: x,
                to: x,
                y,
                text,
            }),
        }
    }
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn points_that_crowd_each_other_share_a_text() {
        let points = [(12.0, 50.0), (10.0, 52.0), (10.0, 90.0), (200.0, 50.0)];
        let placed = points
            .into_iter()
            .zip(["1", "2", "3", "4"].map(String::from));
        let texts = gather(placed.collect()).into_iter().map(|group| group.text);
        assert_eq!(Vec::from_iter(texts), ["2, 1", "3", "4"]);
    }
}
