use std::fmt::Write;
use tlscost_model::warning::Code;

use super::*;

const START_UNIX_S: f64 = 1.7e9;
const IDLE_W: f64 = 0.1;
/// Above idle, by [`PHASES`].
const POWERS_W: [f64; 6] = [0.15, 0.3, 0.405, 0.534, 0.35, 0.2];
const LEAD_S: f64 = 0.05;
const TAIL_S: f64 = 0.2;

fn connections(count: usize, rng: &mut fastrand::Rng) -> Vec<Timeline> {
    let mut vary = |seconds: f64| seconds * (0.9 + 0.2 * rng.f64());
    let timeline = |index: usize| Timeline {
        case: Some(0),
        started_unix_s: START_UNIX_S + 1.5 * index as f64,
        phases_s: [0.0, vary(0.03), vary(0.147), vary(0.3), vary(0.04)],
    };
    (0..count).map(timeline).collect()
}

/// A log with 30 mW of noise, in which the first connection starts at `first_s`.
fn joined(
    timelines: &[Timeline],
    first_s: f64,
    step_s: f64,
    clock_s: f64,
    rng: &mut fastrand::Rng,
) -> Result<Joined> {
    let placed: Vec<Edges> = timelines
        .iter()
        .map(|t| t.edges(START_UNIX_S, first_s))
        .collect();
    let mut text = String::from("time (s),power (W)\n");
    for row in 0..((first_s + 1.5 * timelines.len() as f64 + 1.0) / step_s) as usize {
        let at_s = row as f64 * step_s;
        let busy_w = placed.iter().find_map(|e| {
            let edges = [e[0] - LEAD_S, e[1], e[2], e[3], e[4], e[5], e[5] + TAIL_S];
            (0..6)
                .find(|&at| (edges[at]..edges[at + 1]).contains(&at_s))
                .map(|at| POWERS_W[at])
        });
        let watts = IDLE_W + busy_w.unwrap_or(0.0) + 0.06 * (rng.f64() - 0.5);
        writeln!(text, "{:.5},{watts:.5}", clock_s + at_s).unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), text).unwrap();
    let power = PowerLog {
        path: file.path().into(),
        options: log::Options::default(),
        offset_s: None,
        idle: None,
    };
    join(&power, timelines, &[])
}

#[test]
fn each_phase_comes_within_three_percent_whatever_the_clock() {
    let mut rng = fastrand::Rng::with_seed(7);
    for (count, clock_s) in [
        (1, 0.0),
        (3, START_UNIX_S - 1.0),
        (8, 0.0),
        (8, START_UNIX_S + 7200.0),
    ] {
        let timelines = connections(count, &mut rng);
        let first_s = 1.0 + 2.0 * rng.f64();
        let found = joined(&timelines, first_s, 0.0005, clock_s, &mut rng).unwrap();
        assert!(found.alignment.sure, "{:?}", found.alignment);
        assert_eq!(found.cases[0].phases.len(), 6);
        for (at, phase) in found.cases[0].phases.iter().enumerate() {
            let duration_s = match at {
                0 => LEAD_S,
                5 => TAIL_S,
                _ => timelines.iter().map(|t| t.phases_s[at]).sum::<f64>() / count as f64,
            };
            let error = phase.energy_j.unwrap() / (POWERS_W[at] * duration_s) - 1.0;
            println!(
                "{count} connections, {}: {:+.2}%",
                phase.name,
                error * 100.0
            );
            assert!(
                error.abs() < 0.03,
                "{count} connections, {}: {error}",
                phase.name
            );
        }
    }
}

#[test]
fn a_slow_meter_gives_the_whole_but_not_the_short_phases() {
    let mut rng = fastrand::Rng::with_seed(1);
    let found = joined(&connections(8, &mut rng), 2.0, 0.04, 0.0, &mut rng).unwrap();
    let has_energy = |name: &str| {
        found.cases[0]
            .phases
            .iter()
            .any(|p| p.name == name && p.energy_j.is_some())
    };
    assert!(has_energy("data") && !has_energy("connect"));
    assert!(
        found
            .warnings
            .iter()
            .any(|warning| warning.code == Code::SlowMeter)
    );
    assert!(
        (found.batch_j / 8.0 / 0.29 - 1.0).abs() < 0.1,
        "{}",
        found.batch_j
    );
}

#[test]
fn a_log_of_something_else_is_refused() {
    let mut rng = fastrand::Rng::with_seed(2);
    for start_s in [0.0, START_UNIX_S - 86_400.0] {
        let rows =
            (0..5000).map(|row| format!("{},{}\n", start_s + f64::from(row) / 500.0, rng.f64()));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(
            file.path(),
            "time_s,power_w\n".to_owned() + &rows.collect::<String>(),
        )
        .unwrap();
        let power = PowerLog {
            path: file.path().into(),
            options: log::Options::default(),
            offset_s: None,
            idle: None,
        };
        let error = join(&power, &connections(3, &mut rng), &[]).unwrap_err();
        assert!(error.to_string().contains("--offset"), "{error}");
    }
}

