//! A signal whose energy is known in closed form, written in generated layouts.

mod clock;
mod sheet;

use std::f64::consts::TAU;

use fastrand::Rng;

use self::clock::Clock;
use self::sheet::{Column, Sheet};
use super::energy_of;
use crate::support::pick;

const CASES: u64 = 500;
/// The share of logs that must give a figure with no flag.
const FLOOR: f64 = 0.6;

const POWER_UNITS: [(&str, f64); 4] = [("W", 1.0), ("mW", 1e-3), ("µW", 1e-6), ("kW", 1e3)];
const CURRENT_UNITS: [(&str, f64); 3] = [("A", 1.0), ("mA", 1e-3), ("uA", 1e-6)];
const VOLTAGE_UNITS: [(&str, f64); 2] = [("V", 1.0), ("mV", 1e-3)];
const ENERGY_UNITS: [(&str, f64); 4] = [("J", 1.0), ("mJ", 1e-3), ("Wh", 3600.0), ("mWh", 3.6)];

/// A level, a ramp and one period of a cosine.
struct Signal {
    level_w: f64,
    length_s: f64,
}

impl Signal {
    fn watts(&self, time_s: f64) -> f64 {
        let x = time_s / self.length_s;
        self.level_w * (1.0 + 0.5 * x - 0.3 * (TAU * x).cos())
    }

