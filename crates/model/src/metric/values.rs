//! The values that one sample measured, by metric.

use std::borrow::Cow;
use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One sample's values. What did not happen or was not seen is absent, never 0.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Metrics(BTreeMap<Cow<'static, str>, f64>);

impl Metrics {
    pub fn get(&self, name: &str) -> Option<f64> {
        self.0.get(name).copied()
    }

    pub fn set(&mut self, name: impl Into<Cow<'static, str>>, value: f64) {
        self.0.insert(name.into(), value);
    }

    /// Sets those that have a value.
    pub fn set_known(&mut self, values: impl IntoIterator<Item = (&'static str, Option<f64>)>) {
        let known = values
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), value?)));
        self.0.extend(known);
    }

    pub fn remove(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub fn add(&mut self, name: impl Into<Cow<'static, str>>, value: f64) {
        *self.0.entry(name.into()).or_default() += value;
    }

    pub fn add_all(&mut self, other: &Metrics) {
        for (name, value) in &other.0 {
            self.add(name.clone(), *value);
        }
    }

    pub fn into_pairs(self) -> impl Iterator<Item = (Cow<'static, str>, f64)> {
        self.0.into_iter()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, f64)> {
        self.0.iter().map(|(name, value)| (name.as_ref(), *value))
    }
}

impl<Name: Into<Cow<'static, str>>> FromIterator<(Name, f64)> for Metrics {
    fn from_iter<I: IntoIterator<Item = (Name, f64)>>(pairs: I) -> Self {
        Self(
            pairs
                .into_iter()
                .map(|(name, value)| (name.into(), value))
                .collect(),
        )
    }
}
