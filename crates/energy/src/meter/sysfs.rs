//! Finds the kernel's energy sensors, and picks a set of them that counts nothing twice.
//!
//! Each kind gives the sets to try, best first, since a sensor may be there and never move.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    /// The first of the others that works
    Auto,
    /// The CPU's own counters (RAPL)
    #[value(alias = "rapl")]
    Powercap,
    /// A sensor chip, such as an INA219
    Hwmon,
    /// The battery, while it discharges
    Battery,
}

#[derive(Clone, Debug)]
pub enum Sensor {
    /// Microjoules, which start again from 0 at `range`.
    Counter { path: PathBuf, range: Option<f64> },
    /// The product of the files' values, times `scale`, is watts.
    Power { factors: Vec<PathBuf>, scale: f64 },
}

/// Sensors whose readings add up.
pub struct Found {
    pub description: String,
    pub sensors: Vec<Sensor>,
    /// A battery's `status` file.
    pub status: Option<PathBuf>,
}

impl Sensor {
    /// Microjoules or watts.
    pub fn read(&self) -> Result<f64, Error> {
        match self {
            Self::Counter { path, .. } => number(path),
            // Drivers differ in the sign that they give a discharge.
            Self::Power { factors, scale } => {
                (factors.iter()).try_fold(*scale, |product, path| Ok(product * number(path)?.abs()))
            }
        }
    }
}

pub fn powercap(root: &Path) -> Result<Vec<Found>, Error> {
    let class = root.join("class/powercap");
    let mut folders = children(&class);
    folders.retain(|zone| zone.join("energy_uj").exists());
    // The MMIO interface shows a package that the MSR interface shows too.
    if folders.iter().any(|zone| !file_name(zone).contains("mmio")) {
        folders.retain(|zone| !file_name(zone).contains("mmio"));
    }
    let zones = Vec::from_iter(
        folders
            .into_iter()
            .map(|zone| (word(&zone.join("name")), zone)),
    );
    let of_packages = sum_of(&zones, |name, zone| {
        name != "psys" && (name == "dram" || file_name(zone).matches(':').count() < 2)
    });
    // The platform holds the packages, and a package its cores, but not the memory.
    let of_platform = sum_of(&zones, |name, _| name == "psys");
    any_of(
        of_platform.into_iter().chain(of_packages),
        Error::NoZone(class),
    )
}

fn any_of(found: impl Iterator<Item = Found>, or_else: Error) -> Result<Vec<Found>, Error> {
    Some(Vec::from_iter(found))
        .filter(|all| !all.is_empty())
        .ok_or(or_else)
}

fn sum_of(zones: &[(String, PathBuf)], counts: fn(&str, &Path) -> bool) -> Option<Found> {
    let (counted, inside): (Vec<_>, Vec<_>) =
        (zones.iter().cloned()).partition(|(name, zone)| counts(name, zone));
    counted.first()?;
    let names = |zones: &[(String, PathBuf)], between: &str| {
        let names: Vec<&str> = zones.iter().map(|(name, _)| name.as_str()).collect();
        names.join(between)
    };
    let mut description = format!("powercap {}", names(&counted, " + "));
    if !inside.is_empty() {
        description += &format!(" (not added, as they overlap it: {})", names(&inside, ", "));
    }
    let sensors = counted.iter().map(|(_, zone)| Sensor::Counter {
        path: zone.join("energy_uj"),
        range: number(&zone.join("max_energy_range_uj")).ok(),
    });
    Some(Found {
        description,
        sensors: sensors.collect(),
        status: None,
    })
}

