//! Sums, cases, baselines, and the files that a summary goes to.

use serde_json::{Value, json};

use super::packets::{Flight, Tcp, pcap};
use super::talk::{Peers, http};
use super::{capture, path, summary};
use crate::support::{self, Schema, file_holding, has_warning, list};

/// One connection every ten seconds.
pub fn repeated(connections: impl IntoIterator<Item = Vec<Flight>>) -> Vec<u8> {
    let later = |(index, flights): (u16, Vec<Flight>)| {
        let mut tcp = Tcp::default();
        tcp.ports[0] += index;
        tcp.now_us += u64::from(index) * 10_000_000;
        tcp.whole(&flights)
    };
    pcap(&(0..).zip(connections).flat_map(later).collect::<Vec<_>>())
}

/// Six full handshakes, and then two resumed ones.
fn device(peers: &mut Peers) -> Vec<u8> {
    repeated((0..8).map(|index| {
        if index < 6 {
            peers.full()
        } else {
            peers.resumed(false)
        }
    }))
}

#[test]
fn alike_connections_form_cases_and_waste_is_counted() {
    let summary = summary(&device(&mut Peers::usual()), &[]);
    let cases: Vec<Value> = list(&summary["cases"])
        .iter()
        .map(|case| json!([case["settings"]["connection"], case["samples"]["ok"]]))
        .collect();
    assert_eq!(json!(cases), json!([["full", 6], ["resumed", 2]]));
    assert_eq!(summary["cases"][0]["metrics"]["round_trips"]["median"], 3.0);
    let totals = &summary["totals"];
    assert_eq!(
        [
            &totals["servers"],
            &totals["could_have_resumed"],
            &totals["could_have_reused"]
        ],
        [1, 5, 7]
    );
    assert_eq!(summary["servers"][0]["name"], "watch.example:8443");
    assert_eq!(summary["connections"][0]["transport"], "tcp");
}

#[test]
fn filters_match_names_addresses_and_ports() {
    let file = device(&mut Peers::usual());
    let filters = [
        ("--host", "WATCH.example", 8),
        ("--host", "10.0.0.2", 8),
        ("--host", "10.0.0.3", 0),
        ("--port", "40001,40002", 2),
    ];
    for (flag, value, count) in filters {
        let summary = summary(&file, &[flag, value]);
        assert_eq!(list(&summary["connections"]).len(), count, "{value}");
        assert_eq!(has_warning(&summary, "no_connections"), count == 0);
    }
}

#[test]
fn a_baseline_gives_costs_and_a_saved_result_gives_them_again() {
    let mut peers = Peers::usual();
    let (file, plain) = (device(&mut peers), file_holding(repeated(vec![http(); 8])));
    let (keys, result) = (file_holding(peers.keys().as_bytes()), file_holding(b""));
    let summary = summary(
        &file,
        &[
            "--baseline",
            path(&plain),
            "--keylog",
            path(&keys),
            "-o",
            path(&result),
            "--force",
        ],
    );
    assert_eq!(summary["cases"][1]["baseline"], 0);
    assert_eq!(summary["cases"][1]["cost"]["round_trips"]["ratio"], 1.5);
    assert!(
        summary["ratios"]["frame_bytes"].as_f64().unwrap() > 1.1
            && !has_warning(&summary, "unlike_baseline")
    );

    assert_eq!(
        support::run(&["report", path(&result), "--json"]).json(),
        summary
    );
    let saved = std::fs::read_to_string(&result).unwrap();
    assert!(
        peers
            .keys()
            .lines()
            .all(|line| !saved.contains(line.rsplit(' ').next().unwrap()))
    );

    Schema::published("capture").assert_fits(&summary);
}

#[test]
fn a_hostile_name_stays_text() {
    let mut peers = Peers::usual();
    peers.name = "=<script>\x1b[2J\u{9b}";
    let (page, table) = (file_holding(b""), file_holding(b""));
    let outcome = capture(
        &repeated([peers.full()]),
        &["-v", "--html", path(&page), "--csv", path(&table)],
    );
    assert!(outcome.stdout.contains("ClientHello") && !outcome.stdout.contains(['\x1b', '\u{9b}']));
    assert!(
        outcome
            .stdout
            .lines()
            .all(|line| line.chars().count() <= 100)
    );
    let [page, table] = [page, table].map(|file| std::fs::read_to_string(file).unwrap());
    assert!(page.contains("&lt;script") && !page.contains("<script"));
    assert!(table.contains(",'=<script>") && table.lines().count() == 2);
}

#[test]
fn an_output_never_replaces_the_capture() {
    let file = file_holding(repeated([http()]));
    assert_eq!(
        support::run(&["capture", path(&file), "--csv", path(&file)]).status,
        2
    );
}
