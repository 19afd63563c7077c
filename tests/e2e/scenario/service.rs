//! A service's cores beside real load, and its 99th percentile beside what must hold of any queue.

use serde_json::Value;

use super::number;
use crate::support::{Folder, cases, list, mean, run_line};

const SETTINGS: &str =
    "--tls 1.3 --cipher TLS_AES_128_GCM_SHA256 --group X25519 --key-type ecdsa-p256";
const POLICY: &str = "versions = '1.3'\nciphers = 'TLS_AES_128_GCM_SHA256'\n\
    groups = 'X25519'\nkey_types = 'ecdsa-p256'\n";
const SERVICE: &str = "policy = 'policy.toml'\nrtt = '2ms'\nsize = '2KB'\n\
    [traffic]\nrequests_per_s = 20000\nrequests_per_connection = '1..100'\nresumed_share = '60%'\n";

/// The path of the saved result, and the advice.
fn advise(folder: &Folder, flags: &str) -> (String, Value) {
    folder.write("policy.toml", POLICY);
    let (file, saved) = (
        folder.write("service.toml", SERVICE),
        folder.path("advice.jsonl"),
    );
    let outcome = run_line(&format!("advise {file} {flags} -o {saved} --json"));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    (saved, outcome.json()["advice"].take())
}

#[test]
fn the_cores_are_those_of_a_server_under_load() {
    let (_, advice) = advise(&Folder::new(), "-n 8");
    let points = list(&advice["curves"][0]["points"]);
    for requests in [1, 100] {
        let load = format!(
            "load {SETTINGS} --size 2KB --tickets 1 --connection full,resumed \
             --requests-per-connection {requests} -n 5 --window 40ms --json"
        );
        let summary = run_line(&load).json();
        let cpu_s = |connection: &str| {
            let is_it = |case: &&Value| {
                case["settings"]["tls"] == "1.3" && case["settings"]["connection"] == connection
            };
            mean(cases(&summary).iter().find(is_it).unwrap(), "server_cpu_s")
        };
        let used = 20_000.0 * (0.4 * cpu_s("full") + 0.6 * cpu_s("resumed"));
        let is_it = |point: &&Value| point["requests_per_connection"] == f64::from(requests);
        let advised = number(&points.iter().find(is_it).unwrap()["cores"]);
        // A neighbour on the same core can double a CPU time. benches/service.py is stricter.
        assert!(
            (0.4..2.5).contains(&(advised / used)),
            "{advised} for {used}"
        );
    }
}

#[test]
fn the_queue_grows_as_the_cores_fill_and_an_overload_is_named() {
    let folder = Folder::new();
    let (saved, advice) = advise(&folder, "-n 2");
    let first = &advice["ranking"][0];
    let busy = number(&first["cores"]);
    assert_eq!(first["server_cpu_basis"], "lab");
    assert!((busy / number(&first["latency_cores"]) - 0.7).abs() < 1e-9);
    let on = |cores: f64| {
        let outcome = run_line(&format!(
            "report {saved} --set cores={cores} --set latency=1h --json"
        ));
        (outcome.status, outcome.json()["advice"].take())
    };
    let times_s = [1000.0, 2.0, 1.25, 1.02].map(|times| {
        let (status, advice) = on(times * busy);
        assert_eq!(status, 0);
        number(&advice["ranking"][0]["latency_s"])
    });
    // TCP, the handshake and the request each take a round trip.
    assert!(times_s[0] > 0.006 && times_s.is_sorted(), "{times_s:?}");
    // In any queue at 98%, the mean wait alone is over 20 times a turn's work, of which a request has two.
    assert!(
        times_s[3] - times_s[0] > 20.0 * busy / 20_000.0,
        "{times_s:?}"
    );

    let (status, overloaded) = on(busy / 3.0);
    assert_eq!((status, &overloaded["binding_limit"]), (3, &"cores".into()));
    assert!(
        overloaded["verdict"]
            .to_string()
            .contains("the queue would grow without end")
    );
    let latency = &overloaded["limits"][0];
    assert_eq!(latency["name"], "latency");
    assert!(latency["value"].is_null() && latency["met"] == false);
    // Just above what the requests alone need, their queue is far longer than that of TLS on enough cores.
    let first = |advice: &Value, curve: usize, field: &str| {
        number(&advice["curves"][curve]["points"][0][field])
    };
    let (_, tight) = on(1.001 * first(&advice, 1, "cores"));
    assert!(first(&tight, 1, "latency_s") < first(&tight, 0, "latency_s"));
    let nearest = &overloaded["ranking"][0];
    assert!(number(&nearest["latency_cores"]) > number(&nearest["cores"]));
}

#[test]
fn the_advised_cores_are_the_fewest_that_keep_the_response_time() {
    let folder = Folder::new();
    let (saved, advice) = advise(&folder, "-n 2");
    // Among tied candidates, the choice need not be the one with the fewest cores.
    let all = list(&advice["ranking"])
        .iter()
        .map(|it| number(&it["cores"]));
    let busy = all.fold(f64::INFINITY, f64::min);
    let at_70_s = number(&advice["ranking"][0]["latency_s"]);
    let on = |cores: f64| {
        let sets = format!("--set cores={cores} --set latency={}s", 1.5 * at_70_s);
        run_line(&format!("report {saved} {sets} --json"))
    };
    // It is overloaded on the first, and only too slow on the second.
    for cores in [busy / 3.0, busy * 1.01] {
        let advice = on(cores).json()["advice"].take();
        let more_cores = |remedy: &Value| {
            let cores = remedy["set"].as_str()?.strip_prefix("cores=")?;
            Some((cores.parse::<f64>().ok()?, remedy["winner"].clone()))
        };
        let (enough, winner) = list(&advice["remedies"])
            .iter()
            .find_map(more_cores)
            .unwrap();
        assert_eq!(on(enough).status, 0);
        // Noise may have made another candidate cheap enough.
        let fewer = on(0.85 * enough);
        assert!(fewer.status == 3 || fewer.json()["advice"]["ranking"][0]["name"] != winner);
    }
}
