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
    use crate::support::{Folder, meter, tlscost};

    let flags = "crypto sha256 --size 16KiB -n 3 --meter --json".split(' ');
    let found = meter::run_with_counter(tlscost().args(flags), &Folder::new(), |cpu| {
        10 * cpu.as_micros()
    });
    let row = rows(&found, "SHA-256", "hash")[0];
    let watts = median(row, "energy_j") / median(row, "operation_s");
    assert!((3.0..30.0).contains(&watts), "{watts} W");
    assert_eq!(row["metrics"]["energy_j_per_byte"]["source"], "measured");
}