/// Two connections in a log of steady power, whose pin is high during each handshake.
fn aligned_without_bursts(clock_s: f64, marker: Option<&str>) -> Alignment {
    let timelines = connections(2, &mut fastrand::Rng::with_seed(3));
    let mut rng = fastrand::Rng::with_seed(4);
    let mut text = String::from("time (s),power (W),D0\n");
    for row in 0..6000 {
        let at_s = f64::from(row) / 1000.0;
        let mut edges = timelines.iter().map(|t| t.edges(START_UNIX_S, 1.234));
        let is_high = edges.any(|edges| (edges[2]..edges[3]).contains(&at_s));
        let watts = IDLE_W + 0.01 * rng.f64();
        writeln!(text, "{:.3},{watts},{}", clock_s + at_s, u8::from(is_high)).unwrap();
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(file.path(), text).unwrap();
    let power = PowerLog {
        path: file.path().into(),
        options: log::Options {
            marker: marker.map(str::to_owned),
            ..log::Options::default()
        },
        offset_s: None,
        idle: None,
    };
    join(&power, &timelines, &[]).unwrap().alignment
}

#[test]
fn a_pin_or_the_dates_place_connections_that_the_power_does_not_show() {
    for (clock_s, marker, method) in [
        (0.0, Some("D0"), align::Method::Marker),
        (START_UNIX_S - 1.234, None, align::Method::Timestamps),
    ] {
        let found = aligned_without_bursts(clock_s, marker);
        assert_eq!((found.method, found.sure), (method, marker.is_some()));
        assert!(
            (found.first_connection_s - 1.234).abs() < 0.002,
            "{found:?}"
        );
    }
}

/// A log without noise, with a row every `step_s`.
fn sampled(rows: u32, step_s: f64, watts: impl Fn(f64) -> f64) -> Curve {
    let mut curve = Curve::new(CURVE_POINTS);
    for start_s in (0..rows).map(|row| step_s * f64::from(row)) {
        curve.add(Step {
            start_s,
            end_s: start_s + step_s,
            start_w: watts(start_s),
            end_w: watts(start_s + step_s),
            is_marked: false,
        });
    }
    curve
}

#[test]
fn a_slow_meter_takes_no_neighbour_for_a_tail() {
    let placed = Vec::from_iter(
        (1..9).map(|at| [0.0, 0.0, 0.2, 0.4, 0.6, 0.9].map(|s| 4.3 * f64::from(at) + s)),
    );
    let watts = |at_s: f64| IDLE_W + f64::from(placed.iter().any(|e| (e[0]..e[5]).contains(&at_s)));
    let curve = sampled(80, 0.5, watts);
    for (wide, edges) in levels::widen(&curve, &placed, IDLE_W).iter().zip(&placed) {
        assert_eq!([wide.edges_s[0], wide.edges_s[6]], [edges[0], edges[5]]);
    }
}

#[test]
fn phases_of_one_length_are_not_taken_for_their_neighbours() {
    let mut rng = fastrand::Rng::with_seed(1);
    // The last is the power after the connection, for as long as a phase.
    for powers_w in [[1.0, 1.0, 1.0, 1.0, 0.0], [0.3, 0.4, 0.53, 0.35, 0.2]] {
        for _ in 0..10 {
            let mut edges: Edges = [0.0; 6];
            for at in 2..6 {
                edges[at] = edges[at - 1] + 0.05 + 0.002 * rng.f64();
            }
            let first_s = 0.5 + rng.f64();
            let watts = |at_s: f64| {
                let ends = edges[1..].iter().copied().chain([edges[5] + 0.05]);
                let passed = ends.filter(|end_s| first_s + end_s <= at_s).count();
                IDLE_W
                    + passed
                        .checked_sub(1)
                        .and_then(|at| powers_w.get(at))
                        .unwrap_or(&0.0)
            };
            let curve = sampled(3000, 0.001, watts);
            let found = align::find(&curve, None, &[edges], &[], None, None).unwrap();
            assert!(
                (found.first_connection_s - first_s).abs() < 0.002,
                "{first_s} {found:?}"
            );
        }
    }
}

#[test]
fn a_meter_that_misses_the_connections_takes_no_noise_for_a_tail() {
    let placed = Vec::from_iter(
        (1..4).map(|at| [0.0, 0.0, 0.01, 0.02, 0.03, 0.04].map(|s| 20.0 * f64::from(at) + s)),
    );
    for seed in 0..20 {
        let noise_w =
            |at_s: f64| 0.06 * (fastrand::Rng::with_seed(seed << 32 | at_s as u64).f64() - 0.5);
        let curve = sampled(80, 1.0, |at_s| IDLE_W + noise_w(at_s));
        for (wide, edges) in levels::widen(&curve, &placed, IDLE_W).iter().zip(&placed) {
            assert_eq!(
                [wide.edges_s[0], wide.edges_s[6]],
                [edges[0], edges[5]],
                "seed {seed}"
            );
        }
    }
}
