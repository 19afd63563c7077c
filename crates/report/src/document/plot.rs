//! A plot as data, in base units.

use tlscost_model::text::printable;

use super::{Block, Chart};
use crate::Unit;

/// How many colours a chart has.
pub const COLOURS: usize = 8;

/// Lines and points on two axes. A plot without a point is left out.
#[derive(Clone)]
pub struct Plot {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    /// Lines with the same label share a colour. There are [`COLOURS`] of them.
    pub lines: Vec<Line>,
    pub spans: Vec<Span>,
}

/// One of a plot's two scales.
#[derive(Clone)]
pub struct Axis {
    pub(crate) title: String,
    pub(crate) unit: Unit,
    pub(crate) spacing: Spacing,
}

#[derive(Clone, Copy)]
pub(crate) enum Spacing {
    FromZero,
    Fitted,
    Log,
}

/// Points that belong together.
#[derive(Clone)]
pub struct Line {
    pub label: String,
    pub style: Style,
    /// In order of x.
    pub points: Vec<(f64, f64)>,
}

/// How the points of a line are joined.
#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Solid,
    Dashed,
    Points,
}

/// A shaded stretch of the x axis. Spans with the same label share a colour.
#[derive(Clone)]
pub struct Span {
    pub label: String,
    pub from: f64,
    pub to: f64,
}

impl Axis {
    /// It includes zero.
    pub fn linear(title: &str, unit: Unit) -> Self {
        Self {
            title: printable(title),
            unit,
            spacing: Spacing::FromZero,
        }
    }

    /// It spans the values alone.
    pub fn fitted(title: &str, unit: Unit) -> Self {
        Self {
            spacing: Spacing::Fitted,
            ..Self::linear(title, unit)
        }
    }

    /// It gives each decade the same length.
    pub fn log(title: &str, unit: Unit) -> Self {
        Self {
            title: format!("{} (log scale)", printable(title)),
            unit,
            spacing: Spacing::Log,
        }
    }
}

impl Plot {
    /// A plot without shaded spans.
    pub fn new(
        title: impl Into<String>,
        x: Axis,
        y: Axis,
        lines: impl IntoIterator<Item = Line>,
    ) -> Self {
        Self {
            title: title.into(),
            x,
            y,
            lines: lines.into_iter().collect(),
            spans: Vec::new(),
        }
    }

    /// The plot with a short text beside each of these points.
    pub fn labelled(self, labels: impl IntoIterator<Item = ((f64, f64), String)>) -> Block {
        Chart::Plot(self, labels.into_iter().collect()).into()
    }
}

impl From<Plot> for Block {
    fn from(plot: Plot) -> Self {
        plot.labelled([])
    }
}
