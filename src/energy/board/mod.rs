//! A board whose power rises in a line with its CPU utilisation.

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
    pub idle_w: f64,
    /// What is added when every core is busy.
    pub busy_w: f64,
    pub cores: std::num::NonZeroU32,
}

impl Board {
    /// A built-in model's name, or the path of a TOML file.
    pub fn load(name: &str) -> Result<Self> {
        let (board, name): (Self, _) = catalogue::load("device", BUILT_IN, name)?;
        catalogue::check_amounts(&name, [board.idle_w, board.busy_w])?;
        Ok(Self { name, ..board })
    }

    /// The energy above idle. One busy thread is only its share of the utilisation.
    pub fn cpu_j(&self, cpu_s: f64) -> f64 {
        self.busy_w * cpu_s / f64::from(self.cores.get())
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
        assert_eq!(Board::load("pi-4b").unwrap().cpu_j(4.0), 4.5344);
        assert_eq!(Board::load("pi-zero-w").unwrap().cpu_j(1.0), 0.4733);
    }
}
