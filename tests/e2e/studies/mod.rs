//! The quick form of every built-in study shows the trend that the study is there to show.
//! Bytes and CPU are asserted where they can be, since wall times mean little on a busy machine.

use serde_json::Value;

use crate::support::{self, Running};

fn quick(name: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let mut command = support::tlscost();
    command
        .args(["run", "--study", name, "--quick", "--json"])
        .current_dir(folder.path());
    let outcome = Running::start(&mut command).finish();
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    outcome.json()
}

/// A figure of each TLS case, in order.
fn each(summary: &Value, pointer: &str) -> Vec<f64> {
    let secure = summary["cases"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|case| !case["baseline"].is_null());
    secure
        .map(|case| {
            case.pointer(pointer)
                .and_then(Value::as_f64)
                .expect(pointer)
        })
        .collect()
}

fn falls(values: &[f64]) -> bool {
    values.len() > 1 && values.windows(2).all(|pair| pair[0] > pair[1])
}

/// The median time of one operation.
fn seconds(summary: &Value, algorithm: &str, operation: &str) -> f64 {
    let mut rows = summary["results"].as_array().unwrap().iter();
    let row = rows
        .find(|row| row["algorithm"] == algorithm && row["operation"] == operation)
        .expect(algorithm);
    row["metrics"]["operation_s"]["median"].as_f64().unwrap()
}

#[test]
fn every_study_is_listed_and_a_wrong_name_lists_them() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/studies"))
        .unwrap()
        .count();
    assert_eq!(
        support::run(&["list", "studies"]).stdout.lines().count(),
        files - 1
    );
    let outcome = support::run(&["run", "--study", "e"]);
    assert!(
        outcome.status == 2 && outcome.stderr.contains("b-uploads"),
        "{}",
        outcome.stderr
    );
}

#[test]
fn a_printed_study_plans_what_the_built_in_one_does() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("mine.toml");
    std::fs::write(&file, support::run(&["list", "studies", "a-sizes"]).stdout).unwrap();
    let cases =
        |study: &str| support::run(&["run", study, "--dry-run", "--json"]).json()["cases"].take();
    let built_in = cases("--study=a-sizes");
    assert_eq!(built_in.as_array().unwrap().len(), 2048);
    assert!(built_in == cases(file.to_str().unwrap()));
    let refused = support::run(&["run", "--study", "b-files", "--dry-run"]);
    assert!(
        refused.status == 2 && refused.stderr.contains("list studies b-files"),
        "{refused:?}"
    );
}

#[test]
#[ignore = "needs network namespaces"]
fn a_usage_each_page_pays_two_round_trips() {
    assert_eq!(
        each(&quick("a-usage"), "/cost/round_trips/difference"),
        [6.0]
    );
}

#[test]
fn a_sizes_the_overhead_is_the_handshake_and_fades_with_size() {
    assert!(falls(&each(&quick("a-sizes"), "/cost/total_bytes/ratio")));
}

#[test]
fn a_ciphers_3des_costs_more_cpu_than_aes() {
    let cpu = each(&quick("a-ciphers"), "/metrics/client_cpu_s/mean");
    assert!(cpu[1] > 2.0 * cpu[0], "{cpu:?}");
}

#[test]
fn a_algorithms_rsa_loads_the_server_and_ecdsa_the_client() {
    let summary = quick("a-algorithms");
    assert!(seconds(&summary, "RSA-2048", "sign") > seconds(&summary, "RSA-2048", "verify"));
    assert!(seconds(&summary, "ECDSA-P-256", "sign") < seconds(&summary, "ECDSA-P-256", "verify"));
}

#[test]
#[ignore = "needs network namespaces"]
fn b_handshakes_dhe_adds_402_bytes_and_resuming_spares_the_chain() {
    let received = each(
        &quick("b-handshakes"),
        "/metrics/handshake_received_bytes/mean",
    );
    assert!(
        (received[4] - received[0] - 402.0).abs() <= 2.0 && received[1] < 200.0,
        "{received:?}"
    );
}

#[test]
#[ignore = "needs network namespaces"]
fn b_uploads_records_take_1061_bytes_and_the_overhead_falls() {
    let summary = quick("b-uploads");
    let sent = each(&summary, "/metrics/sent_bytes/mean");
    assert_eq!(sent[2] - sent[0], 999.0 * 1061.0);
    assert!(falls(&each(&summary, "/cost/total_bytes/ratio")));
}

#[test]
#[ignore = "needs network namespaces"]
fn b_uploads_slow_the_share_of_tls_in_the_energy_falls_with_size() {
    let ratios = each(&quick("b-uploads-slow"), "/cost/modelled_energy_j/ratio");
    assert!(falls(&ratios), "{ratios:?}");
}

