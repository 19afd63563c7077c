//! Cost against security level: the points that the terminal and the page plot.

use crate::commands::crypto::summary::Cost;
use crate::primitives::record::{Kind, Operation};

pub struct Chart<'a> {
    pub title: &'static str,
    /// By level, and within one the cheapest first.
    pub points: Vec<Point<'a>>,
}

pub struct Point<'a> {
    pub algorithm: &'a str,
    pub security_bits: u32,
    pub is_weak: bool,
    pub time_s: f64,
}

/// The charts that have something to compare.
pub fn charts(results: &[Cost]) -> Vec<Chart<'_>> {
    let time_of = |cost: &Cost, operation| {
        let mut others = results.iter();
        others
            .find(|c| c.row.operation == operation && c.row.algorithm == cost.row.algorithm)?
            .operation_s()
    };
    let exchange = |cost: &Cost| match cost.row.operation {
        Operation::Agree => Some(2.0 * (time_of(cost, Operation::Keygen)? + cost.operation_s()?)),
        Operation::Encapsulate => Some(
            time_of(cost, Operation::Keygen)?
                + cost.operation_s()?
                + time_of(cost, Operation::Decapsulate)?,
        ),
        _ => None,
    };
    let signature = |cost: &Cost| match cost.row.operation {
        Operation::Sign => Some(cost.operation_s()? + time_of(cost, Operation::Verify)?),
        _ => None,
    };
    let largest = results.iter().filter_map(|cost| cost.row.block_bytes).max();
    let megabyte = |cost: &Cost| {
        let is_forward = matches!(
            (cost.row.kind, cost.row.operation),
            (Kind::Cipher | Kind::Aead, Operation::Encrypt)
                | (_, Operation::Hash | Operation::Make)
        );
        (is_forward && cost.row.block_bytes == largest).then_some(1e6 / cost.rate()?.median)
    };
    let mut charts = vec![
        chart("A key exchange, both sides", results, exchange),
        chart("A signature, made and verified", results, signature),
        chart(
            "A megabyte, in messages of the largest size",
            results,
            megabyte,
        ),
    ];
    charts.retain(|chart| chart.points.len() > 1);
    charts
}

fn chart<'a>(
    title: &'static str,
    results: &'a [Cost],
    time_s: impl Fn(&Cost) -> Option<f64>,
) -> Chart<'a> {
    let point = |cost: &'a Cost| {
        Some(Point {
            algorithm: &cost.row.algorithm,
            security_bits: cost.row.security_bits?,
            is_weak: cost.row.weak,
            time_s: time_s(cost)?,
        })
    };
    let mut points: Vec<Point> = results.iter().filter_map(point).collect();
    points.sort_by(|a, b| {
        (a.security_bits.cmp(&b.security_bits)).then(a.time_s.total_cmp(&b.time_s))
    });
    Chart { title, points }
}

impl Point<'_> {
    pub fn label(&self) -> String {
        let mark = if self.is_weak { '!' } else { ' ' };
        format!("{:>3}{mark} {}", self.security_bits, self.algorithm)
    }
}
