//! Logs that are easily misread, each with its energy or with what its refusal must say.

use serde_json::Value;

use super::{assert_near, energy_of};
use crate::support::has_warning;

#[track_caller]
fn gives(log: &str, flags: &str, energy_j: f64) -> Value {
    let outcome = energy_of(log, flags);
    assert_eq!(outcome.status, 0, "{log:.400}\n{}", outcome.stderr);
    println!("{log:.400}");
    assert_near(&outcome.json()["energy_j"], energy_j, 1e-6);
    outcome.json()
}

#[track_caller]
fn gives_quietly(log: &str, flags: &str, energy_j: f64) -> Value {
    let summary = gives(log, flags, energy_j);
    assert_eq!(summary["warnings"], serde_json::json!([]));
    summary
}

#[track_caller]
fn refuses(log: &str, flags: &str, cause: &str) {
    let outcome = energy_of(log, flags);
    let is_named = outcome.status == 1 && outcome.stderr.contains(cause);
    assert!(is_named, "{log:.400}\n{outcome:?}");
}

fn table(header: &str, rows: u32, row: impl FnMut(u32) -> String) -> String {
    format!(
        "{header}\n{}\n",
        Vec::from_iter((0..rows).map(row)).join("\n")
    )
}

/// 2 W at each of these times, which a semicolon separates.
fn two_watts(heading: &str, times: &str) -> String {
    format!(
        "{heading},Power (W)\n{},2.0\n",
        times.replace(';', ",2.0\n")
    )
}

#[test]
fn idle_is_the_sleep_and_not_the_radios_tail() {
    // Rows of 20 ms. In each 170: sleep at 5 µA, a marked 300 ms at 40 mA, then a tail at 30 mA.
    for (tail_rows, noise) in [(45, 0.0), (135, 0.0), (45, 0.2), (135, 0.2)] {
        let mut rng = fastrand::Rng::with_seed(1);
        let log = table("Timestamp(ms),Current(uA),D0", 6 * 170 + 10, |row| {
            let (current, pin) = match (row + 160) % 170 {
                0..15 => (40_000.0, 1),
                at if at < 15 + tail_rows => (30_000.0, 0),
                _ => (5.0, 0),
            };
            let factor = 1.0 + noise * f64::from(1 - pin) * (rng.f64() - 0.5);
            format!("{},{},{pin}", row * 20, current * factor)
        });
        let summary = energy_of(&log, "--voltage 3.7V --marker D0 --idle unmarked").json();
        let tolerance = 1e-3 + noise / 10.0;
        assert_near(&summary["idle_w"], 18.5e-6, tolerance);
        assert_near(&summary["pulses"]["energy_j"], 0.0444, 1e-3);
        let tail_j = 0.03 * 3.7 * 0.02 * f64::from(tail_rows);
        assert_near(&summary["pulses"]["unmarked_j"], tail_j, tolerance);
    }
}

#[test]
fn the_power_fills_in_what_a_totals_digits_cannot_show() {
    // 5 W for 280 s, and then sleep. The total has six digits.
    let joules = |row: u32, sleep_w: f64| {
        let exact = 5.0 * f64::from(row.min(280)) + sleep_w * f64::from(row.saturating_sub(280));
        format!("{exact:.5e}").parse::<f64>().unwrap()
    };
    for sleep_w in [0.0003, 0.0333] {
        let log = table("#time,current,voltage,power,charge,energy", 306, |row| {
            let watts = if row <= 280 { 5.0 } else { sleep_w };
            format!("{row},{},5,{watts},0,{}", watts / 5.0, joules(row, sleep_w))
        });
        gives_quietly(&log, "--from 282s --to 292s", 10.0 * sleep_w);
        gives_quietly(&log, "--to 280s", 1400.0);
    }
    let alone = table("time_s,energy_j", 306, |row| {
        format!("{row},{}", joules(row, 0.0003))
    });
    refuses(&alone, "--from 282s --to 292s", "steps of 10.0 mJ");
    assert!(has_warning(
        &gives(&alone, "--from 290s", 0.01),
        "coarse_total"
    ));
    // A power that misses half of the energy does not outweigh the total.
    let missed = table("time_s,power_w,energy_j", 100, |row| {
        format!("{row},1,{}", 2 * row)
    });
    gives_quietly(&missed, "", 198.0);
}

