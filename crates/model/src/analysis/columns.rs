//! One case's good samples, as a column of numbers for each metric.

use std::collections::BTreeMap;

use crate::metric::Metrics;

/// A row is a sample. NaN stands for an absent value, at half the size of an `Option`.
#[derive(Default)]
pub struct Columns {
    blocks: Vec<u32>,
    by_metric: BTreeMap<String, Vec<f64>>,
}

impl Columns {
    pub fn push(&mut self, block: u32, metrics: &Metrics) {
        let row = self.blocks.len();
        self.blocks.push(block);
        for (name, value) in metrics.iter().filter(|(_, value)| value.is_finite()) {
            let column = match self.by_metric.get_mut(name) {
                Some(column) => column,
                None => self.by_metric.entry(name.to_owned()).or_default(),
            };
            column.resize(row, f64::NAN);
            column.push(value);
        }
    }

    /// Pairing and intervals need the rows in the order in which they were taken.
    pub fn sort_by_block(&mut self) {
        if self.blocks.is_sorted() {
            return;
        }
        let mut order: Vec<usize> = (0..self.blocks.len()).collect();
        order.sort_by_key(|&row| self.blocks[row]);
        for column in self.by_metric.values_mut() {
            column.resize(order.len(), f64::NAN);
            *column = order.iter().map(|&row| column[row]).collect();
        }
        self.blocks.sort_unstable();
    }

    pub fn keep_only(&mut self, name: &str) {
        self.by_metric.retain(|known, _| known == name);
    }

    pub fn blocks(&self) -> &[u32] {
        &self.blocks
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_metric.keys().map(String::as_str)
    }

    /// Looks up one metric's value by row.
    pub fn reader(&self, name: &str) -> impl Fn(usize) -> Option<f64> {
        let column = self.by_metric.get(name);
        move |row| column?.get(row).copied().filter(|value| !value.is_nan())
    }

    /// The values that are present, in row order.
    pub fn values(&self, name: &str) -> Vec<f64> {
        (0..self.blocks.len())
            .filter_map(self.reader(name))
            .collect()
    }
}
