//! What the commands that take samples share: from a plan to a result file and a summary.

pub mod digest;
pub mod dry_run;
pub mod energy;
pub mod estimate;
mod execute;
pub mod journal;
pub mod plan_difference;
pub mod present;
pub mod run;
pub mod several;
pub mod snapshot;

pub use self::execute::execute;
