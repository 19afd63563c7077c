//! `diff` on two saved captures.

use serde_json::{Value, json};

use super::outputs::repeated;
use super::packets::{CLIENT, Flight, SERVER};
use super::talk::{Peers, REQUEST};
use crate::support::{Folder, Outcome, Schema, list, run_line};

fn download(bytes: usize) -> Vec<Flight> {
    let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {bytes:06}\r\n\r\n");
    let reply = [head.into_bytes(), vec![b'x'; bytes]].concat();
    vec![(CLIENT, REQUEST.to_vec()), (SERVER, reply)]
}

/// Six downloads of each size.
fn downloads(sizes: &[usize]) -> Vec<u8> {
    repeated(sizes.iter().flat_map(|size| vec![download(*size); 6]))
}

fn diff(old: &[u8], new: &[u8], flags: &str) -> Outcome {
    let folder = Folder::new();
    let [old, new] = [("old", old), ("new", new)].map(|(name, packets)| {
        let file = folder.write(&format!("{name}.pcap"), packets);
        let saved = folder.path(&format!("{name}.jsonl"));
        assert_eq!(run_line(&format!("capture {file} -o {saved}")).status, 0);
        saved
    });
    run_line(&format!("diff {old} {new} {flags}"))
}

/// For each case in both captures: by how much the bytes that it received grew.
fn growth(summary: &Value) -> Value {
    let cases = list(&summary["cases"]).iter();
    cases
        .map(|case| case["metrics"]["received_bytes"]["difference"].clone())
        .collect()
}

#[test]
fn connections_are_compared_with_those_nearest_in_size_whatever_their_order() {
    let (old, new) = (downloads(&[1000, 20_000]), downloads(&[5000, 20_500, 1000]));
    let summary = diff(&old, &new, "--json").json();
    Schema::of("diff").assert_fits(&summary);
    assert_eq!(growth(&summary), json!([0.0, 500.0]));
    assert_eq!(list(&summary["only_new"]).len(), 1);
    let grown = &summary["cases"][1]["metrics"]["received_bytes"];
    assert!(
        grown["resolved"] == true && grown["low"] == 500.0,
        "{grown}"
    );
    let whole = &summary["facts"][0];
    assert_eq!(
        json!([whole["key"], whole["old"], whole["new"]]),
        json!(["connections", 12.0, 18.0])
    );
    assert_eq!(diff(&old, &new, "--budget total_bytes=499").status, 3);
    assert_eq!(diff(&old, &new, "--budget total_bytes=500").status, 0);
}

#[test]
fn the_only_job_of_a_server_is_compared_however_much_it_grew() {
    let outcome = diff(
        &downloads(&[1000]),
        &downloads(&[9000]),
        "--json --limit total_bytes=10%",
    );
    assert_eq!(
        (outcome.status, growth(&outcome.json())),
        (3, json!([8000.0]))
    );
}

#[test]
fn a_resumed_handshake_is_not_compared_with_a_full_one() {
    let mut peers = Peers::usual();
    let old = repeated([peers.full()]);
    let new = repeated([peers.resumed(false), peers.full()]);
    let summary = diff(&old, &new, "--json").json();
    assert_eq!(summary["cases"][0]["settings"]["connection"], "full");
    assert!(summary["only_new"][0].as_str().unwrap().contains("resumed"));
}

#[test]
fn a_limit_on_what_no_capture_shows_is_refused_by_name() {
    let packets = downloads(&[1000]);
    for limit in ["client_cpu_s=1%", "failed=0"] {
        let outcome = diff(&packets, &packets, &format!("--limit {limit}"));
        assert!(
            outcome.status == 2 && outcome.stderr.contains(limit),
            "{outcome:?}"
        );
    }
}