#[test]
fn a_row_with_an_extra_cell_is_refused() {
    let indexed = |first: u32| {
        table("time_s,current_mA,voltage_V", 21, move |row| {
            format!("{},{:.1},100.0,3.3", first + row, f64::from(row) / 2.0)
        })
    };
    let late = table("Time (s),Power (mW)", 3000, |row| match row {
        2500 => format!("{row},1,200.0"),
        _ => format!("{row},800.0"),
    });
    for log in [
        &indexed(0),
        &indexed(500).replace(',', ";"),
        &late,
        "Time (s),Power (mW)\n0,800.0\n1,800.0\n2,1,200.0\n3,800.0\n",
        "Time (s),Power (mW),Note\n0,800.0,ok\n1,1,200.0,ok\n2,800.0,ok\n",
        "Time (s),Power (mW),Note\n0,800.0,\n1,1,200.0,\n2,800.0,\n",
        "Time (s),Power (W)\n0,2\n1,2,5\n2,2\n",
    ] {
        refuses(log, "", "extra cell");
    }
    gives_quietly("Time (s),Power (W)\n0,2\n1,2,button\n2,2,\n", "", 4.0);
    gives_quietly("Time (s),Power (W),Note\n0,2,a\n1,2,b, 5\n2,2,\n", "", 4.0);
    refuses(
        "Time (s) Total Power (W) Temp\n0 2 21\n1 2 21\n",
        "",
        "space in a heading",
    );
}

#[test]
fn two_fields_are_minutes_or_hours_as_the_log_or_a_flag_says() {
    let times = Vec::from_iter((0..=20).map(|at| format!("00:{at:02}"))).join(";");
    for heading in ["Time (mm:ss)", "Elapsed [min:sec]", "time_mm_ss"] {
        gives_quietly(&two_watts(heading, &times), "", 40.0);
    }
    gives_quietly(&two_watts("Time (hh:mm)", &times), "", 2400.0);
    let open = two_watts("Time", &times);
    for cause in ["minutes", "hours", "--time-unit"] {
        refuses(&open, "", cause);
    }
    gives_quietly(&open, "--time-unit s", 40.0);
    gives_quietly(&open, "--time-unit min", 2400.0);
    gives_quietly(&two_watts("Time", "23:58;23:59;00:00"), "", 240.0);
    gives_quietly(&two_watts("Time", "59:58;59:59;1:00:00"), "", 4.0);
    gives_quietly(&two_watts("Time", "00:01;00:01.5;00:02"), "", 2.0);
    gives_quietly(&two_watts("Time", "1:00 PM;1:01 PM"), "", 120.0);
}

#[test]
fn dates_count_wherever_they_stand_and_however_they_are_written() {
    for dates in [
        ["2024-03-21", "2024-03-22", "2024-03-23"],
        ["21/03/2024", "22/03/2024", "23/03/2024"],
        ["3/21/2024", "3/22/2024", "3/23/2024"],
        ["21-Mar-24", "22-Mar-24", "23-Mar-24"],
        ["20240321", "20240322", "20240323"],
    ] {
        for (heading, between) in [("Date,Time", ','), ("Time", ' ')] {
            let times = [0, 1, 2].map(|at| format!("{}{between}12:0{at}:00", dates[at]));
            let summary = gives_quietly(&two_watts(heading, &times.join(";")), "", 345_840.0);
            assert_eq!(summary["log"]["started_unix_s"], 1_711_022_400.0);
        }
    }
    gives_quietly(
        &two_watts("Day,Time", "1,12:00:00;3,12:02:00"),
        "",
        345_840.0,
    );
    let open = two_watts("Time", "01/03/2024 12:00:00;02/03/2024 12:00:00");
    refuses(&open, "", "--date-order");
    gives_quietly(&open, "--date-order day-first", 172_800.0);
    gives_quietly(&open, "--date-order month-first", 31.0 * 172_800.0);
    gives_quietly(
        &open.replacen("Time", "Time (dd/mm/yyyy)", 1),
        "",
        172_800.0,
    );
    gives_quietly(&open.replace('/', "."), "", 172_800.0);
    gives_quietly(&two_watts("Time", "03-21 23:59:59;03-22 00:00:01"), "", 4.0);
    for yearless in [
        "03-21 12:00:00;03-22 12:00:00",
        "Thu Mar 21 12:00:00 UTC 2024;Fri Mar 22 12:00:00 UTC 2024",
    ] {
        gives_quietly(&two_watts("Time", yearless), "", 172_800.0);
    }
    refuses(
        &two_watts("Time", "Feb 28 12:00:00;Mar 1 12:00:00"),
        "",
        "cannot be counted",
    );
}

