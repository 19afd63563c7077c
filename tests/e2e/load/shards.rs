//! Several generators in step, and their merged result.

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{finish, number, start};
use crate::peers::process::program;
use crate::support::{self, Running, Serve, cases, warning};

fn in_seconds(seconds: f64) -> f64 {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap()
        .as_secs_f64()
        + seconds
}

#[test]
fn shards_merge_exactly_and_the_missing_and_late_are_named() {
    let serve = Serve::start(&["-q"]);
    let folder = tempfile::tempdir().unwrap();
    let at = folder.path().display();
    let (http, https) = (serve.http_port, serve.https_port);
    let shard = |variables: [(&str, &str); 2], start_at: f64| {
        let command = format!(
            "load http://127.0.0.1:{http}/ https://127.0.0.1:{https}/ -k -c 2 --rate 100 -n 3 --seed 1 \
             --window 300ms --shard auto --start-at {start_at} -o {at}/{{rank}} --json"
        );
        Running::start(support::tlscost().args(command.split(' ')).envs(variables))
    };
    let start_at = in_seconds(1.0);
    let shards = [
        shard(
            [("OMPI_COMM_WORLD_RANK", "0"), ("OMPI_COMM_WORLD_SIZE", "4")],
            start_at,
        ),
        shard([("SLURM_PROCID", "1"), ("SLURM_NTASKS", "4")], start_at),
        // As on a machine whose job began too late.
        shard(
            [("JOB_COMPLETION_INDEX", "3"), ("JOB_COMPLETIONS", "4")],
            start_at - 1.5,
        ),
    ];
    let parts = shards.map(|running| finish(running, 0));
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
    let summary = finish(start(&format!("load {url} {flags}")), 0);
    // One is due in each of the eight windows. A busy machine may make the shard miss some.
    let sent: f64 = cases(&summary)
        .iter()
        .map(|case| number(case, "samples/ok"))
        .sum();
    assert!((4.0..=8.0).contains(&sent), "{sent}");
}
