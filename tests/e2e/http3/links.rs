//! HTTP/3 over emulated links.

use serde_json::Value;

use super::{has_finding, measure, over_quic};
use crate::peers::process::{finish, program};
use crate::support::{Folder, mean};

/// Long enough that no lateness of a busy machine passes for a round trip.
const RTT_S: f64 = 0.3;

/// By the count and by the clock: a full handshake, 0-RTT, and chains of 10 KB and 20 KB.
fn assert_round_trips(link: &str) -> Value {
    let once = |args| measure(&format!("-n 1 --size 100 --rtt {RTT_S}s {link} {args}"));
    let all = std::thread::scope(|scope| {
        let kinds = [
            "--tls 1.3",
            "--connection 0rtt",
            "--chain-size 10KB",
            "--chain-size 20KB",
        ];
        let runs = kinds.map(|args| scope.spawn(move || once(args)));
        runs.map(|run| run.join().unwrap())
    });
    for (summary, trips) in all.iter().zip([2.0, 1.0, 3.0, 4.0]) {
        let case = over_quic(summary)[0];
        assert_eq!(mean(case, "round_trips"), trips, "{}", case["name"]);
        assert_eq!(
            (mean(case, "total_s") / RTT_S).floor(),
            trips,
            "{}",
            case["name"]
        );
        assert_eq!(has_finding(summary, "amplification limit"), trips > 2.0);
        assert_eq!(case["metrics"]["connect_s"], Value::Null);
    }
    over_quic(&all[0])[0].clone()
}

fn header_bytes(case: &Value) -> f64 {
    let wire = mean(case, "wire_sent_bytes") + mean(case, "wire_received_bytes");
    (wire - mean(case, "total_bytes")) / mean(case, "packets")
}

#[test]
fn a_stream_link_shows_each_round_trip() {
    assert_eq!(
        header_bytes(&assert_round_trips("--link-mode stream")),
        28.0
    );
}

/// The link counts packets and the client counts payload, so the two must agree to the byte.
#[test]
#[ignore = "needs network namespaces"]
fn a_packet_link_shows_each_round_trip_over_ipv6() {
    assert_eq!(
        header_bytes(&assert_round_trips("--link-mode packet --ip 6")),
        48.0
    );
}

#[test]
#[ignore = "needs network namespaces"]
fn loss_and_the_mtu_apply_to_datagrams_and_not_to_batches() {
    let link = "--link-mode packet --rtt 2ms --loss 2% --mtu 1280";
    let summary = measure(&format!(
        "-n 1 --size 1MB --direction up,down --tls 1.3 {link}"
    ));
    for case in over_quic(&summary) {
        let moved = mean(case, "request_body_bytes").max(mean(case, "response_body_bytes"));
        assert_eq!(moved, 1e6);
        assert!(mean(case, "packets") > 1e6 / 1200.0);
        // Some 20 are expected, and the chance of none or of over 70 is below one in ten million.
        assert!((1.0..70.0).contains(&mean(case, "lost_packets")));
    }
}

#[test]
#[ignore = "needs network namespaces and tshark"]
fn tshark_counts_the_same_bytes_and_padding() {
    let folder = Folder::new();
    let file = folder.path("link.pcapng");
    let link = format!("--link-mode packet --rtt 20ms --pcap {file} --pcap-keys");
    let summary = measure(&format!("-n 1 --chain-size 5KB {link}"));
    let mut tshark = program("tshark");
    tshark.args(["-r", &file, "-Y", "quic", "-T", "fields"]);
    for field in [
        "ip.src",
        "udp.length",
        "quic.padding_length",
        "http3.frame_type",
    ] {
        tshark.args(["-e", field]);
    }
    let (text, mut sums) = (finish(&mut tshark, "").expect_success(), [[0.0; 2]; 2]);
    let (mut heads, numbers) = (0, |list: &str| {
        Vec::from_iter(list.split(',').flat_map(str::parse::<f64>))
    });
    for line in text.lines().filter(|line| line.starts_with("198.")) {
        let fields = Vec::from_iter(line.split('\t'));
        let [bytes, padding] = &mut sums[usize::from(fields[0] != "198.18.0.1")];
        *bytes += numbers(fields[1])[0] - 8.0;
        *padding += numbers(fields[2]).iter().sum::<f64>();
        heads += fields[3]
            .split(',')
            .filter(|kind| kind.trim_start_matches(['0', 'x']) == "1")
            .count();
    }
    let case = over_quic(&summary)[0];
    let ours = [
        ["sent_bytes", "padding_sent_bytes"],
        ["received_bytes", "padding_received_bytes"],
    ];
    assert_eq!(ours.map(|names| names.map(|name| mean(case, name))), sums);
    assert!(heads >= 2, "{text}");
}
