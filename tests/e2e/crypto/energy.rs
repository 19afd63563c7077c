//! Joules from a model and from a meter.

use super::{rows, summary};
use crate::support::median;

#[test]
fn a_model_gives_joules_for_an_operation_and_for_a_byte() {
    let found = summary("sha256 --size 1000 -n 3 --device pi-zero-w --cpu-scale 10");
    let row = rows(&found, "SHA-256", "hash")[0];
    let joules = median(row, "modelled_energy_j");
    assert!((joules / median(row, "operation_s") - 4.733).abs() < 1e-6);
    assert!((joules / median(row, "modelled_energy_j_per_byte") - 1000.0).abs() < 1e-6);
    assert_eq!(row["metrics"]["modelled_energy_j"]["source"], "modelled");
    assert_eq!(row["unavailable"]["energy_j"], "no meter was given");
}

/// The meter is a counter in a folder, which rises by 10 W while the program computes.
#[cfg(target_os = "linux")]
#[test]
fn a_meter_gives_the_joules_of_the_work() {
    use std::sync::atomic::{AtomicBool, Ordering};
    use std::time::Duration;
    use std::{fs, thread};

    use crate::support::{Running, tlscost};

    let root = tempfile::tempdir().unwrap();
    let zone = root.path().join("class/powercap/intel-rapl:0");
    fs::create_dir_all(&zone).unwrap();
    fs::write(zone.join("name"), "package-0").unwrap();
    fs::write(zone.join("energy_uj"), "0").unwrap();
    let flags = "crypto sha256 --size 16KiB -n 3 --meter --json".split(' ');
    let running = Running::start(tlscost().args(flags).env("TLSCOST_SYSFS", root.path()));

    let (stat, is_done) = (
        format!("/proc/{}/stat", running.id()),
        AtomicBool::new(false),
    );
    let outcome = thread::scope(|scope| {
        scope.spawn(|| {
            let mut ticks = 0;
            while let Ok(text) = fs::read_to_string(&stat)
                && !is_done.load(Ordering::Relaxed)
            {
                // The user and system times, in hundredths of a second.
                let times = text.split(' ').skip(13).take(2);
                let busy: u64 = times.filter_map(|time| time.parse::<u64>().ok()).sum();
                ticks += 1;
                fs::write(zone.join("next"), (busy * 100_000 + ticks).to_string()).unwrap();
                fs::rename(zone.join("next"), zone.join("energy_uj")).unwrap();
                thread::sleep(Duration::from_millis(10));
            }
        });
        let outcome = running.finish();
        is_done.store(true, Ordering::Relaxed);
        outcome
    });
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let found = outcome.json();
    let row = rows(&found, "SHA-256", "hash")[0];
    let watts = median(row, "energy_j") / median(row, "operation_s");
    assert!((3.0..30.0).contains(&watts), "{watts} W");
    assert_eq!(row["metrics"]["energy_j_per_byte"]["source"], "measured");
}
