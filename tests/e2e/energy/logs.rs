//! Logs in each meter's form, as people save them, and those that need a flag.

use super::{assert_near, energy_of, json};
use crate::support::{self, Folder, Schema, has_warning, run_line};

/// 3 J in 2 s.
const CLEAN: &str = "Time (s),Power (W)\n0.0,1.5\n0.5,1.5\n1.0,1.5\n2.0,1.5\n";

#[track_caller]
fn assert_three_joules(name: &str, log: impl AsRef<[u8]>, flags: &str) {
    let folder = Folder::new();
    let path = folder.write(name, &log);
    let outcome = support::run(
        &[
            vec!["energy", &path, "--json"],
            flags.split_whitespace().collect(),
        ]
        .concat(),
    );
    let shown = String::from_utf8_lossy(log.as_ref());
    assert_eq!(outcome.status, 0, "{shown}\n{}", outcome.stderr);
    println!("{shown}");
    assert_near(&outcome.json()["energy_j"], 3.0, 1e-6);
    assert_near(&outcome.json()["duration_s"], 2.0, 1e-6);
}

#[test]
fn each_meters_form_is_understood() {
    for (log, flags) in [
        (
            "Time (ms),Main Avg Current (mA),Main Avg Power (mW),Main Avg Voltage (V),Main Max Power (mW)\n0,0,375,00,1500,00,4,00,9000,0\n2000,0,375,00,1500,00,4,00,9000,0\n",
            "",
        ),
        (
            "Time(ms),Main(mA),USB(mA),Main Voltage(V),USB Voltage(V),\n0.5,np.float64(375.0),9,4.0,5,\n2.5,np.float64(375.0),9,4.0,5,\n",
            "",
        ),
        (
            "Time(ms),Main(mA),Main Voltage(V),\n1700000000000000,375,4,\n1700000002000000,375,4,\n",
            "",
        ),
        (
            "Timestamp(ms),Current(uA),D0-D7\n0,500000,0X000000\n2000,500000,10000000\n",
            "--voltage 3V",
        ),
        (
            "#time,current,voltage,power,charge,energy\n20240101T235959Z,1,1,1,0,0\n20240102T000001.0Z,1,1,1,2,3\n",
            "",
        ),
        (
            "# time,JS220-0042.i,JS220-0042.v\n0.0e+00,5.0e-01,3.0e+00\n2.0e+00,5.0e-01,3.0e+00\n",
            "",
        ),
        (
            "\"Wall-clock time (UTC)\",\"Arc Main Current (A)\",\"Arc Main Voltage (V)\"\n2024-01-01T00:00:00Z,0.5,3\n2024-01-01T00:00:02Z,0.5,3\n",
            "",
        ),
        (
            "Delta,Time,CORE0_ENERGY (J),CPU_ENERGY (J),GPU0_POWER (mWatts)\n0,1700000000000,5,10,7\n9,1700000002000,6,13,7\n",
            "",
        ),
        (
            "Elapsed Time (sec),Processor Power_0(Watt),Cumulative Processor Energy_0(Joules)\n1,1,1\n2,2,3\n\nTotal Elapsed Time (sec) = 2\n",
            "",
        ),
        (
            "Date,CPU Utilization,Total Power,CPU Power\n2024-01-01 10:00:00,0.1,1.5,1\n2024-01-01 10:00:02,0.1,1.5,1\n",
            "",
        ),
        (
            "Timestamp,BATTERY_PROPERTY_CURRENT_NOW,EXTRA_VOLTAGE\n1700000000000,-375000,4000\n1700000002000,-375000,4000\n",
            "",
        ),
        (
            "date,time,bus_voltage_V,shunt_voltage_mV,current_mA\n1/2/2024,23:59:59,3,50,500\n2/2/2024,00:00:01,3,50,500\n",
            "",
        ),
        (
            "0001000,05000,01500,ff\r\n0003000,05000,01500,0a\r\n",
            "--time-column 1 --time-unit ms --power-column 3 --power-unit mW",
        ),
        ("watts\n1.5\nNaN\n1.5\n", "--row-interval 1s"),
        (
            "time_s,energy_mJ\n0,900\n1,2000\n2,1000\n",
            "--energy-kind per-row",
        ),
    ] {
        assert_three_joules("log.csv", log, flags);
    }
    assert_three_joules(
        "Main power - Arc.csv",
        "\"Timestamp\",\"Value\"\n0,1.5\n2,1.5\n",
        "",
    );
}

#[test]
fn a_log_as_people_save_it_gives_the_same() {
    let utf16 = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let saved = [
        CLEAN.replace(',', ";").replace('.', ","),
        CLEAN.replace(',', "\t").replace('\n', "\r\n\r\n"),
        CLEAN.replace(',', "   ").replace('\n', "\r"),
        format!("\u{feff}{}", CLEAN.to_uppercase()),
        format!("Power test, run 3\nRate,1000\n\n{CLEAN},\nTotal,6.0\n"),
        CLEAN.replace("0.5,1.5", "0.5,NaN\n1.0,1.5"),
        CLEAN.replace("0.5,1.5", "0.5,9.9e37"),
        format!("{CLEAN}\nSamples,Total (J)\n4,3.0\n"),
        format!("{CLEAN}\nMean,1.5\n101,202\n"),
        CLEAN.replace("2.0,", "\nTime (s),Power (W)\n2.0,"),
        CLEAN.replace("0.5,", "\nButton pressed\n0.25,1.5\n0.5,"),
        CLEAN.replace("Time (s),Power (W)", "Time,Power\ns,W"),
    ];
    for log in saved.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_three_joules("log.csv", log, "");
    }
}

