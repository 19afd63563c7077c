//! Stream mode, and the fall back to it.

use std::process::Command;

use super::{RTT, once, round_trips};
use crate::support::{Outcome, Running, cases, find_warning, median, words};

#[test]
fn round_trips_are_kept_and_the_connect_is_labelled() {
    let summary = once(&format!(
        "--link-mode stream {RTT} --size 100 --tls 1.2,1.3"
    ));
    assert_eq!(round_trips(&summary), [2, 4, 3]);
    let case = &cases(&summary)[0];
    assert_eq!(case["metrics"]["connect_s"]["source"], "modelled");
    assert!(
        case["unavailable"]["packets"]
            .as_str()
            .unwrap()
            .contains("stream")
    );
}

#[test]
fn connections_share_the_bandwidth() {
    let summary = once("--link-mode stream --bandwidth 4Mbit --users 4 --size 100KB --tls 1.3");
    assert!(median(&cases(&summary)[0], "total_s") > 0.5);
}

#[test]
fn flags_override_a_preset_and_links_multiply_into_cases() {
    let summary =
        once("--link-mode stream --link cable --rtt 2ms,4ms --hop none,wifi --tls 1.3 --size 1");
    let [plain, secure] = [6, 7].map(|id| &cases(&summary)[id]);
    assert_eq!(secure["name"], "TLS 1.3 X25519 full via wifi rtt 4ms");
    assert_eq!(secure["baseline"], plain["id"]);
    assert_eq!(secure["settings"]["rtt_s"], 0.004);
    assert_eq!(secure["settings"]["up_bits_per_s"], 1e6);
    assert!(median(secure, "connect_s") >= 0.014);
}

#[test]
fn a_link_can_be_the_baseline() {
    let summary = once("--link-mode stream --rtt 0,2ms --baseline rtt=0ms --tls 1.3 --size 1");
    let last = cases(&summary).last().unwrap();
    let baseline = &cases(&summary)[last["baseline"].as_u64().unwrap() as usize];
    assert_eq!(baseline["name"], "TLS 1.3 X25519 full rtt 0ms");
}

/// Runs in a user namespace of its own, in which no further network namespace is allowed.
fn without_namespaces(args: &str) -> Outcome {
    let script = r#"echo 0 > /proc/sys/user/max_net_namespaces && exec "$@""#;
    let mut command = Command::new("unshare");
    command.args([
        "-Ur",
        "sh",
        "-c",
        script,
        "sh",
        env!("CARGO_BIN_EXE_tlscost"),
    ]);
    Running::start(command.args(words(args))).finish()
}

#[test]
#[ignore = "needs unshare and user namespaces"]
fn without_namespaces_it_falls_back_and_says_how_to_allow_them() {
    let summary = without_namespaces("run --rtt 2ms --tls 1.3 -n 1 --json").json();
    assert_eq!(cases(&summary)[1]["samples"]["ok"], 1);
    assert!(
        find_warning(&summary, "link_stream")
            .unwrap()
            .contains("CAP_NET_ADMIN")
    );
    let refused = without_namespaces("run --loss 3%");
    assert_eq!(refused.status, 2);
    assert!(refused.stderr.contains("--loss needs packet-level"));
}

#[test]
fn a_flight_over_the_initial_window_is_a_modelled_round_trip() {
    let flags = "--link-mode stream --rtt 50ms --tls 1.3 --size 100 --chain-size 4KB,18KB";
    let summary = once(flags);
    let trips = |id: usize| {
        let metric = &cases(&summary)[id]["metrics"]["round_trips"];
        (
            metric["median"].as_f64().unwrap(),
            metric["source"].as_str().unwrap(),
        )
    };
    assert_eq!([trips(1), trips(2)], [(3.0, "measured"), (4.0, "modelled")]);
    assert!(find_warning(&summary, "no_slow_start").is_some());
    let gated = format!("run -n 1 {flags} --budget round_trips=3");
    assert_eq!(crate::support::run(&words(&gated)).status, 3);
}

#[test]
fn only_an_idle_held_connection_misses_slow_start() {
    let flags = "--link-mode stream --rtt 20ms --tls 1.3 --size 100KB --connection kept-alive";
    assert!(find_warning(&once(flags), "no_slow_start").is_none());
    let idle = format!("run -n 1 {flags} --interval 60s --budget total_s=10s --json");
    let outcome = crate::support::run(&words(&idle));
    assert!(outcome.status == 1 && find_warning(&outcome.json(), "no_slow_start").is_some());
}
