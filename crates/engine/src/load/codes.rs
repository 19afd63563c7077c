//! The codes of the generator's warnings that the analysis and the gates read again.

pub const BUSY_MACHINE: &str = "busy_machine";
pub const COUNTERS_LOST: &str = "counters_lost";
pub const METER_FAILED: &str = "meter_failed";
pub const PROCESS_ENDED: &str = "watched_process_ended";
