//! Several generators in step, and their merged result.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{finish, number, start};
use crate::peers::process::program;
use crate::support::{
    self, Folder, Outcome, Running, Serve, TIME_LIMIT, cases, eventually, warning,
};

fn in_seconds(seconds: f64) -> f64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs_f64()
        + seconds
}

/// Runs shards 0, 1 and 3 of four, with the last one late. Every time is `scale` times as long.
fn run_shards(serve: &Serve, at: &str, scale: f64) -> [Outcome; 3] {
    let (http, https) = (serve.http_port, serve.https_port);
    let window_ms = 300.0 * scale;
    let shard = |variables: [(&str, &str); 2], start_at: f64| {
        let command = format!(
            "load http://127.0.0.1:{http}/ https://127.0.0.1:{https}/ -k -c 2 --rate 100 -n 3 --seed 1 \
             --window {window_ms}ms --shard auto --start-at {start_at} -o {at}/{{rank}} --json"
        );
        Running::start(support::tlscost().args(command.split(' ')).envs(variables))
    };
    let start_at = in_seconds(scale);
    let shards = [
        shard(
            [("OMPI_COMM_WORLD_RANK", "0"), ("OMPI_COMM_WORLD_SIZE", "4")],
            start_at,
        ),
        shard([("SLURM_PROCID", "1"), ("SLURM_NTASKS", "4")], start_at),
        // As on a machine whose job began too late.
        shard(
            [("JOB_COMPLETION_INDEX", "3"), ("JOB_COMPLETIONS", "4")],
            start_at - 1.5 * scale,
        ),
    ];
    shards.map(Running::finish)
}

/// The counted windows in a result file.
fn windows(folder: &Folder, name: &str) -> Vec<Value> {
    let records = folder.lines(name).into_iter();
    let values = records.map(|mut line| line["record"]["value"].take());
    values
        .filter(|value| value["elapsed_s"].as_f64() > Some(0.0))
        .collect()
}

#[test]
fn shards_merge_exactly_and_the_missing_and_late_are_named() {
    let serve = Serve::start(&["-q"]);
    // Shards meet by the clock alone. Where their own files show that the machine held them up,
    // they get a slower timetable.
    let attempt = |scale| {
        let folder = Folder::new();
        let outcomes = run_shards(&serve, &folder.path("."), scale);
        let [first, second, late] = ["0", "1", "3"].map(|name| windows(&folder, name));
        let has_served = |windows: &[Value], case: usize| {
            (windows.iter()).any(|window| window["case"] == case && window["ok"] != 0)
        };
        let have_met = first.len() == 6
            && [&first, &second, &late]
                .iter()
                .all(|windows| has_served(windows, 0) && has_served(windows, 1));
        if !have_met {
            eprintln!("at scale {scale}: {outcomes:#?}");
        }
        have_met.then_some((folder, outcomes))
    };
    let met = [1.0, 3.0, 9.0].into_iter().find_map(attempt);
    let (folder, outcomes) = met.expect("the shards kept to no timetable");
    let at = folder.root().display();
    let parts = outcomes.map(|outcome| {
        assert_eq!(outcome.status, 0, "{}", outcome.stderr);
        outcome.json()
    });
    let merged = finish(start(&format!("report {at}/3 {at}/0 {at}/1")), 0);
    for case in 0..2 {
        let of_parts = |path: &str| {
            parts
                .each_ref()
                .map(|part| number(&cases(part)[case], path))
        };
        let of_merged = |path| number(&cases(&merged)[case], path);
        for path in ["samples/ok", "metrics/total_s/n"] {
            assert_eq!(of_merged(path), of_parts(path).iter().sum::<f64>());
        }
        let longest = of_parts("metrics/total_s/max")
            .into_iter()
            .fold(0.0, f64::max);
        assert_eq!(of_merged("metrics/total_s/max"), longest);
    }
    assert_eq!(
        (&merged["complete"], &merged["shards"]["missing"]),
        (&json!(false), &json!([2]))
    );
    assert!(warning(&merged, "missing_shard").contains("shard 2"));
    assert!(
        merged["shards"]["late"]
            .as_array()
            .unwrap()
            .contains(&json!(3))
    );
    let twice = start(&format!("report {at}/0 {at}/0")).finish();
    assert!(
        twice.status != 0 && twice.stderr.contains("twice"),
        "{twice:?}"
    );
}

#[test]
#[ignore = "needs mpirun, iproute2 and user namespaces"]
fn mpirun_drives_five_clients_in_their_own_networks() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = program("unshare");
    command.args(["-Urnp", "--fork", "--kill-child", "--mount-proc", "sh"]);
    command.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/e2e/load/cluster.sh"
    ));
    command
        .env("TLSCOST", env!("CARGO_BIN_EXE_tlscost"))
        .current_dir(folder.path());
    let merged = finish(Running::start(&mut command), 0);
    assert_eq!(merged["shards"]["merged"], json!([0, 1, 2, 3, 4]));
    assert!(number(&merged, "cases/1/metrics/server_cpu_s/mean") > 0.0);

    let log = std::fs::read_to_string(folder.path().join("served")).unwrap();
    let views: Vec<Value> = log
        .lines()
        .skip(1)
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let served: f64 = views.iter().map(|view| number(view, "requests")).sum();
    assert_eq!(
        served,
        cases(&merged)
            .iter()
            .map(|case| number(case, "samples/ok"))
            .sum::<f64>()
    );
    for client in 10..15 {
        assert!(log.contains(&format!("\"10.9.0.{client}:")), "{client}");
    }
}

#[test]
fn a_shard_sends_the_request_that_is_due_as_its_window_begins() {
    let serve = Serve::start(&["-q"]);
    let url = format!("http://127.0.0.1:{}/", serve.http_port);
    let flags = "-c 1,2 --rate 5 --window 200ms -n 4 --shard 0/1";
    // One is due in each of the eight windows. A shard gives it up only if it is 50 ms late or
    // more, which is up to the machine. So runs go on until four windows have begun in time.
    let mut in_time = 0;
    let has_seen_enough = eventually(TIME_LIMIT, || {
        let folder = Folder::new();
        let outcome = start(&format!("load {url} {flags} -o {}", folder.path("r"))).finish();
        let windows = windows(&folder, "r");
        assert!(windows.len() <= 8, "{windows:?}");
        let mut sent = [0.0; 2];
        for window in &windows {
            let (ok, is_in_time) = (number(window, "ok"), number(window, "late_s") < 0.05);
            assert_eq!(ok, f64::from(is_in_time), "{window}");
            sent[number(window, "case") as usize] += ok;
            in_time += u32::from(is_in_time);
        }
        assert!(outcome.status == 0 || sent.contains(&0.0), "{outcome:?}");
        for (case, sent) in cases(&outcome.json()).iter().zip(sent) {
            assert_eq!(number(case, "samples/ok"), sent);
        }
        in_time >= 4
    });
    assert!(has_seen_enough, "{in_time} windows began in time");
}
