use std::fs;

use tempfile::TempDir;

use super::*;

fn tree(files: &[(&str, &str)]) -> TempDir {
    let root = TempDir::new().unwrap();
    for (path, text) in files {
        let path = root.path().join("class").join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    root
}

#[test]
fn every_wrap_is_counted_at_the_zones_own_range() {
    let root = tree(&[
        ("powercap/intel-rapl:0/energy_uj", "262143000000\n"),
        (
            "powercap/intel-rapl:0/max_energy_range_uj",
            "262143328850\n",
        ),
    ]);
    let mut total = Total::new(
        sysfs::powercap(root.path()).unwrap().remove(0).sensors,
        None,
    )
    .unwrap();
    let mut after = |value: &str| {
        fs::write(
            root.path().join("class/powercap/intel-rapl:0/energy_uj"),
            value,
        )
        .unwrap();
        total.advance();
        (total.joules * 1e6).round()
    };
    assert_eq!(after("500000"), 828_850.0);
    after("262143000000");
    assert_eq!(after("500000"), 828_850.0 + 262_143_328_850.0);
}

#[test]
fn overlapping_zones_are_named_and_not_added() {
    let zones = [
        ("intel-rapl:0", "package-0"),
        ("intel-rapl:0:0", "core"),
        ("intel-rapl:0:1", "dram"),
        ("intel-rapl-mmio:0", "package-0"),
        ("intel-rapl:1", "psys"),
    ];
    let describe = |zones: &[(&str, &str)]| {
        let root = tree(&[]);
        for (zone, name) in zones {
            let folder = root.path().join("class/powercap").join(zone);
            fs::create_dir_all(&folder).unwrap();
            fs::write(folder.join("name"), name).unwrap();
            fs::write(folder.join("energy_uj"), "1").unwrap();
        }
        let found = sysfs::powercap(root.path()).unwrap().remove(0);
        (found.sensors.len(), found.description)
    };
    let left_out = "not added, as they overlap it";
    assert_eq!(
        describe(&zones),
        (
            1,
            format!("powercap psys ({left_out}: package-0, core, dram)")
        )
    );
    assert_eq!(
        describe(&zones[..4]),
        (2, format!("powercap package-0 + dram ({left_out}: core)"))
    );
}

#[test]
fn sensors_give_watts_in_their_own_units() {
    let root = tree(&[
        ("hwmon/hwmon0/name", "ina3221"),
        ("hwmon/hwmon0/in1_input", "5000"),
        ("hwmon/hwmon0/curr1_input", "400"),
        ("power_supply/BAT0/type", "Battery"),
        ("power_supply/BAT0/status", "Discharging"),
        ("power_supply/BAT0/voltage_now", "4000000"),
        ("power_supply/BAT0/current_now", "-500000"),
    ]);
    for found in [sysfs::hwmon(root.path()), sysfs::battery(root.path())] {
        assert!((found.unwrap()[0].sensors[0].read().unwrap() - 2.0).abs() < 1e-9);
    }
    fs::write(
        root.path().join("class/power_supply/BAT0/status"),
        "Charging",
    )
    .unwrap();
    assert!(
        sysfs::battery(root.path())
            .err()
            .unwrap()
            .to_string()
            .contains("unplug")
    );
}

#[test]
fn a_counter_that_stands_still_or_cannot_be_read_is_no_meter() {
    for (value, reason) in [("7", "did not move"), ("", "no number")] {
        let root = tree(&[("powercap/intel-rapl:0/energy_uj", value)]);
        let started = Meter::start(
            sysfs::powercap(root.path()).unwrap().remove(0),
            Duration::from_millis(20),
        );
        assert!(started.err().unwrap().to_string().contains(reason));
    }
}

#[test]
fn a_sensor_that_may_be_dead_has_others_behind_it() {
    let root = tree(&[
        ("powercap/intel-rapl:0/name", "package-0"),
        ("powercap/intel-rapl:0/energy_uj", "1"),
        ("powercap/intel-rapl:1/name", "psys"),
        ("powercap/intel-rapl:1/energy_uj", "0"),
        ("hwmon/hwmon0/name", "ina219"),
        ("hwmon/hwmon0/power1_input", "0"),
        ("hwmon/hwmon1/name", "ina226"),
        ("hwmon/hwmon1/power1_input", "1"),
    ]);
    let second = |found: Result<Vec<Found>, Error>| found.unwrap().remove(1).description;
    assert!(second(sysfs::powercap(root.path())).starts_with("powercap package-0 ("));
    assert_eq!(
        second(sysfs::hwmon(root.path())),
        "hwmon ina226, first channel (not added: ina219)"
    );
}