#[test]
fn what_is_ambiguous_names_the_flag_that_settles_it() {
    let android = "Timestamp,BATTERY_PROPERTY_CURRENT_NOW,EXTRA_VOLTAGE\n1700000000000";
    for (log, advice) in [
        ("time_s,power\n0,1\n1,1\n", "--power-unit"),
        ("time,power_w\n0,1\n1,1\n", "--time-unit"),
        ("time_s,current_ma\n0,1\n1,1\n", "--voltage"),
        ("time_s,voltage_v\n0,1\n1,1\n", "only a voltage"),
        ("Timestamp,Value\n0,1\n1,1\n", "--power-column"),
        (
            "time_s,left power (W),right power (W)\n0,1,2\n1,1,2\n",
            "--power-column",
        ),
        ("time_s\tpower_w\n0\t1,234\n1\t1,234\n", "--decimal"),
        ("time_s,energy_j\n0,2\n1,1\n2,3\n", "--energy-kind"),
        ("time_s,power_w\n0,1\n5,1\n0,1\n1,1\n", "line 4"),
        (
            &format!("{android},-90000,4000\n1700000001000,90000,4000\n"),
            "charging",
        ),
        (
            &format!("{android},-900,4000\n1700000001000,-900,4000\n"),
            "--current-unit",
        ),
        ("time_s,power_w\n1,0.0,2\n2,0.1,2\n", "row number"),
        ("", "empty"),
    ] {
        let outcome = energy_of(log, "");
        assert!(
            outcome.status == 1 && outcome.stderr.contains(advice),
            "{log}\n{outcome:?}"
        );
    }
}

#[test]
fn coarse_timestamps_and_a_wrapped_counter_are_told() {
    let folder = Folder::new();
    let coarse = folder.write(
        "a.csv",
        "time,power_w\n10:00:00,1\n10:00:00,7\n10:00:00,1\n10:00:01,1\n",
    );
    assert!(has_warning(
        &json(&format!("energy {coarse}")),
        "repeated_timestamps"
    ));
    assert_near(
        &json(&format!("energy {coarse} --spread"))["energy_j"],
        3.0,
        1e-9,
    );
    let wrapped = folder.write(
        "b.csv",
        "time_s,cumulative energy (J)\n0,96\n1,98\n2,0\n3,2\n",
    );
    let summary = json(&format!("energy {wrapped}"));
    assert!(has_warning(&summary, "counter_reset") && summary["energy_j"] == 6.0);
}

/// 10 mW idle, and from 100 ms on a pulse of 50 ms at 110 mW every 100 ms.
fn pulses() -> String {
    let row = |ms: u32| match ms % 100 < 50 {
        true => format!("{ms},55000,10000000\n"),
        false => format!("{ms},5000,00000000\n"),
    };
    "Timestamp(ms),Current(uA),D0-D7\n".to_owned() + &(0..1000).map(row).collect::<String>()
}

#[test]
fn pulses_windows_and_idle_give_their_energy() {
    let folder = Folder::new();
    let command = format!("energy {} --voltage 2V", folder.write("ppk.csv", pulses()));
    let marked = json(&format!(
        "{command} --marker D0 --idle unmarked --battery 1J"
    ));
    assert_eq!(marked["pulses"]["count"], 9);
    for field in ["energy_j", "low", "high"] {
        assert_near(&marked["pulses"][field], 0.005, 1e-6);
    }
    assert_near(&marked["battery"]["pulses_per_charge"], 200.0, 1e-6);
    // A pulse and the rest after it take 6 mJ.
    assert_near(&marked["battery"]["pulses_in_life"], 1.0 / 0.006, 0.005);
    let window = json(&format!(
        "{command} --from 110.5ms --to 120.5ms --idle 60ms..90ms"
    ));
    assert_near(&window["energy_j"], 0.001, 1e-6);
    assert!(
        run_line(&format!("{command} --marker D1"))
            .stderr
            .contains("never rises")
    );
}

#[test]
fn a_saved_result_gives_every_output_again_and_fits_the_schema() {
    let folder = Folder::new();
    let [saved, table, again, page] =
        ["r.jsonl", "a.csv", "b.csv", "p.html"].map(|name| folder.path(name));
    let log = folder.write("<b>.csv", pulses());
    let first = json(&format!(
        "energy {log} --voltage 2V --marker D0 -o {saved} --csv {table}"
    ));
    assert_eq!(
        run_line(&format!("energy {log} --voltage 2V --csv {log}")).status,
        2
    );
    std::fs::remove_file(log).unwrap();
    assert_eq!(
        json(&format!("report {saved} --csv {again} --html {page}")),
        first
    );
    let read = |path: &str| std::fs::read_to_string(path).unwrap();
    assert_eq!(
        (read(&table).lines().count(), read(&table)),
        (10, read(&again))
    );
    assert!(read(&page).contains("Power over time") && !read(&page).contains("<b>.csv"));

    Schema::published("energy").assert_fits(&first);
}