#[test]
fn a_later_header_holds_for_the_rows_below_it() {
    let first = "Time (s),Power (W)\n0,1\n1,1\n2,1\n3,1\n";
    for second in [
        "Time (s),Power (mW)\n3,1000\n4,1000\n5,1000\n6,1000\n",
        "\nTime (s),Power (mW)\n4,1000\n6,1000\n",
        "Power (W),Time (ms)\n1,4000\n1,6000\n",
        "Time (s);Current (mA);Voltage (V)\n4;400;2,5\n6;400;2,5\n",
        "#Time (s),Power (mW)\n4,1000\n6,1000\n",
        "Time,Power\ns,mW\n4,1000\n6,1000\n",
        "Time (s),Energy (J)\n4,70\n5,71\n6,72\n",
        "Time (s),Power (mW)\n6,1000\n",
    ] {
        gives_quietly(&format!("{first}{second}"), "", 6.0);
    }
    let moved = format!("{first}Power (mW),Time (s)\n1000,4\n1000,6\n");
    gives_quietly(&moved, "--power-column 2", 6.0);
    refuses(&moved, "--power-unit mW", "overrules");
    refuses(&format!("{first}Time (s),Power\n4,1\n6,1\n"), "", "line 6");
    refuses(&format!("{first}Time,Value\n4,1\n6,1\n"), "", "line 6");
    refuses(
        &format!("{first}\nTime (s),Current (mA)\n4,1\n6,1\n"),
        "",
        "--voltage",
    );
    refuses(&format!("{first}{first}"), "", "goes back");
    for remark in [
        "power on",
        "Time sync,ok",
        "# time in ms, power in mW on the old rig",
    ] {
        gives_quietly(&format!("{first}{remark}\n4,1\n6,1\n"), "", 6.0);
    }
    let untimed = "Power (W)\n1\n1\nPower (mW),Voltage (V)\n1000,3\n1000,3\n";
    gives_quietly(untimed, "--row-interval 2s", 6.0);
    let begun_late = format!("-4,1\n-3,1\n-2,1\n-1,1\n{first}");
    assert!(has_warning(
        &gives(&begun_late, "", 3.0),
        "rows_above_header"
    ));
    let totals = format!("{first}\nTotal time (s),Mean power (W)\n3,1\n4,1\n");
    assert!(has_warning(&gives(&totals, "", 3.0), "footer"));
}

#[test]
fn a_mark_that_may_group_thousands_needs_a_flag() {
    let open = table("Time (s);Power (mW)", 11, |row| format!("{row};2.000"));
    refuses(&open, "", "--decimal");
    gives_quietly(&open, "--decimal comma", 20.0);
    gives_quietly(&open, "--decimal point", 0.02);
    gives_quietly(&open.replace(';', ","), "", 0.02);
    gives_quietly(&open.replace("\n5;", "\n5,0;"), "", 20.0);
    gives_quietly(&open.replace("\n5;", "\n5.0;"), "", 0.02);
    let late = table("Time (s);Power (mW)", 3000, |row| format!("{row};900")) + "3000;1.100\n";
    refuses(&late, "", "--decimal");
}

#[test]
fn three_decimals_are_read_where_a_program_plainly_wrote_them() {
    let log = |header: &str, step: u32, numbers: [&str; 2]| {
        table(header, 11, |row| {
            format!("{}\t{}", row * step, numbers[row as usize % 2])
        })
    };
    let open = log("time_s\tpower_mw", 1, ["2.000"; 2]);
    refuses(&open, "", "--decimal");
    for (log, energy_j) in [
        (log("time_s\tpower_w", 1, ["2.000"; 2]), 20.0),
        (log("time_ms\tpower_mw", 1000, ["2.000"; 2]), 0.02),
        (open.replace('\t', "|"), 0.02),
        (open.replace('\t', " "), 0.02),
        (open.replace('\t', ";").replace('.', ","), 0.02),
    ] {
        let unit = gives_quietly(&log, "", energy_j)["log"]["columns"][1]["unit"].to_string();
        assert!(unit.contains("taken for a decimal mark"), "{unit}");
    }
    for numbers in [["950", "1.050"], ["950", "1,051"], ["5", "1.050"]] {
        for separator in ["|", " ", ";"] {
            let grouped = log("time_s\tpower_mw", 1, numbers).replace('\t', separator);
            refuses(&grouped, "", "--decimal");
        }
    }
    let belied = table("time_s;power_mw", 2500, |row| format!("{row};1,200")) + "2500;1,200.5\n";
    refuses(&belied, "", "--decimal");
}

