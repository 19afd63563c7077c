//! Short texts beside a plot's points.

use maud::{Markup, html};
use tlscost_model::text::printable;

use super::scale::Scale;
use super::{px, text_width};

/// A point, in the axes' units, and its text.
pub type Label = ((f64, f64), String);

/// From a point to its text.
const GAP: f64 = 6.0;
const HEIGHT: f64 = 12.0;
/// The share of the plot's width that a text may take.
const WIDEST: f64 = 0.4;

/// If any text would take too much of the width, as names do on a phone, there are none.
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
        @for group in &groups {
            @let (x, y, anchor) = group.place(&groups, right);
            text x=(px(x)) y=(px(y)) text-anchor=(anchor) { (group.text) }
        }
    }
}

struct Group {
    from: f64,
    to: f64,
    y: f64,
    text: String,
}

impl Group {
    /// Right of the points; or left, where it would pass `right`; or below, where others are there.
    fn place(&self, all: &[Self], right: f64) -> (f64, f64, &'static str) {
        let reach = |group: &Self| GAP + text_width(&group.text);
        let is_in_the_way = |other: &Self| {
            (other.y - self.y).abs() < HEIGHT
                && other.to < self.from
                && other.to + reach(other) > self.from - reach(self)
        };
        if self.to + reach(self) <= right {
            (self.to + GAP, self.y + 4.0, "start")
        } else if all.iter().any(is_in_the_way) {
            (self.to, self.y + 4.0 + HEIGHT, "end")
        } else {
            (self.from - GAP, self.y + 4.0, "end")
        }
    }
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

    #[test]
    fn a_text_at_the_edge_keeps_clear_of_its_neighbour() {
        let groups = gather(vec![
            ((240.0, 50.0), "1".into()),
            ((290.0, 50.0), "2, 3, 4".into()),
        ]);
        assert_eq!(groups[1].place(&groups, 300.0), (290.0, 66.0, "end"));
        assert_eq!(groups[1].place(&groups[1..], 300.0), (284.0, 54.0, "end"));
    }
}
