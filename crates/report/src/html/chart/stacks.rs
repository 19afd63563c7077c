//! Bars made of parts that add up.

use maud::{Markup, html};
use tlscost_model::text::printable;

use super::rows::{self, Row, SHAPE_HEIGHT};
use super::scale::Scale;
use super::{Figure, colour, px};
use crate::Unit;

/// Each stack is a label and one value for each of `parts`.
pub fn stacks(title: &str, unit: Unit, parts: &[String], stacks: &[(String, Vec<f64>)]) -> Markup {
    let (shown, notes) = rows::select(stacks);
    let is_drawn = |value: &f64| value.is_finite() && *value > 0.0;
    let total = |values: &[f64]| values.iter().copied().filter(is_drawn).sum::<f64>();
    let legend = (parts.iter().enumerate())
        .map(|(index, part)| {
            let is_used = (shown.iter()).any(|(_, values)| values.get(index).is_some_and(is_drawn));
            if is_used { part.as_str() } else { "" }.to_owned()
        })
        .collect();
    let scale = Scale::linear(unit, shown.iter().map(|(_, values)| total(values)));
    let labelled: Vec<Row> = (shown.iter())
        .map(|(label, values)| Row {
            label,
            figure: unit.format(total(values)),
        })
        .collect();
    let shapes = |index: usize, scale: &Scale| {
        let values = &shown[index].1;
        html! {
            @for (part, (name, value)) in parts.iter().zip(values).enumerate() {
                @if is_drawn(value) {
                    @let start = scale.position(total(&values[..part]));
                    @let end = scale.position(total(&values[..=part]));
                    rect class=(colour(part)) fill="currentColor" x=(px(start))
                        width=(px(end - start)) height=(SHAPE_HEIGHT) {
                        title { (printable(name)) ": " (unit.format(*value)) }
                    }
                }
            }
        }
    };
    Figure {
        title,
        legend,
        notes,
    }
    .render(|width| rows::draw(width, &labelled, scale, shapes))
}