#[test]
#[ignore = "needs network namespaces"]
fn b_uploads_3g_two_round_trips_weigh_most_on_a_small_upload() {
    let summary = quick("b-uploads-3g");
    assert_eq!(each(&summary, "/cost/round_trips/difference"), [2.0, 2.0]);
    let ratios = each(&summary, "/cost/modelled_energy_j/ratio");
    assert!(falls(&ratios), "{ratios:?}");
}

#[test]
#[ignore = "needs network namespaces"]
fn b_chains_wlan_the_long_chain_waits_for_the_window() {
    assert_eq!(
        each(
            &quick("b-chains-wlan"),
            "/metrics/handshake_window_waits/median"
        ),
        [0.0, 1.0]
    );
}

#[test]
#[ignore = "needs network namespaces"]
fn b_chains_the_long_chain_waits_for_the_window() {
    assert_eq!(
        each(&quick("b-chains"), "/metrics/handshake_window_waits/median"),
        [0.0, 1.0]
    );
}

#[test]
fn b_files_io_costs_more_than_the_cipher() {
    let summary = quick("b-files");
    let row = summary["results"].as_array().unwrap().last().unwrap();
    let per_byte = |name: &str| row["metrics"][name]["median"].as_f64().unwrap();
    assert!(
        per_byte("io_s_per_byte") > per_byte("crypto_s_per_byte"),
        "{row}"
    );
}

#[test]
fn b_snow3g_tables_make_uea2_many_times_faster() {
    let summary = quick("b-snow3g");
    assert!(
        seconds(&summary, "UEA2-plain", "encrypt")
            > 5.0 * seconds(&summary, "UEA2-fast", "encrypt")
    );
}

#[test]
fn c_server_tls_takes_more_processor_time() {
    assert!(each(&quick("c-server"), "/cost/server_cpu_s/ratio")[0] > 1.0);
}

#[test]
#[ignore = "needs network namespaces"]
fn d_file_500_kb_carries_two_percent_more() {
    let ratios = each(&quick("d-file"), "/cost/received_bytes/ratio");
    assert!(
        falls(&ratios) && (1.01..1.03).contains(&ratios[1]),
        "{ratios:?}"
    );
}

#[test]
#[ignore = "needs network namespaces"]
fn d_ciphers_ecdhe_and_aes_add_bytes_and_the_key_length_none() {
    let bytes = each(&quick("d-ciphers"), "/metrics/received_bytes/mean");
    assert!(
        bytes[0] < bytes[1] && bytes[1] == bytes[2] && bytes[0] < bytes[3],
        "{bytes:?}"
    );
}

#[test]
#[ignore = "needs chromium"]
fn d_pages_the_overhead_follows_the_connections() {
    let ratios = each(&quick("d-pages"), "/cost/total_bytes/ratio");
    assert!(ratios[0] < ratios[1], "{ratios:?}");
}

#[test]
#[ignore = "needs network namespaces"]
fn d_relay_the_way_through_the_phone_takes_more_time_and_energy() {
    let summary = quick("d-relay");
    for pointer in ["/metrics/total_s/min", "/metrics/modelled_energy_j/min"] {
        let least = each(&summary, pointer);
        assert!(least[1] > least[0], "{pointer}: {least:?}");
    }
    assert!(summary["findings"].to_string().contains("bluetooth-relay"));
}

#[test]
#[ignore = "needs network namespaces"]
fn pq_loss_loss_hits_the_large_handshake_harder() {
    let summary = quick("pq-loss");
    // ECDSA and ML-DSA, at one rate of loss.
    let at = |loss: f64, pointer: &str| -> Vec<f64> {
        let cases = each(&summary, "/settings/loss")
            .into_iter()
            .zip(each(&summary, pointer));
        cases
            .filter_map(|(rate, value)| (rate == loss).then_some(value))
            .collect()
    };
    assert_eq!(at(0.0, "/metrics/lost_packets/mean"), [0.0, 0.0]);
    let lost = at(0.1, "/metrics/lost_packets/mean");
    assert!(0.0 < lost[0] && lost[0] < lost[1], "{lost:?}");
    let repeats = [0.0, 0.1].map(|loss| at(loss, "/metrics/handshake_repeated_packets/mean"));
    assert!(
        repeats[0][1] < repeats[1][1] && repeats[1][0] < repeats[1][1],
        "{repeats:?}"
    );
    // A SYN that is sent again costs a second. It is in the tail, and not in the median.
    assert_eq!(
        at(0.1, "/metrics/connect_repeated_packets/median"),
        [0.0, 0.0]
    );
    let most = at(0.1, "/metrics/connect_repeated_packets/max");
    assert!(most.iter().any(|repeats| *repeats >= 1.0), "{most:?}");
}

#[test]
#[ignore = "needs network namespaces"]
fn pq_window_a_large_signature_overflows_the_first_window() {
    assert_eq!(
        each(
            &quick("pq-window"),
            "/metrics/handshake_window_waits/median"
        ),
        [0.0, 1.0]
    );
}