    fn joules_until(&self, time_s: f64) -> f64 {
        let x = time_s / self.length_s;
        self.level_w * self.length_s * (x + 0.25 * x * x - 0.3 * (TAU * x).sin() / TAU)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Power,
    CurrentAndVoltage,
    Current,
    Total,
    /// Six digits of a total that is far larger than the log's energy, beside the power.
    RoundedTotal,
    PerRow,
}

#[derive(Default)]
struct Case {
    log: String,
    /// The window, if there is one.
    question: String,
    energy_j: f64,
    /// For each thing that the log may leave open: the flag, and its true value.
    answers: Vec<(&'static str, String)>,
    /// Some row has more cells than the header, which no flag mends.
    has_extra_cell: bool,
}

fn generate(rng: &mut Rng) -> Case {
    use Measure::*;
    let (clock, steps) = (Clock::new(rng), rng.usize(80..160));
    let times_s = Vec::from_iter((0..=steps).map(|row| row as f64 * clock.step_s));
    let signal = Signal {
        level_w: 10f64.powf(4.0 * rng.f64() - 3.0),
        length_s: times_s[steps],
    };
    let measures = [
        Power,
        Power,
        CurrentAndVoltage,
        Current,
        Total,
        RoundedTotal,
        PerRow,
    ];
    let measure = pick(rng, &measures);
    let whole_j = signal.joules_until(signal.length_s);
    let mut case = Case {
        energy_j: whole_j,
        answers: clock.answers(),
        ..Case::default()
    };
    if rng.u8(..3) == 0 {
        let [from_s, to_s] = [rng.usize(1..30), rng.usize(50..80)].map(|row| times_s[row]);
        case.question = format!("--from {from_s}s --to {to_s}s");
        case.energy_j = signal.joules_until(to_s) - signal.joules_until(from_s);
    }
    let parts = match rng.u8(..4) {
        0 => Vec::from(<[_; 2]>::from(times_s.split_at(rng.usize(10..70)))),
        _ => vec![&times_s[..]],
    };
    let has_comma = rng.u8(..3) == 0;
    let mark = if has_comma { "comma" } else { "point" };
    case.answers.push(("--decimal", mark.to_owned()));
    for times_s in &parts {
        // Without its unit, the power beside a total is of no use.
        let may_lack_units = parts.len() == 1 && measure != RoundedTotal;
        let sheet = Sheet::new(rng, has_comma, may_lack_units);
        let mut columns = clock.columns(rng, &sheet, times_s, &mut case.answers);
        let mut add = |name, units: &[_], digits, value: &dyn Fn(f64) -> f64| {
            let values = Vec::from_iter(times_s.iter().map(|time_s| value(*time_s)));
            columns.extend(sheet.quantity(rng, name, units, &values, digits, &mut case.answers));
        };
        let volts = |time_s: f64| 4.1 - 0.5 * time_s / signal.length_s;
        match measure {
            Power => add("Power", &POWER_UNITS, 5, &|at| signal.watts(at)),
            CurrentAndVoltage => {
                add("Current", &CURRENT_UNITS, 5, &|at| {
                    signal.watts(at) / volts(at)
                });
                add("Voltage", &VOLTAGE_UNITS, 5, &volts);
            }
            Current => add("Current", &CURRENT_UNITS, 5, &|at| signal.watts(at) / 3.3),
            Total => add("Energy", &ENERGY_UNITS, 7, &|at| signal.joules_until(at)),
            RoundedTotal => {
                add("Energy", &ENERGY_UNITS, 6, &|at| {
                    700.0 * whole_j + signal.joules_until(at)
                });
                add("Power", &POWER_UNITS, 6, &|at| signal.watts(at));
            }
            PerRow => add("Energy", &ENERGY_UNITS, 5, &|at| {
                signal.joules_until(at) - signal.joules_until(at - clock.step_s)
            }),
        }
        if rng.u8(..3) == 0 {
            let (name, cell) = pick(rng, &[("Temperature", "21"), ("Note", "ok"), ("Note", "")]);
            columns.push(Column::plain(name, times_s.iter().map(|_| cell.to_owned())));
        }
        let is_last = times_s.last() == parts[parts.len() - 1].last();
        sheet.write(rng, columns, is_last, &mut case);
    }
    let kind = if measure == PerRow {
        "per-row"
    } else {
        "cumulative"
    };
    case.answers.push(("--energy-kind", kind.to_owned()));
    if measure == Current {
        case.question += " --voltage 3.3V";
    }
    case
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Figure,
    FigureWithFlags,
    ExtraCell,
}

/// Answers each refusal with the flag that it names, as a user who knows the log would.
fn judge(case: &Case, bytes: &[u8]) -> Result<Verdict, String> {
    let mut flags = String::new();
    loop {
        let outcome = energy_of(bytes, &format!("{} {flags}", case.question));
        if outcome.status == 0 {
            let found_j = outcome.json()["energy_j"].as_f64().unwrap();
            return match (found_j / case.energy_j - 1.0).abs() <= 1e-3 {
                true if flags.is_empty() => Ok(Verdict::Figure),
                true => Ok(Verdict::FigureWithFlags),
                false => Err(format!(
                    "{found_j} J, not {} J, with '{flags}'",
                    case.energy_j
                )),
            };
        }
        let is_asked =
            |(flag, _): &&(&str, String)| outcome.stderr.contains(flag) && !flags.contains(flag);
        match case.answers.iter().find(is_asked) {
            Some((flag, value)) if outcome.status == 1 => flags += &format!(" {flag} {value}"),
            _ if case.has_extra_cell && outcome.stderr.contains("extra cell") => {
                return Ok(Verdict::ExtraCell);
            }
            _ => return Err(format!("with '{flags}': {}", outcome.stderr)),
        }
    }
}

/// `TLSCOST_SEED` names the first case, to try others than the usual ones.
#[test]
fn a_known_signal_gives_its_energy_in_any_layout_or_names_what_is_open() {
    let first = std::env::var("TLSCOST_SEED").map_or(0, |seed| seed.parse().unwrap());
    let (mut verdicts, mut faults) = (Vec::new(), Vec::new());
    for seed in first..first + CASES {
        let mut rng = Rng::with_seed(seed);
        let case = generate(&mut rng);
        let text = case
            .log
            .replace('\n', pick(&mut rng, &["\n", "\n", "\r\n", "\r"]));
        let marked = format!("\u{feff}{text}");
        let bytes = match rng.u8(..8) {
            0 => marked.into_bytes(),
            1 => Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes)),
            2 => Vec::from_iter(text.chars().map(|c| u8::try_from(c).unwrap())),
            _ => text.into_bytes(),
        };
        match judge(&case, &bytes) {
            Ok(verdict) => verdicts.push(verdict),
            Err(fault) => {
                let path = format!("{}/power-log-{seed}.csv", env!("CARGO_TARGET_TMPDIR"));
                std::fs::write(&path, bytes).unwrap();
                faults.push(format!("{path} {}: {fault}", case.question));
            }
        }
    }
    let count = |verdict| verdicts.iter().filter(|found| **found == verdict).count();
    let share = count(Verdict::Figure) as f64 / CASES as f64;
    println!(
        "{CASES} logs: {:.1}% gave their energy at once, {} after the flag that was named, and {} \
         were refused for an extra cell",
        100.0 * share,
        count(Verdict::FigureWithFlags),
        count(Verdict::ExtraCell)
    );
    assert!(
        faults.is_empty(),
        "{}\n{} faults",
        faults.join("\n"),
        faults.len()
    );
    assert!(share >= FLOOR, "only {share} gave a figure");
}
