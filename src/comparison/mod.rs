//! The view of cases compared with their baselines, which `run`, `exec`, `page` and `report` share.

pub mod breakdown;
pub mod browser;
pub mod cost_table;
pub mod cpu_split;
pub mod energy;
pub mod exec;
pub mod journey;
pub mod markdown;
pub mod page;
pub mod samples;
pub mod side_by_side;
pub mod terminal;
