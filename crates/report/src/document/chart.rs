//! Charts as data, in base units. A page draws them all, and a terminal the ladder and log bars.

use tlscost_model::trace::Message;

use super::{Block, Content, Medium, Table};
use crate::{Bar, Plot, Unit};

/// A label and its values.
type Values = (String, Vec<f64>);

#[derive(Clone)]
pub(crate) enum Chart {
    Bars(String, Unit, Vec<Bar>),
    LogBars(Unit, Vec<(String, f64)>),
    Stacks(String, Unit, Vec<String>, Vec<Values>),
    Distributions(String, Unit, Vec<Values>),
    Plot(Plot, Vec<((f64, f64), String)>),
    Ladder(String, Vec<Message>),
}

impl Chart {
    /// Whether the medium draws this kind of chart, and the chart has anything to draw.
    pub fn shows_in(&self, medium: Medium) -> bool {
        match self {
            Self::LogBars(_, bars) => medium == Medium::Terminal && !bars.is_empty(),
            Self::Ladder(_, messages) => medium != Medium::Markdown && !messages.is_empty(),
            _ if medium != Medium::Page => false,
            Self::Bars(.., bars) => bars.iter().any(|bar| bar.value.is_finite()),
            Self::Stacks(.., stacks) => !stacks.is_empty(),
            Self::Distributions(.., sets) => {
                (sets.iter().flat_map(|(_, values)| values)).any(|value| value.is_finite())
            }
            Self::Plot(plot, _) => plot.lines.iter().any(|line| !line.points.is_empty()),
        }
    }
}

impl Block {
    /// Bars from zero, each with its interval.
    pub fn bars(title: impl Into<String>, unit: Unit, bars: impl IntoIterator<Item = Bar>) -> Self {
        Chart::Bars(title.into(), unit, bars.into_iter().collect()).into()
    }

    /// Labelled values that span decades: bars of text on a terminal, and elsewhere a table with
    /// the two `headings`, parted by `|`.
    pub fn log_bars(
        headings: &str,
        unit: Unit,
        bars: impl IntoIterator<Item = (String, f64)>,
    ) -> Self {
        let bars: Vec<_> = bars.into_iter().collect();
        let rows = (bars.iter()).map(|(label, value)| vec![label.clone(), unit.format(*value)]);
        let table = Self::from(Table::new(headings, rows)).except(Medium::Terminal);
        Self::group([table, Chart::LogBars(unit, bars).into()])
    }

    /// Bars made of parts that add up. Each stack is a label and one value for each of `parts`.
    pub fn stacks(
        title: impl Into<String>,
        unit: Unit,
        parts: impl IntoIterator<Item = impl Into<String>>,
        stacks: impl IntoIterator<Item = Values>,
    ) -> Self {
        let parts = parts.into_iter().map(Into::into).collect();
        Chart::Stacks(title.into(), unit, parts, stacks.into_iter().collect()).into()
    }

    /// A small histogram for each labelled set of values, on one shared axis.
    pub fn distributions(
        title: impl Into<String>,
        unit: Unit,
        sets: impl IntoIterator<Item = Values>,
    ) -> Self {
        Chart::Distributions(title.into(), unit, sets.into_iter().collect()).into()
    }

    /// A handshake as arrows between the client and the server. Only a page shows the title.
    pub fn ladder(title: impl Into<String>, messages: &[Message]) -> Self {
        Chart::Ladder(title.into(), messages.to_vec()).into()
    }
}

impl Plot {
    /// A plot without shaded spans.
    pub fn new(
        title: impl Into<String>,
        x: crate::Axis,
        y: crate::Axis,
        lines: impl IntoIterator<Item = crate::Line>,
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

impl From<Chart> for Block {
    fn from(chart: Chart) -> Self {
        Content::Chart(Box::new(chart)).into()
    }
}