/// One channel only: nothing says whether two rails overlap.
pub fn hwmon(root: &Path) -> Result<Vec<Found>, Error> {
    let class = root.join("class/hwmon");
    let mut reason = Error::NoChip(class.clone());
    let mut chips: Vec<(String, Sensor)> = Vec::new();
    for chip in children(&class) {
        let (name, Some(sensor)) = (word(&chip.join("name")), first_channel(&chip)) else {
            continue;
        };
        // A graphics card's sensor does not see the CPU.
        let is_graphics = ["amdgpu", "nouveau", "i915", "xe"]
            .iter()
            .any(|n| name.starts_with(n));
        if is_power_supply(root, &chip, &name) {
            reason = Error::PowerSupply(name);
        } else if !is_graphics {
            chips.push((name, sensor));
        }
    }
    chips.sort_by_key(|(name, _)| !name.starts_with("ina"));
    let names = Vec::from_iter(chips.iter().map(|(name, _)| name.clone()));
    let found = chips
        .into_iter()
        .enumerate()
        .map(|(place, (name, sensor))| {
            let mut description = format!("hwmon {name}, first channel");
            let others = [&names[..place], &names[place + 1..]].concat();
            if !others.is_empty() {
                description += &format!(" (not added: {})", others.join(", "));
            }
            Found {
                description,
                sensors: vec![sensor],
                status: None,
            }
        });
    any_of(found, reason)
}

/// The kernel shows each power supply under hwmon too, with `_` for each `-` in its name.
/// A battery has its own reader, which checks that it discharges.
fn is_power_supply(root: &Path, chip: &Path, name: &str) -> bool {
    let kind = word(&chip.join("device/type"));
    let supplies = children(&root.join("class/power_supply"));
    name.starts_with("BAT")
        || ["Battery", "UPS", "Mains", "USB", "Wireless"]
            .iter()
            .any(|it| kind.starts_with(it))
        || (supplies.iter()).any(|supply| file_name(supply).replace('-', "_") == name)
}

fn first_channel(chip: &Path) -> Option<Sensor> {
    let path = chip.join("energy1_input");
    if path.exists() {
        return Some(Sensor::Counter { path, range: None });
    }
    power(chip, &["power1_input"], 1e-6)
        .or_else(|| power(chip, &["power1_average"], 1e-6))
        .or_else(|| power(chip, &["in1_input", "curr1_input"], 1e-6))
}

pub fn battery(root: &Path) -> Result<Vec<Found>, Error> {
    let class = root.join("class/power_supply");
    let mut reason = Error::NoBattery(class.clone());
    for supply in children(&class) {
        // A mouse's battery has the scope "Device".
        if word(&supply.join("type")) != "Battery" || word(&supply.join("scope")) == "Device" {
            continue;
        }
        let (name, status) = (file_name(&supply), supply.join("status"));
        let sensor = power(&supply, &["power_now"], 1e-6)
            .or_else(|| power(&supply, &["voltage_now", "current_now"], 1e-12));
        // Some drivers give the power only under hwmon.
        let sensor = sensor.or_else(|| {
            let is_chip = |folder: &&PathBuf| file_name(folder).starts_with("hwmon");
            first_channel(children(&supply).iter().find(is_chip)?)
        });
        match (check_discharging(&status), sensor) {
            (Ok(()), Some(sensor)) => {
                return Ok(vec![Found {
                    description: format!("battery {name}"),
                    sensors: vec![sensor],
                    status: Some(status),
                }]);
            }
            (Err(why), _) => reason = why,
            (_, None) => reason = Error::NoPower(name),
        }
    }
    Err(reason)
}

pub fn check_discharging(status: &Path) -> Result<(), Error> {
    match word(status).to_lowercase().as_str() {
        "discharging" => Ok(()),
        other => Err(Error::NotDischarging(other.to_owned())),
    }
}

fn power(folder: &Path, names: &[&str], scale: f64) -> Option<Sensor> {
    let factors: Vec<PathBuf> = names.iter().map(|name| folder.join(name)).collect();
    (factors.iter().all(|path| path.exists())).then_some(Sensor::Power { factors, scale })
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

fn word(path: &Path) -> String {
    fs::read_to_string(path)
        .unwrap_or_default()
        .trim()
        .to_owned()
}

fn number(path: &Path) -> Result<f64, Error> {
    let text = fs::read_to_string(path).map_err(|error| match error.kind() {
        ErrorKind::PermissionDenied => Error::NoPermission(path.into()),
        _ => Error::Unreadable(path.into(), error),
    })?;
    let value: i128 = (text.trim().parse()).map_err(|_| Error::NoNumber(path.into()))?;
    Ok(value as f64)
}
