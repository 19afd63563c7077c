//! Energy on a terminal, in a table and on a page.

pub mod log;
pub mod phases;

use tlscost_report::html::{Axis, Line, Markup, Plot, Span, Style, Unit};

fn power_over_time(title: &str, power: &[(f64, f64)], spans: Vec<Span>) -> Markup {
    let line = Line {
        label: "measured power".to_owned(),
        style: Style::Solid,
        points: power.to_vec(),
    };
    let plot = Plot {
        title: title.to_owned(),
        x: Axis::linear("Time", Unit::Seconds),
        y: Axis::linear("Power", Unit::Si("W")),
        lines: vec![line],
        spans,
    };
    plot.render()
}
