//! Batteries and chargers, which the kernel shows under hwmon too.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;

use crate::support::{self, Folder, meter};

/// The first case of a run, metered by a supply whose power keeps moving.
fn metered_by(kind: &str, status: &str) -> (Value, String) {
    let folder = Folder::new();
    let supply = "class/power_supply/sbs-5-000b";
    for made in [&format!("{supply}/hwmon0"), "class/hwmon"] {
        fs::create_dir_all(folder.path(made)).unwrap();
    }
    folder.write(&format!("{supply}/type"), kind);
    folder.write(&format!("{supply}/status"), status);
    folder.write(&format!("{supply}/hwmon0/name"), "sbs_5_000b");
    let chip = folder.path(&format!("{supply}/hwmon0"));
    symlink(folder.path(supply), format!("{chip}/device")).unwrap();
    symlink(&chip, folder.path("class/hwmon/hwmon0")).unwrap();
    let power = format!("{supply}/hwmon0/power1_input");
    let mut command = support::tlscost();
    command.args("run --meter --tls 1.3 -n 1 --warmup 0 --json".split(' '));
    let mut microwatts = 15_000_000..;
    let summary = meter::run_with_sensor(&mut command, &folder, &power, |_| {
        microwatts.next().unwrap()
    });
    (summary["cases"][0].clone(), summary["findings"].to_string())
}

#[test]
fn a_supply_that_may_be_charging_is_no_meter() {
    for (kind, status, reason) in [
        ("Battery", "Charging", "unplug"),
        ("Battery", "Full", "unplug"),
        ("USB", "Charging", "charger"),
    ] {
        let (case, _) = metered_by(kind, status);
        assert!(case["metrics"]["energy_j"].is_null(), "{case}");
        let found = case["unavailable"]["energy_j"].to_string();
        assert!(found.contains(reason), "{found}");
    }
}

#[test]
fn a_battery_that_discharges_is_a_meter() {
    let (case, findings) = metered_by("Battery", "Discharging");
    assert_eq!(case["metrics"]["energy_j"]["source"], "measured");
    assert!(findings.contains("battery sbs-5-000b"), "{findings}");
}
