//! Why a meter gives no reading. Each message says what to do about it, where that is known.

use std::io;
use std::path::PathBuf;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Holds each kind of meter that was tried, and why it failed.
    #[error(
        "no meter works here. {}. Use a model (--radio, --device), or give `run` an outside meter's \
         log (--power)",
        Vec::from_iter(.0.iter().map(|(kind, error)| format!("{kind}: {error}"))).join("; ")
    )]
    NoneWorks(Vec<(&'static str, Error)>),
    #[error("no zone in {0} (try `modprobe intel_rapl_msr`)")]
    NoZone(PathBuf),
    #[error("no power sensor in {0} (load its driver, such as ina2xx)")]
    NoChip(PathBuf),
    #[error("{0} is a battery or a charger, whose power may be that of charging")]
    PowerSupply(String),
    #[error("no battery in {0}")]
    NoBattery(PathBuf),
    #[error("{0} shows neither power nor current")]
    NoPower(String),
    #[error("the battery's status is '{0}', not discharging (unplug the charger)")]
    NotDischarging(String),
    #[error("no permission to read {0} (run as root, or `sudo chmod a+r` it)")]
    NoPermission(PathBuf),
    #[error("cannot read {0}: {1}")]
    Unreadable(PathBuf, io::Error),
    #[error("{0} holds no number")]
    NoNumber(PathBuf),
    #[error(
        "{sensors} did not move in {seconds} s of work (a virtual machine may show a fixed value: \
         measure on the hardware itself)"
    )]
    NeverMoved { sensors: String, seconds: u64 },
    #[error("{0} stopped moving")]
    Stopped(String),
    #[error("{0} went back, and its range is unknown")]
    WentBack(PathBuf),
}