#[test]
fn a_date_counts_beside_seconds_since_midnight() {
    let log = |heading: &str, rows: &str| {
        two_watts(&format!("Date,{heading}"), &rows.replace('@', "2024-03-"))
    };
    for (rows, energy_j) in [
        ("@21,43200;@22,43260;@23,43320", 345_840.0),
        ("@21,43200;@23,43320", 345_840.0),
        ("@21,43200;@22,43140;@23,43080", 345_360.0),
        ("@21,86398;@21,86399;@22,0;@22,2", 8.0),
        ("@21,0;@21,1;@22,2;@22,4", 8.0),
        ("@21,0;@22,86400;@23,172800", 345_600.0),
    ] {
        gives_quietly(&log("Time (s)", rows), "", energy_j);
    }
    let open = "@21,43200;@22,43260";
    assert!(has_warning(
        &gives(&log("Time (s)", open), "", 120.0),
        "date_unused"
    ));
    gives_quietly(&log("Time since midnight (s)", open), "", 172_920.0);
    gives_quietly(&log("Elapsed (s)", open), "", 120.0);
    let hours = log("Hour", "@21,22;@21,23;@22,0");
    refuses(&hours, "", "--time-column");
    gives_quietly(&hours, "--time-column Hour --time-unit h", 14_400.0);
}

#[test]
fn words_around_a_log_do_not_hide_it() {
    for header in [
        "Elapsed time (s)   Total power (W)",
        "# time_s power_w measured at the shunt",
        "time_s power_w note",
    ] {
        gives_quietly(&format!("{header}\n0 2.0\n2 2.0\n"), "", 4.0);
    }
    let shifted = "Elapsed time (s) Power (W) Temp\n0 2 21\n2 2 21\n";
    refuses(shifted, "", "space in a heading");
    refuses(shifted, "--time-unit s", "--power-column");
    gives_quietly(
        shifted,
        "--time-column 1 --time-unit s --power-column 2 --power-unit W",
        4.0,
    );
    let (plain, wordy) = ("time_s power_w\n", "Total power (mW) time_s\n");
    for joined in [
        format!("{plain}0 2\n1 2\n{wordy}2000 2\n2000 3\n"),
        format!("{wordy}2000 0\n2000 1\n{plain}2 2\n3 2\n"),
    ] {
        refuses(&joined, "", "space in a heading");
    }
    let log = two_watts("Time (s)", "0;1;2");
    for summary in [
        "Channel,Time (s),Energy (J)\nMain,2,4\nUSB,2,0",
        "Total time (s),Mean power (W)\n10,2\n12,3",
        "Start time,Energy (J)\n12:00:00,2\n13:00:00,3",
    ] {
        gives_quietly(&format!("{summary}\n\n{log}"), "", 4.0);
    }
    gives_quietly(&format!("{log}button pressed, limit (mA)\n3,2\n"), "", 6.0);
    let untimed = "Power (W)\n2\n2\nlow power mode (W)\n2\n2\n";
    gives_quietly(untimed, "--row-interval 1s", 6.0);
    refuses(
        &untimed.replace("mode (W)", "mode (mW)"),
        "--row-interval 1s",
        "line 4",
    );
}

#[test]
fn numbers_and_times_are_read_in_any_spelling() {
    for number in [
        "1234.5",
        "1234,5",
        "1.234,5",
        "1,234.5",
        "1 234,5",
        "1,2345E+03",
    ] {
        gives_quietly(
            &format!("time_s;power_w\n0;{number}\n1;{number}\n"),
            "",
            1234.5,
        );
    }
    for time in [
        "1970-01-02 13:00:01.5",
        "19700102T130001.5Z",
        "1970-01-02T15:00:01,5+02:00",
        "1970-01-02 13:00:01:500",
        "Jan 2, 1970 1:00:01.5 PM",
    ] {
        gives_quietly(
            &format!("time;power_w\n1970-01-02 13:00;2\n{time};2\n"),
            "",
            3.0,
        );
    }
}

#[test]
fn a_clock_wraps_only_where_the_step_is_the_usual_one() {
    let log = |heading: &str, first: u32, time: &dyn Fn(u32) -> String| {
        let at = |row: u32| time(first.wrapping_add(250_000 * row));
        table(&format!("{heading},Power (mW)"), 41, |row| {
            format!("{},500", at(row))
        })
    };
    let signed = |ticks: u32| (ticks as i32).to_string();
    for wrapped in [
        log("Time (us)", 4_290_000_000, &|ticks| ticks.to_string()),
        log("Time (us)", u32::MAX, &|ticks| ticks.to_string()),
        log("Time (us)", 2_145_000_000, &signed),
        log("Time (s)", 4_290_000_000, &|ticks| {
            (f64::from(ticks) / 1e6).to_string()
        }),
    ] {
        gives_quietly(&wrapped, "", 5.0);
    }
    let restarted = log("Time (us)", 2_995_000_000, &|it| {
        (it % 3_000_000_000).to_string()
    });
    refuses(&restarted, "", "goes back");
    let total = "time_s,energy_uj,\n0,4292967296\n1,4293967296\n2,2000000\n";
    gives_quietly(total, "--energy-kind cumulative", 4.0);
}

