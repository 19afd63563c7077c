//! A board whose power rises in a line with its CPU utilisation.

use std::num::NonZeroU32;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::catalogue::{self, Catalogue};

const BUILT_IN: &Catalogue = &[
    ("pi-zero-w", include_str!("pi-zero-w.toml")),
    ("pi-2b", include_str!("pi-2b.toml")),
    ("pi-3b-plus", include_str!("pi-3b-plus.toml")),
    ("pi-4b", include_str!("pi-4b.toml")),
    ("pi-5", include_str!("pi-5.toml")),
];

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Board {
    #[serde(default)]
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub source: String,
    /// Awake, with nothing to do.
    pub idle_w: Option<f64>,
    /// Between transactions, without the radio.
    pub sleep_w: Option<f64>,
    /// What is added when every core is busy.
    busy_w: Option<f64>,
    /// One, unless given.
    cores: Option<NonZeroU32>,
}

impl Board {
    /// A built-in model's name, or the path of a TOML file.
    pub fn load(name: &str) -> Result<Self> {
        let (board, name): (Self, _) = catalogue::load("device", BUILT_IN, name)?;
        let powers = [board.idle_w, board.sleep_w, board.busy_w];
        catalogue::check_amounts(&name, powers.into_iter().flatten())?;
        Ok(Self { name, ..board })
    }

    /// The power above idle of one busy thread, which is only its share of the utilisation.
    pub fn thread_w(&self) -> Option<f64> {
        Some(self.busy_w? / f64::from(self.cores.map_or(1, NonZeroU32::get)))
    }

    /// For where it is not known when the device works: only what it draws between transactions.
    pub fn at_rest(self) -> Self {
        Self {
            idle_w: self.idle_w.filter(|_| self.sleep_w.is_none()),
            busy_w: None,
            ..self
        }
    }

    /// What it adds to its sleep by being awake for this long, before any work.
    pub fn awake_j(&self, awake_s: f64) -> f64 {
        let both = self.idle_w.zip(self.sleep_w);
        both.map_or(0.0, |(idle_w, sleep_w)| (idle_w - sleep_w).max(0.0)) * awake_s
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_cores_busy_for_a_second_draw_the_published_slope() {
        for (name, _) in BUILT_IN {
            Board::load(name).unwrap();
        }
        assert_eq!(Board::load("pi-4b").unwrap().thread_w(), Some(4.5344 / 4.0));
        assert_eq!(Board::load("pi-zero-w").unwrap().thread_w(), Some(0.4733));
    }
}