#[test]
fn a_stray_timestamp_costs_one_row() {
    for (place, stray) in [
        (0, 0u64),
        (0, 1 << 31),
        (1, 0),
        (9, 0),
        (9, 1 << 31),
        (21, 0),
        (21, 1 << 31),
    ] {
        let mut times = Vec::from_iter((0..=20).map(|at| (1_700_000_000 + at).to_string()));
        times.insert(place, stray.to_string());
        let summary = gives(&two_watts("Timestamp", &times.join(";")), "", 40.0);
        assert!(has_warning(&summary, "time_goes_back"));
        assert_eq!(summary["log"]["started_unix_s"], 1.7e9);
    }
    let times = "20:00:00;20:00:01;00:00:00;20:00:02;20:00:03";
    gives(&two_watts("Time", times), "", 6.0);
    gives(&two_watts("Time (s)", "0;2;86400"), "", 172_800.0);
    let summary = gives(&two_watts("Time (s)", "0;#DIV/0!;2"), "", 4.0);
    assert!(has_warning(&summary, "unreadable_rows"));
}

#[test]
fn only_powerjoular_writes_milliseconds_without_their_zeros() {
    let log = table(
        "Date,CPU Utilization,Total Power,CPU Power,GPU Power",
        11,
        |row| {
            format!(
                "2024-3-7 9:5:{}.{},0.25,10.0,10.0,0.0",
                3 + row,
                8 + 10 * row
            )
        },
    );
    assert_near(&gives_quietly(&log, "", 101.0)["duration_s"], 10.1, 1e-9);
    gives_quietly(
        &two_watts("Date", "2024-3-7 9:5:3.8;2024-3-7 9:5:4.18"),
        "",
        0.76,
    );
    let saved_again =
        "Date,CPU Utilization,CPU Power\n2024-03-07 09:05:03.8,1,2\n2024-03-07 09:05:04.18,1,2\n";
    gives_quietly(saved_again, "", 0.76);
}

#[test]
fn each_cell_may_have_its_own_unit() {
    let currents = ["500 mA", "500 mA", "1.5 A", "1.5 A", "500 mA", "500 mA"];
    let log = table("Time (s),Voltage,Current", 6, |row| {
        format!("{row},3.3 V,{}", currents[row as usize])
    });
    for saved in [&log, &log.replace(' ', ""), &log.replace(',', " ")] {
        gives_quietly(saved, "", 14.85);
    }
    gives_quietly("time_s,power_w\n0 s,2\n500 ms,2000 mW\n2,2 W\n", "", 4.0);
    gives_quietly("time_s,power_w,Unit\n0,2,DUT1\n2,2,DUT1\n", "", 4.0);
    gives_quietly(
        "time_s,current_a,voltage_v,load\n0,1,2,9W\n2,1,2,9W\n",
        "",
        4.0,
    );
    gives_quietly("Time (s),Reading,Unit\n0,2,W\n2,2000,mW\n", "", 4.0);
    let with_footer = "time_s,Voltage,Current\n0,2 V,1 A\n2,2 V,1 A\n\nRows,Mean\n2,2\n";
    gives_quietly(with_footer, "", 4.0);
    refuses("Time (s),Power\n0,2 W\n1,2\n2,2 W\n", "", "--power-unit");
    refuses(
        "Time (s),Power (W)\n0,2\n1,500m\n2,2\n",
        "",
        "no unit of power",
    );
    refuses(
        "Time (s),Current (?A)\n0,2\n1,2\n",
        "--voltage 1V",
        "--current-unit",
    );
}

#[test]
fn a_log_longer_than_the_buffer_loses_no_row() {
    let part = |unit: &str, first: u32, value: u32| {
        let header = format!("Time (s),Power ({unit}),Note");
        table(&header, 20_000, |row| {
            format!("{},{value},{:>99}", first + row, "ok")
        })
    };
    let log = (part("W", 0, 2) + &part("mW", 20_000, 2000)).replace('\n', "\r\n");
    assert_eq!(gives_quietly(&log, "", 79_998.0)["log"]["rows"], 40_000);
    refuses(
        &(part("W", 0, 2) + &"9".repeat(4 << 20)),
        "",
        "line 20002 is longer",
    );
}
